// Operations on integers. Every input has a result, and a zero divisor gives 0.
#pragma once

#include "../functor.h"

TX_BEGIN

TX_BINARY(bitwise_and, kBool | kIntegers | kSignless) { return V(a & b); }
TX_BINARY(bitwise_or, kBool | kIntegers | kSignless) { return V(a | b); }
TX_BINARY(bitwise_xor, kBool | kIntegers | kSignless) { return V(a ^ b); }
TX_UNARY(bitwise_invert, kIntegers | kSignless) { return V(~x); }

// Applies f to the even and the odd lanes at twice their width, for vectors of narrow integers,
// which lack many instructions. The results wrap.
template <class F, Vector V> TX_FN V at_double_width(F f, V a, V b) {
  constexpr int bits = kLaneBits<V>;
  using Doubled = Choose<SignedInteger<V>, Signed<bits / 4>, Unsigned<bits / 4>>;
  using W = Like<decltype(low_half(a)), Doubled>;
  const W x = bit_cast<W>(a), y = bit_cast<W>(b);
  const W even = f(x << bits >> bits, y << bits >> bits), odd = f(x >> bits, y >> bits);
  return bit_cast<V>((even & Doubled((1 << bits) - 1)) | odd << bits);
}

template <class V> concept NarrowVector = Vector<V> && kLaneBits<V> < 32;

template <bool left, Integer V> TX_FN V shifted(V a, V b) {
  if constexpr (NarrowVector<V>) {
    return at_double_width([](auto x, auto y) TX_LAMBDA { return shifted<left>(x, y); }, a, b);
  } else {
    const UBits<V> count = to_unsigned(b), last = splat<UBits<V>>(kLaneBits<V> - 1);
    const UBits<V> within = min(count, last);
    const V result =
        left ? bit_cast<V>(UBits<V>(to_unsigned(a) << within)) : V(a >> bit_cast<V>(within));
    return SignedInteger<V> && !left ? result : select(count > last, V{}, result);
  }
}

TX_BINARY(bitwise_left_shift, kIntegers | kSignless) { return shifted<true>(a, b); }
TX_BINARY(bitwise_right_shift, kIntegers) { return shifted<false>(a, b); }

template <Integer V> TX_FN V floor_quotient(V a, V b) {
  const V one = splat<V>(1);
  if constexpr (NarrowVector<V>) {
    return at_double_width([](auto x, auto y) TX_LAMBDA { return floor_quotient(x, y); }, a, b);
  } else if constexpr (Vector<V> && kLaneBits<V> == 32) {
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

// Sets the flag that a division of these floats sets, as NumPy does for integers.
template <class F> TX_COLD void signal_division(F a, F b) {
  volatile F divisor = b;
  volatile F quotient = a / divisor;
  (void)quotient;
}

template <Integer V> TX_FN V unless_divided_by_zero(V result, V divisor) {
  if (!any(divisor == V{})) return result;
  signal_division(1.0f, 0.0f);
  return select(divisor == V{}, V{}, result);
}

namespace integer {  // the floating headers have the others of these names

TX_BINARY(floor_divide, kIntegers) {
  if constexpr (SignedInteger<V>) {
    if (any((a == lowest<V>()) & (b == splat<V>(-1)))) signal_division(1e30f, 1e-30f);
  }
  return unless_divided_by_zero(floor_quotient(a, b), b);
}

TX_BINARY(remainder, kIntegers) {
  return unless_divided_by_zero(subtract(a, multiply(floor_quotient(a, b), b)), b);
}

TX_BINARY(pow, kIntegers | kSignless) {
  V power = splat<V>(1);
  for (UBits<V> rest = to_unsigned(b); any(rest != 0); rest >>= 1, a = multiply(a, a))
    power = select((rest & 1) != 0, multiply(power, a), power);
  return power;
}

}  // namespace integer

// How far index a leads along an axis of size b, in steps of c.
TX_TERNARY(index_offset, kSigned) { return multiply(select(a < V{}, add(a, b), a), c); }

TX_BINARY(multiply_high, kUnsigned) { return multiply_high(a, b); }

using IntegerOps = List<bitwise_and_op, bitwise_or_op, bitwise_xor_op, bitwise_invert_op,
                        bitwise_left_shift_op, bitwise_right_shift_op, integer::floor_divide_op,
                        integer::remainder_op, integer::pow_op, index_offset_op, multiply_high_op>;

TX_END
