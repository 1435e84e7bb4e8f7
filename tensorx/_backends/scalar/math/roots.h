// cbrt, rsqrt and hypot.
#pragma once

#include "double_word.h"

TX_BEGIN

template <Floating V> TX_FN V rsqrt(V x) { return constant<V>(1) / sqrt(x); }

template <class V> TX_FN V cube_root(Decomposed<V> x) {
  const V third = constant<V>(1.0 / 3);
  const V thirds = rint(x.exponent * third), rest = mul_add(thirds, constant<V>(-3), x.exponent);
  const V cube = times_small_power_of_two(x.mantissa, rest);

  // m^(-1/3) between sqrt(1/2) and sqrt(2) to 17 bits, times 2^(-rest/3) for a rest of -1, 0 or 1.
  V inverse = horner(x.mantissa - constant<V>(1), 1.0000038, -0.33326098, 0.22160636, -0.17581978,
                                              0.1604067, -0.108046554);
  inverse *= horner(rest, 1, -0.23311026, 0.026810788);
  if constexpr (Float64<V>) {
    const V error = mul_add(-cube * inverse, inverse * inverse, constant<V>(1));
    inverse = mul_add(inverse * third, error, inverse);
  }

  // A last Newton step, on the root itself and with an exact residual.
  const V inverse_square = inverse * inverse, estimate = cube * inverse_square;
  const DoubleWord<V> square = exact_product(estimate, estimate);
  const V error = mul_add(-square.low, estimate, residual(cube, square.high, estimate));
  return times_small_power_of_two(mul_add(error, inverse_square * third, estimate), thirds);
}

template <class V> TX_COLD V cbrt_of_any(V x) {
  const V root = copysign(cube_root(decompose(abs(x))), x);
  return select(isfinite(x) & (x != V{}), root, x);
}

// Exact for perfect cubes.
template <Floating V> TX_FN V cbrt(V x) {
  if (any_not_positive_normal(abs(x))) return cbrt_of_any(x);
  return flip_sign(cube_root(decompose_normal(abs(x))), to_bits(x));
}

// An even n for which the square of magnitude * 2^n is far from overflow and underflow.
template <class V> TX_FN V exponent_for_squaring(V magnitude) {
  const V shift = constant<V>(100, 700);
  return select(magnitude > constant<V>(0x1p50, 0x1p400), -shift,
                select(magnitude < constant<V>(0x1p-40, 0x1p-400), shift, V{}));
}

template <Floating V> TX_FN V hypot(V a, V b) {
  a = abs(a);
  b = abs(b);
  // Ordered, so that the result is symmetric. A NaN ends up in one of the two.
  const V larger = max(a, b), smaller = min(b, a), n = exponent_for_squaring(larger);
  const V x = times_small_power_of_two(larger, n), y = times_small_power_of_two(smaller, n);
  const V result = times_small_power_of_two(sqrt(mul_add(x, x, y * y)), -n);
  return select((a == infinity<V>()) | (b == infinity<V>()), infinity<V>(), result);
}

TX_END
