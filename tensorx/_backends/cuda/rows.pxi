"""Chooses how many lanes take a row, and whether they hold it in registers."""

from libc.stdint cimport int64_t


cdef extern from "_backends/cuda/packing.h" namespace "tx":
    cdef struct RowJob:
        FusedJob fused
        int64_t lane_bits


cdef extern from "_backends/cuda/row_roles.h" namespace "tx":
    const char* row_roles(const char* name)
    enum:
        kRows, kRowLength, kRowsPerTask

cdef enum:
    HELD_BYTES = 128  # in each lane, once they are widened
    MAX_HOLDING_LANES = 512
    SMALL_BLOCK = 128  # for teams within a warp


cdef bint are_rows_packed(const FusedJob* job, bytes roles, int size) noexcept:
    cdef int64_t low_bits = job.sizes[kRowLength] * size
    cdef int i
    for i in range(len(roles)):
        if roles[i] != ord("-"):
            low_bits |= <int64_t>job.at[i].data | job.at[i].strides[0]
    return low_bits % 16 == 0


cdef int run_rows(Launcher launcher, bytes name, int dtype, const FusedJob* job) except -1:
    cdef bytes roles = row_roles(name)
    cdef int size = itemsize(dtype), reread = roles.count(b"h")
    cdef int64_t length = job.sizes[kRowLength]
    cdef int width = 16 // size if are_rows_packed(job, roles, size) else 1
    cdef int rounds = HELD_BYTES // (max(reread, 1) * max(size, 4) * width)
    rounds = min(rounds, 8 if width == 1 and size < 8 else 4)
    cdef int most = MAX_HOLDING_LANES
    cdef bint held = reread and length <= most * rounds * width
    if not held:
        width, rounds = 16 // size, 4 if len(roles.replace(b"-", b"")) <= 2 else 2
        # Long rows get the largest blocks, so that few are in the cache at a time.
        most = 256 if not reread else 512 if size == 8 or b"a" in roles else 1024
    cdef RowJob rows
    rows.fused = job[0]
    rows.lane_bits = bits_to_count(min(ceil_divide(length, rounds * width), most))
    # A team reads whole sectors of 32 bytes, if the row has so many.
    rows.lane_bits = max(rows.lane_bits, bits_to_count(min(length * size, 32) // (width * size)))
    cdef int lanes = 1 << rows.lane_bits
    cdef int threads = lanes if lanes > 32 else SMALL_BLOCK
    cdef int64_t tasks = ceil_divide(job.sizes[kRows], job.sizes[kRowsPerTask])
    return without_walks(
        launcher, ("Rows", name, cuda_type(dtype), width, rounds, held, most), &rows,
        sizeof(RowJob), ceil_divide(tasks, threads // lanes), threads,
    )
