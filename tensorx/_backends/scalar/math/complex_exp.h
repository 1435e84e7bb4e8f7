// Complex exponentials and hyperbolic functions. Special cases are those of C99's Annex G.
#pragma once

#include "complex_arithmetic.h"
#include "hyperbolic.h"
#include "sine.h"

TX_BEGIN

template <class V> TX_FN Complex<V> times_i(Complex<V> z) { return {-z.im, z.re}; }
template <class V> TX_FN Complex<V> over_i(Complex<V> z) { return {z.im, -z.re}; }

// Beyond this, exp(x) overflows even when multiplied by the sine of a subnormal number.
template <class V> TX_FN V complex_exp_limit() { return constant<V>(200, 1500); }

// z * 2^n for a z of modulus near 1.
template <class V> TX_FN Complex<V> scale_unit(Complex<V> z, V n) {
  if (any_greater(abs(n), constant<V>(kExponentBias<V> - 1))) return times_any_power_of_two(z, n);
  return scaled_by(z, power_of_two(n));
}

// Corrects an exponential of z where the angle is zero, or is undefined but does not matter.
template <class V> TX_FN Complex<V> with_exp_limits(Complex<V> z, Complex<V> result) {
  if (all(isfinite(z))) return result;
  const Mask<V> no_angle = !isfinite(z.im), vanishes = no_angle & (z.re == -infinity<V>());
  return {select(vanishes, V{}, select(no_angle & (z.re == infinity<V>()), z.re, result.re)),
          select(vanishes | (z.im == V{}), copysign(V{}, z.im), result.im)};
}

template <class V> TX_FN Complex<V> exp_with_turn(Complex<V> z, SineAndCosine<V> turn) {
  const ExpArgument<V> a = reduce_by_ln2(within(z.re, complex_exp_limit<V>()));
  const Complex<V> unit = scaled_by(Complex<V>{turn.cos, turn.sin}, exp_near_zero(a.r));
  return with_exp_limits(z, scale_unit(unit, a.n));
}

template <class V> TX_FN Complex<V> exp(Complex<V> z) {
  return exp_with_turn(z, sin_and_cos(z.im));
}

template <Float64 V> TX_FN Complex<V> exp2(Complex<V> z) {
  // The rounding error of the angle grows with it, so it becomes a second turn.
  const DoubleWord<V> angle = exact_product(z.im, constant<V>(kLn2));
  const V lost = mul_add(z.im, constant<V>(2.3190468138462996e-17), angle.low);
  const SineAndCosine<V> most = sin_and_cos(angle.high);
  const SineAndCosine<V> rest = sin_and_cos(select(abs(z.im) < constant<V>(0x1p100), lost, V{}));
  Complex<V> turn = Complex<V>{most.cos, most.sin} * Complex<V>{rest.cos, rest.sin};
  turn.im = select(z.im == V{}, z.im, turn.im);
  const V x = within(z.re, constant<V>(2200)), n = rint(x);
  return with_exp_limits(z, scale_unit(scaled_by(turn, exp2_near_zero<V>(x - n)), n));
}

// 1 - cosine, without cancellation.
template <class V> TX_FN V versine(V sine, V cosine) {
  const V one = constant<V>(1);
  return select(cosine > constant<V>(0.5), sine * sine / (one + cosine), one - cosine);
}

template <class V> TX_FN Complex<V> expm1(Complex<V> z) {
  const SineAndCosine<V> turn = sin_and_cos(z.im);
  const Complex<V> power = exp_with_turn(z, turn);
  const V near_one = mul_add(expm1(z.re), turn.cos, V{} - versine(turn.sin, turn.cos));
  return {select(abs(z.re) < constant<V>(0.5), near_one, power.re - constant<V>(1)), power.im};
}

// 1 / (1 + w) with w = exp(-z) to the right of the imaginary axis, w / (1 + w) with w = exp(z) to
// its left. The sum cancels near the poles, unless it is formed from expm1.
template <class V> TX_FN Complex<V> sigmoid(Complex<V> z) {
  const V one = constant<V>(1);
  const Mask<V> left = z.re < V{};
  z = select(left, z, -z);
  const SineAndCosine<V> turn = sin_and_cos(z.im);
  const Complex<V> w = exp_with_turn(z, turn);
  const V near_pole = mul_add(expm1(z.re), turn.cos, versine(turn.sin, -turn.cos));
  const Complex<V> sum{select(w.re < constant<V>(-0.5), near_pole, one + w.re), w.im};
  // The sum is at least the sine of a double near a multiple of pi, which is moderate.
  return divide_moderate(select(left, w, Complex<V>{one, V{}}), sum);
}

// (along * cos(y) + i across * sin(y)) * 2^exponent
template <class V> TX_FN Complex<V> hyperbolic_turn(V y, V along, V across, V exponent) {
  const SineAndCosine<V> turn = sin_and_cos(y);
  return scale_unit(Complex<V>{along * turn.cos, across * turn.sin}, exponent);
}

template <class V> TX_FN Complex<V> sinh(Complex<V> z) {
  const ScaledHyperbolic<V> h = scaled_hyperbolic(at_most(abs(z.re), complex_exp_limit<V>()));
  const Complex<V> w = hyperbolic_turn(z.im, copysign(h.sinh, z.re), h.cosh, h.exponent);
  const Mask<V> keeps_real = ((z.re == V{}) | isinf(z.re)) & !isfinite(z.im);
  return {select(keeps_real, z.re, w.re), select(z.im == V{}, z.im, w.im)};
}

template <class V> TX_FN Complex<V> cosh(Complex<V> z) {
  const ScaledHyperbolic<V> h = scaled_hyperbolic(at_most(abs(z.re), complex_exp_limit<V>()));
  const Complex<V> w = hyperbolic_turn(z.im, h.cosh, copysign(h.sinh, z.re), h.exponent);
  const Mask<V> on_axis = (z.re == V{}) | (z.im == V{});
  return {select(isinf(z.re) & !isfinite(z.im), infinity<V>(), w.re),
          select(on_axis & isnan(w.im), V{}, w.im)};
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), in which nothing cancels.
template <Float64 V> TX_FN Complex<V> tanh(Complex<V> z) {
  const V a = abs(z.re);
  const ScaledHyperbolic<V> h = scaled_hyperbolic(at_most(a, constant<V>(400)));
  const SineAndCosine<V> turn = sin_and_cos(z.im);
  const V shrink = power_of_two(-h.exponent), cosine = turn.cos * shrink;
  const V norm = mul_add(h.sinh, h.sinh, cosine * cosine);
  const V re = select(a > constant<V>(20), constant<V>(1), h.sinh * h.cosh / norm);
  const V im = turn.sin * cosine / norm * shrink;
  const Mask<V> undefined = isfinite(a) & !isfinite(z.im);
  return {copysign(select(a == V{}, a, select(undefined, not_a_number<V>(), re)), z.re),
          select(isinf(a) | (z.im == V{}), copysign(V{}, z.im), im)};
}

template <class V> TX_FN Complex<V> sin(Complex<V> z) { return over_i(sinh(times_i(z))); }
template <class V> TX_FN Complex<V> cos(Complex<V> z) { return cosh(times_i(z)); }
template <class V> TX_FN Complex<V> tan(Complex<V> z) { return over_i(tanh(times_i(z))); }

TX_END
