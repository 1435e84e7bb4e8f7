// Products and sums over vectors whose lanes hold the elements of a sparse product.
#pragma once

#include "sparse.h"

TX_BEGIN

namespace sparse {

// A masked load that misses the cache is much slower than a plain one.
template <Vector V> TX_FN V load_some(const char* from, i64 bytes) {
  return __builtin_expect(bytes == sizeof(V), 1) ? load<V>(from) : load_part<V>(from, bytes);
}

// The elementwise product. Nothing is fused, so that instruction sets agree.
template <class T, Vector V> TX_FN V times(V a, V b) {
  constexpr int n = kLanes<V>;
  if constexpr (kParts<T> == 1) {
    return a * b;
  } else {
    const V re = shuffle<n>(a, a, [](int i) { return i & ~1; });
    const V im = shuffle<n>(-a, a, [](int i) { return (i | 1) + i % 2 * n; });
    return re * b + im * shuffle<n>(b, b, [](int i) { return i ^ 1; });
  }
}

// The same for one element. GCC fuses a product of Complex numbers even with contraction off.
template <class T> TX_FN T times(T a, T b) requires(!Vector<T>) {
  if constexpr (kParts<T> == 1) {
    return a * b;
  } else {
    using V = Vec<Real<T>, 16 / sizeof(Real<T>)>;
    const V product = times<T>(V{a.re, a.im}, V{b.re, b.im});
    return {product[0], product[1]};
  }
}

template <Vector V, class T> TX_FN V repeated(T x) {
  if constexpr (kParts<T> == 1) {
    return splat<V>(x);
  } else {
    constexpr int n = kLanes<V>;
    return shuffle<n>(splat<V>(x.re), splat<V>(x.im), [](int i) { return i + i % 2 * n; });
  }
}

// Sums of runs of elements. Each has 64 bytes of accumulators, whatever the width of a vector.
// A run is given by term(offset, bytes), which has zeros in the lanes beyond so many bytes.
template <class T> struct Runs {
  using V = Vec<Real<T>>;
  static constexpr int kSplit = 64 / kVectorBytes, kGroup = kVectorBytes / sizeof(T);
  static constexpr i64 kPlainBytes = 8 * 64;
  struct Line { V at[kSplit]; };

  template <class F> static TX_FN Line last_line(i64 from, i64 to, F term) {
    Line line;
    TX_UNROLL for (int i = 0; i < kSplit; ++i, from += kVectorBytes)
      line.at[i] = term(from, kSplit == 1 ? to - from : min<i64>(max(to - from, 0ll), sizeof(V)));
    return line;
  }

  template <class F> static TX_FN Line plain(i64 from, i64 to, F term) {
    Line line{};
    for (; to - from > 64; from += 64)
      TX_UNROLL for (int i = 0; i < kSplit; ++i)
        line.at[i] += term(from + i * kVectorBytes, kVectorBytes);
    const Line last = last_line(from, to, term);
    TX_UNROLL for (int i = 0; i < kSplit; ++i) line.at[i] += last.at[i];
    return line;
  }

  static TX_FN V folded(Line line) {
    TX_UNROLL for (int half = kSplit / 2; half; half /= 2)
      TX_UNROLL for (int i = 0; i < half; ++i) line.at[i] += line.at[i + half];
    return line.at[0];
  }

  struct Long {
    Sum<V> sums[kSplit];

    template <class F> TX_FN void add(i64 bytes, F term) {
      for (i64 from = 0; from < bytes; from += kPlainBytes) {
        const Line line = plain(from, min(from + kPlainBytes, bytes), term);
        TX_UNROLL for (int i = 0; i < kSplit; ++i) sums[i].add(line.at[i]);
      }
    }

    TX_FN V value() const {
      Line line;
      TX_UNROLL for (int i = 0; i < kSplit; ++i) line.at[i] = sums[i].value();
      return folded(line);
    }
  };

  // A vector whose elements add up to the run's sum.
  template <class F> static TX_FN V partly_summed(i64 bytes, F term) {
    if (__builtin_expect(bytes <= kPlainBytes, 1)) return folded(plain(0, bytes, term));
    Long sum;
    sum.add(bytes, term);
    return sum.value();
  }

  // Element i is the sum of the elements of vector i, for kGroup vectors.
  template <int count = kGroup> static TX_FN V totals(const V* vectors) {
    if constexpr (count == 1) {
      return vectors[0];
    } else {
      constexpr int n = kLanes<V>, half = n / count;
      const V a = totals<count / 2>(vectors), b = totals<count / 2>(vectors + count / 2);
      return shuffle<n>(a, b, [](int i) { return i / half * 2 * half + i % half; }) +
             shuffle<n>(a, b, [](int i) { return i / half * 2 * half + i % half + half; });
    }
  }
};

}  // namespace sparse

TX_END
