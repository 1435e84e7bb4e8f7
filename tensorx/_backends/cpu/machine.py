"""How much of the machine this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress

CGROUPS = "/sys/fs/cgroup"
MEMBERSHIP = "/proc/self/cgroup"


def read_setting(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _unescape(field: str) -> str:
    """Decode a path of mountinfo, where white space and backslashes are in octal."""
    first, *rest = field.split("\\")
    return first + "".join(chr(int(piece[:3], 8)) + piece[3:] for piece in rest)


def _mounts(controller: str, root: str, membership: str) -> list[tuple[str, str, str]]:
    """Return each mount's controller ("" in version 2), the group at its top, and its folder."""
    mounts = []
    for line in read_setting(f"{os.path.dirname(membership)}/mountinfo").split("\n"):
        mount, _, filesystem = line.partition(" - ")
        version_2 = filesystem.startswith("cgroup2 ")
        if version_2 or (
            filesystem.startswith("cgroup ") and controller in filesystem.split()[-1].split(",")
        ):
            top, folder = map(_unescape, mount.split(" ")[3:5])
            mounts.append(("" if version_2 else controller, top, folder))
    # A chroot or a sandbox may list no mounts.
    return mounts or [("", "/", root), (controller, "/", f"{root}/{controller}")]


def _groups(controller: str, root: str, membership: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each hierarchy's version, and its folders from the top to this process's group."""
    groups: dict[str, str] = {}
    for line in read_setting(membership).split("\n"):
        names, _, group = line.partition(":")[2].partition(":")
        if group:
            groups |= dict.fromkeys(names.split(","), group)
    for name, top, folder in _mounts(controller, root, membership):
        group, top = groups.get(name, top).rstrip("/") + "/", top.rstrip("/") + "/"
        steps = group.removeprefix(top).split("/")[:-1]
        if group.startswith(top) and ".." not in steps:  # or else it shows only other groups
            yield 1 if name else 2, ["/".join([folder, *steps[:i]]) for i in range(len(steps) + 1)]


def cpu_quota(root: str = CGROUPS, membership: str = MEMBERSHIP) -> float:
    """Return the cores' worth of time that this process's control groups allow."""
    least = math.inf
    for version, folders in _groups("cpu", root, membership):
        names = ["cpu.max"] if version == 2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        for folder in folders:
            setting = " ".join(read_setting(f"{folder}/{name}") for name in names)
            with suppress(ValueError):  # absent, or "max"
                quota, period = map(int, setting.split())
                if quota > 0 and period > 0:
                    least = min(least, quota / period)
    return least


def memory_limit(root: str = CGROUPS, membership: str = MEMBERSHIP) -> float:
    """Return the bytes that this process's control groups allow before they throttle or kill."""
    settings = []
    for version, folders in _groups("memory", root, membership):
        names = ["memory.max", "memory.high"] if version == 2 else ["memory.limit_in_bytes"]
        settings += [read_setting(f"{folder}/{name}") for folder in folders for name in names]
        if version == 1:  # this also tells of the groups above a container, which it cannot see
            statistics = read_setting(f"{folders[-1]}/memory.stat")
            settings += statistics.partition("hierarchical_memory_limit")[2].split()[:1]
    return min((int(each) for each in settings if each.strip().isdecimal()), default=math.inf)


def usable_cores() -> int:
    """Return the cores in the affinity mask, or the quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, cpu_quota()))


def memory_bytes() -> int:
    """Return the physical memory, or the control groups' limit if that is less."""
    return int(min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), memory_limit()))


def cache_bytes(level: int, fallback: int) -> int:
    """Return the size of one data cache of level 2 or 3."""
    size = read_setting(f"/sys/devices/system/cpu/cpu0/cache/index{level}/size").strip()
    return int(size[:-1]) << 10 if size.endswith("K") else fallback


# Beyond the last-level cache, reading an output's old bytes before writing them is wasted traffic.
STREAMING_BYTES = min(cache_bytes(3, 8 << 20), 32 << 20)
