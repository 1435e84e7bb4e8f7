"""Chooses how the CPU transforms lines of one length.

The choice follows from shapes and strides alone, so that every processor gives the same bits.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

_PRIMES = [n for n in range(2, 128) if all(n % d for d in range(2, min(n, 12)))]  # the radices
_ROW_BYTES = 64  # of the widest vectors
_ROWS_IN_L1, _ROWS_IN_L2 = 256, 4096
_CACHED_POINTS = 1 << 16
_L1_WAYS, _L1_WAY_BYTES = 12, 4096
_MAX_IN_LANES = 1 << 20  # such a task takes some 50 ms, and does not poll for Ctrl-C


class Method(NamedTuple):
    """`FourierMethod` of _backends/scalar/fused/fourier_params.h."""

    length: int
    packed: bool
    rows: int
    columns: int


def _factors(n: int) -> list[int] | None:
    """Return the prime factors, or None if one is too large for a radix."""
    found = []
    for prime in _PRIMES:
        while n % prime == 0:
            found.append(prime)
            n //= prime
        if n == 1:
            return found
    return None


def _products(primes: list[int], limit: int) -> list[int]:
    """Return in order the products of some of these primes, up to a limit."""
    found = {1}
    for prime in primes:
        found |= {each * prime for each in found if each * prime <= limit}
    return sorted(found)


@lru_cache(1024)
def _cycles(n: int) -> float:
    """Return about what a group of lanes takes for n points, with its loads and stores."""
    each = 6 + sum(1.3 * math.log2(p) if p <= 13 else 0.65 * p for p in _factors(n) or ())
    return 60 + n * each * (1 + max(0, math.log2(n / _ROWS_IN_L1)) / 7)


def _matrix_cycles(rows: int, columns: int, lanes: int) -> float:
    ragged = 1.1 if rows % lanes or columns % lanes else 1
    return ragged * (-(-columns // lanes) * _cycles(rows) + -(-rows // lanes) * _cycles(columns))


def _padded_shapes(least: int) -> list[tuple[int, int]]:
    """Return nearly square shapes of small factors with at least so many elements."""
    side = math.isqrt(least)
    sizes = _products([2, 3, 5] * (8 * side).bit_length() + [7], 8 * side)
    return [
        (rows, columns)
        for rows in sizes[bisect_left(sizes, side // 2) : bisect_left(sizes, 2 * side)]
        for columns in sizes[bisect_left(sizes, least / rows) :][:4]
    ]


@lru_cache(256)
def _best_shape(length: int, lanes: int) -> tuple[float, int, int]:
    """Return the cycles, rows and columns of the fastest matrix for one line."""
    factors, choices = _factors(length), []
    for rows in _products(factors, length) if factors is not None else ():
        choices.append((_matrix_cycles(rows, length // rows, lanes), rows, length // rows))
    if factors is None or max(factors, default=1) > 50:
        # Bluestein's algorithm takes two transforms, and must gain enough to pay for its accuracy.
        choices += [(3 * _matrix_cycles(*at, lanes), *at) for at in _padded_shapes(2 * length - 1)]
    return min(choices)


def choose_method(n: int, is_real: bool, lines: int, is_strided: bool, itemsize: int) -> Method:
    """Return the method for so many lines of n points, whose real parts have that size."""
    packed, lanes = is_real and n % 2 == 0, _ROW_BYTES // itemsize
    length = n // 2 if packed else n
    cycles, rows, columns = _best_shape(length, lanes)
    gathers = is_strided * length * (5 if lines * length < _CACHED_POINTS else 15)
    as_matrices = lines * (100 + cycles + gathers)
    # Lanes that are mostly empty would take much more memory than the input.
    is_full = 4 * lines >= 3 * lanes
    fits = length <= _ROWS_IN_L2 or (is_strided and is_full and length <= _MAX_IN_LANES)
    in_lanes = -(-lines // lanes) * _cycles(length)
    if not is_strided and lanes > _L1_WAYS and 2 * length * itemsize % _L1_WAY_BYTES == 0:
        in_lanes *= 1.7  # the lines evict one another as they are transposed
    if fits and _factors(length) is not None and in_lanes < as_matrices:
        return Method(length, packed, length, 0)
    return Method(length, packed, rows, columns)
