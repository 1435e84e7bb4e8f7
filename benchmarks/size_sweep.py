"""Speed against size, from a few elements to main memory, for tensorx and its peers."""

import math
import sys
from pathlib import Path

from tensorx._bench.results import Row, Run, Settings
from tensorx._bench.selection import select_cases
from tensorx._cli import arguments, figures, report
from tensorx._cli.bench import measure, verdict
from tensorx._cli.exits import exit_status
from tensorx._cli.figures import COLOURS, MARKERS
from tensorx._cli.formatting import machine_line

OPERATIONS = ["elementwise/add", "elementwise/exp", "reduce/sum"]
SIZES = [str(4**power) for power in range(3, 13)]
COLUMNS = 3


def plot(run: Run, path: Path) -> None:
    curves: dict[str, list[Row]] = {}
    for row in run.rows:
        key = row.case.key
        curves.setdefault(f"{key.group}/{key.operation} {key.dtype}", []).append(row)
    columns = min(len(curves), COLUMNS)
    lines = math.ceil(len(curves) / columns)
    figure = figures.new_figure(1 + 4 * columns, 0.5 + 3.5 * lines, machine_line(run.machine))
    for number, (title, rows) in enumerate(curves.items(), 1):
        panel = figure.add_subplot(lines, columns, number)
        sizes = [row.case.size for row in rows]
        for name in run.versions:
            speeds = [speed(row, name) for row in rows]
            panel.plot(sizes, speeds, label=name, c=COLOURS[name], marker=MARKERS[name], ms=4)
        panel.set(xscale="log", yscale="log", title=title, xlabel="elements")
        panel.set_ylabel(rows[0].case.group.unit or "calls/s")
        panel.grid(color="#ececec")
        panel.legend(frameon=False)
    figures.save(figure, path)


def speed(row: Row, library: str) -> float:
    """Return the library's speed, or NaN for a gap in its curve."""
    seconds = row.seconds_of(library)
    return (row.work or 1) / seconds if seconds and not row.failed else math.nan


def main() -> int:
    parser = arguments.Parser(description=__doc__)
    arguments.add_filters(parser)
    arguments.add_threads(parser)
    arguments.add_peers(parser)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the curves")
    options = parser.parse_args()
    cases = select_cases(options.op or OPERATIONS, options.dtype, options.size or SIZES, quick=True)
    if options.plot:
        figures.require_plottable(options.plot)
    run = measure(cases, Settings(options.peers, options.threads))
    report.show_run(run)
    if options.plot:
        plot(run, options.plot)
    return verdict(run)


if __name__ == "__main__":
    sys.exit(exit_status(main))
