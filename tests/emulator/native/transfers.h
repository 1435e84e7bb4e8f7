// Data on its way between the lanes of a warp, or from global into shared memory.
#pragma once

#include "accesses.h"

namespace emulator {

struct Copy {
  void* target;
  const void* source;
  Word size;
  int age;  // how many batches have been committed since it started
};

static std::vector<Copy> copies_in_flight[kMaxThreads];
static Word dynamic_shared_bytes;

void need_shared(Word size) {
  if (size > dynamic_shared_bytes) {
    fail("the kernel needs %llu bytes of dynamic shared memory, and was launched with %llu", size,
         dynamic_shared_bytes);
  }
}

// The bytes may arrive at any time, so the target counts as written now and again at the end.
void start_copy(void* target, const void* source, Word size) {
  if ((uintptr_t(target) | uintptr_t(source)) % size)
    fail("misaligned asynchronous copy of %llu bytes from %p to %p", size, source, target);
  check(target, size, Access::kWrite);
  memset(target, 0xFF, size);
  copies_in_flight[order.thread].push_back({target, source, size, 0});
}

void commit_copies() {
  for (Copy& copy : copies_in_flight[order.thread]) ++copy.age;
}

void finish_copies(int pending_batches) {
  std::erase_if(copies_in_flight[order.thread], [&](const Copy& copy) {
    if (copy.age <= pending_batches) return false;
    check(copy.target, copy.size, Access::kWrite);
    if (copy.source) check(copy.source, copy.size, Access::kRead);
    copy.source ? memcpy(copy.target, copy.source, copy.size) : memset(copy.target, 0, copy.size);
    return true;
  });
}

// Two boards, because a lane may come with its next words while others still read these.
const Shared* share_in_warp(const Shared& own, int line) {
  static Shared boards[2][kMaxThreads];
  static bool turns[kMaxThreads / 32];
  const int thread = order.thread;
  const bool turn = turns[thread / 32];
  boards[turn][thread] = own;
  meet_warp(Collective::kBallot, ~0u, 0, 0, 32, line);
  turns[thread / 32] = !turn;
  return boards[turn] + (thread & -32);
}

}  // namespace emulator
