"""Finds what a function can reach, and makes the guards that notice a change to any of it."""

from __future__ import annotations

import array
import copy
import operator
import os
import pickle
import random
import sys
import threading
import weakref
from collections import OrderedDict, deque
from collections.abc import Callable, Container, Iterator, MappingView
from contextvars import ContextVar
from enum import Enum
from functools import cache, cached_property, partial
from types import (
    BuiltinMethodType,
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

import numpy as np

from .._core import Device, DType, Intercepting, Op, Tensor, as_ndarray, as_tensor
from .._runtime import tree
from .._transforms.ndarrays import is_numpy_code
from ..random._generator import Generator
from .native import MISSING, Dispatcher, Guard, first_failure, hooks_of, set_state, state_of
from .restoring import restore, strict_errors
from .source import ANY, is_library, is_ours, names_in

MAX_GUARDS = 1 << 20
_VALUES = (int, float, complex, str, bytes, range, slice, frozenset, np.generic, np.dtype, Device)
_DATA = (np.ndarray, array.array, set, deque, bytearray, MappingView, weakref.ref, ContextVar)
_WRAPPERS = (MethodType, partial, Dispatcher, property, cached_property, staticmethod, classmethod)
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
_UNCALLED = (*_CONSTRUCTORS, "__repr__", "__str__", "__del__", "__getstate__", "__setstate__")
_CALLED_BY_US = ("forward", "backward", "jvp", "vmap")  # of an autograd.Function


def _is_namespace(x: object) -> bool:
    return type(x).__name__ in ("SimpleNamespace", "Namespace")  # the second is argparse's


def _is_record(x: object) -> bool:
    """Whether its attributes are all that it is. Its guards then do not keep it alive."""
    if _is_namespace(x) or isinstance(x, Intercepting) or hasattr(type(x), "_as_symbols"):
        return True
    classes = [cls for cls in type(x).__mro__ if cls.__module__ not in ("abc", "typing")][:-1]
    if isinstance(x, Enum) or any(is_library(cls.__module__) for cls in classes):
        return False
    return any(not isinstance(each, _VALUES) for each in getattr(x, "__dict__", {}).values())


def _children(x: Any) -> list[Any]:
    leaves, structure = tree.flatten(x, lambda each: each is not x)
    return [repr(structure), *leaves]


def _items(data: Any) -> list[Any]:
    return list(data.flat if isinstance(data, np.ndarray) else data)


def _contents(data: Any) -> tuple[Any, ...]:
    return data.shape, data.dtype, data.tobytes()


def _to_tensor(value: Any) -> Any:
    x = as_tensor(value, "jit")
    is_copy = not (value.dtype.isnative and value.flags.aligned and x.device == "cpu")
    return x.broadcast_to(x.shape) if is_copy else x  # to which a write would be lost


def _to_ndarray(value: Any) -> Any:
    x = _to_tensor(value)
    return as_ndarray(x if isinstance(value, np.ndarray) else x[()])


def _environment(_: object) -> dict[str, str]:
    return dict(os.environ)


def _dereferenced(reference: Any) -> Any:
    return reference.get(None) if isinstance(reference, ContextVar) else reference()


def _random_state(source: Any) -> Callable[[], object] | None:
    """Return what reads the state of one of Python's or NumPy's generators, if it is one."""
    if source is random or (
        isinstance(source, random.Random) and type(source) is not random.SystemRandom
    ):
        return source.getstate
    if (draws := sys.modules.get("numpy.random")) is None:
        return None
    if source is np or source is draws or isinstance(source, draws.RandomState):
        return lambda: pickle.dumps((draws if source is np else source).get_state())
    return partial(pickle.dumps, source) if isinstance(source, draws.Generator) else None


class Inputs:
    """The guards of a function and its arguments, and the values that they found.

    It follows containers, closures, and those globals and attributes that the code names. In an
    argument that is not `static`, floats and generators may vary, and arrays become tensors.
    """

    def __init__(
        self,
        function: Any,
        arguments: tuple[Any, ...] = (),
        options: dict[str, Any] | None = None,
        static: Callable[[Any], bool] = lambda _: True,
    ) -> None:
        self.guards: list[Guard] = []
        self.values: list[Any] = []
        self.tensors: dict[int, Tensor] = {}  # these by the number of their value
        self.varying: dict[int, Any] = {}  # the floats, generators and arrays, as they were given
        self.optimizers: dict[int, Any] = {}
        self.generators: list[Generator] = []
        self._seen: dict[int, int] = {}
        self._names, self._stored = {"__wrapped__"}, set[str]()
        self._variables: set[str] = set()
        self._generators: list[tuple[int, Callable[[], object]]] = []  # Python's and NumPy's
        self.iterators: list[int] = []
        self._classes: set[type] = set()
        self._waiting: dict[str, list[Callable[[], object]]] = {}  # until some code has that name
        self._queue: deque[Callable[[], object]] = deque()
        options = options or {}
        self._converts = cache(
            lambda: _to_ndarray if is_numpy_code(function, (arguments, options)) else _to_tensor
        )
        tree.leaves((arguments, options))  # which refuses a tree that holds itself
        self._guard("root", 0, None, "any", function)
        self._guard("root", 0, None, "length", arguments)
        self._guard("root", 0, None, "keys", options)
        for position, value in enumerate(arguments):
            self._add("item", 1, position, value, not static(position))
        for name, value in options.items():
            self._add("key", 2, name, value, not static(name))
        self._add("fixed", 0, function, function)
        if strict_errors() or self._converts() is _to_ndarray:
            self._guard("applied", 0, strict_errors, "equal", strict_errors())
        while self._queue:
            self._queue.popleft()()
        has_arrays = any(type(x) is np.ndarray for x in self.varying.values())
        if "sort()" in self._names and has_arrays and self._converts() is _to_tensor:
            raise TypeError(
                "jit: an array becomes a tensor, whose sort() is not in place; pass a tensor"
            )
        self._draws = [state() for _, state in self._generators]
        self._states = [(x, state_of(x)) for x in self.tensors.values()]

    def _guard(self, source: str, parent: int, key: Any, check: str, value: Any) -> int:
        if len(self.guards) == MAX_GUARDS:
            raise ValueError(f"jit: the function reaches over {MAX_GUARDS:,} values; use tensors")
        expected = self._seen[id(value)] if check == "repeat" else value
        self.guards.append(Guard(source, parent, key, check, expected))
        self.values.append(value)
        return len(self.guards) - 1

    def _add(self, source: str, parent: int, key: Any, value: Any, varies: bool = False) -> None:
        guard = partial(self._guard, source, parent, key)
        is_array = isinstance(value, np.ndarray | np.floating) and value.dtype.kind in "biufc"
        if varies and is_array and not isinstance(value, Tensor):
            number = guard("type", value)
            self.varying[len(self.guards)] = value
            self._add("applied", number, self._converts(), self._converts()(value))
        elif varies and type(value) in (float, Generator):
            self.varying[guard("type", value)] = value
        elif isinstance(value, (*_VALUES, Generator)):
            guard("equal", value)
            if isinstance(value, Generator):
                self.generators.append(value)
        elif value is None or value is MISSING or isinstance(value, DType | Op):
            guard("same", value)
        elif id(value) in self._seen and not self._is_walked_again(value, varies):
            guard("repeat", value)
        else:
            check, opens = self._kind_of(value)
            self._seen[id(value)] = number = guard(check, value)
            if (state := _random_state(value)) is not None:
                note = partial(self._generators.append, (number, state))
                self._when_named("random", note, False) if value is np else note()
            elif value is os:
                add = partial(
                    self._guard, "applied", number, _environment, "equal", _environment(os)
                )
                self._when_named("environ", add, False)
                self._when_named("getenv", add, False, True)
            elif isinstance(value, Iterator):
                self.iterators.append(number)
            if opens is not None:
                self._queue.append(partial(opens, number, value, varies))

    @staticmethod
    def _is_walked_again(value: Any, varies: bool) -> bool:
        """Each place of a float in the arguments gets its own symbol."""
        return type(value) is tuple or (varies and tree.is_container(value))

    def _kind_of(self, value: Any) -> tuple[str, Callable[[int, Any, bool], None] | None]:
        if isinstance(value, Tensor):
            return "layout", self._open_tensor
        if isinstance(value, list | tuple):
            return "length", self._open_sequence
        if isinstance(value, dict):
            return "keys", self._open_dict
        if isinstance(value, FunctionType):
            module = str(value.__globals__.get("__name__"))
            wraps = module.partition(".")[0] == "tensorx" or hasattr(value, "__wrapped__")
            return (
                ("same", None)
                if is_library(module) and not wraps
                else ("type", self._open_function)
            )
        if isinstance(value, _DATA):
            return "type", self._open_data
        if isinstance(value, type):
            return "same", None if is_library(value.__module__) else self._open_called_class
        if isinstance(value, ModuleType):
            return "same", None if is_library(value.__name__) else self._open_object
        if isinstance(value, BuiltinMethodType | MethodWrapperType):
            return "same", self._open_wrapper
        if isinstance(value, _WRAPPERS):
            return "type", self._open_wrapper
        if hasattr(type(value), "_JIT_INPUTS"):
            return "same", self._open_listed
        if tree.is_container(value):
            return "type", self._open_tree
        return "type" if _is_record(value) else "same", self._open_object

    def _open_tensor(self, number: int, x: Tensor, _: bool) -> None:
        self.tensors[number] = x
        if (gradient := state_of(x)[2]) is not None:
            self._add("grad", number, None, gradient)
        if hooks := hooks_of(x):  # which only a backward pass inside the function calls
            self._when_named(
                "backward", partial(self._add, "applied", number, hooks_of, hooks), False, True
            )

    def _open_sequence(self, number: int, items: Any, varies: bool) -> None:
        for position, item in enumerate(list(items)):
            self._add("item", number, position, item, varies)
        if type(items) not in (list, tuple):
            self._open_object(number, items, False)

    def _open_dict(self, number: int, mapping: dict[Any, Any], varies: bool) -> None:
        for key, item in list(dict.items(mapping)):
            self._add("key", number, key, item, varies)
            if not isinstance(key, _VALUES):
                self._add("fixed", 0, key, key)
        if isinstance(mapping, OrderedDict):
            self._add("applied", number, list, list(mapping))
        if type(mapping) is not dict:
            self._open_object(number, mapping, False)

    def _open_listed(self, number: int, x: Any, _: bool) -> None:
        """One of tensorx's own objects, which lists the attributes that hold its tensors."""
        for name in x._JIT_INPUTS:
            self._add("attribute", number, name, getattr(x, name))

    def _open_tree(self, number: int, x: Any, varies: bool) -> None:
        if hasattr(x, "__dataclass_fields__"):
            children = {id(child) for child in _children(x)}
            for name in {**x.__dataclass_fields__, **getattr(x, "__dict__", {})}:
                value = getattr(x, name, MISSING)
                self._add("attribute", number, name, value, varies and id(value) in children)
        else:
            self._add("applied", number, _children, _children(x), varies)
        self._open_class(type(x))

    def _open_data(self, number: int, data: Any, _: bool) -> None:
        is_numbers = isinstance(data, np.ndarray) and data.dtype != object
        read = _contents if is_numbers else _items
        if isinstance(data, weakref.ref | ContextVar):
            self._add("applied", number, _dereferenced, _dereferenced(data))
        elif not is_numbers:
            self._add("applied", number, read, read(data))
        else:
            self._guard("applied", number, read, "equal", read(data))

    def _open_wrapper(self, number: int, wrapper: Any, _: bool) -> None:
        for name in ("__self__", "__func__", "func", "args", "keywords", "_function", "fget"):
            if hasattr(type(wrapper), name):
                self._add("attribute", number, name, getattr(wrapper, name))
        if isinstance(wrapper, cached_property):
            self._add("attribute", number, "func", wrapper.func)

    def _open_function(self, number: int, function: FunctionType, _: bool) -> None:
        self._guard("attribute", number, "__code__", "same", function.__code__)
        if function.__closure__:
            cells = self._guard("attribute", number, "__closure__", "any", function.__closure__)
            for position, cell in enumerate(function.__closure__):
                parent = self._guard("item", cells, position, "any", cell)
                self._add("attribute", parent, "cell_contents", _read_cell(cell))
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self._add("attribute", number, name, getattr(function, name))
        if is_library(function.__globals__.get("__name__")):
            for name in vars(function).keys() & {"__wrapped__", "registry"}:  # as of singledispatch
                self._add("attribute", number, name, getattr(function, name))
            return
        names, variables = names_in(function.__code__), function.__globals__
        if used := sorted(names.variables & (variables.keys() | names.stored)):
            parent = self._guard("fixed", 0, variables, "any", variables)
            for name in used:
                self._add("key", parent, name, variables.get(name, MISSING))
        for module in filter(None, map(sys.modules.get, sorted(names.modules))):
            self._add("fixed", 0, module, module)
        self._names |= names.attributes
        self._stored |= names.stored
        self._variables |= names.variables
        for name in sorted(names.attributes & self._waiting.keys()):
            self._queue += self._waiting.pop(name)
        if vars(function):
            self._open_object(number, function, False)

    def _when_named(
        self, name: str, add: Callable[[], object], is_data: bool, is_callable: bool = False
    ) -> None:
        """So `optimizer.step()` does not name a counter called `step`."""
        keys = [name, *[f"{name}()"] * is_callable, *[ANY] * is_data]
        if self._names.intersection(keys):
            self._queue.append(add)
            return
        once = cache(add)
        for key in keys:
            self._waiting.setdefault(key, []).append(once)

    def _open_called_class(self, number: int, cls: type, _: bool) -> None:
        self._open_class(cls)
        for name in _CONSTRUCTORS:
            if isinstance(getattr(cls, name, None), FunctionType):
                self._add("attribute", number, name, getattr(cls, name))

    def _open_class(self, cls: type) -> None:
        is_called_by_us = any(map(is_ours, cls.__mro__))
        for owner in (each for each in cls.__mro__ if not is_library(each.__module__)):
            if owner in self._classes:
                continue
            self._classes.add(owner)
            number = self._guard("fixed", 0, owner, "any", owner)
            self._add("applied", number, _count_members, _count_members(owner))
            for name, value in list(vars(owner).items()):
                add = partial(self._add, "applied", number, partial(_member, name), value)
                is_code = callable(value) or isinstance(value, _WRAPPERS)
                if name.startswith("__") and name.endswith("__"):
                    if isinstance(value, FunctionType) and name not in _UNCALLED:
                        add()
                elif is_called_by_us and name in _CALLED_BY_US:
                    add()
                else:
                    self._when_named(name, add, name != "_abc_impl", is_code)

    def _open_object(self, number: int, x: Any, _: bool) -> None:
        """Of tensorx's own objects all attributes count, since its code is not searched."""
        is_whole = isinstance(x, Intercepting) or hasattr(type(x), "_as_symbols")
        if hasattr(type(x), "_as_symbols"):
            self.optimizers[number] = x
        is_data = _is_namespace(x) or not is_library(type(x).__module__)
        is_data |= isinstance(x, FunctionType)
        found: list[tuple[str, int, str, Any]] = []
        if isinstance(fields := getattr(x, "__dict__", None), dict):
            check = "keys" if is_data or is_whole else "any"
            parent = self._guard("attribute", number, "__dict__", check, fields)
            found += [("key", parent, name, value) for name, value in fields.items()]
        for name in (name for owner in type(x).__mro__ for name in _slots_of(owner)):
            found.append(("attribute", number, name, getattr(x, name, MISSING)))
        for source, parent, name, value in found:
            if not is_whole:
                add = partial(self._add, source, parent, name, value)
                self._when_named(name, add, is_data, callable(value))
            elif name not in getattr(type(x), "_SYMBOLS", ()):
                self._add(source, parent, name, value)
        self._open_class(type(x))

    def substituted(self, stand_ins: dict[int, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return the arguments and the keywords, with these for the values of some numbers."""
        changes: dict[int, dict[Any, Any]] = {}
        found = dict(stand_ins)
        for number in reversed(range(3, len(self.guards))):
            guard = self.guards[number]
            if number in changes:
                found[number] = _replaced(self.values[number], changes[number])
            if number in found:
                changes.setdefault(guard.parent, {})[guard.key] = found[number]
        return _replaced(self.values[1], changes.get(1, {})), self.values[2] | changes.get(2, {})

    def describe(self, number: int) -> str:
        """Return a name for a value, for an error."""
        guard = self.guards[number]
        if guard.source == "root":
            return ("the function", "the arguments", "the keywords")[number]
        if guard.key is strict_errors:
            return "numpy.errstate"
        if guard.source == "fixed":
            return getattr(guard.key, "__name__", "an object")
        parent = self.describe(guard.parent)
        if guard.key == "cell_contents":
            function = self.values[self.guards[self.guards[guard.parent].parent].parent]
            return str(function.__code__.co_freevars[self.guards[guard.parent].key])
        if guard.source == "key" and self.guards[guard.parent].source == "fixed":
            return str(guard.key)
        if guard.source == "applied" and isinstance(guard.key, partial):
            return f"{parent}.{guard.key.args[0]}"
        if guard.source == "applied" or guard.key == "__dict__":
            return parent
        if guard.source in ("attribute", "grad") or self.guards[guard.parent].key == "__dict__":
            return f"{parent}.{guard.key or 'grad'}"
        return f"{parent}[{guard.key!r}]"

    def _is_foreign(self, number: int) -> bool:
        """Whether it is a variable that no code here assigns to, so that another thread did."""
        guard = self.guards[number]
        parent = self.guards[guard.parent]
        if guard.key == "cell_contents":
            name = self.describe(number)
        elif guard.source == "key" and (parent.source == "fixed" or parent.key == "__dict__"):
            name = guard.key
        else:
            return False
        is_rebound = guard.current(self.values[guard.parent]) is not self.values[number]
        return is_rebound and not self._stored & {name, ANY}

    def shared(self) -> frozenset[int]:
        """Return the ids of the lists and dicts that another thread could be changing."""
        if threading.active_count() == 1:
            return frozenset()
        return frozenset(id(x) for x in self.values if isinstance(x, list | dict))

    def undo_changes(self, shared: Container[int]) -> str | None:
        """Undo what the function has done to Python's state, and return the name of one change."""
        now = self.values[:3] + [None] * (len(self.guards) - 3)
        changed = [failed] if (failed := first_failure(self.guards, now, True)) >= 0 else []
        for number, guard in enumerate(() if changed else self.guards):
            is_remade = guard.source == "applied" or guard.check in ("equal", "length", "keys")
            if now[number] is not self.values[number] and not is_remade:
                changed.append(number)
        if changed:
            foreign = set(filter(self._is_foreign, range(len(self.guards))))
            restore(self.guards, self.values, foreign, shared, self._stored)
            changed = [number for number in changed if number not in foreign]
        pairs = zip(self._generators, self._draws, strict=True)
        if drawn := [number for (number, state), before in pairs if state() != before]:
            return f"the random state of {self.describe(drawn[0])}"
        changed += self.iterators if "next" in self._variables else []
        return self.describe(changed[0]) if changed else None

    @property
    def tests_types(self) -> bool:
        """Whether the code could tell a symbol from a float."""
        return "type" in self._variables

    def changed_tensors(self) -> list[tuple[Tensor, bool]]:
        """Return each tensor that has another `grad` or history, and whether it is the history."""
        return [
            (x, state_of(x)[1] is not node)
            for x, (_, node, gradient) in self._states
            if state_of(x)[1] is not node or state_of(x)[2] is not gradient
        ]

    def restore_tensors(self) -> None:
        for x, state in self._states:
            set_state(x, *state)


def _replaced(x: Any, changes: dict[Any, Any]) -> Any:
    """Return a copy of a container with other values at some of the keys of its guards."""
    if converts := changes.keys() & {_to_tensor, _to_ndarray}:
        return changes[converts.pop()]
    if _children in changes:
        return tree.unflatten(
            tree.flatten(x, lambda each: each is not x)[1], changes[_children][1:]
        )
    if isinstance(x, list | tuple):
        items = [changes.get(i, item) for i, item in enumerate(x)]
        return type(x)(*items) if hasattr(x, "_fields") else type(x)(items)
    x = copy.copy(x)
    for key, value in changes.items():
        (operator.setitem if isinstance(x, dict) else object.__setattr__)(x, key, value)
    return x


def _read_cell(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def _member(name: str, cls: type) -> Any:
    return vars(cls)[name]


def _count_members(cls: type) -> int:
    return len(vars(cls)) - ("__slotnames__" in vars(cls))  # which `copy` adds


def _slots_of(cls: type) -> list[str]:
    if "__slots__" not in vars(cls):
        return []
    return [name for name, each in vars(cls).items() if isinstance(each, MemberDescriptorType)]
