"""The named rules for the width of a histogram's bins.

They compute with NumPy's scalars, which round as NumPy's rules do: a last bit can add a bin.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core import Tensor
from ..dtypes import astype
from ..moments import FLOAT64, mean, std
from .quantiles import quantile

RULES = ("auto", "doane", "fd", "rice", "scott", "sqrt", "stone", "sturges")


def as_scalar(x: Tensor) -> Any:
    if x.dtype.kind != "f":
        return np.float64(x.item())
    return (np.float32 if x.dtype.name == "bfloat16" else x.dtype.type)(x.item())


def _by_quartiles(x: Tensor) -> float:
    low, high = quantile(x, [0.25, 0.75]).tolist()
    return float(2 * (high - low) * x.size ** (-1 / 3))


def _bins_by_skewness(x: Tensor) -> float:
    size, deviation = x.size, std(x)
    if size < 3 or not deviation > 0:
        return math.inf
    centre, parts = mean(x), x.split(max(size // 32, 1 << 16))  # which keep the temporaries small
    skewness = sum(float(mean(((each - centre) / deviation) ** 3)) * each.size for each in parts)
    skewness /= size
    error = math.sqrt(6 * (size - 2) / ((size + 1) * (size + 3)))
    return 1 + math.log2(size) + math.log2(1 + abs(skewness) / error)


def _bins_by_cross_validation(size: int, count: Callable[[int], Tensor]) -> int:
    def risk(bins: int) -> float:
        shares = astype(count(bins), FLOAT64) / size
        return (2 - (size + 1) * float(shares @ shares)) * bins

    return min(range(1, max(100, math.isqrt(size)) + 1), key=risk)


def bin_width(rule: str, x: Tensor, count: Callable[[int], Tensor]) -> Any:
    """Return the width for a vector, or 0 for one bin. `count` gives its histograms."""
    size, span = x.size, as_scalar(x.max()) - as_scalar(x.min())
    by_root, by_log = span / np.sqrt(size), span / (np.log2(size) + 1)
    if rule in ("sqrt", "sturges") or not span:
        return by_root if rule == "sqrt" else by_log
    if rule == "rice":
        return span / (2 * size ** (1 / 3))
    if rule == "scott":
        return (24 * math.sqrt(math.pi) / size) ** (1 / 3) * as_scalar(std(x))
    if rule == "doane":
        return span / np.float64(_bins_by_skewness(x))
    if rule == "stone":
        return span / _bins_by_cross_validation(size, count)
    by_quartiles = np.float64(_by_quartiles(x))
    return by_quartiles if rule == "fd" else min(max(by_quartiles, by_root / 2), by_log)
