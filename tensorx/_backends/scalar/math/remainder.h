// Exact remainders and floored quotients of floats.
#pragma once

#include "common.h"

TX_BEGIN

// The quotients that short_remainder() takes.
template <class V> TX_FN V short_quotient_limit() {
  return kHasFma ? constant<V>(0x1p23, 0x1p52) : constant<V>(0x1p11, 0x1p25);
}

// a mod b for a, b >= 0.
template <class V> TX_FN V short_remainder(V a, V b) {
  const V quotient = trunc(a / b);  // right, or one too large
  V rest;
  if constexpr (kHasFma) {
    rest = fma(-quotient, b, a);
  } else {
    const V high = bit_cast<V>(to_bits(b) & -(Float32<V> ? 1 << 12 : 1 << 27));
    rest = a - quotient * high - quotient * (b - high);
  }
  return select(quotient == V{}, a, select(rest < V{}, rest + b, rest));
}

// Long division in digits of short_quotient_limit(): at most 84 of them.
template <class V> TX_COLD V long_remainder(V a, V b) {
  const V radix = short_quotient_limit<V>();
  const Mask<V> defined = (a < infinity<V>()) & (b > V{});
  V divisor = b;
  while (true) {
    const Mask<V> fits = defined & (divisor * radix <= a);
    if (!any(fits)) break;
    divisor = select(fits, divisor * radix, divisor);
  }
  while (any_greater(divisor, b)) {
    a = short_remainder(a, divisor);
    divisor = max(divisor / radix, b);
  }
  return short_remainder(a, b);
}

// |a| mod |b|; NaN if a is infinite or b is zero.
template <class V> TX_FN V remainder_of_magnitudes(V a, V b) {
  a = abs(a);
  b = abs(b);
  if (any_greater(a / b, short_quotient_limit<V>())) return long_remainder(a, b);
  return short_remainder(a, b);
}

// Whether the floored quotient is one below the truncated one.
template <class V> TX_FN Mask<V> floors_away_from_zero(V a, V b, V rest) {
  return (rest != V{}) & ((to_bits(a) ^ to_bits(b)) < 0);
}

// Has the sign of b, as in Python.
template <Floating V> TX_FN V floored_remainder(V a, V b) {
  const V rest = remainder_of_magnitudes(a, b);
  return copysign(select(floors_away_from_zero(a, b, rest), abs(b) - rest, rest), b);
}

// The quotient that goes with floored_remainder(); plain a / b if b is zero or either is infinite.
template <Floating V> TX_FN V floored_quotient(V a, V b) {
  const V one = constant<V>(1), rest = remainder_of_magnitudes(a, b);
  const V plain = flip_sign(abs(a) / abs(b), to_bits(a) ^ to_bits(b));
  V nearly = (a - copysign(rest, a)) / b;
  nearly = select(floors_away_from_zero(a, b, rest), nearly - one, nearly);
  const V below = floor(nearly);
  const V quotient = select(nearly - below > constant<V>(0.5), below + one, below);
  return select(isnan(rest) | isinf(b), plain, copysign(quotient, plain));
}

TX_END
