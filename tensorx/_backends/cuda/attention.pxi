"""Chooses among the attention kernels: for decoding, for the tensor cores, or for anything."""

from libc.stdint cimport int64_t


cdef extern from "_backends/scalar/fused/attention.h" namespace "tx":
    enum:
        kBatch, kHeads, kKeyHeads, kQueries, kKeys, kDepth, kValueDepth, kMaskIsBool, kDropped
        kResult, kSummary, kQueryGradient, kKeyGradient, kValueGradient
        kQuery, kKey, kValue, kMask, kResultGradient


cdef extern from "_backends/cuda/packing.h" namespace "tx":
    cdef struct DecodeJob:
        FusedJob fused
        char* parts
        int64_t part_count

cdef enum:
    FEW_QUERIES = 8
    LONG_CACHE = 512
    WARPS = 4  # with more, the tiles would not fit the 99 KB that some cards give a block
    MAX_POSITIONS = 1 << 30  # for kernels that count them in 32 bits


cdef bint is_packed(const FusedJob* job, int size) noexcept:
    """Whether every row of features is whole bundles of 16 bytes."""
    cdef int64_t low_bits = (job.sizes[kDepth] | job.sizes[kValueDepth]) * size
    cdef int i
    for i in range(kResultGradient + 1):
        if i != kSummary and i != kMask:
            low_bits |= <int64_t>job.at[i].data | job.at[i].strides[0]
            low_bits |= job.at[i].strides[1] | job.at[i].strides[2]
    return low_bits % 16 == 0


cdef int64_t count_tiles(const FusedJob* job, int output, int rows) noexcept:
    cdef bint of_keys = output == kKeyGradient or output == kValueGradient
    cdef int64_t tiles = ceil_divide(job.sizes[kKeys if of_keys else kQueries], rows)
    return tiles * job.sizes[kBatch] * job.sizes[kKeyHeads if of_keys else kHeads]


cdef int by_squares(Launcher launcher, int output, int dtype, const FusedJob* job) except -1:
    cdef bint of_values = output == kResult or output == kValueGradient
    cdef int64_t edge = 32 if dtype == FLOAT64 else 64
    cdef int64_t depth = job.sizes[kValueDepth if of_values else kDepth]
    cdef int chunks = 1 + (depth > edge)
    cdef Launch launch = Launch(
        job, sizeof(FusedJob), NULL, 0, 1, count_tiles(job, output, edge),
        ceil_divide(depth, chunks * edge),
    )
    return launcher.launch(("Attention", cuda_type(dtype), output, chunks), &launch)


cdef bint suits_tensor_cores(Launcher launcher, int dtype, const FusedJob* job) noexcept:
    """The answer is the same in both directions, so a summary is read by the kind that wrote it."""
    return (
        itemsize(dtype) == 2 and launcher.architecture >= 80
        and max(job.sizes[kDepth], job.sizes[kValueDepth]) <= 128
        and max(job.sizes[kQueries], job.sizes[kKeys]) < MAX_POSITIONS
    )


cdef int by_tensor_cores(Launcher launcher, int output, int dtype, const FusedJob* job) except -1:
    cdef int panels = ceil_divide(max(job.sizes[kDepth], job.sizes[kValueDepth]), 64)
    cdef bint has_mask = job.at[kMask].data != NULL, is_bool = job.sizes[kMaskIsBool]
    cdef int rows = 16 * WARPS * (1 if output == kResult else 2) + 4 * 64
    template = (
        "TensorAttention", cuda_type(dtype), output, panels, <int>WARPS, is_packed(job, 2),
        has_mask and is_bool, has_mask and not is_bool, job.sizes[kDropped] != 0,
    )
    return without_walks(
        launcher, template, job, sizeof(FusedJob), count_tiles(job, output, 16 * WARPS),
        32 * WARPS, rows * panels * 128 + 2048,
    )


cdef int decode(Launcher launcher, int dtype, const FusedJob* job) except -1:
    cdef DecodeJob parted
    parted.fused, parted.part_count = job[0], ceil_divide(job.sizes[kKeys], THREADS)
    parted.parts = NULL
    cdef int64_t queries = job.sizes[kBatch] * job.sizes[kHeads] * job.sizes[kQueries]
    cdef int64_t sharing = job.sizes[kHeads] // job.sizes[kKeyHeads] * job.sizes[kQueries]
    cdef int size = itemsize(dtype), rows = 1 << bits_to_count(min(sharing, 4))
    cdef int64_t blocks = queries // sharing * ceil_divide(sharing, rows) * parted.part_count
    if parted.part_count > 1:
        _parts = launcher.scratch(
            queries * parted.part_count * (job.sizes[kValueDepth] + 2) * max(size, 4), &parted.parts
        )
    template = ("Decode", cuda_type(dtype), 16 // size if is_packed(job, size) else 1, rows)
    without_walks(launcher, template, &parted, sizeof(parted), blocks)
    if parted.part_count > 1:
        blocks = queries * ceil_divide(job.sizes[kValueDepth], 32)
        without_walks(launcher, ("JoinParts", cuda_type(dtype)), &parted, sizeof(parted), blocks)
    return 0


cdef int run_attention(Launcher launcher, int dtype, const FusedJob* job) except -1:
    cdef int64_t most_queries = FEW_QUERIES if job.sizes[kKeys] > LONG_CACHE else 1
    cdef bint is_inference = not job.at[kSummary].data and not job.sizes[kDropped]
    if is_inference and job.sizes[kQueries] <= most_queries:
        if max(job.sizes[kDepth], job.sizes[kValueDepth], job.sizes[kHeads]) < MAX_POSITIONS // 8:
            return decode(launcher, dtype, job)
    if suits_tensor_cores(launcher, dtype, job):
        return by_tensor_cores(launcher, kResult, dtype, job)
    return by_squares(launcher, kResult, dtype, job)


cdef int run_attention_backward(Launcher launcher, int dtype, const FusedJob* job) except -1:
    if suits_tensor_cores(launcher, dtype, job):
        by_tensor_cores(launcher, kQueryGradient, dtype, job)
        return by_tensor_cores(launcher, kKeyGradient, dtype, job)
    by_squares(launcher, kQueryGradient, dtype, job)
    by_squares(launcher, kKeyGradient, dtype, job)
    return by_squares(launcher, kValueGradient, dtype, job)
