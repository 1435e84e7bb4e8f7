"""Chooses the instruction set at import, and finds its kernels."""

import os

from .._runtime.backend cimport MAX_KERNELS, kernel_name
from .._runtime.dtypes cimport (
    BOOL, COMPLEX64, COMPLEX128, DTYPE_COUNT, FLOAT32, FLOAT64, INT8, INT32, INT64, INTEGER,
    NO_DTYPE, UINT8, UINT16, UINT32, UINT64, category, dtype_of, is_signed, itemsize, real_part,
)
from .threads cimport checkpoint


cdef extern from "_cpu/loops/loops.h":
    const Loops* loops_for(const char* instruction_set)


cdef extern from "_cpu/loops/checkpoint.h":
    void (*checkpoint_hook)() noexcept nogil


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
checkpoint_hook = checkpoint


cdef const Loops* chosen_loops() noexcept nogil:
    return loops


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
