"""Chooses how many lanes take a row, and whether they hold it in registers."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy


cdef extern from "_backends/cuda/packing.h" namespace "tx":
    cdef struct RowShape:
        int64_t rows, length, rows_per_task

    cdef struct RowJob "tx::RowJob<tx::ParamsBuffer>":
        int64_t lane_bits
        ParamsBuffer params


cdef extern from "_backends/cuda/row_roles.h" namespace "tx":
    const char* row_roles(const char* name)

cdef enum:
    HELD_BYTES = 128  # in each lane, once they are widened
    MAX_HOLDING_LANES = 512
    SMALL_BLOCK = 128  # for teams within a warp


cdef bint are_rows_packed(const FusedOperand* operands, bytes roles, int64_t row_bytes) noexcept:
    cdef int64_t low_bits = row_bytes
    cdef int i
    for i in range(len(roles)):
        if roles[i] != ord("-"):
            low_bits |= <int64_t>operands[i].data | operands[i].strides[0]
    return low_bits % 16 == 0


cdef int run_rows(Launcher launcher, bytes name, const FusedLaunch* call) except -1:
    cdef const FusedOperand* operands = <const FusedOperand*>call.params
    cdef const RowShape* shape = <const RowShape*>(operands + call.operands)
    cdef bytes roles = row_roles(name)
    cdef int size = itemsize(call.dtype), reread = roles.count(b"h")
    cdef int64_t length = shape.length
    cdef int width = 16 // size if are_rows_packed(operands, roles, length * size) else 1
    cdef int rounds = HELD_BYTES // (max(reread, 1) * max(size, 4) * width)
    rounds = min(rounds, 8 if width == 1 and size < 8 else 4)
    cdef int max_lanes = MAX_HOLDING_LANES
    cdef bint held = reread and length <= max_lanes * rounds * width
    if not held:
        width, rounds = 16 // size, 4 if len(roles.replace(b"-", b"")) <= 2 else 2
        # Long rows get the largest blocks, so that few are in the cache at a time.
        max_lanes = 256 if not reread else 512 if size == 8 or b"a" in roles else 1024
    cdef RowJob rows
    memcpy(&rows.params, call.params, call.nbytes)
    rows.lane_bits = bits_to_count(min(ceil_divide(length, rounds * width), max_lanes))
    # A team reads whole sectors of 32 bytes, if the row has so many.
    rows.lane_bits = max(rows.lane_bits, bits_to_count(min(length * size, 32) // (width * size)))
    cdef int lanes = 1 << rows.lane_bits
    cdef int threads = lanes if lanes > 32 else SMALL_BLOCK
    cdef int64_t tasks = ceil_divide(shape.rows, shape.rows_per_task)
    return without_walks(
        launcher, ("Rows", name, cuda_type(call.dtype), width, rounds, held, max_lanes), &rows,
        sizeof(rows.lane_bits) + call.nbytes, ceil_divide(tasks, threads // lanes), threads,
    )
