// Vector overloads of _scalar/lanes_float.h, at the native width. Included by simd.h.
#pragma once

#include "../../_scalar/lanes_float.h"

TX_BEGIN

#if defined(__x86_64__)

#if defined(__AVX512F__)
#define TX_ROUND(suffix, x, mode) _mm512_roundscale_##suffix(x, mode | _MM_FROUND_NO_EXC)
#else
#define TX_ROUND(suffix, x, mode) TX_MM(round_##suffix)(x, mode | _MM_FROUND_NO_EXC)
#endif

#if defined(__FMA__)
#define TX_FMA(suffix, a, b, c) TX_MM(fmadd_##suffix)(a, b, c)
#else
#define TX_FMA(suffix, a, b, c) per_lane([](auto... x) { return fma(x...); }, a, b, c)
#endif

#define TX_INSTRUCTIONS(V, suffix)                                             \
  TX_FN V sqrt(V x) { return TX_MM(sqrt_##suffix)(x); }                        \
  TX_FN V floor(V x) { return TX_ROUND(suffix, x, _MM_FROUND_TO_NEG_INF); }    \
  TX_FN V ceil(V x) { return TX_ROUND(suffix, x, _MM_FROUND_TO_POS_INF); }     \
  TX_FN V trunc(V x) { return TX_ROUND(suffix, x, _MM_FROUND_TO_ZERO); }       \
  TX_FN V rint(V x) { return TX_ROUND(suffix, x, _MM_FROUND_TO_NEAREST_INT); } \
  TX_FN V fma(V a, V b, V c) { return TX_FMA(suffix, a, b, c); }
TX_INSTRUCTIONS(Vec<float>, ps)
TX_INSTRUCTIONS(Vec<double>, pd)
#undef TX_FMA
#undef TX_ROUND

#else

#define TX_INSTRUCTIONS(V, suffix)                    \
  TX_FN V sqrt(V x) { return vsqrtq_##suffix(x); }    \
  TX_FN V floor(V x) { return vrndmq_##suffix(x); }   \
  TX_FN V ceil(V x) { return vrndpq_##suffix(x); }    \
  TX_FN V trunc(V x) { return vrndq_##suffix(x); }    \
  TX_FN V rint(V x) { return vrndnq_##suffix(x); }    \
  TX_FN V fma(V a, V b, V c) { return vfmaq_##suffix(c, a, b); }
TX_INSTRUCTIONS(Vec<float>, f32)
TX_INSTRUCTIONS(Vec<double>, f64)

#endif
#undef TX_INSTRUCTIONS

TX_END
