"""Writing through tensors of indices, in their order. One that is out of range changes nothing.

The functions with a trailing underscore are the in-place methods.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from .. import _core
from .._core import (
    DTYPES,
    DType,
    Elementwise,
    Level,
    Primitive,
    SparseGradient,
    as_indices,
    as_tensor,
    assigned,
    copied,
    fill,
    flat_view,
    gather_p,
    new_tensor,
    normalize_axis,
    take_p,
    tracks,
)
from .._runtime.names import axis_rules, index_rules
from .._runtime.op import method, op
from . import scatter_gradients
from .batching_rules import fold_batch
from .comparison import WHERE_VJP
from .dtypes import astype, computing_dtype, double_dtype, integer_range
from .gathering import covered_part
from .moments import divide_parts

if TYPE_CHECKING:
    from .._core import Axis, Operand, Tensor

Reducer: TypeAlias = Literal["sum", "prod", "mean", "amax", "amin"]

_FUNCTORS = {"sum": "add", "prod": "multiply", "mean": "add", "amax": "maximum", "amin": "minimum"}
_MASKED_FILL = Elementwise("masked_fill", "chooses", functor="where", vjp=WHERE_VJP)
_SPARSE = 8  # a target so many times larger than its index is visited only where it is written


def _copy(x: Operand, operation: str) -> Tensor:
    x = as_tensor(x, operation)
    return copied(x, x.dtype, False, operation)


def _operands(
    x: Tensor, axis: Axis, index: Operand, source: Operand, operation: str
) -> tuple[Tensor, int, Tensor, Tensor]:
    axis, index = normalize_axis(axis, x.ndim, operation), as_indices(index, x.device, operation)
    target, source = covered_part(x, index, axis, operation), assigned(source, x, operation)
    return (
        target,
        axis,
        index,
        covered_part(source, index, None, operation) if source.ndim else source,
    )


def _rounds_once(target: Tensor, index: Tensor, axis: int) -> bool:
    """Whether to let CUDA sort the indices, after which it needs no target in double precision."""
    return target.device.type == "cuda" and target.dtype.kind == "f" and index.shape[axis] > 32


def _combine(
    name: str,
    target: Tensor,
    axis: int,
    index: Tensor,
    source: Tensor,
    reduce: Reducer | None,
    include_self: bool = True,
    shared: bool = False,
    checked: bool = False,
) -> None:
    """Write into the target, or with `reduce` combine with it.

    If it is `shared`, other threads may be writing to the elements that the index leaves out.
    The indices may have been `checked` already.
    """
    if not tracks(target, source):
        if reduce is None:
            _core.scatter(target, index, axis, source, "copy", name)
        elif reduce in ("sum", "prod") and include_self and _rounds_once(target, index, axis):
            source = astype(source, target.dtype, copy=False)
            _core.scatter(target, index, axis, source, _FUNCTORS[reduce], name, checked)
        else:
            _reduce_into(name, target, axis, index, source, reduce, include_self, shared)
    elif reduce is None or (reduce == "sum" and include_self):
        write = partial(_combine, name, target, axis, index, source, reduce, True, shared)
        (_ADDITION if reduce else _WRITE).record_write(write, target, source, (index, name, axis))
    elif target.size > _SPARSE * index.size:
        touched = _core.gather(target, index, axis, name)
        places = scatter_gradients.last_writes(index, axis, target.shape[axis])[1]
        _combine(
            name, touched, axis, places.broadcast_to(index.shape), source, reduce, include_self
        )
        _combine(name, target, axis, index, touched, None)
    else:
        combined = _SUM if reduce in ("sum", "mean") else _SELECTION
        before = target.copy() if combined is _SELECTION else target  # which its VJP saves
        fill(target, combined(before, source, index, name, axis, reduce, include_self), name)


def _combined(
    target: Tensor,
    source: Tensor,
    index: Tensor,
    name: str,
    axis: int,
    reduce: Reducer,
    include_self: bool,
) -> Tensor:
    result = target.copy()
    _combine(name, result, axis, index, source, reduce, include_self)
    return result


def _write_jvp(tangents: list[Any], index: Tensor, name: str, axis: int) -> None:
    target, source = tangents
    _combine(
        name, target, axis, index, assigned(0 if source is None else source, target, name), None
    )


def _addition_jvp(tangents: list[Any], index: Tensor, name: str, axis: int) -> None:
    if tangents[1] is not None:
        _combine(name, tangents[0], axis, index, tangents[1], "sum")


_PLACES = ("index", "name", "axis")
_ARGUMENTS = ("target", "source", *_PLACES, "reduce", "include_self")
_WRITE = Primitive("scatter", _PLACES, vjp=scatter_gradients.scatter_vjp, jvp=_write_jvp)
_ADDITION = Primitive(
    "scatter_add", _PLACES, vjp=scatter_gradients.scatter_add_vjp, jvp=_addition_jvp
)
_SUM = Primitive(
    "scatter_reduce", _ARGUMENTS, _combined, vjp=scatter_gradients.scatter_sum_mean_vjp
)
_SELECTION = Primitive(
    "scatter_reduce", _ARGUMENTS, _combined, vjp=scatter_gradients.scatter_prod_min_max_vjp
)


def _gather_vjp(
    g: Tensor, index: Tensor, name: str, axis: int, shape: tuple[int, ...], summed: Sequence[Level]
) -> Any:
    if summed:
        g, index = fold_batch(g, summed, axis), fold_batch(index, summed, axis - g.ndim)
    index = index.broadcast_to(g.shape)
    add_to = partial(_combine, name, axis=axis, index=index, source=g, reduce="sum", checked=True)
    whole = (*g.shape[:axis], shape[axis], *g.shape[axis + 1 :])
    if whole == shape:
        return SparseGradient(add_to)
    total = g.new_zeros(whole)  # the other axes were broadcast
    add_to(total)
    return total


def _take_vjp(
    g: Tensor, index: Tensor, name: str, axis: int, shape: tuple[int, ...], summed: Sequence[Level]
) -> Any:
    slices = g.reshape(*shape[:axis], index.size, *shape[axis + 1 :])
    index = index.reshape(index.size, *[1] * (len(shape) - axis - 1))
    return _gather_vjp(slices, index, name, axis, shape, summed)


gather_p.define(
    vjp=[_gather_vjp], jvp=[lambda t, index, name, axis: _core.gather(t, index, axis, name)]
)
take_p.define(
    vjp=[_take_vjp], jvp=[lambda t, index, name, axis: _core.take_along(t, index, axis, name, True)]
)


@method(axis_rules.scattering)
def scatter_(x: Tensor, /, axis: Axis, index: Operand, source: Operand) -> Tensor:
    """Apply `scatter` in place, and return this tensor."""
    _combine("scatter", *_operands(x, axis, index, source, "scatter"), None)
    return x


@op(axis_rules.scattering, method=True)
def scatter(x: Operand, /, axis: Axis, index: Operand, source: Operand) -> Tensor:
    """Return x with source[i, j, k] at [i, index[i, j, k], k], where j stands for `axis`.

    The source may be one number. Of duplicate indices, the last wins.
    """
    return scatter_(_copy(x, "scatter"), axis, index, source)


def _identity(functor: str, dtype: DType) -> float:
    if functor in ("add", "multiply"):
        return int(functor == "multiply")
    limits = (-math.inf, math.inf) if dtype.kind == "f" else integer_range(dtype)
    return limits[functor == "minimum"]


def _kernel_for(reduce: Reducer, dtype: DType, operation: str) -> tuple[str, DType, DType]:
    """Return the functor, and the dtypes of its source and of the running results."""
    if not isinstance(reduce, str) or reduce not in _FUNCTORS:
        raise ValueError(
            f"{operation}: reduce must be one of {', '.join(_FUNCTORS)}, not {reduce!r}"
        )
    functor, read = _FUNCTORS[reduce], computing_dtype(dtype)
    if (dtype.kind, reduce) in (("b", "mean"), ("c", "amax"), ("c", "amin")):
        raise TypeError(f"{operation}: {reduce} is not defined for {dtype}")
    if dtype.kind == "b":
        either = reduce in ("sum", "amax")
        return "maximum" if either else "minimum", DTYPES["uint8"], DTYPES["uint8"]
    if dtype.kind in "iu":
        read = DTYPES["int64" if dtype.kind == "i" else "uint64"] if reduce == "mean" else dtype
    elif functor in ("add", "multiply"):
        return functor, read, double_dtype(dtype)
    return functor, read, read


def _store_changes(target: Tensor, before: Tensor, after: Tensor) -> None:
    if target.dtype.kind == "c":
        _store_changes(target.real, before.real, after.real)
        return _store_changes(target.imag, before.imag, after.imag)
    bits = f"uint{8 * target.itemsize}"
    _MASKED_FILL.ternary(before.view(bits) != after.view(bits), after, target, target)


def _reduce_into(
    name: str,
    target: Tensor,
    axis: int,
    index: Tensor,
    source: Tensor,
    reduce: Reducer,
    include_self: bool,
    shared: bool,
) -> None:
    functor, read, wide = _kernel_for(reduce, target.dtype, name)
    source = astype(source, read, copy=False)
    if wide is target.dtype and include_self and reduce != "mean":
        return _core.scatter(target, index, axis, source, functor, name)
    sparse = target.size > _SPARSE * index.size

    def write(into: Tensor, value: Operand, how: str = "copy") -> Tensor:
        _core.scatter(into, index, axis, assigned(value, into, name), how, name)
        return into

    def written(of: Tensor) -> Tensor:
        return _core.gather(of, index, axis, name) if sparse else of

    def holding(value: Operand, dtype: DType) -> Tensor:
        room = new_tensor(target.shape, dtype, target.device, False, name)
        return write(room, value) if sparse else fill(room, value, name)

    before = target.copy() if shared and not sparse else target
    totals = holding(written(before), wide)
    if not include_self:
        write(totals, _identity(functor, wide))
    _core.scatter(totals, index, axis, source, functor, name)
    totals = written(totals)
    if reduce == "mean":
        counts = holding(int(include_self), wide if wide.kind in "iu" else DTYPES["int64"])
        counts = written(write(counts, 1, "add")).clip_(1)
        totals = totals // counts if wide.kind in "iu" else divide_parts(totals, counts)
    if sparse:
        write(target, totals)
    elif shared:
        _store_changes(target, before, astype(totals, target.dtype, copy=False))
    else:
        fill(target, totals, name)


def _scatter_reduce(
    x: Tensor,
    axis: Axis,
    index: Operand,
    source: Operand,
    reduce: Reducer,
    include_self: bool,
    shared: bool,
) -> Tensor:
    name = "scatter_reduce"
    _kernel_for(reduce, x.dtype, name)  # which refuses None
    _combine(name, *_operands(x, axis, index, source, name), reduce, bool(include_self), shared)
    return x


@method(axis_rules.scattering)
def scatter_reduce_(
    x: Tensor,
    /,
    axis: Axis,
    index: Operand,
    source: Operand,
    reduce: Reducer,
    include_self: bool = True,
) -> Tensor:
    """Apply `scatter_reduce` in place, and return this tensor."""
    return _scatter_reduce(x, axis, index, source, reduce, include_self, True)


@op(axis_rules.scattering, method=True)
def scatter_reduce(
    x: Operand,
    /,
    axis: Axis,
    index: Operand,
    source: Operand,
    reduce: Reducer,
    include_self: bool = True,
) -> Tensor:
    """Like `scatter`, but reduce the values sent to each position, and x's own if `include_self`.

    `reduce` is "sum", "prod", "mean", "amax" or "amin". Floating sums and products are accumulated
    in double precision. Integer sums wrap, for a mean at 64 bits, and that mean is floored.
    """
    result = _copy(x, "scatter_reduce")
    return _scatter_reduce(result, axis, index, source, reduce, include_self, False)


@method(axis_rules.like(0))
def put_(x: Tensor, /, index: Operand, source: Operand, accumulate: bool = False) -> Tensor:
    """Apply `put` in place, and return this tensor."""
    index = as_indices(index, x.device, "put")
    source = assigned(source, x, "put")
    if source.ndim and source.size != index.size:
        raise ValueError(f"put: {index.size} indices need as many values, not {source.size}")
    index, source = (
        index.reshape(index.size),
        source.reshape(source.size) if source.ndim else source,
    )
    flat, index = flat_view(x, index, "put")
    _combine("put", flat, 0, index, source, "sum" if accumulate else None, True, True)
    return x


@op(axis_rules.like(0), method=True)
def put(x: Operand, /, index: Operand, source: Operand, accumulate: bool = False) -> Tensor:
    """Return x with the source's elements written, or added, at these row-major positions."""
    return put_(_copy(x, "put"), index, source, accumulate)


@method(index_rules.assignment, lists=True)
def index_put_(x: Tensor, /, key: Any, value: Operand) -> Tensor:
    """Do x[key] = value, and return this tensor."""
    x[key] = value
    return x


@op(index_rules.assignment, method=True, lists=True)
def index_put(x: Operand, /, key: Any, value: Operand) -> Tensor:
    """Return a copy after copy[key] = value."""
    return index_put_(_copy(x, "index_put"), key, value)


@op(axis_rules.elementwise, method="masked_fill masked_fill_")
def masked_fill(
    x: Operand, /, mask: Operand, value: Operand, *, out: Tensor | None = None
) -> Tensor:
    """Return x with `value`, in x's dtype, where the mask is true. They broadcast."""
    x = as_tensor(x, "masked_fill")
    mask = as_tensor(mask, "masked_fill", x.device)
    if mask.dtype.kind != "b":
        raise TypeError(f"masked_fill: the mask must be bool, not {mask.dtype}")
    return _MASKED_FILL.ternary(mask, assigned(value, x, "masked_fill"), x, out)
