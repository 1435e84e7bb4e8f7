"""A transform's function sees the ndarrays that it was given, and they come back as such."""

import functools
from typing import Annotated

import numpy
import pytest
from numpy_oracle import assert_same

import tensorx as tx
import tensorx.numpy as np

V = numpy.array([0.3, 1.7, 0.9])


def assert_numpy(found, expected):
    """Arrays are ndarrays, and scalars NumPy's own."""

    def is_alike(x, y):
        return type(x) is (np.ndarray if isinstance(y, numpy.ndarray) else type(y))

    assert_same(found, expected, is_alike)


def cubes(x):
    assert type(x) is np.ndarray
    return x**3


def total(x):
    return cubes(x).sum()


def in_module(source, **variables):
    """Evaluate it in a module that has only these variables."""
    return eval(source, {"tx": tx, **variables})


@pytest.mark.parametrize("given", [np.array, numpy.array], ids=["ours", "numpy's"])
def test_derivatives(given):
    x, slope = given(V), 3 * V**2
    assert_numpy(tx.value_and_grad(total)(x), ((V**3).sum(), slope))
    assert_numpy(tx.grad(lambda p: total(p["x"]))({"x": x})["x"], slope)
    assert_numpy(tx.grad(lambda x: (total(x), [x * 2, x[0]]), has_aux=True)(x)[1], [V * 2, V[0]])
    assert_numpy(tx.jvp(cubes, (x,), (x,)), (V**3, slope * V))
    assert_numpy(tx.jvp(total, (x,), (x,)), ((V**3).sum(), slope @ V))
    value, pull_back = tx.vjp(cubes, x)
    assert_numpy((value, pull_back(x)), (V**3, (slope * V,)))
    for jacobian in (tx.jacfwd, tx.jacrev):
        assert_numpy(jacobian(cubes)(x), numpy.diag(slope))
        assert_numpy(jacobian(total)(x), slope)
    assert_numpy(tx.hessian(total)(x), numpy.diag(6 * V))


def test_a_gradient_has_the_class_of_its_argument():
    value, (a, b) = tx.value_and_grad(lambda a, b: tx.asarray(a @ b), (0, 1))(
        np.array(V), tx.tensor(V)
    )
    assert (type(value), type(a), type(b)) == (tx.Tensor, np.ndarray, tx.Tensor)
    value, a = tx.value_and_grad(lambda a: np.sum(a))(tx.tensor(V))
    assert (type(value), type(a)) == (numpy.float64, tx.Tensor)
    assert_numpy(tx.grad(cubes)(np.array(2.0)), numpy.array(12.0))


@pytest.mark.parametrize("number", [0.1, numpy.float64(0.1), numpy.float32(0.1)])
def test_numbers_in_numpy_code(number):
    x = numpy.array(number)[()]
    assert_numpy(tx.value_and_grad(cubes)(number), (x**3, 3 * x**2))
    assert_numpy(tx.grad(tx.grad(cubes))(number), 6 * x)
    assert_numpy(tx.jit(tx.grad(cubes))(number), 3 * x**2)
    assert_numpy(tx.jvp(cubes, (number,), (1.0,)), (x**3, 3 * x**2))
    for transform, expected in ((tx.jacfwd, 3 * x**2), (tx.jacrev, 3 * x**2), (tx.hessian, 6 * x)):
        assert_numpy(transform(cubes)(number), expected)


def fill_in(k, u):
    u[0] = k * k
    u[1:] *= k
    return u.sum()


@pytest.mark.parametrize("given", [np.array, numpy.array], ids=["ours", "numpy's"])
@pytest.mark.parametrize("transform", [tx.grad, tx.jacfwd])
def test_another_argument_is_filled_and_stays_a_constant(given, transform):
    u = given(V)
    assert_numpy(transform(fill_in)(0.5, u=u), 1 + V[1:].sum())
    assert_numpy(np.asarray(u), numpy.array([0.25, *V[1:] / 2]))
    assert_numpy(np.sum(u), 0.25 + V[1:].sum() / 2)
    found = tx.vmap(lambda k, u: fill_in(k, u.copy()), (0, None))(np.array(V), given(V))
    assert_numpy(found, V * V + V * V[1:].sum())


def test_a_filled_argument_keeps_an_outer_gradient():
    def outer(k):
        tx.grad(fill_in)(k, u := np.array(V))
        return u.sum()

    assert_numpy(tx.grad(outer)(0.5), 1 + V[1:].sum())


class Model:
    def __call__(self, x):
        return x * x


@pytest.mark.parametrize(
    ("source", "variables"),
    [
        ("lambda x: x * x", {"anything": np}),
        ("lambda x: x * x", {"sqrt": np.sqrt}),
        ("lambda x: tensorx.numpy.square(x)", {"tensorx": tx}),
        ("lambda x: x * x * one", {"one": np.ones(())}),
        ("lambda x: model(x)", {"model": Model()}),
        ("lambda x: call(None, x)", {"call": Model.__call__}),
        ("(lambda xp: lambda x: xp.square(x))(tx.numpy)", {}),
        ("partial(lambda xp, x: xp.square(x), tx.numpy)", {"partial": functools.partial}),
        ("tx.jit(tx.fuse(model.__call__))", {"model": Model()}),
    ],
)
def test_what_counts_as_numpy_code(source, variables):
    assert_numpy(tx.grad(in_module(source, **variables))(0.1), numpy.float64(0.2))


def test_other_code_still_gets_tensors():
    f = in_module("lambda x, *_: tx.sum(x * x)", np=numpy)
    assert tx.grad(f)(0.1).dtype is tx.float32
    assert {type(transform(f)(V)) for transform in (tx.grad, tx.jit, tx.vmap)} == {tx.Tensor}
    assert_numpy(tx.grad(f)(0.1, np.ones(1)), numpy.float64(0.2))


@pytest.mark.parametrize("constant", [lambda: 0.1, lambda: np.full(1, 0.1).sum()])
def test_a_constant_result(constant):
    x, tenth = np.array(V), numpy.float64(0.1)
    assert_numpy(tx.value_and_grad(lambda x: constant())(x), (tenth, 0 * V))
    assert_numpy(tx.jvp(lambda x: constant(), (x,), (x,)), (tenth, 0 * tenth))
    assert_numpy(tx.jacrev(lambda x: constant())(x), 0 * V)
    assert_numpy(tx.vmap(lambda x: constant())(x), numpy.full(3, 0.1))
    assert tx.jit(lambda x: constant())(x) == 0.1


@pytest.mark.parametrize("given", [np.array, numpy.array], ids=["ours", "numpy's"])
@pytest.mark.parametrize("inner", [lambda f: f, tx.jit], ids=["plain", "jit"])
def test_vmap(given, inner):
    x = numpy.outer(V, V)
    assert_numpy(tx.vmap(inner(total))(given(x)), (x**3).sum(1))
    assert_numpy(tx.vmap(inner(cubes))(given(V)), V**3)
    assert_numpy(tx.vmap(inner(lambda a, b: a / 2 + b), (1, None))(given(x), V), x.T / 2 + V)


def test_jit_tells_the_classes_apart():
    halved = tx.jit(lambda x: x / 2)
    assert halved(tx.arange(3)).dtype is tx.float32
    assert_numpy(halved(np.arange(3)), numpy.arange(3) / 2)
    assert_numpy(halved(numpy.arange(3)), numpy.arange(3) / 2)


def test_jit_returns_what_the_plain_call_does():
    def f(x):
        return x.sum(), x[0], x[0, ...], x.argmax(), x[::2], np.array(1.0), np.ones(2).sum()

    compiled, x = tx.jit(f), np.array(V)
    for _ in range(2):
        assert_numpy(compiled(x), (*f(V)[:5], numpy.array(1.0), numpy.float64(2)))
    assert tx.jit(lambda x: x)(x) is x
    assert_numpy(tx.jit(lambda k: (k, k))(V[0]), (V[0], V[0]))


def test_jit_follows_closures_and_self():
    weights = np.array(V)

    class Counter:
        def __init__(self):
            self.sums = np.zeros(3)

        @tx.jit
        def add(self, x):
            self.sums[...] += weights * x
            return self.sums.mean()

    counter = Counter()
    counter.add(np.ones(3))
    weights[0] = 5
    expected = V + numpy.asarray(weights)
    assert_numpy((counter.add(np.ones(3)), counter.sums), (expected.mean(), expected))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64"])
def test_float_arguments_of_jit(dtype):
    def symbolic(xp, x, dt):
        y = xp.zeros(3)
        y[1] = dt
        return x * dt, x[0] * (1 - dt), xp.maximum(x, dt), y, xp.full(3, dt)

    def pinning(xp, x, dt):
        return xp.sqrt(dt) * x, xp.exp(-dt), xp.float64(2) * dt * x, xp.linspace(0, dt, 3)

    x = (V * 3).astype(dtype)
    for f, traces in ((symbolic, 1), (pinning, 2)):
        compiled = tx.jit(functools.partial(f, np))
        for dt in (0.1, 2.3):
            assert_numpy(compiled(np.array(x), dt), f(numpy, x, dt))
        assert compiled._traces == traces


def test_a_constant_of_a_trace_may_be_overwritten():
    def f(xp, x):
        a = xp.array([3.0, 1.0, 2.0])
        y = x * a
        a.sort()
        y = y + x * a
        xp.add.at(a, [0], 1)
        return y * a

    assert_numpy(tx.jit(functools.partial(f, np))(np.array(V)), f(numpy, V))


@pytest.mark.parametrize("outer", [lambda f: f, tx.jit], ids=["plain", "jit"])
def test_control_flow(outer):
    def scanned(x):
        return tx.scan(lambda c, row: (c + total(row), (cubes(row), 0.1)), 0.1, x)

    def looped(x):
        return tx.while_loop(lambda c: c[0] < 3, lambda c: (c[0] + 1, cubes(c[1]) / 2), (0, x))

    def chosen(x):
        return tx.cond(x[0] > 0, lambda x: (cubes(x), total(x)), lambda x: (x, 0.0), x)

    x = numpy.outer(V, V)
    assert_numpy(outer(scanned)(np.array(x)), (0.1 + (x**3).sum(), (x**3, numpy.full(3, 0.1))))
    assert_numpy(outer(tx.grad(lambda x: scanned(x)[0]))(np.array(x)), 3 * x**2)
    assert_numpy(outer(looped)(np.array(V)), (numpy.int64(3), V**27 / 2**13))
    assert_numpy(outer(chosen)(np.array(V)), (V**3, (V**3).sum()))
    assert_numpy(outer(chosen)(np.array(-V)), (-V, numpy.float64(0)))
    assert_numpy(outer(tx.grad(lambda x: chosen(x)[1]))(np.array(V)), 3 * V**2)


class Exponential(tx.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(y := np.exp(x))
        return y

    @staticmethod
    def backward(ctx, g):
        assert type(g) is type(ctx.saved_tensors[0]) is np.ndarray
        return g * ctx.saved_tensors[0]


def test_a_function_with_its_own_gradient():
    assert_numpy(tx.hessian(lambda x: Exponential.apply(x).sum())(V), numpy.diag(numpy.exp(V)))
    assert_numpy(tx.jvp(Exponential.apply, (V,), (V,))[1], numpy.exp(V) * V)
    assert_numpy(tx.grad(tx.grad(Exponential.apply))(0.5), numpy.exp(0.5))
    assert tx.autograd.gradcheck(lambda x: Exponential.apply(x).sum(), np.array(V))


def test_gradcheck_lets_a_function_overwrite_its_arguments():
    def f(x, counts):
        counts += 1
        x *= x * counts
        return x, x.sum()

    assert tx.autograd.gradcheck(f, [np.array(V), np.arange(3)])


@pytest.mark.parametrize("outer", [lambda f: f, tx.jit], ids=["plain", "jit"])
def test_a_leaf(outer):
    x = np.array(V).requires_grad_()
    x.register_hook(lambda g: cubes(g))
    outer(lambda: (x * x).sum().backward())()
    assert_numpy(x.grad, (2 * V) ** 3)


def test_retained_and_requested_gradients():
    x = np.array(V).requires_grad_()
    y = x * x
    y.retain_grad()
    assert_numpy(tx.autograd.grad(y, [x], np.ones(3), retain_graph=True), (2 * V,))
    y.grad = None
    total(y).backward()
    assert_numpy((y.grad, x.grad), (3 * V**4, 6 * V**5))


def test_checked():
    vector = Annotated[np.ndarray, tx.TensorSpec({"n": None}, dtype="float64", device="cpu")]

    @tx.checked
    def f(x: vector) -> vector:
        return cubes(x)

    assert_numpy(f(np.array(V)), V**3)
    with pytest.raises(ValueError, match="dtype to be float64"):
        f(np.arange(3))
