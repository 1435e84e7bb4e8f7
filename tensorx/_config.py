"""What this installation runs on and with."""

import platform
import sys

import numpy as np

from ._backends.cpu import backend
from ._backends.cpu.machine import read_setting
from ._version import __version__


def _processor() -> str:
    names = [line for line in read_setting("/proc/cpuinfo").splitlines() if "model name" in line]
    return names[0].partition(":")[2].strip() if names else platform.machine()


def describe() -> dict[str, object]:
    from ._backends.cuda.devices import describe_devices

    return {
        "version": __version__,
        "python": sys.version.split()[0],
        "numpy": np.__version__,
        "platform": f"{platform.system()} {platform.machine()}",
        "processor": _processor(),
        "compiler": backend.COMPILER,
        "instruction_set": backend.INSTRUCTION_SET,
        "instruction_sets": list(backend.INSTRUCTION_SETS),
        "openmp": backend.HAS_OPENMP,
        "threads": backend.get_num_threads(),
        "cores": backend.CORES,
        "devices": ["cpu", *describe_devices()],
        "cache_limit_bytes": backend.CACHE_LIMIT,
    }


def empty_cache() -> None:
    """Give cached memory back to the operating system and to the CUDA devices."""
    if transforms := sys.modules.get("tensorx._ops.fourier.cpu"):
        transforms.TABLES.clear()
    backend.empty_cache()
    if devices := sys.modules.get("tensorx._backends.cuda.devices"):
        devices.release_unused()


def show_config() -> None:
    """Print the version, the instruction set in use, the threads and the devices."""
    for name, value in describe().items():
        shown = ", ".join(value) if isinstance(value, list) else value
        print(f"{name.replace('_', ' ')}: {shown}")
