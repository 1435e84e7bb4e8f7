"""Many tensors into one, and one into many views."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT64_MAX, int64_t

concat_p = Primitive("concat", ("shapes", "axis", "stacks"))


cdef struct Joint:
    int axis  # of the result; -1 if the pieces are flattened
    int least_rank  # pieces get leading axes of size 1 up to this
    bint stacks  # whether the axis is new


cdef inline int heed_signals(int64_t pieces_done) except -1:
    return PyErr_CheckSignals() if pieces_done % 1024 == 1023 else 0


cdef inline void insert_axis(View* view, int place) noexcept:
    cdef int axis
    for axis in range(view.ndim, place, -1):
        view.shape[axis], view.strides[axis] = view.shape[axis - 1], view.strides[axis - 1]
    view.shape[place], view.strides[place] = 1, 0
    view.ndim += 1


cdef inline int64_t fit(View* piece, const View* whole, Joint joint) noexcept:
    """Give the piece the rank of the whole. Returns the length that it adds, or -1 if it cannot."""
    cdef int axis
    if joint.axis < 0:
        return size_of(piece)
    while piece.ndim < joint.least_rank:
        insert_axis(piece, 0)
    if piece.ndim + joint.stacks != whole.ndim:
        return -1
    if joint.stacks:
        insert_axis(piece, joint.axis)
    for axis in range(piece.ndim):
        if axis != joint.axis and piece.shape[axis] != whole.shape[axis]:
            return -1
    return piece.shape[joint.axis]


cdef inline void find_place(View* place, const View* piece, const View* whole, int axis) noexcept:
    """Describe where a piece goes, if it comes first."""
    if axis >= 0:
        copy_view(place, whole)
        place.shape[axis] = piece.shape[axis]
        return
    copy_view(place, piece)
    place.data, place.dtype = whole.data, whole.dtype
    set_row_major(place)


cdef list read_pieces(object arrays, str operation):
    if not isinstance(arrays, (list, tuple)):
        raise TypeError(
            f"{operation}: expected a list or a tuple of tensors, not {type(arrays).__name__}"
        )
    cdef list pieces = list(arrays)
    if not pieces:
        raise ValueError(f"{operation}: expected at least one tensor")
    for piece in pieces:
        if not isinstance(piece, Array):
            read_together(pieces, operation, True)
            break
    return pieces


cdef int measure(View* whole, list pieces, Joint joint, Device device, str operation) except -1:
    """Check the pieces, and find the length and the dtype of the whole."""
    cdef View piece
    cdef int64_t length, total = 0
    cdef int code, dtypes = 0
    cdef Py_ssize_t i
    for i in range(len(pieces)):
        heed_signals(i)
        check_device(get_view(<Array>pieces[i], &piece), device, operation)
        length = fit(&piece, whole, joint)
        if length < 0:
            problem = "differ" if joint.stacks else f"differ outside axis {joint.axis}"
            raise ValueError(
                f"{operation}: the shapes {problem}: {pieces[0].shape} at position 0 "
                f"and {pieces[i].shape} at position {i}"
            )
        if length > INT64_MAX - total:
            raise ValueError(f"{operation}: the result is too large to address")
        total += length
        dtypes |= 1 << piece.dtype
    whole.shape[max(joint.axis, 0)], whole.dtype = total, NO_DTYPE
    # Floats first, so that the order of the pieces cannot decide whether integers clash.
    for code in range(DTYPE_COUNT - 1, -1, -1):
        if dtypes >> code & 1:
            whole.dtype = code if whole.dtype == NO_DTYPE else promote(whole.dtype, code, operation)
    return 0


cdef int copy_pieces(
    const View* whole, list pieces, Joint joint, Storage target, str operation
) except -1:
    cdef View views[2]
    cdef Storage storage
    cdef Device device = target.device
    if levels_made:
        batch_like(target, whole, pieces, operation)
    cdef int along = max(joint.axis, 0)
    cdef int64_t i, length, done = 0
    for i in range(len(pieces)):
        heed_signals(i)
        storage = get_view(<Array>pieces[i], &views[1])
        length = fit(&views[1], whole, joint)
        # A large copy lets other threads run, and they may rebind a tensor.
        if not 0 <= length <= whole.shape[along] - done or storage.device is not device:
            raise ValueError(f"{operation}: a tensor changed while it was read")
        if size_of(&views[1]):
            find_place(&views[0], &views[1], whole, joint.axis)
            views[0].data += done * whole.strides[along]
            if is_contiguous(&views[0]) and is_contiguous(&views[1]) and not is_capturing():
                as_vector(&views[0])  # spares the back end a plan
                as_vector(&views[1])
            launch_copy(operation, views, target, storage)
        done += length
    if done != whole.shape[along]:
        raise ValueError(f"{operation}: a tensor changed while it was read")
    return 0


def join(arrays, axis, bint stacks, int least_rank, str operation):
    """Join along an axis, which is new if `stacks`; or else, if it is None, end to end."""
    cdef list pieces = read_pieces(arrays, operation)
    cdef View whole
    cdef Device device = get_view(<Array>pieces[0], &whole).device
    cdef Joint joint = Joint(-1, min(least_rank, <int>MAX_RANK), stacks)
    if axis is None and not stacks:
        whole.ndim = 1
    else:
        while whole.ndim < joint.least_rank:
            insert_axis(&whole, 0)
        if whole.ndim + stacks > MAX_RANK:
            raise ValueError(f"{operation}: a tensor has at most {MAX_RANK} dimensions")
        joint.axis = parse_axis(axis, whole.ndim + stacks, operation)
        if stacks:
            insert_axis(&whole, joint.axis)
    measure(&whole, pieces, joint, device, operation)
    cdef Array result = wrap(&whole, allocate(&whole, device, operation))
    copy_pieces(&whole, pieces, joint, result.storage, operation)
    for piece in pieces:
        if is_tracked(piece):
            shapes = tuple([each.shape for each in pieces])
            return concat_p.record(result, (shapes, joint.axis, stacks), pieces)
    return result


cdef list slots(int64_t count, str operation):
    try:
        return [None] * count
    except MemoryError:
        raise MemoryError(f"{operation}: cannot hold {count:,} tensors") from None


def slices_along(Array array not None, axis, str operation):
    """Return a view, without that axis, for each of its positions."""
    cdef View whole, piece
    cdef Storage storage = get_view(array, &whole)
    cdef int each, along = parse_axis(axis, whole.ndim, operation)
    cdef list pieces = slots(whole.shape[along], operation)
    cdef int64_t i
    piece.dtype, piece.ndim = whole.dtype, 0
    for each in range(whole.ndim):
        if each != along:
            append_axis(&piece, whole.shape[each], whole.strides[each])
    for i in range(whole.shape[along]):
        heed_signals(i)
        piece.data = whole.data + i * whole.strides[along]
        pieces[i] = wrap(&piece, storage, array.readonly)
    return tuple(pieces)


def split_along(Array array not None, axis, sizes, str operation):
    """Return consecutive views: of the sizes in a list, or of one size and then what is left."""
    cdef View view
    cdef Storage storage = get_view(array, &view)
    cdef int along = parse_axis(axis, view.ndim, operation)
    cdef int64_t i, size = 0, left = view.shape[along]
    cdef bint listed = type(sizes) is list
    if listed and (min(sizes, default=0) < 0 or sum(sizes) != left):
        raise ValueError(
            f"{operation}: the sizes {sizes} do not make up axis {along} of {shape_of(&view)}"
        )
    if not listed:
        size = sizes
        if size < (left > 0):
            raise ValueError(f"{operation}: the size of a piece must be positive, not {size}")
    cdef list pieces = slots(
        len(sizes) if listed else (left - 1) // size + 1 if left else 1, operation
    )
    for i in range(len(pieces)):
        heed_signals(i)
        view.shape[along] = sizes[i] if listed else min(size, left)
        pieces[i] = wrap(&view, storage, array.readonly)
        left -= view.shape[along]
        if left:
            view.data += view.shape[along] * view.strides[along]
    return tuple(pieces)
