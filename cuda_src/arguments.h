// What the host passes to a kernel, by value: a job, and the walks over its operands.
// The host's compiler reads this file too, so the two sides cannot disagree on a layout.
#pragma once

#include "_backends/scalar/dtypes.h"
#include "_backends/scalar/fused/params.h"
#include "_backends/scalar/reduce_options.h"

TX_BEGIN

inline constexpr int kThreads = 256, kWarp = 32, kWarps = kThreads / kWarp, kOperands = 4;
inline constexpr int kMaxStateBytes = 40;  // of a reduction or a scan
inline constexpr int kTile = 2048;          // elements that a block sorts or compacts
inline constexpr int kRadixTile = 4096;     // or that it takes a digit at a time
inline constexpr int kLevelBits = 5, kMaxLevels = 6;  // of the tree over a scatter's long runs

// A walk is a strided iterator over bundles: vectors of a few elements along the innermost axis,
// of which the last in a row may be short. A narrow walk does its index arithmetic in 32 bits.
template <bool wide> struct alignas(8) Walk {
  using Index = Choose<wide, u64, u32>;
  using Stride = Choose<wide, i64, i32>;
  static constexpr int kMaxAxes = wide ? 33 : 6;

  // index / size is (multiply_high(index, multiplier) + index) >> shift, without the top bit.
  struct Axis {
    Index size, multiplier;
    int shift;
    Stride strides[kOperands];
  };

  Index count;       // of bundles
  Index row_length;  // in elements
  int inner_axes;
  Stride steps[kOperands];  // between the elements of a bundle
  Stride outer[kOperands];  // along the outermost axis, which needs no division
  Axis axes[kMaxAxes - 1];  // the others, innermost first
};

template <class Job, bool wide, int walk_count> struct Arguments {
  Job job;
  Walk<wide> walks[walk_count];
};

template <class Job> struct Arguments<Job, false, 0> { Job job; };

// How a block's threads are shared out: 2^lane_bits lanes work on each line.
struct Teams {
  int lane_bits;
  int across;  // whether adjacent threads take adjacent lines, and not lanes of one line
};

// In each job, data[0] is the output, and bit i of `packed` says that operand i's bundles are
// adjacent elements, aligned for one access.
struct MapJob {
  char* data[kOperands];  // null for a constant
  double constants[kOperands - 1][2];
  int packed;
  int masked;  // whether `where` stores only the elements whose condition is true
};

struct TransposeJob {
  MapJob map;
  i64 rows, columns;
  i64 row_strides[kOperands], column_strides[kOperands];
};

struct IotaJob {
  char* data;
  i64 start, step;  // or the bits of doubles
};

struct LineJob {  // a reduction or a scan
  char* data[3];
  char* partials;  // a state for each segment of each line
  ReduceOptions options;
  Teams teams;
  int segments, pass, packed;
};

struct ChainHead {  // what the argument of every chain starts with
  char* partials;
  i64 lines, bundles;  // the bundles are one line's
  Teams teams;
  int segments, pass;
};

template <class Params> struct RowJob {
  i64 lane_bits;  // 2^lane_bits lanes take each row
  Params params;
};

struct DecodeJob {
  AttentionParams params;
  char* parts;
  i64 part_count;  // for each query
};

struct ProductJob {
  char* data[3];
  i64 m, n, k;
  i64 row_strides[3], column_strides[3];
};

struct IndexJob {  // a gather or a scatter; data[2] is the index
  char* data[3];
  i64 size, step;  // of what an index counts
  int* failed;     // if not null, set by an index out of range
  char* order;     // where each sorted index came from, laid out as they are
  i64 length, index_step, source_step;  // of a scatter's line
  i64 line_mask;                        // leaves the place in its line of an element's number
  char* partials[kMaxLevels];          // for blocks of 32, 32^2 and so on equal indices
  int levels, building;                 // how many are ready, and whether this launch adds one
};

struct CompactJob {
  char *out, *mask, *source;  // with no output, it counts; with no source, it writes positions
  i64* counts;                // for each tile, and then their running totals
  i64 size, room;
};

struct SortJob {  // one pass over rows of `length`, into rows of `out_length`
  char* values;   // this and the next may be null
  i64* indices;
  char* source;
  i64* positions;  // of the source's elements; null in the first pass
  i64* counts;
  i64 rows, length, out_length, kept, tiles;
  int bits, descending;
};

struct SearchJob {
  i64* out;
  char *table, *wanted;
  i64 size, count, right;
};

TX_END
