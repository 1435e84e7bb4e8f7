"""Results that are more than a list of labels: diagonals, positions, strides and windows.

Windows that overlap are written in steps, each of which fixes one label of every window.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

from ..._core import Primitive, add_overlapping, differentiate, watched
from ..._runtime.recording import Recording
from .binding import Binding
from .contraction import contracted
from .plus_products import divide_or_zero
from .semirings import LogPlus, MaxPlus, SumProduct
from .syntax import Window
from .terms import Term, filled, margins, padded, terms_of, viewed

if TYPE_CHECKING:
    from ..._core import Tensor

_Step: TypeAlias = dict[str, int]


def _steps(binding: Binding) -> Iterator[_Step]:
    side, sizes = binding.result, binding.sizes
    windows = [axis for axis in side.axes if isinstance(axis, Window)]
    stepped = sorted({min(w.kernel, w.name, key=sizes.__getitem__) for w in windows})
    for positions in itertools.product(*(range(sizes[label]) for label in stepped)):
        yield dict(zip(stepped, positions, strict=True))


def _at(term: Term, step: _Step) -> Term:
    for label, i in step.items():
        term = term.part(label, slice(i, i + 1))
    return term


def _values(semiring: SumProduct, terms: Sequence[Term], cells: Term) -> Tensor:
    values = contracted(semiring, terms, cells.labels).arranged(cells.labels)
    return values.broadcast_to(cells.tensor.shape)


def _blank(like: Tensor, value: float, binding: Binding, name: str) -> tuple[Tensor, Term]:
    """Return a result that is all `value`, and a view of it and its margins by label."""
    shape, interior = margins(binding.result, binding.sizes)
    whole = filled(like, shape, value, name)
    result = whole if shape == binding.result.shape else whole[interior]
    return result, viewed(whole, binding.result, binding.sizes, name)


def _cells(x: Tensor, margin: float, binding: Binding, name: str) -> Term:
    side, sizes = binding.result, binding.sizes
    return viewed(padded(x, side, sizes, margin, name), side, sizes, name)


def _in_steps(
    semiring: SumProduct, binding: Binding, operands: Sequence[Tensor], cells: Term
) -> Iterator[tuple[_Step, Tensor, Tensor]]:
    """Yield each step, its part of the cells, and the values that it has for them."""
    terms = terms_of(operands, binding, semiring.name)
    for step in _steps(binding):
        target = _at(cells, step)
        yield step, target.tensor, _values(semiring, [_at(term, step) for term in terms], target)


def _sum_exp(
    semiring: LogPlus, binding: Binding, operands: Sequence[Tensor], maxima: Term
) -> Tensor:
    totals, cells = _blank(maxima.tensor, 0, binding, semiring.name)
    for step, target, values in _in_steps(semiring, binding, operands, cells):
        target.add_(semiring.softmax_weight(values, _at(maxima, step).tensor))
    return totals


def _merged(operands: Sequence[Tensor], semiring: SumProduct, binding: Binding) -> Tensor:
    like, name = operands[0], semiring.name
    result, cells = _blank(like, semiring.identity(like.dtype), binding, name)
    if isinstance(semiring, LogPlus):  # subtract the max, to round only one logarithm
        for _, target, values in _in_steps(semiring, binding, operands, cells):
            target.fill_(target.maximum(values))
        return _sum_exp(semiring, binding, operands, cells).log_().add_(result)
    for _, target, values in _in_steps(semiring, binding, operands, cells):
        target.fill_(semiring.merge(target, values))
    return result


def _steps_vjp(
    g: Tensor,
    operands: list[Tensor],
    semiring: SumProduct,
    binding: Binding,
    needs: list[bool],
    maxima: Term | None,
) -> list[Tensor | None]:
    """Recompute each step: saving them all would store the whole outer product."""
    name, gradients = semiring.name, [x.new_zeros(x.shape) for x in operands]
    terms, totals = terms_of(operands, binding, name), terms_of(gradients, binding, name)
    weights, wanted = _cells(g, 0, binding, name), [i for i, needed in enumerate(needs) if needed]
    for step in _steps(binding):
        parts, weight = [_at(term, step) for term in terms], _at(weights, step)
        for i in wanted:
            parts[i] = parts[i]._replace(tensor=watched(parts[i].tensor, True, name))
        with Recording(True):
            values, seed = _values(semiring, parts, weight), weight.tensor
        if maxima is not None and isinstance(semiring, MaxPlus):
            seed = semiring.partial_vjp(seed, values, _at(maxima, step).tensor)
        found, _ = differentiate([values], [seed], [parts[i].tensor for i in wanted], False)
        for i, gradient in zip(wanted, found, strict=True):
            assert gradient is not None
            add_overlapping(_at(totals[i], step).tensor, gradient, False)
    return [x if needed else None for x, needed in zip(gradients, needs, strict=True)]


def _sum_vjp(
    g: Tensor, operands: list[Tensor], semiring: SumProduct, binding: Binding, needs: list[bool]
) -> list[Tensor | None]:
    return _steps_vjp(g, operands, semiring, binding, needs, None)


def _max_vjp(
    g: Tensor,
    operands: list[Tensor],
    semiring: MaxPlus,
    binding: Binding,
    out: Tensor,
    needs: list[bool],
) -> list[Tensor | None]:
    maxima = _cells(out.detach(), math.inf, binding, semiring.name)
    if isinstance(semiring, LogPlus):  # the result is rounded, so the weights do not sum to 1
        g = divide_or_zero(g, _sum_exp(semiring, binding, operands, maxima))
    return _steps_vjp(g, operands, semiring, binding, needs, maxima)


_SUMS, _MAXIMA = (
    Primitive("einsum", ["operands", "semiring", "binding"], _merged, vjp=vjp, variadic="operands")
    for vjp in (_sum_vjp, _max_vjp)
)


def written(semiring: SumProduct, binding: Binding, operands: list[Tensor]) -> Tensor:
    """Contract into a result that needs indexed writes. The operands are already padded."""
    like, name = operands[0], semiring.name
    if not binding.result.overlaps:
        result, cells = _blank(like, semiring.identity(like.dtype), binding, name)
        cells.tensor.fill_(_values(semiring, terms_of(operands, binding, name), cells))
        return result
    return (_MAXIMA if isinstance(semiring, MaxPlus) else _SUMS)(operands, semiring, binding)
