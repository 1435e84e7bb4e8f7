// The parameters of the kernels of linear algebra.
#pragma once

#include "fields.h"

TX_BEGIN

// The bits of `MatrixParams::options`.
enum MatrixOption { kUpper = 1, kUnitDiagonal = 2, kAdjoint = 4, kComplete = 8 };

// Each operand is a stack, whose first stride leads to the next matrix. Inputs have any strides, and
// the items of a result are C-contiguous. `a` is rows x columns, and `b` is rows x sides.
// With k = min(rows, columns), the results are these, of which those in brackets may be absent:
//
//   solve             x with a x = b                          fails at a pivot of 0
//   inv               the inverse                             fails at a pivot of 0
//   det               [determinant], [sign], [real log of the magnitude]
//   lu                L and U in one matrix, and k pivots: step i swapped rows i and pivots[i] - 1
//   lu_solve          x with a x = b, or kAdjoint a^H x = b,  fails at a pivot of 0
//                     where `a` and `pivots` are lu's results
//   solve_triangular  x with a x = b; kUpper, kUnitDiagonal   fails at a diagonal of 0
//   cholesky          L, from the lower triangle              fails at a pivot that is 0 or less
//   qr                [Q], R; kComplete
//   eigh              real ascending values, [vectors as columns], from the lower triangle
//   svd               real descending values, [U, Vh]; kComplete
//   eig               complex values, [complex vectors as columns]
//   row_orders        the int64 permutation that `columns` pivots make of `rows`, and its inverse
//
// eigh, svd and eig fail at NaN or an infinity, and if they do not converge. In the others NaN spreads.
struct MatrixParams {
  FusedOutput first, second, third;
  FusedOutput failed;  // a bool for each matrix, which every kernel that can fail sets or clears
  FusedInput a, b;
  FusedInput pivots;  // int32, and from 1 to `rows`
  i64 count, rows, columns, sides, options;
  TX_FIELDS(first, second, third, failed, a, b, pivots, count, rows, columns, sides, options)
};

// The "small_" kernels keep a matrix in each SIMD lane, and take up to kSmallMatrix rows and columns.
inline constexpr int kSmallMatrix = 16;

template <class F> TX_FN void matrix_signatures(F take) {
  take(MatrixParams{}, "solve", "inv", "det", "lu", "lu_solve", "solve_triangular", "cholesky", "qr",
       "eigh", "svd", "eig", "row_orders");
  take(MatrixParams{}, "small_solve", "small_inv", "small_det", "small_lu", "small_lu_solve",
       "small_solve_triangular", "small_cholesky", "small_qr", "small_eigh", "small_svd");
}

TX_END
