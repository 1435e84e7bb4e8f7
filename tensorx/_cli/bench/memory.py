"""The resident memory that a call takes, from the counters that Linux keeps."""

import ctypes
from collections.abc import Callable
from pathlib import Path

_PROCESS = Path("/proc/self")
_RESET_PEAK = "5"


def peak_growth(call: Callable[[], object]) -> int:
    """Return the most bytes by which this process grows during `call`."""
    if not _PROCESS.exists():
        raise NotImplementedError("peak memory is measured on Linux only")
    # Freed memory that glibc still holds would be reused without showing.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    (_PROCESS / "clear_refs").write_text(_RESET_PEAK)
    before = _peak_resident_bytes()
    call()
    return max(0, _peak_resident_bytes() - before)


def _peak_resident_bytes() -> int:
    fields = dict(line.split(b":", 1) for line in (_PROCESS / "status").read_bytes().splitlines())
    return int(fields[b"VmHWM"].split()[0]) * 1024
