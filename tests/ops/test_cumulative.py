"""cummax, cummin and logcumsumexp, and the accuracy of cumulative sums."""

import itertools
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from devices import some
from support import (
    FLOATS,
    LAYOUTS,
    ORDERED,
    assert_close,
    assert_same,
    floating,
    make,
    read,
    sample,
    special_values,
    widened,
)

import tensorx as tx

pytestmark = [pytest.mark.each_device, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
EXTREMES = {"cummax": np.maximum, "cummin": np.minimum}
# Short and long lines, alone and in numbers that leave part of a group.
SHAPES = [(1,), (5,), (77,), (2500,), (40_001,), (3, 19), (21, 8), (19, 131), (2, 17_000)]
INF, NAN = np.inf, np.nan


def exact_logcumsumexp(array, axis):
    return np.logaddexp.accumulate(widened(array).astype(np.longdouble), axis)


@pytest.mark.each_device(share=0.3)
@pytest.mark.parametrize("dtype", ORDERED)
@pytest.mark.parametrize("name", EXTREMES)
def test_extremes(name, dtype):
    for shape, layout in some(itertools.product(SHAPES, LAYOUTS), 3):
        array = sample(dtype, shape, (-100, 100))
        if dtype != "bool":  # a drift, so that the extreme keeps changing
            array = (widened(array) * np.linspace(0.1, 1, shape[-1])).astype(dtype)
        array.flat[-array.size // 5] = special_values(dtype)[-1]
        for axis in range(len(shape)):
            expected = EXTREMES[name].accumulate(widened(array), axis).astype(dtype)
            assert_same(getattr(make(array, layout), name)(axis), expected, signed_zeros=False)


@pytest.mark.parametrize("name", [*EXTREMES, "logcumsumexp"])
def test_arguments(name):
    function, x = getattr(tx, name), make(sample("float32", (3, 4)))
    assert_same(function(x), read(function(x.reshape(-1), 0)))
    assert_same(function(x, -1, dtype="float64"), read(function(x.astype("float64"), 1)))
    assert function(tx.tensor(2.0)).tolist() == [2.0]
    assert function(x[:0], 0).shape == function(x[:0], 1).shape == (0, 4)
    for wrong in ({"axis": 2}, {"dtype": "complex64"}):
        with pytest.raises((IndexError, TypeError), match=f"^{name}: "):
            function(x, **wrong)
    with pytest.raises(TypeError, match=f"^{name}: not defined for complex64"):
        function(x.astype("complex64"))


def test_the_dtype_is_applied_first():
    assert tx.cummax(tx.tensor([100, 200, 110]), dtype="int8").tolist() == [100, 100, 110]
    with pytest.raises(TypeError, match="must be floating"):
        tx.logcumsumexp(tx.ones(2), dtype="int32")


def test_the_gradient_of_an_extreme_goes_to_the_latest_tie():
    x, weights = tx.tensor([1.0, 3, 2, 3, 0, NAN, 7]), 2.0 ** tx.arange(7)
    for name, sign in (("cummax", 1), ("cummin", -1)):
        found = tx.grad(lambda x, name=name: (getattr(x, name)() * weights).sum())(sign * x)
        assert found.tolist() == [1, 6, 0, 24, 0, 96, 0]


@pytest.mark.each_device(share=0.5)
@pytest.mark.parametrize("dtype", ["bool", "int64", *FLOATS])
def test_logcumsumexp(dtype):
    for shape, layout in some(itertools.product(SHAPES, LAYOUTS[::3]), 3):
        array = sample(dtype, shape, (1, 9))
        for axis in range(len(shape)):
            exact = exact_logcumsumexp(array, axis)
            assert_close(make(array, layout).logcumsumexp(axis), exact, floating(dtype), 2)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_logcumsumexp_of_special_values(dtype):
    array = np.array(list(itertools.product(special_values(dtype), repeat=3)), dtype)
    exact = exact_logcumsumexp(array, 1)
    scale = np.abs(exact) + np.abs(np.maximum.accumulate(array, 1))
    assert_close(tx.logcumsumexp(make(array), 1), exact, dtype, 4, scale)
    for row in some(range(0, len(array), 37), 5):
        assert_close(tx.logcumsumexp(make(array[row])), exact[row], dtype, 4, scale[row])


@pytest.mark.parametrize("size", [10_000, 60_000])
def test_logcumsumexp_keeps_small_terms(size):
    counts = np.arange(size, dtype=np.longdouble)
    array = np.full(size, -40.0)
    array[0] = 0
    assert_close(tx.logcumsumexp(make(array)), np.log1p(counts * np.exp(-40.0)), "float64", 4)
    exact = np.log(2 + (counts + 1) * np.exp(-40.0))
    assert_close(tx.logcumsumexp(make(np.r_[0, 0, np.full(size, -40.0)]))[2:], exact, "float64", 2)
    # Each element is a new maximum, and the same rounding of its rescaling must not build up.
    step = np.longdouble(2.0**-17)
    exact = 3 + np.log(np.expm1((counts + 1) * step) / np.expm1(step))
    assert_close(tx.logcumsumexp(make(3 + np.arange(size) * 2.0**-17)), exact, "float64", 2)


@pytest.mark.parametrize("offset", [0, 1e4, -1e6])
def test_derivatives_of_logcumsumexp_are_stable(offset):
    array = (offset + np.array([-300, 0.5, -20, 2, 1, 400, 399, -INF, 401])).astype("float32")
    weights, direction = sample("float32", (2, 9), (-2, 2))
    weights[3] = 0
    gradient, curvature = np.zeros(9), np.zeros(9)
    for end in range(1, 10):
        terms = [mpmath.exp(each) for each in array[:end].tolist()]
        shares = np.array([float(each / sum(terms)) for each in terms])
        gradient[:end] += weights[end - 1] * shares
        curvature[:end] += weights[end - 1] * shares * (direction[:end] - shares @ direction[:end])
    slope = tx.grad(lambda x: (x.logcumsumexp() * make(weights)).sum())
    assert_close(slope(make(array)), gradient, "float32", 32)
    second = tx.grad(lambda x: (slope(x) * make(direction)).sum())(make(array))
    assert_close(second, curvature, "float32", 16, 1.0)


def test_gradient_of_logcumsumexp_at_infinities():
    slope = tx.grad(lambda x: x.logcumsumexp().sum())
    assert slope(tx.tensor([-INF, -INF, 1, -INF])).tolist() == [0, 0, 2, 0]
    assert slope(tx.tensor([1, INF, 2, INF])).tolist() == [1, 2.5, 0, 0.5]


@pytest.mark.parametrize("shape", [(40_000,), (3, 700), (40, 33)])
def test_gradient_of_long_lines(shape):
    array, weights = sample("float64", (2, *shape), (1, 5))
    array += np.linspace(0, 30, shape[-1])
    terms = np.exp(array.astype(np.longdouble))
    exact = terms * np.cumsum((weights / terms.cumsum(-1))[..., ::-1], -1)[..., ::-1]
    found = tx.grad(lambda x: (x.logcumsumexp(-1) * make(weights)).sum())(make(array))
    assert_close(found, exact, "float64", 16)


def rounded_sums(line):
    return [float(each) for each in itertools.accumulate(map(Fraction, line.tolist()))]


@pytest.mark.parametrize("shape", [(9,), (1500,), (18_000,), (11, 16), (19, 131)])
def test_sums_of_doubles_are_compensated(shape):
    parts = sample("float64", (2, *shape), (1, 2))
    parts[..., 1::5], parts[..., 3::5] = 1e9, -1e9
    exact = np.apply_along_axis(rounded_sums, -1, parts)
    assert_close(make(parts[0]).cumsum(-1), exact[0], "float64", 1)
    found = make(parts[0] + 1j * parts[1]).cumsum(-1)
    assert_close(found.real, exact[0], "float64", 1)
    assert_close(found.imag, exact[1], "float64", 1)


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", ["cumsum", "cummax", "logcumsumexp"])
def test_a_long_line_has_the_same_bits_at_any_thread_count(name, restore_threads):
    array = sample("float64", 500_001, (1, 2)) + np.linspace(0, 9, 500_001)
    ufunc = {"cumsum": np.add, "cummax": np.maximum, "logcumsumexp": np.logaddexp}[name]
    tx.set_num_threads(1)
    alone = getattr(tx, name)(make(array))
    assert_close(alone, ufunc.accumulate(array.astype(np.longdouble)), "float64", 2)
    tx.set_num_threads(3)
    assert_same(getattr(tx, name)(make(array)), read(alone))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("shape", [(7,), (900,), (18_000,), (19, 43)])
def test_sums_of_special_values(dtype, shape):
    def check(array):
        array = array.astype(np.finfo(dtype).dtype)
        if "complex" in dtype:
            array = np.stack([array, np.ones_like(array)], -1).view(dtype)[..., 0]
        assert_same(make(array).cumsum(-1), array.cumsum(-1))

    check(np.full(shape, -0.0))
    check(np.finfo(dtype).max / 2 * (-1.0) ** np.arange(np.prod(shape)).reshape(shape))
    for first, second in ((INF, 1), (INF, -INF), (NAN, 1)):
        array = sample("int8", shape).astype(float)
        array[..., shape[-1] // 3], array[..., shape[-1] // 2] = first, second
        check(array)
