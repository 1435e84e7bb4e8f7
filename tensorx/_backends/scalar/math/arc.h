// asin, acos, atan and atan2.
#pragma once

#include "double_word.h"

TX_BEGIN

// quarters * pi / 2 + factor * angle, where both multipliers are zero or signed powers of two.
template <class V> TX_FN V add_quarter_turns(V quarters, V factor, DoubleWord<V> angle) {
  const DoubleWord<V> unit = half_pi<V>();
  return mul_add(factor, angle.high, quarters * unit.high) +
         mul_add(factor, angle.low, quarters * unit.low);
}

// asin(a) for a <= 1/2 (`central`), and otherwise asin(sqrt((1 - a) / 2)), which is acos(a) / 2.
template <class V> TX_FN DoubleWord<V> reduced_asin(V a, Mask<V> central) {
  const V half = constant<V>(0.5), z = select(central, a * a, mul_add(a, -half, half));
  const V s = select(central, a, sqrt(z));
  V series;  // (asin(s) - s) / s^3 for |s| <= 1/2
  if constexpr (Float32<V>) {
    series = horner(z, 0.16666754, 0.07495252, 0.04547604, 0.024152093, 0.042211797);
  } else {
    series = horner_by_pairs(z, 0.16666666666665383, 0.07500000000343006, 0.044642856823479855,
                             0.030381959331879215, 0.022371753504315913, 0.017359771403237002,
                             0.013884595622903999, 0.012173297153219784, 0.006510780154899458,
                             0.01957409566350184, -0.01629435478351203, 0.03195914789140772);
  }
  return {s, s * z * series};
}

template <Floating V> TX_FN V asin(V x) {
  const Mask<V> central = abs(x) <= constant<V>(0.5);
  const DoubleWord<V> angle = reduced_asin(abs(x), central);
  // The head can be above 1 where the result is below, so its rounding error is kept.
  const DoubleWord<V> head = ordered_sum(half_pi<V>().high, constant<V>(-2) * angle.high);
  const V outer = head.high + mul_add(angle.low, constant<V>(-2), head.low + half_pi<V>().low);
  return flip_sign(select(central, rounded(angle), outer), to_bits(x));
}

template <Floating V> TX_FN V acos(V x) {
  const V one = constant<V>(1), two = constant<V>(2);
  const Mask<V> central = abs(x) <= constant<V>(0.5);
  return add_quarter_turns(select(central, one, select(x < V{}, two, V{})),
                           flip_sign(select(central, -one, two), to_bits(x)),
                           reduced_asin(abs(x), central));
}

// For 0 <= t <= 1.
template <class V> TX_FN DoubleWord<V> reduced_atan(V t) {
  const V z = t * t;
  V series;  // (atan(t) - t) / t^3
  if constexpr (Float32<V>) {
    series = horner(z, -0.333333, 0.19998531, -0.14264043, 0.10951064, -0.083999395, 0.05789356,
                    -0.031110168, 0.010876211, -0.0017845817);
  } else {
    // The leading terms nearly cancel, so they are added one at a time.
    series = horner_by_pairs(z, -0.14285714282587708, 0.11111111007329427, -0.09090907007562918,
                             0.07692279886038891, -0.06666404398922475, 0.05880529657818126,
                             -0.05253526093150632, 0.04722345974343499, -0.04219237215897239,
                             0.036643028833056576, -0.029905537602848375, 0.02198681778788805,
                             -0.013902329982383997, 0.007197706646148213, -0.0028855154564899374,
                             0.0008315256415749358, -0.0001522036476260311, 1.322923785241347e-05);
    series = mul_add(series, z, constant<V>(0.19999999999951745));
    series = mul_add(series, z, constant<V>(-0.3333333333333307));
  }
  return {t, t * z * series};
}

template <Floating V> TX_FN V atan(V x) {
  const V one = constant<V>(1), a = abs(x);
  const Mask<V> steep = a > one;
  const DoubleWord<V> angle = reduced_atan(select(steep, one / a, a));
  return flip_sign(select(steep, add_quarter_turns(one, -one, angle), rounded(angle)), to_bits(x));
}

template <Floating V> TX_FN V atan2(V y, V x) {
  const V one = constant<V>(1), rise = abs(y), run = abs(x);
  const Mask<V> steep = rise > run;
  const V ratio = select(steep, run, rise) / select(steep, rise, run);
  // Two zeros lie on the axis, and two infinities on the diagonal.
  const V t = select(rise == run, select(run == V{}, V{}, one), ratio);
  const V quarters = select(steep, one, select(signbit(x), constant<V>(2), V{}));
  const V direction = flip_sign(select(steep, -one, one), to_bits(x));
  return flip_sign(add_quarter_turns(quarters, direction, reduced_atan(t)), to_bits(y));
}

TX_END
