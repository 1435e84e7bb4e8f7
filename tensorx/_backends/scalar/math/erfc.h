// The complementary error function, the normal distribution, their inverses and derivatives.
// All tails are erfcx times the exponential of an exact square.
#pragma once

#include "fits/erfc.h"
#include "fits/erfinv.h"
#include "log.h"
#include "piecewise.h"

TX_BEGIN

inline constexpr double kRootHalf = 0.7071067811865476, kOverRootPi = 0.5641895835477563;

// erfcx(a + low) for a >= 0.
template <class V> TX_FN DoubleWord<V> positive_erfcx(V a, V low = -V{}) {
  const DoubleWord<V> near = piecewise<2>(kErfcxFloats, kErfcxDoubles, a, low);
  const Mask<V> far = beyond_pieces<2>(a);
  if (!any(far)) return near;
  const V q = constant<V>(kOverRootPi) / a, z = q * q;
  return replaced(far, mul_add(q * z, erfcx_series(z), q), near);
}

// erfcx(a / sqrt(2)) for a >= 0: twice the normal tail, over exp(-a^2 / 2).
template <class V> TX_FN DoubleWord<V> normal_ratio(V a) {
  const DoubleWord<V> scale = precise_constant<V>(kRootHalf, -4.833646656726457e-17);
  const DoubleWord<V> t = exact_product(a, scale.high);
  return positive_erfcx(t.high, mul_add(a, scale.low, t.low));
}

// These give |x|, but no more than where exp(-x^2) or exp(-x^2 / 2) has vanished.
template <class V> TX_FN V erfc_size(V x) { return at_most(abs(x), constant<V>(10.5, 27.5)); }
template <class V> TX_FN V normal_size(V x) { return at_most(abs(x), constant<V>(14.75, 38.75)); }

// The exponent scale * a^2, for a scale that is a power of two.
template <class V> TX_FN ExpArgument<V> scaled_square(V a, double scale) {
  return reduce_by_ln2(exact_product(a, a * constant<V>(scale)));
}

template <class V> TX_FN DoubleWord<V> over_root_pi() {
  return precise_constant<V>(kOverRootPi, 7.66772980658294e-18);
}

template <Floating V> TX_FN V erfc(V x) {
  const V a = erfc_size(x);
  const V tail = times_exp(piecewise<2>(kErfcxFloats, kErfcxDoubles, a), scaled_square(a, -1));
  return select(x < V{}, constant<V>(2) - tail, tail);
}

template <Floating V> TX_FN V erfc_slope(V x) {
  return -times_exp(over_root_pi<V>(), scaled_square(erfc_size(x), -1), 1);
}

template <Floating V> TX_FN V erfcx(V x) {
  const V mirrored = rounded(positive_erfcx(abs(x)));
  if (!any(x < V{})) return mirrored;
  const ExpArgument<V> e = scaled_square(erfc_size(x), 1);
  return select(x < V{}, times_exp({constant<V>(2), V{}}, e) - mirrored, mirrored);
}

// 2 x erfcx(x) - 2 / sqrt(pi), which would cancel for a positive x.
template <Floating V> TX_FN V erfcx_slope(V x) {
  const V a = abs(x);
  V slope = rounded(piecewise<2>(kErfcxSlopeFloats, kErfcxSlopeDoubles, a));
  if (any(beyond_pieces<2>(a))) {
    const V q = constant<V>(kOverRootPi) / a;
    slope = select(beyond_pieces<2>(a), q * erfcx_slope_series(q * q) * q, slope);
  }
  if (!any(x < V{})) return slope;
  const V size = erfc_size(x);
  return select(x < V{}, slope - times_exp({size, V{}}, scaled_square(size, 1), 2), slope);
}

// The derivative of an order n >= 1. They obey D(k + 1) = 2 x D(k) + 2 k D(k - 1), which for a
// positive x is stable only downwards, as a continued fraction for their ratios.
template <Float64 V> TX_COLD V erfcx_derivative(V x, V n) {
  const V one = constant<V>(1), two = constant<V>(2), value = erfcx(x);
  V before = value, rising = erfcx_slope(x);
  for (V k = one; any(k < n); k += one) {
    const V next = two * mul_add(x, rising, k * before);
    before = rising, rising = select(k < n, next, rising);
  }
  const Mask<V> falls = x * sqrt(n) > one;
  const V root = sqrt(n) + constant<V>(13.5) / x;
  V ratio{}, product = value;
  for (V k = select(falls, ceil(root * root) + constant<V>(8), V{}); any(k > V{}); k -= one) {
    ratio = k / mul_add(ratio, constant<V>(0.5), x);
    product = select((k > V{}) & (k <= n), -product * ratio, product);
  }
  return select(isnan(n), n, select(falls, product, rising));
}

template <Floating V> TX_FN V ndtr(V x) {
  const V a = normal_size(x), tail = times_exp(normal_ratio(a), scaled_square(a, -0.5), -1);
  return select(x > V{}, constant<V>(1) - tail, tail);
}

template <Floating V> TX_FN V normal_density(V x) {
  const DoubleWord<V> peak = precise_constant<V>(0.3989422804014327, -2.49232720227773e-17);
  return times_exp(peak, scaled_square(normal_size(x), -0.5));
}

template <Floating V> TX_FN V log_ndtr(V x) {
  const V half = constant<V>(0.5);
  const DoubleWord<V> ratio = normal_ratio(at_most(abs(x), constant<V>(1e30, 1e300)));
  const V tail = times_exp(ratio, scaled_square(normal_size(x), -0.5), -1);
  const Mask<V> negative = x < V{};
  const DoubleWord<V> share =
      replaced(negative, rounded(ratio) * half, ordered_sum(constant<V>(1), -tail));
  const V logarithm = rounded(head_and_tail(log_terms(share)));
  return -abs(select(negative, mul_add(x * -half, x, logarithm), logarithm));
}

template <Floating V> TX_FN V log_ndtr_slope(V x) {
  const V ratio = rounded(normal_ratio(abs(x))), density = normal_density(x);
  const V share = mul_add(density * constant<V>(-1.2533141373155003), ratio, constant<V>(1));
  const Mask<V> negative = x < V{};
  const V above = select(negative, constant<V>(0.7978845608028654), density);
  return above / select(negative, ratio, share);
}

// The result, or its limit where `gap`, which is 1 - x^2, is not positive.
template <class V> TX_FN V with_quantile_limits(V gap, V x, V ordinary) {
  if (!any_not_positive_normal(gap)) return ordinary;
  return select(gap > V{}, ordinary, select(gap == V{}, x * infinity<V>(), not_a_number<V>()));
}

template <Floating V> TX_FN V erfinv(V x) {
  const V one = constant<V>(1), gap = kHasFma ? mul_add(-x, x, one) : (one - x) * (one + x);
  const V w = -log_in_base<LogBase::kE>(decompose_normal(gap));
  const V result = copysign(times(piecewise<4>(kErfinvFloats, kErfinvDoubles, w), x), x);
  return with_quantile_limits(gap, x, result);
}

template <Floating V> TX_FN V ndtri(V p) {
  const V one = constant<V>(1), gap = constant<V>(4) * p * (one - p), w = -log(gap);
  DoubleWord<V> ratio = piecewise<4>(kErfinvFloats, kErfinvDoubles, w);
  if (const Mask<V> far = beyond_pieces<4>(w); any(far))
    ratio = replaced(far, rounded(piecewise<4>(kFarErfinvFloats, kFarErfinvDoubles, w)), ratio);
  // (2 p - 1) sqrt(2), in two words.
  const DoubleWord<V> x = ordered_sum(constant<V>(-0.5), p);
  const DoubleWord<V> root = precise_constant<V>(4 * kRootHalf, 4 * -4.833646656726457e-17);
  const DoubleWord<V> t = exact_product(x.high, root.high);
  const V low = mul_add(x.low, root.high, mul_add(x.high, root.low, t.low));
  const V result = mul_add(t.high, ratio.high, mul_add(t.high, ratio.low, low * ratio.high));
  return with_quantile_limits(gap, x.high, result);
}

// The slopes of the inverses are exp(y^2) times a constant. That would magnify the rounding of the
// result y, so they are erfcx(y) over the tail, which is known exactly.
template <Floating V> TX_FN V erfinv_slope(V x) {
  const V tail = constant<V>(1) - abs(x);
  const V ratio = times(positive_erfcx(abs(erfinv(x))), constant<V>(0.886226925452758));
  return select(tail == V{}, infinity<V>(), ratio / tail);
}

template <Floating V> TX_FN V ndtri_slope(V p) {
  const V tail = min(constant<V>(1) - p, p);
  const V ratio = times(normal_ratio(abs(ndtri(p))), constant<V>(1.2533141373155003));
  return select(tail == V{}, infinity<V>(), ratio / tail);
}

// log(p / (1 - p)). The roundings of the odds are made good, as their logarithm is near 0 at 1/2.
template <Floating V> TX_FN V logit(V p) {
  const DoubleWord<V> rest = ordered_sum(constant<V>(1), -p);
  const V odds = p / rest.high;
  const bool unusual = any_not_positive_normal(odds);
  LogTerms<V> terms = log_terms(unusual ? decompose(odds) : decompose_normal(odds));
  terms.tail += mul_add(-odds, rest.low, residual(p, odds, rest.high)) / p;
  const V result = rounded(head_and_tail(terms));
  return unusual ? with_log_limits(odds, result) : result;
}

TX_END
