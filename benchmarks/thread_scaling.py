"""The time of tensorx on 1, 2, 4, ... threads, up to all that it may use."""

import sys

from side_by_side import chosen_cases, show_runs

import tensorx as tx
from tensorx._cli.bench.command import measure
from tensorx._cli.bench.results import Settings
from tensorx._cli.exits import exit_status
from tensorx._cli.formatting import count_of


def main() -> int:
    cases = chosen_cases(__doc__)
    most = tx.get_num_threads()
    counts = sorted({most, *(2**power for power in range(most.bit_length()))})
    return show_runs(
        {count_of(n, "thread"): measure(cases, Settings(peers=(), threads=n)) for n in counts}
    )


if __name__ == "__main__":
    sys.exit(exit_status(main))
