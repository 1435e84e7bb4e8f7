// cbrt, rsqrt and hypot.
#pragma once

#include "double_word.h"

TX_BEGIN

template <Floating V> TX_FN V rsqrt(V x) { return constant<V>(1) / sqrt(x); }

// Exact for perfect cubes.
template <Floating V> TX_FN V cbrt(V x) {
  const V third = constant<V>(1.0 / 3), a = abs(x);
  const auto [exponent, mantissa] = decompose(a);
  const V thirds = rint(exponent * third), rest = mul_add(thirds, constant<V>(-3), exponent);
  const V cube = mantissa * power_of_two(rest);

  // m^(-1/3) between sqrt(1/2) and sqrt(2) to 17 bits, times 2^(-rest/3) for a rest of -1, 0 or 1.
  V inverse = horner(mantissa - constant<V>(1), 1.0000038, -0.33326098, 0.22160636, -0.17581978,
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
  const V root = mul_add(error, inverse_square * third, estimate) * power_of_two(thirds);
  return select((a > V{}) & (a < infinity<V>()), flip_sign(root, to_bits(x)), x);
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
  const V x = larger * power_of_two(n), y = smaller * power_of_two(n);
  const V result = sqrt(mul_add(x, x, y * y)) * power_of_two(-n);
  return select((a == infinity<V>()) | (b == infinity<V>()), infinity<V>(), result);
}

TX_END
