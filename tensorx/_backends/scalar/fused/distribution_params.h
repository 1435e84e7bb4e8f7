// The parameters of the kernels of random distributions.
#pragma once

#include "params.h"

TX_BEGIN

// Operands have the shape (rows, count) and elements of 8 bytes, adjacent in `out`. All rows have
// the same random numbers: element i takes the stream's block i, or the one that `blocks` lists.
struct SampleParams {
  FusedOutput out;
  FusedInput blocks;      // optional, as int64
  FusedInput a, b, c, d;  // as many parameters as the distribution has
  StreamPosition stream;
  i64 rows, count;
  TX_FIELDS(out, blocks, a, b, c, d, stream, rows, count)
};

// The first `count` different values among `length` adjacent int64, all from 0 up to `limit`.
struct DistinctParams {
  FusedOutput out;
  FusedInput x;
  i64 count, length, limit;
  TX_FIELDS(out, x, count, length, limit)
};

// The first `count` steps of a Fisher-Yates shuffle of the integers below `limit`, which is under
// 2^31. Step i swaps the places i and i + bits[i] * (limit - i) / 2^64.
struct ShuffleParams {
  FusedOutput out;
  FusedInput bits;
  i64 count, limit;
  TX_FIELDS(out, bits, count, limit)
};

template <class F> TX_FN void distribution_signatures(F take) {
  take(SampleParams{}, "gamma", "log_gamma", "truncated_normal", "poisson", "binomial");
  take(DistinctParams{}, "first_distinct");
  take(ShuffleParams{}, "shuffle");
}

TX_END
