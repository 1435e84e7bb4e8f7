"""Sends each fused kernel to the code that shares its work out among blocks."""

from libc.stdint cimport int64_t


cdef extern from "_backends/scalar/fused/random.h" namespace "tx":
    enum:
        kDrawn


cdef extern from "_backends/scalar/fused/sums_of_terms.h" namespace "tx":
    enum:
        kTermStack, kTermRows, kTermColumns

cdef tuple DRAWS = (b"threefry", b"bits", b"uniform", b"normal", b"dropout")


cdef bint is_offered(Launcher launcher, int kernel, int dtype) except -1:
    cdef bytes name = kernel_name(kernel)
    if name.startswith(b"tiled_") and (launcher.architecture < 80 or dtype == FLOAT64):
        return False
    if name in WINDOW_KERNELS:
        return category(dtype) == FLOATING
    return name != b"convolution" and name != b"sum_pool"


cdef int run_fused(Launcher launcher, int kernel, int dtype, const FusedJob* job) except -1:
    cdef bytes name = kernel_name(kernel)
    cdef int64_t threads
    if name == b"attention":
        return run_attention(launcher, dtype, job)
    if name == b"attention_backward":
        return run_attention_backward(launcher, dtype, job)
    if name in WINDOW_KERNELS:
        return run_windows(launcher, name, dtype, job)
    if name in DRAWS:
        takes_pairs = dtype == FLOAT64 and name != b"dropout"
        threads = ceil_divide(job.sizes[kDrawn], 2 if takes_pairs else 4)
        template = ("Draw", name, cuda_type(dtype))
    elif b"_over_" in name:
        threads = job.sizes[kTermStack] * THREADS
        threads *= ceil_divide(job.sizes[kTermRows], 32) * ceil_divide(job.sizes[kTermColumns], 32)
        template = ("Sums", name, cuda_type(dtype))
    else:
        return run_rows(launcher, name, dtype, job)
    return without_walks(launcher, template, job, sizeof(FusedJob), ceil_divide(threads, THREADS))
