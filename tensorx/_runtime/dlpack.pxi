"""Sharing memory with other libraries through DLPack, versioned (1.0) and legacy."""

cimport cython
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_New, PyCapsule_SetName
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

import numpy as np


cdef extern from "Python.h" nogil:
    ctypedef int PyGILState_STATE
    bint Py_IsInitialized()
    PyGILState_STATE PyGILState_Ensure()
    void PyGILState_Release(PyGILState_STATE)
    void drop_reference "Py_DECREF"(PyObject*)
    bint is_capsule "PyCapsule_IsValid"(PyObject*, const char* name)
    void* content_of "PyCapsule_GetPointer"(PyObject*, const char* name)

cdef enum:
    CPU = 1
    CUDA = 2
    CUDA_PINNED = 3
    CUDA_MANAGED = 13

cdef enum:
    READ_ONLY = 1
    IS_COPIED = 2

cdef enum:
    LEGACY_STREAM = 1
    NO_STREAM = -1


cdef struct Description:  # DLTensor, with its device and data type spelled out
    char* data
    int32_t device_type
    int32_t device_index
    int32_t ndim
    uint8_t type_code
    uint8_t bits
    uint16_t lanes
    int64_t* shape
    int64_t* strides  # in elements; null for row-major
    uint64_t byte_offset


cdef struct Legacy:  # DLManagedTensor
    Description tensor
    void* context
    void (*deleter)(Legacy*) noexcept nogil


cdef struct Versioned:  # DLManagedTensorVersioned
    uint32_t major
    uint32_t minor
    void* context
    void (*deleter)(Versioned*) noexcept nogil
    uint64_t flags
    Description tensor

cdef const char* LEGACY = b"dltensor"
cdef const char* VERSIONED = b"dltensor_versioned"
# For each dtype: 0 signed, 1 unsigned, 2 float, 4 bfloat, 5 complex, 6 bool.
cdef const char* TYPE_CODES = b"\6\0\0\0\0\1\1\1\1\2\4\2\2\5\5"


class CopyNeededError(BufferError, ValueError):
    """`copy=False` cannot be met. The array API standard names both types."""


class NoProducerError(TypeError, AttributeError):
    """An object lacks DLPack's methods, for which the standard names AttributeError."""


cdef int permit_copy(object copy, str operation, str reason) except -1:
    if copy is False:
        raise CopyNeededError(f"{operation}: copy=False, but a copy is needed {reason}")
    return 0


cdef Device device_at(object kind, object index, str operation):
    if kind == CPU or kind == CUDA_PINNED:
        return host_device()
    if kind == CUDA or kind == CUDA_MANAGED:
        return parse_device(f"cuda:{int(index)}", operation)
    raise BufferError(f"{operation}: DLPack's device type {int(kind)} is neither the CPU nor CUDA")


cdef tuple place_of(Device device):
    return (CPU, 0) if device is host_device() else (CUDA, device.index)

# Export


@cython.final
@cython.no_gc
@cython.auto_pickle(False)
cdef class Loan:
    """All that a consumer points into. The consumer holds one reference, until its deleter."""

    cdef Legacy legacy
    cdef Versioned versioned
    cdef View view  # with strides in elements
    cdef Storage storage


cdef void end_loan(void* loan) noexcept nogil:
    # Consumers call from any thread, and from their own destructors after Python has gone.
    if not Py_IsInitialized():
        return
    cdef PyGILState_STATE state = PyGILState_Ensure()
    drop_reference(<PyObject*>loan)
    PyGILState_Release(state)


cdef void delete_legacy(Legacy* managed) noexcept nogil:
    end_loan(managed.context)


cdef void delete_versioned(Versioned* managed) noexcept nogil:
    end_loan(managed.context)


cdef void destroy_capsule(object capsule) noexcept:
    # A consumer renames the capsule that it takes over.
    cdef PyObject* pointer = <PyObject*>capsule
    if is_capsule(pointer, VERSIONED):
        drop_reference(<PyObject*>(<Versioned*>content_of(pointer, VERSIONED)).context)
    elif is_capsule(pointer, LEGACY):
        drop_reference(<PyObject*>(<Legacy*>content_of(pointer, LEGACY)).context)


cdef str obstacle(const View* view):
    """Why the strides cannot be exported, or None."""
    cdef int axis
    for axis in range(view.ndim if size_of(view) else 0):
        if view.shape[axis] > 1 and view.strides[axis] < 0:
            return "for negative strides"  # DLPack allows them, but they abort PyTorch
        if view.shape[axis] > 1 and view.strides[axis] % itemsize(view.dtype):
            return "for strides that are not whole elements"
    return None


cdef int hand_over(Device device, object stream) except -1:
    """Make the consumer's stream wait for the work that is queued on ours."""
    if stream is not None and (not isinstance(stream, int) or isinstance(stream, bool)):
        raise TypeError(f"__dlpack__: a stream is an integer or None, not {type(stream).__name__}")
    if stream == NO_STREAM or (stream is None and device is host_device()):
        return 0
    if device is host_device():
        raise ValueError(f"__dlpack__: the CPU has no streams, so none can be {stream}")
    if stream is not None and not 0 < stream < 1 << 64:
        raise ValueError(f"__dlpack__: {stream} is no stream; CUDA's default streams are 1 and 2")
    backend = <object>device.backend
    backend.order_streams(backend.current_stream(), LEGACY_STREAM if stream is None else stream)
    return 0


cdef void describe_export(Description* tensor, View* view, Device device) noexcept:
    cdef int axis
    cdef int64_t dense = 1
    cdef bint empty = size_of(view) == 0
    for axis in range(view.ndim - 1, -1, -1):
        if empty or view.shape[axis] == 1:  # never stepped along, but consumers check it
            view.strides[axis] = dense
        else:
            view.strides[axis] //= itemsize(view.dtype)
        dense *= view.shape[axis] or 1
    tensor.data, tensor.ndim, tensor.byte_offset = view.data, view.ndim, 0
    tensor.shape, tensor.strides = &view.shape[0], &view.strides[0]
    tensor.type_code, tensor.bits = TYPE_CODES[view.dtype], 8 * itemsize(view.dtype)
    tensor.lanes = 1
    tensor.device_type, tensor.device_index = place_of(device)


def dlpack_device(Array array not None):
    cdef View view
    return place_of(get_view(array, &view).device)


def export_capsule(Array array not None, stream, max_version, dl_device, copy):
    """Return what `__dlpack__` does."""
    cdef Loan loan = Loan.__new__(Loan)
    cdef View* view = &loan.view
    cdef Storage storage = get_view(array, view)
    check_exportable(array, "__dlpack__")
    cdef Device device = storage.device
    cdef uint64_t flags = READ_ONLY if array.readonly else 0
    cdef bint versioned = max_version is not None and max_version[0] >= 1
    copy = None if copy is None else bool(copy)
    if dl_device is not None:
        kind, index = dl_device
        if kind != CPU and kind != CUDA:
            raise BufferError(f"__dlpack__: cannot export to DLPack's device type {int(kind)}")
        device = device_at(kind, index, "__dlpack__")

    reason = obstacle(view)
    if reason is None and flags and not versioned:
        reason = "because a legacy capsule cannot be marked read-only"
    if device is not storage.device:
        permit_copy(copy, "__dlpack__", f"from {storage.device} to {device}")
        storage, flags = move(view, storage, device, view.dtype, "__dlpack__"), IS_COPIED
    elif copy or reason is not None:
        permit_copy(copy, "__dlpack__", reason)
        storage, flags = copy_to_new(view, storage, view.dtype, "__dlpack__"), IS_COPIED
    loan.storage = exported(storage, False)  # PyTorch ignores the read-only flag
    hand_over(device, stream)

    if versioned:
        describe_export(&loan.versioned.tensor, view, device)
        loan.versioned.major, loan.versioned.flags = 1, flags
        loan.versioned.context, loan.versioned.deleter = <void*>loan, delete_versioned
        capsule = PyCapsule_New(&loan.versioned, VERSIONED, destroy_capsule)
    else:
        describe_export(&loan.legacy.tensor, view, device)
        loan.legacy.context, loan.legacy.deleter = <void*>loan, delete_legacy
        capsule = PyCapsule_New(&loan.legacy, LEGACY, destroy_capsule)
    Py_INCREF(loan)
    return capsule

# Import


@cython.final
@cython.no_gc
@cython.auto_pickle(False)
cdef class Borrowed:
    """Another library's memory, which goes back to it with this object."""

    cdef Legacy* legacy
    cdef Versioned* versioned

    def __dealloc__(self):
        if self.versioned and self.versioned.deleter:
            self.versioned.deleter(self.versioned)
        if self.legacy and self.legacy.deleter:
            self.legacy.deleter(self.legacy)


cdef Borrowed take_over(object capsule, str operation):
    cdef Borrowed owner = Borrowed.__new__(Borrowed)
    cdef PyObject* pointer = <PyObject*>capsule
    if is_capsule(pointer, VERSIONED):
        owner.versioned = <Versioned*>content_of(pointer, VERSIONED)
        PyCapsule_SetName(capsule, b"used_dltensor_versioned")
        if owner.versioned.major != 1:
            raise BufferError(f"{operation}: cannot read DLPack version {owner.versioned.major}")
    elif is_capsule(pointer, LEGACY):
        owner.legacy = <Legacy*>content_of(pointer, LEGACY)
        PyCapsule_SetName(capsule, b"used_dltensor")
    else:
        raise BufferError(f"{operation}: __dlpack__ gave {capsule!r}, not an unused DLPack capsule")
    return owner


cdef int dlpack_type(const Description* tensor, str operation) except -1:
    cdef int code
    for code in range(DTYPE_COUNT if tensor.lanes == 1 else 0):
        if TYPE_CODES[code] == tensor.type_code and 8 * itemsize(code) == tensor.bits:
            return code
    raise BufferError(
        f"{operation}: no dtype holds DLPack's type code {tensor.type_code} "
        f"with {tensor.lanes} x {tensor.bits} bits"
    )


cdef int read_layout(View* view, const Description* tensor, str operation) except -1:
    cdef int axis
    if not 0 <= tensor.ndim <= MAX_RANK:
        raise ValueError(f"{operation}: a tensor has at most {MAX_RANK} dimensions")
    view.dtype, view.ndim = dlpack_type(tensor, operation), 0
    for axis in range(tensor.ndim):
        if not tensor.shape or tensor.shape[axis] < 0:
            raise BufferError(f"{operation}: the DLPack tensor has no valid shape")
        append_axis(view, tensor.shape[axis], 0)
    if checked_bytes(view, operation) and not tensor.data:
        raise BufferError(f"{operation}: the DLPack tensor has no memory")
    view.data = tensor.data + tensor.byte_offset
    set_row_major(view)
    for axis in range(view.ndim):
        if tensor.strides and view.shape[axis] > 1:
            if multiply_overflows(tensor.strides[axis], itemsize(view.dtype), &view.strides[axis]):
                raise BufferError(f"{operation}: the DLPack tensor's strides are too large")
    return 0


cdef object request_capsule(object producer, bint to_host, object copy, str operation):
    kind, index = producer.__dlpack_device__()
    options = {}
    if to_host and not is_on_host(producer):  # the producer knows its device, and we may not
        permit_copy(copy, operation, "to reach the CPU")
        try:
            return producer.__dlpack__(max_version=(1, 0), dl_device=(CPU, 0))
        except (TypeError, BufferError):
            pass
    cdef Device device = device_at(kind, index, operation)
    if device is not host_device():
        options["stream"] = (<object>device.backend).current_stream()
    try:
        if copy is False:
            return producer.__dlpack__(max_version=(1, 0), copy=False, **options)
        return producer.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # a producer from before version 1
        return producer.__dlpack__(**options)


cdef bint is_on_host(object producer) except -1:
    return producer.__dlpack_device__()[0] in (CPU, CUDA_PINNED)


cdef bint needs_dlpack(object data) except -1:
    """Whether the data offers DLPack, and NumPy could not read it in another way."""
    if not hasattr(data, "__dlpack__") or not hasattr(data, "__dlpack_device__"):
        return False
    if not is_array_like(data):
        return True
    dtype = getattr(data, "dtype", None)
    return not isinstance(dtype, np.dtype) and str(dtype).endswith("bfloat16")


cdef Array read_dlpack(object producer, object copy, str operation, bint to_host=False):
    """A tensor on the producer's memory. `copy` only says, if False, that none may be made."""
    cdef View view
    cdef int axis
    cdef Borrowed owner = take_over(request_capsule(producer, to_host, copy, operation), operation)
    cdef Description* tensor = &owner.legacy.tensor if owner.legacy else &owner.versioned.tensor
    cdef Device device = device_at(tensor.device_type, tensor.device_index, operation)
    read_layout(&view, tensor, operation)
    if not size_of(&view):
        return wrap(&view, allocate(&view, device, operation))
    cdef Storage storage = borrow(owner, device, &view)
    if not is_aligned(&view):
        permit_copy(copy, operation, "for unaligned data")
        return wrap(&view, copy_aligned(&view, storage, operation))
    # A legacy capsule cannot say, and JAX gives its immutable arrays in one.
    cdef bint readonly = owner.legacy != NULL or owner.versioned.flags & READ_ONLY
    for axis in range(view.ndim):
        readonly |= view.strides[axis] == 0
    return wrap(&view, storage, readonly)


def import_tensor(producer, device, copy):
    """Return what `from_dlpack` does."""
    cdef View view
    cdef str operation = "from_dlpack"
    if not hasattr(producer, "__dlpack__") or not hasattr(producer, "__dlpack_device__"):
        raise NoProducerError(
            f"from_dlpack: expected an array with __dlpack__ and __dlpack_device__, "
            f"not {type(producer).__name__}"
        )
    cdef Device target = None if device is None else parse_device(device, operation)
    copy = None if copy is None else bool(copy)
    cdef Array array
    if isinstance(producer, Array):  # which may have strides that a capsule does not take
        array = <Array>producer
        check_exportable(array, operation)
    else:
        array = read_dlpack(producer, copy, operation, target is host_device())
    cdef Storage storage = get_view(array, &view)
    if target is not None and target is not storage.device:
        permit_copy(copy, operation, f"from {storage.device} to {target}")
        return wrap(&view, move(&view, storage, target, view.dtype, operation))
    if copy:
        return wrap(&view, copy_to_new(&view, storage, view.dtype, operation))
    return wrap(&view, storage, array.readonly)
