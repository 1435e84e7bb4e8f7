// The ufuncs of NumPy that tensorx itself lacks, or defines in another way.
#pragma once

#include "../functor.h"
#include "../math/exp.h"
#include "../math/log.h"
#include "../math/remainder.h"
#include "integer.h"

TX_BEGIN

TX_BINARY(fmax, kFloats) { return select((a > b) | isnan(b), a, b); }
TX_BINARY(fmin, kFloats) { return select((a < b) | isnan(b), a, b); }

TX_BINARY(heaviside, kFloats) {
  return select(a == V{}, b, select(a > V{}, constant<V>(1), select(a < V{}, V{}, a)));
}

TX_UNARY(radians, kFloats) { return x * (constant<V>(3.141592653589793) / constant<V>(180)); }
TX_UNARY(degrees, kFloats) { return x * (constant<V>(180) / constant<V>(3.141592653589793)); }
TX_UNARY(fraction, kFloats) { return copysign(select(isinf(x), V{}, x - trunc(x)), x); }
TX_BINARY(ldexp, kFloats) { return times_any_power_of_two(a, b); }

// The exponent that frexp gives.
TX_UNARY(binary_exponent, kFloats) {
  const V one = constant<V>(1);
  const Mask<V> scalable = isfinite(x) & (x != V{});
  const Decomposed<V> parts = decompose(select(scalable, abs(x), constant<V>(0.5)));
  return select(parts.mantissa < one, parts.exponent, parts.exponent + one);
}

// Whether the result a of the operands b and c may have come from a floating-point error.
TX_TERNARY(is_unexplained, kFloats | kComplexes | kPredicate) {
  if constexpr (ComplexValued<V>) return (isnan(a) | isinf(a)) & (b == b) & (c == c);
  else return (isnan(a) & (b == b) & (c == c)) | (isinf(a) & isfinite(b) & isfinite(c));
}

TX_UNARY(bit_count, kIntegers) {
  using U = UBits<V>;
  using Word = Lane<U>;
  constexpr Word ones = Word(~Word{});
  U n = to_unsigned(abs(x));
  n = U(n - ((n >> 1) & Word(ones / 3)));
  n = U((n & Word(ones / 5)) + ((n >> 2) & Word(ones / 5)));
  n = U((n + (n >> 4)) & Word(ones / 17));
  for (int shift = 8; shift < kLaneBits<V>; shift *= 2) n = U(n + (n >> shift));
  return bit_cast<V>(U(n & Word(127)));
}

TX_BINARY(fmod, kReals) {
  if constexpr (Floating<V>) {
    return copysign(remainder_of_magnitudes(a, b), a);
  } else {
    const UBits<V> x = to_unsigned(abs(a)), y = to_unsigned(abs(b));
    const V rest = bit_cast<V>(subtract(x, multiply(floor_quotient(x, y), y)));
    if constexpr (SignedInteger<V>) return select(a < V{}, subtract(V{}, rest), rest);
    else return rest;
  }
}

// As in Python, inf // 2 is NaN and 1 // -inf is -1.
TX_BINARY(python_floor_divide, kFloats) {
  const V quotient = select(isinf(b) & (a * b < V{}), constant<V>(-1), floored_quotient(a, b));
  return select(isinf(a) & (b != V{}), not_a_number<V>(), quotient);
}

// Smith's method, whose zeros and infinities differ from those of C99.
TX_BINARY(smith_divide, kComplexes) {
  using P = typename V::Part;
  const Mask<P> flat = abs(b.re) >= abs(b.im), zero = (b.re == P{}) & (b.im == P{});
  const P large = select(flat, b.re, b.im), small = select(flat, b.im, b.re);
  const P ratio = small / large, scale = constant<P>(1) / (large + small * ratio);
  const P re = select(flat, a.re + a.im * ratio, a.re * ratio + a.im);
  const P im = select(flat, a.im - a.re * ratio, a.im * ratio - a.re);
  return select(zero, V{a.re * infinity<P>(), a.im * infinity<P>()}, V{re * scale, im * scale});
}

TX_UNARY(smith_reciprocal, kComplexes) {
  using P = typename V::Part;
  const Mask<P> flat = abs(x.re) >= abs(x.im);
  const P large = select(flat, x.re, x.im), small = select(flat, x.im, x.re);
  const P ratio = small / large, norm = large + small * ratio, one = constant<P>(1);
  return V{select(flat, one, ratio) / norm, -select(flat, ratio, one) / norm};
}

TX_BINARY(logaddexp2, kFloats) {
  const V excess = log1p(exp2(-abs(a - b))) * constant<V>(1.4426950408889634);
  return select(a == b, a + constant<V>(1), maximum(a, b) + excess);
}

template <class U> TX_FN U common_divisor(U a, U b) {
  while (b != 0) {
    const U rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

template <class V, class F> TX_FN V of_magnitudes(F f, V a, V b) {
  return bit_cast<V>(per_lane(f, to_unsigned(abs(a)), to_unsigned(abs(b))));
}

TX_BINARY(gcd, kIntegers) {
  using U = Lane<UBits<V>>;
  return of_magnitudes([](U x, U y) TX_LAMBDA { return common_divisor(x, y); }, a, b);
}

TX_BINARY(lcm, kIntegers) {
  using U = Lane<UBits<V>>;
  const auto multiple = [](U x, U y) TX_LAMBDA {
    return x == 0 ? x : multiply(U(x / common_divisor(x, y)), y);
  };
  return of_magnitudes(multiple, a, b);
}

using CheapUfuncOps = List<fmax_op, fmin_op, heaviside_op, radians_op, degrees_op, fraction_op,
                           ldexp_op, binary_exponent_op, is_unexplained_op, bit_count_op>;
using CostlyUfuncOps = List<fmod_op, python_floor_divide_op, smith_divide_op, smith_reciprocal_op,
                            logaddexp2_op, gcd_op, lcm_op>;

TX_END
