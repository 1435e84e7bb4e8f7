"""NumPy's functions on tensors, against the same call on arrays."""

import itertools
import warnings

import numpy as np
import pytest
from numpy_oracle import own_kernels
from support import DTYPES, read, sample

import tensorx as tx
from tensorx.numpy._elementwise.ufuncs import UFUNCS

NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype != "bfloat16"]

# `a` and `b` are (4, 4), `v` is (4,), `c` is (2, 3, 4), and `p` is positive definite.
CALLS = """
    sum(c); sum(c, 1, keepdims=True); sum(a, axis=(0, 1), dtype="float64"); prod(a, 0)
    nansum(a, 0); nanprod(a, 1); max(a); min(c, (0, 2)); amax(a, 1); amin(a); argmax(c)
    argmin(a, 0, keepdims=True); any(a, 0); all(a); nanmax(a, 0); nanmin(a); nanargmax(a)
    nanargmin(a, 1); mean(a); mean(c, 1, "float64"); nanmean(a, 0); var(a, ddof=1); std(c, 0)
    nanvar(a, 1, correction=1); nanstd(a); cumsum(a); cumprod(a, 1); nancumsum(a, 0)
    nancumprod(v); cumulative_sum(a, axis=1, include_initial=True); cumulative_prod(v)
    count_nonzero(a, axis=0); nonzero(a); where(a); where(a == 0, b, 0.5); where(a, v, [1, 2, 3, 4])
    sort(a, 0); sort(a, None); argsort(a, kind="stable"); searchsorted(np.sort(v), a, "right")
    isin(a, [1, 2, 3]); unique(a); unique_counts(np.sort(v)); unique_inverse(v); unique_all(v)
    sort(np.unique_values(a)); clip(a, 1, 3); clip(a, None, 2.5); clip(a, min=v); round(a)
    around(a); isclose(a, b, atol=2); allclose(a, a); shape(c); ndim(c); size(c); size(c, 1)
    iscomplexobj(a); isrealobj(a); result_type(a, 1.5, "int8"); real(a); imag(a)
    astype(a, "complex128"); copy(a); reshape(c, (6, -1)); ravel(a.T); transpose(c)
    transpose(c, (1, 2, 0)); swapaxes(c, 0, 1); matrix_transpose(c); moveaxis(c, 0, -1)
    expand_dims(a, (0, 2)); squeeze(c[:1, :, :1]); squeeze(c[:1], 0); atleast_1d(v[0])
    atleast_2d(v, a); flip(c, 1); flipud(a); fliplr(a); broadcast_to(v, (3, 4))
    broadcast_arrays(a, v); meshgrid(v, v[:2]); diagonal(c, 1); tril(a, -1); triu(v)
    concatenate([a, b], 1); concatenate([v, [0.5]]); concatenate((a, v), None); stack([a, b], -1)
    hstack([v, 1]); vstack([a, v]); unstack(a); array_split(c, 3, -1); split(a, [1, 3]); split(a, 2)
    take(a, [[0, 5]]); take(c, 1, axis=-1); take_along_axis(a, np.argsort(b.real, kind="stable"), 1)
    roll(a, 1); roll(c, (1, 2), (0, 2)); tile(v, (2, 2)); repeat(a, 2); repeat(a, [1, 0, 2, 1], 0)
    diff(a, 2, 0); pad(a, 1); pad(v, (2, 1), "reflect"); pad(a, ((0, 1), (2, 0)), constant_values=1)
    empty_like(a).shape; zeros_like(a, shape=(2,)); ones_like(a, "int8"); full_like(a, 1)
    dot(a, v); dot(c, np.stack([a, b])); dot(a, 2); inner(a, b); outer(a, [1.0, 2.0])
    tensordot(c, a, 1); tensordot(a, b, ([0], [1])); cross(a[:, :3], v[:3]); trace(c, 1)
    einsum("ij, jk -> ik", a, b); einsum("ii", a); einsum(a, [0, 1], v, [1], [0])
    linalg.cholesky(p); linalg.det(p); linalg.slogdet(p); linalg.inv(p); linalg.solve(p, v)
    linalg.qr(p).R; linalg.svd(a).S; linalg.svd(a, compute_uv=False); linalg.svdvals(a)
    linalg.eigh(p).eigenvalues; linalg.eigvalsh(a, "U"); linalg.eig(p).eigenvalues.sum()
    linalg.eigvals(a).sum(); linalg.pinv(p); linalg.matrix_rank(p); linalg.matrix_power(p, 2)
    linalg.norm(c); linalg.norm(a, 1); linalg.norm(a, np.inf, 0); linalg.norm(c, 2, (2, 0), True)
    linalg.vector_norm(a, axis=0); linalg.matrix_norm(a); linalg.trace(a); linalg.diagonal(c)
    linalg.matrix_transpose(c); linalg.matmul(a, b); linalg.outer(v, v); linalg.vecdot(a, v)
    linalg.tensordot(a, b, axes=1); linalg.cross(v[:3], v[1:]); fft.fft(a); fft.ifft(a, 6, 0)
    fft.rfft(v, norm="ortho"); fft.irfft(a); fft.hfft(v); fft.ihfft(v); fft.fftn(c); fft.ifftn(a)
    fft.rfftn(c); fft.irfftn(c); fft.fft2(c); fft.ifft2(c); fft.rfft2(c); fft.irfft2(c)
    fft.fftshift(c); fft.ifftshift(c, 1); add.reduce(a); multiply.reduce(a, 1, keepdims=True)
    maximum.reduce(a, None); logical_or.reduce(a); add.accumulate(a); subtract.outer(v, a)
    median(c, (0, 2)); quantile(a, 0.25, 1); quantile(c, [0.5, 1], method="lower", keepdims=True)
    quantile(v, [0.25, 0.5]); histogram(a, 3); histogram(a, [-1, 0, 2], weights=b)
    histogram(v, 2, (-3, 3), True); bincount(np.argsort(v.real), v, 6); interp(a, [-1, 0, 1, 2], v)
    convolve(v, a[0, :2], "same"); cov(a, v, ddof=0); corrcoef(p)
    percentile(a, 30); percentile(c, [25, 100], 1, method="nearest"); percentile(v, np.int8(50))
    histogram(a, 3, (np.int8(-2), np.int8(3))); histogram(a, 3, (np.float32(-1.1), 3))
    add(a, b, dtype="complex128"); multiply(a, [0.5]); multiply(np.float64(2), a)
"""
CALLS = [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")]
if np.lib.NumpyVersion(np.__version__) < "2.1.0":
    NEWER = ("cumulative_", "unstack", "clip(a, min=")
    CALLS = [call for call in CALLS if not call.startswith(NEWER)]
# Calls that may be left to NumPy, though the function is one that we have.
HANDED_OVER = [
    "sum(a, where=a != 0)",
    "max(a, initial=5)",
    "round(a, 1)",
    "quantile(a, 1)",
    "quantile(c, np.float16(np.arange(25) / 24), method='inverted_cdf')",
    "percentile(v, 30, method='inverted_cdf', weights=[1, 2, 3, 4])",
    "bincount([], v[:0].real, 2)",
    "interp(v * np.nan, [1], [2])",
    "cov(a, ddof=4)",
    "cov(a[:0], a)",
    "reshape(a, (2, 8), order='F')",
    "unique(a, return_counts=True)",
    "pad(v, 2, 'linear_ramp')",
    "take(v, [9], mode='clip')",
    "floor_divide(a, 0)",
    "linalg.qr(p, 'r')",
]


def operands(dtype):
    a, b, v, c = (
        sample(dtype, shape, (-3, 3), seed)
        for seed, shape in enumerate([(4, 4), (4, 4), 4, (2, 3, 4)])
    )
    return {"a": a, "b": b, "v": v, "c": c, "p": (np.eye(4) * 5 + 1).astype(dtype)}


def evaluate(call, arrays, convert=np.asarray):
    with warnings.catch_warnings(action="ignore"):
        return eval(f"np.{call}", {"np": np} | {k: convert(v) for k, v in arrays.items()})


def assert_alike(actual, expected):
    if isinstance(expected, list | tuple):
        assert isinstance(actual, list if isinstance(expected, list) else tuple)
        assert getattr(actual, "_fields", None) == getattr(expected, "_fields", None)
        for pair in zip(actual, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, np.ndarray | np.generic):
        assert isinstance(actual, tx.Tensor)
        assert (actual.dtype.name, actual.shape) == (expected.dtype.name, expected.shape)
        if expected.dtype.kind in "fc":
            tolerance = 32 * np.finfo(expected.dtype).eps
            scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
            np.testing.assert_allclose(read(actual.detach()), expected, 0, tolerance * scale)
        else:
            np.testing.assert_array_equal(read(actual.detach()), expected)
    else:
        assert actual == expected


def compare(call, arrays, convert=tx.tensor):
    try:
        expected = evaluate(call, arrays)
    except (TypeError, ValueError, OverflowError, AttributeError):
        return False
    assert_alike(evaluate(call, arrays, convert), expected)
    with own_kernels():
        assert_alike(evaluate(call, arrays, convert), expected)
    return True


@pytest.mark.parametrize("call", CALLS + HANDED_OVER)
def test_values_and_dtypes_are_numpys(call):
    dtypes = ("bool", "int8", "uint16", "int64", "float32", "float64", "complex64")
    assert sum(compare(call, operands(dtype)) for dtype in dtypes) >= 2


@pytest.mark.each_device(share=0.05)
@pytest.mark.parametrize("call", [call for call in CALLS if "[0.5]" not in call])
def test_our_kernels_do_the_work(call):
    """NumPy is never given a tensor that requires a gradient."""
    assert compare(call, operands("float64"), lambda x: tx.tensor(x, requires_grad=True))


@pytest.mark.parametrize(
    "ufunc", [each.theirs for each in UFUNCS], ids=lambda ufunc: ufunc.__name__
)
def test_ufuncs_on_every_pair_of_dtypes(ufunc):
    call, compared = f"{ufunc.__name__}({', '.join('ab'[: ufunc.nin])})", 0
    for dtypes in itertools.product(NUMPY_DTYPES, repeat=ufunc.nin):
        arrays = [sample(dtype, (3, 3), (0.2, 3), seed) for seed, dtype in enumerate(dtypes)]
        compared += compare(call, dict(zip("ab", arrays, strict=False)))
    for dtype, number in itertools.product(NUMPY_DTYPES, ("True", "2", "1.5", "1j")):
        if ufunc.nin == 2:
            a = {"a": sample(dtype, (3, 3), (1, 3))}
            compare(f"{ufunc.__name__}(a, {number})", a)
            compare(f"{ufunc.__name__}({number}, a)", a)
    assert compared >= 8


@pytest.mark.parametrize(
    "call",
    ["spacing(a)", "array2string(a)", "unpackbits(np.packbits(a > 0))", "packbits(a > 0)"],
)
def test_what_we_lack_works_on_converted_arrays(call):
    actual, expected = (evaluate(call, operands("float64"), f) for f in (tx.tensor, np.asarray))
    assert type(actual) is type(expected)
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("max(a[:0])", ValueError),
        ("add(a, c)", ValueError),
        ("linalg.inv(a * 0)", np.linalg.LinAlgError),
    ],
)
def test_errors_are_numpys(call, error):
    messages = []
    for convert in (tx.tensor, np.asarray):
        with pytest.raises(error) as raised:
            evaluate(call, operands("float64"), convert)
        messages.append(str(raised.value))
    assert messages[0] == messages[1]


def test_out():
    x, out, array = tx.tensor([1.0, 4.0]), tx.zeros(2), np.ones(2)
    assert np.sqrt(x, out=out) is out and out.tolist() == [1, 2]
    assert np.add(x, 1, out=out, where=x > 2) is out and out.tolist() == [1, 5]
    assert np.cumsum(x, out=out) is out and out.tolist() == [1, 5]
    assert np.cumsum(x * 2, 0, None, out) is out and out.tolist() == [2, 10]
    assert np.modf(x / 2, out=(out, None))[0] is out and out.tolist() == [0.5, 0]
    before = array
    array += x
    assert array is before and array.tolist() == [2, 5]


@pytest.mark.parametrize(
    "write",
    [
        "np.deg2rad(c, out=c)",
        "np.spacing(c, out=c)",
        "np.copyto(c, 5)",
        "np.add.at(c, [0], 1)",
        "np.cumsum(c, 0, None, c)",
    ],
)
def test_numpy_cannot_change_a_saved_tensor_unnoticed(write):
    x, c = tx.ones(2, requires_grad=True), tx.ones(2)
    loss = (x * c).sum()
    eval(write, {"np": np, "c": c})
    with pytest.raises(RuntimeError, match="changed"):
        loss.backward()


def test_like():
    x = tx.ones(2, requires_grad=True)
    assert_alike(np.arange(3, like=x), np.arange(3))
    assert_alike(np.zeros((2, 1), like=x), np.zeros((2, 1)))
    assert_alike(np.array([0.5], like=x), np.array([0.5]))
    assert np.asarray(x, like=x) is x


def test_gradients_flow_through_what_we_have():
    x = tx.tensor([0.5, 1.5], dtype="float64", requires_grad=True)
    np.sum(np.array([2.0, 3.0]) * np.sin(np.concatenate([x[:1], x[1:]]))).backward()
    np.testing.assert_allclose(x.grad, [2, 3] * np.cos([0.5, 1.5]))


@pytest.mark.parametrize(
    "use",
    [
        "np.asarray(x)",
        "np.array([x, x])",
        "np.array2string(x)",
        "np.spacing(x)",
        "np.percentile(x, 30, method='inverted_cdf', weights=[1, 2])",
        "np.pad(x, 1, lambda *_: None)",
        "np.spacing([x[0], 1])",
        "np.ones(2).__iadd__(x)",
        "np.ones(2).__setitem__(slice(None), x)",
        "np.ma.ones(2) + x",
        "np.from_dlpack(x)",
        "memoryview(x)",
    ],
)
def test_the_graph_is_never_lost_silently(use):
    with pytest.raises((RuntimeError, BufferError), match="detach"):
        eval(use, {"np": np, "x": tx.ones(2, requires_grad=True) * 2})


def test_our_error_stands_where_numpy_would_lose_something():
    with pytest.raises(ValueError, match="rows"):
        np.add(tx.ones(2, names=("rows",)), tx.ones(2, names=("columns",)))
    with pytest.raises(ValueError, match=r"\(3,\)"):
        np.ones(3) + tx.ones(2, requires_grad=True)


def test_names_and_bfloat16_follow_our_rules():
    x = tx.ones((2, 3), dtype="bfloat16", names=("a", "b"))
    result = np.sum(np.exp(x) * 2, "a")
    assert (result.dtype, result.names) == (tx.bfloat16, ("b",))


def test_fuse_follows_numpys_functions():
    fused = tx.fuse(lambda x: np.mean(np.sqrt(x) * np.float32(2)))
    for values in ([1, 4], [9, 16]):
        assert_alike(fused(tx.tensor(values)), np.mean(np.sqrt(values) * 2))


@pytest.mark.cuda
def test_cuda_data_does_not_move_unasked():
    x = tx.ones(3)
    assert np.zeros_like(x, shape=2).device == np.ones(2, like=x).device == x.device
    assert np.spacing(x).device == x.device  # CuPy's
    with pytest.raises(TypeError, match=r'numpy.add.*to\("cpu"\)'):
        np.add(x, 1, out=np.ones(3))


def test_a_mask_is_kept():
    masked, x = np.ma.array([1.0, 2.0], mask=[True, False]), tx.ones(2)
    assert np.add(x, masked).mask.tolist() == [True, False]


def test_other_array_types_get_their_turn():
    class Other:
        def __array_ufunc__(self, *_arguments, **_options):
            return "theirs"

        __array_function__ = __array_ufunc__

    assert np.add(tx.ones(2), Other()) == np.concatenate([tx.ones(2), Other()]) == "theirs"
