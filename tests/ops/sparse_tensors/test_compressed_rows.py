"""The operations on compressed rows, against SciPy and dense arrays, on awkward patterns."""

import ctypes
import gc
import itertools
import math
import pickle
import weakref

import numpy as np
import pytest
import scipy.sparse
from devices import some
from support import DTYPES, LAYOUTS, assert_same, make, peak_bytes, promoted, read, widened

import tensorx as tx
from tensorx._ops.sparse import compressed

each_device = pytest.mark.each_device
COMPUTED = ("float32", "float64", "complex64", "complex128", "int32", "int64")
HUGE = 2**40


def whole(dtype, shape, seed=0):
    """Small whole numbers, with which every order of summing gives the same."""
    real, imaginary = np.random.default_rng(seed).integers(-2, 3, (2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def with_lengths(lengths, width, dtype, seed):
    rng = np.random.default_rng(seed)
    columns = [np.sort(rng.choice(width, n, replace=False)) for n in lengths]
    arrays = whole(dtype, sum(lengths), seed), np.concatenate(columns), np.cumsum([0, *lengths])
    return scipy.sparse.csr_array(arrays, (len(lengths), width))


def matrix(kind, dtype="float32", seed=0):
    rng = np.random.default_rng(seed)
    if kind == "band":
        diagonals = whole(dtype, (11, 300), seed), np.arange(11) - 4 - 3 * seed
        return scipy.sparse.dia_array(diagonals, (300, 300)).tocsr()
    lengths, width = {
        "short": (rng.poisson(3, 700), 90),
        "every length": (rng.permutation(150), 200),
        "long rows": (rng.permutation([9000, 4096, 4095, 6200, 2100, 0, 0, 1, 33]), 9000),
        "many empty": (rng.permutation([5] * 300 + [0] * 1500), 40),
        "mostly empty": (rng.permutation([7] * 20 + [0] * 3000), 5000),
    }[kind]
    return with_lengths(lengths, width, dtype, seed)


KINDS = ["band", "short", "every length", "long rows", "many empty", "mostly empty"]
each_kind = pytest.mark.parametrize("kind", KINDS)
sparse = tx.SparseTensor.from_scipy


def ones_at(m):
    return scipy.sparse.csr_array((np.ones(m.nnz), m.indices, m.indptr), m.shape)


def assert_equal(x, expected):
    assert_same(x, np.asarray(expected), signed_zeros=False)


def assert_entries(x, expected, stored):
    """Require exactly the positions of `stored`, in row-major order."""
    stored = stored.tocsr().sorted_indices().tocoo()
    assert x.shape == stored.shape
    assert_same(x.indices, np.array(stored.coords, "int64"))
    assert_equal(
        x.values, expected.tocsr().sorted_indices()[stored.coords] if stored.nnz else expected.data
    )


def holey(dtype, shape, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.integers(1, 4, shape) * (rng.random(shape) < 0.4)).astype(dtype)


def assert_holds(x, expected):
    """For an array whose zeros are all absent entries."""
    if not np.ndim(expected):
        return assert_equal(x, expected)
    assert x.shape == expected.shape
    assert_same(x.indices, np.argwhere(expected).T)
    return assert_same(x.values, expected[expected != 0])


@each_kind
@pytest.mark.parametrize("dtype", COMPUTED)
def test_products_with_any_number_of_columns(kind, dtype):
    m = matrix(kind, dtype)
    for a, expected in (sparse(m), m), (sparse(m).T, m.T):
        wide = whole(dtype, (a.shape[1], 150))
        x, exact = make(wide), expected @ wide
        assert_equal(a @ x[:, 0], exact[:, 0])
        assert_equal(x[:, 1].copy() @ a.T, exact[:, 1])
        for sides in (1, 2, 3, 7, 16, 17, 40, 64, 150):
            assert_equal(a @ x[:, :sides], exact[:, :sides])
        assert_equal(x[::-1].copy()[::-1, :5].T @ a.T, exact[:, :5].T)
        assert_equal(a @ x[:, :8:2], exact[:, :8:2])


@pytest.mark.parametrize("dtype", COMPUTED)
@pytest.mark.parametrize("spacing", [1, 3])
def test_wide_bands_times_a_vector(dtype, spacing):
    for width in (9, 27, 150):
        diagonals = whole(dtype, (width, 2500)) + 3, (np.arange(width) - 4) * spacing
        m, x = scipy.sparse.dia_array(diagonals, (2500, 2500)).tocsr(), whole(dtype, 2500)
        a = sparse(m)
        assert_equal(a @ make(x), m @ x)
        assert_equal(make(x) @ a, x @ m)
        if np.dtype(dtype).kind in "fc":  # a strided vector goes through the buffer
            a = a.with_values(a.values / 7)
            x = whole(dtype, (2500, 2), 1) / 3
            x[1000] = np.nan
            found = a @ make(x[:, 0].copy())
            assert_same(found, read(a @ make(x)[:, 0]))
            assert_same(found.isnan(), np.isnan(m @ x[:, 0]))


def test_a_result_larger_than_the_caches():
    m = scipy.sparse.eye_array(40_000, 9, dtype="float32") * 3
    x = whole("float32", (9, 144))
    dense = scipy.sparse.csr_array(m + scipy.sparse.csr_array(holey("float32", m.shape)))
    assert_equal(sparse(dense) @ x, dense @ x)


@each_kind
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_gradients_of_products(kind, dtype):
    m = matrix(kind, dtype)
    for sides, transposed in itertools.product([(), (3,), (16,), (21,), (140,)], (False, True)):
        leaf = sparse(m, requires_grad=True)
        a, expected = (leaf.T, m.T) if transposed else (leaf, m)
        g, x = (whole(dtype, (size, *sides), size) for size in a.shape)
        y = make(x).requires_grad_()
        (a @ y).backward(make(g))
        rows, columns = read(a.indices)
        assert_equal(leaf.values.grad, (g[rows] * x[columns].conj()).reshape(m.nnz, -1).sum(1))
        assert_equal(y.grad, expected.conj().T @ g)


@each_kind
def test_vmap_and_jit(kind):
    m = matrix(kind)
    a, xs, values = sparse(m), whole("float32", (3, m.shape[1], 2)), whole("float32", (3, m.nnz))
    expected = np.stack([m @ x for x in xs])
    for layout in LAYOUTS:
        assert_equal(tx.vmap(lambda x: a @ x)(make(xs, layout)), expected)
        found = tx.vmap(lambda v, x: a.with_values(v) @ x)(make(values, layout), make(xs, layout))
        for v, x, each in zip(values, xs, found, strict=True):
            assert_equal(each, scipy.sparse.csr_array((v, m.indices, m.indptr), m.shape) @ x)
    jitted = tx.jit(
        lambda a, x: (a @ x, a.T @ (a[:5].T @ a[:5].sum(1) @ a.T), (a[:9] @ a.T).sum(1))
    )
    for x, each in zip(xs, expected, strict=True):
        found = jitted(a, make(x))
        assert_equal(found[0], each)
        assert_equal(found[2], (m[:9] @ m.T).sum(1))
    assert jitted._traces == 1


def test_nan_and_explicit_zeros_stay_in_their_rows():
    a = tx.SparseTensor(
        [[0, 1, 2, *[4] * 300], [0, 1, 2, *range(1, 301)]], [0.0] + [1] * 302, (6, 301)
    )
    expected = np.array([np.nan, np.inf, 1, 0, np.inf, 0], "float32")
    for sides in (1, 3, 16, 40):
        x = tx.ones((301, sides))
        x[:2] = np.inf
        assert_equal(a @ x, np.repeat(expected[:, None], sides, 1))
        assert_equal((a @ x.to_sparse()).to_dense(), np.repeat(expected[:, None], sides, 1))
    assert ((a - a[::-1][::-1]).nnz, (a @ (a.T * 0)).nnz) == (a.nnz, 8)
    zero = tx.SparseTensor([range(0, 90, 2)], [-0.0] * 45, (91,))
    assert tx.signbit((zero + tx.SparseTensor([[90]], [-1.0], (91,))).values).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_long_rows_are_summed_accurately(dtype):
    size = 300_000
    row = np.full((1, size), 0.1, dtype)
    a, exact = make(row).to_sparse(), math.fsum(row[0].tolist())
    ones = tx.ones((size, 2), dtype=dtype)
    one, leaf = tx.ones((1, 1), dtype=dtype, requires_grad=True), make(row).to_sparse()
    (one.to_sparse() @ leaf).sum().backward()
    unit = tx.ones((1, 1), dtype=dtype, layout=tx.sparse, requires_grad=True)
    (unit @ make(row)).sum().backward()
    results = a @ ones[:, 0], a @ ones, (a @ ones.to_sparse()).values, one.grad, unit.values.grad
    for found in results:
        np.testing.assert_allclose(read(found), exact, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("kind", ["short", "every length"])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_a_complex_row_has_the_same_bits_wherever_a_task_begins(kind, dtype):
    a, rng = sparse(matrix(kind, dtype)), np.random.default_rng(0)
    values, x = ((rng.random(n) + 1j * rng.random(n)).astype(dtype) for n in (a.nnz, a.shape[1]))
    a, x = a.with_values(values), make(x)
    rows = [read(a[i : i + 1] @ x) for i in range(a.shape[0])]
    assert_same(a @ x, np.concatenate(rows))


def test_the_bits_do_not_depend_on_the_threads():
    rng = np.random.default_rng(0)
    lengths = rng.permutation([20_000, 5000, *rng.poisson(6, 20_000), *rng.integers(0, 200, 300)])
    a = sparse(with_lengths(lengths, 20_000, "float32", 0))
    a = a.with_values(rng.standard_normal(a.nnz, "float32")).requires_grad_()
    x, before, results = (
        make(rng.standard_normal((20_000, 20), "float32")),
        tx.get_num_threads(),
        [],
    )
    try:
        for threads in (1, 2, 5):
            tx.set_num_threads(threads)
            a.values.grad = None
            found = [
                a @ x[:, 0],
                a @ x[:, :4],
                a @ x,
                (a[:900] @ a[:20_000]).values,
                (a + a[::-1]).values,
            ]
            sum(each.square().sum() for each in found).backward()
            results.append([read(each.detach()).tobytes() for each in (*found, a.values.grad)])
    finally:
        tx.set_num_threads(before)
    assert results[0] == results[1] == results[2]


@each_kind
@pytest.mark.parametrize("dtype", COMPUTED)
def test_sums(kind, dtype):
    m, n = matrix(kind, dtype), matrix(kind, dtype, 1)
    a, b, either = sparse(m), sparse(n), ones_at(m) + ones_at(n)
    assert_entries(a + b, m + n, either)
    assert_entries(a.T - b.T, m.T - n.T, either.T)
    assert_entries(a + sparse(m), m + m, ones_at(m))
    few = scipy.sparse.csr_array(([2], ([m.shape[0] - 1], [3])), m.shape, dtype)
    assert_entries(sparse(few.tocoo()) - a, few - m, ones_at(m) + ones_at(few))


@each_kind
@pytest.mark.parametrize("lists_terms", [False, True])
def test_products_of_two_and_their_gradients(kind, lists_terms, monkeypatch):
    if lists_terms:  # as on CUDA
        monkeypatch.setattr(compressed, "INT32_LIMIT", 0)
    for dtype in COMPUTED[:1] if lists_terms else COMPUTED:
        m, n = matrix(kind, dtype), matrix(kind, dtype, 1).T.tocsr()
        a, b = sparse(m), sparse(n.T).T
        assert_entries(a @ b, m @ n, ones_at(m) @ ones_at(n))
        if dtype in ("float32", "complex128"):
            c = a.requires_grad_() @ b.requires_grad_()
            g = c.detach().with_values(whole(dtype, c.nnz))
            c.values.backward(g.values)
            assert_equal(a.values.grad, (g.to_scipy() @ n.conj().T).tocsr()[tuple(read(a.indices))])
            assert_equal(b.values.grad, (m.conj().T @ g.to_scipy()).tocsr()[tuple(read(b.indices))])


def test_a_product_with_very_many_columns():
    m = with_lengths([3, 0, 1, 6], 6, "float32", 0)
    n = with_lengths([90_000, 1, 200, 0, 70, 3], 300_000, "float32", 0)
    n.indices[n.indptr[2] : n.indptr[3]] = range(262_100, 262_300)
    assert_entries(sparse(m) @ sparse(n), m @ n, ones_at(m) @ ones_at(n))


STACKS = [
    *itertools.product([(6,), (5, 6), (2, 5, 6)], [(6,), (6, 3), (2, 6, 3)]),
    ((2, 1, 3, 4), (3, 4, 2)),
    ((1, 1), (1, 1)),
    ((0, 4), (4, 2)),
    ((3, 0), (0, 2)),
    ((3, 2), (2, 0)),
    ((1, 3, 4), (0, 4, 2)),
]


@each_device(share=0.15)
@pytest.mark.parametrize(("left", "right"), STACKS, ids=str)
def test_products_of_two_stacks(left, right):
    a, b = holey("float32", left), holey("float32", right, 1)
    assert_holds(tx.matmul(make(a).to_sparse(), make(b).to_sparse()), a @ b)


@each_device
def test_products_of_two_in_every_dtype():
    for first, second in some([*zip(DTYPES, DTYPES, strict=True), ("int8", "float16")]):
        a, b = holey(first, (5, 9)), holey(second, (9, 4), 1)
        expected = a @ b if first == "bool" else widened(a) @ widened(b)
        found = make(a).to_sparse() @ make(b).to_sparse()
        assert_holds(found, expected.astype(promoted(first, second)))


@each_device
def test_single_elements_in_every_dtype():
    for dtype in DTYPES:
        x = tx.eye(2, dtype=dtype)
        for j in (0, 1):
            found = x.to_sparse()[0, j]
            assert (found.dtype, found.shape, found.item()) == (x.dtype, (), 1 - j)


def test_names_of_products_and_selections():
    a = tx.ones((2, 3), names=("row", "col")).to_sparse()
    assert (a @ a.T.with_names("col", "k")).names == ("row", "k")
    assert (a[0].names, a[:, 1].names, a[[1], 1:].names) == (("col",), ("row",), a.names)
    with pytest.raises(ValueError, match="meet on one axis"):
        a @ a.T.with_names("other", None)


INDICES = [0, -1, slice(None), slice(1, 4), slice(None, None, -2), slice(3, 1), slice(2, 99, 2**70)]
INDICES += [[4, 0, -1, 4], [], np.array([1, 0, 1, 1, 0], bool), np.array([3, 2], "uint8")]


@each_device
@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_indexing(ndim):
    array = holey("float32", (5,) * ndim)
    for a in some([make(array).to_sparse(), make(array.T).to_sparse().permute(range(ndim)[::-1])]):
        for index, axis in some(itertools.product(INDICES, range(ndim)), 4):
            key = (slice(None),) * axis + (index,)
            if isinstance(index, slice) and index == slice(None):
                assert_equal(a[key].to_dense(), array)
            else:
                assert_holds(a[key], array[key])
        for key in [(..., 2), (1, 3, 0), (slice(1, 3), [2, 2], 1), (-2, slice(None, None, -1))]:
            key = key if key[0] is ... else key[:ndim]
            assert_holds(a[key], array[key])
        assert_holds(a[tx.tensor([2, 1])], array[[2, 1]])
        assert_holds(a[tx.tensor(2)], array[2])
        assert_holds(a[tx.arange(5) > 2], array[3:])
        for part in a[:], a[1:]:
            part.values.fill_(9)
        assert_equal(a.to_dense(), array)


@each_kind
def test_single_elements(kind):
    m = matrix(kind)
    a, rng = sparse(m, requires_grad=True), np.random.default_rng(0)
    stored = np.array(m.tocoo().coords).T[[0, m.nnz // 2, -1]]
    for i, j in [*stored.tolist(), *rng.integers(0, m.shape, (20, 2)).tolist(), (-1, -1)]:
        assert a[i, j].item() == a.T[j, i].item() == m[i, j]
    i, j = stored[1]
    (a[i, j] + 2 * a.T[j, i]).backward()
    assert_equal(a.values.grad, np.float32(3) * (np.arange(m.nnz) == m.nnz // 2))


@each_kind
def test_selecting_rows_and_columns(kind):
    m = matrix(kind)
    rng = np.random.default_rng(0)
    for a, axis in itertools.product((sparse(m), sparse(m.tocoo())), (0, 1)):
        size = m.shape[axis]
        for index in slice(2, size - 2), slice(size - 2, 1, -3), rng.integers(-size, size, 50):
            key = (slice(None),) * axis + (index,)
            assert_entries(a[key], m[key], ones_at(m)[key])
            x = whole("float32", m[key].shape[1])
            assert_equal(a[key] @ x, m[key] @ x)


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (2, IndexError, "2 is out of range for axis 0 of size 2"),
        ((0, -4), IndexError, "-4 is out of range for axis 1 of size 3"),
        ([0, 2], IndexError, "2 is out of range for axis 0"),
        (2**70, IndexError, "out of range"),
        ([True], IndexError, "a mask of 1 for axis 0 of size 2"),
        ((0, 0, 0, 0), IndexError, "4 indices for 3 axes"),
        ((..., ...), IndexError, "only one ellipsis"),
        (0.5, TypeError, "must be integers"),
        (True, TypeError, "to_dense"),
        ([[0]], TypeError, "to_dense"),
        (([0], [0]), TypeError, "to_dense"),
        ((0, slice(None), [0]), TypeError, "to_dense"),
    ],
)
def test_bad_indices(key, error, message):
    with pytest.raises(error, match=f"index: .*{message}"):
        tx.ones((2, 3, 4)).to_sparse()[key]


def test_jit_captures_a_sum_that_stays_sparse():
    x = holey("float32", (3, 4, 5))
    a = make(x).to_sparse()
    f = tx.jit(lambda values: a.with_values(values).sum(1).to_dense())
    for scale in (1, 2):
        assert_equal(f(a.values * scale), x.sum(1) * scale)


def test_jit_refuses_a_traced_index():
    a = tx.eye(3, layout=tx.sparse)
    for index in tx.tensor([1]), tx.tensor(1), tx.tensor([True, False, True]):
        with pytest.raises(RuntimeError, match="jit: "):
            tx.jit(lambda index: a[index].values)(index)


@each_device
def test_huge_shapes_take_no_memory():
    last = HUGE - 1
    a = tx.SparseTensor([[3, 3, last], [7, last, 3]], [1.0, 2, 4], (HUGE, HUGE), requires_grad=True)

    def entries(x):
        return x.shape, x.indices.tolist(), x.values.tolist()

    square = a @ a
    assert entries(square) == (a.shape, [[3, last, last], [3, 7, last]], [8, 4, 8])
    assert entries(a + a.T) == (a.shape, [[3, 3, 7, last], [7, last, 3, 3]], [1, 6, 1, 6])
    assert entries(a[4:]) == ((HUGE - 4, HUGE), [[last - 4], [3]], [4])
    assert entries(a[::-2]) == (
        (HUGE // 2, HUGE),
        [[0, last // 2 - 1, last // 2 - 1], [3, 7, last]],
        [4, 1, 2],
    )
    assert entries(a[[-1, 5]]) == ((2, HUGE), [[0], [3]], [4])
    assert entries(a[:, 7:]) == ((HUGE, HUGE - 7), [[3, 3], [0, last - 7]], [1, 2])
    assert (a[3, last].item(), a[4, 4].item()) == (2, 0)
    products = a[:4] @ tx.ones(2).expand(HUGE, 2)
    assert products.tolist() == [[0, 0]] * 3 + [[3, 3]]
    (square.sum() + products.sum()).backward()
    assert a.values.grad.tolist() == [6, 10, 5]


def test_a_few_rows_cost_little_beside_a_large_operand():
    a = tx.eye(500_000, layout=tx.sparse)
    table = tx.ones((500_000, 4), dtype="float16")
    assert a[:1].nnz == 1  # which compresses the rows
    assert (
        peak_bytes(lambda: (a[10:20] @ table, a[[5, 400_000]] @ a, a[::100_000]))
        < a.values.nbytes / 2
    )


@pytest.mark.parametrize("wrong", [-1, 3, 2**31 - 1, -(2**31), 0])
def test_indices_that_were_written_to_are_never_trusted(wrong):
    x = tx.ones(3)
    for axis, compresses_first in itertools.product((0, 1), (False, True)):
        a = tx.SparseTensor([[0, 0, 1], [0, 1, 0]], [1.0, 2, 4], (3, 3))
        if compresses_first:
            a @ x
        place = a.indices.numpy()[axis, 2 - axis :].ctypes.data
        ctypes.c_int64.from_address(place).value = wrong
        if compresses_first:
            assert ((a @ x).tolist(), (x @ a).tolist()) == ([3, 4, 0], [5, 2, 0])
            continue
        for operation in (lambda a: a @ x, lambda a: x @ a, lambda a: a @ a, lambda a: a[0]):
            with pytest.raises(ValueError, match="indices have been written to"):
                operation(a)


def test_a_pickle_in_any_order():
    m = matrix("short")
    order = np.random.default_rng(0).permutation(m.nnz)
    indices, values = np.array(m.tocoo().coords, "int64")[:, order], m.data[order]
    a = pickle.loads(
        pickle.dumps(tx._rebuild_sparse(1, m.shape, make(indices), make(values), None))
    )
    assert_entries(a + sparse(m), m + m, ones_at(m))
    assert_entries(a.T @ a, m.T @ m, ones_at(m).T @ ones_at(m))
    assert_entries(a[1:], m[1:], ones_at(m)[1:])


def test_the_forms_die_with_the_tensor():
    a = tx.eye(3, layout=tx.sparse)
    gc.disable()
    try:
        a @ (tx.ones(3) @ a)
        form = weakref.ref(a._positions.compressed([0], [1]))
        del a
        assert form() is None
    finally:
        gc.enable()
