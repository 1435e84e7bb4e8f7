// Runs a grid: a block at a time, and each warp as far as it can go before the next.
//
// A thread keeps a stack only while it waits for others. One that finishes hands its stack straight
// to the next, so a kernel that never synchronises runs as a plain loop.
#pragma once

#include <ucontext.h>

#include "memory.h"

namespace emulator {

constexpr Word kStackBytes = 256 << 10;
static char* const stacks = reserve(kMaxThreads * kStackBytes, PROT_READ | PROT_WRITE);

enum class State { kReady, kAtBarrier, kAtWarp, kDone };

struct Thread {
  uint3 index;
  State state;
  Context context;
  int line;
  // Its part in a warp's collective.
  Collective kind;
  unsigned mask;
  int operand, width;
  Word value, result;
};

static Thread threads[kMaxThreads];
static Context stack_bases[kMaxThreads];
static const char* arguments;
static int thread_count, started, finished;
static int at_barrier, barrier_line, votes, votes_counted;
static unsigned waiting_lanes[kMaxThreads / 32];
static std::vector<int> ready, idle_stacks;  // both are taken from the back
static int stack_count;

static void enter(int thread) {
  threadIdx = threads[thread].index;
  order.resume(thread);
}

static void start_block() {
  started = finished = at_barrier = votes = 0;
  memset(running->shared, kDirty, running->shared_end - running->shared);
  order.start_block();
}

static bool start_next_block() {
  if (++blockIdx.x == gridDim.x && (blockIdx.x = 0, ++blockIdx.y == gridDim.y) &&
      (blockIdx.y = 0, ++blockIdx.z == gridDim.z)) {
    return false;
  }
  if (order.now > kFlag - (kFlag >> 3)) fail("the launch is too long for the emulator");
  start_block();
  return true;
}

[[noreturn]] static void report_divergence() {
  int stuck = 0;
  while (stuck < thread_count && threads[stuck].state != State::kAtWarp) ++stuck;
  if (stuck < thread_count) {
    const Thread& thread = threads[stuck];
    threadIdx = thread.index;
    fail("divergent warp: not all lanes of the mask %#x reach the collective on line %d",
         thread.mask, thread.line);
  }
  for (stuck = 0; threads[stuck].state != State::kDone;) ++stuck;
  threadIdx = threads[stuck].index;
  fail("divergent barrier: this thread has returned, and %d wait on line %d", at_barrier,
       barrier_line);
}

// Leaves the thread that is running, which waits or is done.
[[noreturn]] static void run_another() {
  if (!ready.empty()) {
    const int next = ready.back();
    ready.pop_back();
    enter(next);
    jump(threads[next].context);
  }
  if (started == thread_count) report_divergence();
  const int stack = idle_stacks.back();
  idle_stacks.pop_back();
  jump(stack_bases[stack]);
}

[[gnu::noinline]] static void wait() {
  if (!__builtin_setjmp(threads[order.thread].context.words)) run_another();
}

[[noreturn, gnu::noinline]] static void run_threads(int stack) {
  do {
    while (started < thread_count && ready.empty()) {
      const int thread = started++;
      enter(thread);
      running->run(arguments);
      threads[thread].state = State::kDone;
      ++finished;
    }
    if (finished < thread_count) {
      idle_stacks.push_back(stack);
      run_another();
    }
  } while (start_next_block());
  jump(caller);
}

static Context stack_maker;

// Never returns, so the base stays a place from which the stack can start afresh.
static void mark_base(int stack) {
  if (!__builtin_setjmp(stack_bases[stack].words)) jump(stack_maker);
  run_threads(stack);
}

[[gnu::noinline]] static void make_stack(int stack) {
  char* low = stacks + stack * kStackBytes;
  mprotect(low, page_bytes, PROT_NONE);
  ucontext_t context;
  getcontext(&context);
  // Staggered, or the tops of all stacks would share a few cache sets.
  context.uc_stack = {low, 0, kStackBytes - stack % 128 * 448};
  makecontext(&context, reinterpret_cast<void (*)()>(mark_base), 1, stack);
  if (!__builtin_setjmp(stack_maker.words)) setcontext(&context);
}

[[noreturn]] static void run_grid() {
  thread_count = 0;
  for (unsigned z = 0; z < blockDim.z; ++z) {
    for (unsigned y = 0; y < blockDim.y; ++y) {
      for (unsigned x = 0; x < blockDim.x; ++x) threads[thread_count++].index = {x, y, z};
    }
  }
  while (stack_count < thread_count) make_stack(stack_count++);
  ready.clear();
  idle_stacks.clear();
  for (int stack = thread_count; stack--;) idle_stacks.push_back(stack);
  std::fill_n(waiting_lanes, kMaxThreads / 32, 0);
  blockIdx = {0, 0, 0};
  order.start_launch();
  start_block();
  run_another();
}

int meet_block(bool vote, int line) {
  if (at_barrier && line != barrier_line) {
    fail("divergent barrier: this thread waits on line %d, and others on line %d", line,
         barrier_line);
  }
  barrier_line = line;
  votes += vote;
  threads[order.thread].state = State::kAtBarrier;
  if (++at_barrier == thread_count) {
    votes_counted = votes;
    at_barrier = votes = 0;
    order.pass_barrier();
    for (int thread = thread_count; thread--;) ready.push_back(thread);
  }
  wait();
  return votes_counted;
}

static int source_lane(const Thread& thread, int lane) {
  const int first = lane & -thread.width, end = first + thread.width, step = thread.operand & 31;
  switch (thread.kind) {
    case Collective::kUp: return lane - step >= first ? lane - step : lane;
    case Collective::kDown: return lane + step < end ? lane + step : lane;
    case Collective::kXor: return (lane ^ step) < end ? lane ^ step : lane;
    default: return first + (step & (thread.width - 1));
  }
}

static unsigned lanes_holding(const Thread* warp, unsigned mask, Word value) {
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; ++lane) lanes |= unsigned(warp[lane].value == value) << lane;
  return lanes & mask;
}

// Gives each lane its result, if all have come for the same collective.
static void complete(int first, Collective kind, unsigned mask) {
  Thread* warp = threads + first;
  for (int lane = 0; lane < 32; ++lane) {
    if (mask >> lane & 1 && (warp[lane].kind != kind || warp[lane].mask != mask)) return;
  }
  if (kind == Collective::kSync) order.sync_warp(first, mask);
  const unsigned ballot = kind == Collective::kBallot ? lanes_holding(warp, mask, 1) : 0;
  for (int lane = 32; lane--;) {
    if (!(mask >> lane & 1)) continue;
    Thread& thread = warp[lane];
    if (kind == Collective::kBallot) {
      thread.result = ballot;
    } else if (kind == Collective::kMatch) {
      thread.result = lanes_holding(warp, mask, thread.value);
    } else {
      const int source = source_lane(thread, lane);
      thread.result = mask >> source & 1 ? warp[source].value : ~Word(0) / 0xFF * kDirty;
    }
    thread.state = State::kReady;
    ready.push_back(first + lane);
  }
  waiting_lanes[first / 32] &= ~mask;
}

Word meet_warp(Collective kind, unsigned mask, Word value, int operand, int width, int line) {
  const int lane = order.thread & 31, first = order.thread - lane;
  if (!(mask >> lane & 1)) fail("the mask %#x on line %d leaves out its own lane", mask, line);
  if (width < 1 || width > 32 || width & (width - 1)) {
    fail("the shuffle on line %d has a width of %d", line, width);
  }
  Thread& thread = threads[order.thread];
  thread.state = State::kAtWarp;
  thread.line = line;
  thread.kind = kind;
  thread.mask = mask;
  thread.operand = operand;
  thread.width = width;
  thread.value = value;
  if (((waiting_lanes[first / 32] |= 1u << lane) & mask) == mask) complete(first, kind, mask);
  wait();
  return thread.result;
}

void fence() { order.fence(); }

}  // namespace emulator
