"""Timing a statement, and waiting for its threads to go idle afterwards."""

import statistics
import time
from typing import Protocol

BATCH_SECONDS = 5e-4  # long enough that reading the clock costs nothing
_IDLE_POLL_SECONDS = 0.011  # other threads' CPU time is updated once per scheduler tick
_MAX_IDLE_POLLS = 50


class Timer(Protocol):
    def timeit(self, number: int, /) -> float:
        """Return the seconds that `number` calls take."""


def seconds_per_call(timer: Timer, duration: float, batch_seconds: float = BATCH_SECONDS) -> float:
    """Return the median time of a call over about `duration` seconds."""
    deadline = time.perf_counter() + duration
    first = timer.timeit(1)  # also wakes the threads and fills the caches
    if first > 4 * duration:
        return first
    calls = 1
    while (elapsed := timer.timeit(calls)) < batch_seconds:
        calls *= 4
    batches = [elapsed]
    while len(batches) < 3 or time.perf_counter() < deadline:
        batches.append(timer.timeit(calls))
    return statistics.median(batches) / calls


def wait_until_idle() -> None:
    """Return once this process's thread pools have stopped spinning, or clearly never will."""
    for _ in range(_MAX_IDLE_POLLS):
        before = time.process_time()
        time.sleep(_IDLE_POLL_SECONDS)
        if time.process_time() - before < _IDLE_POLL_SECONDS / 10:
            return
