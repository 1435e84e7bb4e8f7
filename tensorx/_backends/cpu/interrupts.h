// Lets a signal end a job. Its tasks hold no resources, so a thread leaves them by a long jump.
#pragma once

#include <Python.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>

#include <chrono>
#include <thread>
#include <utility>

namespace interrupts {

using Clock = std::chrono::steady_clock;
using Work = void (*)(const void* job, int64_t begin, int64_t end, char* scratch);

// Each poll takes the GIL, which a busy Python thread keeps for another 5 ms.
constexpr std::chrono::milliseconds kPollInterval{100};

// What the threads of one job share.
struct Watch {
  Clock::time_point next_poll;
  bool stopped;  // then the main thread has an exception set
};

// The long-jump target by which a thread abandons its tasks.
struct Exit {
  Watch* watch;
  sigjmp_buf place;
};

static thread_local Exit* current_exit;
static pthread_t main_thread;

static int note_main_thread(void*) { return main_thread = pthread_self(), 0; }
static inline bool is_main_thread() { return pthread_equal(pthread_self(), main_thread); }
static inline void begin_watch(Watch* watch) { *watch = {Clock::now() + kPollInterval, false}; }

// Whatever is started until `resume` is no part of this thread's tasks.
static inline Exit* suspend() { return std::exchange(current_exit, nullptr); }

static inline void resume(Exit* exit, bool failed) {
  current_exit = exit;
  if (!failed) return;
  __atomic_store_n(&exit->watch->stopped, true, __ATOMIC_RELAXED);
  siglongjmp(exit->place, 1);
}

static void poll_interrupts() {
  Exit* const exit = current_exit;
  if (!exit) return;
  if (__atomic_load_n(&exit->watch->stopped, __ATOMIC_RELAXED)) siglongjmp(exit->place, 1);
  if (!is_main_thread() || Clock::now() < exit->watch->next_poll) return;
  suspend();
  const PyGILState_STATE state = PyGILState_Ensure();
  const bool failed = PyErr_CheckSignals() < 0;
  PyGILState_Release(state);
  exit->watch->next_poll = Clock::now() + kPollInterval;
  resume(exit, failed);
}

// Does the tasks, unless one of their polls finds that the job has been stopped.
static void attempt(Watch* watch, Work work, const void* job, int64_t begin, int64_t end,
                    char* scratch) {
  Exit exit;
  exit.watch = watch;
  if (sigsetjmp(exit.place, 0) == 0) {
    current_exit = &exit;
    work(job, begin, end, scratch);
  }
  current_exit = nullptr;
}

// Waits for the other threads here, because no signal is seen from within OpenMP's barrier.
static inline void watch_until(const int64_t* count, int64_t wanted) {
  const auto tired = Clock::now() + std::chrono::milliseconds(5);
  while (__atomic_load_n(count, __ATOMIC_RELAXED) < wanted) {
    if (Clock::now() < tired) std::this_thread::yield();
    else std::this_thread::sleep_for(std::chrono::microseconds(100));
    poll_interrupts();
  }
}

}  // namespace interrupts
