// Finds the integers of given ranks by vectorised partitions, in linear time on any data.
#pragma once

#include "statistics.h"

TX_BEGIN

// Bit i says whether lane i of a is less than that of b.
template <Vector V> TX_FN u32 less_bits(V a, V b) {
#if defined(__AVX512F__)
  const auto x = bit_cast<__m512i>(a), y = bit_cast<__m512i>(b);
  return kLaneBits<V> == 32 ? _mm512_cmplt_epi32_mask(x, y) : _mm512_cmplt_epi64_mask(x, y);
#else
  return lane_bits(a < b);
#endif
}

// For each set of lanes, the shuffle of a vector's `units` parts that moves them to the front.
template <int lanes, int units> struct Compressions {
  u8 orders[1 << lanes][units] = {};

  constexpr Compressions() {
    for (int bits = 0; bits < 1 << lanes; ++bits)
      for (int unit = 0, place = 0; unit < units; ++unit)
        if (bits >> (unit * lanes / units) & 1) orders[bits][place++] = unit;
  }
};

// Writes the lanes that `bits` names, and returns their end. It spoils a vector's worth.
template <Vector V> TX_FN Lane<V>* append(Lane<V>* to, V x, u32 bits) {
#if defined(__AVX512F__)
  const auto raw = bit_cast<__m512i>(x);
  store(to, kLaneBits<V> == 32 ? _mm512_mask_compress_epi32(raw, bits, raw)
                               : _mm512_mask_compress_epi64(raw, bits, raw));
#elif defined(__AVX2__)
  static constexpr Compressions<kLanes<V>, 8> table;
  const auto order = load_as<Vec<u32>, u8>((const char*)table.orders[bits]);
  store(to, _mm256_permutevar8x32_epi32(bit_cast<__m256i>(x), bit_cast<__m256i>(order)));
#else
  static constexpr Compressions<kLanes<V>, 16> table;
#if defined(__x86_64__)
  store(to, _mm_shuffle_epi8(bit_cast<__m128i>(x), load<__m128i>(table.orders[bits])));
#else
  store(to, vqtbl1q_u8(bit_cast<uint8x16_t>(x), load<uint8x16_t>(table.orders[bits])));
#endif
#endif
  return to + __builtin_popcount(bits);
}

// The ranks of a few keys, found by comparing all pairs. It reads `room` of them.
template <class Key, int room> struct Ranked {
  using V = Vec<Key>;
  static constexpr int lanes = kLanes<V>, vectors = room / lanes;
  V keys[vectors], lesser[vectors];

  TX_FN Ranked(const Key* from, int size) {
    TX_UNROLL for (int v = 0; v < vectors; ++v) {
      keys[v] = select(first_lanes<V>(size - v * lanes), load<V>(from + v * lanes), highest<V>());
      lesser[v] = V{};
    }
    for (int i = 0; i < size; ++i)
      TX_UNROLL for (int v = 0; v < vectors; ++v)
        lesser[v] = select(splat<V>(from[i]) < keys[v], lesser[v] + 1, lesser[v]);
  }

  TX_FN Key at(int rank) const {
    V best = lowest<V>();
    TX_UNROLL for (int v = 0; v < vectors; ++v)
      best = max(best, select(lesser[v] <= rank, keys[v], lowest<V>()));
    return greatest_lane(best);
  }
};

// Where sample i lies among `stride` neighbours. An even spacing could match the data's period.
TX_FN i64 sample_place(i64 i, i64 stride) {
  const u64 mixed = (i + 1) * 0x9E3779B97F4A7C15;
  return i * stride + multiply_high<u64>((mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93, stride);
}

// A key a little to the middle's side of that rank, which should then be in the smaller part.
template <class Key> TX_FN Key sampled_pivot(const Key* keys, i64 size, i64 rank) {
  constexpr int kSamples = kLanes<Vec<Key>> >= 8 ? 16 : 8;
  Key sample[kSamples];
  TX_UNROLL for (int i = 0; i < kSamples; ++i) sample[i] = keys[sample_place(i, size / kSamples)];
  const float place = float(rank) / size * kSamples + (2 * rank < size ? 1.2f : -1.2f);
  return Ranked<Key, kSamples>(sample, kSamples).at(place);
}

template <class Key> Key middle_of_range(const Key* keys, i64 size) {
  Key least = keys[0], greatest = keys[0];
  for (i64 i = 0; i < size; ++i) least = min(least, keys[i]), greatest = max(greatest, keys[i]);
  return (least & greatest) + ((least ^ greatest) >> 1);
}

// Both buffers of `select_ranks` have room for so many keys beyond their size.
inline constexpr i64 kSelectionSlack = 32;

// Writes the keys of the rising `ranks`, which count from `base`, and spoils both buffers.
template <class Key>
void select_ranks(Key* found, const i64* ranks, int count, i64 base, Key* keys, Key* spare,
                  i64 size) {
  using V = Vec<Key>;
  constexpr int lanes = kLanes<V>, kFew = lanes == 16 ? 32 : lanes >= 4 ? 16 : 8;
  // After a poor pivot the next halves the range of the keys, which bounds the number of rounds.
  for (bool was_poor = false; size > kFew;) {
    if (size > kPollWork) poll_interrupts();
    const Key pivot = was_poor ? middle_of_range(keys, size)
                               : sampled_pivot(keys, size, ranks[count / 2] - base);
    const V pivots = splat<V>(pivot);
    Key *lesser = keys, *greater = spare;
    const auto split = [&](i64 i, u32 present) TX_LAMBDA {
      const V x = load<V>(keys + i);
      lesser = append(lesser, x, less_bits(x, pivots) & present);
      greater = append(greater, x, less_bits(pivots, x) & present);
    };
    i64 i = 0;
    for (; i + lanes < size; i += lanes) split(i, ~0u);
    split(i, (1u << (size - i)) - 1);

    const i64 below = lesser - keys, above = greater - spare, before = size;
    int low = 0, high = count;
    while (low < count && ranks[low] - base < below) ++low;
    while (high > low && ranks[high - 1] - base >= size - above) --high;
    for (int tie = low; tie < high; ++tie) found[tie] = pivot;
    if (high == count) {
      if (!low) return;
      count = low, size = below;
    } else {
      if (low) select_ranks(found, ranks, low, base, keys, greater, below);
      Key* const emptied = keys;
      found += high, ranks += high, count -= high, base += size - above;
      keys = spare, spare = emptied, size = above;
    }
    was_poor = !was_poor && size > before - before / 8;
  }
  const Ranked<Key, kFew> ranked(keys, size);
  for (int i = 0; i < count; ++i) found[i] = ranked.at(ranks[i] - base);
}

TX_END
