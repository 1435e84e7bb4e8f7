"""Each path through the CUDA kernels for networks, sorts and scatters, against NumPy."""

import functools
import math

import numpy as np
import pytest
from support import assert_close, assert_same, make, read, sample
from test_nn import INF, check, layer_norm, log_softmax, samples, softmax
from test_nn_attention import attention, attention_operands, check_attention
from test_nn_hidden import assert_all_close, attend, operands
from test_nn_windows import conv2d

import tensorx as tx
from tensorx import nn

pytestmark = pytest.mark.cuda


# Teams of one lane, of part of a warp, of a warp and of a block; then rows too long to hold.
@pytest.mark.parametrize("length", [3, 72, 197, 1000, 4104, 5003, 16392])
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_rows(dtype, length):
    arrays = samples(dtype, (9, length), length, length)
    check(nn.softmax, softmax, arrays[:1], least=0)
    check(nn.layer_norm, layer_norm, arrays)
    classes = np.arange(9) * (length - 1) // 8

    def cross_entropy(g, x):
        logs, of_x = log_softmax(-g[:, None] * (classes[:, None] == np.arange(length)), x)
        return -logs[np.arange(9), classes], of_x

    check(lambda x: nn.cross_entropy(x, classes, reduction="none"), cross_entropy, arrays[:1])


def test_rows_that_are_out_of_step_with_their_result():
    x = sample("float32", (3, 5004))
    exact = softmax(x[:, 1:], x[:, 1:].astype(float))[0]
    assert_close(nn.softmax(make(x)[:, 1:]), exact, "float32", 8, exact.max())


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    ("dtype", "sizes"),
    [
        ("bfloat16", (1, 2, 1, 200, 200, 64, 64)),
        ("bfloat16", (2, 1, 1, 150, 70, 24, 8)),
        ("float16", (1, 2, 2, 70, 290, 128, 72)),
        ("float16", (1, 1, 1, 9, 65, 5, 19)),
    ],
    ids=str,
)
def test_attention_on_the_tensor_cores(dtype, sizes, is_causal):
    check_attention(attention_operands(dtype, *sizes), is_causal=is_causal, scale=0.5)


@pytest.mark.parametrize("shape", [(2, 1, 1, 144), (1, 2, 70, 141)], ids=str)
@pytest.mark.parametrize("kind", ["bool", "float32"])
def test_masks_on_the_tensor_cores(kind, shape):
    seen = sample("bool", shape)
    seen[0, 0, 0], seen[-1, -1, -1, :97] = False, False
    mask = seen if kind == "bool" else np.where(seen, sample(kind, shape), -INF)
    arrays = attention_operands("float16", 2, 2, 1, 70, shape[3], 16, 16)
    check_attention(arrays, attn_mask=mask, is_causal=shape[2] > 1)


def test_a_mask_of_the_lowest_number_leaves_even_weights():
    q, k, v = attention_operands("float16", 1, 1, 1, 3, 70, 16, 16)
    mask = np.full((3, 70), np.finfo("float32").min)
    found = nn.scaled_dot_product_attention(*map(make, (q, k, v, mask)))
    assert_close(found, v.astype(float).mean(2, keepdims=True).repeat(3, 2), "float16", 1, 1)


def test_dropout_on_the_tensor_cores():
    tx.manual_seed(4)
    kept = read(tx.ones((2, 2, 75, 104)).dropout(0.5))[..., :101]
    tx.manual_seed(4)
    function = functools.partial(nn.scaled_dot_product_attention, dropout_p=0.5)
    oracle = functools.partial(attention, kept=kept)
    check(function, oracle, attention_operands("float16", 2, 2, 1, 75, 101, 16, 16))


@pytest.mark.parametrize("poison", [math.nan, -math.inf])
def test_the_tensor_cores_spread_what_is_seen_and_nothing_else(poison):
    q, k, v, g = operands(80, 80, "float16")
    seen = np.kron(np.eye(2), np.ones((40, 40))).astype(bool)  # two documents in one sequence
    clean = attend("kernel", q, k, v, g, seen)
    v[:, :, 61, 11] = poison
    found = attend("kernel", q, k, v, g, seen)
    clean[0][:, :, 40:, 11] = poison
    np.testing.assert_array_equal(found[0], clean[0])
    assert_all_close([x[..., :40, :] for x in found], [x[..., :40, :] for x in clean], 0)
    assert not np.isfinite(found[1][:, :, 40:]).any() and not np.isfinite(found[2][:, :, 40:]).any()
    g[:, :, 40:] = 0  # so that the loss ignores the second
    q[:, :, 40:] = k[:, :, 40:] = poison
    for x, y in zip(attend("kernel", q, k, v, g, seen)[1:], clean[1:], strict=True):
        assert (x[:, :, :40] == y[:, :, :40]).all() and not x[:, :, 40:].any()


@pytest.mark.parametrize(
    ("dtype", "sizes"),
    [
        ("bfloat16", (2, 8, 2, 1, 700, 128, 128)),
        ("bfloat16", (1, 3, 3, 1, 90, 8, 8)),
        ("float32", (1, 2, 1, 3, 2400, 19, 37)),
        ("float64", (1, 2, 1, 1, 300, 6, 70)),
    ],
    ids=str,
)
def test_decoding(dtype, sizes):
    q, k, v = attention_operands(dtype, *sizes)
    seen = sample("bool", (*q.shape[:3], sizes[4]))
    seen[0, 0, 0], seen[..., 256:512], seen[..., 7] = False, False, False
    for mask in (None, seen, np.where(seen, 0.5, -INF)):
        wide = [x.astype(float) for x in (q, k, v)]
        g = np.zeros((*q.shape[:3], v.shape[3]))
        exact = attention(g, *wide, attn_mask=mask, is_causal=True)[0]
        cache = [
            x if mask is None else np.where(seen.any((1, 2))[:, None, :, None], x, math.nan)
            for x in (k, v)
        ]
        given = [make(x.astype(dtype)) for x in (q, *cache)]
        found = nn.scaled_dot_product_attention(*given, mask, is_causal=True)
        assert_close(found, exact, dtype, 4, np.abs(exact).max())


CONVOLUTIONS = {  # images, filters, stride, padding, dilation, groups
    "tiles": ((3, 20, 13, 15), (70, 20, 3, 3), (1, 1), (1, 1), (1, 1), 1),
    "phases": ((2, 6, 12, 21), (9, 2, 2, 3), (3, 2), (0, 4), (2, 3), 3),
    "phases of no taps": ((1, 8, 9, 8), (8, 8, 1, 3), (2, 4), (0, 1), (1, 2), 1),
    "pointwise": ((2, 24, 8, 9), (16, 24, 1, 1), (1, 1), (0, 0), (1, 1), 1),
    "depthwise": ((2, 3, 19, 11), (3, 1, 3, 3), (1, 1), (1, 1), (1, 1), 3),
    "depthwise with steps": ((2, 2, 19, 21), (6, 1, 5, 2), (2, 3), (2, 0), (1, 2), 2),
    "depthwise in parts": ((2, 1, 96, 96), (1, 1, 3, 3), (1, 1), (1, 1), (1, 1), 1),
    "wide tiles": ((1, 384, 3, 4), (192 * 65, 2, 1, 2), (1, 1), (0, 0), (1, 1), 192),
}


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution(name, dtype):
    images, filters, *rest = CONVOLUTIONS[name]
    options = dict(zip(("stride", "padding", "dilation", "groups"), rest, strict=True))
    x, weight, bias = samples(dtype, images, filters, filters[0])
    calls = [functools.partial(each, **options) for each in (nn.conv2d, conv2d)]
    check(*calls, [x, weight, bias])
    if name == "pointwise":
        check(calls[0], lambda *given: calls[1](*given, np.zeros(len(bias)))[:3], [x, weight])


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "int64"])
@pytest.mark.parametrize("length", [3001, 9000])
def test_long_sorts_and_selections(length, dtype):
    values = sample(dtype, (2, length))
    values[:, ::3] = values[:, :1]
    x, order = make(values), values.argsort(kind="stable")
    assert_same(tx.argsort(x), order)
    assert_same(tx.sort(x), np.sort(values))
    falling = length - 1 - values[:, ::-1].argsort(kind="stable")[:, ::-1]
    for k in (1, 900, 1500):
        assert_same(x.topk(k, largest=False).indices, order[:, :k])
        assert_same(x.topk(k).indices, falling[:, :k])


@pytest.mark.parametrize(
    ("dtype", "reduce"), [("bfloat16", "sum"), ("float64", "sum"), ("int32", "amax")]
)
def test_a_scatter_with_long_runs(dtype, reduce):
    index = np.minimum(sample("int64", (9000, 1), (0, 400)), [[1, 40, 500]])
    values, target = sample("int8", index.shape).astype(dtype), np.ones((501, 3), dtype)
    exact = target.astype(float)
    {"sum": np.add, "amax": np.maximum}[reduce].at(exact, (index, [0, 1, 2]), values.astype(float))
    found = make(target).scatter_reduce_(0, make(index), make(values), reduce)
    assert_same(found, exact.astype(dtype))


def trained(function, *shapes):
    leaves = [tx.ones(shape, dtype="bfloat16", requires_grad=True) for shape in shapes]
    g = tx.ones_like(function(*leaves))
    return lambda: function(*leaves).backward(g)


def decoding():
    q, cache = (tx.ones((1, *shape, 8), dtype="bfloat16") for shape in [(4, 1), (2, 600)])
    return functools.partial(nn.scaled_dot_product_attention, q, cache, cache, tx.arange(600) > 9)


IMAGES = (2, 8, 9, 9)
COUNTS = {  # launches, and waits for the device
    "attention": (lambda: trained(nn.scaled_dot_product_attention, *[(1, 2, 9, 8)] * 3), 5, 0),
    "decoding": (decoding, 2, 0),
    "conv2d": (lambda: trained(nn.conv2d, IMAGES, (8, 8, 3, 3)), 11, 0),
    "depthwise": (
        lambda: trained(functools.partial(nn.conv2d, groups=8), IMAGES, (8, 1, 3, 3)),
        5,
        0,
    ),
    "max_pool2d": (lambda: trained(lambda x: nn.max_pool2d(x, 3, 2), IMAGES), 2, 0),
    "avg_pool2d": (lambda: trained(lambda x: nn.avg_pool2d(x, 2), IMAGES), 2, 0),
    "embedding": (lambda: trained(functools.partial(nn.embedding, tx.arange(40)), (50, 8)), 6, 1),
    "layer_norm": (lambda: trained(nn.layer_norm, (9, 8), 8, 8), 6, 0),
}


@pytest.mark.emulator
@pytest.mark.parametrize("name", COUNTS)
def test_launches_and_waits_of_a_step(name, emulator):
    prepare, *expected = COUNTS[name]
    work = prepare()
    with emulator.counting() as counts:
        work()
    assert [counts["launches"] + counts["gemms"], counts["downloads"]] == expected


@pytest.mark.parametrize("n", [None, 5, 6, 64, 1, 2])
@pytest.mark.parametrize("name", ["irfft", "hfft", "irfftn"])
def test_a_spectrum_that_is_not_hermitian(name, n):
    x = sample("complex128", (4, 6))
    options = {"n": n} if name != "irfftn" else {"s": n and (4, n), "axes": (0, 1)}
    exact = getattr(np.fft, name)(x, **options)
    assert_close(getattr(tx.fft, name)(make(x), **options), exact, "float64", 16, abs(exact).max())


def test_complex_numbers_at_half_their_alignment_and_lengths_in_another_order():
    parts = sample("float64", 49)
    z, exact = (
        make(parts)[1:].view("complex128").reshape(4, 6),
        parts[1:].view(complex).reshape(4, 6),
    )
    exact = np.fft.fftn(exact, (4, 6), (1, 0))
    assert_close(tx.fft.fftn(z, s=(4, 6), axes=(1, 0)), exact, "complex128", 16, abs(exact).max())


def test_an_infinite_depthwise_weight_reaches_only_what_it_met():
    x, weight = tx.ones((1, 1, 6, 6), requires_grad=True), tx.ones((1, 1, 3, 3))
    weight[0, 0, 0, 0] = INF
    nn.conv2d(x, weight, stride=2).sum().backward()
    assert np.argwhere(~np.isfinite(read(x.grad)[0, 0])).tolist() == [
        [0, 0],
        [0, 2],
        [2, 0],
        [2, 2],
    ]


def test_a_real_signal_at_an_odd_address():
    x = sample("float64", 65)
    exact = np.fft.rfft(x[1:])
    assert_close(tx.fft.rfft(make(x)[1:]), exact, "complex128", 16, abs(exact).max())
