// The places at which a long task can be given up, when a signal has stopped its job.
#pragma once

#include <stdint.h>

// Set at import. It may not return, so no caller may own anything that needs a destructor.
inline void (*checkpoint_hook)();

// About how many elements' work lies between two checkpoints.
inline constexpr int64_t kCheckpointWork = 1 << 20;

[[gnu::cold, gnu::noinline, maybe_unused]] static void checkpoint() { checkpoint_hook(); }

// Passes a checkpoint whenever enough work has been done since the last.
struct Checkpoints {
  int64_t left = kCheckpointWork;

  [[gnu::always_inline]] void after(int64_t work) {
    if ((left -= work) < 0) left = kCheckpointWork, checkpoint();
  }
};

// Calls f(first, last) on each stretch of a range, with checkpoints between. All stretches but the
// last hold whole vectors.
template <class F>
[[gnu::always_inline]] inline void by_stretches(int64_t begin, int64_t end, F f) {
  for (;; checkpoint()) {
    const int64_t last = end - begin > kCheckpointWork ? begin + kCheckpointWork : end;
    f(begin, last);
    if ((begin = last) == end) return;
  }
}
