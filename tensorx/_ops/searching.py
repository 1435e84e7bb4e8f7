"""Finding elements: in a sorted vector, in a set, or where they are not zero."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from .._dispatch.fill import new_tensor
from .._dispatch.indices import as_indices
from .._dispatch.ordering import search
from .._dispatch.picking import take_along
from .._runtime.convert import as_tensor
from .._runtime.dtypes import DTYPES
from .comparison import equal, nonzero_indices, not_equal
from .dtypes import astype, integer_range, is_python_scalar, promoted_pair
from .sorting import sort

if TYPE_CHECKING:
    from .._tensor import Tensor
    from .annotations import Operand


def nonzero(x: Operand, /) -> tuple[Tensor, ...]:
    """Return the indices of the non-zero elements in row-major order, a vector for each axis."""
    return nonzero_indices(as_tensor(x, "nonzero"), "nonzero")


def _comparable(x1: Operand, x2: Operand, operation: str) -> tuple[Tensor, Tensor]:
    """Return both in the dtype in which a comparison would see them."""
    first, second, dtype = promoted_pair(x1, x2, operation)
    if dtype.kind in "fc" and (first.dtype.kind in "biu" or second.dtype.kind in "biu"):
        first, second, dtype = promoted_pair(first, x2, operation, by_value=True)
    return astype(first, dtype, copy=False), astype(second, dtype, copy=False)


def searchsorted(
    x1: Operand,
    x2: Operand,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Operand | None = None,
) -> Tensor:
    """Return where each of x2 belongs in the sorted vector x1: before its equals, or after them.

    `sorter` holds the indices that sort x1, if it is not in order.
    """
    name = "searchsorted"
    if not isinstance(side, str) or side not in ("left", "right"):
        raise ValueError(f"{name}: side must be 'left' or 'right', not {side!r}")
    x1 = as_tensor(x1, name)
    if sorter is not None:
        order = as_indices(sorter, x1.device, name)
        if order.shape != x1.shape:
            raise ValueError(f"{name}: the sorter has the shape {order.shape}, not {x1.shape}")
        x1 = take_along(x1, order, 0, name)
    if type(x2) is int and x1.dtype.kind in "iu":
        lowest, highest = integer_range(x1.dtype)
        side = "left" if x2 < lowest else "right" if x2 > highest else side
        x2 = min(max(x2, lowest), highest)
    return search(*_comparable(x1, x2, name), side == "right", name)


def _look_up(x: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    """Return the first position of each element in the sorted members, and what lies there."""
    positions = search(members[:-1], x, False, "isin")
    return positions, take_along(members, positions, 0, "isin")


def _numbered(x: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    """Give complex numbers integers that are equal just where an element equals a member."""
    numbers, reals, imags = [], sort(members.real), sort(members.imag)
    for each, absent in ((x, -1), (members, -2)):
        (row, real), (column, imag) = _look_up(each.real, reals), _look_up(each.imag, imags)
        missing = (real != each.real) | (imag != each.imag)
        numbers.append((row * members.size + column).masked_fill_(missing, absent))
    return numbers[0], numbers[1]


def _flagged(x: Tensor, members: Tensor, least: int, span: int, invert: bool) -> Tensor:
    """Look integers up in a table of all from `least`. Its last flag stands for any other."""

    def distance(of: Tensor) -> Tensor:  # which wraps, so what lies below is far away
        return (of - least).view(DTYPES[f"uint{8 * of.itemsize}"])

    flags = new_tensor(span + 2, DTYPES["bool"], x.device, False, "isin").fill_(invert)
    flags[distance(members)] = not invert
    places = astype(distance(x), DTYPES["uint64"], copy=False).clip_(None, span + 1)
    return take_along(flags, places.view(DTYPES["int64"]), 0, "isin")


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Tensor:
    """Return whether each element of x1 equals any of x2, or with `invert` none."""
    compare = not_equal if invert else equal
    if is_python_scalar(x2):
        return compare(x1, x2)
    if is_python_scalar(x1):
        found = equal(as_tensor(x2, "isin"), x1).any()
        return ~found if invert else found
    x, members = _comparable(x1, x2, "isin")
    if members.size == 0:
        return new_tensor(x.shape, DTYPES["bool"], x.device, False, "isin").fill_(bool(invert))
    members = members.reshape(members.size)
    if x.dtype.kind == "c":
        x, members = _numbered(x, members)
    if x.dtype.kind in "iu":
        least = int(members.min())
        if (span := int(members.max()) - least) <= 8 * (x.size + members.size):
            return _flagged(x, members, least, span, bool(invert))
    return compare(x, _look_up(x, sort(members))[1])
