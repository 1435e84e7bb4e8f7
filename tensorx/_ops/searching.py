"""Finding elements: in a sorted vector, in a set, or where they are not zero."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, cast

from .._core import (
    DTYPES,
    DType,
    Tensor,
    across_batch,
    as_indices,
    as_tensor,
    batch_levels,
    convert,
    exact_difference,
    nearest_bound,
    new_tensor,
    search,
    take_along,
)
from .._runtime.names import axis_rules
from .._runtime.op import op
from .comparison import equal, nonzero_indices, not_equal, where
from .dtypes import astype, can_cast, exact_pair, integer_range, is_python_scalar
from .sorting import sort

if TYPE_CHECKING:
    from .._core import Operand

_SEARCH = "searchsorted"
_GATHERED = 1 << 16  # elements; a table that is no longer is cheap to make contiguous


@op(axis_rules.nameless, method=True)
def nonzero(x: Operand, /) -> tuple[Tensor, ...]:
    """Return the indices of the non-zero elements in row-major order, a vector for each axis."""
    return nonzero_indices(as_tensor(x, "nonzero"), "nonzero")


def _nearest(x: Tensor, dtype: DType) -> tuple[Tensor, Tensor | None]:
    """Return real numbers in a dtype, and what each exceeds that by; None if nothing can be lost.

    No value of the dtype lies between the two.
    """
    if x.dtype is dtype or can_cast(x.dtype, dtype):
        return astype(x, dtype, copy=False), None
    within = x
    if x.dtype.kind in "iu" and dtype.kind in "iu":  # a cast would wrap
        within = x.clip(*integer_range(dtype))
    near = astype(within, dtype)
    excess = exact_difference(x, near)
    return near, where(x.isinf() & near.isinf(), 0, excess)


def _bisect(table: Tensor, order: Tensor | None, keys: Tensor, right: bool) -> Tensor:
    """Search without gathering the table, which costs more than this for a few keys."""
    size, found = len(table), new_tensor(keys.shape, DTYPES["int64"], keys.device, True, _SEARCH)
    for bit in reversed(range(size.bit_length())):
        last = found + (1 << bit) - 1
        place = last.clip(None, size - 1)
        place = place if order is None else take_along(order, place, 0, _SEARCH)
        seen = take_along(table, place, 0, _SEARCH)
        before = (seen <= keys) | keys.isnan() if right else ~(seen >= keys) & ~seen.isnan()
        found = where(before & (last < size), last + 1, found)
    return found


def _search(table: Tensor, order: Tensor | None, keys: Tensor, right: bool) -> Tensor:
    is_scattered = order is not None or not table.is_contiguous()
    is_long = is_scattered and table.size > _GATHERED + 64 * keys.size
    if table.ndim == 1 and (is_long or batch_levels(table, order)):
        return _bisect(table, order, keys, right)
    table = table if order is None else take_along(table, order, 0, _SEARCH)
    return search(table, keys, right, _SEARCH)


@op(axis_rules.like(1))
def searchsorted(
    x1: Operand,
    x2: Operand,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Operand | None = None,
) -> Tensor:
    """Return the indices at which to insert x2 into the sorted vector x1 to keep it sorted.

    `side` chooses the position before ("left") or after ("right") equal elements. `sorter` holds
    the indices that sort x1, if it is not in order.
    """
    name, right = _SEARCH, side == "right"
    if not isinstance(side, str) or side not in ("left", "right"):
        raise ValueError(f"{name}: side must be 'left' or 'right', not {side!r}")
    if type(x2) in (int, float) and isinstance(x1, Tensor) and x1.dtype.kind in "iuf":
        bound = nearest_bound(cast(float, x2), x1.dtype, not right)  # which is quicker than below
        x2 = x2 if bound is None else convert(bound, x1.dtype, x1.device, None, name)
    table, keys = exact_pair(x1, x2, name)
    order = None if sorter is None else as_indices(sorter, table.device, name)
    if order is not None and order.shape != table.shape:
        raise ValueError(f"{name}: the sorter has the shape {order.shape}, not {table.shape}")
    for each in (table, keys):
        if each.dtype.kind == "c":
            raise TypeError(f"{name}: not defined for {each.dtype}")
    if table.dtype.kind == "b":
        table = table.view("uint8")
    keys, excess = _nearest(keys, table.dtype)
    found = _search(table, order, keys, right)
    if excess is None:
        return found
    # A key that was rounded down belongs after the equals of that value, and one rounded up before.
    if keys.dtype.kind != "f":  # NaN belongs last, whatever integer it became
        found, excess = where(excess.isnan(), table.size, found), where(excess.isnan(), 0, excess)
    wrong = excess < 0 if right else excess > 0
    if not wrong._traced and not across_batch(wrong).any():
        return found
    return where(wrong, _search(table, order, keys, not right), found)


def _has_fixed_count(members: Tensor) -> bool:
    return members._batched or members._traced


def _look_up(x: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    """Return the first position of each element in the sorted members, and what lies there."""
    positions = _search(members[:-1], None, x, False)
    return positions, take_along(members, positions, 0, "isin")


def _numbered(x: Tensor, members: Tensor) -> tuple[Tensor, Tensor]:
    """Give complex numbers integers that are equal just where an element equals a member."""
    numbers, reals, imags = [], sort(members.real), sort(members.imag)
    for each, absent in ((x, -1), (members, -2)):
        (row, real), (column, imag) = _look_up(each.real, reals), _look_up(each.imag, imags)
        missing = (real != each.real) | (imag != each.imag)
        numbers.append((row * members.size + column).masked_fill_(missing, absent))
    return numbers[0], numbers[1]


def _isin_by_table(x: Tensor, members: Tensor, least: int, span: int, invert: bool) -> Tensor:
    """Use a lookup table of the integers from `least`. Its last entry is for all others."""

    def distance(of: Tensor) -> Tensor:  # which wraps, so what lies below is far away
        return (of - least).view(DTYPES[f"uint{8 * of.itemsize}"])

    flags = new_tensor(span + 2, DTYPES["bool"], x.device, False, "isin").fill_(invert)
    flags[distance(members)] = not invert
    places = astype(distance(x), DTYPES["uint64"], copy=False).clip_(None, span + 1)
    return take_along(flags, places.view(DTYPES["int64"]), 0, "isin")


@op(axis_rules.like(0), method=True)
def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Tensor:
    """Return whether each element of x1 is in x2; with `invert`, whether it is not."""
    compare = not_equal if invert else equal
    if is_python_scalar(x2):
        return compare(x1, x2)
    if is_python_scalar(x1):
        found = equal(as_tensor(x2, "isin", precise=True), x1).any()
        return ~found if invert else found
    x, members = exact_pair(x1, x2, "isin")
    if "c" in (x.dtype.kind, members.dtype.kind):
        common = x.dtype if x.dtype is members.dtype else DTYPES["complex128"]
        x, members = astype(x, common, copy=False), astype(members, common, copy=False)
    else:
        members, excess = _nearest(members, x.dtype)
        if excess is not None and _has_fixed_count(members):
            return compare(
                ((x[..., None] == members.ravel()) & (excess.ravel() == 0)).any(-1), True
            )
        members = members if excess is None else members[excess == 0]
    if members.size == 0:
        return new_tensor(x.shape, DTYPES["bool"], x.device, False, "isin").fill_(bool(invert))
    members = members.reshape(members.size)
    if x.dtype.kind == "c":
        x, members = _numbered(x, members)
    if x.dtype.kind in "iu" and not _has_fixed_count(members) and not x._traced:
        least = int(members.min())
        if (span := int(members.max()) - least) <= 8 * (x.size + members.size):
            return _isin_by_table(x, members, least, span, bool(invert))
    return compare(x, _look_up(x, sort(members))[1])
