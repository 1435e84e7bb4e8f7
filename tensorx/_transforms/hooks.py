"""Seeing and changing the gradient of a tensor during a backward pass."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, Self

from .._core import (
    Tensor,
    add_hook,
    add_to_retained,
    as_ndarray,
    is_leaf,
    is_numpy_array,
    plain,
    root_order,
    set_names,
)
from .._runtime.op import plain_method
from .ndarrays import as_numpy_would, is_numpy_data


class HookHandle:
    """Removes a hook, by `remove()` or at the end of a `with` block."""

    def __init__(self, hooks: dict[object, Any], key: object) -> None:
        self._hooks, self._key = hooks, key

    def remove(self) -> None:
        self._hooks.pop(self._key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.remove()


@plain_method
def register_hook(x: Tensor, /, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
    """Call `hook(gradient)` once this tensor's gradient is complete, and return a handle.

    What the hook returns, unless that is None, takes the gradient's place: for example,
    `handle = x.register_hook(lambda g: g.clip(-1, 1))`, until `handle.remove()`.
    """
    tensor, is_array = plain(x), is_numpy_array(x)
    expected, names, key = (tensor.dtype, x.shape, tensor.device), x.names, object()
    if not callable(hook):
        raise TypeError(f"register_hook: expected a function, not {type(hook).__name__}")

    def checked(gradient: Tensor) -> Tensor | None:
        gradient = set_names(gradient, names, "register_hook")
        result = hook(as_ndarray(gradient) if is_array else gradient)
        if result is None:
            return None
        if is_array and is_numpy_data(result):
            result = as_numpy_would(result, "backward")
        result = plain(result)
        if not isinstance(result, Tensor):
            raise TypeError(f"backward: a hook returned {type(result).__name__}, not a tensor")
        if (found := (result.dtype, result.shape, result.device)) != expected:
            spelt = ["{} of the shape {} on {}".format(*each) for each in (found, expected)]
            raise ValueError(f"backward: a hook returned {spelt[0]}, not {spelt[1]}")
        return result

    return HookHandle(add_hook(x, key, checked, False, "register_hook"), key)


@plain_method
def retain_grad(x: Tensor, /) -> None:
    """Have `backward` fill this tensor's `grad` though it is no leaf: `hidden.retain_grad()`."""
    if x.requires_grad and is_leaf(x):
        return
    reference, order, names = weakref.ref(x), root_order(x), x.names

    def keep(gradient: Tensor) -> None:
        tensor = reference()
        if tensor is not None and root_order(tensor) == order:
            add_to_retained(tensor, set_names(gradient, names, "retain_grad"))

    add_hook(x, id(x), keep, True, "retain_grad")
