"""Reduces many narrow panels of short runs, which would cost more to start and finish than to sum.

A band is several such panels. Each is absorbed as it would be alone, and so has the same bits.
"""

from libc.stdint cimport int64_t

cdef enum:
    BAND_RESULTS = 512
    WIDEST_BANDED = 128


cdef inline bint suits_bands(const ReduceJob* job) noexcept:
    return (
        job.mode == COLUMNS and not job.buffer and not job.kernel.positional
        and job.runs.count <= POLL_RUNS and job.panels.column_axis > 0
        and job.panels.plan.axes[job.panels.column_axis].size <= WIDEST_BANDED
    )


cdef inline int64_t band_pitch(const ReduceJob* job) noexcept nogil:
    """The states that a panel takes, so that the next begins with a vector of its own."""
    return round_up(job.panels.width, LINE // job.from_kernel.kernel_itemsize)


cdef void reduce_bands(const void* given, int64_t begin, int64_t end, char* states) noexcept nogil:
    cdef const ReduceJob* job = <const ReduceJob*>given
    cdef const Axis* down = &job.panels.plan.axes[job.panels.row_axis]
    cdef const Axis* across = &job.panels.plan.axes[job.panels.column_axis]
    cdef const Axis* along = &job.runs.plan.axes[job.runs.column_axis]
    cdef char* results = states + BAND_RESULTS * job.kernel.state_size
    cdef int size = job.from_kernel.kernel_itemsize
    cdef int64_t task, index, row, pitch = band_pitch(job)
    cdef Place band, run
    cdef Tile elements = Tile(NULL, along.strides[INPUT], across.strides[INPUT])
    for task in range(begin, end):
        find_panel(job, task, &band)
        job.kernel.start(states, band.rows * pitch, &job.options)
        for index in range(job.runs.count):
            run = band
            locate(&job.runs, index, &run)
            for row in range(band.rows):
                elements.data = job.data[INPUT] + run.offsets[INPUT] + row * down.strides[INPUT]
                job.kernel.absorb_columns(
                    states + row * pitch * job.kernel.state_size, elements, run.columns,
                    band.columns, 0, 0, &job.options,
                )
        job.kernel.finish(results, states, band.rows * pitch, &job.options)
        transfer(
            Tile(job.data[OUT] + band.offsets[OUT], down.strides[OUT], across.strides[OUT]),
            Tile(results, pitch * size, size), band.rows, band.columns, job.from_kernel.cast,
            job.from_kernel.itemsize, results + BAND_RESULTS * RESULT_BYTES,
        )


cdef int run_bands(ReduceJob* job, int64_t length, double nanoseconds) except -1:
    cdef int across = job.panels.column_axis
    cdef int64_t pitch = band_pitch(job)
    cdef int64_t height = min(BAND_RESULTS // pitch, DIRECT_AREA // (pitch * max(length, 1)))
    cut(&job.panels, across - 1, height, across, job.panels.width)
    cdef int64_t scratch = BAND_RESULTS * (job.kernel.state_size + 2 * RESULT_BYTES)
    return run_job(reduce_bands, job, job.panels.count, nanoseconds, scratch)
