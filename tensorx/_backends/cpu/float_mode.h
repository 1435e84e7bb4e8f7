// How a thread rounds, and whether it takes subnormal operands and results as zero.
#pragma once

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

// Of MXCSR: flush to zero, the rounding direction, and denormals are zero.
static const uint32_t kFloatModeBits = 0x8000 | 0x6000 | 0x40;
static inline uint64_t float_mode() { return _mm_getcsr() & kFloatModeBits; }
static inline void set_float_mode(uint64_t mode) {
  _mm_setcsr((_mm_getcsr() & ~kFloatModeBits) | mode);
}
#else
static inline uint64_t float_mode() {
  uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static inline void set_float_mode(uint64_t mode) {
  asm volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#endif

// Returns the mode that was in force. Writing the register stalls, and is seldom needed.
static inline uint64_t exchange_float_mode(uint64_t mode) {
  const uint64_t before = float_mode();
  if (mode != before) set_float_mode(mode);
  return before;
}
