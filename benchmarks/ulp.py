"""Print the worst error of each elementary function, on the inputs that the tests draw from.

Set TENSORX_ISA to measure another instruction set.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import accuracy


def worst_error(name: str, dtype: str, count: int) -> str:
    """Return the table's cell for one function and dtype."""
    if dtype.startswith("float") and name in accuracy.REAL:
        errors = accuracy.real_errors(name, accuracy.real_operands(name, dtype, count))
    elif dtype.startswith("complex") and name in accuracy.COMPLEX:
        errors = accuracy.complex_errors(name, accuracy.complex_operands(name, dtype, count))
    else:
        return ""
    return f"{errors.max():.2f}"


def main() -> None:
    """Print the table in Markdown."""
    names = list(accuracy.REAL | accuracy.COMPLEX)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", default=names, help="default: all")
    parser.add_argument("--count", type=int, default=20_000, help="inputs from each region")
    options = parser.parse_args()
    if unknown := [name for name in options.functions if name not in names]:
        parser.error(f"unknown function {unknown[0]!r}; choose from {', '.join(names)}")
    if options.count < 1:
        parser.error("--count must be positive")

    dtypes = ["float32", "float64", "complex64", "complex128"]
    print("| Function |", " | ".join(f"`{dtype}`" for dtype in dtypes), "|")
    print("|---" * (1 + len(dtypes)) + "|")
    for name in options.functions:
        cells = (worst_error(name, dtype, options.count) for dtype in dtypes)
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
