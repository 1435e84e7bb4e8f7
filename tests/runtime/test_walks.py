"""The back ends' walks, on sizes and strides that reach every kind of tile and its edges."""

import math

import numpy as np
import pytest
from devices import some
from support import mirror, read

import tensorx as tx

pytestmark = pytest.mark.each_device

SIZES = [1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 31, 33, 63, 64, 65, 100, 129, 256, 511, 1025, 4099, 40001]
DTYPES = [
    *("bool", "int8", "uint16", "int32", "int64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
]


def place(view):
    return mirror(view)[0]


def random_shape(rng, most, ranks=(1, 2, 2, 3, 3, 4)):
    while True:
        shape = tuple(int(size) for size in rng.choice(SIZES, rng.choice(ranks)))
        if math.prod(shape) <= most:
            return shape


def small_integers(rng, shape, dtype):
    """Values whose sums and products are exact, so that any order gives the same result."""
    values = rng.integers(0 if dtype[0] in "bu" else -3, 2 if dtype == "bool" else 4, shape)
    if dtype.startswith("complex"):
        values = values + 1j * rng.integers(-3, 4, shape)
    return values.astype(dtype)


def strided(rng, shape, dtype, writable=False):
    """An array of that shape whose axes are permuted, stepped, reversed, cropped or repeated."""
    plain = rng.random() < 0.3
    order = np.arange(len(shape)) if plain or rng.random() < 0.4 else rng.permutation(len(shape))
    steps = [1 if plain else rng.choice([1, 1, 1, 1, 1, -1, 2, 3, 0]) for _ in shape]
    steps = [step or 1 for step in steps] if writable else steps
    room = [
        size * abs(step) + (0 if plain else rng.choice([0, 0, 1, 5])) or 1
        for size, step in zip(shape, steps, strict=True)
    ]
    array = small_integers(rng, [room[axis] for axis in order], dtype).transpose(np.argsort(order))
    array = array[tuple(slice(None, None, step) if step else slice(1) for step in steps)]
    array = array[tuple(slice(size) for size in shape)]
    return array if writable else np.broadcast_to(array, shape)


def same(result, expected):
    np.testing.assert_array_equal(read(result), expected, strict=True)


@pytest.mark.parametrize("seed", range(300))
@pytest.mark.each_device(share=0.25)
def test_elementwise(seed):
    rng = np.random.default_rng(seed)
    shape, dtype = random_shape(rng, 100_000), str(rng.choice(some(DTYPES, 3)))
    other = str(rng.choice([dtype, dtype, "bool"]))
    a, b, out = (
        strided(rng, shape, dtype),
        strided(rng, shape, other),
        strided(rng, shape, dtype, True),
    )
    x, y = place(a), place(b)
    same(x * y, a * b)
    same(x.copy(), a)
    same(x.astype(tx.complex128), a.astype("complex128"))
    same(tx.where(x == y, x, y), np.where(a == b, a, b))

    expected = out.base.copy()
    offset = out.ctypes.data - out.base.ctypes.data
    np.ndarray(shape, dtype, expected, offset, out.strides)[...] = a + b
    target, whole = mirror(out)
    tx.add(x, y, out=target)
    same(whole, expected.ravel())  # and nothing around it has changed
    target[...] = y
    same(target, b.astype(dtype))


@pytest.mark.parametrize("offset", [0, 1, 5])
@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "complex128"])
@pytest.mark.cpu_only
def test_streamed_output(dtype, offset):
    count = (40 << 20) // np.dtype(dtype).itemsize + 3
    a = np.resize(np.arange(61).astype(dtype), count)
    out = tx.zeros(count + offset + 1, dtype=dtype)
    tx.add(tx.asarray(a), 1, out=out[offset:-1])
    assert np.array_equal(
        out.numpy()[offset:-1].view("uint8"), np.resize(a[:61] + 1, count).view("uint8")
    )
    assert not out[:offset].any() and not out[-1]


@pytest.mark.parametrize("seed", range(400))
@pytest.mark.each_device(share=0.15)
def test_reductions(seed):
    rng = np.random.default_rng(seed)
    shape, dtype = random_shape(rng, 200_000), str(rng.choice(some(DTYPES, 3)))
    a = strided(rng, shape, dtype)
    axes = tuple(axis for axis in range(a.ndim) if rng.random() < 0.5)
    x, wide = place(a), a.astype("complex128" if a.dtype.kind == "c" else "float64")
    total = read(tx.sum(x, axes))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(total, wide.sum(axes).astype(total.dtype))
    same(tx.count_nonzero(x, axes), np.asarray(np.count_nonzero(a, axes)))
    same(tx.all(x, axes), a.all(axes))
    for result, expected in [
        (tx.var(x, axes), wide.var(axes)),
        *((tx.norm(x, p, axes), (abs(wide) ** p).sum(axes) ** (1 / p)) for p in (2, 3, 2.5)),
    ]:
        np.testing.assert_allclose(
            read(result), expected, rtol=max(1e-11, 2 * tx.finfo(result).eps)
        )
    b = strided(rng, shape, "bool")
    assert tx.dist(x, place(b), 4).item() == pytest.approx(
        (abs(wide - b) ** 4).sum() ** 0.25, rel=1e-3 if dtype == "float16" else 1e-6
    )
    if a.dtype.kind != "c":
        same(tx.min(x, axes), a.min(axes))
        kept = [axis for axis in range(a.ndim) if axis not in axes]
        lines = a.transpose(*kept, *axes).reshape(*total.shape, -1)
        same(tx.argmax(x, axes), np.asarray(lines.argmax(-1)))


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(70_000, 3), (3, 70_000), (700, 300), (300, 5000)])
@pytest.mark.each_device(share=0.25)
def test_a_lone_extreme_is_found_anywhere(shape, dtype):
    rng = np.random.default_rng(0)
    a = np.zeros(shape, dtype)
    for value in (1, 2, np.nan if dtype[0] == "f" else 3):
        a[rng.integers(shape[0], size=40), rng.integers(shape[1], size=40)] = value
        for axis in (None, 0, 1):
            same(tx.argmax(tx.asarray(a), axis), np.asarray(a.argmax(axis)))
            same(tx.argmin(tx.asarray(-a).T, axis), np.asarray((-a).T.argmin(axis)))
            same(tx.max(tx.asarray(a), axis), np.asarray(a.max(axis)))


@pytest.mark.parametrize("seed", range(200))
@pytest.mark.each_device(share=0.25)
def test_running_sums_and_products(seed):
    rng = np.random.default_rng(seed)
    shape, dtype = random_shape(rng, 200_000), str(rng.choice(some(DTYPES, 3)))
    a, axis = strided(rng, shape, dtype), int(rng.integers(len(shape)))
    wide = a.astype("complex128" if a.dtype.kind == "c" else "int64")
    sums = read(tx.cumulative_sum(place(a), axis))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(sums, wide.cumsum(axis).astype(sums.dtype))
    if dtype[0] not in "bu":
        signs = np.where(a.real < 0, -1, 1).astype(dtype)
        products = read(tx.cumulative_prod(tx.asarray(signs), axis))
        np.testing.assert_array_equal(products, signs.cumprod(axis))
        np.testing.assert_array_equal(read(tx.prod(tx.asarray(signs), axis)), signs.prod(axis))


def check_product(rng, left, right, dtype):
    a, b = strided(rng, left, dtype), strided(rng, right, dtype)
    wide = "complex128" if dtype.startswith("complex") else "float64"
    exact = np.ascontiguousarray(a, wide) @ np.ascontiguousarray(b, wide)
    with np.errstate(over="ignore"):
        expected = (exact.astype("int64") if a.dtype.kind in "iu" else exact).astype(a.dtype)
    same(place(a) @ place(b), expected)
    out = strided(rng, expected.shape, dtype, True)
    same(tx.matmul(place(a), place(b), out=place(out)), expected)


@pytest.mark.parametrize("seed", range(400))
@pytest.mark.each_device(share=0.25)
def test_matmul(seed):
    rng = np.random.default_rng(seed)
    while True:
        batch, m, k, n = (int(size) for size in rng.choice(SIZES, 4))
        batch = batch if rng.random() < 0.4 else 1
        if batch * max(m * k, k * n, m * n) <= 200_000 and batch * m * k * n <= 20_000_000:
            break
    left, right = (batch, m, k), (batch, k, n) if rng.random() < 0.6 else (k, n)
    check_product(rng, left, right, str(rng.choice([*DTYPES, "bfloat16", "float32", "float32"])))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "complex64"])
@pytest.mark.parametrize(
    "m, k, n", [(401, 600, 530), (3, 700, 4500), (20, 9000, 30), (1, 300_000, 1)]
)
@pytest.mark.each_device(share=0.4)
def test_matmul_of_several_blocks(m, k, n, dtype):
    check_product(np.random.default_rng(m), (m, k), (k, n), dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.each_device(share=0.2)
def test_stacks_of_small_matrices(dtype):
    rng = np.random.default_rng(0)
    for left, right in [
        ((50, 3, 3), (50, 3, 3)),
        ((5, 1, 2, 12), (7, 12, 1)),
        ((40, 4, 1), (1, 5)),
    ]:
        for _ in range(4):
            check_product(rng, left, right, dtype)


@pytest.mark.parametrize("layout", ["rows", "columns", "narrow", "gapped"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.each_device(share=0.4)
def test_long_sums_stay_accurate(layout, dtype):
    count, tenth = 1 << 19, np.dtype(dtype).type(0.1)
    x, axis = {
        "rows": lambda: (tx.full((2, count), tenth), 1),
        "columns": lambda: (tx.full((count, 16), tenth), 0),
        "narrow": lambda: (tx.full((count, 3), tenth), 0),
        "gapped": lambda: (tx.full((count // 32, 40), tenth)[:, :32], None),
    }[layout]()
    rtol = 4 * tx.finfo(x).eps
    np.testing.assert_allclose(read(x.sum(axis)), float(tenth) * count, rtol=rtol)
    np.testing.assert_allclose(read(x.norm(2, axis)), float(tenth) * math.sqrt(count), rtol=rtol)
    assert not x.var(axis).any()
    if axis is not None:
        last = read(x.cumulative_sum(axis)).take(-1, axis)
        np.testing.assert_allclose(last, float(tenth) * count, rtol=rtol)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_large_mean_costs_the_variance_nothing(axis):
    noise = np.random.default_rng(0).integers(-1000, 1000, (3000, 70)) / 1024
    np.testing.assert_allclose(
        read(tx.var(tx.asarray(noise + 2.0**40), axis)), noise.var(axis), rtol=1e-13
    )


def test_a_product_overflows_only_if_its_result_does():
    factors = np.tile([2.0**900, 2.0**-900], 5000)
    assert tx.prod(tx.asarray(factors)).item() == 1
    assert tx.prod(tx.asarray(np.sort(factors))).item() == 1
    assert tx.prod(tx.asarray(factors[2:-1:2])).item() == math.inf
