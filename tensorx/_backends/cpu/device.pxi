"""The device "cpu"."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memset


cdef int clear(char* block, int64_t nbytes) except -1:
    cdef View views[2]
    cdef char zero = 0
    cdef int i
    if nbytes < 1 << 18:
        memset(block, 0, nbytes)
        return 0
    for i in range(2):
        views[i].data, views[i].dtype, views[i].ndim = &zero if i else block, UINT8, 0
        append_axis(&views[i], nbytes, 1 - i)
    return run_map(COPY, UINT8, views, 2)


@cython.final
@cython.auto_pickle(False)
cdef class CpuBackend(Backend):
    def __cinit__(self):
        self.scalar_kernels = GENERATED_FUNCTORS if CODE_TARGET else None

    cdef char* allocate(self, int64_t nbytes, bint zeroed) except NULL:
        cdef bint fresh
        if not zeroed:
            return allocate_block(nbytes)
        cdef char* block = allocate_block(nbytes, &fresh)
        try:
            if not fresh:
                clear(block, nbytes)
        except BaseException:
            release_block(block, nbytes)
            raise
        return block

    cdef char* reserve(self, int64_t nbytes) except NULL:
        return reserve_block(nbytes)

    cdef void release(self, char* data, int64_t nbytes) noexcept:
        release_block(data, nbytes)

    cdef int map(
        self, int functor, int dtype, const View* views, int count, int _constants=0
    ) except -1:
        if count == 4 and is_masked_copy(functor, views):
            return run_masked_copy(views)
        return run_map(functor, dtype, views, count)

    cdef int iota(self, const View* out, Number start, Number step, bint whole) except -1:
        return run_iota(out, start, step, whole)

    cdef int reduce(self, const Reduction* reduction, const View* views, int count) except -1:
        return run_reduce(reduction, views, count)

    cdef int scan(self, int scanner, const View* views, int axis) except -1:
        return run_scan(scanner, views, axis)

    cdef int matmul(self, int semiring, int dtype, const View* views) except -1:
        if is_short_dot(dtype, views):
            return run_short_dot(product_kernel(semiring, dtype), views)
        return run_products(semiring, dtype, views)

    cdef int sort(self, const Sorting* sorting) except -1:
        return run_sort(sorting)

    cdef int search_sorted(self, const View* views, bint right) except -1:
        return run_search(views, right)

    cdef int gather(self, const View* views, Lookup lookup) except -1:
        return run_gather(views, lookup)

    cdef int scatter(self, int functor, const View* views, int axis, Lookup lookup) except -1:
        return run_scatter(functor, views, axis, lookup)

    cdef int compact(self, const View* views, int count) except -1:
        return run_compact(views, count)

    cdef bint has_fused(self, int kernel, int dtype) except -1:
        return fused_kernel(kernel, dtype) != NULL

    cdef int fused(self, const FusedLaunch* launch) except -1:
        cdef const FusedKernel* found = fused_kernel(launch.kernel, launch.dtype)
        if not found:
            raise TypeError("there is no fused kernel for that dtype")
        cdef FusedPlan plan = found.plan(launch.params)
        if plan.phased:
            return run_phases(found.work, launch.params, plan.tasks, plan.scratch_bytes)
        return run_job(found.work, launch.params, plan.tasks, plan.nanoseconds, plan.scratch_bytes)

    cdef Pass prepare(self, object work):
        from tensorx._runtime import chain  # here, to keep `import tensorx` quick

        if isinstance(work, chain.Chain) and all(work.shape):
            return prepare_chain(work)
        if isinstance(work, chain.Product) and all(map(all, work.shapes)):
            return ProductPass(work)
        if isinstance(work, chain.ScalarProgram) and CODE_TARGET:
            try:
                return ScalarPass(work)
            except OSError:
                pass
        raise chain.Unfusable


register_host(CpuBackend())
