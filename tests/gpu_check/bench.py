"""`python -m gpu_check.bench FILE`: the quick benchmark, saved after each row."""

import json
import sys
from pathlib import Path

from tensorx._cli.bench.arguments import peers_on
from tensorx._cli.bench.command import exit_status_of
from tensorx._cli.bench.results import Settings
from tensorx._cli.bench.runner import run_cases
from tensorx._cli.bench.selection import select_cases
from tensorx._cli.bench.storage import to_document
from tensorx._runtime.atomic_file import replacing


def main(path, *patterns):
    def save(run):
        with replacing(Path(path)) as file:
            file.write(json.dumps(to_document(run)).encode())

    cases = select_cases(patterns or ["*"], quick=True, on_cuda=True)
    settings = Settings(peers_on("cuda", None), None, True, device="cuda:0")
    return exit_status_of(run_cases(cases, settings, save))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
