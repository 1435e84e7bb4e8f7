"""Shares the work of convolution and pooling out among blocks."""

from libc.stdint cimport int64_t


cdef extern from "_backends/scalar/fused/params.h" namespace "tx":
    cdef struct Geometry:
        int64_t images, channels, height, width, out_channels, out_height, out_width
        int64_t taps_down, taps_across, step_down, step_across, pad_down, pad_across
        int64_t gap_down, gap_across, groups

    cdef struct ConvolutionParams:
        Geometry geometry

    cdef struct PoolParams:
        Geometry geometry

    cdef struct SpreadParams:
        Geometry geometry

    cdef struct WeightGradientParams:
        Geometry geometry
        int64_t parts

cdef enum:
    STAGES = 3
    ENOUGH_TILES = 192  # for most of a large card to have two each


cdef int by_tiles(
    Launcher launcher, str template, const FusedLaunch* call, const Geometry* g, int64_t tiles
) except -1:
    """`tiles` counts those of one group, for one block of its filters."""
    cdef int64_t filters = g.out_channels // g.groups
    tiles *= g.groups
    cdef int panels = 2 if filters > 64 and tiles * ceil_divide(filters, 128) >= ENOUGH_TILES else 1
    return with_params(
        launcher, (template, cuda_type(call.dtype), panels), call,
        tiles * ceil_divide(filters, 64 * panels), THREADS, STAGES * (128 + 64 * panels) * 128,
    )


cdef int run_convolution(Launcher launcher, bytes _name, const FusedLaunch* call) except -1:
    cdef const Geometry* g = &(<const ConvolutionParams*>call.params).geometry
    cdef int64_t tiles = ceil_divide(g.images * g.out_height * g.out_width, 128)
    return by_tiles(launcher, "Convolution", call, g, tiles)


cdef int run_convolution_weight(Launcher launcher, bytes _name, const FusedLaunch* call) except -1:
    cdef const WeightGradientParams* params = <const WeightGradientParams*>call.params
    cdef const Geometry* g = &params.geometry
    cdef int64_t chunks = g.taps_down * g.taps_across * g.channels
    cdef int64_t tiles = ceil_divide(chunks, 8 * itemsize(call.dtype)) * params.parts
    return by_tiles(launcher, "ConvolutionWeight", call, g, tiles)


cdef int rows_per_thread(const Geometry* g) noexcept:
    return max((8 if g.taps_down * g.taps_across <= 9 else 4) // g.step_down, 1)


cdef int unrolled(
    Launcher launcher, str template, bytes name, const FusedLaunch* call, const Geometry* g,
    int64_t threads,
) except -1:
    """Launch a template of cuda_src/windows.cu, which is compiled for the window's shape."""
    arguments = (
        template, name, cuda_type(call.dtype), f"Side<{g.taps_down}, {g.step_down}, {g.gap_down}>",
        f"Side<{g.taps_across}, {g.step_across}, {g.gap_across}>", rows_per_thread(g),
    )
    return with_params(launcher, arguments, call, ceil_divide(threads, THREADS))


cdef int64_t count_strips(const Geometry* g) noexcept:
    return g.images * g.out_channels * ceil_divide(g.out_height, rows_per_thread(g)) * g.out_width


cdef int run_pool(Launcher launcher, bytes name, const FusedLaunch* call) except -1:
    cdef const Geometry* g = &(<const PoolParams*>call.params).geometry
    return unrolled(launcher, "Windows", name, call, g, count_strips(g))


cdef int run_depthwise(Launcher launcher, bytes name, const FusedLaunch* call) except -1:
    cdef const Geometry* g = &(<const ConvolutionParams*>call.params).geometry
    return unrolled(launcher, "Windows", name, call, g, count_strips(g))


cdef int run_spread(Launcher launcher, bytes name, const FusedLaunch* call) except -1:
    cdef const Geometry* g = &(<const SpreadParams*>call.params).geometry
    cdef int64_t down = ceil_divide(g.pad_down + g.height, rows_per_thread(g) * g.step_down)
    cdef int64_t across = ceil_divide(g.pad_across + g.width, g.step_across)
    return unrolled(launcher, "Spread", name, call, g, g.images * g.channels * down * across)


cdef int run_depthwise_weight(Launcher launcher, bytes name, const FusedLaunch* call) except -1:
    cdef const WeightGradientParams* params = <const WeightGradientParams*>call.params
    cdef int64_t threads = params.geometry.out_channels * params.parts * THREADS
    return unrolled(launcher, "DepthwiseWeight", name, call, &params.geometry, threads)
