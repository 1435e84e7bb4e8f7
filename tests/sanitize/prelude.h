// Read before each of the inner loops in a sanitized build.
#pragma once

#include "_backends/cpu/loops/simd.h"

// With a check at each access, the unrolled register tiles take ten times as long to compile.
#undef TX_UNROLL
#define TX_UNROLL

// GCC does not check the addresses of masked and streaming accesses, so these wrappers do.
#if defined(__x86_64__)
#include <immintrin.h>
#include <sanitizer/asan_interface.h>

// Masks select a leading run of bytes. Reading the first bad one makes the report.
[[gnu::noinline, maybe_unused]] static void* checked(const void* address, unsigned long bytes) {
  if (void* bad = __asan_region_is_poisoned((void*)address, bytes)) *(volatile char*)bad;
  return (void*)address;
}

#define TX_MASKED(address, mask) checked(address, __builtin_popcountll(mask))
#define _mm_maskz_loadu_epi8(m, from) _mm_maskz_loadu_epi8(m, TX_MASKED(from, __mmask16(m)))
#define _mm256_maskz_loadu_epi8(m, from) _mm256_maskz_loadu_epi8(m, TX_MASKED(from, __mmask32(m)))
#define _mm512_maskz_loadu_epi8(m, from) _mm512_maskz_loadu_epi8(m, TX_MASKED(from, m))
#define _mm_mask_storeu_epi8(to, m, x) _mm_mask_storeu_epi8(TX_MASKED(to, __mmask16(m)), m, x)
#define _mm256_mask_storeu_epi8(to, m, x) _mm256_mask_storeu_epi8(TX_MASKED(to, __mmask32(m)), m, x)
#define _mm512_mask_storeu_epi8(to, m, x) _mm512_mask_storeu_epi8(TX_MASKED(to, m), m, x)
#define _mm256_maskload_epi32(from, m) \
  _mm256_maskload_epi32((int*)TX_MASKED(from, unsigned(_mm256_movemask_epi8(m))), m)
#define _mm_stream_si128(to, x) _mm_stream_si128((__m128i*)checked(to, 16), x)
#define _mm256_stream_si256(to, x) _mm256_stream_si256((__m256i*)checked(to, 32), x)
#define _mm512_stream_si512(to, x) _mm512_stream_si512((__m512i*)checked(to, 64), x)
#endif
