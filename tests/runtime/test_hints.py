"""Guesses from PyTorch and NumPy get an error that names what to type."""

import inspect
import re
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
from support import assert_same

import tensorx as tx
from tensorx._runtime.hints import table

HABITS = {
    "x.clone()": "x.copy()",
    "x.numel()": "x.size",
    "x.dim()": "x.ndim",
    "x.size()": "x.shape",
    "x.size(0)": "x.shape[axis]",
    "x.float()": "x.to(tx.float32)",
    "x.long()": "x.to(tx.int64)",
    "x.bool()": "x.to(tx.bool)",
    "x.cuda()": 'x.to("cuda")',
    "x.t()": "x.T",
    "x.clamp(0, 1)": "x.clip(",
    "x.view_as(x)": "x.view(other.shape)",
    "x.data": "x.detach()",
    "setattr(x, 'data', x)": "no_grad",
    "x.median()": "tx.median",
    "x.dot(x)": "a @ b",
    "x.max(1).values": "argmax",
    "x.to_sparse().clone()": "x.copy()",
    "x.to_sparse().size()": "x.shape",
    "tx.cat([x, x])": "tx.concat",
    "tx.array([1])": "tx.tensor",
    "tx.from_numpy": "tx.asarray",
    "tx.arcsin": "tx.asin",
    "tx.long": "tx.int64",
    "tx.unique": "tx.unique_values",
    "tx.svd": "tx.linalg.svd",
    "tx.unsqueeze": "x.unsqueeze(",
    "tx.nanquantile": "numpy.nanquantile",
    "tx.nn.sigmoid": "tx.sigmoid",
    "tx.nn.Module": "tx.nn",
    "tx.random.rand": "tx.rand(",
    "tx.random.seed": "tx.manual_seed",
    "x.sum(dim=1)": "axis=",
    "x.sum(dim=1, keepdim=True)": "keepdims=",
    "x.with_names('a', 'b').sum(dim='a')": "axis=",
    "tx.fuse(lambda y: y.softmax(dim=0))(x)": "axis=",
    "x.mean_(dim=0)": "axis=",
    "x.tril_(diagonal=1)": "k=",
    "x.flip(dims=[0])": "axis=",
    "tx.fft.fftn(x, dim=[0])": "axes=",
    "x.permute(dims=(1, 0))": "by position",
    "x.var(unbiased=False)": "correction=",
    "x.var(1, False)": "correction=",
    "x.std(True)": "correction=",
    "x.varall(unbiased=False)": "biased=,",
    "tx.zeros(size=(2, 3))": "shape=",
    "tx.zeros(2, 3)": "zeros((2, 3))",
    "tx.randn(2, 3, 4)": "randn((2, 3, 4))",
    "x.tile(2, 3)": "tile(x, (2, 3))",
    "tx.zeros(3, tx.int32)": "dtype=",
    "x.sum(1, True)": "keepdims=",
    "tx.add(x, x, x)": "out=",
    "tx.max(x, x)": "tx.maximum",
    "tx.max(x, tx.tensor(0))": "tx.maximum",
    "x.min(tx.tensor(1))": "tx.minimum",
    "tx.stack(x, x)": "stack([a, b])",
    "x.transpose(0, 1, 2)": "permute",
    "x.to('gpu')": '"cuda"',
    "tx.ones(2, device='gpu:0')": '"cuda"',
    "x.repeat(4, 1)": "x.tile((4, 1))",
    "x.repeat(4, 1, 1)": "axis=",
    "x[0, :2].repeat((4, 1))": "tile",
    "tx.nn.layer_norm(x, (3,), x[0], x[0])": "normalized_shape",
    "tx.random.normal(0, 1, 3)": "normal_",
    "tx.save({'x': x}, 'x.npz')": "tx.save(path, data)",
    "tx.load('x.npz', map_location='cpu')": "device=",
}


def message_of(expression):
    with pytest.raises((AttributeError, TypeError, ValueError)) as caught:
        eval(expression, {"tx": tx, "x": tx.ones((2, 3))})
    return str(caught.value)


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_is_told_its_spelling_once(habit):
    hints = message_of(habit).split("; ")[1:]
    assert HABITS[habit] in "; ".join(hints) and len(set(hints)) == len(hints)


@pytest.mark.parametrize("call", ["x.sum(5)", "x.exp(dim=0)", "x.max(7)", "tx.nonsense", "x.other"])
def test_other_mistakes_get_no_advice(call):
    assert ";" not in message_of(call)


def test_python_s_own_words_stay_for_libraries_that_read_them():
    assert "unexpected keyword argument 'dim'" in message_of("x.sum(dim=0)")


def test_guesses_are_missing_and_unlisted():
    owners = [(tx.Tensor, table.TENSOR), (tx.ones(1), table.TENSOR)]
    owners += [(import_module(name), guesses) for name, guesses in table.MODULES.items()]
    for owner, guesses in owners:
        for name in set(" ".join(guesses).split()) - {"dask", "dsl"}:  # there once imported
            assert not hasattr(owner, name) and name not in dir(owner)
            assert inspect.getattr_static(owner, name, None) is None


def test_advice_names_what_exists():
    tables = [table.TENSOR, table.CALLED, table.CALLS, table.OTHER_KEYWORDS]
    for guesses in (*tables, *table.MODULES.values()):
        for guess in " ".join(guesses).split():
            for path in re.findall(r"\b(?:tx|x)(?:\.\w+)+", table.advice(guesses, guess)):
                eval(path, {"tx": tx, "x": tx.ones((2, 2))})


def test_right_lookups_take_python_s_fast_paths():
    x = tx.ones((2, 3))
    assert type(tx.Tensor) is type and not hasattr(tx.Tensor, "__getattr__")
    assert [(type(x.size), x.size) for _ in range(100)] == [(int, 6)] * 100  # once specialised too
    with pytest.raises(AttributeError):
        x.size = 1


@pytest.mark.parametrize("guess", ["tx.ones(1).clone()", "tx.cat"])
def test_python_adds_no_suggestion_of_its_own(guess):
    command = [sys.executable, "-c", f"import tensorx as tx; {guess}"]
    printed = subprocess.run(command, capture_output=True, text=True).stderr
    assert "; use " in printed and "Did you mean" not in printed


def test_repeat_keeps_its_unambiguous_forms():
    array = np.arange(6).reshape(2, 3)
    x, expected = tx.asarray(array), array.repeat(4, 1)
    for found in (x.repeat(4, axis=1), tx.repeat(x, 4, 1), np.repeat(x, 4, 1)):
        assert_same(found, expected)
    assert_same(x.repeat((2, 1), axis=0), array.repeat((2, 1), 0))
    assert_same(x[0].repeat([2, 0, 1]), array[0].repeat([2, 0, 1]))


def test_pytorch_s_dtypes_and_devices_are_translated():
    torch = pytest.importorskip("torch")
    with pytest.raises(TypeError, match=r"use tx\.float16"):
        tx.ones(1).to(torch.half)
    with pytest.raises(TypeError, match="use the name 'cpu'"):
        tx.ones(1, device=torch.device("cpu"))
