// x^y for real numbers. A result that the type can hold exactly, such as 3^2 or 9^0.5, is exact.
#pragma once

#include "exp.h"

TX_BEGIN

// x^y, given |x|^y wherever x is finite and not zero and y is not NaN.
template <class V> TX_FN V with_pow_limits(V x, V y, V magnitude) {
  const V one = constant<V>(1), a = abs(x), half = y * constant<V>(0.5);
  const Mask<V> integer = trunc(y) == y, odd = integer & (trunc(half) != half);
  const Mask<V> extreme = (a == V{}) | (a == infinity<V>());
  V result = select(extreme, select((a < one) ^ (y < V{}), V{}, infinity<V>()), magnitude);
  result = select(odd, copysign(result, x), result);
  const Mask<V> undefined = isnan(x) | isnan(y) | ((x < V{}) & !(integer | extreme));
  return select((y == V{}) | (x == one), one, select(undefined, not_a_number<V>(), result));
}

// log(x) with a relative error near 2^-64, as 2 atanh(s) = 2 s + 2 s^3 / 3 + s^5 P(s^2).
template <Float64 V> TX_FN DoubleWord<V> precise_log(Decomposed<V> x) {
  const V one = constant<V>(1), f = x.mantissa - one, inverse = one / (x.mantissa + one);
  const V s = f * inverse, twice = s + s, s_low = residual(f - twice, s, f) * inverse;
  const DoubleWord<V> square = exact_product(s, s), cube = exact_product(square.high, s);
  const V z = square.high;
  // for |s| < 0.172
  const V series = horner_by_pairs(z, 0.3999999999999998, 0.2857142857144384, 0.22222222217789644,
                                   0.18181818844018735, 0.15384558425802794, 0.1333626463982434,
                                   0.11675777183948123, 0.11981787920352328);
  const DoubleWord<V> factor = ordered_sum(constant<V>(2.0 / 3), z * series);
  const DoubleWord<V> cubic = exact_product(cube.high, factor.high);

  const DoubleWord<V> ln2 = split_ln2<V>();
  const DoubleWord<V> head = ordered_sum(x.exponent * ln2.high, twice);
  const DoubleWord<V> sum = ordered_sum(head.high, cubic.high);
  V low = mul_add(cube.high, factor.low + constant<V>(0x1.5555555555555p-55), cubic.low);
  low = mul_add(mul_add(square.low, s, cube.low), factor.high, low);
  low = mul_add(s_low + s_low, mul_add(z, z + one, one), low);  // times the derivative of atanh
  return {sum.high, mul_add(x.exponent, ln2.low, low + sum.low + head.low)};
}

// Beyond this |y|, every power of a double but 1 overflows or underflows.
inline constexpr double kSaturatingExponent = 0x1p70;

template <Float64 V> TX_FN V pow_of_positive(Decomposed<V> x, V y) {
  const DoubleWord<V> logarithm = precise_log(x), product = exact_product(y, logarithm.high);
  const V low = within(mul_add(y, logarithm.low, product.low), constant<V>(0x1p-20));
  const ExpArgument<V> a = reduce_by_ln2(DoubleWord<V>{within(product.high, exp_limit<V>()), low});
  return times_power_of_two(precise_exp_near_zero(a).high, a.n);
}

template <Float64 V> TX_COLD V pow_of_any(V x, V y) {
  const V bounded = within(y, constant<V>(kSaturatingExponent));
  return with_pow_limits(x, y, pow_of_positive(decompose(abs(x)), bounded));
}

template <Float64 V> TX_FN V pow(V x, V y) {
  const UBits<V> limit = to_unsigned(constant<V>(kSaturatingExponent));
  if (any_not_positive_normal(x) || any_greater(to_unsigned(abs(y)), limit))
    return pow_of_any(x, y);
  return pow_of_positive(decompose_normal(x), y);
}

// Floats take one of three ways, chosen lane by lane: a table for most small exponents, products
// for small integers, and double precision for the rest.

// Reciprocals of points near the middle of sixteen slices of [0.703125, 1.40625), picked so that
// their logarithms are within 2^-31 of multiples of 2^-16 and add to an exponent exactly.
TX_TABLE float kSliceReciprocal[16] = {
    1.3900858, 1.3306862, 1.277873, 1.2302879, 1.1853269, 1.142456, 1.1065997, 1.0673774, 1.0318674,
    1, 0.93883973, 0.8894551, 0.8414747, 0.7999482, 0.7621539, 0.7271367};
TX_TABLE float kSliceLog2[16] = {
    -0.47517395, -0.4121704, -0.3537445, -0.29899597, -0.24528503, -0.19213867, -0.14613342,
    -0.094070435, -0.04525757, 0, 0.091049194, 0.16900635, 0.24900818, 0.32202148, 0.3918457,
    0.45970154};

// The table's error grows with y, and is too large to get exact results, which need 4 y to be an
// integer. Such a y has none of its lowest bits set.
template <Float32 V> TX_FN Mask<V> suits_table(V y) {
  return (abs(y) < constant<V>(8)) & ((to_bits(y) & 0x7FFFF) != 0);
}

// For positive normal x; needs FMA.
template <Float32 V> TX_FN V pow_by_table(V x, V y) {
  const Bits<V> offset = to_bits(x) - 0x3F340000, slice = offset >> 19;
  const V mantissa = bit_cast<V>(to_bits(x) - (offset & -0x800000));
  const V r = fma(mantissa, lookup(kSliceReciprocal, slice), constant<V>(-1));
  const V high = convert<float>(offset >> 23) + lookup(kSliceLog2, slice);
  // log2(1 + r), |r| < 0.033
  const V low = r * horner(r, 1.4426949, -0.7213475, 0.48134542, -0.36088067);
  const V n = fma(y, high + low, rounder<V>()) - rounder<V>();
  const V fraction = exp2_near_zero<V>(fma(y, low, fma(y, high, -n)));
  return times_power_of_two(fraction, kHasScalef<V> ? n : within(n, exponent_limit<V>()));
}

// For integers |y| < 16 and any x.
template <Float32 V> TX_FN V pow_by_products(V x, V y) {
  const auto products = []<class W>(W base, W exponent) TX_LAMBDA {
    const W one = constant<W>(1);
    const Bits<W> count = to_bits(abs(exponent) + rounder<W>());
    const auto factor = [&](int bit, W power) TX_LAMBDA {
      return select((count & bit) != 0, power, one);
    };
    const W second = base * base, fourth = second * second;
    const W result =
        factor(1, base) * factor(2, second) * factor(4, fourth) * factor(8, fourth * fourth);
    return any_greater(W{}, exponent) ? select(exponent < W{}, one / result, result) : result;
  };
  return in_double(products, x, y);
}

// For positive finite x and finite y.
template <Float32 V> TX_FN V pow_in_double(V x, V y) {
  const auto power = []<class W>(W base, W exponent) TX_LAMBDA {
    const Decomposed<W> parts = decompose_normal(base);
    const W s = (parts.mantissa - constant<W>(1)) / (parts.mantissa + constant<W>(1));
    // log2((1 + s) / (1 - s)) / s for |s| < 0.172.
    const W series = horner(s * s, 2.885390081790147, 0.9617966732756001, 0.577083596194983,
                            0.41167210912031454, 0.34074045935032937);
    const W product = within(exponent * mul_add(s, series, parts.exponent), constant<W>(200));
    const W n = rint(product);
    return exp2_near_zero<float>(product - n) * power_of_two(n);
  };
  return in_double(power, x, y);
}

template <Float32 V> TX_COLD V pow_of_any(V x, V y) {
  const Mask<V> by_products = (trunc(y) == y) & (abs(y) < constant<V>(16));
  if (all(by_products)) return pow_by_products(x, y);

  const V a = abs(x);
  V result{};
  Mask<V> by_table{};
  if constexpr (kHasFma) {
    by_table = suits_table(y) & !((a < smallest_normal<V>()) & (a != V{}));
    if (any(by_table)) result = pow_by_table(a, y);
  }
  if (!all(by_table | by_products))
    result = select(by_table, result, pow_in_double(a, within(y, constant<V>(0x1p40))));
  if (any_not_positive_normal(x) || any(isnan(y))) result = with_pow_limits(x, y, result);
  return any(by_products) ? select(by_products, pow_by_products(x, y), result) : result;
}

template <Float32 V> TX_FN V pow(V x, V y) {
  if constexpr (kHasFma)
    if (!any_not_positive_normal(x) && all(suits_table(y))) return pow_by_table(x, y);
  return pow_of_any(x, y);
}

TX_END
