"""Each kind of kernel at sizes with ragged edges: the sample that compute-sanitizer watches."""

import functools

import numpy as np
import pytest
from support import assert_close, assert_same, make, read, sample

import tensorx as tx

pytestmark = pytest.mark.cuda

SHAPES = [(67, 131), (3, 5003), (5003, 3)]


@pytest.fixture(autouse=True)
def _on_the_device():
    with tx.defaults(device="cuda"):
        yield


def whole_numbers(shape, dtype="float32"):
    """Values whose sums are exact in any order."""
    return sample("int8", shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_maps(dtype):
    values = whole_numbers((67, 131), dtype)
    x = make(values)
    for view in (lambda a: a, lambda a: a.reshape((-1,))[1:], lambda a: a[::-1, ::3]):
        assert_same(view(x) + view(x), view(values) + view(values))
    assert_same(x + x[0], values + values[0])


@pytest.mark.parametrize("shape", SHAPES)
def test_transposes(shape):
    values = whole_numbers(shape)
    assert_same(make(values).T.copy(), values.T)


def test_fills_and_ranges():
    assert_same(tx.full(1001, 7, dtype=tx.int8), np.full(1001, 7, "int8"))
    assert_same(tx.arange(1001), np.arange(1001))


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_reductions(shape, axis):
    values = whole_numbers(shape)
    assert_same(tx.sum(make(values), axis), values.sum(axis))
    assert_same(tx.argmax(make(values), axis), values.argmax(axis))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_scans(shape, axis):
    values = whole_numbers(shape)
    assert_same(tx.cumulative_sum(make(values), axis), values.cumsum(axis))


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_sorts_and_searches(shape):
    values = whole_numbers(shape)
    x, order = make(values), values.argsort(kind="stable")
    assert_same(tx.argsort(x), order)
    assert_same(x.topk(5, largest=False).indices, order[:, :5])
    assert_same(tx.isin(x, x[0, :5]), np.isin(values, values[0, :5]))


@pytest.mark.parametrize("count", [7, 4200])
def test_indexing(count):
    values, index = whole_numbers((67, 132)), sample("int64", count, (0, 66))
    x = make(values)
    assert_same(x[make(index[:99])], values[index[:99]])
    assert_same(x[x > 0], values[values > 0])
    assert_same(
        x[:, 0].put(make(index), 1, True),
        values[:, 0] + np.bincount(index, minlength=67).astype("float32"),
    )


@pytest.mark.parametrize("dtype", ["int32", pytest.param("float32", id="cublas")])
def test_matmul(dtype):
    a, b = whole_numbers((2, 37, 45), dtype), whole_numbers((45, 70), dtype)
    assert_same(make(a) @ make(b, "transposed"), a @ b, signed_zeros=False)


def test_draws():
    def draws():
        tx.manual_seed(1)
        return tx.rand(1001), tx.ones(1003)[1:].dropout(0.25)

    with tx.defaults(device="cpu"):
        expected = draws()
    for x, on_cpu in zip(draws(), expected, strict=True):
        assert_same(x, read(on_cpu))


def assert_as_on_the_cpu(function, *shapes, dtype="float32"):
    """The result and the gradients, within a few epsilons of each one's greatest element."""

    def outcome():
        operands = [make(sample(dtype, shape, (-1, 1), i)) for i, shape in enumerate(shapes)]
        result = function(*(x.requires_grad_() for x in operands))
        result.backward(make(sample(dtype, result.shape, seed=9)))
        return result.detach(), *(x.grad for x in operands)

    with tx.defaults(device="cpu"):
        expected = list(map(read, outcome()))
    for x, on_cpu in zip(outcome(), expected, strict=True):
        assert_close(x, on_cpu, dtype, 16 if dtype == "float32" else 2, abs(on_cpu).max())


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_rows(shape):
    assert_as_on_the_cpu(tx.nn.layer_norm, shape, shape[1], shape[1])
    assert_as_on_the_cpu(lambda x: tx.nn.cross_entropy(x, tx.arange(len(x))), shape)


def test_contractions():
    shapes = (2, 37, 45), (2, 45, 70)
    assert_as_on_the_cpu(lambda a, b: tx.tropical("nij,njk->nik", a, b), *shapes)
    # So widely spread that the exponentials cannot be factored into a matrix product.
    assert_as_on_the_cpu(lambda a, b: tx.log_einsum("nij,njk->nik", 512 * a, 512 * b), *shapes)


def test_attention():
    assert_as_on_the_cpu(
        lambda *operands: tx.nn.scaled_dot_product_attention(*operands, is_causal=True),
        *[(2, 67, 19), (1, 71, 19), (1, 71, 70)],
    )


def test_attention_on_the_tensor_cores_and_decoding():
    attend = functools.partial(tx.nn.scaled_dot_product_attention, is_causal=True)
    assert_as_on_the_cpu(attend, (2, 150, 72), (1, 301, 72), (1, 301, 24), dtype="float16")
    q, cache = tx.zeros((2, 1, 24)), whole_numbers((1, 512, 24))
    assert_same(attend(q, make(cache), make(cache)), cache.mean(1, keepdims=True).repeat(2, 0))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_windows(dtype):
    def network(x, filters, depthwise):
        y = tx.nn.conv2d(tx.nn.max_pool2d(x, 3, 2), filters, None, 2, 1)
        return tx.nn.avg_pool2d(tx.nn.conv2d(y, depthwise, padding=1, groups=9), 2)

    assert_as_on_the_cpu(network, (2, 5, 31, 37), (9, 5, 3, 3), (9, 1, 3, 3), dtype=dtype)


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_chains(shape, axis):
    def f(a):
        return (a + a + 1).sum(axis), a - (a * 2).max(axis, keepdims=True)

    values = whole_numbers(shape)
    for found, expected in zip(tx.fuse(f)(make(values)), f(values), strict=True):
        assert_same(found, np.asarray(expected))
