// The element types, in the order of their codes.
#pragma once

#include "complex.h"

TX_BEGIN

struct Bool { u8 byte; };  // foreign memory may hold any non-zero byte for true
struct Half { u16 bits; };
struct BFloat16 { u16 bits; };

template <class T> concept HalfWidth = kSame<T, Half> || kSame<T, BFloat16>;

template <class T> using Computed = Choose<HalfWidth<T>, float, T>;

template <class... Items> struct List {};

using Elements = List<Bool, i8, i16, i32, i64, u8, u16, u32, u64, Half, BFloat16, float, double,
                      Complex<float>, Complex<double>>;

template <class T, class... All> constexpr int position(List<All...>) {
  int index = 0;
  (void)((kSame<T, All> || (++index, false)) || ...);
  return index;
}

template <class T> inline constexpr int kCode = position<T>(Elements{});

TX_END
