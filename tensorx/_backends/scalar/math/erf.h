// The error function.
#pragma once

#include "exp.h"

TX_BEGIN

inline constexpr double kErfSpacing = 17.0 / 64;

// Entry [k][i] is the coefficient of d^k in erf(i * kErfSpacing + d) - d, for |d| up to half the
// spacing. Leaving d out of the slope keeps small results accurate.
TX_TABLE float kErfPieces[6][16] = {
    {0.0, 0.29282323, 0.54752845, 0.740237, 0.8670583, 0.93965334, 0.9757977, 0.9914503, 0.997346,
     0.9992774, 0.9998277, 0.99996406, 0.99999344, 0.999999, 0.9999999, 1},
    {0.12837917, 0.05150823, -0.14908603, -0.40203765, -0.6350971, -0.8066269, -0.9110123,
     -0.96443856, -0.98765916, -0.996281, -0.9990268, -0.9997788, -0.99995637, -0.99999255,
     -0.99999887, -0.9999999},
    {3.3152907e-07, -0.27929464, -0.45204163, -0.47650367, -0.38771427, -0.25682008, -0.14182346,
     -0.066132516, -0.026230011, -0.008899886, -0.002578477, -0.00064433855, -0.00013618589,
     -3.9031398e-05, -1.5721282e-05, -8.524754e-06},
    {-0.37614438, -0.30101064, -0.12355544, 0.05380957, 0.1529862, 0.16294219, 0.12102972,
     0.0701115, 0.03303385, 0.012931215, 0.004255756, 0.0011813085, 0.00028389893, 6.1940365e-05,
     6.599036e-06, 5.668016e-06},
    {0.00032628092, 0.13166079, 0.18231335, 0.1371624, 0.048425786, -0.02240261, -0.048932012,
     -0.042464983, -0.026065495, -0.0120247025, -0.005203531, -0.0016408829, -0.00057448103,
     0.0006570229, 0.0006391857, 0.00044805315},
    {0.11079097, 0.07403884, -0.00094759784, -0.05902842, -0.065727614, -0.037045576, -0.005244334,
     0.010897341, 0.012590368, 0.008021103, 0.003736785, 0.0015710902, 0.0003253248, -7.96235e-05,
     0.00014724827, -0.00015460119},
};

template <Float32 V> TX_FN V erf(V x) {
  const V a = at_most(abs(x), constant<V>(4));
  const V shifted = mul_add(a, constant<V>(1 / kErfSpacing), rounder<V>());
  const V d = mul_add(shifted - rounder<V>(), constant<V>(-kErfSpacing), a);
  const auto coefficient = [&](int k) TX_LAMBDA { return lookup(kErfPieces[k], to_bits(shifted)); };
  const auto step = [&](V sum, int k) TX_LAMBDA { return mul_add(sum, d, coefficient(k)); };
  const V slope = step(step(step(step(coefficient(5), 4), 3), 2), 1);
  return flip_sign(coefficient(0) + mul_add(slope, d, d), to_bits(x));
}

template <Float64 V> TX_FN V erf(V x) {
  const V one = constant<V>(1), a = at_most(abs(x), constant<V>(6)), z = a * a;
  // erf(x) / x - 1 for |x| <= 1, with its leading terms added one at a time.
  V series = horner_by_pairs(z, 0.11283791670936891, -0.026866170641937553, 0.005223977596448114,
                             -0.0008548325465520457, 0.00012055279736079811,
                             -1.4924447506861421e-05, 1.6443882552840738e-06,
                             -1.618159634120555e-07, 1.3604858306129102e-08,
                             -7.582957848707282e-10);
  series = mul_add(series, z, constant<V>(-0.37612638903183343));
  series = mul_add(series, z, constant<V>(0.12837916709551256));
  V result = mul_add(series, a, a);
  if (any_greater(a, one)) {
    // erfc(x) exp(x^2) for 1 <= x <= 6, only as accurate as its share of the result.
    const V scaled = horner_by_pairs(a - one, 0.4275835761558069, -0.27321201478384877,
                                     0.15437156136860783, -0.07922696885665836, 0.03757229508922925,
                                     -0.01666186009833137, 0.00697009530736066,
                                     -0.0027688936994676823, 0.0010498199199526056,
                                     -0.00038107568413940716, 0.00013235621623058116,
                                     -4.364164346097348e-05, 1.3400133160557696e-05,
                                     -3.7097285728809576e-06, 8.869200233395804e-07,
                                     -1.7403435654586004e-07, 2.6403768710491638e-08,
                                     -2.86423087113625e-09, 1.9571676462438073e-10,
                                     -6.284724775852668e-12);
    const ExpArgument<V> e = reduce_by_ln2(-z);
    result = select(a > one, mul_add(-scaled * power_of_two(e.n), exp_near_zero(e.r), one), result);
  }
  return flip_sign(result, to_bits(x));
}

TX_END
