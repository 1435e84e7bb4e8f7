"""What `jit` learns from code: the names that it uses, and whose code it is."""

from __future__ import annotations

import sys
from functools import lru_cache
from opcode import opname
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from .._core import Op

ANY = "*"  # stands for all names, in code that can get or set any attribute
_REFLECTIVE = frozenset(("vars", "getattr", "setattr", "__dict__", "attrgetter", "asdict"))


class Names(NamedTuple):
    variables: frozenset[str]  # globals and built-ins
    attributes: frozenset[str]  # with "()" after one that is only called
    stored: frozenset[str]  # attributes, globals and variables of a closure
    modules: frozenset[str]  # that it imports


def _texts(constants: tuple[Any, ...]) -> set[str]:
    """Constants can name attributes too, as in `hasattr` and `match`."""
    found = {each for each in constants if isinstance(each, str) and each.isidentifier()}
    return found.union(*(_texts(each) for each in constants if isinstance(each, tuple)))


@lru_cache(1024)
def names_in(code: CodeType) -> Names:
    variables, attributes, stored, modules = set[str](), _texts(code.co_consts), set(), set()
    has_method_bit, extension = sys.version_info >= (3, 12), 0
    for number, low in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        name, argument, extension = opname[number], extension | low, 0
        if name == "EXTENDED_ARG":
            extension = argument << 8
        elif name == "LOAD_GLOBAL":
            variables.add(code.co_names[argument >> 1])
        elif name == "LOAD_ATTR" and has_method_bit:
            attributes.add(code.co_names[argument >> 1] + "()" * (argument & 1))
        elif name == "LOAD_SUPER_ATTR":
            attributes.add(code.co_names[argument >> 2])
        elif name in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"):
            attributes.add(code.co_names[argument] + "()" * (name == "LOAD_METHOD"))
        elif name in ("LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL"):
            variables.add(code.co_names[argument])
            stored |= set() if name == "LOAD_NAME" else {code.co_names[argument]}
        elif name in ("STORE_ATTR", "DELETE_ATTR") and code.co_name != "__init__":
            attributes.add(code.co_names[argument])
            stored.add(code.co_names[argument])
        elif name in ("STORE_DEREF", "DELETE_DEREF"):
            stored.update(code.co_freevars)
        elif name == "IMPORT_NAME":
            modules.add(code.co_names[argument])
    if _REFLECTIVE.intersection(code.co_names):
        attributes.add(ANY)
        stored.add(ANY)
    inner = [names_in(each) for each in code.co_consts if isinstance(each, CodeType)]
    own = variables, attributes, stored, modules
    return Names(*(frozenset(names).union(*more) for names, *more in zip(own, *inner, strict=True)))


def is_ours(value: object) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(name).partition(".")[0] == "tensorx"


@lru_cache(1024)
def _is_installed(package: str) -> bool:
    file = Path(getattr(sys.modules.get(package), "__file__", None) or "")
    folder = file.parent.parent if file.stem == "__init__" else file.parent
    return any(folder.glob(f"{package.lstrip('_')}-*.dist-info"))  # as by `pip install --target`


@lru_cache(1024)
def is_library(name: str | None) -> bool:
    """Return whether a module's code goes unsearched: it is installed, and imports no tensorx."""
    package = str(name).partition(".")[0]
    if package == "__main__":  # an installed launcher may run the user's script under this name
        return False
    if package == "tensorx" or package in sys.stdlib_module_names:
        return True
    variables = getattr(sys.modules.get(str(name)), "__dict__", {})
    folders = Path(variables.get("__file__") or "").parts
    if not ({"site-packages", "dist-packages"} & set(folders) or _is_installed(package)):
        return False
    kinds = ModuleType | type | Op | FunctionType
    return not any(issubclass(type(x), kinds) and is_ours(x) for x in list(variables.values()))
