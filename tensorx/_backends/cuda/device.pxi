"""A CUDA device."""

cimport cython
from libc.stdint cimport int64_t, uintptr_t


@cython.final
@cython.no_gc  # tensors give their memory back until the very end
@cython.auto_pickle(False)
cdef class CudaBackend(Backend):
    cdef readonly Launcher launcher
    cdef dict blocks  # the driver's memory, by address

    def __cinit__(self, driver, int index):
        self.launcher, self.blocks = Launcher(driver, index), {}

    def synchronize(self):
        self.launcher.driver.synchronize(self.launcher.index)

    def index_at(self, address):
        return self.launcher.driver.device_at(address)

    def current_stream(self):
        return self.launcher.driver.current_stream(self.launcher.index)

    def order_streams(self, first, then):
        if first != then:
            self.launcher.driver.order_streams(self.launcher.index, first, then)

    cdef char* allocate(self, int64_t nbytes, bint zeroed) except NULL:
        cdef View views[2]
        cdef char zero = 0
        cdef int i
        memory = self.launcher.scratch(nbytes, &views[0].data)
        if zeroed:
            views[1].data = &zero
            for i in range(2):
                views[i].dtype, views[i].ndim = UINT8, 0
                append_axis(&views[i], nbytes, 1 - i)
            run_map(self.launcher, COPY, UINT8, views, 2, 1 << 1)
        self.blocks[<uintptr_t>views[0].data] = memory
        return views[0].data

    cdef void release(self, char* data, int64_t _nbytes) noexcept:
        del self.blocks[<uintptr_t>data]

    cdef int transfer(self, char* to, const char* source, int64_t nbytes) except -1:
        self.launcher.driver.copy(self.launcher.index, <uintptr_t>to, <uintptr_t>source, nbytes)
        return 0

    cdef int map(
        self, int functor, int dtype, const View* views, int count, int constants=0
    ) except -1:
        return run_map(self.launcher, functor, dtype, views, count, constants)

    cdef int iota(self, const View* out, Number start, Number step, bint whole) except -1:
        return run_iota(self.launcher, out, start, step, whole)

    cdef int reduce(self, const Reduction* reduction, const View* views, int count) except -1:
        return run_reduce(self.launcher, reduction, views, count)

    cdef int scan(self, int scanner, const View* views, int axis) except -1:
        return run_scan(self.launcher, scanner, views, axis)

    cdef int matmul(self, int semiring, int dtype, const View* views) except -1:
        return run_matmul(self.launcher, semiring, dtype, views)

    cdef int sort(self, const Sorting* sorting) except -1:
        return run_sort(self.launcher, sorting, 8 * itemsize(sorting.dtype))

    cdef int search_sorted(self, const View* views, bint right) except -1:
        return run_search(self.launcher, views, right)

    cdef int gather(self, const View* views, Lookup lookup) except -1:
        return run_gather(self.launcher, views, lookup)

    cdef int scatter(self, int functor, const View* views, int axis, Lookup lookup) except -1:
        return run_scatter(self.launcher, functor, views, axis, lookup)

    cdef int compact(self, const View* views, int count) except -1:
        return run_compact(self.launcher, views, count)

    cdef bint has_fused(self, int kernel, int dtype) except -1:
        return find_planner(self.launcher, kernel, dtype) != NULL

    cdef int fused(self, const FusedLaunch* launch) except -1:
        cdef Planner planner = find_planner(self.launcher, launch.kernel, launch.dtype)
        if not planner:
            raise TypeError("there is no fused kernel for that dtype")
        return planner(self.launcher, kernel_name(launch.kernel), launch)

    cdef Pass prepare(self, object work):
        if not isinstance(work, Chain) or not all(work.shape):
            raise Unfusable
        return prepare_chain(self.launcher, work)
