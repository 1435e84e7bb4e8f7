"""What a mask hides, or a loss ignores, reaches neither a result nor a gradient."""

import math

import numpy as np
import pytest
from support import make, read, sample

import tensorx as tx
from tensorx import nn

pytestmark = pytest.mark.each_device(share=0.15)
poisons = pytest.mark.parametrize("poison", [math.nan, math.inf, -math.inf])
paths = pytest.mark.parametrize("path", ["kernel", "create_graph", "learnt mask"])


def operands(queries, keys, dtype="float32"):
    shapes = (2, 2, queries, 5), (2, 1, keys, 5), (2, 1, keys, 19), (2, 2, queries, 19)
    return [sample(dtype, shape, (-1, 1), seed) for seed, shape in enumerate(shapes)]


def attend(path, q, k, v, g, mask=None, **options):
    """Return the result, and the gradients of q, k, v and a learnt mask."""
    leaves = [make(x).requires_grad_() for x in (q, k, v)]
    if path == "learnt mask":
        mask = np.ones((q.shape[2], k.shape[2]), bool) if mask is None else mask
        bias = np.where(mask, 0, -math.inf) if mask.dtype == bool else mask
        leaves.append(make(bias.astype(q.dtype)).requires_grad_())
    elif mask is not None:
        options["attn_mask"] = make(mask)
    tx.manual_seed(0)
    out = nn.scaled_dot_product_attention(*leaves, **options)
    out.backward(make(g), create_graph=path == "create_graph")
    return [read(x.detach()).astype(float) for x in (out, *(leaf.grad for leaf in leaves))]


def assert_all_close(found, clean, tolerance=1e-5):
    for x, y in zip(found, clean, strict=True):
        assert np.isfinite(y).all()
        np.testing.assert_allclose(x, y, atol=tolerance)


@poisons
@paths
@pytest.mark.parametrize("additive", [False, True])
@pytest.mark.parametrize("queries", [1, 35])
def test_hidden_keys_and_blind_queries(queries, additive, path, poison):
    q, k, v, g = operands(queries, 101)
    seen = sample("bool", (2, 1, queries, 101))
    seen[..., [0, 50, 100]], seen[1, :, 0] = False, False
    mask = np.where(seen, np.float32(0.5), -math.inf) if additive else seen
    options = {"dropout_p": 0.25 * additive}
    clean = attend(path, q, k, v, g, mask, **options)
    k[:, :, [0, 100], 1], v[:, :, [50, 100], -1], q[1, :, 0], g[1, :, 0] = [poison] * 4
    assert_all_close(attend(path, q, k, v, g, mask, **options), clean)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_an_unwritten_cache_leaves_every_bit_as_it_was(dtype):
    q, k, v, g = operands(3, 200, dtype)
    seen = np.arange(200) < 70
    clean = attend("kernel", q, k, v, g, seen)
    k[:, :, 70:], v[:, :, 70:150], v[:, :, 150:] = math.nan, math.nan, np.finfo(dtype).max
    assert_all_close(attend("kernel", q, k, v, g, seen), clean, 0)
    plain = nn.scaled_dot_product_attention(*map(make, (q, k, v, seen)))
    assert_all_close([read(plain)], clean[:1], 0)


@poisons
@paths
def test_padding_after_causal_queries_that_the_loss_ignores(path, poison):
    q, k, v, g = operands(40, 40)
    g[:, :, 29:] = 0
    clean = attend(path, q, k, v, g, is_causal=True)
    for x in (q, k, v):
        x[:, :, 29:] = poison
    out, *gradients = attend(path, q, k, v, g, is_causal=True)
    assert_all_close([out[:, :, :29], *gradients], [clean[0][:, :, :29], *clean[1:]])
    assert not np.isfinite(out[:, :, 29:]).any()


@poisons
@paths
def test_what_is_seen_still_spreads_but_no_further(path, poison):
    q, k, v, g = operands(6, 6)
    seen = np.kron(np.eye(2), np.ones((3, 3))).astype(bool)  # two documents in one sequence
    clean = attend(path, q, k, v, g, seen)
    v[:, :, 4, 2] = poison
    found = attend(path, q, k, v, g, seen)
    clean[0][:, :, 3:, 2] = poison
    np.testing.assert_allclose(found[0], clean[0], atol=1e-5)
    assert_all_close([x[..., :3, :] for x in found[1:]], [x[..., :3, :] for x in clean[1:]])
    assert not np.isfinite(found[1][:, :, 3:]).any()
    assert not np.isfinite(found[2][:, :, 3:]).any()
    if path == "learnt mask":
        assert (np.isnan(found[4]) == (seen & (np.arange(6) >= 3))).all()


def test_second_derivatives_beside_hidden_nan():
    q, k, v, g = operands(3, 4, "float64")
    seen = make([True, True, False, True])

    def curvature():
        def loss(*x):
            return (nn.scaled_dot_product_attention(*x, seen) ** 2 * make(g)).sum()

        def size(*x):
            return sum(each.square().sum() for each in tx.grad(loss, (0, 1, 2))(*x))

        return map(read, tx.grad(size, (0, 1, 2))(*map(make, (q, k, v))))

    clean = list(curvature())
    k[:, :, 2] = v[:, :, 2] = math.nan
    assert_all_close(curvature(), clean, 1e-12)


@poisons
@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("options", [{}, {"weight": [1.0, 2, 3]}, {"label_smoothing": 0.1}])
def test_ignored_rows_of_cross_entropy(options, create_graph, poison):
    def outcome(row):
        x = make(np.array([[1, 2, 3], row, [0, 1, -1]], "float32")).requires_grad_()
        loss = nn.cross_entropy(x, [0, -100, 2], **options)
        loss.backward(create_graph=create_graph)
        return read(loss.detach()), read(x.grad.detach())

    assert_all_close(outcome([poison] * 3), outcome([0, 0, 0]), 0)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("target", [[0], [[0.25, 0.75, 0]]])
def test_a_class_of_no_probability_with_a_logit_of_minus_infinity(target, create_graph):
    x = make([[1, 1, -math.inf]]).requires_grad_()
    loss = nn.cross_entropy(x, target)
    loss.backward(create_graph=create_graph)
    share = 0.25 if isinstance(target[0], list) else 1
    exact = math.log(2), [[0.5 - share, share - 0.5, 0]]
    assert_all_close([read(loss.detach()), read(x.grad.detach())], exact, 1e-6)


@pytest.mark.parametrize(
    "name",
    [
        "nansum",
        "nanprod",
        "nanmean",
        "nanvar",
        "nanstd",
        "nanmax",
        "nanmin",
        "nancumsum",
        "nancumprod",
    ],
)
def test_skipped_nan_has_no_gradient_of_either_order(name):
    def derivatives(rows):
        def slope(x):
            return tx.grad(lambda y: getattr(tx, name)(y, 1)[0].reshape(-1)[-1] ** 2)(x)

        return [read(f(make(rows))) for f in (slope, tx.grad(lambda x: slope(x)[0, 0]))]

    found = derivatives([[1, math.nan, 2, 4], [math.nan] * 4])
    clean = [np.pad(np.insert(x, 1, 0, 1), [(0, 1), (0, 0)]) for x in derivatives([[1.0, 2, 4]])]
    assert_all_close(found, clean, 1e-12)
