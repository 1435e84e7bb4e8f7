"""`Function` and `gradcheck`."""

import numpy as np
import pytest

import tensorx as tx
from tensorx.autograd import Function, gradcheck


def leaf(values=(1.0, 2.0, 3.0), dtype="float64"):
    return tx.tensor(values, dtype=dtype, requires_grad=True)


def function(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (Function,), methods).apply


class ScaledExp(Function):
    @staticmethod
    def forward(ctx, x, scale, *, shift=0):
        assert isinstance(ctx, tx.autograd.Context)
        result = tx.asarray(np.exp(x.numpy() * scale))
        ctx.save_for_backward(result, None)
        ctx.scale = scale
        return result, result + shift, x.argmax()

    @staticmethod
    def backward(ctx, first, second, _):
        assert ctx.needs_input_grad == (True, False) and ctx.saved_tensors[1] is None
        return (first + second) * ctx.saved_tensors[0] * ctx.scale, None


@pytest.mark.parametrize("used", [0, 1])
def test_a_function_is_differentiable_twice(used):
    def f(x):
        return ScaledExp.apply(x, 0.5, shift=1)[used].sum()

    assert gradcheck(f, leaf()) and gradcheck(tx.grad(f), leaf())
    assert [y.requires_grad for y in ScaledExp.apply(leaf(), 1)] == [True, True, False]
    assert not ScaledExp.apply(tx.ones(1), 1)[0].requires_grad


def test_a_changed_saved_tensor_is_refused():
    x = leaf()
    result, _, _ = ScaledExp.apply(x, 1)
    result += 1
    with pytest.raises(RuntimeError, match="ScaledExp saved"):
        result.sum().backward()


def test_a_function_may_return_its_argument():
    reverse = function(
        lambda ctx, x: ctx.save_for_backward(x) or x, lambda ctx, g: -g * ctx.saved_tensors[0]
    )
    x = leaf()
    y = reverse(x)
    y *= 2
    y.sum().backward(create_graph=True)
    first, x.grad = x.grad, None
    first.sum().backward()
    assert [each.tolist() for each in (x, first, x.grad)] == [[1, 2, 3], [-2, -4, -6], [-2] * 3]


def test_a_function_may_return_a_list():
    x = leaf()
    results = function(lambda _, x: [x * 2, x * 3], lambda _, a, b: a * 2 + b * 3)(x)
    (results[1] + x).sum().backward()
    assert type(results) is list and x.grad.tolist() == [4, 4, 4]


def test_backward_may_change_the_gradient_that_it_gets():
    x, seed = leaf(), tx.ones(3, dtype="float64")
    (function(lambda _, x: x * 2, lambda _, g: g.mul_(2))(x) + x).backward(seed)
    assert (x.grad.tolist(), seed.tolist()) == ([3, 3, 3], [1, 1, 1])


@pytest.mark.parametrize(
    ("backward", "error", "words"),
    [
        (lambda _, g: g[:2], ValueError, "gradient 0 has the shape"),
        (lambda _, g: g.sum(), ValueError, "gradient 0 has the shape"),
        (lambda _, g: (g, g), ValueError, "expected 1 gradients"),
        (lambda _, g: {}[g.ndim], KeyError, "1"),
    ],
)
def test_a_wrong_backward_is_an_error(backward, error, words):
    x = leaf()
    with pytest.raises(error, match=words):
        function(lambda _, x: x * 2, backward)(x).sum().backward()
    assert x.grad is None and (x * 2).requires_grad


def test_what_would_lose_a_gradient_is_refused():
    x, ignore = leaf(), function(lambda *_, **__: tx.ones(1), None)
    for nested in ([x], {"x": x}, ([[x]],)):
        with pytest.raises(TypeError, match="by position"):
            ignore(nested)
        with pytest.raises(TypeError, match="by position"):
            ignore(option=nested)
    with pytest.raises(RuntimeError, match="changed an argument"):
        function(lambda _, y: y.mul_(2), None)(x * 1)
    for wrong in (lambda _, y: y.numpy() * 2, lambda _, y: {"y": y}, lambda _, y: (y, [y])):
        with pytest.raises(TypeError, match="forward must return"):
            function(wrong, None)(x)


@pytest.mark.parametrize(
    ("wrong", "dtype"),
    [
        (function(lambda _, x: x * 2, lambda _, g: g * 2.01), "float64"),
        (function(lambda _, x: x.flip(0), lambda _, g: g), "float64"),
        (function(lambda _, x: x * 2, lambda _, g: g * np.nan), "float64"),
        (function(lambda _, x: x * 1j, lambda _, g: g * 1j), "complex128"),
        (lambda x: (x, x.detach() * 2), "float64"),
    ],
)
def test_gradcheck_rejects_a_wrong_gradient(wrong, dtype):
    x = leaf(dtype=dtype)
    assert gradcheck(wrong, x, raise_exception=False) is False
    with pytest.raises(RuntimeError, match="of input 1 is"):
        gradcheck(lambda a, b: (a * 2, wrong(b)[-1]), (leaf(), x))
    assert x.grad is None and x.tolist() == [1, 2, 3]


def test_gradcheck_does_not_pass_for_want_of_anything_to_check():
    x = leaf()
    with pytest.raises(ValueError, match="no input"):
        gradcheck(tx.exp, tx.arange(3))
    with pytest.raises(TypeError, match="no floating"):
        gradcheck(tx.argmax, x)
    with pytest.raises(ValueError, match="rather than its argument"):
        gradcheck(lambda _: x * x, x)


def test_a_changed_tensor_kept_as_an_attribute_is_refused():
    class Scale(tx.autograd.Function):
        @staticmethod
        def forward(ctx, x, factor):
            ctx.factor, ctx.passes = factor, tx.zeros(())
            return x * factor

        @staticmethod
        def backward(ctx, g):
            ctx.passes += 1
            return g * ctx.factor, None

    x, factor = tx.ones((), requires_grad=True), tx.full((), 2.0)
    y = Scale.apply(x, factor)
    for _ in range(2):
        y.backward(retain_graph=True)
    factor += 5
    with pytest.raises(RuntimeError, match=r"ctx\.factor"):
        y.backward()
    assert x.grad.item() == 4
