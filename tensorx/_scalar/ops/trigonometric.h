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

using TrigonometricOps = List<sin_op, cos_op, tan_op, asin_op, acos_op, atan_op, atan2_op>;

TX_END
