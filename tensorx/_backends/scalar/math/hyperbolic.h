// Hyperbolic functions and their inverses.
#pragma once

#include "log.h"

TX_BEGIN

// The hyperbolic sine and cosine, both divided by 2^exponent.
template <class V> struct ScaledHyperbolic { V sinh, cosh, exponent; };

// For x >= 0. The even and odd parts of exp(r) give exp(-r) too, without a division.
template <class V> TX_FN ScaledHyperbolic<V> scaled_hyperbolic(V x) {
  const V one = constant<V>(1);
  const ExpArgument<V> a = reduce_by_ln2(x);
  const V z = a.r * a.r, r = a.precise_r.high;
  // (cosh(r) - 1) / r^2 and (sinh(r) - r) / r^3 for |r| <= ln(2) / 2.
  V even, odd;
  if constexpr (Float32<V>) {
    even = horner(z, 0.5, 0.04166646, 0.0013935438);
    odd = horner(z, 0.16666542, 0.008366701);
  } else {
    even = horner(z, 0.5000000000000013, 0.04166666666651048, 0.0013888888948352322,
                  2.480148851097853e-05, 2.763180810604181e-07);
    odd = horner(z, 0.16666666666666677, 0.008333333333321388, 0.00019841269886808203,
                 2.75572434620224e-06, 2.5109316777e-08);
  }
  even *= z;
  odd = mul_add(a.r * z, odd, a.precise_r.low);

  // exp(-r) counts 2^-2n times as much as exp(r).
  const V weight = power_of_two(at_least(constant<V>(-2) * a.n, constant<V>(-80)));
  const V less = one - weight, more = one + weight;
  return {mul_add(more, r, less) + mul_add(less, even, more * odd),
          one + (mul_add(less, r, weight) + mul_add(more, even, less * odd)), a.n - one};
}

template <Floating V> TX_FN V sinh(V x) {
  const ScaledHyperbolic<V> h = scaled_hyperbolic(at_most(abs(x), exp_limit<V>()));
  return flip_sign(times_power_of_two(h.sinh, h.exponent), to_bits(x));
}

template <Floating V> TX_FN V cosh(V x) {
  const ScaledHyperbolic<V> h = scaled_hyperbolic(at_most(abs(x), exp_limit<V>()));
  return times_power_of_two(h.cosh, h.exponent);
}

// exp(2 x) + 1 for 0 <= x <= 20, only as accurate as tanh needs it.
template <class V> TX_FN V tanh_denominator(V x) {
  const V slope = constant<V>(2 * kLog2E), bias = rounder<V>(kExponentBias<V>);
  const V shifted = mul_add(x, slope, bias), f = mul_add(x, slope, bias - shifted);
  V fraction;  // 2^f for |f| <= 1/2
  if constexpr (Float32<V> && kHasFma) fraction = horner(f, 1, 0.693147, 0.24022247, 0.055507112,
                                                         0.009671294, 0.0013269406);
  else fraction = exp2_near_zero<V>(f);
  return mul_add(fraction, from_exponent_field<V>(to_unsigned(shifted)), constant<V>(1));
}

// x - x^3 / P(x^2) near zero and 1 - 2 / (exp(2 x) + 1) elsewhere, which share one division.
template <Floating V> TX_FN V tanh(V x) {
  const V a = at_most(abs(x), constant<V>(20)), z = a * a;
  const Mask<V> small = a < constant<V>(0.75);
  V series;  // x^3 / (x - tanh(x)) for |x| <= 0.75
  if constexpr (Float32<V>) {
    series = horner(z, 3.0000074, 1.1999174, -0.005453099);
  } else {
    series = horner(z, 3.0000000000000564, 1.1999999999973718, -0.0057142856730477976,
                    0.00025396794794073157, -1.220245539089713e-05, 5.961137228010562e-07,
                    -2.6533161966738107e-08);
  }
  const V deficit =
      select(small, a * z, constant<V>(2)) / select(small, series, tanh_denominator(a));
  return flip_sign(select(small, a, constant<V>(1)) - deficit, to_bits(x));
}

// Below this, x^2 is lost beside 1.
template <class V> TX_FN V negligible_square() { return constant<V>(0x1p-12, 0x1p-27); }

// log(x + sqrt(x^2 + offset)) for an offset of 1 or -1.
template <int offset, class V> TX_FN V log_of_x_plus_root(V x) {
  const DoubleWord<V> square = exact_product(x, x);
  DoubleWord<V> radicand = exact_sum(square.high, constant<V>(offset));
  radicand = ordered_sum(radicand.high, radicand.low + square.low);
  const DoubleWord<V> root = precise_root(radicand);
  const DoubleWord<V> sum = offset > 0 ? ordered_sum(root.high, x) : ordered_sum(x, root.high);

  const Mask<V> large = x > constant<V>(0x1p13, 0x1p28);  // the sum is 2 x
  LogTerms<V> terms =
      log_terms(DoubleWord<V>{select(large, x, sum.high), select(large, V{}, sum.low + root.low)});
  terms.exponent += select(large, constant<V>(1), V{});
  return select(x < infinity<V>(), log_in_base<LogBase::kE>(terms), x);
}

template <Floating V> TX_FN V asinh(V x) {
  const V a = abs(x);
  return select(a < negligible_square<V>(), x, flip_sign(log_of_x_plus_root<1>(a), to_bits(x)));
}

template <Floating V> TX_FN V acosh(V x) {
  return select(x < constant<V>(1), not_a_number<V>(), log_of_x_plus_root<-1>(x));
}

template <Floating V> TX_FN V atanh(V x) {
  const V one = constant<V>(1), a = abs(x);
  const DoubleWord<V> ratio = precise_quotient(ordered_sum(one, a), ordered_sum(one, -a));
  const V inside = constant<V>(0.5) * log_in_base<LogBase::kE>(log_terms(ratio));
  const V result = select(a < one, inside, select(a == one, infinity<V>(), not_a_number<V>()));
  return select(a < negligible_square<V>(), x, flip_sign(result, to_bits(x)));
}

TX_END
