from libc.stdint cimport int64_t

from .._runtime.layout cimport View
from .._runtime.plan cimport Plan


cdef extern from "_cuda/packing.h" namespace "tx" nogil:
    const int THREADS "tx::kThreads"
    const int TILE "tx::kTile"
    int64_t count_bundles(const Plan& plan, int width)


cdef struct Launch:
    const void* job
    int job_bytes
    const Plan* plans
    int walks
    int width  # of a bundle in the last walk
    int64_t blocks, layers  # the grid's x and y


cdef class Launcher:
    cdef readonly object driver
    cdef readonly int index
    cdef readonly int architecture
    cdef readonly bint has_bfloat16
    cdef public bint force_wide
    cdef dict kernels

    cdef int launch(
        self, tuple template, const Launch* launch, int threads=*, int shared_bytes=*
    ) except -1
    cdef object scratch(self, int64_t nbytes, char** data)
    cdef object dense(self, View* view)


cdef str cuda_type(int dtype)
cdef str moved_type(int dtype)
cdef int without_walks(
    Launcher launcher, tuple template, const void* job, int job_bytes, int64_t blocks,
    int threads=*, int shared_bytes=*,
) except -1
cdef int packed_operands(const View* views, const Plan* plans, int walks, int width) noexcept


cdef inline int64_t ceil_divide(int64_t a, int64_t b) noexcept:
    return (a + b - 1) // b


cdef inline int bits_to_count(int64_t count) noexcept:
    """The least n with 2 ** n >= count."""
    cdef int bits = 0
    while (<int64_t>1) << bits < count:
        bits += 1
    return bits
