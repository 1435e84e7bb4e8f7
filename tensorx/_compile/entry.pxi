"""A call of a jitted function: finding the trace that serves it, and replaying that."""

cimport cython
from cpython.long cimport PyLong_AsUnsignedLongLongMask
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from functools import partial
from types import MethodType

from tensorx._runtime import tree
from tensorx._runtime.replay import is_replaying

cdef enum:
    MAX_TRACES = 64
    FEW_SLOTS = 64


cdef struct Member:  # an input tensor. Those that overlap are a group, which is one buffer.
    int64_t value, first  # the numbers of its value and of the group's first
    int64_t offset, low, high  # from the first's address: its own, and the ends of the group
    int64_t slot  # -1 if the program does not use the group
    bint written


cdef struct Extent:
    size_t low, high


cdef bint starts_before(Extent a, Extent b) noexcept:
    return a.low < b.low


cdef int refuse_rebinding() except -1:
    raise ValueError("jit: a tensor changed while it was read")


cdef int64_t ambient() except -1:
    """The settings that any operation may consult."""
    device = choose_device(None, "jit")
    return <int64_t><void*>device << 6 | default_dtype(FLOATING) << 1 | recording()


@cython.final
@cython.auto_pickle(False)
cdef class Output:
    """A tensor that a replay gives: a window of a new buffer, or of the memory of an input."""

    cdef View view
    cdef Py_ssize_t result, value  # one of them is -1, and both if it is empty
    cdef int64_t offset
    cdef Device device
    cdef tuple labels
    cdef unsigned char holds
    cdef bint readonly, shares_history

    def __cinit__(self, Array x not None, result, value, int64_t offset, bint shares_history):
        self.device = get_view(x, &self.view).device
        self.result, self.value, self.offset = result, value, offset
        self.labels, self.holds, self.readonly = x.labels, x.storage.holds, x.readonly
        self.shares_history = shares_history

    cdef Array make(self, list values, list held, Py_ssize_t first_result):
        cdef View view
        cdef Storage storage
        copy_view(&view, &self.view)
        if self.result >= 0:
            storage = <Storage>held[first_result + self.result]
            view.data, storage.holds = storage.start + self.offset, self.holds
        elif self.value >= 0:
            view.data = (<Array>values[self.value]).data + self.offset
            storage = (<Array>values[self.value]).storage
            storage = storage if self.shares_history else alias(storage, &view)
        else:
            storage = allocate(&view, self.device, "jit")
        cdef Array tensor = wrap(&view, storage, self.readonly)
        tensor.labels = self.labels
        return tensor


cdef object rebuilt(tuple structure, list leaves, Py_ssize_t* taken):
    """As `tree.unflatten`, which is slow beside a small replay."""
    kind, children = structure[0], <tuple>structure[3]
    if kind is None:
        taken[0] += 1
        return leaves[taken[0] - 1]
    if kind is tuple or kind is list or kind is dict:
        items = [rebuilt(<tuple>child, leaves, taken) for child in children]
        if kind is dict:
            return dict(zip(structure[1], items))
        return tuple(items) if kind is tuple else items
    first, taken[0] = taken[0], taken[0] + (<object>structure).num_leaves
    return tree.unflatten(structure, leaves[first:taken[0]])


cdef object host_step(tuple step, list values):
    function, operands = step[0], <tuple>step[1]
    if function is None:
        return operands[0]
    if len(operands) == 2:
        return function(values[<Py_ssize_t>operands[0]], values[<Py_ssize_t>operands[1]])
    return function(*[values[<Py_ssize_t>operand] for operand in operands])


@cython.final
@cython.auto_pickle(False)
cdef class Entry:
    """One trace, compiled. `trace.py` fills it in.

    A call has a list of values: those of the guards, of the host program, and of the outputs.
    """

    cdef readonly list guards
    cdef public Executable executable
    cdef public object fallback  # which takes the call if there is none
    cdef public object finish  # if not None, is given this, the values, and what runs it
    cdef public object structure  # of the result
    cdef public list leaves  # the number of the value of each leaf of that
    cdef public list ndarrays  # those of the numbers whose values are ndarrays
    cdef public list outputs, kept, result_sizes, stores
    cdef public list grads  # the numbers of a tensor, of its new `grad` or -1, and of the old or -1
    cdef public bytes numbers
    cdef list steps, pins, commits
    cdef vector[Member] members
    cdef int64_t settings
    cdef object defaults
    cdef bint writes

    def __cinit__(self, list guards not None, host):
        self.guards, self.settings, self.defaults = guards, ambient(), creation_defaults()
        self.fallback = call_fused
        self.steps, self.pins, self.commits = host.steps, list(host.pins.items()), host.commits
        self.outputs, self.kept, self.result_sizes, self.stores, self.grads = [], [], [], [], []
        self.ndarrays = []

    def add_member(self, value, first, offset, low, high, slot, bint written):
        self.members.push_back(Member(value, first, offset, low, high, slot, written))
        self.writes |= written

    cdef list match(self, object function, tuple arguments, dict options):
        """The values for a call, or None if this trace does not serve it."""
        cdef Py_ssize_t i, first = len(self.guards)
        cdef list values = [None] * (first + len(self.steps) + len(self.outputs))
        values[0], values[1], values[2] = function, arguments, options
        if first_failure(self.guards, values, True) >= 0 or not self.overlaps_as_traced(values):
            return None
        try:
            for i in range(len(self.steps)):
                if not (<tuple>self.steps[i])[2]:
                    values[first + i] = host_step(<tuple>self.steps[i], values)
        except Exception:  # which a new trace raises at the user's line
            return None
        for index, expected in self.pins:
            if not are_equal(values[<Py_ssize_t>index], expected):
                return None
        return values

    cdef bint overlaps_as_traced(self, list values) except -1:
        cdef Extent few[FEW_SLOTS]
        cdef vector[Extent] many
        cdef Extent* spans = few
        cdef Member member
        cdef size_t i, base, count = 0
        if self.members.size() > FEW_SLOTS:
            many.resize(self.members.size())
            spans = many.data()
        cdef bint changes = self.writes or self.grads or self.finish is not None
        for member in self.members:
            base = <size_t>(<Array>values[member.first]).data
            if member.value != member.first:
                if <size_t>(<Array>values[member.value]).data != base + member.offset:
                    return False
                continue
            if changes:
                spans[count] = Extent(base + member.low, base + member.high)
            else:  # only `a is b` could tell
                base = <size_t><void*>values[member.first]
                spans[count] = Extent(base, base + 1)
            count += 1
        sort(spans, spans + count, starts_before)
        for i in range(1, count):
            if spans[i].low < spans[i - 1].high:
                return False
        return True

    cdef bint store_symbols(self, char* numbers, list values, bint fields) except -1:
        """Write the kernels' fields, or else the constants. False if one needs another dtype."""
        cdef View view
        for index, offset, dtype, rule in self.stores:
            if (dtype is None) != fields:
                continue
            view.data, value = numbers + <int64_t>offset, values[<Py_ssize_t>index]
            if not fields:
                view.dtype, view.ndim = (<DType>dtype).code, 0
                if not store_like(&view, rule, value):
                    return False
            elif rule:
                (<double*>view.data)[0] = value
            else:
                (<int64_t*>view.data)[0] = PyLong_AsUnsignedLongLongMask(value)
        return True

    cdef object call(self, object function, tuple arguments, dict options):
        """The function's result, or MISSING if this trace does not serve the call."""
        cdef vector[int64_t] numbers
        cdef list values = self.match(function, arguments, options)
        if values is None:
            return missing
        # `checkpoint` leaves out updates when it runs a function again.
        if self.executable is None or self.writes and is_replaying():
            return self.fallback(function, arguments, options)
        if self.stores:
            numbers.resize(len(self.numbers) // 8)
            memcpy(numbers.data(), <char*>self.numbers, len(self.numbers))
            if not self.store_symbols(<char*>numbers.data(), values, False):
                return missing
        cdef char* host = <char*>numbers.data() if self.stores else <char*>self.numbers
        cdef Py_ssize_t taken = 0
        if self.finish is None:
            self.run(values, host)
        else:
            self.finish(self, values, partial(self._run_at, values, <size_t>host))
        for number in self.ndarrays:
            values[<Py_ssize_t>number] = as_numpy_result(values[<Py_ssize_t>number])
        if (<tuple>self.structure)[0] is None:
            return values[<Py_ssize_t>self.leaves[0]]
        return rebuilt(<tuple>self.structure, [values[<Py_ssize_t>i] for i in self.leaves], &taken)

    cdef Array input_at(self, list values, Py_ssize_t number):
        """Another thread may have rebound the tensor since its guard passed."""
        if not (<Guard>self.guards[number]).has_layout(<Array>values[number]):
            refuse_rebinding()
        return <Array>values[number]

    def _run_at(self, list values, size_t numbers):
        self.run(values, <char*>numbers)

    cdef int run(self, list values, char* numbers) except -1:
        cdef Address few[FEW_SLOTS]
        cdef vector[Address] many
        cdef Address* bases = few
        cdef Py_ssize_t i, first = len(self.guards)
        cdef Member member
        cdef Storage block
        cdef Array x
        cdef Output output
        cdef list held = []
        if self.executable.slots > FEW_SLOTS:
            many.resize(self.executable.slots)
            bases = many.data()
        for i in range(len(self.steps)):
            if (<tuple>self.steps[i])[2]:
                values[first + i] = host_step(<tuple>self.steps[i], values)
        self.store_symbols(numbers, values, True)
        for member in self.members:
            if member.slot >= 0:
                x = self.input_at(values, member.value)
                if member.value == member.first:
                    bases[member.slot] = x.data
                elif x.data != bases[member.slot] + member.offset:
                    refuse_rebinding()
                held.append(x.storage)
                if member.written:
                    note_write_to(x.storage, "jit")
        for storage in held:
            check_input(<Storage>storage)
        for leaf, _, old in self.grads:
            if old >= 0:  # which is not read, so that its memory can serve again
                (<Array>values[leaf]).gradient = values[old] = None
        for slot, _, address in self.kept:
            bases[<Py_ssize_t>slot] = <char*><size_t>address
        cdef Py_ssize_t first_result = len(held)
        for slot, nbytes, device in self.result_sizes:
            block = allocate_bytes(nbytes, <Device>device, "jit")
            held.append(block)
            if <Py_ssize_t>slot >= 0:
                bases[<Py_ssize_t>slot] = block.start
        if self.kept:
            held.append(self.kept)
        bases[HOST] = numbers
        self.executable.run(bases, held)
        first += len(self.steps)
        for i in range(len(self.outputs)):
            output = <Output>self.outputs[i]
            if output.value >= 0:
                self.input_at(values, output.value)
            values[first + i] = output.make(values, held, first_result)
        for leaf, new, _ in self.grads:
            (<Array>values[leaf]).gradient = None if new < 0 else values[new]
            if new >= first:
                leave_scope(<Array>values[new])
        for step in self.commits:
            host_step(<tuple>step, values)
        return 0


@cython.auto_pickle(False)
cdef class Dispatcher:
    """Calls a function through its traces, the latest used first. A subclass adds to them."""

    cdef readonly object _function
    cdef tuple entries
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(self):
        self.entries = ()

    def __init__(self, function):
        self._function = function

    def __get__(self, instance, _owner):
        return self if instance is None else MethodType(self, instance)

    def __call__(self, *arguments, **options):
        cdef Capture capture = own_capture()
        if isinstance(capture, Tracer):
            return self._function(*arguments, **options)
        if under_transform():
            return self._transformed(arguments, options)
        if isinstance(capture, Deferrer):
            (<Deferrer>capture).flush()
            with suspension():
                return self.dispatch(arguments, options)
        return self.dispatch(arguments, options)

    cdef object dispatch(self, tuple arguments, dict options):
        cdef Entry entry
        cdef tuple entries = self.entries
        cdef int64_t settings = ambient()
        cdef int _attempt
        defaults = creation_defaults()
        for entry in entries:
            if entry.settings != settings:
                continue
            if entry.defaults is defaults or entry.defaults == defaults:
                result = entry.call(self._function, arguments, options)
                if result is not missing:
                    if entry is not entries[0]:
                        self.remember(entry)
                    return result
        for _attempt in range(3):  # another thread may change an input in between
            entry, lasts = self._trace(arguments, options)
            if lasts:
                self.remember(entry)
            result = entry.call(self._function, arguments, options)
            if result is not missing:
                return result
        raise RuntimeError("jit: the inputs of the function keep changing while it is traced")

    cdef int remember(self, Entry entry) except -1:
        others = [each for each in self.entries if each is not entry]
        self.entries = (entry, *others[:MAX_TRACES - 1])
        return 0

    @property
    def _traces(self):
        return len(self.entries)
