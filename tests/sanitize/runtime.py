"""How a Python that was built without sanitizers is made to run under them, and to report."""

import os
import subprocess
from pathlib import Path

ADDRESS_OPTIONS = [
    "detect_leaks=0",  # Python frees little at exit
    "allocator_may_return_null=1",  # for MemoryError
    "handle_abort=1",  # UBSan ignores log_path beside ASan, so it aborts and ASan logs that
    "malloc_context_size=8",
]


def library(name):
    command = [os.environ.get("CXX", "g++"), f"-print-file-name={name}"]
    return subprocess.check_output(command, text=True).strip()


def environment(root, logs):
    """Return an environment that imports from the folder `root`, and reports into `logs`."""
    return os.environ | {
        # ASan looks for C++'s way of throwing only as it starts.
        "LD_PRELOAD": f"{library('libasan.so')} {library('libstdc++.so')}",
        "ASAN_OPTIONS": ":".join([*ADDRESS_OPTIONS, f"log_path={Path(logs, 'report')}"]),
        "UBSAN_OPTIONS": f"abort_on_error=1:log_path={Path(logs, 'report')}",
        "PYTHONMALLOC": "malloc",
        "PYTHONPATH": str(root),
    }


def reports_in(logs):
    """Return the logs that hold more than warnings of allocations that were refused."""
    texts = [path.read_text(errors="replace") for path in sorted(Path(logs).iterdir())]
    return [text for text in texts if "ERROR:" in text or "runtime error:" in text]
