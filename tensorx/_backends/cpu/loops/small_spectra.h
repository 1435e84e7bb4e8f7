// Eigenvalues and singular values of a block of matrices, with their vectors.
#pragma once

#include "small_factorisations.h"
#include "small_jacobi.h"

TX_BEGIN
namespace in_lanes {

// Scales a group for the iterations, and notes which lanes are not finite.
template <int N, class Z>
TX_FN void start_band(Band<Real<Z>>& band, Matrix<Z> a, i64 rows, i64 columns, bool lower_only) {
  using V = Real<Z>;
  V largest;
  band.shift = normalise<N>(a, rows, columns, lower_only, working_exponent<V>(),
                            working_exponent<V>(), largest);
  band.failed = !isfinite(largest);
}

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
            time_of<Z>(12 * n * n, items, (0.3 + 1.2 * vectors) * n * n * n),
            1 + i64(vectors * n * n * sizeof(Z))};
  }

  static void run(const MatrixParams& params, Block<V> block) {
    const i64 order = params.rows, items = order * order;
    const bool wants_vectors = params.second.data;
    Z *all = block.template take<Z>(items), *qs = block.template take<Z>(wants_vectors * items);
    Band<V> bands[kMostGroups];
    block.read(all, stack_of(params.a), order, order);
    const Basis<Z> basis = {{qs, order}, wants_vectors * order, items}, none = {{qs}};
    by_shape<Z>(order, order, [&]<int N>(i64 n, i64) TX_LAMBDA {
      if constexpr (N > 0) {
        for (i64 g = 0; g < block.groups; ++g)
          start_band<N>(bands[g], Matrix<Z>{all + g * n * n, n}, n, n, true);
        Z* vectors = wants_vectors ? qs : nullptr;
        rotate_pairs<N, TwoSided<N, V>, true>(all, vectors, bands, block.groups);
        for (i64 g = 0; g < block.groups; ++g)
          each<N>(0, n, [&](i64 i) TX_LAMBDA { bands[g].d[i] = real(all[(g * n + i) * n + i]); });
      } else {
        for (i64 g = 0; g < block.groups; ++g) {
          const Matrix<Z> a = {all + g * n * n, n};
          Z taus[kSmallMatrix];
          for (i64 i = 0; i < n; ++i) a(i, i) = from_real<Z>(real(a(i, i)));
          start_band<N>(bands[g], a, n, n, true);
          tridiagonalise(a, n, taus);
          for (i64 i = 0; i < n; ++i)
            bands[g].d[i] = real(a(i, i)), bands[g].e[i] = i + 1 < n ? real(a(i + 1, i)) : V{};
          if (wants_vectors)
            multiply_any_reflectors(a, taus, reflectors_for<Z>(n - 1, n), 1, basis.of(g), n, n);
        }
        diagonalise<false>(bands, block.groups, n, basis, none);
      }
    });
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
            time_of<Z>(24 * k * k, m * n + more, (0.5 * m * n + 1.2 * more) * k),
            1 + i64(more * sizeof(Z))};
  }

  // Both methods leave the values negated, so that they sort downwards.
  template <int N>
  static TX_FN void by_jacobi(V* all, Band<V>* bands, i64 groups, Basis<V> u, Basis<V> v) {
    const Basis<V> columns = {{all, N}, u.rows, N * N};
    for (i64 g = 0; g < groups; ++g) start_band<N>(bands[g], columns.of(g), N, N, false);
    rotate_pairs<N, OneSided<N, V>, false>(all, v.rows ? v.matrix.data : nullptr, bands, groups);
    for (i64 g = 0; g < groups; ++g)
      each<N>(0, N, [&](i64 j) TX_LAMBDA {
        bands[g].d[j] = -sqrt(dot_columns<N>(columns.of(g), j, j));
      });
    sort_diagonals(bands, groups, N, columns, v);
    for (i64 g = 0; u.rows && g < groups; ++g)
      orthonormalise<N>(columns.of(g), Matrix<V>{u.of(g).data, N});
  }

  // For m >= n, and with `inner` columns on the left.
  static void by_bidiagonals(Basis<Z> all, Band<V>* bands, i64 groups, i64 m, i64 n, i64 inner,
                             Basis<Z> left, Basis<Z> right) {
    for (i64 g = 0; g < groups; ++g) {
      const Matrix<Z> a = all.of(g);
      Z left_taus[kSmallMatrix], right_taus[kSmallMatrix];
      start_band<0>(bands[g], a, m, n, false);
      bidiagonalise(a, m, n, left_taus, right_taus);
      for (i64 i = 0; i < n; ++i)
        bands[g].d[i] = real(a(i, i)), bands[g].e[i] = i + 1 < n ? real(a(i, i + 1)) : V{};
      if (!left.rows) continue;
      multiply_any_reflectors(a, left_taus, reflectors_for<Z>(m, n), 0, left.of(g), m, inner);
      multiply_any_reflectors(a.transposed(), right_taus, reflectors_for<Z>(n - 1, m), 1,
                              right.of(g), n, n);
    }
    diagonalise<true>(bands, groups, n, left, right);
    for (i64 g = 0; g < groups; ++g)
      for (i64 j = 0; j < n; ++j) {
        const V value = bands[g].d[j];
        right.update(g, j, j, [&](Z& x, Z&) TX_LAMBDA { x = select(value < V{}, -x, x); });
        bands[g].d[j] = -abs(value);
      }
    sort_diagonals(bands, groups, n, left, right);
  }

  static void run(const MatrixParams& params, Block<V> block) {
    const i64 rows = params.rows, columns = params.columns, k = min(rows, columns);
    const i64 u_columns = basis_size(params, rows), vh_rows = basis_size(params, columns);
    const bool wide = rows < columns, wants_vectors = params.second.data || params.third.data;
    Z* all = block.template take<Z>(rows * columns);
    Z* us = block.template take<Z>(wants_vectors * rows * u_columns);
    Z* vhs = block.template take<Z>(wants_vectors * vh_rows * columns);
    const Basis<Z> u = {{us, u_columns}, wants_vectors * rows, rows * u_columns};
    const Basis<Z> v = {{vhs, 1, columns}, wants_vectors * columns, vh_rows * columns};
    Band<V> bands[kMostGroups];
    block.read(all, stack_of(params.a), rows, columns);
    by_shape<Z>(max(rows, columns), k, [&]<int N>(i64 m, i64 n) TX_LAMBDA {
      if constexpr (N > 0) {
        by_jacobi<N>(all, bands, block.groups, u, v);
      } else {
        // A wide matrix is factorised as its transpose, with the parts of U and Vh exchanged.
        const Matrix<Z> a = {all, columns};
        by_bidiagonals({wide ? a.transposed() : a, m, m * n}, bands, block.groups, m, n,
                       basis_size(params, m), wide ? v : u, wide ? u : v);
      }
    });
    write_values(params, block, bands, k, constant<V>(-1));
    write_vectors(params.second, block, bands, us, rows, u_columns);
    write_vectors(params.third, block, bands, vhs, vh_rows, columns);
  }
};

}  // namespace in_lanes
TX_END
