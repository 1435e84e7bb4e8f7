from libc.stdint cimport int64_t


cdef class Capture(Backend):
    cdef bint is_trace
    cdef int64_t first_node  # the order of the first node of the graph that it made
    cdef int64_t least_size  # the weight of a launch that it could take; 0 once it holds anything
    cdef list outers  # the thread's capture before each entry, or None
    cdef readonly dict unstored  # by id, the results of x[i] += v that are not yet written to x
    cdef readonly object refusal  # the error for asking for a value, unless that was dealt with
    cdef dict symbols  # by the address of the constant or the kernel's field that each one gave

    cdef bint lingers(self) noexcept
    cdef void retire(self) noexcept
    cdef bint takes(self, const View* domain, list storages, int outputs) except -1
    cdef bint holds(self, Storage storage) noexcept
    cdef int reveal(self, Storage storage) except -1
    cdef int note_new(self, Storage storage, int dtype, bint zeroed) except -1
    cdef int note_constant(self, Storage storage) except -1
    cdef int note_resize(self, Storage storage) except -1
    cdef int note_pick(self, Array part, Array whole) except -1
    cdef int note_leaf(self, Array leaf) except -1
    cdef bint note_freed(self, char* data) noexcept
    cdef void inherit(self, Storage heir) noexcept
    cdef bint is_traced(self, Storage storage) except -1
    cdef int call_back(self, function, Array flag, list outputs, list inputs) except -1


cdef int enter_capture(Capture capture) except -1
cdef int leave_capture(Capture capture) except -1
cdef Capture own_capture()
cdef bint is_exposed(Storage block) except -1
cdef int note_write_to(Storage storage, str operation) except -1
cdef bint store_like(View* view, object rule, object value) except -1
cdef void close_traced(Region region, Capture trace) noexcept
cdef bint holds_signals() noexcept
cdef void hold_signals(bint on) noexcept
cdef int check_input(Storage storage) except -1
cdef bint under_transform() except -1
cdef bint works_alone() noexcept
cdef bint work_alone(bint on) noexcept


cdef inline int64_t weight_of(const View* domain) noexcept:
    """Its elements, of which those of 64 bits or more count twice."""
    return size_of(domain) << (itemsize(domain.dtype) >= 8)
