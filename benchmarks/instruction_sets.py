"""The time of tensorx on one thread with each instruction set that this machine can run."""

import os
import sys
from typing import cast

from side_by_side import chosen_cases, show_runs

from tensorx._cli.bench.command import measure
from tensorx._cli.bench.results import Settings
from tensorx._cli.exits import exit_status
from tensorx._config import describe


def main() -> int:
    cases = chosen_cases(__doc__)
    available = cast(list[str], describe()["instruction_sets"])
    runs = {}
    for name in sorted(available, key=lambda name: name != "baseline"):
        os.environ["TENSORX_ISA"] = name  # read by the worker when it imports tensorx
        run = measure(cases, Settings(peers=(), threads=1))
        runs[str(run.machine["instruction_set"])] = run
    return show_runs(runs)


if __name__ == "__main__":
    sys.exit(exit_status(main))
