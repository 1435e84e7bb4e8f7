// The loops of few_elements.pxi. A block is the bytes that one position names.
#pragma once

#include <stdint.h>
#include <string.h>

#include <type_traits>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace few {

// Gives f the usual sizes as constants.
template <class F> inline auto by_block(int64_t block, F f) {
  if (block == 4) return f(std::integral_constant<int64_t, 4>{});
  if (block == 8) return f(std::integral_constant<int64_t, 8>{});
  if (block == 2) return f(std::integral_constant<int64_t, 2>{});
  if (block == 1) return f(std::integral_constant<int64_t, 1>{});
  return f(block);
}

template <bool writes> inline void move(char* indexed, char* direct, int64_t bytes) {
  memcpy(writes ? indexed : direct, writes ? direct : indexed, bytes);
}

// `count` int64 positions on an axis.
struct Index {
  const char* data;
  int64_t stride, count, size, step;
};

// Calls f(i, offset) for each, but stops and gives false at one that is out of range.
template <class F> inline bool each_offset(Index index, F f) {
  _Pragma("GCC unroll 4") for (int64_t i = 0; i < index.count; ++i, index.data += index.stride) {
    uint64_t position;
    memcpy(&position, index.data, sizeof position);
    if (__builtin_expect(position >= uint64_t(index.size), 0))
      if ((position += index.size) >= uint64_t(index.size)) return false;
    f(i, int64_t(position) * index.step);
  }
  return true;
}

inline bool find_offsets(int64_t* offsets, Index index) {
  return each_offset(index, [=](int64_t i, int64_t offset) { offsets[i] = offset; });
}

inline bool gather_blocks(char* to, const char* from, Index index, int64_t block) {
  return by_block(block, [=](auto bytes) {
    return each_offset(
        index, [=](int64_t i, int64_t offset) { memcpy(to + i * bytes, from + offset, bytes); });
  });
}

// Blocks to move between places in `indexed` and, in order, `direct`.
struct Move {
  char *indexed, *direct;
  int64_t direct_step, block;
};

template <bool writes> void move_picked(Move job, const int64_t* offsets, int64_t count) {
  by_block(job.block, [=](auto bytes) {
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i)
      move<writes>(job.indexed + offsets[i], job.direct + i * job.direct_step, bytes);
  });
}

inline constexpr int64_t kLongestMask = 1 << 13;

// A copy of a mask, which a write to the mask's own memory therefore cannot disturb.
struct Chosen {
  int64_t size, count;
  uint64_t bits[kLongestMask / 64];
};

// A bit for each of 16 bytes that is not zero.
inline uint64_t sixteen_flags(const char* mask) {
#ifdef __SSE2__
  const __m128i flags = _mm_loadu_si128((const __m128i*)mask);
  return _mm_movemask_epi8(_mm_cmpeq_epi8(flags, __m128i{})) ^ 0xFFFF;
#else
  uint64_t bits = 0;
  // The top bit of each byte is set if any is, and the product gathers those eight.
  for (uint64_t at = 0, flags, low = 0x7F7F7F7F7F7F7F7F; at < 16; at += 8) {
    memcpy(&flags, mask + at, sizeof flags);
    bits |= ((((flags & low) + low) | flags) & ~low) * 0x0002040810204081 >> 56 << at;
  }
  return bits;
#endif
}

inline void read_flags(Chosen* chosen, const char* mask, int64_t size) {
  int64_t count = 0;
  for (int64_t start = 0; start < size; start += 64) {
    const int length = size - start < 64 ? size - start : 64;
    uint64_t bits = 0;
    int at = 0;
    if (length == 64) {
      _Pragma("GCC unroll 4") for (; at < 64; at += 16)
        bits |= sixteen_flags(mask + start + at) << at;
    } else if (size >= 16) {
      for (; at + 16 <= length; at += 16) bits |= sixteen_flags(mask + start + at) << at;
      bits |= sixteen_flags(mask + size - 16) >> (16 - (length - at)) << at;
    } else {
      for (; at < length; ++at) bits |= uint64_t(mask[at] != 0) << at;
    }
    chosen->bits[start / 64] = bits;
    if (bits) count += __builtin_popcountll(bits);
  }
  chosen->size = size, chosen->count = count;
}

template <bool writes> void move_chosen(Move job, const Chosen* chosen, int64_t step) {
  by_block(job.block, [=](auto bytes) {
    char* direct = job.direct;
    for (int64_t start = 0; start < chosen->size; start += 64) {
      char* const indexed = job.indexed + start * step;
      uint64_t bits = chosen->bits[start / 64];
      if (!~bits && step == bytes && job.direct_step == bytes) {
        move<writes>(indexed, direct, 64 * bytes), direct += 64 * bytes;
        continue;
      }
      for (; bits; bits &= bits - 1, direct += job.direct_step)
        move<writes>(indexed + __builtin_ctzll(bits) * step, direct, bytes);
    }
  });
}

inline void list_chosen(int64_t* to, const Chosen* chosen) {
  for (int64_t start = 0; start < chosen->size; start += 64)
    for (uint64_t bits = chosen->bits[start / 64]; bits; bits &= bits - 1)
      *to++ = start + __builtin_ctzll(bits);
}

}  // namespace few
