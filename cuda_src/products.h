// Products held as a value and a power of two. Lanes multiply their factors apart, and a part
// must not overflow where the whole does not.
#pragma once

#include "prelude.h"

TX_BEGIN

template <class V> struct Scaled {
  V value;
  i64 exponent;

  static TX_FN double two_to(i64 n) { return bit_cast<double>((n + 1023) << 52); }

  static TX_FN V times(V x, double factor) {
    if constexpr (ComplexValued<V>) return {x.re * factor, x.im * factor};
    else return x * factor;
  }

  static TX_FN Scaled of(V x) {
    double size;
    if constexpr (ComplexValued<V>) size = max(abs(x.re), abs(x.im));
    else size = abs(x);
    const i64 exponent = min<i64>(max<i64>(to_bits(size) >> 52, 1), 2045) - 1023;
    return {times(x, two_to(-exponent)), exponent};
  }

  static TX_FN Scaled one() { return {cast<V>(1.0), 0}; }

  TX_FN void multiply_by(Scaled other) {
    const i64 before = exponent + other.exponent;
    *this = of(value * other.value);
    exponent += before;
  }

  TX_FN V unscaled() const {
    const i64 clamped = min<i64>(max<i64>(exponent, -2000), 2000), half = clamped / 2;
    return times(times(value, two_to(half)), two_to(clamped - half));
  }
};

TX_END
