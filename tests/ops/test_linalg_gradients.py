"""Gradients of factorisations at repeated values, and of the determinant at any rank."""

import itertools

import numpy as np
import pytest
from support import make, read

import tensorx as tx
from tensorx import linalg as la
from tensorx.autograd import gradcheck

pytestmark = pytest.mark.each_device(share=0.05)
kinds = pytest.mark.parametrize("kind", ["diagonal", "real", "complex"])


def draw(shape, kind, seed):
    a, b = np.random.default_rng(seed).normal(size=(2, *shape))
    return a + 1j * b if kind == "complex" else a


def with_values(values, kind, shape=None):
    """With no shape it is Hermitian. A rotation leaves repeated values apart by rounding."""
    rows, columns = shape or (len(values),) * 2
    u, v = (
        np.eye(n) if kind == "diagonal" else np.linalg.qr(draw((n, n), kind, seed))[0]
        for n, seed in ((rows, 1), (columns, 2 if shape else 1))
    )
    return (u[:, : len(values)] * values) @ v[:, : len(values)].conj().T


def weighted(x):
    return (x * make(draw(x.shape, "complex" if x.dtype.kind == "c" else "real", 3))).real.sum()


def outer(u, v=None):
    return u @ (u if v is None else v).conj().mT


def check(function, matrix):
    """Finite differences see only the forward pass, which is the library's."""
    assert gradcheck(lambda a: weighted(function(a)), [make(matrix)], atol=1e-6, rtol=1e-6)
    single = matrix.astype("complex64" if matrix.dtype.kind == "c" else "float32")
    found, exact = (
        read(tx.grad(lambda a: weighted(function(a)))(make(x))) for x in (single, matrix)
    )
    np.testing.assert_allclose(found, exact, atol=1e-4 * max(abs(exact).max(), 1))


OF_EIGH = {
    "the top vector": lambda w, v: outer(v[..., -1:]),
    "the top pair": lambda w, v: outer(v[..., -1:]) * w[..., -1:, None],
    "the repeated subspace": lambda w, v: outer(v[..., :3]),
    "that and the top value": lambda w, v: outer(v[..., :3]) * w[..., -1:, None],
    "that and all values": lambda w, v: outer(v[..., :3]) + (w * w).sum(),
    "a vector and all values": lambda w, v: outer(v[..., -1:]) + w.exp().sum(),
    "the exponential": lambda w, v: outer(v * (w / 3).exp()[..., None, :], v),
}


@kinds
@pytest.mark.parametrize("name", OF_EIGH)
@pytest.mark.parametrize("repeated", [0, 1])
def test_eigh(repeated, name, kind):
    matrix = with_values([repeated] * 3 + [2, 5], kind)
    stack = np.stack([matrix, with_values([1, 2, 3, 4, 5], kind)])
    check(lambda a: OF_EIGH[name](*la.eigh(a)), stack)


@kinds
def test_eig(kind):
    def top(a):
        w, v = la.eig(a)
        return outer(v[:, [int(w.real.argmax())]]) + (w * w).sum()

    basis = np.eye(3) + (0 if kind == "diagonal" else draw((3, 3), kind, 0) / 3)
    check(top, basis @ np.diag([1.0, 1, 5]) @ np.linalg.inv(basis))


@pytest.mark.parametrize("corner", [0.3, 0.3 + 1j])
def test_eig_beside_a_value_that_lacks_vectors(corner):
    def top(a):
        w, v = la.eig(a)
        position = int(w.real.argmax())
        return outer(v[:, [position]]) + w[position] ** 2

    matrix = np.array([[1, 1, corner], [0, 1, 0.2], [0, 0, 5]])
    check(top, matrix)
    check(lambda a: la.eigvals(a).abs().max(-1), np.stack([matrix, matrix.T, np.diag([3, 1, 2])]))


OF_SVD = {
    "the top triple": lambda u, s, v: outer(u[:, :1], v[:, :1]) * s[0],
    "the top vector": lambda u, s, v: outer(v[:, :1]),
    "a vector and all values": lambda u, s, v: outer(u[:, :1]) + (s * s).sum(),
    "two subspaces": lambda u, s, v: outer(u[:, :3], v[:, :3]),
    "a spectral function": lambda u, s, v: outer(u[:, :3] * s[:3] ** 3, v[:, :3]),
}


@kinds
@pytest.mark.parametrize("name", OF_SVD)
@pytest.mark.parametrize("shape", [(5, 5), (6, 5), (5, 6)])
def test_svd(shape, name, kind):
    def function(a):
        u, s, vh = la.svd(a, full_matrices=shape == (6, 5))
        return OF_SVD[name](u, s, vh.conj().mT)

    check(function, with_values([3, 1, 1, 0, 0], kind, shape))


@kinds
def test_functions_of_repeated_values(kind):
    matrix = with_values([3, 1, 1], kind, (4, 3))
    check(lambda a: la.matrix_norm(a, ord="nuc") + la.matrix_norm(a, ord=2), matrix)
    check(lambda a: la.svdvals(a).log().sum(), matrix)
    check(tx.grad(lambda a: la.matrix_norm(a, ord="nuc")), matrix)
    check(tx.grad(lambda a: la.eigvalsh(a).log().sum()), with_values([2, 2, 5], kind))
    check(tx.grad(lambda a: weighted(outer(la.eigh(a)[1][:, -1:]))), with_values([2, 2, 5], kind))


@kinds
@pytest.mark.parametrize("name", ["eigh", "eig", "svd"])
def test_second_derivatives_of_two_vectors_beside_repeated_values(name, kind):
    def loss(a):
        if name == "svd":
            u, _, vh = la.svd(a, full_matrices=False)
            return weighted(outer(u[:, :2] * make([1.0, 3]), vh[:2].conj().mT) ** 2)
        w, v = getattr(la, name)(a)
        return weighted(outer(v[:, w.real.argsort()[-2:]] * make([1.0, 3])) ** 2)

    matrix = with_values([5, 3, 0, 0], kind, (5, 4) if name == "svd" else None)
    check(tx.grad(loss), matrix)
    recorded = make(matrix).requires_grad_()
    loss(recorded).backward(create_graph=True)
    np.testing.assert_allclose(
        read(recorded.grad.detach()), read(tx.grad(loss)(make(matrix))), atol=1e-12
    )


def test_what_is_not_settled_at_a_repeated_value_is_no_finite_number():
    matrix = make(np.diag([1.0, 1, 5]))
    assert not tx.grad(lambda a: la.eigh(a).eigenvectors[1, 0])(matrix).isfinite().all()
    slope = tx.grad(lambda a: weighted(OF_EIGH["the exponential"](*la.eigh(a))))
    with pytest.raises(RuntimeError, match="no second derivative at repeated values"):
        tx.grad(lambda a: slope(a).sum())(matrix)


def root_and_trace(name, a):
    if name == "svd":
        u, w, back = la.svd(a)
    else:
        w, u = getattr(la, name)(a)
        back = la.inv(u) if name == "eig" else u.mT
    return weighted(((u * w.sqrt()) @ back).real) + w.real.sum()


def assert_right_or_loud(function, matrix):
    try:
        found = read(tx.grad(function)(make(matrix)))
    except RuntimeError as error:
        if "at repeated values" not in str(error):
            raise
        return
    step = draw(matrix.shape, "real", 4) * 1e-5
    step = step + step.T
    exact = float(function(make(matrix + step)) - function(make(matrix - step))) / 2
    assert np.isnan(found).any() or (found * step).sum() == pytest.approx(exact, rel=1e-4)


TIED = [np.ones((3, 3)) + np.eye(3), *(with_values(w, "real") for w in ([1, 1, 5], [2, 2, 2]))]


@pytest.mark.parametrize("name", ["eigh", "svd", "eig"])
@pytest.mark.parametrize("matrix", TIED)
def test_rounding_over_rounding_is_never_a_gradient(matrix, name):
    assert_right_or_loud(lambda a: root_and_trace(name, a), matrix)


def polar(a):
    u, _, vh = la.svd(a)
    return weighted(u @ vh)


@pytest.mark.parametrize("matrix", [*TIED, np.diag([2.0, 2, 5])])
@pytest.mark.parametrize("loss", [polar, lambda a: (la.eigvals(a) ** 2).sum().real])
def test_nor_a_second_derivative(loss, matrix):
    assert_right_or_loud(lambda a: tx.grad(loss)(a)[0, 1], matrix)


def test_second_derivatives_that_are_known_at_repeated_values():
    slope, unit, step = tx.grad(polar), np.eye(3), draw((3, 3), "real", 3) * 1e-4
    exact = read(slope(make(unit + step)) - slope(make(unit - step))) / 2e-4
    found = tx.grad(lambda a: weighted(slope(a)))(make(unit))
    np.testing.assert_allclose(read(found), exact, atol=1e-6)
    check(tx.grad(lambda a: la.eigvals(a).sum().real), TIED[0])


def test_small_values_that_are_distinct_keep_their_quotient():
    def loss(a):
        w, v = la.eigh(a)
        return weighted(outer(v[:, :2])) + w.log().sum()

    matrix = np.diag([1, 2, 1e7])
    found, exact = (read(tx.grad(loss)(make(x))) for x in (matrix.astype("float32"), matrix))
    np.testing.assert_allclose(found, exact, atol=1e-6)


def test_a_value_that_is_repeated_many_times():
    """Some of its pairs show no ratio of f' to f, and follow the others."""
    matrix = with_values([2] * 30 + [5], "real")
    slope = tx.grad(lambda a: weighted(OF_EIGH["the exponential"](*la.eigh(a))))
    found, exact = (read(slope(make(x))) for x in (matrix.astype("float32"), matrix))
    np.testing.assert_allclose(found, exact, atol=1e-3)


@kinds
@pytest.mark.parametrize("shape", [(4, 4), (5, 4), (4, 5)])
@pytest.mark.parametrize("values", [[2, 2, 2, 2], [2, 2, 0, 0], [2, 2, 0.5, 0.5], [3, 1, 1, 0.2]])
def test_pinv(values, shape, kind):
    matrix = with_values(values, kind, shape)
    check(lambda a: la.pinv(a, rtol=0.3), matrix)
    check(tx.grad(lambda a: weighted(la.pinv(a, rtol=0.3))), matrix)


def test_pinv_with_a_tolerance_for_each_matrix_and_of_zeros():
    matrix = with_values([2, 2, 0.5], "real", (3, 4))
    check(lambda a: la.pinv(a, rtol=make([0.1, 0.5])), matrix)
    assert not tx.grad(lambda a: la.pinv(a).sum())(tx.zeros((2, 3))).any()


def det_derivative(matrix, places):
    """The determinant is linear in each row, so a derivative replaces rows by unit vectors."""
    if len({row for row, _ in places}) < len(places):
        return 0
    matrix = matrix.copy()
    for row, column in places:
        matrix[row] = np.eye(len(matrix))[column]
    return np.linalg.det(matrix)


@kinds
@pytest.mark.parametrize("small", [0, 1e-11])
@pytest.mark.parametrize("rank", range(5))
def test_det_to_the_fourth_order(rank, small, kind):
    matrix = with_values([3, 2, 2, 1][:rank] + [small] * (4 - rank), kind, (4, 4))
    stack, places = np.stack([np.eye(4), matrix]), [(0, 1), (3, 3), (1, 0)]
    slope = tx.grad(lambda a: la.det(a).real.sum())
    for order in range(4):
        cells = itertools.product(range(4), repeat=2)
        exact = [det_derivative(matrix, [*places[:order], cell]) for cell in cells]
        np.testing.assert_allclose(read(slope(make(stack)))[1].ravel(), np.conj(exact), atol=1e-12)
        if order < 3:
            slope = tx.grad(lambda a, inner=slope, at=places[order]: inner(a)[1][at].real)


def test_second_derivative_of_det_at_one_matrix_that_is_singular_but_for_rounding():
    matrix, slope = np.arange(1, 10).reshape(3, 3) / 10, tx.grad(la.det)
    exact = [det_derivative(matrix, [(0, 0), cell]) for cell in np.ndindex(3, 3)]
    found = tx.grad(lambda a: slope(a)[0, 0])(make(matrix))
    np.testing.assert_allclose(read(found).ravel(), exact, atol=1e-14)
    assert gradcheck(tx.grad(lambda a: (la.det(a) + 1) ** 2), [make(matrix)])


@pytest.mark.parametrize("values", [[1e15] * 3, [1e-14] * 3, [1e-40, 1e10, 1e10], [0, 0, 1e30]])
def test_cofactors_in_range_of_a_determinant_or_inverse_that_is_not(values):
    matrix = np.diag(values).astype("float32")
    exact = [det_derivative(matrix.astype(float), [cell]) for cell in np.ndindex(3, 3)]
    np.testing.assert_allclose(read(tx.grad(la.det)(make(matrix))).ravel(), exact, rtol=1e-6)
