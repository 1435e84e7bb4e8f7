"""Mixed operations leak neither memory nor references. `python tests/leaks.py` runs a million."""

import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
    pytest.mark.unsanitized(reason="the sanitizer holds on to freed memory"),
]


def leaks_found(*lines):
    """Run in a new process, where no memory that other tests have freed can hide growth."""
    options = ["--operations=17000", *(f"--also={line}" for line in lines)]
    script = Path(__file__).with_name("leaks.py")
    done = subprocess.run([sys.executable, script, *options], capture_output=True, text=True)
    assert done.stdout.startswith("After 17,0"), done.stderr
    found = set(re.findall(r"(\w+): \S+ is a leak", done.stdout))
    assert done.returncode == bool(found)
    return found


def test_mixed_operations_leak_nothing():
    assert leaks_found() == set()


def test_a_planted_leak_shows_in_every_measure():
    expected = {"resident_bytes", "python_blocks", "references"}
    library, version = platform.libc_ver()
    if library == "glibc" and tuple(map(int, version.split("."))) >= (2, 33):
        expected.add("malloc_bytes")
    lost = "import ctypes; ctypes.pythonapi.Py_IncRef(ctypes.py_object(tx.ones(16384)))"
    assert leaks_found(lost) == expected
