"""NumPy's functions for shapes and views, and for joining and rearranging arrays."""

import numpy
import pytest
from numpy_oracle import (
    check_compiled,
    check_device,
    check_gradient,
    check_plain,
    check_tensors,
    each,
    evaluate,
    samples_in,
)

import tensorx as tx
import tensorx.numpy as np

VIEWS = """
    np.linalg.matrix_transpose(t)
    np.reshape(t, (6, -1)), np.reshape(m, (2, 6), "F"), np.reshape(m.T, 12, "A")
    np.ravel(m), np.ravel(m.T), np.ravel(m, "F"), np.ravel(np.transpose(t, (1, 2, 0)), "K")
    np.transpose(t), np.transpose(t, (1, 2, 0)), np.permute_dims(m, [1, 0]), np.transpose(v, 0)
    np.swapaxes(t, 0, -1), np.matrix_transpose(t), np.rollaxis(t, 2), np.rollaxis(t, 0, -1)
    np.moveaxis(t, 0, -1), np.moveaxis(t, (0, 1), (2, 0))
    np.squeeze(t[:1, :, :1]), np.squeeze(t[:1], 0), np.squeeze(t[:1, :1], (0, 1)), np.squeeze(m)
    np.expand_dims(m, -1), np.expand_dims(m, (0, 2))
    [np.atleast_1d(v[0]), *np.atleast_2d(v, m), *np.atleast_3d(v[0], v, m, t)]
    [np.broadcast_to(v, (2, 7)), *np.broadcast_arrays(m[:, :1], m[0], m)]
    np.flip(t), np.flip(t, -2), np.flip(t, axis=(0, 2)), np.flipud(m), np.fliplr(m)
    np.rot90(m), np.rot90(m, 2), np.rot90(t, -1, (2, 1)), np.rot90(m, 4)
    np.diagonal(t), np.diagonal(t, 1), np.diagonal(t, -1, 2, 1), np.diag(m, 1)
    np.split(m, 2, 1) + np.split(v, [2, 5, 4]) + np.array_split(t, 3, -1)
    np.hsplit(m, [1]) + np.hsplit(v, 7) + np.vsplit(m, 3) + np.dsplit(t, 2)
    np.lib.stride_tricks.sliding_window_view(m, (2, 3))
    np.lib.stride_tricks.sliding_window_view(v, (2, 3), (0, -1))
"""
METHODS = """
    t.reshape(4, 6), t.reshape((-1,)), m.reshape(2, 6, order="F"), m.ravel(), m.T.ravel("K")
    m.flatten(), m.flatten("F"), m[::-1].flatten("K"), t.swapaxes(0, 1), m[None].squeeze()
    t.transpose(), t.transpose(0, 2, 1), m.transpose(0, 1), t.transpose((2, 0, 1))
    m.diagonal(1), m.repeat(2, 0)
    np.concatenate(t, 1), np.vstack(m), np.ravel([v, w]), np.concatenate([m.T, n.T]).ravel("K")
    np.roll(m.T, 1, 0).ravel("K"), np.pad(m.T, (1, 2)).ravel("K"), np.delete(m.T, 1, 0).ravel("K")
"""
JOINED = """
    np.concatenate([m, n], 1), np.concatenate((v, [0.5])), np.concatenate((m, v), axis=None)
    np.concatenate([k, m, u]), np.concat([k, f]), np.concatenate([f, 2.0], None)
    np.concatenate([m, k], dtype="complex128"), np.concatenate([m[0], m[1, :3]], out=v * 0)
    np.stack([m, n], -1), np.stack([m.T, k.T], axis=1), np.stack([v[0], 1.5])
    np.hstack([v, 1]), np.hstack([m, n]), np.vstack([m, n[0]]), np.vstack([k, m], dtype=float)
    np.dstack([v, w]), np.dstack([t, t[..., 0]]), np.column_stack([m, v[:3]])
    np.block([[m, n], [s, s.T]]), np.block([v, 2, w]), np.block([[m.T], [n.T]])
    np.append(m, v), np.append(m, n, 0), np.append(f, 1.0)
    np.insert(v, 2, w[0]), np.insert(m, -1, v[:3], 1), np.insert(m, [1], n[:, :2], 1)
    np.insert(v, [3, 0, 3], w[:3]), np.insert(m, slice(0, 3, 2), 0.5, 0)
    np.delete(m, -1), np.delete(m, slice(1, 3), 1), np.delete(v, [4, 0]), np.delete(m, [], 0)
    np.tile(v, (2, 2)), np.tile(m, 2), np.tile(m.T, (1, 1, 1)), np.repeat(m, 2)
    np.roll(m, 5), np.roll(v, -9), np.roll(m, 1, 1), np.roll(t, (1, 2), (0, 2)), np.roll(m, 0, 0)
    np.resize(v, (3, 5)), np.resize(m, 5)
    np.diag(v), np.diag(v, -2), np.diagflat(m[:2, :2], 1), np.tril(t, -1), np.triu(v)
    y = s * 1; np.fill_diagonal(y, v[:3]); y
    y = m * 1; np.fill_diagonal(y, 0); y
    y = np.tile(m.T, (2, 1)); np.fill_diagonal(y, v[0], wrap=True); y
    y = t[:, :2, :2] * 1; np.fill_diagonal(y, [7, 8]); y
    m[np.tril_indices_from(m)], m[np.triu_indices_from(m, k=1)], s[np.diag_indices_from(s)]
"""
PADDED = """
    np.pad(m, 1), np.pad(m, ((0, 1), (2, 0)), constant_values=((1, 2), (3, 4)))
    np.pad(v, (2, 1), constant_values=w[0]), np.pad(k, 1, constant_values=2.5)
    np.pad(m, (1, 9), "edge"), np.pad(m, (1, 9), "wrap"), np.pad(m.T, (1, 9), "reflect")
    np.pad(m, 2, "edge"), np.pad(m, (1, 2), "wrap"), np.pad(m.T, 2, "reflect")
    np.pad(t, ((1, 0), (0, 2), (3, 3)), "symmetric"), np.pad(t, ((0, 1), (2, 0), (3, 3)), "reflect")
    np.pad(m, 9, "symmetric"), np.pad(m, 1, "empty")[1:-1, 1:-1]
    np.pad(m, (9, 2), "reflect", reflect_type="odd"), np.pad(v, 9, "symmetric", reflect_type="odd")
    np.pad(m, (2, 3), "linear_ramp", end_values=(1, -2)), np.pad(k, 3, "linear_ramp")
    np.pad(v, 2, "maximum"), np.pad(v, 2, "minimum", stat_length=(2, 3)), np.pad(v, 1, "median")
    np.pad(m, 1, "mean", stat_length=2), np.pad(k, 1, "mean"), np.pad(u, 1, "median")
"""
# The shapes of these results depend on values.
COUNTED = """
    np.repeat(v, i), np.repeat(m, [1, 0, 2], 0)
    np.delete(v, i), np.delete(m, b[0], 1), np.insert(v, i, w)
    np.trim_zeros(np.pad(v, 2)), np.trim_zeros(np.pad(v, 2), "b"), np.trim_zeros(v * 0, "f")
"""
NEWER = """
    np.roll(m, np.uint64(2**64 - 2))
    np.unstack(t, axis=1) + np.unstack(v)
    np.reshape(m, 12, copy=True), np.trim_zeros(np.pad(m, 1), axis=0)
"""
SHARING = """
    np.shares_memory(m, m[1:]), np.shares_memory(v[::2], v[1::2]), np.shares_memory(v[:0], v)
    np.may_share_memory(v[::2], v[1::2]), np.may_share_memory(m, n), np.may_share_memory(m, 1)
    [np.shares_memory(m, y) for m, y in [(m, m.ravel()), (m, m.T.ravel()), (m, m.flatten())]]
    np.shares_memory(v, v[::2].ravel()), np.shares_memory(v, v[::2].reshape(-1))
    np.shares_memory(v, np.resize(v, 3)), np.shares_memory(v, np.tile(v, 1))
    np.shares_memory(v, np.roll(v, 0)), np.shares_memory(v, np.pad(v, 0))
    np.shares_memory(m, m[np.array(1)]), np.shares_memory(m, m[np.int64(1)])
    np.shape(t), np.ndim(t), np.size(t), np.size(t, -1), np.shape([v, w])
"""
ODD = """
    np.reshape(m, newshape=12)
    m.reshape(5, -1)
    m.reshape()
    m.reshape(12, order="K")
    m.transpose(0, 0)
    np.swapaxes(m, 0, 2)
    np.squeeze(m, 0)
    np.flip(m, 2)
    np.flip(v[0, ...]), np.squeeze(v[:1]), np.ravel(v[0]), np.roll(v[0, ...], 1)
    np.split(v, 2)
    np.rot90(m, 1, (0, -2))
    np.concatenate([m, v])
    np.concatenate([m, n], dtype=int)
    np.concatenate([m * 100, n], dtype="int8", casting="unsafe")
    np.concatenate([])
    np.stack([m, m.T])
    np.block([[m], [v]])
    np.block([m, [n]])
    np.insert(v, 8, 0)
    np.insert(u, 0, 300)
    np.delete(v, 7)
    np.pad(v, -1)
    np.pad(v, 1.0)
    np.pad(v, 1, "edge", constant_values=1)
    np.pad(v[:0], 1, "wrap")
    np.pad(u, 1, constant_values=-1)
    np.pad(v, 1, lambda line, *_: line.fill(2))
    m.diagonal()[0] = 1; m
    np.broadcast_to(v, (2, 7))[0] = 1; v
    np.flip(v)[0] = 1; m.ravel()[0] = 1; m.flatten()[1] = 1; v, m
    m.reshape(-1).base is m, np.flip(m).base is m, m.flatten().base, np.atleast_2d(m) is m
"""
SMOOTH = [VIEWS, JOINED, PADDED]
if numpy.lib.NumpyVersion(numpy.__version__) >= "2.2.0":
    COUNTED += NEWER


@each(*SMOOTH, METHODS, COUNTED, SHARING, ODD)
def test_as_numpy(expression):
    check_plain(expression)


@each(*SMOOTH, COUNTED)
def test_tensors(expression):
    check_tensors(expression)


@each(*SMOOTH, METHODS, COUNTED)
def test_gradient(expression):
    check_gradient(expression)


@each(*SMOOTH, METHODS)
def test_compiled(expression):
    check_compiled(expression)


@each(SHARING)
def test_with_a_gradient_the_answers_are_the_same(expression):
    arrays = samples_in(expression)
    tracked = {name: np.asarray(tx.tensor(x, requires_grad=True)) for name, x in arrays.items()}
    assert evaluate(expression, np, tracked) == evaluate(expression, numpy, arrays)


@pytest.mark.parametrize(
    ("expression", "names"),
    [
        ("np.transpose(x)", "ba"),
        ("np.swapaxes(x, 'a', 'b')", "ba"),
        ("np.moveaxis(x, 0, 1)", "ba"),
        ("np.flip(x, 'a')", "ab"),
        ("np.squeeze(x[:1])", "b"),
        ("np.expand_dims(x, 0)", (None, "a", "b")),
        ("np.concatenate([x, x], 'b')", "ab"),
        ("np.stack([x, x])", (None, "a", "b")),
        ("np.vstack([x, x])", "ab"),
        ("np.split(x, 2)[0]", "ab"),
        ("np.array_split(x, [1], 'b')[0]", "ab"),
        ("np.roll(x, 1, 0)", "ab"),
        ("np.roll(x, 1, 'b')", "ab"),
        ("np.pad(x, 1)", "ab"),
        ("np.tile(x, 2)", "ab"),
        ("np.repeat(x, 2, 'a')", "ab"),
        ("np.take(x, [0], 'a')", "ab"),
        ("np.tril(x)", "ab"),
    ],
)
def test_names_and_bfloat16_are_kept(expression, names):
    x = tx.ones((2, 3), dtype=tx.bfloat16, names=("a", "b"))
    result = eval(expression, {"np": numpy, "x": x})
    assert (result.dtype, result.names) == (tx.bfloat16, tuple(names))


@pytest.mark.cuda
@each(
    """
    np.flip(m), m.T.ravel(), np.concatenate((v, [0.5])), np.block([[m, n]]), np.roll(m, 1, 1)
    np.pad(m, 1, "wrap"), np.pad(v, 1, constant_values=(1, 2)), np.diag(v), np.tile(v, 2)
    np.insert(v, [3, 0], [1, 2]), np.delete(v, [4, 0]), m[np.tril_indices_from(m)]
    """
)
def test_cuda(expression):
    check_device(expression)
