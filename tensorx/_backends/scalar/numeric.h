// Small functions of real numbers that everything else is built from.
#pragma once

#include "lanes_float.h"

TX_BEGIN

template <class T> inline constexpr int kMantissaBits = Float32<T> ? 23 : 52;
template <class T> inline constexpr int kExponentBias = Float32<T> ? 127 : 1023;

template <Floating V> TX_FN V infinity() {
  using Word = Lane<Bits<V>>;
  return splat<V>(bit_cast<Lane<V>>(Word(2 * kExponentBias<V> + 1) << kMantissaBits<V>));
}

template <Floating V> TX_FN V not_a_number() {
  using Word = Lane<Bits<V>>;
  return splat<V>(bit_cast<Lane<V>>(Word(4 * kExponentBias<V> + 3) << (kMantissaBits<V> - 1)));
}

template <class V> TX_FN V highest() {
  if constexpr (Floating<V>) return infinity<V>();
  else return splat<V>(Lane<V>(~0ull >> (64 - kLaneBits<V> + SignedInteger<V>)));
}

template <class V> TX_FN V lowest() {
  if constexpr (Floating<V>) return -infinity<V>();
  else return V(~highest<V>());
}

template <class V> TX_FN Bits<V> to_bits(V x) { return bit_cast<Bits<V>>(x); }
template <class V> TX_FN UBits<V> to_unsigned(V x) { return bit_cast<UBits<V>>(x); }

// Integer arithmetic that wraps, which C++ promises only for unsigned types.
#define TX_WRAPPING(name, op)                                                     \
  template <class V> TX_FN V name(V a, V b) {                                     \
    if constexpr (!Integer<V>) return a op b;                                     \
    else if constexpr (Scalar<V>) return V(u64(a) op u64(b));                     \
    else return bit_cast<V>(to_unsigned(a) op to_unsigned(b));                    \
  }
TX_WRAPPING(add, +)
TX_WRAPPING(subtract, -)
TX_WRAPPING(multiply, *)
#undef TX_WRAPPING

// a * b + c as fast as the target can: fused if kHasFma, otherwise rounded twice.
template <class V> TX_FN V mul_add(V a, V b, V c) {
  if constexpr (Floating<V> && kHasFma) return fma(a, b, c);
  else return add(multiply(a, b), c);
}

template <class V> requires Floating<V> || Integer<V> TX_FN V abs(V x) {
  if constexpr (Floating<V>) return bit_cast<V>(to_bits(x) & highest<Bits<V>>());
  else if constexpr (SignedInteger<V>) return select(x < V{}, subtract(V{}, x), x);
  else return x;
}

template <Floating V> TX_FN V copysign(V magnitude, V sign) {
  return bit_cast<V>(to_bits(abs(magnitude)) | (to_bits(sign) & lowest<Bits<V>>()));
}

template <Floating V> TX_FN Mask<V> signbit(V x) { return to_bits(x) < 0; }
template <Floating V> TX_FN Mask<V> isnan(V x) { return x != x; }
template <Floating V> TX_FN Mask<V> isinf(V x) { return abs(x) == infinity<V>(); }
template <Floating V> TX_FN Mask<V> isfinite(V x) { return abs(x) < infinity<V>(); }

// One instruction each; they give b if either is NaN.
template <class V> TX_FN V max(V a, V b) { return a > b ? a : b; }
template <class V> TX_FN V min(V a, V b) { return a < b ? a : b; }

// These propagate NaN.
template <class V> TX_FN V maximum(V a, V b) {
  if constexpr (requires { at_least(a, b); } && Floating<V>)
    return select(b != b, b, at_least(a, b));
  else return select(b != b, b, max(b, a));
}

template <class V> TX_FN V minimum(V a, V b) {
  if constexpr (requires { at_most(a, b); } && Floating<V>) return select(b != b, b, at_most(a, b));
  else return select(b != b, b, min(b, a));
}

TX_END
