"""The blocked kernels of eigh, svd and eig, against LAPACK, mpmath and their definitions."""

import tracemalloc

import mpmath
import numpy as np
import pytest
import scipy.optimize
import spectra_cases as cases
from support import LAYOUTS, make, read, real_part
from test_interrupts import assert_usable, interrupted

import tensorx as tx
from tensorx._ops.linalg.kernels import matrix_kernel
from tensorx._ops.linalg.routines import COMPLETE

pytestmark = pytest.mark.usefixtures("restore_threads")
DTYPES = ["float32", "float64", "complex64", "complex128"]
every_dtype = pytest.mark.parametrize("dtype", DTYPES)
every_kernel = pytest.mark.parametrize("name", ["eigh", "svd", "eig"])


def prepare(name, a, vectors=True, options=0):
    """Return a function that launches the kernel, and its results followed by `failed`."""
    count, m, n = a.shape
    k, dtype = min(m, n), a.dtype.name
    shapes = [(m, m), (n, n)] if options & COMPLETE else [(m, k), (k, n)]
    values = real_part(dtype)
    if name == "eig":
        values = dtype = np.result_type(dtype, "complex64").name
    results = [tx.full((count, k), np.nan, dtype=values)]
    for shape in shapes[: vectors * (1 + (name == "svd"))]:
        results.append(tx.full((count, *shape), np.nan, dtype=dtype))
    fields = dict(zip(("first", "second", "third"), [*results, None, None], strict=False))
    fields |= {"failed": tx.ones(count, dtype="bool"), "a": a, "b": None, "pivots": None}
    fields |= {"count": count, "rows": m, "columns": n, "sides": 0, "options": options}
    return lambda: matrix_kernel(name).launch(name, a.dtype, **fields), [*results, fields["failed"]]


def launch(name, a, **others):
    run, results = prepare(name, make(a) if isinstance(a, np.ndarray) else a, **others)
    run()
    return [read(x) for x in results]


def decompose(name, a, **others):
    *results, failed = launch(name, a[None], **others)
    assert not failed[0]
    return [x[0].astype(np.result_type(x, float)) for x in results]


class Case:
    """A matrix in double, scaled to about 1, with the error that rounding allows."""

    def __init__(self, label, a, dtype):
        info = np.finfo(dtype)
        self.label, self.given = label, a.astype(dtype)
        self.scale = 2.0 ** -np.clip(np.frexp(float(abs(self.given).max()))[1], -1000, 1000)
        self.a = self.given.astype(np.result_type(dtype, float)) * self.scale
        self.singular_values = np.linalg.svd(self.a, compute_uv=False)
        self.norm = self.singular_values[0] + float(info.tiny) * self.scale
        # LAPACK's own tests allow 35 or 50 times size * eps.
        self.rounding = (20 + max(a.shape)) * float(info.eps)

    def assert_small(self, error):
        assert abs(error).max() <= self.rounding * self.norm, self.label

    def assert_orthonormal(self, q):
        assert abs(q.conj().T @ q - np.eye(q.shape[1])).max() <= self.rounding, self.label


def check_eigh(case):
    values, vectors = decompose("eigh", case.given)
    assert (np.diff(values) >= 0).all()
    np.testing.assert_array_equal(decompose("eigh", case.given, vectors=False)[0], values)
    case.assert_small(values * case.scale - np.linalg.eigvalsh(case.a))
    case.assert_small(case.a @ vectors - vectors * (values * case.scale))
    case.assert_orthonormal(vectors)


def check_svd(case, options=0):
    values, u, vh = decompose("svd", case.given, options=options)
    for found in (values, *decompose("svd", case.given, vectors=False)):
        assert (np.diff(found) <= 0).all()
        assert not np.signbit(found).any()
        case.assert_small(found * case.scale - case.singular_values)
    case.assert_small(u[:, : len(values)] * (values * case.scale) @ vh[: len(values)] - case.a)
    case.assert_orthonormal(u)
    case.assert_orthonormal(vh.T)


def check_eig(case):
    values, vectors = decompose("eig", case.given)
    a, n = case.a, len(values)
    case.assert_small(a @ vectors - vectors * (values * case.scale))
    assert abs(np.linalg.norm(vectors, axis=0) - 1).max() <= case.rounding
    # The sums of their powers are well conditioned even where the eigenvalues are not.
    for found in (values, *decompose("eig", case.given, vectors=False)):
        found = found * case.scale
        case.assert_small((found.sum() - a.trace()) / n)
        case.assert_small(((found * found).sum() - (a * a.T).sum()) / (n * case.norm))
    sizes = abs(vectors)
    assert ((sizes >= sizes.max(0) * (1 - case.rounding)) & (vectors.imag == 0)).any(0).all()
    if a.dtype.kind == "f":
        (upper,) = np.nonzero(values.imag > 0)
        assert 2 * len(upper) == np.count_nonzero(values.imag)
        np.testing.assert_array_equal(values[upper + 1], values[upper].conj())
        np.testing.assert_array_equal(vectors[:, upper + 1], vectors[:, upper].conj())


@every_dtype
@pytest.mark.parametrize("n", [1, 2, 3, 16, 17, 45, 140])
def test_eigh_of_hard_matrices(dtype, n):
    for label, a in cases.hermitian(np.random.default_rng(n), n, dtype):
        check_eigh(Case(label, a, dtype))


@every_dtype
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 7), (2, 2), (5, 3), (16, 16), (17, 17), (40, 55), (300, 2), (20, 270)]
)
def test_svd_of_hard_matrices(dtype, shape):
    for i, (label, a) in enumerate(cases.rectangular(np.random.default_rng(0), *shape, dtype)):
        check_svd(Case(label, a, dtype), COMPLETE * (i % 4 == 0))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_svd_of_hard_matrices_with_several_subtrees(dtype):
    for label, a in cases.rectangular(np.random.default_rng(0), 150, 140, dtype):
        check_svd(Case(label, a, dtype))


@pytest.mark.parametrize(
    ("dtype", "n"),
    [(dtype, n) for dtype in DTYPES for n in (1, 2, 3, 4, 30)]
    + [("float32", 143), ("float64", 163), ("complex64", 103)],
)
def test_eig_of_hard_matrices(dtype, n):
    for label, a in cases.square(np.random.default_rng(n), n, dtype):
        check_eig(Case(label, a, dtype))


@every_dtype
def test_many_sizes(dtype):
    rng = np.random.default_rng(0)
    for n in [*range(1, 36), *rng.integers(36, 200, 5), 256, 301]:
        a = cases.normal(rng, (n, n), dtype)
        check_eigh(Case(n, a + a.conj().T, dtype))
        check_eig(Case(n, a, dtype))
        shape = rng.permutation([n, rng.integers(n, 3 * n)])
        check_svd(Case(shape, cases.normal(rng, shape, dtype), dtype), COMPLETE * (n % 2))


@every_dtype
@pytest.mark.parametrize("n", [5, 180])
def test_eigenvalues_are_those_of_lapack(dtype, n):
    case = Case(n, cases.normal(np.random.default_rng(0), (n, n), dtype), dtype)
    for vectors in (False, True):
        values = decompose("eig", case.given, vectors=vectors)[0] * case.scale
        distances = abs(values[:, None] - np.linalg.eigvals(case.a))
        case.assert_small(distances[scipy.optimize.linear_sum_assignment(distances)])


@every_dtype
@every_kernel
def test_diagonal_matrices_are_exact(name, dtype):
    diagonal = np.random.default_rng(0).permutation(np.geomspace(1e-25, 1e10, 40)).astype(dtype)
    values, *vectors = decompose(name, np.diag(diagonal))
    np.testing.assert_array_equal(np.sort(values), np.sort(diagonal))
    np.testing.assert_array_equal(vectors[0], diagonal[:, None] == values)


@every_dtype
def test_eig_reads_a_permuted_triangle_off_its_diagonal(dtype):
    rng = np.random.default_rng(0)
    a, order = np.tril(cases.normal(rng, (50, 50), dtype)).astype(dtype), rng.permutation(50)
    values = decompose("eig", a[order][:, order])[0]
    np.testing.assert_array_equal(np.sort(values), np.sort(a.diagonal()))


@every_dtype
def test_eig_balances(dtype):
    rng = np.random.default_rng(0)
    case = Case("", cases.normal(rng, (20, 20), dtype), dtype)
    scales = 2.0 ** rng.integers(-1, 2, 20) * 2.0 ** (rng.integers(-1, 2, 20) * 50)
    values = decompose("eig", (case.given * scales / scales[:, None]).astype(dtype))[0]
    case.assert_small(abs(values[:, None] * case.scale - np.linalg.eigvals(case.a)).min(0))


@every_dtype
def test_eig_gives_up_a_balance_that_spoils_the_vectors(dtype):
    rng, eps = np.random.default_rng(0), float(np.finfo(dtype).eps)
    for _ in range(300):
        case = Case("", eps ** rng.uniform(0, 4, (4, 4)), dtype)
        values, vectors = decompose("eig", case.given)
        residual = case.a @ vectors - vectors * (values * case.scale)
        assert abs(residual).max() < 1000 * eps * case.norm


@pytest.mark.parametrize(
    ("dtype", "diagonal", "above", "below"),
    [
        ("float32", [-0.09322399, 0.09322399, 0.09322399, 0], [0.8653404, 0.69240624, 0.5018665],
         [9.548599e-28, 9.547435e-28, 9.561986e-28]),
        ("float64", [1, 1, 8.900295434e-308], [1, 1], [-3.660561297e-279, -7.873882667e-279]),
    ],
)  # fmt: skip
def test_eig_converges_beside_a_repeated_eigenvalue(dtype, diagonal, above, below):
    check_eig(Case("", np.diag(diagonal) + np.diag(above, 1) + np.diag(below, -1), dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [6, 24])
def test_small_singular_values_of_a_graded_matrix_keep_their_digits(dtype, n):
    a = np.random.default_rng(0).standard_normal((n, n)) / n + np.eye(n)
    a = (a * np.geomspace(1, 1e-20, n)).astype(dtype)
    with mpmath.workdps(50):
        exact = np.array(list(mpmath.svd_r(mpmath.matrix(a.tolist()), compute_uv=False)), float)
    values = decompose("svd", a, vectors=False)[0]
    np.testing.assert_allclose(values, exact, rtol=30 * np.finfo(dtype).eps)


@every_dtype
def test_eigh_reads_only_the_lower_triangle(dtype):
    a = cases.normal(np.random.default_rng(0), (70, 70), dtype)
    a = (a + a.conj().T).astype(dtype)
    spoilt = np.where(np.tri(70), a, np.nan).astype(dtype)
    if "complex" in dtype:
        spoilt.imag[np.diag_indices(70)] = np.inf
    np.testing.assert_equal(decompose("eigh", spoilt), decompose("eigh", a))


def shapes_of(name, *sizes):
    return [(n, n) for n in sizes] + [(300, 9), (9, 300)] * (name == "svd")


@every_dtype
@every_kernel
def test_each_matrix_of_a_stack_stands_alone(name, dtype):
    for shape in shapes_of(name, 1, 20):
        a = cases.normal(np.random.default_rng(0), (9, *shape), dtype).astype(dtype)
        a[1, -1, 0], a[4, 0, 0], a[5, -1, -1], a[7] = np.nan, np.inf, -np.inf, 0
        for vectors in (False, True):
            *results, failed = launch(name, a, vectors=vectors)
            np.testing.assert_array_equal(np.nonzero(failed)[0], [1, 4, 5])
            for i in np.nonzero(~failed)[0]:
                alone = decompose(name, a[i], vectors=vectors)
                np.testing.assert_equal([x[i] for x in results], alone)


@every_dtype
@every_kernel
def test_layouts_give_the_same_bits(name, dtype):
    for shape in shapes_of(name, 3, 37):
        a = cases.normal(np.random.default_rng(0), (2, *shape), dtype).astype(dtype)
        for layout in LAYOUTS:
            np.testing.assert_equal(launch(name, make(a, layout)), launch(name, a))
        repeated = make(a[:1, :1]).broadcast_to(a.shape)
        np.testing.assert_equal(launch(name, repeated), launch(name, read(repeated).copy()))


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@every_kernel
def test_threads_and_stacking_give_the_same_bits(name, dtype):
    for shape in [(270, 270)] + [(70, 900)] * (name == "svd"):
        a = make(cases.normal(np.random.default_rng(0), (1, *shape), dtype).astype(dtype))
        tx.set_num_threads(1)
        expected = launch(name, a)
        tx.set_num_threads(3)
        np.testing.assert_equal(launch(name, a), expected)
        np.testing.assert_equal(
            [x[7:] for x in launch(name, a.broadcast_to((8, *shape)))], expected
        )


@pytest.mark.parametrize(
    ("name", "shape", "vectors"),
    [
        ("eigh", (600, 600), True),
        ("svd", (600, 600), True),
        ("svd", (100, 4000), True),
        ("svd", (8000, 40), True),
        ("svd", (850, 450), False),
    ],
)
def test_workspace_is_within_twice_the_input(name, shape, vectors):
    a = make(np.random.default_rng(0).standard_normal((1, *shape)))
    run, _ = prepare(name, a, vectors=vectors)
    tx.set_num_threads(1)
    tracemalloc.start()
    try:
        run()
        assert a.nbytes < tracemalloc.get_traced_memory()[1] < 2 * a.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("n", [2, 3, 8, 170])
def test_eig_of_large_matrices_with_nilpotent_corners(dtype, n):
    cycle, eps = np.roll(np.eye(n), 1, 0), np.finfo(dtype).eps
    for a in cycle, cycle.T, np.tril(cycle):
        for scale in 2.0**30, 2.0**100:
            w, v = (read(x).astype(complex) for x in tx.linalg.eig(make((a * scale).astype(dtype))))
            assert abs(a @ v - v * w / scale).max() <= 8 * n * eps
            assert abs(np.linalg.norm(v, axis=0) - 1).max() <= 8 * eps


@every_kernel
@pytest.mark.parametrize("count", [1, 8])
def test_ctrl_c_stops_a_decomposition(name, count):
    a = make(np.random.default_rng(0).standard_normal((2000, 2000), "float32"))
    run, (values, _) = prepare(name, a.broadcast_to((count, 2000, 2000)), vectors=False)
    tx.set_num_threads(1)
    with interrupted(0.005):
        run()
    assert np.isnan(read(values)[-1]).all()
    assert_usable()
