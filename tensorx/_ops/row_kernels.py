"""Helpers for the fused kernels. Each kernel has a decomposition, for higher derivatives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._core import DType, Kernel, new_tensor
from .dtypes import astype, promoted
from .moments import floating_result

if TYPE_CHECKING:
    from .._core import Operand, Tensor

MAX_ROW_LENGTH = 1 << 20  # one thread takes a whole row, so longer ones are decomposed
ROW_RECORDS: dict[str, tuple[str, ...]] = {"shape": ("rows", "length", "elements", "rows_per_task")}


def as_real(name: str, *operands: Operand | None, required: int = 1) -> list[Any]:
    """Return `promoted`, with integers as the default float."""
    tensors = promoted(name, *operands, required=required)
    dtype = tensors[0].dtype
    if dtype.kind == "c":
        raise TypeError(f"{name}: not defined for {dtype}")
    if dtype.kind == "f":
        return tensors
    return [x if x is None else astype(x, floating_result(dtype)) for x in tensors]


def check_vector(name: str, what: str, vector: Tensor | None, size: int, x: Tensor) -> None:
    if vector is not None and vector.shape != (size,):
        raise ValueError(
            f"{name}: for {x.shape} the {what} needs the shape {(size,)}, not {vector.shape}"
        )


def new_like(x: Tensor, name: str, dtype: DType | None = None) -> Tensor:
    return new_tensor(x.shape, dtype or x.dtype, x.device, False, name)


def as_rows(x: Tensor) -> Tensor:
    """Return a matrix of the last axis's rows, each of adjacent elements. x is not empty."""
    rows = x.reshape(-1, x.shape[-1])
    return rows if rows.strides[1] == rows.itemsize else rows.copy()


def for_each_row(vector: Tensor | None) -> Tensor | None:
    return None if vector is None else vector.contiguous()[None]  # whose first stride is 0


def row_shape(rows: Tensor, rows_per_task: int = 1) -> tuple[int, ...]:
    """Return the `shape` field of a row kernel that works on this matrix."""
    count, length = rows.shape
    return count, length, count * length, rows_per_task


def row_kernel(name: str, outputs: tuple[str, ...], inputs: tuple[str, ...], **more: Any) -> Kernel:
    """Declare a kernel of _backends/scalar/fused/rows.h that treats each row by itself."""
    batch = ("rows", "elements")
    return Kernel(name, outputs=outputs, inputs=inputs, records=ROW_RECORDS, batch=batch, **more)
