"""x[key] and x[key] = value."""

from .._runtime.array cimport Storage, allocate, look, wrap
from .._runtime.backend cimport Number
from .._runtime.dtypes cimport FLOATING, INT64, category
from .._runtime.graph cimport is_tracked
from .._runtime.layout cimport View, append_axis, broadcast, copy_view, size_of
from .._runtime.names cimport is_named
from .._runtime.views cimport select
from .elementwise cimport Elementwise
from .fill cimport read_value, write
from .indices cimport compact
from .keys cimport is_advanced, is_whole_mask, read_key, resolve
from .output cimport broadcast_into, check_writable
from .picking cimport Taking, put, recorded, take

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


cdef Array positions_at(const View* whole, Storage beside, object key):
    """The row-major position of each element that an advanced key picks."""
    cdef View view
    cdef Number start, step
    cdef Array total = None
    cdef int axis, _each
    start.whole, step.whole = 0, 1
    if isinstance(key, Array) and is_whole_mask([key], whole) and whole.ndim:
        return compact(<Array>key, NULL, None, "index")
    for axis in range(whole.ndim - 1, -1, -1) if whole.ndim else (-1,):
        view.dtype, view.ndim = INT64, 0
        append_axis(&view, whole.shape[axis] if axis >= 0 else 1, 0)
        storage = allocate(&view, beside.device, "index")
        storage.device.backend.iota(&view, start, step, True)
        step.whole *= view.shape[0]
        view.ndim = axis >= 0
        for _each in range(axis + 1, whole.ndim):
            append_axis(&view, 1, 0)
        broadcast(&view, whole)
        term = get_advanced(&view, storage, key)
        total = term if total is None else total.add_(term)
    return total


cdef Array get_recorded(Array array, const View* whole, Storage storage, object key):
    cdef Taking taking
    cdef Array result = get_advanced(whole, storage, key)
    if picks_rows(&taking, whole, key):
        return recorded("take", result, array, <Array>key, 0, "index")
    return recorded("take flat", result, array, positions_at(whole, storage, key), 0, "index")


cdef int set_recorded(Array array, const View* whole, Storage storage, key, value) except -1:
    cdef View source, picked
    cdef Array positions = positions_at(whole, storage, key)
    look(positions, &picked)
    picked.dtype = whole.dtype
    held = read_value(&source, value, &picked, storage.device, "assignment")
    broadcast_into(&source, &picked, "assignment")
    array.put_(positions, wrap(&source, held, True))
    return 0


cdef bint has_names(object key) noexcept:
    if isinstance(key, tuple):
        for item in <tuple>key:
            if is_named(item):
                return True
    return is_named(key)


cdef Array get_item(Array array, object key):
    """None if the key holds a tensor with names, which basic keys need not be searched for."""
    cdef View whole, part
    cdef Storage storage = look(array, &whole)
    cdef bint readonly = array.readonly
    if type(key) is not int and is_advanced(key):
        if has_names(key):
            return None
        if is_tracked(array):
            return get_recorded(array, &whole, storage, key)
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
        if is_tracked(array) or is_tracked(value) and category(array.code) >= FLOATING:
            return set_recorded(array, &views[1], storage, key, value)
        return set_advanced(&views[1], storage, key, value)
    select(&views[0], &views[1], key)
    return write(views, storage, value, "assignment")
