"""The names of a tensor's axes. Nothing below the public functions sees them."""


cdef tuple parse_names(object names, int ndim, str operation):
    """None if no axis has a name."""
    if names is None:
        return None
    if isinstance(names, str):
        names = (names,)
    if not isinstance(names, (tuple, list)):
        raise TypeError(f"{operation}: names must be a tuple, not {type(names).__name__}")
    if len(names) != ndim:
        raise ValueError(f"{operation}: {len(names)} names do not fit {ndim} dimensions")
    if ndim > MAX_RANK:
        raise ValueError(f"{operation}: a tensor has at most {MAX_RANK} dimensions")
    cdef list given = [name for name in names if name is not None]
    for name in given:
        if not isinstance(name, str):
            raise TypeError(f"{operation}: a name must be text or None, not {type(name).__name__}")
        if given.count(name) > 1:
            raise ValueError(f"{operation}: the name {name!r} is repeated in {tuple(names)}")
    # Plain text for a subclass, which str() does not give for an enum.
    return tuple([None if name is None else "".join([name]) for name in names]) if given else None


def checked_names(names, int ndim, str operation):
    return parse_names(names, ndim, operation)


cpdef Array renamed(Array array, tuple names):
    """A view with these names, which have been checked."""
    cdef View view
    cdef Array result = wrap(&view, get_view(<Array?>array, &view), array.readonly)
    result.labels = names
    return result


cpdef Array named_alias(Array array, tuple names):
    """`renamed`, but no scope closes it, and it has the tensor's history even under no_grad."""
    cdef View view
    cdef Array result = new_array(&view, get_view(<Array?>array, &view), array.readonly)
    result.labels = names
    return result


cdef object bare_tensor(object value, dict originals):
    if not isinstance(value, Array):
        return value
    bare = value if (<Array>value).labels is None else named_alias(<Array>value, None)
    if originals is not None:
        originals[id(bare)] = value
    return bare


def stripped(value, dict originals=None):
    """Return a tensor, or those in a list or tuple, without names; other values as they are.

    `originals` gets each tensor under the id of what stands for it.
    """
    if isinstance(value, (list, tuple)):
        for item in value:
            if isinstance(item, Array):
                items = [bare_tensor(each, originals) for each in value]
                return items if isinstance(value, list) else tuple(items)
    return bare_tensor(value, originals)


def unify(str operation, *operands):
    """Align names from the right, as broadcasting does. None yields."""
    cdef list result = []
    cdef tuple names
    cdef Py_ssize_t back
    for names in operands:
        result[:0] = [None] * (len(names) - len(result))
        for back in range(1, len(names) + 1):
            name, earlier = names[len(names) - back], result[len(result) - back]
            if earlier is None:
                result[len(result) - back] = name
            elif name is not None and name != earlier:
                listed = " and ".join([str(each) for each in operands if set(each) - {None}])
                raise ValueError(
                    f"{operation}: the names {earlier!r} and {name!r} meet on one axis: {listed}"
                )
    return tuple(result)


def given_names(value):
    """Return the names of a tensor that has any, and otherwise None."""
    return (<Array>value).labels if isinstance(value, Array) else None


def set_names(Array array not None, names, str operation):
    """Name a tensor and its gradient in place, and return it."""
    cdef Array gradient = <Array>array.gradient
    check_open(array)
    array.labels = parse_names(names, array.rank, operation)
    if gradient is not None and not gradient.closed and gradient.labels != array.labels:
        if gradient.rank == array.rank:
            array.gradient = named_alias(gradient, array.labels)
    return array


cdef inline bint is_named(object value) noexcept:
    return isinstance(value, Array) and (<Array>value).labels is not None
