"""Sorts, searches and sets."""

import inspect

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

SORTS = """
    np.sort(m), np.sort(t, 0), np.sort(m, None, kind="stable"), np.sort(z, 0)
    np.sort_complex(v), np.sort_complex(z)
    np.partition(v, 3)[3], np.partition(m, [0, -1], 0), np.sort(np.partition(v, 2)[:2])
"""
IN_PLACE = """
    m.sort(0); m[::-1, 1].sort(); m * n
    v.partition(2); v[2], w.argpartition(4)[4]
"""
SEARCHES = """
    np.argsort(m), np.argsort(i, kind="stable"), np.argsort(t, None), np.argsort(z, 0)
    np.argpartition(v, 2)[2], np.lexsort((v, i)), np.lexsort((m, b, k // 5), 0), np.lexsort(k)
    np.searchsorted(np.sort(v), m), np.searchsorted(np.sort(i), k, "right"), np.searchsorted([0], v)
    np.searchsorted(v, f, sorter=np.argsort(v)), np.searchsorted(np.sort(v), 0.1)
    np.digitize(m, np.sort(v)), np.digitize(k, np.sort(i)[::-1], True), np.digitize(i, [0, 2, 3])
    np.isin(k, [1, 2, -3]), np.isin(k, i, invert=True), np.isin(m, m[0]), np.isin(v, t)
"""
SETS = """
    np.unique(m), np.union1d(v, m)
    np.unique(v, True, True, True)
    np.unique(m, axis=1), np.setdiff1d(v, v[:2]), np.setxor1d(v, v[2:])
    np.intersect1d(v, v[3:], return_indices=True)
"""
DISTINCT = """
    np.unique(np.repeat(holes[0], 2), axis=0)
    np.unique(k // 3, True, True, True)
    np.unique(holes, True, True, True)
    np.unique(holes, equal_nan=False), np.unique(b), np.unique(z)
    np.unique(k[:, :2] // 9, True, True, True, axis=0)
    np.unique(t > 1.2, return_counts=True, axis=-1)
    np.unique_all(i), np.unique_counts(holes), np.unique_inverse(k), np.sort(np.unique_values(i))
    np.intersect1d(k, i), np.union1d(u, k), np.setdiff1d(i, k), np.setxor1d(k, i)
    np.intersect1d(k, i, return_indices=True), np.intersect1d(v, v[::2], True, True)
    np.setdiff1d(v, v[:2], True), np.setxor1d(v, w, True), np.intersect1d(holes, holes)
"""
ODD = """
    np.sort(holes), np.sort([3, 1, 2]), np.sort(b), m.argsort(0), np.sort(i).searchsorted(2)
    np.sort([complex(np.nan, 0), complex(2, np.nan), 3, complex(np.nan, np.nan), 1j])
    np.sort(m, kind="fast")
    np.sort(m, kind="stable", stable=True)
    np.sort(m, 2)
    np.sort(1.5)
    m.sort(None)
    np.broadcast_to(v, (2, 7)).sort()
    np.partition(v, 7)
    np.partition(v, 1.0)
    np.lexsort((v, m))
    np.lexsort(())
    np.searchsorted(np.sort(f[0]), [0.1]), np.searchsorted(np.sort(z[0]), z)
    np.searchsorted(v, w, sorter=-i)
    np.digitize(v, w)
    np.digitize(v, [1, 1]), np.digitize(v, [])
    np.unique([]), np.unique(3), np.unique(m[:0], axis=0), np.unique(v[:0], True, True, True)
    np.isin(2, i), np.isin(i, []), np.isin(i, {2}), np.isin(np.array([2**63], "uint64"), [-1])
    np.isin(v, w, kind="table")
    np.setxor1d([], []), np.intersect1d([], i), np.setdiff1d([], [1])
"""
if "descending" in inspect.signature(numpy.sort).parameters:
    SEARCHES += "np.sort(holes, descending=True), np.argsort(i, stable=True, descending=True)"


@each(SORTS, IN_PLACE, SEARCHES, SETS, DISTINCT, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each(SORTS, SEARCHES, SETS, DISTINCT)
def test_tensors(expression):
    check_tensors(expression)


@each(SORTS, IN_PLACE, SETS)
def test_gradient(expression):
    check_gradient(expression)


@each(SORTS, IN_PLACE, SEARCHES)
def test_compiled(expression):
    check_compiled(expression)


@pytest.mark.cuda
@each("""
    v.sort(); v, np.digitize(m, v)
    np.unique(v, True, True, True)
""")
def test_cuda(expression):
    check_device(expression)
