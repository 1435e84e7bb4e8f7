"""Measures what this machine can do at best, for benchmarks to be held against."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from time import perf_counter

cdef enum:
    SPIN_ROUNDS = 200_000

cdef enum Traffic:
    READ, CACHED_COPY, STREAMED_COPY

cdef double LONG = 1e9  # nanoseconds that deserve every thread


cdef double best_seconds(Work work, const void* job, int threads, double budget) except -1:
    cdef double best = 1e9, deadline = perf_counter() + budget, started
    cdef int runs = 0
    while runs < 3 or perf_counter() < deadline:
        started = perf_counter()
        run_job(work, job, threads, LONG, 0)
        best, runs = min(best, perf_counter() - started), runs + 1
    return best


cdef void spin(const void* kernel, int64_t begin, int64_t end, char* _scratch) noexcept nogil:
    (<const ProductKernel*>kernel).spin(SPIN_ROUNDS * (end - begin))


def peak_flops(dtype):
    """Return the operations a second of multiply-adds on registers, on all threads."""
    cdef const ProductKernel* kernel = product_kernel(
        kernel_id("sum_product"), parse_dtype(dtype, "peak_flops")
    )
    cdef int threads = threads_for(LONG)
    return threads * SPIN_ROUNDS * kernel.spin(1) / best_seconds(spin, kernel, threads, 0.03)


cdef struct Passes:
    char* data
    int64_t share, repeats
    Traffic traffic


cdef void move(const void* given, int64_t begin, int64_t end, char* _scratch) noexcept nogil:
    cdef const Passes* job = <const Passes*>given
    cdef int64_t part, _repeat, half = job.share // 2
    cdef Tile tiles[2]
    cdef const MapKernel* copy = loops.find_cast(UINT8, UINT8)
    for part in range(begin, end):
        tiles[1] = Tile(job.data + part * job.share, 0, 1)
        tiles[0] = Tile(tiles[1].data + half, 0, 1)
        for _repeat in range(job.repeats):
            if job.traffic == READ:
                loops.read(tiles[1].data, job.share)
            else:
                loops.map(copy, tiles, 1, half, job.traffic == STREAMED_COPY)
    loops.fence()


def peak_bandwidth(int64_t nbytes):
    """Return the best bytes a second of reading or copying within `nbytes`, on all threads."""
    cdef int threads = threads_for(LONG)
    cdef Passes job
    cdef double seconds = 1e9
    job.share = max(nbytes // threads & -512, 4096)
    job.repeats = max(1, (1 << 23) // job.share)
    job.data = allocate_block(job.share * threads)
    try:
        memset(job.data, 1, job.share * threads)
        for traffic in (READ, CACHED_COPY, STREAMED_COPY):
            job.traffic = traffic
            seconds = min(seconds, best_seconds(move, &job, threads, 0.007))
    finally:
        release_block(job.data, job.share * threads)
    return job.share * threads * job.repeats / seconds
