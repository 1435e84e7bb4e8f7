// Gaussian elimination, substitution and Cholesky's factorisation, on one group of matrices.
#pragma once

#include "small_lanes.h"

TX_BEGIN
namespace in_lanes {

// Swaps row k with the row that `pivot` names, which is not above it.
template <int N, class Z>
TX_FN void swap_rows(Matrix<Z> a, i64 rows, i64 columns, i64 k, Real<Z> pivot) {
  using V = Real<Z>;
  const auto swap_with = [&](i64 i) TX_LAMBDA {
    const V row = index<V>(i);
    each<N>(0, columns, [&](i64 j) TX_LAMBDA {
      const Z upper = a(k, j), lower = a(i, j);
      a(k, j) = select(pivot == row, lower, upper), a(i, j) = select(pivot == row, upper, lower);
    });
  };
  if constexpr (N > 0) {
    each<N>(k + 1, rows, swap_with);
  } else {
    u32 named = 0;
    for (i64 i = k + 1; i < rows; ++i) named |= u32(any_within(pivot, pivot, i)) << i;
    for (; named; named &= named - 1) swap_with(__builtin_ctz(named));
  }
}

// Applies the first k steps of elimination to the rest of row k, or else of column k. Both round
// alike, so that equal rows cancel.
template <int N, bool row, class Z> TX_FN void update_line(Matrix<Z> matrix, i64 k, i64 length) {
  const Matrix<Z> a = row ? matrix : matrix.transposed();
  each_run<N>(k + row, length, [&]<int width>(i64 j) TX_LAMBDA {
    Z sums[width];
    TX_UNROLL for (int c = 0; c < width; ++c) sums[c] = a(k, j + c);
    each<N>(0, k, [&](i64 p) TX_LAMBDA {
      TX_UNROLL for (int c = 0; c < width; ++c)
        sums[c] = row ? add_product(sums[c], a(p, j + c), -a(k, p))
                      : add_product(sums[c], -a(k, p), a(p, j + c));
    });
    TX_UNROLL for (int c = 0; c < width; ++c) a(k, j + c) = sums[c];
  });
}

// In Crout's order, which keeps sums in registers. The pivot is the first of the largest
// |re| + |im|, as in LAPACK, or else a NaN.
template <int N, class Z>
TX_FN void factor_lu(Matrix<Z> a, i64 rows, i64 columns, Real<Z>* pivots) {
  using V = Real<Z>;
  const auto size_of = [](Z z) TX_LAMBDA {
    return to_bits(ComplexValued<Z> ? abs(real(z)) + abs(imag(z)) : abs(real(z)));
  };
  V found[kRoom<N>];
  each<N>(0, min(rows, columns), [&](i64 k) TX_LAMBDA {
    update_line<N, false>(a, k, rows);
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
    update_line<N, true>(a, k, columns);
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

template <int N, int width, class Z>
TX_FN void permute_rows(Matrix<Z> to, Matrix<Z> from, const Real<Z>* order, i64 n) {
  each<N>(0, n, [&](i64 i) TX_LAMBDA {
    Z row[width];
    TX_UNROLL for (int c = 0; c < width; ++c) row[c] = from(0, c);
    each<N>(1, n, [&](i64 j) TX_LAMBDA {
      TX_UNROLL for (int c = 0; c < width; ++c)
        row[c] = select(order[i] == index<Real<Z>>(j), from(j, c), row[c]);
    });
    TX_UNROLL for (int c = 0; c < width; ++c) to(i, c) = row[c];
  });
}

template <int N, int width, class Z>
TX_FN void substitute_forwards(Triangle kind, Matrix<Z> a, Matrix<Z> x, i64 n) {
  if (kind == kAbsent) return;
  each<N>(0, n, [&](i64 i) TX_LAMBDA {
    Z sums[width];
    TX_UNROLL for (int c = 0; c < width; ++c) sums[c] = x(i, c);
    each<N>(0, i, [&](i64 k) TX_LAMBDA {
      TX_UNROLL for (int c = 0; c < width; ++c) sums[c] = add_product(sums[c], x(k, c), -a(i, k));
    });
    if (kind == kGeneral) {
      const Divisor<Z> divisor(a(i, i));
      TX_UNROLL for (int c = 0; c < width; ++c) sums[c] = divisor.divide(sums[c]);
    }
    TX_UNROLL for (int c = 0; c < width; ++c) x(i, c) = sums[c];
  });
}

// Solves for the columns of `b` from `side` on, in place.
template <int N, int width, class Z>
TX_FN void substitute(Substitution steps, Matrix<Z> a, const Real<Z>* order, Matrix<Z> b, i64 n,
                      i64 side) {
  using V = Real<Z>;
  Z room[kRoom<N> * width];
  const Matrix<Z> x = {room, width}, given = {&b(0, side), b.row, b.column};
  const auto each_item = [&](auto f) TX_LAMBDA {
    each<N>(0, n, [&](i64 i) TX_LAMBDA { TX_UNROLL for (int c = 0; c < width; ++c) f(i, c); });
  };
  if (steps.from_identity) {
    each_item([&](i64 i, int c) TX_LAMBDA {
      x(i, c) = from_real<Z>(select(order[i] == index<V>(side + c), constant<V>(1), V{}));
    });
  } else if (steps.permutes_first) {
    permute_rows<N, width>(x, given, order, n);
  } else {
    each_item([&](i64 i, int c) TX_LAMBDA { x(i, c) = given(i, c); });
  }
  substitute_forwards<N, width>(steps.lower, a, x, n);
  substitute_forwards<N, width>(steps.upper, Matrix<Z>{&a(n - 1, n - 1), -a.row, -1},
                                Matrix<Z>{&x(n - 1, 0), -width}, n);
  if (steps.permutes_last) permute_rows<N, width>(given, x, order, n);
  else each_item([&](i64 i, int c) TX_LAMBDA { given(i, c) = x(i, c); });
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
    each<N>(0, j, [&](i64 k) TX_LAMBDA {
      pivot = real(add_product(from_real<Z>(pivot), -a(j, k), conj(a(j, k))));
    });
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
