"""jvp and the Jacobians. test_primitives.py holds each operation against finite differences."""

import copy
import itertools
import pickle
import threading

import numpy as np
import pytest
from support import make, peak_bytes, read, sample

import tensorx as tx

pytestmark = pytest.mark.each_device(share=0.2)


def doubles(*shape, seed=0):
    return make(sample("float64", shape, (0.5, 2), seed))


def assert_close(found, expected):
    np.testing.assert_allclose(read(found.detach()), read(expected.detach()), 1e-10, 1e-11)


def by_jvp(f):
    return lambda x: tx.jvp(f, (x,), (tx.ones_like(x),))[1]


def by_grad(f):
    return tx.grad(lambda x: f(x).sum())


def by_vmap(derive):
    return lambda f: tx.vmap(derive(f))


def by_jacobian(jacobian):
    return lambda f: (
        lambda x: (
            jacobian(lambda v: f(v.reshape(x.shape)).ravel())(x.ravel()).diagonal().reshape(x.shape)
        )
    )


WAYS = {
    "jvp": by_jvp,
    "grad": by_grad,
    "fwd": by_jacobian(tx.jacfwd),
    "rev": by_jacobian(tx.jacrev),
}


@pytest.mark.parametrize("order", list(itertools.product(WAYS, repeat=3)), ids="-".join)
def test_transforms_nest_in_any_order(order):
    def f(x):
        y = x.copy()
        y[...] *= x.sin()
        return y

    x, derived = doubles(2, 2), f
    for i, name in enumerate(order):
        derived = (by_vmap(WAYS[name]) if i == 1 else WAYS[name])(derived)
    found = derived(x)
    assert not found.requires_grad
    assert_close(found, -3 * x.sin() - x * x.cos())


@pytest.mark.parametrize(("outer", "inner"), list(itertools.product([by_jvp, by_grad], repeat=2)))
def test_perturbations_are_not_confused(outer, inner):
    one = tx.ones((), dtype="float64")
    assert outer(lambda x: x * inner(lambda y: x + y)(one))(one).item() == 1
    assert outer(lambda x: x * inner(lambda y: x * y)(one))(one).item() == 2


def test_trees_aux_and_fixed_arguments():
    x, w, index = doubles(3), doubles(3, seed=1), tx.tensor([2, 0])

    def f(tree, index):
        return {"y": (tree["x"] * tree["w"])[index], "count": index + 1}, tree["x"] * 2

    value, tangent, aux = tx.jvp(f, ({"x": x, "w": w}, index), ({"x": w, "w": None}, None), True)
    assert_close(tangent["y"], (w * w)[index])
    assert tangent["count"].tolist() == [0, 0]
    assert not (value["y"].requires_grad or aux.requires_grad)
    assert tx.jvp(lambda t: t * t, (3.0,), (1.0,)) == (9, 6)


def test_results_keep_the_history_that_they_have_outside():
    w, x = doubles(3).requires_grad_(), doubles(3, seed=1)
    value, tangent = tx.jvp(lambda x: (w * x).sin(), (x,), (x,))
    (value + tangent).sum().backward()
    assert_close(w.grad, 2 * x * (w * x).cos() - w * x * x * (w * x).sin())
    with tx.no_grad():
        value, again = tx.jvp(lambda x: (w * x).sin(), (x,), (x,))
    assert not (value.requires_grad or again.requires_grad)
    assert_close(again, tangent)


def test_backward_inside_gives_a_gradient_with_a_tangent():
    def slope(x):
        x = x.copy().requires_grad_()
        (found,) = tx.autograd.grad((x**3).sum(), [x])
        (x**3).sum().backward()
        return found + x.grad

    x = doubles(3)
    assert_close(by_jvp(slope)(x), 12 * x)


def test_a_change_in_place_to_what_a_gradient_would_save_is_allowed():
    def f(x):
        y = x.exp()
        z = y * y
        y += 1
        z[0] *= y[1]
        return z

    x = doubles(2)
    a, b = x.exp().tolist()
    assert by_jvp(f)(x).tolist() == pytest.approx([2 * a * a * (b + 1) + a * a * b, 2 * b * b])


@pytest.mark.cpu_only
def test_memory_does_not_grow_with_the_steps():
    def f(x, factor):
        for _ in range(200):
            x = x.sin() * factor
        return x

    x = tx.ones(100_000)
    assert peak_bytes(lambda: by_jvp(lambda x: f(x, 1.01))(x)) < 20 * x.nbytes
    w = tx.tensor(1.01, requires_grad=True)
    with tx.no_grad():
        assert peak_bytes(lambda: by_jvp(lambda x: f(x, w))(x)) < 20 * x.nbytes


def test_copies_keep_the_tangent_and_a_pickle_refuses_it():
    x = doubles(3)
    for duplicate in (copy.copy, copy.deepcopy):
        assert_close(by_jvp(lambda x, f=duplicate: f(x) * x)(x), 2 * x)
    with pytest.raises(RuntimeError, match="would be lost"):
        by_jvp(pickle.dumps)(x)


def test_a_hook_and_a_later_change_leave_the_tangent_alone():
    x, direction = doubles(2), tx.ones(2, dtype="float64")

    def f(x):
        direction.mul_(5)
        y = x * 2
        y.register_hook(lambda g: g * 7)
        return y

    assert tx.jvp(f, (x,), (direction,))[1].tolist() == [2, 2]


@pytest.mark.cpu_only
def test_a_jvp_in_another_thread_leaves_checkpoints_on():
    runs = []

    def train():
        tx.grad(tx.checkpoint(lambda x: runs.append(1) or x.sin().sum()))(tx.ones(2))

    def f(x):
        worker = threading.Thread(target=train)
        worker.start()
        worker.join()
        return x

    by_jvp(f)(tx.ones(2))
    assert len(runs) == 2


def test_a_branch_that_is_not_chosen_spoils_nothing():
    x = make(np.array([0.0, 4.0]))
    assert by_jvp(lambda x: tx.where(x > 0, x.sqrt(), x))(x).tolist() == [1, 0.25]


def test_vectors_without_a_derivative_get_nan():
    x, t = tx.eye(3, dtype="float64") * tx.tensor([1.0, 1.0, 2.0]), doubles(3, 3)
    values, vectors = tx.jvp(tx.linalg.eigh, (x,), (t,))[1]
    assert values.sum().item() == pytest.approx(tx.linalg.trace(t).item())
    assert vectors.isnan().all(0).tolist() == [True, True, False]
    u = tx.jvp(tx.linalg.svd, (doubles(3, 2),), (t[:, :2],))[1].U
    assert u.isnan().any(0).tolist() == [False, False, True]


@pytest.mark.parametrize("jacobian", [tx.jacfwd, tx.jacrev])
def test_jacobians_of_trees(jacobian):
    a, x, s = doubles(2, 3), doubles(3, seed=1), doubles(seed=2)

    def f(tree, unused, s):
        return {"y": s * (tree[0] @ tree[1]), "norm": (tree[1] ** 2).sum()}, unused

    found, aux = jacobian(f, (0, 2), has_aux=True)([a, x], "text", s)
    (of_a, of_x), of_s = found["y"]
    assert aux == "text"
    assert_close(of_a, s * tx.eye(2)[..., None] * x)
    assert_close(of_x, s * a)
    assert_close(of_s, a @ x)
    assert_close(found["norm"][0][1], 2 * x)
    assert found["norm"][0][0].tolist() == [[0] * 3] * 2


@pytest.mark.parametrize("jacobian", [tx.jacfwd, tx.jacrev])
def test_a_jacobian_has_one_set_of_draws_and_effects(jacobian):
    calls = tx.zeros(())

    def f(x):
        calls.add_(1)
        y = x.dropout()
        return y, y

    found, y = jacobian(f, has_aux=True)(tx.ones(20))
    assert (found.tolist(), calls.item()) == ((tx.eye(20) * y).tolist(), 1)


def test_hessian():
    a, x = doubles(3, 3), doubles(3, seed=1)
    assert_close(tx.hessian(lambda x: x @ a @ x)(x), a + a.T)
    (_, mixed), _ = tx.hessian(lambda x, y: (x * y**2).sum(), (0, 1))(x, a[0])
    assert_close(mixed, tx.eye(3) * 2 * a[0])


def test_a_function_follows_from_backward_or_has_a_rule():
    class Double(tx.autograd.Function):
        @staticmethod
        def forward(ctx, x, factor):
            ctx.factor = factor
            return x * factor

        @staticmethod
        def backward(ctx, g):
            return g * ctx.factor, None

    class Opaque(Double):
        @staticmethod
        def backward(ctx, g):
            return make(read(g.detach()) * ctx.factor), None

    class Stated(Opaque):
        @staticmethod
        def jvp(ctx, t, _):
            return t * ctx.factor

    x = doubles(2)
    for function in (Double, Stated):
        assert by_jvp(lambda x, f=function: f.apply(x, 3))(x).tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="define the static method jvp"):
        by_jvp(lambda x: Opaque.apply(x, 3))(x)


def identity_with(rule):
    class Identity(tx.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, g: rule(g))

    return Identity.apply


@pytest.mark.parametrize(
    "transform", [by_jvp, tx.jacfwd, lambda f: tx.vmap(by_jvp(f)), lambda f: tx.jit(tx.jacfwd(f))]
)
@pytest.mark.parametrize(
    "rule",
    [lambda g: g / (tx.linalg.vector_norm(g) + 1e-6), lambda g: g * (g > 0), tx.sign, tx.square],
)
def test_no_tangent_follows_from_a_backward_that_is_not_linear(transform, rule):
    with pytest.raises(RuntimeError, match="not linear"):
        transform(identity_with(rule))(doubles(2, 2))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_a_backward_that_is_linear_near_zero_gives_its_slope(dtype):
    x = doubles(3).astype(dtype)
    for rule, slope in [(lambda g: g.clip(-1, 1), 1), (lambda g: g * -1e-3, -1e-3)]:
        assert_close(by_jvp(identity_with(rule))(x), tx.full_like(x, slope))
        compiled = tx.jit(tx.jacfwd(identity_with(rule)))
        assert_close(compiled(x).diagonal(), tx.full_like(x, slope))


def test_a_jvp_under_no_grad_loses_no_history_of_an_outer_tensor():
    w = doubles(2).requires_grad_()
    y = w * 3

    def f(v):
        y[0] = v[0]
        return v

    with tx.no_grad(), pytest.raises(RuntimeError, match="history would be lost"):
        by_jvp(f)(doubles(2))
    assert_close(y.detach(), w.detach() * 3)
    y.sum().backward()
    assert w.grad.tolist() == [3, 3]


def test_scopes_checkpoints_and_fuse_change_nothing():
    def scoped(x):
        with tx.scope() as scope:
            return scope.keep(x.sin().exp())

    def plain(x):
        return x.sin().exp()

    x = doubles(3)
    for f in (scoped, tx.checkpoint(plain), tx.fuse(plain)):
        assert_close(by_jvp(lambda x, f=f: f(x) * 1)(x), plain(x) * x.cos())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: tx.jvp(tx.sin, x, x), TypeError, "must be tuples"),
        (lambda x: tx.jvp(tx.sin, (x,), (x, x)), ValueError, "like the primals"),
        (lambda x: tx.jvp(tx.sin, (x,), (x[:1],)), ValueError, r"shape \(1,\), not \(2,\)"),
        (lambda x: tx.jvp(tx.sin, (x > 0,), (x,)), TypeError, "only floating"),
        (lambda x: tx.jvp(tx.Tensor.numpy, (x.to("cpu"),), (x.to("cpu"),)), RuntimeError, "lost"),
        (lambda x: tx.jacfwd(tx.sin)(x * 1j), TypeError, "real floating"),
        (lambda x: tx.jacrev(lambda x: x * 1j)(x), TypeError, "real floating"),
        (lambda x: tx.hessian(tx.sin, 1)(x), TypeError, "argnums"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(doubles(2))
