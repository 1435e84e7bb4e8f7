"""A traced call, which refers to tensors by the number of their slot."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import TYPE_CHECKING, Any

from .._core import Untraceable, call_recording
from .._runtime import tree as trees
from .native import is_sequence

if TYPE_CHECKING:
    from .._core import Tensor

Values = dict[int, "Tensor"]


@dataclass(frozen=True, slots=True)
class Slot:
    number: int


def _is_opaque(value: Any) -> bool:
    """A signature opens only plain dicts, lists and tuples."""
    return type(value) is not dict and not is_sequence(value)


mapped = partial(trees.map, is_leaf=_is_opaque)
leaves = partial(trees.leaves, is_leaf=_is_opaque)


def slots_in(tree: Any) -> list[int]:
    return [leaf.number for leaf in leaves(tree) if type(leaf) is Slot]


def fill_slots(tree: Any, values: Values) -> Any:
    if type(tree) is Slot:
        return values[tree.number]
    if not isinstance(tree, tuple | list | dict):
        return tree
    return mapped(lambda leaf: values[leaf.number] if type(leaf) is Slot else leaf, tree)


class Kind(Enum):
    VIEW = "shares an operand's memory, and runs no kernel"
    CHAINED = "runs only kernels that a chain can hold"
    OTHER = "runs as usual"


class Call:
    def __init__(
        self, function: Callable[..., Any], arguments: Any, options: dict[str, Any], records: bool
    ) -> None:
        self.function, self.arguments, self.options = function, arguments, options
        self.records = records  # false under no_grad
        self.inputs = slots_in([arguments, options])
        self.kind, self.kernels = Kind.OTHER, 0
        self.written: set[int] = set()  # buffers
        self.shapes: list[tuple[int, ...]] | None = None  # of results, if values could change them

    def returns(self, result: Any) -> None:
        self.result, self.outputs = result, slots_in(result)

    def apply(self, values: Values) -> Any:
        arguments = [fill_slots(each, values) for each in self.arguments]
        options = fill_slots(self.options, values) if self.options else {}
        return call_recording(self.records, self.function, arguments, options)

    def run(self, values: Values) -> None:
        result = self.apply(values)
        if type(self.result) is Slot:
            values[self.result.number] = result
        else:
            for slot, x in zip(leaves(self.result), leaves(result), strict=True):
                if type(slot) is Slot:
                    values[slot.number] = x
        if self.shapes is not None and self.shapes != [values[n].shape for n in self.outputs]:
            raise Untraceable
