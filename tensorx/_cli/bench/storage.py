"""The JSON form of a run.

Within a version keys are only ever added, and readers ignore those they do not know. A change
of meaning takes a new version, and `read_run` goes on reading the old ones.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from tensorx._cli.bench.case import CaseKey
from tensorx._cli.bench.libraries import SUBJECT
from tensorx._cli.bench.results import Row, Run, Status, geometric_mean
from tensorx._cli.bench.targets import score_targets
from tensorx._cli.errors import CommandError
from tensorx._io.contents import FormatError
from tensorx._io.source import refuse_lfs_pointer

_T = TypeVar("_T")

FORMAT = "tensorx-bench"
VERSION = 1

_SHORTEST_SECONDS, _LONGEST_SECONDS = 1e-12, 1e9


@dataclass(frozen=True)
class SavedRun:
    """The part of a saved run that a comparison needs."""

    name: str
    started: str
    machine: Mapping[str, object]
    seconds: Mapping[CaseKey, float]


def to_document(run: Run) -> dict[str, object]:
    """Return `run` as plain values for `json.dumps`."""
    settings = run.settings
    return {
        "format": FORMAT,
        "version": VERSION,
        "started": run.started,
        "machine": dict(run.machine),
        "versions": dict(run.versions),
        "absent": {name: asdict(outcome) for name, outcome in run.absent.items()},
        "settings": {
            **asdict(settings),
            "rounds": settings.rounds,
            "round_seconds": settings.round_seconds,
        },
        "results": [_row_document(row) for row in run.rows],
        "summary": {
            "speedup": geometric_mean(row.speedup for row in run.rows),
            "groups": {
                name: geometric_mean(row.speedup for row in rows)
                for name, rows in run.by_group().items()
            },
            "failures": len(run.failures),
            "targets": [
                {**asdict(score), "met": score.met, "missed": list(map(str, score.missed))}
                for score in score_targets(run)
            ],
        },
    }


def _row_document(row: Row) -> dict[str, object]:
    return {
        **row.case.key._asdict(),
        "expression": row.case.operation.expression,
        "shapes": row.case.shapes,
        "bytes": row.traffic,
        "flops": row.flops,
        "rate": row.rate,
        "unit": row.case.group.unit,
        "share_of_limit": row.share_of_limit,
        "speedup": row.speedup,
        "libraries": {name: asdict(outcome) for name, outcome in row.outcomes.items()},
    }


def read_run(path: Path) -> SavedRun:
    """Read a file that `to_document` of this or an earlier release produced."""
    try:
        content = path.read_bytes()
        refuse_lfs_pointer(content)
        document = json.loads(content)
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}") from error
    except FormatError as error:
        raise CommandError(f"cannot read {path}: {error}") from error
    except (ValueError, RecursionError) as error:
        raise CommandError(f"{path} is not JSON: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise CommandError(f"{path} is not a run saved by `tensorx bench --json`")
    try:
        version = _field(document, "version", int, "")
        if version > VERSION:
            raise CommandError(f"{path} has format version {version}; upgrade tensorx to read it")
        return SavedRun(
            name=str(path),
            started=_field(document, "started", str, ""),
            machine=_field(document, "machine", dict, ""),
            seconds=_read_times(_field(document, "results", list, "")),
        )
    except ValueError as error:
        raise CommandError(f"{path} is damaged: {error}") from error


def _read_times(results: list[Any]) -> dict[CaseKey, float]:
    times: dict[CaseKey, float] = {}
    for index, result in enumerate(results):
        place = f"results[{index}]."
        group, operation, dtype = (_field(result, name, str, place) for name in CaseKey._fields[:3])
        key = CaseKey(group, operation, dtype, _field(result, "size", int, place))
        libraries = _field(result, "libraries", dict, place)
        outcome = _field(libraries, SUBJECT, dict, f"{place}libraries.")
        seconds: Any = outcome.get("seconds")
        if seconds is None and outcome.get("status") != Status.OK:
            continue  # the case failed in that run
        if type(seconds) not in (int, float) or not _SHORTEST_SECONDS < seconds < _LONGEST_SECONDS:
            raise ValueError(f"{place}libraries.{SUBJECT}.seconds is not a positive time")
        if times.setdefault(key, seconds) != seconds:
            raise ValueError(f"it has two times for {key}")
    return times


def _field(parent: object, name: str, kind: type[_T], place: str) -> _T:
    value = parent.get(name) if isinstance(parent, dict) else None
    if isinstance(value, bool) or not isinstance(value, kind):
        words: dict[type, str] = {int: "an integer", str: "text", list: "a list", dict: "an object"}
        raise ValueError(f"{place}{name} is missing or not {words[kind]}")
    return value
