// Chooses among the instruction sets. Compiled once, without any of their flags.
#include <string.h>

#include "loops.h"

namespace tx {
namespace baseline { extern const Loops loops; }
namespace avx2 { extern const Loops loops; }
namespace avx512 { extern const Loops loops; }
}  // namespace tx

const Loops* loops_for(const char* instruction_set) {
  const auto named = [&](const char* name) { return strcmp(instruction_set, name) == 0; };
#if defined(__x86_64__)
#define HAS __builtin_cpu_supports
  __builtin_cpu_init();
  const bool avx2 = HAS("avx2") && HAS("fma") && HAS("bmi2");  // F16C is older than these
  const bool avx512 = HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl");
  if (named("avx512") && avx2 && avx512) return &tx::avx512::loops;
  if (named("avx2") && avx2) return &tx::avx2::loops;
  if (!HAS("sse4.2")) return nullptr;
#endif
  return named("baseline") ? &tx::baseline::loops : nullptr;
}
