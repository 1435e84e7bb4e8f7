"""Attention and its fused gradients, against NumPy with the whole matrix of scores."""

import functools

import numpy as np
import pytest
from support import LAYOUTS, assert_close, assert_same, make, read, sample
from test_nn import INF, check, each_dtype, outcome, sampled, samples, softmax

import tensorx as tx
from tensorx import nn


def attention(g, q, k, v, *, attn_mask=None, is_causal=False, scale=None, kept=1):
    group, scale = q.shape[1] // k.shape[1], scale or max(q.shape[3], 1) ** -0.5
    k, v = k.repeat(group, 1), v.repeat(group, 1)
    scores, queries, keys = q @ k.swapaxes(2, 3) * scale, q.shape[2], k.shape[2]
    if attn_mask is not None:
        scores += np.where(attn_mask, 0, -INF) if attn_mask.dtype == bool else attn_mask
    if is_causal:
        scores = np.where(np.tri(queries, keys, keys - queries), scores, -INF)
    weights, of_scores = map(np.nan_to_num, softmax(g @ v.swapaxes(2, 3) * kept, scores))
    of_k, of_v = (
        (a.swapaxes(2, 3) @ b).reshape(len(q), k.shape[1] // group, group, keys, b.shape[3]).sum(2)
        for a, b in ((of_scores * scale, q), (weights * kept, g))
    )
    return (weights * kept) @ v, of_scores @ k * scale, of_k, of_v


def attention_operands(dtype, batch, heads, key_heads, queries, keys, depth, value_depth):
    of_keys = (batch, key_heads, keys)
    shapes = (batch, heads, queries, depth), (*of_keys, depth), (*of_keys, value_depth)
    return samples(dtype, *shapes, domain=(-1, 1))


def check_attention(arrays, layout="contiguous", **options):
    given = {k: make(v, layout) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    function = functools.partial(nn.scaled_dot_product_attention, **given)
    check(function, functools.partial(attention, **options), arrays, layout)
    _, (recorded, *_) = outcome(function, arrays, layout)
    plain = function(*(make(array, layout) for array in arrays))  # which may go another way
    assert_close(plain, read(recorded).astype(float), arrays[0].dtype.name, 4, 1)


ATTENTIONS = {  # batch, heads, key heads, queries, keys, depth, value depth
    "square": (2, 2, 2, 65, 65, 16, 16),
    "cached": (1, 6, 2, 23, 197, 17, 5),
    "more queries": (1, 2, 1, 130, 33, 3, 19),
    "deep": (1, 1, 1, 5, 9, 131, 133),
    "decoding": (2, 4, 2, 1, 99, 8, 24),
    "no keys": (1, 2, 1, 3, 0, 4, 4),
    "no features": (1, 2, 1, 3, 2, 0, 4),
    "no queries": (1, 2, 1, 0, 3, 4, 4),
}


@sampled
@each_dtype
@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("name", ATTENTIONS)
def test_attention(name, is_causal, dtype):
    check_attention(attention_operands(dtype, *ATTENTIONS[name]), is_causal=is_causal)


@sampled
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("queries", [1, 35])
@pytest.mark.parametrize("kind", ["bool", "float32"])
def test_attention_with_a_mask(kind, queries, layout):
    arrays = attention_operands("float32", 2, 2, 1, queries, 101, 9, 7)
    seen = sample("bool", (2, 1, queries, 101))
    seen[0, 0, 0], seen[1, 0, -1, :97] = False, False  # a whole row, and a row's first block
    mask = seen if kind == "bool" else np.where(seen, sample(kind, seen.shape), -INF)
    check_attention(arrays, layout, attn_mask=mask, is_causal=layout == "stepped", scale=0.5)
    blind = nn.scaled_dot_product_attention(*map(make, arrays), make(mask))[0, :, 0]
    assert not read(blind).any()


@sampled
@pytest.mark.parametrize("queries", [1, 3])
def test_attention_with_huge_scores_picks_one_value(queries):
    q, k, v = attention_operands("float32", 1, 2, 2, queries, 101, 9, 7)
    best = np.take_along_axis(v, (q @ k.swapaxes(2, 3)).argmax(3)[..., None], 2)
    assert_same(nn.scaled_dot_product_attention(make(q), make(k), make(v), scale=1e30), best)


@sampled
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_attention_drops_by_the_default_stream(dtype):
    tx.manual_seed(4)
    kept = read(tx.ones((2, 2, 35, 104)).dropout(0.5))[..., :101]
    tx.manual_seed(4)
    function = functools.partial(nn.scaled_dot_product_attention, dropout_p=0.5, is_causal=True)
    oracle = functools.partial(attention, kept=kept, is_causal=True)
    check(function, oracle, attention_operands(dtype, 2, 2, 1, 35, 101, 9, 7))


def test_attention_on_heads_within_positions_and_on_other_ranks():
    def function(*operands):
        return nn.scaled_dot_product_attention(*(x.transpose(1, 2) for x in operands))

    def oracle(g, *operands):
        out, *gradients = attention(g, *(x.swapaxes(1, 2) for x in operands))
        return out, *(x.swapaxes(1, 2) for x in gradients)

    q, k, v = attention_operands("float64", 1, 4, 2, 70, 70, 8, 8)
    check(function, oracle, [x.swapaxes(1, 2) for x in (q, k, v)])
    exact = attention(q, q, k, v)[0]
    for lead in (0, (0, 0), None):
        found = nn.scaled_dot_product_attention(q[lead], k[lead], v[lead])
        assert_close(found, exact[lead], "float64", 8, 1)
