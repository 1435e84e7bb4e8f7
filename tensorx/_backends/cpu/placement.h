// Linux may wake a worker on its leader's core, even while another is idle. The leader would then
// spin at the barrier, and the worker wait for it, until the next rebalancing some 10 ms later.
#pragma once

#include <sched.h>
#include <stdint.h>

#ifdef __linux__
static inline int current_core() { return sched_getcpu(); }

// Moves this thread off that core, if the team has enough, and then frees it to run anywhere again.
static inline void leave_core(int core, int threads) {
  cpu_set_t allowed;
  if (core < 0 || core != current_core() || sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
      CPU_COUNT(&allowed) < threads)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}
#else
static inline int current_core() { return -1; }
static inline void leave_core(int, int) {}
#endif

// Lets a worker that is queued behind this thread start.
static inline void yield_until(const int64_t* count, int64_t wanted) {
  while (__atomic_load_n(count, __ATOMIC_RELAXED) < wanted) sched_yield();
}
