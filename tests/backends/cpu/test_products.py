"""A prepared product has the bits of `matmul`, and its epilogue those of the eager steps."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from passes import Builder, operand_of
from support import FLOATS, assert_same, make, read, sample

import tensorx as tx
from tensorx._backends.cpu.backend import Prepared
from tensorx._runtime.chain import Product

pytestmark = pytest.mark.usefixtures("restore_threads")
SIZES = [(1, 64, 64), (32, 32, 64), (1, 5, 1), (70, 300, 1), (3, 300, 90), (200, 40, 3)]
SIZES += [(131, 70, 203), (500, 33, 20), (60, 1100, 130), (9, 9000, 20), (8, 40, 4500)]
SIZES += [(250, 33, 270), (20, 530, 1100)]
PAIRS = [("contiguous",) * 2, ("transposed", "contiguous"), ("stepped", "transposed")]


def prepared(c, a, b, epilogue=None, keeps=True):
    shapes, operands = (c.shape, a.shape, b.shape), tuple(map(operand_of, (c, a, b)))
    return Prepared(Product("sum_product", c.dtype, shapes, operands, epilogue, keeps), c.device)


def factors(dtype, m, k, n, layouts=PAIRS[0], stack=()):
    a, b = sample(dtype, (*stack, m, k), (-1, 1)), sample(dtype, (*stack, k, n), (-1, 1), seed=1)
    return make(a, layouts[0]), make(b, layouts[1])


@pytest.mark.parametrize("layouts", PAIRS)
@pytest.mark.parametrize("dtype", [*FLOATS, "int32", "complex64"])
def test_products_at_any_thread_count(dtype, layouts):
    cases = [factors(dtype, *size, layouts) for size in SIZES]
    cases += [factors(dtype, 3, 4, 5, layouts, stack) for stack in [(2,), (40,), (3, 400)]]
    for a, b in cases:
        expected = a @ b
        c = tx.zeros_like(expected)
        work = prepared(c, a, b)
        for threads in (1, 3):
            tx.set_num_threads(threads)
            c[...] = 0
            work.run([c, a, b])
            assert_same(c, read(expected))


@pytest.mark.parametrize("use", ["keeps", "drops", "overwrites"])
@pytest.mark.parametrize("layouts", PAIRS)
@pytest.mark.parametrize("dtype", [*FLOATS[-3:]])
@pytest.mark.parametrize("size", SIZES)
def test_epilogues(size, dtype, layouts, use):
    tx.set_num_threads(1 + sum(size) % 3)
    a, b = factors(dtype, *size, layouts)
    c = a @ b
    expected, do = read(c).copy(), Builder(c.shape)
    product, bias = do.load(c), do.load(make(sample(dtype, c.shape[1])))
    residual = make(sample(dtype, c.shape), layouts[0])
    biased = do("add_scaled", product, bias, do.constant(0.3, dtype))
    do.store(active := do("gelu", biased), c if use == "overwrites" else None)
    do.store(do("add", active, do.load(residual)), residual)
    chain, tensors = do.chain()
    c[...] = np.nan
    prepared(c, a, b, chain, use == "keeps").run([c, a, b, *tensors])
    do.verify()
    if use == "keeps":
        assert_same(c, expected)


def test_threads_share_a_pass():
    a, b = factors("float32", 300, 64, 128)

    def build(scale):
        left, do = a * scale, Builder((300, 128))
        c = left @ b
        do.store(do("relu", do("negative", do.load(c))))
        return do, [c, left, b]

    jobs = [build(scale) for scale in range(8)]
    work = prepared(*jobs[0][1], jobs[0][0].chain()[0], False)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda job: work.run([*job[1], *job[0].chain()[1]], 20), jobs))
    for do, _ in jobs:
        do.verify()


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("m", [1, 2, 5, 8, 23, 24, 25])
def test_few_rows_read_b_where_it_lies(m, dtype):
    generator = np.random.default_rng(m)

    def whole_numbers(*shape):
        real, imaginary = generator.integers(-3, 4, (2, *shape))
        return (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)

    for k, n in [(2, 1003), (3, 3), (33, 16), (70, 301), (8300, 37)]:
        a, b = whole_numbers(m, k), whole_numbers(k, n + 1)
        for layout in ("contiguous", "transposed"):
            assert_same(make(a, layout) @ make(b)[:, 1:], a @ b[:, 1:], signed_zeros=False)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128", "int32"])
@pytest.mark.parametrize(("m", "k"), [(1, 8192), (1, 8221), (1, 300_007), (7, 20_011)])
def test_long_dots(m, k, dtype):
    a, b = np.random.default_rng(k).integers(-3, 4, (2, m, k)).astype(dtype)
    assert_same(make(a) @ make(b[0]), a @ b[0], signed_zeros=False)
    x, y = make(a) / 3, make(b[0]) / 7
    tx.set_num_threads(1)
    alone = read(x @ y).tobytes()
    for threads in (2, 7):
        tx.set_num_threads(threads)
        assert read(x @ y).tobytes() == read(tx.jit(tx.matmul)(x, y)).tobytes() == alone
