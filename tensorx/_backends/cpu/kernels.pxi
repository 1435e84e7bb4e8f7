"""Chooses the instruction set at import, and finds its kernels."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

import os


cdef extern from "_backends/cpu/loops/loops.h" nogil:
    cdef struct Tile:
        char* data
        int64_t row, column

    cdef struct MapKernel:
        const char* name
        uint8_t dtype, arity, effort
        uint8_t dtypes[4]
        uint8_t itemsizes[4]
        void (*rows)(const Tile*, int64_t, int64_t) noexcept nogil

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
        bint accumulate, streams_b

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

    const int64_t WORKSPACE_BYTES "kWorkspaceBytes"

    cdef struct SortJob:
        char* values
        char* indices
        const char* source
        int64_t length, kept
        bint descending
        int64_t candidates
        char* workspaces
        char* words

    cdef struct SortKernel:
        void (*sort)(const SortJob*, int) noexcept nogil
        int short_line
        void (*sort_short)(const SortJob*, int64_t) noexcept nogil
        void (*search)(char*, const char*, int64_t, const char*, int64_t, bint) noexcept nogil

    cdef struct IndexJob:
        Tile indexed, direct, index
        int64_t rows, columns, size, step

    ctypedef bint (*IndexLoop)(const IndexJob*) noexcept nogil

    cdef struct CompactJob:
        char* out
        const char* mask
        const char* source
        int64_t begin, end, room
        int itemsize

    cdef struct FusedPlan:
        int64_t tasks, scratch_bytes
        double nanoseconds
        bint phased

    cdef struct FusedKernel:
        FusedPlan (*plan)(const void*) noexcept nogil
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
        const SortKernel* (*find_sort)(int) noexcept nogil
        IndexLoop (*find_gather)(int) noexcept nogil
        IndexLoop (*find_scatter)(const char*, int) noexcept nogil
        int64_t (*count_true)(const char*, int64_t) noexcept nogil
        void (*compact)(const CompactJob*) noexcept nogil
        const FusedKernel* (*find_fused)(const char*, int) noexcept nogil
        const ProductKernel* (*find_widening_product)(const char*, int) noexcept nogil
        const PairKernel* (*find_pairs)() noexcept nogil


cdef extern from "_backends/cpu/loops/loops.h":
    const Loops* loops_for(const char* instruction_set)


cdef extern from "_backends/cpu/loops/poll.h":
    void (*poll_hook)() noexcept nogil


cdef extern from *:
    const char* compiler_version "__VERSION__"

cdef enum Family:
    MAPS, REDUCERS, SCANNERS, PRODUCTS, FUSED, FAMILY_COUNT

KNOWN_SETS = ("baseline", "avx2", "avx512")
INSTRUCTION_SETS = tuple([name for name in KNOWN_SETS if loops_for(name.encode())])
COMPILER = compiler_version.decode()


def choose_instruction_set(cap):
    if cap not in KNOWN_SETS:
        raise ValueError(f"TENSORX_ISA must be one of {', '.join(KNOWN_SETS)}, not {cap!r}")
    if not INSTRUCTION_SETS:
        raise ImportError("tensorx needs SSE4.2, which this processor lacks")
    return INSTRUCTION_SETS[min(KNOWN_SETS.index(cap), len(INSTRUCTION_SETS) - 1)]


INSTRUCTION_SET = choose_instruction_set(os.environ.get("TENSORX_ISA") or "avx512")
cdef const Loops* loops = loops_for(INSTRUCTION_SET.encode())
cdef const void* found[FAMILY_COUNT][MAX_KERNELS][DTYPE_COUNT]
poll_hook = poll_interrupts


cdef const MapKernel* cast_between(int to, int source) noexcept nogil:
    """The cast, or null if the bits stay as they are."""
    if to == source:
        return NULL
    if category(to) == INTEGER and category(source) == INTEGER and itemsize(to) == itemsize(source):
        return NULL
    return loops.find_cast(to, source)


cdef int wider(int dtype) noexcept:
    """The next dtype to compute in when there is no kernel for this one."""
    if dtype == BOOL:
        return UINT8
    if category(dtype) == INTEGER and itemsize(dtype) < 8:
        return (INT32 if is_signed(dtype) else UINT32) + (itemsize(dtype) == 4)
    if dtype == INT64 or dtype == UINT64 or dtype == FLOAT32:
        return FLOAT64
    if dtype == FLOAT64 or dtype == COMPLEX128:
        return NO_DTYPE
    return COMPLEX128 if dtype == COMPLEX64 else FLOAT32


cdef const void* search(Family family, int identifier, int dtype) except NULL:
    cdef bytes name = kernel_name(identifier)
    cdef const void* kernel = NULL
    cdef int candidate = dtype
    while not kernel:
        if candidate == NO_DTYPE:
            raise TypeError(f"{name.decode()}: there is no kernel for {dtype_of(dtype)}")
        if family == MAPS:
            kernel = loops.find_map(name, candidate)
        elif family == REDUCERS:
            kernel = loops.find_reduce(name, candidate)
        elif family == SCANNERS:
            kernel = loops.find_scan(name, candidate)
        else:
            kernel = loops.find_product(name, candidate)
        candidate = wider(candidate)
    found[<int>family][identifier][dtype] = kernel
    return kernel


cdef inline const void* find(Family family, int identifier, int dtype) except NULL:
    cdef const void* kernel = found[<int>family][identifier][dtype]
    return kernel if kernel else search(family, identifier, dtype)


cdef const MapKernel* map_kernel(int functor, int dtype) except NULL:
    return <const MapKernel*>find(MAPS, functor, dtype)


cdef const ReduceKernel* reduce_kernel(int reducer, int dtype) except NULL:
    return <const ReduceKernel*>find(REDUCERS, reducer, dtype)


cdef const ScanKernel* scan_kernel(int scanner, int dtype) except NULL:
    return <const ScanKernel*>find(SCANNERS, scanner, dtype)


cdef const ProductKernel* product_kernel(int semiring, int dtype) except NULL:
    """Complex products run on real kernels, and integers wrap alike in any unsigned type."""
    if category(dtype) == INTEGER:
        dtype = max(<int>UINT16, dtype + (UINT8 - INT8) * is_signed(dtype))
    return <const ProductKernel*>find(PRODUCTS, semiring, real_part(dtype))


cdef const FusedKernel* fused_kernel(int kernel, int dtype) except? NULL:
    """Null unless there is one for exactly that dtype."""
    if not found[<int>FUSED][kernel][dtype]:
        found[<int>FUSED][kernel][dtype] = loops.find_fused(kernel_name(kernel), dtype)
    return <const FusedKernel*>found[<int>FUSED][kernel][dtype]
