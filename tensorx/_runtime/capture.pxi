"""Where `fuse` and `jit` take launches out of the way to the back end.

Tensors keep their device and their memory under a capture. What changes is when that memory gets
its elements: later under `fuse`, and never in a trace of `jit`. So all that reads or writes
elements, other than a launch, first calls `check_known`.
"""

cimport cython

from functools import partial


cdef extern from *:
    """
    static thread_local void* thread_capture = nullptr;
    static thread_local bool signals_held = false;
    static thread_local bool thread_alone = false;
    """
    void* thread_capture
    bint thread_alone
    bint signals_held

cdef int capturing = 0  # how many there are in all threads; with none, nothing looks further
cdef tuple captures = ()
cdef object deferring = None  # the class of the captures of `fuse`, once one has been entered


class ValueUnknown(RuntimeError, TypeError):
    """Python asks for elements that a traced or batched tensor does not have."""


@cython.auto_pickle(False)
cdef class Capture(Backend):
    """A back end that records the launches of the thread that has entered it.

    This base class records none, and so suspends an outer capture.
    """

    def __cinit__(self):
        self.outers, self.symbols, self.unstored = [], {}, {}

    def __enter__(self):
        enter_capture(self)
        return self

    def __exit__(self, *_error):
        leave_capture(self)

    cdef bint lingers(self) noexcept:
        """Whether it has work that a later use of its tensors must finish."""
        return False

    cdef void retire(self) noexcept:
        global capturing, captures
        if not self.outers and not self.lingers():
            _before = captures  # so that no finaliser runs while the two disagree
            if capturing == 1:
                captures = () if captures[0] is self else captures
            else:
                captures = tuple([each for each in captures if each is not self])
            capturing = len(captures)

    cdef bint takes(self, const View* domain, list storages, int outputs) except -1:
        """Whether it records the next launch, whose operands lie in these storages or Nones.

        `domain` has the shape that an elementwise launch or a reduction runs over, or is null.
        """
        return False

    cdef bint holds(self, Storage storage) noexcept:
        """Whether a recorded launch has a part in the memory."""
        return False

    cdef int reveal(self, Storage storage) except -1:
        """Give the memory its elements, and be done with them; or raise."""
        return 0

    cdef int note_new(self, Storage storage, int dtype, bint zeroed) except -1:
        return 0

    cdef int note_constant(self, Storage storage) except -1:
        """The memory is new, and has been given its elements other than by a launch."""
        return 0

    cdef int note_resize(self, Storage storage) except -1:
        return 0

    cdef int note_pick(self, Array part, Array whole) except -1:
        """A traced index has given a copy, where a plain call gives a view."""
        return 0

    cdef int note_leaf(self, Array leaf) except -1:
        return 0

    cdef bint note_freed(self, char* data) noexcept:
        """Whether it still needs the memory, which it is then given by `inherit`."""
        return False

    cdef void inherit(self, Storage heir) noexcept:
        pass

    cdef bint is_traced(self, Storage storage) except -1:
        return False

    cdef int call_back(self, function, Array flag, list outputs, list inputs) except -1:
        raise NotImplementedError


cdef int enter_capture(Capture capture) except -1:
    global capturing, captures, thread_capture, deferring
    if not capture.outers:
        captures = captures + (capture,) if capturing else (capture,)
        capturing, capture.first_node = len(captures), nodes_made + 1
    capture.outers.append(own_capture())
    thread_capture = <void*>capture
    if defers():
        deferring = type(capture)
    return 0


cdef int leave_capture(Capture capture) except -1:
    global thread_capture
    if thread_capture == <void*>capture:
        outer = capture.outers.pop()
        thread_capture = NULL if outer is None else <void*>outer
        capture.retire()
    return 0


cdef Capture own_capture():
    return <Capture>thread_capture if capturing and thread_capture else None


cdef inline bint is_tracing() noexcept:
    return not is_left_alone(NULL) and thread_capture and (<Capture>thread_capture).is_trace


cdef inline bint is_capturing() noexcept:
    return capturing and thread_capture and type(<Capture>thread_capture) is not Capture


cdef inline bint defers() noexcept:
    return is_capturing() and not (<Capture>thread_capture).is_trace


cdef inline bint is_traced(Storage storage) except -1:
    """Whether this thread's trace lacks the elements."""
    return is_tracing() and (<Capture>thread_capture).is_traced(storage)


cdef inline bint is_left_alone(const View* domain) noexcept:
    """Whether a launch is sure to run at once. It spares small work under `fuse` any cost."""
    if capturing != 1:
        return not capturing
    return (weight_of(domain) if domain else 0) < (<Capture>captures[0]).least_size


cdef inline Backend backend_for(
    const View* domain, Storage target, Storage a=None, Storage b=None, Storage c=None
):
    """The back end for a launch on these operands, of which a constant is None."""
    if is_left_alone(domain):
        return target.device.backend
    return backend_for_all(target.device, domain, [target, a, b, c], 1)


cdef Backend backend_for_all(Device device, const View* domain, list storages, int outputs):
    cdef Capture capture, own = own_capture()
    for capture in captures if capturing > (own is not None) else ():
        for storage in storages if capture is not own else ():
            if storage is not None and capture.holds(<Storage>storage):
                capture.reveal(<Storage>storage)
    if own is not None and own.takes(domain, storages, outputs):
        return own
    if storages[0] is not None and memory_of(<Storage>storages[0]).is_reserved:
        raise MemoryError(f"cannot allocate {memory_of(<Storage>storages[0]).nbytes:,} bytes")
    return device.backend


cdef inline bint is_captured(Storage storage) noexcept:
    return not is_left_alone(NULL) and is_held(storage)


cdef bint is_held(Storage storage) noexcept:
    cdef Capture capture
    for capture in captures:
        if capture.holds(storage):
            return True
    return is_tracing()


cdef int reveal(Storage storage) except -1:
    cdef Capture capture
    for capture in captures:
        if capture.holds(storage) or capture.is_trace and capture is own_capture():
            capture.reveal(storage)
    return 0


cdef inline int check_known(Storage storage) except -1:
    """Call this before the host reads or writes elements, or hands out their address."""
    if is_batched(storage):
        refuse_batched()
    return reveal(storage) if capturing else 0


cdef inline int check_exportable(Array array, str operation) except -1:
    check_known(array.storage)
    return refuse_export(operation) if requires_grad(array) and recording() else 0


cdef inline int note_constant(Storage storage) except -1:
    return (<Capture>thread_capture).note_constant(storage) if is_tracing() else 0


cdef inline int note_leaf(Array leaf) except -1:
    """Call this before a use of `grad`."""
    return (<Capture>thread_capture).note_leaf(leaf) if is_tracing() else 0


cdef bint bequeath(Device device, char* data, int64_t nbytes) noexcept:
    """Pass dying memory on to the captures that still need it, if there are any."""
    cdef Storage heir = None
    cdef Capture capture
    for capture in captures:
        if capture.note_freed(data):
            if heir is None:
                heir = borrow(None, device, NULL)
                heir.data, heir.start, heir.nbytes = data, data, nbytes
            capture.inherit(heir)
    return heir is not None


cdef int note_write_to(Storage storage, str operation) except -1:
    return note_write(storage, operation)


cdef int check_input(Storage storage) except -1:
    """Another thread may have put off work on what a replay is about to use."""
    return reveal(storage) if capturing else 0


cdef void close_traced(Region region, Capture trace) noexcept:
    """Close the tensors of a trace that have no elements, and let the others go."""
    cdef void* array
    while region.count:
        array = region.members[region.count - 1]
        if trace.holds((<Array>array).storage):
            close_array(array)
        else:
            withdraw(array)


cdef bint holds_signals() noexcept:
    """Whether Ctrl-C must wait, since tensors that users have are being given their elements."""
    return signals_held


cdef void hold_signals(bint on) noexcept:
    global signals_held
    signals_held = on


cdef bint works_alone() noexcept:
    """Whether this thread's launches must not start other threads."""
    return thread_alone


cdef bint work_alone(bint on) noexcept:
    """Returns the setting before."""
    global thread_alone
    before, thread_alone = thread_alone, on
    return before


def as_constant(Array x not None):
    """Return a lasting tensor, whose memory the caller promises that nothing will write to."""
    memory_of(alias(x.storage, NULL)).is_constant = True
    return lasting(x)


def current_trace():
    """Return this thread's trace of `jit`, or None."""
    return own_capture() if is_tracing() else None


def check_untraced(str operation):
    """Called by whatever has an effect that a replay could not repeat."""
    if is_tracing():
        raise RuntimeError(f"jit: {operation} cannot be compiled; call it outside the function")


def _raise_value_error(str message):
    raise ValueError(message)


def refuse_if(Array wrong not None, refuse, *tensors):
    """If any element of `wrong` is true, call `refuse(*tensors)`; or if that is text, raise it.

    All examples of a vmap count, and `refuse` gets them. A trace makes the check at each replay.
    """
    cdef Array flag = across_batch(wrong).any()
    if isinstance(refuse, str):
        refuse = partial(_raise_value_error, refuse)
    given = [across_batch(x) for x in tensors]
    if is_traced(flag.storage):
        own_capture().call_back(refuse, flag, [], given)
    elif flag:
        refuse(*given)


def call_at_replay(function, list outputs not None, list inputs not None):
    """Have each replay of this thread's trace fill the outputs from `function(*inputs)`."""
    own_capture().call_back(function, None, outputs, inputs)
