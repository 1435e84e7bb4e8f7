"""The CPU's kernels, which _backends/scalar/fused/sparse_params.h describes, and their dtypes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core import DTYPES, Kernel, copied

if TYPE_CHECKING:
    from ..._core import DType, Tensor

INT32: DType = DTYPES["int32"]
INT64: DType = DTYPES["int64"]
INT32_LIMIT = 2**31 - 1  # of a kernel's columns, and of the entries that it puts in order

PRODUCT = Kernel(
    "sparse_product",
    outputs=("out",),
    inputs=("starts", "columns", "order", "values", "dense"),
    integers=("height", "width", "count", "longest", "sides"),
)
SAMPLED = Kernel(
    "sparse_sampled",
    outputs=("out",),
    inputs=("starts", "columns", "order", "left", "right"),
    integers=("height", "count", "sides"),
)
GROUP = Kernel(
    "sparse_group",
    outputs=("starts", "columns", "order"),
    inputs=("given_rows", "given_columns"),
    integers=("height", "count"),
)
RANGES = Kernel(
    "sparse_ranges",
    outputs=("out",),
    inputs=("starts", "firsts"),
    integers=("height", "count", "step"),
)
_BOTH = ("left_starts", "left_columns", "right_starts", "right_columns")
UNION = Kernel(
    "sparse_union",
    outputs=("starts", "sources", "cuts"),
    inputs=_BOTH,
    integers=("height", "tasks"),
)
MERGE_VALUES, MERGE_COLUMNS = (
    Kernel(
        f"sparse_merge_{what}",
        outputs=("out",),
        inputs=("sources", "cuts", "left", "right"),
        integers=("tasks", "count"),
    )
    for what in ("values", "columns")
)
COUNT_TERMS, PLACE_TERMS, ADD_TERMS, SPREAD_TERMS = (
    Kernel(
        f"sparse_{what}_terms",
        outputs=("out",),
        inputs=("costs", *_BOTH, "starts", "columns", "values", "right_values"),
        integers=("height", "width", "terms"),
    )
    for what in ("count", "place", "add", "spread")
)


def _computed_in(dtype: DType) -> DType:
    if dtype.kind in "iu":  # which wrap alike
        return INT64 if dtype.itemsize == 8 else INT32
    # A sum of bools in floats cannot wrap to zero.
    return DTYPES["float32"] if dtype.itemsize < 4 else dtype


COMPUTED_IN = {dtype: _computed_in(dtype) for dtype in DTYPES.values()}


def as_dtype(x: Tensor, dtype: DType, operation: str) -> Tensor:
    return x if x.dtype is dtype else copied(x, dtype, False, operation)


def as_operand(x: Tensor, dtype: DType, operation: str) -> Tensor:
    """Return x as a kernel reads it for a result of `dtype`: with its last axis contiguous."""
    computed = COMPUTED_IN[dtype]
    if x.dtype is computed and x.strides[-1] == computed.itemsize:
        return x
    if x.ndim == 2 and x.shape[0] > 1 and not x.strides[0]:
        return as_operand(x[:1], dtype, operation).broadcast_to(x.shape)
    return copied(
        x if computed is dtype else as_dtype(x, dtype, operation), computed, False, operation
    )
