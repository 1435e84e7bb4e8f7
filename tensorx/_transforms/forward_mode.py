"""`jvp`: a function's value together with its derivative in one direction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._core import (
    Dual,
    Tensor,
    as_tensor,
    detached,
    is_recording,
    scalar_like,
    set_names,
    stripped,
    tracks,
)
from .._ops.dtypes import astype, operand_like
from .._runtime import tree
from .._runtime.recording import Recording
from .backward import zero_gradient
from .ndarrays import adopted, argument_like, differentiating, like, result_like
from .transforms import as_point, check_function, split_aux


def _seeded(name: str, dual: Dual, primal: Any, tangent: Any, connected: bool) -> Any:
    x = as_point(primal, name)
    if tangent is None:
        return like(x, primal)
    if x.dtype.kind not in "fc":
        raise TypeError(f"{name}: only floating tensors have tangents, not {x.dtype}; give it None")
    direction = stripped(operand_like(tangent, x, name))
    if direction.shape != x.shape:
        raise ValueError(f"{name}: a tangent has the shape {direction.shape}, not {x.shape}")
    if direction.dtype.kind == "c" and x.dtype.kind != "c":
        raise TypeError(f"{name}: a tangent is {direction.dtype}, and its primal {x.dtype}")
    direction = astype(direction if connected else detached(direction), x.dtype)
    return argument_like(dual.seed(x, direction, connected), primal, name)


def _without(dual: Dual, value: Any) -> Any:
    return detached(value) if tracks(value) and not dual.outlives(value) else value


def push_forward(
    name: str, f: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool
) -> tuple[Any, Any, Any]:
    """Return the value, its tangent and what `has_aux` adds."""
    values, structure = tree.flatten(tuple(primals))
    try:
        directions = list(tree.leaves_like(structure, tuple(tangents)))
    except (TypeError, ValueError) as error:
        raise type(error)(f"{name}: the tangents must be like the primals: {error}") from None
    values, connected = adopted(values, name, f, values), is_recording()
    with Dual(not connected) as dual:
        with Recording(True):
            pairs = zip(values, directions, strict=True)
            points = [_seeded(name, dual, x, t, connected) for x, t in pairs]
            result = differentiating(f, tree.unflatten(structure, points), {})
            value, aux = split_aux(name, result, has_aux)
        models, layout = tree.flatten(value)
        models = adopted(models, name, f, values)
        results, found = [as_tensor(y, name) for y in models], []
        for y in results:
            tangent = dual.tangent(y)
            tangent = zero_gradient(y, name) if tangent is None else tangent
            found.append(set_names(scalar_like(tangent, y), y.names, name))

        def outside(x: Any) -> Any:
            if not isinstance(x, Tensor):
                return x
            return result_like(_without(dual, x) if connected else detached(x), x)

        value = tree.unflatten(layout, map(outside, map(like, results, models)))
        aux = tree.substitute(outside, aux)
    return value, tree.unflatten(layout, map(result_like, found, models)), aux


def jvp(
    f: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """Return `f(*primals)` and its derivative in the direction of `tangents`, by forward mode.

    `primals` is a tuple of tensors or trees, and `tangents` has the same structure and shapes, with
    None for a tensor that stays fixed. With `has_aux`, `f` returns a pair (result, anything), and
    that comes third. For example, `y, slope = tx.jvp(tx.sin, (x,), (tx.ones_like(x),))`.
    """
    check_function("jvp", f)
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError("jvp: primals and tangents must be tuples, with an item for each argument")
    return push_forward("jvp", f, primals, tangents, has_aux)[: 2 + bool(has_aux)]
