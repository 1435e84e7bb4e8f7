"""Keys and assigned values, well formed or not, against NumPy."""

import math
import warnings

import numpy as np
from support import DTYPES, INTEGERS, LAYOUTS, assert_same, make, sample

import tensorx as tx

from .mutation import spliced

EXTREMES = [sign * 2**bits + step for sign in (1, -1) for bits in (31, 63, 70) for step in (-1, 0)]
JUNK = [0.0, 1j, "", b"a", {}, {0}, object(), int, [None], [0.5], ["a"], [[0], 1], [slice(1)]]
JUNK += [[...], slice(0.5), slice("a", 1), slice(None, None, 0), np.ones(1), np.float32(0)]
JUNK += [np.array(0.0), np.array(["a"]), np.ones(0), [2**70], [0, -(2**63)], *EXTREMES]
PIECES = [None, ..., True, False, np.True_, np.array(False), 0, -1, slice(None), [], [[]], [0]]
PIECES += [(0, 0), range(2), [True], [True, 0], np.zeros((1,) * 31, int), np.ones((1, 1), bool)]
REFUSALS = (IndexError, TypeError, ValueError)


def _indices(rng, size):
    shape = rng.choice(((), (1,), (2,), (2,), (3, 1), (3, 2), (0,), (37,)))
    dtype = rng.choice((*INTEGERS, *["int64"] * 8))
    array = sample(
        dtype, shape, (-size, max(size - 1, 0) + (rng.random() < 0.05)), rng.randrange(99)
    )
    return array[..., ::-1] if shape and rng.random() < 0.2 else array


def _mask(rng, shape):
    """A file or a view can give bytes other than 0 and 1, which NumPy takes for true."""
    flags = sample("bool", shape, seed=rng.randrange(99))
    return (flags * np.uint8(rng.choice((1, 1, 1, 2, 128, 255)))).view(bool)


def _key(rng, shape):
    items, axis = [], 0
    while axis < len(shape) and rng.random() < 0.85:
        kind, size, width = rng.choice("ssiaamn"), shape[axis], 1
        if kind == "s":
            bounds = [None, None, rng.choice(EXTREMES), *(rng.randint(-9, 9) or 1 for _ in "abc")]
            item = slice(*rng.choices(bounds, k=3))
        elif kind == "i":
            item = rng.choice((int, np.int8))(rng.randint(-size, max(size - 1, 0)))
        elif kind == "n":
            item, width = rng.choice(
                ((None, 0), (True, 0), (..., rng.randint(0, len(shape) - axis)))
            )
        else:
            width = 1 if kind == "a" else rng.randint(1, len(shape) - axis)
            item = _indices(rng, size) if kind == "a" else _mask(rng, shape[axis : axis + width])
            item = item.tolist() if rng.random() < 0.3 else item
        items.append(item)
        axis += width
    if rng.random() < 0.4:
        items = spliced(rng, items, rng.choice((PIECES, PIECES, JUNK)))
    return items


def _ours(rng, item):
    is_numeric = isinstance(item, np.ndarray) and item.dtype.name in DTYPES
    return tx.asarray(item) if is_numeric and rng.random() < 0.6 else item


def _numpy_picks(places, key):
    """Return the row-major positions that the key picks, or None if it is refused."""
    try:
        with warnings.catch_warnings(action="error"):  # about a bad index if the result is empty
            picked = np.asarray(places[key])
    except (*REFUSALS, OverflowError, DeprecationWarning):
        return None
    return picked if picked.ndim <= 32 else None


def _assign(rng, x, key, array, picked):
    shape = [rng.choice((n, n, 1)) for n in picked.shape[rng.randint(0, picked.ndim) :]]
    shape = spliced(rng, shape, (0, 1, 2))[:4] if rng.random() < 0.1 else shape
    value = sample(array.dtype.name, shape, seed=1)
    while len(shape) > picked.ndim and shape[0] == 1:
        del shape[0]
    try:
        values = np.broadcast_to(value.reshape(shape), picked.shape)
    except ValueError:
        values = None
    try:
        x[key] = make(value, rng.choice(LAYOUTS))
    except ValueError:
        assert values is None, (key, value.shape)
    else:
        assert values is not None, (key, value.shape)
        for place, each in zip(picked.flat, values.flat, strict=True):
            array.flat[place] = each  # one by one, as NumPy promises no order for duplicates


def check(rng):
    shape = [rng.choice((0, 1, 1, 2, 2, 3, 3, 4, 5)) for _ in range(rng.randint(0, 4))]
    shape = rng.choice([shape] * 9 + [[*shape[:2], 67], shape + [1] * rng.randint(25, 28)])
    array, items = sample(rng.choice(DTYPES), shape), _key(rng, shape)
    x, ours = make(array, rng.choice(LAYOUTS)), tuple(_ours(rng, item) for item in items)
    key = tuple(items)
    if len(items) == 1 and rng.random() < 0.7:
        (key,), (ours,) = key, ours
    if array.dtype.kind == "f" and rng.random() < 0.5:
        x = x.requires_grad_() * 1  # recorded keys take another path
    picked = _numpy_picks(np.arange(math.prod(shape)).reshape(shape), key)
    if picked is None:
        for attempt in (lambda: x[ours], lambda: x.__setitem__(ours, True)):
            try:
                attempt()
            except REFUSALS:
                continue
            raise AssertionError(f"NumPy refuses {key} for {shape}")
    else:
        try:
            found = x[ours]
        except ValueError as error:  # an axis counts until the arrays have been combined
            assert "at most 32" in str(error) and len(shape) + len(items) > 32, (key, shape)
            return False
        assert_same(found.detach(), array.ravel()[picked])
        _assign(rng, x, ours, array, picked)
    assert_same(x.detach(), array)
    return picked is not None
