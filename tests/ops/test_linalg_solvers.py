"""The solvers, `matrix_exp` and `norm`, against SciPy, NumPy and mpmath; and which matrix fails."""

import pickle

import mpmath
import numpy as np
import pytest
from support import LAYOUTS, make, peak_bytes, read, sample

import tensorx as tx
from tensorx import linalg
from tensorx._ops.linalg import systems

scipy_linalg = pytest.importorskip("scipy.linalg")
pytestmark = pytest.mark.each_device(share=0.35)
every_dtype = pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
every_size = pytest.mark.parametrize("size", [1, 3, 16, 40])


def assert_near(got, expected, epsilons=200):
    got = read(got)
    assert got.shape == np.shape(expected)
    bound = epsilons * np.finfo(got.dtype).eps * np.abs(expected).max(initial=0)
    assert np.abs(got - expected).max(initial=0) <= bound


def dominant(dtype, *shape):
    """Well conditioned, also as a triangle."""
    return sample(dtype, shape, (-1, 1)) / shape[-1] + np.eye(*shape[-2:], dtype=dtype)


def wide(array):
    return array.astype("complex128" if array.dtype.kind == "c" else "float64")


@every_dtype
@every_size
@pytest.mark.parametrize("upper", [False, True])
def test_triangular_systems_read_one_triangle(dtype, size, upper):
    a, b = 2 * dominant(dtype, 2, size, size), sample(dtype, (size, size), seed=1)
    ones = np.ones((size, size), bool)
    for unit, layout in zip((False, True), LAYOUTS[1:], strict=False):
        used = np.triu(ones, unit) if upper else np.tril(ones, -unit)
        whole, x = wide(a) * used + unit * np.eye(size), make(np.where(used, a, np.nan), layout)
        options = {"upper": upper, "unitriangular": unit}
        inverse = np.linalg.inv(whole)
        assert_near(linalg.solve_triangular(x, make(b), **options), inverse @ b)
        assert_near(linalg.solve_triangular(x, make(b[0]), **options), inverse @ b[0])
        assert_near(linalg.solve_triangular(x, make(b), left=False, **options), b @ inverse)
        assert_near(linalg.solve_triangular(x, make(b[0]), left=False, **options), b[0] @ inverse)


@every_dtype
@every_size
def test_systems_from_their_factors(dtype, size):
    a, b = dominant(dtype, 2, size, size)[:, ::-1], sample(dtype, (3, 1, size, size), seed=1)
    factors, inverse = linalg.lu_factor(make(a)), np.linalg.inv(wide(a))
    for adjoint in (False, True):
        used = inverse.conj().mT if adjoint else inverse
        assert_near(linalg.lu_solve(*factors, make(b), adjoint=adjoint), used @ b)
        assert_near(linalg.lu_solve(*factors, make(b), left=False, adjoint=adjoint), b @ used)
    definite = a @ a.conj().mT
    for upper in (False, True):
        factor = linalg.cholesky(make(definite), upper=upper)
        assert_near(
            linalg.cholesky_solve(make(b), factor, upper), np.linalg.inv(wide(definite)) @ b
        )


@every_dtype
@pytest.mark.parametrize("shape", [(4, 4), (6, 3), (3, 6), (30, 20)])
def test_lu_is_lapacks(dtype, shape):
    a = sample(dtype, shape)
    (lu, pivots), (expected, swaps) = linalg.lu_factor(make(a)), scipy_linalg.lu_factor(wide(a))
    assert pivots.dtype == tx.int32
    assert pivots.tolist() == (swaps + 1).tolist()
    assert_near(lu, expected)


@pytest.mark.parametrize(
    ("of_a", "of_b"), [((), (5,)), ((2, 1), (3,)), ((1, 2), (3, 1)), ((2,), ()), ((1,), (0,))]
)
def test_stacks_broadcast(of_a, of_b):
    a, b = dominant("float64", *of_a, 4, 4), sample("float64", (*of_b, 4, 2))
    found = linalg.solve(make(a), make(b))
    assert found.is_contiguous()
    assert_near(found, np.linalg.solve(a, b))
    assert_near(linalg.lstsq(make(a), make(b)).solution, np.linalg.solve(a, b))


@pytest.mark.cpu_only
@pytest.mark.parametrize("how", ["stack", "broadcast", "vmap"])
def test_a_shared_matrix_is_factorised_once(how, monkeypatch):
    solved, run = [], systems.run_routine

    def noting(name, routine, a, b, *others):
        solved.append((a.shape, b.shape))
        return run(name, routine, a, b, *others)

    monkeypatch.setattr(systems, "run_routine", noting)
    a, b = make(dominant("float64", 50, 50)), make(sample("float64", (400, 50, 1)))
    solve = {
        "stack": linalg.solve,
        "broadcast": lambda a, b: linalg.solve(a.broadcast_to((400, 50, 50)), b),
        "vmap": tx.vmap(linalg.solve, (None, 0)),
    }[how]
    assert_near(solve(a, b), np.linalg.solve(read(a), read(b)))
    assert solved == [((50, 50), (50, 400))]


@every_dtype
@pytest.mark.parametrize("shape", [(9, 3), (3, 9), (5, 5), (60, 20), (3, 0), (0, 3)])
@pytest.mark.parametrize("sides", [(), (2,), (30,)])
def test_least_squares_are_numpys(dtype, shape, sides):
    a = dominant(dtype, *shape) if all(shape) else np.ones(shape, dtype)
    b = sample(dtype, (shape[0], *sides), seed=1)
    if min(shape) > 3:
        a[:, 1], a[1] = a[:, 0], a[0]  # of lower rank
    x, _, rank, values = np.linalg.lstsq(wide(a), wide(b), 1e-5)
    found = linalg.lstsq(make(a), make(b), 1e-5)
    assert found.rank.item() == rank
    assert_near(found.solution, x)
    assert_near(found.singular_values, values)
    squares = np.atleast_1d((np.abs(a @ x - b) ** 2).sum(0))
    np.testing.assert_allclose(read(found.residuals), squares, rtol=1e-4, atol=1e-6)


def test_least_squares_keep_the_digits_that_normal_equations_lose():
    a = np.vander(np.linspace(0, 1, 200), 12)
    found = linalg.lstsq(make(a), make(a @ np.ones(12))).solution
    assert np.abs(read(found) - 1).max() < 1e-6  # the condition number is 1e8


@pytest.mark.cpu_only
def test_the_gradient_of_qr_is_compiled_under_vmap():
    gradient = tx.vmap(tx.grad(lambda a: (tx.linalg.qr(a).Q ** 3).sum()))
    compiled = tx.jit(gradient)
    for a in map(make, np.random.default_rng(0).standard_normal((2, 3, 5, 4))):
        np.testing.assert_allclose(read(compiled(a)), read(gradient(a)), atol=1e-12)


def test_the_gradient_of_a_tall_fit_takes_memory_in_proportion():
    a, b = make(sample("float64", (5000, 3))), make(sample("float64", (5000,)))
    for fit in (lambda a: linalg.lstsq(a, b).solution, lambda a: linalg.pinv(a) @ b):
        gradient = tx.grad(lambda a, fit=fit: fit(a).sum())
        assert peak_bytes(lambda gradient=gradient: gradient(a)) < 40 * a.nbytes


def exact_exponential(a):
    with mpmath.workdps(80):
        return np.array(mpmath.expm(mpmath.matrix(wide(a).tolist())).tolist(), wide(a).dtype)


@every_dtype
def test_matrix_exp_at_every_scale_in_one_stack(dtype):
    scales = np.array([0, 1e-9, 0.01, 0.3, 1, 4, 20], dtype)[:, None, None]
    a = sample(dtype, (7, 4, 4), (-1, 1)) * scales
    for found, each in zip(linalg.matrix_exp(make(a)), a, strict=True):
        assert_near(found, exact_exponential(each), 4 + 4 * np.abs(each).sum(0).max())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "a",
    [[[1, 1e12], [0, -1]], [[-1e7, 1e7], [0, -0.5]], [[-60, 1], [0, -70]], [[-1e30, 0], [0, 1]]],
    ids=["far from normal", "stiff", "decayed", "powers overflow"],
)
def test_matrix_exp_keeps_each_element_of_a_hard_triangle(dtype, a):
    (p, q), (_, r) = a
    expected = [[np.exp(p), q * (np.exp(p) - np.exp(r)) / (p - r)], [0, np.exp(r)]]
    found = read(linalg.matrix_exp(make(np.array(a, dtype))))
    np.testing.assert_allclose(found, expected, rtol=200 * np.finfo(dtype).eps)


def test_matrix_exp_of_odd_input():
    a = np.zeros((3, 2, 2))
    a[0, 0, 0], a[1, 0, 0] = np.nan, np.inf
    found = read(linalg.matrix_exp(make(a)))
    assert not np.isfinite(found[:2, 0, 0]).any()
    assert found[2].tolist() == [[1, 0], [0, 1]]
    assert linalg.matrix_exp(tx.zeros((2, 0, 0))).shape == (2, 0, 0)
    assert linalg.matrix_exp(tx.eye(2, dtype="int8")).dtype == tx.float32


@pytest.mark.parametrize("keepdims", [False, True])
def test_norm_is_numpys(keepdims):
    a = sample("complex128", (3, 4, 5))
    for x, axis, orders in [
        (a, None, [None]),
        (a[0, 0], None, [None, 0, 1, 3, -np.inf]),
        (a, -2, [None, 1, np.inf]),
        (a[0], None, [None, "fro", "nuc", 1, -2, np.inf]),
        (a, (2, 0), [None, "nuc", 1, 2, -np.inf]),
    ]:
        for order in orders:
            found = linalg.norm(make(x), order, axis, keepdims)
            assert_near(found, np.linalg.norm(x, order, axis, keepdims))
    for order, axis in [(2, None), ("fro", 0), (None, (0, 1, 2)), (1, (0, -3)), (3, (0, 1))]:
        with pytest.raises(ValueError, match=r"^norm: "):
            linalg.norm(make(a), order, axis)


FAILING = {
    "inv": (linalg.inv, 0, "is singular"),
    "solve": (lambda a: linalg.solve(a, a[..., :1] + 1), 0, "is singular"),
    "solve_triangular": (lambda a: linalg.solve_triangular(a, a, upper=True), 0, "is singular"),
    "cholesky_solve": (lambda a: linalg.cholesky_solve(a, a), 0, "is singular"),
    "lu_factor": (linalg.lu_factor, 0, "is singular"),
    "cholesky": (linalg.cholesky, -1, "is not positive definite"),
    "eigh": (linalg.eigh, np.nan, "holds NaN or an infinity"),
    "eigvals": (linalg.eigvals, np.inf, "holds NaN or an infinity"),
    "svd": (linalg.svd, np.inf, "holds NaN or an infinity"),
}


@pytest.mark.parametrize("name", FAILING)
@pytest.mark.parametrize("size", [3, 20])
def test_an_error_says_which_matrix_failed(name, size):
    call, value, problem = FAILING[name]
    a = np.tile(np.eye(size), (4, 9, 1, 1))
    good, compiled = make(a), tx.jit(call)
    a[2, 7, 1, 1] = a[3, 0, 1, 1] = value
    compiled(good)
    for function, x, which in [
        (call, make(a), r"matrix \(2, 7\) of the stack \(4, 9\)"),
        (compiled, make(a), r"matrix \(2, 7\) of the stack \(4, 9\)"),
        (tx.vmap(call), make(a[2]), r"matrix 7 of the stack \(9,\)"),
        (call, make(a[2, 7]), "the matrix"),
    ]:
        with pytest.raises(linalg.LinAlgError, match=f"^{name}: {which} {problem}") as caught:
            function(x)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), np.linalg.LinAlgError)


def test_bad_pivots_are_refused():
    for pivots in ([0, 1], [1, 3], [1]):
        with pytest.raises(ValueError, match=r"^lu_solve: .*pivots"):
            linalg.lu_solve(tx.eye(2), tx.tensor(pivots), tx.ones(2))
    with pytest.raises(TypeError, match=r"^lu_solve: .*integers"):
        linalg.lu_solve(tx.eye(2), tx.ones(2), tx.ones(2))


@pytest.mark.parametrize("shape", [(0, 3, 3), (2, 0, 0), (2, 3, 0), (0, 4)])
def test_stacks_without_elements_get_numpys_results(shape):
    a = np.ones(shape)
    for name, options in [("svd", {}), ("qr", {"mode": "complete"}), ("qr", {})]:
        pairs = (getattr(xp.linalg, name)(x, **options) for xp, x in ((tx, make(a)), (np, a)))
        for found, expected in zip(*pairs, strict=True):
            np.testing.assert_array_equal(read(found), expected, strict=True)


@pytest.mark.cpu_only
def test_a_compiled_program_launches_its_linear_algebra():
    def program(a):
        return linalg.eigh(a)[1] @ linalg.inv(linalg.cholesky(a)), linalg.lstsq(a, a).solution

    a = tx.eye(20) + 1
    assert "call into Python" not in tx.jit(program).explain(a)
