"""Nested data. NumPy gives the shape and the values, and docs/conversion.md the rest."""

import collections
import contextlib
import functools
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
from support import COMPLEXES, DTYPES, INTEGERS, SIGNED, assert_same, promoted, sample, widened

import tensorx as tx

from .mutation import grafted

EDGES = [2**bits + step for bits in (7, 8, 15, 16, 31, 32, 63, 64) for step in (-1, 0)]
NUMBERS = [
    [False, True],
    [0, 1, 2, 100],
    [-1, -128, -129, -(2**63), -(2**63) - 1, 65504, 65520, 2**128, 10**400, *EDGES],
    [0.0, -0.0, 0.5, 2.75, -0.5, Fraction(7, 2), Decimal("1.25")],
    [math.nan, math.inf, -math.inf, 1e300, 3.2e38, 7e4, 5e-324, 2.0**63, 2.0**64, -1.5],
    [1j, 2 + 0j, complex(1e300, math.nan)],
    *([np.dtype(name).type(n) for n in (0, 1, 100)] for name in DTYPES),
]
JUNK = [None, "", "1", b"1", {}, {1}, {0: 1}, object(), int, ..., slice(1), np.array(["1"])]
JUNK += [np.datetime64(1, "s"), np.zeros(1, "i4,i4"), np.array([None]), iter(())]
MISFITS = [[], [[]], (1,), [1, 2], 1, np.ones(2), np.ones((0, 2)), np.ones((1,) * 32), range(3)]
DEFAULTS = {bool: "bool", int: "int64", complex: "complex64"}


def _array(rng, shape):
    array = sample(rng.choice(DTYPES), shape, (0, 9), rng.randrange(9))
    form = rng.choice(("plain", "plain", "tensor", "fortran", "reversed", "swapped", "objects"))
    if form == "swapped" and array.dtype.name != "bfloat16":
        return array.astype(array.dtype.newbyteorder())
    if form == "objects":
        return widened(array).astype(object)
    if form == "reversed" and shape:
        return array[..., ::-1]
    if form == "tensor" and len(shape) <= 32:
        return tx.tensor(array)
    return array.copy("F" if form == "fortran" else "C")


def _tree(rng, shape, pool, unusual):
    if rng.random() < unusual:
        return range(*shape) if len(shape) == 1 and rng.random() < 0.3 else _array(rng, shape)
    if not shape:
        return rng.choice(rng.choice(pool))
    container = rng.choice((list, list, list, list, tuple, collections.deque))
    return container(_tree(rng, shape[1:], pool, unusual) for _ in range(shape[0]))


def _skeleton(node, numbers, arrays):
    """Collect the leaves, and return the data with zeros for them. Junk is collected as None."""
    if isinstance(node, list | tuple | range | collections.deque):
        return [_skeleton(each, numbers, arrays) for each in node]
    if isinstance(node, dict) or any(node is each for each in JUNK):
        numbers.append(None)
    elif not isinstance(node, np.ndarray | tx.Tensor):
        numbers.append(node)
    elif (array := np.asarray(node)).dtype == object:
        numbers += array.ravel().tolist()
        arrays += ["float32"] * (0 in array.shape[:-1])
    else:
        arrays.append(array.dtype.name)
        numbers += [np.array(each) for each in array.ravel()]
    return np.zeros(getattr(node, "shape", ()))


def _inferred(numbers, arrays):
    names = {*arrays, *(n.dtype.name for n in numbers if isinstance(n, np.generic))}
    plain = [n for n in numbers if not hasattr(n, "dtype")]
    weak = {DEFAULTS.get(type(n), "float32") for n in plain}
    beyond = any(type(n) is int and 2**63 <= n < 2**64 for n in plain) and not names & {*SIGNED}
    if "int64" in weak and (beyond or "uint64" in names):
        weak = weak - {"int64"} | {"uint64"}
    inexact_first = sorted(names | weak, key=lambda name: (name in (*INTEGERS, "bool"), name))
    clash = "uint64" in names and bool(names & {*SIGNED})
    return functools.reduce(lambda a, b: a and promoted(a, b), inexact_first or ["float32"]), clash


def _stored(number, dtype, inferred):
    """Return the number as an element, or raise what the manual says."""
    is_array = isinstance(number, np.ndarray)
    if hasattr(number, "dtype"):
        number = widened(np.asarray(number)).item()
    if (
        isinstance(number, complex)
        and dtype not in COMPLEXES
        and not (is_array and dtype == "bool")
    ):
        raise TypeError
    if dtype == "bool" or dtype in INTEGERS:
        return np.array(bool(number) if dtype == "bool" else int(number), dtype)
    wide = number if isinstance(number, complex) else float(number)
    element = np.array(wide).astype(dtype)
    grew = any(
        np.isinf(part(widened(element))) > np.isinf(part(wide)) for part in (np.real, np.imag)
    )
    if grew and (inferred or isinstance(number, int)):
        raise OverflowError
    return element


def _expected(data, dtype):
    """Return the array, if there is one, and the errors that the data gives cause for."""
    numbers, arrays, errors, elements, shape = [], [], set(), [], None
    with contextlib.suppress(ValueError):
        shape = np.array(_skeleton(data, numbers, arrays)).shape
    if shape is None or len(shape) > 32 or any(n is None for n in numbers):
        # The dtype is then whatever the data before the fault makes it.
        return None, {TypeError, ValueError, OverflowError}
    inferred = dtype is None
    dtype, clash = _inferred(numbers, arrays) if inferred else (dtype, False)
    if dtype is None or (dtype not in (*COMPLEXES, "bool") and {*arrays} & {*COMPLEXES}):
        errors.add(TypeError)
    for number in numbers if dtype else ():
        try:
            elements.append(_stored(number, dtype, inferred))
        except (TypeError, ValueError, OverflowError) as error:
            errors.add(type(error))
    array = None if errors else np.array(elements, dtype).reshape(shape)
    return array, errors | ({TypeError} if clash else set())


def check(rng):
    shape = [rng.choice((0, 1, 1, 2, 2, 2, 3, 3, 4)) for _ in range(rng.randint(0, 3))]
    shape = rng.choice([shape] * 20 + [[1] * rng.randint(28, 31) + shape, [*shape[:1], 70]])
    pool = rng.sample(NUMBERS[: rng.choice((6, 6, None))], rng.randint(1, 3))
    data = _tree(rng, shape, pool, rng.choice((0, 0, 0.1, 0.5)))
    for _ in range(rng.choice((0, 0, 0, 1, 1, 4))):
        data = grafted(rng, data, rng.choice((JUNK, MISFITS, rng.choice(NUMBERS))))
    data, dtype = [data], rng.choice(DTYPES) if rng.random() < 0.5 else None
    expected, errors = _expected(data, dtype)
    try:
        x = tx.tensor(data, dtype=dtype)
    except tuple(errors) as error:
        assert str(error).startswith("tensor: "), (data, dtype)
        return False
    assert expected is not None, (data, dtype)
    assert_same(x, expected)
    return True
