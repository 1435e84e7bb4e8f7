"""The table of the fused kernels that CUDA has, and the planners of the simplest ones."""

cimport cython
from libc.stdint cimport int64_t


cdef extern from "_backends/scalar/fused/params.h" namespace "tx":
    cdef struct ThreefryParams:
        int64_t count

    cdef struct DrawParams:
        int64_t count

    cdef struct DropoutParams:
        int64_t count

    cdef struct TermParams:
        int64_t batch, rows, columns


cdef extern from "_backends/scalar/fused/distribution_params.h" namespace "tx":
    cdef struct SampleParams:
        int64_t rows, count

ctypedef int (*Planner)(Launcher, bytes name, const FusedLaunch*) except -1


cdef int draw_blocks(
    Launcher launcher, bytes name, const FusedLaunch* call, int64_t blocks
) except -1:
    """A thread takes each block of four random words."""
    return with_params(
        launcher, ("Draw", name, cuda_type(call.dtype)), call, ceil_divide(blocks, THREADS)
    )


cdef int run_threefry(Launcher launcher, bytes name, const FusedLaunch* call) except -1:
    cdef int64_t count = (<const ThreefryParams*>call.params).count
    return draw_blocks(launcher, name, call, ceil_divide(count, 4))


cdef int run_draw(Launcher launcher, bytes name, const FusedLaunch* call) except -1:
    cdef int64_t count = (<const DrawParams*>call.params).count
    return draw_blocks(launcher, name, call, ceil_divide(count, 2 if call.dtype == FLOAT64 else 4))


cdef int run_dropout(Launcher launcher, bytes name, const FusedLaunch* call) except -1:
    cdef int64_t count = (<const DropoutParams*>call.params).count
    return draw_blocks(launcher, name, call, ceil_divide(count, 4))


cdef int run_sample(Launcher launcher, bytes name, const FusedLaunch* call) except -1:
    cdef const SampleParams* params = <const SampleParams*>call.params
    cdef int64_t blocks = ceil_divide(params.rows * params.count, THREADS)
    return with_params(launcher, ("Sample", name), call, blocks)


cdef int run_sums(Launcher launcher, bytes name, const FusedLaunch* call) except -1:
    cdef const TermParams* params = <const TermParams*>call.params
    cdef int64_t tiles = ceil_divide(params.rows, 32) * ceil_divide(params.columns, 32)
    return with_params(launcher, ("Sums", name, cuda_type(call.dtype)), call, params.batch * tiles)


@cython.final
@cython.auto_pickle(False)
cdef class Registration:
    cdef Planner planner
    cdef tuple dtypes
    cdef int min_architecture

cdef dict FUSED_KERNELS = {}  # by kernel_id
cdef tuple FLOATS = (FLOAT16, BFLOAT16, FLOAT32, FLOAT64), TILED = (FLOAT16, BFLOAT16, FLOAT32)


cdef int register(tuple names, Planner planner, tuple dtypes, int min_architecture=0) except -1:
    cdef Registration entry = Registration()
    entry.planner, entry.dtypes, entry.min_architecture = planner, dtypes, min_architecture
    for name in names:
        FUSED_KERNELS[kernel_id(name)] = entry
    return 0

register(("softmax", "softmax_backward", "log_softmax", "log_softmax_backward"), run_rows, FLOATS)
register(("cross_entropy", "cross_entropy_backward"), run_rows, FLOATS)
register(("normalise", "normalise_backward", "channel_affine", "channel_sums"), run_rows, FLOATS)
register(("sgd", "adamw"), run_rows, FLOATS)
register(("threefry",), run_threefry, (UINT32,))
register(("bits",), run_draw, (UINT32,))
register(("uniform",), run_draw, FLOATS)
register(("normal",), run_draw, (FLOAT32, FLOAT64))
register(("dropout",), run_dropout, FLOATS)
register(("gamma", "log_gamma", "truncated_normal"), run_sample, (FLOAT64,))
register(("poisson", "binomial"), run_sample, (INT64,))
register(("attention",), run_attention, FLOATS)
register(("attention_backward",), run_attention_backward, FLOATS)
register(("ties_over_rows", "ties_over_depth"), run_sums, (FLOAT32, FLOAT64))
register(("exponentials_over_rows", "exponentials_over_depth"), run_sums, (FLOAT32, FLOAT64))
register(("max_pool", "argmax_pool", "mean_pool"), run_pool, FLOATS)
register(("spread_maxima", "spread_means", "depthwise_images"), run_spread, FLOATS)
register(("depthwise",), run_depthwise, FLOATS)
register(("depthwise_weight",), run_depthwise_weight, FLOATS)
register(("tiled_convolution",), run_convolution, TILED, 80)
register(("tiled_convolution_weight",), run_convolution_weight, TILED, 80)


cdef Planner find_planner(Launcher launcher, int kernel, int dtype) except? NULL:
    """Null unless this device has the kernel for that dtype."""
    cdef Registration entry = FUSED_KERNELS.get(kernel)
    if entry is None or dtype not in entry.dtypes or launcher.architecture < entry.min_architecture:
        return NULL
    return entry.planner
