cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Block:
    cdef object value
    cdef Setting setting
    cdef int64_t order  # of opening; 0 once it has ended


@cython.final
cdef class Setting:
    cdef object blocks  # a context variable: a tuple of them, the innermost last
    cdef public object outside  # its value outside all blocks
    cdef Py_ssize_t open_blocks  # in all threads; with none, nothing looks further

    cdef Block innermost(self)


cdef bint recording() noexcept
cdef int64_t force_recording(bint on) noexcept
cdef void restore_recording(int64_t before) noexcept


cdef inline object value_of(Setting setting):
    cdef Block block = setting.innermost() if setting.open_blocks else None
    return setting.outside if block is None else block.value
