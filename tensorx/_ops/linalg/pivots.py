"""The permutation that the row swaps of an LU factorisation make."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core import DTYPES, current_trace, new_tensor, primitive
from ..batching_rules import batch_as_leading_axis
from ..gathering import take_along_axis
from ..library import at_replay
from .kernels import matrix_kernel

if TYPE_CHECKING:
    from ..._core import Tensor


@primitive(batch=batch_as_leading_axis)
def _row_orders(pivots: Tensor, rows: int) -> list[Tensor]:
    """Return the row that the swaps bring to each place, and the place of each row."""
    if pivots.device.type != "cpu":  # the swaps come one after another, which suits the host
        if current_trace() is not None:
            return at_replay(lambda given: _row_orders(given, rows), [pivots])
        return [y.to_device(pivots.device) for y in _row_orders(pivots.to_device("cpu"), rows)]
    flat = pivots.reshape(-1, pivots.shape[-1])
    count, steps = flat.shape
    first, second = (new_tensor((count, rows), DTYPES["int64"], "cpu", False, "lu") for _ in "12")
    matrix_kernel("row_orders").launch(
        "lu",
        pivots.dtype,
        first=first,
        second=second,
        **dict.fromkeys(("third", "failed", "a", "b")),
        pivots=flat,
        count=count,
        rows=rows,
        columns=steps,
        sides=0,
        options=0,
    )
    return [y.reshape(*pivots.shape[:-1], rows) for y in (first, second)]


def permuted(x: Tensor, pivots: Tensor, back: bool) -> Tensor:
    """Return x with its rows swapped as the pivots say, or with those swaps undone."""
    return take_along_axis(x, _row_orders(pivots, x.shape[-2])[back][..., None], axis=-2)
