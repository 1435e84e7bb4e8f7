"""Runs a job's tasks on OpenMP threads. No result depends on how they are shared out."""

from cython.parallel cimport prange
from libc.math cimport INFINITY
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from .memory cimport allocate, release

from .machine import usable_cores


cdef extern from "_cpu/openmp.h" nogil:
    bint kHasOpenMP
    int openmp_limit()
    void openmp_stop_pool()


cdef extern from "<pthread.h>":
    int pthread_atfork(void (*)() noexcept nogil, void*, void (*)() noexcept nogil)

cdef enum:
    MAX_THREADS = 1024

HAS_OPENMP = kHasOpenMP
CORES = usable_cores()

cdef int requested = min(CORES, MAX_THREADS)
cdef int overruled_limit = -1  # OpenMP's limit at the last set_num_threads, which outranks it
cdef bint pool_busy = False  # the GIL guards this and the account below

# When other processes hold the cores, a team waits whole scheduler slices for its last thread.
# So keep an account of the seconds that threads saved, and work alone for a while if it runs out.
cdef double MOST_CREDIT = 0.03, SHORTEST_PAUSE = 0.02, LONGEST_PAUSE = 1.0
cdef double credit = MOST_CREDIT, pause = SHORTEST_PAUSE, alone_until = 0


cdef inline double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef void settle_account(double saved) noexcept:
    global credit, pause, alone_until
    credit = min(credit + saved, MOST_CREDIT)
    if credit == MOST_CREDIT:
        pause = SHORTEST_PAUSE
    elif credit < 0:
        credit, alone_until, pause = MOST_CREDIT / 10, now() + pause, min(2 * pause, LONGEST_PAUSE)


cpdef int get_num_threads() noexcept:
    """Return the most threads that an operation will use."""
    cdef int limit = openmp_limit()
    return requested if limit == overruled_limit and kHasOpenMP else min(requested, limit)


def set_num_threads(count):
    """Set the most threads that an operation will use. Other libraries keep their own count."""
    global requested, overruled_limit
    if isinstance(count, bool) or not hasattr(count, "__index__"):
        raise TypeError(f"set_num_threads: expected an integer, not {type(count).__name__}")
    most = min(max(64, 4 * CORES), MAX_THREADS)  # OpenMP aborts if it cannot start a thread
    if not 1 <= count <= most:
        raise ValueError(f"set_num_threads: expected from 1 to {most} threads, not {count}")
    requested, overruled_limit = count, openmp_limit()


cdef int threads_for(double nanoseconds) noexcept:
    if nanoseconds < SERIAL_NANOSECONDS or pool_busy:
        return 1
    cdef int threads = <int>min(<double>get_num_threads(), 2 * nanoseconds / SERIAL_NANOSECONDS)
    return 1 if threads > 1 and now() < alone_until else threads


cdef double run_team(
    Work work, const void* job, int64_t tasks, int threads, char* scratch, int64_t scratch_bytes
) noexcept nogil:
    """Returns the seconds saved, taking the quickest thread's pace as that of working alone."""
    cdef double paces[MAX_THREADS]
    cdef double* pace = paces
    cdef double started = now(), began, quickest = INFINITY
    cdef int64_t begin, end
    cdef int thread
    for thread in prange(threads, num_threads=threads, schedule="static", chunksize=1):
        begin, end, began = share(tasks, thread, threads), share(tasks, thread + 1, threads), now()
        work(job, begin, end, scratch + thread * scratch_bytes)
        pace[thread] = (now() - began) / (end - begin)
    for thread in range(threads):
        quickest = min(quickest, pace[thread])
    return quickest * tasks - (now() - started)


cdef int run(
    Work work, const void* job, int64_t tasks, double nanoseconds, int64_t scratch_bytes
) except -1:
    """Do all tasks of a job that would take one thread about `nanoseconds`."""
    global pool_busy
    cdef int threads = min(threads_for(nanoseconds), max(tasks, 1))
    cdef double saved
    scratch_bytes = round_up(scratch_bytes, 128)
    cdef char* scratch = allocate(threads * scratch_bytes) if scratch_bytes else NULL
    if threads > 1:
        pool_busy = True
        with nogil:
            saved = run_team(work, job, tasks, threads, scratch, scratch_bytes)
        pool_busy = False
        settle_account(saved)
    elif nanoseconds < SERIAL_NANOSECONDS:
        work(job, 0, tasks, scratch)
    else:
        with nogil:
            work(job, 0, tasks, scratch)
    if scratch:
        release(scratch, threads * scratch_bytes)
    return 0


cdef void before_fork() noexcept nogil:
    openmp_stop_pool()


cdef void in_forked_child() noexcept nogil:
    global pool_busy
    pool_busy = False


pthread_atfork(before_fork, NULL, in_forked_child)
