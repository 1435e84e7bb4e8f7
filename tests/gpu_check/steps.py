"""Runs steps one after another, each within its time, and sums them up."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

GRACE_SECONDS = 3  # for an interrupted pytest to print what it has found
_NAMED_FAILURES = 3
_WIDTH = 100


def last_words(outputs, passed):
    """Report nothing of a success, and of a failure the last line."""
    return passed, [] if passed else "\n".join(outputs).strip().splitlines()[-1:]


def pytest_counts(outputs, passed):
    """Add up the closing lines of pytest runs. Runs in which no test passed have shown nothing."""
    counts = Counter()
    for closing in re.findall(r"^(\d+ \w+.*) in [\d.]+s", "\n".join(outputs), re.M):
        for number, kind in re.findall(r"(\d+) (passed|failed|skipped|error)", closing):
            counts[kind] += int(number)
    if not counts:
        return last_words(outputs, False)
    failures = re.findall(r"^(?:FAILED|ERROR) (\S+\.py.*)", "\n".join(outputs), re.M)
    totals = ", ".join(f"{number} {kind}" for kind, number in counts.most_common())
    notes = [totals, *list(dict.fromkeys(failures))[:_NAMED_FAILURES]]
    return passed and counts["passed"] > 0, notes


@dataclass(frozen=True)
class Step:
    """Commands that run side by side. `review` turns their outputs into a verdict and notes."""

    name: str
    seconds: float
    commands: Sequence[Sequence[str]]
    review: Callable[[list[str], bool], tuple[bool, list[str]]] = last_words
    environment: Mapping[str, str] = field(default_factory=dict)
    skip_reason: str = ""


class Result(NamedTuple):
    name: str
    status: str  # passed, skipped, FAILED or TIMED OUT
    seconds: float
    notes: list[str]

    @property
    def failed(self):
        return self.status not in ("passed", "skipped")


def run_steps(steps, folder):
    """Yield each step's result. Time that a step leaves unused goes to the next."""
    deadline = time.monotonic()
    for step in steps:
        deadline += step.seconds
        log = folder / f"{step.name}.log"
        if step.skip_reason:
            log.write_text(f"{step.skip_reason}\n")
            yield Result(step.name, "skipped", 0, [step.skip_reason])
        else:
            yield _run(step, deadline, log)


def summary(results):
    """Return a few lines a step, and the verdict."""
    lines = []
    for name, status, seconds, notes in results:
        head = f"{name:<10}{status:<10}{seconds:4.0f} s  "
        for note in notes or [""]:
            shown = "".join(c if c.isprintable() else "?" for c in note)
            lines.append((head + shown)[:_WIDTH].rstrip())
            head = " " * len(head)
    failed = [result.name for result in results if result.failed]
    verdict = f"FAILED: {', '.join(failed)}" if failed else "PASSED"
    return "\n".join([*lines, f"{verdict} ({sum(result.seconds for result in results):.0f} s)"])


def _run(step, deadline, log):
    started = time.monotonic()
    try:
        codes, outputs, in_time = _run_commands(step, deadline)
    except OSError as error:
        log.write_text(f"{error}\n")
        return Result(step.name, "FAILED", 0, [str(error)])
    with log.open("w") as file:
        for command, code, output in zip(step.commands, codes, outputs, strict=True):
            file.write(f"$ {shlex.join(command)}\n{output}[exit status {code}]\n\n")
    passed, notes = step.review(outputs, in_time and not any(codes))
    if in_time:
        notes += [f"a process died: {signal.strsignal(-code)}" for code in set(codes) if code < 0]
    status = "passed" if passed else "FAILED" if in_time else "TIMED OUT"
    return Result(step.name, status, time.monotonic() - started, notes)


def _run_commands(step, deadline):
    with ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in step.commands]
        processes = []
        try:
            for command, file in zip(step.commands, files, strict=True):
                process = subprocess.Popen(
                    command,
                    env={**os.environ, **step.environment},
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    process_group=0,  # so that its compilers and other children end with it
                )
                processes.append(process)
            in_time = _wait(processes, deadline)
            if not in_time:
                _signal(processes, signal.SIGINT)
                _wait(processes, time.monotonic() + GRACE_SECONDS)
        finally:
            _signal(processes, signal.SIGKILL)
        # A process that is stuck in the GPU's driver can outlast SIGKILL.
        _wait(processes, time.monotonic() + GRACE_SECONDS)
        for file in files:
            file.seek(0)
        outputs = [file.read().decode(errors="replace") for file in files]
    return [process.returncode for process in processes], outputs, in_time


def _wait(processes, deadline):
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(0, deadline - time.monotonic()))
    return all(process.returncode is not None for process in processes)


def _signal(processes, number):
    for process in processes:
        if process.poll() is None or number == signal.SIGKILL:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)
