"""A back end that writes down the launches that it is given."""

cimport cython
from cython.operator cimport dereference
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from libcpp.map cimport map as ordered_map
from libcpp.pair cimport pair
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

cdef enum:  # as in ROLES, which ir.py explains
    NUMBERS, GIVEN, RESULT, TEMPORARY, CURSOR

cdef enum:
    MAX_FUSED_OPERANDS = 16  # that fit the largest struct

cdef tuple ROLES = ("host", "given", "result", "temporary", "cursor")


cdef struct Memory:
    int role
    int64_t nbytes  # -1 if it does not start at its base, or has gaps
    int64_t scope  # the loop that it was made in, or 0
    int64_t parent, stride  # of a cursor
    int64_t last_use  # where that launch starts
    int64_t writes  # by launches
    int64_t source, source_writes  # what a traced index picked it from, and its writes then
    bint known  # whether the memory itself has the elements, in a trace


@cython.auto_pickle(False)
cdef class Recorder(Capture):
    cdef vector[int64_t] words
    cdef vector[int64_t] numbers  # the contents of HOST, which begin as ir.py says
    cdef ordered_map[pair[int64_t, int64_t], int64_t] constants  # where each lies there
    cdef vector[Memory] buffers
    cdef vector[Address] bases
    cdef unordered_map[size_t, int64_t] by_start  # the buffer of each block of memory
    cdef list operands  # the storages of the launch that it has agreed to take
    cdef list held, objects
    cdef size_t start  # of the launch that is being written

    def __cinit__(self):
        self.reset()

    cdef int reset(self) except -1:
        self.words.clear()
        self.numbers.assign(3 * CONSTANT_BYTES // 8, 0)
        (<float*>self.numbers.data())[CONSTANT_BYTES // 4] = 1
        (<double*>self.numbers.data())[2 * CONSTANT_BYTES // 8] = 1
        self.constants.clear()
        self.buffers.clear()
        self.bases.clear()
        self.by_start.clear()
        self.add_buffer(NUMBERS, NULL, -1)
        if self.held is None or self.held:
            self.held = []
        return 0

    cdef int64_t add_buffer(self, int role, char* base, int64_t nbytes) except -1:
        self.buffers.push_back(Memory(role, nbytes, 0, 0, 0, 0, 0, 0, 0, False))
        self.bases.push_back(base)
        return self.buffers.size() - 1

    cdef inline int64_t find(self, const void* start) noexcept:
        cdef unordered_map[size_t, int64_t].iterator at = self.by_start.find(<size_t>start)
        return ABSENT if at == self.by_start.end() else dereference(at).second

    cdef int64_t buffer_of(self, Storage storage, const View* view, bint writes) except -1:
        raise NotImplementedError

    cdef int finish(self) except -1:
        """A launch has been written."""
        return 0

    cdef int64_t add_numbers(self, const char* data, int64_t nbytes) except -1:
        cdef int64_t offset = 8 * self.numbers.size()
        self.numbers.resize((offset + nbytes + CONSTANT_BYTES - 1) // CONSTANT_BYTES * 2)
        memcpy(<char*>self.numbers.data() + offset, data, nbytes)
        return offset

    cdef int64_t constant_at(self, const View* view) except -1:
        cdef int64_t parts[2]
        parts[0] = parts[1] = 0
        memcpy(parts, view.data, itemsize(view.dtype))
        cdef pair[int64_t, int64_t] bits = pair[int64_t, int64_t](parts[0], parts[1])
        if (parts[0] or parts[1]) and not self.constants.count(bits):
            self.constants[bits] = self.add_numbers(<char*>parts, CONSTANT_BYTES)
        return self.constants[bits] if parts[0] or parts[1] else 0

    cdef int64_t fields_at(self, const char* fields, int64_t nbytes) except -1:
        return self.add_numbers(fields, nbytes)

    cdef int begin(self, int kind, int outputs) except -1:
        self.start = begin_launch(self.words, kind, outputs)
        return 0

    cdef inline int option(self, int64_t word) except -1:
        return add_option(self.words, self.start, word)

    cdef int add_views(self, const View* views, int count, int constants=0) except -1:
        """End the launch with these operands. If one is refused, none of it is kept."""
        cdef int64_t buffer, offset, outputs = (<Header*>&self.words[self.start]).outputs
        cdef int i
        storages, self.operands = self.operands, None
        try:
            for i in range(count):
                if constants >> i & 1:
                    buffer, offset = HOST, self.constant_at(&views[i])
                elif i >= len(storages) or storages[i] is None:
                    buffer, offset = ABSENT, 0
                else:
                    buffer = self.buffer_of(<Storage>storages[i], &views[i], i < outputs)
                    offset = views[i].data - self.bases[buffer]
                    if <size_t>offset > <size_t>self.buffers[buffer].nbytes:
                        raise RuntimeError("a launch has an operand outside its memory")
                add_operand(self.words, self.start, buffer, offset, &views[i])
        except BaseException:
            self.words.resize(self.start)
            raise
        return 0

    cdef int end(self, const View* views, int count, int constants=0) except -1:
        if not size_of(views):
            self.words.resize(self.start)
            self.operands = None
            self.symbols.clear()
            return 0
        self.add_views(views, count, constants)
        return self.finish()

    cdef list described(self):
        cdef Memory each
        cdef list found = []
        for each in self.buffers:
            role = ROLES[each.role]
            found.append(Buffer(role, each.nbytes, each.scope, each.parent, each.stride))
        return found

    cdef int map(
        self, int functor, int dtype, const View* views, int count, int constants=0
    ) except -1:
        self.begin(MAP, 1)
        self.option(functor), self.option(dtype)
        return self.end(views, count, constants)

    cdef int iota(self, const View* out, Number start, Number step, bint whole) except -1:
        self.begin(IOTA, 1)
        self.option(start.whole), self.option(step.whole), self.option(whole)
        return self.end(out, 1)

    cdef int reduce(self, const Reduction* reduction, const View* views, int count) except -1:
        cdef int i
        self.begin(REDUCE, 1)
        self.option(reduction.reducer), self.option(reduction.functor)
        self.option(reduction.dtype), self.option(reduction.axes)
        self.option(bits_of(reduction.options.divisor))
        self.option(bits_of(reduction.options.power)), self.option(reduction.options.root)
        for i in range(1, count if not size_of(&views[1]) else 0):
            self.operands[i] = None  # which is not read, and may point anywhere
        return self.end(views, count)

    cdef int scan(self, int scanner, const View* views, int axis) except -1:
        self.begin(SCAN, 1)
        self.option(scanner), self.option(axis)
        return self.end(views, 2)

    cdef int matmul(self, int semiring, int dtype, const View* views) except -1:
        self.begin(MATMUL, 1)
        self.option(semiring), self.option(dtype)
        return self.end(views, 3)

    cdef int sort(self, const Sorting* sorting) except -1:
        cdef View views[3]
        cdef int i
        views[0].data, views[1].data = sorting.values, sorting.indices
        views[2].data = sorting.source
        for i in range(3):
            views[i].dtype, views[i].ndim = sorting.dtype, 0
        self.begin(SORT, 2)
        self.option(sorting.dtype), self.option(sorting.rows), self.option(sorting.length)
        self.option(sorting.kept), self.option(sorting.descending)
        return self.end(views, 3)

    cdef int search_sorted(self, const View* views, bint right) except -1:
        self.begin(SEARCH, 1)
        self.option(right)
        return self.end(views, 3)

    cdef int compact(self, const View* views, int count) except -1:
        self.begin(COMPACT, 1)
        return self.end(views, count)

    cdef int gather(self, const View* views, Lookup lookup) except -1:
        self.begin(GATHER, 1)
        self.option(lookup.size), self.option(lookup.step)
        if not lookup.size:  # so that the check before this always raises
            self.operands[1] = None
        return self.end(views, 3)

    cdef int scatter(self, int functor, const View* views, int axis, Lookup lookup) except -1:
        self.begin(SCATTER, 1)
        self.option(functor), self.option(axis), self.option(lookup.size)
        self.option(lookup.step), self.option(lookup.distinct)
        if not lookup.size:
            self.operands[0] = None
        return self.end(views, 3)

    cdef int fused(self, const FusedLaunch* launch) except -1:
        cdef View views[MAX_FUSED_OPERANDS]
        cdef const FusedOperand* operands = <const FusedOperand*>launch.params
        cdef int i, axis, count = launch.operands
        for i in range(count):
            views[i].data, views[i].dtype, views[i].ndim = operands[i].data, launch.dtype, 0
            for axis in range(4):
                append_axis(&views[i], 1, operands[i].strides[axis])
        self.begin(FUSED, launch.outputs)
        self.option(launch.kernel), self.option(launch.dtype)
        self.add_views(views, count)
        views[0].dtype, views[0].ndim = UINT8, 0
        append_axis(views, launch.nbytes - count * sizeof(FusedOperand), 1)
        offset = self.fields_at(<const char*>(operands + count), views[0].shape[0])
        add_operand(self.words, self.start, HOST, offset, views)
        return self.finish()
