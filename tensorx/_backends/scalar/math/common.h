// Constants, polynomials and powers of two: what the elementary functions are made of.
//
// Two rules hold throughout math/. A branch on any(...) only skips work, so a lane's result never
// depends on its neighbours. Every target with FMA rounds the same way, so they give the same bits.
// Polynomials are weighted minimax fits, with their coefficients listed from the constant term up.
#pragma once

#include "../numeric.h"

TX_BEGIN

template <Floating V> TX_FN V constant(double value) { return splat<V>(Lane<V>(value)); }

template <Floating V> TX_FN V constant(double for_float, double for_double) {
  return constant<V>(Float32<V> ? for_float : for_double);
}

inline constexpr double kLn2 = 0.6931471805599453;
inline constexpr double kLog2E = 1.4426950408889634;
inline constexpr double kLog10E = 0.4342944819032518;

template <class V> TX_FN V smallest_normal() { return constant<V>(0x1p-126, 0x1p-1022); }

template <class V> TX_FN bool any_greater(V a, V b) { return any(a > b); }

// Whether a lane is anything but a positive normal number.
template <class V> TX_FN bool any_not_positive_normal(V x) {
  const UBits<V> first = to_unsigned(smallest_normal<V>());
  return any_greater(to_unsigned(x) - first, to_unsigned(infinity<V>()) - first - 1);
}

template <class V> TX_FN V within(V x, V limit) { return at_most(at_least(x, -limit), limit); }

// Negates x where the top bit of `sign` is set.
template <class V> TX_FN V flip_sign(V x, Bits<V> sign) {
  return bit_cast<V>(to_bits(x) ^ (sign & lowest<Bits<V>>()));
}

template <class V, class... Rest> TX_FN V horner(V x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) return constant<V>(first);
  else return mul_add(horner(x, rest...), x, constant<V>(first));
}

// Two terms a step: half the latency of horner(), for long polynomials.
template <class V, class... Rest>
TX_FN V horner_by_pairs(V x, double first, double second, Rest... rest) {
  if constexpr (sizeof...(rest) < 2) return horner(x, first, second, rest...);
  else return mul_add(horner_by_pairs(x, rest...), x * x, horner(x, first, second));
}

// Adding this to a small number rounds it to an integer, which lands in the sum's lowest bits.
template <class V> TX_FN V rounder(int offset = 0) {
  return constant<V>(0x1.8p23 + offset, 0x1.8p52 + offset);
}

template <class V> TX_FN V from_exponent_field(UBits<V> field) {
  return bit_cast<V>(field << kMantissaBits<V>);
}

// 2^n for an integer n in the range of normal numbers.
template <class V> TX_FN V power_of_two(V n) {
  return from_exponent_field<V>(to_unsigned(n + rounder<V>(kExponentBias<V>)));
}

// x * 2^n for an integer n in the same range.
template <class V> TX_FN V times_small_power_of_two(V x, V n) {
  if constexpr (kHasScalef<V>) return scalef(x, n);
  else return x * power_of_two(n);
}

// The largest |n| that times_power_of_two() takes.
template <class V> TX_FN V exponent_limit() { return constant<V>(240, 2000); }

// x * 2^n for an integer n, rounded once provided that x * 2^(n/2) is exact.
template <class V> TX_FN V times_power_of_two(V x, V n) {
  if constexpr (kHasScalef<V>) {
    return scalef(x, n);
  } else {
    const UBits<V> both = to_unsigned(n + rounder<V>(2 * kExponentBias<V>)), half = both >> 1;
    return x * from_exponent_field<V>(half) * from_exponent_field<V>(both - half);
  }
}

// x * 2^n for any x and any integer n. A subnormal result may be rounded more than once.
template <class V> TX_FN V times_any_power_of_two(V x, V n) {
  const V step = constant<V>(kExponentBias<V> - 1);
  const V last = within(n, step), middle = within(n - last, step);
  const V first = within(n - last - middle, step);
  return x * power_of_two(first) * power_of_two(middle) * power_of_two(last);
}

// 2^exponent * mantissa, with the mantissa between sqrt(1/2) and sqrt(2).
template <class V> struct Decomposed { V exponent, mantissa; };

template <class V> TX_FN Decomposed<V> decompose_normal(V x) {
  const UBits<V> start = to_unsigned(constant<V>(0.7071067811865476));
  const UBits<V> offset = to_unsigned(x) - start;
  const V mantissa = bit_cast<V>((offset & (to_unsigned(smallest_normal<V>()) - 1)) + start);
  if constexpr (Float32<V>) {
    return {convert<float>(to_bits(offset) >> 23), mantissa};
  } else {
    // Before AVX-512 there is neither an arithmetic shift nor a conversion of 64-bit integers.
    const V zero = rounder<V>(2048);
    return {bit_cast<V>((offset >> 52) ^ to_unsigned(zero)) - zero, mantissa};
  }
}

// For positive finite x, subnormal too.
template <class V> TX_FN Decomposed<V> decompose(V x) {
  const Mask<V> subnormal = x < smallest_normal<V>();
  const auto [exponent, mantissa] =
      decompose_normal(select(subnormal, x * constant<V>(0x1p54), x));
  return {select(subnormal, exponent - constant<V>(54), exponent), mantissa};
}

TX_END
