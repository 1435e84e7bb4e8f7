from .array cimport Array


cdef Array to_array(object data, int dtype, object copy, str operation)
cdef bint is_operand(object value) noexcept


cdef inline Array operand(object value, str operation):
    """A tensor as it is, and other data as `asarray` reads it."""
    return <Array>value if isinstance(value, Array) else to_array(value, -1, None, operation)
