// The logarithm of the gamma function, and its derivatives.
//
// Tables serve from 1/2 to 7.5 and asymptotic series beyond. Within 1/2 of 0 one step of the
// recurrence leads into the table, and below that the reflection formula applies.
#pragma once

#include "fits/gamma.h"
#include "fits/gamma_slope.h"
#include "log.h"
#include "piecewise.h"

TX_BEGIN

inline constexpr double kStirlingStart = 7.5;

// sin(pi r) / pi for |r| <= 1/2.
template <class V> TX_FN V sine_over_pi(V r) { return mul_add(r * (r * r), sinc_series(r * r), r); }

// For finite x >= -1/2 other than 0.
template <bool normal, class V> TX_FN V unreflected_gammaln(V x) {
  const V one = constant<V>(1), half = constant<V>(0.5);
  const Mask<V> small = x < half, large = x >= constant<V>(kStirlingStart);
  const V t = select(small, x, x - one);
  const V zeros = kHasFma ? mul_add(t, t, -t) : select(t < half, t * t - t, t * (t - one));
  V result = times(piecewise<0>(kGammalnFloats, kGammalnDoubles, select(small, x + one, x)), zeros);
  if (!any(small | large)) return result;

  const LogTerms<V> terms = log_terms(normal ? decompose_normal(x) : decompose(abs(x)));
  const DoubleWord<V> ln2 = split_ln2<V>();
  const V fine = terms.head + mul_add(terms.exponent, ln2.low, terms.tail);
  result = select(small, mul_add(terms.exponent, -ln2.high, result - fine), result);
  if (!any(large)) return result;

  const V slope = mul_add(terms.exponent, ln2.high, -one) + fine, r = one / x;
  const V rest = mul_add(r, stirling_series(r * r), constant<V>(0.9189385332046728 - 0.5));
  return select(large, mul_add(x, slope, mul_add(slope, -half, rest)), result);
}

template <class V> TX_COLD V gammaln_of_any(V x) {
  const Mask<V> reflected = x < constant<V>(-0.5);
  const V r = x - rint(x), direct = unreflected_gammaln<false>(select(reflected, -x, x));
  const V mirrored = -(log(select(reflected, abs(x * sine_over_pi(r)), constant<V>(1))) + direct);
  const V result = select(reflected, mirrored, direct);
  return select(isfinite(x), select((x <= V{}) & (r == V{}), infinity<V>(), result), x);
}

template <Floating V> TX_FN V gammaln(V x) {
  return any_not_positive_normal(x) ? gammaln_of_any(x) : unreflected_gammaln<true>(x);
}

template <Floating V> TX_FN V digamma(V x) {
  const V one = constant<V>(1), half = constant<V>(0.5);
  const Mask<V> reflected = x < -half, small = abs(x) <= half;
  const V y = select(reflected, one - x, select(small, x + one, x));
  const DoubleWord<V> zero = precise_constant<V>(1.4616321449683622, 9.549995429965697e-17);
  const V from_zero = select(small, x - (zero.high - one), y - zero.high) - zero.low;
  V result = times(piecewise<0>(kDigammaFloats, kDigammaDoubles, y), from_zero);
  const Mask<V> large = y >= constant<V>(kStirlingStart);
  if (any(small | large)) {
    const V r = one / select(small, x, y);
    result = select(small, result - r, result);
    if (any(large))
      result = select(large, mul_add(-r, mul_add(r, digamma_series(r * r), half), log(y)), result);
  }
  if (!any(reflected)) return result;
  const V r = x - rint(x), cosine = sine_over_pi(half - abs(r)) * constant<V>(3.141592653589793);
  const V mirrored = select(r == V{}, not_a_number<V>(), result - cosine / sine_over_pi(r));
  return select(reflected, mirrored, result);
}

template <Floating V> TX_FN V trigamma(V x) {
  const V one = constant<V>(1), half = constant<V>(0.5);
  const Mask<V> reflected = x < -half, small = abs(x) <= half;
  const V y = select(reflected, one - x, select(small, x + one, x)), r = one / y;
  const V far = mul_add(r, mul_add(r, trigamma_series(r * r), half), one);
  const V near = rounded(piecewise<0>(kTrigammaFloats, kTrigammaDoubles, y));
  const V result = select(y >= constant<V>(kStirlingStart), far, near) * r;
  if (!any(reflected | small)) return result;
  const V pole = one / select(small, x, sine_over_pi(x - rint(x)));
  return select(reflected | small, mul_add(pole, pole, select(small, result, -result)), result);
}

// n! times the sum of (x + k)^-(n + 1) over k >= 0, for x >= 0, by Euler and Maclaurin's formula.
template <Float64 V> TX_COLD V hurwitz_sum(V x, V n) {
  const V one = constant<V>(1);
  const auto term = [&](V r) TX_LAMBDA {  // n! r^n
    V product = one;
    for (V k = one; any(k <= n); k += one) product = select(k <= n, product * (k * r), product);
    return product;
  };
  const V start = n + constant<V>(14);
  V sum{};
  for (x = at_least(x, V{}); any(x < start); x = select(x < start, x + one, x))
    sum += select(x < start, term(one / x) / x, V{});
  // The Bernoulli numbers B(2 k) / (2 k)!, from k = 7 down.
  constexpr double factors[] = {1 / 74724249600.0, -691 / 1307674368000.0, 1 / 47900160.0,
                                -1 / 1209600.0,    1 / 30240.0,            -1 / 720.0, 1 / 12.0};
  const V r = one / x;
  V series{};
  for (int i = 0; i < 7; ++i) {
    const V rising = n + constant<V>(14 - 2 * i);
    series = mul_add(series, rising * (rising + one) * r * r, constant<V>(factors[i]));
  }
  return sum + term(r) * (one / n + r * (constant<V>(0.5) + (n + one) * r * series));
}

// The derivative of digamma of an order n >= 1.
template <Float64 V> TX_FN V polygamma(V x, V n) {
  const V one = constant<V>(1), halved = n * constant<V>(0.5);
  const V sign = select(halved == floor(halved), -one, one);
  const Mask<V> negative = x < V{};
  const V direct = sign * hurwitz_sum(select(negative, one - x, abs(x)), n);
  if (!any(negative)) return direct;
  // The terms on each side of the nearest poles, less those that lie before x.
  const V poles = sign * hurwitz_sum(x - floor(x), n) + hurwitz_sum(ceil(x) - x, n);
  return select(negative, poles - sign * direct, direct);
}

// The derivative by a of b = log(x), for a gamma variable x of the shape a and a fixed quantile.
// With F the distribution function and f the density, that is -(dF/da) / (x f).
template <Float64 V> TX_FN V log_gamma_slope(V a, V b) {
  const V one = constant<V>(1);
  const Mask<V> large = a >= constant<V>(32);
  b = at_least(b, constant<V>(-1e300));
  V result{};
  if (any(large)) result = gamma_slope_expansion(b - log(a), one / a) / a;
  if (all(large)) return result;

  const V x = exp(b), excess = digamma(a + one) - b;
  const Mask<V> low = (x < a + constant<V>(3)) & !large, high = !(low | large);
  // The series of F, whose term k has the factor digamma(a + 1 + k) - b. Under 90 terms matter.
  V sum = excess, factor = excess, term = select(low, one, V{});
  for (int k = 1; k < 128 && any(term > V{}); ++k) {
    const V r = one / (a + constant<V>(k));
    term = select(term > constant<V>(0x1p-56), term * (x * r), V{});
    factor += r;
    sum = mul_add(term, factor, sum);
  }
  result = select(low, sum / a, result);
  if (any(high)) {
    // Legendre's continued fraction for (1 - F) / (x f), with its derivative.
    V tail{}, tail_slope{};
    for (int k = 32; k > 0; --k) {
      const V r = one / (x - a + constant<V>(2 * k + 1) - tail);
      tail = constant<V>(k) * (constant<V>(k) - a) * r;
      tail_slope = mul_add(tail, one + tail_slope, constant<V>(-k)) * r;
    }
    const V ratio = one / (x - a + one - tail);
    result = select(high, ratio * mul_add(one + tail_slope, ratio, one / a - excess), result);
  }
  // Finite, so that its product with an x that has underflowed is 0.
  return at_most(result, constant<V>(1.7976931348623157e308));
}

TX_END
