"""vjp, autograd.grad, hooks and checkpoint, against derivatives worked out by hand."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from support import read

import tensorx as tx

pytestmark = pytest.mark.each_device


def leaf(*values):
    return tx.tensor(values, requires_grad=True)


def test_vjp_of_trees_can_be_used_again():
    def f(x, scale):
        return {"y": x["a"] ** 2 * scale, "total": x["a"].sum(), "at": x["a"].argmax()}, "aux"

    with tx.scope():
        out, pull_back, aux = tx.vjp(f, {"a": tx.tensor([1.0, 2.0])}, 3.0, has_aux=True)
        assert (out["y"].tolist(), out["y"].requires_grad, aux) == ([3, 12], False, "aux")
    for weight in (1, 2):
        of_x, of_scale = pull_back({"total": 10.0, "y": [weight, 0.0], "at": None})
        assert (of_x["a"].tolist(), of_scale) == ([6 * weight + 10, 10], weight)
    with pytest.raises(ValueError, match="only one tree has 'at'"):
        pull_back({"total": 1.0, "y": [1.0, 1.0]})
    with pytest.raises(ValueError, match=r"vjp: the gradient has the shape \(\), not \(2,\)"):
        pull_back({"total": 1.0, "y": 1.0, "at": None})


def test_vjp_nests_with_grad():
    def f(x, u):
        y, pull_back = tx.vjp(lambda z: z**3, x)
        return y + pull_back(u)[0]  # x^3 + 3 x^2 u

    assert tx.grad(f, (0, 1))(2.0, 5.0) == (12 + 60, 12)


def test_grad_by_leaves_and_what_lies_between():
    w = leaf(1.0, 2.0)
    hidden = w * w
    outputs = [(hidden * w).sum(), hidden]
    found = tx.autograd.grad(outputs, [w, hidden, hidden[1:], w], [None, [10.0, 10.0]], True)
    assert [g.tolist() for g in found] == [[23, 52], [11, 12], [12], [23, 52]]
    assert w.grad is None and not found[0].requires_grad
    assert tx.autograd.grad(outputs[0], w)[0].tolist() == [3, 12]
    with pytest.raises(RuntimeError, match="retain_graph"):
        tx.autograd.grad(outputs[0], w)


def test_grad_by_an_intermediate_leaves_the_graph_before_it():
    w = leaf(3.0)
    hidden = w * w
    tx.autograd.grad(hidden * hidden, hidden)
    hidden.backward()
    assert w.grad.tolist() == [6]


def test_a_penalty_on_a_gradient():
    w, x = leaf(2.0), leaf(3.0)
    (slope,) = tx.autograd.grad(w * x**2, x, create_graph=True)
    (slope**2).backward()  # 4 w^2 x^2
    assert (w.grad.tolist(), x.grad.tolist()) == ([144], [96])


def test_unused_and_unfit_inputs():
    w, unused = leaf(1.0), leaf(1.0, 1.0)
    assert tx.autograd.grad(w * 2, [unused, w], allow_unused=True)[0] is None
    assert tx.autograd.grad(w * 2, unused, materialize_grads=True)[0].tolist() == [0, 0]
    for inputs, words in [
        ([w, unused], "no output depends on input 1"),
        (tx.ones(1), "input 0 does not require"),
        (w.broadcast_to(3), "more than once"),
    ]:
        with pytest.raises(RuntimeError, match=words):
            tx.autograd.grad(w * 2, inputs)


def test_enable_grad():
    w = leaf(1.0)
    with tx.no_grad():
        with tx.enable_grad():
            assert (w * 2).requires_grad
        assert tx.enable_grad(lambda: w * 2)().requires_grad and not (w * 2).requires_grad


def test_hooks_see_the_whole_gradient_in_turn_and_can_change_it():
    w, seen = leaf(1.0, 2.0), []
    hidden = w * 3
    loss = (hidden * hidden).sum() + hidden[0]
    hidden.register_hook(lambda g: seen.append(g.tolist()))
    hidden.retain_grad(), hidden.retain_grad(), w.retain_grad()
    hidden.register_hook(lambda g: g.mul_(2))
    with w.register_hook(lambda g: g + 1):
        loss.backward(retain_graph=True)
    assert (seen, hidden.grad.tolist(), w.grad.tolist()) == ([[7, 12]], [14, 24], [43, 73])
    loss.backward()
    assert (hidden.grad.tolist(), w.grad.tolist()) == ([28, 48], [85, 145])


def test_a_hook_on_a_view_has_those_elements_of_the_gradient():
    w = leaf(1.0, 2.0, 3.0, 4.0)
    column = (w * 1).reshape(2, 2)[:, 1]
    loss = (column[::-1] ** 2).sum()
    column.retain_grad()
    column.register_hook(lambda g: -g)
    loss.backward()
    assert (column.grad.tolist(), w.grad.tolist()) == ([-4, -8], [0, -4, 0, -8])


@pytest.mark.parametrize("result", [lambda g: 1.0, lambda g: g[:1], lambda g: g.astype("float64")])
def test_a_hook_that_returns_something_else_is_an_error(result):
    w = leaf(1.0, 2.0)
    w.register_hook(result)
    with pytest.raises((TypeError, ValueError), match="a hook returned"):
        w.sum().backward()
    assert w.grad is None


def test_hooks_on_leaves_and_arguments():
    w = leaf(1.0, 2.0)
    w.register_hook(lambda g: g * 3)
    w.requires_grad_(False).requires_grad_()

    def block(x):
        x.register_hook(lambda g: -g)
        return (x * x).sum()

    tx.checkpoint(block)(w).backward()
    assert (w.grad.tolist(), tx.grad(block)(tx.ones(1)).tolist()) == ([-6, -12], [-2])
    with pytest.raises(RuntimeError, match="view of a leaf"):
        w.reshape(2, 1).register_hook(print)


def test_a_retained_gradient_is_that_of_the_latest_value():
    hidden = leaf(1.0) * 1
    hidden.retain_grad()
    hidden *= 2
    hidden.retain_grad()
    hidden.backward()
    assert hidden.grad.tolist() == [1]


@pytest.mark.parametrize("write", [id, lambda x: x.__setitem__(0, 1)])
def test_a_hook_that_holds_its_tensor_is_freed_with_the_graph(write):
    w = leaf(1.0)
    hidden = w * 2
    write(hidden)
    hidden.register_hook(lambda g, own=hidden: None)
    hidden.backward()
    reference = weakref.ref(hidden)
    del hidden
    assert reference() is None


@pytest.mark.parametrize("last", [lambda x: x * 1, lambda x: x.copy()])
def test_a_gradient_is_retained_though_the_leaf_is_gone(last):
    hidden = last(leaf(3.0) * 2)
    hidden.retain_grad()
    (hidden * hidden).backward()
    assert hidden.grad.tolist() == [12]


def test_gradients_have_the_names_of_their_tensors():
    w, seen = leaf(1.0, 2.0).with_names("row").requires_grad_(), []
    hidden = tx.checkpoint(lambda x: x * x)(w)
    hidden.retain_grad(), hidden.register_hook(lambda g: seen.append(g) or g)
    seen += tx.autograd.grad(hidden.sum("row"), w)
    seen += tx.vjp(tx.exp, w)[1](hidden)
    assert [x.names for x in (hidden, hidden.grad, *seen)] == [("row",)] * 5


def both_ways(program):
    """Compare what the program gives with checkpoints and without, and the next draw."""
    outcomes = []
    for wrap in (lambda f: f, tx.checkpoint):
        tx.manual_seed(3)
        outcomes.append([read(x.detach()) for x in [*program(wrap), tx.rand(1)]])
    for plain, found in zip(*outcomes, strict=True):
        np.testing.assert_allclose(found, plain, rtol=1e-5, atol=1e-6)


def test_checkpoints_nest_with_closures_trees_and_draws():
    def program(wrap):
        w, x = (tx.randn((4, 4), requires_grad=True) for _ in range(2))
        shared = w.tanh()
        inner = wrap(lambda y: (y @ shared.T).dropout(0.5) + tx.rand(4))

        def block(parts, *, scale):
            y = inner(parts["x"].dropout(0.25)) * w[0] * scale
            return y, {"same": parts["x"], "w": w, "count": 3, "at": y.argmax(), "unused": y * 2}

        y, extra = wrap(block)({"x": x}, scale=2.0)
        assert extra["count"] == 3
        (inner(y) * extra["same"] + extra["w"] + shared).sum().backward()
        return y, w.grad, x.grad

    both_ways(program)


def test_second_derivatives_through_a_checkpoint():
    def program(wrap):
        w = tx.randn(3, requires_grad=True)
        f = wrap(lambda x: (x * w).sin().dropout(0.25).sum())
        (tx.grad(f)(w * 2) ** 2).sum().backward()
        return [w.grad]

    both_ways(program)


def test_a_checkpoint_repeats_the_defaults_but_not_running_statistics_or_hooks():
    def program(wrap):
        x, mean, variance = tx.randn((5, 2), requires_grad=True), tx.zeros(2), tx.ones(2)
        w = leaf(1.0, 2.0)
        w.register_hook(lambda g: g * 2)
        block = wrap(lambda y: tx.nn.batch_norm(y, mean, variance, w, training=True) * tx.rand(2))
        with tx.defaults(dtype="float64"):
            y = block(x)
        (y**3).sum().backward()
        return x.grad, w.grad, mean, variance

    both_ways(program)


def test_checkpoints_with_shared_results_opaque_arguments_and_leaves_of_their_own():
    class Settings(dict):
        scale = 3

    def block(x, settings):
        z = tx.ones(2, requires_grad=True)
        (force,) = tx.autograd.grad((x * z**2).sum(), z, create_graph=True)
        y = force * settings.scale * settings["w"]
        return y, y[:1], y

    x, w = leaf(1.0, 2.0), leaf(1.0)
    whole, part, same = tx.checkpoint(block)(x, Settings(w=w))
    part *= 5
    (whole.sum() + part.sum()).backward()
    assert same is whole and whole.tolist() == [6, 12]
    assert (x.grad.tolist(), w.grad.tolist()) == ([36, 6], [48])


@pytest.mark.parametrize(
    ("f", "values"),
    [(tx.multiply, (1.0, -1.0)), (tx.roll, (1, 2)), (lambda x, w: x * w[0], ([2.0], [2.0]))],
)
def test_a_checkpoint_notices_a_loop_variable(f, values):
    start = leaf(1.0, 2.0, 3.0, 4.0)
    y = start.astype("float64")
    for value in values:
        value = leaf(*value) if isinstance(value, list) else value
        y = tx.checkpoint(lambda x: f(x, value))(y)  # noqa: B023
    with pytest.raises(RuntimeError, match="has changed since"):
        y.sum().backward()


@pytest.mark.parametrize("number", [float, np.float32, lambda n: tx.ones(1) * n])
def test_a_checkpoint_notices_a_constant_that_leaves_the_result_as_it_was(number):
    y = start = leaf(0.0)
    for factor in map(number, (2, 5)):
        y = tx.checkpoint(lambda x: x * factor)(y)  # noqa: B023
    with pytest.raises(RuntimeError, match="has changed since"):
        y.backward()
    assert start.grad is None


def test_a_checkpoint_notices_writes():
    x, shift, factor = leaf(0.0), tx.zeros(1), tx.ones(1)
    for changed in (factor, shift):  # the first leaves the result as it was
        y = tx.checkpoint(lambda x: x * factor + shift)(x)
        changed += 1
        with pytest.raises(RuntimeError, match="has changed since"):
            y.backward()
    given = x * 1
    y = tx.checkpoint(tx.exp)(given)
    given += 1
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()


@pytest.mark.cpu_only
def test_checkpoints_hold_only_their_arguments():
    def held(wrap):
        x = tx.ones(1 << 18, requires_grad=True)  # 1 MiB
        gc.disable(), tracemalloc.start()
        try:
            for _ in range(3):
                x = wrap(lambda y: y.sin().sin().sin().sin())(x)
            return round(tracemalloc.get_traced_memory()[0] / 2**20)
        finally:
            gc.enable(), tracemalloc.stop()

    assert (held(lambda f: f), held(tx.checkpoint)) == (12, 3)
