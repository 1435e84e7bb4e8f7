// Floating-point instructions, for plain scalars.
#pragma once

#include "lanes.h"

// Declares a constant table, which a device compiler must place in its own memory.
#ifdef __CUDACC_RTC__
#define TX_TABLE static __device__ const
#define TX_LIBRARY(name) ::name
#else
#define TX_TABLE alignas(64) inline constexpr
#define TX_LIBRARY(name) __builtin_##name
#endif

TX_BEGIN

#if defined(__x86_64__) && !defined(__FMA__) && !defined(__CUDACC_RTC__)
inline constexpr bool kHasFma = false;
#else
inline constexpr bool kHasFma = true;
#endif

#define TX_BUILTIN(name)                                       \
  TX_FN float name(float x) { return TX_LIBRARY(name##f)(x); } \
  TX_FN double name(double x) { return TX_LIBRARY(name)(x); }
TX_BUILTIN(sqrt)
TX_BUILTIN(floor)
TX_BUILTIN(ceil)
TX_BUILTIN(trunc)
TX_BUILTIN(rint)
#undef TX_BUILTIN

// a * b + c rounded once; slow unless kHasFma.
TX_FN float fma(float a, float b, float c) { return TX_LIBRARY(fmaf)(a, b, c); }
TX_FN double fma(double a, double b, double c) { return TX_LIBRARY(fma)(a, b, c); }

// Bounds that keep a NaN in x.
template <Scalar V> TX_FN V at_most(V x, V limit) { return limit < x ? limit : x; }
template <Scalar V> TX_FN V at_least(V x, V limit) { return limit > x ? limit : x; }

// Whether scalef(x, n), which is x * 2^n rounded once, exists for V as one instruction.
template <class V> inline constexpr bool kHasScalef = false;

// The entry that the low four bits of the index name.
TX_FN float lookup(const float (&table)[16], i32 index) { return table[index & 15]; }

TX_END
