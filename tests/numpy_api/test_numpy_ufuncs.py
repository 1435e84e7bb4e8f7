"""The ufuncs, their keywords and their methods."""

import itertools

import numpy
import pytest
from numpy_oracle import (
    assert_same,
    check_compiled,
    check_device,
    check_gradient,
    check_plain,
    check_tensors,
    each,
    own_kernels,
)

import tensorx as tx
import tensorx.numpy as np
from tensorx.numpy._elementwise.ufuncs import UFUNCS

SMOOTH = """
    np.deg2rad(m), np.radians(m), np.rad2deg(m), np.degrees(m), np.fabs(m), np.rint(m * 3)
    np.fmod(m * 5, n), np.fmod(m, 0.3), np.floor_divide(m, n), np.remainder(m, n)
    np.fmax(m, n), np.fmin(m, n), np.fmax(holes, 0.3), np.fmin(1, holes)
    np.maximum(m, n), np.minimum(m, 0), np.heaviside(m, n), np.heaviside(k, n)
    np.logaddexp2(m, n), np.logaddexp(m, 1), np.hypot(m, k), np.arctan2(m, n)
    np.ldexp(m, k), np.ldexp(m, 3), np.float_power(n, m), np.float_power(n, 0.5)
    np.power(n, 3), np.power(n, -1), np.power(n, 0.5), np.power(m, b), np.power(u, n)
    np.divmod(m, n) + np.modf(m * 4) + np.frexp(m)[:1]
    np.tan(z), np.reciprocal(z), np.divide(z, n + 1j), np.conjugate(z), np.sign(z), z**0.5, z**-1
    z**3, z**k, z**z, np.float_power(z, 2.5)
    np.maximum(z, m), np.minimum(z, n), np.fmax(z, n), np.fmin(z, 0)
    np.add(m, [1, 2, 3, 4]), np.multiply([[1.5], [2]], v)
    np.add(m, n, m); np.exp(n, out=(n,)); m, n
    np.log(m, out=n, where=m > 0); n
    np.divide(m, k, out=m * 0, where=k != 0)
    np.arccos(m, where=abs(m) < 1, out=n)
    np.divmod(m, 0.7, out=(None, n))
    np.add(m, k, dtype=complex), np.add(m, n, signature="dd->d"), np.add(m, 1, subok=False)
    np.add(m, n, order="F"), np.negative(m.T, order="C"), np.exp(m.T, order="A")
    np.add.outer(v, w), np.multiply.outer(m, [1, 2]), np.subtract.outer(2, v)
    np.divide.outer(v, w, dtype=complex), np.divmod.outer(v, w)[1]
    np.add.reduce(t), np.add.reduce(t, (0, 2), keepdims=True), np.multiply.reduce(m, 1, initial=2)
    np.add.reduce(m, None, where=b), np.maximum.reduce(m, 1), np.minimum.reduce(m, initial=0)
    np.fmax.reduce(holes, 1), np.fmin.reduce(holes), np.fmax.reduce(m, where=b, initial=-9)
    np.hypot.reduce(t, (0, 2)), np.logaddexp.reduce(v), np.logaddexp2.reduce(m, 1, where=n > 0.2)
    np.subtract.reduce(v), np.divide.reduce(n, 1, keepdims=True, initial=2)
    np.add.accumulate(m), np.multiply.accumulate(m, 1), np.maximum.accumulate(v)
    np.minimum.accumulate(m, -1), np.logaddexp.accumulate(v), np.fmax.accumulate(m, 1)
    np.hypot.accumulate(v), np.subtract.accumulate(m, 1)
    np.add.at(v, i, w); np.subtract.at(w, [0, 0, -1], v[:3]); v, w
    np.multiply.at(m, [2, 2, 0], n); np.minimum.at(w, i, 0.5); np.maximum.at(v, i, w); m, v
    np.add.at(m, (i % 3, i % 4), v); np.add.at(n.T, (slice(1, 3), [0, 0]), 2); m, n
    np.add.reduceat(v, [0, 3, 3, 5, 1]), np.maximum.reduceat(m, [0, 2], 1)
"""
# These read indices or lists on the host.
UNCOMPILED = """
    np.sin.at(v, i); np.divide.at(w, [1, 1, -1], 2.0); v, w
    np.hypot.at(m, b, 1); m
    np.add(w[0], [w[1], 2])
    np.subtract.reduceat(v, [0, 4]), np.hypot.reduceat(m, [1, 0], axis=1)
"""
EXACT = """
    np.gcd(k, 6), np.lcm(k, u), np.bitwise_count(k), np.bitwise_count(u), np.fmod(k, 4)
    np.errstate(divide="ignore")(lambda: (np.floor_divide(u, b), np.mod(u, b), np.fmod(k, b)))()
    np.divmod(k, -4) + np.divmod(u, 7) + np.frexp(f)
    np.sqrt(u), np.signbit(k), np.floor(k), np.conjugate(b), np.square(b), np.fmax(k, u)
    np.reciprocal(k | 1), np.left_shift(u, u), np.right_shift(k, u)
    np.less(z, m), np.greater_equal(z, z), np.less_equal(z, 0), np.greater(z, n)
    y = np.multiply(u, 2**56, dtype="uint64"); np.less(k, y), np.equal(y, k), np.greater(y, k)
    np.add(u, u, out=k), np.less(k, 0, out=u)
    np.add(u, u, dtype="int16"), np.add(k, 1, dtype="float32"), np.sqrt(m * m, dtype="float32")
    np.multiply(n, 100, out=u, casting="unsafe"), np.add(m, n, dtype=int, casting="unsafe")
    np.greater(m, n, out=b, where=k > 0), np.floor_divide(u, k, out=k, where=k != 0)
    np.logical_and.reduce(b), np.logical_or.reduce(m, 1), np.logical_xor.reduce(b, None)
    np.bitwise_and.reduce(u), np.bitwise_or.reduce(k, 1), np.gcd.reduce(k * 6, None)
    np.add.reduce(u), np.add.reduce(b, dtype="int8"), np.maximum.reduce(k, dtype=float)
    np.logical_or.accumulate(b), np.logical_and.accumulate(k, 1), np.bitwise_xor.accumulate(i)
    np.add.at(i, [0, 0, 2], 1); np.subtract.at(u, (i % 3, 1), 90); i, u
"""
ODD = """
    np.array([np.inf, 1, -1, np.inf]) // np.array([2, -np.inf, np.inf, 0])
    np.signbit(np.maximum(np.array([-0.0] * 64), 0))
    np.array([-np.inf]) ** 0.5
    z / -0.0
    np.signbit((1j ** np.arange(-4, 9)).imag), np.array([complex(1, np.inf)]) ** [[1], [3], [4]]
    b**2, np.power(b, 2)
    np.array([-128], "int8") // -1
    np.divmod(np.array([-128], "int8"), -1)
    np.divmod(k[:0], 2)
    np.add(np.array(1), 2, out=...)
    np.fmod(k, 0), np.divmod(k, 0)
    np.divmod(m, 0)
    np.sqrt(4), np.add(1, 2.5), np.sqrt([4]), np.add(np.array(1), 1), np.modf(np.array(1.5))
    np.add(m, n, out=k)
    np.add(k, k, out=u)
    np.add(m, n, casting="no", out=f)
    np.add(m, k, dtype="int32")
    np.add(m, n, m, out=m)
    np.add(m, n, where=k, out=m)
    np.add(m, n, order="Q")
    np.add(m, n, out=(m, n))
    np.add(m, n, out=m[0])
    np.add(m[0], 1, out=m)
    np.add(m)
    np.add(m, n, axis=0)
    np.gcd(m, 2)
    np.maximum.reduce(m[:0])
    np.add.reduce(m[:0]), np.add.reduce(np.array(2.0)), np.hypot.reduce(m[:0])
    np.subtract.reduce(m, None)
    np.add.accumulate(m, None)
    np.add.at(m, [3], 1)
    np.add.at(k, [0, 0], 0.6); k
    np.add.at(m, [], 1); m
    np.add.reduceat(v, [7])
"""
ON_CUDA = """
    np.fmod(m * 5, n), np.fmax(holes, 0.3), np.heaviside(m, n), np.deg2rad(m), m // n
    np.logaddexp2(m, n), np.modf(m * 4)[0], np.frexp(m)[1], z**3, k // u
    np.gcd(k, 6), np.lcm(k, 4), np.bitwise_count(k), np.fmod(k, 4), z / z[0], np.reciprocal(z)
    np.log(m, out=n, where=m > 0)
    np.add.at(v, i, w); v
"""


def every_use(ufunc):
    """The call and each method, on floats if it takes them."""
    x, y = ("n", "n[::-1]") if any(each[0] == "d" for each in ufunc.types) else ("u", "u % 5")
    name, operands = f"np.{ufunc.__name__}", [x, y if ufunc is not np.ldexp else "k"][: ufunc.nin]
    yield f"{name}({', '.join(operands)})"
    if ufunc.nin == 2:
        yield f"{name}.outer({', '.join(operands)})"
    if ufunc.nout == 1:
        yield f"{name}.at({', '.join([x, '[0, 2, 0]', *operands[1:]])}); {x}"
    if (ufunc.nin, ufunc.nout) == (2, 1):
        yield from (f"{name}.{call}" for call in (f"reduce({x})", f"accumulate({x}, 1)"))
        yield f"{name}.reduceat({x}, [0, 2])"


@each(SMOOTH, UNCOMPILED, EXACT, ODD, *(use for ufunc in UFUNCS for use in every_use(ufunc)))
def test_as_numpy(expression):
    check_plain(expression)


@each(SMOOTH, UNCOMPILED, EXACT)
def test_tensors(expression):
    check_tensors(expression)


@each(SMOOTH, UNCOMPILED)
def test_gradient(expression):
    check_gradient(expression)


@each(SMOOTH, EXACT)
def test_compiled(expression):
    check_compiled(expression)


@pytest.mark.cuda
@each(ON_CUDA)
def test_cuda(expression):
    check_device(expression)


def special_values(dtype):
    if dtype.kind in "iu":
        limits = numpy.iinfo(dtype)
        return numpy.array(
            [1, 2, 7, 33, 64, limits.max, limits.min + 1, -3 if limits.min else 3], dtype
        )
    if dtype.kind == "f":
        return numpy.array([0, -0.0, 1, -0.5, 2.5, -7, numpy.inf, -numpy.inf, numpy.nan], dtype)
    return numpy.array([0, 1] if dtype.kind == "b" else [1, -2j, 0.5 + 1j, -1 - 0.5j], dtype)


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_every_pair_of_dtypes(ufunc):
    compared = 0
    for codes in itertools.product("?bBhHiIlLefdFD", repeat=ufunc.nin):
        arrays = [special_values(numpy.dtype(code)) for code in codes]
        if "power" in ufunc.__name__ and set(codes) & set("FD"):
            arrays = [x[:3] for x in arrays]  # NumPy's huge and infinite complex powers are noise
        arrays[0] = arrays[0][:, None]
        with numpy.errstate(all="ignore"), own_kernels():
            try:
                theirs = ufunc.theirs(*arrays)
            except (TypeError, ValueError) as error:
                with pytest.raises(type(error)):
                    ufunc(*map(np.array, arrays))
                continue
            ours = ufunc(*map(np.array, arrays))
            for found, expected in zip(
                *[x if ufunc.nout > 1 else [x] for x in (ours, theirs)], strict=True
            ):
                found = numpy.asarray(found)
                assert (found.dtype, found.shape) == (expected.dtype, expected.shape), codes
                if expected.dtype.kind in "fc":
                    rtol = 16 * numpy.finfo(expected.dtype).eps
                    assert numpy.allclose(found, expected, rtol, 0, equal_nan=True), codes
                else:
                    assert numpy.array_equal(found, expected), codes
        compared += 1
    assert compared >= 9


def test_order():
    x = np.array(tx.ones((2, 3), requires_grad=True))
    assert np.exp(x, order="F").T.is_contiguous() and np.exp(x.T, order="C").is_contiguous()


def test_names_and_bfloat16_are_kept():
    x = tx.full((2, 3), 4, dtype="bfloat16", names=("a", "b"))
    for result in (numpy.sqrt(x), numpy.fmax(x, 1), numpy.modf(x)[1], numpy.ldexp(x, 2)):
        assert (result.dtype, result.names) == (tx.bfloat16, ("a", "b"))
    assert numpy.add(x, tx.ones(3)).dtype is tx.float32
    assert numpy.add(x, 1, out=x, where=[True, False, True]) is x
    assert x.tolist() == [[5, 4, 5]] * 2
    with pytest.raises(ValueError, match="rows"):
        numpy.add(tx.ones(2, names=("rows",)), tx.ones(2, names=("columns",)))


def test_a_masked_element_gives_no_nan_to_the_gradient():
    def total(x):
        return np.sqrt(np.asarray(x), out=np.zeros(3), where=x > 0).sum()

    assert tx.grad(total)(tx.tensor([-1.0, 0.0, 4.0], dtype="float64")).tolist() == [0, 0, 0.25]


def test_vmap():
    x = numpy.random.default_rng(0).normal(size=(3, 5))

    def function(np, row):
        return np.fmod(row, 0.3) + np.frexp(row)[0] + np.hypot.accumulate(row)

    found = tx.vmap(lambda row: tx.asarray(function(np, np.array(row))))(tx.tensor(x))
    assert_same(found, numpy.stack([function(numpy, row) for row in x]))
