"""Shares sorts and searches among the threads: by rows, or all of them on each long row."""

from libc.math cimport log2
from libc.stdint cimport int64_t

cdef enum:
    MIN_SHARE = 1 << 14  # of one row, for a thread
    MAX_SHARE_BITS = 31  # a thread counts its share in 32 bits
    SEARCHES_AT_ONCE = 240


cdef struct Rows:
    const SortKernel* kernel
    SortJob first
    int parts, itemsize


cdef struct Searches:
    const SortKernel* kernel
    const View* views
    bint right


cdef inline SortJob job_at(const Rows* rows, int64_t row) noexcept nogil:
    cdef SortJob job = rows.first
    job.source += row * job.length * rows.itemsize
    if job.values:
        job.values += row * job.kept * rows.itemsize
    if job.indices:
        job.indices += row * job.kept * sizeof(int64_t)
    return job


cdef void sort_short_rows(const void* given, int64_t begin, int64_t end, char* _) noexcept nogil:
    cdef const Rows* rows = <const Rows*>given
    cdef SortJob job = job_at(rows, begin)
    rows.kernel.sort_short(&job, end - begin)


cdef void sort_rows(const void* given, int64_t begin, int64_t end, char* scratch) noexcept nogil:
    cdef const Rows* rows = <const Rows*>given
    cdef SortJob job
    cdef int64_t row
    for row in range(begin, end):
        job = job_at(rows, row)
        job.workspaces, job.words = scratch, scratch + rows.parts * WORKSPACE_BYTES
        rows.kernel.sort(&job, rows.parts)


cdef int64_t scratch_bytes(const SortJob* job, int parts) noexcept:
    cdef int64_t words = 2 * job.candidates * parts or job.length << (job.kept < job.length)
    return parts * WORKSPACE_BYTES + words * sizeof(int64_t)


cdef int run_sort(const Sorting* sorting) except -1:
    cdef int64_t length = sorting.length, candidates = max(4 * sorting.kept, 256)
    cdef Rows rows
    rows.kernel, rows.itemsize = loops.find_sort(sorting.dtype), itemsize(sorting.dtype)
    rows.first = SortJob(
        sorting.values, sorting.indices, sorting.source, length, sorting.kept, sorting.descending,
        candidates if 2 * candidates <= length else 0, NULL, NULL,
    )
    if length <= min(<int64_t>rows.kernel.short_line, 4 * sorting.rows):
        return run_job(sort_short_rows, &rows, sorting.rows, 2.0 * length * sorting.rows, 0)
    cdef double each = 0.2 * length + 10 * candidates if rows.first.candidates else 2 * length + 20
    rows.parts = min(threads_for(each), length // max(<int64_t>MIN_SHARE, rows.first.candidates))
    if sorting.rows >= 4 * rows.parts or sorting.rows % max(rows.parts, 1) == 0:
        rows.parts = 1
    rows.parts = max(rows.parts, (length >> MAX_SHARE_BITS) + 1)
    cdef int64_t nbytes = scratch_bytes(&rows.first, rows.parts)
    if rows.parts == 1:
        return run_job(sort_rows, &rows, sorting.rows, each * sorting.rows, nbytes)
    return run_phases(sort_rows, &rows, sorting.rows, nbytes)


cdef void search_block(
    const void* given, int64_t begin, int64_t end, char* _scratch
) noexcept nogil:
    cdef const Searches* job = <const Searches*>given
    cdef const View* views = job.views
    begin, end = begin * SEARCHES_AT_ONCE, min(end * SEARCHES_AT_ONCE, views[0].shape[0])
    job.kernel.search(
        views[0].data + begin * sizeof(int64_t), views[1].data, views[1].shape[0],
        views[2].data + begin * itemsize(views[2].dtype), end - begin, job.right,
    )


cdef int run_search(const View* views, bint right) except -1:
    cdef Searches job = Searches(loops.find_sort(views[1].dtype), views, right)
    cdef int64_t count = views[0].shape[0]
    cdef double nanoseconds = count * (1 + log2(views[1].shape[0]))
    return run_job(search_block, &job, (count - 1) // SEARCHES_AT_ONCE + 1, nanoseconds, 0)
