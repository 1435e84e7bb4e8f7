"""Shares the work of convolution and pooling out among blocks."""

from libc.stdint cimport int64_t

cdef dict WINDOW_KERNELS


cdef extern from "_backends/scalar/fused/geometry.h" namespace "tx":
    cdef struct Geometry:
        int64_t images, channels, height, width, out_channels, out_height, out_width
        int64_t taps_down, taps_across, step_down, step_across, pad_down, pad_across
        int64_t gap_down, gap_across, groups

cdef enum:
    PARTS = 16  # the size after the geometry
    STAGES = 3
    ENOUGH_TILES = 192  # for most of a large card to have two each

WINDOW_KERNELS = {  # and their templates
    **dict.fromkeys((b"max_pool", b"argmax_pool", b"mean_pool", b"depthwise"), "Windows"),
    **dict.fromkeys((b"spread_maxima", b"spread_means", b"depthwise_images"), "Spread"),
    b"depthwise_weight": "DepthwiseWeight",
    b"tiled_convolution": "Convolution",
    b"tiled_convolution_weight": "ConvolutionWeight",
}


cdef int by_tiles(Launcher launcher, str kind, int dtype, const FusedJob* job) except -1:
    cdef const Geometry* g = <const Geometry*>&job.sizes[0]
    cdef int64_t filters = g.out_channels // g.groups
    cdef int64_t tiles = ceil_divide(g.images * g.out_height * g.out_width, 128)
    if kind == "ConvolutionWeight":
        tiles = ceil_divide(g.taps_down * g.taps_across * g.channels, 8 * itemsize(dtype))
        tiles *= job.sizes[PARTS]
    tiles *= g.groups
    cdef int panels = 2 if filters > 64 and tiles * ceil_divide(filters, 128) >= ENOUGH_TILES else 1
    return without_walks(
        launcher, (kind, cuda_type(dtype), panels), job, sizeof(FusedJob),
        tiles * ceil_divide(filters, 64 * panels), THREADS,
        STAGES * (128 + 64 * panels) * 128,
    )


cdef int run_windows(Launcher launcher, bytes name, int dtype, const FusedJob* job) except -1:
    cdef const Geometry* g = <const Geometry*>&job.sizes[0]
    cdef str kind = WINDOW_KERNELS[name]
    if kind.startswith("Convolution"):
        return by_tiles(launcher, kind, dtype, job)
    cdef int rows = max((8 if g.taps_down * g.taps_across <= 9 else 4) // g.step_down, 1)
    cdef int64_t threads = g.images * g.out_channels * ceil_divide(g.out_height, rows) * g.out_width
    if kind == "Spread":
        threads = g.images * g.channels * ceil_divide(g.pad_down + g.height, rows * g.step_down)
        threads *= ceil_divide(g.pad_across + g.width, g.step_across)
    elif kind == "DepthwiseWeight":
        threads = g.out_channels * job.sizes[PARTS] * THREADS
    template = (
        kind, name, cuda_type(dtype), f"Side<{g.taps_down}, {g.step_down}, {g.gap_down}>",
        f"Side<{g.taps_across}, {g.step_across}, {g.gap_across}>", rows,
    )
    return without_walks(launcher, template, job, sizeof(FusedJob), ceil_divide(threads, THREADS))
