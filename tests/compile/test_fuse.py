"""Fused functions against the same functions run plainly: values, gradients and passes."""

import pytest
from compiled import assert_agree, gradients, operands
from support import DTYPES, LAYOUTS, assert_same, read

import tensorx as tx
from tensorx._compile import compiler, native
from tensorx._compile.lowering import PassLaunch
from tensorx._runtime.chain import Chain

sampled = pytest.mark.each_device(share=0.1)
pytestmark = pytest.mark.usefixtures("eager_to_fuse")


@pytest.fixture
def passes(monkeypatch):
    """The steps of each program that is compiled, with a chain for each that is one."""
    made, original = [], compiler.compile_program

    def spy(*arguments):
        executable, steps = original(*arguments)
        made.append([step.work if isinstance(step, PassLaunch) else step for step in steps])
        return executable, steps

    monkeypatch.setattr(compiler, "compile_program", spy)
    native.forget_fused_programs()
    return made


def check(f, *tensors, exact=False):
    fused = tx.fuse(f)
    for _ in range(2):
        assert_agree(fused(*tensors), f(*tensors), exact)


def check_gradients(f, *tensors):
    assert_agree(gradients(tx.fuse(f), tensors), gradients(f, tensors), False)


def rms_norm(x, w):
    return x / tx.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w


def softmax(x, w):
    shares = (x * w - (x * w).max(-1)[..., None].detach()).exp()
    return shares / shares.sum(-1, keepdims=True)


def in_place(a, b):
    total = a * b
    total += 1
    return total.mul_(a).relu_()


ONE_PASS = {
    "polynomial": lambda a, b: 2.0 * a * a + 3.0 * a * b - b * b + 1.0,
    "gated": lambda a, b: a / (1.0 + tx.exp(-a)) * b,
    "chosen": lambda a, b: tx.where(a > b, a**2, abs(a * b) ** 1.5).clip(0.1, 9),
    "several": lambda a, b: (a * b, tx.nn.gelu(a * b), a * b > 0),
    "in place": in_place,
    "total": lambda a, b: ((a - b) * (a - b)).sum(),
    "rows and the rest": lambda a, b: ((a * b).sum(-1), (a - b).max(-1), a + b),
    "columns": lambda a, b: (a * b).tanh().mean(0),
    "spread": lambda a, b: (a + b).std(-1) * 2,
    "position": lambda a, b: ((a * b).round().argmax(), a * b),
    "rms norm": rms_norm,
    "softmax": softmax,
}


@pytest.mark.each_device
@pytest.mark.parametrize("name", ONE_PASS)
def test_it_takes_one_pass(name, passes):
    check(ONE_PASS[name], *operands("float32", (37, 301), (37, 301)))
    assert [len(chains) for chains in passes] == [1]


@sampled
@pytest.mark.parametrize("name", ONE_PASS)
def test_gradients_are_fused_too(name, passes):
    check_gradients(ONE_PASS[name], *operands("float64", (5, 70), (70,)))
    assert len(passes) >= 2 and sum(map(len, passes[1:])) <= 10


SHAPES = [
    ((), ()),
    ((1, 1), (1,)),
    ((700, 3), (3,)),
    ((3, 5000), (3, 1)),
    ((2, 40000), (40000,)),
    ((3000, 50), (3000, 50)),
    ((7, 1, 65), (9, 1)),
    ((4, 3, 5, 2), (3, 1, 2)),
    ((0, 3), (3,)),
]


@pytest.mark.parametrize("shapes", SHAPES, ids=str)
@pytest.mark.parametrize("name", ONE_PASS)
@pytest.mark.each_device(share=0.04)
def test_shapes_and_layouts(name, shapes):
    for layout in LAYOUTS:
        tensors = operands("float64", *shapes, layout=layout)
        try:
            ONE_PASS[name](*tensors)
        except ValueError:  # there is no such axis, or no maximum
            with pytest.raises(ValueError):
                tx.fuse(ONE_PASS[name])(*tensors)
        else:
            check(ONE_PASS[name], *tensors, exact=name in ("polynomial", "gated", "chosen"))


@pytest.mark.parametrize("dtype", DTYPES)
@sampled
def test_every_step_rounds_to_its_own_dtype(dtype, passes):
    def f(a, b, c):
        product = a * b + a
        return product, (product * c).astype("complex128" if "complex" in dtype else "float16")

    check(f, *operands(dtype, (33, 70), (70,)), *operands("float32", (33, 1)), exact=True)
    check(lambda a: ((a * a).sum(1), tx.count_nonzero(a * a, 1)), *operands(dtype, (33, 70)))
    assert len(passes) == 2


@pytest.mark.usefixtures("restore_threads")
@pytest.mark.parametrize("name", ["total", "columns", "rms norm", "position"])
def test_the_bits_are_the_same_at_any_thread_count(name):
    tensors, found = operands("float64", (1001, 517), (517,)), []
    for threads in (1, 2, 5):
        tx.set_num_threads(threads)
        found.append(read(tx.tree.leaves(tx.fuse(ONE_PASS[name])(*tensors))[0]).tobytes())
    assert found[0] == found[1] == found[2]


def test_a_long_line_is_computed_twice_and_never_stored(passes):
    check(softmax, *operands("float32", (2, 50000), (50000,)))
    (steps,) = passes
    chains = [step for step in steps if isinstance(step, Chain)]
    large = [s for chain in chains for s in chain.steps if s.store is not None and not s.per_line]
    assert (len(steps), len(large)) == (3, 1)


def test_repeated_work_is_done_once_but_results_stay_apart(passes):
    a, b = operands("float32", (9, 70), (9, 70))
    check(lambda a, b: (a - b) * (a - b) + (b - a), a, b, exact=True)
    assert [step.kernel for step in passes[0][0].steps].count("subtract") == 2
    first, second = tx.fuse(lambda a, b: ((a - b).exp(), (a - b).exp()))(a, b)
    first.fill_(0)
    assert_same(second, read((a - b).exp()))
    assert len(passes) == 2


def test_long_chains_and_many_operands():
    def long(x):
        for _ in range(1500):
            x = x * 0.5 + 1
        return x

    check(long, *operands("float32", (100,)), exact=True)
    check(lambda *x: sum(x), *operands("float32", *[(100,)] * 80), exact=True)


def test_higher_derivatives():
    def f(a, b):
        return (a * b).sin() * a.sum(1, keepdims=True)

    def slope(function):
        return lambda a, b: tx.grad(lambda *x: (function(*x) ** 2).sum())(a, b)

    tensors = operands("float64", (3, 4), (4,))
    assert_agree(gradients(slope(tx.fuse(f)), tensors), gradients(slope(f), tensors), False)


def test_a_broadcast_that_needs_a_gradient_before_another_input():
    def f(a, b):
        return tx.broadcast_to(a, (2, 5)) * tx.broadcast_to(b, (2, 5)) + 1

    tensors = operands("float64", (5,), (5,))
    check(f, *(x.detach().requires_grad_() for x in tensors), exact=True)
    check_gradients(f, *tensors)


@pytest.mark.parametrize("width", [3, 5000])
def test_empty_views_that_point_outside_their_memory(width):
    def f(x, y):
        return tx.flip(x) + x, x[:, width - 1 :] * 2, y * 2 + 1

    tensors = operands("float64", (0, width), (4,))
    check(f, *tensors, exact=True)
    check_gradients(f, *tensors)
