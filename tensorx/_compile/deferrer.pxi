"""The capture of `fuse`, which puts off large elementwise work and reductions.

A *flush* runs what has been put off. It computes the tensors that Python still has, and the others
become temporaries of the compiler. If Ctrl-C or a lack of memory stops one, the work stays put off,
even after the function has ended, until one of its tensors is used.
"""

cimport cython
from cpython.object cimport PyObject_Call
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport int64_t
from libcpp.pair cimport pair
from libcpp.vector cimport vector
from posix.unistd cimport usleep

cdef enum:
    MAX_LAUNCHES = 1024
    MAX_SMALL_RUN = 32  # of launches in a row, each of which costs more to put off than to run
    MAX_ORPHAN_BYTES = 1 << 26  # of inputs that only the launches still need
    MAX_PROGRAMS = 256

# In the units of `weight_of`. Less runs at once, unless it needs what has been put off.
cdef int64_t LARGE = 1 << 14
# In elements times launches. Ctrl-C waits for work in place, so no more than the first is put off.
# Less than the second is never worth compiling, and less than the third only if it comes again.
cdef double MAX_WORK = 2.0**29, TRIVIAL_WORK = 2.0**15, REPEATED_WORK = 2.0**24

cdef list spare = []  # a Deferrer, which takes a microsecond to make
cdef dict programs = {}  # by what was recorded; None for what has been seen once


cdef Capture suspension():
    return Capture.__new__(Capture)


@cython.final
@cython.auto_pickle(False)
cdef class Deferrer(Recorder):
    cdef Device device
    cdef int64_t launches, small_run, orphan_bytes
    cdef double work
    cdef bint reduces
    cdef long flusher  # the thread that is running a flush, or 0

    cdef bint overwrites  # memory that had elements, so that a flush cannot start again
    cdef set reserved  # the buffers that have no memory

    def __cinit__(self):
        self.least_size = LARGE

    def __exit__(self, kind, *_rest):
        self.leave(kind is None or issubclass(kind, Exception))

    cdef int leave(self, bint flushes) except -1:
        try:
            if flushes or self.overwrites:
                self.flush()
        finally:
            leave_capture(self)
        return 0

    cdef bint lingers(self) noexcept:
        cdef pair[size_t, int64_t] each
        for each in self.by_start:
            if self.buffers[each.second].writes:
                return True
        return False

    cdef bint takes(self, const View* domain, list storages, int outputs) except -1:
        cdef int64_t buffer, size = size_of(domain) if domain else 0
        cdef bint depends = False
        cdef Py_ssize_t i
        if self.flusher:
            self.flush()  # which waits for that thread
        for i in range(len(storages) if self.launches else 0):
            if storages[i] is not None:
                buffer = self.find(memory_of(<Storage>storages[i]).start)
                depends |= buffer != ABSENT and (i < outputs or self.buffers[buffer].writes > 0)
        cdef bint is_large = size and weight_of(domain) >= LARGE
        cdef bint defers = is_large or size and depends and self.small_run < MAX_SMALL_RUN
        for storage in storages if defers else ():
            # Another library could change that memory before the flush.
            defers &= storage is None or not is_exposed(memory_of(<Storage>storage))
        if not defers:
            if depends:
                self.flush()
            return False
        cdef Device device = (<Storage>storages[0]).device
        cdef bint is_full = self.launches == MAX_LAUNCHES
        if self.work + size > MAX_WORK and (self.overwrites or self.is_given(storages[0])):
            is_full = True
        if is_full or self.orphan_bytes > MAX_ORPHAN_BYTES or device is not self.device:
            self.flush()
        self.device, self.operands = device, storages
        self.work += size
        self.small_run = 0 if is_large else self.small_run + 1
        return True

    cdef bint is_given(self, Storage target) except -1:
        """Whether a launch writes to memory that may have elements."""
        cdef int64_t buffer = self.find(memory_of(target).start)
        if buffer == ABSENT:
            return memory_of(target).was_changed
        return self.buffers[buffer].role == GIVEN

    cdef int64_t buffer_of(self, Storage storage, const View* view, bint writes) except -1:
        cdef Storage block = memory_of(storage)
        cdef int64_t buffer = self.find(block.start)
        cdef bint whole
        if buffer == ABSENT:
            whole = is_dense(view) and size_of(view) * itemsize(view.dtype) == block.nbytes
            if whole and block.data:
                buffer = self.add_buffer(RESULT if writes else GIVEN, block.start, block.nbytes)
            else:  # offsets from the first view are the same for each slice of a larger tensor
                buffer = self.add_buffer(GIVEN, view.data, -1)
            self.by_start[<size_t>block.start] = buffer
            self.buffers[buffer].scope = -1 - self.launches
            if not block.data:
                self.held.append(block)
            if block.is_reserved:
                self.reserved = {buffer, *(self.reserved or ())}
        elif self.buffers[buffer].scope == -1 - self.launches:  # its first launch also reads it
            self.buffers[buffer].role = GIVEN
        self.buffers[buffer].writes += writes
        self.buffers[buffer].last_use = self.start
        self.overwrites |= self.buffers[buffer].writes > 0 and self.buffers[buffer].role == GIVEN
        return buffer

    cdef int finish(self) except -1:
        self.launches, self.least_size = self.launches + 1, 0
        self.reduces |= (<Header*>&self.words[self.start]).kind == REDUCE
        return 0

    cdef bint holds(self, Storage storage) noexcept:
        return self.launches and self.find(memory_of(storage).start) != ABSENT

    cdef int reveal(self, Storage storage) except -1:
        return self.flush()

    cdef bint note_freed(self, char* data) noexcept:
        cdef int64_t buffer = self.find(data)
        if buffer == ABSENT:
            return False
        self.by_start.erase(<size_t>data)
        if self.buffers[buffer].role == RESULT and not self.flusher:
            self.buffers[buffer].role = TEMPORARY
            if not self.outers:
                self.retire()
            return False
        return True

    cdef void inherit(self, Storage heir) noexcept:
        self.held.append(heir)
        self.orphan_bytes += heir.nbytes

    cdef int flush(self) except -1:
        cdef long thread = PyThread_get_thread_ident()
        while self.flusher and self.flusher != thread:
            with nogil:
                usleep(50)
        if self.flusher or not self.launches:
            return 0
        cdef size_t i
        for buffer in self.reserved or ():
            if self.buffers[buffer].role != TEMPORARY:
                raise MemoryError(f"fuse: cannot allocate {self.buffers[buffer].nbytes:,} bytes")
        self.flusher, self.bases[HOST] = thread, <char*>self.numbers.data()
        try:
            for i in range(self.buffers.size()):
                self.buffers[i].scope = 0
            if self.lingers():
                self.run(self.compiled())
            else:  # nothing could see the results
                self.forget()
        finally:
            self.flusher = 0
        return 0

    cdef int run(self, Executable executable) except -1:
        """Work in place cannot start again, so it runs to its end, unless it is one launch."""
        cdef bint held = holds_signals(), is_over = self.overwrites
        hold_signals(held or self.overwrites and self.launches > 1)
        try:
            self.run_plainly() if executable is None else self.run_compiled(executable)
            is_over = True
        finally:
            hold_signals(held)
            if is_over:
                self.forget()
        return 0

    cdef int forget(self) except -1:
        self.launches = self.orphan_bytes = self.work = self.reduces = self.overwrites = 0
        _inputs, self.reserved = self.held, None  # whose finalisers must wait
        self.least_size = LARGE
        self.reset()
        self.retire()
        return 0

    cdef Executable compiled(self):
        """None if the launches should run one by one."""
        cdef vector[int64_t] key = self.words
        cdef Memory each
        if self.launches == 1 or self.work < TRIVIAL_WORK:
            return None
        for each in self.buffers:
            key.push_back(each.nbytes << 3 | each.role)
        key.push_back(<int64_t><void*>self.device)
        name = (<char*>key.data())[:8 * key.size()]
        executable = programs.get(name)
        if executable is not None:
            return executable
        # A fused reduction adds in another order, and one program must always give the same bits.
        if name in programs or self.reduces or self.reserved or self.work >= REPEATED_WORK:
            with suspension():
                from tensorx._compile.compiler import compile_program

                launches = decode(self.words, self.objects)
                executable = compile_program(launches, self.described(), self.device)[0]
        programs[name] = executable
        for oldest in list(programs)[:-MAX_PROGRAMS] if len(programs) > MAX_PROGRAMS else ():
            programs.pop(oldest, None)
        return executable

    cdef int run_compiled(self, Executable executable) except -1:
        cdef vector[Address] bases = vector[Address](executable.slots)
        cdef Py_ssize_t i
        bases[HOST] = self.bases[HOST]
        for i in range(len(executable.external)):
            bases[ARENA + 1 + i] = self.bases[<size_t>executable.external[i]]
        return executable.run(bases.data(), [])

    cdef int run_plainly(self) except -1:
        cdef const Header* header = <const Header*>self.words.data()
        cdef const Place* place
        cdef Storage block
        cdef dict temporaries = {}
        cdef int64_t start, _launch, _operand
        for _launch in range(self.launches):
            start, place = <const int64_t*>header - self.words.data(), first_place(header)
            if self.buffers[place.buffer].role == TEMPORARY and place.buffer not in temporaries:
                block = allocate_bytes(self.buffers[place.buffer].nbytes, self.device, "fuse")
                temporaries[place.buffer] = block
                self.bases[place.buffer], block = block.start, None  # so that its last use frees it
            run_launch(self.device.backend, header, self.bases.data())
            for _operand in range(header.operands if temporaries else 0):
                if self.buffers[place.buffer].last_use == start:
                    temporaries.pop(place.buffer, None)
                place = next_place(place)
            header = next_launch(header)
        return 0


cpdef call_fused(function, tuple arguments, dict options):
    """Call a function, and put its large work off until it returns or reads a value."""
    if isinstance(own_capture(), Recorder):
        return function(*arguments, **options)
    cdef Deferrer deferrer = spare.pop() if spare else Deferrer.__new__(Deferrer)
    deferrer.least_size = LARGE
    enter_capture(deferrer)
    try:
        result = PyObject_Call(function, arguments, options)
    except BaseException as error:
        deferrer.leave(isinstance(error, Exception))
        raise
    deferrer.leave(True)
    if not spare:
        spare.append(deferrer)
    return result


def count_fused_programs():
    return len(programs)


def forget_fused_programs():
    programs.clear()


def set_thresholds(int64_t large, double trivial_work, double repeated_work):
    """Returns the old ones."""
    global LARGE, TRIVIAL_WORK, REPEATED_WORK
    before = LARGE, TRIVIAL_WORK, REPEATED_WORK
    LARGE, TRIVIAL_WORK, REPEATED_WORK = large, trivial_work, repeated_work
    return before
