// Modulus, division and square root of complex numbers, free of needless overflow and underflow.
#pragma once

#include "../complex.h"
#include "roots.h"

TX_BEGIN

template <class V> TX_FN V abs(Complex<V> z) { return hypot(z.re, z.im); }

template <class V> TX_FN Complex<V> scaled_by(Complex<V> z, V factor) {
  return {z.re * factor, z.im * factor};
}

template <class V> TX_FN Complex<V> times_any_power_of_two(Complex<V> z, V n) {
  return {times_any_power_of_two(z.re, n), times_any_power_of_two(z.im, n)};
}

template <class V> TX_FN V larger_part(Complex<V> z) { return max(abs(z.re), abs(z.im)); }
template <class V> TX_FN V part_sum(Complex<V> z) { return abs(z.re) + abs(z.im); }
template <class V> TX_FN Mask<V> is_zero(Complex<V> z) { return (z.re == V{}) & (z.im == V{}); }

// Whether products of numbers of this size are far from overflow and underflow.
template <class V> TX_FN Mask<V> is_moderate(V size) {
  return (size < constant<V>(0x1p50, 0x1p450)) & (size > constant<V>(0x1p-50, 0x1p-450));
}

// Not fused, so that z / z is 1.
template <class V> TX_FN Complex<V> divide_moderate(Complex<V> a, Complex<V> b) {
  const V norm = b.re * b.re + b.im * b.im;
  return {(a.re * b.re + a.im * b.im) / norm, (a.im * b.re - a.re * b.im) / norm};
}

// 1 for each infinite part and 0 for any other, with their signs.
template <class V> TX_FN Complex<V> direction_of_infinity(Complex<V> z) {
  return {copysign(select(isinf(z.re), constant<V>(1), V{}), z.re),
          copysign(select(isinf(z.im), constant<V>(1), V{}), z.im)};
}

template <class V> TX_COLD Complex<V> divide_any(V a_re, V a_im, V b_re, V b_im) {
  Complex<V> a{a_re, a_im}, b{b_re, b_im};
  // As in C99, an infinity stays one even if its other part is NaN.
  const Mask<V> a_infinite = isinf(a), b_infinite = isinf(b);
  a = select(a_infinite, direction_of_infinity(a), a);
  b = select(b_infinite, direction_of_infinity(b), b);

  const auto exponent_of = [](Complex<V> z) TX_LAMBDA {
    return select(is_moderate(part_sum(z)) | is_zero(z), V{}, decompose(larger_part(z)).exponent);
  };
  const V a_exponent = exponent_of(a), b_exponent = exponent_of(b);
  Complex<V> quotient = divide_moderate(times_any_power_of_two(a, -a_exponent),
                                        times_any_power_of_two(b, -b_exponent));
  const V up = select(a_infinite, infinity<V>(), constant<V>(1));
  quotient = scaled_by(quotient, select(b_infinite, V{} * up, up));
  quotient = times_any_power_of_two(quotient, a_exponent - b_exponent);
  const Complex<V> over_zero = scaled_by(Complex<V>{a_re, a_im}, copysign(infinity<V>(), b_re));
  return select(is_zero(b), over_zero, quotient);
}

template <class V> TX_FN Complex<V> divide(Complex<V> a, Complex<V> b) {
  if (all((is_moderate(part_sum(a)) | (part_sum(a) == V{})) & is_moderate(part_sum(b))))
    return divide_moderate(a, b);
  const Complex<V> quotient = divide_any(a.re, a.im, b.re, b.im);
  return {quotient.re, quotient.im};
}

template <class V> TX_FN Complex<V> reciprocal(Complex<V> z) {
  return divide(Complex<V>{constant<V>(1), V{}}, z);
}

// z / |z|, and 0 for 0.
template <class V> TX_FN Complex<V> sign(Complex<V> z) {
  z = select(isinf(z.re) ^ isinf(z.im), select(isnan(z), z, direction_of_infinity(z)), z);
  z = scaled_by(z, power_of_two(exponent_for_squaring(larger_part(z))));
  const V modulus = sqrt(mul_add(z.re, z.re, z.im * z.im));
  return select(is_zero(z), Complex<V>{}, Complex<V>{z.re / modulus, z.im / modulus});
}

// The parts of the square root of x + iy for y >= 0: the larger is real if x >= 0.
template <class V> struct RootParts { V larger, smaller; };

template <class V> TX_FN RootParts<V> root_parts(V x, V y) {
  const V half = constant<V>(0.5), n = exponent_for_squaring(max(abs(x), y));
  const V a = abs(x) * power_of_two(n), b = y * power_of_two(n);
  const V larger = sqrt(half * (a + sqrt(mul_add(a, a, b * b)))) * power_of_two(-half * n);
  return {larger, select(larger == V{}, V{}, y / (larger + larger))};
}

template <class V> TX_FN Complex<V> sqrt(Complex<V> z) {
  auto [larger, smaller] = root_parts(z.re, abs(z.im));
  larger = select(isinf(z), infinity<V>(), larger);
  smaller = select(isinf(z.im), infinity<V>(), smaller);
  const Mask<V> left = z.re < V{};
  return {select(left, smaller, larger), copysign(select(left, larger, smaller), z.im)};
}

template <class V> TX_FN Complex<V> rsqrt(Complex<V> z) {
  const Complex<V> root = sqrt(z), inverse = reciprocal(root);
  return {inverse.re, copysign(inverse.im, -root.im)};
}

TX_END
