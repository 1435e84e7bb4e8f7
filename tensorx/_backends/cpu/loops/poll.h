// Interrupt polling: the points at which a long task is abandoned after a signal.
#pragma once

#include <stdint.h>

// Set at import. It may not return, so no caller may own anything that needs a destructor.
inline void (*poll_hook)();

// About how many elements' work lies between two polls.
inline constexpr int64_t kPollWork = 1 << 20;

[[gnu::cold, gnu::noinline, maybe_unused]] static void poll_interrupts() { poll_hook(); }

// Polls for interrupts whenever enough work has been done since the last.
struct InterruptPoller {
  int64_t left = kPollWork;

  [[gnu::always_inline]] void after(int64_t work) {
    if ((left -= work) < 0) left = kPollWork, poll_interrupts();
  }
};

// Calls f(first, last) on each segment of a range, with polls between. All segments but the
// last hold whole vectors.
template <class F>
[[gnu::always_inline]] inline void by_segments(int64_t begin, int64_t end, F f) {
  for (;; poll_interrupts()) {
    const int64_t last = end - begin > kPollWork ? begin + kPollWork : end;
    f(begin, last);
    if ((begin = last) == end) return;
  }
}
