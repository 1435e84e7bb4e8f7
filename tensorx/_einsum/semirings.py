"""How each of the five contractions reduces one term, and contracts two."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._dispatch.reduction import reduce
from .._ops.comparison import where
from .._ops.dtypes import integer_range
from .._ops.joining import stack
from .._ops.logsumexp import logsumexp
from .._runtime.dtypes import DType
from .._runtime.graph import tracks
from .._runtime.rules import differentiable
from . import plus_products
from .binding import Labels
from .pairing import Pairing, pair_up
from .sum_product import sum_product
from .terms import Term, filled

if TYPE_CHECKING:
    from .._tensor import Tensor


class SumProduct:
    def __init__(self, name: str) -> None:
        self.name = name

    def identity(self, _dtype: DType) -> float:
        return False

    def reduce(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        reducer = "any" if x.dtype.kind == "b" else "sum"
        return reduce(self.name, reducer, x, axes, False, x.dtype, x.dtype)

    def merge(self, a: Tensor, b: Tensor) -> Tensor:
        """Reduce two partial results."""
        return a | b if a.dtype.kind == "b" else a + b

    def keeping(self, term: Term, *wanted: Labels) -> Term:
        """Reduce the labels that are not wanted."""
        kept = tuple([label for label in term.labels if any(label in each for each in wanted)])
        if kept == term.labels:
            return term
        axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
        return Term(self.reduce(term.tensor, axes), kept)

    def prepared(self, a: Term, b: Term, result: Labels) -> tuple[Term, Term]:
        """Give the terms any axes that `contract` needs them to share."""
        return a, b

    def contract(self, a: Term, b: Term, result: Labels) -> Tensor:
        a, b = self.keeping(a, b.labels, result), self.keeping(b, a.labels, result)
        return self.multiply(a, b, result)

    def multiply(self, a: Term, b: Term, result: Labels) -> Tensor:
        return sum_product(a.tensor, b.tensor, a.labels, b.labels, result)


def _sizes(*terms: Term) -> dict[str, int]:
    return {k: n for term in terms for k, n in zip(term.labels, term.tensor.shape, strict=True)}


class SumSum(SumProduct):
    def contract(self, a: Term, b: Term, result: Labels) -> Tensor:
        """Each operand counts once for each position that only the other has."""
        sizes, totals = _sizes(a, b), []
        for term in (a, b):
            count = math.prod(n for k, n in sizes.items() if k not in result + term.labels)
            total = self.keeping(term, result).arranged(result)
            if total.dtype.kind in "iu":  # the count wraps as the sum would
                low, high = integer_range(total.dtype)
                count = (count - low) % (high - low + 1) + low
            totals.append(total * count if count else where(False, total, 0))
        return totals[0] + totals[1]


def _of_maximum(g: Tensor, x: Tensor, axes: Sequence[int], out: Tensor) -> Tensor:
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    reached = where(out == -math.inf, math.nan, out.detach()).reshape(kept)
    return where(x == reached, g.reshape(kept), 0)


@differentiable([_of_maximum])
def _einmax(x: Tensor, axes: Sequence[int], identity: float) -> Tensor:
    if x.size:
        return reduce("einmax", "max", x, axes, False, x.dtype, x.dtype)
    shape = tuple(size for axis, size in enumerate(x.shape) if axis not in axes)
    return filled(x, shape, identity, "einmax")


class MaxPlus(SumProduct):
    def identity(self, dtype: DType) -> float:
        return -math.inf if dtype.kind == "f" else dtype.kind == "i" and integer_range(dtype)[0]

    def reduce(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return _einmax(x, axes, self.identity(x.dtype))

    def merge(self, a: Tensor, b: Tensor) -> Tensor:
        return self.reduce(stack([a, b]), [0])

    def prepared(self, a: Term, b: Term, result: Labels) -> tuple[Term, Term]:
        """Ties along an axis of one operand multiply the other's gradient, so it cannot go first."""
        if not tracks(a.tensor, b.tensor):
            return a, b
        sizes, terms = _sizes(a, b), []
        for term in (a, b):
            labels = term.labels + tuple(k for k in sizes if k not in result + term.labels)
            if labels != term.labels:
                shape = [sizes[label] for label in labels]
                term = Term(term.arranged(labels).broadcast_to(shape), labels, True)
            terms.append(term)
        return terms[0], terms[1]

    def multiply(self, a: Term, b: Term, result: Labels) -> Tensor:
        x, y = a.tensor, b.tensor
        pairing = pair_up(a.labels, b.labels, result, x.shape, y.shape, True)
        if pairing.summed and x.size and y.size:
            return self.of_matrices(x, y, pairing)
        every = result + pairing.summed  # nothing is reduced, or there are no sums
        sums = a.arranged(every) + b.arranged(every)
        return self.reduce(sums, range(len(result), len(every)))

    def of_matrices(self, a: Tensor, b: Tensor, pairing: Pairing) -> Tensor:
        return plus_products.tropical(a, b, pairing)


class LogPlus(MaxPlus):
    def reduce(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return logsumexp(x, axes) if axes else x

    def prepared(self, a: Term, b: Term, result: Labels) -> tuple[Term, Term]:
        return a, b

    def of_matrices(self, a: Tensor, b: Tensor, pairing: Pairing) -> Tensor:
        return plus_products.log_einsum(a, b, pairing)
