"""Print the worst error of each special function, on the inputs that the tests draw from.

Set TENSORX_ISA to measure another instruction set.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import special_accuracy

COUNTS = {"float32": 400_000, "float64": 2_000}  # inputs from each region


def main() -> None:
    """Print the table in Markdown."""
    print("| Function | `float32` | `float64` |\n|---|---|---|")
    for name in special_accuracy.REFERENCES:
        rows: dict[str, list[str]] = {}
        for dtype, count in COUNTS.items():
            x = special_accuracy.operands(name, dtype, count)
            errors = special_accuracy.errors(name, x)
            parts = {"": errors}
            if name in special_accuracy.REFLECTED:
                parts = {"": errors[x > 0], " below 0": errors[x < 0]}
            for part, found in parts.items():
                rows.setdefault(part, []).append(f"{found.max():.2f}")
        for part, cells in rows.items():
            print(f"| `{name}`{part} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
