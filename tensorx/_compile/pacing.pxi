"""Finds out whether a short program is faster on one thread.

Between its steps data passes from core to core, at a cost that depends on the machine and on where
the threads happen to run. So now and then a few replays try the other way. No result changes.
"""

from libc.math cimport INFINITY
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

cdef enum:
    TRIAL_RUNS = 3  # since the first finds its data in the wrong caches
    FIRST_TRIAL = 8  # in runs, as are the waits between trials
    SHORTEST_WAIT = 128
    LONGEST_WAIT = 8192

cdef double SHORTEST_SECONDS = 3e-6, LONGEST_SECONDS = 5e-4  # of a program that is worth a trial


cdef struct Pace:
    bint alone
    int wait, left  # runs between trials, and until the next; a trial counts on below zero
    double usual, tried  # seconds of a run


cdef inline double now() noexcept:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef inline Pace first_pace() noexcept:
    return Pace(False, SHORTEST_WAIT, FIRST_TRIAL, INFINITY, INFINITY)


cdef inline bint is_timed(const Pace* pace) noexcept:
    return pace.usual > SHORTEST_SECONDS


cdef inline bint runs_alone(const Pace* pace) noexcept:
    return pace.alone != (pace.left <= 0)


cdef void note_run(Pace* pace, double seconds) noexcept:
    if pace.alone and seconds > 4 * LONGEST_SECONDS:  # as when a loop has grown long
        pace[0] = first_pace()
    if pace.left > 0:
        pace.usual = seconds if seconds < pace.usual else min(seconds, 1.02 * pace.usual)
        pace.left -= pace.alone or pace.usual < LONGEST_SECONDS
        return
    pace.tried, pace.left = min(pace.tried, seconds), pace.left - 1
    cdef bint is_hopeless = pace.tried > 3 * pace.usual
    if pace.left > -TRIAL_RUNS and not is_hopeless:
        return
    if pace.tried < 0.95 * pace.usual:
        pace.alone, pace.usual = not pace.alone, pace.tried
    pace.wait = min(2 * pace.wait, <int>LONGEST_WAIT) if is_hopeless else SHORTEST_WAIT
    pace.left, pace.tried = pace.wait, INFINITY
