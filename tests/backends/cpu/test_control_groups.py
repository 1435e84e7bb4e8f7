"""The limits of control groups, read from trees that are built here."""

import math
import os

import pytest

from tensorx._backends.cpu import machine
from tensorx._cli.bench import selection
from tensorx._cli.errors import CommandError

V1_UNLIMITED = 9223372036854771712


def limit_files(version, limit):
    """As many cores as gigabytes; None is no limit."""
    if version == 2:
        quota, memory = (limit * 50_000, limit << 30) if limit else ("max", "max")
        return {"cpu.max": f"{quota} 50000", "memory.max": memory}
    quota, memory = (limit * 50_000, limit << 30) if limit else (-1, V1_UNLIMITED)
    return {"cpu.cfs_quota_us": quota, "cpu.cfs_period_us": 50_000, "memory.limit_in_bytes": memory}


class Host:
    def __init__(self, folder):
        self.folder, self.mounts = folder, ["20 1 8:1 / / rw - ext4 /dev/caf\udce9 rw,cpu,memory"]

    def write(self, folder, files):
        (self.folder / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (self.folder / folder / name).write_bytes(os.fsencode(f"{text}\n"))

    def mount(self, version, folder, limits, top="/", controllers="cpu,cpuacct,memory"):
        place = str(self.folder / folder).replace("\\", r"\134").replace(" ", r"\040")
        kind = "cgroup2 cgroup2 rw" if version == 2 else f"cgroup cgroup rw,{controllers}"
        self.mounts.append(f"30 20 0:26 {top} {place} rw,relatime shared:4 - {kind}")
        for group, limit in limits.items():
            self.write(f"{folder}/{group}", limit_files(version, limit))

    def limits(self, *membership):
        self.write("proc", {"cgroup": "\n".join(membership), "mountinfo": "\n".join(self.mounts)})
        places = str(self.folder / "usual"), str(self.folder / "proc/cgroup")
        return machine.cpu_quota(*places), machine.memory_limit(*places) / 2**30


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)


def member(version, group):
    return f"0::{group}" if version == 2 else f"10:cpu,cpuacct,memory:{group}"


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("top", "group", "limits", "least"),
    [
        ("/", "/a/b/c", {"": None, "a": 2, "a/b": None, "a/b/c": 4}, 2),
        ("/", "/a/b/c", {"a": 8, "a/b": 6, "a/b/c": 3}, 3),
        ("/", "/a/b", {"": 2, "a/b": 3}, 2),
        ("/", "/a/b", {"a/b": 5, "a/other": 1, "a/b/child": 1, "b": 1}, 5),
        ("/", "/", {"": 3, "a": 1}, 3),
        ("/", "/a:b/c d", {"a:b": 4, "a:b/c d": 2}, 2),
        ("/", "/not/shown", {"": 3}, 3),
        ("/docker/x", "/docker/x", {"": 3, "docker/x": 1}, 3),
        ("/docker/x", "/docker/x/job", {"": 3, "job": 2}, 2),
        ("/docker/x", "/docker/xy", {"": 1, "y": 1}, math.inf),
        ("/", "/../outside", {"": 1}, math.inf),
    ],
)
def test_the_least_limit_on_the_path(host, version, top, group, limits, least):
    host.mount(version, "some where\\else", limits, top)
    assert host.limits(member(version, group)) == (least, least)


def test_each_controller_has_its_own_path(host):
    host.mount(1, "sets", {"": 1}, controllers="cpuset")
    host.mount(1, "time", {"a": 2, "b": 1}, controllers="cpuacct,cpu")
    host.mount(1, "space", {"a": 1, "b": 3}, controllers="memory")
    host.mount(2, "unified", {"a": 1, "b": 1, "c": None})
    assert host.limits("0::/c", "10:memory:/b", "3:cpuset:/b", "2:cpu,cpuacct:/a") == (2, 3)


def test_a_limit_above_the_container(host):
    host.mount(1, "mounted", {"": None}, "/task/container")
    host.write("mounted", {"memory.stat": f"rss 1\nhierarchical_memory_limit {2 << 30}\nswap 0"})
    assert host.limits(member(1, "/task/container")) == (math.inf, 2)


def test_memory_is_throttled_before_its_limit(host):
    host.mount(2, "mounted", {"a": 4})
    host.write("mounted/a", {"memory.high": 1 << 30})
    assert host.limits("0::/a") == (4, 1)


def test_the_usual_place_if_no_mount_is_listed(host):
    host.write("usual/cpu/a", limit_files(1, 2))
    host.write("usual/memory/b", limit_files(1, 3))
    assert host.limits("2:cpu:/a/x", "1:memory:/b/x") == (2, 3)


@pytest.mark.parametrize("text", ["", "max", "1 0", "-1", "\udcff", "1 2 3"])
def test_what_is_no_limit(host, text):
    host.mount(2, "mounted", {})
    host.write("mounted", {"cpu.max": text, "memory.max": text})
    assert host.limits("0::/", "nonsense") == (math.inf, math.inf)


def test_the_limits_are_applied(monkeypatch):
    monkeypatch.setattr(machine, "cpu_quota", lambda: 0.5)
    monkeypatch.setattr(machine, "memory_limit", lambda: 1 << 20)
    assert (machine.usable_cores(), machine.memory_bytes()) == (1, 1 << 20)
    with pytest.raises(CommandError, match="GB of memory"):
        selection.require_memory(selection.select_cases(["add"], ["float32"], ["1M"]), 1)
