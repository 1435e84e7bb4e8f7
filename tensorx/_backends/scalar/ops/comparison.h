// Comparisons, tests of a value, and choices made by them.
#pragma once

#include "../functor.h"

TX_BEGIN

inline constexpr unsigned kEquatable = kBool | kNumbers | kHalves | kSignless | kPredicate;
inline constexpr unsigned kOrdered = kReals | kHalves | kPredicate;

TX_BINARY(equal, kEquatable) { return a == b; }
TX_BINARY(not_equal, kEquatable) { return a != b; }
TX_BINARY(less, kOrdered) { return a < b; }
TX_BINARY(less_equal, kOrdered) { return a <= b; }
TX_BINARY(greater, kOrdered) { return a > b; }
TX_BINARY(greater_equal, kOrdered) { return a >= b; }

TX_UNARY(logical_not, kBool | kPredicate) { return x == V{}; }
TX_UNARY(isnan, kFloats | kComplexes | kPredicate) { return isnan(x); }
TX_UNARY(isinf, kFloats | kComplexes | kPredicate) { return isinf(x); }
TX_UNARY(isfinite, kFloats | kComplexes | kPredicate) { return isfinite(x); }
TX_UNARY(signbit, kFloats | kPredicate) { return signbit(x); }

TX_TERNARY(where, kBool | kNumbers | kHalves | kSignless | kBitwise | kCondition) {
  return select(a, b, c);
}

// Whether a lies within c of b. An infinity is close only to itself.
TX_TERNARY(is_within, kFloats | kPredicate) {
  return (a == b) | ((abs(a - b) <= c) & isfinite(a) & isfinite(b));
}

// What the NaN-skipping reductions see of an element.
template <class V> TX_FN V unless_nan(V x, double other) {
  if constexpr (ComplexValued<V>) return select(isnan(x), V{splat<typename V::Part>(other), {}}, x);
  else return select(isnan(x), splat<V>(other), x);
}

TX_UNARY(is_number, kFloats | kComplexes | kPredicate) { return x == x; }
TX_UNARY(nan_to_zero, kFloats | kComplexes) { return unless_nan(x, 0); }
TX_UNARY(nan_to_one, kFloats | kComplexes) { return unless_nan(x, 1); }

TX_BINARY(nan_deviation, kFloat64 | kComplex128 | kRealResult) {
  const V gap = select(isnan(a), V{}, a - b);
  if constexpr (ComplexValued<V>) return gap.re * gap.re + gap.im * gap.im;
  else return gap * gap;
}

using ComparisonOps =
    List<equal_op, not_equal_op, less_op, less_equal_op, greater_op, greater_equal_op,
         logical_not_op, isnan_op, isinf_op, isfinite_op, signbit_op, where_op, is_within_op,
         is_number_op, nan_to_zero_op, nan_to_one_op, nan_deviation_op>;

TX_END
