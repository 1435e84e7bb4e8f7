"""`einsum`, with NumPy's stricter notation, its dtypes, and a short route for little work."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import tensorx as tx

from .._core import DType, Tensor, numpy_can_take
from ._operands import as_array, cast, device_among, our_dtype, promoted, result_type, store
from ._registry import implements, require

if TYPE_CHECKING:
    from .._ops.einsum.binding import Binding, Labels

_TERM = r"[a-zA-Z ]*(?:\.\.\.[a-zA-Z ]*)?"
_NOTATION = re.compile(rf"{_TERM}(?:,{_TERM})*(?:->{_TERM})?")
_LITTLE_WORK = 1 << 17  # combinations, for which planning each call would take as long as the work
_NUMPYS_WORK = 1 << 13  # up to which NumPy's loop ends before `tx.einsum` has started


class _Plan(NamedTuple):
    spec: str
    is_view: bool
    work: int
    shortcut: Callable[..., Tensor] | None


def _product(
    left: Labels, right: Labels, result: Labels, sizes: dict[str, int]
) -> Callable[[Tensor, Tensor], Tensor]:
    from .._ops.einsum.pairing import Folding, pair_up

    if result and result[-1] not in right:  # so that the result lies in order
        swapped = _product(right, left, result, sizes)
        return lambda a, b: swapped(b, a)

    def spread(own: Labels) -> Folding:
        order = tuple(own.index(label) for label in result if label in own)
        return Folding(order, None, None, tuple(sizes[k] if k in own else 1 for k in result))

    shapes = [tuple(sizes[label] for label in side) for side in (left, right)]
    pairing = pair_up(left, right, result, shapes[0], shapes[1], False)
    if not pairing.summed:
        first, second = spread(left).fold, spread(right).fold
        return lambda a, b: first(a) * second(b)
    first, second, unfold = pairing.left.fold, pairing.right.fold, pairing.result.unfold
    return lambda a, b: unfold(first(a) @ second(b))


def _shortcut(binding: Binding) -> Callable[..., Tensor] | None:
    """Return a sum or a chain of products whose axes are all worked out, if the spec is one."""
    terms, result = [side.labels for side in binding.operands], binding.result.labels
    if not all(side.plain for side in binding.operands):
        return None
    if len(terms) == 1:
        axes = tuple(i for i, label in enumerate(terms[0]) if label not in result)
        order = tuple(map([label for label in terms[0] if label in result].index, result))
        if not axes:
            return lambda x: x.permute(order)
        if len(order) < 2:
            return lambda x: x.sum(axes, dtype=x.dtype)
        return lambda x: x.sum(axes, dtype=x.dtype).permute(order)
    if any(sum(label in side for side in (*terms, result)) < 2 for label in binding.sizes):
        return None
    steps, left = [], terms[0]
    for i, right in enumerate(terms[1:], 2):
        needed = set(result).union(*terms[i:])
        kept = tuple(label for label in dict.fromkeys(left + right) if label in needed)
        steps.append(_product(left, right, kept if terms[i:] else result, binding.sizes))
        left = kept

    def chain(x: Tensor, *others: Tensor) -> Tensor:
        for step, other in zip(steps, others, strict=True):
            x = step(x, other)
        return x

    return chain if steps[1:] else steps[0]


@functools.lru_cache(512)
def _plan(spec: str, *shapes: tuple[int, ...]) -> _Plan:
    from .._ops.einsum.binding import bind
    from .._ops.einsum.syntax import SpecError

    require(_NOTATION.fullmatch(spec))
    spec = spec.replace(" ", "")
    try:
        binding = bind(spec, shapes, ())
    except SpecError as error:
        raise ValueError(f"einsum: {error}") from None
    summed = set(binding.sizes).difference(binding.result.labels)
    require(binding.result.plain and not any(label[0] == "." for label in summed))
    work = math.prod(binding.sizes.values())
    shortcut = _shortcut(binding) if 0 < work <= _LITTLE_WORK or len(shapes) == 1 else None
    return _Plan(spec, len(shapes) == 1 and not summed, work, shortcut)


def _common_dtype(operands: list[Tensor], out: Any, dtype: Any, casting: Any) -> DType:
    """Unlike a ufunc's, it takes `out` into account, and that must be safe to read too."""
    require(out is None or isinstance(out, Tensor))
    given = operands if out is None else [*operands, out]
    common = result_type(*given) if dtype is None else our_dtype(dtype)
    require(casting in ("no", "equiv", "safe", "same_kind", "unsafe"))
    for x in given:
        require(x.dtype is common or np.can_cast(x.dtype, common, casting))
        require(x.dtype.kind != "c" or common.kind == "c")
        require(x.dtype.kind != "f" or common.kind in "fc")
    return common


@implements("einsum", small=500)
def einsum(
    spec: Any,
    /,
    *given: Any,
    out: Any = None,
    optimize: Any = False,
    dtype: Any = None,
    order: Any = "K",
    casting: Any = "safe",
) -> Any:
    if type(spec) is not str:
        from .._ops.einsum.functions import from_sublists

        spec, given = from_sublists((spec, *given))
    if optimize is not False:
        require(optimize in (None, True, "greedy", "optimal") or isinstance(optimize, list | tuple))
    operands = promoted(given, weak=False)
    spec, is_view, work, shortcut = _plan(spec, *[x.shape for x in operands])
    is_view = is_view and out is None
    if not is_view and (out is not None or dtype is not None or casting != "safe"):
        device = device_among(given)
        operands = [as_array(x, device) for x in given]
        dtype = _common_dtype(operands, out, dtype, casting)
        operands = [cast(x, dtype) for x in operands]
    dtype, is_plain = operands[0].dtype, all(map(numpy_can_take, operands))
    if shortcut and is_plain and dtype is not tx.bool and dtype is not tx.float16:
        result = shortcut(*operands)
    else:
        require(not is_plain or work > _NUMPYS_WORK or not (out is None or numpy_can_take(out)))
        result = tx.einsum(spec, *operands)
    if order != "K":
        require(order in ("C", "F"))
        result = result if is_view else _in_order(result, order)
    if out is not None:
        return store(result, out, casting)
    return result if result.ndim else result[()]


def _in_order(x: Tensor, order: str) -> Tensor:
    axes = range(x.ndim)[::-1]
    return x.contiguous() if order == "C" else x.permute(axes).contiguous().permute(axes)
