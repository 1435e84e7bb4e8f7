"""Progress through the cases of a benchmark run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from tensorx._cli.bench.case import Case
from tensorx._cli.terminal import PipeAwareConsole


@contextmanager
def progress(cases: Sequence[Case]) -> Iterator[Iterator[Case]]:
    """Yield an iterator over `cases` that shows a bar on stderr, or logs a line per group."""
    console = PipeAwareConsole(stderr=True)
    if not console.is_interactive:
        yield _logged(cases, console)
        return
    bar = Progress(
        BarColumn(bar_width=20),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        auto_refresh=False,  # a refreshing thread would take time from the library being measured
        redirect_stdout=False,
    )
    task = bar.add_task("starting the libraries", total=len(cases))

    def tracked() -> Iterator[Case]:
        for done, case in enumerate(cases):
            bar.update(task, completed=done, description=str(case.key), refresh=True)
            yield case

    with bar:
        yield tracked()


def _logged(cases: Sequence[Case], console: Console) -> Iterator[Case]:
    for done, case in enumerate(cases):
        if done == 0 or case.group.name != cases[done - 1].group.name:
            console.print(Text(f"[{done + 1}/{len(cases)}] {case.group.name}"))
        yield case
