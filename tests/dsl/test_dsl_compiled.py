"""Programs as replays of the compiler, and inside `jit`, `fuse` and the transforms."""

import copy
import weakref

import numpy as np
import pytest
from support import assert_same, make, read, sample

import tensorx as tx
from tensorx import dsl
from tensorx.dsl._evaluation import Call, Evaluation

each_device = pytest.mark.each_device
A, B = (sample("float64", (4, 3), (0.1, 2), seed) for seed in range(2))
STEP = dsl.symbol("step")


def close(actual, expected):
    np.testing.assert_allclose(read(actual.detach()), read(expected.detach()), rtol=1e-12)


def fed():
    return dsl.term(label="x", batch=[4], output=[3], dtype="float64")


def loss():
    """It has parameters, a placeholder, an array and a constant."""
    hidden = dsl.tanh(dsl.param("w") @ fed() + dsl.param("b", output=[3]))
    error = hidden * dsl.exp(dsl.offsets() / 9) - dsl.rebatch(B)
    return dsl.einsum("b|c; b|c =>", error, error)


STEPPED = {
    "position": lambda: dsl.slice(STEP, dsl.rebatch(A) * 2),
    "number": lambda: dsl.embed_symbol(STEP) * dsl.wrap(A),
    "counter": lambda: dsl.normal_at(STEP) + dsl.wrap(A),
    "computed counter": lambda: dsl.uniform_at1(dsl.embed_symbol(STEP) / 2) + dsl.wrap(A),
    "blocks": lambda: dsl.uint4x32_to_uniform(dsl.threefry4x32(STEP, dsl.offsets())) + dsl.wrap(A),
}


@each_device
@pytest.mark.parametrize("name", STEPPED)
def test_one_trace_serves_every_value_of_a_symbol(name):
    program = dsl.build(STEPPED[name]())
    outer = tx.jit(lambda step: program(step=step))
    seen = set()
    for step in (1, 0, 3, 2):
        # Under a transform nothing is replayed.
        expected = read(tx.vmap(lambda _, step=step: program(step=step))(tx.zeros(1))[0])
        assert_same(program(step=step), expected)
        assert_same(outer(tx.tensor(step)), expected)
        assert_same(tx.jit(program)(step=step), expected)
        seen.add(expected.tobytes())
    assert (len(seen), program._replay._traces, outer._traces) == (4, 1, 1)


def test_a_traced_symbol_is_checked_at_each_replay():
    sliced = tx.jit(dsl.build(dsl.slice(STEP, dsl.rebatch(A))))
    narrow = tx.jit(dsl.build(dsl.embed_symbol(STEP, dtype="uint8")))
    wide = tx.jit(dsl.build(dsl.embed_symbol(STEP, dtype="uint64")))
    for program, step, dtype, error, words in [
        (sliced, 4, "int64", IndexError, "program: step=4 is outside the 4"),
        (sliced, -1, "int8", IndexError, "program: step=-1"),
        (sliced, 2**63, "uint64", OverflowError, "program: .*'step' must fit"),
        (narrow, 256, "int64", OverflowError, "embed_symbol .*uint8"),
        (wide, -1, "int64", OverflowError, "embed_symbol .*uint64"),
    ]:
        program(step=tx.tensor(1, dtype=dtype))
        with pytest.raises(error, match=f"^{words}"):
            program(step=tx.tensor(step, dtype=dtype))
    with pytest.raises(TypeError, match=r"^program: .*'step'"):
        sliced(step=tx.tensor(1.0))


def test_a_replay_reads_the_current_arrays_and_parameters():
    array = A.T.copy()
    program = dsl.build(dsl.reshape(array.T, output=[12]) * dsl.param("w", value=1))
    for scale, run in enumerate([program, program, *[tx.jit(lambda: program())] * 2]):
        array += 1
        program.parameters["w"] = tx.full((12,), scale, dtype="float64")
        assert_same(run(), array.T.ravel() * scale)


@each_device
def test_a_whole_training_step_compiles():
    def trainer():
        program = dsl.build(loss())
        optimizer = tx.optim.AdamW(program.parameters)

        def step(x):
            optimizer.zero_grad()
            result = program(x=x)
            result.backward()
            optimizer.step()
            return result.detach()

        return program, step

    (plain, step), (compiled, jitted) = trainer(), trainer()
    jitted = tx.jit(jitted)
    for turn in range(6):
        close(jitted(make(A + turn)), step(make(A + turn)))
    for name, x in plain.parameters.items():
        close(compiled.parameters[name], x)
    assert jitted._traces <= 2  # without gradients, and with those of the step before


@pytest.mark.parametrize("wrap", [tx.jit, tx.fuse])
def test_gradients_flow_through_a_compiled_caller(wrap):
    own = dsl.differentiable.wrap(B)
    plain, inner = (dsl.build(loss() * dsl.einsum1("ij=>", own)) for _ in range(2))
    for run in (plain, wrap(inner)):
        for _ in range(2):
            run(x=make(A)).backward()
    close(inner.parameters["w"].grad, plain.parameters["w"].grad)
    close(inner.tensor_of(own).grad, plain.tensor_of(own).grad)


def test_a_large_program_has_the_gradient_of_its_formula():
    x = make(sample("float64", (128, 256), (0.1, 2)))
    z = dsl.rebatch(x) * dsl.param("a", value=0.5, output=[256])
    program, a = dsl.build(z * dsl.exp(-z)), tx.full((256,), 0.5, dtype="float64").requires_grad_()
    expected = x * a * (-(x * a)).exp()
    expected.sum().backward()
    for _ in range(3):  # `fuse` compiles what comes again
        program.parameters["a"].grad = None
        (result := program()).sum().backward()
        close(result, expected)
        close(program.parameters["a"].grad, a.grad)


def test_tensor_of_inside_jit():
    x = dsl.differentiable.term(label="x", output=[4, 3], dtype="float64")
    program = dsl.build(x * x)

    @tx.jit
    def slope(given):
        program(x=given).sum().backward()
        return program.tensor_of(x).grad

    for array in (A, B):
        assert_same(slope(make(array)), 2 * array)


def test_a_leaf_that_is_made_on_the_way_has_a_gradient():
    noise = dsl.differentiable.uniform_at(dsl.embed_symbol(STEP) + 1)
    program = dsl.build(noise * A)
    program(step=0).sum().backward()
    assert_same(program.tensor_of(noise).grad, A)
    with tx.no_grad():
        close(program(step=1), program.tensor_of(noise) * make(A))


def test_transforms():
    program, xs = dsl.build(loss()), make(np.stack([A, B]))
    close(tx.vmap(lambda x: program(x=x))(xs), tx.stack([program(x=x) for x in xs]))
    program(x=(x := make(A).requires_grad_())).backward()
    slope = tx.grad(lambda x: program(x=x))
    close(slope(make(A)), x.grad)
    close(tx.jit(slope)(make(A)), x.grad)
    with tx.no_grad():
        close(tx.jvp(lambda x: program(x=x), (make(A),), (make(B),))[1], (x.grad * make(B)).sum())


def test_a_copy_has_its_own_parameters():
    program = dsl.build(dsl.param("w", value=2, requires_grad=False) * A)
    program()
    other = copy.deepcopy(program)
    other.parameters["w"] += 1
    assert_same(other(), 3 * A)
    assert_same(program(), 2 * A)


def test_constants_are_computed_by_build():
    x = dsl.wrap(A)
    for _ in range(5):
        x = dsl.sin(x) * dsl.exp(dsl.offsets())
    program = dsl.build(x)
    steps = program._replay.explain(program._held)
    assert "sin" in steps and "exp" not in steps


def test_a_run_holds_only_what_it_still_needs():
    made = []

    def successor(x):
        assert sum(each() is not None for each in made) <= 1
        made.append(weakref.ref(y := x + 1))
        return y

    calls = {i + 1: Call(successor, (i,)) for i in range(5)}
    assert Evaluation(calls, [0], [5])([tx.zeros(())])[0].item() == 5
