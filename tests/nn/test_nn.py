"""Network functions and their fused gradients, against NumPy in double precision.

An oracle takes the result's gradient and the operands, and gives the result and their gradients.
"""

import functools
import math

import mpmath
import numpy as np
import pytest
from support import FLOATS, LAYOUTS, assert_close, assert_same, finfo, make, read, sample

import tensorx as tx
from tensorx import nn

INF = math.inf
LENGTHS = (1, 7, 33, 1024, 2051)  # around vectors, warps, and the stretches of a sum
each_dtype = pytest.mark.parametrize("dtype", FLOATS)
sampled = pytest.mark.each_device(share=0.05)


def samples(dtype, *shapes, domain=(-2, 2)):
    return [sample(dtype, shape, domain, seed) for seed, shape in enumerate(shapes)]


def outcome(function, arrays, layout="contiguous"):
    """Return a gradient for the result, and then the result and the operands' gradients."""
    tensors = [make(array, layout).requires_grad_() for array in arrays]
    result = function(*tensors)
    given = sample(arrays[0].dtype.name, result.shape, (-1, 1), 99)
    result.backward(make(given, layout))
    return given, [result.detach(), *(x.grad for x in tensors)]


def check(function, oracle, arrays, layout="contiguous", epsilons=8, least=1):
    """Errors count in epsilons of a tensor's greatest element, or of `least`."""
    given, found = outcome(function, arrays, layout)
    expected = oracle(*(array.astype(float) for array in (given, *arrays)))
    epsilons = 2 if given.itemsize == 2 else epsilons  # half floats are computed in float32
    for x, exact in zip(found, expected, strict=True):
        scale = np.abs(exact).max(initial=least, where=np.isfinite(exact))
        assert_close(x, exact, given.dtype.name, epsilons, scale)


def total(x, axis=-1):
    return x.sum(axis, keepdims=True)


def log_softmax(g, x, axis=-1):
    gaps = x - x.max(axis, keepdims=True, initial=-INF)
    y = gaps - np.log(total(np.exp(gaps), axis))
    return y, g - np.exp(y) * total(g, axis)


def softmax(g, x, axis=-1):
    y = np.exp(log_softmax(g, x, axis)[0])
    return y, y * (g - total(g * y, axis))


def normalised(g, x, weight, eps, centred=True, axes=-1):
    def mean(y):
        return y.mean(axes, keepdims=True)

    gaps = x - mean(x) * centred
    gaps = gaps - mean(gaps) * centred
    factor = (mean(gaps**2) + eps) ** -0.5
    unit, g = gaps * factor, g * weight
    return unit, (g - mean(g) * centred - unit * mean(g * unit)) * factor


def layer_norm(g, x, weight, bias, eps=1e-5):
    unit, of_x = normalised(g, x, weight, eps)
    return unit * weight + bias, of_x, (g * unit).sum(0), g.sum(0)


def rms_norm(g, x, weight, eps=1e-5):
    unit, of_x = normalised(g, x, weight, eps, False)
    return unit * weight, of_x, (g * unit).sum(0)


SOFTMAXES = [(nn.softmax, softmax), (nn.log_softmax, log_softmax)]
each_softmax = pytest.mark.parametrize(("function", "oracle"), SOFTMAXES, ids=["plain", "log"])


@sampled
@each_softmax
@each_dtype
@pytest.mark.parametrize("length", LENGTHS)
def test_softmax(function, oracle, length, dtype):
    x = sample(dtype, (11, length), (-4, 4))
    x[1, 1::2], x[2], x[3, 0], x[4] = -INF, x[2] + 30000, finfo(dtype).max, finfo(dtype).min
    check(function, oracle, [x])


@sampled
@each_softmax
@pytest.mark.parametrize("layout", LAYOUTS)
def test_softmax_along_any_axis(function, oracle, layout):
    for shape in [(3, 37, 5), (2, 0, 3)]:
        for axis in range(3):
            calls = (functools.partial(each, axis=axis) for each in (function, oracle))
            check(*calls, samples("float32", shape), layout)


@each_softmax
def test_softmax_of_a_row_too_long_for_one_thread(function, oracle):
    check(function, oracle, samples("float32", (1, 2**20 + 1)), least=0)


@sampled
def test_softmax_at_its_limits():
    x = tx.tensor([[-INF, -INF], [0, math.nan], [INF, 0], [0, -40]])
    assert np.isnan(read(x.softmax(-1))[:3]).all() and np.isnan(read(nn.log_softmax(x))[:3]).all()
    assert_close(nn.log_softmax(x)[3], [-math.exp(-40), -40], "float32", 2)
    assert_same(nn.softmax(tx.tensor(3)), np.float32(1))


@sampled
@each_dtype
@pytest.mark.parametrize("length", LENGTHS[1:])
@pytest.mark.parametrize("mean", [0, 1000])
def test_norms(mean, length, dtype):
    x, weight, bias = samples(dtype, (35, length), length, length)
    x, layout = (x.astype(float) * 4 + mean).astype(dtype), LAYOUTS[length % 4]
    check(nn.layer_norm, layer_norm, [x, weight, bias], layout)
    check(functools.partial(nn.rms_norm, eps=1e-5), rms_norm, [x, weight], layout)


@sampled
@pytest.mark.parametrize("size", [1e-40, 1e-25, 1e25, 1e38])
def test_norms_where_squares_leave_the_range(size):
    x = (sample("float64", (3, 37), (1, 3)) * size).astype("float32")
    for function, centred in ((nn.layer_norm, True), (nn.rms_norm, False)):
        exact, _ = normalised(x, x.astype(float), 1, 0, centred)
        assert_close(function(make(x), eps=0), exact, "float32", 4, 1)


@sampled
@pytest.mark.parametrize("value", [0, 0.1, 1e7 + 1, 3e38])
def test_layer_norm_of_a_constant_is_the_bias(value):
    assert_close(nn.layer_norm(tx.full((2, 37), value)), np.zeros((2, 37)), "float32", 1, 1)


def test_norms_without_weights_and_of_nothing():
    x, eps = samples("float32", (2, 19, 9), domain=(-1e-3, 1e-3)), finfo("float32").eps
    check(nn.layer_norm, lambda g, x: normalised(g, x, 1, 1e-5), x)
    check(nn.rms_norm, lambda g, x: normalised(g, x, 1, float(eps), False), x)
    check(nn.layer_norm, layer_norm, samples("float32", (0, 3), 3, 3))
    assert nn.rms_norm(tx.ones((3, 0))).shape == (3, 0)


@sampled
@each_dtype
@pytest.mark.parametrize("plane", [1, 15, 37, 1100])
@pytest.mark.parametrize("training", [False, True])
def test_batch_norm(training, plane, dtype):
    x, weight, bias = samples(dtype, (5, 3, plane), 3, 3)
    x, axes = (x.astype(float) * 4 + 500).astype(dtype), (0, 2)
    before = np.array([[498, 500, 504], [20, 9, 30]], "float32")
    running = make(before)

    def oracle(g, x, weight, bias):
        weight, (mean, variance) = weight[:, None], before.astype(float)[..., None]
        factor = (variance + 1e-5) ** -0.5
        unit, of_x = (x - mean) * factor, g * weight * factor
        if training:
            unit, of_x = normalised(g, x, weight, 1e-5, True, axes)
        return unit * weight + bias[:, None], of_x, (g * unit).sum(axes), g.sum(axes)

    def function(x, weight, bias):
        return nn.batch_norm(x, *running, weight, bias, training, 0.25)

    check(function, oracle, [x, weight, bias], LAYOUTS[plane % 4])
    own = np.array([x.astype(float).mean(axes), x.astype(float).var(axes, ddof=1)])
    assert_close(running, before + (own - before) * 0.25 * training, "float32", 2)


def cross_entropy(g, x, *, target, reduction, weight=1.0, label_smoothing=0):
    """The classes are on the last axis, and 3 is ignored."""
    if target.dtype.kind == "f":
        shares, counted, count = target, 1, len(x)
    else:
        counted = (target != 3)[:, None]
        shares = (target[:, None] == np.arange(x.shape[1])) * counted
        count = (shares * weight).sum()
    shares = (shares * (1 - label_smoothing) + label_smoothing / x.shape[1]) * weight * counted
    shares = shares / count if reduction == "mean" else shares
    logs, of_x = log_softmax(-shares * g[..., None], x)
    losses = -np.where(shares, shares * logs, 0).sum(1)
    return losses if reduction == "none" else losses.sum(), of_x


def check_cross_entropy(x, layout="contiguous", **options):
    given = {k: make(v) if isinstance(v, np.ndarray) else v for k, v in options.items()}
    function = functools.partial(nn.cross_entropy, ignore_index=3, **given)
    check(function, functools.partial(cross_entropy, **options), [x], layout, least=1 / len(x))


@sampled
@each_dtype
@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_cross_entropy(reduction, length, dtype):
    x, target = sample(dtype, (11, length), (-4, 4)), sample("int32", 11, (0, length - 1))
    x[1, 1:], x[2], target[:2] = -INF, x[2] + 30000, (3, 0)
    check_cross_entropy(x, LAYOUTS[length % 4], target=target, reduction=reduction)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("reduction", ["mean", "none"])
@pytest.mark.parametrize("label_smoothing", [0, 0.25])
@pytest.mark.parametrize("weight", [{}, {"weight": np.float32([2, 0, 0.5, 1, 3])}])
def test_cross_entropy_with_options(weight, label_smoothing, reduction, dtype):
    options = weight | {"label_smoothing": label_smoothing, "reduction": reduction}
    for target in (np.arange(11) % 5, sample("float64", (11, 5), (0, 0.4))):
        check_cross_entropy(sample(dtype, (11, 5)), target=target, **options)


def test_cross_entropy_takes_classes_on_axis_1():
    x, target = sample("float64", (2, 5, 3, 4)), sample("int64", (2, 3, 4), (0, 4))
    exact = -np.take_along_axis(log_softmax(x, x, 1)[0], target[:, None], 1)[:, 0]
    assert_close(nn.cross_entropy(x, target, reduction="none"), exact, "float64", 8, 9)
    assert_close(nn.cross_entropy(x[0, :, 0, 0], target[0, 0, 0]), exact[0, 0, 0], "float64", 8, 9)


@pytest.mark.parametrize("options", [{}, {"weight": [1.0, 2.0]}, {"label_smoothing": 0.5}])
def test_what_cross_entropy_ignores_has_no_gradient(options):
    x = np.float32([[math.nan, INF], [0, 1]])
    for target in ([-100, 1], [-100, -100]):
        loss = functools.partial(nn.cross_entropy, target=target, **options)
        _, (value, of_x) = outcome(loss, [x])
        assert math.isnan(value) == (target[1] < 0)
        assert_same(of_x[: 1 + (target[1] < 0)].abs().sum(), np.float32(0))
    assert nn.cross_entropy(tx.zeros((0, 2)), [], reduction="sum", **options).item() == 0


@pytest.mark.each_device(share=0.2)
@pytest.mark.parametrize("options", [{}, {"weight": [1.0] * 5}, {"label_smoothing": 0.5}])
@pytest.mark.parametrize("wrong", [-1, 5, 2**40])
def test_a_class_out_of_range(wrong, options):
    with pytest.raises(IndexError, match=f"the class {wrong} is out of range for 5"):
        nn.cross_entropy(tx.zeros((3, 5)), tx.tensor([0, wrong, -100]), **options)


@sampled
@each_dtype
def test_linear_and_embedding(dtype):
    def linear(g, x, weight, bias):
        return x @ weight.T + bias, g @ weight, np.einsum("abo,abi->oi", g, x), g.sum((0, 1))

    def embedding(g, weight):
        return weight[indices], np.einsum("abr,abf->rf", np.eye(7)[indices], g) * (
            weight[:, :1] != 9
        )

    check(nn.linear, linear, samples(dtype, (2, 9, 35), (19, 35), 19), "transposed")
    indices, table = sample("int64", (3, 5), (0, 6)), sample(dtype, (7, 33), (-2, 2))
    table[5] = 9
    check(lambda weight: nn.embedding(make(indices), weight, padding_idx=-2), embedding, [table])


def test_embedding_counts_more_uses_than_a_half_float_holds():
    weight = tx.ones((2, 1), dtype="float16", requires_grad=True)
    rows = nn.embedding([0] * 2**16 + [1], weight, scale_grad_by_freq=True)
    rows.backward(rows.detach())
    assert weight.grad.tolist() == [[1], [1]]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


ACTIVATIONS = {
    "relu": (nn.relu, lambda x: (np.maximum(x, 0), x > 0)),
    "leaky_relu": (
        lambda x: nn.leaky_relu(x, 0.25),
        lambda x: (np.maximum(x, x / 4), np.where(x > 0, 1, 0.25)),
    ),
    "elu": (
        lambda x: nn.elu(x, 2),
        lambda x: np.where(x > 0, [x, x**0], [2 * np.expm1(x), 2 * np.exp(x)]),
    ),
    "softplus": (
        lambda x: nn.softplus(x, 2, 40),
        lambda x: (np.logaddexp(0, 2 * x) / 2, sigmoid(2 * x)),
    ),
}


@sampled
@each_dtype
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations(name, dtype):
    function, oracle = ACTIVATIONS[name]
    x = np.array([*np.linspace(-30, 30, 241), -1e-3, -1e4, 1e4, -INF, INF]).astype(dtype)
    given, (y, of_x) = outcome(function, [x])
    exact, slope = oracle(x.astype(float))
    assert_close(y, exact, dtype, 4)
    assert_close(of_x, slope * given.astype(float), dtype, 4)


def tanh_argument(x):
    return mpmath.sqrt(8 / mpmath.pi) * (x + mpmath.mpf("0.044715") * x**3)


GATES = {  # the function, what it multiplies x by, its bound in ULP, and where that underflows
    "gelu": (nn.gelu, mpmath.ncdf, lambda x: 6, (13, 37)),
    "tanh": (
        lambda x: nn.gelu(x, "tanh"),
        lambda x: mpmath.sigmoid(tanh_argument(x)),
        lambda x: 4 + 2.5 * max(-tanh_argument(x), 0),
        (9.9, 21),
    ),
    "silu": (nn.silu, mpmath.sigmoid, lambda x: 3, (87, 708)),
}
SLOPE_BOUND = 2  # epsilons


def gate_errors(name, dtype, count):
    """Return points, the values' errors in ULP, and the slopes' absolute errors in epsilons."""
    function, gate, _, ends = GATES[name]
    end, info = ends[dtype == "float64"], finfo(dtype)
    x = np.concatenate([sample(dtype, count, (-size, size)) for size in (1e-3, 1, 5, end)])
    tensor, errors = make(x).requires_grad_(), []
    (y := function(tensor)).backward(make(np.ones_like(x)))
    with mpmath.workprec(160):
        for row in zip(x, read(y.detach()), read(tensor.grad), strict=True):
            point, value, slope = (mpmath.mpf(float(each)) for each in row)
            exact, nearby = (each * gate(each) for each in (point, point + 2**-70))
            unit = 2 ** (math.frexp(max(abs(exact), float(info.tiny)))[1] - 1)
            errors.append([abs(value - exact) / unit, abs(slope - (nearby - exact) * 2**70)])
    return x.astype(float), *(np.array(errors, float).T / float(info.eps))


@sampled
@each_dtype
@pytest.mark.parametrize("name", GATES)
def test_gates_are_accurate(name, dtype):
    function, _, bound, _ = GATES[name]
    x, of_values, of_slopes = gate_errors(name, dtype, 60)
    half = finfo(dtype).bits == 16
    assert (of_values <= (0.51 if half else np.array([float(bound(each)) for each in x]))).all()
    assert of_slopes.max() <= (0.51 if half else SLOPE_BOUND)
    most = float(finfo(dtype).max)
    limits = np.array([-INF, -most, 0, most, INF, math.nan]).astype(dtype)
    given, (y, of_x) = outcome(function, [limits])
    assert_same(y, np.array([0, 0, 0, most, INF, math.nan]).astype(dtype), signed_zeros=False)
    assert_close(of_x, given.astype(float) * [0, 0, 0.5, 1, 1, math.nan], dtype, 4)


THREADED = {
    "softmax": (nn.softmax, [(301, 517)]),
    "layer_norm": (nn.layer_norm, [(301, 517), 517, 517]),
    "batch_norm": (lambda x: nn.batch_norm(x, training=True), [(9, 17, 1031)]),
    "cross_entropy": (lambda x: nn.cross_entropy(x, tx.arange(301)), [(301, 517)]),
    "attention": (nn.scaled_dot_product_attention, [(1, 4, 150, 32), *[(1, 2, 150, 32)] * 2]),
    "conv2d": (lambda *x: nn.conv2d(*x, stride=2), [(3, 16, 41, 41), (20, 16, 3, 3), 20]),
    "max_pool2d": (lambda x: nn.max_pool2d(x, 3, 2), [(3, 16, 61, 61)]),
    "avg_pool2d": (lambda x: nn.avg_pool2d(x, 3, 2), [(3, 16, 61, 61)]),
}


@pytest.mark.usefixtures("restore_threads")
@pytest.mark.parametrize("name", THREADED)
def test_the_bits_are_the_same_at_any_thread_count(name):
    (function, shapes), found = THREADED[name], []
    for threads in (1, 2, 5):
        tx.set_num_threads(threads)
        found.append([read(x).tobytes() for x in outcome(function, samples("float32", *shapes))[1]])
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("layer_norm", [(2, 3), 2], {}),
        ("layer_norm", [(2, 3), 3, (1, 3)], {}),
        ("rms_norm", [()], {}),
        ("rms_norm", [3], {"eps": -1}),
        ("batch_norm", [(2, 3)], {}),
        ("batch_norm", [(2, 3), 2, 2], {}),
        ("batch_norm", [(1, 3)], {"training": True}),
        ("gelu", [3], {"approximate": "fast"}),
        ("linear", [(2, 3), (3, 4)], {}),
        ("linear", [(2, 3), (4, 3), 3], {}),
        ("cross_entropy", [(2, 3)], {"target": [0, 1, 2]}),
        ("cross_entropy", [(2, 3), 2], {}),
        ("cross_entropy", [(2, 0), (2, 0)], {}),
        ("cross_entropy", [(2, 3), (2, 3), 2], {}),
        ("cross_entropy", [(2, 3), (2, 3)], {"reduction": "max"}),
        ("scaled_dot_product_attention", [(2, 3), (2, 4), (2, 4)], {}),
        ("scaled_dot_product_attention", [(2, 3), (2, 3), (4, 3)], {}),
        ("scaled_dot_product_attention", [(3, 2, 4), (2, 2, 4), (2, 2, 4)], {}),
        ("scaled_dot_product_attention", [(2, 3), (4, 3), (4, 3), (4, 2)], {}),
        ("conv2d", [(1, 3, 5, 5), (4, 2, 3, 3)], {}),
        ("conv2d", [(1, 4, 5, 5), (3, 2, 3, 3)], {"groups": 2}),
        ("conv2d", [(1, 2, 5, 5), (4, 2, 3, 3)], {"dilation": 3}),
        ("conv2d", [(1, 2, 5, 5), (4, 2, 3, 3)], {"stride": 0}),
        ("conv2d", [(1, 2, 5, 5), (4, 2, 3, 3)], {"stride": 2, "padding": "same"}),
        ("max_pool2d", [(5, 5)], {"kernel_size": 2}),
        ("avg_pool2d", [(1, 5, 5)], {"kernel_size": 2, "padding": 2}),
    ],
)
def test_refusals(name, shapes, options):
    with pytest.raises(ValueError, match=f"^{name}: "):
        getattr(nn, name)(*map(tx.ones, shapes), **options)


@pytest.mark.parametrize("wrong", [-1, 3])
def test_a_row_out_of_range(wrong):
    with pytest.raises(IndexError, match=f"embedding: {wrong} is out of range"):
        nn.embedding([0, wrong], tx.ones((3, 2)))
