// Inline PTX. A compiler that is not for the GPU must supply its own.
#pragma once

#include "prelude.h"

#ifdef __CUDA_ARCH__
namespace tx::ptx {

// The block's one piece of shared memory whose size the launch gives.
template <class T> TX_FN T& dynamic_shared() {
  extern __shared__ __align__(1024) char memory[];
  return *reinterpret_cast<T*>(memory);
}

TX_FN u32 shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

TX_FN void prefetch(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

// Within 2 ulp, and 0 for a subnormal result.
TX_FN float exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// The rest need sm_80.

// From global to shared memory; zeros unless `present`. What is `reused` goes through L1.
template <int bytes, bool reused = false>
TX_FN void start_copy(void* to, const void* from, bool present) {
  const u32 address = shared_address(to), size = present ? bytes : 0;
  if constexpr (bytes == 16 && !reused)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                 "r"(size) : "memory");
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(address), "l"(from),
                 "r"(size), "n"(bytes) : "memory");
}

// Closes a batch of this thread's copies.
TX_FN void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but the last `pending` batches.
template <int pending> TX_FN void finish_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory");
}

// Four 8 by 8 matrices of 16-bit elements. Lanes 8i to 8i + 7 name the rows of matrix i.
template <bool transposed> TX_FN void load_matrices(u32 (&to)[4], const void* row) {
#define TX_LOAD(form)                                                           \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])             \
               : "r"(shared_address(row)) : "memory")
  if constexpr (transposed) TX_LOAD(".trans");
  else TX_LOAD("");
#undef TX_LOAD
}

// c += a b, for 16 by 16 and 16 by 8, spread over a warp.
template <bool is_bfloat16> TX_FN void multiply_matrices(float* c, const u32* a, u32 b0, u32 b1) {
#define TX_MULTIPLY(type)                                                      \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "           \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"        \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                         \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (is_bfloat16) TX_MULTIPLY("bf16");
  else TX_MULTIPLY("f16");
#undef TX_MULTIPLY
}

}  // namespace tx::ptx
#endif
