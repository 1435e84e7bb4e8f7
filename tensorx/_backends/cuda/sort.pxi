"""Chooses the kernels for a sort, a selection or a search."""

from libc.stdint cimport int64_t


cdef extern from "_backends/cuda/packing.h" namespace "tx":
    const int RADIX_TILE "tx::kRadixTile"

    cdef struct SortJob:
        char* values
        long long* indices
        char* source
        long long* positions
        long long* counts
        int64_t rows, length, out_length, kept, tiles
        int bits, descending

    cdef struct SearchJob:
        long long* out
        char* table
        char* wanted
        int64_t size, count, right

cdef enum:
    DIGIT_BITS = 8

cdef int SUM = kernel_id("sum")


cdef int accumulate(Launcher launcher, char* counts, int64_t rows, int64_t length) except -1:
    """Turn rows of int64 into their running totals."""
    cdef View views[2]
    cdef int i
    for i in range(2):
        views[i].data, views[i].dtype, views[i].ndim = counts, INT64, 0
        append_axis(&views[i], rows, length * sizeof(int64_t))
        append_axis(&views[i], length, sizeof(int64_t))
    return run_scan(launcher, SUM, views, 1)


cdef tuple aim(Launcher launcher, SortJob* job, const Sorting* sorting, int64_t out_length):
    """Send a pass to scratch rows of that length, or with 0 to the outputs. Hold the result."""
    cdef int64_t size = job.rows * out_length
    job.out_length = out_length or sorting.kept
    job.values, job.indices = sorting.values, <long long*>sorting.indices
    if not out_length:
        return ()
    values = launcher.scratch(size * itemsize(sorting.dtype), &job.values)
    if not sorting.indices:
        return (values,)
    return values, launcher.scratch(size * sizeof(int64_t), <char**>&job.indices)


cdef inline void advance(SortJob* job) noexcept:
    job.source, job.positions, job.length = job.values, job.indices, job.out_length


cdef int sort_tiles(Launcher launcher, SortJob* job, const Sorting* sorting) except -1:
    """Keep the best of each tile until a row fits one block, and then sort it."""
    cdef int64_t last, blocks
    element, held = cuda_type(sorting.dtype), ()
    while job.length > TILE:
        job.tiles = ceil_divide(job.length, RADIX_TILE)
        last = min(job.kept, job.length - (job.tiles - 1) * RADIX_TILE)
        _source, held = held, aim(launcher, job, sorting, (job.tiles - 1) * job.kept + last)
        blocks = job.rows * job.tiles
        without_walks(launcher, ("SelectTiles", element), job, sizeof(SortJob), blocks)
        advance(job)
    aim(launcher, job, sorting, 0)
    job.bits = bits_to_count(job.length)
    blocks = ceil_divide(job.rows << job.bits, TILE)
    return without_walks(launcher, ("SortTiles", element), job, sizeof(SortJob), blocks)


cdef int sort_digits(
    Launcher launcher, SortJob* job, const Sorting* sorting, int key_bits
) except -1:
    job.tiles = ceil_divide(job.length, RADIX_TILE)
    cdef int64_t counters = job.tiles << DIGIT_BITS, blocks = job.rows * job.tiles
    if job.tiles > 1:
        _counts = launcher.scratch(job.rows * counters * sizeof(int64_t), <char**>&job.counts)
    element, held = cuda_type(sorting.dtype), ()
    while job.bits < key_bits:
        _source = held
        held = aim(launcher, job, sorting, job.length * (job.bits + DIGIT_BITS < key_bits))
        if job.tiles > 1:
            without_walks(launcher, ("SortDigits", element, False), job, sizeof(SortJob), blocks)
            accumulate(launcher, <char*>job.counts, job.rows, counters)
        without_walks(launcher, ("SortDigits", element, True), job, sizeof(SortJob), blocks)
        advance(job)
        job.bits += DIGIT_BITS
    return 0


cdef int run_sort(Launcher launcher, const Sorting* sorting, int key_bits) except -1:
    """The keys may differ only in their last `key_bits`, which is at least 1."""
    cdef SortJob job
    job.source, job.rows, job.length = sorting.source, sorting.rows, sorting.length
    job.kept, job.descending, job.tiles, job.bits = sorting.kept, sorting.descending, 1, 0
    job.positions = job.counts = NULL
    if job.length <= TILE or job.kept <= RADIX_TILE // 4:
        return sort_tiles(launcher, &job, sorting)
    return sort_digits(launcher, &job, sorting, key_bits)


cdef int run_search(Launcher launcher, const View* views, bint right) except -1:
    cdef SearchJob job = SearchJob(
        <long long*>views[0].data, views[1].data, views[2].data, views[1].shape[0],
        views[0].shape[0], right,
    )
    template = ("Search", cuda_type(views[1].dtype))
    return without_walks(launcher, template, &job, sizeof(job), ceil_divide(job.count, THREADS))
