// Householder's reductions of a group of matrices: to triangular, tridiagonal and bidiagonal form.
//
// A reflector is I - tau v v^H, with LAPACK's signs. Its v begins with a 1, and the rest is kept in
// place of the items that it clears.
#pragma once

#include "small_lanes.h"

TX_BEGIN
namespace in_lanes {

// Scales by the power of two that brings the largest exponent to between `low` and `high`, and
// returns its exponent. Sets `largest` to the largest part before that.
template <int N, class Z>
TX_FN Real<Z> normalise(Matrix<Z> a, i64 rows, i64 columns, bool lower_only, Real<Z> low,
                        Real<Z> high, Real<Z>& largest) {
  using V = Real<Z>;
  const auto each_item = [&](auto f) TX_LAMBDA {
    each<N>(0, rows, [&](i64 i) TX_LAMBDA {
      each<N>(0, lower_only ? i + 1 : columns, [&](i64 j) TX_LAMBDA { f(a(i, j)); });
    });
  };
  largest = V{};
  each_item([&](Z z) TX_LAMBDA { largest = larger(largest, largest_part(z)); });
  const V exponent = exponent_of(largest), shift = min(max(exponent, low), high) - exponent;
  each_item([&](Z& z) TX_LAMBDA { z = shifted(z, shift); });
  return shift;
}

// How many of the first `columns` need a reflector. One item alone only needs to be made real.
template <class Z> TX_FN i64 reflectors_for(i64 rows, i64 columns) {
  return min(columns, rows - !ComplexValued<Z>);
}

// Clears column k below `top`, leaves a real number at the top, and returns tau.
template <int N, class Z> TX_FN Z make_reflector(Matrix<Z> a, i64 k, i64 top, i64 rows) {
  using V = Real<Z>;
  const Z head = a(top, k);
  V rest = abs(imag(head));
  each<N>(top + 1, rows, [&](i64 i) TX_LAMBDA { rest = larger(rest, largest_part(a(i, k))); });
  const UnitScale<V> scale(larger(rest, abs(real(head))));
  const Z alpha = scaled(head, scale.down);
  V square = add_square(V{}, alpha);
  each<N>(top + 1, rows, [&](i64 i) TX_LAMBDA {
    square = add_square(square, scaled(a(i, k), scale.down));
  });
  const V beta = -copysign(sqrt(square), real(alpha));
  const Z gap = alpha - from_real<Z>(beta);
  Z inverse;
  if constexpr (ComplexValued<Z>) inverse = scaled(conj(gap), 1 / add_square(V{}, gap));
  else inverse = 1 / gap;
  inverse = select(rest == V{}, Z{}, inverse);
  each<N>(top + 1, rows, [&](i64 i) TX_LAMBDA { a(i, k) = scaled(a(i, k), scale.down) * inverse; });
  a(top, k) = from_real<Z>(select(rest == V{}, real(head), beta * scale.up));
  return select(rest == V{}, Z{}, per_part(gap, [&](V x) TX_LAMBDA { return -x / beta; }));
}

// Applies the reflector in column k of `a` to some columns of `c`.
template <int N, class Z>
TX_FN void reflect(Matrix<Z> a, i64 k, i64 top, i64 rows, Z tau, Matrix<Z> c, i64 begin, i64 end) {
  each_run<N>(begin, end, [&]<int width>(i64 left) TX_LAMBDA {
    Z sums[width];
    TX_UNROLL for (int j = 0; j < width; ++j) sums[j] = c(top, left + j);
    each<N>(top + 1, rows, [&](i64 i) TX_LAMBDA {
      TX_UNROLL for (int j = 0; j < width; ++j)
        sums[j] = add_product(sums[j], c(i, left + j), conj(a(i, k)));
    });
    TX_UNROLL for (int j = 0; j < width; ++j) {
      sums[j] = tau * sums[j];
      c(top, left + j) = c(top, left + j) - sums[j];
    }
    each<N>(top + 1, rows, [&](i64 i) TX_LAMBDA {
      const Z v = -a(i, k);
      TX_UNROLL for (int j = 0; j < width; ++j)
        c(i, left + j) = add_product(c(i, left + j), sums[j], v);
    });
  });
}

template <int N, class Z> TX_FN void set_identity(Matrix<Z> q, i64 rows, i64 columns) {
  each<N>(0, rows, [&](i64 i) TX_LAMBDA {
    each<N>(0, columns, [&](i64 j) TX_LAMBDA { q(i, j) = Z{}; });
    if (i < columns) q(i, i) = from_real<Z>(constant<Real<Z>>(1));
  });
}

// The first columns of the product of `count` reflectors. The kth starts at row k + offset.
template <int N, class Z>
TX_FN void multiply_reflectors(Matrix<Z> a, const Z* taus, i64 count, i64 offset, Matrix<Z> q,
                               i64 rows, i64 columns) {
  set_identity<N>(q, rows, columns);
  each_down<N>(0, count, [&](i64 k) TX_LAMBDA {
    const i64 top = k + offset;
    const Z tau = taus[k];
    reflect<N>(a, k, top, rows, tau, q, top + 1, columns);
    q(top, top) = q(top, top) - tau;
    each<N>(top + 1, rows, [&](i64 i) TX_LAMBDA { q(i, top) = Z{} - tau * a(i, k); });
  });
}

// Clears column k below `top`, and reflects the columns after it likewise.
template <int N, class Z> TX_FN Z clear_column(Matrix<Z> a, i64 k, i64 top, i64 rows, i64 columns) {
  const Z tau = make_reflector<N>(a, k, top, rows);
  reflect<N>(a, k, top, rows, conj(tau), a, k + 1, columns);
  return tau;
}

// One copy of each of those, for the callers that never unroll.
template <class Z>
[[gnu::noinline]] Z clear_any_column(Matrix<Z> a, i64 k, i64 top, i64 rows, i64 columns) {
  return clear_column<0>(a, k, top, rows, columns);
}

template <class Z>
[[gnu::noinline]] void multiply_any_reflectors(Matrix<Z> a, const Z* taus, i64 count, i64 offset,
                                               Matrix<Z> q, i64 rows, i64 columns) {
  multiply_reflectors<0>(a, taus, count, offset, q, rows, columns);
}

// Reads and writes only the lower triangle. The band is real.
template <class Z> void tridiagonalise(Matrix<Z> a, i64 n, Z* taus) {
  using V = Real<Z>;
  for (i64 k = 0, top = 1; k < reflectors_for<Z>(n - 1, n); ++k, ++top) {
    const Z tau = taus[k] = make_reflector<0>(a, k, top, n);
    Z v[kSmallMatrix], w[kSmallMatrix], dot{};
    for (i64 i = top; i < n; ++i) {
      const Z own = v[i] = i == top ? from_real<Z>(constant<V>(1)) : a(i, k);
      Z sum = scaled(own, real(a(i, i)));
      for (i64 j = top; j < i; ++j) {
        const Z item = a(i, j);
        sum = add_product(sum, item, v[j]), w[j] = add_product(w[j], conj(item), own);
      }
      w[i] = sum;
    }
    for (i64 i = top; i < n; ++i) w[i] = tau * w[i], dot = add_product(dot, conj(w[i]), v[i]);
    const V half = real(tau * dot) / -2;
    for (i64 i = top; i < n; ++i) {
      w[i] = add_product(w[i], half, v[i]);
      const Z own_v = -v[i], own_w = -w[i];
      for (i64 j = top; j <= i; ++j)
        a(i, j) = add_product(add_product(a(i, j), own_v, conj(w[j])), own_w, conj(v[j]));
    }
  }
}

// For rows >= columns. The band is real, and lies on and above the diagonal. With P the product of
// the right reflectors, which are those of the transpose, a = Q band P^T.
template <class Z> void bidiagonalise(Matrix<Z> a, i64 rows, i64 columns, Z* left, Z* right) {
  for (i64 k = 0; k < columns; ++k) {
    if (k < reflectors_for<Z>(rows, columns)) left[k] = clear_any_column(a, k, k, rows, columns);
    if (k < reflectors_for<Z>(columns - 1, rows))
      right[k] = clear_any_column(a.transposed(), k, k + 1, columns, rows);
  }
}

}  // namespace in_lanes
TX_END
