"""Declaring fused kernels, and launching them with named fields."""

from typing import Any

import pytest

import tensorx as tx
from tensorx._core import Kernel
from tensorx._ops.row_kernels import ROW_RECORDS
from tensorx.nn._convolution import _CONVOLUTION
from tensorx.nn._cuda_convolution import _TILED

DECLARATION: dict[str, Any] = {
    "outputs": ("out",),
    "inputs": ("x", "weight", "bias"),
    "records": ROW_RECORDS,
    "integers": ("centred",),
    "reals": ("eps",),
}
NORMALISE = Kernel("normalise", **DECLARATION)


def fields(device: str = "cpu") -> dict[str, Any]:
    """They give 3 / sqrt(9 + 7) + 1 in each element."""
    return {
        "out": tx.zeros((2, 4), dtype="float32", device=device),
        "x": tx.full((2, 4), 3, dtype="float32", device=device),
        "weight": None,
        "bias": tx.ones((2, 4), dtype="float32", device=device),
        "shape": (2, 4, 8, 1),
        "centred": False,
        "eps": 7,
    }


@pytest.mark.parametrize(
    "change",
    [
        {"inputs": ("x", "bias", "weight")},
        {"inputs": ("x", "weight")},
        {"outputs": ("out", "x"), "inputs": ("weight", "bias")},
        {"integers": ("centred", "eps"), "reals": ()},
        {"reals": ("eps", "scale")},
        {"records": {"shape": ("length", "rows", "elements", "rows_per_task")}},
    ],
)
def test_a_declaration_must_match_the_struct(change):
    with pytest.raises(TypeError, match="'normalise' has the fields"):
        Kernel("normalise", **DECLARATION | change)


def test_a_kernel_must_have_a_struct():
    with pytest.raises(ValueError, match="no fused kernel 'norm'"):
        Kernel("norm", **DECLARATION)


@pytest.mark.each_device
@pytest.mark.parametrize("order", [list, reversed])
def test_fields_go_by_name(device, order):
    given = fields(device)
    NORMALISE.launch("test", tx.float32, **dict(order(given.items())))
    assert given["out"].tolist() == [[1.75] * 4] * 2


@pytest.mark.parametrize("name", list(fields()))
def test_a_missing_or_unknown_field_is_refused(name):
    given = fields()
    value = given.pop(name)
    with pytest.raises(TypeError, match=rf"missing \['{name}'\], unknown \[\]"):
        NORMALISE.launch("test", tx.float32, **given)
    with pytest.raises(TypeError, match=rf"missing \['{name}'\], unknown \['other'\]"):
        NORMALISE.launch("test", tx.float32, **given, other=value)


@pytest.mark.parametrize(
    "change", [{"x": 1.0}, {"shape": (2, 4, 8)}, {"shape": 2}, {"centred": 0.5}, {"eps": None}]
)
def test_a_field_of_the_wrong_type_is_refused(change):
    given = fields() | change
    with pytest.raises(TypeError):
        NORMALISE.launch("test", tx.float32, **given)
    assert not given["out"].any()


@pytest.mark.parametrize("leading", [(), ("test",), ("test", None), ("test", tx.float32, 1)])
def test_a_launch_needs_an_operation_and_a_dtype(leading):
    with pytest.raises(TypeError):
        NORMALISE.launch(*leading, **fields())


def test_a_launch_needs_a_tensor_and_writable_outputs():
    with pytest.raises(ValueError, match="no tensor"):
        NORMALISE.launch("test", tx.float32, **fields() | dict.fromkeys(("out", "x", "bias")))
    frozen = tx.zeros(4, dtype="float32").broadcast_to((2, 4))
    with pytest.raises(ValueError, match="read-only"):
        NORMALISE.launch("test", tx.float32, **fields() | {"out": frozen})


@pytest.mark.each_device
def test_a_back_end_has_only_what_it_registers(device):
    given = fields(device)
    place = given["x"].device
    assert NORMALISE.exists(tx.float32, place)
    assert _CONVOLUTION.exists(tx.float32, place) == (place.type == "cpu")
    assert not _TILED.exists(tx.float64, place)
    assert not NORMALISE.exists(tx.int32, place)
    with pytest.raises(TypeError, match="no fused kernel for that dtype"):
        NORMALISE.launch("test", tx.int32, **given)
