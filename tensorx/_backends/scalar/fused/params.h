// The parameters of the fused kernels of networks, on any device. "Wide" means of the type that is
// computed in.
#pragma once

#include "fields.h"

TX_BEGIN

// Row kernels. An operand's first stride leads to its next row, and `shape` follows the operands.

struct RowShape {
  i64 rows, length;
  i64 elements;       // of all rows together, so the last may be short
  i64 rows_per_task;  // more than 1 only for a kernel that accumulates
  TX_FIELDS(rows, length, elements, rows_per_task)
};

struct SoftmaxParams {
  FusedOutput out;
  FusedInput x;
  RowShape shape;
  TX_FIELDS(out, x, shape)
};

struct SoftmaxBackwardParams {
  FusedOutput out;
  FusedInput grad, result;
  RowShape shape;
  TX_FIELDS(out, grad, result, shape)
};

struct CrossEntropyParams {
  FusedOutput summaries;
  FusedInput logits, classes;  // the classes are int64
  RowShape shape;
  i64 ignore_index;
  TX_FIELDS(summaries, logits, classes, shape, ignore_index)
};

struct CrossEntropyBackwardParams {
  FusedOutput out;
  FusedInput logits, classes, summaries;
  FusedInput grad;  // of each row's loss, wide; it is multiplied by `scale`
  RowShape shape;
  double scale;
  TX_FIELDS(out, logits, classes, summaries, grad, shape, scale)
};

struct NormParams {
  FusedOutput out;
  FusedInput x, weight, bias;  // the last two are optional
  RowShape shape;
  i64 centred;
  double eps;
  TX_FIELDS(out, x, weight, bias, shape, centred, eps)
};

struct NormBackwardParams {
  FusedOutput grad_x;
  FusedOutput grad_weight, grad_bias;  // optional: a wide row of partial sums for each task
  FusedInput grad, x, weight;          // the weight is optional
  RowShape shape;
  i64 centred;
  double eps;
  TX_FIELDS(grad_x, grad_weight, grad_bias, grad, x, weight, shape, centred, eps)
};

struct ChannelAffineParams {
  FusedOutput out;
  FusedInput x, terms, y;  // y is optional
  RowShape shape;
  TX_FIELDS(out, x, terms, y, shape)
};

struct ChannelSumsParams {
  FusedOutput terms;
  FusedInput x, y;
  RowShape shape;
  TX_FIELDS(terms, x, y, shape)
};

struct SgdParams {
  FusedOutput parameter, master, velocity;  // the last two are wide and optional
  FusedInput grad;
  RowShape shape;
  i64 nesterov;
  double lr, sign, weight_decay, momentum, one_minus_dampening;
  TX_FIELDS(parameter, master, velocity, grad, shape, nesterov, lr, sign, weight_decay, momentum,
            one_minus_dampening)
};

struct AdamWParams {
  FusedOutput parameter;
  FusedOutput master, exp_avg, exp_avg_sq, max_exp_avg_sq;  // wide; the first and last optional
  FusedInput grad;
  RowShape shape;
  double step_size, sign, decay_factor, one_minus_beta1, beta2, one_minus_beta2, correction, eps;
  TX_FIELDS(parameter, master, exp_avg, exp_avg_sq, max_exp_avg_sq, grad, shape, step_size, sign,
            decay_factor, one_minus_beta1, beta2, one_minus_beta2, correction, eps)
};

// Random numbers. Operands are contiguous, and `count` is the number of elements in `out`.

struct StreamPosition {
  i64 key0, key1, key2, key3, first_block;
  TX_FIELDS(key0, key1, key2, key3, first_block)
};

struct ThreefryParams {
  FusedOutput out;
  FusedInput keys, counters;
  i64 count;
  TX_FIELDS(out, keys, counters, count)
};

struct DrawParams {
  FusedOutput out;
  FusedInput blocks;  // optional: which of the stream's blocks to take, as int64
  StreamPosition stream;
  i64 count;
  TX_FIELDS(out, blocks, stream, count)
};

struct DropoutParams {
  FusedOutput out;
  FusedInput x;
  StreamPosition stream;
  i64 count, threshold;  // an element is kept if its random word is at least the threshold
  double scale;
  TX_FIELDS(out, x, stream, count, threshold, scale)
};

// Attention, forward and backward. Operands have the axes (batch, head, position, feature) and
// adjacent features; the mask has keys for features, at any stride. A query's summary is its
// maximum score and 1 / the sum of its weights, and its delta is sum(out * grad). These two and a
// floating mask are wide. On the CPU so are `grad_k` and `grad_v`, which there begin as zeros and
// have a batch for each of `parts` shares of the queries.
struct AttentionParams {
  FusedOutput out, summary, grad_q, grad_k, grad_v;
  FusedInput q, k, v, mask, grad, delta;
  StreamPosition stream;
  i64 batch, query_heads, key_heads, queries, keys, depth, value_depth, causal, mask_is_bool, parts;
  i64 threshold;  // of dropout, or 0
  double scale, kept_scale;
  TX_FIELDS(out, summary, grad_q, grad_k, grad_v, q, k, v, mask, grad, delta, stream, batch,
            query_heads, key_heads, queries, keys, depth, value_depth, causal, mask_is_bool, parts,
            threshold, scale, kept_scale)
};

// See sums_of_terms.h.
struct TermParams {
  FusedOutput out;
  FusedInput scalars, own, passing, weights, scales;
  i64 batch, rows, columns, depth;
  TX_FIELDS(out, scalars, own, passing, weights, scales, batch, rows, columns, depth)
};

// Convolution and pooling. The caller sees to it that positions in a padded image fit 32 bits.

struct Geometry {
  i64 images, channels, height, width, out_channels, out_height, out_width;
  i64 taps_down, taps_across, step_down, step_across, pad_down, pad_across, gap_down, gap_across;
  i64 groups;
  TX_FIELDS(images, channels, height, width, out_channels, out_height, out_width, taps_down,
            taps_across, step_down, step_across, pad_down, pad_across, gap_down, gap_across, groups)

  TX_FN i64 plane() const { return height * width; }
  TX_FN i64 out_plane() const { return out_height * out_width; }
  TX_FN i64 taps() const { return taps_down * taps_across; }
};

struct ConvolutionParams {
  FusedOutput out;
  FusedInput x, weight, bias;  // the bias is optional
  Geometry geometry;
  TX_FIELDS(out, x, weight, bias, geometry)
};

struct PoolParams {
  FusedOutput out, indices;  // "argmax_pool" gives each maximum's int64 index in its plane
  FusedInput x;
  Geometry geometry;
  double divisor;  // of a mean
  TX_FIELDS(out, indices, x, geometry, divisor)
};

struct SpreadParams {  // the gradient of the images
  FusedOutput out;
  FusedInput grad, indices, weight;  // indices for maxima, and a weight for a convolution
  Geometry geometry;
  double divisor;  // of a mean
  TX_FIELDS(out, grad, indices, weight, geometry, divisor)
};

struct WeightGradientParams {
  FusedOutput out;  // wide: partial sums for each of `parts` shares of the positions
  FusedInput x, grad;
  Geometry geometry;
  i64 parts;
  TX_FIELDS(out, x, grad, geometry, parts)
};

// Calls `take` with each struct, and the names of the kernels that take it.
template <class F> TX_FN void network_signatures(F take) {
  take(SoftmaxParams{}, "softmax", "log_softmax");
  take(SoftmaxBackwardParams{}, "softmax_backward", "log_softmax_backward");
  take(CrossEntropyParams{}, "cross_entropy");
  take(CrossEntropyBackwardParams{}, "cross_entropy_backward");
  take(NormParams{}, "normalise");
  take(NormBackwardParams{}, "normalise_backward");
  take(ChannelAffineParams{}, "channel_affine");
  take(ChannelSumsParams{}, "channel_sums");
  take(SgdParams{}, "sgd");
  take(AdamWParams{}, "adamw");
  take(ThreefryParams{}, "threefry");
  take(DrawParams{}, "bits", "uniform", "normal");
  take(DropoutParams{}, "dropout");
  take(AttentionParams{}, "attention", "attention_backward");
  take(TermParams{}, "ties_over_rows", "ties_over_depth", "exponentials_over_rows",
       "exponentials_over_depth");
  take(ConvolutionParams{}, "convolution", "tiled_convolution", "depthwise");
  take(PoolParams{}, "sum_pool", "mean_pool", "max_pool", "argmax_pool");
  take(SpreadParams{}, "spread_means", "spread_maxima", "depthwise_images");
  take(WeightGradientParams{}, "depthwise_weight", "tiled_convolution_weight");
}

TX_END
