// GELU and SiLU, which multiply x by a probability, and their derivatives.
#pragma once

#include "exp.h"

TX_BEGIN

// For a = |x|, the normal distribution's tail is `ratio` * exp(-a^2 / 2). Unlike 1 - erf, that
// keeps its relative accuracy.
template <class V> struct NormalTail {
  V a, ratio, mantissa, exponent;

  TX_FN explicit NormalTail(V x) : a(at_most(abs(x), constant<V>(15, 39))) {
    const V inverse = constant<V>(1) / (a + constant<V>(4)), u = (a - constant<V>(4)) * inverse;
    if constexpr (Float32<V>) {
      ratio = horner(u, 0.75528514, -0.60789657, 0.3871367, -0.1865233, 0.060406186, -0.0075254026,
                     -0.0035209728, 0.0015668817, 0.00018899652, -0.00012555839);
    } else {
      ratio = horner_by_pairs(
          u, 0.7552851304157515, -0.6078966419718917, 0.38713740074221886, -0.18652185795969417,
          0.06039657489069947, -0.007540188965593059, -0.0034796923622425332, 0.0016308184418903596,
          0.00013334425401904912, -0.0002310948183193762, -1.9078665316613576e-06,
          3.5144181157760973e-05, 7.150055959216099e-07, -5.918892731763236e-06,
          -6.25132104047868e-07, 1.0198048518135172e-06, 2.6368248576407624e-07,
          -1.5426320536771075e-07, -7.63808205349045e-08, 1.457859334703646e-08,
          1.392402399350171e-08, 7.26954547902669e-11, -9.653425420228504e-10);
    }
    ratio *= inverse;
    const ExpArgument<V> e = reduce_by_ln2(exact_product(a, a * constant<V>(-0.5)));
    mantissa = exp_near_zero(e.r), exponent = e.n;
  }

  TX_FN V times_bell(V factor) const { return times_power_of_two(factor * mantissa, exponent); }
};

template <Floating V> TX_FN V gelu(V x) {
  const NormalTail<V> tail(x);
  return at_least(x, V{}) - tail.times_bell(tail.a * tail.ratio);
}

template <Floating V> TX_FN V gelu_slope(V x) {
  const NormalTail<V> tail(x);
  const V below = tail.times_bell(mul_add(tail.a, constant<V>(-0.3989422804014327), tail.ratio));
  return select(x > V{}, constant<V>(1) - below, below);
}

// 0.5 (1 + tanh(y)) is sigmoid(2 y), and 2 y is x times this plus its multiple of x^2.
inline constexpr double kGeluLinear = 1.5957691216057308, kGeluCubic = kGeluLinear * 0.044715;

template <Floating V> TX_FN V tanh_gelu(V x) {
  x = at_least(x, constant<V>(-25));
  return x * sigmoid(x * horner(x * x, kGeluLinear, kGeluCubic));
}

// Derivatives at x and -x add up to 1, and 1 - gate cancels only at the positive one.
template <Floating V> TX_FN V tanh_gelu_slope(V x) {
  const V y = -at_most(abs(x), constant<V>(25)), one = constant<V>(1);
  const V gate = sigmoid(y * horner(y * y, kGeluLinear, kGeluCubic));
  const V below = gate * mul_add(y * (one - gate), horner(y * y, kGeluLinear, 3 * kGeluCubic), one);
  return select(x > V{}, one - below, below);
}

template <Floating V> TX_FN V silu(V x) { return at_least(x, -exp_limit<V>()) * sigmoid(x); }

template <Floating V> TX_FN V silu_slope(V x) {
  const V y = -abs(x), gate = sigmoid(y), one = constant<V>(1);
  const V below = gate * mul_add(at_least(y, -exp_limit<V>()), one - gate, one);
  return select(x > V{}, one - below, below);
}

TX_END
