"""The chart of `tensorx bench --plot`, with a row per case and a panel per metric."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tensorx._cli.bench.comparison import Comparison
from tensorx._cli.bench.figures import COLOURS, MARKERS, literal, new_figure
from tensorx._cli.bench.labels import case_columns, machine_line
from tensorx._cli.bench.libraries import SUBJECT
from tensorx._cli.bench.results import Row, Run, geometric_mean
from tensorx._cli.formatting import format_ratio

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_Lines = Mapping[int, Row]  # by their place on the vertical axis

_LINE_INCHES = 0.19
_LONGEST_NAME = 32


def draw_run(run: Run, comparison: Comparison | None) -> Figure:
    """Return the chart of a run."""
    labels: list[str] = []
    lines: dict[int, Row] = {}
    for group, rows in run.by_group().items():
        labels.append(group)
        for row in rows:
            lines[len(labels)] = row
            note = f" ({row.outcomes[SUBJECT].status})" if row.failed else ""
            labels.append("  ".join(case_columns(row.case.key)) + note)

    panels: list[Callable[[Axes, _Lines], None]] = []
    panels.append(partial(_draw_speedups, run) if run.peers else _draw_times)
    if any(row.share_of_limit for row in run.rows):
        panels.append(_draw_shares)
    if comparison:
        panels.append(partial(_draw_changes, comparison))

    widths = [5.0] + [3.0] * (len(panels) - 1)
    title = f"tensorx {run.versions[SUBJECT]} on {machine_line(run.machine)}"
    figure = new_figure(2.5 + sum(widths), 2.2 + _LINE_INCHES * len(labels), title)
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False, width_ratios=widths)[0]
    for panel, draw in zip(axes, panels, strict=True):
        draw(panel, lines)
        _decorate(panel, lines, len(labels))
    axes[0].set_yticks(range(len(labels)), labels, fontsize=8)
    axes[0].set_ylim(len(labels) - 0.4, -0.6)
    for place, label in enumerate(axes[0].get_yticklabels()):
        if place not in lines:
            label.set(fontweight="bold", fontsize=10)
        elif lines[place].failed:
            label.set_color("red")
    if run.peers:
        figure.legend(loc="outside lower center", ncols=len(run.peers), frameon=False)
    return figure


def _series(lines: _Lines, value: Callable[[Row], float | None]) -> tuple[list[int], list[float]]:
    known = {place: number for place, row in lines.items() if (number := value(row))}
    return list(known), list(known.values())


def _draw_speedups(run: Run, panel: Axes, lines: _Lines) -> None:
    places, ratios = _series(lines, lambda row: row.speedup)
    _draw_ratio_bars(panel, places, ratios)
    for peer in run.peers:
        places, over_peer = _series(lines, partial(Row.speedup_over, peer=peer))
        label = literal(f"{peer} {run.versions[peer]}")
        panel.scatter(over_peer, places, 20, COLOURS[peer], marker=MARKERS[peer], label=label)
        ratios += over_peer
    _scale_for_ratios(panel, ratios)
    mean = format_ratio(geometric_mean(row.speedup for row in run.rows))
    panel.set_title(f"Speed-up over each peer\n(bars: over the fastest, geometric mean {mean})")


def _draw_times(panel: Axes, lines: _Lines) -> None:
    places, seconds = _series(lines, lambda row: row.seconds)
    panel.scatter(seconds, places, 20, COLOURS[SUBJECT], marker=MARKERS[SUBJECT])
    panel.set_xlim(min(seconds, default=1e-6) / 4, max(seconds, default=1) * 4)
    panel.set(xscale="log", title="Seconds a call")


def _draw_shares(panel: Axes, lines: _Lines) -> None:
    places, shares = _series(lines, lambda row: row.share_of_limit)
    panel.barh(places, shares, 0.7, color="#9aa5b1")
    panel.axvline(1, color="black", linewidth=0.8)
    panel.xaxis.set_major_formatter("{x:.0%}")
    panel.set(xlim=(0, 1.08 * max(1, *shares)), title="Share of the machine's\nmeasured limit")


def _draw_changes(comparison: Comparison, panel: Axes, lines: _Lines) -> None:
    speedups = {key: change.speedup for key, change in comparison.changes.items()}
    places, ratios = _series(lines, lambda row: speedups.get(row.case.key))
    _draw_ratio_bars(panel, places, ratios)
    _scale_for_ratios(panel, ratios)
    name = Path(comparison.saved.name).name
    if len(name) > _LONGEST_NAME:
        name = name[: _LONGEST_NAME - 3] + "..."
    panel.set_title(f"Speed-up over\n{literal(name)}")


def _draw_ratio_bars(panel: Axes, places: list[int], ratios: list[float]) -> None:
    colours = ["#bfdcc3" if ratio >= 1 else "#f0b3ad" for ratio in ratios]
    panel.barh(places, [ratio - 1 for ratio in ratios], 0.7, left=1, color=colours)
    panel.axvline(1, color="black", linewidth=0.8)


def _scale_for_ratios(panel: Axes, ratios: list[float]) -> None:
    panel.set_xlim(min([0.6, *ratios]) / 1.3, max([1.7, *ratios]) * 1.3)
    panel.set_xscale("log", base=2)
    panel.xaxis.set_major_formatter("{x:.4g}x")
    panel.minorticks_off()


def _decorate(panel: Axes, lines: _Lines, count: int) -> None:
    panel.title.set_fontsize(10)
    panel.set_axisbelow(True)
    panel.grid(color="#ececec")
    panel.tick_params(labelsize=8, left=False, labeltop=count > 30)
    for place in range(count):
        if place not in lines:
            panel.axhspan(place - 0.5, place + 0.5, color="#f3f3f3", zorder=0)
