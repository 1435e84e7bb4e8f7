// Arithmetic that needs no approximation.
#pragma once

#include "../functor.h"

TX_BEGIN

inline constexpr unsigned kAnyWidth = kNumbers | kHalves | kSignless;

TX_BINARY(add, kAnyWidth) { return add(a, b); }
TX_BINARY(subtract, kAnyWidth) { return subtract(a, b); }
TX_BINARY(multiply, kAnyWidth) { return multiply(a, b); }
TX_TERNARY(add_scaled, kNumbers | kSignless) { return add(a, multiply(b, c)); }
TX_TERNARY(subtract_scaled, kNumbers | kSignless) { return subtract(a, multiply(b, c)); }
TX_BINARY(multiply_twice, kFloats | kComplexes) { return a * b * b; }
TX_UNARY(square, kAnyWidth) { return multiply(x, x); }
TX_UNARY(cube, kFloats) { return x * x * x; }

TX_TERNARY(fma, kNumbers | kSignless) {
  if constexpr (ComplexValued<V> || Integer<V>) return add(multiply(a, b), c);
  else return fma(a, b, c);
}

TX_UNARY(negative, kAnyWidth) {
  if constexpr (Integer<V>) return subtract(V{}, x);
  else return -x;
}

namespace real {  // complex_functions.h has the others of these names

TX_BINARY(divide, kFloats | kHalves) { return a / b; }
TX_UNARY(reciprocal, kFloats) { return 1 / x; }
TX_UNARY(sqrt, kFloats) { return sqrt(x); }
TX_UNARY(abs, kReals | kHalves) { return abs(x); }

TX_UNARY(sign, kReals) {
  const V unit = splat<V>(1), rest = Floating<V> ? V(x + V{}) : x;
  if constexpr (UnsignedInteger<V>) return min(x, unit);
  else return select(x > V{}, unit, select(x < V{}, V(-unit), rest));
}

}  // namespace real

// pow(x, 0.5), which differs from sqrt at -0 and -inf.
TX_UNARY(half_power, kFloats) { return select(x == lowest<V>(), highest<V>(), sqrt(x + V{})); }

TX_BINARY(maximum, kReals | kHalves) { return maximum(a, b); }
TX_BINARY(minimum, kReals | kHalves) { return minimum(a, b); }
TX_TERNARY(clip, kReals) { return minimum(maximum(a, b), c); }
TX_UNARY(relu, kReals | kHalves) { return maximum(x, V{}); }
TX_UNARY(sat01, kReals | kHalves) { return minimum(maximum(x, V{}), splat<V>(1)); }

// `renorm` multiplies a slice of norm a by this twice, for the limit b. The whole factor could
// underflow where the product does not.
TX_BINARY(renorm_root, kFloat64) { return select(a > b, sqrt(b / (a + 1e-7)), splat<V>(1)); }

TX_UNARY(floor, kFloats) { return floor(x); }
TX_UNARY(ceil, kFloats) { return ceil(x); }
TX_UNARY(trunc, kFloats) { return trunc(x); }

TX_UNARY(round, kFloats | kComplexes) {
  if constexpr (ComplexValued<V>) return V{rint(x.re), rint(x.im)};
  else return rint(x);
}

TX_BINARY(copysign, kFloats) { return copysign(a, b); }

// Steps through the bits of a float of any width whose infinity has the bits `infinite`.
template <class U> TX_FN U step_bits(U from, U toward, Lane<U> infinite) {
  using S = Bits<U>;
  const auto size = [](U x) TX_LAMBDA { return U(x & to_unsigned(highest<S>())); };
  const auto rank = [&](U x) TX_LAMBDA {
    return select(to_bits(x) < S{}, S(-to_bits(size(x))), to_bits(x));
  };
  const U one = splat<U>(1), limit = splat<U>(infinite);
  const auto outward = (rank(toward) > rank(from)) ^ (to_bits(from) < S{});
  U next = select(outward, U(from + one), U(from - one));
  next = select(size(from) == U{}, U((toward ^ size(toward)) | one), next);
  next = select(rank(from) == rank(toward), toward, next);
  return select(size(from) > limit, from, select(size(toward) > limit, toward, next));
}

TX_BINARY(nextafter, kFloats) {
  return bit_cast<V>(step_bits(to_unsigned(a), to_unsigned(b), to_bits(infinity<Lane<V>>())));
}

namespace half {
TX_BINARY(nextafter, kFloat16 | kBitwise) { return step_bits(a, b, 0x7C00); }
}
namespace bfloat16 {
TX_BINARY(nextafter, kBFloat16 | kBitwise) { return step_bits(a, b, 0x7F80); }
}

TX_UNARY(conj, kComplexes) { return V{x.re, -x.im}; }
TX_UNARY(times_i, kComplexes) { return V{-x.im, x.re}; }

using ArithmeticOps =
    List<add_op, subtract_op, multiply_op, square_op, cube_op, negative_op, real::divide_op,
         real::reciprocal_op, real::sqrt_op, real::abs_op, real::sign_op, half_power_op, maximum_op,
         minimum_op, clip_op, relu_op, floor_op, ceil_op, trunc_op, round_op, copysign_op,
         nextafter_op, half::nextafter_op, bfloat16::nextafter_op, conj_op, times_i_op,
         add_scaled_op, subtract_scaled_op, renorm_root_op, multiply_twice_op, fma_op, sat01_op>;

TX_END
