// LU, Cholesky and QR of a block of matrices. Each has the `cost` of a group, and `run`s a block.
#pragma once

#include "small_reflectors.h"
#include "small_systems.h"

TX_BEGIN
namespace in_lanes {

template <class Z> struct Lu {
  using V = Real<Z>;

  static Cost cost(const MatrixParams& params) {
    const i64 m = params.rows, n = params.columns;
    return {i64(m * n * sizeof(Z) + min(m, n) * sizeof(V)),
            time_of<Z>(20, 2 * m * n, time_to_factor<Z>(m, n))};
  }

  static void run(const MatrixParams& params, Block<V> block) {
    const i64 rows = params.rows, columns = params.columns, k = min(rows, columns);
    Z* a = block.template take<Z>(rows * columns);
    V* pivots = block.template take<V>(k);
    block.read(a, stack_of(params.a), rows, columns);
    factor_groups(a, pivots, block.groups, rows, columns);
    block.write(params.first, a, rows, columns);
    block.write_pivots(params.second, pivots, k);
  }
};

template <class Z> struct Cholesky {
  using V = Real<Z>;

  static Cost cost(const MatrixParams& params) {
    const i64 n = params.rows;
    return {i64(n * n * sizeof(Z)), time_of<Z>(3, 2 * n * n, 0.1 * n * n * n)};
  }

  static void run(const MatrixParams& params, Block<V> block) {
    const i64 order = params.rows;
    Z* a = block.template take<Z>(order * order);
    Mask<V> failed[kMostGroups];
    block.read(a, stack_of(params.a), order, order);
    by_shape<Z>(order, order, [&]<int N>(i64 n, i64) TX_LAMBDA {
      for (i64 g = 0; g < block.groups; ++g)
        failed[g] = factor_cholesky<N>(Matrix<Z>{a + g * n * n, n}, n);
    });
    block.write(params.first, a, order, order);
    block.write_flags(params.failed, failed, 1);
  }
};

// The columns of Q or U, for a matrix with these `rows`.
TX_FN i64 basis_size(const MatrixParams& params, i64 rows) {
  return params.options & kComplete ? rows : min(params.rows, params.columns);
}

template <class Z> struct Qr {
  using V = Real<Z>;

  static Cost cost(const MatrixParams& params) {
    const i64 m = params.rows, n = params.columns, inner = basis_size(params, m);
    const i64 items = m * n + inner * n + (params.first.data ? m * inner : 0);
    return {i64(items * sizeof(Z)), time_of<Z>(10 * min(m, n), items, 0.25 * items * min(m, n))};
  }

  static void run(const MatrixParams& params, Block<V> block) {
    const i64 rows = params.rows, columns = params.columns, inner = basis_size(params, rows);
    const bool wants_q = params.first.data;
    Z *all = block.template take<Z>(rows * columns), *rs = block.template take<Z>(inner * columns);
    Z* qs = block.template take<Z>(wants_q * rows * inner);
    block.read(all, stack_of(params.a), rows, columns);
    by_shape<Z>(rows, columns, [&]<int N>(i64 m, i64 n) TX_LAMBDA {
      const i64 k = N ? N : inner, count = reflectors_for<Z>(m, n);
      for (i64 g = 0; g < block.groups; ++g) {
        const Matrix<Z> a = {all + g * m * n, n}, r = {rs + g * k * n, n};
        Z taus[kRoom<N>];
        V largest;
        const V shift = normalise<N>(a, m, n, false, V{}, constant<V>(118, 1014), largest);
        each<N>(0, count, [&](i64 j) TX_LAMBDA {
          taus[j] = N ? clear_column<N>(a, j, j, m, n) : clear_any_column(a, j, j, m, n);
        });
        each<N>(0, k, [&](i64 i) TX_LAMBDA {
          each<N>(0, min(i, n), [&](i64 j) TX_LAMBDA { r(i, j) = Z{}; });
          each<N>(i, n, [&](i64 j) TX_LAMBDA { r(i, j) = shifted(a(i, j), -shift); });
        });
        if (!wants_q) continue;
        const Matrix<Z> q = {qs + g * m * k, k};
        if constexpr (N > 0) multiply_reflectors<N>(a, taus, count, 0, q, m, k);
        else multiply_any_reflectors(a, taus, count, 0, q, m, k);
      }
    });
    block.write(params.first, qs, rows, inner);
    block.write(params.second, rs, inner, columns);
  }
};

}  // namespace in_lanes
TX_END
