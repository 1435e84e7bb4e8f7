"""States functors as primitive operations, which round exactly as those of scalar/ops do.

A comparison gives a mask: a value whose lanes have all bits set, or none.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable

# Its name, the bytes of its numbers, the earlier operations that it reads, and a detail: the
# pointer of a load or a store, or the bits of a literal.
Operation = tuple[str, int, tuple[int, ...], int]


class Body:
    """Straight-line code. Calling it adds an operation on numbers of `size` bytes."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.operations: list[Operation] = []
        self._literals: dict[tuple[int, int], int] = {}

    def __call__(self, name: str, *inputs: int, detail: int = 0) -> int:
        self.operations.append((name, self.size, inputs, detail))
        return len(self.operations) - 1

    def bits(self, bits: int) -> int:
        if (self.size, bits) not in self._literals:
            self._literals[self.size, bits] = self("literal", detail=bits)
        return self._literals[self.size, bits]

    def number(self, x: float) -> int:
        return self.bits(int.from_bytes(struct.pack("<f" if self.size == 4 else "<d", x), "little"))

    def apply(self, functor: str, inputs: list[int]) -> int:
        composed = _COMPOSED.get(functor)
        return composed(self, *inputs) if composed else self(functor, *inputs)


def _abs(do: Body, x: int) -> int:
    return do("and", x, do.bits((1 << 8 * do.size - 1) - 1))


def _maximum(do: Body, a: int, b: int) -> int:
    return do("where", do("not_equal", b, b), b, do("at_least", a, b))


def _minimum(do: Body, a: int, b: int) -> int:
    return do("where", do("not_equal", b, b), b, do("at_most", a, b))


def _sign(do: Body, x: int) -> int:
    zero = do.number(0)
    rest = do("where", do("greater", zero, x), do.number(-1), do("add", x, zero))
    return do("where", do("greater", x, zero), do.number(1), rest)


def _half_power(do: Body, x: int) -> int:
    root = do("sqrt", do("add", x, do.number(0)))
    return do("where", do("equal", x, do.number(-math.inf)), do.number(math.inf), root)


def _leaky_relu(do: Body, a: int, b: int) -> int:
    return do("where", do("greater_equal", a, do.number(0)), a, do("multiply", a, b))


_COMPOSED: dict[str, Callable[..., int]] = {
    "copy": lambda do, x: x,
    "negative": lambda do, x: do("xor", x, do.number(-0.0)),
    "abs": _abs,
    "copysign": lambda do, a, b: do("or", _abs(do, a), do("and", b, do.number(-0.0))),
    "distance": lambda do, a, b: _abs(do, do("subtract", a, b)),
    "square": lambda do, x: do("multiply", x, x),
    "cube": lambda do, x: do("multiply", do("multiply", x, x), x),
    "reciprocal": lambda do, x: do("divide", do.number(1), x),
    "half_power": _half_power,
    "fma": lambda do, a, b, c: do("accumulate", c, a, b),
    "add_scaled": lambda do, a, b, c: do("add", a, do("multiply", b, c)),
    "subtract_scaled": lambda do, a, b, c: do("subtract", a, do("multiply", b, c)),
    "multiply_twice": lambda do, a, b: do("multiply", do("multiply", a, b), b),
    "maximum": _maximum,
    "minimum": _minimum,
    "clip": lambda do, a, b, c: _minimum(do, _maximum(do, a, b), c),
    "relu": lambda do, x: do("at_least", x, do.number(0)),
    "sat01": lambda do, x: do("at_most", do("at_least", x, do.number(0)), do.number(1)),
    "leaky_relu": _leaky_relu,
    "sign": _sign,
    "less": lambda do, a, b: do("greater", b, a),
    "less_equal": lambda do, a, b: do("greater_equal", b, a),
}
COMPARISONS = frozenset({"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"})
FUNCTORS = COMPARISONS.union(
    _COMPOSED,
    ("add", "subtract", "multiply", "divide", "sqrt", "floor", "ceil", "trunc", "round", "where"),
)
