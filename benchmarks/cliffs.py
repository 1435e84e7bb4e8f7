"""Times tensorx at every dtype and many sizes, and lists where it is far slower than next door."""

import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from tensorx._cli import dtypes
from tensorx._cli.arguments import Parser
from tensorx._cli.bench import arguments
from tensorx._cli.bench.case import Case
from tensorx._cli.bench.libraries import SUBJECT
from tensorx._cli.bench.progress import progress
from tensorx._cli.bench.selection import select_cases
from tensorx._cli.bench.service import Service
from tensorx._cli.exits import exit_status
from tensorx._cli.formatting import format_ratio, format_seconds
from tensorx._cli.terminal import show_table

GROUPS = ["elementwise", "reduce", "arrange", "matmul"]
# Squares of each power of two and of the odd number below it.
SIZES = [str((2**power - less) ** 2) for power in (1, 3, 5, 6, 7, 8, 9, 10, 11) for less in (1, 0)]
ROUND_SECONDS = 0.002
RETRIES = 4  # of a suspect and its neighbour, in turn


class Stopwatch:
    def __init__(self) -> None:
        self.service = Service()
        self.service.start(SUBJECT, None)
        self.seconds: dict[object, float] = {}
        self.work: dict[object, float] = {}

    def measure(self, case: Case) -> None:
        result = self.service.prepare(case)
        self.work[case.key] = case.flops(result.shape) or case.traffic(result.shape, result.dtype)
        best = self.seconds.get(case.key, math.inf)
        self.seconds[case.key] = min(best, self.service.time(ROUND_SECONDS))

    def cells(self, case: Case) -> tuple[str, str]:
        return str(case.key), format_seconds(self.seconds[case.key])

    def excess(self, case: Case, beside: Case) -> float:
        """Return how many times longer a case takes than its neighbour and its work explain."""
        more_work = self.work[case.key] / self.work[beside.key]
        if case.group.unit == "GFLOP/s":  # a vector holds fewer of the wider numbers
            more_work *= max(dtypes.item_size(case.dtype) / dtypes.item_size(beside.dtype), 1)
        return self.seconds[case.key] / self.seconds[beside.key] / max(more_work, 1)


def neighbours(cases: list[Case]) -> Iterator[tuple[Case, Case]]:
    """Yield each case with the sizes on either side, and with the operation's usual dtype."""
    known = {case.key for case in cases}
    for first, second in pairwise(cases):
        if first.key[:3] == second.key[:3]:
            yield from ((first, second), (second, first))
    for case in cases:
        usual = replace(case, dtype=case.operation.dtypes[0])
        if usual.key in known and usual.key != case.key:
            yield case, usual


def main() -> int:
    parser = Parser(description=__doc__)
    arguments.add_filters(parser)
    parser.add_argument("--factor", type=float, default=4.0, help="the least excess to list")
    options = parser.parse_args()
    cases = select_cases(options.op or GROUPS, options.dtype or ["all"], options.size or SIZES)
    watch = Stopwatch()
    with progress(cases) as tracked:
        for case in tracked:
            watch.measure(case)
    worst: dict[object, tuple[float, Case, Case]] = {}
    for case, beside in neighbours(cases):
        kind = case.key[:3], case.dtype == beside.dtype
        least = worst[kind][0] if kind in worst else options.factor
        for _ in range(RETRIES):
            if watch.excess(case, beside) > least:
                watch.measure(case), watch.measure(beside)
        if watch.excess(case, beside) > least:
            worst[kind] = watch.excess(case, beside), case, beside
    table = [
        [*watch.cells(case), *watch.cells(beside), format_ratio(excess)]
        for excess, case, beside in sorted(worst.values(), key=lambda found: -found[0])
    ]
    show_table(["case", "time", "beside", "time", "excess"], table)
    print(f"{len(table)} cliffs of {options.factor:g} times or more among {len(cases)} cases")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
