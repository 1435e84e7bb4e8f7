// sin, cos and tan.
#pragma once

#include "angle.h"

TX_BEGIN

// Polynomials in r^2 for (sin(r) - r) / r^3 and (cos(r) - 1) / r^2, with |r| up to 0.797 for
// floats and 0.7855 for doubles. A lane picks its coefficients, so one evaluation serves both.
template <class V, class Pick> TX_FN V sine_or_cosine_series(V z, Pick pick) {
  const auto step = [&](V sum, double for_sine, double for_cosine) TX_LAMBDA {
    return mul_add(sum, z, pick(constant<V>(for_sine), constant<V>(for_cosine)));
  };
  if constexpr (Float32<V>) {
    V sum = pick(constant<V>(-0.00019506698), constant<V>(-0.0013588072));
    sum = step(sum, 0.008332101, 0.041655585);
    return step(sum, -0.16666654, -0.49999884);
  } else {
    V sum = pick(constant<V>(1.589543344754362e-10), constant<V>(2.0633444487534485e-09));
    sum = step(sum, -2.5050734391295762e-08, -2.7555293768343797e-07);
    sum = step(sum, 2.7557313538522607e-06, 2.480157899906581e-05);
    sum = step(sum, -0.0001984126982935854, -0.0013888888871673717);
    sum = step(sum, 0.00833333333332184, 0.041666666666502476);
    return step(sum, -0.1666666666666663, -0.4999999999999948);
  }
}

template <class V> TX_FN V sine_series(V z) {
  return sine_or_cosine_series(z, [](V for_sine, V) TX_LAMBDA { return for_sine; });
}

template <class V> TX_FN V cosine_series(V z) {
  return sine_or_cosine_series(z, [](V, V for_cosine) TX_LAMBDA { return for_cosine; });
}

// Has its top bit set in the quadrants where the sine is negative.
template <class V> TX_FN Bits<V> sine_sign(UBits<V> quadrant) {
  return to_bits(quadrant << (kLaneBits<V> - 2));
}

// sin(quadrant * pi / 2 + r), apart from the quadrant's sign.
template <class V> TX_FN V sine_in_quadrant(DoubleWord<V> r, UBits<V> quadrant) {
  const auto pick = [&](V for_sine, V for_cosine) TX_LAMBDA {
    return select((quadrant & 1) == 0, for_sine, for_cosine);
  };
  const V z = r.high * r.high, head = pick(r.high, constant<V>(1));
  const V series = sine_or_cosine_series(z, pick);
  if constexpr (kHasFma) {
    return fma(head * z, series, head);
  } else {
    // The low part of r makes up for the extra roundings.
    const DoubleWord<V> sum = ordered_sum(head, head * z * series);
    return sum.high + (sum.low + pick(r.low, -r.high * r.low));
  }
}

template <Floating V> TX_FN V sin(V x) {
  const Angle<V> a = reduce_angle<false>(abs(x));
  return flip_sign(sine_in_quadrant(a.r, a.quadrant), sine_sign<V>(a.quadrant) ^ to_bits(x));
}

template <Floating V> TX_FN V cos(V x) {
  const Angle<V> a = reduce_angle<false>(abs(x));
  return flip_sign(sine_in_quadrant(a.r, a.quadrant + 1), sine_sign<V>(a.quadrant + 1));
}

template <class V> struct SineAndCosine { V sin, cos; };

template <Floating V> TX_FN SineAndCosine<V> sin_and_cos(V x) {
  const Angle<V> a = reduce_angle<false>(abs(x));
  const V r = a.r.high, z = r * r;
  const V sine = mul_add(r * z, sine_series(z), r);
  const V cosine = mul_add(z, cosine_series(z), constant<V>(1));
  const auto even = (a.quadrant & 1) == 0;
  return {flip_sign(select(even, sine, cosine), sine_sign<V>(a.quadrant) ^ to_bits(x)),
          flip_sign(select(even, cosine, sine), sine_sign<V>(a.quadrant + 1))};
}

template <Floating V> TX_FN V tan(V x) {
  const Angle<V> a = reduce_angle<true>(abs(x));
  const V one = constant<V>(1), r = a.r.high, z = r * r;
  V series;  // (tan(r) - r) / r^3, over the same range
  if constexpr (Float32<V>) {
    series = horner(z, 0.33333117, 0.13339855, 0.05332297, 0.024747686, 0.0026077095, 0.0096898405);
  } else {
    series = horner_by_pairs(z, 0.05396825392660629, 0.021869489610252035, 0.008863219148788458,
                             0.0035922892050390645, 0.0014547572547291907, 0.0005950675809294352,
                             0.0002223718277809241, 0.00013654123702975689, -2.6407287470520753e-05,
                             8.947089653252606e-05, -4.488616093785578e-05, 2.086547773316851e-05);
    series = mul_add(series, z, constant<V>(0.13333333333414782));
    series = mul_add(series, z, constant<V>(0.33333333333332776));
  }
  const DoubleWord<V> t = ordered_sum(r, mul_add(r * z, series, mul_add(a.r.low, z, a.r.low)));
  const V inverse = one / t.high, excess = mul_add(t.low, inverse, -residual(one, t.high, inverse));
  const V result = select((a.quadrant & 1) == 0, t.high, mul_add(inverse, excess, -inverse));
  return flip_sign(result, to_bits(x));
}

TX_END
