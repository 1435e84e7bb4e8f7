"""Drawing positions below n, with or without replacement and probabilities."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .._core import Kernel, as_device, as_tensor, new_tensor, refuse_if
from .._ops.comparison import where
from .._ops.dtypes import astype, finfo
from .._ops.ranges import arange
from .._runtime.dtypes import float32, float64, int64, uint64
from . import _draws as draws

if TYPE_CHECKING:
    from .._core import DeviceLike, Operand, Tensor
    from ._generator import Cursor

_NAME = "choice"
_FIRST_DISTINCT = Kernel(
    "first_distinct", outputs=("out",), inputs=("x",), integers=("count", "length", "limit")
)
_SHUFFLE = Kernel("shuffle", outputs=("out",), inputs=("bits",), integers=("count", "limit"))


def _first_distinct(x: Tensor, n: int, count: int) -> Tensor:
    """Return the first so many different values of these integers below n."""
    if n <= 128 * count and _FIRST_DISTINCT.exists(int64, x.device):  # it needs n bits
        out = new_tensor(count, int64, x.device, False, _NAME)
        _FIRST_DISTINCT.launch(_NAME, int64, out=out, x=x, count=count, length=len(x), limit=n)
        return out
    order = x.argsort()
    ascending, repeated = x[order], new_tensor(len(x), "bool", x.device, True, _NAME)
    repeated[order[1:]] = ascending[1:] == ascending[:-1]
    return x[repeated.argsort()[:count]]


def _shuffled(bits: Tensor, n: int) -> Tensor:
    """Return the start of a Fisher-Yates shuffle of the integers below n, a step for each word."""
    count = len(bits)
    if _SHUFFLE.exists(int64, bits.device):
        out = new_tensor(count, int64, bits.device, False, _NAME)
        _SHUFFLE.launch(_NAME, int64, out=out, bits=bits, count=count, limit=n)
        return out
    # The same in parallel. A step takes what the last one with the same partner left there.
    steps = arange(count, device=bits.device)
    spans = (n - steps).view(uint64)
    offsets = ((bits >> 32) * spans + ((bits & 0xFFFFFFFF) * spans >> 32)) >> 32
    partners = steps + offsets.view(int64)
    last = (steps.new_zeros(n) - 1).scatter_reduce(0, partners, steps, "amax")[:count]
    left = where(last < 0, steps, last)
    for _ in range(count.bit_length()):  # follow each chain of moves back to its start
        left = left.take(left)
    order = partners.argsort()
    taken = partners.take(order)
    taken[1:] = where(taken[1:] == taken[:-1], left.take(order[:-1]), taken[1:])
    return taken.new_zeros(count).put_(order, taken)


def _distinct(cursor: Cursor, n: int, count: int, device: DeviceLike | None) -> Tensor:
    """Return so many different integers below n, at a cost that follows the count."""
    if 2 * count + 256 > n:
        if n < 1 << 31:
            return _shuffled(cursor.fill(_NAME, "bits", count, uint64, device), n)
        return draws.permutation(cursor, _NAME, n, None, device)[:count].copy()
    # Different values of a longer draw, which has too few with a probability under 2**-100.
    repeats = max(-n * math.log1p(-count / n) - count, 0)
    length = count + math.ceil(repeats + 24 * math.sqrt(repeats)) + 64
    return _first_distinct(draws.integers(cursor, _NAME, length, None, device, 0, n), n, count)


def _probabilities(p: Operand, n: int, device: DeviceLike | None) -> Tensor:
    place = None if device is None else as_device(device, _NAME)
    p = as_tensor(p, _NAME, place, precise=True).detach()
    if p.dtype.kind == "c":
        raise TypeError(f"{_NAME}: p must be real, not {p.dtype}")
    if p.shape != (n,):
        raise ValueError(f"{_NAME}: p must have the shape {(n,)}, not {p.shape}")
    # No finer than for float32, which a list of doubles may have come from.
    slack = math.sqrt(finfo(p if p.dtype.kind == "f" and p.itemsize == 2 else float32).eps)
    valid = (p >= 0).all() & ((p.sum(dtype=float64) - 1).abs() <= slack)
    refuse_if(~valid, f"{_NAME}: the probabilities p must be 0 or more, and sum to 1")
    return p


def positions(
    cursor: Cursor,
    n: int,
    shape: tuple[int, ...],
    replace: bool,
    p: Operand | None,
    device: DeviceLike | None,
) -> Tensor:
    count = math.prod(shape)
    if n < 0 or (count and not n):
        raise ValueError(f"{_NAME}: cannot draw from {n} items")
    if count > n and not replace:
        raise ValueError(f"{_NAME}: cannot draw {count} of {n} items without replacement")
    weights = None if p is None else _probabilities(p, n, device)
    if not count:
        return new_tensor(shape, int64, device if weights is None else weights.device, False, _NAME)
    if weights is None:
        if replace:
            return draws.integers(cursor, _NAME, shape, None, device, 0, n)
        return _distinct(cursor, n, count, device).reshape(shape)
    if replace:
        return draws.by_weight(cursor, _NAME, weights, shape)
    problem = f"{_NAME}: without replacement, {count} of the probabilities p must be positive"
    refuse_if(weights.count_nonzero() < count, problem)
    # The greatest of the logarithms plus Gumbel noise come in the order of successive draws.
    scores = astype(weights, float64).log_() + draws.gumbel(cursor, n, float64, weights.device)
    return scores.topk(count)[1].reshape(shape)
