"""Giving names, and ordering axes by them."""

from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any

from ..._core import checked_names, renamed
from ..op import method
from .call import Call

if TYPE_CHECKING:
    from ..._core import Tensor


def _listed(names: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(names[0]) if len(names) == 1 and isinstance(names[0], list | tuple) else names


@method(Call.as_given)
def with_names(x: Tensor, /, *names: str | Sequence[str | None] | None) -> Tensor:
    """Return a view with a name or None for each axis. A lone None removes all names."""
    nothing = len(names) == 1 and names[0] is None
    return renamed(x, None if nothing else checked_names(_listed(names), x.ndim, "with_names"))


@method(Call.as_given)
def align_to(x: Tensor, /, *names: str | EllipsisType | Sequence[str | EllipsisType]) -> Tensor:
    """Return a view with its axes in this order, and one of size 1 for each name that it lacks.

    `...` stands for the axes that are not listed, in their order.
    """
    wanted, own = _listed(names), x.names
    listed = tuple(name for name in wanted if name is not ...)
    if any(name is None for name in listed) or len(wanted) - len(listed) > 1:
        raise ValueError(f"align_to: expected names, and one ... at most, not {wanted}")
    checked_names(listed, len(listed), "align_to")
    rest = [axis for axis, name in enumerate(own) if name not in listed]
    if rest and len(wanted) == len(listed):
        raise ValueError(f"align_to: {wanted} leaves out axis {rest[0]} of {own}; add it, or ...")
    order: list[int] = []
    result: list[str | None] = []
    for name in wanted:
        order += rest if name is ... else [own.index(name)] if name in own else []
        result += [own[axis] for axis in rest] if name is ... else [name]
    key = tuple(slice(None) if name in own else None for name in result)
    return with_names(renamed(x, None).permute(order)[key], result)
