from libc.stdint cimport int64_t, uint64_t


cdef extern from "_backends/scalar/reduce_options.h":
    cdef struct ReduceOptions:
        double divisor
        double power
        int root


cdef extern from "_backends/scalar/fused/fields.h" namespace "tx":
    enum:
        MAX_PARAMS_BYTES "tx::kMaxParamsBytes"

    cdef struct FusedOperand:
        char* data
        long long strides[4]

    cdef struct ParamsBuffer:
        pass

cdef enum:
    COPY = 0  # the kernel that only casts
    MAX_KERNELS = 1024


cdef struct Lookup:
    # What indices count: `size` places, `step` bytes apart. Negative ones count from the end.
    int64_t size, step
    bint in_range  # a promise, so that the verdict of `gather` need not be waited for
    bint distinct  # a promise to `scatter` that no two name the same element


cdef struct Sorting:
    # Rows that lie end to end. Either output may be null.
    char* values
    char* indices
    char* source
    int dtype
    int64_t rows, length, kept
    bint descending


cdef struct Reduction:
    int reducer
    int functor  # applied to the inputs first
    int dtype  # what the inputs are cast to before that
    uint64_t axes
    ReduceOptions options


cdef struct FusedLaunch:
    # Enough to copy and replay a launch without knowing its kernel.
    int kernel, dtype
    int outputs, operands  # `params` starts with so many FusedOperands, the outputs first
    int nbytes
    const void* params  # the kernel's struct, of _backends/scalar/fused/


cdef union Number:
    int64_t whole
    double real


cdef class Pass:
    cdef int run(self, char** operands) except -1


cdef class Backend:
    cdef readonly str name
    cdef readonly frozenset scalar_kernels  # those of a ScalarProgram; None if it takes none

    cdef char* allocate(self, int64_t nbytes, bint zeroed) except NULL
    cdef char* reserve(self, int64_t nbytes) except NULL
    cdef void release(self, char* data, int64_t nbytes) noexcept
    cdef int transfer(self, char* to, const char* source, int64_t nbytes) except -1
    cdef int map(
        self, int functor, int dtype, const View* views, int count, int constants=*
    ) except -1
    cdef int iota(self, const View* out, Number start, Number step, bint whole) except -1
    cdef int reduce(self, const Reduction* reduction, const View* views, int count) except -1
    cdef int scan(self, int scanner, const View* views, int axis) except -1
    cdef int matmul(self, int semiring, int dtype, const View* views) except -1
    cdef int sort(self, const Sorting* sorting) except -1
    cdef int search_sorted(self, const View* views, bint right) except -1
    cdef int gather(self, const View* views, Lookup lookup) except -1
    cdef int scatter(self, int functor, const View* views, int axis, Lookup lookup) except -1
    cdef int compact(self, const View* views, int count) except -1
    cdef bint has_fused(self, int kernel, int dtype) except -1
    cdef int fused(self, const FusedLaunch* launch) except -1
    cdef Pass prepare(self, object chain)


cdef int kernel_id(str name) except -1
cdef bytes kernel_name(int identifier)
cdef bint is_masked_copy(int functor, const View* views) noexcept
