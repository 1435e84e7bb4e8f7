"""The kernels that keep a matrix in each SIMD lane, against NumPy, SciPy and mpmath."""

import mpmath
import numpy as np
import pytest
import scipy.linalg

import tensorx as tx
from tensorx._ops.linalg.kernels import matrix_kernel
from tensorx._ops.linalg.routines import ADJOINT, COMPLETE, UNIT_DIAGONAL, UPPER

pytestmark = pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
ORDERS = range(1, 17)
SHAPES = [(n, n) for n in ORDERS]
SHAPES += [(1, 2), (2, 1), (2, 3), (3, 2), (1, 16), (16, 1), (4, 3), (5, 11), (16, 7), (15, 16)]
SQUARE_ONLY = ["solve", "inv", "det", "lu_solve", "solve_triangular", "cholesky", "eigh"]
KERNELS = [*SQUARE_ONLY, "lu", "qr", "svd"]


def launch(name, a, b=None, pivots=None, options=0, without=()):
    """Return the results that the kernel has, and then its flags if it can fail."""
    count, m, n = a.shape
    k, sides = min(m, n), 0 if b is None else b.shape[2]
    left, right = (m, n) if options & COMPLETE else (k, k)
    same, real = a.dtype, np.finfo(a.dtype).dtype
    layouts = {
        "inv": [((n, n), same)],
        "det": [((), same), ((), same), ((), real)],
        "lu": [((m, n), same), ((k,), "int32")],
        "cholesky": [((n, n), same)],
        "qr": [((m, left), same), ((left, n), same)],
        "eigh": [((n,), real), ((n, n), same)],
        "svd": [((k,), real), ((m, left), same), ((right, n), same)],
    }.get(name, [((n, sides), same)])
    layouts = dict(zip(["first", "second", "third"], layouts, strict=False))
    if name not in ("det", "lu", "qr"):
        layouts["failed"] = ((), "bool")
    # The last item is a guard.
    results = {
        field: np.full((count + 1, *shape), 7, kind)
        for field, (shape, kind) in layouts.items()
        if field not in without
    }
    operands = {field: x[:count] for field, x in results.items()}
    operands |= {"a": a, "b": b, "pivots": pivots}
    fields = dict.fromkeys(["first", "second", "third", "failed"])
    fields |= {key: x if x is None else tx.from_dlpack(x) for key, x in operands.items()}
    sizes = {"count": count, "rows": m, "columns": n, "sides": sides, "options": options}
    matrix_kernel(f"small_{name}").launch(name, fields["a"].dtype, **fields, **sizes)
    assert all((x[count] == x.dtype.type(7)).all() for x in results.values())
    return [x[:count] for x in results.values()]


def launch_any(name, a, b, pivots):
    return launch(name, a, b if "solve" in name else None, pivots if name == "lu_solve" else None)


def normal(dtype, *shape, seed=0):
    parts = np.random.default_rng([seed, *shape]).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)


def wide(x):
    return x.astype(np.result_type(x, np.longdouble))


def adjoint(x):
    return x.conj().mT


def norm(x):
    return np.sqrt((abs(wide(x)) ** 2).sum((-2, -1)))


def assert_small(error, scale, dtype, epsilons):
    worst = (norm(error) / np.maximum(scale, np.finfo(np.longdouble).tiny)).max()
    assert worst <= epsilons * np.finfo(dtype).eps


def assert_orthonormal(q):
    k = q.shape[2]
    assert_small(adjoint(wide(q)) @ q - np.eye(k), np.sqrt(k), q.dtype, 6 + k / 2)


def assert_solves(a, x, b):
    assert_small(wide(a) @ x - b, norm(a) * norm(x), x.dtype, 3)


def with_spectra(dtype, m, n, hermitian=False):
    """Ill-conditioned, rank-deficient, repeated and clustered spectra, in random bases."""
    k, eps = min(m, n), np.finfo(dtype).eps
    steps = np.arange(k)
    spectra = [np.geomspace(1, end, k) for end in (1, 1e-3, eps * 100, eps**2)]
    spectra += [1 + steps * eps, 1.0 + steps // 3, steps < 1, steps < k - 1, steps % 2]
    spectra = np.repeat(spectra, 3, axis=0)[:, None]
    kind = np.result_type(dtype, "float64").name
    u = np.linalg.qr(normal(kind, len(spectra), m, k)).Q
    v = u if hermitian else np.linalg.qr(normal(kind, len(spectra), n, k, seed=1)).Q
    return (u * spectra @ adjoint(v)).astype(dtype)


def hard_cases(dtype, m, n, hermitian=False):
    a, info = normal(dtype, 6, m, n), np.finfo(dtype)
    down, across = (np.geomspace(1, float(info.tiny) ** 0.4, size) for size in (m, n))
    graded = a * down[:, None] * across
    band = np.triu(np.tril(np.ones((m, n)), 1), -hermitian)
    wilkinson = np.eye(m, n, 1) + np.eye(m, n, -1) + np.eye(m, n) * abs(np.arange(n) - n // 2)
    fixed = [np.zeros((m, n)), np.ones((m, n)), np.eye(m, n), np.eye(m, n)[::-1], wilkinson]
    fixed += [np.eye(m, n, 1), np.eye(m, n, -1), band, 1 / (1 + np.add.outer(range(m), range(n)))]
    cases = [
        a,
        graded,
        graded[:, ::-1, ::-1],
        a * across,
        a * down[:, None],
        np.round(a / 2),
        fixed,
    ]
    cases += [graded * band, graded[:, ::-1, ::-1] * band, np.round(a) * band]
    cases += [a * (info.max / 64), a * (info.tiny * 64), with_spectra(dtype, m, n, hermitian)]
    a = np.concatenate(cases).astype(dtype)
    if hermitian:
        a = np.tril(a, -1) + adjoint(np.tril(a, -1)) + (a.real * np.eye(n, dtype=dtype))
    return a


def invertible(dtype, n):
    a = normal(dtype, 11, n, n)
    return np.concatenate(
        [a, with_spectra(dtype, n, n)[:9], a * np.geomspace(1, 1e-9, n, dtype=dtype)]
    )


def spoiled(a, kept):
    """Return `a` with NaN outside the mask."""
    return np.where(kept, a, np.nan).astype(a.dtype)


def test_solve_and_inv_are_backward_stable(dtype):
    for n in ORDERS:
        a = invertible(dtype, n)
        for sides in (1, 3, 37):
            b = normal(dtype, len(a), n, sides)
            x, failed = launch("solve", a, b)
            assert_solves(a, x, b)
            assert not failed.any()
        x, failed = launch("inv", a)
        assert_solves(a, x, np.eye(n))
        assert not failed.any()


def test_lu_has_the_pivots_of_lapack(dtype):
    for m, n in SHAPES:
        k = min(m, n)
        ties = np.tril(np.sign(normal(dtype, 4, m, n).real)).astype(dtype)
        a = np.concatenate([normal(dtype, 20, m, n), ties, 0 * ties[:1]])
        (getrf,) = scipy.linalg.get_lapack_funcs(["getrf"], [a])
        assert (launch("lu", a)[1] == [getrf(x)[1] + 1 for x in a]).all()
        a = hard_cases(dtype, m, n)
        lu, pivots = launch("lu", a)
        for x, swaps in zip(a, pivots - 1, strict=True):
            for i, j in enumerate(swaps):
                x[[i, j]] = x[[j, i]]
        product = wide(np.tril(lu, -1)[:, :, :k] + np.eye(m, k)) @ np.triu(lu)[:, :k]
        assert_small(product - a, norm(a), dtype, 3)


def test_lu_solve_takes_any_pivots(dtype):
    for n in ORDERS:
        a = invertible(dtype, n)
        b = normal(dtype, len(a), n, 2)
        lu, pivots = launch("lu", a)
        assert_solves(a, launch("lu_solve", lu, b, pivots)[0], b)
        assert_solves(adjoint(a), launch("lu_solve", lu, b, pivots, ADJOINT)[0], b)
        pivots = np.random.default_rng(n).integers(1, n + 1, pivots.shape, "int32")
        identity = np.eye(n, dtype=dtype)
        for options in (0, ADJOINT):
            x, _ = launch("lu_solve", np.tile(identity, (len(a), 1, 1)), b, pivots, options)
            expected = [
                scipy.linalg.lu_solve((identity, p - 1), y, 2 * bool(options))
                for p, y in zip(pivots, b, strict=True)
            ]
            assert (x == expected).all()


@pytest.mark.parametrize("options", [0, UPPER, UNIT_DIAGONAL, UPPER | UNIT_DIAGONAL])
def test_solve_triangular_reads_only_its_triangle(dtype, options):
    unit = bool(options & UNIT_DIAGONAL)
    for n in ORDERS:
        a, b = normal(dtype, 19, n, n), normal(dtype, 19, n, 3)
        kept = np.tri(n, k=-unit, dtype=bool)
        kept = kept.T if options & UPPER else kept
        x, failed = launch("solve_triangular", spoiled(a, kept), b, options=options)
        assert_solves(a * kept + unit * np.eye(n), x, b)
        assert not failed.any()
        a[5, n // 2, n // 2] = 0
        failed = launch("solve_triangular", a, b, options=options)[1]
        assert list(failed.nonzero()[0]) == ([] if unit else [5])


def test_singular_matrices_are_flagged(dtype):
    for n in ORDERS[1:]:
        a, b = normal(dtype, 40, n, n), normal(dtype, 40, n, 1)
        a[3], a[17, :, n // 2], a[20, 0, 0], a[39, 1] = 0, 0, np.nan, a[39, 0]
        lu, pivots = launch("lu", a)
        for x, failed in launch("solve", a, b), launch("inv", a), launch("lu_solve", lu, b, pivots):
            assert list(failed.nonzero()[0]) == [3, 17, 39]
            assert np.isnan(x[20]).all()
        value, sign, log = launch("det", a)
        assert value[[3, 17, 39]].tobytes() == sign[[3, 17, 39]].tobytes() == bytes(3 * a.itemsize)
        assert (log[[3, 17, 39]] == -np.inf).all()
        assert np.isnan([value[20], sign[20], log[20]]).all()


def test_determinants(dtype):
    for n in ORDERS:
        a = normal(dtype, 21, n, n)
        exact = a.astype(np.result_type(dtype, "float64"))
        bound = 4 * np.finfo(dtype).eps * (np.linalg.cond(exact) + n)
        value, sign, log = launch("det", a)
        assert (abs(value / np.linalg.det(exact) - 1) <= bound).all()
        assert (abs(sign - np.linalg.slogdet(exact).sign) <= bound).all()
        assert (abs(log - np.linalg.slogdet(exact).logabsdet) <= bound).all()
        assert (launch("det", a, without=["second", "third"])[0] == value).all()
        assert (launch("det", a, without=["first", "second"])[0] == log).all()


@pytest.mark.parametrize("n", [2, 3, 4, 8])
def test_elimination_near_overflow_and_underflow(dtype, n):
    info = np.finfo(dtype)
    top, bottom = info.maxexp - 5, info.minexp - info.nmant
    # Small integers stay exact at any scale.
    a = (np.round(normal(dtype, n, n)) + 9 * np.eye(n)).astype(dtype)[::-1]
    b = np.round(2 * normal(dtype, n, 1))
    spread, none = np.repeat([20 - top, top - 20], [n // 2, n - n // 2]), np.zeros(n, int)
    for rows, columns in (none + top, none), (none + bottom, none), (spread, none), (none, spread):
        rows, columns = np.ldexp(1.0, rows)[:, None], np.ldexp(1.0, columns)
        scaled = (a * rows * columns).astype(dtype)[None]
        x, failed = launch("solve", scaled, (b * rows).astype(dtype)[None])
        assert_solves(a, (x * columns[:, None]).astype(dtype), b)
        assert not failed.any()
        if rows.min() > info.tiny:  # or else the inverse overflows
            inverse = wide(launch("inv", scaled)[0]) * columns[:, None] * rows.T
            assert_small(a @ inverse - np.eye(n), norm(a) * norm(inverse), dtype, 3)
        exact = mpmath.det(a.tolist()) * mpmath.fprod([*rows.ravel(), *columns])
        value, sign, log = (result[0] for result in launch("det", scaled))
        assert abs(sign - complex(exact / abs(exact))) <= 8 * info.eps
        assert abs(log - float(mpmath.log(abs(exact)))) <= 8 * info.eps * max(1, abs(log))
        if abs(exact) > float(info.max):
            assert np.isinf(value)
        else:
            assert abs(value - complex(exact)) <= 8 * info.eps * abs(value) + info.tiny


@pytest.mark.parametrize("n", [2, 5, 16])
def test_lu_and_substitution_have_the_range_of_lapack(dtype, n):
    a = np.round(normal(dtype, 20, n, n)) + (4 * n * np.eye(n)).astype(dtype)
    b, info = normal(dtype, 20, n, 1), np.finfo(dtype)
    reach = info.maxexp - 12
    # In descending order, the scales of the rows leave the good pivots in place.
    exponents = -np.sort(np.random.default_rng(0).integers(-reach, reach, (20, n, 1)), 1)
    for rows, columns in (exponents // 2, 0 * exponents), (0 * exponents, exponents):
        rows, columns = np.ldexp(1.0, rows), np.ldexp(1.0, columns)
        scaled, sides = (a * rows * columns.mT).astype(dtype), (b * rows).astype(dtype)
        lu, pivots = launch("lu", scaled)
        by_lu = launch("lu_solve", lu, sides, pivots)[0]
        by_triangle = launch("solve_triangular", scaled, sides, options=UPPER)[0]
        for i in range(20):
            expected = scipy.linalg.lu_solve(scipy.linalg.lu_factor(scaled[i]), sides[i])
            assert abs((by_lu[i] - expected) * columns[i]).max() <= 8 * info.eps
            expected = scipy.linalg.solve_triangular(scaled[i], sides[i])
            assert abs((by_triangle[i] - expected) * columns[i]).max() <= 8 * info.eps


def test_a_quotient_near_overflow(dtype):
    divisor, large = 0.99 + 0.99j if "complex" in dtype else 0.99, np.finfo(dtype).max / 4
    a, b = (np.full((1, 1, 1), x, dtype) for x in (divisor, divisor * large))
    assert abs(launch("solve_triangular", a, b)[0] / large - 1) <= 4 * np.finfo(dtype).eps


def test_cholesky(dtype):
    info = np.finfo(dtype)
    for n in ORDERS:
        a = with_spectra(dtype, n, n, hermitian=True)[:9]
        grades = np.geomspace(1, 1e-12, n)
        cases = [a, a * grades * grades[:, None], a * (info.max / 2), a[:6] * (info.tiny / 4)]
        a = np.concatenate(cases).astype(dtype)
        a = np.tril(a, -1) + adjoint(np.tril(a, -1)) + a.real * np.eye(n, dtype=dtype)
        given = spoiled(a, np.tri(n, dtype=bool))
        if "complex" in dtype:
            given.imag[:, range(n), range(n)] = np.nan
        lower, failed = launch("cholesky", given)
        assert_small(wide(lower) @ adjoint(wide(lower)) - a, norm(a), dtype, 3)
        assert (lower == np.tril(lower)).all()
        assert (lower.diagonal(0, 1, 2) == abs(lower.diagonal(0, 1, 2))).all()
        assert not failed.any()
        a[1], a[2, -1, -1], a[4, 0, 0], a[20, -1, 0] = 0, -1, -1, np.nan
        lower, failed = launch("cholesky", a)
        assert list(failed.nonzero()[0]) == [1, 2, 4]
        assert np.isnan(lower[20, -1, -1])


@pytest.mark.parametrize("options", [0, COMPLETE])
def test_qr(dtype, options):
    for m, n in SHAPES:
        a = hard_cases(dtype, m, n)
        q, r = launch("qr", a, options=options)
        assert_orthonormal(q)
        assert_small(wide(q) @ r - a, norm(a), dtype, 6)
        assert (r == np.triu(r)).all()
        assert (launch("qr", a, options=options, without=["first"])[0] == r).all()
        a = np.concatenate([a[:6], np.triu(a[:2]), 0 * a[:1]])
        expected = np.linalg.qr(a, "complete" if options else "reduced")
        for ours, theirs in zip(launch("qr", a, options=options), expected, strict=True):
            assert_small(ours - theirs, norm(theirs), dtype, 100)


def test_eigh(dtype):
    for n in ORDERS:
        a = hard_cases(dtype, n, n, hermitian=True)
        given = spoiled(a, np.tri(n, dtype=bool))
        if "complex" in dtype:
            given.imag[:, range(n), range(n)] = np.inf
        values, vectors, failed = launch("eigh", given)
        assert_orthonormal(vectors)
        assert_small(wide(a) @ vectors - wide(vectors) * values[:, None], norm(a), dtype, 6 + n / 2)
        assert (values[:, 1:] >= values[:, :-1]).all()
        assert not failed.any()
        assert launch("eigh", a, without=["second"])[0].tobytes() == values.tobytes()


@pytest.mark.parametrize("options", [0, COMPLETE])
def test_svd(dtype, options):
    for m, n in SHAPES:
        a, k = hard_cases(dtype, m, n), min(m, n)
        values, u, vh, failed = launch("svd", a, options=options)
        assert_orthonormal(u)
        assert_orthonormal(adjoint(vh))
        product = wide(u[:, :, :k]) * values[:, None] @ vh[:, :k]
        assert_small(product - a, norm(a), dtype, 8 + k / 2)
        assert (values[:, 1:] <= values[:, :-1]).all()
        assert not np.signbit(values).any()
        assert not failed.any()
        assert launch("svd", a, without=["second", "third"])[0].tobytes() == values.tobytes()


@pytest.mark.parametrize("n", [2, 3, 6])
def test_small_values_of_graded_matrices_keep_their_digits(dtype, n):
    grades = np.geomspace(1, 1e-10, n)
    a = normal(dtype, n, n) / 4
    a = (a + adjoint(a) + 3 * np.eye(n)).astype(dtype)
    graded = (a * np.outer(grades, grades)).astype(dtype)
    blocks = scipy.linalg.block_diag(a * 2.0**-60, a)
    for name, x in ("svd", graded), ("svd", blocks), ("eigh", blocks):
        with mpmath.workdps(60):
            exact = mpmath.eigh(mpmath.matrix(x.tolist()), eigvals_only=True)
        values = np.sort(launch(name, x[None])[0][0])
        np.testing.assert_allclose(values, list(map(float, exact)), 20 * np.finfo(dtype).eps)


@pytest.mark.parametrize("name", ["eigh", "svd"])
def test_spectra_fail_at_nan_and_infinities(dtype, name):
    for n in (1, 2, 3, 7, 16):
        a = normal(dtype, 20, n, n)
        a[1, -1, 0], a[7, 0, 0], a[19, -1, -1] = np.nan, np.inf, -np.inf
        *results, failed = launch(name, a)
        assert list(failed.nonzero()[0]) == [1, 7, 19]
        assert all(np.isnan(x[failed]).all() and np.isfinite(x[~failed]).all() for x in results)


def assert_same_bits(results, expected):
    for x, y in zip(results, expected, strict=True):
        assert np.where(x != x, 0, x).tobytes() == np.where(y != y, 0, y).tobytes()
        assert ((x != x) == (y != y)).all()


def operands_for(name, dtype, m, n):
    a = hard_cases(dtype, m, n)
    if name == "cholesky":
        a[-27:] = with_spectra(dtype, n, n, hermitian=True)
    a[2, -1, 0], a[9, 0, 0] = np.nan, np.inf
    pivots = np.random.default_rng(0).integers(1, m + 1, (len(a), m), "int32")
    return a, normal(dtype, len(a), m, 2), pivots


def shapes_for(name):
    return [(n, n) for n in (1, 2, 3, 4, 5, 16)] + [(2, 3), (7, 2)] * (name not in SQUARE_ONLY)


@pytest.mark.usefixtures("restore_threads")
@pytest.mark.parametrize("name", KERNELS)
def test_a_result_does_not_depend_on_its_neighbours(dtype, name):
    tx.set_num_threads(3)
    for m, n in shapes_for(name):
        operands = operands_for(name, dtype, m, n)
        count, expected = len(operands[0]), launch_any(name, *operands)
        mixed = np.random.default_rng(0).integers(count, size=4000 // n)
        for chosen in [mixed, mixed[:3], *np.arange(0, count, 4)[:, None]]:
            results = launch_any(name, *(x[chosen] for x in operands))
            assert_same_bits(results, [x[chosen] for x in expected])


def layouts_of(x):
    """Views of other memory with the same values."""
    yield np.flip(np.flip(x).copy())
    yield np.asfortranarray(x)
    yield np.repeat(x, 2, axis=0)[::2]
    yield np.repeat(x, 2, axis=-1)[..., ::2]
    yield np.concatenate([x, x], axis=-1)[..., : x.shape[-1]]
    yield x.mT.copy().mT


def repeated(x, axis):
    strides = [0 if i == axis else stride for i, stride in enumerate(x.strides)]
    return np.lib.stride_tricks.as_strided(x, strides=strides)


@pytest.mark.parametrize("name", KERNELS)
def test_a_result_does_not_depend_on_the_layout(dtype, name):
    for m, n in shapes_for(name):
        a, b, pivots = operands = operands_for(name, dtype, m, n)
        cases = list(zip(*map(layouts_of, operands), strict=True))
        cases += [[repeated(x, axis) for x in operands] for axis in (0, 1, 2)]
        cases += [(repeated(a, 0), b, pivots), (repeated(a, 0), b, repeated(pivots, 0))]
        for views in cases:
            expected = launch_any(name, *(x.copy() for x in views))
            assert_same_bits(launch_any(name, *views), expected)


@pytest.mark.usefixtures("restore_threads")
@pytest.mark.parametrize("name", ["solve", "lu_solve", "solve_triangular"])
def test_a_few_matrices_with_many_sides(dtype, name):
    tx.set_num_threads(3)
    for n in (1, 3, 9):
        a, b = normal(dtype, 3, n, n), normal(dtype, 3, n, 3001)
        a[1] *= np.finfo(dtype).max / 16
        a[2, :, 0] = 0
        pivots = launch("lu", a)[1]
        columns = b.mT.reshape(-1, n, 1)
        x, failed = launch_any(name, a.repeat(3001, 0), columns, pivots.repeat(3001, 0))
        expected = x.reshape(3, 3001, n).mT, failed[::3001]
        for view in b, *layouts_of(b):
            assert_same_bits(launch_any(name, a, view, pivots), expected)
