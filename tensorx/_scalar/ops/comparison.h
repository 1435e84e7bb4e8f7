// Comparisons, tests of a value, and the choice between two.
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

using ComparisonOps =
    List<equal_op, not_equal_op, less_op, less_equal_op, greater_op, greater_equal_op,
         logical_not_op, isnan_op, isinf_op, isfinite_op, signbit_op, where_op>;

TX_END
