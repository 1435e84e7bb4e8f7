"""Launches the CPU's products of compressed rows and dense operands, which are not empty."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core import new_tensor
from .compressed import is_mostly_empty
from .kernels import COMPUTED_IN, INT32_LIMIT, PRODUCT, SAMPLED, as_dtype, as_operand

if TYPE_CHECKING:
    from ..._core import DType, Tensor
    from .compressed import Compressed

_NAME = "matmul"


def _is_readable(x: Tensor, computed: DType) -> bool:
    return x.dtype is computed and (x.ndim == 1 or x.strides[1] == x.itemsize or x.shape[1] == 1)


def _rows_to_read(x: Tensor, form: Compressed, dtype: DType) -> tuple[Tensor, Compressed]:
    """Convert x, which has a row for each column; or only the rows that will be read, if few."""
    if is_mostly_empty(form.width, form.count):
        used, form = form.narrowed
        x = x.take(used, 0) if x.strides[0] else x[: used.size]
    return as_operand(x, dtype, _NAME), form


def product(values: Tensor, x: Tensor, form: Compressed, dtype: DType) -> Tensor:
    computed, rest = COMPUTED_IN[dtype], x.shape[1:]
    if form.width > INT32_LIMIT or not _is_readable(x, computed):
        x, form = _rows_to_read(x, form, dtype)
    out = new_tensor((form.stored_rows, *rest), computed, x.device, False, _NAME)
    PRODUCT.launch(
        _NAME,
        computed,
        out=out,
        starts=form.starts,
        columns=form.columns,
        order=form.order,
        values=as_operand(values, dtype, _NAME),
        dense=x,
        height=form.stored_rows,
        width=form.width,
        count=form.count,
        longest=form.longest,
        sides=rest[0] if rest else 1,
    )
    if form.rows is None:
        return out if computed is dtype else as_dtype(out, dtype, _NAME)
    result = new_tensor((form.height, *rest), dtype, x.device, True, _NAME)
    result[form.rows] = as_dtype(out, dtype, _NAME)
    return result


def sampled(a: Tensor, b: Tensor, form: Compressed, dtype: DType) -> Tensor:
    computed = COMPUTED_IN[dtype]
    if form.rows is not None:
        a = a.take(form.rows, 0)
    if form.width > INT32_LIMIT or not _is_readable(b, computed):
        b, form = _rows_to_read(b, form, dtype)
    out = new_tensor(form.count, computed, a.device, False, _NAME)
    SAMPLED.launch(
        _NAME,
        computed,
        out=out,
        starts=form.starts,
        columns=form.columns,
        order=form.order,
        left=a if _is_readable(a, computed) else as_operand(a, dtype, _NAME),
        right=b,
        height=form.stored_rows,
        count=form.count,
        sides=a.size // a.shape[0],
    )
    return as_dtype(out, dtype, _NAME)
