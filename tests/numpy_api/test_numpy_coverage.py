"""No implementation goes without a test."""

import re
from importlib import import_module
from pathlib import Path

import tensorx.numpy as np
import tensorx.numpy.random  # noqa: F401
from tensorx._core import ROUTINES, Routine


def expressions():
    for path in Path(__file__).parent.glob("test_*.py"):
        for test in vars(import_module(path.stem)).values():
            for mark in getattr(test, "pytestmark", ()) if callable(test) else ():
                if mark.name == "parametrize" and mark.args[0] == "expression":
                    yield from (each for each in mark.args[1] if isinstance(each, str))


def routine_named(path):
    found = np
    for name in path.split("."):
        found = getattr(found, name, None)
    return found if isinstance(found, Routine) else None


def test_every_implementation_is_in_a_table():
    text = "\n".join(expressions())
    paths = set(re.findall(r"\bnp\.([\w.]+)", text))
    methods = re.findall(r"(?<!\bnp)\.(\w+)[(\[]", text)  # of an array, or of a generator
    paths |= {f"{owner}.{name}" for owner in ("ndarray", "random") for name in methods}
    tested = {routine.path for routine in filter(None, map(routine_named, paths))}
    tested |= paths | {f"{path}.__getitem__" for path in paths}
    implemented = {routine.path for routine in ROUTINES.values() if routine.ours is not None}
    assert len(implemented) > 500
    assert sorted(implemented - tested) == []
