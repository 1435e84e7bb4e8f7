"""The sparse layout, against dense NumPy arrays, SciPy and finite differences."""

import base64
import copy
import itertools
import operator
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from devices import some
from support import DTYPES, LAYOUTS, NUMBERS, assert_same, make, promoted, read, sample, widened

import tensorx as tx
from tensorx._ops.sparse import pattern

each_device = pytest.mark.each_device
SHAPES = [(), (7,), (5, 6), (3, 1, 4, 2), (0, 3), (1, 1)]
HUGE = 2**62


def whole(dtype, shape, seed=0):
    """Small whole numbers, with which every order of summing gives the same."""
    values = sample("int64", shape, (0 if dtype[0] == "u" else -3, 3), seed)
    if dtype.startswith("complex"):
        values = values + 1j * sample("int64", shape, (-3, 3), seed + 50)
    return np.asarray(values).astype(dtype)


def holey(dtype, shape, seed=0):
    array = whole(dtype, shape, seed)
    array[sample("bool", shape, seed=seed + 99)] = 0
    return array


def stored(array):
    return make(array).to_sparse()


def assert_equal(x, expected):
    assert_same(x, expected, signed_zeros=False)


def assert_holds(x, expected):
    """Read the entries without `to_dense`, and require that no position is repeated."""
    assert type(x) is tx.SparseTensor
    assert (x.shape, x.dtype.name) == (expected.shape, expected.dtype.name)
    found, places = np.zeros_like(expected), list(map(tuple, read(x.indices).T))
    assert len(set(places)) == len(places) == x.nnz
    for place, value in zip(places, read(x.values), strict=True):
        found[place] = value
    np.testing.assert_array_equal(widened(found), widened(expected))


def entries(x):
    return x.indices.tolist(), x.values.tolist()


@pytest.fixture(params=["kernels", "pieces"])
def kernels_or_pieces(request, monkeypatch):
    """The CPU takes CUDA's route, in small pieces, for more entries than its kernels can number."""
    if request.param == "pieces":
        monkeypatch.setattr(pattern, "INT32_LIMIT", 0)
    monkeypatch.setattr(pattern, "PIECE_BYTES", {"cpu": 0, "cuda": 0})


@each_device
def test_to_sparse_and_back(device):
    for dtype, shape, layout in itertools.product(some(DTYPES), SHAPES, some(LAYOUTS)):
        array = holey(dtype, shape)
        x = make(array, layout).to_sparse()
        assert_same(x.indices, np.argwhere(array).T)
        assert_same(x.values, array[array != 0])
        assert_same(x.to_dense(), array)
        assert (x.ndim, x.size, x.device.type) == (array.ndim, array.size, device)
        assert x.layout is tx.sparse


def test_nan_is_stored_and_each_layout_converts_to_itself():
    dense = tx.tensor([-0.0, np.nan, 0, np.inf])
    x = dense.to_sparse()
    assert x.indices.tolist() == [[1, 3]]
    assert x.to_sparse() is x
    assert dense.to_dense() is dense
    assert tx.ones((1,) * 32).to_sparse().to_dense().shape == (1,) * 32


@each_device
def test_the_constructor_sorts_and_sums():
    for dtype, shape in itertools.product(some(DTYPES), SHAPES[:4]):
        indices = np.array([sample("int64", 20, (0, n - 1), n) for n in shape], "int64")
        indices, values = indices.reshape(len(shape), 20), whole(dtype, 20)
        expected = np.zeros(shape, dtype)
        for place, value in zip(indices.T, values, strict=True):
            expected[tuple(place)] += value
        x = tx.SparseTensor(indices, make(values), shape)
        assert_holds(x, expected)
        assert read(x.indices).T.tolist() == sorted(read(x.indices).T.tolist())


def test_the_constructor_copies_and_indices_are_read_only():
    indices, values = np.array([[0, 1], [1, 2]]), tx.ones(2)
    x = tx.SparseTensor(indices, values, (2, 3))
    indices[...], values[...] = 0, 5
    x.values *= 2
    assert entries(x) == ([[0, 1], [1, 2]], [2, 2])
    assert entries(tx.SparseTensor(x.to_dense().nonzero(), [1, 2], (2, 3)))[0] == [[0, 1], [1, 2]]
    assert tx.SparseTensor([[], []], [], (2, 3), dtype="int8").dtype is tx.int8
    for view in (x, x.T, tx.ones((1, 2, 3)).to_sparse().mT):
        with pytest.raises(ValueError, match="read-only"):
            view.indices[0, 0] = 9
    with pytest.raises(AttributeError, match="with_values"):
        x.values = values
    x.values.mean_()
    with pytest.raises(ValueError, match="2 entries now have the shape"):
        x.to_dense()


@pytest.mark.parametrize(
    ("indices", "values", "shape", "error", "message"),
    [
        ([[0], [3]], [1], (2, 3), IndexError, "3 is out of range for axis 1 of size 3"),
        ([[-1], [0]], [1], (2, 3), IndexError, "-1 is out of range for axis 0"),
        ([[0]], [1], (0,), IndexError, "0 is out of range"),
        ([[2**70]], [1], (2,), IndexError, "out of range"),
        (np.array([[2**64 - 1]], "uint64"), [1], (2,), IndexError, "out of range"),
        ([[0.0]], [1], (2,), TypeError, "must be integers"),
        ([[True]], [1], (2,), TypeError, "must be integers"),
        ([[0, 1]], [1], (2, 3), ValueError, r"indices of the shape \(2, 1\), not \(1, 2\)"),
        ([0], [1], (2,), ValueError, "indices of the shape"),
        ([[0]], [[1]], (2,), ValueError, "must be a vector"),
        ([[0]], [1], (-2,), ValueError, "negative size"),
        ([[0]], [1], (2**63,), ValueError, "each size must be less"),
        ([[0]], [1], None, TypeError, "must be an integer"),
    ],
)
def test_bad_entries(indices, values, shape, error, message):
    with pytest.raises(error, match=f"SparseTensor: .*{message}"):
        tx.SparseTensor(indices, values, shape)


@each_device
def test_shapes_whose_flat_positions_overflow():
    last = HUGE - 1
    indices = [[last, 4, last, 0, last], [1, 0, 0, 0, 1], [last, 5, last, 5, last]]
    x = tx.SparseTensor(indices, [1.0, 2, 3, 4, 5], (HUGE,) * 3)
    assert entries(x) == ([[0, 4, last, last], [0, 0, 0, 1], [5, 5, last, last]], [4, 2, 3, 6])
    assert x.size == HUGE**3
    assert entries(x.sum(0)) == ([[0, 0, 1], [5, last, last]], [6, 3, 6])
    assert (x + x.transpose(0, 2)).values.tolist() == [4, 2, 4, 2, 6, 12]
    assert x.sum().item() == 15
    with pytest.raises(ValueError, match=r"to_dense: .* too large"):
        x.to_dense()


@each_device
def test_eye():
    for dtype, rows, columns in itertools.product(some(DTYPES), (0, 3), (None, 0, 2, 5)):
        for k in (-4, -1, 0, 2, 9):
            x = tx.eye(rows, columns, k=k, dtype=dtype, layout=tx.sparse)
            assert_holds(x, np.eye(rows, columns, k, dtype))


def test_eye_and_zeros_never_densify():
    spec = tx.TensorSpec({"a": HUGE, "b": HUGE}, dtype="float64", layout=tx.sparse)
    for make_zeros in (tx.zeros, tx.empty):
        assert spec.check(make_zeros(spec)).nnz == 0
        assert make_zeros((HUGE,) * 5, layout=tx.sparse).sum().item() == 0
    assert tx.zeros_like(tx.zeros(spec)).spec == tx.zeros(spec).spec
    corner = [[0, 1], [HUGE - 2, HUGE - 1]]
    assert entries(spec.check(tx.eye(spec, k=HUGE - 2))) == (corner, [1, 1])
    assert entries(tx.eye(HUGE, k=2 - HUGE, layout=tx.sparse)) == (corner[::-1], [1, 1])
    assert [tx.eye(HUGE, k=k, layout=tx.sparse).nnz for k in (2**70, -(2**70))] == [0, 0]
    x = tx.arange(1_000_000.0)
    assert_same(tx.eye(1_000_000, layout=tx.sparse) @ x, read(x))
    with pytest.raises(TypeError, match=r"zeros: .*'dtpye'"):
        tx.zeros(3, dtpye="int8", layout=tx.sparse)


def test_other_creation_functions_convert():
    assert_holds(tx.ones((2, 3), layout=tx.sparse), np.ones((2, 3), "float32"))
    assert_holds(tx.full(2, 7, layout=tx.sparse), np.full(2, 7))
    assert entries(tx.arange(3, layout=tx.sparse)) == ([[1, 2]], [1, 2])
    assert entries(tx.tensor([0, 4], layout=tx.sparse)) == ([[1]], [4])
    spec = tx.TensorSpec({"n": 2, "m": 2}, layout=tx.sparse, requires_grad=True)
    made = [make(spec) for make in (tx.ones, tx.zeros, tx.eye, tx.rand)]
    for x in [*made, tx.random.normal(tx.Generator(0), spec)[0]]:
        assert spec.check(x).names == ("n", "m")
        x.sum().backward()
        assert x.values.grad.tolist() == [1] * x.nnz
    with pytest.raises(ValueError, match=r"layout to be tensorx\.sparse"):
        spec.check(tx.ones((2, 2)))


@each_device
def test_transposes():
    array = holey("float32", (2, 3, 4))
    x = stored(array)
    for order in itertools.permutations(range(3)):
        assert_holds(x.permute(*order), array.transpose(order))
        assert_holds(tx.permute_dims(x.mT, order), array.mT.transpose(order))
        assert_same(tx.permute(x, order).to_dense(), array.transpose(order))
    assert_holds(tx.transpose(x, 0, -2), array.swapaxes(0, 1))
    assert_holds(tx.matrix_transpose(x), array.mT)
    assert_holds(stored(array[0]).T, array[0].T)
    assert x.mT.values is x.values


@each_device
def test_scaling():
    for dtype in some(NUMBERS):
        array = holey(dtype, (3, 4, 5))
        x = stored(array)
        assert_holds(-x, -array)
        assert_holds(tx.negative(tx.positive(x)), -array)
        assert_holds(2 * x, array + array)
        for shape in [(), (1, 1), (5,), (4, 1), (3, 1, 5), (3, 4, 5)]:
            factor = whole(dtype, shape, 1)
            assert_holds(x * make(factor), array * factor)
            assert_holds(make(factor) * x, array * factor)
    array, powers = holey("int32", (4, 5)), 2 ** np.arange(5, dtype="float32")
    assert_holds(stored(array) / 4, (array / 4).astype("float32"))
    assert_holds(tx.divide(stored(array), make(powers)), (array / powers).astype("float32"))


def test_what_is_not_stored_stays_zero():
    x = tx.tensor([0, 2.0]).to_sparse()
    assert (x * np.inf).to_dense().tolist() == (x / 0).to_dense().tolist() == [0, np.inf]
    assert (x @ [np.nan, 3]).item() == 6
    assert (x.astype("float64") * [0.1, 0.1]).values.tolist() == [0.2]


@each_device
@pytest.mark.parametrize("operation", [operator.add, operator.sub])
def test_addition(operation):
    dtypes = DTYPES if operation is operator.add else NUMBERS
    for dtype, shape in itertools.product(some(dtypes), SHAPES):
        a, b = holey(dtype, shape), holey(dtype, shape, 1)
        x = stored(a)
        assert_holds(operation(x, stored(b)), np.asarray(operation(a, b)))
        assert_holds(operation(x, x), np.asarray(operation(a, a)))
        for dense in (b, whole(dtype, shape[-1:]), whole(dtype, (2, *shape))):
            assert_equal(operation(x, make(dense)), operation(a, dense))
            assert_equal(operation(make(dense), x), operation(dense, a))


def test_addition_promotes_first():
    a, b = holey("float32", (4, 4)), holey("uint8", (4, 4), 1)
    assert_holds(stored(a) - stored(b), a - b)
    assert_holds(tx.subtract(stored(a), stored(b).T, alpha=100), a - 100 * b.T.astype("float32"))
    x = stored(a)
    assert_holds(x + x.T, a + a.T)
    assert_holds(sum([x, x, x]), 3 * a)
    assert_equal(b + x, b + a)
    assert_equal(tx.add(x, b, alpha=2), a + 2 * b)


def test_adding_into_a_dense_tensor():
    a, b = holey("float32", (4, 5)), whole("float32", (4, 5), 1)
    x, y = stored(a), make(b, "transposed")
    assert y.sub_(x, alpha=2) is y
    assert_equal(y, b - 2 * a)
    assert tx.subtract(x, y, out=y) is y
    assert_equal(y, 3 * a - b)
    assert_equal(tx.ones((2, 4, 5)).add_(x), np.stack([a + 1] * 2))
    counts = tx.ones((4, 5), dtype="int32")
    with pytest.raises(TypeError, match="add"):
        counts.add_(x)
    assert counts.sum().item() == 20


@each_device
def test_sum():
    for dtype, shape in itertools.product(some(DTYPES), [(), (3, 0), (3, 4), (2, 3, 4)]):
        array, ndim = holey(dtype, shape), len(shape)
        choices = [c for n in range(ndim + 1) for c in itertools.combinations(range(-ndim, 0), n)]
        x = stored(array.T).permute(range(ndim)[::-1])
        for axis, keepdims in itertools.product([None, *range(ndim), *choices], (False, True)):
            expected = np.asarray(array.sum(axis, keepdims=keepdims))
            check = assert_holds if array.sum(axis).ndim > 1 else assert_equal
            check(tx.sum(x, axis=axis, keepdims=keepdims), expected)
    assert_same(stored([[0.5, 1.5]]).sum(1, dtype="int32"), np.array([1], "int32"))


# Each pair is tried with the sparse operand on either side.
PRODUCTS = [
    *itertools.product([(12,), (5, 12), (2, 5, 12)], [(12,), (12, 1), (12, 3), (2, 12, 3)]),
    ((2, 1, 3, 4), (3, 4, 2)),
    ((1, 2, 1, 3, 4), (2, 2, 1, 4, 2)),
    ((1, 1), (1, 1)),
    ((0, 4), (4, 2)),
    ((3, 0), (0, 2)),
    ((1, 3, 4), (0, 4, 2)),
]


def check_products(first, second, left, right, layout="contiguous"):
    a, b = holey(first, left), holey(second, right, 1)
    exact = a @ b if first == second == "bool" else np.asarray(widened(a) @ widened(b))
    for found in (stored(a) @ make(b, layout), tx.matmul(make(a, layout), stored(b))):
        assert_equal(found, np.asarray(exact).astype(promoted(first, second)))
        assert found.is_contiguous()


@each_device(share=0.3)
@pytest.mark.parametrize(("left", "right"), PRODUCTS, ids=str)
def test_matmul(left, right):
    for layout in some(LAYOUTS):
        check_products("float32", "float32", left, right, layout)


@each_device
@pytest.mark.usefixtures("kernels_or_pieces")
def test_matmul_in_pieces_and_in_every_dtype():
    pairs = [*zip(DTYPES, DTYPES, strict=True), ("int8", "float32"), ("complex64", "float64")]
    for first, second in some([*pairs, ("bool", "uint8"), ("float16", "int64")]):
        check_products(first, second, (9, 40), (40, 3))
        check_products(first, second, (30, 3), (3,))


def test_transposes_do_not_confuse_their_plans_and_values_may_change():
    array, v = holey("float64", (4, 4, 4)), whole("float64", (4, 4, 2))
    x = stored(array)
    for order in itertools.permutations(range(3)):
        assert_equal(x.permute(order) @ v, array.transpose(order) @ v)
        assert_equal(v.mT @ x.permute(order), v.mT @ array.transpose(order))
    x.values.numpy()[:] *= 2
    assert_equal(x @ v, 2 * array @ v)
    assert_equal(x.with_values(x.values**2) @ v, (2 * array) ** 2 @ v)


@pytest.mark.usefixtures("kernels_or_pieces")
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_long_sums_stay_accurate(dtype):
    large = 2 ** (15 if dtype == "float16" else 28)  # beside which a piece of ones would vanish
    row = np.array([[large, *[0] * 7, *[1] * 4096]], dtype)
    x = tx.SparseTensor([[0] * row.size, range(row.size)], row[0], row.shape)
    expected = np.array([large + 4096], dtype)
    assert_same(x @ tx.ones(row.size, dtype=dtype), expected)
    assert_same(x.sum(1), expected)


@pytest.mark.parametrize("limit", [0, pattern.INT32_LIMIT], ids=["pieces", "kernels"])
def test_products_take_bounded_memory(limit, monkeypatch):
    monkeypatch.setattr(pattern, "INT32_LIMIT", limit)
    size, columns = 500, 512
    rows, others = sample("int64", (2, 40_000), (0, size - 1))
    x = tx.SparseTensor([rows, others], tx.ones(40_000), (size, size), requires_grad=True)
    long_row = tx.ones((1, 40_000), layout=tx.sparse, requires_grad=True)
    dense = tx.ones((size, columns), requires_grad=True)
    repeated = tx.ones(columns).expand(40_000, columns)
    tracemalloc.start()
    try:
        ((x @ dense).sum() + (dense.T @ x).sum() + (long_row @ repeated).sum()).backward()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert dense.nbytes < peak < x.nnz * columns * 4 / 5
    assert set(long_row.values.grad.tolist()) == {columns}


GRADIENTS = {
    "sparse @ dense": lambda x, y: x @ y.T,
    "dense @ sparse": lambda x, y: y.T @ x,
    "vector": lambda x, y: x @ y[0],
    "stack": lambda x, y: y.reshape(3, 4, 3) @ x,
    "scaling": lambda x, y: (-x * y[0] / (y + 20)).to_dense(),
    "addition": lambda x, y: y - (x - y.to_sparse()) + x,
    "in place": lambda x, y: y.copy().add_(x, alpha=2),
    "sum": lambda x, y: x.sum(0) * x.T.sum(0, keepdims=True).T * x.sum(()).sum() * y,
}


@pytest.mark.usefixtures("kernels_or_pieces")
@pytest.mark.parametrize(
    "dtypes", list(itertools.product(["float64", "complex128"], repeat=2))[::3]
)
@pytest.mark.parametrize("name", GRADIENTS)
def test_gradients(name, dtypes):
    indices = [[0] * 10 + [2, 2, 2], [*range(10), 7, 1, 7]]
    values, y = make(sample(dtypes[0], 13)), make(sample(dtypes[1], (3, 12), seed=1))

    def f(values, y):
        return GRADIENTS[name](tx.SparseTensor(indices, values, (3, 12)), y)

    assert tx.autograd.gradcheck(f, [values, y])


def test_second_derivatives_and_mixed_dtypes():
    x = stored(holey("float64", (4, 3)))

    def loss(values, y):
        return (x.with_values(values) @ y).abs().square().sum()

    for first, second in [("float64", "complex128"), ("complex128", "float64")]:
        values, y = make(sample(first, x.nnz)), make(sample(second, (3, 2)))
        assert tx.autograd.gradcheck(loss, [values, y])
        assert tx.autograd.gradcheck(tx.grad(loss, argnums=(0, 1)), [values, y])


@each_device
def test_the_values_are_a_leaf():
    a, b, g = holey("float32", (5, 6)), whole("float32", (6, 3)), whole("float32", (5, 3), 1)
    x, y = stored(a).requires_grad_(), make(b).requires_grad_()
    for count in (1, 2):
        (x @ y).backward(make(g))
        assert_equal(x.values.grad, count * (g @ b.T)[a != 0])
        assert_equal(y.grad, count * a.T @ g)
    assert (x.requires_grad, x.detach().requires_grad) == (True, False)
    result = x @ y
    with tx.no_grad():
        x.values *= 2
    with pytest.raises(RuntimeError, match="changed in place"):
        result.backward(make(g))


def test_names():
    x = tx.ones((2, 3), names=("row", "col")).to_sparse()
    assert x.names == x.to_dense().names == (x * 2).names == ("row", "col")
    assert x.T.names == x.permute("col", 0).names == x.transpose("row", 1).names == ("col", "row")
    assert (x.sum("row").names, x.sum(("col",)).tolist()) == (("col",), [3, 3])
    assert x.sum(keepdims=True).names == x.sum(()).names == x.names
    assert (x @ tx.ones((4, 3, 5), names=("batch", "col", "k"))).names == ("batch", "row", "k")
    assert tx.matmul(tx.ones(2, names="row"), x).names == ("col",)
    bare, column = x.with_names(None), tx.ones(3, names="col")
    assert (bare * column).names == (column - bare).names == (None, "col")
    assert (bare + x).names == tx.ones((2, 3)).add_(x).names == x.names
    assert x.with_values(tx.ones(6, names="entry")).values.names == x.values.names == (None,)
    for operation in (operator.add, operator.mul, operator.matmul):
        with pytest.raises(ValueError, match="meet on one axis"):
            operation(x, tx.ones(3, names="other"))
    with pytest.raises(ValueError, match="sum: no axis is named 'k'"):
        x.sum("k")
    with pytest.raises(ValueError, match="repeated"):
        x @ tx.ones((3, 2), names=(None, "row"))


@each_device
def test_to_and_astype(device):
    array = holey("float32", (3, 4))
    x = stored(array).T
    assert x.to(device) is x.astype("float32", copy=False) is x
    assert_holds(tx.astype(x, "int8"), array.T.astype("int8"))
    moved = x.to("cpu", "float64")
    assert (moved.device, moved.indices.device) == ("cpu", "cpu")
    assert_holds(moved.to(device), array.T.astype("float64"))
    for twin in (x.copy(), x.to(copy=True), copy.copy(x), copy.deepcopy(x)):
        twin.values.fill_(9)
        assert_holds(x, array.T)


@pytest.mark.cuda
def test_devices_do_not_mix():
    x, host = tx.eye(2, layout=tx.sparse), tx.ones((2, 2), device="cpu")
    for operation in (operator.add, operator.mul, operator.matmul):
        with pytest.raises(ValueError, match="cpu"):
            operation(x, host)
    with pytest.raises(ValueError, match="cpu"):
        x + x.to("cpu")
    with pytest.raises(ValueError, match="cpu"):
        tx.SparseTensor(x.indices, host[0], (2, 2))
    assert tx.SparseTensor(x.indices, host[0], (2, 2), device="cpu").indices.device == "cpu"
    with pytest.raises(TypeError, match=r"to_scipy: .*to\('cpu'\)"):
        x.to_scipy()


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_scipy(form, kind):
    for dtype in ("bool", "uint8", "float64", "complex64"):
        array = holey(dtype, (4, 6))
        given = getattr(scipy.sparse, f"{form}_{kind}")(array)
        x = tx.SparseTensor.from_scipy(given)
        assert_holds(x, array)
        assert_holds(tx.tensor(given, layout=tx.sparse), array)
        back = x.T.to_scipy()
        x.values.fill_(1)
        assert (back.format, back.dtype) == ("coo", array.dtype)
        np.testing.assert_array_equal(back.toarray(), array.T)
        np.testing.assert_array_equal(given.toarray(), array)


def test_scipy_edge_cases():
    repeats = scipy.sparse.csr_array(([1.0, 2, 4], [1, 0, 1], [0, 3]), shape=(1, 2**40))
    x = tx.SparseTensor.from_scipy(repeats, dtype="float16", names=("a", "b"))
    assert (entries(x), x.names, repeats.nnz) == (([[0, 0], [0, 1]], [2, 5]), ("a", "b"), 3)
    assert tx.zeros((3, 2**40), layout=tx.sparse).to_scipy().shape == (3, 2**40)
    for shape in [(5,), (2, 3, 4)]:
        array = holey("int32", shape)
        assert_holds(tx.SparseTensor.from_scipy(stored(array).to_scipy()), array)
    with pytest.raises(TypeError, match="SciPy has no sparse float16"):
        x.to_scipy()
    with pytest.raises(RuntimeError, match="detach"):
        x.astype("float32").requires_grad_().to_scipy()
    with pytest.raises(TypeError, match="from_scipy: expected a SciPy sparse array, not list"):
        tx.SparseTensor.from_scipy([[1]])


@each_device
@pytest.mark.parametrize("protocol", [2, 5])
def test_pickle(protocol):
    x = stored(holey("float32", (3, 4))).with_names("a", None).T.requires_grad_()
    twin, values, layout = pickle.loads(pickle.dumps((x, x.values, tx.sparse), protocol))
    assert (entries(twin), twin.spec) == (entries(x), x.spec)
    assert twin.values is values
    assert layout is tx.sparse


STORED_PICKLE = """
gASVwQAAAAAAAACMB3RlbnNvcniUjA9fcmVidWlsZF9zcGFyc2WUk5QoSwFLA0sChpRoAIwPX3JlYnVpbGRfdGVuc29ylJOU
KEsBjAVpbnQ2NJRLAksChpSMA2NwdZRDIAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAEAAAAAAAAAlIlOdJRSlGgFKEsBjAdm
bG9hdDMylEsChZRoCEMIAADAPwAAAMCUiE50lFKUjAFilIwBYZSGlHSUUpRoAIwGc3BhcnNllJOUhpQu
"""


def test_a_stored_pickle_opens():
    x, layout = pickle.loads(base64.b64decode(STORED_PICKLE))
    assert entries(x) == ([[2, 0], [0, 1]], [1.5, -2])
    assert x.spec == tx.TensorSpec(
        {"b": 3, "a": 2}, dtype="float32", device="cpu", layout=layout, requires_grad=True
    )


def test_damaged_and_later_pickles():
    with pytest.raises(ValueError, match="upgrade tensorx"):
        tx._rebuild_sparse(2)
    for indices, message in [([[1, 1]], "repeated"), ([[0, 2]], "out of range")]:
        with pytest.raises((ValueError, IndexError), match=f"pickle: .*{message}"):
            tx._rebuild_sparse(1, (2,), tx.tensor(indices), tx.ones(2), None)


def test_repr():
    assert repr(tx.eye(2, 3, k=1, names=("a", None), layout=tx.sparse)).splitlines() == [
        "SparseTensor(",
        "    indices=tensor([[0, 1],",
        "                    [1, 2]], dtype=int64),",
        "    values=tensor([1., 1.], dtype=float32),",
        "    shape=(2, 3),",
        "    names=('a', None),",
        ")",
    ]
    assert len(repr(tx.eye(100_000, layout=tx.sparse))) < 400


def test_a_scope_releases_only_the_values():
    array = holey("float32", (5, 6))
    outer = stored(array)
    with tx.scope() as scope:
        kept, lost = stored(array).T, stored(array)
        scope.keep(kept.values)
        tx.ones(5) @ outer  # whose plan must outlive the scope
    assert_holds(kept, array.T)
    assert_equal(tx.ones(5) @ outer, array.sum(0))
    assert repr(lost) == "SparseTensor(<released>)"
    with pytest.raises(RuntimeError, match="released"):
        lost.to_dense()


DENSIFYING = [
    *(np.asarray, tx.asarray, tx.tensor, tx.exp, tx.mean, tx.nn.gelu, tx.linalg.inv, bool, list),
    lambda x: tx.tensor([x]),
    lambda x: tx.concat([tx.eye(2), x]),
    lambda x: tx.einsum("ii", x),
    lambda x: x[None],
    lambda x: x + 1,
    lambda x: tx.tensor(1.0) - x,
    lambda x: 1 / x,
    lambda x: x * x,
    lambda x: x == x,
    lambda x: tx.eye(2) != x,
    lambda x: tx.eye(2).mul_(x),
    lambda x: tx.eye(2).fill_(x),
    lambda x: tx.sum(tx.eye(2), x),
]


@pytest.mark.parametrize("function", DENSIFYING)
def test_nothing_densifies_unasked(function):
    with pytest.raises(TypeError, match=r"to_dense\(\)"):
        function(tx.eye(2, layout=tx.sparse))


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x @ tx.ones(2), ValueError, r"matmul: inner sizes differ: \(2, 3\) and \(2,\)"),
        (lambda x: tx.ones(3) @ x, ValueError, r"matmul: inner sizes differ: \(3,\) and \(2, 3\)"),
        (lambda x: x @ 2, ValueError, "matmul: an operand has no dimensions"),
        (lambda x: tx.ones((2, 1, 1)).to_sparse() @ tx.ones((3, 1, 1)), ValueError, "leading"),
        (lambda x: x + x.T, ValueError, "add: sparse tensors do not broadcast"),
        (lambda x: x - tx.ones(2), ValueError, "subtract: .*broadcast"),
        (lambda x: x * tx.ones((2, 2, 3)), ValueError, "multiply: .* does not broadcast"),
        (lambda x: x * "a", TypeError, "multiply sequence"),
        (lambda x: x + None, TypeError, "unsupported operand"),
        (lambda x: np.exp(x), TypeError, "does not support ufuncs"),
        (lambda x: x.astype(bool) - x.astype(bool), TypeError, "subtract: .*bool"),
        (lambda x: tx.add(x, x, alpha=[1, 2]), ValueError, "add: alpha must be one number"),
        (lambda x: tx.add(x, x, out=x.to_dense()), TypeError, "add: the result is sparse"),
        (lambda x: tx.add(x, x, out=x), TypeError, "add: .*out= must be a dense"),
        (lambda x: tx.matmul(x, tx.ones(3), out=tx.ones(2)), TypeError, "matmul: out="),
        (lambda x: tx.negative(x, 1), TypeError, r"negative\(\) takes 1"),
        (lambda x: x.sum(2), ValueError, "sum: axis 2 is out of range"),
        (lambda x: x.permute(0, 0), ValueError, "permute: .* not an order of 2 axes"),
        (lambda x: tx.ones(2).to_sparse().T, ValueError, "T: expected a matrix"),
        (lambda x: x.with_values([1]), ValueError, r"with_values: expected the shape \(2,\)"),
        (lambda x: x.astype(int).requires_grad_(), TypeError, "only floating"),
    ],
)
def test_refusals(function, error, message):
    with pytest.raises(error, match=message):
        function(tx.eye(2, 3, layout=tx.sparse))


def test_operators_in_place_write_to_the_dense_tensor():
    a, x = tx.eye(2, layout=tx.sparse), tx.ones((2, 2))
    view = x[0]
    x += a * 3
    x -= a
    assert view.tolist() == [3, 1]
    with pytest.raises(TypeError, match="in place"):
        x *= a


def test_a_scope_keeps_a_sparse_tensor():
    with tx.scope() as scope:
        a = scope.keep(tx.eye(2, layout=tx.sparse))
        kept = scope.keep({"b": a * 2})
    assert (a + kept["b"]).to_dense().tolist() == [[3, 0], [0, 3]]
