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

// log(x) with a relative error near 2^-63. That of the mantissa is 2 atanh(s) for |s| < 0.172,
// which is 2 s + 2 s^3 / 3 + s^5 series(s^2).
template <Float64 V> TX_FN DoubleWord<V> precise_log(Decomposed<V> x) {
  const V one = constant<V>(1), f = x.mantissa - one, inverse = one / (x.mantissa + one);
  const V s = f * inverse, twice = s + s, s_low = residual(f - twice, s, f) * inverse;
  const DoubleWord<V> square = exact_product(s, s), cube = exact_product(square.high, s);
  const V z = square.high;
  const V series = horner_by_pairs(z, 0.40000000000002256, 0.2857142857009957, 0.22222222519926785,
                                   0.1818178436658583, 0.15386757362635692, 0.13256816892433101,
                                   0.13196337587963783);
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

// Floats use a table while |y| is small, and double precision otherwise.

// Reciprocals of points near the middle of sixteen slices of [0.703125, 1.40625), picked so that
// their logarithms are within 2^-31 of multiples of 2^-16 and add to an exponent exactly.
TX_TABLE float kSliceReciprocal[16] = {
    1.3900858, 1.3306862, 1.277873, 1.2302879, 1.1853269, 1.142456, 1.1065997, 1.0673774, 1.0318674,
    1, 0.93883973, 0.8894551, 0.8414747, 0.7999482, 0.7621539, 0.7271367};
TX_TABLE float kSliceLog2[16] = {
    -0.47517395, -0.4121704, -0.3537445, -0.29899597, -0.24528503, -0.19213867, -0.14613342,
    -0.094070435, -0.04525757, 0, 0.091049194, 0.16900635, 0.24900818, 0.32202148, 0.3918457,
    0.45970154};

// The table's error grows with |y|.
inline constexpr double kTableExponentLimit = 8;

// For positive normal x; needs FMA. `precise` needs a short y, and gives exact results exactly.
template <bool precise, Float32 V> TX_FN V pow_by_table(V x, V y) {
  const Bits<V> offset = to_bits(x) - 0x3F340000, slice = offset >> 19;
  const V mantissa = bit_cast<V>(to_bits(x) - (offset & -0x800000));
  const V r = fma(mantissa, lookup(kSliceReciprocal, slice), constant<V>(-1));
  const V high = convert<float>(offset >> 23) + lookup(kSliceLog2, slice);
  // log2(1 + r) for |r| < 0.033.
  const V low = r * horner(r, 1.4426949, -0.7213475, 0.48134542, -0.36088067);
  const V n = fma(y, high + low, rounder<V>()) - rounder<V>();
  const V head = fma(y, high, -n), f = fma(y, low, head);
  V fraction;
  if constexpr (precise) {
    const V ln2 = constant<V>(kLn2);
    const DoubleWord<V> natural = exact_product(f, ln2);
    const V lost = fma(fma(y, low, head - f), ln2, natural.low);
    const ExpArgument<V> argument{n, natural.high, {natural.high, lost}, {}};
    fraction = precise_exp_near_zero(argument).high;
  } else {
    fraction = exp2_near_zero<V>(f);
  }
  return times_power_of_two(fraction, kHasScalef<V> ? n : within(n, exponent_limit<V>()));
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

// Whether y has at most five significant bits. Exact powers of floats need that, unless x is a
// power of two.
template <class V> TX_FN Mask<V> is_short(V y) {
  return (to_bits(y) & ((Lane<Bits<V>>(1) << (kMantissaBits<V> - 4)) - 1)) == 0;
}

// |x|^y where x is finite and not zero.
template <Float64 V> TX_FN V pow_magnitude(V x, V y) {
  return pow_of_positive(decompose(abs(x)), within(y, constant<V>(kSaturatingExponent)));
}

template <Float32 V> TX_FN V pow_magnitude(V x, V y) {
  const V a = abs(x);
  V result{};
  Mask<V> by_table{};
  if constexpr (kHasFma) {
    const Mask<V> subnormal = (a < smallest_normal<V>()) & (a != V{});
    by_table = (abs(y) < constant<V>(kTableExponentLimit)) & !subnormal;
    if (any(by_table & is_short(y))) result = pow_by_table<true>(a, y);
    if (any(by_table & !is_short(y)))
      result = select(is_short(y), result, pow_by_table<false>(a, y));
    if (all(by_table)) return result;
  }
  return select(by_table, result, pow_in_double(a, within(y, constant<V>(0x1p40))));
}

// x^0.5, which unlike sqrt is positive at -0 and -infinity.
template <class V> TX_FN V half_power(V x) {
  return select(x == -infinity<V>(), infinity<V>(), sqrt(x + V{}));
}

// The commonest exponents have formulas of their own. Every lane that has one must use it.
template <class V> TX_FN Mask<V> has_own_formula(V y) {
  return (y == constant<V>(0.5)) | (y == constant<V>(1)) | (y == constant<V>(2)) |
         (y == constant<V>(3));
}

template <class V> TX_COLD V pow_of_any(V x, V y) {
  V result = pow_magnitude(x, y);
  if (any_not_positive_normal(x) || any(isnan(y))) result = with_pow_limits(x, y, result);
  if (!any(has_own_formula(y))) return result;
  result = select(y == constant<V>(0.5), half_power(x), result);
  result = select(y == constant<V>(1), x, result);
  result = select(y == constant<V>(2), x * x, result);
  return select(y == constant<V>(3), x * x * x, result);
}

template <Floating V> TX_FN V pow(V x, V y) {
  const auto in_range = [&]() TX_LAMBDA {
    const UBits<V> limit = to_unsigned(constant<V>(kTableExponentLimit, kSaturatingExponent));
    return !any_not_positive_normal(x) && !any_greater(to_unsigned(abs(y)), limit - 1);
  };
  if (any(is_short(y))) {
    if (all(y == constant<V>(2))) return x * x;
    if (all(y == constant<V>(3))) return x * x * x;
    if (all(y == constant<V>(0.5))) return half_power(x);
    if (any(has_own_formula(y))) return pow_of_any(x, y);
    if constexpr (Float32<V> && kHasFma)
      return in_range() && all(is_short(y)) ? pow_by_table<true>(x, y) : pow_of_any(x, y);
  }
  if constexpr (Float64<V>) {
    if (in_range()) return pow_of_positive(decompose_normal(x), y);
  } else if constexpr (kHasFma) {
    if (in_range()) return pow_by_table<false>(x, y);
  }
  return pow_of_any(x, y);
}

TX_END
