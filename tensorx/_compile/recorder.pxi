"""A back end that computes nothing, and notes what it is asked for.

Tensors on it are *fake*. They have true shapes, strides, dtypes, names and history, so every
operation runs on them as it is, but their addresses lead nowhere.
"""

cimport cython
from libc.stdint cimport int64_t, uintptr_t

from bisect import bisect_right

cdef enum:
    GAP = 1024  # between buffers, and a multiple of every alignment


@cython.final
@cython.auto_pickle(False)
cdef class Recorder(Backend):
    cdef readonly list buffers
    cdef readonly list launches  # None stands for a kernel that no chain can hold
    cdef list lows, origins
    cdef dict devices
    cdef uintptr_t free

    def __cinit__(self):
        self.buffers, self.launches, self.lows, self.origins, self.devices = [], [], [], [], {}
        self.free = GAP

    cdef char* reserve(self, int64_t nbytes, int64_t origin, bint zeroed, bint given) except NULL:
        if self.devices is None:
            refuse_value()
        if nbytes > 1 << 50 or self.free >> 62:
            raise MemoryError
        self.buffers.append(Buffer(nbytes, zeroed, given))
        self.lows.append(self.free)
        self.origins.append(self.free + origin)
        self.free += (nbytes // GAP + 2) * GAP
        return <char*><uintptr_t>self.origins[len(self.origins) - 1]

    def fake(self, Array x not None, bint keeps_history):
        """Return a fake tensor for `x`, on a buffer of its own."""
        cdef View view
        cdef Device real = get_view(x, &view).device
        cdef Reach span = reach(&view) if size_of(&view) else Reach(view.data, view.data)
        if real.stands_for is not None:
            refuse_value()
        if real not in self.devices:
            self.devices[real] = Device(real.type, real.index, self, real)
        view.data = self.reserve(span.high - span.low, view.data - span.low, False, True)
        cdef Storage storage = borrow(None, self.devices[real], &view)
        if not size_of(&view):
            storage.start = view.data
        storage.holds = x.storage.holds
        cdef Array copy = new_array(&view, storage, x.readonly)
        if keeps_history and requires_grad(x):
            copy = watched(copy, False, "fuse")
        copy.labels = x.labels
        return copy

    def close(self):
        """Make any later use of a fake tensor an error."""
        self.devices = None

    def window(self, Array x not None):
        """Return where a fake tensor lies, or None for another tensor."""
        cdef View view
        cdef Storage storage = get_view(x, &view)
        if storage.device.backend is not self:
            return None
        if not size_of(&view) and storage.start:  # an empty view may point outside its buffer
            view.data = storage.start
        return self.window_at(&view)

    cdef object window_at(self, const View* view):
        cdef Py_ssize_t buffer = max(bisect_right(self.lows, <uintptr_t>view.data) - 1, 0)
        return Window(
            buffer, <int64_t>view.data - self.origins[buffer], dtype_of(view.dtype),
            shape_of(view), as_tuple(view.strides, view.ndim),
        )

    cdef int note(self, object launch) except -1:
        if self.devices is None:
            refuse_value()
        check_untraced()
        self.launches.append(launch)
        return 0

    cdef char* allocate(self, int64_t nbytes, bint zeroed) except NULL:
        return self.reserve(nbytes, 0, zeroed, False)

    cdef int transfer(self, char* _to, const char* _source, int64_t _nbytes) except -1:
        return refuse_value()

    cdef int map(
        self, int functor, int dtype, const View* views, int count, int constants=0
    ) except -1:
        cdef int i
        if size_of(views) == 0:
            return self.note(None)
        inputs = tuple([
            Constant(dtype_of(views[i].dtype), views[i].data[:itemsize(views[i].dtype)])
            if constants >> i & 1 else self.window_at(&views[i])
            for i in range(1, count)
        ])
        name = kernel_name(functor).decode()
        return self.note(Launch(name, dtype_of(dtype), self.window_at(views), inputs))

    cdef int reduce(self, const Reduction* reduction, const View* views, int _count) except -1:
        cdef int i
        if reduction.functor != COPY or size_of(&views[1]) <= size_of(views):
            return self.note(None)
        return self.note(Launch(
            kernel_name(reduction.reducer).decode(), dtype_of(reduction.dtype),
            self.window_at(views), (self.window_at(&views[1]),),
            Reducer(reduction.options.divisor, reduction.options.power, reduction.options.root),
            tuple([i for i in range(views[1].ndim) if reduction.axes & axis_bit(i)]),
        ))

    cdef int iota(self, const View* _out, Number _start, Number _step, bint _whole) except -1:
        return self.note(None)

    cdef int scan(self, int _scanner, const View* _views, int _axis) except -1:
        return self.note(None)

    cdef int matmul(self, int _semiring, int _dtype, const View* _views) except -1:
        return self.note(None)

    cdef int sort(self, const Sorting* _sorting) except -1:
        return self.note(None)

    cdef int search_sorted(self, const View* _views, bint _right) except -1:
        return self.note(None)

    cdef int gather(self, const View* _views, Lookup _lookup) except -1:
        return self.note(None)

    cdef int scatter(self, int _functor, const View* _views, int _axis, Lookup _lookup) except -1:
        return self.note(None)

    cdef int compact(self, const View* _views, int _count) except -1:
        return self.note(None)

    cdef bint has_fused(self, int _kernel, int _dtype) except -1:
        return True

    cdef int fused(self, const FusedLaunch* _launch) except -1:
        return self.note(None)
