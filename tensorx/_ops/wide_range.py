"""Numbers with an exponent of their own, whose products neither overflow nor underflow."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from .comparison import where
from .dtypes import astype, double_dtype

if TYPE_CHECKING:
    from .._core import Tensor

_ZERO_EXPONENT = -(2.0**60)  # the exponent of 0, which no other number reaches
_STEP = 1000  # two to this power, and its reciprocal, are normal doubles


def _times_power_of_two(x: Tensor, exponent: Tensor, steps: int) -> Tensor:
    for _ in range(steps):
        step = exponent.clip(-_STEP, _STEP)
        x, exponent = x * step.exp2(), exponent - step
    return x


class Wide(NamedTuple):
    """mantissa * 2**exponent, both in double precision."""

    mantissa: Tensor
    exponent: Tensor

    @classmethod
    def of(cls, x: Tensor, exponent: Tensor | float = 0) -> Wide:
        """Return x * 2**exponent, with a mantissa near 1."""
        x = astype(x, double_dtype(x.dtype), copy=False)
        shift = x.abs().log2().floor()
        shift = where(shift.abs() < math.inf, shift, 0)
        return cls(
            _times_power_of_two(x, -shift, 2), where(x == 0, _ZERO_EXPONENT, exponent + shift)
        )

    def times(self, other: Wide) -> Wide:
        return Wide(self.mantissa * other.mantissa, self.exponent + other.exponent)

    def weighted(self, weights: Wide) -> Wide:
        """Return `times`, in which a weight of 0 cancels even NaN and the infinities."""
        product = self.times(weights)
        return Wide(where(weights.mantissa == 0, 0, product.mantissa), product.exponent)

    @classmethod
    def total(cls, terms: list[Wide]) -> Wide:
        top = terms[0].exponent
        for term in terms[1:]:
            top = top.maximum(term.exponent)
        first, *rest = (x.mantissa * (x.exponent - top).clip(-_STEP).exp2() for x in terms)
        return cls.of(sum(rest, first), top)

    def value(self) -> Tensor:
        return _times_power_of_two(self.mantissa, self.exponent, 3)
