// Logarithms.
#pragma once

#include "exp.h"

TX_BEGIN

// A natural logarithm written as exponent * ln 2 + head + tail, of which only the tail is inexact.
template <class V> struct LogTerms { V exponent, head, tail; };

// (log(1 + f) - f) / f^2 for 1 + f between sqrt(1/2) and sqrt(2).
template <Float32 V> TX_FN V log_series(V f) {
  return horner(f, -0.4999999, 0.33333948, -0.25001782, 0.19962151, -0.16570109, 0.14916925,
                -0.1430936, 0.087394305);
}

template <class V> TX_FN LogTerms<V> log_terms(Decomposed<V> x) {
  const V f = x.mantissa - constant<V>(1);
  if constexpr (Float32<V>) {
    return {x.exponent, f, f * f * log_series(f)};
  } else {
    // log(1 + f) = 2 atanh(s) and 2 s = f - s f. This is (2 atanh(s) - 2 s) / s^3 for |s| < 0.172.
    const V s = f / (x.mantissa + constant<V>(1)), z = s * s;
    const V series = horner_by_pairs(z, 0.6666666666666734, 0.39999999999416547, 0.2857142874206443,
                                     0.22222198600075035, 0.18183563165808436, 0.1531407553611856,
                                     0.14795737844580856);
    return {x.exponent, f, s * mul_add(z, series, -f)};
  }
}

// For a positive normal high part.
template <class V> TX_FN LogTerms<V> log_terms(DoubleWord<V> x) {
  LogTerms<V> terms = log_terms(decompose_normal(x.high));
  terms.tail += x.low / x.high;
  return terms;
}

template <class V> TX_FN DoubleWord<V> head_and_tail(LogTerms<V> terms) {
  const DoubleWord<V> ln2 = split_ln2<V>();
  return {mul_add(terms.exponent, ln2.high, terms.head),
          mul_add(terms.exponent, ln2.low, terms.tail)};
}

// Precise enough for powers of the base to give integers. The factors are the logarithms of 2,
// with a short high part, and of e.
template <class V> TX_FN V change_base(LogTerms<V> terms, DoubleWord<V> of_2, DoubleWord<V> of_e) {
  const DoubleWord<V> head = exact_product(terms.head, of_e.high);
  const DoubleWord<V> sum = ordered_sum(terms.exponent * of_2.high, head.high);
  const V small = mul_add(terms.exponent, of_2.low, mul_add(terms.head, of_e.low, head.low));
  return sum.high + mul_add(terms.tail, of_e.high, small + sum.low);
}

enum class LogBase { kE, kTwo, kTen };

template <LogBase base, class V> TX_FN V log_in_base(LogTerms<V> terms) {
  if constexpr (base == LogBase::kE) {
    return rounded(head_and_tail(terms));
  } else if constexpr (base == LogBase::kTwo) {
    return change_base(terms, {constant<V>(1), V{}},
                       {constant<V>(kLog2E), constant<V>(0x1.4ae0cp-26, 0x1.777d0ffda0d24p-56)});
  } else {
    const DoubleWord<V> of_2{constant<V>(0x1.344p-2, 0x1.34413509f8p-2),
                             constant<V>(0x1.3509f8p-18, -0x1.80433b83b532ap-44)};
    const DoubleWord<V> of_e{constant<V>(kLog10E),
                             constant<V>(-0x1.5b235ep-27, 0x1.95355baaafad3p-57)};
    return change_base(terms, of_2, of_e);
  }
}

template <LogBase base, class V> TX_FN V log_in_base(Decomposed<V> x) {
  if constexpr (base == LogBase::kE && Float32<V> && kHasFma) {
    // ln 2 is so close to a float that one fused product will do.
    const V f = x.mantissa - constant<V>(1);
    return fma(x.exponent, constant<V>(kLn2), fma(f * log_series(f), f, f));
  } else {
    return log_in_base<base>(log_terms(x));
  }
}

// The logarithm of x, given its value where x is positive and finite.
template <class V> TX_FN V with_log_limits(V x, V ordinary) {
  const V otherwise = select(x == V{}, -infinity<V>(), not_a_number<V>());
  return select(x > V{}, select(x == infinity<V>(), x, ordinary), otherwise);
}

template <LogBase base, class V> TX_COLD V logarithm_of_any(V x) {
  return with_log_limits(x, log_in_base<base>(decompose(x)));
}

template <LogBase base, class V> TX_FN V logarithm(V x) {
  if (any_not_positive_normal(x)) return logarithm_of_any<base>(x);
  return log_in_base<base>(decompose_normal(x));
}

template <Floating V> TX_FN V log(V x) { return logarithm<LogBase::kE>(x); }
template <Floating V> TX_FN V log2(V x) { return logarithm<LogBase::kTwo>(x); }
template <Floating V> TX_FN V log10(V x) { return logarithm<LogBase::kTen>(x); }

template <Floating V> TX_FN V log1p(V x) {
  const DoubleWord<V> sum = ordered_sum(constant<V>(1), x);
  const V result = copysign(log_in_base<LogBase::kE>(log_terms(sum)), x);
  return any_not_positive_normal(sum.high) ? with_log_limits(sum.high, result) : result;
}

// larger + log(1 + exp(smaller - larger)), carrying the rounding error of each step.
template <Float64 V> TX_FN V logaddexp(V a, V b) {
  const V larger = maximum(a, b);
  DoubleWord<V> gap = exact_sum(minimum(a, b), -larger);
  const Mask<V> near = gap.high > -exp_limit<V>();
  gap = {select(near, gap.high, -exp_limit<V>()), select(near, gap.low, V{})};

  const ExpArgument<V> argument = reduce_by_ln2(gap);
  const DoubleWord<V> ratio = precise_exp_near_zero(argument);
  const DoubleWord<V> sum = ordered_sum(constant<V>(1), times_power_of_two(ratio.high, argument.n));
  const V lost = ratio.low * power_of_two(at_least(argument.n, constant<V>(-60)));
  const V low = sum.low + select(argument.n > constant<V>(-60), lost, V{});

  const DoubleWord<V> excess = head_and_tail(log_terms(DoubleWord<V>{sum.high, low}));
  const DoubleWord<V> total = exact_sum(larger, excess.high);
  return select(isfinite(larger), total.high + (total.low + excess.low), larger);
}

// The two terms cancel where the result is near zero; double precision hides nearly all of that.
template <Float32 V> TX_FN V logaddexp(V a, V b) {
  return in_double([](auto x, auto y) TX_LAMBDA { return logaddexp(x, y); }, a, b);
}

TX_END
