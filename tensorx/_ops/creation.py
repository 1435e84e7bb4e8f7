"""New tensors: from data, filled, and in patterns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

from .. import _core
from .._core import (
    as_tensor,
    convert,
    copied,
    detached,
    fill,
    finished,
    integer_argument,
    new_tensor,
    normalize_shape,
    reshaped,
    tracked_if,
)
from .._runtime.names import axis_rules
from .._runtime.op import op
from .dtypes import is_python_scalar
from .ranges import arange
from .shapes import broadcast_arrays

if TYPE_CHECKING:
    from .._core import DeviceLike, DTypeLike, Operand, Shape, Tensor
    from .._runtime.spec import Layout, OtherLayout, TensorSpec

_T = TypeVar("_T")

# These two are native, because a function in Python would cost as much as they do.
empty = op(axis_rules.creating, result="new")(_core.empty)
zeros = op(axis_rules.creating, result="new")(_core.zeros)


@op(axis_rules.reshaping, result="new")
def tensor(
    data: object,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    shape: Shape | TensorSpec | None = None,
    names: Sequence[str | None] | None = None,
    layout: Layout | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return a copy of a scalar, nested sequences, an array or a buffer.

    `shape` arranges the elements, taken in row-major order. With `requires_grad` the result
    is a new leaf; without, the copy of a tensor keeps its history.
    """
    result = convert(data, dtype, device, True, "tensor")
    result = result if shape is None else reshaped(result, shape, None, "tensor")
    return finished(
        detached(result) if requires_grad else result, names, layout, requires_grad, "tensor"
    )


@op(axis_rules.reshaping, result="tensor")
def asarray(
    obj: object,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return the data as a tensor, which shares its memory if it can.

    `copy=True` always copies, and `copy=False` is a ValueError if a copy is needed.
    """
    result = convert(obj, dtype, device, copy, "asarray")
    if requires_grad and not result.requires_grad:
        return tracked_if(detached(result), True, "asarray")
    return result


@op(axis_rules.creating, result="new")
def ones(
    shape: Shape | TensorSpec,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    names: Sequence[str | None] | None = None,
    layout: Layout | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return a tensor of ones."""
    result = fill(new_tensor(shape, dtype, device, False, "ones"), 1, "ones")
    return finished(result, names, layout, requires_grad, "ones")


@op(axis_rules.filling, result="new")
def full(
    shape: Shape | TensorSpec,
    fill_value: Operand,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    names: Sequence[str | None] | None = None,
    layout: Layout | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return a tensor filled with one value, which also gives the dtype unless one is named."""
    if is_python_scalar(fill_value):  # which a kernel takes by value, with no upload
        dtype = convert(fill_value, dtype, "cpu", None, "full").dtype
    else:
        fill_value = convert(fill_value, dtype, device, None, "full")
        dtype, device = fill_value.dtype, fill_value.device
    result = fill(new_tensor(shape, dtype, device, False, "full"), fill_value, "full")
    return finished(result, names, layout, requires_grad, "full")


def _like(
    x: Operand, dtype: DTypeLike | None, device: DeviceLike | None, zeroed: bool, operation: str
) -> Tensor:
    x = as_tensor(x, operation)
    dtype, device = x.dtype if dtype is None else dtype, x.device if device is None else device
    return new_tensor(x.shape, dtype, device, zeroed, operation)


@op(axis_rules.elementwise, result="new")
def empty_like(
    x: Operand,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return `empty` with the shape, dtype and device of x."""
    result = _like(x, dtype, device, False, "empty_like")
    return tracked_if(result, requires_grad, "empty_like")


@op(axis_rules.elementwise, result="new")
def zeros_like(
    x: Operand,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return zeros with the shape, dtype and device of x."""
    result = _like(x, dtype, device, True, "zeros_like")
    return tracked_if(result, requires_grad, "zeros_like")


@op(axis_rules.elementwise, result="new")
def ones_like(
    x: Operand,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return ones with the shape, dtype and device of x."""
    result = fill(_like(x, dtype, device, False, "ones_like"), 1, "ones_like")
    return tracked_if(result, requires_grad, "ones_like")


@op(axis_rules.elementwise, result="new")
def full_like(
    x: Operand,
    /,
    fill_value: Operand,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """Return a tensor filled with `fill_value`, with the shape, dtype and device of x."""
    result = fill(_like(x, dtype, device, False, "full_like"), fill_value, "full_like")
    return tracked_if(result, requires_grad, "full_like")


@overload
def eye(  # type: ignore[overload-overlap]
    n_rows: int | TensorSpec,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    names: Sequence[str | None] | None = None,
    layout: OtherLayout[_T],
    requires_grad: bool = False,
) -> _T: ...
@overload
def eye(
    n_rows: int | TensorSpec,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    names: Sequence[str | None] | None = None,
    layout: Layout | None = None,
    requires_grad: bool = False,
) -> Tensor: ...
@op(axis_rules.creating, result="new")
def eye(
    n_rows: int | TensorSpec,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    names: Sequence[str | None] | None = None,
    layout: Layout | None = None,
    requires_grad: bool = False,
) -> Any:
    """Return a matrix with ones on the k-th diagonal. k > 0 is above the main diagonal."""
    result = new_tensor((n_rows, n_rows if n_cols is None else n_cols), dtype, device, True, "eye")
    rows, columns = result.shape
    k = integer_argument(k, "k", "eye")
    top, left = max(-k, 0), max(k, 0)
    count = min(rows - top, columns - left)
    if count > 0:
        result.view(-1)[top * columns + left :: columns + 1][:count] = 1
    return finished(result, names, layout, requires_grad, "eye")


def _along(vector: Tensor, axis: int, ndim: int) -> Tensor:
    return vector.reshape([vector.size if each == axis else 1 for each in range(ndim)])


@op(axis_rules.grid)
def meshgrid(*arrays: Operand, indexing: Literal["xy", "ij"] = "xy") -> tuple[Tensor, ...]:
    """Return the coordinates of a grid. With "xy" the first two axes change places."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    vectors = [
        _along(as_tensor(x, "meshgrid"), axis, len(axes))
        for x, axis in zip(arrays, axes, strict=True)
    ]
    return tuple(copied(x, x.dtype, False, "meshgrid") for x in broadcast_arrays(*vectors))


def from_function(
    f: Callable[..., Operand],
    shape: Shape,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Return the tensor whose element [i, j, ...] is f(i, j, ...).

    f is called once, with an int64 tensor of positions for each axis, shaped to broadcast.
    """
    sizes = normalize_shape(shape, "from_function")
    positions = [_along(arange(n, device=device), axis, len(sizes)) for axis, n in enumerate(sizes)]
    values = convert(f(*positions), dtype, device, None, "from_function")
    result = new_tensor(sizes, values.dtype, values.device, False, "from_function")
    return fill(result, values, "from_function")
