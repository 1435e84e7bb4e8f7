// The factorisations of a block of matrices. Each has the `cost` of a group, and `run`s a block.
#pragma once

#include "small_reflectors.h"
#include "small_rotations.h"
#include "small_systems.h"

TX_BEGIN
namespace in_lanes {

template <class Z> struct Lu {
  using V = Real<Z>;

  static Cost cost(const MatrixParams& params) {
    const i64 items = params.rows * params.columns, k = min(params.rows, params.columns);
    return {i64(items * sizeof(Z) + k * sizeof(V)), time_of<Z>(20, 2 * items, 0.2 * items * k)};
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
    return {i64(items * sizeof(Z)), time_of<Z>(10 * min(m, n), items, 0.15 * items * min(m, n))};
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
        each<N>(0, count, [&](i64 j) TX_LAMBDA { taus[j] = clear_column<N>(a, j, j, m, n); });
        each<N>(0, k, [&](i64 i) TX_LAMBDA {
          each<N>(0, min(i, n), [&](i64 j) TX_LAMBDA { r(i, j) = Z{}; });
          each<N>(i, n, [&](i64 j) TX_LAMBDA { r(i, j) = shifted(a(i, j), -shift); });
        });
        if (wants_q) multiply_reflectors<N>(a, taus, count, 0, Matrix<Z>{qs + g * m * k, k}, m, k);
      }
    });
    block.write(params.first, qs, rows, inner);
    block.write(params.second, rs, inner, columns);
  }
};

// Writes the sorted diagonals, times `sign`, and the flags.
template <class V>
void write_values(const MatrixParams& params, const Block<V>& block, const Band<V>* bands, i64 n,
                  V sign) {
  V values[kMostGroups * kSmallMatrix];
  for (i64 g = 0; g < block.groups; ++g)
    for (i64 i = 0; i < n; ++i) {
      const V value = shifted(sign * bands[g].d[i], -bands[g].shift) + V{};
      values[g * n + i] = select(bands[g].failed, not_a_number<V>(), value);
    }
  block.write(params.first, values, 1, n);
  block.write_flags(params.failed, &bands->failed, sizeof(Band<V>) / sizeof(V));
}

// Adding 0 clears the signs of zeros, which the rotations of other lanes may have changed.
template <class Z>
void write_vectors(const FusedOutput& to, const Block<Real<Z>>& block, const Band<Real<Z>>* bands,
                   Z* vectors, i64 rows, i64 columns) {
  using V = Real<Z>;
  if (!to.data) return;
  const i64 words = rows * columns * kParts<Z>;
  for (i64 g = 0; g < block.groups; ++g) {
    V* x = reinterpret_cast<V*>(vectors) + g * words;
    const Mask<V> failed = bands[g].failed;
    for (i64 i = 0; i < words; ++i) x[i] = select(failed, not_a_number<V>(), x[i] + V{});
  }
  block.write(to, vectors, rows, columns);
}

template <class Z> struct Eigh {
  using V = Real<Z>;

  static Cost cost(const MatrixParams& params) {
    const i64 n = params.rows, vectors = params.second.data != nullptr;
    const i64 items = (1 + vectors) * n * n;
    return {i64(items * sizeof(Z)),
            time_of<Z>(12 * n * n, items, (0.3 + 1.2 * vectors) * n * n * n)};
  }

  static void run(const MatrixParams& params, Block<V> block) {
    const i64 order = params.rows, items = order * order;
    const bool wants_vectors = params.second.data;
    Z *all = block.template take<Z>(items), *qs = block.template take<Z>(wants_vectors * items);
    Band<V> bands[kMostGroups];
    block.read(all, stack_of(params.a), order, order);
    by_shape<Z>(order, order, [&]<int N>(i64 n, i64) TX_LAMBDA {
      for (i64 g = 0; g < block.groups; ++g) {
        const Matrix<Z> a = {all + g * n * n, n};
        Band<V>& band = bands[g];
        Z taus[kRoom<N>];
        V largest;
        each<N>(0, n, [&](i64 i) TX_LAMBDA { a(i, i) = from_real<Z>(real(a(i, i))); });
        const V exponent = working_exponent<V>();
        const V shift = normalise<N>(a, n, n, true, exponent, exponent, largest);
        tridiagonalise<N>(a, n, taus);
        each<N>(0, n, [&](i64 i) TX_LAMBDA {
          band.d[i] = real(a(i, i)), band.e[i] = i + 1 < n ? real(a(i + 1, i)) : V{};
        });
        band.shift = shift, band.failed = !isfinite(largest);
        if (wants_vectors)
          multiply_reflectors<N>(a, taus, reflectors_for<Z>(n - 1, n), 1,
                                 Matrix<Z>{qs + g * n * n, n}, n, n);
      }
    });
    const Basis<Z> basis = {{qs, order}, wants_vectors * order, items}, none = {{qs}};
    diagonalise<false>(bands, block.groups, order, basis, none);
    sort_diagonals(bands, block.groups, order, basis, none);
    write_values(params, block, bands, order, constant<V>(1));
    write_vectors(params.second, block, bands, qs, order, order);
  }
};

template <class Z> struct Svd {
  using V = Real<Z>;

  static Cost cost(const MatrixParams& params) {
    const i64 m = params.rows, n = params.columns, k = min(m, n);
    const bool vectors = params.second.data || params.third.data;
    const i64 more = vectors * (m * basis_size(params, m) + n * basis_size(params, n));
    return {i64((m * n + more) * sizeof(Z)),
            time_of<Z>(24 * k * k, m * n + more, (0.5 * m * n + 1.2 * more) * k)};
  }

  // A wide matrix is factorised as its transpose, with the parts of U and Vh exchanged.
  static void run(const MatrixParams& params, Block<V> block) {
    const i64 rows = params.rows, columns = params.columns, k = min(rows, columns);
    const i64 u_columns = basis_size(params, rows), vh_rows = basis_size(params, columns);
    const bool wide = rows < columns, wants_vectors = params.second.data || params.third.data;
    Z* all = block.template take<Z>(rows * columns);
    Z* us = block.template take<Z>(wants_vectors * rows * u_columns);
    Z* vhs = block.template take<Z>(wants_vectors * vh_rows * columns);
    const Basis<Z> u = {{us, u_columns}, wants_vectors * rows, rows * u_columns};
    const Basis<Z> v = {{vhs, 1, columns}, wants_vectors * columns, vh_rows * columns};
    const Basis<Z> left = wide ? v : u, right = wide ? u : v;
    Band<V> bands[kMostGroups];
    block.read(all, stack_of(params.a), rows, columns);
    by_shape<Z>(max(rows, columns), k, [&]<int N>(i64 m, i64 n) TX_LAMBDA {
      for (i64 g = 0; g < block.groups; ++g) {
        const Matrix<Z> a = !N && wide ? Matrix<Z>{all + g * m * n, 1, m} : Matrix<Z>{all + g * m * n, n};
        Band<V>& band = bands[g];
        Z left_taus[kRoom<N>], right_taus[kRoom<N>];
        V largest;
        const V exponent = working_exponent<V>();
        const V shift = normalise<N>(a, m, n, false, exponent, exponent, largest);
        bidiagonalise<N>(a, m, n, left_taus, right_taus);
        each<N>(0, n, [&](i64 i) TX_LAMBDA {
          band.d[i] = real(a(i, i)), band.e[i] = i + 1 < n ? real(a(i, i + 1)) : V{};
        });
        band.shift = shift, band.failed = !isfinite(largest);
        if (!wants_vectors) continue;
        const Matrix<Z> q = N ? Matrix<Z>{us + g * N * N, N} : left.of(g);
        const Matrix<Z> p = N ? Matrix<Z>{vhs + g * N * N, 1, N} : right.of(g);
        multiply_reflectors<N>(a, left_taus, reflectors_for<Z>(m, n), 0, q, m,
                               N ? N : basis_size(params, m));
        multiply_reflectors<N>(a.transposed(), right_taus, reflectors_for<Z>(n - 1, m), 1, p, n, n);
      }
    });
    diagonalise<true>(bands, block.groups, k, left, right);
    // Negated, the values sort downwards.
    for (i64 g = 0; g < block.groups; ++g)
      for (i64 j = 0; j < k; ++j) {
        const V value = bands[g].d[j];
        right.update(g, j, j, [&](Z& x, Z&) TX_LAMBDA { x = select(value < V{}, -x, x); });
        bands[g].d[j] = -abs(value);
      }
    sort_diagonals(bands, block.groups, k, left, right);
    write_values(params, block, bands, k, constant<V>(-1));
    write_vectors(params.second, block, bands, us, rows, u_columns);
    write_vectors(params.third, block, bands, vhs, vh_rows, columns);
  }
};

}  // namespace in_lanes
TX_END
