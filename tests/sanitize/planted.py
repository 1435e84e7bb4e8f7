"""Faults that the sanitizers must report, or else a clean run would prove nothing."""

import subprocess
import sys
import tempfile

from .runtime import environment, reports_in

# `at` makes a tensor on any address, so that the library's own loops make the bad access.
PREAMBLE = """
import ctypes, tensorx as tx
from tests.sanitize import undefined
x = tx.ones(21)
start = x.numpy().ctypes.data
at = lambda address, count: tx.asarray((ctypes.c_float * count).from_address(address))
"""
FAULTS = {
    "tx.exp(at(start, 22))": "heap-buffer-overflow",
    "tx.exp(tx.ones(22), out=at(start, 22))": "heap-buffer-overflow",
    "del x; tx.exp(at(start, 21))": "heap-use-after-free",
    "undefined.shift(1, 40)": "__ubsan_handle_shift_out_of_bounds",
    "undefined.truncate(1e30)": "__ubsan_handle_float_cast_overflow",
}


def unreported(root):
    """Yield the faults that the build in the folder `root` lets pass."""
    for fault, sign in FAULTS.items():
        with tempfile.TemporaryDirectory() as logs:
            command = [sys.executable, "-c", PREAMBLE + fault]
            done = subprocess.run(
                command, cwd=root, env=environment(root, logs), capture_output=True, text=True
            )
            if not any(sign in report for report in reports_in(logs)):
                yield f"{fault}\n{done.stderr}"
