"""Settings that `with` blocks change for a thread or a task, and whether autograd records.

A setting has the value of the innermost block that is still open, so blocks may end in any order.
A task inherits the blocks that were open where it was made, until they end.
"""

cimport cython
from cpython.contextvars cimport get_value

from contextvars import ContextVar


cdef extern from *:
    "static thread_local int64_t forced_mode = 0;"
    int64_t forced_mode  # twice the order in which it was set, plus the mode; or 0

cdef int64_t clock = 0


@cython.final
@cython.auto_pickle(False)
cdef class Block:
    """One stay inside a `with` statement."""


@cython.final
@cython.auto_pickle(False)
cdef class Setting:
    def __cinit__(self, str name not None, outside=None):
        self.blocks, self.outside = ContextVar(name, default=()), outside

    cdef Block innermost(self):
        if self.open_blocks:
            for block in reversed(<tuple>get_value(self.blocks)):
                if (<Block>block).order:
                    return <Block>block
        return None


@cython.auto_pickle(False)
cdef class Override:
    """A context manager that gives settings values. It can be nested in itself, and shared.

    It is native because Ctrl-C can strike on entry to any Python function. One that came during a
    block's last operation would skip a Python `__exit__`, and leave the setting changed for good.
    """

    cdef readonly dict values
    cdef list entries  # the blocks of each entry that has not ended, in all threads

    def __cinit__(self):
        self.values, self.entries = {}, []

    def __init__(self, dict values not None):
        self.values = {<Setting?>setting: value for setting, value in values.items()}

    def __enter__(self):
        self.entries.append([open_block(<Setting>key, value) for key, value in self.values.items()])

    def __exit__(self, *_error):
        cdef Block block
        cdef Py_ssize_t i, chosen = len(self.entries) - 1  # if a generator ends in another thread
        for i in range(chosen, -1, -1):
            if is_visible(<list>self.entries[i]):
                chosen = i
                break
        for block in self.entries.pop(chosen) if self.entries else ():
            block.order = 0
            block.setting.open_blocks -= 1


cdef Block open_block(Setting setting, object value):
    global clock
    cdef Block block = Block.__new__(Block)
    outer = [each for each in <tuple>get_value(setting.blocks) if (<Block>each).order]
    setting.blocks.set((*outer, block))
    clock += 1
    block.setting, block.value, block.order = setting, value, clock
    setting.open_blocks += 1
    return block


cdef bint is_visible(list blocks) except -1:
    """Whether this thread or task is inside these blocks."""
    return not blocks or blocks[0] in <tuple>get_value((<Block>blocks[0]).setting.blocks)

cdef Setting records = Setting("tensorx_recording")
RECORDING = records


cdef bint recording() noexcept:
    """Whether operations are recorded for their gradients."""
    cdef Block block = records.innermost()
    if block is not None and block.order > forced_mode >> 1:
        return block.value is True
    return forced_mode & 1 if forced_mode else True


cdef int64_t force_recording(bint on) noexcept:
    """A cheap block, for code that cannot yield before it calls `restore_recording`."""
    global clock, forced_mode
    cdef int64_t before = forced_mode
    clock += 1
    forced_mode = clock << 1 | on
    return before


cdef void restore_recording(int64_t before) noexcept:
    global forced_mode
    forced_mode = before


def call_recording(bint on, function, arguments, dict options not None):
    """Call a function with recording on or off."""
    cdef int64_t before = force_recording(on)
    try:
        return function(*arguments, **options)
    finally:
        restore_recording(before)
