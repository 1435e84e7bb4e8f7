// The activations of networks. A `backward` is the gradient a times the slope at b.
#pragma once

#include "../functor.h"
#include "../math/activations.h"
#include "../math/log.h"

TX_BEGIN

// At x or -x, from exp(-|x|). The form s (1 - s) cancels to 0 once the sigmoid s rounds to 1.
template <Floating V> TX_FN V sigmoid_slope(V decay) {
  return decay / mul_add(decay, decay + constant<V>(2), constant<V>(1));
}

TX_BINARY(sigmoid_backward, kFloats) { return a * sigmoid_slope(exp(-abs(b))); }
TX_BINARY(tanh_backward, kFloats) {
  return a * (constant<V>(4) * sigmoid_slope(exp(constant<V>(-2) * abs(b))));
}
TX_UNARY(gelu, kFloats) { return gelu(x); }
TX_BINARY(gelu_backward, kFloats) { return a * gelu_slope(b); }
TX_UNARY(tanh_gelu, kFloats) { return tanh_gelu(x); }
TX_BINARY(tanh_gelu_backward, kFloats) { return a * tanh_gelu_slope(b); }
TX_UNARY(silu, kFloats) { return silu(x); }
TX_BINARY(silu_backward, kFloats) { return a * silu_slope(b); }
TX_BINARY(leaky_relu, kFloats) { return select(a >= V{}, a, a * b); }
TX_BINARY(elu, kFloats) { return select(a > V{}, a, expm1(at_most(a, V{})) * b); }

// b is the sharpness, and beyond c the function is taken as linear.
TX_TERNARY(softplus, kFloats) {
  const V y = a * b;
  return select(y > c, a, (at_least(y, V{}) + log1p(exp(-abs(y)))) / b);
}

using ActivationOps = List<gelu_op, gelu_backward_op, tanh_gelu_op, tanh_gelu_backward_op, silu_op,
                           silu_backward_op, leaky_relu_op, elu_op, softplus_op,
                           sigmoid_backward_op, tanh_backward_op>;

TX_END
