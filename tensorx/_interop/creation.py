"""NumPy's `*_like` functions, and the `like=` argument."""

from __future__ import annotations

from typing import Any

import numpy as np

import tensorx as tx

from .fallback import Function, Table, as_tensors, call_numpy, require


def _zeros_like_adapter(same_shape: Function, any_shape: Function) -> Function:
    def create(
        a: Any, dtype: Any = None, order: str = "K", subok: bool = True, shape: Any = None
    ) -> Any:
        require(order != "F")
        if shape is None:
            return same_shape(a, dtype=dtype)
        return any_shape(shape, dtype=a.dtype if dtype is None else dtype, device=a.device)

    return create


_empty_like = _zeros_like_adapter(tx.empty_like, tx.empty)


def _full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
) -> Any:
    return _empty_like(a, dtype, order, subok, shape).fill_(fill_value)


def create_like(
    x: tx.Tensor, function: Function, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Return `function(..., like=x)`: a tensor on the device of x."""
    converts = function in (np.array, np.asarray, np.asanyarray) and len(arguments) == 1
    if converts and isinstance(arguments[0], tx.Tensor) and options.keys() <= {"dtype", "copy"}:
        copy = options.get("copy", True if function is np.array else None)
        return tx.asarray(arguments[0], dtype=options.get("dtype"), device=x.device, copy=copy)
    made = as_tensors(call_numpy(function, function, arguments, options))
    return made.to(x.device) if isinstance(made, tx.Tensor) else made


FUNCTIONS: Table = {
    np.empty_like: _empty_like,
    np.zeros_like: _zeros_like_adapter(tx.zeros_like, tx.zeros),
    np.ones_like: _zeros_like_adapter(tx.ones_like, tx.ones),
    np.full_like: _full_like,
}
