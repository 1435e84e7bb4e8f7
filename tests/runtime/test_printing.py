"""Tensors as text."""

import numpy as np
import pytest
from support import make

import tensorx as tx


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (np.float32(1.5), "tensor(1.5, dtype=float32)"),
        (np.array(1.5, "bfloat16"), "tensor(1.5, dtype=bfloat16)"),
        (np.int8([[1, 2], [3, 4]]), "tensor([[1, 2],\n        [3, 4]], dtype=int8)"),
        (np.ones((0, 3), bool), "tensor([], shape=(0, 3), dtype=bool)"),
        (
            np.ones(2000, "bfloat16"),
            "tensor([1., 1., 1., ..., 1., 1., 1.], shape=(2000,), dtype=bfloat16)",
        ),
    ],
)
def test_repr(array, text):
    assert repr(make(array)) == text


def test_str_and_format():
    array = np.arange(3000).reshape(30, 100)
    assert str(make(array)) == f"{make(array)}" == str(array)
    assert f"{make(np.float32(1.5)):.2f}" == "1.50"


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("shape", [(10**8, 10**8), (2,) * 32])
def test_huge_views_are_abbreviated(dtype, shape):
    assert len(repr(tx.broadcast_to(make(np.ones((), dtype)), shape))) < 500
