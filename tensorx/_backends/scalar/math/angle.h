// Reduction of an angle of any size by multiples of pi / 2.
#pragma once

#include "double_word.h"

TX_BEGIN

// quadrant * pi / 2 + r, where |r| is hardly above pi / 4. Only two bits of the quadrant count.
template <class V> struct Angle {
  DoubleWord<V> r;
  UBits<V> quadrant;
};

template <class V> TX_FN V moderate_angle_limit() { return constant<V>(0x1p17, 0x1p36); }

// Subtracts pi / 2 in three parts. With FMA, r has a low part only if `precise` asks for it.
template <bool precise, class V> TX_FN Angle<V> reduce_moderate_angle(V x) {
  const V shifted = mul_add(x, constant<V>(0.6366197723675814), rounder<V>());
  const V n = shifted - rounder<V>(), third = constant<V>(-0x1.ee59dap-50, -0x1.f1976b7ed8fbcp-110);
  const V first = residual(x, n, half_pi<V>().high);  // exact
  if constexpr (kHasFma && !precise) {
    return {{fma(n, -third, fma(n, -half_pi<V>().low, first)), V{}}, to_unsigned(shifted)};
  } else {
    const DoubleWord<V> second = exact_product(n, -half_pi<V>().low);
    const DoubleWord<V> sum = ordered_sum(first, second.high);
    return {ordered_sum(sum.high, mul_add(n, -third, sum.low + second.low)), to_unsigned(shifted)};
  }
}

// The binary digits of 2 / pi, from 64 places before the point.
TX_TABLE u64 kTwoOverPi[20] = {
    0x0000000000000000, 0xA2F9836E4E441529, 0xFC2757D1F534DDC0, 0xDB6295993C439041,
    0xFE5163ABDEBBC561, 0xB7246E3A424DD2E0, 0x06492EEA09D1921C, 0xFE1DEB1CB129A73E,
    0xE88235F52EBB4484, 0xE99C7026B45F7E41, 0x3991D639835339F4, 0x9C845F8BBDF9283B,
    0x1FF897FFDE05980F, 0xEF2F118B5A0A6D1F, 0x6D367ECF27CB09B7, 0x4F463F669E5FEA2D,
    0x7527BAC7EBE5F17B, 0x3D0739F78A5292EA, 0x6BFB5FB11F8D5D08, 0x56033046FC7B6BAB};

// Payne and Hanek's method, for finite x >= 1: an integer product with those 192 digits of 2 / pi
// that affect x * 2 / pi modulo 4.
template <Scalar V> TX_COLD Angle<V> reduce_huge_angle(V x) {
  const u64 bits = to_unsigned(double(x)), mantissa = (bits & ((1ull << 52) - 1)) | 1ull << 52;
  const int position = int(bits >> 52) - 1013, word = position / 64, shift = position % 64;
  const auto digits = [&](int i) TX_LAMBDA {
    return kTwoOverPi[word + i] << shift | kTwoOverPi[word + i + 1] >> 1 >> (63 - shift);
  };
  const u64 carried = multiply_high(mantissa, digits(2)), lower = mantissa * digits(1) + carried;
  const u64 upper = mantissa * digits(0) + multiply_high(mantissa, digits(1)) + (lower < carried);

  // The signed fraction of a quadrant, times 2^62, in three pieces that doubles hold exactly.
  const u64 quadrant = (upper + (1ull << 61)) >> 62;
  const double top = double(i64((upper - (quadrant << 62)) & ~0x7FFull));
  const double middle = double(i64((upper & 0x7FF) << 42 | lower >> 22)) * 0x1p-42;
  DoubleWord<double> fraction = exact_sum(top, middle);
  fraction = exact_sum(fraction.high, fraction.low + double(i64(lower & 0x3FFFFF)) * 0x1p-64);

  const DoubleWord<double> unit = half_pi<double>(), head = exact_product(fraction.high, unit.high);
  const double tail = head.low + fraction.high * unit.low + fraction.low * unit.high;
  const DoubleWord<double> r = ordered_sum(head.high * 0x1p-62, tail * 0x1p-62);
  return {{V(r.high), V(r.high - V(r.high) + r.low)}, UBits<V>(quadrant)};
}

template <Float32 V> TX_FN Angle<V> reduce_angle_in_double(V x) {
  const auto r = [](auto wide) TX_LAMBDA { return reduce_moderate_angle<false>(wide).r.high; };
  const auto quadrant = []<class W>(W wide) TX_LAMBDA {
    const UBits<W> count = reduce_moderate_angle<false>(wide).quadrant & 3;
    return bit_cast<W>(count | to_unsigned(rounder<W>())) - rounder<W>();
  };
  const V high = in_double(r, x);
  const V low = in_double([&](auto wide, auto part) TX_LAMBDA { return r(wide) - part; }, x, high);
  return {{high, low}, to_unsigned(in_double(quadrant, x) + rounder<V>())};
}

template <bool precise, class V> TX_COLD Angle<V> reduce_any_angle(V x) {
  Angle<V> angle = reduce_moderate_angle<precise>(x);
  if constexpr (Float32<V>) {
    const Mask<V> large = x > moderate_angle_limit<V>();
    const Angle<V> wide = reduce_angle_in_double(x);
    angle = {{select(large, wide.r.high, angle.r.high), select(large, wide.r.low, angle.r.low)},
             select(large, wide.quadrant, angle.quadrant)};
  }
  // An infinity has become NaN by now.
  const Mask<V> huge = (x > constant<V>(moderate_angle_limit<double>())) & (x < infinity<V>());
  if (!any(huge)) return angle;
  if constexpr (Scalar<V>) {
    return reduce_huge_angle(x);
  } else {
    for (int i = 0; i < kLanes<V>; ++i) {
      if (!huge[i]) continue;
      const Angle<Lane<V>> lane = reduce_huge_angle<Lane<V>>(x[i]);
      angle.r.high[i] = lane.r.high;
      angle.r.low[i] = lane.r.low;
      angle.quadrant[i] = lane.quadrant;
    }
    return angle;
  }
}

// For x >= 0.
template <bool precise, class V> TX_FN Angle<V> reduce_angle(V x) {
  if (any_greater(x, moderate_angle_limit<V>())) {
    // Copied by member, or GCC would pass the common case through memory as well.
    const Angle<V> angle = reduce_any_angle<precise>(x);
    return {{angle.r.high, angle.r.low}, angle.quadrant};
  }
  return reduce_moderate_angle<precise>(x);
}

TX_END
