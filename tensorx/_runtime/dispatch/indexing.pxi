"""x[key] and x[key] = value."""

from libc.stdint cimport int64_t

cdef Elementwise CHOOSE_BY_MASK = Elementwise("assignment", "chooses", functor="where")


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
    if is_whole_mask(items, whole) and not is_batched(storage):
        return compact(<Array>items[0], whole, storage, "index")
    return take(&taking, storage, resolve(&taking, whole, items), "index")


cdef Array own_index(Taking* taking, const View* whole, Storage storage, object key):
    """Describe a view that a gradient can be added to, and return an index that nobody else has."""
    cdef View view
    if not picks_rows(taking, whole, key):
        key = resolve(taking, whole, read_key(key, storage.device))
    elif (<Array>key).storage.device is not storage.device:
        read_key(key, storage.device)  # which refuses it
    if overlapping_axis(&taking.view) >= 0:
        return offsets_in(taking, <Array>key)
    return wrap(&view, copy_to_new(&view, get_view(<Array>key, &view), INT64, "index"))


cdef Array get_recorded(const View* whole, Storage storage, object key):
    cdef Taking taking
    cdef Array index = own_index(&taking, whole, storage, key)
    cdef Array result = take(&taking, storage, index, "index")
    return recorded(take_p, result, wrap(&taking.view, storage), index, taking.axis, "index")


cdef int set_recorded(const View* whole, Storage storage, object key, object value) except -1:
    cdef Taking taking
    cdef View source, picked, given, indices
    check_changeable(storage, "assignment")
    if overlapping_axis(whole) >= 0:
        raise RuntimeError("assignment: cannot differentiate a write to an overlapping view")
    cdef Array index = own_index(&taking, whole, storage, key)
    get_view(index, &given)
    spread(&picked, &indices, &taking, &given, "assignment")
    held = read_value(&source, value, &picked, storage.device, "assignment")
    broadcast_into(&source, &picked, "assignment")
    if not taking.in_range:
        check_range(index, taking.view.shape[taking.axis], taking.named_axis, "assignment")
    cdef list shape = list(shape_of(&taking.view))
    cdef int64_t count = size_of(&given)
    shape[taking.axis] = count
    index = index.reshape((count, *[1] * (taking.view.ndim - 1 - taking.axis))).broadcast_to(shape)
    values = wrap(&source, held, True).reshape(shape)
    wrap(&taking.view, storage).scatter_(taking.axis, index, values)
    return 0


cdef inline bint has_ellipsis(object key) noexcept:
    if isinstance(key, tuple):
        for item in <tuple>key:
            if item is Ellipsis:
                return True
    return key is Ellipsis


cdef bint has_names(object key) noexcept:
    if isinstance(key, tuple):
        for item in <tuple>key:
            if is_named(item):
                return True
    return is_named(key)


cdef inline bint may_pick_few(object key) noexcept:
    return type(key) is not int and type(key) is not slice


cdef Array get_item(Array array, object key):
    """None if the key holds a tensor with names, which basic keys need not be searched for."""
    cdef View part
    if has_axes(key) or not select_basic(&part, array, key):
        few = get_few(array, key) if may_pick_few(key) else None
        return get_part(array, key) if few is None else few
    if part.ndim:
        return basic_view(array, &part, tensor_class)
    cdef Array scalar = new_scalar(array.code, ELEMENT)
    copy_element(scalar.data, part.data, array.code)
    return scalar


cdef bint is_basic_for_one_example(object key) except -1:
    for item in key if isinstance(key, tuple) else (key,):
        if is_array(item):
            if not isinstance(item, Array) or (<Array>item).rank or (<Array>item).code == BOOL:
                return False
    return True


cdef Array get_part(Array array, object key):
    cdef View whole, part
    cdef Storage storage = get_view(array, &whole)
    cdef bint readonly = array.readonly
    cdef Array result
    if type(key) is not int and is_advanced(key):
        if has_names(key):
            return None
        key = plain(key)
        if is_tracked(array):
            result = get_recorded(&whole, storage, key)
        else:
            result = get_advanced(&whole, storage, key)
        if (is_batched(result.storage) or is_tracing()) and is_basic_for_one_example(key):
            result.storage.holds, result.readonly = ELEMENT, True  # a write would not reach x
            if result.rank and is_tracing():
                own_capture().note_pick(result, array)
        return result
    select(&part, &whole, key)
    if part.ndim == 0 and not has_ellipsis(key) and not is_scalar(array):
        storage = tracked_copy(&part, storage, part.dtype, "index")
        storage.holds = ELEMENT
    elif part.ndim and is_scalar(array):  # a write must not reach the value
        storage, readonly = tracked_copy(&part, storage, part.dtype, "index"), False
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
            CHOOSE_BY_MASK.ternary(items[0], value.reshape(()), target, target)
            return 0
    return put(&taking, storage, resolve(&taking, whole, items), value, "assignment")


cdef int set_item(Array array, object key, object value) except -1:
    cdef View views[2]
    if array.readonly or not select_basic(views, array, key):
        if may_pick_few(key) and set_few(array, key, value):
            return 0
        return set_part(array, key, value)
    storage = array.storage  # held, since the tensor may be rebound before the write
    if views[0].ndim:
        return 0 if is_that_view(views, value) else write(views, storage, value, "assignment")
    if open_levels.open_blocks:
        check_own_write(storage, "assignment")
    protect_saved(block_of(storage))
    if not store_element(views[0].data, views[0].dtype, value):
        return set_part(array, key, value)
    return note_write(storage, "assignment")


cdef bint set_by_unknown_mask(Array array, const View* whole, object key, object value) except -1:
    """Write one value through a mask that is batched or traced, and so cannot be counted."""
    cdef View source
    if not isinstance(key, Array) or (<Array>key).code != BOOL:
        return False
    if not (is_batched((<Array>key).storage) or is_traced((<Array>key).storage)):
        return False
    if key.shape != array.shape[:key.ndim]:
        return False
    value = wrap(&source, read_value(&source, value, whole, array.storage.device, "assignment"))
    if size_of(&source) == 1:
        mask = key.reshape(key.shape + (1,) * (whole.ndim - key.ndim))
        array.masked_fill_(mask, value.reshape(()))
    return size_of(&source) == 1


cdef int set_part(Array array, object key, object value) except -1:
    cdef View views[2]
    check_writable(array, "assignment")
    if is_tracing():
        own_capture().unstored.pop(id(value), None)
    cdef Storage storage = get_view(array, &views[1])
    if type(key) is not int and is_advanced(key):
        key, value = plain(key), plain(value)
        if (levels_made or capturing) and set_by_unknown_mask(array, &views[1], key, value):
            return 0
        if is_tracked(array) or is_tracked(value) and category(array.code) >= FLOATING:
            return set_recorded(&views[1], storage, key, value)
        return set_advanced(&views[1], storage, key, value)
    select(&views[0], &views[1], key)
    return write(views, storage, value, "assignment")


def flat_view(Array x not None, Array positions not None, str operation):
    """Return a vector on the memory of x, and where in that these row-major positions lie.

    Nothing of x is copied, whatever its strides.
    """
    cdef Taking taking
    cdef View whole, flat
    cdef Storage storage = get_view(x, &whole)
    flat.dtype, flat.ndim, flat.shape[0] = whole.dtype, 1, size_of(&whole)
    if find_strides(&flat, &whole):
        return wrap(&flat, storage, x.readonly), positions
    check_range(positions, flat.shape[0], 0, operation)
    places = coordinates((positions % flat.shape[0]).reshape(positions.size), shape_of(&whole))
    index = resolve(&taking, &whole, places)
    return wrap(&taking.view, storage, x.readonly), index.reshape(positions.shape)
