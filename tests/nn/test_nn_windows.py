"""Convolution, pooling and their gradients, against NumPy a tap at a time."""

import functools
import math

import numpy as np
import pytest
from support import LAYOUTS, assert_close, assert_same, read, sample
from test_nn import INF, check, each_dtype, sampled, samples

import tensorx as tx
from tensorx import nn


def taps(shape, kernel, stride, padding, dilation):
    """Yield each tap with the index of what it meets in the padded images."""
    for tap in np.ndindex(*kernel):
        sides = zip(shape[2:], kernel, stride, padding, dilation, tap, strict=True)
        index = [slice(i * d, n + 2 * p - (k - 1 - i) * d, s) for n, k, s, p, d, i in sides]
        yield (..., *tap), (..., *index)


def padded(x, padding, value=0):
    return np.pad(x, [(0, 0), (0, 0), *zip(padding, padding, strict=True)], constant_values=value)


def interior(x, padding):
    return x[(..., *(slice(p, n - p) for p, n in zip(padding, x.shape[2:], strict=True)))]


def conv2d(g, x, weight, bias, *, stride, padding, dilation, groups):
    def grouped(y):
        return y.reshape(len(y), groups, y.shape[1] // groups, *y.shape[2:])

    images, filters = padded(x, padding), weight.reshape(groups, -1, *weight.shape[1:])
    out, of_x, of_filters = np.zeros(g.shape), np.zeros(images.shape), np.zeros(filters.shape)
    for tap, met in taps(x.shape, weight.shape[2:], stride, padding, dilation):
        grouped(out)[...] += np.einsum("ngihw,goi->ngohw", grouped(images)[met], filters[tap])
        grouped(of_x)[met] += np.einsum("ngohw,goi->ngihw", grouped(g), filters[tap])
        of_filters[tap] = np.einsum("ngohw,ngihw->goi", grouped(g), grouped(images)[met])
    of_weight = of_filters.reshape(weight.shape)
    return out + bias[:, None, None], interior(of_x, padding), of_weight, g.sum((0, 2, 3))


CONVOLUTIONS = {  # images, filters, stride, padding, dilation, groups
    "plain": ((2, 5, 9, 35), (13, 5, 3, 3), (1, 1), (1, 1), (1, 1), 1),
    "stem": ((1, 3, 23, 38), (7, 3, 7, 7), (2, 2), (3, 3), (1, 1), 1),
    "pointwise": ((2, 70, 5, 7), (19, 70, 1, 1), (1, 1), (0, 0), (1, 1), 1),
    "everything": ((2, 6, 12, 21), (9, 2, 2, 3), (3, 2), (0, 4), (2, 3), 3),
    "depthwise": ((1, 4, 8, 17), (8, 1, 3, 2), (1, 1), (2, 0), (2, 1), 4),
    "mostly padding": ((1, 2, 1, 2), (3, 2, 2, 2), (1, 1), (3, 3), (1, 1), 1),
    "no images": ((0, 2, 4, 4), (3, 2, 3, 3), (2, 1), (1, 0), (1, 1), 1),
}


@sampled
@each_dtype
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_conv2d(name, dtype):
    images, filters, *rest = CONVOLUTIONS[name]
    options = dict(zip(("stride", "padding", "dilation", "groups"), rest, strict=True))
    calls = (functools.partial(each, **options) for each in (nn.conv2d, conv2d))
    check(*calls, samples(dtype, images, filters, filters[0]), LAYOUTS[len(name) % 4])


def test_conv2d_with_padding_by_name():
    x, weight = samples("int32", (1, 2, 5, 6), (3, 2, 2, 4))
    whole = read(nn.conv2d(x * 1.0, weight * 1.0, padding=(1, 2))).astype("int32")
    assert_same(nn.conv2d(x, weight, padding="same"), whole[..., 1:, 1:])
    assert_same(nn.conv2d(x[0], weight, padding="valid"), whole[0, :, 1:-1, 2:-2])


POOLS = [  # kernel, stride, padding
    ((2, 2), (2, 2), (0, 0)),
    ((3, 3), (2, 2), (1, 1)),
    ((2, 5), (1, 3), (1, 2)),
    ((9, 37), (1, 1), (0, 0)),
]


@sampled
@each_dtype
@pytest.mark.parametrize("window", POOLS)
def test_pooling(window, dtype):
    def pool(g, x, dilation=(1, 1), greatest=True):
        images = padded(x, window[2], -INF if greatest else 0)
        places = [met for _, met in taps(x.shape, *window, dilation)]
        patches, of_x = np.array([images[met] for met in places]), np.zeros(images.shape)
        for i, met in enumerate(places):
            of_x[met] += g * (patches.argmax(0) == i) if greatest else g / len(places)
        return patches.max(0) if greatest else patches.mean(0), interior(of_x, window[2])

    x = [sample("int8", (2, 3, 9, 37), (-9, -1)).astype(dtype)]  # with ties, and below any padding
    check(lambda x: nn.max_pool2d(x, *window), pool, x, "transposed")
    check(lambda x: nn.avg_pool2d(x, *window), functools.partial(pool, greatest=False), x)
    if window[0][0] < 9:
        check(lambda x: nn.max_pool2d(x, *window, 2), lambda g, x: pool(g, x, (2, 2)), x)


@sampled
def test_pooling_at_ragged_edges():
    x = tx.tensor([[[1, 5, 5, 2, 7], [math.nan, 0, 5, 3, 9], [-INF, -INF, 4, 8, 6]]])
    values, places = nn.max_pool2d(x, 2, ceil_mode=True, return_indices=True)
    assert_same(values, np.float32([[[math.nan, 5, 9], [-INF, 8, 6]]]))
    assert places.tolist() == [[[5, 2, 9], [10, 13, 14]]]
    average = functools.partial(nn.avg_pool2d, tx.ones((1, 1, 4)), (1, 3), 2, (0, 1), True)
    assert_close(average(), [[[2 / 3, 1, 1 / 2]]], "float32", 1)
    assert average(count_include_pad=False).tolist() == [[[1, 1, 1]]]
    assert average(divisor_override=2).tolist() == [[[1, 1.5, 0.5]]]
