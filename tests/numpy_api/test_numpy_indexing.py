"""NumPy's functions that read and write through indices and masks, and an ndarray's own keys."""

import numpy
import pytest
from numpy_oracle import (
    check_compiled,
    check_device,
    check_gradient,
    check_plain,
    check_tensors,
    each,
)

import tensorx as tx
import tensorx.numpy as np

SMOOTH = """
    np.take(v, i), np.take(m, [[0, -5]]), np.take(t, 1, axis=-1), np.take(m, 3), np.take(v, b)
    np.take(m, k, mode="wrap"), np.take(m, k, 1, mode="clip"), np.take(v, i, out=w * 0)
    np.take_along_axis(m, k % 4, 1), np.take_along_axis(m, i[None, :] % 4, -1)
    np.take_along_axis(m, i, None)
    np.choose(k % 3, [m, n[0], 2]), np.choose(k, (m, n), mode="wrap"), np.choose(1, v)
    np.choose(k[0], t, mode="clip"), np.choose(b, [0, 1.5])
    y = m * 1; np.put(y, i, w[:3]); y
    y = m.T * 1; np.put(y, [-1, 20], v[0], "clip"); np.put(y, 13, 2, "wrap"); y
    y = m * 1; np.put_along_axis(y, k[:, :2] % 4, n[:, :2], 1); y
    y = m * 1; np.put_along_axis(y, i[None, :1] % 3, 0, 0); y
    y = m * 1; np.putmask(y, b, v); np.putmask(y, k > 5, 0); y
    y = m * 1; np.place(y, b, v[:4]); np.place(y, k > 5, v[0]); y
    np.apply_along_axis(lambda x, y: x[::-1] * y, 0, m, v[0])
    np.apply_along_axis(lambda x: x[1], 1, t), np.apply_along_axis(lambda x: (x[0], 1), 0, v)
    np.apply_along_axis(lambda x, y: x[:, None] * y, 1, t, y=v[:2])
    np.apply_over_axes(lambda x, axis: np.take(x * x, 1, axis), t, (0, -1))
"""
EXACT = """
    np.unravel_index(i, (2, 4)) + np.unravel_index(u, (5, 6, 7), "F") + np.unravel_index(i[0], 9)
    np.ravel_multi_index((i, i), (7, 8)), np.ravel_multi_index((k, 1), (3, 4), "wrap", "F")
    np.ravel_multi_index(k[:2], (3, 4), ("wrap", "clip"))
"""
METHODS = """
    (i % 2).choose(v, w), w, (i % 2).choose([v, w], mode="clip")
    v.take(i), m.take(i % 3, 0), m.take(i % 4, axis=1), m.take(i), (k % 2).choose([m, n])
    m.put([0, 5], v[:2]); m
    m[np.array(1)] += n[0]; m[np.array(1), 1:], m
    y = m[np.array(1)]; y += 1; m
"""
# The shapes of these results depend on values.
COUNTED = """
    np.compress(b[0], m, 1), np.compress([0, 1, 1], m), np.compress(i, v), np.extract(b, m)
    m[np.nonzero(m * b)], np.nonzero(v)[0], np.flatnonzero(m * b)
    m[tuple(np.argwhere(m * b).T)], np.argwhere(i), np.argwhere(v[0])
"""
ODD = """
    m.compress([True, False, True], axis=0), b.nonzero()
    np.take(v, 7)
    v.take(i + 1)
    np.take(v, v)
    np.take(v, i, mode="other")
    np.take(v[:0], i, mode="wrap")
    np.take_along_axis(m, b, 1)
    np.choose(k % 2 - 1, [m, n])
    np.choose(b, [u, 300])
    np.put(v, 7, 0)
    np.put(v, [0], []); v
    np.put(u, i, m * 100); u
    np.putmask(k, b, m)
    np.putmask(m, b[0], 0)
    np.place(m, b, [])
    np.compress([0] * 7 + [1], v)
    np.nonzero(v[0, ...])
    np.unravel_index(i, (2, 3))
    np.unravel_index(-i, 9)
    np.ravel_multi_index((i, -i), (7, 7))
    np.apply_along_axis(lambda x: str(len(x)), 0, m)
    np.apply_along_axis(lambda x: 1 if x[0] else 2.5, 1, np.eye(2))
    np.apply_along_axis(np.sum, 0, m[:, :0])
    np.apply_over_axes(lambda x, axis: x[0, 0], t, 0)
    u[...] = __import__("numpy").array(-3.5); u
    v[0] = w[:1]; v
    v[0] = [1.0]; v
    k[0] = z[0]; k
"""


@each(SMOOTH, EXACT, METHODS, COUNTED, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each(SMOOTH, EXACT, COUNTED)
def test_tensors(expression):
    check_tensors(expression)


@each(SMOOTH, METHODS, COUNTED)
def test_gradient(expression):
    check_gradient(expression)


@each(SMOOTH, EXACT, METHODS)
def test_compiled(expression):
    check_compiled(expression)


def test_a_function_applied_to_plain_lines_keeps_its_own_gradient():
    def total(weights):
        return np.apply_along_axis(lambda row: row @ weights, 1, numpy.eye(2) * 3) @ np.ones(2)

    assert tx.grad(total)(tx.ones(2, dtype=tx.float64)).tolist() == [3, 3]


def test_a_compiled_function_checks_each_calls_indices():
    choose = tx.jit(lambda index, x: numpy.choose(index, [x, -x]))
    assert choose(tx.tensor([0, 1]), tx.ones(2)).tolist() == [1, -1]
    with pytest.raises(ValueError, match="out of range"):
        choose(tx.tensor([0, -1]), tx.ones(2))


@pytest.mark.cuda
@each(
    """
    np.take(v, [9, 1], mode="clip"), np.choose(i % 2, [v, 2]), np.compress([0, 1, 1], v)
    np.put(v, [0, 5], [1, 2]); np.putmask(v, i, w); np.place(v, i, [3, 4]); v
    [np.argwhere(b), *np.unravel_index(i, (2, 4))]
    """
)
def test_cuda(expression):
    check_device(expression)
