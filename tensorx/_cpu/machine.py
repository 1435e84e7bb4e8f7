"""How much of the machine this process may use."""

import math
import os
from contextlib import suppress


def read_setting(path: str) -> str:
    try:
        with open(path) as file:
            return file.read()
    except OSError:
        return ""


def cpu_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> float:
    """Return the cores' worth of time that this process's control groups allow."""
    settings = [
        read_setting(f"{root}/cpu/cpu.cfs_quota_us")
        + " "
        + read_setting(f"{root}/cpu/cpu.cfs_period_us")
    ]
    group = read_setting(membership).partition("0::")[2].strip().split("/")
    settings += [
        read_setting(f"{root}{'/'.join(group[: i + 1])}/cpu.max") for i in range(len(group))
    ]
    quotas = [math.inf]
    for setting in settings:
        with suppress(ValueError):  # absent, or "max"
            quota, period = map(int, setting.split())
            if quota > 0:
                quotas.append(quota / period)
    return min(quotas)


def usable_cores() -> int:
    """Return the cores in the affinity mask, or the quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, cpu_quota()))


def memory_bytes() -> int:
    """Return the physical memory, or the container's limit if that is less."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limit = read_setting("/sys/fs/cgroup/memory.max").strip()
    return min(physical, int(limit)) if limit.isdigit() else physical


def cache_bytes(level: int, fallback: int) -> int:
    """Return the size of one data cache of level 2 or 3."""
    size = read_setting(f"/sys/devices/system/cpu/cpu0/cache/index{level}/size").strip()
    return int(size[:-1]) << 10 if size.endswith("K") else fallback


# Beyond the last cache, reading an output's old bytes before writing them is wasted traffic.
STREAMING_BYTES = min(cache_bytes(3, 8 << 20), 32 << 20)
