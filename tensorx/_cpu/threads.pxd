from libc.stdint cimport int64_t

# Does the tasks from `begin` up to `end` of a job, with scratch memory of its own.
ctypedef void (*Work)(const void* job, int64_t begin, int64_t end, char* scratch) noexcept nogil

cdef enum:
    SERIAL_NANOSECONDS = 5000  # less work than this keeps the GIL and one thread
    CHECKPOINT_WORK = 1 << 22  # about how many elements a walker's task takes between checkpoints


cdef int threads_for(double nanoseconds) noexcept
cdef int run(
    Work work, const void* job, int64_t tasks, double nanoseconds, int64_t scratch_bytes
) except -1
cdef int run_phases(Work work, const void* job, int64_t tasks, char* scratch) except -1
cdef void run_phase(Work work, const void* job, int tasks, int64_t nanoseconds) noexcept
cdef void checkpoint() noexcept nogil


cdef inline int64_t ceil_divide(int64_t a, int64_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline int64_t round_up(int64_t a, int64_t multiple) noexcept nogil:
    return ceil_divide(a, multiple) * multiple


cdef inline int64_t share(int64_t total, int64_t part, int64_t parts) noexcept nogil:
    """Where one of `parts` nearly equal shares of `total` begins."""
    return total // parts * part + total % parts * part // parts
