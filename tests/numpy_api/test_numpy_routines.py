"""What every function of `tensorx.numpy` shares: crossing over, delegation and the shortcuts."""

import gc
import pickle
import sys
import weakref

import numpy
import pytest
from numpy_oracle import check_compiled, check_gradient, check_plain, each

import tensorx as tx
import tensorx.numpy as np

SHORTCUTS = """
    np.zeros(3), np.zeros((2, 0)), np.zeros([2, 3], int), np.zeros((), dtype=np.float32)
    np.zeros(2, bool), np.zeros(2, "i2"), np.zeros((1, 1, 1, 1, 2)), np.zeros(np.int64(2))
    np.empty((2, 3), complex).dtype, np.empty(4, dtype=m.dtype).shape
    np.zeros(-1)
    np.zeros(2.0)
    np.zeros(True)
    np.zeros(2, int, dtype=int)
    np.zeros_like(k), np.zeros_like(m, dtype=int), np.zeros_like(m[:, ::2]), np.zeros_like(m[0, 0])
    np.zeros_like(m.T).strides, np.empty_like(t[:, ::2]).strides, np.empty_like(f).dtype
    m.copy(), np.copy(m[::-1]), np.array(k), np.array(m.T).strides, m.T.copy().strides
    y = m.copy(); y[0] = 0; m, y.base
    np.array([]), np.array([1.5, v[0]]), np.array([1.5, 2]), np.array([1.5], dtype=int)
    np.dot(v, w), v.dot(w[::-1]), np.dot(m, s), np.dot(f[0], f[1]), np.dot(k[0], k[1])
    np.dot(v[:0], w[:0]), v[:1] @ w[:1], m[:, 0] @ n[:, 1], np.dot(t, s), np.dot(m, 2)
    np.dot(v, m)
"""


@each(SHORTCUTS)
def test_shortcuts(expression):
    check_plain(expression)


@each("""
    y = np.zeros(4); y[1:] = m[:, 0]; y
    np.dot(v, w), np.copy(v), np.array([v[0], w[1]])
""")
def test_shortcuts_leave_transforms_alone(expression):
    check_gradient(expression)
    check_compiled(expression)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [1, 5, 9, 17, 100, 256, 512, 513])
def test_a_short_dot_has_the_bits_of_a_stack_of_them(length, dtype):
    a, b = tx.tensor(numpy.random.default_rng(length).normal(size=(2, 2, 2 * length)), dtype=dtype)
    for part in (slice(length), slice(None, None, -2)):
        stacked = a[:, None, part] @ b[:, part, None]
        assert (a[0, part] @ b[0, part]).item() == stacked[0].item()


def test_crossing_over_shares_memory_and_history():
    leaf = tx.ones(3, dtype=tx.float64, requires_grad=True)
    array = np.asarray(leaf)
    assert type(array) is np.ndarray and isinstance(array, tx.Tensor)
    assert np.asarray(array) is array
    back = tx.asarray(array * 2)
    assert type(back) is tx.Tensor
    back.sum().backward()
    assert leaf.grad.tolist() == [2, 2, 2]
    with tx.no_grad():
        array[0] = 5
    assert leaf[0].item() == 5


def test_an_operation_on_an_ndarray_gives_another():
    x, tensor = np.arange(3), tx.ones(3)
    for result in (x + tensor, tensor + x, numpy.ones(3) + x, numpy.float64(2) * x, tx.exp(x)):
        assert type(result) is np.ndarray
    assert (tensor + x).dtype == numpy.float64
    assert type(numpy.sqrt(tensor)) is tx.Tensor


def test_an_element_with_a_gradient_is_an_array():
    x = np.asarray(tx.ones(3, dtype=tx.float64, requires_grad=True))
    assert type(x[0]) is type(x.sum()) is np.ndarray
    with tx.no_grad():
        assert type(x[0]) is type(x.sum()) is numpy.float64


def test_delegation_refuses_to_lose_a_gradient():
    x = np.asarray(tx.ones(3, requires_grad=True))
    with pytest.raises(RuntimeError, match=r"numpy\.spacing: the tensor requires a gradient"):
        np.spacing(x)


def test_a_delegated_view_sees_a_later_write_with_a_gradient():
    def f(value):
        x = np.zeros(4)
        view = np.lib.stride_tricks.as_strided(x, (2,), (16,))
        x[:] = value
        return view.sum()

    assert tx.grad(f)(tx.ones(4, dtype=tx.float64)).tolist() == [1, 0, 1, 0]


def test_numpy_s_own_out_is_returned_as_it_is():
    out = numpy.zeros(3)
    assert np.add(np.ones(3), 1, out=out) is out
    assert np.add(np.ones(3), 1, out) is out
    assert np.cumsum(np.ones(3), out=out) is out
    assert out.tolist() == [1, 2, 3]


@pytest.mark.parametrize("function", ["array", "sum", "spacing", "block"])
def test_a_list_that_holds_itself_is_refused(function):
    endless = [np.ones(1)]
    endless += [endless, endless]
    with pytest.raises(ValueError, match="nested"):
        getattr(np, function)(endless)


def test_functions_stand_in_for_numpy_s():
    assert {numpy.sum: 1, numpy.add: 2}[np.add] == 2 and np.sum == numpy.sum != np.max
    assert pickle.loads(pickle.dumps(np.linalg.solve)) is np.linalg.solve

    class Layer:
        activation, make = np.tanh, np.zeros  # neither binds in NumPy

    assert Layer().activation(0.0) == 0 and Layer().make(2).shape == (2,)


def test_nothing_leaks():
    x, number = np.ones((3, 3)), 2.5

    def work():
        y = np.spacing(x[1:] * number).T + np.sum(x, axis=0)[:, None]
        y[0] += np.sqrt(y[1])
        return weakref.ref(y)

    work()
    counts = [sys.getrefcount(each) for each in (x, number, np.ndarray, tx.Tensor)]
    gc.disable()
    try:
        assert all(work()() is None for _ in range(50))
    finally:
        gc.enable()
    assert counts == [sys.getrefcount(each) for each in (x, number, np.ndarray, tx.Tensor)]


@pytest.mark.parametrize("repeats", [2**62, [2**62] * 4, [2**62]])
def test_a_count_that_numpy_would_overflow_is_refused(repeats):
    with pytest.raises(MemoryError, match="repeat"):
        np.repeat(np.ones((2, 2)), repeats)


@each("""
    [v[i.astype(c)] for c in ("i1", "i2", "i4", "u1", "u2", "u4", "u8")]
    v[-i.astype("i1")], m[i[1:4].astype("u1"), -i[:3].astype("i2")]
    v[i[:3].astype("u4")] = w[:3]; v
    v[np.array([2**32 - 1], "u4")]
    v[np.array([255], "u1")]
""")
def test_short_indices_of_any_integer_dtype(expression):
    check_plain(expression)
