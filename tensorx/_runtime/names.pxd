from .array cimport Array

cdef tuple parse_names(object names, int ndim, str operation)
cpdef Array renamed(Array array, tuple names)


cdef inline bint is_named(object value) noexcept:
    return isinstance(value, Array) and (<Array>value).labels is not None
