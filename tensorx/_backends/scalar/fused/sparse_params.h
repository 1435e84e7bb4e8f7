// The parameters of the kernels of sparse matrices.
//
// A matrix is in compressed rows: row r has the entries from starts[r] up to starts[r + 1], and
// their columns ascend. Starts are int64, and columns and orders are int32. All are contiguous, and
// so are values. No kernel checks an index: _ops/sparse/compressed.py does, and keeps them private.
#pragma once

#include "fields.h"

TX_BEGIN

// The rows of a dense operand have `sides` adjacent elements, and may lie at any stride.
struct SparseProductParams {
  FusedOutput out;
  FusedInput starts, columns;
  FusedInput order;  // optional: where each entry's value is
  FusedInput values, dense;
  i64 height, width, count, longest, sides;  // `longest` counts the entries of a row
  TX_FIELDS(out, starts, columns, order, values, dense, height, width, count, longest, sides)
};

// The entry at (i, j) gets the dot product of row i of `left` and row j of `right`.
struct SparseSampledParams {
  FusedOutput out;
  FusedInput starts, columns, order, left, right;
  i64 height, count, sides;
  TX_FIELDS(out, starts, columns, order, left, right, height, count, sides)
};

// A stable counting sort of entries by their int32 rows. Without `columns` it only counts.
struct SparseGroupParams {
  FusedOutput starts, columns, order;
  FusedInput given_rows, given_columns;
  i64 height, count;
  TX_FIELDS(starts, columns, order, given_rows, given_columns, height, count)
};

// Entry i of row r gets firsts[r] + i * step, or without the int64 `firsts` r + i * step.
struct SparseRangeParams {
  FusedOutput out;
  FusedInput starts, firsts;
  i64 height, count, step;
  TX_FIELDS(out, starts, firsts, height, count, step)
};

// The union of two patterns. Each of its entries gets a byte in `sources`, whose bits 0 and 1 say
// whether the left and the right have it. Each task's bytes are followed by a zero for every entry
// that both have. `cuts` has a SparseCut for each task, and one for the end.
// No task may have more than kUnionSteps entries and rows.
inline constexpr i64 kUnionSteps = 1024;
struct SparseCut { i64 row, left, right, out; };

struct SparseUnionParams {
  FusedOutput starts, sources, cuts;
  FusedInput left_starts, left_columns, right_starts, right_columns;
  i64 height, tasks;
  TX_FIELDS(starts, sources, cuts, left_starts, left_columns, right_starts, right_columns, height,
            tasks)
};

// The values of a union, or its columns.
struct SparseMergeParams {
  FusedOutput out;
  FusedInput sources, cuts, left, right;
  i64 tasks, count;
  TX_FIELDS(out, sources, cuts, left, right, tasks, count)
};

// The product of two sparse matrices. `costs` is like starts, but counts the terms of the rows.
//
//   sparse_count_terms    out[r + 1] = the number of entries in row r of the product, as int64
//   sparse_place_terms    the product's columns, given its `starts`
//   sparse_add_terms      the product's values, given its pattern. `values` are the left's
//   sparse_spread_terms   the gradient of the left's values. `values` has that of the product's
struct SparseTermParams {
  FusedOutput out;
  FusedInput costs, left_starts, left_columns, right_starts, right_columns;
  FusedInput starts, columns, values, right_values;
  i64 height, width, terms;
  TX_FIELDS(out, costs, left_starts, left_columns, right_starts, right_columns, starts, columns,
            values, right_values, height, width, terms)
};

template <class F> TX_FN void sparse_signatures(F take) {
  take(SparseProductParams{}, "sparse_product");
  take(SparseSampledParams{}, "sparse_sampled");
  take(SparseGroupParams{}, "sparse_group");
  take(SparseRangeParams{}, "sparse_ranges");
  take(SparseUnionParams{}, "sparse_union");
  take(SparseMergeParams{}, "sparse_merge_values", "sparse_merge_columns");
  take(SparseTermParams{}, "sparse_count_terms", "sparse_place_terms", "sparse_add_terms",
       "sparse_spread_terms");
}

TX_END
