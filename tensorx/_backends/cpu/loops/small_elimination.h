// Gaussian elimination, substitution and Cholesky's factorisation, on one group of matrices.
#pragma once

#include "small_lanes.h"

TX_BEGIN
namespace in_lanes {

// Swaps row k with the row that `pivot` names, which is not above it.
template <int N, class Z>
TX_FN void swap_rows(Matrix<Z> a, i64 rows, i64 columns, i64 k, Real<Z> pivot) {
  using V = Real<Z>;
  i64 named[kRoom<N>], count = 0;
  if constexpr (N == 0) {
    for (i64 i = k + 1; i < rows; ++i) named[count] = i, count += any(pivot == index<V>(i));
    if (!count) return;
  }
  each<N>(0, columns, [&](i64 j) TX_LAMBDA {
    const Z old = a(k, j);
    Z top = old;
    each<N>(0, N ? rows - k - 1 : count, [&](i64 place) TX_LAMBDA {
      const i64 i = N ? k + 1 + place : named[place];
      const Z item = a(i, j);
      top = select(pivot == index<V>(i), item, top);
      a(i, j) = select(pivot == index<V>(i), old, item);
    });
    a(k, j) = top;
  });
}

// The pivot is the first of the largest |re| + |im|, as in LAPACK, or else a NaN.
template <int N, class Z> TX_FN void factor_lu(Matrix<Z> a, i64 rows, i64 columns, Real<Z>* pivots) {
  using V = Real<Z>;
  const auto size_of = [](Z z) TX_LAMBDA {
    return to_bits(ComplexValued<Z> ? abs(real(z)) + abs(imag(z)) : abs(real(z)));
  };
  V found[kRoom<N>];
  each<N>(0, min(rows, columns), [&](i64 k) TX_LAMBDA {
    Bits<V> best = size_of(a(k, k));
    V pivot = index<V>(k);
    each<N>(k + 1, rows, [&](i64 i) TX_LAMBDA {
      const Bits<V> size = size_of(a(i, k));
      pivot = select(size > best, index<V>(i), pivot);
      best = max(size, best);
    });
    found[k] = pivot;
    swap_rows<N>(a, rows, columns, k, pivot);
    const Divisor<Z> divisor(select(best == 0, from_real<Z>(constant<V>(1)), a(k, k)));
    each<N>(k + 1, rows, [&](i64 i) TX_LAMBDA { a(i, k) = divisor.divide(a(i, k)); });
    each<N>(k + 1, rows, [&](i64 i) TX_LAMBDA {
      const Z factor = -a(i, k);
      each<N>(k + 1, columns, [&](i64 j) TX_LAMBDA {
        a(i, j) = add_product(a(i, j), a(k, j), factor);
      });
    });
  });
  each<N>(0, min(rows, columns), [&](i64 k) TX_LAMBDA { pivots[k] = found[k]; });
}

// Which row ends in each place after the swaps, or after undoing them.
template <int N, class V> TX_FN void order_rows(V* order, const V* pivots, i64 n, bool undoes) {
  each<N>(0, n, [&](i64 i) TX_LAMBDA {
    V row = index<V>(i);
    each<N>(0, n, [&](i64 step) TX_LAMBDA {
      const i64 k = undoes ? step : n - 1 - step;
      row = select(row == index<V>(k), pivots[k], select(row == pivots[k], index<V>(k), row));
    });
    order[i] = row;
  });
}

enum Triangle { kAbsent, kUnit, kGeneral };

// The steps of a solution, in their order.
struct Substitution {
  bool from_identity, permutes_first;
  Triangle lower, upper;
  bool permutes_last;
};

template <int N, class Z>
TX_FN void substitute(Substitution steps, Matrix<Z> a, const Real<Z>* order, Matrix<Z> b, i64 n,
                      i64 sides) {
  using V = Real<Z>;
  for (i64 side = 0; side < sides; ++side) {
    Z x[kRoom<N>];
    const auto permuted = [&](i64 i, auto item) TX_LAMBDA {
      Z z = item(0);
      each<N>(1, n, [&](i64 j) TX_LAMBDA { z = select(order[i] == index<V>(j), item(j), z); });
      return z;
    };
    const auto eliminate = [&](Triangle kind, i64 k, i64 begin, i64 end) TX_LAMBDA {
      if (kind == kGeneral) x[k] = Divisor<Z>(a(k, k)).divide(x[k]);
      const Z known = -x[k];
      each<N>(begin, end, [&](i64 i) TX_LAMBDA { x[i] = add_product(x[i], a(i, k), known); });
    };
    if (steps.from_identity) {
      each<N>(0, n, [&](i64 i) TX_LAMBDA {
        x[i] = from_real<Z>(select(order[i] == index<V>(side), constant<V>(1), V{}));
      });
    } else if (steps.permutes_first) {
      each<N>(0, n, [&](i64 i) TX_LAMBDA {
        x[i] = permuted(i, [&](i64 j) TX_LAMBDA { return b(j, side); });
      });
    } else {
      each<N>(0, n, [&](i64 i) TX_LAMBDA { x[i] = b(i, side); });
    }
    if (steps.lower != kAbsent)
      each<N>(0, n, [&](i64 k) TX_LAMBDA { eliminate(steps.lower, k, k + 1, n); });
    if (steps.upper != kAbsent)
      each_down<N>(0, n, [&](i64 k) TX_LAMBDA { eliminate(steps.upper, k, 0, k); });
    if (steps.permutes_last) {
      each<N>(0, n, [&](i64 i) TX_LAMBDA {
        b(i, side) = permuted(i, [&](i64 j) TX_LAMBDA { return x[j]; });
      });
    } else {
      each<N>(0, n, [&](i64 i) TX_LAMBDA { b(i, side) = x[i]; });
    }
  }
}

// Returns the lanes that are not positive definite. No product exceeds the diagonal, so only tiny
// matrices need scaling.
template <int N, class Z> TX_FN Mask<Real<Z>> factor_cholesky(Matrix<Z> a, i64 n) {
  using V = Real<Z>;
  V largest{}, least = constant<V>(1);
  each<N>(0, n, [&](i64 i) TX_LAMBDA { largest = max(real(a(i, i)), largest); });
  const V one = constant<V>(1), tiny = constant<V>(0x1p-60, 0x1p-600);
  const V up = select(largest < tiny, constant<V>(0x1p60, 0x1p600), one);
  const V down = select(largest < tiny, constant<V>(0x1p-30, 0x1p-300), one);
  each<N>(0, n, [&](i64 j) TX_LAMBDA {
    V pivot = real(a(j, j)) * up;
    each<N>(0, j, [&](i64 k) TX_LAMBDA { pivot = real(add_product(from_real<Z>(pivot), -a(j, k), conj(a(j, k)))); });
    least = min(pivot, least);
    const V root = sqrt(pivot);
    each<N>(j + 1, n, [&](i64 i) TX_LAMBDA {
      Z sum = scaled(a(i, j), up);
      each<N>(0, j, [&](i64 k) TX_LAMBDA { sum = add_product(sum, -a(i, k), conj(a(j, k))); });
      a(i, j) = per_part(sum, [&](V x) TX_LAMBDA { return x / root; });
      a(j, i) = Z{};
    });
    each<N>(0, j, [&](i64 k) TX_LAMBDA { a(j, k) = scaled(a(j, k), down); });
    a(j, j) = from_real<Z>(root * down);
  });
  return least <= V{};
}

}  // namespace in_lanes
TX_END
