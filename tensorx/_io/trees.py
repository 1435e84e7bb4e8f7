"""Flattens a tree to named tensors for saving, and rebuilds it on loading."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core import (
    Device,
    Tensor,
    as_ndarray,
    as_tensor,
    convert,
    default_device,
    is_leaf,
    is_numpy_array,
    plain,
    set_names,
)
from .._runtime import tree
from .contents import UNNAMED, quoted


def _is_data(value: Any) -> bool:
    """Whether it is saved as one tensor: a leaf, or a list of numbers or of matching arrays."""
    if not isinstance(value, list | tuple):
        return not tree.is_container(value)
    pending, seen = [value], {id(value)}  # a list may hold another many times, or itself
    layouts = set()
    while pending:
        items = pending.pop()
        for item in () if set(map(type, items)) <= {int, float, bool, complex} else items:
            if isinstance(item, list | tuple):
                pending += [item] * (id(item) not in seen)
                seen.add(id(item))
            elif tree.is_container(item):
                return False
            elif isinstance(item, Tensor | np.ndarray):
                if isinstance(item, Tensor) and (item.ndim or item.requires_grad):
                    return False
                layouts.add((str(item.dtype), item.shape) if item.ndim else ())
    return len(layouts) <= 1


def named_leaves(data: Any, operation: str) -> dict[str, Any]:
    named = {}
    for path, value in tree.with_paths(data, _is_data):
        name = tree.path_name(path) if path else UNNAMED
        if name in named:
            raise ValueError(f"{operation}: two parts of the tree have the name {quoted(name)}")
        named[name] = value
    return named


def _item(x: Tensor, i: int, like: Any) -> Tensor:
    """Return `x[i]` in the dtype of `like` if that is exact: mixed scalars share a saved dtype."""
    item = x[i, ...].copy()
    if not isinstance(like, Tensor | np.generic) or like.ndim:
        return item
    narrow = (item if like.dtype.kind == "c" else item.real).astype(like.dtype)
    return narrow if narrow.item() == item.item() else item


def _as_sequence(name: str, x: Tensor, like: Any, device: Device | None) -> Any:
    """Restore a list or tuple. Its length may differ from `like`, as a loss history's does."""
    if not x.ndim:
        raise ValueError(f"load: {quoted(name)} is one number, not a {type(like).__name__}")
    if len(x) != len(like) or set(map(type, like)) <= {float}:
        items = x.tolist()
    else:
        items = [_restored(name, _item(x, i, item), item, device) for i, item in enumerate(like)]
    if not hasattr(like, "_fields"):
        return type(like)(items)
    if len(items) != len(like):
        raise ValueError(f"load: {quoted(name)} has {len(items)} items, not {len(like)}")
    return type(like)(*items)


def _restored(name: str, x: Tensor, like: Any, device: Device | None) -> Any:
    if isinstance(like, list | tuple):
        return _as_sequence(name, x, like, device)
    shape = getattr(like, "shape", () if isinstance(like, int | float | complex) else x.shape)
    if x.shape != tuple(shape):
        raise ValueError(f"load: {quoted(name)} has the shape {x.shape}, not {tuple(shape)}")
    if isinstance(like, np.ndarray | np.generic) and not is_numpy_array(like):
        return x.numpy() if isinstance(like, np.ndarray) else x.numpy()[()]
    if isinstance(like, int | float | complex):
        number = x.item()  # an integer beside floats in a list was saved as one
        whole = type(like) is int and type(number) is float and number.is_integer()
        return int(number) if whole else number
    if not isinstance(like, Tensor):
        return convert(x, None, device or default_device(), None, "load")
    model = as_tensor(like, "load")
    x = set_names(convert(x, None, device or model.device, None, "load"), model.names, "load")
    x = as_ndarray(x) if is_numpy_array(like) else x
    return x.requires_grad_(like.requires_grad and is_leaf(like))


def _are_equal(a: Tensor, b: Tensor) -> bool:
    return a.dtype is b.dtype and bool(((a == b) | (a.isnan() & b.isnan())).all())


def restore_tree(like: Any, tensors: dict[str, Tensor], device: Device | None) -> Any:
    """Return `like` with the file's values. Tied tensors stay tied if their values are equal."""
    shared: dict[int, Any] = {}
    values = []
    for name, value in named_leaves(like, "load").items():
        x = _restored(name, tensors[name], value, device)
        earlier = shared.setdefault(id(value), x) if isinstance(value, Tensor) else x
        values.append(earlier if earlier is not x and _are_equal(plain(earlier), plain(x)) else x)
    return tree.unflatten(tree.flatten(like, _is_data)[1], values)
