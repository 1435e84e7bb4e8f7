from libc.stdint cimport int64_t, uint8_t, uint64_t

from .._runtime.backend cimport FusedJob, ReduceOptions


cdef extern from "_cpu/loops/loops.h" nogil:
    cdef struct Tile:
        char* data
        int64_t row, column

    cdef struct MapKernel:
        const char* name
        uint8_t dtype, arity, effort
        uint8_t dtypes[4]
        uint8_t itemsizes[4]

    ctypedef void (*Absorb "ReduceKernel::Absorb")(
        char*, Tile, int64_t, int64_t, int64_t, int64_t, const ReduceOptions*
    ) noexcept nogil

    cdef struct ReduceKernel:
        uint8_t dtype, result_dtype, state_size, effort
        bint positional
        void (*start)(char*, int64_t, const ReduceOptions*) noexcept nogil
        Absorb absorb_rows
        Absorb absorb_columns
        void (*merge)(char*, const char*, int64_t, const ReduceOptions*) noexcept nogil
        void (*finish)(char*, const char*, int64_t, const ReduceOptions*) noexcept nogil

    cdef struct ScanKernel:
        uint8_t dtype, state_size
        bint follows_lines
        void (*start)(char*, int64_t) noexcept nogil
        void (*sweep)(char*, Tile, Tile, int64_t, int64_t) noexcept nogil
        void (*sweep_strided)(char*, Tile, Tile, int64_t, int64_t) noexcept nogil
        void (*carry)(char*, int64_t, char*) noexcept nogil

    cdef struct ProductJob:
        Tile a, b, c
        int64_t m, n, k, b_panel, batch, a_batch, b_batch, c_batch
        bint accumulate

    cdef struct ProductKernel:
        const char* name
        uint8_t dtype
        int panel_width
        void (*multiply)(const ProductJob*) noexcept nogil
        void (*dot)(const ProductJob*) noexcept nogil
        void (*combine)(char*, const char*, int64_t) noexcept nogil
        double (*spin)(int64_t) noexcept nogil

    cdef struct PairKernel:
        bint (*pack_a)(Tile, Tile, int64_t, int64_t) noexcept nogil
        bint (*pack_b)(char*, Tile, int64_t, int64_t, int64_t) noexcept nogil
        void (*multiply)(const ProductJob*) noexcept nogil

    cdef struct SortTeam:
        int parts
        void (*run)(
            void (*)(const void*, int64_t, int64_t, char*) noexcept nogil, const void*, int, int64_t
        ) noexcept

    const int64_t WORKBENCH_BYTES "kWorkbenchBytes"

    cdef struct SortJob:
        char* values
        char* indices
        const char* source
        int64_t length, kept
        bint descending
        int64_t candidates
        char* benches
        char* words

    cdef struct OrderKernel:
        void (*sort)(const SortJob*, SortTeam) noexcept nogil
        int short_line
        void (*sort_short)(const SortJob*, int64_t) noexcept nogil
        void (*search)(char*, const char*, int64_t, const char*, int64_t, bint) noexcept nogil

    cdef struct PickJob:
        Tile indexed, direct, index
        int64_t rows, columns, size, step

    ctypedef bint (*PickLoop)(const PickJob*) noexcept nogil

    cdef struct CompactJob:
        char* out
        const char* mask
        const char* source
        int64_t begin, end, room
        int itemsize

    cdef struct FusedPlan:
        int64_t tasks, scratch_bytes
        double nanoseconds

    cdef struct FusedKernel:
        FusedPlan (*plan)(const FusedJob*) noexcept nogil
        void (*work)(const void*, int64_t, int64_t, char*) noexcept nogil

    cdef struct Loops:
        const MapKernel* (*find_map)(const char*, int) noexcept nogil
        const MapKernel* (*find_cast)(int, int) noexcept nogil
        const ReduceKernel* (*find_reduce)(const char*, int) noexcept nogil
        const ScanKernel* (*find_scan)(const char*, int) noexcept nogil
        const ProductKernel* (*find_product)(const char*, int) noexcept nogil
        void (*map)(const MapKernel*, const Tile*, int64_t, int64_t, bint) noexcept nogil
        void (*map_and_fetch)(
            const MapKernel*, const Tile*, int64_t, int64_t, bint, const Tile*
        ) noexcept nogil
        void (*fence)() noexcept nogil
        void (*copy)(Tile, Tile, int64_t, int64_t, int) noexcept nogil
        uint64_t (*read)(const char*, int64_t) noexcept nogil
        const OrderKernel* (*find_order)(int) noexcept nogil
        PickLoop (*find_gather)(int) noexcept nogil
        PickLoop (*find_scatter)(const char*, int) noexcept nogil
        int64_t (*count_true)(const char*, int64_t) noexcept nogil
        void (*compact)(const CompactJob*) noexcept nogil
        const FusedKernel* (*find_fused)(const char*, int) noexcept nogil
        const ProductKernel* (*find_widening_product)(const char*, int) noexcept nogil
        const PairKernel* (*find_pairs)() noexcept nogil


cdef const Loops* chosen_loops() noexcept nogil
cdef const MapKernel* cast_between(int to, int source) noexcept nogil
cdef const MapKernel* map_kernel(int functor, int dtype) except NULL
cdef const ReduceKernel* reduce_kernel(int reducer, int dtype) except NULL
cdef const ScanKernel* scan_kernel(int scanner, int dtype) except NULL
cdef const ProductKernel* product_kernel(int semiring, int dtype) except NULL
cdef const FusedKernel* fused_kernel(int kernel, int dtype) except? NULL
