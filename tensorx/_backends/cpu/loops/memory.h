// Moving vectors between memory and registers: whole, in part, widened, narrowed and streamed.
#pragma once

#include "simd.h"

TX_BEGIN

// Bytes. The processor's own prefetcher stays too close to a loop that computes much.
inline constexpr int kReadAhead = 2048;

template <class V> TX_FN V load(const void* from) {
  V x;
  __builtin_memcpy(&x, from, sizeof x);
  return x;
}

template <class V> TX_FN void store(void* to, V x) { __builtin_memcpy(to, &x, sizeof x); }

// With `stream`, `to` must be aligned to the size of V.
template <Vector V> TX_FN void store(char* to, V x, [[maybe_unused]] bool stream) {
#if defined(__x86_64__)
  if constexpr (sizeof(V) >= 16) {
    if (__builtin_expect(stream, 0)) {
      if constexpr (sizeof(V) == 16) _mm_stream_si128((__m128i*)to, bit_cast<__m128i>(x));
      if constexpr (sizeof(V) == 32) _mm256_stream_si256((__m256i*)to, bit_cast<__m256i>(x));
      if constexpr (sizeof(V) == 64) _mm512_stream_si512((__m512i*)to, bit_cast<__m512i>(x));
      return;
    }
  }
#endif
  store(to, x);
}

inline void stream_fence() {
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

// The first `bytes` of a V, at most all of it, and zeros. Reads nothing beyond them.
template <Vector V> TX_FN V load_part(const char* from, i64 bytes) {
  using Words = Vec<u32, sizeof(V) < 4 ? 1 : sizeof(V) / 4>;
#if defined(__AVX512F__)
  const u64 mask = _bzhi_u64(~0ull, bytes);
  if constexpr (sizeof(V) == 64) return bit_cast<V>(_mm512_maskz_loadu_epi8(mask, from));
  else if constexpr (sizeof(V) == 32) return bit_cast<V>(_mm256_maskz_loadu_epi8(mask, from));
  else if constexpr (sizeof(V) == 16) return bit_cast<V>(_mm_maskz_loadu_epi8(mask, from));
  else
#elif defined(__AVX2__)
  if constexpr (sizeof(V) == 32 && kLaneBits<V> >= 32) {
    const auto mask = lane_numbers<Vec<i32>>() < i32(bytes / 4);
    return bit_cast<V>(_mm256_maskload_epi32((const int*)from, bit_cast<__m256i>(mask)));
  } else
#endif
  if (bytes == sizeof(V)) {
    return load<V>(from);
  } else if constexpr (sizeof(V) <= 8) {
    u64 word = bytes & 1 ? load<u8>(from + bytes - 1) : 0;
    if (bytes & 2) word = word << 16 | load<u16>(from + (bytes & 4));
    if (bytes & 4) word = word << 32 | load<u32>(from);
    return bit_cast<V>(Unsigned<sizeof(V)>(word));
  } else {
    using H = decltype(low_half(Words{}));
    const i64 whole = bytes & sizeof(H);
    const H rest = load_part<H>(from + whole, bytes - whole);
    return bit_cast<V>(whole ? join(load<H>(from), rest) : join(rest, H{}));
  }
}

template <Vector V> TX_FN void store_part(char* to, V x, i64 bytes) {
#if defined(__AVX512F__)
  const u64 mask = _bzhi_u64(~0ull, bytes);
  if constexpr (sizeof(V) == 64) _mm512_mask_storeu_epi8(to, mask, bit_cast<__m512i>(x));
  else if constexpr (sizeof(V) == 32) _mm256_mask_storeu_epi8(to, mask, bit_cast<__m256i>(x));
  else if constexpr (sizeof(V) == 16) _mm_mask_storeu_epi8(to, mask, bit_cast<__m128i>(x));
  else
#endif
  if (bytes == sizeof(V)) {
    store(to, x);
  } else if constexpr (sizeof(V) <= 8) {
    u64 word = bit_cast<Unsigned<sizeof(V)>>(x);
    if (bytes & 4) store(to, u32(word)), word >>= 32, to += 4;
    if (bytes & 2) store(to, u16(word)), word >>= 16, to += 2;
    if (bytes & 1) store(to, u8(word));
  } else {
    const auto words = bit_cast<Vec<u32, sizeof(V) / 4>>(x);
    const i64 whole = bytes & sizeof(V) / 2;
    if (whole) store(to, low_half(words));
    store_part(to + whole, whole ? high_half(words) : low_half(words), bytes - whole);
  }
}

TX_FN void copy_bytes(char* to, const char* from, i64 bytes) {
  using V = Vec<u8>;
  for (; bytes > kVectorBytes; bytes -= kVectorBytes, to += kVectorBytes, from += kVectorBytes)
    store(to, load<V>(from));
  store_part(to, load_part<V>(from, bytes), bytes);
}

// Converts the lanes of a narrow vector to those of the native vector V.
template <Vector V, Vector Narrow> TX_FN V widen(Narrow x) {
  if constexpr (sizeof(Narrow) == sizeof(V)) {
    return convert<Lane<V>>(x);
  }
#if defined(__x86_64__)
  else if constexpr (Floating<V>) {
#if defined(__AVX2__)
    return convert<Lane<V>>(x);
#else
    return _mm_cvtps_pd(_mm_castpd_ps(__m128d{bit_cast<double>(x)}));
#endif
  } else {
    const auto source = [&]() TX_LAMBDA {
      if constexpr (sizeof x >= 16) return bit_cast<Vec<i64, sizeof x / 8>>(x);
      else return Vec<i64, 2>{i64(bit_cast<Unsigned<sizeof x>>(x))};
    }();
#define TX_WIDEN(from, to)                                                                  \
    if constexpr (kLaneBits<Narrow> == from && kLaneBits<V> == to)                          \
      return bit_cast<V>(SignedInteger<Narrow> ? TX_MM(cvtepi##from##_epi##to)(source)      \
                                               : TX_MM(cvtepu##from##_epi##to)(source))
    TX_WIDEN(8, 16); TX_WIDEN(8, 32); TX_WIDEN(8, 64);
    TX_WIDEN(16, 32); TX_WIDEN(16, 64); TX_WIDEN(32, 64);
#undef TX_WIDEN
  }
#else
  else {
    return convert<Lane<V>>(x);
  }
#endif
}

// Keeps the low bits of each integer lane.
template <class U, Vector V> TX_FN Like<V, U> narrow(V x) {
#if defined(__x86_64__) && !defined(__AVX512F__)
  constexpr int step = sizeof(Lane<V>) / sizeof(U), count = kLanes<V>;
  if constexpr (step == 1) {
    return bit_cast<Like<V, U>>(x);
  } else {
    const auto parts = bit_cast<Vec<U>>(x);
    const auto packed = shuffle<kLanes<Vec<U>>>(parts, parts, [](int i) {
      return i < count ? i * step : -1;
    });
    return load<Like<V, U>>(&packed);
  }
#else
  return convert<U>(x);
#endif
}

// One byte, 0 or 1, for each lane of a mask.
template <Vector M> TX_FN Like<M, u8> mask_bytes(M mask) {
  return narrow<u8>(select(mask, splat<UBits<M>>(1), UBits<M>{}));
}

// The elements of type T that fill the lanes of V: all of them, or the first `count`.
template <Vector V, class T> TX_FN V load_as(const char* from) {
  return widen<V>(load<Like<V, T>>(from));
}

template <Vector V, class T> TX_FN V load_as(const char* from, i64 count) {
  return widen<V>(load_part<Like<V, T>>(from, count * sizeof(T)));
}

template <Vector V> TX_FN Mask<V> first_lanes(i64 count) {
  return lane_numbers<Bits<V>>() < Lane<Bits<V>>(count);
}

TX_END
