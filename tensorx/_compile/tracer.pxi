"""The capture of `jit`, which records every launch and runs none that depends on an input.

Small work on constants does run, so that the constants stay known.
"""

cimport cython
from cython.operator cimport dereference, predecrement
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.map cimport map as ordered_map
from libcpp.vector cimport vector

from zlib import crc32

cdef enum:
    MAX_FOLDED_BYTES = 1 << 16


cdef struct Span:
    size_t high
    int64_t buffer


cdef inline const void* key_of(Storage block) noexcept:
    """Two blocks that are borrowed may start at one address."""
    return <const void*>block.start if block.owner is None else <const void*>block


@cython.final
@cython.auto_pickle(False)
cdef class Tracer(Recorder):
    cdef readonly object host  # the HostProgram
    cdef readonly frozenset shared  # the ids of the containers that other threads can reach
    cdef readonly list stores  # each symbol among the numbers, with its offset, dtype and rule
    cdef readonly dict kept  # the storage and address of each given buffer that is not an input
    cdef readonly bint adopts  # whether an optimizer has made state
    cdef readonly list devices  # of each buffer
    cdef ordered_map[size_t, Span] inputs  # by their lowest address
    cdef dict known_tensors, symbol_offsets
    cdef set symbolic  # those offsets
    cdef list scopes  # the loops that are open, after a 0
    cdef int64_t loops, hoisting
    cdef int64_t moving, moving_stride  # the buffer that launches reach through a cursor, or 0
    cdef Region region
    cdef Storage target  # of the launch that is being written

    def __init__(self, host, list tensors not None, frozenset shared not None):
        self.is_trace, self.host, self.stores, self.kept, self.devices = True, host, [], {}, [None]
        self.known_tensors, self.symbol_offsets = {id(x): x for x in tensors}, {}
        self.objects, self.shared = [], shared
        self.scopes, self.region, self.symbolic = [0], Region(), set()

    def __enter__(self):
        self.region.enter()
        return Capture.__enter__(self)

    def __exit__(self, *error):
        close_traced(self.region, self)
        Capture.__exit__(self, *error)
        self.region.leave()
        self.held, self.refusal = [], None

    cdef int64_t add_on(self, Device device, int role, char* base, int64_t nbytes) except -1:
        cdef int64_t buffer = self.add_buffer(role, base, nbytes)
        self.buffers[buffer].scope = self.scopes[len(self.scopes) - 1 - self.hoisting]
        self.devices.append(device)
        return buffer

    def add_input(self, Device device not None, size_t base, size_t low, size_t high, bint dense):
        cdef int64_t buffer = self.add_on(device, GIVEN, <char*>base, high - low if dense else -1)
        self.buffers[buffer].scope = 0
        self.inputs[low] = Span(high, buffer)
        return buffer

    def adopt(self, Array state not None):
        """Make new state an input of this trace alone."""
        self.keep(memory_of(state.storage))
        self.adopts = True

    cdef int64_t keep(self, Storage block) except -1:
        cdef size_t low = <size_t>block.start
        buffer = self.add_input(block.device, low, low, low + block.nbytes, True)
        self.kept[buffer] = block, low
        return buffer

    cdef int64_t input_at(self, const char* address) noexcept:
        cdef ordered_map[size_t, Span].iterator found = self.inputs.upper_bound(<size_t>address)
        if found == self.inputs.begin():
            return ABSENT
        cdef Span span = dereference(predecrement(found)).second
        return span.buffer if <size_t>address < span.high else ABSENT

    cdef int note_new(self, Storage storage, int dtype, bint zeroed) except -1:
        cdef View views[2]
        cdef int64_t zero[2]
        cdef int64_t buffer = self.add_on(storage.device, TEMPORARY, storage.start, storage.nbytes)
        self.by_start[<size_t>storage.start] = buffer
        self.buffers[buffer].known = not storage.nbytes
        if zeroed:
            zero[0] = zero[1] = 0
            self.as_vector(views, storage.start, storage.nbytes, dtype)
            self.as_vector(&views[1], <char*>zero, storage.nbytes, dtype)
            views[1].strides[0], self.operands = 0, [storage]
            self.map(COPY, dtype, views, 2, 1 << 1)
        return 0

    cdef void as_vector(self, View* view, char* data, int64_t nbytes, int dtype) noexcept:
        view.data, view.dtype, view.ndim = data, dtype, 0
        append_axis(view, nbytes // itemsize(dtype), itemsize(dtype))

    cdef int note_constant(self, Storage storage) except -1:
        """The buffer starts as a copy of a given one, so that later writes can leave that be."""
        cdef View view
        cdef Storage block = alias(storage, NULL).block, source = block
        cdef int64_t buffer = self.find(key_of(block))
        if not block.nbytes:
            return 0
        self.as_vector(&view, block.start, block.nbytes, UINT8)
        if block.owner is not None:
            if not block.device.is_host or self.input_at(block.start) != ABSENT:
                return 0
            buffer = self.add_on(block.device, TEMPORARY, block.start, block.nbytes)
            self.by_start[<size_t>key_of(block)] = buffer
            self.held.append(block)
            source = allocate(&view, block.device, "jit")  # since its owner may change it
            memcpy(view.data, block.start, block.nbytes)
        cdef int64_t given = self.add_on(block.device, GIVEN, view.data, block.nbytes)
        self.kept[given], self.buffers[given].scope = (source, <size_t>view.data), 0
        self.begin(MAP, 1)
        self.option(COPY), self.option(UINT8)
        add_operand(self.words, self.start, buffer, 0, &view)
        add_operand(self.words, self.start, given, 0, &view)
        self.buffers[buffer].known, self.buffers[buffer].writes = True, 1
        return 0

    cdef bint is_known(self, int64_t buffer) except -1:
        """A loop may change what was made outside it, after the body has read that."""
        return self.buffers[buffer].known and (
            self.buffers[buffer].scope == self.scopes[len(self.scopes) - 1]
            or not self.buffers[buffer].nbytes
        )

    cdef bint is_traced(self, Storage storage) except -1:
        cdef int64_t buffer = self.find(key_of(memory_of(storage)))
        return memory_of(storage).nbytes and (buffer == ABSENT or not self.is_known(buffer))

    cdef bint holds(self, Storage storage) noexcept:
        cdef int64_t buffer = self.find(key_of(memory_of(storage)))
        return buffer != ABSENT and not self.buffers[buffer].known

    cdef int reveal(self, Storage storage) except -1:
        if own_capture() is not self:
            raise RuntimeError("jit: a traced tensor has no values, so no other thread can use it")
        if self.is_traced(storage):
            self.refusal = ValueUnknown(
                "jit: a traced tensor has no values, so Python cannot branch on it, convert it or "
                "move it; choose with tensorx.where or tensorx.cond, loop with tensorx.while_loop, "
                "or return the tensor"
            )
            raise self.refusal
        return 0

    cdef int note_resize(self, Storage storage) except -1:
        cdef int64_t buffer = self.find(key_of(storage))
        if buffer != ABSENT and self.buffers[buffer].scope != self.scopes[len(self.scopes) - 1]:
            raise RuntimeError(
                "jit: a loop or a branch writes batched values to a tensor from outside that is "
                "not batched; carry the tensor, or return the values"
            )
        return 0

    cdef int note_pick(self, Array part, Array whole) except -1:
        cdef int64_t buffer = self.locate(part).buffer, source = self.locate(whole).buffer
        if buffer != ABSENT and source != ABSENT:
            self.buffers[buffer].source = source
            self.buffers[buffer].source_writes = self.buffers[source].writes
        return 0

    cdef int check_current(self, int64_t buffer) except -1:
        cdef int64_t source = self.buffers[buffer].source
        if source and self.buffers[source].writes != self.buffers[buffer].source_writes:
            raise RuntimeError(
                "jit: x[i] is a copy if i is traced, so it cannot show the later write to x; index "
                "again after the write, or keep x[i].copy()"
            )
        return 0

    cdef int note_leaf(self, Array leaf) except -1:
        cdef Storage block = memory_of(leaf.storage)
        if id(leaf) in self.known_tensors:
            return 0
        if self.find(key_of(block)) == ABSENT and self.input_at(leaf.data) == ABSENT:
            self.refuse_hidden()
        elif leaf.storage.node is not None and (<Node>leaf.storage.node).order < self.first_node:
            if (<Node>leaf.storage.node).kind == LEAF:
                self.refuse_hidden()
        return 0

    cdef int refuse_hidden(self) except -1:
        raise RuntimeError(
            "jit: the function uses a tensor that is not among its inputs, so a change to it would "
            "go unseen; pass it as an argument"
        )

    cdef bint note_freed(self, char* data) noexcept:
        self.by_start.erase(<size_t>data)
        return False

    cdef bint takes(self, const View* domain, list storages, int outputs) except -1:
        self.operands, self.target = storages, storages[0]
        return True

    cdef int64_t buffer_of(self, Storage storage, const View* view, bint writes) except -1:
        cdef Storage block = memory_of(storage)
        cdef int64_t cursor, buffer = self.find(key_of(block))
        if buffer == ABSENT:
            buffer = self.input_at(view.data)
        elif writes and block.owner is not None and is_exposed(block):
            raise RuntimeError("jit: cannot write to an array's memory; pass it as an argument")
        if buffer == ABSENT and block.is_constant and not writes:
            buffer = self.keep(block)
        if buffer == ABSENT:
            self.refuse_hidden()
        if self.buffers[buffer].scope not in self.scopes:
            raise RuntimeError(
                "jit: a tensor from inside a loop or a branch is used after it; return it instead"
            )
        self.check_current(buffer)
        if buffer != self.moving:
            return buffer
        cursor = self.add_on(block.device, CURSOR, self.bases[buffer], -1)
        self.buffers[cursor].parent, self.buffers[cursor].stride = buffer, self.moving_stride
        return cursor

    cdef int64_t constant_at(self, const View* view) except -1:
        found = self.symbols.pop(<size_t>view.data, None) if self.symbols else None
        if found is None:
            return Recorder.constant_at(self, view)
        key = found[0].index, view.dtype, found[1]
        if key not in self.symbol_offsets:
            self.symbol_offsets[key] = offset = self.add_numbers(view.data, itemsize(view.dtype))
            self.symbolic.add(offset)
            self.stores.append((found[0].index, offset, dtype_of(view.dtype), found[1]))
        return self.symbol_offsets[key]

    cdef int64_t fields_at(self, const char* fields, int64_t nbytes) except -1:
        cdef int64_t at, offset = self.add_numbers(fields, nbytes)
        for at in range(0, nbytes if self.symbols else 0, 8):
            found = self.symbols.get(<size_t>(fields + at))
            if found is not None:
                self.stores.append((found[0].index, offset + at, None, found[1]))
        return offset

    cdef bint stays_small(self, const Place* out) noexcept:
        """Whether a copy is at most twice as large as what it copies."""
        cdef int64_t source = next_place(out).buffer
        return self.buffers[out.buffer].nbytes <= 2 * self.buffers[source].nbytes

    cdef int finish(self) except -1:
        cdef const Header* header = <const Header*>&self.words[self.start]
        cdef const Place* place = first_place(header)
        cdef View out
        cdef Storage target = self.target
        cdef bint folds = header.kind < SCATTER and header.outputs == 1, reads = header.kind == IOTA
        cdef int64_t i, buffer = place.buffer
        self.target = None
        if folds:
            open_place(&out, place, self.bases.data())
            folds = self.buffers[buffer].role == TEMPORARY and not self.buffers[buffer].writes
            folds &= self.buffers[buffer].scope == self.scopes[len(self.scopes) - 1]
            folds &= size_of(&out) * itemsize(out.dtype) == self.buffers[buffer].nbytes
            # A constant that is cast or copied may be on its way to a GPU.
            copies = header.kind == MAP and options_of(header)[0] == COPY
            copies = copies and self.stays_small(place)
            folds &= self.buffers[buffer].nbytes <= MAX_FOLDED_BYTES or copies
        for i in range(header.operands):
            if place.buffer == ABSENT:
                pass
            elif i < header.outputs:
                self.buffers[place.buffer].writes += 1
                self.buffers[place.buffer].known = False
            elif place.buffer == HOST:
                folds = folds and place.offset not in self.symbolic
            else:
                folds, reads = folds and self.is_known(place.buffer), True
            place = next_place(place)
        if folds and reads and not memory_of(target).is_reserved:
            self.bases[HOST] = <char*>self.numbers.data()
            run_launch(target.device.backend, header, self.bases.data())
            self.words.resize(self.start)
            self.note_constant(memory_of(target))
        return 0

    cdef int call_back(self, function, Array flag, list outputs, list inputs) except -1:
        cdef list tensors = [*outputs, *([] if flag is None else [flag]), *inputs]
        cdef vector[View] views = vector[View](len(tensors))
        cdef Py_ssize_t i
        self.operands = [get_view(<Array?>tensors[i], &views[i]) for i in range(len(tensors))]
        for i in range(len(tensors)):
            if is_batched(<Storage>self.operands[i]):
                raise ValueUnknown("jit: under vmap, this operation cannot be compiled")
            if not size_of(&views[i]):
                self.operands[i] = None
        self.begin(CALL, len(outputs))
        self.option(len(self.objects)), self.option(flag is not None)
        self.objects.append(function)
        self.add_views(views.data(), len(tensors))
        return self.finish()

    def fence(self):
        """Let no later launch be replaced by an equal one from before."""
        self.begin(FENCE, 0)

    def begin_loop(self):
        """Returns a mark, for `outer_uses` and `undo_loop`."""
        self.begin(LOOP, 0)
        self.loops += 1
        self.scopes.append(self.loops)
        return self.start

    def end_loop(self, int64_t count, Array flag=None):
        """The body runs so many times, or with -1 for ever; but only while the flag is true."""
        cdef View view
        self.begin(END, 0)
        self.option(count), self.option(self.scopes.pop())
        self.operands = [] if flag is None else [get_view(flag, &view)]
        self.add_views(&view, flag is not None)

    def position(self):
        return self.words.size()

    def rewind(self, size_t mark):
        """Forget the launches since a `position`."""
        self.words.resize(min(mark, self.words.size()))

    def undo_loop(self, size_t mark):
        self.rewind(mark)
        self.scopes.pop()

    def outer_uses(self, size_t mark):
        """Return the buffers from outside an open loop that its body reads, and those it writes."""
        cdef const Header* header = <const Header*>&self.words[mark]
        cdef const Place* place
        cdef int64_t i, buffer
        reads, writes, inner = set(), set(), self.scopes[len(self.scopes) - 1]
        while <const int64_t*>header < self.words.data() + self.words.size():
            place = first_place(header)
            for i in range(header.operands):
                buffer, place = place.buffer, next_place(place)
                if buffer > HOST and self.buffers[buffer].role == CURSOR:
                    buffer = self.buffers[buffer].parent
                if buffer > HOST and self.buffers[buffer].scope < inner:
                    self.check_current(buffer)  # the next turn reads it after this one's writes
                    (writes if i < header.outputs else reads).add(buffer)
            header = next_launch(header)
        return reads, writes

    def outside_loop(self, function, *arguments):
        """Return a new tensor that outlasts the open loop. The function must launch nothing."""
        self.hoisting = 1
        try:
            return function(*arguments)
        finally:
            self.hoisting = 0

    def stepping(self, Array stack not None, int64_t stride, function, *arguments):
        """Call a function whose launches reach `stack` so many bytes further on at each turn."""
        self.moving, self.moving_stride = max(self.locate(stack).buffer, 0), stride
        try:
            return function(*arguments)
        finally:
            self.moving = 0

    def locate(self, Array x not None):
        """Return the window of a tensor, or of its first example. The buffer may be ABSENT."""
        cdef View view
        cdef Storage storage = get_view(x, &view), block = block_of(storage)
        while block.batch is not None:
            view.data, block = view.data + block.batch.offset, block.batch.parent
        cdef int64_t buffer = self.find(key_of(block))
        if buffer == ABSENT or not size_of(&view):
            buffer = self.input_at(view.data) if size_of(&view) else ABSENT
        offset = 0 if buffer == ABSENT else view.data - self.bases[buffer]
        return Window(buffer, offset, dtype_of(x.code), x.shape, x.strides)

    def make_result(self, Array x not None):
        """Return the window of a tensor that each replay must give."""
        cdef View view
        cdef Storage storage = get_view(x, &view)
        if is_batched(storage):
            raise RuntimeError("vmap: a batched tensor is used after its vmap; return it instead")
        cdef int64_t buffer = self.buffer_of(storage, &view, False) if size_of(&view) else HOST
        if self.buffers[buffer].role == TEMPORARY:
            self.buffers[buffer].role = RESULT
        return self.locate(x)

    def program(self):
        """Return the launches, the buffers, and the contents of the host's buffer."""
        numbers = (<char*>self.numbers.data())[:8 * self.numbers.size()]
        return decode(self.words, self.objects), self.described(), numbers

    def fingerprint(self):
        """Return what is equal for two traces that compute the same from the same inputs."""
        cdef vector[int64_t] words = self.words
        cdef Header* header = <Header*>words.data()
        cdef Place* place
        cdef int64_t i, nbytes
        cdef list numbers = []
        while <int64_t*>header < words.data() + words.size():
            place = <Place*>first_place(header)
            for i in range(header.operands):
                if place.buffer == HOST:
                    nbytes = (<int64_t*>(place + 1))[0] if header.kind == FUSED else CONSTANT_BYTES
                    numbers.append((<char*>self.numbers.data() + place.offset)[:nbytes])
                    place.offset = 0
                place = <Place*>next_place(place)
            header = <Header*>next_launch(header)
        for storage, address in self.kept.values():
            if (<Storage>storage).device.is_host and not (<Storage>storage).is_constant:
                numbers.append(crc32((<char*><size_t>address)[:(<Storage>storage).nbytes]))
        return (<char*>words.data())[:8 * words.size()], numbers
