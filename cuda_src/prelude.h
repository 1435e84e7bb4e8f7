// What every kernel starts from. The dialect is small so that the tests can emulate it: no
// standard header, no library, and no block that waits for another.
#pragma once

#include "_backends/scalar/half.h"

TX_BEGIN

#ifdef __CUDA_ARCH__
// One instruction each, with the results of the portable forms.
TX_FN float decode(Half, u32 bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(u16(bits)));
  return x;
}

TX_FN u32 encode(Half, float x) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
#endif

#if __CUDA_ARCH__ >= 800
TX_FN u32 encode(BFloat16, float x) {
  u32 bits;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(0.0f), "f"(x));
  return bits;
}
#endif

TX_END

#include "_backends/scalar/cast.h"
#include "arguments.h"

// Instantiates a struct that has `Given`, the type of its argument, and `run`.
#define TX_KERNEL(name, ...)                                                  \
  namespace tx { using name##_kernel = __VA_ARGS__; }                         \
  extern "C" __global__ void                                                  \
  __launch_bounds__(tx::bounds_of<tx::name##_kernel>().threads,               \
                    tx::bounds_of<tx::name##_kernel>().blocks)                \
      name(const __grid_constant__ tx::name##_kernel::Given given) {          \
    tx::name##_kernel::run(given);                                            \
  }

TX_BEGIN

// The most threads in a block, and how many such blocks an SM must have registers for.
struct Bounds { int threads, blocks; };

// Asking for two blocks keeps ptxas from spilling in order to fit more.
template <class Kernel> constexpr Bounds bounds_of() {
  if constexpr (requires { Kernel::kBounds; }) return Kernel::kBounds;
  else return {kThreads, 2};
}

inline constexpr unsigned kWholeWarp = 0xFFFFFFFF;

// Any plain value as whole words, the form in which it crosses lanes and shared memory.
template <class T> struct Words {
  static constexpr int kCount = (sizeof(T) + 3) / 4;
  using Word = Unsigned<(sizeof(T) < 4 ? sizeof(T) : 4)>;
  Word at[kCount];
};

// `exchange` is one of the warp's shuffles, applied to a word.
template <class T, class Exchange> TX_FN T shuffled(T value, Exchange exchange) {
  Words<T> words = bit_cast<Words<T>>(value);
#pragma unroll
  for (int i = 0; i < Words<T>::kCount; ++i) words.at[i] = exchange(u32(words.at[i]));
  return bit_cast<T>(words);
}

template <class T> TX_FN T from_later_lane(T value, int distance) {
  return shuffled(value, [=](u32 word) { return __shfl_down_sync(kWholeWarp, word, distance); });
}

template <class T> TX_FN T from_earlier_lane(T value, int distance) {
  return shuffled(value, [=](u32 word) { return __shfl_up_sync(kWholeWarp, word, distance); });
}

// All-reduce over a group of adjacent lanes, by butterfly shuffles.
template <class Monoid, class S> TX_FN S across_lanes(S x, int lanes) {
#pragma unroll
  for (int distance = 1; distance < lanes; distance *= 2)
    x = Monoid::apply(x, __shfl_xor_sync(kWholeWarp, x, distance));
  return x;
}

template <class T> TX_FN T from_lane(T value, int lane) {
  return shuffled(value, [=](u32 word) { return __shfl_sync(kWholeWarp, word, lane); });
}

TX_END
