"""Hands a fused kernel its operands. The caller has given them the layouts that it states."""

from libc.stdint cimport uint64_t
from libc.string cimport memset


def has_kernel(str kernel not None, DType dtype not None, Device device not None):
    return device.backend.has_fused(kernel_id(kernel), dtype.code)


def run_kernel(
    str operation, str kernel not None, DType dtype not None, tuple outputs not None,
    tuple inputs not None, tuple sizes not None, tuple numbers=(),
):
    """An operand may be None. Nothing is recorded, and no size may make the work empty."""
    cdef FusedJob job
    cdef View view
    cdef Storage storage
    cdef Device device = None
    cdef tuple operands = outputs + inputs
    cdef list held = []
    cdef int i, axis
    if len(operands) > FUSED_OPERANDS or len(sizes) > FUSED_SIZES or len(numbers) > FUSED_NUMBERS:
        raise ValueError(f"{operation}: too many arguments for a kernel")
    memset(&job, 0, sizeof(job))
    for i in range(len(operands)):
        if operands[i] is None:
            continue
        storage = get_view(<Array?>operands[i], &view)
        device = storage.device if device is None else device
        check_device(storage, device, operation)
        held.append(storage)
        if is_batched(storage):
            refuse_batched()
        job.at[i].data = view.data
        for axis in range(min(view.ndim, 4)):
            job.at[i].strides[axis] = view.strides[axis]
        if i < len(outputs):
            check_writable(<Array>operands[i], operation)
            note_write(storage, operation)
    for i in range(len(sizes)):
        job.sizes[i] = <uint64_t>(sizes[i] & 0xFFFFFFFFFFFFFFFF)
    for i in range(len(numbers)):
        job.numbers[i] = numbers[i]
    device.backend.fused(kernel_id(kernel), dtype.code, &job)
