"""Borders around a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from .._core import as_tensor, fill, integer_argument, new_tensor, swap_axes
from .._runtime.arguments import is_listed
from .._runtime.names import axis_rules
from .._runtime.op import op

if TYPE_CHECKING:
    from .._core import Operand, Tensor

_Mode: TypeAlias = Literal["constant", "edge", "reflect", "symmetric", "wrap"]
_MODES = get_args(_Mode)


def pairs_for_axes(value: Any, ndim: int, what: str) -> list[tuple[Any, Any]]:
    """Broadcast one value, one pair or a pair for each axis to the last of these."""
    nested = is_listed(value) and (len(value) == 0 or is_listed(value[0]))
    if not nested or len(value) in (1, ndim):
        rows = [row if is_listed(row) else [row] for row in (value if nested else [value])]
        if all(len(row) in (1, 2) for row in rows):
            return [(row[0], row[-1]) for row in rows] * (ndim if len(rows) == 1 else 1)
    raise ValueError(
        f"pad: {what} must be a number, a pair (before, after), or a pair for each of {ndim} axes"
    )


def _extend(line: Tensor, size: int, mode: _Mode) -> None:
    """Fill the first axis onward from its first `size` positions."""
    length, done = len(line), size
    if mode == "edge" or size == 1:
        line[size:] = line[size - 1]
        return
    if mode != "wrap":
        mirrored = line[:size][::-1] if mode == "symmetric" else line[1 : size - 1][::-1]
        done = size + len(mirrored)
        line[size:done] = mirrored[: length - size]
    while done < length:  # whole periods, twice as many each time
        line[done : 2 * done] = line[: min(done, length - done)]
        done *= 2


@op(axis_rules.like(0))
def pad(
    x: Operand,
    /,
    pad_width: int | Sequence[int] | Sequence[Sequence[int]],
    mode: _Mode = "constant",
    *,
    constant_values: Operand = 0,
) -> Tensor:
    """Return x with a border, as `numpy.pad` does.

    `pad_width` and `constant_values` are one number, a pair (before, after), or a pair for each
    axis from the first. `mode` is "constant", "edge", "wrap", "reflect", or "symmetric", which
    unlike "reflect" repeats the edge in its mirror image.
    """
    x = as_tensor(x, "pad")
    if not isinstance(mode, str) or mode not in _MODES:
        raise ValueError(f"pad: mode must be one of {', '.join(_MODES)}, not {mode!r}")
    values = pairs_for_axes(constant_values, x.ndim, "constant_values")
    shape, inner = [], []
    for size, widths in zip(x.shape, pairs_for_axes(pad_width, x.ndim, "pad_width"), strict=True):
        before, after = (integer_argument(width, "a width", "pad") for width in widths)
        if before < 0 or after < 0:
            raise ValueError(f"pad: negative width in {(before, after)}")
        if size == 0 and before + after and mode != "constant":
            raise ValueError(f"pad: mode {mode!r} cannot extend an empty axis of {x.shape}")
        shape.append(before + size + after)
        inner.append(slice(before, before + size))
    result = new_tensor(shape, x.dtype, x.device, False, "pad")
    result[tuple(inner)] = x
    for axis, part in enumerate(inner if result.size else ()):
        # Earlier axes are whole by now, so later ones decide the corners.
        line = swap_axes(result[(..., *inner[axis + 1 :])], 0, axis, "pad")
        onward = (line[: part.stop][::-1], line[part.start :]) if mode != "constant" else None
        for side, border in enumerate((line[: part.start], line[part.stop :])):
            if onward is None and len(border):
                fill(border, values[axis][side], "pad")
            elif onward is not None and len(border):
                _extend(onward[side], x.shape[axis], mode)
    return result
