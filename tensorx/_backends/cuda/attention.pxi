"""Chooses among the attention kernels: for decoding, for the tensor cores, or for anything."""

from libc.stdint cimport int64_t


cdef extern from "_backends/scalar/fused/attention.h" namespace "tx":
    enum:
        kResult, kQueryGradient, kKeyGradient, kValueGradient, kQuery, kKey, kValue, kResultGradient

    cdef struct AttentionParams:
        FusedOperand summary, mask
        int64_t batch, query_heads, key_heads, queries, keys, depth, value_depth
        int64_t mask_is_bool, threshold


cdef extern from "_backends/cuda/packing.h" namespace "tx":
    cdef struct DecodeJob:
        AttentionParams params
        char* parts
        int64_t part_count

cdef enum:
    FEW_QUERIES = 8
    LONG_CACHE = 512
    WARPS = 4  # with more, the tiles would not fit the 99 KB that some cards give a block
    MAX_POSITIONS = 1 << 30  # for kernels that count them in 32 bits


cdef bint is_packed(const AttentionParams* params, int size) noexcept:
    """Whether every row of features is whole bundles of 16 bytes."""
    cdef int64_t low_bits = (params.depth | params.value_depth) * size
    cdef const FusedOperand* operands = <const FusedOperand*>params
    cdef int i
    for i in (
        kResult, kQueryGradient, kKeyGradient, kValueGradient, kQuery, kKey, kValue, kResultGradient
    ):
        low_bits |= <int64_t>operands[i].data | operands[i].strides[0]
        low_bits |= operands[i].strides[1] | operands[i].strides[2]
    return low_bits % 16 == 0


cdef int64_t count_tiles(const AttentionParams* params, int output, int rows) noexcept:
    cdef bint of_keys = output == kKeyGradient or output == kValueGradient
    cdef int64_t tiles = ceil_divide(params.keys if of_keys else params.queries, rows)
    return tiles * params.batch * (params.key_heads if of_keys else params.query_heads)


cdef int by_squares(
    Launcher launcher, int output, int dtype, const AttentionParams* params
) except -1:
    cdef bint of_values = output == kResult or output == kValueGradient
    cdef int64_t edge = 32 if dtype == FLOAT64 else 64
    cdef int64_t depth = params.value_depth if of_values else params.depth
    cdef int chunks = 1 + (depth > edge)
    cdef Launch launch = Launch(
        params, sizeof(AttentionParams), NULL, 0, 1, count_tiles(params, output, edge),
        ceil_divide(depth, chunks * edge),
    )
    return launcher.launch(("Attention", cuda_type(dtype), output, chunks), &launch)


cdef bint suits_tensor_cores(Launcher launcher, int dtype, const AttentionParams* params) noexcept:
    """The answer is the same in both directions, so a summary is read by the kind that wrote it."""
    return (
        itemsize(dtype) == 2 and launcher.architecture >= 80
        and max(params.depth, params.value_depth) <= 128
        and max(params.queries, params.keys) < MAX_POSITIONS
    )


cdef int by_tensor_cores(
    Launcher launcher, int output, int dtype, const AttentionParams* params
) except -1:
    cdef int panels = ceil_divide(max(params.depth, params.value_depth), 64)
    cdef bint has_mask = params.mask.data != NULL, is_bool = params.mask_is_bool
    cdef int rows = 16 * WARPS * (1 if output == kResult else 2) + 4 * 64
    template = (
        "TensorAttention", cuda_type(dtype), output, panels, <int>WARPS, is_packed(params, 2),
        has_mask and is_bool, has_mask and not is_bool, params.threshold != 0,
    )
    return without_walks(
        launcher, template, params, sizeof(AttentionParams),
        count_tiles(params, output, 16 * WARPS), 32 * WARPS, rows * panels * 128 + 2048,
    )


cdef int decode(Launcher launcher, int dtype, const AttentionParams* params) except -1:
    cdef DecodeJob parted
    parted.params, parted.part_count = params[0], ceil_divide(params.keys, THREADS)
    parted.parts = NULL
    cdef int64_t queries = params.batch * params.query_heads * params.queries
    cdef int64_t sharing = params.query_heads // params.key_heads * params.queries
    cdef int size = itemsize(dtype), rows = 1 << bits_to_count(min(sharing, 4))
    cdef int64_t blocks = queries // sharing * ceil_divide(sharing, rows) * parted.part_count
    if parted.part_count > 1:
        _parts = launcher.scratch(
            queries * parted.part_count * (params.value_depth + 2) * max(size, 4), &parted.parts
        )
    template = ("Decode", cuda_type(dtype), 16 // size if is_packed(params, size) else 1, rows)
    without_walks(launcher, template, &parted, sizeof(parted), blocks)
    if parted.part_count > 1:
        blocks = queries * ceil_divide(params.value_depth, 32)
        without_walks(launcher, ("MergeParts", cuda_type(dtype)), &parted, sizeof(parted), blocks)
    return 0


cdef int run_attention(Launcher launcher, bytes _name, const FusedLaunch* call) except -1:
    cdef const AttentionParams* params = <const AttentionParams*>call.params
    cdef int dtype = call.dtype
    cdef int64_t max_queries = FEW_QUERIES if params.keys > LONG_CACHE else 1
    cdef bint is_inference = not params.summary.data and not params.threshold
    if is_inference and params.queries <= max_queries:
        if max(params.depth, params.value_depth, params.query_heads) < MAX_POSITIONS // 8:
            return decode(launcher, dtype, params)
    if suits_tensor_cores(launcher, dtype, params):
        return by_tensor_cores(launcher, kResult, dtype, params)
    return by_squares(launcher, kResult, dtype, params)


cdef int run_attention_backward(Launcher launcher, bytes _name, const FusedLaunch* call) except -1:
    cdef const AttentionParams* params = <const AttentionParams*>call.params
    cdef int dtype = call.dtype
    if suits_tensor_cores(launcher, dtype, params):
        by_tensor_cores(launcher, kQueryGradient, dtype, params)
        return by_tensor_cores(launcher, kKeyGradient, dtype, params)
    by_squares(launcher, kQueryGradient, dtype, params)
    by_squares(launcher, kKeyGradient, dtype, params)
    return by_squares(launcher, kValueGradient, dtype, params)
