"""Runs a job's tasks on OpenMP threads. No result depends on how they are shared out.

The main thread runs Python's signal handlers during a long job. If one raises, each thread leaves
at its next poll. There is one between grains, and a task that may be long polls too.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport PyThread_get_thread_ident
from cython.parallel cimport prange
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

# Does the tasks from `begin` up to `end` of a job, with scratch memory of its own.
ctypedef void (*Work)(const void* job, int64_t begin, int64_t end, char* scratch) noexcept nogil

cdef enum:
    SERIAL_NANOSECONDS = 5000  # less work than this keeps the GIL and one thread
    POLL_WORK = 1 << 22  # about how many elements a walker's task takes between polls


cdef extern from "_backends/cpu/openmp.h" nogil:
    bint kHasOpenMP
    int openmp_limit()
    int openmp_team_size()
    void openmp_stop_pool()


cdef extern from "_backends/cpu/placement.h" nogil:
    int current_core()
    void leave_core(int core, int threads)
    void yield_until(const int64_t* count, int64_t wanted)


cdef extern from "_backends/cpu/float_mode.h" nogil:
    uint64_t float_mode()
    uint64_t exchange_float_mode(uint64_t mode)
    uint64_t take_float_flags()
    void raise_float_flags(uint64_t flags)


cdef extern from "_backends/cpu/interrupts.h" namespace "interrupts" nogil:
    struct Watch:
        bint stopped

    struct Exit

    int note_main_thread(void*)
    bint is_main_thread()
    void begin_watch(Watch*)
    Exit* suspend()
    void resume(Exit*, bint failed)
    void poll_for_signals "interrupts::poll_interrupts"()
    void attempt(Watch*, Work, const void* job, int64_t begin, int64_t end, char* scratch)
    void watch_until(const int64_t* count, int64_t wanted)


cdef extern from "_backends/cpu/loops/phases.h":
    void (*phase_hook)(Work, const void*, int64_t, double, int64_t) noexcept


cdef extern from "Python.h":
    int Py_AddPendingCall(int (*)(void*) noexcept nogil, void*)


cdef extern from * nogil:
    int64_t fetch_and_add "__atomic_fetch_add"(int64_t*, int64_t, int order)
    int RELAXED "__ATOMIC_RELAXED"


cdef extern from "<pthread.h>":
    int pthread_atfork(void (*)() noexcept nogil, void*, void (*)() noexcept nogil)

cdef enum:
    MAX_THREADS = 1024
    GRAIN_NANOSECONDS = 10_000  # the least work that is claimed at once
    WATCHED_NANOSECONDS = 1_000_000  # more work is watched for signals, in grains of at most this

# As `run`, but a failure leaves its exception for a later caller to find.
ctypedef int (*QuietRun)(Work, const void*, int64_t, double, int64_t) noexcept


cdef struct Member:
    int64_t next, end  # what is left of its share
    double busy, pace  # seconds of work in all, and per task
    uint64_t float_flags  # of errors, which the leader takes over
    char apart[88]  # padding against false sharing


cdef struct Team:
    Work work
    const void* job
    Member* members
    int threads, reach  # a thread takes tasks from `reach` shares
    int64_t grain
    char* scratch
    int64_t scratch_bytes
    int leader_core
    uint64_t leader_mode  # of floating point, which each thread has for itself
    int64_t started  # workers
    double overhead  # seconds in which even the busiest thread did not work
    Watch* watch  # null if the job always runs to its end
    int64_t finished  # shares, of a watched job


cdef struct Grains:
    Work work
    const void* job
    int64_t grain

HAS_OPENMP = kHasOpenMP
CORES = usable_cores()

cdef int requested = min(CORES, MAX_THREADS)
cdef int overruled_limit = -1  # OpenMP's limit at the last set_num_threads, which outranks it
cdef unsigned long overruler = 0  # the thread that called it, since each has a limit of its own
cdef bint pool_busy = False  # the GIL guards this and the account below
cdef Member members[MAX_THREADS]  # for the one job that has the pool

# When other processes hold the cores, a team waits whole scheduler slices for its last thread.
# So keep an account of the seconds that threads saved, and work alone for a while if it runs out.
cdef double MAX_CREDIT = 0.03, SHORTEST_PAUSE = 0.02, LONGEST_PAUSE = 1.0
cdef double credit = MAX_CREDIT, pause = SHORTEST_PAUSE, alone_until = 0

# What starting and joining a team costs depends on the machine, and on where its threads run.
# So the least work that is worth a team follows the median of that cost.
cdef double WORK_PER_OVERHEAD = 3, MAX_SERIAL_NANOSECONDS = 30_000
cdef double team_nanoseconds = SERIAL_NANOSECONDS


cdef inline double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef void settle_account(double saved) noexcept:
    global credit, pause, alone_until
    credit = min(credit + saved, MAX_CREDIT)
    if credit == MAX_CREDIT:
        pause = SHORTEST_PAUSE
    elif credit < 0:
        credit, alone_until, pause = MAX_CREDIT / 10, now() + pause, min(2 * pause, LONGEST_PAUSE)


cdef void note_overhead(double seconds) noexcept:
    global team_nanoseconds
    team_nanoseconds *= 1.05 if WORK_PER_OVERHEAD * 1e9 * seconds > team_nanoseconds else 1 / 1.05
    team_nanoseconds = min(max(team_nanoseconds, SERIAL_NANOSECONDS), MAX_SERIAL_NANOSECONDS)


cpdef int get_num_threads() noexcept:
    """Return the most threads that an operation will use."""
    global overruled_limit
    cdef int limit = openmp_limit()
    if limit != overruled_limit and PyThread_get_thread_ident() == overruler:
        overruled_limit = -1  # if it comes back, as from threadpoolctl, it is a new request
    return requested if limit == overruled_limit and kHasOpenMP else min(requested, limit)


def set_num_threads(count):
    """Set the most threads that an operation will use. Other libraries keep their own count."""
    global requested, overruled_limit, overruler
    if isinstance(count, bool) or not hasattr(count, "__index__"):
        raise TypeError(f"set_num_threads: expected an integer, not {type(count).__name__}")
    limit = min(max(64, 4 * CORES), MAX_THREADS)  # OpenMP aborts if it cannot start a thread
    if not 1 <= count <= limit:
        raise ValueError(f"set_num_threads: expected from 1 to {limit} threads, not {count}")
    requested, overruled_limit, overruler = count, openmp_limit(), PyThread_get_thread_ident()


cdef int threads_for(double nanoseconds) noexcept:
    if nanoseconds < team_nanoseconds or pool_busy or works_alone():
        return 1
    cdef int threads = <int>min(<double>get_num_threads(), 2 * nanoseconds / team_nanoseconds)
    return 1 if threads > 1 and now() < alone_until else threads


cdef void take_tasks(Team* team, int thread) noexcept nogil:
    """Do this thread's share, then steal from the next few, which may have started late."""
    cdef Member* own = &team.members[thread]
    cdef Member* owner
    cdef char* scratch = team.scratch + thread * team.scratch_bytes
    cdef int64_t begin, end, done = 0
    cdef double began = now()
    cdef int turn
    for turn in range(min(team.threads, team.reach)):
        owner = &team.members[(thread + turn) % team.threads]
        while True:
            begin = fetch_and_add(&owner.next, team.grain, RELAXED)
            end = min(begin + team.grain, owner.end)
            if begin >= end:
                break
            team.work(team.job, begin, end, scratch)
            done += end - begin
            if team.watch:
                poll_for_signals()
    own.busy = now() - began
    own.pace = own.busy / done if done else INFINITY


cdef void take_watched(const void* given, int64_t thread, int64_t size, char* _) noexcept nogil:
    cdef Team* team = <Team*>given
    take_tasks(team, thread)
    fetch_and_add(&team.finished, 1, RELAXED)
    if thread + size >= team.threads and is_main_thread():  # it has no further share
        watch_until(&team.finished, team.threads)


cdef void take_part(Team* team, int thread) noexcept nogil:
    cdef int size = openmp_team_size()  # which may be less than was asked for
    cdef uint64_t own_mode = exchange_float_mode(team.leader_mode)
    if 0 < thread < size:
        take_float_flags()
        leave_core(team.leader_core, size)
        fetch_and_add(&team.started, 1, RELAXED)
    if team.watch:
        attempt(team.watch, take_watched, team, thread, size, NULL)
    else:
        take_tasks(team, thread)
    team.members[thread].float_flags = take_float_flags()
    if thread == 0:
        yield_until(&team.started, size - 1)
    else:
        exchange_float_mode(own_mode)  # other libraries use the same workers


cdef double run_team(Team* team, int64_t tasks) noexcept nogil:
    """Returns the seconds saved, taking the quickest thread's pace as that of working alone."""
    cdef double started = now(), quickest = INFINITY, busiest = 0
    cdef int thread
    for thread in range(team.threads):
        team.members[thread].next = share(tasks, thread, team.threads)
        team.members[thread].end = share(tasks, thread + 1, team.threads)
    for thread in prange(team.threads, num_threads=team.threads, schedule="static", chunksize=1):
        take_part(team, thread)
    for thread in range(team.threads):
        quickest = min(quickest, team.members[thread].pace)
        busiest = max(busiest, team.members[thread].busy)
        raise_float_flags(team.members[thread].float_flags)
    team.overhead = now() - started - busiest
    return quickest * tasks - busiest - team.overhead


cdef void take_grains(const void* given, int64_t begin, int64_t end, char* scratch) noexcept nogil:
    cdef const Grains* grains = <const Grains*>given
    while begin < end:
        grains.work(grains.job, begin, min(begin + grains.grain, end), scratch)
        begin += grains.grain
        poll_for_signals()


cdef int run_job(
    Work work, const void* job, int64_t tasks, double nanoseconds, int64_t scratch_bytes
) except -1:
    """Do all tasks of a job that would take one thread about `nanoseconds`.

    If a signal's handler raises, any of them may be left undone or half done.
    """
    global pool_busy, team_nanoseconds
    cdef bint heeds_signals = nanoseconds >= SERIAL_NANOSECONDS and not holds_signals()
    if heeds_signals:
        PyErr_CheckSignals()  # an operation may be a long series of short jobs
    cdef int threads = min(threads_for(nanoseconds), max(tasks, 1))
    cdef bint watched = heeds_signals and nanoseconds > WATCHED_NANOSECONDS and is_main_thread()
    cdef double saved
    cdef int64_t count
    cdef Grains grains = Grains(work, job, tasks)
    cdef Team team
    cdef Watch watch
    watch.stopped = False
    scratch_bytes = round_up(scratch_bytes, 128)
    cdef char* scratch = allocate_block(threads * scratch_bytes) if scratch_bytes else NULL
    if watched:
        begin_watch(&watch)
        grains.grain = <int64_t>(WATCHED_NANOSECONDS / nanoseconds * tasks) + 1
    if threads > 1:
        count = <int64_t>max(1.0, min(nanoseconds / threads / GRAIN_NANOSECONDS, 64.0))
        team = Team(
            work, job, &members[0], threads, 4 if count > 1 else 1,
            min(ceil_divide(tasks, threads * count), grains.grain), scratch, scratch_bytes,
            current_core(), float_mode(), 0, 0, NULL, 0,
        )
        if watched:
            team.watch = &watch
        pool_busy = True
        with nogil:
            saved = run_team(&team, tasks)
        pool_busy = False
        if not watch.stopped:
            settle_account(saved)
            note_overhead(team.overhead)
    elif nanoseconds < SERIAL_NANOSECONDS:
        work(job, 0, tasks, scratch)
    elif watched:
        with nogil:
            attempt(&watch, take_grains, &grains, 0, tasks, scratch)
    else:
        if nanoseconds < team_nanoseconds:
            team_nanoseconds *= 0.998  # so that a team is tried again now and then
        with nogil:
            work(job, 0, tasks, scratch)
    if scratch:
        release_block(scratch, threads * scratch_bytes)
    return -1 if watch.stopped else 0


cdef int run_phases(Work work, const void* job, int64_t tasks, int64_t scratch_bytes) except -1:
    """Do tasks that keep the GIL, and hand most of their work to `run_phase`."""
    cdef Watch watch
    scratch_bytes = round_up(scratch_bytes, 128)
    cdef char* scratch = allocate_block(scratch_bytes) if scratch_bytes else NULL
    begin_watch(&watch)
    attempt(&watch, work, job, 0, tasks, scratch)
    if scratch:
        release_block(scratch, scratch_bytes)
    return -1 if watch.stopped else 0


cdef void run_phase(
    Work work, const void* job, int64_t tasks, double nanoseconds, int64_t scratch_bytes
) noexcept:
    """Run a job from within `run_phases`, and leave that too if the job is stopped."""
    cdef Exit* outer = suspend()
    resume(outer, (<QuietRun>run_job)(work, job, tasks, nanoseconds, scratch_bytes) < 0)


cdef void poll_interrupts() noexcept nogil:
    """Leave the task, without returning, if its job has been stopped."""
    poll_for_signals()


cdef void before_fork() noexcept nogil:
    openmp_stop_pool()


cdef void in_forked_child() noexcept nogil:
    global pool_busy
    pool_busy = False
    note_main_thread(NULL)


phase_hook = run_phase
pthread_atfork(before_fork, NULL, in_forked_child)
Py_AddPendingCall(note_main_thread, NULL)  # which runs on the thread that handles signals


cdef inline int64_t ceil_divide(int64_t a, int64_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline int64_t round_up(int64_t a, int64_t multiple) noexcept nogil:
    return ceil_divide(a, multiple) * multiple


cdef inline int64_t share(int64_t total, int64_t part, int64_t parts) noexcept nogil:
    """Where one of `parts` nearly equal shares of `total` begins."""
    return total // parts * part + total % parts * part // parts
