// The step of a quicksort: moves integers to either side of a pivot, a vector at a time.
#pragma once

#include "sort_network.h"

TX_BEGIN

// It needs a shuffle that a mask chooses, and enough lanes to pay for that.
inline constexpr bool kSplitsByVectors = kVectorBytes >= 32;

// For each mask, the lanes that it has and then the others, as eight 4-bit numbers. A lane of
// `width` 2 is two of the eight.
template <int width> struct SplitOrders {
  u32 orders[256 >> 4 * (width - 1)] = {};

  constexpr SplitOrders() {
    for (u32 mask = 0; mask < sizeof orders / sizeof(u32); ++mask)
      for (u32 turn = 0, place = 0; turn < 16; ++turn)
        if ((mask >> turn % 8 / width & 1) != turn / 8) orders[mask] |= turn % 8 << 4 * place++;
  }
};
template <int width> inline constexpr SplitOrders<width> kSplitOrders;

// Writes the lanes under the pivot from `low` on, and the others up to `high`, and moves both.
// What lies between must be a whole number of vectors, and is left in any state.
template <class W, class V> TX_FN void split_vector(W*& low, W*& high, V x, V pivot) {
  constexpr int lanes = kLanes<V>;
  int count = 0;
#if defined(__AVX512F__)
  const auto bits = bit_cast<__m512i>(x), limit = bit_cast<__m512i>(pivot);
  if constexpr (lanes == 16) {
    const __mmask16 under = _mm512_cmplt_epi32_mask(bits, limit);
    count = __builtin_popcount(under);
    // Merging into `bits` avoids a false dependency of the zeroing form on some processors.
    store(low, _mm512_mask_compress_epi32(bits, under, bits));
    _mm512_mask_storeu_epi32(high - lanes + count, 0xFFFF >> count,
                             _mm512_mask_compress_epi32(bits, _knot_mask16(under), bits));
  } else {
    const u32 under = _mm512_cmplt_epi64_mask(bits, limit);
    count = __builtin_popcount(under);
    const auto order = bit_cast<Vec<u64>>(splat<Vec<u32>>(kSplitOrders<1>.orders[under])) >>
                       4 * lane_numbers<Vec<u64>>();
    const __m512i moved = _mm512_permutexvar_epi64(bit_cast<__m512i>(order), bits);
    store(low, moved), store(high - lanes, moved);
  }
#elif defined(__AVX2__)
  const u64 under = lane_bits(x < pivot);
  count = __builtin_popcountll(under);
  const auto order =
      splat<Vec<u32>>(kSplitOrders<8 / lanes>.orders[under]) >> 4 * lane_numbers<Vec<u32>>();
  const __m256i moved = _mm256_permutevar8x32_epi32(bit_cast<__m256i>(x), bit_cast<__m256i>(order));
  store(low, moved), store(high - lanes, moved);
#endif
  low += count, high -= lanes - count;
}

// Returns how many words are under the pivot. They come first in `to`.
template <class W> i64 split_at(W* to, const W* from, i64 size, W pivot) {
  using V = Vec<W>;
  W *low = to, *high = to + size;
  const W* const end = from + size;
  for (i64 rest = size % kLanes<V>; rest; --rest) {
    const W word = *low = high[-1] = *from++;
    low += word < pivot, high -= word >= pivot;
  }
  for (; from != end; from += kLanes<V>) split_vector(low, high, load<V>(from), splat<V>(pivot));
  return low - to;
}

// A word that about `wanted` of them are under. `room` is the network's.
template <class W> W choose_pivot(const W* words, i64 size, i64 wanted, char* room) {
  // The halves of a long line may be the threads' shares, so they had better be even.
  W sample[1024];
  const u32 count = size < 1 << 16 ? 64 : 1024;
  const i64 gap = size / count;
  // The offsets keep the sample from falling in step with periodic data.
  for (u32 i = 0; i < count; ++i)
    sample[i] = words[i * gap + (u64(i * i * 0x9E3779B1u) * gap >> 32)];
  sort_by_network(sample, sample, count, room);
  return sample[wanted * count / size];
}

TX_END
