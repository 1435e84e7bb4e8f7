"""Finds a kernel by its template arguments, packs its argument and queues it."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uintptr_t

import numpy as np


cdef extern from "_backends/cuda/packing.h" namespace "tx" nogil:
    const int THREADS "tx::kThreads"
    const int TILE "tx::kTile"
    int64_t count_bundles(const Plan& plan, int width)


cdef struct Launch:
    const void* job
    int job_bytes
    const Plan* plans
    int walks
    int width  # of a bundle in the last walk
    int64_t blocks, layers  # the grid's x and y

cnp.import_array()


cdef extern from "_backends/cuda/packing.h" namespace "tx" nogil:
    bint fits_narrow(const Plan& plan, int width)
    int argument_bytes(int job_bytes, bint wide, int walks)
    void pack_argument(
        char* to, const void* job, int job_bytes, bint wide, const Plan* plans, int walks, int width
    )

cdef tuple CUDA_TYPES = (
    "Bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "Half", "BFloat16", "float",
    "double", "Complex<float>", "Complex<double>",
)


class _Argument(np.ndarray):
    """CuPy reads the address from the interface, which NumPy takes microseconds to build."""

    __slots__ = ("__array_interface__",)


cdef cnp.ndarray new_argument(int nbytes):
    plain = np.empty(1, [("Arguments", f"V{nbytes}")])
    argument = plain.view(_Argument)
    argument.__array_interface__ = plain.__array_interface__
    return argument


cdef str cuda_type(int dtype):
    return CUDA_TYPES[dtype]


cdef str moved_type(int dtype):
    """The type that stands for all of its size. Complex numbers are less aligned than that."""
    if category(dtype) != COMPLEX:
        dtype = UINT8 + bits_to_count(itemsize(dtype))
    return CUDA_TYPES[dtype]


@cython.final
@cython.auto_pickle(False)
cdef class Launcher:
    """Runs kernels on one device. With `force_wide`, small work too is indexed in 64 bits."""

    cdef readonly object driver
    cdef readonly int index
    cdef readonly int architecture
    cdef readonly bint has_bfloat16
    cdef public bint force_wide
    cdef dict kernels

    def __cinit__(self, driver, int index):
        self.driver, self.index, self.kernels = driver, index, {}
        self.architecture = driver.properties(index).architecture
        self.has_bfloat16 = self.architecture >= 80

    cdef int launch(
        self, tuple template, const Launch* launch, int threads=THREADS, int shared_bytes=0
    ) except -1:
        """`template` names a struct of cuda_src/, then its arguments after `wide`.

        It also settles `shared_bytes`, the size of the kernel's dynamic shared memory.
        """
        cdef bint wide = self.force_wide and launch.walks > 0
        cdef list spares  # of arguments; several threads may be launching the kernel
        cdef cnp.ndarray argument
        cdef int i
        for i in range(launch.walks):
            wide |= not fits_narrow(launch.plans[i], launch.width)
        key = (wide, template)
        found = self.kernels.get(key)
        if found is None:
            name, source = instantiate(template[0], wide, *template[1:])
            found = self.kernels[key] = self.driver.load(self.index, name, source, shared_bytes), []
        kernel, spares = <tuple>found
        if spares:
            argument = spares.pop()
        else:
            argument = new_argument(argument_bytes(launch.job_bytes, wide, launch.walks))
        pack_argument(
            cnp.PyArray_BYTES(argument), launch.job, launch.job_bytes, wide, launch.plans,
            launch.walks, launch.width,
        )
        kernel((launch.blocks, launch.layers), (threads,), (argument,), shared_bytes)
        spares.append(argument)
        return 0

    cdef object scratch(self, int64_t nbytes, char** data):
        """Memory that lasts as long as the result, and for the work queued until then."""
        memory = self.driver.allocate(self.index, max(nbytes, 1))
        data[0] = <char*><uintptr_t>memory.ptr
        return memory

    cdef object dense(self, View* view):
        """Give row-major scratch memory to a view that has a shape and a dtype."""
        cdef int64_t nbytes = checked_bytes(view, "scratch")
        set_row_major(view)
        return self.scratch(nbytes, &view.data)


cdef int without_walks(
    Launcher launcher, tuple template, const void* job, int job_bytes, int64_t blocks,
    int threads=THREADS, int shared_bytes=0,
) except -1:
    cdef Launch launch = Launch(job, job_bytes, NULL, 0, 1, blocks, 1)
    return launcher.launch(template, &launch, threads, shared_bytes)


cdef int with_params(
    Launcher launcher, tuple template, const FusedLaunch* call, int64_t blocks,
    int threads=THREADS, int shared_bytes=0,
) except -1:
    """Launch a kernel whose whole argument is the parameter struct."""
    return without_walks(
        launcher, template, call.params, call.nbytes, blocks, threads, shared_bytes
    )


cdef int packed_operands(const View* views, const Plan* plans, int walks, int width) noexcept:
    """Bit i says that each bundle of views[i] in the last walk can move in one access."""
    cdef const Plan* last = &plans[walks - 1]
    cdef int i, walk, axis, size, packed = 0
    cdef int64_t low_bits
    for i in range(plans[0].operands):
        size, low_bits = itemsize(views[i].dtype), <int64_t>views[i].data
        for walk in range(walks):
            for axis in range(plans[walk].ndim - (walk == walks - 1)):
                low_bits |= plans[walk].axes[axis].strides[i]
        if last.axes[last.ndim - 1].strides[i] == size and low_bits % min(16, size * width) == 0:
            packed |= 1 << i
    return packed


cdef inline int64_t ceil_divide(int64_t a, int64_t b) noexcept:
    return (a + b - 1) // b


cdef inline int bits_to_count(int64_t count) noexcept:
    """The least n with 2 ** n >= count."""
    cdef int bits = 0
    while (<int64_t>1) << bits < count:
        bits += 1
    return bits
