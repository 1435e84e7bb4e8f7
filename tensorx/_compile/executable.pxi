"""Replays the steps of a compiled program, with no Python between them."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

cdef enum:
    ARENA = 1  # the slot of the temporaries; HOST is slot 0
    POLL_STEPS = 256
    MAX_PASS_OPERANDS = 4096

cdef double GIL_SECONDS = 0.02  # for which a replay of small steps keeps other threads waiting


cdef struct Run:
    Address* bases  # of each slot
    void* held  # a list of what keeps them valid
    int until_poll
    double polled


cdef int poll(Run* run) except -1:
    run.until_poll = POLL_STEPS
    if not run.polled:
        run.polled = now()
    elif now() > run.polled + GIL_SECONDS:
        run.polled = 0
        with nogil:
            pass
    return 0 if holds_signals() else PyErr_CheckSignals()


cdef Storage allocate_bytes(int64_t nbytes, Device device, str operation):
    cdef View view
    view.dtype, view.ndim = UINT8, 0
    append_axis(&view, nbytes, 1)
    return allocate(&view, device, operation)


def prepare(Device device not None, work):
    """Return the back end's pass for a chain, a product or a scalar program."""
    return device.backend.prepare(work)


def scalar_kernels(Device device not None):
    return device.backend.scalar_kernels or frozenset()


@cython.final
@cython.auto_pickle(False)
cdef class Executable:
    """`places` has the slot of each buffer and its offset there. Any thread may run it.

    A run is given the addresses of the `external` buffers, which have the slots after ARENA.
    """

    cdef Device device
    cdef vector[int64_t] words
    cdef list objects
    cdef readonly list external
    cdef readonly int64_t arena_bytes
    cdef int slots
    cdef Pace pace

    def __cinit__(
        self, Device device not None, list steps not None, dict places not None,
        list external not None, int slots, int64_t arena_bytes,
    ):
        self.device, self.objects, self.external = device, [], external
        self.slots, self.arena_bytes, self.pace = slots, arena_bytes, first_pace()
        self.encode(steps, places)

    cdef int encode(self, list steps, dict places) except -1:
        cdef View view
        cdef size_t start, end
        cdef str letters
        cdef Py_ssize_t i
        for step in steps:
            start = begin_launch(self.words, KINDS.index(step.kind), len(step.outputs))
            letters = FORMATS[step.kind]
            for i, option in enumerate(step.options):
                add_option(self.words, start, self.word(letters[i] if letters else "i", option))
            if step.body is not None:
                add_option(self.words, start, 0)  # for the words of the body
            if len(step.outputs) + len(step.inputs) > MAX_PASS_OPERANDS and step.kind == "pass":
                raise ValueError("a pass has too many operands")
            for window in (*step.outputs, *step.inputs):
                read_window(&view, window)
                slot, offset = places[window[0]]
                add_operand(self.words, start, slot, offset + window[1], &view)
            if step.body is not None:
                end = self.words.size()
                self.encode(step.body, places)
                start += sizeof(Header) // 8 + len(step.options)
                self.words[start] = self.words.size() - end
        return 0

    cdef int64_t word(self, Py_UCS4 letter, object option) except? -1:
        if letter == "k":
            return kernel_id(option)
        if letter == "d":
            return (<DType?>option).code
        if letter == "o":
            self.objects.append(option)
            return len(self.objects) - 1
        return bits_of(option) if letter == "f" else <int64_t>option

    cdef int run(self, Address* bases, list held) except -1:
        """`bases` has room for all slots."""
        cdef Storage arena
        cdef Run run = Run(bases, <void*>held, POLL_STEPS, 0)
        if self.arena_bytes:
            arena = allocate_bytes(self.arena_bytes, self.device, "jit")
            held.append(arena)
            bases[ARENA] = arena.start
        cdef const Header* first = <const Header*>self.words.data()
        if not (self.device.is_host and is_timed(&self.pace)):
            return self.run_block(&run, first, self.words.size())
        cdef double started = now()
        cdef bint was_alone = work_alone(runs_alone(&self.pace))
        try:
            self.run_block(&run, first, self.words.size())
        finally:
            work_alone(was_alone)
        note_run(&self.pace, now() - started)
        return 0

    cdef int run_block(self, Run* run, const Header* header, int64_t words) except -1:
        cdef const Header* end = <const Header*>(<const int64_t*>header + words)
        while header < end:
            if header.kind == PROGRAM:
                (<Pass>self.objects[options_of(header)[0]]).run(run.bases)
            elif header.kind == PASS:
                self.run_pass(run, header)
            elif header.kind == CALL:
                self.run_call(run, header)
            elif header.kind == LOOP:
                words = options_of(header)[header.options - 1]
                self.run_loop(run, header, words)
                header = <const Header*>(<const int64_t*>next_launch(header) + words)
                continue
            else:
                run_launch(self.device.backend, header, run.bases)
            header = next_launch(header)
            run.until_poll -= 1
            if run.until_poll <= 0:
                poll(run)
        return 0

    cdef int run_pass(self, Run* run, const Header* header) except -1:
        cdef Address operands[MAX_PASS_OPERANDS]
        cdef const Place* place = first_place(header)
        cdef int i
        for i in range(header.operands):
            operands[i], place = run.bases[place.buffer] + place.offset, next_place(place)
        return (<Pass>self.objects[options_of(header)[0]]).run(operands)

    cdef inline bint is_set(self, Run* run, const Place* flag) except -1:
        cdef char value
        if self.device.is_host:
            return address_of(flag, run.bases)[0] != 0
        self.device.backend.transfer(&value, address_of(flag, run.bases), 1)
        return value != 0

    cdef int run_loop(self, Run* run, const Header* header, int64_t words) except -1:
        """The options are the count, then a slot, its parent's, an offset and a stride for each
        cursor. An operand is a flag, and the loop ends when that is false.
        """
        cdef const int64_t* options = options_of(header)
        cdef const int64_t* cursor
        cdef int64_t turn = 0
        while turn != options[0] and (not header.operands or self.is_set(run, first_place(header))):
            cursor = options + 1
            while cursor < options + header.options - 1:
                run.bases[cursor[0]] = run.bases[cursor[1]] + cursor[2] + turn * cursor[3]
                cursor += 4
            self.run_block(run, next_launch(header), words)
            turn += 1
            run.until_poll -= 1
            if run.until_poll <= 0:
                poll(run)
        return 0

    cdef int run_call(self, Run* run, const Header* header) except -1:
        """Call Python. With a flag, which is then the first input, only if that is set."""
        cdef View view
        cdef const Place* place = first_place(header)
        cdef bint flagged = options_of(header)[1]
        cdef list tensors = []
        cdef int i
        if flagged and not self.is_set(run, place):
            return 0
        owner = tuple(<list>run.held)
        for i in range(header.operands):
            open_place(&view, place, run.bases)
            view.data = view.data or <char*>run.bases  # an empty tensor has no buffer
            tensors.append(wrap(&view, borrow(owner, self.device, &view), i >= header.outputs))
            place = next_place(place)
        results = self.objects[options_of(header)[0]](*tensors[header.outputs + flagged:])
        for i in range(header.outputs):
            tensors[i][...] = results[i]
        return 0
