"""Imports go down the layers only, and importing the package stays light."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "tensorx"
LAYERS = [  # from the bottom; parts of one layer do not import each other
    {"_version", "_core"},
    {"_runtime"},
    {"_backends"},
    {"_ops", "_config", "_cuda_queries"},
    {"_transforms"},
    {"_io", "random"},
    {"nn", "optim", "_compile"},
    {"_tensor", "cuda", "fft", "linalg", "special", "autograd", "tree"},
    {"__init__"},
    {"dsl", "dask", "numpy"},
    {"_cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}
SOURCES = sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyx", ".pxi"))


def imported_parts(path):
    """The package's top-level parts that a file imports for use or for its annotations."""
    text = path.read_text()
    to_root = re.escape("." * len(path.relative_to(PACKAGE).parts))
    yield from re.findall(rf"^\s*(?:from|import) (?:{to_root}|tensorx\.)(\w+)", text, re.M)
    for names in re.findall(rf"^\s*from (?:{to_root}|tensorx) import (.*)", text, re.M):
        yield from (name if name in HEIGHT else "__init__" for name in names.split(", "))


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_imports_go_down(path):
    own = Path(path.relative_to(PACKAGE).parts[0]).stem
    assert [
        part for part in imported_parts(path) if part != own and HEIGHT[part] >= HEIGHT[own]
    ] == []


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for target in [base / each.name for each in node.names]:
                found = [x.with_suffix(".py") for x in (target, target / "__init__", base)]
                yield from [x for x in found if x.exists()][:1]


def test_no_module_imports_itself_through_others():
    """Imports for annotations and inside functions count too."""
    graph = {path: set(imported_modules(path)) for path in PACKAGE.rglob("*.py")}
    assert PACKAGE / "_ops" / "reductions.py" in graph[PACKAGE / "_ops" / "moments.py"]
    graphlib.TopologicalSorter(graph).prepare()


def test_the_import_scanner_sees_imports():
    assert {"_core", "_runtime", "_ops"} <= set(imported_parts(PACKAGE / "_tensor.py"))
    assert set(imported_parts(PACKAGE / "_compile" / "entry.pxi")) == {"_runtime"}


def test_every_cython_module_has_a_stub():
    assert [path for path in PACKAGE.rglob("*.pyx") if not path.with_suffix(".pyi").exists()] == []


def test_every_part_of_an_extension_is_included_once():
    included = [
        module.parent / name
        for module in [*PACKAGE.rglob("*.pyx"), *PACKAGE.rglob("*.pxd")]
        for name in re.findall(r'^include "(.*)"', module.read_text(), re.M)
    ]
    assert sorted(included) == sorted(PACKAGE.rglob("*.pxi"))


def test_importing_needs_only_numpy():
    code = (
        "import sys, numpy; before = set(sys.modules); import tensorx;"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    foreign = set(loaded.stdout.split()) - sys.stdlib_module_names
    assert {name for name in foreign if "cython" not in name} == {"tensorx"}


def test_no_method_waits_for_a_deferred_module():
    code = (
        "import tensorx as tx; before = set(vars(tx.Tensor)); from tensorx import *;"
        "assert set(vars(tx.Tensor)) == before and set(tx.__all__) <= set(dir(tx))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
