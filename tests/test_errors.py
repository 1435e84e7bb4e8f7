"""Errors have the right type, name the operation and operands, and change nothing."""

import numpy as np
import pytest
from support import assert_same, make

import tensorx as tx

pytestmark = pytest.mark.each_device

ARRAY = np.int8([[1, 2, 3], [4, 5, 0]])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: x + x.T, ValueError, r"add: .*\(2, 3\) and \(3, 2\)"),
        (lambda x: x @ x, ValueError, r"matmul: inner sizes differ: \(2, 3\) and \(2, 3\)"),
        (lambda x: x[0].add_(x), ValueError, r"add: .*\(2, 3\) into \(3,\)"),
        (lambda x: x.add_(128), OverflowError, "add: 128 does not fit int8"),
        (
            lambda x: x.astype("float16") * 10**400,
            OverflowError,
            "multiply: .* 1329 bits",
        ),
        (lambda x: x.mul_(0.5), TypeError, "multiply: .*float32.*int8"),
        (lambda x: x.floor_divide_(x), ZeroDivisionError, "floor_divide: "),
        (lambda x: x.remainder_(0), ZeroDivisionError, "remainder: "),
        (lambda x: x.pow_(x - 1), ValueError, "pow: .*negative"),
        (lambda x: tx.exp(x, out=ARRAY), TypeError, "exp: out must be a tensor"),
        (lambda x: tx.real(x, out=x.T), ValueError, "real: "),
        (lambda x: tx.imag(x, out=x.T), ValueError, "imag: "),
        (lambda x: x.clip_(x.T), ValueError, "clip: "),
        (lambda x: x.clip_(max=-300), OverflowError, "clip: "),
        (lambda x: x.clip_(np.uint64(1)), TypeError, "clip: "),
        (lambda x: x.fill_([1, 2, 300]), OverflowError, r"fill_: 300 at \[2\]"),
        (lambda x: x.fill_(1j), TypeError, "fill_: "),
        (lambda x: x.sum(2), ValueError, "sum: axis 2"),
        (lambda x: x.mean_(-3), IndexError, "mean: axis -3"),
        (lambda x: x.sum((0, -2)), ValueError, "sum: .*repeated"),
        (lambda x: x.cumulative_sum(), ValueError, r"cumulative_sum: .*\(2, 3\)"),
        (lambda x: x.norm("fro"), TypeError, "norm: p "),
        (lambda x: x.renorm_(2, 0, -1), ValueError, "renorm: maxnorm"),
        (lambda x: x.reshape(4, -1), ValueError, r"reshape: .*\(2, 3\) as \(4, -1\)"),
        (lambda x: x.T.view(6), ValueError, "view: .*copy"),
        (lambda x: x.squeeze(0), ValueError, "squeeze: "),
        (lambda x: x.transpose(0), TypeError, "transpose: expected two axes"),
        (lambda x: tx.where(x, x), TypeError, "where: .*both"),
        (lambda x: x.var(correction=x), TypeError, r"var: correction .*\(2, 3\)"),
        (lambda x: x.permute(0), ValueError, "permute: "),
        (lambda x: tx.permute_dims(x, 1), TypeError, "permute_dims: "),
        (lambda x: x.tril(0.5), TypeError, "tril: k "),
        (lambda x: x[2], IndexError, "index: 2 .*size 2"),
        (lambda x: x[0, 0, 0], IndexError, r"index: .*\(2, 3\)"),
        (lambda x: x[0.0], IndexError, "index: .*float"),
        (lambda x: x[(None,) * 31], ValueError, "index: .*32"),
        (lambda x: x.item(), ValueError, r"item: .*\(2, 3\)"),
        (bool, ValueError, r"bool: .*\(2, 3\)"),
        (lambda x: x.astype("float128"), TypeError, "astype: 'float128'"),
        (lambda _: tx.zeros((2, -1)), ValueError, "zeros: negative"),
        (lambda _: tx.zeros((2**40, 2**40)), ValueError, "zeros: .*too large"),
        (lambda _: tx.ones(2**58), MemoryError, "ones: cannot allocate"),
        (lambda _: tx.eye(2, k=0.5), TypeError, "eye: k "),
        (lambda _: tx.arange(0, 1, 0), ValueError, "arange: "),
        (lambda _: tx.arange(1j), TypeError, "arange: "),
        (lambda _: tx.arange(300, dtype="int8"), OverflowError, "arange: "),
        (lambda _: tx.linspace(0, 1, 2.5), TypeError, "linspace: num "),
        (lambda _: tx.logspace(0, 1, 2, base="e"), TypeError, "logspace: "),
    ],
)
def test_errors(call, error, message):
    x = make(ARRAY)
    with pytest.raises(error, match=f"^{message}"):
        call(x)
    assert_same(x, ARRAY)
