"""A tensor's elements as plain bytes in row-major order, for pickles and files."""

from cpython.memoryview cimport PyMemoryView_GET_BUFFER
from libc.stdint cimport int64_t


cdef Storage copy_aligned(View* view, Storage storage, str operation):
    """Copy unaligned elements, which kernels cannot read, byte by byte."""
    cdef int dtype = view.dtype
    append_axis(view, itemsize(dtype), 1)
    view.dtype = UINT8
    storage = copy_to_new(view, storage, UINT8, operation)
    view.dtype, view.ndim = dtype, view.ndim - 1
    return storage


def bytes_of(Array array not None, str operation):
    """Return the tensor's own memory if it is contiguous and on the host, or else a copy."""
    cdef View view
    cdef Storage own = get_view(array, &view), storage = on_host(&view, own, operation)
    storage = make_contiguous(&view, storage, operation)
    check_known(storage)
    cdef int64_t nbytes = size_of(&view) * itemsize(view.dtype)
    view.dtype, view.ndim = UINT8, 0
    append_axis(&view, nbytes, 1)
    return memoryview(export_ndarray(&view, storage, array.readonly and storage is own))


def from_bytes(buffer, DType dtype not None, shape, str operation):
    """Return a host tensor on the buffer's memory, or on a copy if that is unaligned."""
    cdef View view
    owner = memoryview(buffer)
    parse_shape(&view, shape, operation)
    view.dtype = dtype.code
    if checked_bytes(&view, operation) != owner.nbytes or not owner.c_contiguous:
        raise ValueError(
            f"{operation}: {owner.nbytes:,} bytes are not the contiguous elements "
            f"of the shape {shape_of(&view)} of {dtype}"
        )
    set_row_major(&view)
    view.data = <char*>PyMemoryView_GET_BUFFER(owner).buf
    cdef Storage storage = borrow(owner, host_device(), &view)
    if is_aligned(&view) and size_of(&view):
        return wrap(&view, storage, owner.readonly)
    return wrap(&view, copy_aligned(&view, storage, operation))
