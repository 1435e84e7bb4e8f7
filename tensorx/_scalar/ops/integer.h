// Operations on integers. Every input has a result: callers refuse a zero divisor beforehand.
#pragma once

#include "../functor.h"

TX_BEGIN

TX_BINARY(bitwise_and, kBool | kIntegers | kSignless) { return V(a & b); }
TX_BINARY(bitwise_or, kBool | kIntegers | kSignless) { return V(a | b); }
TX_BINARY(bitwise_xor, kBool | kIntegers | kSignless) { return V(a ^ b); }
TX_UNARY(bitwise_invert, kIntegers | kSignless) { return V(~x); }

TX_BINARY(bitwise_left_shift, kIntegers | kSignless | kWideOnly) {
  const UBits<V> count = to_unsigned(b), last = splat<UBits<V>>(kLaneBits<V> - 1);
  return select(count > last, V{}, bit_cast<V>(to_unsigned(a) << (count & last)));
}

TX_BINARY(bitwise_right_shift, kIntegers | kWideOnly) {
  const UBits<V> count = to_unsigned(b), last = splat<UBits<V>>(kLaneBits<V> - 1);
  const V shifted = a >> bit_cast<V>(min(count, last));
  return SignedInteger<V> ? shifted : select(count > last, V{}, shifted);
}

template <Integer V> TX_FN V floor_quotient(V a, V b) {
  const V one = splat<V>(1);
  if constexpr (Vector<V> && kLaneBits<V> == 32) {
    // Doubles divide these exactly enough. MIN / -1 does not fit, and MIN / 1 is its wrapped value.
    const auto overflows = (a == lowest<V>()) & (b == V(-one));
    const V divisor = select(SignedInteger<V> ? (b == 0) | overflows : b == 0, one, b);
    return in_double([](auto x, auto y) TX_LAMBDA { return floor(x / y); }, a, divisor);
  } else if constexpr (Vector<V>) {
    return per_lane([](Lane<V> x, Lane<V> y) TX_LAMBDA { return floor_quotient(x, y); }, a, b);
  } else {
    if (b == 0) return a;
    if (SignedInteger<V> && b == V(-one)) return subtract(V{}, a);
    return a / b - (SignedInteger<V> && a % b != 0 && (a ^ b) < V{});
  }
}

namespace integer {  // the floating headers have the others of these names

TX_BINARY(floor_divide, kIntegers | kWideOnly) { return floor_quotient(a, b); }

TX_BINARY(remainder, kIntegers | kWideOnly) {
  return subtract(a, multiply(floor_quotient(a, b), b));
}

TX_BINARY(pow, kIntegers | kSignless | kWideOnly) {
  V power = splat<V>(1);
  for (UBits<V> rest = to_unsigned(b); any(rest != 0); rest >>= 1, a = multiply(a, a))
    power = select((rest & 1) != 0, multiply(power, a), power);
  return power;
}

}  // namespace integer

using IntegerOps = List<bitwise_and_op, bitwise_or_op, bitwise_xor_op, bitwise_invert_op,
                        bitwise_left_shift_op, bitwise_right_shift_op, integer::floor_divide_op,
                        integer::remainder_op, integer::pow_op>;

TX_END
