// sin, cos and tan.
#pragma once

#include "angle.h"

TX_BEGIN

// Polynomials in r^2 for (sin(r) - r) / r^3 and (cos(r) - 1) / r^2, with |r| up to 0.81 for floats
// and 0.786 for doubles. Each lane picks its coefficients, so that one evaluation serves both.
template <class V, class Pick> TX_FN V sine_or_cosine_series(V z, Pick pick) {
  const auto step = [&](V sum, double for_sine, double for_cosine) TX_LAMBDA {
    return mul_add(sum, z, pick(constant<V>(for_sine), constant<V>(for_cosine)));
  };
  if constexpr (Float32<V>) {
    V sum = pick(constant<V>(2.8139364e-06), constant<V>(2.4411222e-05));
    sum = step(sum, -0.00019851548, -0.0013887126);
    sum = step(sum, 0.008333377, 0.04166664);
    return step(sum, -0.16666667, -0.5);
  } else {
    V sum = pick(constant<V>(-7.388311887033915e-13), constant<V>(-1.1358649466402832e-11));
    sum = step(sum, 1.6054292868959905e-10, 2.0875703695551434e-09);
    sum = step(sum, -2.505207081398345e-08, -2.75573142065335e-07);
    sum = step(sum, 2.7557319073716407e-06, 2.480158728897439e-05);
    sum = step(sum, -0.00019841269840962242, -0.0013888888888873316);
    sum = step(sum, 0.008333333333333042, 0.041666666666666595);
    return step(sum, -0.16666666666666666, -0.5);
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
template <class V> TX_FN V sine_in_quadrant(V r, UBits<V> quadrant) {
  const auto pick = [&](V for_sine, V for_cosine) TX_LAMBDA {
    return select((quadrant & 1) == 0, for_sine, for_cosine);
  };
  const V z = r * r, head = pick(r, constant<V>(1));
  return mul_add(head * z, sine_or_cosine_series(z, pick), head);
}

template <Floating V> TX_FN V sin(V x) {
  const Angle<V> a = reduce_angle<false>(abs(x));
  return flip_sign(sine_in_quadrant(a.r.high, a.quadrant), sine_sign<V>(a.quadrant) ^ to_bits(x));
}

template <Floating V> TX_FN V cos(V x) {
  const Angle<V> a = reduce_angle<false>(abs(x));
  return flip_sign(sine_in_quadrant(a.r.high, a.quadrant + 1), sine_sign<V>(a.quadrant + 1));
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
  const V r = a.r.high, z = r * r;
  const DoubleWord<V> sine = ordered_sum(r, mul_add(r * z, sine_series(z), a.r.low));
  const DoubleWord<V> cosine =
      ordered_sum(constant<V>(1), mul_add(z, cosine_series(z), -r * a.r.low));
  const auto pick = [&](DoubleWord<V> if_even, DoubleWord<V> if_odd) TX_LAMBDA {
    const auto even = (a.quadrant & 1) == 0;
    return DoubleWord<V>{select(even, if_even.high, if_odd.high),
                         select(even, if_even.low, if_odd.low)};
  };
  const V ratio = rounded(precise_quotient(pick(sine, cosine), pick(cosine, sine)));
  return flip_sign(ratio, to_bits(a.quadrant << (kLaneBits<V> - 1)) ^ to_bits(x));
}

TX_END
