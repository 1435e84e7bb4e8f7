"""Runs NumPy's own installed tests with `tensorx.numpy` in place of `numpy`.

    python tools/numpy_suite.py [lib/test_shape_base ...] [--own-kernels] [options of pytest]

The files are rewritten into a temporary folder, so that each name they import from NumPy is ours.
Some functions leave small calls to NumPy; `--own-kernels` runs those on our kernels too.
"""

from __future__ import annotations

import ast
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy
import pytest

import tensorx.numpy
from tensorx._core import ROUTINES

FILES = {
    "_core": "numeric function_base shape_base einsum indexing item_selection",
    "lib": "function_base shape_base arraysetops arraypad histograms index_tricks nanfunctions "
    "polynomial stride_tricks twodim_base type_check ufunclike",
    "linalg": "linalg",
    "fft": "pocketfft helper",
}
DEFAULT = [f"{part}/test_{name}" for part, names in FILES.items() for name in names.split()]
PARTS = ("", "linalg", "fft", "random", "testing")


def _public() -> dict[int, Any]:
    """Ours, by the identity of each public object of NumPy's."""
    found = {}
    for part in PARTS:
        theirs, ours = (getattr(np, part) if part else np for np in (numpy, tensorx.numpy))
        found[id(theirs)] = ours
        found.update({id(getattr(theirs, name)): getattr(ours, name) for name in theirs.__all__})
    return found


PUBLIC = _public()


def swap(value: Any) -> Any:
    if id(value) in PUBLIC or isinstance(value, ModuleType) or not callable(value):
        return PUBLIC.get(id(value), value)
    return ROUTINES.get(value, value)


class _Swapper(ast.NodeTransformer):
    """Follows each import from NumPy with `name = swap(name)`."""

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        module = getattr(node, "module", None)
        names = [
            each.asname or each.name.partition(".")[0]
            for each in node.names
            if (module or each.name).partition(".")[0] == "numpy" and each.name != "*"
        ]
        swaps = [f"{name} = __import__('numpy_suite').swap({name})" for name in names]
        return [node, *ast.parse("\n".join(swaps)).body]

    visit_ImportFrom = visit_Import


def main() -> int:
    names = [each for each in sys.argv[1:] if "/test_" in each] or DEFAULT
    options = [each for each in sys.argv[1:] if "/test_" not in each]
    if "--own-kernels" in options:
        options.remove("--own-kernels")
        for routine in ROUTINES.values():
            routine.small = -1
    sys.modules["numpy_suite"] = sys.modules[__name__]
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            part, _, stem = name.partition("/")
            source = Path(numpy.__file__).with_name(part) / "tests" / f"{stem}.py"
            tree = _Swapper().visit(ast.parse(source.read_text()))
            Path(folder, f"{stem}_{part.strip('_')}.py").write_text(ast.unparse(tree))
        own = ["-q", "-p", "no:cacheprovider", "-p", "numpy.conftest"]
        return pytest.main([folder, "--rootdir", folder, *own, *options])


if __name__ == "__main__":
    sys.exit(main())
