"""The blocked kernels of the direct methods, against LAPACK and mpmath."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
from support import LAYOUTS, make, read, real_part, sample
from test_interrupts import assert_usable, interrupted

import tensorx as tx
from tensorx._ops.linalg.kernels import matrix_kernel
from tensorx._ops.linalg.routines import ADJOINT, COMPLETE, UNIT_DIAGONAL, UPPER

pytestmark = pytest.mark.usefixtures("restore_threads")
every_dtype = pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
SIZES = [1, 2, 3, 7, 8, 9, 16, 17, 31, 33, 64, 65, 100, 130, 200]
SHAPES = [(1, 1), (1, 9), (9, 1), (3, 700), (5, 3), (17, 40), (40, 17), (64, 64), (65, 150)]
SHAPES += [(150, 65), (140, 140), (1100, 70), (9000, 3), (8300, 35), (20_001, 10), (2500, 67)]
SYSTEMS = [(n, sides) for n in SIZES for sides in (1, 3, 70)] + [(3, 3000), (400, 2), (400, 9)]


def launch_into(name, outputs, a, b=None, pivots=None, options=0):
    (count, rows, columns), (first, second, third) = a.shape, [*outputs, None, None][:3]
    failed = tx.ones(count, dtype="bool")
    fields = {"first": first, "second": second, "third": third, "failed": failed}
    fields |= {"count": count, "rows": rows, "columns": columns, "options": options}
    sides = 0 if b is None else b.shape[2]
    matrix_kernel(name).launch(name, a.dtype, a=a, b=b, pivots=pivots, sides=sides, **fields)
    return failed


def launch(name, a, results, b=None, pivots=None, options=0):
    """`results` has the shape of an item and the dtype of each, or None. `failed` comes last."""
    a, b, pivots = (make(x) if isinstance(x, np.ndarray) else x for x in (a, b, pivots))
    outputs = [spec and tx.full((len(a), *spec[0]), 77, dtype=spec[1]) for spec in results]
    failed = launch_into(name, outputs, a, b, pivots, options)
    return [None if x is None else read(x) for x in (*outputs, failed)]


def like(x):
    return x.shape[1:], x.dtype.name


def solve(a, b, name="solve", **others):
    return launch(name, a, [like(b)], b, **others)


def inv(a):
    return launch("inv", a, [like(a)])


def det(a):
    dtype = a.dtype.name
    return launch("det", a, [((), dtype), ((), dtype), ((), real_part(dtype))])[:3]


def lu(a):
    return launch("lu", a, [like(a), ((min(a.shape[1:]),), "int32")])[:2]


def cholesky(a):
    return launch("cholesky", a, [like(a)])


def qr(a, options=0, with_q=True):
    (m, n), dtype = like(a)
    k = m if options & COMPLETE else min(m, n)
    return launch("qr", a, [((m, k), dtype) if with_q else None, ((k, n), dtype)], options=options)


def wide(x):
    return x.astype(np.clongdouble if x.size < 2000 else complex)


def adjoint(x):
    return x.swapaxes(-1, -2).conj()


def matrices(dtype, *shape, seed=0):
    return sample(dtype, shape, (-1, 1), seed)


def definite(dtype, count, n):
    x = matrices(dtype, count, n, n)
    return x @ adjoint(x) + np.eye(n, dtype=dtype)


def layout(*sizes):
    return LAYOUTS[sum(sizes) % len(LAYOUTS)]


def assert_product(x, y, expected):
    """Check the backward error of each column."""
    error = np.abs(wide(x) @ wide(y) - expected).max(-2)
    scale = (np.abs(wide(x)) @ np.abs(wide(y))).max(-2)
    assert (error <= (4 + np.sqrt(max(x.shape[-2:]))) * np.finfo(x.dtype).eps * scale).all()


def assert_solves(a, b, solution):
    x, failed = solution
    assert not failed.any()
    assert_product(a, x, b)


def assert_factors(a, factors, pivots):
    m, k = len(a), min(a.shape)
    order = np.arange(m)
    for i, other in enumerate(pivots - 1):
        order[[i, other]] = order[[other, i]]
    lower = np.tril(factors, -1)[:, :k] + np.eye(m, k, dtype=a.dtype)
    assert_product(lower, np.triu(factors)[:k], a[order])
    assert np.abs(lower).max() <= (1.42 if a.dtype.kind == "c" else 1)


def assert_qr(a, q, r):
    bound = (4 + np.sqrt(max(a.shape[1:]))) * np.finfo(a.dtype).eps
    assert (np.tril(r, -1) == 0).all()
    assert np.abs(adjoint(wide(q)) @ q - np.eye(q.shape[2])).max() <= bound
    error = np.abs(wide(q) @ r - a).max(1)
    assert (error <= bound * np.abs(r).max(1)).all()


@every_dtype
def test_solutions(dtype):
    for n, sides in SYSTEMS:
        a, b = matrices(dtype, 2, n, n), matrices(dtype, 2, n, sides, seed=1)
        laid_out = make(b, layout(n, sides))
        assert_solves(a, b, solve(make(a, layout(n)), laid_out))
        factors, pivots = lu(a)
        factors, pivots = make(factors, layout(sides)), make(pivots, layout(n))
        assert_solves(a, b, solve(factors, laid_out, "lu_solve", pivots=pivots))
        solution = solve(factors, laid_out, "lu_solve", pivots=pivots, options=ADJOINT)
        assert_solves(adjoint(a), b, solution)


@every_dtype
@pytest.mark.parametrize("options", [0, UPPER, UNIT_DIAGONAL, UPPER | UNIT_DIAGONAL])
def test_a_triangular_solve_reads_only_its_triangle(dtype, options):
    for n, sides in SYSTEMS:
        a, b = matrices(dtype, 1, n, n) / n**0.5, matrices(dtype, 1, n, sides, seed=1)
        a = np.tril(a, -1) + (1 if options & UNIT_DIAGONAL else a + 2) * np.eye(n, dtype=dtype)
        given = np.where(np.tri(n, k=-bool(options & UNIT_DIAGONAL), dtype=bool), a, np.nan)
        if options & UPPER:
            a, given = adjoint(a), adjoint(given)
        given = make(given, layout(n, sides))
        assert_solves(a, b, solve(given, make(b, layout(n)), "solve_triangular", options=options))


@every_dtype
def test_inverses_and_determinants(dtype):
    for n in SIZES:
        a = matrices(dtype, 2, n, n)
        assert_solves(a, np.eye(n), inv(make(a, layout(n))))
        a = a * (2.7 / n) ** 0.5 + np.eye(n, dtype=dtype)[::-1] / 2
        value, sign, log = det(make(a, layout(n)))
        expected = np.linalg.slogdet(a.astype(complex))
        bound = 4 * np.finfo(dtype).eps * (n + np.linalg.cond(a).max())
        np.testing.assert_allclose(sign, expected.sign, atol=bound)
        np.testing.assert_allclose(log, expected.logabsdet, atol=bound)
        np.testing.assert_allclose(value, expected.sign * np.exp(expected.logabsdet), bound)


@every_dtype
def test_lu_pivots_as_lapack_does(dtype):
    for m, n in SHAPES:
        a = matrices(dtype, 1, m, n)
        (factors,), (pivots,) = lu(make(a, layout(m, n)))
        assert_factors(a[0], factors, pivots)
        if real_part(dtype) == "float64":
            np.testing.assert_array_equal(pivots - 1, scipy.linalg.lu_factor(a[0])[1])
    ties = scipy.linalg.hadamard(128).astype(dtype)[np.random.default_rng(0).permutation(128)]
    np.testing.assert_array_equal(lu(ties[None])[1][0, :4] - 1, scipy.linalg.lu_factor(ties)[1][:4])


@every_dtype
def test_cholesky_reads_only_the_lower_triangle(dtype):
    for n in [*SIZES, 300]:
        a = definite(dtype, 2, n)
        lower, failed = cholesky(make(np.where(np.tri(n, dtype=bool), a, np.nan), layout(n)))
        diagonal = np.diagonal(lower, 0, 1, 2)
        assert not failed.any() and (np.triu(lower, 1) == 0).all()
        assert (diagonal.real > 0).all() and (diagonal.imag == 0).all()
        assert_product(lower, adjoint(lower), a)


@every_dtype
def test_qr_has_the_signs_of_lapack(dtype):
    for m, n in SHAPES:
        a = matrices(dtype, 1, m, n)
        for mode, options in [("reduced", 0), ("complete", COMPLETE)][: 1 + (m < 1000)]:
            q, r, _ = qr(make(a, layout(m, n)), options)
            assert_qr(a, q, r)
            for ours, theirs in zip((q, r), np.linalg.qr(a, mode), strict=True):
                bound = 1000 * np.finfo(dtype).eps * np.abs(theirs).max()
                np.testing.assert_allclose(ours, theirs, atol=bound, rtol=0)
            np.testing.assert_array_equal(qr(a, options, with_q=False)[1], r)


@every_dtype
def test_qr_of_columns_that_need_no_reflection(dtype):
    a = np.triu(matrices(dtype, 1, 90, 80).real).astype(dtype)
    q, r, _ = qr(a)
    np.testing.assert_array_equal(q[0], np.eye(90, 80))
    np.testing.assert_array_equal(r, a[:, :80])
    a = matrices(dtype, 1, 90, 80)
    a[..., ::7], a[..., 1::7] = 0, a[..., 2:3]
    assert_qr(a, *qr(a)[:2])


@every_dtype
def test_ill_conditioned_matrices_are_solved_stably(dtype):
    n = 150
    u, v = np.linalg.qr(matrices(dtype, 2, n, n))[0]
    values = np.geomspace(1, 30 * np.finfo(dtype).eps, n)
    a, b = (u * values @ v).astype(dtype)[None], matrices(dtype, 1, n, 70)
    b = a @ b  # a small solution leaves an unstable method no room to hide
    assert_solves(a, b, solve(a, b))
    q, r, _ = qr(a)
    assert_qr(a, q, r)
    assert_solves(r, r @ b, solve(r, r @ b, "solve_triangular", options=UPPER))
    a = (u * values @ adjoint(u)).astype(dtype)[None]
    lower, failed = cholesky(a)
    assert not failed.any()
    assert_product(lower, adjoint(lower), a)


@every_dtype
def test_a_solution_and_a_determinant_against_mpmath(dtype):
    a, b = matrices(dtype, 1, 20, 20), matrices(dtype, 1, 20, 1, seed=1)
    with mpmath.workdps(40):
        exact = mpmath.matrix(a[0].tolist())
        x = np.array(mpmath.lu_solve(exact, mpmath.matrix(b[0].tolist())).tolist(), complex)
        value = complex(mpmath.det(exact))
    bound = np.finfo(dtype).eps * np.linalg.cond(a[0])
    np.testing.assert_allclose(solve(a, b)[0][0], x, rtol=0, atol=bound * np.abs(x).max())
    np.testing.assert_allclose(det(a)[0], value, bound)


@every_dtype
@pytest.mark.parametrize("direction", [1, -1])
def test_scaling_by_a_power_of_two_changes_nothing_else(dtype, direction):
    n, exponent = 70, direction * (90 if real_part(dtype) == "float32" else 960)
    scale, root = 2.0**exponent, 2.0 ** (exponent // 2)
    a, b = matrices(dtype, 1, n, n), matrices(dtype, 1, n, 5, seed=1)
    same = np.testing.assert_array_equal
    same(solve(a * scale, b * scale)[0], solve(a, b)[0])
    same(inv(a * scale)[0] * scale, inv(a)[0])
    same(cholesky(definite(dtype, 1, n) * scale)[0] / root, cholesky(definite(dtype, 1, n))[0])
    (q, r, _), expected = qr(a * scale), qr(a)
    same(q, expected[0])
    same(r / scale, expected[1])
    (value, sign, log), expected = det(a * scale), det(a)
    assert np.abs(value) == (np.inf if direction > 0 else 0)
    np.testing.assert_allclose(sign, expected[1], 4 * np.finfo(dtype).eps)
    np.testing.assert_allclose(log, expected[2] + n * np.log(scale), 4 * np.finfo(dtype).eps)


@every_dtype
def test_the_ends_of_the_range(dtype):
    info, unit = np.finfo(dtype), 1j if "complex" in dtype else 1
    sizes = np.array([info.smallest_subnormal * 3, info.tiny, 49, info.max]) * unit
    a = np.diag(sizes).astype(dtype)[None]
    np.testing.assert_array_equal(solve(a, a)[0][0], np.eye(4))
    sizes = [2.0 ** (info.maxexp - 2)] * 40 + [2.0 ** (2 - info.maxexp)] * 40
    assert det(np.diag(sizes).astype(dtype)[None])[0] == 1
    _, sign, log = det(np.array([[[1, 1], [-1, 1]]], dtype) * info.max)
    assert sign == 1
    np.testing.assert_allclose(log, np.log(2) + 2 * np.log(float(info.max)), 4 * info.eps)
    for size in (info.smallest_subnormal, 2.0 ** (info.maxexp - 3)):
        q, r, _ = qr(np.array([[[3], [4]]], dtype) * size)
        np.testing.assert_allclose(q[0, :, 0], [-0.6, -0.8], 4 * info.eps)
        assert r.item() == -5 * size


@every_dtype
@pytest.mark.parametrize("n", [1, 5, 100])
def test_the_matrices_that_fail_are_named(dtype, n):
    a, b = definite(dtype, 4, n), matrices(dtype, 4, n, 2)
    a[1, :, n // 2] = a[1, n // 2] = 0
    a[3, :, -1] = a[3, -1] = 0
    factors, pivots = lu(a)
    assert_factors(a[1], factors[1], pivots[1])
    solutions = [solve(a, b), solve(a, b, "solve_triangular"), inv(a), cholesky(a)]
    for _, failed in [*solutions, solve(factors, b, "lu_solve", pivots=pivots)]:
        assert failed.tolist() == [False, True, False, True]
    assert [x[1] for x in det(a)] == [0, 0, -np.inf]
    a[0, -1, -1] *= -1
    assert cholesky(a)[1].tolist() == [True, True, False, True]


@every_dtype
@pytest.mark.parametrize("n", [2, 21, 100])
def test_nan_spreads_and_an_infinity_leaves_pivots_in_range(dtype, n):
    a, b = np.eye(n, dtype=dtype)[None].copy(), matrices(dtype, 1, n, 1)
    a[0, -1, 0] = np.nan
    for x, failed in [solve(a, b), solve(a, b, "solve_triangular"), inv(a), cholesky(a)]:
        assert np.isnan(x).any() and not failed.any()
    assert np.isnan(det(a)).all() and np.isnan(qr(a)[1]).any()
    a = matrices(dtype, 1, n, n)
    a[0, :, 1] = np.inf
    pivots = lu(a)[1][0]
    assert (np.arange(n) < pivots).all() and (pivots <= n).all()


def every_result(a, b):
    factors, pivots = lu(a)
    return [
        *(factors, pivots, solve(factors, b, "lu_solve", pivots=pivots)[0]),
        *(solve(a, b)[0], solve(a, b[..., :5])[0], solve(a, b, "solve_triangular")[0]),
        *(inv(a)[0], det(a)[2], cholesky(a)[0], *qr(a)[:2]),
    ]


@every_dtype
@pytest.mark.parametrize("n", [40, 150, 390])
def test_the_bits_depend_on_neither_the_threads_nor_the_stack(dtype, n):
    a, b = make(definite(dtype, 1, n)), make(matrices(dtype, 1, n, 70))
    tx.set_num_threads(1)
    expected = every_result(a, b)
    for threads, count in [(2, 1), (5, 1), (2, 3 if n < 390 else 2)]:
        tx.set_num_threads(threads)
        results = every_result(a.broadcast_to((count, n, n)), b.broadcast_to((count, n, 70)))
        for ours, alone in zip(results, expected, strict=True):
            np.testing.assert_array_equal(ours[-1], alone[0])


def test_repeated_elements():
    a, b = matrices("float64", 1, 70, 70), matrices("float64", 1, 70, 70, seed=1)
    for part in (b[:, :1], b[:, :, :1], b[:, :1, :1]):
        repeated = make(part).broadcast_to(b.shape)
        assert_solves(a, read(repeated), solve(a, repeated))
        for ours, dense in zip(qr(repeated)[:2], qr(read(repeated).copy())[:2], strict=True):
            np.testing.assert_array_equal(ours, dense)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ["lu", "cholesky", "qr", "solve_triangular"])
def test_ctrl_c_stops_one_factorisation(name, threads):
    tx.set_num_threads(threads)
    a = make(matrices("complex128", 4096)).broadcast_to((1, 4096, 4096))
    result, pivots = tx.empty(a.shape, dtype=a.dtype), tx.empty((1, 4096), dtype="int32")
    result[0, -1, -1] = 77
    with interrupted(0.01):
        launch_into(name, [None, result] if name == "qr" else [result, pivots], a, a)
    assert result[0, -1, -1] == 77
    assert_usable()
