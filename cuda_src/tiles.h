// Tiles in shared memory, and their products on the tensor cores.
//
// Warp w has rows 16 w to 16 w + 15 of a product.
#pragma once

#include "instructions.h"
#include "walk.h"

TX_BEGIN

// How many blocks with so much shared memory an SM can hold, up to two.
constexpr int residents_with(int bytes) {
#if __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
  return 2 * bytes <= 226 << 10 ? 2 : 1;
#else
  return 2 * bytes <= 162 << 10 ? 2 : 1;
#endif
}

// Rows of 16-byte chunks, kept in panels of 8. Chunks are swizzled by row, so that the
// same chunk of eight rows lies in different banks.
template <int rows, int chunks> struct alignas(1024) Tile {
  char bytes[chunks / 8][rows][128];

  TX_FN char* chunk(int row, int index) { return &bytes[index / 8][row][((index ^ row) & 7) * 16]; }
};

// A thread's share of its warp's 16 by 64 sums.
struct Sums64 {
  static constexpr int kCount = 32;
  float at[kCount];

  static TX_FN int row(int n) {
    return threadIdx.x / kWarp * 16 + threadIdx.x % kWarp / 4 + n / 2 % 2 * 8;
  }
  static TX_FN int column(int n) { return n / 4 * 8 + threadIdx.x % 4 * 2 + n % 2; }
};

// The same places in 16 bits, two to a word, as the left operand of a product.
struct Factors64 { u32 at[16]; };

template <class T> TX_FN u32 pair_of(float low, float high) {
#if __CUDA_ARCH__ >= 800
  u32 pair;
  if constexpr (kSame<T, BFloat16>)
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  else asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return cast<T>(low).bits | u32(cast<T>(high).bits) << 16;
#endif
}

template <class T> TX_FN Factors64 rounded_to(const Sums64& sums) {
  Factors64 factors;
#pragma unroll
  for (int n = 0; n < 16; ++n) factors.at[n] = pair_of<T>(sums.at[2 * n], sums.at[2 * n + 1]);
  return factors;
}

// The warp's 16 columns of a tile, as rows.
template <int chunks> TX_FN Factors64 transposed(Tile<64, chunks>& tile) {
  const int lane = threadIdx.x % kWarp, chunk = threadIdx.x / kWarp * 2 + lane / 8 % 2;
  Factors64 factors;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    u32 words[4];
    ptx::load_matrices<true>(words, tile.chunk(16 * k + lane / 16 * 8 + lane % 8, chunk));
#pragma unroll
    for (int i = 0; i < 4; ++i) factors.at[4 * k + i] = words[i];
  }
  return factors;
}

// c += a b', for the 64 rows of b from `first`.
template <class T, int rows, int other_rows, int chunks> TX_FN void multiply_transposed(
    Sums64& c, Tile<rows, chunks>& a, Tile<other_rows, chunks>& b, int first) {
  const int lane = threadIdx.x % kWarp;
#pragma unroll 2
  for (int k = 0; k < chunks; k += 2) {
    u32 left[4], right[4];
    ptx::load_matrices<false>(left, a.chunk(threadIdx.x / kWarp * 16 + lane % 16, k + lane / 16));
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const int row = first + 16 * j + lane / 16 * 8 + lane % 8;
      ptx::load_matrices<false>(right, b.chunk(row, k + lane / 8 % 2));
      ptx::multiply_matrices<kSame<T, BFloat16>>(c.at + 8 * j, left, right[0], right[1]);
      ptx::multiply_matrices<kSame<T, BFloat16>>(c.at + 8 * j + 4, left, right[2], right[3]);
    }
  }
}

// c += a b
template <class T, int panels>
TX_FN void multiply(Sums64 (&c)[panels], const Factors64& a, Tile<64, 8 * panels>& b) {
  const int lane = threadIdx.x % kWarp;
#pragma unroll
  for (int k = 0; k < 4; ++k)
#pragma unroll
    for (int j = 0; j < 4 * panels; ++j) {
      u32 right[4];
      float* sums = c[j / 4].at + j % 4 * 8;
      ptx::load_matrices<true>(right, b.chunk(16 * k + lane % 16, 2 * j + lane / 16));
      ptx::multiply_matrices<kSame<T, BFloat16>>(sums, a.at + 4 * k, right[0], right[1]);
      ptx::multiply_matrices<kSame<T, BFloat16>>(sums + 4, a.at + 4 * k, right[2], right[3]);
    }
}

TX_END
