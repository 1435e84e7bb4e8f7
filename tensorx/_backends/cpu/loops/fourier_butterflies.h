// Passes of a decimation-in-frequency FFT, in place on rows that hold a signal in each SIMD lane.
#pragma once

#include "elements.h"
// After the vector overloads:
#include "../../scalar/complex.h"

TX_BEGIN
namespace fourier {

template <class T> using Row = Complex<Vec<T>>;

inline constexpr int kMaxRadix = 127;

template <class V> TX_FN V multiply_add(V a, V b, V c) {
#if defined(__FMA__) || defined(__aarch64__)
  return fma(a, b, c);
#else
  return a * b + c;
#endif
}

template <class V> TX_FN Complex<V> times(Complex<V> a, Complex<V> b) {
  return {multiply_add(a.re, b.re, -(a.im * b.im)), multiply_add(a.re, b.im, a.im * b.re)};
}

template <class V> TX_FN Complex<V> scaled(Complex<V> z, V by) { return {z.re * by, z.im * by}; }

template <class V> TX_FN Complex<V> add_scaled(Complex<V> sum, Complex<V> z, V by) {
  return {multiply_add(z.re, by, sum.re), multiply_add(z.im, by, sum.im)};
}

template <class T> TX_FN Row<T> repeated(Complex<T> z) {
  return {splat<Vec<T>>(z.re), splat<Vec<T>>(z.im)};
}

// The cosines and sines of 2 pi k / radix, by Taylor series at compile time.
template <int radix> struct Circle {
  double cosine[radix], sine[radix];

  constexpr Circle() : cosine{}, sine{} {
    for (int k = 0; k < radix; ++k) {
      const long double angle = 6.283185307179586476925286766559L * (k - 2 * k / radix * radix) / radix;
      long double sums[2] = {}, term = 1;
      for (int i = 0; i < 40; term *= angle / ++i) sums[i % 2] += i % 4 < 2 ? term : -term;
      cosine[k] = sums[0], sine[k] = sums[1];
    }
  }
};
template <int radix> inline constexpr Circle<radix> kCircle;

// z exp(-2 pi i k / radix), for a k that is constant once loops are unrolled.
template <int radix, class V> TX_FN Complex<V> rotated(Complex<V> z, int k) {
  const V cosine = splat<V>(kCircle<radix>.cosine[k]), sine = splat<V>(kCircle<radix>.sine[k]);
  if (k == 0) return z;
  if (4 * k == radix) return {z.im, -z.re};
  if (8 * k == radix) return {(z.re + z.im) * sine, (z.im - z.re) * sine};
  if (8 * k == 3 * radix) return {(z.im - z.re) * sine, (z.re + z.im) * cosine};
  return times(z, {cosine, -sine});
}

// The discrete Fourier transform of `radix` points in registers.
template <int radix, class V> TX_FN void butterfly(Complex<V>* x) {
  using Z = Complex<V>;
  constexpr int a = radix > 4 && radix % 4 == 0 ? 4 : radix % 2 == 0 ? 2 : radix % 3 == 0 ? 3 : radix;
  constexpr int b = radix / a, half = radix / 2;
  if constexpr (radix == 2) {
    const Z first = x[0];
    x[0] = first + x[1], x[1] = first - x[1];
  } else if constexpr (b == 1) {
    const Z first = x[0];
    Z sums[half], differences[half];
    TX_UNROLL for (int j = 0; j < half; ++j) {
      sums[j] = x[j + 1] + x[radix - 1 - j], differences[j] = x[j + 1] - x[radix - 1 - j];
      x[0] = x[0] + sums[j];
    }
    TX_UNROLL for (int k = 1; k <= half; ++k) {
      Z even = first, odd = scaled(differences[0], splat<V>(kCircle<radix>.sine[k]));
      TX_UNROLL for (int j = 0; j < half; ++j) {
        const int turn = (j + 1) * k % radix;
        even = add_scaled(even, sums[j], splat<V>(kCircle<radix>.cosine[turn]));
        if (j) odd = add_scaled(odd, differences[j], splat<V>(kCircle<radix>.sine[turn]));
      }
      x[k] = {even.re + odd.im, even.im - odd.re};
      x[radix - k] = {even.re - odd.im, even.im + odd.re};
    }
  } else {
    // Coprime factors need no twiddles between them (Good and Thomas).
    constexpr bool coprime = a % b != 0;
    Z y[a][b];
    TX_UNROLL for (int j = 0; j < b; ++j) {
      Z column[a];
      TX_UNROLL for (int i = 0; i < a; ++i) column[i] = x[(i * b + j * (coprime ? a : 1)) % radix];
      butterfly<a>(column);
      TX_UNROLL for (int i = 0; i < a; ++i) y[i][j] = rotated<radix>(column[i], coprime ? 0 : i * j);
    }
    TX_UNROLL for (int i = 0; i < a; ++i) butterfly<b>(y[i]);
    TX_UNROLL for (int k = 0; k < radix; ++k) x[k] = y[k % a][coprime ? k % b : k / a];
  }
}

// Splits each of `blocks` blocks into `radix` blocks of `span` rows. The twiddles are radix - 1 for
// each row of a span but the first.
template <int radix, class T>
void fixed_pass(Row<T>* rows, i64 blocks, i64 span, const Complex<T>* twiddles) {
  for (; blocks; --blocks, rows += radix * span) {
    Row<T> x[radix];
    TX_UNROLL for (int i = 0; i < radix; ++i) x[i] = rows[i * span];
    butterfly<radix>(x);
    TX_UNROLL for (int i = 0; i < radix; ++i) rows[i * span] = x[i];
    const Complex<T>* w = twiddles;
    for (Row<T>* row = rows + 1; row != rows + span; ++row, w += radix - 1) {
      TX_UNROLL for (int i = 0; i < radix; ++i) x[i] = row[i * span];
      butterfly<radix>(x);
      row[0] = x[0];
      TX_UNROLL for (int i = 1; i < radix; ++i) row[i * span] = times(x[i], repeated(w[i - 1]));
    }
  }
}

// As `fixed_pass`, for any odd radix. Its roots of unity lie before the twiddles.
template <class T>
void odd_pass(Row<T>* rows, i64 blocks, i64 span, const Complex<T>* twiddles, int radix) {
  using V = Vec<T>;
  constexpr int kTogether = 3;  // pairs of results, to hide the latency of their sums
  const Complex<T>* roots = twiddles - radix;
  const int half = radix / 2;
  Row<T> sums[kMaxRadix / 2], differences[kMaxRadix / 2];
  for (; blocks; --blocks, rows += radix * span) {
    for (i64 place = 0; place < span; ++place) {
      Row<T>* x = rows + place;
      const auto put = [&](int k, Row<T> z) TX_LAMBDA {
        if (place && k) z = times(z, repeated(twiddles[(place - 1) * (radix - 1) + k - 1]));
        x[k * span] = z;
      };
      const Row<T> first = x[0];
      for (int j = 0; j < half; ++j) {
        const Row<T> a = x[(j + 1) * span], b = x[(radix - 1 - j) * span];
        sums[j] = a + b, differences[j] = a - b;
      }
      for (int k = 0; k <= half; k += kTogether) {
        Row<T> even[kTogether], odd[kTogether];
        int turns[kTogether] = {};
        TX_UNROLL for (int i = 0; i < kTogether; ++i) even[i] = first, odd[i] = {V{}, V{}};
        for (int j = 0; j < half; ++j) {
          TX_UNROLL for (int i = 0; i < kTogether; ++i) {
            turns[i] += k + i;
            turns[i] = min(u32(turns[i]), u32(turns[i] - radix));
            even[i] = add_scaled(even[i], sums[j], splat<V>(roots[turns[i]].re));
            odd[i] = add_scaled(odd[i], differences[j], splat<V>(roots[turns[i]].im));
          }
        }
        TX_UNROLL for (int i = 0; i < kTogether; ++i) {
          if (k + i == 0) {
            x[0] = even[i];
          } else if (k + i <= half) {
            put(k + i, {even[i].re - odd[i].im, even[i].im + odd[i].re});
            put(radix - k - i, {even[i].re + odd[i].im, even[i].im - odd[i].re});
          }
        }
      }
    }
  }
}

using FixedRadices = Indices<2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 16>;

template <class T, int... fixed>
TX_FN void pass(Row<T>* rows, i64 blocks, i64 span, const Complex<T>* twiddles, int radix,
                Indices<fixed...>) {
  if (!((radix == fixed && (fixed_pass<fixed>(rows, blocks, span, twiddles), true)) || ...))
    odd_pass(rows, blocks, span, twiddles, radix);
}

// One step between the transform of a real signal and that of its pairs as complex numbers, in
// either direction. a and b are at opposite frequencies.
template <class V> TX_FN void untangle(Complex<V>& a, Complex<V>& b, Complex<V> twiddle) {
  const Complex<V> sum{a.re + b.re, a.im - b.im};
  const Complex<V> turned = times({a.re - b.re, a.im + b.im}, twiddle);
  a = sum + turned, b = {sum.re - turned.re, turned.im - sum.im};
}

}  // namespace fourier
TX_END
