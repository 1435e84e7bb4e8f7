"""Holds generated machine code, in memory that is never writable and executable at once."""

cimport cython
from libc.errno cimport errno
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from posix.mman cimport (
    MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE, mmap, mprotect,
    munmap,
)

import os

# codegen/assembler.py describes the arguments.
ctypedef void (*Generated)(char** table, int64_t rows, int64_t nbytes, char* scratch) noexcept nogil


cdef extern from *:
    """
    #if defined(__aarch64__) && !defined(__AARCH64EB__)
    #define kHasNeon true
    #else
    #define kHasNeon false
    #endif
    """
    const bint kHasNeon
    void clear_instruction_cache "__builtin___clear_cache"(char*, char*)

cdef enum:
    SCALAR_SLOTS = 2048  # for the spills of a scalar program

# As in codegen/lowering.py, which is loaded only when code is wanted.
GENERATED_FUNCTORS = frozenset(
    "abs add add_scaled ceil clip copy copysign cube distance divide equal floor fma greater "
    "greater_equal half_power leaky_relu less less_equal maximum minimum multiply multiply_twice "
    "negative not_equal reciprocal relu round sat01 sign sqrt square subtract subtract_scaled "
    "trunc where".split()
)


@cython.final
@cython.internal
@cython.auto_pickle(False)
cdef class Code:
    """Raises OSError if the system refuses executable memory."""

    cdef char* start
    cdef size_t size

    def __cinit__(self, bytes code not None):
        self.size = len(code)
        cdef void* start = mmap(
            NULL, self.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0
        )
        if start == MAP_FAILED:
            raise OSError(errno, "cannot map memory for code")
        self.start = <char*>memcpy(start, <const char*>code, self.size)
        if mprotect(start, self.size, PROT_READ | PROT_EXEC):
            raise OSError(errno, "cannot make memory executable")
        clear_instruction_cache(self.start, self.start + self.size)

    def __dealloc__(self):
        if self.start:
            munmap(self.start, self.size)


cdef object choose_code_target():
    target = "neon" if kHasNeon else INSTRUCTION_SET
    if target == "baseline" or os.environ.get("TENSORX_CODEGEN") == "0":
        return None
    try:
        Code(bytes(4))
    except OSError:
        return None
    return target


CODE_TARGET = choose_code_target()


@cython.final
@cython.auto_pickle(False)
cdef class ScalarPass(Pass):
    cdef Code code
    cdef Generated kernel

    def __cinit__(self, object program):
        from tensorx._backends.cpu.codegen.scalar_kernel import write_scalar_kernel
        from tensorx._runtime.chain import Unfusable

        code, spill_bytes = write_scalar_kernel(program, CODE_TARGET)
        if spill_bytes > SCALAR_SLOTS * sizeof(double):
            raise Unfusable
        self.code = Code(code)
        self.kernel = <Generated>self.code.start

    cdef int run(self, char** operands) except -1:
        cdef double spills[SCALAR_SLOTS]
        self.kernel(operands, 0, 0, <char*>&spills[0])
        return 0
