"""NumPy programs that write in place, under each transform, against NumPy's plain runs."""

import numpy
import pytest
from numpy_oracle import assert_same

import tensorx as tx
import tensorx.numpy

SIZE = 6
X, Y = numpy.random.default_rng(0).uniform(0.5, 1.5, (2, SIZE))
PROGRAMS = []


def program(function):
    """It takes the module and two vectors, which it may overwrite, and returns a vector."""
    PROGRAMS.append(function)
    return function


@program
def diffusion(np, u, k):
    for _ in range(3):
        u[1:-1] += 0.1 * k[1:-1] * (u[2:] - 2 * u[1:-1] + u[:-2])
    return u


@program
def advection(np, u, k):
    for _ in range(3):
        u[1:-1] = u[1:-1] * u[:-2] + k[0]
        u[0] = u[-1] * u[1]
    return u


@program
def waves(np, u, c):
    before = u.copy()
    for _ in range(4):
        before[1:-1] = 2 * u[1:-1] - before[1:-1] + c[1:-1] ** 2 * np.diff(u, 2) / 9
        u, before = before, u
    return u


@program
def elements(np, x, y):
    total = 0.0
    for i in range(1, len(x)):
        x[i] += x[i - 1] * y[i] / 4
        total += x[i]
        y[i - 1] *= total
        x[0], y[i] = y[i], x[0]
    return x * total + y


@program
def tridiagonal(np, b, d):
    b += 3
    for i in range(1, len(b)):
        w = 1 / b[i - 1]
        b[i] -= w
        d[i] -= w * d[i - 1]
    x = np.empty_like(d)
    x[-1] = d[-1] / b[-1]
    for i in range(len(b) - 2, -1, -1):
        x[i] = (d[i] - x[i + 1]) / b[i]
    return x


@program
def pieces(np, x, y):
    states = np.zeros((4, len(x)))
    states[0] = x
    for t in range(3):
        states[t + 1, :2] = np.tanh(states[t, :2] * y[:2])
        states[t + 1, 2:] = states[t, 2:] @ y[2:]
    return states.sum(axis=0)


@program
def operators(np, x, y):
    z = x * x
    x *= y
    x /= x + 1
    y **= 2
    y *= y
    x -= y[::-1]
    return x * y + z


@program
def saved_results(np, x, y):
    e, r = np.exp(x), np.sqrt(y)
    e += r
    np.add(np.ones(SIZE), 1, out=r)
    e[::2] = 1 / e[1::2]
    return e * r


@program
def constants(np, x, y):
    weights, places = np.ones(SIZE), np.arange(SIZE)
    for i in range(3):
        x = x * weights + y[places]
        weights[i] = 2 + i
        weights *= 1.5
        places[i] = 5
    return x


@program
def masks(np, x, y):
    z = x * y
    x[x > 1] = 0.25
    y[y < 1] = x[0]
    return np.where(z > 1, x * z, y * y)


@program
def indices(np, x, y):
    z = x * y
    x[[0, 2]] = y[[1, 1]] * x[[2, 0]]
    y[np.array([3, 4])] *= z[:2]
    np.add.at(x, [1, 1, 5], x[:3] * y[:3])
    return x * y


@program
def outputs(np, x, y):
    scratch = np.empty(SIZE)
    for _ in range(2):
        np.multiply(x, y, out=scratch)
        np.sin(scratch, out=scratch)
        np.multiply(scratch, x, x)
        np.cumsum(y * x / 3, out=y)
        np.clip(x, 0.3, 0.9, out=x)
    return x * y


@program
def methods(np, x, y):
    z = x * y
    x.sort()
    z *= x
    np.copyto(x, y * x)
    z += x * y
    y.fill(2)
    return z * y * x


@program
def factorisation(np, x, y):
    a = np.outer(x, y) + 4 * np.eye(SIZE)
    for k in range(SIZE - 1):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    a @= a / 9
    return a.T[2] * np.trace(a)


each_program = pytest.mark.parametrize("run", PROGRAMS, ids=lambda run: run.__name__)


def ours(run):
    return lambda x, y: run(tensorx.numpy, x, y)


def loss_of(run):
    return lambda x, y: (ours(run)(x, y) ** 2).sum()


def arrays(*given):
    return [tensorx.numpy.array(x) for x in given or (X, Y)]


def differences(f, point):
    """The Jacobian of a function of one of NumPy's vectors."""
    return numpy.stack([f(point + h) - f(point - h) for h in 1e-6 * numpy.eye(SIZE)], -1) / 2e-6


def assert_close(found, expected):
    scale = numpy.abs(expected).max()
    numpy.testing.assert_allclose(numpy.asarray(found), expected, 0, 1e-7 * scale, strict=True)


@each_program
@pytest.mark.parametrize("jacobian", [tx.jacrev, tx.jacfwd])
def test_first_derivatives(run, jacobian):
    x, y = arrays()
    by_x, by_y = jacobian(ours(run), (0, 1))(x, y)
    assert_close(by_x, differences(lambda x: run(numpy, x, Y.copy()), X))
    assert_close(by_y, differences(lambda y: run(numpy, X.copy(), y), Y))
    assert_same((x, y), (X, Y))


@each_program
@pytest.mark.parametrize("outer", [tx.jacrev, tx.jacfwd])
@pytest.mark.parametrize("inner", [tx.jacrev, tx.jacfwd])
def test_second_derivatives(run, outer, inner):
    slope = inner(lambda x: loss_of(run)(x, tensorx.numpy.array(Y) + 0 * x))
    expected = differences(lambda x: numpy.asarray(slope(*arrays(x))), X)
    assert_close(outer(slope)(*arrays(X)), expected)


@each_program
@pytest.mark.parametrize("transform", [tx.jit, tx.fuse, tx.checkpoint])
def test_values_and_writes(run, transform, eager_to_fuse):
    function = transform(ours(run))
    for given in ((X, Y), (Y, X)):
        theirs, own = [x.copy() for x in given], arrays(*given)
        assert_same((function(*own), own), (run(numpy, *theirs), theirs))


@each_program
@pytest.mark.parametrize("transform", [tx.jit, tx.fuse, tx.checkpoint])
def test_gradients_inside_and_outside(run, transform, eager_to_fuse):
    loss = loss_of(run)
    expected = tuple(map(numpy.asarray, tx.grad(loss, (0, 1))(*arrays())))
    for function in (transform(tx.grad(loss, (0, 1))), tx.grad(transform(loss), (0, 1))):
        for found, wanted in zip(function(*arrays()), expected, strict=True):
            assert_close(found, wanted)


@each_program
def test_batches(run):
    xs, ys = numpy.stack([X, Y]), numpy.stack([Y, X])
    slopes = [tx.grad(loss_of(run), 1)(*arrays(x, y)) for x, y in zip(xs, ys, strict=True)]
    own = arrays(xs, ys)
    assert_close(tx.vmap(tx.grad(loss_of(run), 1))(*arrays(xs, ys)), numpy.asarray(slopes))
    total = tx.grad(lambda *given: tx.vmap(loss_of(run))(*given).sum(), 1)
    assert_close(total(*arrays(xs, ys)), numpy.asarray(slopes))
    expected = numpy.stack([run(numpy, x, y) for x, y in zip(xs, ys, strict=True)])
    assert_same((tx.vmap(ours(run))(*own), own), (expected, [xs, ys]))


@pytest.mark.parametrize("transform", [tx.jit, tx.checkpoint])
def test_a_step_whose_argument_is_then_overwritten(transform):
    def loss(u, step):
        for _ in range(3):
            u[1:] += step(u)
        return u.sum()

    def step(u):
        return u[1:] * u[:-1] / 9

    expected = differences(lambda u: loss(u, step), X)
    assert_close(tx.grad(loss)(*arrays(X), transform(step)), expected)


@pytest.mark.each_device
def test_on_each_device():
    found = tx.grad(loss_of(advection))(*arrays())
    expected = differences(lambda x: (advection(numpy, x, Y) ** 2).sum(), X)
    assert_close(tx.asarray(found, device="cpu"), expected)


@pytest.mark.parametrize("kind", ["scan", "cond"])
def test_a_body_cannot_be_rerun_on_an_overwritten_array(kind):
    def loss(x, y):
        w = y.copy()
        if kind == "scan":
            x, _ = tx.scan(lambda c, _: (c * w, None), x, length=3)
        else:
            x = tx.cond(x[0] > 0, lambda c: c * w, lambda c: c, x)
        w[0] = 7
        return x.sum()

    with pytest.raises(RuntimeError, match="then changed in place"):
        tx.jit(tx.grad(loss))(*arrays())


@pytest.mark.parametrize("transform", [tx.jit, tx.fuse])
def test_a_compiled_write_keeps_what_was_saved_before_it(transform, eager_to_fuse):
    @transform
    def overwrite(weights):
        weights[0] = 5
        weights *= 2

    for _ in range(2):
        x, weights = arrays()
        loss = (x.requires_grad_() * weights).sum()
        overwrite(weights)
        loss.backward()
        assert_same(x.grad, Y)


def test_a_write_by_numpys_own_code_keeps_what_was_saved():
    x, weights = arrays()
    loss = (x.requires_grad_() * weights).sum()
    tensorx.numpy.place(weights, Y > 1, [0])
    loss.backward()
    assert_same(x.grad, Y)


def test_tensors_keep_their_errors():
    x, weights = tx.tensor(X, requires_grad=True), tx.tensor(Y)
    loss = (x * weights).sum()
    weights[0] = 1
    tensorx.numpy.asarray(weights)[1] = 2  # too late to save it
    with pytest.raises(RuntimeError, match="then changed in place"):
        loss.backward()
    with pytest.raises(RuntimeError, match="cannot change in place"):
        tx.grad(lambda x: x.mul_(2).sum())(tx.tensor(X))


def test_many_small_writes_copy_what_was_saved_once():
    """A copy at each write would take 80 GB."""
    np = tensorx.numpy

    def loss(x):
        squares = (x * x).sum()
        for i in range(10_000):
            x[i] += 1
        return squares + x[0]

    found = tx.grad(loss)(np.ones(1_000_000))
    assert (found[0], found[1], found[-1]) == (3, 2, 2)
