"""x[key] and x[key] = value."""

from .._runtime.array cimport Storage, look, wrap
from .._runtime.dtypes cimport INT64
from .._runtime.layout cimport View, copy_view, size_of
from .._runtime.views cimport select
from .elementwise cimport Elementwise
from .fill cimport read_value, write
from .indices cimport compact
from .keys cimport is_advanced, is_whole_mask, read_key, resolve
from .output cimport check_writable
from .picking cimport Taking, put, take

cdef Elementwise WHERE = Elementwise("assignment", "chooses", functor="where")


cdef inline bint picks_rows(Taking* taking, const View* whole, object key) noexcept:
    """Describe the commonest advanced key, which needs no parsing."""
    if not isinstance(key, Array) or (<Array>key).code != INT64 or whole.ndim == 0:
        return False
    copy_view(&taking.view, whole)
    taking.axis = taking.named_axis = 0
    taking.in_range = taking.distinct = False
    return True


cdef Array get_advanced(const View* whole, Storage storage, object key):
    cdef Taking taking
    if picks_rows(&taking, whole, key):
        return take(&taking, storage, <Array>key, "index")
    cdef list items = read_key(key, storage.device)
    if is_whole_mask(items, whole):
        return compact(<Array>items[0], whole, storage, "index")
    return take(&taking, storage, resolve(&taking, whole, items), "index")


cdef Array get_item(Array array, object key):
    cdef View whole, part
    cdef Storage storage = look(array, &whole)
    cdef bint readonly = array.readonly
    if type(key) is not int and is_advanced(key):
        return get_advanced(&whole, storage, key)
    select(&part, &whole, key)
    return wrap(&part, storage, readonly)


cdef int set_advanced(const View* whole, Storage storage, object key, object value) except -1:
    cdef Taking taking
    cdef View source
    if picks_rows(&taking, whole, key):
        return put(&taking, storage, <Array>key, value, "assignment")
    cdef list items = read_key(key, storage.device)
    if is_whole_mask(items, whole):
        value = wrap(&source, read_value(&source, value, whole, storage.device, "assignment"))
        if size_of(&source) == 1:  # the mask need not be counted
            target = wrap(whole, storage)
            WHERE.ternary(items[0], value.reshape(()), target, target)
            return 0
    return put(&taking, storage, resolve(&taking, whole, items), value, "assignment")


cdef int set_item(Array array, object key, object value) except -1:
    cdef View views[2]
    check_writable(array, "assignment")
    cdef Storage storage = look(array, &views[1])
    if type(key) is not int and is_advanced(key):
        return set_advanced(&views[1], storage, key, value)
    select(&views[0], &views[1], key)
    return write(views, storage, value, "assignment")
