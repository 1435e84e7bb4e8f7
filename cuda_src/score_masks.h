// Which of a warp's 16 by 64 attention scores are hidden or dropped, as a thread's 32 bits.
//
// Each lane works out two runs of 16 keys, and the lanes then exchange bits.
#pragma once

#include "tiles.h"
// After the conversions:
#include "_backends/scalar/fused/attention.h"

TX_BEGIN

// The rows of the scores are queries, or with `of_keys` keys.
template <bool of_keys> struct ScoreMasks {
  Heads heads;
  int batch, head, first_query, first_key;  // of the block's scores

  TX_FN int query(int n) const {
    return first_query + (of_keys ? Sums64::column(n) : Sums64::row(n));
  }
  TX_FN int key(int n) const { return first_key + (of_keys ? Sums64::row(n) : Sums64::column(n)); }

  static TX_FN bool has(u32 bits, int n) {
    return bits & 1u << (of_keys ? n / 4 + n / 2 % 2 * 8 + n % 2 * 16
                                 : n / 4 % 4 * 8 + n % 4 + n / 16 * 4);
  }

  // `run(query, key)` gives the bits of 16 keys.
  template <class Run> TX_FN u32 gathered(Run run) const {
    const int lane = threadIdx.x % kWarp, top = threadIdx.x / kWarp * 16;
    u32 own = 0, bits = 0;
#pragma unroll
    for (int i = 0; i < 2; ++i)
      own |= run(first_query + (of_keys ? 2 * lane + i : top + lane / 2),
                 first_key + (of_keys ? top : lane % 2 * 32 + 16 * i)) << 16 * i;
#pragma unroll
    for (int i = 0; i < (of_keys ? 8 : 4); ++i)
      if constexpr (of_keys)
        bits |= (from_lane(own, 4 * i + lane % 4) >> lane / 4 & 0x01010101) << i;
      else
        bits |= (from_lane(own, lane / 4 * 2 + i % 2 * 16 + i / 2) >> lane % 4 * 2 & 0x03030303)
                << 2 * i;
    return bits;
  }

  template <bool has_bool_mask> TX_FN u32 hidden() const {
    return gathered([&](int query, int key) -> u32 {
      const int count = query < heads->queries ? min<i64>(heads.causal_limit(query) - key, 16) : 0;
      if (count <= 0) return 0xFFFF;
      u32 seen = (1 << count) - 1;
      if constexpr (has_bool_mask) seen &= true_elements(query, key, count);
      return seen ^ 0xFFFF;
    });
  }

  TX_FN u32 true_elements(int query, int key, int count) const {
    const i64 step = heads->mask.strides[3];
    const char* from = heads.row(kMask, batch, head, query) + key * step;
    u32 bits = 0;
    if (step == 1 && count == 16 && u64(from) % 16 == 0) {
      const auto words = load<Bundle<u32, 4>>(from).items();
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const u32 tops = (words.at[i] | ((words.at[i] & 0x7F7F7F7F) + 0x7F7F7F7F)) & 0x80808080;
        bits |= (tops >> 7) * 0x01020408 >> 24 << 4 * i;
      }
    } else {
#pragma unroll 4
      for (int i = 0; i < count; ++i) bits |= u32(from[i * step] != 0) << i;
    }
    return bits;
  }

  TX_FN u32 dropped() const {
    return gathered([&](int query, int key) {
      const Stream stream(heads->stream);
      const u64 first = heads.first_block(batch, head, query) + key / 4;
      u32 bits = 0;
#pragma unroll 1
      for (int block = 0; block < 4; ++block) {
        const auto words = stream.block(first + block);
#pragma unroll
        for (int i = 0; i < 4; ++i)
          bits |= u32(words.field[i] < heads->threshold) << (4 * block + i);
      }
      return bits;
    });
  }
};

TX_END
