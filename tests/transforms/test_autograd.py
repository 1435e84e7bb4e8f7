"""What `backward` and `grad` do, beyond each operation's own rule."""

import copy
import pickle

import numpy as np
import pytest
from support import FLOATS, LAYOUTS, assert_close, assert_same, make, read, sample, widened

import tensorx as tx

INF = float("inf")
on_each_device = pytest.mark.each_device(share=0.15)


def leaf(values=(1.0, 2.0, 3.0), dtype="float64"):
    return tx.tensor(values, dtype=dtype, requires_grad=True)


def slope(f, values, dtype="float64"):
    x = leaf(values, dtype)
    f(x).sum().backward()
    assert (x.grad.dtype, x.grad.shape) == (x.dtype, x.shape)
    return x.grad.tolist()


@pytest.mark.each_device
def test_gradients_accumulate_on_leaves_only():
    x, constant = leaf(), tx.ones(3, dtype="float64")
    middle = x * constant
    (middle * x + x).sum().backward()
    assert x.grad.tolist() == [3, 5, 7] and not x.grad.requires_grad
    with pytest.warns(UserWarning, match="not a leaf"):
        assert middle.grad is None and constant.grad is None
    x.backward([1, 0, -1])
    assert x.grad.tolist() == [4, 5, 6]


def test_what_requires_a_gradient():
    x = leaf()
    assert all(y.requires_grad for y in (x[1:], x + 1, x.astype("float16"), tx.tensor(x)))
    untracked = (x > 1, x.argmax(), x.astype("int32"), x.detach(), tx.stop_gradient(x))
    assert not any(y.requires_grad for y in (*untracked, tx.zeros_like(x), x.view("int64")))
    assert slope(lambda y: y * tx.stop_gradient(y), [2, 3]) == [2, 3]


def test_a_frozen_leaf_gets_nothing():
    a, b = leaf(), leaf()
    loss = (a * b).sum()
    b.requires_grad_(False)
    loss.backward()
    assert a.grad.tolist() == [1, 2, 3] and b.grad is None


@pytest.mark.parametrize(
    ("error", "words", "misuse"),
    [
        (RuntimeError, "requires a gradient", lambda x: x.detach().sum().backward()),
        (ValueError, "one real number", lambda x: x.backward()),
        (TypeError, "one real number", lambda x: (x * 1j).sum().backward()),
        (ValueError, "shape", lambda x: x.backward(tx.ones(1))),
        (TypeError, "complex", lambda x: x.backward(tx.ones(3) * 1j)),
        (TypeError, "floating", lambda x: x.astype("int64").requires_grad_()),
        (RuntimeError, "detach", lambda x: (x * 2).requires_grad_(False)),
        (ValueError, "shape", lambda x: setattr(x, "grad", x.new_zeros(2))),
        (TypeError, "float64", lambda x: setattr(x, "grad", tx.zeros(3))),
        (ValueError, "one real number", lambda x: tx.grad(tx.exp)(x)),
        (TypeError, "floating", lambda _: tx.grad(tx.sum)(3)),
        (TypeError, "argnums", lambda x: tx.grad(tx.sum, 1)(x)),
        (TypeError, "pair", lambda x: tx.grad(tx.sum, has_aux=True)(x)),
    ],
)
def test_misuse(error, words, misuse):
    x = leaf()
    with pytest.raises(error, match=words):
        misuse(x)
    assert x.grad is None


@pytest.mark.parametrize(
    "export",
    [
        tx.Tensor.numpy,
        np.asarray,
        np.from_dlpack,
        memoryview,
        pickle.dumps,
        lambda x: tx.tensor([x]),
    ],
)
def test_history_is_not_lost_by_accident(export):
    y = leaf() * 2
    with pytest.raises(RuntimeError, match="detach"):
        export(y)
    assert export(y.detach()) is not None


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_the_copy_of_a_leaf_is_another_leaf(clone):
    x = leaf()
    twin, again = clone([x, x])
    (twin * again).sum().backward()
    assert twin is again and twin.grad.tolist() == [2, 4, 6] and x.grad is None


@on_each_device
@pytest.mark.parametrize(
    "f", [lambda a, b: a + b, lambda a, b: a[:] + b.copy(), lambda a, b: tx.stack([a, b]).sum(0)]
)
def test_each_gradient_has_memory_of_its_own(f):
    a, b, seed = leaf(), leaf(), tx.tensor([1, 2, 3], dtype="float64")
    for _ in range(2):
        f(a, b).backward(seed)
    a.grad *= 10
    assert [x.tolist() for x in (a.grad, b.grad, seed)] == [[20, 40, 60], [2, 4, 6], [1, 2, 3]]
    first, second = tx.grad(lambda x, y: f(x, y).sum(), (0, 1))(a.detach(), b.detach())
    first[0] = 5
    assert (first.tolist(), second.tolist()) == ([5, 1, 1], [1, 1, 1])


def test_the_seed_is_never_written():
    x, seed = leaf(), tx.ones(3, dtype="float64")
    y = x * 2
    y[1] = 0
    (y + y[::-1] + x).backward(seed)
    y = x * 2
    y[1] = 0
    y.backward(seed)
    assert (x.grad.tolist(), seed.tolist()) == ([7, 1, 7], [1, 1, 1])


def test_a_leafs_gradient_can_be_the_seed():
    a, b = leaf(), leaf()
    a.grad = a.new_ones(3)
    (b * 2 + a).backward(a.grad)
    assert (a.grad.tolist(), b.grad.tolist()) == ([2, 2, 2], [2, 2, 2])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_leaf_of_any_layout(layout):
    values = sample("float64", (3, 4))
    x = make(values, layout).requires_grad_()
    ((x * x).sum() + x[1, ::2].sum()).backward()
    expected = 2 * values
    expected[1, ::2] += 1
    assert_same(x.grad, expected)


def test_a_broadcast_leaf_has_a_gradient_for_each_element():
    x = tx.ones(1).expand(3).requires_grad_()
    (x * tx.arange(3)).sum().backward()
    assert x.grad.tolist() == [0, 1, 2]


CHANGES = [
    lambda y: y.mul_(2),
    lambda y: y[1:][::-1].add_(1),
    lambda y: y.detach().fill_(0),
    lambda y: y.detach().view("int64").fill_(0),
    lambda y: y.__setitem__(0, 5),
    lambda y: y.__setitem__([0, 1], 5),
    lambda y: y.__setitem__(y > 0, 5),
    lambda y: y.put_([0], 5),
    lambda y: y.scatter_(0, [0], 5),
    lambda y: y.scatter_reduce_(0, [0], 5, "sum"),
    lambda y: y[None].tril_(),
    lambda y: y.bernoulli_(0.5),
    lambda y: y.dropout_(0.5),
    lambda y: tx.nn.relu(y, inplace=True),
    lambda y: tx.add(1.0, 2.0, out=y),
    lambda y: tx.matmul(y.new_ones((3, 2)), y.new_ones(2), out=y),
    lambda y: tx.nn.batch_norm(y.new_ones((2, 3)), y.detach(), y.new_ones(3), training=True),
]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("saved", ["constant", "input", "result"])
@pytest.mark.parametrize("recorded", [False, True])
def test_a_changed_saved_tensor_is_refused(change, saved, recorded):
    x, other = leaf(), leaf()
    y = {"constant": x.detach().copy(), "input": x + 1, "result": x.exp()}[saved]
    loss = (y if saved == "result" else x * y).sum() + other.sum()
    (change if recorded else tx.no_grad(change))(y)
    with pytest.raises(RuntimeError, match=r"(multiply|exp) saved .* changed in place"):
        loss.backward()
    assert x.grad is None and other.grad is None


@pytest.mark.parametrize("use", [lambda x, i: x.gather(0, i), lambda x, i: x.scatter(0, i, 0)])
def test_a_changed_index_never_gives_a_wrong_gradient(use):
    x, index = leaf(), tx.tensor([0, 1])
    loss = use(x, index).sum()
    index[0] = 2
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


def test_a_tensor_that_is_not_saved_may_change():
    x = leaf()
    y = x + 1
    loss = (y * 3).sum()
    y *= 100
    loss.backward()
    assert x.grad.tolist() == [3, 3, 3]


@pytest.mark.parametrize("change", [c for c in CHANGES if "detach" not in c.__code__.co_names])
def test_a_leaf_changes_only_under_no_grad(change):
    x = leaf()
    for target in (x, x[:]):
        with pytest.raises(RuntimeError, match="no_grad"):
            change(target)
    assert x.tolist() == [1, 2, 3]
    with tx.no_grad():
        change(x)
    x.sum().backward()
    assert x.grad.tolist() == [1, 1, 1]


def random_view(rng, x):
    for _ in range(rng.integers(3)):
        x = [x.T, x[::-1], x[:, ::-1]][rng.integers(3)]
    return x[[slice(2), slice(1, 3), slice(None, None, 2)][rng.integers(3)]]


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("seed", range(12))
def test_random_writes_through_views(seed, dtype):
    """The program is linear, so NumPy's result for each unit input is a column of its Jacobian."""

    def program(x, zeros):
        rng, pool = np.random.default_rng(seed), [x * 2, x.T + x, zeros]
        views = [random_view(rng, pool[i % 3]) for i in range(6)]
        for _ in range(10):
            target, source = (views[i] for i in rng.integers(6, size=2))
            kind = rng.integers(6)
            if kind == 0:
                target[...] = source.copy()
            elif kind == 1:
                target += source
            elif kind == 2:
                target *= -2
            elif kind == 3:
                target[:, 1] = 0
            elif kind == 4:
                target[[1, 0], [2, 0]] = source[0, :2].copy()
            else:
                target.real[...] += x.real[1]
        return pool[0] + pool[1].T * 3 + pool[2] * 5 + views[rng.integers(6)][0]

    weights, expected = sample(dtype, (3, 3)).round(), np.zeros((3, 3), dtype)
    for place in np.ndindex(3, 3):
        for unit in (1, 1j)[: 1 + (dtype == "complex128")]:
            x = np.zeros((3, 3), dtype)
            x[place] = unit
            expected[place] += unit * np.vdot(weights, program(x, np.zeros_like(x))).real
    x = leaf(np.ones((3, 3)), dtype)
    program(x, x.new_zeros((3, 3))).backward(weights)
    assert_same(x.grad, expected, signed_zeros=False)


def test_only_the_last_write_to_a_place_has_a_gradient():
    assert slope(lambda x: x.new_zeros(2).index_put([1, 0, 1], x), [1, 2, 3]) == [0, 1, 1]


def test_a_second_backward_needs_the_graph_retained():
    x, other = leaf(), leaf()
    shared = x + x
    loss = shared.sum()
    loss.backward(retain_graph=True)
    loss.backward()
    for again in (loss, (shared + other).sum()):
        with pytest.raises(RuntimeError, match="retain_graph"):
            again.backward()
    assert x.grad.tolist() == [4, 4, 4] and other.grad is None


def test_create_graph():
    x = leaf()
    loss = (x**3).sum()
    loss.backward(create_graph=True)
    loss.backward(create_graph=True)
    first, x.grad = x.grad, None
    first.sum().backward()
    assert (first.tolist(), x.grad.tolist()) == ([6, 24, 54], [12, 24, 36])


def test_grad_nests():
    f = lambda x: x**4  # noqa: E731
    for expected in (32, 48, 48, 24, 0):
        f = tx.grad(f)
        assert f(2.0).item() == expected and not f(2.0).requires_grad
    # The inner derivative must not be taken with respect to the outer variable too.
    assert tx.grad(lambda x: x * tx.grad(lambda y: x + y)(x))(1.0).item() == 1
    assert tx.grad(lambda x: x * tx.grad(lambda y: x * y)(2.0))(3.0).item() == 6


def test_grad_of_trees_and_several_arguments():
    def f(tree, scale, *, shift):
        return (tree["w"] * tree["rest"][0]).sum() * scale + shift

    tree = {"w": tx.tensor([1.0, 2.0]), "rest": (3.0, tx.ones(2))}
    value, (of_scale, found) = tx.value_and_grad(f, (-1, 0))(tree, 2.0, shift=1)
    assert (value.item(), of_scale.item(), found["w"].tolist()) == (19, 9, [6, 6])
    assert [x.tolist() for x in found["rest"]] == [6, [0, 0]]
    assert not value.requires_grad and not tree["w"].requires_grad


def test_grad_is_differentiable_by_what_it_closes_over():
    w, x = leaf(), tx.ones(3, dtype="float64")
    penalty = tx.grad(lambda y: (w * w * y).sum())
    assert not tx.no_grad(penalty)(x).requires_grad
    found = penalty(x)
    assert w.grad is None
    found.sum().backward()
    assert w.grad.tolist() == [2, 4, 6]


def test_an_auxiliary_result_keeps_its_history_outside_the_call():
    def outer(x):
        def inner(y):
            square = y * y
            return square, {"outer": square * x, "inner": square}

        found, aux = tx.grad(inner, has_aux=True)(3.0)
        assert not aux["inner"].requires_grad
        return found + aux["outer"]

    assert tx.grad(outer)(2.0).item() == 9


@on_each_device
@pytest.mark.parametrize(
    ("f", "values", "expected"),
    [
        (tx.max, [3, 1, 3], [0.5, 0, 0.5]),
        (lambda x: x.min(1), [[1, 1], [2, 0]], [[0.5, 0.5], [0, 1]]),
        (lambda x: tx.maximum(x, 1), [0, 1, 2], [0, 0.5, 1]),
        (lambda x: x.norm(INF), [-3, 1, 3], [-0.5, 0, 0.5]),
        (tx.relu, [-1, 0, 1], [0, 0, 1]),
        (tx.sat01, [-1, 0, 0.5, 1, 2], [0, 0, 1, 0, 0]),
        (lambda x: x.clip(0, 1), [-1, 0, 1, 2], [0, 1, 1, 0]),
        (tx.abs, [-2, 0], [-1, 0]),
        *[(lambda x, p=p: x.norm(p), [0, 0], [0, 0]) for p in (0, 0.5, 1, 2, 3, INF, -1)],
        (lambda x: x.dist(x.detach()), [1, 2], [0, 0]),
        (tx.std, [0.1, 0.1, 0.1], [0, 0, 0]),
        (lambda x: x.logsumexp(1), [[-INF, -INF], [0, -INF]], [[0, 0], [1, 0]]),
        (tx.logsumexp, [1e300, 1e300], [0.5, 0.5]),
        (lambda x: tx.logaddexp(x, -INF), [-INF, 0], [0, 1]),
        (lambda x: tx.hypot(x, 0) + tx.atan2(x, 0), [0], [0]),
        (lambda x: x**0 + 0**x, [0, 2], [0, 0]),
        (lambda x: x.prod(1), [[0, 2, 3], [0, 0, 3]], [[6, 0, 0], [0, 0, 0]]),
        (lambda x: x[:0].sum() + x[:0].norm(), [1], [0]),
    ],
)
def test_corners(f, values, expected):
    assert slope(f, values) == expected


def test_complex_gradients_point_uphill():
    assert slope(lambda z: abs(z) ** 2, [3 + 4j], "complex128") == [6 + 8j]
    assert slope(lambda z: (z * (2 + 3j)).real, [1j], "complex64") == [2 - 3j]
    assert slope(lambda x: (x * (2 + 3j)).imag, [1]) == [3]


@on_each_device
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_gradient_has_the_dtype_of_its_leaf(dtype):
    x, wide = leaf([1], dtype), leaf(np.ones(4096))
    (x * wide + tx.arange(4096)).sum().backward()
    assert (x.grad.dtype.name, x.grad.tolist()) == (dtype, [4096])
    assert_same(wide.grad, np.ones(4096))


@pytest.mark.parametrize("dtype", [dtype for dtype in FLOATS if "16" in dtype])
@pytest.mark.parametrize(
    "share",
    [
        tx.mean,
        tx.nanmean,
        tx.max,
        tx.nanmin,
        lambda x: x.norm(INF),
        lambda x: x.scatter_reduce(0, tx.zeros(len(x), dtype="int64"), x, "mean", False)[0],
        lambda x: x.scatter_reduce(0, tx.zeros(len(x), dtype="int64"), x, "amax", False)[0],
    ],
)
def test_counts_are_not_rounded_to_16_bits(share, dtype):
    for count in (257, 70000):
        x = leaf(np.ones(count), dtype)
        share(x).backward(1024)
        assert_close(x.grad, np.full(count, 1024 / count), dtype, 0)


@pytest.mark.parametrize("dtype", [dtype for dtype in FLOATS if "16" in dtype])
def test_16_bit_gradients_of_repeated_elements_are_summed_widely(dtype):
    for repeat in (lambda x: x.expand(4096), lambda x: x[tx.zeros(4096, dtype="int64")]):
        x = leaf([1], dtype)
        repeat(x).sum().backward()
        assert widened(read(x.grad)) == 4096


def test_an_array_operand_may_change_before_backward():
    x, array = leaf(), np.array([4.0, 5.0, 6.0])
    loss = (x * array).sum() + x @ array
    array[:] = 0
    loss.backward()
    assert x.grad.tolist() == [8, 10, 12]


def test_a_view_made_under_no_grad_takes_no_history():
    x = leaf()
    y = x * 2
    with tx.no_grad():
        hidden = y[:2]
    with pytest.raises(RuntimeError, match="made under no_grad"):
        hidden += x[:2]
    assert y.tolist() == [2, 4, 6]


def test_repeating_nothing_keeps_history():
    assert slope(lambda x: tx.repeat(x, 0), [1, 2]) == [0, 0]
