"""What is public stays as it is, and type checkers see all of it."""

import inspect
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import surface

pytest.importorskip("dask.array")


def test_the_surface_is_the_pinned_one():
    """A released line may only gain optional parameters. `python tests/surface.py` pins more."""
    assert surface.surface() == surface.PINNED.read_text().splitlines()


@pytest.mark.parametrize("name", surface.MODULES)
def test_a_module_shows_only_its_public_names(name):
    module = import_module(name)
    shown = {each for each in vars(module) if each[0] != "_"} - set(module.__all__)
    modules = [*surface.MODULES, "tensorx.numpy"]
    assert {each for each in shown if f"{name}.{each}" not in modules} == set()


MISUSES = [
    "tensorx.zeros(3).sum(dim=0)",
    "tensorx.zeros(3).add_()",
    "tensorx.exp(tensorx.zeros(3), None)",
    "tensorx.zeros(3, kind='float32')",
    "(tensorx.zeros(3) + 1).shape.upper()",
    "tensorx.fuse(tensorx.exp)()",
    "tensorx.random.normal(0, 3)",
    "tensorx.dask.from_tensor([1.0], 1.5)",
]


def test_mypy_knows_every_public_signature_and_sees_misuse(tmp_path):
    pytest.importorskip("mypy")
    objects = [
        (path, each) for path, each in surface.public_objects() if not inspect.ismodule(each)
    ]
    lines = [f"reveal_type({path})" for path, _ in objects] + MISUSES
    (tmp_path / "use.py").write_text("\n".join([f"import {', '.join(surface.MODULES)}", *lines]))
    # Named as a program's file, in the checkout, whose cache `make lint` has filled.
    command = [sys.executable, "-m", "mypy", "--no-error-summary", str(tmp_path / "use.py")]
    output = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    found = re.findall(r"use\.py:(\d+): (?:(error): |note: Revealed type is )(.*)", output.stdout)
    assert {lines[int(line) - 2] for line, error, _ in found if error} == set(MISUSES), output
    types = {lines[int(line) - 2]: text for line, error, text in found if not error}
    assert len(types) == len(objects)
    vague = re.compile(r'"Any"|"def \(\*\w+: Any, \*\*\w+: Any\)')
    untyped = [line for line, text in types.items() if vague.match(text)]
    assert untyped == ["reveal_type(tensorx.autograd.Function.apply)"]  # it takes what yours does
