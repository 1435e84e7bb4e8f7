"""The native routes of common calls give what the general ones do."""

import itertools

import numpy
import pytest
from numpy_oracle import check_compiled, check_gradient, check_plain, check_tensors, each

import tensorx as tx
import tensorx.numpy as np

SMOOTH = """
    np.where(b, m, n), np.where(b, m, 0), np.where(b, 2.5, m), np.where(b[0], m, n[:, :1])
    np.vdot(v, w), np.inner(v[::-1], w), np.linalg.norm(v), np.linalg.norm(m[:, 1])
    y = m * 1; np.copyto(y, n[0]); y
    y = v * 1; np.copyto(y[1:], y[:-1]); y
    y = m * 1; y[0].fill(2); y[1].fill(n[0, 0]); y
"""
PLAIN = """
    np.where(b, f, 0.1), np.where(b, k, 1), np.where(b, z, 1)
    np.where(b, k, 0.5), np.where(k, m, n)
    np.where(b[0]), np.nonzero(i), holes[0].nonzero(), np.nonzero(z[0]), np.nonzero(i[:0])
    np.copyto(k, 3), np.copyto(f, 0.1), np.copyto(z, 2), m.fill(1), k, f, z, m
    np.copyto(m, n[None]), m
    np.linalg.norm(f[0]), np.linalg.norm(holes[0]), np.linalg.norm(i)
    np.searchsorted(np.sort(v), 0.5), np.interp(0.5, np.sort(w), v)
"""
ODD = """
    np.where(b, m, v)
    np.copyto(m, v)
    np.copyto(k, 0.5)
    np.copyto(b, 1)
    np.copyto(u, 300)
    np.copyto(np.broadcast_to(v, (2, 7)), 1.0)
    v.fill(w)
    np.linalg.norm(v * 1e200)
    m.astype("float32"), m.astype(np.float32), (m * 9).astype(int), (f * 9).astype(np.int32)
    (m * 1e300).astype(np.float32)
    holes.astype(int).shape
    (m * 1e12).astype(np.int32).shape, (m * 1e12).astype(int)
    np.arange(5), np.arange(2, 5), np.arange(0), np.arange(5, 2), np.arange(-2, 2), np.arange(True)
    np.sqrt([1, 4]), np.add([1, 2.5], [1, 2]), np.abs([]), f * [1, 2, 3, 4], np.negative([2**63])
    np.dot([1, 2], [3, 4]), np.sort(z)
    np.array((1, 2.5)), np.array([[1, 2], (3, 4)]), np.array([[1], [2.5]]), np.array([[], []])
    np.array([[1, 2]], dtype=float), np.array([[1.5]], dtype=int), np.array([[True]]), np.array(())
    np.array([[1, 2], [3]])
    np.array([1, [2]])
    np.array([[1], 2])
    np.array([[[1]], [[2]]]), np.array([[0.5] * 8] * 8), np.array([[0.5] * 5] * 13)
    y = np.broadcast_to(v, (2, 7)).copy(); y[0] = 1; y, m.T.copy().strides, m[::-1].copy().base
    np.ascontiguousarray(m) is m, np.ascontiguousarray(m.T).strides, np.ascontiguousarray(v[0, ...])
    np.size(t), np.size(t, 1), np.linalg.norm(t), np.linalg.norm(m.T), v.item(-1), i.item(2)
    v.item(7)
    y = np.resize(z, 1500); y @ y, np.dot(y, y.real), y.dot(y[::-1])
    y = np.resize(z, 1500); y @ y[1:]
    np.empty(100_000).shape, np.zeros((20_000, 2)), np.arange(0.5, 3000, 0.7)
    m[::0]
    m[..., ...]
    m[None, 0, 0, 0]
    m[..., 4]
    m[::2].base is m, v[1, ...].base is v, t[None, None].base is t
"""


@each(SMOOTH, PLAIN, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each(SMOOTH)
def test_gradient_and_compiled(expression):
    check_gradient(expression)
    check_compiled(expression)


@each("""
    np.copyto(m, n), m, np.where(b, m, 0), np.where(b[0]), np.vdot(v, w), np.linalg.norm(v)
    np.any(b), np.argmax(b)
""")
def test_tensors(expression):
    check_tensors(expression)


@pytest.mark.parametrize("size", [1, 255, 256, 257, 5000, 131_072, 131_073, 300_000])
@pytest.mark.parametrize("rest", [0, 2])
def test_the_first_bool_of_a_kind(size, rest):
    for position in {0, size // 2, size - 1, size}:
        raw = numpy.full(size, rest, "uint8")
        raw[position : position + 1] = 2 - rest
        found = np.asarray(raw // 2 if size > 131_072 else raw).view(bool)
        for name in ("any", "all", "argmax", "argmin"):
            ours, theirs = getattr(found, name)(), getattr(raw != 0, name)()
            assert (type(ours), ours) == (type(theirs), theirs)


@pytest.mark.parametrize("library", [tx, np])
def test_keys_with_steps_and_new_axes(library):
    theirs = numpy.arange(60.0).reshape(3, 4, 5)
    ours, ends = library.asarray(theirs.copy()), [None, -9, -2, 0, 2, 9, 2**63 - 1, -(2**63)]
    steps = [1, 2, -1, -3, 2**62, -(2**63), numpy.int64(-2)]
    keys = [(0, slice(*bounds)) for bounds in itertools.product(ends, ends, steps)]
    items = [None, ..., -1, slice(None, None, -2), slice(1, None)]
    keys += [key for count in range(1, 5) for key in itertools.product(items, repeat=count)]
    for key in keys:
        if key.count(...) > 1 or len(key) - key.count(...) - key.count(None) > 3:
            with pytest.raises(IndexError):
                ours[key]
        else:
            numpy.testing.assert_array_equal(numpy.asarray(ours[key]), theirs[key], strict=True)
            ours[key] += 1
            theirs[key] += 1
    numpy.testing.assert_array_equal(numpy.asarray(ours), theirs)
