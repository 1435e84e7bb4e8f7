"""`python -m gpu_check.bench FILE`: the quick benchmark, saved after each row."""

import json
import sys
from pathlib import Path

from tensorx._bench.results import Settings
from tensorx._bench.runner import run_cases
from tensorx._bench.selection import select_cases
from tensorx._bench.storage import to_document
from tensorx._cli.arguments import peers_on
from tensorx._cli.bench import verdict
from tensorx._runtime.atomic_file import replacing


def main(path, *patterns):
    def save(run):
        with replacing(Path(path)) as file:
            file.write(json.dumps(to_document(run)).encode())

    cases = select_cases(patterns or ["*"], quick=True, on_cuda=True)
    settings = Settings(peers_on("cuda", None), None, True, device="cuda:0")
    return verdict(run_cases(cases, settings, save))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
