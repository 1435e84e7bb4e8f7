"""The values that a loop hands from one step to the next."""

from __future__ import annotations

from typing import Any

from .._core import Tensor, as_tensor, current_trace, fill
from .._runtime import tree
from .._runtime.symbol import Symbol
from .._transforms import ndarrays
from ..random._generator import Generator
from .regions import as_value, assign

_NUMBERS = (int, float, complex, Symbol)


class Retyped(Exception):
    """A step gives other dtypes for Python numbers in the first carry, so start again."""


def as_leaf(value: Any, name: str, like: Tensor | None = None) -> Tensor:
    """A number takes the dtype and the device of `like`, if that is of its kind or a higher one."""
    if not isinstance(value, _NUMBERS):
        return as_tensor(value, name)
    x = as_tensor(value.value if isinstance(value, Symbol) else value, name)
    if like is None or "biufc".index(x.dtype.kind) > "biufc".index(like.dtype.kind):
        like = x
    return fill(like.new_zeros(()), value, name)[()]


def layouts(tensors: list[Tensor]) -> list[str]:
    return [f"{x.dtype} of the shape {x.shape}" for x in tensors]


class Carry:
    """`leaves` are its first tensors. Its generators are kept apart, as the last step left them."""

    def __init__(self, init: Any, name: str, f: object, others: Any = ()) -> None:
        given, self.structure = tree.flatten(init)
        self.generators = {i: x for i, x in enumerate(given) if isinstance(x, Generator)}
        given = [x for x in given if not isinstance(x, Generator)]
        self.models = ndarrays.adopted(given, name, f, (given, others))
        self.name, self.leaves = name, [as_leaf(value, name) for value in self.models]
        self.numbers = {i: value for i, value in enumerate(given) if isinstance(value, _NUMBERS)}

    def tree(self, leaves: list[Tensor], is_result: bool = False) -> Any:
        values = list(
            map(ndarrays.result_like if is_result else ndarrays.like, leaves, self.models)
        )
        for position, generator in self.generators.items():
            values.insert(position, generator)
        return tree.unflatten(self.structure, values)

    def retype(self, found: Retyped) -> None:
        for i, like in found.args[0].items():
            self.leaves[i] = as_leaf(self.numbers.pop(i), self.name, like)

    def checked(self, carry: Any, advances: bool = True) -> list[Tensor]:
        """Return the leaves of what a step gave."""
        try:
            given = list(tree.leaves_like(self.structure, carry))
        except ValueError as error:
            raise TypeError(f"{self.name}: the carry must keep its structure: {error}") from None
        generators = {i: x for i, x in enumerate(given) if isinstance(x, Generator)}
        given = [x for x in given if not isinstance(x, Generator)]
        if any(map(tree.is_container, given)) or generators.keys() != self.generators.keys():
            raise TypeError(f"{self.name}: the carry must keep its structure")
        found = [as_leaf(x, self.name, like) for x, like in zip(given, self.leaves, strict=True)]
        if retyped := {
            i: found[i] for i in self.numbers if found[i].dtype is not self.leaves[i].dtype
        }:
            raise Retyped(retyped)
        for x, like in zip(found, self.leaves, strict=True):
            if x.shape != like.shape or x.dtype is not like.dtype:
                old, new = layouts([like, x])
                raise TypeError(f"{self.name}: the carry starts as {old}, and a step gives {new}")
        self.numbers.clear()
        self.generators = generators if advances else self.generators
        return found


def next_carry(carry: list[Tensor], results: list[Tensor]) -> list[Tensor]:
    """A step may write to its carry, so that must share memory with nothing else."""
    return [y if y is x else as_value(y.copy()) for x, y in zip(carry, results, strict=True)]


def store_carry(carry: list[Tensor], results: list[Tensor]) -> None:
    """In a trace, write a step's results over the carry, although they may be views of it."""
    locate = current_trace().locate
    pairs = [(x, y) for x, y in zip(carry, results, strict=True) if locate(x) != locate(y)]
    for x, y in [(x, y.detach().copy()) for x, y in pairs]:
        assign(x, y)
