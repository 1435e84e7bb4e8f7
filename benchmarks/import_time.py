"""The time of `import tensorx` in a new interpreter, beside that of `import numpy`."""

import statistics
import subprocess
import sys

from tensorx._cli.arguments import Parser
from tensorx._cli.exits import exit_status
from tensorx._cli.formatting import format_seconds
from tensorx._cli.terminal import show_table

ROUNDS = 9
# What each row imports before the clock starts, and what it times.
IMPORTS = {
    "numpy": ("sys", "numpy"),
    "tensorx": ("sys", "tensorx"),
    "tensorx after numpy": ("numpy", "tensorx"),
}


def import_seconds(loaded: str, timed: str) -> float:
    program = (
        f"import time, {loaded}; start = time.perf_counter(); "
        f"import {timed}; print(time.perf_counter() - start)"
    )
    return float(subprocess.check_output([sys.executable, "-P", "-c", program]))


def main() -> int:
    Parser(description=__doc__).parse_args()
    rounds = [[import_seconds(*pair) for pair in IMPORTS.values()] for _ in range(ROUNDS)]
    show_table(
        ["import", "median", "fastest"],
        [
            [name, format_seconds(statistics.median(times)), format_seconds(min(times))]
            for name, times in zip(IMPORTS, zip(*rounds, strict=True), strict=True)
        ],
    )
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
