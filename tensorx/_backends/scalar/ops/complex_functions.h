// Division and the elementary functions of complex numbers.
#pragma once

#include "../functor.h"
#include "../math/complex_log.h"

TX_BEGIN

// The functors share their names with those for real numbers.
namespace of_complex {

TX_BINARY(divide, kComplexes) { return divide(a, b); }
TX_UNARY(reciprocal, kComplexes) { return reciprocal(x); }
TX_UNARY(abs, kComplexes | kRealResult) { return abs(x); }
TX_UNARY(sign, kComplexes) { return sign(x); }
TX_UNARY(sqrt, kComplexes) { return sqrt(x); }
TX_UNARY(rsqrt, kComplex128) { return rsqrt(x); }
TX_UNARY(exp, kComplexes) { return exp(x); }
TX_UNARY(exp2, kComplex128) { return exp2(x); }
TX_UNARY(expm1, kComplex128) { return expm1(x); }
TX_UNARY(log, kComplex128) { return log(x); }
TX_UNARY(log1p, kComplex128) { return log1p(x); }
TX_UNARY(log2, kComplex128) { return log2(x); }
TX_UNARY(log10, kComplex128) { return log10(x); }
TX_BINARY(pow, kComplex128) { return pow(a, b); }
TX_UNARY(sigmoid, kComplex128) { return sigmoid(x); }
TX_UNARY(sin, kComplex128) { return sin(x); }
TX_UNARY(cos, kComplex128) { return cos(x); }
TX_UNARY(tan, kComplex128) { return tan(x); }
TX_UNARY(sinh, kComplex128) { return sinh(x); }
TX_UNARY(cosh, kComplex128) { return cosh(x); }
TX_UNARY(tanh, kComplex128) { return tanh(x); }
TX_UNARY(asin, kComplex128) { return asin(x); }
TX_UNARY(acos, kComplex128) { return acos(x); }
TX_UNARY(atan, kComplex128) { return atan(x); }
TX_UNARY(asinh, kComplex128) { return asinh(x); }
TX_UNARY(acosh, kComplex128) { return acosh(x); }
TX_UNARY(atanh, kComplex128) { return atanh(x); }

using Ops = List<divide_op, reciprocal_op, abs_op, sign_op, sqrt_op, rsqrt_op, exp_op, exp2_op,
                 expm1_op, log_op, log1p_op, log2_op, log10_op, pow_op, sigmoid_op, sin_op, cos_op,
                 tan_op, sinh_op, cosh_op, tanh_op, asin_op, acos_op, atan_op, asinh_op, acosh_op,
                 atanh_op>;

}  // namespace of_complex

using ComplexFunctionOps = of_complex::Ops;

TX_END
