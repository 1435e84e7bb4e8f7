// 16-bit floats to and from float32, on bits held in 32-bit lanes. Rounding is to nearest even.
#pragma once

#include "dtypes.h"

TX_BEGIN

template <class U> TX_FN Like<U, float> decode(BFloat16, U bits) {
  return bit_cast<Like<U, float>>(bits << 16);
}

template <Float32 V> TX_FN UBits<V> encode(BFloat16, V x) {
  const UBits<V> bits = to_unsigned(x);
  return select(isnan(x), bits | 0x400000, bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

template <class U> TX_FN Like<U, float> decode(Half, U bits) {
  using V = Like<U, float>;
  const U shifted = (bits & 0x7FFF) << 13;
  const U subnormal = to_unsigned(bit_cast<V>(shifted + 0x38800000) - 0x1p-14f);
  const U finite = select(shifted < 0x00800000, subnormal, shifted + 0x38000000);
  const U magnitude = select(shifted < 0x0F800000, finite, shifted | 0x7F800000);
  return bit_cast<V>(magnitude | (bits & 0x8000) << 16);
}

template <Float32 V> TX_FN UBits<V> encode(Half, V x) {
  using U = UBits<V>;
  const V size = min(splat<V>(65536.0f), abs(x));
  const U bits = to_unsigned(size);
  // Adding 0.5 leaves exactly the bits of a float16 subnormal, rounded.
  const U subnormal = to_unsigned(size + 0.5f) - 0x3F000000;
  const U normal = (bits - 0x38000000 + 0xFFF + (bits >> 13 & 1)) >> 13;
  const U magnitude = select(size < 0x1p-14f, subnormal, normal);
  return select(isnan(x), splat<U>(0x7E00), magnitude) | (to_unsigned(x) >> 16 & 0x8000);
}

TX_END
