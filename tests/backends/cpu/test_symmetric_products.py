"""A matrix times its own transpose computes one triangle, and has the bits of the full product."""

import numpy as np
import pytest
from support import FLOATS, LAYOUTS, assert_same, make, read, sample

import tensorx as tx

pytestmark = pytest.mark.usefixtures("restore_threads")
SHAPES = [(64, 96), (65, 100), (131, 600), (200, 130), (100, 9000), (530, 520), (1100, 96)]
SHAPES += [(2, 70, 99), (3, 130, 130), (2, 9, 96, 96)]


@pytest.mark.parametrize("dtype", [*FLOATS, "int8", "int64", "bool", "complex64"])
def test_the_bits_are_those_of_the_full_product(dtype):
    for index, shape in enumerate(SHAPES):
        values = sample(dtype, shape, (-3, 3))
        if dtype == "bool":
            values = sample("float32", shape, (0, shape[-1] ** 0.5)) < 1
        for layout in LAYOUTS[: 4 if index < 3 else 2]:
            x = make(values, layout)
            expected = read(x @ make(values, layout).mT)  # a second copy hides the symmetry
            for threads in (1, 2, 7):
                tx.set_num_threads(threads)
                assert_same(x @ x.mT, expected)


def test_against_numpy_into_any_layout():
    values = sample("int32", (300, 150)).astype("float32")
    x = make(values)
    for layout in LAYOUTS:
        out = make(np.full((150, 150), np.nan, "float32"), layout)
        assert_same(tx.matmul(x.T, x, out=out), values.T @ values)


def test_views_that_only_begin_at_the_same_place():
    values = sample("int32", (4, 200, 200)).astype("float64")
    x = make(values)
    for pair in [
        lambda x: (x[0], x[0]),
        lambda x: (x[0, :100], x[0, ::2].T),
        lambda x: (x[0, :, :100], x[0, :, ::2].T),
        lambda x: (x[0], x[0, :120].T),
        lambda x: (x[:2], x[::2].mT),
        lambda x: (x, x[0].T),
    ]:
        assert_same(tx.matmul(*pair(x)), np.matmul(*pair(values)))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("depth", [100, 300])
def test_jit_with_an_epilogue_that_is_not_symmetric(dtype, depth):
    values, bias = sample(dtype, (depth, 200), (-1, 1)), make(sample(dtype, (200,)))
    x, twin, other = make(values), make(values), make(-values[::-1])
    for function in (lambda x, y: x.T @ y, lambda x, y: tx.maximum(x.T @ y, bias)):
        compiled = tx.jit(function)
        for threads in (1, 3):
            tx.set_num_threads(threads)
            assert_same(compiled(x, x), read(function(x, twin)))
            assert_same(compiled(x, other), read(function(x, other)))
