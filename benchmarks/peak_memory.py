"""The memory that one call takes beyond its inputs, beside the size of its result (Linux only)."""

import math
import sys
from contextlib import closing

from tensorx._bench.case import Case
from tensorx._bench.dtypes import item_size
from tensorx._bench.libraries import SUBJECT
from tensorx._bench.selection import require_memory, select_cases
from tensorx._bench.service import Service
from tensorx._bench.worker import Worker, WorkerError
from tensorx._cli import arguments
from tensorx._cli.exits import FAILED, complain, exit_status
from tensorx._cli.terminal import progress, show_table

OPERATIONS = [
    "convert/list", "list.nested", "list.inferred", "list.arrays", "add.transposed", "add.out",
    "where", "cast.float16", "sum.columns", "var.rows", "std.columns", "dist", "matmul.b_t",
]  # fmt: skip


def mebibytes(nbytes: int) -> str:
    return f"{nbytes / 2**20:.1f}"


def measure(case: Case, libraries: list[str], threads: int | None) -> tuple[list[str], bool]:
    """Return the case's cells, and whether tensorx ran it."""
    result, cells = None, []
    for name in libraries:
        # A new process each time, or a block kept from an earlier case would hide the growth.
        with closing(Worker(name, threads)) as worker:
            try:
                cells.append(mebibytes(worker.ask(Service.peak_memory, case)))
                if name == SUBJECT:
                    sample = worker.ask(Service.prepare, case)
                    result = math.prod(sample.shape) * item_size(sample.dtype)
            except WorkerError as error:
                cells.append(error.outcome.status.value)
                if name == SUBJECT:
                    complain(f"{case.key}: {error}")
    return [str(case.key), mebibytes(result) if result else "-", *cells], result is not None


def main() -> int:
    parser = arguments.Parser(description=__doc__)
    arguments.add_filters(parser)
    arguments.add_threads(parser)
    arguments.add_peers(parser, default=("numpy",))
    options = parser.parse_args()
    cases = select_cases(
        options.op or OPERATIONS, options.dtype, options.size or ["4M"], quick=True
    )
    require_memory(cases, 1)
    libraries = [SUBJECT, *options.peers]
    with progress(cases) as tracked:
        rows = [measure(case, libraries, options.threads) for case in tracked]
    show_table(["MiB", "result", *libraries], [cells for cells, _ in rows])
    return 0 if all(ran for _, ran in rows) else FAILED


if __name__ == "__main__":
    sys.exit(exit_status(main))
