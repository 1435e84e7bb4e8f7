from libc.stdint cimport int64_t

from .._runtime.backend cimport Reduction
from .._runtime.layout cimport View
from .launch cimport Launcher


cdef extern from "_cuda/packing.h" namespace "tx":
    const int STATE_BYTES "tx::kMostStateBytes"

    cdef struct Teams:
        int lane_bits
        int across


cdef Teams teams_for(int64_t adjacent, int64_t lines, int64_t shares, int size) noexcept
cdef int64_t count_blocks(int64_t lines, Teams teams) noexcept
cdef int count_stretches(int64_t blocks, int64_t shares, Teams teams) noexcept
cdef int run_reduce(
    Launcher launcher, const Reduction* reduction, const View* views, int count
) except -1
cdef int run_scan(Launcher launcher, int scanner, const View* views, int axis) except -1
