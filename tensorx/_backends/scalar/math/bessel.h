// The modified Bessel functions of the first kind, of orders 0 and 1, and their derivatives.
#pragma once

#include "fits/bessel.h"
#include "piecewise.h"

TX_BEGIN

// |x|, but no more than where they have overflowed.
template <class V> TX_FN V bessel_size(V x) { return at_most(abs(x), constant<V>(95, 720)); }

// exp(-a) i0(a)
template <class V> TX_FN DoubleWord<V> scaled_i0(V a) {
  const DoubleWord<V> near = piecewise<2>(kI0Floats, kI0Doubles, a);
  const Mask<V> far = beyond_pieces<2>(a);
  return any(far) ? replaced(far, i0_series(constant<V>(1) / a) / sqrt(a), near) : near;
}

template <Floating V> TX_FN V i0(V x) {
  const V a = bessel_size(x);
  return times_exp(scaled_i0(a), reduce_by_ln2(a));
}

template <Floating V> TX_FN V i1(V x) {
  const V a = bessel_size(x);
  const DoubleWord<V> ratio = piecewise<2>(kI1Floats, kI1Doubles, a);
  DoubleWord<V> scaled = exact_product(ratio.high, a);
  scaled.low = mul_add(ratio.low, a, scaled.low);
  if (const Mask<V> far = beyond_pieces<2>(a); any(far))
    scaled = replaced(far, i1_series(constant<V>(1) / a) / sqrt(a), scaled);
  return flip_sign(times_exp(scaled, reduce_by_ln2(a)), to_bits(x));
}

// i0(x) - i1(x) / x, which is 1/2 at 0.
template <Floating V> TX_FN V i1_slope(V x) {
  const V a = bessel_size(x);
  DoubleWord<V> ratio = piecewise<2>(kI1Floats, kI1Doubles, a);
  if (const Mask<V> far = beyond_pieces<2>(a); any(far))
    ratio = replaced(far, i1_series(constant<V>(1) / a) / (a * sqrt(a)), ratio);
  const DoubleWord<V> first = scaled_i0(a);
  return times_exp({first.high - ratio.high, first.low - ratio.low}, reduce_by_ln2(a));
}

// The derivative of i0 of an order n, by its power series, whose terms have one sign.
template <Float64 V> TX_COLD V i0_derivative(V x, V n) {
  const V one = constant<V>(1), two = constant<V>(2), a = bessel_size(x);
  const V first = two * ceil(n / two);  // the least power of i0's series that is left
  V term = select(first == n, one, a);
  for (V k = two; any(k <= first); k += two)
    term = select(k <= first, term * ((k - one) / k), term);
  V sum = term;
  // A term this small changes nothing, and nor do the later ones. That takes under 500 steps.
  for (V k = first + two; any(term > sum * constant<V>(0x1p-56)); k += two) {
    term *= (k - one) * a / (k * (k - n) * (k - n - one)) * a;
    sum += term;
  }
  return select(isnan(x + n), x + n, select(first == n, sum, copysign(sum, x)));
}

TX_END
