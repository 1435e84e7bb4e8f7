"""How each of the five contractions reduces one term, and contracts two."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._core import DType, primitive, reduce, tracks
from ..comparison import where
from ..concat import stack
from ..dtypes import integer_range
from ..logsumexp import logsumexp
from ..reductions import ANY, MAX, SUM
from . import plus_products
from .binding import Labels
from .pairing import Pairing, pair_up
from .sum_product import sum_product
from .terms import Term

if TYPE_CHECKING:
    from ..._core import Tensor


class SumProduct:
    def __init__(self, name: str) -> None:
        self.name = name

    def identity(self, _dtype: DType) -> float:
        return False

    def reduce(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        reducer = ANY if x.dtype.kind == "b" else SUM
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

    def unreduced(self, x: Tensor) -> Tensor:
        """Return the result where each cell has one combination."""
        return x

    def reduce_term(self, term: Term, result: Labels) -> Tensor:
        if len(term.labels) > len(result):
            return self.keeping(term, result).arranged(result)
        x = term.arranged(result)
        return self.unreduced(x.copy() if term.repeats else x)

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
            totals.append(total if count == 1 else total * count)
        return totals[0] + totals[1]


def _attains(x: Tensor, maximum: Tensor) -> Tensor:
    return x == where(maximum == -math.inf, math.nan, maximum.detach())


def _einmax_vjp(g: Tensor, x: Tensor, axes: Sequence[int], out: Tensor) -> Tensor:
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return where(_attains(x, out.reshape(kept)), g.reshape(kept), 0)


@primitive(vjp=[_einmax_vjp])
def _einmax(x: Tensor, axes: Sequence[int]) -> Tensor:
    return reduce("einmax", MAX, x, axes, False, x.dtype, x.dtype)


class MaxPlus(SumProduct):
    def identity(self, dtype: DType) -> float:
        return -math.inf if dtype.kind == "f" else dtype.kind == "i" and integer_range(dtype)[0]

    def reduce(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return _einmax(x, axes)

    def merge(self, a: Tensor, b: Tensor) -> Tensor:
        return self.reduce(stack([a, b]), [0]) if tracks(a, b) else a.maximum(b)

    def unreduced(self, x: Tensor) -> Tensor:
        return _einmax(x, ()) if tracks(x) else x  # so that -inf has no gradient

    def partial_vjp(self, g: Tensor, part: Tensor, whole: Tensor) -> Tensor:
        """Return the gradient of a partial result, given that of the whole."""
        return where(_attains(part, whole), g, 0)

    def prepared(self, a: Term, b: Term, result: Labels) -> tuple[Term, Term]:
        """An axis that one operand has alone cannot be reduced first if its ties multiply the
        other's gradient, nor if the sums are of integers, which may wrap.
        """
        pair = a.tensor, b.tensor
        if a.tensor.dtype.kind == "f" and not tracks(*pair):
            return a, b
        sizes, terms = _sizes(a, b), []
        for term in (a, b):
            labels = term.labels + tuple(k for k in sizes if k not in result + term.labels)
            if labels != term.labels:
                x = term.arranged(labels)
                term = Term(x.broadcast_to([sizes[label] for label in labels]), labels, True)
            terms.append(term)
        return terms[0], terms[1]

    def multiply(self, a: Term, b: Term, result: Labels) -> Tensor:
        x, y = a.tensor, b.tensor
        pairing = pair_up(a.labels, b.labels, result, x.shape, y.shape, True)
        if pairing.summed:
            return self.matmul(x, y, pairing)
        return self.unreduced(a.arranged(result) + b.arranged(result))

    def matmul(self, a: Tensor, b: Tensor, pairing: Pairing) -> Tensor:
        return plus_products.tropical(a, b, pairing)


class LogPlus(MaxPlus):
    def reduce(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return logsumexp(x, axes)

    def merge(self, a: Tensor, b: Tensor) -> Tensor:
        return self.reduce(stack([a, b]), [0])

    def softmax_weight(self, part: Tensor, whole: Tensor) -> Tensor:
        """Return exp(part - whole), which is 0 if both are -inf and 1 if both are inf."""
        return where(part == math.inf, 0, part - where(whole == -math.inf, 0, whole)).exp()

    def partial_vjp(self, g: Tensor, part: Tensor, whole: Tensor) -> Tensor:
        return g * self.softmax_weight(part, whole)

    def prepared(self, a: Term, b: Term, result: Labels) -> tuple[Term, Term]:
        return a, b

    def matmul(self, a: Tensor, b: Tensor, pairing: Pairing) -> Tensor:
        return plus_products.log_einsum(a, b, pairing)
