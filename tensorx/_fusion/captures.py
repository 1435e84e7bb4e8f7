"""Finds the variables that a function reads besides its arguments, to notice their rebinding."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

Link = tuple[Any, Any, Any]  # a container, a key, and the value there
MOST_LINKS = 4096


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_ours(item: object) -> bool:
    module = item.__module__ if isinstance(item, FunctionType) else type(item).__module__
    return str(module).partition(".")[0] == "tensorx"


def _links_of(item: Any, names: set[str]) -> Iterator[Link]:
    """A link without a container cannot change, and only leads on."""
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
                yield cell, None, cell.cell_contents
    elif type(item) is dict:
        yield from ((item, key, value) for key, value in list(item.items())[:MOST_LINKS])
    elif isinstance(item, list | tuple):
        container = item if isinstance(item, list) else None
        for key, value in enumerate(item[:MOST_LINKS]):
            if not isinstance(value, int | float | str):
                yield container, key, value
    elif not isinstance(item, ModuleType | type):
        fields = getattr(item, "__dict__", {})
        yield from ((fields, name, fields[name]) for name in names & fields.keys())
        for owner in type(item).__mro__:  # its methods name more attributes
            methods = (vars(owner)[name] for name in names & vars(owner).keys())
            yield from ((None, None, each) for each in methods if isinstance(each, FunctionType))


def find_links(*roots: object) -> list[Link]:
    """Follow closures, globals, containers, and the attributes that the code met so far names."""
    names, known = {"__call__"}, 0
    while True:
        links: list[Link] = []
        waiting, seen, known = deque(roots), set(), len(names)
        while waiting and len(links) < MOST_LINKS:
            if id(item := waiting.popleft()) not in seen:
                seen.add(id(item))
                found = list(_links_of(item, names))
                links += found
                waiting += (link[2] for link in found)
        if len(names) == known:
            return [link for link in links if link[0] is not None]
