// The implicit QR iteration on real tridiagonal and bidiagonal matrices.
//
// Each lane sweeps its own last unreduced part, with its own shift. Elsewhere its rotations are the
// identity, which changes at most the sign of a zero. A rotation must wait for the one before it,
// so the groups of a block take turns.
#pragma once

#include "small_lanes.h"

TX_BEGIN
namespace in_lanes {

// The exponent to which a matrix is scaled: as high as leaves room for the square of its norm, so
// that few squares underflow.
template <class V> TX_FN V working_exponent() { return constant<V>(52, 500); }

// An item is negligible beside its neighbours on the diagonal, or else below a floor.
template <class V> TX_FN V roundoff_square() { return constant<V>(0x1p-48, 0x1p-106); }
template <class V> TX_FN V floor_square() { return constant<V>(0x1p-80, 0x1p-900); }

template <class V> struct Band {
  V first, last;  // the off-diagonal items to sweep
  V x, y;         // the next rotation turns (x, y) into (r, 0)
  V unshifted;    // 1 or 0
  V shift;        // the exponent by which the matrix was scaled
  Mask<V> failed;
  V d[kSmallMatrix], e[kSmallMatrix];  // the diagonal, and the items beside it followed by a 0
};

// The matrices whose columns follow the rotations, one for each group. They may have no rows.
template <class Z> struct Basis {
  Matrix<Z> matrix;
  i64 rows, step;

  TX_FN Matrix<Z> of(i64 g) const { return {matrix.data + g * step, matrix.row, matrix.column}; }

  template <class F> TX_FN void update(i64 g, i64 j, i64 k, F f) const {
    Z *x = &of(g)(0, j), *y = &of(g)(0, k);
    for (i64 i = 0; i < rows; ++i, x += matrix.row, y += matrix.row) f(*x, *y);
  }
};

template <class V> struct Rotation {
  V c, s;

  template <class Z> TX_FN void apply(Z& x, Z& y) const {
    const Z a = x, b = y;
    x = add_product(scaled(a, c), s, b), y = add_product(scaled(b, c), -s, a);
  }

  template <class Z> TX_FN void apply(const Basis<Z>& basis, i64 g, i64 i) const {
    basis.update(g, i, i + 1, [&](Z& x, Z& y) TX_LAMBDA { apply(x, y); });
  }
};

// The rotation that turns (x, y) into (r, 0). It sets x to r. What is too small to square is far
// below the rounding errors, and is left alone.
template <class V> TX_FN Rotation<V> givens(V& x, V y, V smallest_square) {
  const V square = mul_add(y, y, x * x), norm = sqrt(square);
  const Rotation<V> rotation = {select(square > smallest_square, x / norm, constant<V>(1)),
                                select(square > smallest_square, y / norm, V{})};
  x = select(square > smallest_square, norm, x);
  return rotation;
}

// The eigenvalue of [[2 half_gap, b], [b, 0]] that is farther from 0. The other is -b^2 over it.
template <class V> TX_FN V far_root(V half_gap, V b) {
  const V root = sqrt(mul_add(half_gap, half_gap, b * b));
  return half_gap + select(half_gap < V{}, -root, root);
}

// Wilkinson's shift is the last item of the diagonal, less this.
template <class V> TX_FN V wilkinson_offset(V half_gap, V b) {
  return b * b / far_root(half_gap, b);
}

// Clears the negligible items beside the diagonal, and sets up the next sweep. Returns a bit for
// each place at which some lane will rotate.
template <bool bidiagonal, class V> TX_FN u32 start_sweep(Band<V>& band, i64 n, V floor) {
  // A sweep's own errors would keep a cluster of singular values from a tighter tolerance.
  const V tolerance = roundoff_square<V>() * constant<V>(bidiagonal ? 32 : 1);
  V first = infinity<V>(), last = -first, before{};
  V head{}, head_side{}, p{}, q{}, r{}, least{}, largest{};
  for (i64 i = 0; i < n - 1; ++i) {
    const V d = band.d[i], next = band.d[i + 1], given = band.e[i];
    const V limit = mul_add(abs(d * next), tolerance, floor);
    const V e = band.e[i] = select(given * given > limit, given, V{});
    const V opening = select(before == V{}, e, V{});
    first = select(opening != V{}, index<V>(i), first), last = select(e != V{}, index<V>(i), last);
    head = select(opening != V{}, d, head), head_side = select(opening != V{}, e, head_side);
    p = select(e != V{}, d, p), q = select(e != V{}, e, q), r = select(e != V{}, next, r);
    if constexpr (bidiagonal) {
      least = select(opening != V{}, abs(d), least);
      largest = select(opening != V{}, abs(d), largest);
      least = select(e != V{}, min(least, abs(next)), least);
      largest = select(e != V{}, max(largest, max(abs(e), abs(next))), largest);
    }
    before = e;
  }
  band.first = first, band.last = last;
  u32 places = 0;
  for (i64 i = 0; i < n - 1; ++i) places |= u32(any_within(first, last, i)) << i;
  if (!places) return 0;
  // Differences come first, so that a shift still tells apart values that are a few ulps apart.
  const V half = constant<V>(0.5);
  if constexpr (bidiagonal) {
    const V down = UnitScale<V>(largest).down, d = head * down;
    p *= down, q *= down, r *= down;
    const V offset = wilkinson_offset(mul_add(p - r, p + r, q * q) * half, q * r);
    // A shift would swamp small singular values, and cannot pass a zero on the diagonal.
    const V limit = largest * constant<V>(0x1p-10);
    band.unshifted = select(least < limit, constant<V>(1), V{});
    band.x = select(least < limit, head, mul_add(d - r, d + r, offset));
    band.y = select(least < limit, head_side, d * (head_side * down));
  } else {
    band.x = (head - r) + wilkinson_offset((p - r) * half, q);
    band.y = head_side;
  }
  return places;
}

// Moves the bulge past place i.
template <bool bidiagonal, class Z>
TX_FN void chase(Band<Real<Z>>& band, i64 g, i64 i, const Basis<Z>& left, const Basis<Z>& right) {
  using V = Real<Z>;
  const V place = index<V>(i), outside = max(band.first - place, place - band.last);
  const V smallest_square = select(outside > V{}, infinity<V>(), constant<V>(0x1p-100, 0x1p-960));
  V d = band.d[i], e = band.e[i], next = band.d[i + 1];
  V r = band.x;
  const Rotation<V> opening = givens(r, band.y, smallest_square);
  Rotation<V> closing = opening;
  if (i) {
    const V before = band.e[i - 1];
    band.e[i - 1] = select(band.first < place, select(outside > V{}, before, r), before);
  }
  if constexpr (bidiagonal) {
    opening.apply(d, e);
    // With no shift this is exactly 0 (Demmel and Kahan), unless the bulge has vanished.
    e = select(band.unshifted * opening.s != V{}, V{}, e);
    closing = givens(d, opening.s * next, smallest_square);
    next *= opening.c;
    closing.apply(e, next);
  } else {
    const V t = mul_add(next - d, opening.s, opening.c * (e + e)), change = opening.s * t;
    d += change, next -= change, e = mul_add(opening.c, t, -e);
  }
  band.d[i] = d, band.e[i] = e, band.d[i + 1] = next;
  band.x = select(outside > V{}, band.x, e);
  band.y = select(outside > V{}, band.y, closing.s * band.e[i + 1]);
  band.e[i + 1] *= closing.c;
  closing.apply(left, g, i);
  if constexpr (bidiagonal) opening.apply(right, g, i);
}

template <bool bidiagonal, class Z>
[[gnu::noinline]] void diagonalise(Band<Real<Z>>* bands, i64 groups, i64 n, Basis<Z> left,
                                   Basis<Z> right) {
  using V = Real<Z>;
  const i64 patience = 5 * n + 30, most_sweeps = 30 * n + 60;
  u32 places[kMostGroups];
  for (i64 g = 0; g < groups; ++g) places[g] = (1 << (n - 1)) - 1;
  for (i64 sweep = 0; sweep < most_sweeps; ++sweep) {
    // A bulge can underflow in a steeply graded matrix. Then it is enough that an item is
    // negligible beside the whole matrix.
    const V floor = sweep < patience ? floor_square<V>() : constant<V>(0x1p58, 0x1p896);
    u32 all_places = 0;
    for (i64 g = 0; g < groups; ++g)
      if (places[g]) {
        const i64 unfinished = 33 - __builtin_clz(places[g]);
        all_places |= places[g] = start_sweep<bidiagonal>(bands[g], unfinished, floor);
      }
    if (!all_places) return;
    for (; all_places; all_places &= all_places - 1) {
      const i64 i = __builtin_ctz(all_places);
      for (i64 g = 0; g < groups; ++g)
        if (places[g] >> i & 1) chase<bidiagonal>(bands[g], g, i, left, right);
    }
  }
  for (i64 g = 0; g < groups; ++g) bands[g].failed |= bands[g].last >= V{};
}

// Sorts the diagonals upwards, with their columns, by Batcher's merge exchange.
template <class Z>
[[gnu::noinline]] void sort_diagonals(Band<Real<Z>>* bands, i64 groups, i64 n, Basis<Z> left,
                                      Basis<Z> right) {
  using V = Real<Z>;
  const i64 half = n > 1 ? 1 << (31 - __builtin_clz(n - 1)) : 0;
  for (i64 p = half; p; p /= 2)
    for (i64 q = 2 * half, wanted = 0, gap = p; q > p; q /= 2, gap = q - p, wanted = p)
      for (i64 i = 0; i + gap < n; ++i)
        for (i64 g = 0; (i & p) == wanted && g < groups; ++g) {
          const V low = bands[g].d[i], high = bands[g].d[i + gap];
          const auto exchange = [&](auto& x, auto& y) TX_LAMBDA {
            const auto a = x, b = y;
            x = select(high < low, b, a), y = select(high < low, a, b);
          };
          exchange(bands[g].d[i], bands[g].d[i + gap]);
          left.update(g, i, i + gap, exchange);
          right.update(g, i, i + gap, exchange);
        }
}

}  // namespace in_lanes
TX_END
