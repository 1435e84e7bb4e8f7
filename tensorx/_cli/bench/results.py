"""The results of a run, and the metrics derived from them."""

import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from tensorx._cli.bench.case import Case
from tensorx._cli.bench.libraries import PEERS, SUBJECT


class Status(StrEnum):
    """How one library fared on one case. The values are part of the saved format."""

    OK = "ok"
    UNCHECKED = "unchecked"  # timed, but nothing could confirm the result
    INEXACT = "inexact"  # a peer was timed, but differs from tensorx's confirmed result
    WRONG = "wrong"
    UNSUPPORTED = "unsupported"
    MISSING = "missing"
    FAILED = "failed"
    DIED = "died"
    TIMEOUT = "timeout"


@dataclass(frozen=True)
class Outcome:
    """One library's time on one case, or the reason that it has none."""

    status: Status
    seconds: float | None = None
    detail: str = ""
    # In a compiled group: the call that traces and compiles, and tensorx's call without `jit`.
    first_call_seconds: float | None = None
    eager_seconds: float | None = None


@dataclass(frozen=True)
class Settings:
    """How a run measures."""

    peers: tuple[str, ...] = PEERS
    threads: int | None = None
    quick: bool = False
    patience: float = 60.0  # a peer's timeout for one request, in seconds
    device: str = "cpu"  # or "cuda:N"

    @property
    def on_cuda(self) -> bool:
        return self.device != "cpu"

    @property
    def rounds(self) -> int:
        return 2 if self.quick else 3

    @property
    def round_seconds(self) -> float:
        return 0.02 if self.quick else 0.04


@dataclass(frozen=True)
class Row:
    """One case in every library."""

    case: Case
    outcomes: Mapping[str, Outcome]
    traffic: int | None = None
    flops: int | None = None
    limit_seconds: float | None = None  # the time at the machine's measured limit

    @property
    def seconds(self) -> float | None:
        return self.outcomes[SUBJECT].seconds

    @property
    def failed(self) -> bool:
        return self.seconds is None

    @property
    def work(self) -> float | None:
        """The gigabytes or gigaflops in one call, whichever the group counts."""
        count = {"GB/s": self.traffic, "GFLOP/s": self.flops, None: None}[self.case.group.unit]
        return _ratio(count, 1e9)

    @property
    def rate(self) -> float | None:
        """The speed of tensorx in its group's unit."""
        return _ratio(self.work, self.seconds)

    @property
    def share_of_limit(self) -> float | None:
        return _ratio(self.limit_seconds, self.seconds)

    @property
    def speedup(self) -> float | None:
        """The time of the fastest peer over the time of tensorx."""
        peers = self.outcomes.keys() - {SUBJECT}
        return min(filter(None, map(self.speedup_over, peers)), default=None)

    @property
    def speedup_over_eager(self) -> float | None:
        return _ratio(self.outcomes[SUBJECT].eager_seconds, self.seconds)

    def first_call_speedup_over(self, peer: str) -> float | None:
        return _ratio(*(self.outcomes[name].first_call_seconds for name in (peer, SUBJECT)))

    def seconds_of(self, library: str) -> float | None:
        return self.outcomes[library].seconds if library in self.outcomes else None

    def speedup_over(self, peer: str) -> float | None:
        return _ratio(self.seconds_of(peer), self.seconds)


@dataclass(frozen=True)
class Run:
    """The rows of one run, and the conditions they were measured in."""

    started: str
    machine: Mapping[str, object]
    settings: Settings
    versions: Mapping[str, str]  # of the libraries that started
    absent: Mapping[str, Outcome]  # the peers that did not
    rows: list[Row] = field(default_factory=list)

    @property
    def peers(self) -> list[str]:
        return [name for name in self.versions if name != SUBJECT]

    @property
    def failures(self) -> list[Row]:
        return [row for row in self.rows if row.failed]

    def by_group(self) -> dict[str, list[Row]]:
        groups: dict[str, list[Row]] = {}
        for row in self.rows:
            groups.setdefault(row.case.group.name, []).append(row)
        return groups


def geometric_mean(ratios: Iterable[float | None]) -> float | None:
    """Return the geometric mean of the ratios that exist."""
    known = list(filter(None, ratios))
    return statistics.geometric_mean(known) if known else None


def _ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None
