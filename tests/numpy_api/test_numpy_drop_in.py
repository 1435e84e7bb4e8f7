"""Corners in which a program would notice that its arrays are not NumPy's."""

import functools
from collections.abc import Hashable, Sequence

import numpy
import pytest
from numpy_oracle import check_compiled, check_gradient, check_plain, each

import tensorx as tx
import tensorx.numpy as np

DTYPES_AND_SHAPES = """
    np.array([1.5, 2**64])
    np.asarray(([1j], [-(2**63) - 1]))
    np.array([1.5, 2**64 - 1]), np.array([1.5, 2**70], float)
    v[:2] + [2**70, 1.0]
    np.union1d(u, 1), np.union1d(0.5, f), np.union1d(u, [1]), np.union1d(u, -1)
    np.setxor1d(u, 1)
    np.modf(m[0], m), np.divmod(n[0], 0.3, out=(None, n))
"""
if numpy.lib.NumpyVersion(numpy.__version__) >= "2.1.0":
    DTYPES_AND_SHAPES += "np.setxor1d(u[0], 1, True)"
OVERFLOWS = """
    f[0, 0] = 1e300; f
    f[0] = np.float64(1e300); f
    f[:] = m * 1e300; f
    f[b] = -1e300; f
    f[0] = [1e300] * 4; f
    f[0] = np.inf; f[1] = m[0] * np.inf; f[2] = m[0] * 1e-300; f
    y = z.astype('complex64'); y[:] = z * 1e300; y
    y = f.astype('float16'); y[0, 0] = 1e9; y
    y = f.astype('float16'); y[0, 0] = 65519.0; y[1] = -np.inf; y
    y = f.astype('float16'); y[:] = k * 10**6; y
    np.copyto(f, m * 1e300); f
    np.copyto(f, m); f
    np.copyto(f, m * 1e300, where=b); f
    f.fill(1e300); f
    y = f.astype('float16'); y.fill(10**6); y
"""
ZEROS = """
    np.signbit(np.sum(-0.0 * w, initial=-0.0)), np.signbit(np.add.reduce(-0.0 * w, initial=None))
    str(np.fft.fft(np.ones(8))), str(np.fft.ifft(np.ones(6)))
    np.angle(np.fft.fft(-np.eye(8)[0])), np.angle(np.fft.fft(-np.eye(1, 1024)[0]))
"""
MEMORY_ORDER = """
    np.sort(m.T, 0).ravel('K')
    np.sort(t.transpose(2, 0, 1)).ravel('K')
    m.T.cumsum(1).ravel('K')
    np.cumprod(t.transpose(1, 2, 0), -2).ravel('K')
"""
WINDOWS = """
    y = np.lib.stride_tricks.sliding_window_view(v, 3, writeable=True); y += 1; v
    y = np.lib.stride_tricks.as_strided(i, (4, 4), (8, 8)); np.multiply(y, 3, out=y); i
"""


@each(DTYPES_AND_SHAPES, OVERFLOWS, ZEROS, MEMORY_ORDER, WINDOWS)
def test_as_numpy(expression):
    check_plain(expression)


@each("np.sort(m.T, 0), t.transpose(1, 2, 0).cumsum(-1)")
def test_a_result_in_another_order_can_be_transformed(expression):
    check_gradient(expression)
    check_compiled(expression)


def test_an_assignment_that_overflows_obeys_errstate():
    x = np.zeros(3, "float32")
    with np.errstate(over="raise"), pytest.raises(FloatingPointError, match="cast"):
        x[:] = np.full(3, 1e300)


def test_tensorx_still_reads_a_huge_integer_among_floats():
    assert tx.tensor([1.5, 2**64]).tolist() == [1.5, 2.0**64]


def test_it_matches_a_sequence_pattern():
    match np.arange(6).reshape(2, 3):
        case [[first, *_], [*_, last]]:
            assert (first, last) == (0, 5)
        case _:
            pytest.fail("no match")
    assert not isinstance(np.arange(3), Sequence)


def test_it_is_not_hashable_unless_it_stands_for_a_scalar():
    assert not isinstance(np.ones(3), Hashable)
    element = np.asarray(tx.ones(3, requires_grad=True))[0]
    assert hash(element) == hash(1.0)


def test_single_dispatch_finds_both_kinds_of_array():
    is_array = functools.singledispatch(lambda _: False)
    is_array.register(np.ndarray, lambda _: True)
    assert is_array(np.ones(2))
    assert is_array(numpy.ones(2))


@each("""
    np.interp(w, [-np.inf, 1], [-np.inf, 10]), np.interp(w, [0, np.inf], [0, np.inf])
    [np.arange(3).astype(c)[1] for c in "?bBhHiIlLefdFD"]
""")
def test_infinite_ends_and_elements_of_every_dtype(expression):
    check_plain(expression)
