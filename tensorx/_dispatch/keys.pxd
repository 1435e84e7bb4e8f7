from .._runtime.array cimport Array
from .._runtime.device cimport Device
from .._runtime.layout cimport View
from .picking cimport Taking


cdef bint is_advanced(object key) except -1
cdef list read_key(object key, Device device)
cdef bint is_whole_mask(list items, const View* view) except -1
cdef Array resolve(Taking* taking, const View* whole, list items)
cdef Array offsets_in(Taking* taking, Array index)
