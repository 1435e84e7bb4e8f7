"""Sample data, layouts and comparisons. Tensors go in by `make` and come out by `read`."""

import tracemalloc
from types import SimpleNamespace

import numpy as np

import tensorx as tx

try:
    from ml_dtypes import finfo

    FLOATS = ("float16", "bfloat16", "float32", "float64")
except ImportError:  # as on a GPU machine where nothing can be installed
    from numpy import finfo

    FLOATS = ("float16", "float32", "float64")

BOOL = ("bool",)
SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
COMPLEXES = ("complex64", "complex128")
INTEGRAL = BOOL + INTEGERS
REALS = INTEGERS + FLOATS
ORDERED = BOOL + REALS
NUMBERS = REALS + COMPLEXES
DTYPES = BOOL + NUMBERS
LAYOUTS = ("contiguous", "transposed", "reversed", "stepped")


def make(array, layout="contiguous"):
    """Return the array's values on the default device, laid out that way in memory."""
    array = np.asarray(array)
    if layout == "contiguous" or array.ndim == 0:
        return tx.tensor(array)
    if layout == "transposed":
        return tx.permute_dims(tx.tensor(array.T), tuple(reversed(range(array.ndim))))
    if layout == "reversed":
        return tx.flip(tx.tensor(np.flip(array)))
    assert layout == "stepped"
    spaced = np.ones((*array.shape[:-1], 3 * array.shape[-1]), array.dtype)
    spaced[..., 1::3] = array
    return tx.tensor(spaced)[..., 1::3]


def mirror(view):
    """Return the view on the default device with its own strides, and all of its base there."""
    base = view if view.base is None else view.base
    whole = tx.asarray(base.ravel("K"))
    if whole.device == "cpu":
        return tx.asarray(view), whole
    interface = whole.__cuda_array_interface__
    address = interface["data"][0] + view.ctypes.data - base.ctypes.data
    interface |= {"shape": view.shape, "strides": view.strides, "data": (address, False)}
    owner = SimpleNamespace(__cuda_array_interface__=interface, dtype=view.dtype, base=whole)
    return tx.asarray(owner), whole


def read(x):
    return np.asarray(x.to("cpu"))


def sample(dtype, shape, domain=(-9, 9), seed=0):
    """Return random values, within `domain` as far as the dtype allows."""
    rng, (low, high) = np.random.default_rng(seed), domain
    if dtype == "bool":
        values = rng.random(shape) < 0.5
    elif dtype in INTEGERS:
        low = max(np.ceil(low), np.iinfo(dtype).min)
        values = rng.integers(low, int(high), shape, endpoint=True)
    else:
        values = rng.uniform(low, high, shape)
        if dtype in COMPLEXES:
            values = values + 1j * rng.uniform(low, high, shape)
    return np.asarray(values).astype(dtype)


def special_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).bits
        values = [low, low + 1, -7, -1, 0, 1, 2, 7, bits - 1, bits, high - 1, high]
        return np.array([value for value in values if value >= low], dtype)
    if dtype in COMPLEXES:
        parts = [0.0, -0.0, 1.5, -2.5, np.inf, np.nan]
        return np.array([complex(re, im) for re in parts for im in parts], dtype)
    info = finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 1.5, 2.5, 7, info.max, np.inf]
    sizes = [float(size) for size in sizes]
    return np.array([*sizes, *(-size for size in sizes), np.nan]).astype(dtype)


def widened(array):
    """Return floating values in double precision, and others as they are."""
    name = array.dtype.name
    return array if name in INTEGRAL else array.astype(complex if name in COMPLEXES else float)


def floating(dtype):
    return "float32" if dtype in INTEGRAL else dtype


def real_part(dtype):
    return {"complex64": "float32", "complex128": "float64"}.get(dtype, dtype)


def promoted(a, b):
    """Return the dtype that two promote to, or None."""
    if a == b:
        return a
    if (a in INTEGRAL) != (b in INTEGRAL):
        return b if a in INTEGRAL else a
    if "uint64" in (a, b) and (a in SIGNED or b in SIGNED):
        return None
    return np.promote_types(*("float32" if each == "bfloat16" else each for each in (a, b))).name


def assert_same(x, expected, *, signed_zeros=True):
    """Require the dtype, the shape and every bit, except those of NaN."""
    actual, expected = read(x), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    for part in (np.real, np.imag) if actual.dtype.kind == "c" else (widened,):
        got, wanted = part(actual), part(expected)
        same = got == wanted
        if got.dtype.kind == "f":
            if signed_zeros:
                same &= np.signbit(got) == np.signbit(wanted)
            same |= np.isnan(got) & np.isnan(wanted)
        assert same.all(), f"{actual.dtype}: {got[~same][:8]} should be {wanted[~same][:8]}"


def assert_close(x, exact, dtype, epsilons, scale=None):
    """Require an error of at most so many epsilons of `scale`, which is |exact| unless given."""
    actual, exact = read(x), np.asarray(exact)
    assert (actual.dtype.name, actual.shape) == (dtype, exact.shape)
    if dtype in INTEGRAL:
        return assert_same(x, exact.astype(dtype))
    info, rounded = finfo(dtype), widened(exact.astype(dtype))
    actual, scale = widened(actual), np.abs(exact) if scale is None else scale
    bound = epsilons * float(info.eps) * scale + float(info.smallest_subnormal)
    close = (np.abs(actual - exact) <= bound) & np.isfinite(exact)
    close |= (actual == rounded) | (np.isnan(actual) & np.isnan(exact))
    assert close.all(), f"{dtype}: {actual[~close][:8]} should be {exact[~close][:8]}"


def peak_bytes(work):
    tx.empty_cache()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
