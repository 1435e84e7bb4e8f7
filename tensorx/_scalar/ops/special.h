// The error function, roots and remainders of real numbers.
#pragma once

#include "../functor.h"
#include "../math/erf.h"
#include "../math/remainder.h"
#include "../math/roots.h"

TX_BEGIN

TX_UNARY(erf, kFloats) { return erf(x); }
TX_UNARY(cbrt, kFloats) { return cbrt(x); }
TX_UNARY(rsqrt, kFloats) { return rsqrt(x); }
TX_BINARY(hypot, kFloats) { return hypot(a, b); }
TX_BINARY(remainder, kFloats) { return floored_remainder(a, b); }
TX_BINARY(floor_divide, kFloats) { return floored_quotient(a, b); }

using SpecialOps = List<erf_op, cbrt_op, rsqrt_op, hypot_op, remainder_op, floor_divide_op>;

TX_END
