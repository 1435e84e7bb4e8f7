"""`einsum`, with NumPy's stricter notation, its dtypes, and a short route for little work."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import tensorx as tx

from ..._core import DType, Tensor, diagonal_view, numpy_can_take, permute, reduce
from ..._ops.products import DOT
from .._arguments.casting import casts_alike
from .._arguments.memory_order import in_order
from .._arguments.operands import (
    as_array,
    can_cast,
    cast,
    device_among,
    our_dtype,
    promoted,
    result_type,
    store,
)
from .._dispatch.registry import implements, require

if TYPE_CHECKING:
    from ..._ops.einsum.binding import Binding, Labels

_TERM = r"[a-zA-Z ]*(?:\.\.\.[a-zA-Z ]*)?"
_NOTATION = re.compile(rf"{_TERM}(?:,{_TERM})*(?:->{_TERM})?")
_NARROW = (tx.bool, tx.float16, tx.bfloat16)  # whose sums and products need more care
_LITTLE_WORK = 1 << 17  # combinations, for which planning each call would take as long as the work
_NUMPYS_WORK = 1 << 13  # up to which NumPy's loop ends before `tx.einsum` has started


class _Plan(NamedTuple):
    spec: str
    is_view: bool
    work: int
    shortcut: Callable[..., Tensor] | None


def _product(
    left: Labels, right: Labels, result: Labels, sizes: dict[str, int], is_complex: bool
) -> Callable[[Tensor, Tensor], Tensor]:
    from ..._ops.einsum.pairing import Folding, pair_up

    if result and result[-1] not in right:  # so that the result lies in order
        swapped = _product(right, left, result, sizes, is_complex)
        return lambda a, b: swapped(b, a)

    def spread(own: Labels, wanted: Labels) -> Folding:
        order = tuple(own.index(label) for label in wanted if label in own)
        shape = tuple(sizes[label] if label in own else 1 for label in wanted)
        is_sorted, is_whole = order == tuple(sorted(order)), len(own) == len(wanted)
        return Folding(None if is_sorted else order, None, None, None if is_whole else shape)

    shapes = [tuple(sizes[label] for label in side) for side in (left, right)]
    pairing = pair_up(left, right, result, shapes[0], shapes[1], False)
    if not pairing.summed:
        first, second = spread(left, result).fold, spread(right, result).fold
        return lambda a, b: first(a) * second(b)
    if pairing.rows == pairing.columns == 1 and not is_complex:
        summed, every = pairing.summed, result + pairing.summed
        if not left[-len(summed) :] == summed == right[-len(summed) :]:  # across the rows
            first, second = spread(left, every).fold, spread(right, every).fold
            axes = tuple(range(len(result), len(every)))
            return lambda a, b: reduce(
                "einsum", DOT, first(a), axes, False, a.dtype, a.dtype, other=second(b)
            )
    first, second, unfold = pairing.left.fold, pairing.right.fold, pairing.result.unfold
    return lambda a, b: unfold(first(a) @ second(b))


def _of_one(labels: list[str], result: Labels) -> Callable[[Tensor], Tensor]:
    """Return diagonals, a sum and a permutation, or those of them that are needed."""
    for first, label in enumerate(labels):
        if label in labels[first + 1 :]:
            second = labels.index(label, first + 1)
            others = [each for i, each in enumerate(labels) if i not in (first, second)]
            rest = _of_one([*others, label], result)
            return lambda x: rest(diagonal_view(x, 0, first, second, "einsum"))
    axes = tuple(i for i, label in enumerate(labels) if label not in result)
    order = tuple(map([label for label in labels if label in result].index, result))
    if not axes:
        return lambda x: permute(x, order, "einsum")
    if len(order) < 2:
        return lambda x: x.sum(axes, dtype=x.dtype)
    return lambda x: permute(x.sum(axes, dtype=x.dtype), order, "einsum")


def _shortcut(binding: Binding, is_complex: bool) -> Callable[..., Tensor] | None:
    """Return a sum or a chain of products whose axes are all worked out, if the spec is one."""
    terms, result = [side.labels for side in binding.operands], binding.result.labels
    if len(terms) == 1:
        return _of_one([axis[0] for axis in binding.operands[0].axes], result)  # type: ignore[misc]
    if not all(side.plain for side in binding.operands):
        return None
    if any(sum(label in side for side in (*terms, result)) < 2 for label in binding.sizes):
        return None
    steps, left = [], terms[0]
    for i, right in enumerate(terms[1:], 2):
        needed = set(result).union(*terms[i:])
        kept = tuple(label for label in dict.fromkeys(left + right) if label in needed)
        kept = kept if terms[i:] else result
        steps.append(_product(left, right, kept, binding.sizes, is_complex))
        left = kept

    def chain(x: Tensor, *others: Tensor) -> Tensor:
        for step, other in zip(steps, others, strict=True):
            x = step(x, other)
        return x

    return chain if steps[1:] else steps[0]


@functools.lru_cache(512)
def _plan(spec: str, dtype: DType, *shapes: tuple[int, ...]) -> _Plan:
    from ..._ops.einsum.binding import bind
    from ..._ops.einsum.syntax import SpecError

    require(_NOTATION.fullmatch(spec))
    spec = spec.replace(" ", "")
    try:
        binding = bind(spec, shapes, ())
    except SpecError as error:
        raise ValueError(f"einsum: {error}") from None
    summed = set(binding.sizes).difference(binding.result.labels)
    require(binding.result.plain and not any(label[0] == "." for label in summed))
    work = math.prod(binding.sizes.values())
    shortcut = None
    if (len(shapes) == 1 or 0 < work <= _LITTLE_WORK) and dtype not in _NARROW:
        shortcut = _shortcut(binding, dtype.kind == "c")
    return _Plan(spec, len(shapes) == 1 and not summed, work, shortcut)


def _common_dtype(operands: list[Tensor], out: Any, dtype: Any, casting: Any) -> DType:
    """Unlike a ufunc's, it takes `out` into account, and that must be safe to read too."""
    require(out is None or isinstance(out, Tensor))
    given = operands if out is None else [*operands, out]
    common = result_type(*given) if dtype is None else our_dtype(dtype)
    for x in given:
        require(can_cast(x.dtype, common, casting))
        require(casts_alike(x.dtype, common))
    require(out is None or casts_alike(common, out.dtype))
    return common


def _is_optimisation(optimize: Any, count: int) -> bool:
    """We choose the order ourselves, but NumPy refuses a path that leaves operands over."""
    if not isinstance(optimize, list | tuple):
        return optimize in (None, True, "greedy", "optimal")
    if optimize[0] != "einsum_path":
        return optimize[0] in ("greedy", "optimal")
    return sum(len(step) - 1 for step in optimize[1:]) == count - 1


@implements("einsum", small=100)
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
        from ..._ops.einsum.functions import from_sublists

        spec, given = from_sublists((spec, *given))
    if optimize is not False or casting != "safe":
        require(optimize is False or _is_optimisation(optimize, len(given)))
        require(casting in ("no", "equiv", "safe", "same_kind", "unsafe"))
    operands, shapes, is_plain = given, [], True
    for x in given:
        if type(x) is not Tensor or x.dtype is not given[0].dtype:
            operands = tuple(promoted(given, weak=False))
            break
    for x in operands:
        shapes.append(x.shape)
        is_plain = is_plain and numpy_can_take(x)
    if optimize and is_plain and operands is not given:
        # NumPy then sums some operands in their own dtypes, where bools and integers differ.
        require(all(as_array(x).dtype.kind in "fc" for x in given))
    plan = _plan(spec, operands[0].dtype, *shapes)
    is_view = plan.is_view and out is None
    if not is_view and (out is not None or dtype is not None or casting != "safe"):
        arrays = [as_array(x, device_among(given)) for x in given]
        dtype = _common_dtype(arrays, out, dtype, casting)
        operands, plan = tuple(cast(x, dtype) for x in arrays), _plan(spec, dtype, *shapes)
    if is_plain and plan.shortcut:
        result = plan.shortcut(*operands)
    else:
        is_plain = is_plain and (out is None or numpy_can_take(out))
        require(plan.work > _NUMPYS_WORK or not is_plain)
        result = tx.einsum(plan.spec, *operands)
    if order != "K":
        require(order in ("C", "F"))
        result = result if is_view else in_order(result, order)
    if out is not None:
        return store(result, out, casting)
    return result if result.ndim else result[()]
