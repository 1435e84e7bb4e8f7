// Turns undefined behaviour and signals into violations.
#pragma once

#include <pthread.h>
#include <signal.h>

#include <atomic>

#include "memory.h"

namespace emulator {

// The layouts in which g++'s undefined-behaviour sanitizer describes a check.
struct Site {
  const char* file;
  unsigned line, column;
  const char* name() const { return basename(file); }
};
struct TypeName {
  unsigned short kind, width;
  char text[1];
};
struct TypedSite : Site {
  const TypeName* type;
};

EXPORT void __ubsan_handle_type_mismatch_v1_abort(const TypedSite* site, void* address) {
  fail("misaligned access to %s at %p (%s:%u)", site->type->text, address, site->name(),
       site->line);
}

EXPORT void __ubsan_handle_out_of_bounds_abort(const TypedSite* site, uintptr_t index) {
  fail("index %d is out of bounds of %s (%s:%u)", int(index), site->type->text, site->name(),
       site->line);
}

EXPORT void __ubsan_handle_shift_out_of_bounds_abort(const TypedSite* site, uintptr_t,
                                                     uintptr_t by) {
  fail("bad shift of %s by %d (%s:%u)", site->type->text, int(by), site->name(), site->line);
}

EXPORT void __ubsan_handle_float_cast_overflow_abort(const TypedSite* site, uintptr_t) {
  fail("a cast of %s to an integer overflows (%s:%u)", site->type->text, site->name(), site->line);
}

static struct sigaction earlier_actions[NSIG];
static pthread_t launcher;
static std::atomic<void*> touched_by_host;

static void on_signal(int number, siginfo_t* info, void*) {
  void* address = info->si_addr;
  const bool on_device = number == SIGSEGV && arena.contains(address);
  if (running && pthread_equal(launcher, pthread_self())) {
    // A struct that a call takes or returns in place is not reported, so nothing has opened it.
    if (Allocation* found = on_device ? arena.near(address) : nullptr; found && !found->open) {
      return arena.open(*found);
    }
    if (number == SIGFPE) fail("integer division by zero, or overflow in a division");
    if (number == SIGSEGV) fail("stack overflow or wild access at %p", address);
    fail("the kernel trapped");
  }
  if (on_device) {
    // Host code cannot be abandoned, so it goes on, and Python hears of it afterwards.
    touched_by_host = address;
    mprotect(reinterpret_cast<void*>(uintptr_t(address) & -page_bytes), page_bytes,
             PROT_READ | PROT_WRITE);
    return;
  }
  sigaction(number, &earlier_actions[number], nullptr);
  raise(number);
}

static void catch_signals() {
  struct sigaction action = {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  for (int number : {SIGSEGV, SIGFPE, SIGILL, SIGTRAP}) {
    sigaction(number, &action, &earlier_actions[number]);
  }
}

}  // namespace emulator
