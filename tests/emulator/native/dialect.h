// The part of CUDA C++ that kernels may use, for g++. It is included before every kernel.
#pragma once

#include "interface.h"

// The runtime restores these whenever it resumes a thread, so each thread sees constants.
extern "C" const uint3 threadIdx, blockIdx, blockDim, gridDim;
inline constexpr int warpSize = 32;

// Flattened, because the thread sanitizer skips structs that a call takes or returns in place.
#define __global__ __attribute__((flatten, noipa))
#define __device__
#define __host__
#define __grid_constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
// Blocks run one at a time, and these variables are all that a module has in .bss.
#define __shared__ static __attribute__((used))
// Ends the declaration it stands in, records the bound, and opens the declaration again.
#define __launch_bounds__(threads, ...)                                             \
  emulator_unused();                                                                \
  extern "C" [[gnu::visibility("default")]] const int emulator_bound = threads;     \
  extern "C" __global__ void

#define EMULATOR_INLINE inline __attribute__((always_inline))
#define EMULATOR_UNCHECKED __attribute__((no_sanitize("thread", "undefined")))

namespace emulator {

template <class T> EMULATOR_INLINE Word to_word(T value) {
  static_assert((sizeof(T) == 4 || sizeof(T) == 8) && !__is_class(T),
                "a warp exchanges numbers of 32 or 64 bits");
  if constexpr (sizeof(T) == 4) return __builtin_bit_cast(unsigned, value);
  else return __builtin_bit_cast(Word, value);
}

template <class T> EMULATOR_INLINE T from_word(Word word) {
  if constexpr (sizeof(T) == 4) return __builtin_bit_cast(T, unsigned(word));
  else return __builtin_bit_cast(T, word);
}

// The sanitizer does not see into memcpy.
EMULATOR_UNCHECKED inline void* copy(void* target, const void* source, Word size) {
  check(source, size, Access::kRead);
  check(target, size, Access::kWrite);
  return __builtin_memcpy(target, source, size);
}

}  // namespace emulator

#define memcpy emulator::copy

EMULATOR_INLINE void __threadfence() { emulator::fence(); }
EMULATOR_INLINE void __syncthreads(int line = __builtin_LINE()) { emulator::meet_block(0, line); }
EMULATOR_INLINE int __syncthreads_count(int vote, int line = __builtin_LINE()) {
  return emulator::meet_block(vote, line);
}
EMULATOR_INLINE int __syncthreads_or(int vote, int line = __builtin_LINE()) {
  return emulator::meet_block(vote, line) != 0;
}
EMULATOR_INLINE int __syncthreads_and(int vote, int line = __builtin_LINE()) {
  return emulator::meet_block(!vote, line) == 0;
}

EMULATOR_INLINE void __syncwarp(unsigned mask = ~0u, int line = __builtin_LINE()) {
  emulator::meet_warp(emulator::Collective::kSync, mask, 0, 0, 32, line);
}
EMULATOR_INLINE unsigned __ballot_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
  return emulator::meet_warp(emulator::Collective::kBallot, mask, vote != 0, 0, 32, line);
}
EMULATOR_INLINE int __any_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
  return __ballot_sync(mask, vote, line) != 0;
}
EMULATOR_INLINE int __all_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
  return __ballot_sync(mask, vote, line) == mask;
}
template <class T>
EMULATOR_INLINE unsigned __match_any_sync(unsigned mask, T value, int line = __builtin_LINE()) {
  using namespace emulator;
  return meet_warp(Collective::kMatch, mask, to_word(+value), 0, 32, line);
}

#define EMULATOR_SHUFFLE(name, kind)                                                         \
  template <class T>                                                                         \
  EMULATOR_INLINE auto name(unsigned mask, T value, int operand, int width = 32,             \
                            int line = __builtin_LINE()) {                                   \
    using namespace emulator;                                                                \
    return from_word<decltype(+value)>(                                                      \
        meet_warp(Collective::kind, mask, to_word(+value), operand, width, line));           \
  }
EMULATOR_SHUFFLE(__shfl_sync, kShuffle)
EMULATOR_SHUFFLE(__shfl_up_sync, kUp)
EMULATOR_SHUFFLE(__shfl_down_sync, kDown)
EMULATOR_SHUFFLE(__shfl_xor_sync, kXor)

#define EMULATOR_ATOMIC(name, T, result)                             \
  EMULATOR_UNCHECKED inline T name(T* address, T value) {            \
    emulator::check(address, sizeof(T), emulator::Access::kAtomic);  \
    const T old = *address;                                          \
    *address = static_cast<T>(result);                               \
    return old;                                                      \
  }
// Only the overloads that CUDA has.
#define EMULATOR_ATOMICS(name, result)    \
  EMULATOR_ATOMIC(name, int, result)      \
  EMULATOR_ATOMIC(name, unsigned, result) \
  EMULATOR_ATOMIC(name, unsigned long long, result)
EMULATOR_ATOMICS(atomicAdd, emulator::Word(old) + value)
EMULATOR_ATOMICS(atomicOr, old | value)
EMULATOR_ATOMICS(atomicAnd, old & value)
EMULATOR_ATOMICS(atomicExch, value)
EMULATOR_ATOMICS(atomicMax, old > value ? old : value)
EMULATOR_ATOMICS(atomicMin, old < value ? old : value)
EMULATOR_ATOMIC(atomicMax, long long, old > value ? old : value)
EMULATOR_ATOMIC(atomicMin, long long, old < value ? old : value)

template <class T> EMULATOR_INLINE T __ldg(const T* address) { return *address; }
EMULATOR_INLINE int __popc(unsigned x) { return __builtin_popcount(x); }
EMULATOR_INLINE int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
EMULATOR_INLINE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
EMULATOR_INLINE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
EMULATOR_INLINE int __ffs(int x) { return __builtin_ffs(x); }
EMULATOR_INLINE int __ffsll(long long x) { return __builtin_ffsll(x); }
EMULATOR_INLINE unsigned __umulhi(unsigned a, unsigned b) { return emulator::Word(a) * b >> 32; }
EMULATOR_INLINE unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

#include "entry.h"
#include "instructions.h"
