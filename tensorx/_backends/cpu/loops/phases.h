// Lets one thread lead a series of parallel phases, such as the steps of a factorisation.
#pragma once

#include <stdint.h>

// Set at import: runs the tasks on the threads, and waits. As a poll, it may not return.
inline void (*phase_hook)(void (*work)(const void*, int64_t, int64_t, char*), const void* job,
                          int64_t tasks, double nanoseconds, int64_t scratch_bytes);

// Code that is written over this serves both a phased kernel and one task of a plain one.
struct Phases {
  int64_t scratch_bytes = 0;  // for each thread of a phase
  char* own = nullptr;        // that scratch, if this thread does the phases alone
  bool alone = false;

  // Calls f(begin, end, scratch) on ranges of the tasks, which take one thread `nanoseconds`.
  template <class F> void run(int64_t tasks, double nanoseconds, const F& f) const {
    const auto work = [](const void* job, int64_t begin, int64_t end, char* scratch) {
      (*static_cast<const F*>(job))(begin, end, scratch);
    };
    if (tasks <= 0) return;
    if (alone) work(&f, 0, tasks, own);
    else phase_hook(work, &f, tasks, nanoseconds, scratch_bytes);
  }
};
