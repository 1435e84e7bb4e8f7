"""Generated code gives the bits of the eager functors. Other instruction sets run this too."""

import random

import numpy as np
import pytest
from passes import (
    ARITY,
    COMPARISONS,
    TAME,
    Builder,
    add_random_steps,
    combinations,
    eagerly,
)
from support import LAYOUTS, assert_same, make, read, sample, special_values

import tensorx as tx
from tensorx._backends.cpu import chain_plan
from tensorx._backends.cpu.backend import CODE_TARGET, GENERATED_FUNCTORS, Prepared
from tensorx._backends.cpu.codegen.lowering import FUNCTORS
from tensorx._runtime.chain import MAX_SCALAR_STEPS, Scalar, ScalarProgram

each_float = pytest.mark.parametrize("dtype", ["float32", "float64"])
needs_code = pytest.mark.skipif(CODE_TARGET is None, reason="no code is generated")
ALL = [*ARITY, *COMPARISONS]


def test_every_functor_is_listed_and_tested():
    assert GENERATED_FUNCTORS == FUNCTORS == {*ALL, "where"}


def telling_inputs(dtype, count):
    others = [sample(dtype, 50, seed=seed) for seed in range(count)]
    return np.concatenate([combinations(special_values(dtype), count), others], axis=1)


def apply(do, functor, inputs):
    if functor in COMPARISONS:
        return do("where", do(functor, *inputs[:2]), inputs[2], inputs[0])
    return do(functor, *inputs)


@each_float
@pytest.mark.parametrize("functor", ALL)
def test_special_values_in_a_chain(functor, dtype):
    columns = telling_inputs(dtype, ARITY.get(functor, 3))
    # Rows of three go through the code for the end of a row.
    for inputs in columns, np.stack([columns] * 4, axis=-1):
        tensors = [make(each)[..., :3] if each.ndim == 2 else make(each) for each in inputs]
        do = Builder(tensors[0].shape)
        do.store(do("copy", apply(do, functor, [do.load(x) for x in tensors])))
        do.check()


@needs_code
def test_a_run_of_steps_is_one_instruction():
    do = Builder((100,))
    x = do("exp", do.load(tx.ones(100)))
    do.store(add_random_steps(do, [x], 100, random.Random(0), ALL)[-1])
    assert len(chain_plan.ChainPlan(do.chain()[0], CODE_TARGET).instructions) == 2


@each_float
def test_nothing_is_written_beyond_a_row(dtype):
    for width in [*range(2, 70), 127, 128, 129]:
        whole, do = tx.full((3, width + 20), 5, dtype=dtype), Builder((3, width))
        x = do.load(make(sample(dtype, (3, width + 1)))[:, 1:])
        do.store(do("square", do("add", x, do.constant(2, dtype))), whole[:, 3 : width + 3])
        do.check()
        assert tx.all(whole[:, :3] == 5) and tx.all(whole[:, width + 3 :] == 5)


def random_input(rng, shape, dtype):
    if rng.random() < 0.4:
        shape = [rng.choice([1, size]) for size in shape]
    layout = rng.choice(["contiguous"] * 4 + list(LAYOUTS))
    return make(sample(dtype, shape, seed=rng.randrange(1000)), layout)


@pytest.mark.parametrize("seed", range(150))
def test_random_chains(seed):
    rng = random.Random(seed)
    shape = rng.choice([(), (5,), (3001,), (40, 3), (37, 16), (19, 70), (150, 130), (3, 5, 67)])
    dtypes = rng.choice([["float32"], ["float64"], ["float32"] * 4 + ["float64"]])
    axis = rng.randrange(len(shape)) if len(shape) > 1 and seed % 4 == 0 else None
    do = Builder(shape, axis)
    count = rng.choice([1, 3, 6, 20])
    values = [do.load(random_input(rng, shape, rng.choice(dtypes))) for _ in range(count)]
    values += [do.constant(rng.uniform(-2, 2), rng.choice(dtypes)) for _ in range(count)]
    functors = rng.choice([ALL, TAME + COMPARISONS, [*TAME, "tanh", "fma"]])
    added = add_random_steps(do, values, rng.choice([2, 10, 60, 200]), rng, functors)
    if axis is not None:  # the order of a reduction decides which zero it gives, so add one
        most = do.max(do("add", do("abs", added[-1]), values[0]))
        added += add_random_steps(do, [do("subtract", values[0], most), *added], 10, rng, functors)
    for value in {added[-1]: None, **dict.fromkeys(rng.choices(added, k=count))}:
        zeros = np.zeros(shape, value.tensor.dtype.name)
        do.store(value, make(zeros, rng.choice(["contiguous"] * 4 + list(LAYOUTS))))
    do.check()


@each_float
@pytest.mark.parametrize("live", [3, 7, 15, 31, 70])
def test_more_values_than_registers(live, dtype):
    x, do = make(sample(dtype, (5, 203))), Builder((5, 203))
    values = [do.load(x)]
    for number in range(live):
        row = do.load(make(sample(dtype, (5, 1), seed=number)))
        values.append(do("fma", row, do.constant(number / 7, dtype), values[-1]))
    do.store(total := do("negative", values[-1]), x)
    for value in values[1:] + values[:0:-1]:
        total = do("subtract", value, do("abs", total))
    do.store(total)
    do.check()


def test_a_comparison_that_is_stored_or_used_elsewhere():
    do = Builder((300,))
    a, b = (do.load(make(sample("float32", 300, seed=seed))) for seed in range(2))
    as_number, stored, far = do("less", a, b), do("greater", a, b), do("less_equal", a, b)
    do.store(stored)
    do.store(do("where", far, do("tanh", do("where", stored, a, b)), a))
    near = do("greater_equal", a, b)
    do.store(do("where", near, do("multiply", near, a), do("multiply", b, as_number)))
    do.store(do.cast(do("add", a, b), "float64"))
    do.check()


@each_float
@pytest.mark.usefixtures("restore_threads")
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("shape", [(40_003,), (90, 1001), (400, 50)])
def test_streaming_stores_at_any_alignment(shape, threads, dtype, monkeypatch):
    monkeypatch.setattr(chain_plan, "STREAMING_BYTES", 0)
    monkeypatch.setattr(chain_plan, "PREFETCHED_BYTES", 0)
    tx.set_num_threads(threads)
    for first, second, middle in [(0, 0, "abs"), (3, 3, "tanh"), (1, 2, "abs")]:
        do = Builder(shape)
        x = do(middle, do("negative", do.load(make(sample(dtype, shape)))))
        for start, functor in (first, "square"), (second, "cube"):
            out = tx.zeros((*shape[:-1], shape[-1] + 3), dtype=dtype)
            do.store(do(functor, x), out[..., start : start + shape[-1]])
        do.check()


@pytest.mark.parametrize("shape", [(50_000,), (300, 200)])
def test_code_does_not_change_the_order_of_a_sum(shape):
    do = Builder(shape, 0)
    x = do.load(make(sample("float32", shape)))
    do.store(do.max(add_random_steps(do, [x], 30, random.Random(1), TAME)[-1]))
    with_code, without = (chain_plan.ChainPlan(do.chain()[0], to) for to in (CODE_TARGET, None))
    assert (with_code.tiling, with_code.chunks) == (without.tiling, without.chunks)


class Scalars:
    """A scalar program, run eagerly on arrays that have an element for each run."""

    def __init__(self):
        self.steps, self.values = [], []

    def add(self, step, value):
        self.steps.append(step)
        self.values.append(value)
        return len(self.steps) - 1

    def load(self, x, place):
        return self.add(Scalar("load", x.dtype, (), place), tx.tensor(x))

    def store(self, value, place):
        self.add(Scalar("store", self.steps[value].dtype, (value,), place), None)

    def cast(self, value, dtype):
        x = tx.astype(self.values[value], dtype)
        return self.add(Scalar("copy", x.dtype, (value,)), x)

    def __call__(self, functor, *inputs):
        step = Scalar(functor, self.steps[inputs[-1]].dtype, inputs)
        return self.add(step, eagerly(functor, *(self.values[each] for each in inputs)))

    def prepared(self):
        return Prepared(ScalarProgram(tuple(self.steps)), self.values[0].device)


@needs_code
@each_float
@pytest.mark.parametrize("functor", ALL)
def test_special_values_in_a_scalar_program(functor, dtype):
    columns = telling_inputs(dtype, ARITY.get(functor, 3))
    rows, do = make(columns.T[:: 7 if len(columns) == 3 else 1].copy()), Scalars()
    loads = [do.load(rows[:, i], (0, i * rows.dtype.itemsize)) for i in range(len(columns))]
    do.store(result := apply(do, functor, loads), (0, 0))
    work = do.prepared()
    for row in rows:
        work.run([row])
    assert_same(rows[:, 0], read(do.values[result]))


@needs_code
@each_float
@pytest.mark.parametrize("count", [5, 100, MAX_SCALAR_STEPS // 2 - 100])
def test_random_scalar_programs(count, dtype):
    rng, do = random.Random(count), Scalars()
    state, other = make(sample(dtype, 20)), "float32" if dtype == "float64" else "float64"
    given, size = make(sample(other, 10, seed=1)), state.dtype.itemsize
    values = [do.load(state[i : i + 1], (0, (i - 7) * size)) for i in range(20)]
    values += [do.cast(do.load(given[i : i + 1], (i + 1, 0)), dtype) for i in range(10)]
    results = []
    for i in range(20):  # a store replaces what later steps still use
        values += add_random_steps(do, values, count // 20 + 1, rng, [*TAME, "less", "relu"])
        results.append(do.cast(do.cast(values[-1], other), dtype))
        do.store(results[-1], (0, (i - 7) * size))
    do.prepared().run([state[7:], *(given[i:] for i in range(10))])
    assert_same(state, read(tx.concat([do.values[each] for each in results])))


@needs_code
@pytest.mark.parametrize("offset", [-8, 4, 32_768, -(1 << 31), 1 << 31, (1 << 40) + 24, -(1 << 33)])
def test_far_places(offset):
    x, do = np.array([3.0, 0.0]), Scalars()
    do.store(do("square", do.load(tx.asarray(x[:1]), (0, offset))), (0, offset + 8))
    pair = np.lib.stride_tricks.as_strided(x.view(np.uint8), (2,), (-offset,))
    do.prepared().run([tx.asarray(pair[1:])])
    assert x.tolist() == [3, 9]
