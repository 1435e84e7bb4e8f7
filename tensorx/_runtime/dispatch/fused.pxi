"""Declares fused kernels, and turns named arguments into their parameter structs."""

cimport cython
from cpython.long cimport PyLong_AsUnsignedLongLongMask
from cpython.object cimport PyObject
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset
from libcpp.string cimport string

from sys import intern as intern_string


cdef extern from "_runtime/dispatch/signatures.h":
    string describe_kernel(const char* name) except +


cdef extern from "Python.h":
    ctypedef struct FastCallDefinition "PyMethodDef":
        const char* ml_name
        void* ml_meth
        int ml_flags

    ctypedef void* AnyFunction "PyCFunction"
    const int METH_FASTCALL, METH_KEYWORDS
    object PyCFunction_New(FastCallDefinition*, object owner)

cdef enum:
    MAX_FIELDS = MAX_PARAMS_BYTES // 8
    MAX_KERNEL_OPERANDS = MAX_FIELDS // 5  # each is a pointer and four strides


cdef enum FieldKind:
    OPERAND_FIELD, RECORD_FIELD, INTEGER_FIELD, REAL_FIELD


cdef struct Field:
    FieldKind kind
    int start  # an operand's index, or else the first word of the field in the struct
    int words


cdef list native_fields(str name):
    """The name and the kind of each field of the kernel's C++ struct."""
    cdef bytes text = describe_kernel(name.encode())
    if not text:
        raise ValueError(f"there is no fused kernel {name!r}")
    names, *kinds = text.decode().split("\n")
    return list(zip(names.split(", "), kinds))


@cython.final
@cython.auto_pickle(False)
cdef class Kernel:
    """A fused kernel. The declaration must match its struct in _backends/scalar/fused/.

    `launch(operation, dtype, **fields)` takes every field by name: a tensor or None for an operand,
    and a tuple of integers for a record. The caller gives operands the layouts that the kernel
    states, and no size may make the work empty. Nothing is recorded for autograd.

    Under vmap the examples become more of the operands' first axis, in one launch, if the kernel
    names the `batch` fields that count that axis. The `shared` operands have no such axis, and must
    then be unbatched, and the field `unless` must be 0. Otherwise each example is a launch.
    """

    cdef readonly str name
    cdef readonly tuple outputs, inputs
    cdef readonly object launch
    cdef int identifier, nbytes
    cdef tuple names
    cdef dict positions
    cdef Field fields[MAX_FIELDS]
    cdef tuple batch_words, shared
    cdef int unless_word

    def __cinit__(
        self, str name not None, *, tuple outputs not None, tuple inputs not None,
        dict records=None, tuple integers not None=(), tuple reals not None=(),
        tuple batch not None=(), tuple shared not None=(), str unless=None,
    ):
        records = records or {}
        declared = [(field, "output") for field in outputs] + [(field, "input") for field in inputs]
        declared += [(field, ", ".join(members)) for field, members in records.items()]
        declared += [(field, "integer") for field in integers]
        declared += [(field, "real") for field in reals]
        native = native_fields(name)
        if declared != native:
            raise TypeError(f"the kernel {name!r} has the fields {native}, not {declared}")
        self.name, self.outputs, self.inputs = name, outputs, inputs
        self.identifier = kernel_id(name)
        self.names = tuple([intern_string(field) for field, _ in declared])
        self.positions = dict(zip(self.names, range(len(self.names))))
        self.launch = PyCFunction_New(&launch_definition, self)
        cdef int i, operands = len(outputs) + len(inputs)
        for i, field in enumerate(self.names):
            if i < operands:
                self.fields[i] = Field(OPERAND_FIELD, i, sizeof(FusedOperand) // 8)
            elif field in records:
                self.fields[i] = Field(RECORD_FIELD, self.nbytes // 8, len(records[field]))
            elif field in integers:
                self.fields[i] = Field(INTEGER_FIELD, self.nbytes // 8, 1)
            else:
                self.fields[i] = Field(REAL_FIELD, self.nbytes // 8, 1)
            self.nbytes += 8 * self.fields[i].words
        words = {
            member: self.fields[i].start + offset
            for i, field in enumerate(self.names[operands:], operands)
            for offset, member in enumerate(records.get(field, (field,)))
        }
        self.batch_words = tuple([words[member] for member in batch])
        self.shared = tuple([self.positions[field] for field in shared])
        self.unless_word = -1 if unless is None else words[unless]

    def __repr__(self):
        return f"Kernel({self.name!r})"

    def exists(self, DType dtype not None, Device device not None):
        return device.backend.has_fused(self.identifier, dtype.code)


cdef int submit(
    Kernel kernel, str operation, DType dtype, list operands, ParamsBuffer* params
) except -1:
    """Launch on these tensors or Nones. `params` has its scalars, and gets the operands here."""
    cdef FusedLaunch launch = FusedLaunch(
        kernel.identifier, dtype.code, len(kernel.outputs), len(operands), kernel.nbytes, params
    )
    cdef FusedOperand* slots = <FusedOperand*>params
    cdef View view
    cdef Storage storage
    cdef Device device = None
    cdef list held = []
    cdef int i, axis
    memset(slots, 0, launch.operands * sizeof(FusedOperand))
    for i in range(launch.operands):
        if operands[i] is None:
            held.append(None)
            continue
        storage = get_view(<Array?>operands[i], &view)
        device = storage.device if device is None else device
        check_device(storage, device, operation)
        held.append(storage)
        slots[i].data = view.data
        for axis in range(min(view.ndim, 4)):
            slots[i].strides[axis] = view.strides[axis]
        if i < launch.outputs:
            check_writable(<Array>operands[i], operation)
            note_write(storage, operation)
    if device is None:
        raise ValueError(f"{operation}: {kernel!r} was given no tensor")
    for storage in held if levels_made else ():
        if is_batched(storage):
            return submit_batch(kernel, operation, operands, &launch, device)
    return backend_for_all(device, NULL, held, launch.outputs).fused(&launch)


cdef int submit_batch(
    Kernel kernel, str operation, list operands, const FusedLaunch* launch, Device device
) except -1:
    cdef View views[MAX_KERNEL_OPERANDS]
    cdef Batching batching
    cdef list storages = [None] * len(operands)
    cdef list present = [i for i in range(len(operands)) if operands[i] is not None]
    cdef int64_t examples = 1, example, rest
    cdef int64_t* words = <int64_t*>launch.params
    cdef FusedOperand* slots = <FusedOperand*>launch.params
    cdef int i, axis
    batching.count = 0
    for i in present:
        storages[i] = get_view(<Array>operands[i], &views[i])
        add_levels(&batching, <Storage>storages[i])
    for i in present:
        if i < launch.outputs:
            promote_to_batch(storages[i], &views[i], &batching, False, operation)
    for i in present:
        expand(&views[i], <Storage>storages[i], &batching)
    for axis in range(batching.count):
        examples *= (<Level>batching.levels[axis]).size
    cdef bint folds = examples and kernel.batch_words
    folds &= kernel.unless_word < 0 or not words[kernel.unless_word]
    for i in present if folds else ():
        if i in kernel.shared:
            folds &= not is_batched(<Storage>storages[i])
        elif i < launch.outputs:
            folds &= folded_stride(&views[i], batching.count, NULL)
    if folds:
        for i in present:
            if i not in kernel.shared:
                storages[i] = fold_operand(&slots[i], &views[i], storages[i], batching.count)
        for i in kernel.batch_words:
            words[i] *= examples
        return backend_for_all(device, NULL, storages, launch.outputs).fused(launch)
    for example in range(examples):
        heed_signals(example)
        for i in present:
            slots[i].data, rest = views[i].data, example
            for axis in range(batching.count):
                slots[i].data += rest % views[i].shape[axis] * views[i].strides[axis]
                rest //= views[i].shape[axis]
        backend_for_all(device, NULL, storages, launch.outputs).fused(launch)
    return 0


cdef bint folded_stride(const View* view, int count, long long* found) noexcept:
    """Whether the batch axes and the one after them make one axis, and if so its stride."""
    cdef int64_t stride = view.strides[count], run = 1
    cdef int axis
    for axis in range(count, -1, -1):
        if view.shape[axis] > 1:
            stride = view.strides[axis] if run == 1 else stride
            if view.strides[axis] != stride * run:
                return False
            run *= view.shape[axis]
    if found:
        found[0] = stride
    return True


cdef Storage fold_operand(FusedOperand* slot, View* view, Storage storage, int count):
    cdef View whole = view[0]
    cdef int axis
    if not folded_stride(view, count, NULL):
        for axis in range(count + 1, view.ndim):
            view.shape[axis] = view.shape[axis] if view.strides[axis] else 1
        storage = handle_on(memory_of(alias(storage, NULL)), view)
        storage = copy_to_new(view, storage, view.dtype, "vmap")
        broadcast(view, &whole)
    for axis in range(1, min(view.ndim - count, 4)):
        if view.shape[count + axis] > 1:
            slot.strides[axis] = view.strides[count + axis]
    slot.data = view.data
    folded_stride(view, count, &slot.strides[0])
    return storage


cdef int set_scalar(int64_t* words, const Field* field, str name, object value) except -1:
    """Integers wrap to 64 bits, since a stream's position is unsigned."""
    cdef double real
    cdef int i
    if is_symbol(value):
        value = note_symbol(<Symbolic>value, words, field.kind == REAL_FIELD)
    if field.kind == INTEGER_FIELD:
        words[0] = PyLong_AsUnsignedLongLongMask(value)
    elif field.kind == REAL_FIELD:
        real = value
        memcpy(words, &real, sizeof(real))
    elif isinstance(value, tuple) and len(<tuple>value) == field.words:
        for i in range(field.words):
            item = (<tuple>value)[i]
            if is_symbol(item):
                item = note_symbol(<Symbolic>item, words + i, False)
            words[i] = PyLong_AsUnsignedLongLongMask(item)
    else:
        raise TypeError(f"{name} must be a tuple of {field.words} integers, not {value!r}")
    return 0


cdef object launch_kernel(
    Kernel kernel, PyObject** arguments, Py_ssize_t count, PyObject* keywords
):
    """`Kernel.launch`. A `def` with **fields would build a dict on every call."""
    cdef tuple names = <tuple>keywords if keywords else ()
    if count != 2 or len(names) != len(kernel.names):
        raise wrong_fields(kernel, names)
    cdef list operands = [None] * (len(kernel.outputs) + len(kernel.inputs))
    cdef ParamsBuffer params
    cdef const Field* field
    cdef int i
    forget_symbols()
    try:
        for i in range(len(names)):
            value = <object>arguments[2 + i]
            if names[i] is kernel.names[i]:
                field = &kernel.fields[i]
            elif (position := kernel.positions.get(names[i])) is not None:
                field = &kernel.fields[<int>position]
            else:
                raise wrong_fields(kernel, names)
            if field.kind == OPERAND_FIELD:
                operands[field.start] = value
            else:
                set_scalar(<int64_t*>&params + field.start, field, names[i], value)
        submit(kernel, <str?><object>arguments[0], <DType?><object>arguments[1], operands, &params)
    finally:
        forget_symbols()


cdef object wrong_fields(Kernel kernel, tuple given):
    missing = [name for name in kernel.names if name not in given]
    unknown = [name for name in given if name not in kernel.positions]
    return TypeError(
        f"{kernel!r}.launch takes an operation, a dtype and its fields by name; "
        f"missing {missing}, unknown {unknown}"
    )

cdef FastCallDefinition launch_definition
launch_definition.ml_name, launch_definition.ml_flags = "launch", METH_FASTCALL | METH_KEYWORDS
launch_definition.ml_meth = <AnyFunction>launch_kernel
