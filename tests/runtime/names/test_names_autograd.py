"""Gradients have their tensors' names. test_names.py has each operation's."""

import pytest
from cases.names import operand, spelled
from support import assert_same, read

import tensorx as tx


def through_views(x, w):
    return x.T[1:].reshape(-1).sin().sum() + (x[::-1] @ w).square().sum()


def in_place(x, w):
    y = tx.zeros((3, 4), dtype="float64")
    y += x
    y[0] *= w
    y.T[1].exp_()
    y[[1, 1]] = w
    return tx.multiply(y, w, out=y).sum()


def renamed(x, w):
    return (x.with_names("p", "q") * w.with_names("q")).sum() * abs(-x).sum()


class Scaled(tx.autograd.Function):
    @staticmethod
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w)
        return x * w

    @staticmethod
    def backward(ctx, g):
        x, w = ctx.saved_tensors
        assert g.names == x.names
        return g * w, g * x


def custom(x, w):
    y = Scaled.apply(x, w)
    assert y.names == x.names
    return y.square().sum()


def by_backward(f, x, w):
    f(x.requires_grad_(), w.requires_grad_()).backward()
    f(x, w).backward()
    return x.grad, w.grad


def by_transform(f, x, w):
    return tx.value_and_grad(f, (0, 1))(x, w)[1]


def second_order(f, x, w):
    return tx.grad(lambda x, w: tx.grad(f)(x, w).square().sum(), (0, 1))(x, w)


def with_graph(f, x, w):
    f(x.requires_grad_(), w.requires_grad_()).backward(create_graph=True)
    x.grad.square().sum().backward()
    return x.grad.detach(), w.grad.detach()


@pytest.mark.parametrize("f", [through_views, in_place, renamed, custom])
@pytest.mark.parametrize("way", [by_backward, by_transform, second_order, with_graph])
def test_gradients(f, way):
    named, plain = (way(f, operand("bc", n), operand("c", n)) for n in (True, False))
    assert [each.names for each in named] == [spelled("bc"), spelled("c")]
    for gradient, expected in zip(named, plain, strict=True):
        assert not any(expected.names)
        assert_same(gradient, read(expected))


@pytest.mark.parametrize("f", [through_views, in_place, custom, lambda x, w: x * w * 1j])
def test_against_differences(f):
    assert tx.autograd.gradcheck(f, [operand("bc"), operand("c")])


def test_an_unused_argument():
    assert tx.grad(lambda x, w: w.sum())(operand("bc"), operand("c")).names == spelled("bc")


def test_the_seed_must_suit():
    x = operand("s").requires_grad_()
    y = x * 2
    with pytest.raises(ValueError, match=r"backward: the names 'ss' and 'tt'"):
        y.backward(operand("t"))
    with tx.no_grad():
        y.backward(operand("s"))
    assert_same(x.grad, 2 * read(operand("s")))


def test_an_assigned_gradient_takes_the_names():
    x, gradient = operand("s").requires_grad_(), operand("s", False)
    with tx.scope():
        x.grad = gradient
    assert (x.grad.names, gradient.names) == (spelled("s"), (None,))
    with pytest.raises(ValueError, match=r"grad: the names 'ss' and 'tt'"):
        x.grad = operand("t")


def test_the_gradient_follows_a_leaf_that_gains_names():
    x = operand("s", False).requires_grad_()
    x.sum().backward()
    with tx.no_grad():
        x -= operand("s")
    x.sum().backward()
    assert (x.grad.names, x.grad.tolist()) == (spelled("s"), [2, 2, 2])


def test_guards_see_through_names():
    x = operand("s").requires_grad_()
    with pytest.raises(RuntimeError, match="in place"):
        x += 1
    y = x.exp()
    y.mul_(2)
    with pytest.raises(RuntimeError, match="changed in place"):
        y.sum().backward()
    with tx.no_grad():
        assert not any(y.requires_grad for y in (x + 1, x[:], x.flip(), x.with_names("t")))


@pytest.mark.parametrize("optimizer", [tx.optim.SGD, tx.optim.AdamW])
@pytest.mark.parametrize("factor", [1, 1j])
def test_optimizers(optimizer, factor):
    def trained(named):
        x = (operand("bc", named) * factor).T.requires_grad_()
        steps = optimizer({"x": x}, 0.1, *([0.9] if optimizer is tx.optim.SGD else []))
        for _ in range(3):
            with tx.scope():
                abs(x - 1).square().sum().backward()
                tx.optim.clip_grad_norm_(x, 1)
                steps.step()
                steps.zero_grad(set_to_none=False)
            assert x.grad.names == x.names
            steps.load_state_dict(steps.state_dict())
        return x.detach()

    assert trained(True).names == spelled("cb")
    assert_same(trained(True), read(trained(False)))
