"""Writing to the terminal. Everything goes out as literal text, never as markup."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    Progress,
    TimeElapsedColumn,
)
from rich.text import Text

from tensorx._cli.formatting import format_bytes, printable

Cell = str | Text

_LARGE_FILE = 50_000_000


class PipeAwareConsole(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with a status that means a failed benchmark


def show(line: Cell = "", style: str = "") -> None:
    """Print one line on stdout. Long lines are left whole, so that no figure is cut."""
    console = PipeAwareConsole()
    text = Text(printable(line), style) if isinstance(line, str) else line
    text.plain = text.plain.encode(console.encoding, "replace").decode(console.encoding)
    console.print(text, soft_wrap=True)


def aligned(rows: Sequence[Sequence[Cell]], left: Sequence[int] = (0,), gap: int = 1) -> list[Text]:
    """Lay out rows as lines. Columns listed in `left` are left-aligned, and the others right."""
    table = [[Text(printable(c)) if isinstance(c, str) else c.copy() for c in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
            cell.align("left" if index in left else "right", width)
        lines.append(Text(" " * gap).join(row))
        lines[-1].rstrip()
    return lines


def show_table(header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
    """Print a table whose first column names the rows."""
    for line in aligned([bold(header), *rows], gap=2):
        show(line)


def bold(cells: Sequence[str]) -> list[Cell]:
    """Return the cells of a heading."""
    return [Text(printable(cell), "bold") for cell in cells]


@contextmanager
def byte_progress(total: int) -> Iterator[Callable[[int], object]]:
    """Yield a callback that takes the bytes just processed.

    Large files get a progress bar, or up to ten lines if stderr is not a terminal.
    """
    console, done = PipeAwareConsole(stderr=True), 0

    def log(count: int) -> None:
        nonlocal done
        before, done = done, done + count
        if total >= _LARGE_FILE and 10 * done // total > 10 * before // total:
            console.print(Text(f"[{100 * done // total}%] {format_bytes(done)}"))

    if total < _LARGE_FILE or not console.is_interactive:
        yield log
        return
    with Progress(
        BarColumn(), DownloadColumn(), TimeElapsedColumn(), console=console, transient=True
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda count: bar.advance(task, count)
