"""Draws that take their shape from a tensor: rand_like, randn_like, uniform_ and normal_."""

import numpy as np
import pytest
from support import assert_same, make, read

import tensorx as tx

pytestmark = pytest.mark.each_device


def seeded(draw, *arguments, **options):
    tx.manual_seed(5)
    return read(draw(*arguments, **options))


@pytest.mark.parametrize("dtype", ["bfloat16", "float64", "complex64"])
def test_they_draw_what_rand_and_randn_do(dtype):
    x = tx.ones((5, 3), dtype=dtype).T
    for plain, like, in_place in (
        (tx.rand, tx.rand_like, x.uniform_),
        (tx.randn, tx.randn_like, x.normal_),
    ):
        expected = seeded(plain, (3, 5), dtype=dtype)
        assert_same(make(seeded(like, x)), expected)
        assert_same(make(seeded(like, tx.ones((3, 5), dtype="int8"), dtype=dtype)), expected)
        assert in_place() is x
        assert_same(make(seeded(in_place)), expected)
        assert like(x, requires_grad=True).requires_grad and like(x).device == x.device


def test_the_parameters_of_the_distributions():
    values = seeded(tx.empty(4000).uniform_, -3, 5)
    assert -3 <= values.min() < -2.9 and 4.9 < values.max() < 5
    values = seeded(tx.empty(4000).normal_, 10, std=2)
    assert abs(values.mean() - 10) < 0.15 and abs(values.std() - 2) < 0.1


def test_a_parameter_is_initialised_under_no_grad_only():
    w = tx.ones(3, requires_grad=True)
    for write in (w.normal_, w.uniform_, w.zero_, lambda: w.copy_([1, 2, 3])):
        with pytest.raises(RuntimeError):
            write()
        with tx.no_grad():
            assert write() is w
    assert w.requires_grad and w.tolist() == [1, 2, 3]


def test_bad_arguments_change_nothing():
    x, whole = tx.ones(2), tx.ones(2, dtype="int32")
    for error, call in [
        (TypeError, lambda: tx.rand_like(whole)),
        (TypeError, whole.normal_),
        (ValueError, lambda: x.normal_(0, -1)),
        (ValueError, lambda: x.uniform_(2, 1)),
    ]:
        with pytest.raises(error, match=r"^(rand_like|normal_|uniform_): "):
            call()
    assert x.tolist() == whole.tolist() == [1, 1]


@pytest.mark.parametrize("compiler", [tx.fuse, tx.jit])
def test_a_compiled_function_draws_anew_on_each_call(compiler):
    def f(x):
        q, k = (x + tx.randn_like(x)).swapaxes(0, 1).chunk(2)
        y = (q * k).copy_(q + tx.rand_like(k))
        y[0, :1].zero_()
        return y + (+q).normal_() * (+k).uniform_()

    x, fused = tx.ones((3, 4)), compiler(f)
    found, expected = (seeded(lambda g=g: tx.stack([g(x), g(x)])) for g in (fused, f))
    assert np.array_equal(found, expected) and not np.array_equal(*found)


def test_copy_brings_values_and_gradients_across_devices():
    source = tx.tensor([1.0, 2.0], dtype="float64", device="cpu", requires_grad=True)
    x = tx.zeros((3, 2)).copy_(source)
    x.sum().backward()
    assert (x.dtype, x.tolist(), source.grad.tolist()) == (tx.float32, [[1, 2]] * 3, [3, 3])
    assert tx.zeros((3, 2), device="cpu").copy_(x).tolist() == x.tolist()
