"""Runs prepared chains in order, and holds each buffer only while one of them needs it."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libcpp.vector cimport vector


ctypedef char* Address


@cython.final
@cython.auto_pickle(False)
cdef class Stage:
    cdef Pass work
    cdef vector[int64_t] buffers, offsets  # of each operand
    cdef vector[int64_t] made, freed


@cython.final
@cython.auto_pickle(False)
cdef class Output:
    cdef View view
    cdef int64_t buffer, offset
    cdef tuple labels
    cdef unsigned char holds


@cython.final
@cython.auto_pickle(False)
cdef class Executable:
    """`sizes` has the bytes of each buffer, or None for the arguments, which come first.

    `passes` has each chain with the buffer and offset of its operands. `results` has None, or a
    buffer, a window, the traced tensor, and whether that requires a gradient.
    """

    cdef Device device
    cdef list sizes, stages, outputs
    cdef readonly list tracked  # the positions of the results that require a gradient

    def __cinit__(self, Device device not None, list sizes, list passes, list results):
        cdef Stage stage
        self.device, self.sizes, self.stages = device, sizes, []
        first, last = {}, {}
        for chain, places in passes:
            stage = Stage()
            stage.work = device.backend.prepare(chain)
            self.stages.append(stage)
            for buffer, offset in places:
                stage.buffers.push_back(buffer)
                stage.offsets.push_back(offset)
                if sizes[buffer] is not None:
                    first.setdefault(buffer, stage)
                    last[buffer] = stage
        kept = {result[0] for result in results if result}
        for buffer in first:
            (<Stage>first[buffer]).made.push_back(buffer)
            if buffer not in kept:
                (<Stage>last[buffer]).freed.push_back(buffer)
        self.outputs = [result and described(result[0], result[1], result[2]) for result in results]
        self.tracked = [i for i, result in enumerate(results) if result and result[3]]

    def run(self, list tensors not None):
        """The tensors must be laid out like those that this was made for. Nothing is recorded."""
        cdef list held = [None] * len(self.sizes), results = []
        cdef vector[Address] starts = vector[Address](len(self.sizes)), operands
        cdef View view
        cdef Stage stage
        cdef Output output
        cdef Array result
        cdef int64_t i
        for i in range(len(tensors)):
            held[i] = get_view(<Array?>tensors[i], &view)
            if is_batched(<Storage>held[i]):
                refuse_batched()
            starts[i] = view.data
        for stage in self.stages:
            for i in stage.made:
                view.dtype, view.ndim = UINT8, 0
                append_axis(&view, self.sizes[i], 1)
                held[i] = allocate(&view, self.device, "fuse")
                starts[i] = view.data
            operands.resize(stage.buffers.size())
            for i in range(<int64_t>operands.size()):
                operands[i] = starts[stage.buffers[i]] + stage.offsets[i]
            stage.work.run(operands.data())
            for i in stage.freed:
                held[i] = None
            PyErr_CheckSignals()
        for output in self.outputs:
            result = None
            if output is not None:
                view = output.view
                view.data = starts[output.buffer] + output.offset
                (<Storage>held[output.buffer]).holds = output.holds
                result = wrap(&view, <Storage>held[output.buffer])
                result.labels = output.labels
            results.append(result)
        return results


cdef Output described(int64_t buffer, object window, Array traced):
    cdef Output output = Output()
    output.buffer, output.offset = buffer, window.offset
    output.labels, output.holds = traced.labels, traced.storage.holds
    output.view.dtype = (<DType?>window.dtype).code
    for size, stride in zip(window.shape, window.strides):
        append_axis(&output.view, size, stride)
    return output
