"""The memory that one call takes beyond its inputs, beside the size of its result (Linux only)."""

import math
import subprocess
import sys
from contextlib import closing

from tensorx._cli.arguments import Parser
from tensorx._cli.bench import arguments
from tensorx._cli.bench.case import Case
from tensorx._cli.bench.libraries import SUBJECT
from tensorx._cli.bench.progress import progress
from tensorx._cli.bench.selection import require_memory, select_cases
from tensorx._cli.bench.service import Service
from tensorx._cli.bench.worker import Worker, WorkerError
from tensorx._cli.dtypes import item_size
from tensorx._cli.exits import FAILED, exit_status, print_error
from tensorx._cli.terminal import show_table

OPERATIONS = [
    "convert/list", "list.nested", "list.inferred", "list.arrays", "add.transposed", "add.out",
    "where", "cast.float16", "sum.columns", "var.rows", "std.columns", "dist", "matmul.b_t",
]  # fmt: skip
MAX_PLUS_SIZE, MAX_PLUS_LIMIT = 2048, 300e6  # the outer product would take 34 GB
MAX_PLUS = f"""
import tensorx as tx
a, b = (tx.randn(({MAX_PLUS_SIZE},) * 2).requires_grad_() for _ in range(2))
tx.tropical("ij,jk->ik", a, b).sum().backward()
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


def mebibytes(nbytes: int) -> str:
    return f"{nbytes / 2**20:.1f}"


def measure(case: Case, libraries: list[str], threads: int | None) -> tuple[list[str], bool]:
    """Return the case's cells, and whether tensorx ran it."""
    result, cells = None, []
    for name in libraries:
        # A new process each time, or a block kept from an earlier case would hide the growth.
        with closing(Worker(name, threads)) as worker:
            try:
                cells.append(mebibytes(worker.call(Service.peak_memory, case)))
                if name == SUBJECT:
                    sample = worker.call(Service.prepare, case)
                    result = math.prod(sample.shape) * item_size(sample.dtype)
            except WorkerError as error:
                cells.append(error.outcome.status.value)
                if name == SUBJECT:
                    print_error(f"{case.key}: {error}")
    return [str(case.key), mebibytes(result) if result else "-", *cells], result is not None


def report_max_plus(threads: int | None) -> bool:
    """Print the peak of a whole process, and return whether that is within the limit."""
    setting = f"import tensorx; tensorx.set_num_threads({threads})" if threads else ""
    peak = 1024 * int(subprocess.check_output([sys.executable, "-c", setting + MAX_PLUS]))
    print(
        f"A {MAX_PLUS_SIZE}^3 max-plus product and its gradient: the whole process peaks at "
        f"{peak / 1e6:.0f} MB, against a limit of {MAX_PLUS_LIMIT / 1e6:.0f} MB"
    )
    return peak < MAX_PLUS_LIMIT


def main() -> int:
    parser = Parser(description=__doc__)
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
    within_limit = bool(options.op) or report_max_plus(options.threads)
    return 0 if within_limit and all(ran for _, ran in rows) else FAILED


if __name__ == "__main__":
    sys.exit(exit_status(main))
