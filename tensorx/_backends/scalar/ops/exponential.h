// Exponentials, logarithms and hyperbolic functions of real numbers.
#pragma once

#include "../functor.h"
#include "../math/hyperbolic.h"
#include "../math/power.h"

TX_BEGIN

TX_UNARY(exp, kFloats) { return exp(x); }
TX_UNARY(exp2, kFloats) { return exp2(x); }
TX_UNARY(expm1, kFloats) { return expm1(x); }
TX_UNARY(log, kFloats) { return log(x); }
TX_UNARY(log1p, kFloats) { return log1p(x); }
TX_UNARY(log2, kFloats) { return log2(x); }
TX_UNARY(log10, kFloats) { return log10(x); }
TX_BINARY(pow, kFloats) { return pow(a, b); }
TX_BINARY(logaddexp, kFloats) { return logaddexp(a, b); }
// A term of logsumexp, whose greatest element b may be infinite.
TX_BINARY(exp_from_max, kFloats) { return exp(select(a == b, V{}, a - b)); }
TX_UNARY(sigmoid, kFloats) { return sigmoid(x); }
TX_UNARY(sinh, kFloats) { return sinh(x); }
TX_UNARY(cosh, kFloats) { return cosh(x); }
TX_UNARY(tanh, kFloats) { return tanh(x); }
TX_UNARY(asinh, kFloats) { return asinh(x); }
TX_UNARY(acosh, kFloats) { return acosh(x); }
TX_UNARY(atanh, kFloats) { return atanh(x); }

using ExponentialOps =
    List<exp_op, exp2_op, expm1_op, log_op, log1p_op, log2_op, log10_op, pow_op, logaddexp_op,
         sigmoid_op, sinh_op, cosh_op, tanh_op, asinh_op, acosh_op, atanh_op, exp_from_max_op>;

TX_END
