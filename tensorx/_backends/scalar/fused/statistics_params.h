// The parameters of the kernels of statistics. A field named for a dtype holds its code.
#pragma once

#include "fields.h"

TX_BEGIN

inline constexpr int kMaxQuantiles = 16;

// The kernel's dtype is that of x. Position 2.5 lies halfway between ranks 2 and 3.
struct QuantileParams {
  FusedOutput out;       // (outer, inner, count)
  FusedInput x;          // (outer, inner, length)
  FusedInput positions;  // `count` doubles; if absent, the one is `position`
  i64 outer, inner, length, count, out_dtype;
  double position;
  TX_FIELDS(out, x, positions, outer, inner, length, count, out_dtype, position)
};

// The operands of the other kernels are vectors along `axis`. If that is 1, there are `rows`.

// Adds to the bins of `out`, which has the kernel's dtype: int64 or float64.
struct TallyParams {
  FusedOutput out;
  FusedInput x;
  FusedInput edges;    // float32 or float64; if absent, x holds the numbers of the bins
  FusedInput weights;  // ones if absent
  i64 rows, axis, length, bins, x_dtype, edges_dtype, weights_dtype;
  TX_FIELDS(out, x, edges, weights, rows, axis, length, bins, x_dtype, edges_dtype, weights_dtype)
};

struct InterpDtypes {
  i64 out, x, xp, fp;
  TX_FIELDS(out, x, xp, fp)
};

// The kernel's dtype is float64.
struct InterpParams {
  FusedOutput out;
  FusedOutput unordered;  // one bool for each row: whether xp is, which leaves `out` unwritten
  FusedInput x, xp, fp;
  InterpDtypes dtypes;
  i64 rows, axis, length, points, has_left, has_right;
  double left, right;
  TX_FIELDS(out, unordered, x, xp, fp, dtypes, rows, axis, length, points, has_left, has_right,
            left, right)
};

// Elements `start` to `start + count` of the full convolution. All three operands have `dtype`,
// and the kernel's is the real one in which products are summed.
struct ConvolveParams {
  FusedOutput out;
  FusedInput signal, filter;
  i64 rows, axis, length, taps, start, count, dtype;
  TX_FIELDS(out, signal, filter, rows, axis, length, taps, start, count, dtype)
};

template <class F> TX_FN void statistics_signatures(F take) {
  take(QuantileParams{}, "quantiles");
  take(TallyParams{}, "tally");
  take(InterpParams{}, "interp");
  take(ConvolveParams{}, "convolve");
}

TX_END
