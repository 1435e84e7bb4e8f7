"""Tensors as text. NumPy lays the numbers out, so its print options apply."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._core import download_ends, given_names

if TYPE_CHECKING:
    from .._core import Tensor

_MAX_SHOWN = 10_000  # when abbreviating; many short axes would otherwise show everything


def _elements(x: Tensor, separator: str, prefix: str) -> tuple[str, bool]:
    """Return the text, and whether some elements are left out of it."""
    if x._traced:
        return "<traced>", True
    if x._batched:
        return "<batched>", True
    x = x.detach()
    options = np.get_printoptions()
    edge, abbreviated = options["edgeitems"], x.size > options["threshold"]
    if x.size == 0:
        return "[]", x.ndim != 1
    if (
        abbreviated
        and np.prod([min(size, 2 * edge or 2) for size in x.shape], dtype=float) > _MAX_SHOWN
    ):
        return "[...]", True
    # Take only what is shown, and one more where something is left out.
    shown = download_ends(x, edge + 1) if abbreviated else x.to("cpu")
    widens = x.dtype.name == "bfloat16"
    text = np.array2string(
        (shown.astype("float32") if widens else shown).numpy(),
        separator=separator,
        prefix=prefix,
        precision=min(4, options["precision"]) if widens else None,
        threshold=0 if abbreviated else None,
    )
    return text, abbreviated


def format_repr(x: Tensor, prefix: str = "tensor(") -> str:
    if x._closed:  # debuggers and tracebacks show every variable
        return f"{prefix}<released>)"
    text, partial = _elements(x, ", ", prefix)
    shape = f", shape={x.shape}" if partial else ""
    device = "" if x.device == "cpu" else f", device='{x.device}'"
    tracked = ", requires_grad=True" if x.requires_grad else ""
    names = f", names={x.names}" if given_names(x) else ""
    return f"{prefix}{text}{shape}, dtype={x.dtype}{device}{names}{tracked})"


def format_str(x: Tensor) -> str:
    return _elements(x, " ", "")[0]
