"""Public names whose modules load on first use, to keep `import tensorx` quick."""

from __future__ import annotations

from importlib import import_module
from typing import Any


def defer(namespace: dict[str, Any], sources: dict[str, str]) -> None:
    """`sources` has the names that each module gives. Those under "." are modules themselves."""
    package, missing = namespace["__name__"], namespace["__getattr__"]
    homes = {name: source for source, names in sources.items() for name in names.split()}

    def __getattr__(name: str) -> Any:
        if name not in homes:
            return missing(name)
        if homes[name] == ".":
            return import_module(f".{name}", package)
        namespace[name] = getattr(import_module(homes[name], package), name)
        return namespace[name]

    namespace.update(__getattr__=__getattr__, __dir__=lambda: sorted({*namespace, *homes}))
