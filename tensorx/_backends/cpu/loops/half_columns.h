// Sums columns of float16 exactly, without the conversion from float to double, which is slow.
//
// A float's bits, moved down by three and with ones in that gap, are those of a double 2^896 times
// as large. That holds for infinities and NaN too. Zero gives 2^769, which a bias in the sum
// rounds away, and no float16 is a subnormal float.
#pragma once

#include "fold.h"

TX_BEGIN

struct HalfColumns {
  using V = Vec<double>;
  using Bits = Vec<u64>;
  static constexpr int lanes = kLanes<V>, group = 8;
  // A sum of so many rows is under 2^27, so with the bias its last bit is still 2^-24.
  static constexpr i64 kMostRows = 2048, kMostColumns = 2048;
  static constexpr double kBias = 0x1.8p924, kScale = 0x1p-896;

  static TX_FN Pack<V, 2> evens_and_odds(const char* from) {
    const auto x = bit_cast<Vec<i32>>(Access<Half>::read(from));
#if defined(__AVX512F__)
    // The multiplier takes one of the shifts.
    const auto as_double = [](__m512i moved) TX_LAMBDA {
      return bit_cast<V>(_mm512_ternarylogic_epi64(moved, _mm512_set1_epi64(~0ull << 32),
                                                   _mm512_set1_epi64(7ull << 60), 0xEA));
    };
    return {as_double(_mm512_mul_epi32(bit_cast<__m512i>(x), _mm512_set1_epi64(1 << 29))),
            as_double(_mm512_srai_epi64(bit_cast<__m512i>(x), 3))};
#else
    const auto moved = bit_cast<Bits>(x >> 3 | 7 << 28);
    return {bit_cast<V>(moved << 32), bit_cast<V>(moved & ~0ull << 32)};
#endif
  }

  // Adds to a total for each column. Rows are a multiple of `group`, and columns of 16.
  static void add(V* totals, const char* data, i64 stride, i64 rows, i64 columns) {
    Pack<V, 2> sums[kMostColumns / lanes / 2];
    const i64 count = columns / lanes / 2;
    const V one = opaque(splat<V>(1));
    for (i64 i = 0; i < count; ++i) sums[i] = {splat<V>(kBias), splat<V>(kBias)};
    for (; rows; rows -= group, data += group * stride)
      for (i64 i = 0; i < count; ++i) {
        const char* at = data + i * sizeof(V) / 2;
        prefetch_next_rows<group, sizeof(V) / 2>(at, stride, i);
        auto [evens, odds] = sums[i].field;
        TX_UNROLL for (int row = 0; row < group; ++row) {
          const auto x = evens_and_odds(at + row * stride);
          evens += x.field[0], odds = add_widened<Half>(odds, x.field[1], one);
        }
        sums[i] = {evens, odds};
      }
    for (i64 i = 0; i < count; ++i) {
      const V evens = (sums[i].field[0] - kBias) * kScale;
      const V odds = (sums[i].field[1] - kBias) * kScale;
      totals[2 * i] += shuffle<lanes>(evens, odds, [](int j) { return j / 2 + j % 2 * lanes; });
      totals[2 * i + 1] +=
          shuffle<lanes>(evens, odds, [](int j) { return (j + lanes) / 2 + j % 2 * lanes; });
    }
  }
};

TX_END
