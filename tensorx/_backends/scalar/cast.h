// What `astype` does to one element. Written without branches, so that compilers vectorise it.
#pragma once

#include "half.h"

TX_BEGIN

// A float32 that rounds to 16 bits just as x itself would: an inexact one gets an odd last bit.
template <class From> TX_FN float round_to_odd(From x) {
  if constexpr (Float32<From> || sizeof(From) <= 2) {
    return float(x);
  } else if constexpr (Float64<From>) {
    const float nearest = float(x);
    const double size = abs(double(nearest)), exact = abs(x);
    return bit_cast<float>((to_bits(nearest) - (size > exact)) | (size != exact));
  } else if constexpr (sizeof(From) == 4) {
    return round_to_odd(double(x));
  } else {
    const From sticky = (x | ((x & 0x7FF) + 0x7FF)) & ~From(0x7FF);
    return round_to_odd(double(u64(abs(x)) >> 53 ? sticky : x));
  }
}

// Truncates and saturates; NaN gives 0.
template <class To, class From> TX_FN To saturate(From x) {
  const From low = From(lowest<To>()), above = 2 * From(highest<To>() / 2 + 1);
  if constexpr (sizeof(To) < 4) {
    return To(i32(min(max(x == x ? x : 0, low), above - 1)));
  } else {
    const To inside = To(x < above ? max(x, low) : 0);
    return x >= above ? highest<To>() : inside;
  }
}

template <class To, class From> TX_FN To cast(From x) {
  if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (kSame<From, Bool>) {
    return cast<To>(u8(x.byte != 0));
  } else if constexpr (HalfWidth<From>) {
    return cast<To>(decode(From{}, u32(x.bits)));
  } else if constexpr (kSame<To, Bool>) {
    return {u8(x != From{})};
  } else if constexpr (ComplexValued<To>) {
    using Part = typename To::Part;
    if constexpr (ComplexValued<From>) return {Part(x.re), Part(x.im)};
    else return {Part(x), 0};
  } else if constexpr (HalfWidth<To>) {
    return {u16(encode(To{}, round_to_odd(x)))};
  } else if constexpr (Floating<From> && Integer<To>) {
    return saturate<To>(x);
  } else {
    return To(x);
  }
}

template <class To, class From>
inline constexpr bool kCastable = !ComplexValued<From> || ComplexValued<To> || kSame<To, Bool>;

TX_END
