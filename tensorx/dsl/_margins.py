"""Lets a padded window read the existing margins of `wrap_padded`, which saves a copy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import tensorx as tx

from .._ops.einsum.syntax import Axis, Window
from ._nodes import Margins, Sizes


def with_margins(
    margins: Margins, axes: Sequence[Axis], shape: Sizes, labels: Mapping[str, int]
) -> tuple[tx.Tensor, list[Window]] | None:
    """Return the view on which these windows need no padding, or None if the margins are narrow."""
    key, windows = [], []
    for axis, start, size, room in zip(
        axes, margins.before, shape, margins.whole.shape, strict=True
    ):
        if isinstance(axis, Window) and axis.padded:
            span = axis.span(labels[axis.kernel])
            if not size:
                return None
            start, size = start - span // 2, size - axis.stride + span
            windows.append(axis)
        if start < 0 or start + size > room:
            return None
        key.append(slice(start, start + size))
    return (margins.whole[tuple(key)], windows) if windows else None


def unpadded(text: str, windows: list[Window]) -> str:
    """Return the spec with '<' for the '=' of each of these windows."""
    characters = list(text)
    for window in windows:
        characters[text.index("=", window.at)] = "<"
    return "".join(characters)
