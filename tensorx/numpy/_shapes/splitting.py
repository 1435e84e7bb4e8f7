"""Cutting an array into views."""

from __future__ import annotations

import operator
from itertools import pairwise
from typing import Any

import tensorx as tx

from ..._core import Tensor, given_names, normalize_axes, split_along
from .._dispatch.registry import implements, require
from .views import BEFORE, axis_number, plain_numbers, viewed


def _pieces(x: Any, cuts: Any, axis: Any, are_equal: bool) -> list[Tensor]:
    require(isinstance(x, Tensor))
    cuts, axis = plain_numbers(cuts), axis_number(x, axis, "split")
    if isinstance(cuts, list | tuple | range):
        before = BEFORE[axis]
        return [x[(*before, slice(*ends))] for ends in pairwise([0, *cuts, x.shape[axis]])]
    count = int(cuts) if isinstance(cuts, float) and cuts.is_integer() else operator.index(cuts)
    if count <= 0:
        raise ValueError(f"split: the number of sections must be 1 or more, not {count}")
    each, longer = divmod(x.shape[axis], count)
    if longer and are_equal:
        raise ValueError(f"split: {count} sections of {x.shape[axis]} elements cannot be equal")
    sizes = [each + 1] * longer + [each] * (count - longer)
    return list(
        tx.split(x, sizes, axis) if given_names(x) else split_along(x, axis, sizes, "split")
    )


@implements("array_split")
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Tensor]:
    return _pieces(ary, indices_or_sections, axis, False)


@implements("split")
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Tensor]:
    return _pieces(ary, indices_or_sections, axis, True)


@implements("hsplit")
def hsplit(ary: Any, indices_or_sections: Any) -> list[Tensor]:
    return _pieces(ary, indices_or_sections, int(viewed(ary).ndim > 1), True)


@implements("vsplit")
def vsplit(ary: Any, indices_or_sections: Any) -> list[Tensor]:
    require(viewed(ary).ndim > 1)
    return _pieces(ary, indices_or_sections, 0, True)


@implements("dsplit")
def dsplit(ary: Any, indices_or_sections: Any) -> list[Tensor]:
    return _pieces(ary, indices_or_sections, 2, True)


@implements("unstack")
def unstack(x: Any, /, *, axis: Any = 0) -> tuple[Tensor, ...]:
    require(isinstance(x, Tensor))
    return tx.unstack(x, axis)


@implements("trim_zeros")
def trim_zeros(filt: Any, trim: Any = "fb", axis: Any = None) -> Any:
    require(isinstance(filt, Tensor) and filt.ndim and trim in ("fb", "bf", "f", "b"))
    axes = normalize_axes(plain_numbers(axis), filt.ndim, "trim_zeros")
    nonzero, key = filt != 0, [slice(None)] * filt.ndim
    for along in axes:
        others = tuple(other for other in range(filt.ndim) if other != along)
        (kept,) = (nonzero.any(others) if others else nonzero).nonzero()
        first, end = (int(kept[0]), int(kept[-1]) + 1) if kept.size else (0, 0)
        key[along] = slice(first if "f" in trim else 0, end if "b" in trim or not end else None)
    return filt[tuple(key)] if axes else filt
