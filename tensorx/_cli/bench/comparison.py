"""A run beside a saved one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tensorx._cli.bench.case import Case, CaseKey
from tensorx._cli.bench.results import Run, geometric_mean
from tensorx._cli.bench.storage import SavedRun
from tensorx._cli.errors import CommandError

_CONDITIONS = ("processor", "instruction_set", "threads", "compiler", "python")


@dataclass(frozen=True)
class Change:
    """The seconds that tensorx took on one case, then and now."""

    before: float
    now: float

    @property
    def speedup(self) -> float:
        return self.before / self.now


@dataclass(frozen=True)
class Comparison:
    """The cases that both runs timed, and the conditions in which the runs differ."""

    saved: SavedRun
    changes: Mapping[CaseKey, Change]
    conditions: Mapping[str, tuple[object, object]]

    @property
    def speedup(self) -> float | None:
        return geometric_mean(change.speedup for change in self.changes.values())

    def to_document(self) -> dict[str, object]:
        """Return the comparison as plain values for `json.dumps`."""
        return {
            "file": self.saved.name,
            "started": self.saved.started,
            "different_conditions": list(self.conditions),
            "speedup": self.speedup,
            "results": [
                {**key._asdict(), "saved_seconds": change.before, "speedup": change.speedup}
                for key, change in self.changes.items()
            ],
        }


def require_overlap(saved: SavedRun, cases: Sequence[Case]) -> None:
    """Refuse a comparison that would be empty."""
    if not any(case.key in saved.seconds for case in cases):
        example = next((f"; it has {key}, for one" for key in saved.seconds), "")
        raise CommandError(f"{saved.name} has no time for any of the chosen cases{example}")


def compare(run: Run, saved: SavedRun) -> Comparison:
    """Pair the times of tensorx in the two runs."""
    changes = {
        row.case.key: Change(saved.seconds[row.case.key], row.seconds)
        for row in run.rows
        if row.seconds and row.case.key in saved.seconds
    }
    pairs = {name: (saved.machine.get(name), run.machine.get(name)) for name in _CONDITIONS}
    pairs["gpu"] = (saved.machine.get("gpu", "none"), run.machine.get("gpu", "none"))
    conditions = {name: (then, now) for name, (then, now) in pairs.items() if then != now}
    return Comparison(saved, changes, conditions)
