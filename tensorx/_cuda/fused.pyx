"""Shares the fused kernels' work out among blocks."""

from libc.stdint cimport int64_t

from .._runtime.backend cimport kernel_name
from .._runtime.dtypes cimport FLOAT64
from .launch cimport THREADS, Launch, ceil_divide, cuda_type, without_walks


cdef extern from "_scalar/fused/attention.h" namespace "tx":
    enum:
        kBatch, kHeads, kKeyHeads, kQueries, kKeys, kDepth, kValueDepth, kDrawn
        kResult, kQueryGradient, kKeyGradient, kValueGradient


cdef extern from "_scalar/fused/rows.h" namespace "tx":
    enum:
        kRows, kRowLength, kRowsPerTask


cdef extern from "_scalar/fused/sums_of_terms.h" namespace "tx":
    enum:
        kTermStack, kTermRows, kTermColumns

cdef tuple DRAWS = (b"threefry", b"bits", b"uniform", b"normal", b"dropout")


cdef bint is_offered(int kernel) except -1:
    """Windows are left to cuBLAS and to reductions."""
    name = kernel_name(kernel)
    return name != b"convolution" and not name.endswith(b"_pool")


cdef int attend(Launcher launcher, int output, int dtype, const FusedJob* job) except -1:
    cdef bint of_keys = output == kKeyGradient or output == kValueGradient
    cdef bint of_values = output == kResult or output == kValueGradient
    cdef int64_t edge = 32 if dtype == FLOAT64 else 64
    cdef int64_t depth = job.sizes[kValueDepth if of_values else kDepth]
    cdef int64_t blocks = ceil_divide(job.sizes[kKeys if of_keys else kQueries], edge)
    cdef int chunks = 1 + (depth > edge)
    blocks *= job.sizes[kBatch] * job.sizes[kKeyHeads if of_keys else kHeads]
    cdef Launch launch = Launch(
        job, sizeof(FusedJob), NULL, 0, 1, blocks, ceil_divide(depth, chunks * edge)
    )
    return launcher.launch(("Attention", cuda_type(dtype), output, chunks), &launch)


cdef int run_fused(Launcher launcher, int kernel, int dtype, const FusedJob* job) except -1:
    cdef bytes name = kernel_name(kernel)
    cdef int64_t threads, lanes
    if name == b"attention":
        return attend(launcher, kResult, dtype, job)
    if name == b"attention_backward":
        attend(launcher, kQueryGradient, dtype, job)
        attend(launcher, kKeyGradient, dtype, job)
        return attend(launcher, kValueGradient, dtype, job)
    if name in DRAWS:
        takes_pairs = dtype == FLOAT64 and name != b"dropout"
        threads = ceil_divide(job.sizes[kDrawn], 2 if takes_pairs else 4)
        template = ("Draw", name, cuda_type(dtype))
    elif b"_over_" in name:
        threads = job.sizes[kTermStack] * THREADS
        threads *= ceil_divide(job.sizes[kTermRows], 32) * ceil_divide(job.sizes[kTermColumns], 32)
        template = ("Sums", name, cuda_type(dtype))
    else:
        lanes = 32 if job.sizes[kRowLength] <= 1024 else THREADS
        threads = ceil_divide(job.sizes[kRows], job.sizes[kRowsPerTask]) * lanes
        template = ("Rows", name, cuda_type(dtype), lanes)
    return without_walks(launcher, template, job, sizeof(FusedJob), ceil_divide(threads, THREADS))
