// Abandons the call from Python that is under way, with a message.
#pragma once

#include <cstdarg>
#include <cstdio>

#include "interface.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

#pragma GCC visibility push(default)
extern "C" {
uint3 threadIdx, blockIdx, blockDim, gridDim;
}
#pragma GCC visibility pop

namespace emulator {

// A place to resume. GCC's builtins save three words, and make no system call.
struct Context {
  void* words[5];
};

[[noreturn, gnu::noinline]] static void jump(Context& context) {
  __builtin_longjmp(context.words, 1);
}

static Context caller;
static char message[1024];
static const Module* running;

[[noreturn, gnu::format(printf, 1, 2)]] static void fail(const char* format, ...) {
  int used = 0;
  if (running) {
    used = snprintf(message, sizeof message, "block (%u, %u, %u), thread (%u, %u, %u): ",
                    blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z);
  }
  va_list values;
  va_start(values, format);
  vsnprintf(message + used, sizeof message - used, format, values);
  va_end(values);
  jump(caller);
}

// Returns the message of the violation that ended the work, or null.
template <class Work> [[gnu::noinline]] static const char* attempt(Work work) {
  message[0] = 0;
  if (!__builtin_setjmp(caller.words)) work();
  return message[0] ? message : nullptr;
}

}  // namespace emulator
