// The error function, roots and remainders of real numbers.
#pragma once

#include "../functor.h"
#include "../math/erf.h"
#include "../math/remainder.h"
#include "../math/roots.h"

TX_BEGIN

TX_UNARY(erf, kFloats) { return erf(x); }
TX_UNARY(cbrt, kFloats) { return cbrt(x); }
TX_UNARY(rsqrt, kFloats) { return rsqrt(x); }
TX_BINARY(hypot, kFloats) { return hypot(a, b); }
TX_BINARY(remainder, kFloats) { return floored_remainder(a, b); }
TX_BINARY(floor_divide, kFloats) { return floored_quotient(a, b); }

// -a b / c^2, the gradient of b / c by its divisor. It leaves the range only if the result does.
TX_TERNARY(divisor_backward, kFloats) {
  const auto in_range = [](V quotient, V dividend) TX_LAMBDA {
    return isfinite(quotient) & ((abs(quotient) >= smallest_normal<V>()) | (dividend == V{}));
  };
  const V first = a / c, second = b / c, plain = -first * second;
  const Mask<V> safe = in_range(first, a) & in_range(second, b);
  if (all(safe)) return plain;
  const auto split = [](V x) TX_LAMBDA {
    const Mask<V> scalable = isfinite(x) & (x != V{});
    const Decomposed<V> parts = decompose(select(scalable, abs(x), constant<V>(1)));
    return Decomposed<V>{parts.exponent, select(scalable, copysign(parts.mantissa, x), x)};
  };
  const Decomposed<V> x = split(a), y = split(b), z = split(c);
  const V mantissa = -(x.mantissa / z.mantissa) * (y.mantissa / z.mantissa);
  const V exponent = x.exponent + y.exponent - z.exponent - z.exponent;
  return select(safe, plain, times_any_power_of_two(mantissa, exponent));
}

using SpecialOps = List<erf_op, cbrt_op, rsqrt_op, hypot_op, remainder_op, floor_divide_op,
                        divisor_backward_op>;

TX_END
