// Vector overloads of _backends/scalar/lanes.h. Include this before any other header of
// _backends/scalar/: the compiler's vector types have no namespace, so templates see only the
// overloads above them.
#pragma once

#include "../../scalar/lanes.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#else
#error "tensorx supports x86-64 and aarch64"
#endif

#if defined(__AVX512F__)
#define TX_VECTOR_BYTES 64
#define TX_MM(name) _mm512_##name
#elif defined(__AVX2__)
#define TX_VECTOR_BYTES 32
#define TX_MM(name) _mm256_##name
#else
#define TX_VECTOR_BYTES 16
#define TX_MM(name) _mm_##name
#endif

#define TX_UNROLL _Pragma("GCC unroll 64")

TX_BEGIN

inline constexpr int kVectorBytes = TX_VECTOR_BYTES;

template <class T, int lanes> struct VectorOf {
  typedef T type __attribute__((vector_size(lanes * sizeof(T))));
};
// Compare and select only at the native width: GCC splits wider ones into scalars.
template <class T, int lanes = kVectorBytes / sizeof(T)>
using Vec = typename VectorOf<T, lanes>::type;

template <class T> T decayed(T);

template <Vector V> struct Lanes<V> {
  // A mask's lanes are `long` or `char` under some compilers.
  using Raw = decltype(decayed(V{}[0]));
  using Lane = Choose<kSame<Raw, long> || kSame<Raw, char>, Signed<sizeof(Raw)>, Raw>;
  template <class U> using Like = Vec<U, sizeof(V) / sizeof(Lane)>;
};

template <int... i> struct Indices {};
template <int n, int... i> struct Counting : Counting<n - 1, n - 1, i...> {};
template <int... i> struct Counting<0, i...> { using type = Indices<i...>; };
template <int n> using UpTo = typename Counting<n>::type;

// Lane i of the result is lane source(i) of a followed by b.
template <int lanes, class V, class Source> TX_FN auto shuffle(V a, V b, Source) {
  return [&]<int... i>(Indices<i...>) TX_LAMBDA {
    return __builtin_shufflevector(a, b, Source{}(i)...);
  }(UpTo<lanes>{});
}

template <Vector V> TX_FN auto low_half(V x) {
  return shuffle<kLanes<V> / 2>(x, x, [](int i) { return i; });
}

template <Vector V> TX_FN auto high_half(V x) {
  return shuffle<kLanes<V> / 2>(x, x, [](int i) { return i + kLanes<V> / 2; });
}

template <Vector V> TX_FN auto join(V low, V high) {
  return shuffle<2 * kLanes<V>>(low, high, [](int i) { return i; });
}

template <Vector V> TX_FN V splat(Lane<V> x) { return x - V{}; }

// An optimisation barrier: returns its argument, opaque to the compiler.
template <Vector V> TX_FN V opaque(V x) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(x));
#else
  asm volatile("" : "+w"(x));
#endif
  return x;
}

template <Vector V> TX_FN V lane_numbers() {
  return []<int... i>(Indices<i...>) TX_LAMBDA { return V{Lane<V>(i)...}; }(UpTo<kLanes<V>>{});
}

template <Vector M, Vector V> TX_FN V select(M mask, V a, V b) { return mask ? a : b; }

// Bit i is lane i, for lanes of 8, 32 or 64 bits.
template <Vector M> TX_FN u64 lane_bits(M mask) {
#if defined(__AVX512F__)
  const auto bits = bit_cast<__m512i>(mask);
  if constexpr (kLaneBits<M> == 64) return _mm512_movepi64_mask(bits);
  else if constexpr (kLaneBits<M> == 32) return _mm512_movepi32_mask(bits);
  else return _mm512_movepi8_mask(bits);
#elif defined(__x86_64__)
  if constexpr (kLaneBits<M> == 64) return TX_MM(movemask_pd)(bit_cast<Vec<double>>(mask));
  else if constexpr (kLaneBits<M> == 32) return TX_MM(movemask_ps)(bit_cast<Vec<float>>(mask));
  else return u32(TX_MM(movemask_epi8)(bit_cast<Vec<i64>>(mask)));
#else
  u64 bits = 0;
  TX_UNROLL for (int i = 0; i < kLanes<M>; ++i) bits |= u64(mask[i] & 1) << i;
  return bits;
#endif
}

template <Vector M> TX_FN bool any(M mask) {
#if defined(__AVX512F__)
  return lane_bits(mask);
#elif defined(__x86_64__)
  return TX_MM(movemask_epi8)(bit_cast<Vec<i64>>(mask));
#else
  return vmaxvq_u32(bit_cast<uint32x4_t>(mask));
#endif
}

template <Vector M> TX_FN bool all(M mask) { return !any(!mask); }

// The mask must have one.
template <Vector M> TX_FN int first_set_lane(M mask) {
#if defined(__AVX512F__)
  return __builtin_ctzll(_mm512_movepi8_mask(bit_cast<__m512i>(mask))) / sizeof(Lane<M>);
#elif defined(__x86_64__)
  return __builtin_ctz(TX_MM(movemask_epi8)(bit_cast<Vec<i64>>(mask))) / sizeof(Lane<M>);
#else
  const uint8x8_t nibbles = vshrn_n_u16(bit_cast<uint16x8_t>(mask), 4);
  return __builtin_ctzll(bit_cast<u64>(nibbles)) / (4 * sizeof(Lane<M>));
#endif
}

template <class U, Vector V> TX_FN Like<V, U> convert(V x) {
  // GCC widens in two halves unless it is given the instruction.
#if defined(__AVX2__)
  if constexpr (kSame<V, Vec<float, 4>> && kSame<U, double>)
    return _mm256_cvtps_pd(x);
  else if constexpr (sizeof(V) * 2 == kVectorBytes && kSame<U, double> && Float32<V>)
    return TX_MM(cvtps_pd)(x);
  else if constexpr (sizeof(V) * 2 == kVectorBytes && kSame<U, double> && kSame<Lane<V>, i32>)
    return TX_MM(cvtepi32_pd)(bit_cast<Vec<i64, kVectorBytes / 16>>(x));
  else
#endif
    return __builtin_convertvector(x, Like<V, U>);
}

template <class F, Vector V, class... Rest> TX_FN V per_lane(F f, V x, Rest... rest) {
  V result{};
  _Pragma("GCC unroll 1") for (int i = 0; i < kLanes<V>; ++i) result[i] = f(x[i], rest[i]...);
  return result;
}

template <class F, Vector V, class... Rest> TX_FN V in_double(F f, V x, Rest... rest) {
  const auto low = f(convert<double>(low_half(x)), convert<double>(low_half(rest))...);
  const auto high = f(convert<double>(high_half(x)), convert<double>(high_half(rest))...);
  return join(convert<Lane<V>>(low), convert<Lane<V>>(high));
}

template <Vector V> TX_FN V multiply_high(V a, V b) {
  if constexpr (kLaneBits<V> == 8) {
    const auto x = bit_cast<Vec<u16>>(a), y = bit_cast<Vec<u16>>(b);
    return bit_cast<V>(((x & 0xFF) * (y & 0xFF) >> 8) | ((x >> 8) * (y >> 8) & 0xFF00));
  }
#if defined(__x86_64__)
  else if constexpr (kLaneBits<V> == 16) {
    return bit_cast<V>(TX_MM(mulhi_epu16)(bit_cast<Vec<i64>>(a), bit_cast<Vec<i64>>(b)));
  } else {
    using Words = Vec<u64>;
    const auto product = [](Words x, Words y) TX_LAMBDA {
      return bit_cast<Words>(TX_MM(mul_epu32)(bit_cast<Vec<i64>>(x), bit_cast<Vec<i64>>(y)));
    };
    const Words x = bit_cast<Words>(a), y = bit_cast<Words>(b);
    const Words low = product(x, y) >> 32, high = product(x >> 32, y >> 32);
    if constexpr (kLaneBits<V> == 32) {
      return bit_cast<V>(low | (high & 0xFFFFFFFF00000000));
    } else {
      const Words middle = product(x >> 32, y) + low;
      return high + (middle >> 32) + ((product(x, y >> 32) + (middle & 0xFFFFFFFF)) >> 32);
    }
  }
#else
  else if constexpr (kLaneBits<V> == 64) {
    return V{multiply_high(a[0], b[0]), multiply_high(a[1], b[1])};
  } else {
    using Wide = Unsigned<2 * sizeof(Lane<V>)>;
    return convert<Lane<V>>(convert<Wide>(a) * convert<Wide>(b) >> kLaneBits<V>);
  }
#endif
}

TX_END

#include "simd_float.h"
