// What cuda_src/instructions.h asks of the GPU, after the PTX manual.
#pragma once

namespace tx::ptx {

template <class T> EMULATOR_INLINE T& dynamic_shared() {
  __shared__ T memory;
  emulator::need_shared(sizeof(T));
  return memory;
}

EMULATOR_INLINE void prefetch(const void*) {}

EMULATOR_INLINE float exp2(float x) { return x < -126 ? 0 : __builtin_exp2f(x); }

template <int bytes, bool = false>
EMULATOR_INLINE void start_copy(void* to, const void* from, bool present) {
  emulator::start_copy(to, present ? from : nullptr, bytes);
}

EMULATOR_INLINE void commit_copies() { emulator::commit_copies(); }
template <int pending> EMULATOR_INLINE void finish_copies() { emulator::finish_copies(pending); }

EMULATOR_UNCHECKED inline unsigned half_word(const emulator::Shared& lane, int word, int half) {
  return lane.words[word] >> 16 * half & 0xFFFF;
}

// Lanes 8i to 8i + 7 name the rows of matrix i.
template <bool transposed>
EMULATOR_UNCHECKED __noinline__ void load_matrices(unsigned (&to)[4], const void* row) {
  emulator::Shared own = {};
  emulator::check(row, 16, emulator::Access::kRead);
  if (emulator::Word(row) % 16) __builtin_trap();
  __builtin_memcpy(own.words, row, 16);
  const emulator::Shared* all = emulator::share_in_warp(own, __LINE__);
  const int group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
  for (int i = 0; i < 4; ++i) {
    const emulator::Shared* pair = all + 8 * i + 2 * member;
    to[i] = !transposed ? all[8 * i + group].words[member]
                        : half_word(pair[0], group / 2, group % 2) |
                              half_word(pair[1], group / 2, group % 2) << 16;
  }
}

template <bool is_bfloat16> EMULATOR_UNCHECKED inline float number(unsigned bits) {
  if constexpr (is_bfloat16) return __builtin_bit_cast(float, bits << 16);
  const unsigned top = (bits & 0x7C00) == 0x7C00 ? 0x7F800000 : 0;
  const unsigned moved = (bits & 0x8000) << 16 | top | (bits & 0x7FFF) << 13;
  return __builtin_bit_cast(float, moved) * 0x1p112f;
}

// c += a b, for 16 by 16 and 16 by 8.
template <bool is_bfloat16> EMULATOR_UNCHECKED __noinline__ void multiply_matrices(
    float* c, const unsigned* a, unsigned b0, unsigned b1) {
  const emulator::Shared* all =
      emulator::share_in_warp({a[0], a[1], a[2], a[3], b0, b1}, __LINE__);
  const int group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
  for (int i = 0; i < 4; ++i) {
    double total = c[i];
    for (int k = 0; k < 16; ++k) {
      const int holder = k % 8 / 2, column = 2 * member + i % 2;
      total += double(number<is_bfloat16>(
                   half_word(all[4 * group + holder], i / 2 + k / 8 * 2, k % 2))) *
               number<is_bfloat16>(half_word(all[4 * column + holder], 4 + k / 8, k % 2));
    }
    c[i] = total;
  }
}

}  // namespace tx::ptx
