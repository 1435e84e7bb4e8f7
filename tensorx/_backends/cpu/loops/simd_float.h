// Vector overloads of _backends/scalar/lanes_float.h, at the native width. Included by simd.h.
#pragma once

#include "../../scalar/lanes_float.h"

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

// GCC turns `limit < x ? limit : x` into a comparison and a blend when the limit is a constant.
#define TX_INSTRUCTIONS(V, suffix)                                             \
  TX_FN V at_most(V x, V limit) { return TX_MM(min_##suffix)(limit, x); }      \
  TX_FN V at_least(V x, V limit) { return TX_MM(max_##suffix)(limit, x); }     \
  TX_FN V sqrt(V x) { return TX_MM(sqrt_##suffix)(x); }                        \
  TX_FN V floor(V x) { return TX_ROUND(suffix, x, _MM_FROUND_TO_NEG_INF); }    \
  TX_FN V ceil(V x) { return TX_ROUND(suffix, x, _MM_FROUND_TO_POS_INF); }     \
  TX_FN V trunc(V x) { return TX_ROUND(suffix, x, _MM_FROUND_TO_ZERO); }       \
  TX_FN V rint(V x) { return TX_ROUND(suffix, x, _MM_FROUND_TO_NEAREST_INT); } \
  TX_FN V fma(V a, V b, V c) { return TX_FMA(suffix, a, b, c); }
TX_INSTRUCTIONS(Vec<float>, ps)
TX_INSTRUCTIONS(Vec<double>, pd)
#undef TX_FMA
#if defined(__AVX512F__)
TX_FN __m256d fma(__m256d a, __m256d b, __m256d c) { return _mm256_fmadd_pd(a, b, c); }
#endif
#undef TX_ROUND

#else

#define TX_INSTRUCTIONS(V, suffix)                                    \
  TX_FN V at_most(V x, V limit) { return vminq_##suffix(x, limit); }  \
  TX_FN V at_least(V x, V limit) { return vmaxq_##suffix(x, limit); } \
  TX_FN V sqrt(V x) { return vsqrtq_##suffix(x); }                    \
  TX_FN V floor(V x) { return vrndmq_##suffix(x); }                   \
  TX_FN V ceil(V x) { return vrndpq_##suffix(x); }                    \
  TX_FN V trunc(V x) { return vrndq_##suffix(x); }                    \
  TX_FN V rint(V x) { return vrndnq_##suffix(x); }                    \
  TX_FN V fma(V a, V b, V c) { return vfmaq_##suffix(c, a, b); }
TX_INSTRUCTIONS(Vec<float>, f32)
TX_INSTRUCTIONS(Vec<double>, f64)

#endif
#undef TX_INSTRUCTIONS

TX_FN Vec<float> lookup(const float (&table)[16], Vec<i32> index) {
#if defined(__AVX512F__)
  return _mm512_permutexvar_ps(bit_cast<__m512i>(index), _mm512_loadu_ps(table));
#elif defined(__AVX2__)
  const auto from = [&](const float* half) TX_LAMBDA {
    return _mm256_permutevar8x32_ps(_mm256_loadu_ps(half), bit_cast<__m256i>(index));
  };
  return _mm256_blendv_ps(from(table), from(table + 8), bit_cast<__m256>(index << 28));
#elif defined(__x86_64__)
  index &= 15;
  return Vec<float>{table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
#else
  const auto bytes = bit_cast<uint8x16_t>((index & 15) * 0x04040404 + 0x03020100);
  return bit_cast<Vec<float>>(vqtbl4q_u8(vld1q_u8_x4(reinterpret_cast<const u8*>(table)), bytes));
#endif
}

#if defined(__AVX512F__)
template <> inline constexpr bool kHasScalef<Vec<float>> = true;
template <> inline constexpr bool kHasScalef<Vec<double>> = true;
TX_FN Vec<float> scalef(Vec<float> x, Vec<float> n) { return _mm512_scalef_ps(x, n); }
TX_FN Vec<double> scalef(Vec<double> x, Vec<double> n) { return _mm512_scalef_pd(x, n); }

// any(a > b), for which GCC would move the mask to a vector and back.
#define TX_ANY_GREATER(T, R, suffix, predicate)                                   \
  TX_FN bool any_greater(Vec<T> a, Vec<T> b) {                                    \
    return _mm512_cmp_##suffix##_mask(bit_cast<R>(a), bit_cast<R>(b), predicate); \
  }
TX_ANY_GREATER(float, __m512, ps, _CMP_GT_OQ)
TX_ANY_GREATER(double, __m512d, pd, _CMP_GT_OQ)
TX_ANY_GREATER(u32, __m512i, epu32, _MM_CMPINT_NLE)
TX_ANY_GREATER(u64, __m512i, epu64, _MM_CMPINT_NLE)
#undef TX_ANY_GREATER
#endif

TX_END
