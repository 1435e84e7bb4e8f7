"""The context manager that turns recording off or on.

It is native because Ctrl-C can strike on entry to any Python function. One that came during a
block's last operation would skip a Python `__exit__`, and leave the mode changed for good.
"""

cimport cython
from cpython.pythread cimport PyThread_get_thread_ident

from .._runtime.array cimport set_recording


@cython.auto_pickle(False)
cdef class Switch:
    cdef bint on
    cdef dict before  # for each thread, the modes to go back to

    def __cinit__(self, bint on):
        self.on, self.before = on, {}

    def __enter__(self):
        self.before.setdefault(PyThread_get_thread_ident(), []).append(set_recording(self.on))

    def __exit__(self, *_error):
        thread = PyThread_get_thread_ident()
        if thread in self.before:  # or else a generator was resumed by another thread
            set_recording(self.before[thread].pop())
            if not self.before[thread]:
                del self.before[thread]

    def __reduce__(self):
        return type(self), (self.on,)
