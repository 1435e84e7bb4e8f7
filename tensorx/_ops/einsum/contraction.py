"""Contracts terms pairwise, in a cheap order and in chunks of bounded size."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._core import RANK_LIMIT
from ..concat import concat
from .binding import Labels, Sizes
from .semirings import SumProduct
from .terms import Term

if TYPE_CHECKING:
    from ..._core import Tensor

# A view that repeats its memory may be copied, or get a gradient of its own shape.
_PIECE = {"cpu": 1 << 20, "cuda": 1 << 26}  # elements of one, at a time


@functools.lru_cache(256)
def _order(
    operands: tuple[Labels, ...], shapes: tuple[Sizes, ...], result: Labels, name: str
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
            if len(left[-1]) > RANK_LIMIT:
                raise ValueError(
                    f"{name}: a product on the way would have {len(left[-1])} dimensions, "
                    f"and a tensor has at most {RANK_LIMIT}"
                )
            steps.append((later, earlier, left[-1]))
            places.append(len(left) - 1)
    return steps


def _in_chunks(semiring: SumProduct, terms: Sequence[Term], result: Labels) -> Tensor:
    for term in terms:
        if term.repeats and term.tensor.size > _PIECE[term.tensor.device.type]:
            break
    else:
        if len(terms) == 1:
            return semiring.reduce_term(terms[0], result)
        return semiring.contract(terms[0], terms[1], result)
    x = term.tensor
    sizes = {label: size for label, size in zip(term.labels, x.shape, strict=True) if size > 1}
    label = next((label for label in sizes if label in result), next(iter(sizes)))
    step = max(_PIECE[x.device.type] * sizes[label] // x.size, 1)
    pieces = (
        _in_chunks(semiring, [each.part(label, slice(i, i + step)) for each in terms], result)
        for i in range(0, sizes[label], step)
    )
    if label in result:
        return concat(list(pieces), result.index(label))
    return functools.reduce(semiring.merge, pieces)


def contracted(semiring: SumProduct, terms: Sequence[Term], result: Labels) -> Term:
    """Labels of the result that no term has are left out."""
    known = {label for term in terms for label in term.labels}
    if not known.issuperset(result):
        result = tuple(label for label in result if label in known)
    if len(terms) == 1:
        return Term(_in_chunks(semiring, terms, result), result)
    if len(terms) == 2:
        pair = semiring.prepared(terms[0], terms[1], result)
        return Term(_in_chunks(semiring, pair, result), result)
    labels, shapes = tuple(t.labels for t in terms), tuple(t.tensor.shape for t in terms)
    left = list(terms)
    for later, earlier, kept in _order(labels, shapes, result, semiring.name):
        second, first = left.pop(later), left.pop(earlier)
        left.append(Term(_in_chunks(semiring, (first, second), kept), kept))
    return left[0]
