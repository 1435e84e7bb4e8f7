// Trigonometric functions of real numbers, and their inverses.
#pragma once

#include "../functor.h"
#include "../math/arc.h"
#include "../math/sine.h"

TX_BEGIN

TX_UNARY(sin, kFloats) { return sin(x); }
TX_UNARY(cos, kFloats) { return cos(x); }
TX_UNARY(tan, kFloats) { return tan(x); }
TX_UNARY(asin, kFloats) { return asin(x); }
TX_UNARY(acos, kFloats) { return acos(x); }
TX_UNARY(atan, kFloats) { return atan(x); }
TX_BINARY(atan2, kFloats) { return atan2(a, b); }

// The gradient a over 1 + b^2, in two steps where that square could overflow.
TX_BINARY(atan_backward, kFloats) {
  const V plain = a / (constant<V>(1) + b * b);
  const Mask<V> large = abs(b) > constant<V>(0x1p60);
  return any(large) ? select(large, a / b / b, plain) : plain;
}

using TrigonometricOps =
    List<sin_op, cos_op, tan_op, asin_op, acos_op, atan_op, atan2_op, atan_backward_op>;

TX_END
