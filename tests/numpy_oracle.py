"""Evaluates an expression with `np` as NumPy and as `tensorx.numpy`, and compares the two.

An expression names the samples below. It may follow statements, as in "y = v.copy(); y.sort(); y".
"""

import contextlib
import re
import warnings

import numpy
import pytest

import tensorx as tx
import tensorx.numpy
from tensorx._core import ROUTINES, is_numpy_array

_random = numpy.random.default_rng(0)
SAMPLES = {
    "v": _random.normal(size=7),
    "w": _random.uniform(0.1, 0.9, size=7),
    "m": _random.normal(size=(3, 4)),
    "n": _random.uniform(0.1, 0.9, size=(3, 4)),
    "s": _random.normal(size=(4, 4)) + 4 * numpy.eye(4),
    "t": _random.normal(size=(2, 3, 4)),
    "f": _random.normal(size=(3, 4)).astype("float32"),
    "z": _random.normal(size=(3, 4)) + 1j * _random.normal(size=(3, 4)),
    "i": numpy.array([3, 0, 2, 2, 6, 1, 3]),
    "k": _random.integers(-9, 9, size=(3, 4), dtype="int32"),
    "u": _random.integers(1, 200, size=(3, 4), dtype="uint8"),
    "b": _random.random(size=(3, 4)) < 0.5,
    "holes": numpy.array([[1.5, numpy.nan, -2.0, 0.25], [numpy.nan, 3.0, 0.5, -1.0]]),
}


def samples_in(expression):
    names = set(re.findall(r"(?<![\w.'\"])[a-z]+\b(?!['\"])", expression))
    return {name: value for name, value in SAMPLES.items() if name in names}


def evaluate(expression, np, arrays):
    *statements, last = expression.split("; ")
    scope = {"np": np, **arrays}
    exec("\n".join(statements), scope)
    return eval(last, scope)


@contextlib.contextmanager
def own_kernels():
    """Small calls run on our kernels too, as large ones do."""
    limits = {routine: routine.small for routine in ROUTINES.values() if routine.small >= 0}
    for routine in limits:
        routine.small = -1
    try:
        yield
    finally:
        for routine, small in limits.items():
            routine.small = small


def assert_same(ours, theirs, kind=None):
    """Shapes and dtypes are equal, and values nearly. `kind` tests the type of an array."""
    if isinstance(theirs, tuple | list):
        assert isinstance(ours, tuple if isinstance(theirs, tuple) else list)
        assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, kind)
    elif isinstance(theirs, numpy.ndarray | numpy.generic) and theirs.dtype.kind in "biufc":
        assert kind is None or kind(ours, theirs), type(ours)
        found = ours.detach().to("cpu").numpy() if isinstance(ours, tx.Tensor) else ours
        if theirs.dtype.kind in "biu":
            return numpy.testing.assert_array_equal(found, theirs, strict=True)
        tolerance = 64 * numpy.finfo(theirs.dtype).eps if theirs.itemsize > 2 else 2e-3
        scale = numpy.abs(theirs[numpy.isfinite(theirs)]).max(initial=0)
        numpy.testing.assert_allclose(found, theirs, tolerance, tolerance * scale, strict=True)
    else:
        numpy.testing.assert_equal(ours.item() if isinstance(ours, tx.Tensor) else ours, theirs)


def _is_like_numpys(ours, theirs):
    if isinstance(theirs, numpy.generic):
        return isinstance(ours, numpy.generic)
    return is_numpy_array(ours)


def _outcome(expression, np, arrays):
    with warnings.catch_warnings(record=True) as caught, numpy.errstate(all="warn", under="ignore"):
        warnings.simplefilter("always")
        try:
            result = evaluate(expression, np, {name: np.array(x) for name, x in arrays.items()})
        except Exception as error:
            result = error
    return result, {each.category for each in caught}


def check_plain(expression, **arrays):
    """The values, types and warnings are NumPy's, or the error is."""
    arrays = {**samples_in(expression), **arrays}
    theirs, their_warnings = _outcome(expression, numpy, arrays)
    assert not isinstance(theirs, NameError | SyntaxError)
    for mode in (contextlib.nullcontext, own_kernels):
        with mode():
            ours, our_warnings = _outcome(expression, tensorx.numpy, arrays)
        if isinstance(theirs, Exception):
            assert isinstance(ours, type(theirs))
        elif isinstance(ours, Exception):
            raise ours
        else:
            assert_same(ours, theirs, _is_like_numpys)
        assert our_warnings == their_warnings


def _as_function(expression, names):
    def function(*tensors):
        arrays = dict(zip(names, map(tensorx.numpy.array, tensors), strict=True))
        result = evaluate(expression, tensorx.numpy, arrays)
        return tuple(map(tx.asarray, result if isinstance(result, tuple | list) else [result]))

    return function


def _expected(expression, arrays):
    result = evaluate(expression, numpy, {name: x.copy() for name, x in arrays.items()})
    return tuple(map(numpy.asarray, result if isinstance(result, tuple | list) else [result]))


def check_gradient(expression):
    """Against finite differences, for each sample in double precision."""
    arrays = samples_in(expression)
    tensors = [tx.tensor(x, requires_grad=x.dtype.char in "dD") for x in arrays.values()]
    function = _as_function(expression, list(arrays))
    assert_same(function(*tensors), _expected(expression, arrays))
    tx.autograd.gradcheck(function, tensors)


def check_compiled(expression):
    """Under `jit`, which refuses delegation, and again with other values; and under `fuse`."""
    arrays = samples_in(expression)
    function = _as_function(expression, list(arrays))
    compiled = tx.jit(function)
    for given in (arrays, {name: x[::-1].copy() for name, x in arrays.items()}):
        assert_same(compiled(*map(tx.tensor, given.values())), _expected(expression, given))
    fused = tx.fuse(function)(*map(tx.tensor, arrays.values()))
    assert_same(fused, _expected(expression, arrays))


def check_device(expression):
    """On the default device, where delegation would need CuPy."""
    arrays = samples_in(expression)
    found = _as_function(expression, list(arrays))(*map(tx.tensor, arrays.values()))
    assert_same(found, _expected(expression, arrays))


def check_tensors(expression):
    """NumPy's own function, given Tensors, returns Tensors."""
    arrays = samples_in(expression)
    theirs = evaluate(expression, numpy, {name: x.copy() for name, x in arrays.items()})
    with own_kernels():
        ours = evaluate(expression, numpy, {name: tx.tensor(x) for name, x in arrays.items()})
    assert_same(ours, theirs, lambda x, _: type(x) is tx.Tensor)


def each(*tables):
    """Parametrize a test over the lines of these texts."""
    lines = [line.strip() for table in tables for line in table.splitlines() if line.strip()]
    return pytest.mark.parametrize("expression", lines)
