"""Delegation on a GPU."""

from __future__ import annotations

from typing import Any


def call_cupy(name: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    raise TypeError(
        f'{name}: this call runs in NumPy, and the tensor is on cuda; move it with to("cpu")'
    )
