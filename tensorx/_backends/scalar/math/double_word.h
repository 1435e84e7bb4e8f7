// Numbers held as an unevaluated sum of two floats, for the steps that need extra precision.
#pragma once

#include "common.h"

TX_BEGIN

template <class V> struct DoubleWord { V high, low; };

template <class V> TX_FN V rounded(DoubleWord<V> x) { return x.high + x.low; }

template <class V> TX_FN DoubleWord<V> exact_sum(V a, V b) {
  const V sum = a + b, from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

// Exact if `large` is a multiple of the last place of `small`, as it is when it is larger.
template <class V> TX_FN DoubleWord<V> ordered_sum(V large, V small) {
  const V sum = large + small;
  return {sum, small - (sum - large)};
}

// Two parts so short that a product of any two is exact.
template <class V> TX_FN DoubleWord<V> short_halves(V x) {
  constexpr Lane<UBits<V>> unit = Float32<V> ? 1 << 12 : 1 << 27;
  const V high = bit_cast<V>((to_unsigned(x) + unit / 2) & ~(unit - 1));
  return {high, x - high};
}

// Exact unless it underflows.
template <class V> TX_FN DoubleWord<V> exact_product(V a, V b) {
  const V product = a * b;
  if constexpr (kHasFma) {
    return {product, fma(a, b, -product)};
  } else {
    const DoubleWord<V> x = short_halves(a), y = short_halves(b);
    return {product, x.high * y.high - product + x.high * y.low + x.low * y.high + x.low * y.low};
  }
}

// c - a * b rounded once, for c close to a * b.
template <class V> TX_FN V residual(V c, V a, V b) {
  if constexpr (kHasFma) {
    return fma(-a, b, c);
  } else {
    const DoubleWord<V> product = exact_product(a, b);
    return c - product.high - product.low;
  }
}

template <class V> TX_FN DoubleWord<V> precise_quotient(DoubleWord<V> a, DoubleWord<V> b) {
  const V inverse = constant<V>(1) / b.high, high = a.high * inverse;
  return {high, (residual(a.high, high, b.high) + mul_add(-high, b.low, a.low)) * inverse};
}

template <class V> TX_FN DoubleWord<V> precise_root(DoubleWord<V> x) {
  const V high = sqrt(x.high);
  const V slope = at_least(high + high, smallest_normal<V>());
  return {high, (residual(x.high, high, high) + x.low) / slope};
}

// ln 2, with a high part so short that its product with any exponent is exact.
template <class V> TX_FN DoubleWord<V> split_ln2() {
  return {constant<V>(0x1.62e4p-1, 0x1.62e42fefa4p-1),
          constant<V>(0x1.7f7d1cp-20, -0x1.8432a1b0e2634p-43)};
}

template <class V> TX_FN DoubleWord<V> half_pi() {
  return {constant<V>(0x1.921fb6p0, 0x1.921fb54442d18p0),
          constant<V>(-0x1.777a5cp-25, 0x1.1a62633145c07p-54)};
}

TX_END
