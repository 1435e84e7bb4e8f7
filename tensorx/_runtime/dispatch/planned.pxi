"""A fused kernel's launch on new results, planned once for the shapes of its inputs."""

cimport cython
from libc.stdint cimport int64_t


@cython.final
@cython.auto_pickle(False)
cdef class PlannedLaunch:
    """For work so small that Python's share of a launch would outweigh the kernel's.

    `results` has for each result the name of its output, the shape that the kernel takes, its own
    shape and its dtype. `shapes` has the shape in which the kernel takes each input, and `integers`
    the values of its other fields. `run(inputs)` returns the results; an absent input is None.
    """

    cdef Kernel kernel
    cdef str operation
    cdef DType dtype
    cdef list results, shapes
    cdef ParamsBuffer params

    def __cinit__(
        self, Kernel kernel not None, str operation not None, DType dtype not None,
        list results not None, list shapes not None, dict integers not None,
    ):
        operands = len(kernel.outputs) + len(kernel.inputs)
        if len(shapes) != len(kernel.inputs) or set(integers) != set(kernel.names[operands:]):
            raise wrong_fields(kernel, (*kernel.outputs, *kernel.inputs[:len(shapes)], *integers))
        self.kernel, self.operation, self.dtype, self.shapes = kernel, operation, dtype, shapes
        self.results = [(kernel.outputs.index(name), *rest) for name, *rest in results]
        cdef const Field* field
        for name, value in integers.items():
            field = &kernel.fields[<int>kernel.positions[name]]
            set_scalar(<int64_t*>&self.params + field.start, field, name, value)

    def run(self, tuple inputs not None):
        cdef list operands = [None] * len(self.kernel.outputs), results = []
        cdef Device device = (<Array?>inputs[0]).storage.device
        cdef ParamsBuffer params = self.params
        cdef Py_ssize_t i
        for i in range(len(self.shapes)):
            x = inputs[i]
            operands.append(x if x is None else reshape(x, self.shapes[i], None, self.operation))
        for place, taken, shape, dtype in self.results:
            y = operands[place] = new_tensor(taken, dtype, device, False, self.operation)
            results.append(y if shape is taken else reshape(y, shape, None, self.operation))
        forget_symbols()
        submit(self.kernel, self.operation, self.dtype, operands, &params)
        return results
