// exp, exp2, expm1 and the logistic function.
#pragma once

#include "double_word.h"

TX_BEGIN

// An argument written as n ln 2 + r, with n an integer and |r| <= ln(2) / 2.
template <class V> struct ExpArgument {
  V n, r;
  DoubleWord<V> precise_r;
  UBits<V> n_bits;  // n in the lowest bits
};

template <class V> TX_FN ExpArgument<V> reduce_by_ln2(V x) {
  const V shifted = mul_add(x, constant<V>(kLog2E), rounder<V>()), n = shifted - rounder<V>();
  const DoubleWord<V> ln2 = split_ln2<V>();
  const V high = mul_add(n, -ln2.high, x);
  return {n, mul_add(n, -ln2.low, high), {high, n * -ln2.low}, to_unsigned(shifted)};
}

template <class V> TX_FN ExpArgument<V> reduce_by_ln2(DoubleWord<V> x) {
  ExpArgument<V> a = reduce_by_ln2(x.high);
  a.precise_r.low += x.low;
  a.r = rounded(a.precise_r);
  return a;
}

// Beyond this, exp overflows or rounds to zero.
template <class V> TX_FN V exp_limit() { return constant<V>(110, 760); }

// (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2.
template <class V> TX_FN V exp_series(V r) {
  if constexpr (Float32<V>) {
    return horner(r, 0.49999997, 0.16666546, 0.041667435, 0.008366272, 0.0013870696);
  } else {
    return horner_by_pairs(r, 0.5000000000000006, 0.1666666666666664, 0.04166666666657571,
                           0.008333333333364595, 0.0013888888931633204, 0.00019841269762212608,
                           2.4801505284194567e-05, 2.755737547779959e-06, 2.762602624579804e-07,
                           2.5062459004497176e-08);
  }
}

template <class V> TX_FN V exp_near_zero(V r) {
  const V one = constant<V>(1);
  return mul_add(mul_add(exp_series(r), r, one), r, one);
}

// exp(r) - 1 - precise_r.high
template <class V> TX_FN V exp_tail(ExpArgument<V> a) {
  return mul_add(a.r * a.r, exp_series(a.r), a.precise_r.low);
}

// exp(r), within a third of a unit in the last place.
template <class V> TX_FN DoubleWord<V> precise_exp_near_zero(ExpArgument<V> a) {
  const DoubleWord<V> head = ordered_sum(constant<V>(1), a.precise_r.high);
  return ordered_sum(head.high, head.low + exp_tail(a));
}

template <Floating V> TX_FN V exp(V x) {
  if constexpr (!kHasScalef<V>) {
    // While the result is normal, scaling is an addition to its exponent field.
    if (all(abs(x) < constant<V>(87, 708))) {
      const ExpArgument<V> a = reduce_by_ln2(x);
      return bit_cast<V>(to_unsigned(exp_near_zero(a.r)) + (a.n_bits << kMantissaBits<V>));
    }
  }
  const ExpArgument<V> a = reduce_by_ln2(within(x, exp_limit<V>()));
  return times_power_of_two(exp_near_zero(a.r), a.n);
}

// 2^f for |f| <= 1/2, to the precision of T.
template <class T, class V> TX_FN V exp2_near_zero(V f) {
  if constexpr (Float32<T>) {
    return horner(f, 1, 0.6931472, 0.24022648, 0.055503596, 0.009618506, 0.0013391025,
                  0.00015326792);
  } else {
    const V slope = horner_by_pairs(f, 0.24022650695910108, 0.05550410866482172,
                                    0.009618129107601599, 0.0013333558146546504,
                                    0.0001540353044904553, 1.525273363370937e-05,
                                    1.3215438831028017e-06, 1.0178160173992146e-07,
                                    7.073233858214461e-09, 4.4388419447818376e-10);
    return mul_add(mul_add(slope, f, constant<V>(kLn2)), f, constant<V>(1));
  }
}

template <Floating V> TX_FN V exp2(V x) {
  x = within(x, exponent_limit<V>());
  const V n = rint(x);
  return times_power_of_two(exp2_near_zero<V>(x - n), n);
}

template <Floating V> TX_FN V expm1(V x) {
  const ExpArgument<V> a = reduce_by_ln2(at_least(at_most(x, exp_limit<V>()), constant<V>(-40)));
  // 2^n (exp(r) - 2^-n), whose leading terms cancel exactly.
  const V offset = constant<V>(1) - power_of_two(at_least(-a.n, constant<V>(-100)));
  return copysign(times_power_of_two(offset + a.precise_r.high + exp_tail(a), a.n), x);
}

// With exp(-x) = 2^n exp(r), this is 2^-n / (2^-n + exp(r)). The denominator is rounded only
// once, which 1 / (1 + exp(-x)) would do twice.
template <Floating V> TX_FN V sigmoid(V x) {
  const V one = constant<V>(1);
  const ExpArgument<V> a = reduce_by_ln2(at_most(at_least(x, -exp_limit<V>()), constant<V>(40)));
  const V power = times_power_of_two(one, a.n), r = -a.r;
  const DoubleWord<V> sum = ordered_sum(one, power);
  return power / (sum.high + mul_add(mul_add(exp_series(r), r, one), r, sum.low));
}

TX_END
