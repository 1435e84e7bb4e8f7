"""Delegation on a GPU: CuPy's function of the same name runs on the tensors' memory."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Device, Tensor, convert, current_levels, delegate, plain
from ..._ops.library import aligned
from .._arguments.nesting import map_leaves, tensors_in
from .effects import FILE_FUNCTIONS
from .registry import Function


def _refusal(name: str, reason: str) -> TypeError:
    return TypeError(f'{name}: the tensor is on cuda, and {reason}; move it with to("cpu")')


def _in_cupy(name: str, device: Device, arguments: Any, options: dict[str, Any]) -> Any:
    from ..._backends.cuda.devices import call

    try:
        return call(device, name.removeprefix("numpy."), *arguments, **options)
    except (AttributeError, ImportError, NotImplementedError, TypeError) as error:
        raise _refusal(name, f"CuPy does not take this call ({error})") from error


def call_cupy(
    function: Function, name: str, arguments: tuple[Any, ...], options: dict[str, Any], writes: bool
) -> Any:
    """Run a call of NumPy's `function` that has a tensor on a GPU, and return Tensors there."""
    if not name.startswith("numpy."):
        raise _refusal(name, "this call runs only in NumPy")
    path = name.removeprefix("numpy.")
    # CuPy would draw other numbers for the seed, and the rest ends on the host anyway.
    on_host = path.startswith(("random.", "testing.")) or path in FILE_FUNCTIONS.split()
    tensors = tensors_in([*arguments, *options.values()])
    device = next(x.device for x in tensors if x.device != "cpu")
    out = options.get("out")
    first = next(iter(arguments or options.values())) if writes else None
    targets = [x for x in (first, *(out if type(out) is tuple else [out])) if x is not None]
    if not all(isinstance(x, Tensor) and x.device == device for x in targets):
        raise _refusal(name, "the array to write to is elsewhere")
    for x in targets:
        plain(x)[None][:0] = False  # counts the write, and refuses a read-only tensor
    copies = []

    def lend(value: Any) -> Any:
        if not isinstance(value, Tensor) and (on_host or not isinstance(value, np.ndarray)):
            return value
        x = plain(value) if isinstance(value, Tensor) else tx.asarray(value, device=device)
        if x.dtype is tx.bfloat16 and not on_host:
            raise _refusal(name, "CuPy has no such function for bfloat16")
        lent = x.to("cpu") if on_host else aligned(x.to(device), x.itemsize)
        if lent is not x and any(value is each for each in targets):
            copies.append((x, lent))
        return lent

    def take(value: Any) -> Any:
        if isinstance(value, Tensor):
            return plain(value).to(device)
        if not hasattr(value, "__cuda_array_interface__"):
            return value
        # Under vmap only memory that is known to be ours can be written to.
        x = convert(value, None, device, True if current_levels() else None, name)
        return x if x.ndim else x[()]

    given, keywords = map_leaves((arguments, options), lend)
    if on_host:
        result = delegate(function, name, given, keywords)
    else:
        result = _in_cupy(name, device, given, keywords)
    for x, lent in copies:
        x.copy_(lent.to(device))
    if isinstance(out, Tensor) or (type(out) is tuple and len(targets) == len(out)):
        return out[0] if type(out) is tuple and len(out) == 1 else out
    return map_leaves(result, take)
