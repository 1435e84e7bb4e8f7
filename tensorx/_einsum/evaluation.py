"""Runs a bound spec: pair by pair, in pieces of bounded size, and into the result's cells."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._ops.joining import concat
from .binding import Binding, Labels, Sizes
from .semirings import SumProduct
from .syntax import Fixed, Label, Window
from .terms import Term, filled, margins, padded, viewed

if TYPE_CHECKING:
    from .._tensor import Tensor

# A view that repeats its memory may be copied, or get a gradient of its own shape.
_PIECE = {"cpu": 1 << 20, "cuda": 1 << 26}  # elements of one, at a time


@functools.lru_cache(256)
def _order(
    operands: tuple[Labels, ...], shapes: tuple[Sizes, ...], result: Labels
) -> list[tuple[int, int, Labels]]:
    """Return steps that take two terms from the list, the later first, and append their product."""
    import opt_einsum

    names = dict.fromkeys(label for labels in operands for label in labels)
    letters = {label: opt_einsum.get_symbol(i) for i, label in enumerate(names)}
    *given, wanted = ("".join(map(letters.__getitem__, each)) for each in (*operands, result))
    path, _ = opt_einsum.contract_path(f"{','.join(given)}->{wanted}", *shapes, shapes=True)
    left, steps = list(operands), []
    for group in path:
        places = sorted(group)
        while len(places) > 1:
            later, earlier = places.pop(), places.pop()
            joined = dict.fromkeys(left[earlier] + left[later])
            del left[later], left[earlier]
            needed = set(result).union(*left)
            left.append(tuple(k for k in joined if k in needed) if left else result)
            steps.append((later, earlier, left[-1]))
            places.append(len(left) - 1)
    return steps


def _in_pieces(semiring: SumProduct, terms: Sequence[Term], result: Labels) -> Tensor:
    for term in terms:
        if term.repeats and term.tensor.size > _PIECE[term.tensor.device.type]:
            break
    else:
        if len(terms) == 1:
            return semiring.keeping(terms[0], result).arranged(result)
        return semiring.contract(terms[0], terms[1], result)
    x = term.tensor
    sizes = {label: size for label, size in zip(term.labels, x.shape, strict=True) if size > 1}
    label = next((label for label in sizes if label in result), next(iter(sizes)))
    step = max(_PIECE[x.device.type] * sizes[label] // x.size, 1)
    pieces = (
        _in_pieces(semiring, [each.part(label, slice(i, i + step)) for each in terms], result)
        for i in range(0, sizes[label], step)
    )
    if label in result:
        return concat(list(pieces), result.index(label))
    return functools.reduce(semiring.merge, pieces)


def _contracted(semiring: SumProduct, terms: list[Term], result: Labels) -> Term:
    """Labels of the result that no term has are left out."""
    known = {label for term in terms for label in term.labels}
    if not known.issuperset(result):
        result = tuple(label for label in result if label in known)
    if len(terms) == 1:
        return Term(_in_pieces(semiring, terms, result), result)
    if len(terms) == 2:
        pair = semiring.prepared(terms[0], terms[1], result)
        return Term(_in_pieces(semiring, pair, result), result)
    labels, shapes = tuple(t.labels for t in terms), tuple(t.tensor.shape for t in terms)
    for later, earlier, kept in _order(labels, shapes, result):
        second, first = terms.pop(later), terms.pop(earlier)
        terms.append(Term(_in_pieces(semiring, (first, second), kept), kept))
    return terms[0]


def _written(semiring: SumProduct, terms: list[Term], binding: Binding) -> Tensor:
    """Windows that overlap are written one position at a time, and merged with what is there."""
    side, sizes, like = binding.result, binding.sizes, terms[0].tensor
    shape, interior = margins(side, sizes)
    whole = filled(like, shape, semiring.identity(like.dtype), semiring.name)
    cells = viewed(whole, side, sizes, semiring.name)
    windows = [axis for axis in side.axes if isinstance(axis, Window) and side.overlaps]
    stepped = sorted({min(w.kernel, w.name, key=lambda k: sizes[k] or 1 << 63) for w in windows})
    for positions in itertools.product(*(range(sizes[label]) for label in stepped)):
        parts = [cells, *terms]
        for label, i in zip(stepped, positions, strict=True):
            parts = [each.part(label, slice(i, i + 1)) for each in parts]
        target = parts[0].tensor
        values = _contracted(semiring, parts[1:], cells.labels).arranged(cells.labels)
        if stepped:
            values = semiring.merge(target, values.broadcast_to(target.shape))
        target.fill_(values)
    return whole if shape == side.shape else whole[interior]


def evaluate(semiring: SumProduct, binding: Binding, operands: Sequence[Tensor]) -> Tensor:
    name, sizes, result, terms = semiring.name, binding.sizes, binding.result, []
    for x, side in zip(operands, binding.operands, strict=True):
        if side.plain:
            terms.append(Term(x, side.labels))
        else:
            x = padded(x, side, sizes, semiring.identity(x.dtype), name)
            terms.append(viewed(x, side, sizes, name))
    if not result.plain:
        kept = sum(isinstance(axis, Label) for axis in result.axes)
        units = sum(isinstance(axis, Fixed) and axis.position == 0 for axis in result.axes)
        if kept != len(result.labels) or kept + units != len(result.axes):
            return _written(semiring, terms, binding)
    value = _contracted(semiring, terms, result.labels)
    x = value.tensor
    if len(value.labels) < len(result.labels):
        shape = [sizes[label] for label in result.labels]
        x = value.arranged(result.labels).broadcast_to(shape).copy()
    return x if result.plain and x is not operands[0] else x.reshape(result.shape)
