// How a thread rounds, whether it takes subnormals as zero, and which errors it has met.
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

// The register has invalid, divide, overflow and underflow in bits 0, 2, 3 and 4.
static const uint32_t kFloatErrorBits = 0x1D;
static inline uint64_t float_status() {
  uint32_t status;
  asm volatile("stmxcsr %0" : "=m"(status) : : "memory");
  return status;
}
static inline void set_float_status(uint64_t status) { _mm_setcsr(status); }
static inline int numpy_errors(uint64_t status) { return (status >> 2 & 7) | (status & 1) << 3; }
#else
static inline uint64_t float_mode() {
  uint64_t mode;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static inline void set_float_mode(uint64_t mode) {
  asm volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

// The register has invalid, divide, overflow and underflow in bits 0 to 3.
static const uint32_t kFloatErrorBits = 0xF;
static inline uint64_t float_status() {
  uint64_t status;
  asm volatile("mrs %0, fpsr" : "=r"(status) : : "memory");
  return status;
}
static inline void set_float_status(uint64_t status) {
  asm volatile("msr fpsr, %0" : : "r"(status) : "memory");
}
static inline int numpy_errors(uint64_t status) { return (status >> 1 & 7) | (status & 1) << 3; }
#endif

// Clears this thread's flags, and returns those that were set.
static inline uint64_t take_float_flags() {
  const uint64_t status = float_status(), flags = status & kFloatErrorBits;
  if (flags) set_float_status(status ^ flags);
  return flags;
}

static inline void raise_float_flags(uint64_t flags) {
  if (flags) set_float_status(float_status() | flags);
}

// The same flags in NumPy's order: divide, overflow, underflow, invalid.
static inline int take_float_errors() { return numpy_errors(take_float_flags()); }

// Returns the mode that was in force. Writing the register stalls, and is seldom needed.
static inline uint64_t exchange_float_mode(uint64_t mode) {
  const uint64_t before = float_mode();
  if (mode != before) set_float_mode(mode);
  return before;
}
