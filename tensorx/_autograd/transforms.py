"""Functions to the functions that give their gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._core import TensorBase
from .._runtime.array import scalar_like
from .._runtime.convert import as_tensor
from .._runtime.graph import detached, is_recording, tracks, watched
from .._runtime.layout import integer_argument
from .._runtime.names import set_names
from .backward import unit_seed
from .engine import differentiate, lead_elsewhere
from .modes import Recording

if TYPE_CHECKING:
    from .._tensor import Tensor


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """Return nested dicts, lists and tuples with the function applied to all else in them."""
    if isinstance(tree, Mapping):
        return {key: map_leaves(function, value) for key, value in tree.items()}
    if not isinstance(tree, list | tuple):
        return function(tree)
    items = [map_leaves(function, item) for item in tree]
    return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)


def leaves(tree: Any) -> list[Any]:
    """Return all else in nested dicts, lists and tuples."""
    if not isinstance(tree, Mapping | list | tuple):
        return [tree]
    items = tree.values() if isinstance(tree, Mapping) else tree
    return [leaf for item in items for leaf in leaves(item)]


def _as_seen_outside(aux: Any, points: list[Tensor]) -> Any:
    """An auxiliary result keeps its history only if something outside the call is part of that."""
    tensors = [x for x in leaves(aux) if tracks(x)]
    kept = {id(x) for x, on in zip(tensors, lead_elsewhere(tensors, points), strict=True) if on}

    def seen(x: Any) -> Any:
        plain = not isinstance(x, TensorBase) or id(x) in kept
        return x if plain else detached(as_tensor(x, "grad"))

    return map_leaves(seen, aux)


def _differentiated(
    name: str, f: Callable[..., Any], argnums: int | Sequence[int], has_aux: bool
) -> Callable[..., tuple[Any, Any]]:
    if not callable(f):
        raise TypeError(f"{name}: expected a function, not {type(f).__name__}")
    several = isinstance(argnums, list | tuple | range)
    listed = argnums if isinstance(argnums, Sequence) and several else [argnums]
    numbers = [integer_argument(number, "argnums", name) for number in listed]

    def evaluate(*given: Any, **options: Any) -> tuple[Any, Any]:
        if not all(-len(given) <= number < len(given) for number in numbers):
            raise TypeError(f"{name}: argnums is {argnums}, for {len(given)} positional arguments")
        arguments, connected = list(given), is_recording()
        points: list[Tensor] = []

        def watch(value: Any) -> int:
            x = as_tensor(value, name)
            x = x[()] if isinstance(value, float | complex) else x  # a number is a value
            points.append(watched(x, connected, name))
            return len(points) - 1

        places = {n: map_leaves(watch, given[n]) for n in {n % len(given) for n in numbers}}
        with Recording(True):
            for number, tree in places.items():  # views, which `f` is free to close
                arguments[number] = map_leaves(lambda place: points[place][...], tree)
            value = f(*arguments, **options)
        if has_aux and not (isinstance(value, tuple | list) and len(value) == 2):
            raise TypeError(f"{name}: with has_aux the function must return a pair")
        loss = as_tensor(value[0] if has_aux else value, name)
        seed = unit_seed(loss, name, "the function must return a loss")
        aux = _as_seen_outside(value[1], points) if has_aux else None
        found, recorded = differentiate(loss, seed, points, not tracks(*leaves(aux)))
        gradients = [
            set_names(point.new_zeros(point.shape), point.names, name)
            if gradient is None
            else gradient
            for point, gradient in zip(points, found, strict=True)
        ]
        gradients = list(map(scalar_like, gradients, points))
        trees = tuple(map_leaves(gradients.__getitem__, places[n % len(given)]) for n in numbers)
        loss = loss if recorded else detached(loss)
        return (loss, aux) if has_aux else loss, trees if several else trees[0]

    return functools.wraps(f)(evaluate)


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Return a function that gives both what `f` returns and what `grad(f)` does."""
    return _differentiated("value_and_grad", f, argnums, has_aux)


def grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """Return a function that gives the gradient of `f`, which returns one real number.

    It is taken with respect to the positional arguments `argnums`, each a tensor or nested dicts,
    lists and tuples of them. No `grad` attribute changes. With `has_aux`, `f` returns a pair
    (loss, anything), and the result is (gradient, that). Nest it for higher derivatives.
    """
    both = _differentiated("grad", f, argnums, has_aux)

    def gradient(*arguments: Any, **options: Any) -> Any:
        value, gradients = both(*arguments, **options)
        return (gradients, value[1]) if has_aux else gradients

    return functools.wraps(f)(gradient)
