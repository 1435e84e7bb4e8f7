"""Validates and normalises the arguments of terms: options, rows and data."""

from __future__ import annotations

from collections.abc import Container, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

import numpy as np

from .._core import RANK_LIMIT, DType, Tensor, as_dtype, convert, normalize_shape, plain
from .._ops.defaults import defaults
from .._ops.dtypes import is_python_scalar
from .._runtime.dtypes import float64
from ._nodes import (
    INPUT,
    ROW_NAMES,
    Data,
    Dim,
    Kind,
    Leaf,
    Node,
    Sizes,
    Source,
    StatedAxis,
    StatedRow,
    kind_of,
)

if TYPE_CHECKING:
    from .._core import DTypeLike

SizeLike: TypeAlias = int | Dim | None
RowLike: TypeAlias = SizeLike | Sequence[SizeLike | str | tuple[str, SizeLike]]


class OperationOptions(TypedDict, total=False):
    """What every operation takes. None is the same as leaving one out."""

    batch: RowLike
    input: RowLike
    output: RowLike
    label: str | None


class Options(OperationOptions, total=False):
    """What every leaf takes."""

    square: bool
    dtype: DTypeLike | None
    requires_grad: bool | None


def text_argument(value: object, what: str, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name}: {what} must be text, not {type(value).__name__}")
    return value


def number_argument(value: Any, name: str) -> tuple[complex, Kind]:
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        value = value.item()
    if not is_python_scalar(value):
        raise TypeError(f"{name}: expected a number, not {type(value).__name__}")
    if isinstance(value, int):
        return int(value), Kind.INTEGER
    return value, Kind.REAL if isinstance(value, float) else Kind.COMPLEX


def _is_tagged(axis: object) -> bool:
    return isinstance(axis, tuple | list) and len(axis) == 2 and isinstance(axis[0], str)


def stated_row(row: Any, what: str, name: str) -> StatedRow:
    if row is None:
        return None
    if isinstance(row, np.ndarray) and row.size <= RANK_LIMIT:
        row = row.tolist()
    if _is_tagged(row) or not isinstance(row, tuple | list | range):
        row = [row]
    if len(row) > RANK_LIMIT:
        raise ValueError(f"{name}: {what}= has {len(row)} axes, and the limit is {RANK_LIMIT}")
    axes = []
    for axis in row:
        tag, size = axis if _is_tagged(axis) else (None, axis)
        if size is not None and not isinstance(size, Dim):
            size = normalize_shape([size], f"{name}: {what}=")[0]
        axes.append(StatedAxis(tag, size))
    return tuple(axes)


def label_and_rows(
    name: str, options: OperationOptions, taken: Container[str]
) -> tuple[str | None, list[StatedRow]]:
    for key in options:
        if key not in taken:
            raise TypeError(f"{name}: unexpected keyword argument {key!r}")
    if (label := options.get("label")) is not None:
        text_argument(label, "the label", name)
    return label, [stated_row(options.get(row), row, name) for row in ROW_NAMES]


def leaf(
    name: str,
    options: Options,
    source: Source,
    value: object = None,
    *,
    kind: Kind = Kind.INTEGER,
    dtype: DType | None = None,
    default_row: StatedRow = None,
    axes: Sizes | None = None,
    count: int | None = None,
    is_parameter: bool = False,
    operands: tuple[Node, ...] = (),
) -> Node:
    """Make a leaf node. `dtype` is that of its data, and `default_row` replaces omitted rows."""
    label, rows = label_and_rows(name, options, Options.__optional_keys__)
    square = bool(options.get("square"))
    for place, row in enumerate(rows):
        if row is None and not (square and any(rows[1 : INPUT + 1]) and place):
            rows[place] = default_row
    requires_grad = bool(options.get("requires_grad"))
    if (asked := options.get("dtype")) is not None:
        dtype = as_dtype(asked, name)
        if requires_grad and kind_of(dtype) < Kind.REAL:
            raise TypeError(f"{name}: {dtype} cannot have a gradient")
    elif requires_grad:
        kind = max(kind, Kind.REAL)
        dtype = dtype if dtype is not None and kind_of(dtype) >= Kind.REAL else None
    detail = Leaf(source, value, tuple(rows), square, dtype, kind, axes, count, is_parameter)
    return Node(name, detail, operands, requires_grad, label)


def read_array(data: object, name: str) -> Data:
    if isinstance(data, Tensor):
        return Data(plain(data.with_names(None) if any(data.names) else data), True)
    on_device = hasattr(data, "__cuda_array_interface__")
    is_python = isinstance(data, list | tuple | range) or is_python_scalar(data)
    with defaults(dtype=float64):  # keep full precision until the dtype is inferred
        x = convert(data, None, None if on_device else "cpu", None, name)
    return Data(x, on_device, is_python)


def data_leaf(
    name: str,
    options: Options,
    data: object,
    *,
    keeps_axes: bool,
    is_parameter: bool = False,
    read: Data | None = None,
) -> Node:
    """Arrays keep their dtype, and Python's numbers and lists take their consumer's."""
    read = read_array(data, name) if read is None else read
    x = read.tensor
    if options.get("requires_grad") is None:
        options = {**options, "requires_grad": x.requires_grad}
    return leaf(
        name,
        options,
        Source.DATA,
        read,
        kind=kind_of(x.dtype),
        dtype=None if read.is_python else x.dtype,
        axes=x.shape if keeps_axes else None,
        count=None if keeps_axes else x.size,
        is_parameter=is_parameter,
    )
