"""The tables of `tensorx bench`, which fit 80 columns."""

import textwrap
from collections.abc import Sequence
from itertools import groupby

from rich.text import Text

from tensorx._cli.bench.case import Case
from tensorx._cli.bench.comparison import Comparison
from tensorx._cli.bench.labels import case_columns, machine_line
from tensorx._cli.bench.libraries import SUBJECT
from tensorx._cli.bench.results import Outcome, Row, Run, Status, geometric_mean
from tensorx._cli.bench.targets import score_targets
from tensorx._cli.formatting import (
    NOTHING,
    count_of,
    format_number,
    format_ratio,
    format_seconds,
    printable,
)
from tensorx._cli.terminal import Cell, aligned, bold, show

_WIDTH = 80
_NOISE = 1.1  # ratios nearer to 1 than this are not coloured
_MARKS = {Status.INEXACT: "*", Status.UNCHECKED: "?"}
_MEAN = "geometric mean"

_Section = list[list[Cell]]


def show_cases(cases: Sequence[Case]) -> None:
    """Print what would run."""
    sections = []
    for name, members in groupby(cases, lambda case: case.group.name):
        sections.append([bold([name, "type", "size", "inputs", "expression"])])
        for case in members:
            shapes = " ".join("x".join(map(str, shape)) for shape in case.shapes)
            sections[-1].append([*case_columns(case.key), shapes, case.operation.expression])
    for section in sections:
        for line in aligned(section, left=(0, 1, 3, 4), gap=2):
            show(line)
        show()
    show(count_of(len(cases), "case"))


def show_run(run: Run) -> None:
    """Print a table per group, the summary, and any problems."""
    _paragraph(", ".join(f"{name} {version}" for name, version in run.versions.items()), "bold")
    _paragraph(machine_line(run.machine))
    for name, outcome in run.absent.items():
        missing = outcome.status is Status.MISSING
        reason = "is not installed" if missing else f"did not start: {outcome.detail}"
        _paragraph(f"{name} {reason}", "yellow")
    _show_sections([_group_section(rows, run.peers) for rows in run.by_group().values()])
    if compiled := [row for row in run.rows if row.case.group.compiled]:
        _show_sections([_compiling_section(compiled, run.peers)])
    show()
    _show_summary(run)
    _show_targets(run)
    _show_problems(run)


def show_comparison(comparison: Comparison, cases: int) -> None:
    """Print the times of tensorx beside those of the saved run."""
    saved = comparison.saved
    show()
    _paragraph(
        f"Compared with {saved.name} (tensorx {saved.machine.get('version')}, {saved.started})",
        "bold",
    )
    for name, (then, now) in comparison.conditions.items():
        _paragraph(f"The runs differ in {name.replace('_', ' ')}: {then} then, {now} now", "yellow")
    sections = []
    for name, members in groupby(comparison.changes.items(), lambda item: item[0].group):
        sections.append([bold([name, "type", "size", "saved", "now", "speed-up"])])
        for key, change in members:
            times = map(format_seconds, (change.before, change.now))
            sections[-1].append([*case_columns(key), *times, _ratio_cell(change.speedup)])
    _show_sections(sections, gap=2)
    show()
    show(
        f"Speed-up over the saved run: {format_ratio(comparison.speedup)} "
        f"({_MEAN} of {len(comparison.changes)} of {count_of(cases, 'case')})",
        "bold",
    )
    if unmatched := [key for key in saved.seconds if key not in comparison.changes]:
        more = ", ..." if unmatched[1:] else ""
        _paragraph(
            f"Only in the saved run: {count_of(len(unmatched), 'case')} ({unmatched[0]}{more})"
        )


def _show_sections(sections: Sequence[_Section], gap: int = 1) -> None:
    lines = iter(aligned([row for section in sections for row in section], left=(0, 1), gap=gap))
    for section in sections:
        show()
        for _ in section:
            show(next(lines))


def _group_section(rows: Sequence[Row], peers: Sequence[str]) -> _Section:
    group = rows[0].case.group
    limit = "limit" if group.hardware_bound else ""
    header = [group.name, "type", "size", SUBJECT, group.unit or "", limit]
    if peers:
        header += [*peers, "speed-up"]
    section = [bold(header)]
    for row in rows:
        share = NOTHING if row.share_of_limit is None else f"{row.share_of_limit:.0%}"
        cells: list[Cell] = [
            *case_columns(row.case.key),
            _outcome_cell(row.outcomes[SUBJECT], "bold red"),
            format_number(row.rate) if group.unit else "",
            share if limit else "",
        ]
        if peers:
            cells += [_outcome_cell(row.outcomes[peer], "yellow") for peer in peers]
            cells.append(_ratio_cell(row.speedup))
        section.append(cells)
    if peers and len(rows) > 1:
        means = [geometric_mean(row.speedup_over(peer) for row in rows) for peer in peers]
        means.append(geometric_mean(row.speedup for row in rows))
        padding = [""] * (len(header) - len(means) - 1)
        section.append([_MEAN, *padding, *map(_ratio_cell, means)])
    return section


def _compiling_section(rows: Sequence[Row], peers: Sequence[str]) -> _Section:
    """Return what `jit` gains over eager tensorx, and what each compiler's first call takes."""
    compilers = [p for p in peers if any(row.outcomes[p].first_call_seconds for row in rows)]
    header = ["compiling", "type", "size", "eager", "jit", "gain", "first call"]
    section = [bold([*header, *(word for p in compilers for word in (f"{p} first", "speed-up"))])]
    for row in rows:
        own = row.outcomes[SUBJECT]
        cells: list[Cell] = [
            *case_columns(row.case.key),
            *map(format_seconds, (own.eager_seconds, own.seconds)),
            _ratio_cell(row.speedup_over_eager),
            format_seconds(own.first_call_seconds),
        ]
        for peer in compilers:
            cells.append(format_seconds(row.outcomes[peer].first_call_seconds))
            cells.append(_ratio_cell(row.first_call_speedup_over(peer)))
        section.append(cells)
    return section


def _outcome_cell(outcome: Outcome, alarm: str) -> Cell:
    if outcome.seconds is not None:
        return _MARKS.get(outcome.status, "") + format_seconds(outcome.seconds)
    if outcome.status is Status.UNSUPPORTED:
        return "n/a"
    return Text("slow" if outcome.status is Status.TIMEOUT else outcome.status.value, alarm)


def _ratio_cell(ratio: float | None) -> Text:
    clear = ratio is not None and max(ratio, 1 / ratio) >= _NOISE
    return Text(format_ratio(ratio), ("green" if (ratio or 0) > 1 else "red") if clear else "")


def _show_summary(run: Run) -> None:
    speedups = {row.case.key: row.speedup for row in run.rows if row.speedup}
    if speedups:
        mean = format_ratio(geometric_mean(speedups.values()))
        cases = count_of(len(speedups), "case")
        show(f"Speed-up over the fastest peer: {mean} ({_MEAN} of {cases})", "bold")
    if len(speedups) > 1:
        lowest = min(speedups, key=speedups.__getitem__)
        show(f"Lowest: {format_ratio(speedups[lowest])} ({lowest})")
    correct = sum(row.outcomes[SUBJECT].status is Status.OK for row in run.rows)
    show(f"Results confirmed: {correct} of {len(run.rows)}")


def _show_targets(run: Run) -> None:
    for score in score_targets(run):
        worst = f" (worst: {score.missed[0]})" if score.missed else ""
        _paragraph(
            f"{score.target}: {score.met} of {score.cases}{worst}", "yellow" if worst else ""
        )


def _show_problems(run: Run) -> None:
    """Explain cells that are not OK. Failures of tensorx are listed; others are grouped."""
    notes: dict[tuple[str, Status, object], list[Row]] = {}
    for row in run.rows:
        for name, outcome in row.outcomes.items():
            if outcome.status is Status.OK and not outcome.detail:
                continue
            if name == SUBJECT and row.failed:
                notes[name, outcome.status, row.case.key] = [row]
            elif outcome.status is not Status.UNSUPPORTED:
                cause = None if outcome.status is Status.INEXACT else outcome.detail
                notes.setdefault((name, outcome.status, cause), []).append(row)
    for (name, status, _), (first, *others) in notes.items():
        mark = f"{_MARKS[status]} " if status in _MARKS else ""
        more = f" (and {len(others)} more)" if others else ""
        _paragraph(
            f"{mark}{name} {status} on {first.case.key}{more}: {first.outcomes[name].detail}",
            "red" if name == SUBJECT else "yellow",
        )


def _paragraph(text: str, style: str = "") -> None:
    lines = textwrap.wrap(
        printable(text),
        _WIDTH,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    for line in lines:
        show(line, style)
