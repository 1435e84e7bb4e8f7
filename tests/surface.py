"""The public names with their parameters. `python tests/surface.py` rewrites surface.txt."""

import argparse
import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

import tensorx as tx
from tensorx._cli.main import build_parser

PINNED = Path(__file__).with_suffix(".txt")
PACKAGE = Path(tx.__file__).parent
PARTS = [part.name for part in pkgutil.iter_modules([str(PACKAGE)]) if part.name[0] != "_"]
PARTS.remove("numpy")  # whose names are those of the NumPy that is installed
MODULES = ["tensorx", *sorted(f"tensorx.{name}" for name in PARTS)]
MADE_BY_THE_LIBRARY = ("Context", "DType", "Device", "Program", "Tensor", "Term", "LinAlgError")
# Classes that users meet, though they have no name to import.
UNNAMED = {"scope": type(tx.scope())}


def public_objects():
    """Yield every public module's names, and the attributes of its classes, by their paths."""
    for module in map(import_module, MODULES):
        for name in sorted(module.__all__):
            value = getattr(module, name)
            yield f"{module.__name__}.{name}", value
            if isinstance(value, type) and not issubclass(value, Exception):
                yield from attributes(f"{module.__name__}.{name}", value)


def attributes(path, kind):
    return [(f"{path}.{name}", getattr(kind, name)) for name in dir(kind) if name[0] != "_"]


def parameters(value):
    if not callable(value) or getattr(value, "__name__", "") in MADE_BY_THE_LIBRARY:
        return ""
    signature = inspect.signature(value)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(bare))


def flags(parser):
    yield " ".join([parser.prog, *sorted(parser._option_string_actions)])
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from flags(command)


def surface():
    unnamed = [pair for name, kind in UNNAMED.items() for pair in attributes(f"<{name}>", kind)]
    names = [path + parameters(value) for path, value in [*public_objects(), *unnamed]]
    return [*names, *flags(build_parser())]


if __name__ == "__main__":
    PINNED.write_text("\n".join(surface()) + "\n")
