// The functions of `tx.special`. A `backward` is the gradient a times the slope at b, and a
// `derivative` is that of the order b at a.
#pragma once

#include "../functor.h"
#include "../math/bessel.h"
#include "../math/erfc.h"
#include "../math/gamma.h"

TX_BEGIN

#define TX_WITH_BACKWARD(op, slope)            \
  TX_UNARY(op, kFloats) { return op(x); }      \
  TX_BINARY(op##_backward, kFloats) { return a * slope(b); }
TX_WITH_BACKWARD(gammaln, digamma)
TX_WITH_BACKWARD(digamma, trigamma)
TX_WITH_BACKWARD(erfc, erfc_slope)
TX_WITH_BACKWARD(erfcx, erfcx_slope)
TX_WITH_BACKWARD(erfinv, erfinv_slope)
TX_WITH_BACKWARD(ndtr, normal_density)
TX_WITH_BACKWARD(log_ndtr, log_ndtr_slope)
TX_WITH_BACKWARD(ndtri, ndtri_slope)
TX_WITH_BACKWARD(i0, i1)
TX_WITH_BACKWARD(i1, i1_slope)
#undef TX_WITH_BACKWARD

TX_UNARY(logit, kFloats) { return logit(x); }
TX_BINARY(xlogy, kFloats) { return select((a == V{}) & !isnan(b), V{}, a * log(b)); }

// Loops count up to the order, and a lane beyond a tensor's end may hold any number.
template <class V> TX_FN V as_order(V n) {
  return select((n >= constant<V>(1)) & (n <= constant<V>(256)), n, not_a_number<V>());
}

TX_BINARY(digamma_derivative, kFloat64) { return polygamma(a, as_order(b)); }
TX_BINARY(erfcx_derivative, kFloat64) { return erfcx_derivative(a, as_order(b)); }
TX_BINARY(i0_derivative, kFloat64) { return i0_derivative(a, as_order(b)); }
TX_BINARY(log_gamma_slope, kFloat64) { return log_gamma_slope(a, b); }

using SpecialFunctionOps =
    List<gammaln_op, gammaln_backward_op, digamma_op, digamma_backward_op, erfc_op,
         erfc_backward_op, erfcx_op, erfcx_backward_op, erfinv_op, erfinv_backward_op, ndtr_op,
         ndtr_backward_op, log_ndtr_op, log_ndtr_backward_op, ndtri_op, ndtri_backward_op, i0_op,
         i0_backward_op, i1_op, i1_backward_op, logit_op, xlogy_op, digamma_derivative_op,
         erfcx_derivative_op, i0_derivative_op, log_gamma_slope_op>;

TX_END
