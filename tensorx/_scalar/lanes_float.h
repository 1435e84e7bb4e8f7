// Floating-point instructions, for plain scalars.
#pragma once

#include "lanes.h"

TX_BEGIN

#if defined(__x86_64__) && !defined(__FMA__)
inline constexpr bool kHasFma = false;
#else
inline constexpr bool kHasFma = true;
#endif

#define TX_BUILTIN(name)                                      \
  TX_FN float name(float x) { return __builtin_##name##f(x); } \
  TX_FN double name(double x) { return __builtin_##name(x); }
TX_BUILTIN(sqrt)
TX_BUILTIN(floor)
TX_BUILTIN(ceil)
TX_BUILTIN(trunc)
TX_BUILTIN(rint)
#undef TX_BUILTIN

// a * b + c rounded once; slow unless kHasFma.
TX_FN float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
TX_FN double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }

TX_END
