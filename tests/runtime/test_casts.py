"""astype, promotion and the questions about dtypes."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from devices import some
from support import (
    COMPLEXES,
    DTYPES,
    FLOATS,
    INTEGERS,
    INTEGRAL,
    LAYOUTS,
    ORDERED,
    assert_same,
    finfo,
    make,
    promoted,
    read,
    real_part,
    sample,
    special_values,
    widened,
)

import tensorx as tx

pytestmark = pytest.mark.each_device


def nearest(value, dtype):
    """Round a Python number to a floating dtype in exact arithmetic."""
    if value == 0 or not math.isfinite(value):
        return float(value)
    info = finfo(dtype)
    exponent = max(math.frexp(value)[1] - 1, info.minexp)
    unit = Fraction(2) ** (exponent - info.nmant)
    size = round(abs(Fraction(value)) / unit) * unit
    return math.copysign(math.inf if size > float(info.max) else size, value)


def cast(value, source, target):
    if target == "bool":
        return value != 0
    if target in COMPLEXES:
        return complex(*(nearest(part, real_part(target)) for part in (value.real, value.imag)))
    if target in FLOATS:
        return nearest(value, target)
    low, high = np.iinfo(target).min, np.iinfo(target).max
    if source in INTEGRAL:
        return (value - low) % (high - low + 1) + low
    return 0 if math.isnan(value) else int(min(max(value, low), high))


@pytest.mark.parametrize("source", DTYPES)
def test_every_cast(source):
    array = np.concatenate([special_values(source), sample(source, 67, (-120, 120))])
    if source in FLOATS:
        edges = [sign * 2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1)]
        array = np.concatenate([array, np.array(edges).astype(source)])
    for target in some(DTYPES, 3):
        if source in COMPLEXES and target in ORDERED and target != "bool":
            with pytest.raises(TypeError, match=f"^astype: {source} into {target}"):
                make(array).astype(target)
            continue
        expected = np.array([cast(v, source, target) for v in widened(array).tolist()], target)
        for layout in LAYOUTS:
            assert_same(tx.astype(make(array, layout), target), expected)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_every_16_bit_value_and_the_midpoints_between_them(dtype):
    values = np.arange(65536, dtype="uint16").view(dtype)
    for wide in ("float32", "float64"):
        assert_same(make(values).astype(wide), values.astype(wide))
        assert_same(make(values.astype(wide)).astype(dtype), values)
    rising = values[:32768][np.isfinite(values[:32768])]
    below, above = rising[:-1], rising[1:]
    even = np.where(below.view("uint16") % 2, above, below)
    for wide in ("float32", "float64"):
        middle = ((widened(below) + widened(above)) / 2).astype(wide)
        assert_same(make(middle).astype(dtype), even)
        assert_same(make(np.nextafter(middle, 0)).astype(dtype), below)
        assert_same(make(-np.nextafter(middle, np.inf)).astype(dtype), -above)


@pytest.mark.parametrize(("target", "digits"), [("bfloat16", 8), ("float32", 24)])
def test_wide_integers_round_once(target, digits):
    values = [2**n + 2 ** (n - digits) + off for n in range(25, 63) for off in (-1, 0, 1)]
    values += [-value for value in values]
    expected = np.array([nearest(value, target) for value in values], target)
    assert_same(make(np.array(values)).astype(target), expected)
    assert_same(tx.tensor(values, dtype=target), expected)


def test_astype_copies_unless_told_not_to():
    x = make(np.float32([1]))
    assert x.astype("float32", copy=False) is x.to(tx.float32) is x
    x.astype("float32").fill_(2)
    assert read(x) == 1


def test_promotion_table():
    for a, b in itertools.product(DTYPES, repeat=2):
        if promoted(a, b):
            assert tx.result_type(a, make(np.ones((), b))).name == promoted(a, b)
        else:
            with pytest.raises(TypeError, match=r"^result_type"):
                tx.result_type(a, b)
        if "bfloat16" not in (a, b) and not (a in ("int64", "uint64") and b not in INTEGRAL):
            assert tx.can_cast(a, b) == np.can_cast(a, b)
    for order in itertools.permutations(["int8", "uint64", "float32"]):
        assert tx.result_type(*order) is tx.float32


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.each_device(share=0.15)
def test_python_scalars_are_weak(dtype):
    x = make(np.ones(2, dtype))
    for scalar, expected in [
        (True, dtype),
        (1, "int64" if dtype == "bool" else dtype),
        (1.0, "float32" if dtype in INTEGRAL else dtype),
        (1j, "complex128" if real_part(dtype) == "float64" else "complex64"),
        (np.float64(1), promoted(dtype, "float64")),
    ]:
        assert (x * scalar).dtype.name == (scalar * x).dtype.name == expected
        assert tx.result_type(x, scalar).name == expected


@pytest.mark.parametrize("name", DTYPES)
@pytest.mark.cpu_only
def test_dtype_facts(name):
    dtype, twin = getattr(tx, name), np.dtype(name)
    assert (dtype.name, dtype.itemsize, np.dtype(dtype)) == (name, twin.itemsize, twin)
    assert tx.isdtype(dtype, "integral") == (name in INTEGERS)
    assert tx.isdtype(dtype, ("real floating", tx.bool)) == (name in (*FLOATS, "bool"))
    if name in INTEGERS:
        assert (tx.iinfo(dtype).min, tx.iinfo(dtype).max) == (
            np.iinfo(name).min,
            np.iinfo(name).max,
        )
    elif name != "bool":
        for fact in ("bits", "eps", "max", "min", "smallest_normal"):
            assert getattr(tx.finfo(dtype), fact) == float(getattr(finfo(name), fact))


def test_to_takes_after_another_tensor():
    other = tx.ones(1, dtype="complex128")
    x = tx.tensor([1, 2], device="cpu").to(other)
    assert (x.dtype, x.device, x.tolist()) == (other.dtype, other.device, [1, 2])
