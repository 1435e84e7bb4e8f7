"""Builds a sanitized copy of the checkout, and runs pytest in it with the given arguments."""

import filecmp
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import chain
from pathlib import Path

from .planted import FAULTS, unreported
from .runtime import environment, reports_in

ROOT = Path(__file__).parents[2]
COPY = ROOT / "build" / "sanitize"
FOLDERS = ["tensorx", "cuda_src", "tests", "examples", "benchmarks", "docs"]


def sources(root):
    found = chain(root.glob("*"), *((root / folder).rglob("*") for folder in FOLDERS))
    files = filter(Path.is_file, found)
    return {path.relative_to(root) for path in files if path.suffix not in (".so", ".pyc")}


def update_copy():
    """Write only the files that differ, so that only those are compiled again."""
    wanted = sources(ROOT)
    for name in sources(COPY) - wanted:
        (COPY / name).unlink()
    for name in wanted:
        if not ((COPY / name).exists() and filecmp.cmp(ROOT / name, COPY / name, shallow=False)):
            (COPY / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, COPY / name)


def main(arguments):
    update_copy()
    build = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    if subprocess.call(build, cwd=COPY, env=os.environ | {"TENSORX_SANITIZE": "1"}):
        return 1
    if missed := list(unreported(COPY)):
        print("These planted faults were not reported:", *missed, sep="\n")
        return 1
    print(f"All {len(FAULTS)} planted faults were reported.", flush=True)
    with tempfile.TemporaryDirectory() as logs:
        # UBSan writes to the descriptor of stderr, which pytest would capture and lose.
        tests = [sys.executable, "-m", "pytest", "--capture=sys", "--cuda=off", *arguments]
        status = subprocess.call(tests, cwd=COPY, env=environment(COPY, logs))
        reports = reports_in(logs)
    print(*reports, f"Sanitizer reports: {len(reports)}", sep="\n")
    return status or bool(reports)


sys.exit(main(sys.argv[1:]))
