"""Functions to the functions that give their gradients."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any

from .._core import (
    Tensor,
    as_tensor,
    detached,
    differentiate,
    forget_history,
    integer_argument,
    is_numpy_array,
    is_recording,
    lead_elsewhere,
    scalar_like,
    tracks,
    watched,
)
from .._runtime import tree
from .._runtime.recording import Recording
from .backward import seed_for, unit_seed, zero_gradient
from .ndarrays import (
    adopted,
    are_plain,
    argument_like,
    constant_arrays,
    differentiating,
    result_like,
    with_shared_arrays,
)


def _as_seen_outside(value: Any, points: list[Tensor]) -> Any:
    """A result keeps its history only if something outside the call is part of that."""
    tensors = [x for x in tree.leaves(value) if tracks(x)]
    kept = {id(x) for x, on in zip(tensors, lead_elsewhere(tensors, points), strict=True) if on}

    def seen(x: Any) -> Any:
        plain = not isinstance(x, Tensor) or id(x) in kept or not x.requires_grad
        return x if plain else result_like(detached(x), x)

    return tree.substitute(seen, value)


def call_with_arrays(name: str, f: Callable[..., Any], arguments: list[Any], options: Any) -> Any:
    """Call `f`, with ndarrays for NumPy's own arrays if it is NumPy code."""
    values, count = with_shared_arrays([*arguments, *options.values()], name, f), len(arguments)
    if not options:
        return differentiating(f, values, options)
    return differentiating(f, values[:count], dict(zip(options, values[count:], strict=True)))


def check_function(name: str, f: object) -> None:
    if not callable(f):
        raise TypeError(f"{name}: expected a function, not {type(f).__name__}")


def as_point(value: Any, name: str) -> Tensor:
    x = as_tensor(value, name)
    return x[()] if isinstance(value, float | complex) else x  # a number is a value


def split_aux(name: str, value: Any, has_aux: bool) -> tuple[Any, Any]:
    if has_aux and not (isinstance(value, tuple | list) and len(value) == 2):
        raise TypeError(f"{name}: with has_aux the function must return a pair")
    return (value[0], value[1]) if has_aux else (value, None)


class Argnums:
    """Which positional arguments to differentiate by."""

    def __init__(self, name: str, argnums: int | Sequence[int]) -> None:
        self.name, self.given = name, argnums
        self.several = isinstance(argnums, list | tuple | range)
        listed = argnums if isinstance(argnums, Sequence) and self.several else [argnums]
        self.numbers = [integer_argument(number, "argnums", name) for number in listed]

    def positions(self, arguments: Sequence[Any]) -> list[int]:
        count = len(arguments)
        if not all(-count <= number < count for number in self.numbers):
            raise TypeError(
                f"{self.name}: argnums is {self.given}, for {count} positional arguments"
            )
        return [number % count for number in self.numbers]


class _Call:
    """One call of a function, recorded from the arguments at some positions."""

    def __init__(
        self,
        name: str,
        f: Callable[..., Any],
        given: Sequence[Any],
        options: dict[str, Any],
        positions: Iterable[int],
        has_aux: bool,
    ) -> None:
        self.name = name
        self.models: list[Any] = []  # the points, as they were given
        self.structures: dict[int, tuple[tree.Structure, slice]] = {}
        arguments, connected = list(given), is_recording()
        for position in positions:
            values, structure = tree.flatten(given[position])
            place = slice(len(self.models), len(self.models) + len(values))
            self.structures[position] = structure, place
            self.models += values
        self.is_plain = are_plain(self.models)
        if not self.is_plain:
            self.models = adopted(self.models, name, f, (given, options))
        self.points = [watched(as_point(x, name), connected, name) for x in self.models]
        others = (*given, *options.values())
        self.constants = []
        if not self.is_plain or any(map(is_numpy_array, others)):
            self.constants = constant_arrays((f, *others))
        with Recording(True):
            views = list(map(argument_like, self.points, self.models, repeat(name)))
            for position in self.structures:
                arguments[position] = self.like_argument(position, views)
            value = call_with_arrays(name, f, arguments, options)
        self.value, aux = split_aux(name, value, has_aux)
        self.aux = _as_seen_outside(aux, self.points) if has_aux else None

    def end(self) -> None:
        """An ndarray that the function filled keeps no history that leads only to the points."""
        if filled := [x for x in self.constants if not x._closed and x.requires_grad]:
            for x, leads_on in zip(filled, lead_elsewhere(filled, self.points), strict=True):
                if not leads_on:
                    forget_history(x)
        self.constants = []

    def like_argument(self, position: int, values: list[Any]) -> Any:
        structure, place = self.structures[position]
        return tree.unflatten(structure, values[place])

    def gradients(
        self, results: list[Tensor], seeds: list[Tensor], frees: bool
    ) -> tuple[list[Tensor], bool]:
        found, recorded = differentiate(results, seeds, self.points, frees)
        gradients = [
            scalar_like(zero_gradient(point, self.name) if gradient is None else gradient, point)
            for point, gradient in zip(self.points, found, strict=True)
        ]
        if not self.is_plain:
            gradients = list(map(result_like, gradients, self.models))
        return gradients, recorded


def _differentiated(
    name: str, f: Callable[..., Any], argnums: int | Sequence[int], has_aux: bool
) -> Callable[..., tuple[Any, Any]]:
    check_function(name, f)
    chosen = Argnums(name, argnums)

    def evaluate(*given: Any, **options: Any) -> tuple[Any, Any]:
        positions = chosen.positions(given)
        call = _Call(name, f, given, options, set(positions), has_aux)
        value = call.value
        if type(value) is not Tensor:
            (value,) = adopted([value], name, f, (given, options))
        loss = as_tensor(value, name)
        seed = unit_seed(loss, name, "the function must return a loss")
        gradients, recorded = call.gradients([loss], [seed], not tracks(*tree.leaves(call.aux)))
        if call.constants:
            call.end()
        trees = tuple(call.like_argument(position, gradients) for position in positions)
        loss = result_like(loss if recorded else detached(loss), value)
        return (loss, call.aux) if has_aux else loss, trees if chosen.several else trees[0]

    return functools.wraps(f)(evaluate)


def vjp(f: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """Return `f(*primals)`, and a function that gives vector-Jacobian products there.

    That function takes a cotangent, a tree like the result, and returns a tuple with a gradient for
    each primal. It may be called many times. With `has_aux`, `f` returns a pair (result, anything),
    and that comes third. For example, `y, pull_back = tx.vjp(tx.sin, x)`; `(g,) = pull_back(u)`.
    """
    check_function("vjp", f)
    return pulled_back("vjp", f, primals, has_aux)


def pulled_back(
    name: str, f: Callable[..., Any], primals: Sequence[Any], has_aux: bool
) -> tuple[Any, ...]:
    call = _Call(name, f, primals, {}, range(len(primals)), has_aux)
    models, structure = tree.flatten(call.value)
    models = adopted(models, name, f, primals)
    results = [as_tensor(x, name) for x in models]
    with Recording(True):  # roots of their own, which no scope closes and no later write changes
        roots = [watched(x, True, name) if tracks(x) else None for x in results]
    value = tree.unflatten(structure, map(result_like, results, models))
    aux, count, call.value, call.aux = call.aux, len(primals), None, None

    def pull_back(cotangent: Any) -> tuple[Any, ...]:
        pairs = zip(roots, tree.leaves_like(structure, cotangent), strict=True)
        wanted = [(root, given) for root, given in pairs if root is not None and given is not None]
        seeds = [seed_for(root, given, name) for root, given in wanted]
        gradients, _ = call.gradients([root for root, _ in wanted], seeds, False)
        return tuple(call.like_argument(position, gradients) for position in range(count))

    value = _as_seen_outside(value, call.points)
    call.end()
    return value, pull_back, *([aux] if has_aux else [])


def value_and_grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Return a function that gives both what `f` returns and what `grad(f)` does."""
    return _differentiated("value_and_grad", f, argnums, has_aux)


def grad(
    f: Callable[..., Any], argnums: int | Sequence[int] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """Return a function that gives the gradient of `f`, which returns one real number.

    It is taken with respect to the positional arguments `argnums`, each a tensor or a tree of them.
    No `grad` attribute changes. With `has_aux`, `f` returns a pair
    (loss, anything), and the result is (gradient, that). Nest it for higher derivatives.
    """
    both = _differentiated("grad", f, argnums, has_aux)

    def gradient(*arguments: Any, **options: Any) -> Any:
        value, gradients = both(*arguments, **options)
        return (gradients, value[1]) if has_aux else gradients

    return functools.wraps(f)(gradient)
