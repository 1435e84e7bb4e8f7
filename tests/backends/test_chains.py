"""What every back end promises of a prepared chain."""

import pytest
from passes import Builder, operand_of
from support import assert_same, make, read, sample

import tensorx as tx
from tensorx._backends.cpu.backend import Prepared
from tensorx._runtime.chain import Product, ScalarProgram, Unfusable

pytestmark = pytest.mark.each_device


@pytest.mark.parametrize("shape", [(), (3,), (5000,)])
def test_constants_come_with_each_run(shape):
    x, do = make(sample("float64", shape)), Builder(shape)
    constants = do.constant(0, "int8"), do.constant(0, "float64")
    out = do.store(do("add_scaled", do.load(x), *constants))
    chain, tensors = do.chain()
    work = Prepared(chain, x.device)
    for a, b in [(3, 0.1), (-7, 1e300)]:
        given = [tx.tensor([n], dtype=t, device="cpu") for n, t in [(a, "int8"), (b, "float64")]]
        work.run([*tensors[:-2], *given])
        assert_same(out, read(x) + a * b)


@pytest.mark.parametrize("layout", ["contiguous", "transposed", "stepped"])
@pytest.mark.parametrize("shape", [(9, 5), (70, 131)])
def test_an_output_may_be_an_input_of_earlier_steps(shape, layout):
    x, y = (make(sample("float32", shape, seed=seed), layout) for seed in range(2))
    do = Builder(shape)
    a, b = do.load(x), do.load(y)
    copied, turned = do("copy", a), do("tanh", b)
    do.store(do("add", a, b), x)
    do.store(do("multiply", copied, turned), y)
    do.check()


@pytest.mark.parametrize("axis", [0, 1])
def test_an_output_may_be_an_input_of_a_reduction(axis):
    x, do = make(sample("float32", (40, 50))), Builder((40, 50), axis)
    line = make(sample("float32", (1, 50) if axis == 0 else (40, 1)))
    a, b = do.load(x), do.load(line)
    shifted = do("subtract", do("add", a, b), first := do.max(a))
    do.store(shifted)
    do.store(do("negative", a), x)
    do.store(do.max(do("abs", do("subtract", shifted, first))), line)
    do.check()


def test_what_a_back_end_does_not_take_is_unfusable():
    x = tx.ones((2, 2))
    empty = Builder((0,))
    empty.store(empty("abs", empty.load(tx.ones(0))))
    refused = [object(), empty.chain()[0]]
    if x.device != "cpu":
        product = Product("sum_product", x.dtype, ((2, 2),) * 3, (operand_of(x),) * 3, None, True)
        refused += [product, ScalarProgram(())]
    for work in refused:
        with pytest.raises(Unfusable):
            Prepared(work, x.device)
