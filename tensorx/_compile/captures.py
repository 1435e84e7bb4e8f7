"""Guards: the variables that a function reads besides its arguments, checked for rebinding."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from .._core import Tensor
from .calls import leaves
from .native import LENGTH

Link = tuple[Any, Any, Any]  # a container, a key, and the value there
MAX_LINKS = 4096
SHORT_LIST = 256  # the numbers and strings of a longer one are data, and would use up the links
_UNNAMED_METHODS = ("__call__", "__contains__", "__getattr__", "__getitem__", "__iter__", "__len__")


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_ours(item: object) -> bool:
    module = item.__module__ if isinstance(item, FunctionType) else type(item).__module__
    return str(module).partition(".")[0] == "tensorx"


def _items_of(item: Any) -> Iterator[Link]:
    if isinstance(item, dict | list | set | deque):
        yield item, LENGTH, len(item)
    if isinstance(item, dict):
        yield from ((item, key, value) for key, value in list(dict.items(item))[:MAX_LINKS])
    elif isinstance(item, list | tuple | deque):
        container = None if isinstance(item, tuple) else item
        for key, value in enumerate(list(item)[:MAX_LINKS]):
            if not isinstance(value, int | float | str) or (container and len(item) <= SHORT_LIST):
                yield container, key, value


def _attributes_of(item: Any, names: set[str]) -> Iterator[Link]:
    if isinstance(fields := getattr(item, "__dict__", None), dict):
        yield fields, LENGTH, len(fields)  # a new attribute may hide that of the class
        yield from ((fields, name, fields[name]) for name in names & fields.keys())
    for owner in type(item).__mro__:  # its methods name more attributes
        for name in names & vars(owner).keys():
            member = vars(owner)[name]
            if isinstance(member, FunctionType):
                yield None, None, member
            elif isinstance(member, staticmethod | classmethod):
                yield None, None, member.__func__
            elif isinstance(member, property):
                yield None, None, member.fget
            elif isinstance(member, cached_property):
                yield None, None, member.func
            elif isinstance(member, MemberDescriptorType) and "__slots__" in vars(owner):
                with suppress(AttributeError):  # it is empty
                    yield item, name, getattr(item, name)


def _links_of(item: Any, names: set[str]) -> Iterator[Link]:
    """A link without a container cannot change; it is only followed to find more."""
    if isinstance(item, MethodType):
        yield from ((None, None, part) for part in (item.__self__, item.__func__))
    elif isinstance(item, partial):
        yield from ((None, None, part) for part in (item.func, item.args, item.keywords))
    elif _is_ours(item):
        yield None, None, getattr(item, "__dict__", {}).get("__wrapped__")
    elif isinstance(item, FunctionType):
        own = set(_names_in(item.__code__))
        names |= own
        yield from (
            (item.__globals__, n, item.__globals__[n]) for n in own & item.__globals__.keys()
        )
        for cell in item.__closure__ or ():
            with suppress(ValueError):  # it is empty
                yield cell, "cell_contents", cell.cell_contents
        yield from ((None, None, part) for part in (item.__defaults__, item.__kwdefaults__) if part)
    elif not isinstance(item, ModuleType | type):
        yield from _items_of(item)
        yield from _attributes_of(item, names)


def find_links(*roots: object) -> list[Link]:
    """Follow closures, globals, containers, and the attributes that the code met so far names."""
    names, known = set(_UNNAMED_METHODS), 0
    while True:
        links: list[Link] = []
        waiting, seen, known = deque(roots), set(), len(names)
        while waiting and len(links) < MAX_LINKS:
            if id(item := waiting.popleft()) not in seen:
                seen.add(id(item))
                found = list(_links_of(item, names))
                links += found
                waiting += (link[2] for link in found)
        if len(names) == known:
            return [link for link in links if link[0] is not None]


def _holds_fake_tensor(value: object) -> bool:
    return any(isinstance(leaf, Tensor) and leaf._traced for leaf in leaves(value))


def restorer(links: list[Link]) -> Callable[[], None]:
    """Return a function that restores the current values wherever a trace leaks a fake tensor."""
    containers = {id(link[0]): link[0] for link in links}.values()
    dicts = [(each, dict(each)) for each in containers if isinstance(each, dict)]
    lists = [(each, list(each)) for each in containers if isinstance(each, list | deque)]

    def restore() -> None:
        for found, before in dicts:
            for key, value in list(found.items()):
                if value is not before.get(key) and _holds_fake_tensor(value):
                    if key in before:
                        found[key] = before[key]
                    else:
                        del found[key]
        for sequence, items in lists:
            known = set(map(id, items))
            if any(id(item) not in known and _holds_fake_tensor(item) for item in list(sequence)):
                sequence.clear()
                sequence.extend(items)
        for owner, name, old in links:
            if isinstance(name, str) and not isinstance(owner, dict):
                new = getattr(owner, name, old)
                if new is not old and _holds_fake_tensor(new):
                    setattr(owner, name, old)

    return restore
