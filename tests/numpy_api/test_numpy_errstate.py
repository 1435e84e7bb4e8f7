"""Floating-point errors are reported as NumPy reports them."""

import contextlib
import warnings

import numpy
import pytest

import tensorx as tx
import tensorx.numpy as np
from tensorx.numpy._elementwise.ufuncs import UFUNCS

FAILURES = [
    ("divide", 1.0, 0.0),
    ("divide", 0.0, 0.0),
    ("divide", 1j, 0.0),
    ("multiply", 1e300, 1e300),
    ("multiply", numpy.float16(300), 300),
    ("subtract", numpy.inf, numpy.inf),
    ("sqrt", -1.0),
    ("reciprocal", numpy.float32(0)),
    ("log", 0.0),
    ("log", -1.0),
    ("log", 0j),
    ("exp", 1000.0),
    ("exp", numpy.float32(100)),
    ("sin", numpy.inf),
    ("arctanh", 1.0),
    ("power", -1.0, 0.3),
    ("power", 0.0, -1),
    ("power", 1e200, 2),
    ("power", numpy.float16(300), 2),
    ("floor_divide", 1.0, 0.0),
    ("floor_divide", 1, 0),
    ("floor_divide", numpy.int32(-(2**31)), -1),
    ("remainder", 1.0, 0.0),
    ("remainder", numpy.uint8(1), 0),
    ("fmod", 1, 0),
    ("ldexp", 1.0, 5000),
]
each_failure = pytest.mark.parametrize("failure", FAILURES, ids=str)


def prepared(np, failure, size):
    """The ufunc and its operands, of which one element fails. A NaN lies beside it."""
    name, value, *others = failure
    x = numpy.full(size, 0.5 if name == "arctanh" else 1, numpy.asarray(value).dtype)
    x[-1] = value
    if x.dtype.kind == "f" and size > 1:
        x[0] = numpy.nan
    return getattr(np, name), np.array(x), *others


def messages(function, *operands, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*operands, **options)
    return [(each.category, str(each.message), each.filename) for each in caught]


@pytest.fixture(autouse=True)
def default_state():
    with numpy.errstate(all="warn", under="ignore"):
        yield


@each_failure
@pytest.mark.parametrize("size", [1, 5, 300, 200_000])
def test_the_warning_is_numpys_and_names_the_caller(failure, size):
    expected = messages(*prepared(numpy, failure, size))
    assert expected and messages(*prepared(np, failure, size)) == expected
    function, x, *others = prepared(np, failure, size)
    assert messages(function, x, *others, out=x) == expected


@each_failure
def test_raise_call_and_ignore(failure):
    def outcome(np):
        function, *operands = prepared(np, failure, 2000)
        calls = []
        with numpy.errstate(all="call", under="ignore", call=lambda *given: calls.append(given)):
            function(*operands)
        with numpy.errstate(all="raise"), pytest.raises(FloatingPointError) as raised:
            function(*operands)
        with numpy.errstate(all="ignore"):
            return calls, str(raised.value), messages(function, *operands)

    assert outcome(np) == outcome(numpy)


@pytest.mark.parametrize("failure", [("exp", -1000.0), ("multiply", 1e-300, 1e-300)], ids=str)
def test_underflow(failure):
    assert messages(*prepared(np, failure, 2000)) == []
    with numpy.errstate(under="warn"):
        expected = messages(*prepared(numpy, failure, 2000))
        assert expected and messages(*prepared(np, failure, 2000)) == expected


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_no_length_stride_or_cast_gives_a_false_alarm(ufunc):
    for code in "efdFD" + "bBiIlL" * (ufunc in (np.floor_divide, np.remainder, np.fmod)):
        value = numpy.iinfo(code).max if code not in "efdFD" else 0.5 + (ufunc is np.arccosh)
        x = np.array(numpy.full((70, 70), value, code))
        views = [x[0, :n] for n in (0, 1, 3, 7, 9, 17, 33, 65)] + [x.T, x[::2, ::-3], x[:, :3], x]
        for view in views:
            others = [view, 2, np.array(numpy.full(view.shape, 2, "int8"))]
            for operands in [(view,)] if ufunc.nin == 1 else [(view, y) for y in others]:
                with contextlib.suppress(TypeError), numpy.errstate(all="raise", under="ignore"):
                    ufunc(*operands)


@pytest.mark.parametrize("size", [5, 5000])
def test_a_nan_that_was_there_is_no_error(size):
    x = np.array(numpy.resize([numpy.nan, 0.5], size))
    with numpy.errstate(all="raise"):
        np.exp(x), np.log(x), x**x, x / x, np.sin(x), x // 2, x < 1, np.maximum(x, 0), np.sqrt(x)


def test_flags_that_others_left_are_no_error():
    x = np.ones(3)
    tx.ones(3) / 0
    assert messages(np.add, x, x) == []


def test_lists_and_names_take_the_same_loop():
    values = numpy.linspace(0.1, 9, 100)
    assert np.sin(values.tolist()).tolist() == np.sin(np.array(values)).tolist()
    assert messages(np.log, [0.0, 1]) == messages(numpy.log, [0.0, 1])
    with pytest.warns(RuntimeWarning, match="divide by zero encountered in log"):
        np.log(np.asarray(tx.zeros(3, names=("a",))))


TRANSFORMS = {
    "vmap": tx.vmap,
    "jit": tx.jit,
    "fuse": tx.fuse,
    "grad": lambda function: tx.grad(lambda x: function(x).sum()),
}


@pytest.mark.parametrize("function", [np.log, np.reciprocal, lambda x: np.power(x, -1)])
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms_raise_under_a_strict_state(transform, function):
    transformed = TRANSFORMS[transform](lambda x: tx.asarray(function(x)))
    with numpy.errstate(divide="raise"):
        transformed(tx.ones((2, 50_000)))
        with pytest.raises(FloatingPointError, match="divide by zero"):
            transformed(tx.zeros((2, 50_000)))


def test_plain_operands_with_a_batched_output():
    found = tx.vmap(lambda row: np.log(np.ones(3), out=row * 1))(np.ones((2, 3)))
    assert found.tolist() == [[0, 0, 0]] * 2


@pytest.mark.cuda
def test_a_number_with_an_output_on_cuda():
    assert np.log(1.0, out=np.ones(3)).tolist() == [0, 0, 0]


def test_a_narrowing_cast_to_complex_warns():
    with pytest.warns(RuntimeWarning, match="overflow"):
        np.array([1e300]).astype(np.complex64)


def test_a_compiled_division_of_integers_raises_under_a_strict_state():
    with numpy.errstate(divide="raise"):
        divide = tx.jit(lambda x: tx.asarray(np.floor_divide(7, x)))
        assert divide(tx.tensor([2, 9])).tolist() == [3, 0]
        with pytest.raises(FloatingPointError, match="divide by zero"):
            divide(tx.tensor([2, 0]))


@pytest.mark.cuda
def test_cuda_raises_under_a_strict_state():
    x = tx.zeros(3)
    assert messages(np.log, x) == []
    with numpy.errstate(divide="raise"), pytest.raises(FloatingPointError):
        np.log(x)
