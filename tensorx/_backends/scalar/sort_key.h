// The order of sorts and searches, as signed integers no wider than the elements.
#pragma once

#include "dtypes.h"

TX_BEGIN

template <class T> concept RealFloat = Floating<T> || HalfWidth<T>;

template <class T> using RawBits = Signed<sizeof(T)>;
template <class T> using KeyOf = Choose<sizeof(T) == 8, i64, i32>;

template <class T> inline constexpr KeyOf<T> kSignBits = KeyOf<T>(~0ull << (8 * sizeof(T) - 1));

// One more than the bits of infinity.
template <RealFloat T> inline constexpr KeyOf<T> kNanKey =
    1 + KeyOf<T>(kSame<T, Half> ? 0x7C00 : kSame<T, BFloat16> ? 0x7F80
                 : kSame<T, float> ? 0x7F800000 : 0x7FF0000000000000);

// `bits` are those of a T, sign-extended. Both zeros get one key, and all NaNs the greatest.
template <class T, class V> TX_FN V sort_key(V bits) {
  if constexpr (kSame<T, Bool>) {
    return select(bits != 0, splat<V>(1), V{});
  } else if constexpr (RealFloat<T>) {
    const V size = bits & ~kSignBits<T>, nan = splat<V>(kNanKey<T>);
    return select(size < nan, select(bits < 0, -size, size), nan);
  } else {
    return SignedInteger<T> ? bits : bits ^ kSignBits<T>;
  }
}

// The inverse, but for the sign of a zero and the bits of a NaN.
template <class T, class V> TX_FN V bits_of_key(V key) {
  if constexpr (RealFloat<T>) return select(key < 0, -key | kSignBits<T>, key);
  else return UnsignedInteger<T> ? key ^ kSignBits<T> : key;
}

TX_END
