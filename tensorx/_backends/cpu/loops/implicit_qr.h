// Implicitly shifted QR iterations on a real tridiagonal or bidiagonal matrix, in double.
// Its diagonal is d[0..n), the next one is e[0..n-1), and the results replace d in any order.
#pragma once

#include "poll.h"
#include "memory.h"
// After the vector overloads:
#include "../../scalar/numeric.h"

TX_BEGIN

namespace {

template <class R> constexpr double kEpsilon = 1.0 / (1ll << kMantissaBits<R>);
// Matrices are scaled so that numbers under this are far below the rounding of the largest.
constexpr double kNegligible = 0x1p-960;
constexpr int kLeaf = 16;  // the most rows for which these iterations find vectors

// The power of two that takes a normal number to [1, 2).
TX_FN double unit_scale(double x) {
  return bit_cast<double>(max<i64>(2046 - (to_bits(abs(x)) >> 52), 1) << 52);
}

// The rotation that takes (f, g) to (r, 0).
struct Givens {
  double c, s, r;

  static TX_FN Givens of(double f, double g) {
    const double squares = mul_add(f, f, g * g);
    if (__builtin_expect(!(squares > 0x1p-900 && squares < 0x1p900), 0)) return rescaled(f, g);
    const double r = sqrt(squares);
    return {f / r, g / r, r};
  }

  static TX_COLD Givens rescaled(double f, double g) {
    if (g == 0) return {1, 0, f};
    const double scale = unit_scale(max(abs(f), abs(g)));
    f *= scale, g *= scale;
    const double r = sqrt(f * f + g * g);
    return {f / r, g / r, r / scale};
  }
};

struct alignas(64) LeafVector { double at[kLeaf]; };

// A pointer that may walk backwards, so that one sweep serves both directions.
template <class T> struct Directed {
  T* start;
  i64 step;
  TX_FN T& operator[](i64 i) const { return start[i * step]; }
};

template <class T> TX_FN Directed<T> directed(T* items, i64 first, i64 last, bool forwards) {
  return {items ? items + (forwards ? first : last) : nullptr, forwards ? 1 : -1};
}

TX_FN void rotate(LeafVector& x, LeafVector& y, const Givens& by) {
  using V = Vec<double>;
  const V c = splat<V>(by.c), s = splat<V>(by.s);
  TX_UNROLL for (int i = 0; i < kLeaf; i += kLanes<V>) {
    const V a = load<V>(x.at + i), b = load<V>(y.at + i);
    store(x.at + i, mul_add(c, a, s * b));
    store(y.at + i, mul_add(c, b, -s * a));
  }
}

TX_FN void rotate(Directed<LeafVector> vectors, i64 i, const Givens& by) {
  if (vectors.start) rotate(vectors[i], vectors[i + 1], by);
}

// One step with Wilkinson's shift, which shrinks e[last - 1].
inline void tridiagonal_sweep(Directed<double> d, Directed<double> e, Directed<LeafVector> vectors,
                              i64 last) {
  const double half = (d[last - 1] - d[last]) / 2, corner = e[last - 1];
  const double root = copysign(Givens::of(half, corner).r, half);
  double f = d[0] - d[last] + corner * (corner / (half + root)), c = 1, s = 1, moved = 0;
  for (i64 i = 0; i < last; ++i) {
    const double kept = c * e[i];
    const Givens turn = Givens::of(f, s * e[i]);
    if (i) e[i - 1] = turn.r;
    c = turn.c, s = turn.s;
    const double top = d[i] - moved, mixed = mul_add(d[i + 1] - top, s, 2 * kept * c);
    moved = s * mixed;
    d[i] = top + moved;
    f = mul_add(c, mixed, -kept);
    rotate(vectors, i, turn);
  }
  d[last] -= moved, e[last - 1] = f;
}

TX_FN bool negligible(double e, double a, double b, double epsilon) {
  e = abs(e), a = abs(a), b = abs(b);
  return e <= kNegligible || (e <= epsilon * max(a, b) && e <= epsilon * sqrt(a) * sqrt(b));
}

// An e under `epsilon` times its neighbours counts as 0. Returns whether it converged.
inline bool tridiagonal_qr(double* d, double* e, i64 n, LeafVector* vectors, double epsilon) {
  double largest = max(abs(d[n - 1]), kNegligible);
  for (i64 i = 0; i < n - 1; ++i) largest = max(largest, max(abs(d[i]), abs(e[i])));
  const double scale = unit_scale(largest);
  for (i64 i = 0; i < n - 1; ++i) d[i] *= scale, e[i] *= scale;
  d[n - 1] *= scale;
  // A bulge would underflow on its way past an e under this bound.
  const auto splits = [&](i64 i) {
    return abs(e[i]) < 0x1p-480 || negligible(e[i], d[i], d[i + 1], epsilon);
  };
  bool forwards = true;
  for (i64 last = n - 1, sweeps = 0, block = n; last > 0;) {
    i64 first = last;
    while (first > 0 && !splits(first - 1)) --first;
    if (first) e[first - 1] = 0;
    if (first == last) {
      --last;
      continue;
    }
    if (++sweeps > 40 * n) return false;
    // A graded block is swept from its large end.
    if (last < block) forwards = abs(d[first]) >= abs(d[last]), block = first;
    tridiagonal_sweep(directed(d, first, last, forwards), directed(e, first, last - 1, forwards),
                      directed(vectors, first, last, forwards), last - first);
  }
  for (i64 i = 0; i < n; ++i) d[i] /= scale;
  return true;
}

// The smaller singular value of [f g; 0 h].
inline double smaller_singular_value(double f, double g, double h) {
  f = abs(f), h = abs(h);
  const double larger = (abs(Givens::of(f + h, g).r) + abs(Givens::of(f - h, g).r)) / 2;
  return min(f, h) * (max(f, h) / larger);
}

// One step that shrinks e[last - 1]. Without a shift it subtracts nothing, which keeps the
// relative accuracy of small values (Demmel and Kahan).
inline void bidiagonal_sweep(Directed<double> d, Directed<double> e, Directed<LeafVector> left,
                             Directed<LeafVector> right, i64 last, double shift) {
  if (shift == 0) {
    Givens columns = {1, 0, 0}, rows = {1, 0, 0};
    for (i64 i = 0; i < last; ++i) {
      columns = Givens::of(d[i] * columns.c, e[i]);
      if (i) e[i - 1] = rows.s * columns.r;
      rows = Givens::of(rows.c * columns.r, d[i + 1] * columns.s);
      d[i] = rows.r;
      rotate(right, i, columns), rotate(left, i, rows);
    }
    const double rest = d[last] * columns.c;
    d[last] = rest * rows.c, e[last - 1] = rest * rows.s;
    return;
  }
  double f = (abs(d[0]) - shift) * (copysign(1.0, d[0]) + shift / d[0]), bulge = e[0];
  for (i64 i = 0; i < last; ++i) {
    const Givens columns = Givens::of(f, bulge);
    if (i) e[i - 1] = columns.r;
    const double above = mul_add(columns.c, e[i], -columns.s * d[i]), below = columns.c * d[i + 1];
    const Givens rows =
        Givens::of(mul_add(columns.c, d[i], columns.s * e[i]), columns.s * d[i + 1]);
    d[i] = rows.r;
    f = mul_add(rows.c, above, rows.s * below);
    d[i + 1] = mul_add(rows.c, below, -rows.s * above);
    if (i + 1 < last) bulge = rows.s * e[i + 1], e[i + 1] *= rows.c;
    rotate(right, i, columns), rotate(left, i, rows);
  }
  e[last - 1] = f;
}

// Estimates the smallest singular value within a factor of sqrt(last + 1). Stops with -1 after it
// has cleared an e that moves no singular value by more than `epsilon` of itself.
inline double estimate_smallest(Directed<double> d, Directed<double> e, i64 last, double epsilon) {
  double bound = abs(d[0]), smallest = bound;
  for (i64 i = 0; i < last; ++i) {
    if (abs(e[i]) <= epsilon * bound) return e[i] = 0, -1;
    bound = abs(d[i + 1]) * (bound / (bound + abs(e[i])));
    smallest = min(smallest, bound);
  }
  return smallest;
}

// The matrix is upper bidiagonal. Returns whether it converged.
inline bool bidiagonal_qr(double* d, double* e, i64 n, LeafVector* left, LeafVector* right,
                          double epsilon) {
  InterruptPoller poller;
  bool forwards = true;
  for (i64 last = n - 1, sweeps = 0, stalled = 0, block = n; last > 0;) {
    i64 first = last;
    double largest = abs(d[last]);
    for (; first > 0 && abs(e[first - 1]) > kNegligible; --first)
      largest = max(largest, max(abs(d[first - 1]), abs(e[first - 1])));
    if (first == last) {
      --last;
      continue;
    }
    if (last < block) forwards = abs(d[first]) >= abs(d[last]), block = first;
    const auto diagonal = directed(d, first, last, forwards);
    const auto above = directed(e, first, last - 1, forwards);
    const i64 end = last - first;
    // In a tight cluster, rounding can hold an e just over the tolerance.
    const double tolerance = epsilon * min<i64>(2 + stalled, 64);
    if (abs(above[end - 1]) <= tolerance * abs(diagonal[end])) {
      above[end - 1] = 0, stalled = 0;
      continue;
    }
    const double smallest = estimate_smallest(diagonal, above, end, tolerance);
    if (smallest < 0) continue;
    if (++stalled, ++sweeps > 40 * n + 1000) return false;
    const double shift = smallest * 100 * n <= largest
        ? 0 : smaller_singular_value(diagonal[end - 1], above[end - 1], diagonal[end]);
    bidiagonal_sweep(diagonal, above, directed(forwards ? left : right, first, last, forwards),
                     directed(forwards ? right : left, first, last, forwards), end, shift);
    poller.after(32 * end);
  }
  for (i64 i = 0; i < n; ++i) {
    if (left && d[i] < 0)
      for (double& x : left[i].at) x = -x;
    d[i] = abs(d[i]);
  }
  return true;
}

}  // namespace

TX_END
