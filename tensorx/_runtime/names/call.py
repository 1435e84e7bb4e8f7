"""One call of a public function that was given a tensor with names."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ..._core import (
    RANK_LIMIT,
    AxisError,
    Tensor,
    as_tensor,
    checked_names,
    given_names,
    normalize_axes,
    normalize_axis,
    renamed,
    set_names,
    stripped,
)
from ..._core import unify as unify

if TYPE_CHECKING:
    from ..._core import Names, Op

# The same names for every result, a list with each one's, or a function of a result.
Naming: TypeAlias = "Names | list[Names] | Callable[[Tensor], Names]"
NameRule: TypeAlias = "Callable[[Call], Any]"


def fitted(names: Names, ndim: int) -> Names:
    return ((None,) * ndim + names)[len(names) :]


def names_of(value: Any, operation: str) -> Names:
    """Return a name or None for each axis of an operand, which is not converted to find out."""
    if isinstance(value, Tensor):
        return value.names
    depth = 0
    while isinstance(value, list | tuple | range) and depth <= RANK_LIMIT:
        depth, value = depth + 1, value[0] if value else None
    if value is None or isinstance(value, int | float | complex | list | tuple):
        return (None,) * depth
    ndim = value.ndim if hasattr(value, "ndim") else as_tensor(value, operation).ndim
    return (None,) * (depth + int(ndim))


@functools.cache
def _parameters(function: Callable[..., Any]) -> tuple[list[str], str | None, dict[str, Any]]:
    """Return the positional parameters' names, the name of `*args`, and the defaults."""
    found = inspect.signature(function).parameters.values()
    return (
        [each.name for each in found if each.kind < each.VAR_POSITIONAL],
        next((each.name for each in found if each.kind == each.VAR_POSITIONAL), None),
        {each.name: each.default for each in found if each.default is not each.empty},
    )


class Call:
    """Arguments are found by their parameter's name or position."""

    def __init__(self, op: Op, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.function, self.name = op.__wrapped__, op.__name__
        self.parameters, self._rest, self._defaults = _parameters(self.function)
        self._positional = dict(zip(self.parameters, arguments, strict=False))
        self._varargs, self._options = arguments[len(self.parameters) :], options
        self._originals: dict[int, Tensor] = {}
        for name in self.parameters:
            if name not in self._positional and name not in options and name not in self._defaults:
                raise TypeError(f"{self.name}: the argument {name!r} is missing")

    def __getitem__(self, key: str | int) -> Any:
        name = self.parameters[key] if isinstance(key, int) else key
        if name == self._rest:
            return self._varargs
        if name in self._positional:
            return self._positional[name]
        return self._options.get(name, self._defaults.get(name))

    def __setitem__(self, name: str, value: Any) -> None:
        if name == self._rest:
            self._varargs = tuple(value)
        else:
            (self._positional if name in self._positional else self._options)[name] = value

    def takes(self, name: str) -> bool:
        return name in self.parameters or name in self._defaults

    def values(self) -> list[Any]:
        return [*self._positional.values(), *self._varargs, *self._options.values()]

    def as_given(self) -> Any:
        return self.function(*self._positional.values(), *self._varargs, **self._options)

    def names(self, key: str | int = 0) -> Names:
        return names_of(self[key], self.name)

    def numbered(self, axis: Any, names: Names) -> Any:
        """Return an axis, or several, with numbers for names."""
        if isinstance(axis, list | tuple):
            return tuple(self.numbered(x, names) if isinstance(x, str) else x for x in axis)
        if not isinstance(axis, str):
            return axis
        if axis not in names:
            raise AxisError(f"{self.name}: no axis is named {axis!r} in {names}")
        return names.index(axis) - len(names)

    def number(self, names: Names, *parameters: str) -> None:
        for parameter in filter(self.takes, parameters):
            if isinstance(self[parameter], str | list | tuple):
                self[parameter] = self.numbered(self[parameter], names)

    def axis(self, names: Names, parameter: str = "axis") -> int:
        self.number(names, parameter)
        return normalize_axis(self[parameter], len(names), self.name)

    def axes(self, names: Names, parameter: str = "axis") -> Sequence[int]:
        self.number(names, parameter)
        return normalize_axes(self[parameter], len(names), self.name)

    def again(self, op: Op) -> Any:
        """Call the op with the arguments as they now are."""
        arguments = dict(self._positional)
        options = dict(self._options)
        for name in self.parameters:  # some go by position only
            if name not in arguments and name in options:
                arguments[name] = options.pop(name)
            elif name not in arguments:
                break
        return op(*arguments.values(), *self._varargs, **options)

    def _named(self, result: Any, naming: Naming) -> Any:
        if isinstance(result, tuple):
            each = naming if isinstance(naming, list) else [naming] * len(result)
            items = map(self._named, result, each)
            return type(result)(*items) if hasattr(result, "_fields") else tuple(items)
        if not isinstance(result, Tensor) or isinstance(naming, list):
            return result
        x = as_tensor(result, self.name)
        names = fitted(naming(x) if callable(naming) else naming, x.ndim)
        original = self._originals.get(id(x))
        if original is None:
            return set_names(x, names, self.name)
        if original.names == names:
            return original
        if original is self["out"] or self.name.endswith("_"):  # in place
            return set_names(original, names, self.name)
        return renamed(original, checked_names(names, x.ndim, self.name))

    def run(self, naming: Naming = ()) -> Any:
        """Call the function without names, and give these to its results from the right."""
        if isinstance(naming, tuple):  # first, so that a refused call has written nothing
            naming = unify(self.name, naming, given_names(self["out"]) or ())
            checked_names(naming, len(naming), self.name)
        given = (*self._positional.values(), *self._varargs)
        arguments = [stripped(x, self._originals) for x in given]
        options = {key: stripped(x, self._originals) for key, x in self._options.items()}
        return self._named(self.function(*arguments, **options), naming)
