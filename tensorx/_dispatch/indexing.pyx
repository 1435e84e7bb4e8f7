"""x[key] and x[key] = value."""

from .._runtime.array cimport Storage, look, wrap
from .._runtime.layout cimport View
from .._runtime.views cimport select
from .fill cimport write
from .output cimport check_writable


cdef Array get_item(Array array, object key):
    cdef View whole, part
    cdef Storage storage = look(array, &whole)
    cdef bint readonly = array.readonly
    select(&part, &whole, key)
    return wrap(&part, storage, readonly)


cdef int set_item(Array array, object key, object value) except -1:
    cdef View views[2]
    check_writable(array, "assignment")
    cdef Storage storage = look(array, &views[1])
    select(&views[0], &views[1], key)
    return write(views, storage, value, "assignment")
