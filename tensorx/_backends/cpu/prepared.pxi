"""Lets tests and benchmarks run a back end's passes without the compiler."""

cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

ctypedef char* Address


@cython.final
@cython.auto_pickle(False)
cdef class Prepared:
    """A Chain, Product or ScalarProgram on any device. Nothing checks that the tensors suit it."""

    cdef Pass work

    def __cinit__(self, object work, Device device not None):
        self.work = device.backend.prepare(work)

    def run(self, object tensors, int64_t times=1):
        """Each tensor gives the address of its first element."""
        cdef vector[Address] addresses
        cdef View view
        cdef list storages = []
        for tensor in tensors:
            storages.append(get_view(<Array?>tensor, &view))
            addresses.push_back(view.data)
        for _ in range(times):
            self.work.run(addresses.data())
