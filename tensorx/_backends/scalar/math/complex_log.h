// Complex logarithms, powers and inverse trigonometric functions, on their principal branches. On
// a branch cut the sign of zero picks the side. Special cases are those of C99's Annex G.
#pragma once

#include "arc.h"
#include "complex_exp.h"

TX_BEGIN

// The logarithm of |x + iy|, accurate also where that is close to 1.
template <LogBase base, Float64 V> TX_FN V log_modulus(DoubleWord<V> x, V y) {
  const V size = abs(x.high) + abs(y), n = exponent_for_squaring(size), factor = power_of_two(n);
  const V a = x.high * factor, a_low = x.low * factor, b = y * factor;
  const DoubleWord<V> first = exact_product(a, a), second = exact_product(b, b);
  const DoubleWord<V> sum = exact_sum(first.high, second.high);
  const V low = mul_add(a + a, a_low, first.low + second.low + sum.low);
  LogTerms<V> terms = log_terms(ordered_sum(sum.high, low));
  terms.exponent -= n + n;
  const V result = with_log_limits(sum.high, constant<V>(0.5) * log_in_base<base>(terms));
  return select(isinf(x.high) | isinf(y), infinity<V>(), result);
}

template <LogBase base, class V> TX_FN Complex<V> complex_logarithm(Complex<V> z) {
  const double unit = base == LogBase::kE ? 1 : base == LogBase::kTwo ? kLog2E : kLog10E;
  return {log_modulus<base>(DoubleWord<V>{z.re, V{}}, z.im), atan2(z.im, z.re) * constant<V>(unit)};
}

template <class V> TX_FN Complex<V> log(Complex<V> z) { return complex_logarithm<LogBase::kE>(z); }

template <class V> TX_FN Complex<V> log2(Complex<V> z) {
  return complex_logarithm<LogBase::kTwo>(z);
}

template <class V> TX_FN Complex<V> log10(Complex<V> z) {
  return complex_logarithm<LogBase::kTen>(z);
}

template <class V> TX_FN Complex<V> log1p(Complex<V> z) {
  const DoubleWord<V> x = ordered_sum(constant<V>(1), z.re);
  return {log_modulus<LogBase::kE>(x, z.im), atan2(z.im, x.high)};
}

// z^n by repeated squaring, for integers 0 <= n < 128.
template <class V> TX_FN Complex<V> small_power(Complex<V> z, V n) {
  Complex<V> result{constant<V>(1), V{}};
  Mask<V> started{};  // multiplying by 1 would disturb infinities and signed zeros
  while (true) {
    const V half = floor(n * constant<V>(0.5));
    const Mask<V> odd = n != half + half;
    result = select(odd, select(started, result * z, z), result);
    if (!any_greater(half, V{})) return result;
    started = started | odd;
    z = z * z;
    n = half;
  }
}

// Products for small integer exponents while they stay in range, otherwise exp(b log a).
template <Float64 V> TX_FN Complex<V> pow(Complex<V> a, Complex<V> b) {
  const V count = abs(b.re);
  Mask<V> done = (b.im == V{}) & (trunc(count) == count) & (count < constant<V>(100));
  Complex<V> result{};
  if (any(done)) {
    result = small_power(a, select(done, count, V{}));
    const Mask<V> inverted = b.re < V{}, finite = isfinite(result);
    const Mask<V> underflowed = inverted & (larger_part(result) < smallest_normal<V>());
    done = done & ((finite & !underflowed) | (b.re == constant<V>(1)));
    if (any(inverted)) result = select(inverted, reciprocal(result), result);
  }
  if (!all(done)) {
    const Complex<V> logarithm = log(a);
    // A real exponent is not multiplied out, which would turn an infinity into NaN.
    const Complex<V> product = select(b.im == V{}, scaled_by(logarithm, b.re), logarithm * b);
    result = select(done, result, exp(product));
  }
  const V of_zero = select(b.re > V{}, V{}, not_a_number<V>());
  return select(is_zero(a) & !is_zero(b), Complex<V>{of_zero, of_zero}, result);
}

// For z = x + iy: asin(z) has the real part atan2(x, adjacent) and an imaginary part of size depth.
template <class V> struct ArcParts { V adjacent, depth; };

// Kahan's formulas, from the square roots of 1 - z and 1 + z.
template <Float64 V> TX_FN ArcParts<V> arc_parts(Complex<V> z) {
  const V one = constant<V>(1), x = abs(z.re), y = abs(z.im);
  const RootParts<V> minus = root_parts(one - x, y), plus = root_parts(one + x, y);
  const V minus_re = select(x > one, minus.smaller, minus.larger);
  const V minus_im = select(x > one, minus.larger, minus.smaller);
  V adjacent = mul_add(minus_re, plus.larger, minus_im * plus.smaller);
  V depth = asinh(mul_add(minus_im, plus.larger, minus_re * plus.smaller));

  const Mask<V> far = (x > constant<V>(0x1p500)) | (y > constant<V>(0x1p500));
  if (any(far)) {
    const V log_of_twice = log_modulus<LogBase::kE>(DoubleWord<V>{x, V{}}, y) + constant<V>(kLn2);
    adjacent = select(far, y, adjacent);
    depth = select(far, log_of_twice, depth);
  }
  return {select(x == V{}, one, adjacent), depth};
}

template <class V> TX_FN Complex<V> asin(Complex<V> z) {
  const ArcParts<V> parts = arc_parts(z);
  return {atan2(z.re, parts.adjacent), copysign(parts.depth, z.im)};
}

template <class V> TX_FN Complex<V> acos(Complex<V> z) {
  const ArcParts<V> parts = arc_parts(z);
  return {atan2(parts.adjacent, z.re), copysign(parts.depth, -z.im)};
}

template <class V> TX_FN Complex<V> asinh(Complex<V> z) { return over_i(asin(times_i(z))); }

template <class V> TX_FN Complex<V> acosh(Complex<V> z) {
  const Complex<V> angle = acos(z);
  return {abs(angle.im), copysign(angle.re, z.im)};
}

// log1p(4 x / ((1 - x)^2 + y^2)) / 4 + i atan2(2 y, 1 - x^2 - y^2) / 2
template <Float64 V> TX_FN Complex<V> atanh(Complex<V> z) {
  const V one = constant<V>(1), x = abs(z.re), y = abs(z.im), gap = one - x;
  V re = constant<V>(0.25) * log1p(constant<V>(4) * x / mul_add(gap, gap, y * y));
  V im = constant<V>(0.5) * atan2(y + y, mul_add(gap, one + x, -y * y));

  // Where the squares are out of range: beside the branch point, and far away.
  const Mask<V> beside = (x == one) & (y < constant<V>(0x1p-500));
  const Mask<V> far = (x > constant<V>(0x1p500)) | (y > constant<V>(0x1p500));
  if (any(beside | far)) {
    re = select(beside, constant<V>(0.5) * (constant<V>(kLn2) - log(y)), re);
    re = select(far, select(isinf(z), V{}, reciprocal(Complex<V>{x, y}).re), re);
    im = select(isinf(y) | (far & isfinite(y) & !isnan(x)), half_pi<V>().high, im);
  }
  return {copysign(select(x == V{}, x, re), z.re), copysign(im, z.im)};
}

template <class V> TX_FN Complex<V> atan(Complex<V> z) { return over_i(atanh(times_i(z))); }

TX_END
