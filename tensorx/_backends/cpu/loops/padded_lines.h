// Arithmetic on lines of numbers that start on a vector's boundary and end in zeros, so that no
// loop has a remainder. T is real, or complex with its parts in alternate lanes.
#pragma once

#include "panels.h"

TX_BEGIN

namespace {

template <class T> TX_FN T* take(Arena& arena, i64 count) {
  return reinterpret_cast<T*>(arena.take(count * sizeof(T)));
}

// The stride counts elements.
template <class T> TX_FN MatrixView<T> view_of(T* data, i64 rows, i64 columns, i64 stride) {
  return {reinterpret_cast<char*>(data), rows, columns, stride * i64(sizeof(T))};
}

template <class T> TX_FN T from_real(RealOf<T> x) {
  if constexpr (ComplexValued<T>) return {x, 0};
  else return x;
}

template <class T> TX_FN RealOf<T> imaginary_part(T x) {
  if constexpr (ComplexValued<T>) return x.im;
  else return 0;
}

template <class T> using InDouble = Choose<ComplexValued<T>, Complex<double>, double>;

template <class To, class T> TX_FN To rounded(T x) {
  if constexpr (ComplexValued<To>) return {RealOf<To>(real_part(x)), RealOf<To>(imaginary_part(x))};
  else return To(x);
}

template <class T> TX_FN InDouble<T> widened(T x) { return rounded<InDouble<T>>(x); }
template <class T> TX_FN double magnitude(T x) {
  if constexpr (ComplexValued<T>) return part_sum(x);
  else return abs(x);
}

TX_FN double stretched(double x, double by) { return x * by; }
TX_FN Complex<double> stretched(Complex<double> x, double by) { return scaled_by(x, by); }
TX_FN double squared_size(double x) { return x * x; }
TX_FN double squared_size(Complex<double> x) { return mul_add(x.re, x.re, x.im * x.im); }

template <class T> struct Lines {
  using R = RealOf<T>;
  using V = Vec<R>;
  static constexpr int parts = sizeof(T) / sizeof(R), step = kLanes<V> / parts;

  static TX_FN i64 round_down(i64 i) { return i & -i64(step); }
  static i64 padded(i64 count) { return padded_row(count * sizeof(T)) / sizeof(T); }
  static TX_FN V read(const T* at) { return load<V>(at); }

  // The number of the element in each lane.
  static TX_FN Bits<V> places() { return lane_numbers<Bits<V>>() >> (parts - 1); }

  // Clears the first `count` elements.
  static TX_FN V without_first(V x, i64 count) {
    return select(places() < Lane<Bits<V>>(count), V{}, x);
  }

  static TX_FN V with_one(V x, i64 place) {
    return select(lane_numbers<Bits<V>>() == Lane<Bits<V>>(place * parts), splat<V>(1), x);
  }

  static TX_FN V times(T factor, V x) {
    if constexpr (parts == 1) return factor * x;
    else return mul_add(splat<V>(factor.im), turned(x), factor.re * x);
  }

  static TX_FN V conjugates(V x) { return parts == 1 ? x : conjugated_lanes(x); }
  static TX_FN R sum(V x) { return fold_lanes<SumProduct::Add, 1>(&x); }

  // The sum of a times the conjugate of x.
  struct Dot {
    V re{}, im{};

    TX_FN void add(V a, V x) {
      re = mul_add(a, x, re);
      if constexpr (parts == 2) im = mul_add(a, turned(x), im);
    }
    TX_FN T total() const {
      if constexpr (parts == 2) return {sum(re), sum(im)};
      else return sum(re);
    }
  };

  // A sum of multiples of vectors, which is turned once instead of each of them.
  struct Combination {
    V re, im{};

    TX_FN void add(T factor, V x) {
      re = mul_add(splat<V>(real_part(factor)), x, re);
      if constexpr (parts == 2) im = mul_add(splat<V>(factor.im), x, im);
    }
    TX_FN V total() const {
      if constexpr (parts == 2) return re + turned(im);
      else return re;
    }
  };

  static TX_FN void clear(T* x, i64 begin, i64 end) {
    for (i64 j = round_down(begin); j < end; j += step) store(x + j, opaque(V{}));
  }

  // The adjoint of I - tau v v^H takes a line x to beta times its first axis. After its leading 1,
  // v is `scale` times x. A `tiny` line is so small that products with it may underflow.
  struct Reflection {
    T tau{}, scale{};
    R beta;
    bool tiny;

    TX_FN bool acts() const { return real_part(tau) != 0; }
  };

  // Replaces x[head..end) by v, and clears the rest of the vector that holds x[head].
  // The elements must be small enough to be squared.
  static Reflection reflect(T* x, i64 head, i64 end) {
    constexpr R kSafe = Float32<R> ? 0x1p-80 : 0x1p-900, kBoost = Float32<R> ? 0x1p70 : 0x1p520;
    const i64 start = round_down(head);
    const V front = without_first(read(x + start), head - start + 1);
    const auto squares = [&](auto scaled) TX_LAMBDA {
      V total = scaled(front) * scaled(front);
      for (i64 j = start + step; j < end; j += step)
        total = mul_add(scaled(read(x + j)), scaled(read(x + j)), total);
      return double(sum(total));
    };
    double re = real_part(x[head]), im = imaginary_part(x[head]), boost = 1;
    double tail = squares([](V a) TX_LAMBDA { return a; });
    Reflection result = {.beta = R(re), .tiny = tail + re * re + im * im < kSafe};
    if (result.tiny) {
      boost = kBoost, re *= boost, im *= boost;
      tail = squares([](V a) TX_LAMBDA { return a * kBoost; });
    }
    const double total = tail + re * re + im * im;
    if (total >= kSafe && (tail != 0 || im != 0)) {
      const double beta = -copysign(sqrt(total), re), gap = re - beta;
      result.beta = result.tiny ? beta / kBoost : beta;
      if constexpr (parts == 1) {
        result.tau = -gap / beta, result.scale = boost / gap;
      } else {
        const double size = gap * gap + im * im;
        result.tau = {R(-gap / beta), R(-im / beta)};
        result.scale = {R(gap / size * boost), R(-im / size * boost)};
      }
    }
    store(x + start, with_one(times(result.scale, front), head - start));
    for (i64 j = start + step; j < end; j += step) store(x + j, times(result.scale, read(x + j)));
    return result;
  }
};

}  // namespace

TX_END
