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

// Makes no negative zero.
template <class V> TX_FN Complex<V> conjugate(Complex<V> z) { return {z.re, V{} - z.im}; }

template <class V> TX_FN Complex<V> add_scaled(Complex<V> sum, Complex<V> z, V by) {
  return {multiply_add(z.re, by, sum.re), multiply_add(z.im, by, sum.im)};
}

template <class T> TX_FN Row<T> repeated(Complex<T> z) {
  return {splat<Vec<T>>(z.re), splat<Vec<T>>(z.im)};
}

// Memory that the next loads and stores will need, in pieces of a row's size. The passes prefetch
// it little by little, since they would otherwise leave the memory bus idle.
struct Lookahead {
  struct Stream {
    const char* next = nullptr;
    i64 step = 0, left = 0;

    template <int count> TX_FN void fetch() {
      if (left <= 0) return;
      left -= count;
      TX_UNROLL for (int i = 0; i < count; ++i, next += step)
        TX_UNROLL for (int line = 0; line < 2 * kVectorBytes; line += 64)
          __builtin_prefetch(next + line, 0, 2);
    }
  } in, out;

  // For one butterfly. Three passes then cover as many pieces as there are rows.
  template <int radix> TX_FN void fetch() {
    in.fetch<(radix + 2) / 3>(), out.fetch<(radix + 2) / 3>();
  }
};

// The cosines and sines of 2 pi k / radix, by Taylor series at compile time.
template <int radix> struct Circle {
  double cosine[radix], sine[radix];

  constexpr Circle() : cosine{}, sine{} {
    for (int k = 0; k < radix; ++k) {
      const int nearest = 2 * k < radix ? k : k - radix;
      const long double angle = 6.283185307179586476925286766559L * nearest / radix;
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

// The transform of `radix` points: calls get(j) for each, and only then put(k, result). Taking and
// giving them one by one keeps the larger radices within the registers.
template <int radix, class V, class Get, class Put> TX_FN void butterfly(Get get, Put put) {
  using Z = Complex<V>;
  constexpr int a = radix % 4 == 0 && radix > 4 ? 4 : radix % 2 == 0 ? 2 : radix == 9 ? 3 : radix;
  constexpr int b = radix / a, half = radix / 2;
  if constexpr (radix == 2) {
    Z first = get(0), second = get(1);
    put(0, first + second), put(1, first - second);
  } else if constexpr (b == 1) {
    Z first = get(0);
    Z sums[half], differences[half], total = first;
    TX_UNROLL for (int j = 0; j < half; ++j) {
      Z low = get(j + 1), high = get(radix - 1 - j);
      sums[j] = low + high, differences[j] = low - high, total = total + sums[j];
    }
    put(0, total);
    TX_UNROLL for (int k = 1; k <= half; ++k) {
      Z even = first, odd = scaled(differences[0], splat<V>(kCircle<radix>.sine[k]));
      TX_UNROLL for (int j = 0; j < half; ++j) {
        const int turn = (j + 1) * k % radix;
        even = add_scaled(even, sums[j], splat<V>(kCircle<radix>.cosine[turn]));
        if (j) odd = add_scaled(odd, differences[j], splat<V>(kCircle<radix>.sine[turn]));
      }
      put(k, Z{even.re + odd.im, even.im - odd.re});
      put(radix - k, Z{even.re - odd.im, even.im + odd.re});
    }
  } else {
    // Coprime factors need no twiddles between them (Good and Thomas). Result (i, j) is then the
    // frequency with those remainders by a and b, as b^2 is 1 modulo a for these radices.
    constexpr bool coprime = a % b != 0;
    constexpr int down = coprime ? b * b : 1, across = coprime ? radix + 1 - down % radix : a;
    Z y[a][b];
    TX_UNROLL for (int j = 0; j < b; ++j)
      butterfly<a, V>([&](int i) TX_LAMBDA { return get((i * b + j * (coprime ? a : 1)) % radix); },
                      [&](int i, Z z) TX_LAMBDA { y[i][j] = rotated<radix>(z, !coprime * i * j); });
    TX_UNROLL for (int i = 0; i < a; ++i)
      butterfly<b, V>([&](int j) TX_LAMBDA { return y[i][j]; },
                      [&](int j, Z z) TX_LAMBDA { put((i * down + j * across) % radix, z); });
  }
}

// Splits each of `blocks` blocks into `radix` blocks of `span` rows. The twiddles are radix - 1 for
// each row of a span but the first.
template <int radix, class T>
void fixed_pass(Row<T>* rows, i64 blocks, i64 span, const Complex<T>* twiddles, Lookahead& ahead) {
  const auto untwiddled = [&](i64 step) TX_LAMBDA {
    for (Row<T>* row = rows; row != rows + blocks * radix * step; row += radix * step) {
      ahead.fetch<radix>();
      butterfly<radix, Vec<T>>([=](int j) TX_LAMBDA { return row[j * step]; },
                               [=](int k, Row<T> z) TX_LAMBDA { row[k * step] = z; });
    }
  };
  if (span == 1) return untwiddled(1);
  untwiddled(span);
  for (; blocks; --blocks, rows += radix * span) {
    const Complex<T>* w = twiddles;
    for (Row<T>* row = rows + 1; row != rows + span; ++row, w += radix - 1) {
      ahead.fetch<radix>();
      butterfly<radix, Vec<T>>([=](int j) TX_LAMBDA { return row[j * span]; },
                               [=](int k, Row<T> z) TX_LAMBDA {
                                 row[k * span] = k ? times(z, repeated(w[k - 1])) : z;
                               });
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
      Row<T> first = x[0];
      for (int j = 0; j < half; ++j) {
        Row<T> a = x[(j + 1) * span], b = x[(radix - 1 - j) * span];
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
                Lookahead& ahead, Indices<fixed...>) {
  if (!((radix == fixed && (fixed_pass<fixed>(rows, blocks, span, twiddles, ahead), true)) || ...))
    odd_pass(rows, blocks, span, twiddles, radix);
}

// One step between the transform of a real signal and that of its pairs as complex numbers, in
// either direction. a and b are at opposite frequencies.
template <class V> TX_FN void untangle(Complex<V>& a, Complex<V>& b, Complex<V> twiddle) {
  Complex<V> sum{a.re + b.re, a.im - b.im};
  Complex<V> turned = times({a.re - b.re, a.im + b.im}, twiddle);
  a = sum + turned, b = conjugate(Complex<V>{sum.re - turned.re, sum.im - turned.im});
}

}  // namespace fourier
TX_END
