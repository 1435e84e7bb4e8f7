"""The speeds that the CUDA back end is designed for, and how a run measures up to them."""

from collections.abc import Callable
from dataclasses import dataclass

from tensorx._cli.bench.case import CaseKey
from tensorx._cli.bench.results import Row, Run

_BEYOND_CACHE_BYTES = 128 << 20


@dataclass(frozen=True)
class Target:
    """A minimum that a metric should reach on the cases that the target covers."""

    name: str
    covers: Callable[[Row], bool]
    metric: Callable[[Row], float | None]
    minimum: float


@dataclass(frozen=True)
class Score:
    """How many cases were measured against a target, and those that missed it, worst first."""

    target: str
    cases: int
    missed: list[CaseKey]

    @property
    def met(self) -> int:
        return self.cases - len(self.missed)


def _is_large(row: Row) -> bool:
    traffic = row.traffic or row.case.input_bytes
    return row.case.group.unit == "GB/s" and traffic >= _BEYOND_CACHE_BYTES


def _in_group(name: str) -> Callable[[Row], bool]:
    return lambda row: row.case.group.name == name


# fmt: off
_TARGETS = (
    Target("Large cases at 85% of the copy bandwidth", _is_large,
           lambda row: row.share_of_limit, 0.85),
    Target("Large cases no slower than the faster peer", _is_large, lambda row: row.speedup, 1),
    Target("Matrix products within 5% of the faster peer", _in_group("matmul"),
           lambda row: row.speedup, 1 / 1.05),
    Target("Small calls no dearer than CuPy's", _in_group("tiny"),
           lambda row: row.speedup_over("cupy"), 1),
)
# fmt: on


def score_targets(run: Run) -> list[Score]:
    """Score each target that the run has cases for. A case that failed misses its targets."""
    scores = []
    for target in _TARGETS if run.settings.on_cuda else ():
        metrics = {
            row.case.key: metric
            for row in filter(target.covers, run.rows)
            if (metric := 0.0 if row.failed else target.metric(row)) is not None
        }
        missed = [key for key, metric in metrics.items() if metric < target.minimum]
        if metrics:
            scores.append(Score(target.name, len(metrics), sorted(missed, key=metrics.__getitem__)))
    return scores
