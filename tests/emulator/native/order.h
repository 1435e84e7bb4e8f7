// Which accesses happen before which.
//
// Each stretch that a thread runs between synchronisations takes the next stamp. Blocks run one at
// a time, so a stamp's size tells whether it is of an earlier launch, block or barrier.
#pragma once

#include <algorithm>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "interface.h"

namespace emulator {

using Stamp = uint32_t;
constexpr Stamp kNever = 0, kByHost = 1;
// Set on a write that was atomic, and on a read that other lanes of the warp made too.
constexpr Stamp kFlag = 1u << 31;
constexpr int kMaxThreads = 1024;

class Order {
 public:
  Stamp now = kByHost, launch_start = 0, block_start = 0;
  int thread = 0;

  void start_launch() {
    launch_start = now + 1;
    released_at.clear();
  }

  void start_block() {
    block_start = fenced_until = now + 1;
    fenced.clear();
    if (!acquired.empty()) acquired.clear();
    pass_barrier();
  }

  void pass_barrier() {
    barrier = now + 1;
    owners.clear();
  }

  void resume(int next) {
    thread = next;
    owners.push_back(next);
    ++now;
  }

  void sync_warp(int first, unsigned mask) {
    for (int lane = 0; lane < 32; ++lane) {
      if (!(mask >> lane & 1)) continue;
      Stamp* known = synced[first + lane];
      for (int other = 0; other < 32; ++other)
        known[other] = mask >> other & 1 ? now : known[other];
    }
  }

  // Starts again from the lowest stamp; the caller forgets those that it has stored.
  void rewind() {
    now = kByHost;
    std::fill_n(&synced[0][0], kMaxThreads * 32, kNever);
  }

  // The thread of a stamp taken since the last barrier, or -1.
  int owner(Stamp stamp) const { return stamp < barrier ? -1 : owners[stamp - barrier]; }
  bool in_this_warp(Stamp stamp) const { return owner(stamp) >> 5 == thread >> 5; }

  bool precedes(Stamp stamp, bool whole_warp = false) const {
    if (stamp < launch_start) return true;
    if (stamp < block_start) return was_handed_over(stamp);
    if (stamp < barrier) return true;
    if (owner(stamp) == thread && !whole_warp) return true;
    return in_this_warp(stamp) && stamp <= synced[thread][owner(stamp) & 31];
  }

  // Blocks hand data over by a fence and then an atomic, to one whose atomic there comes later.
  void fence() {
    for (; fenced_until < barrier; ++fenced_until) fenced.push_back(fenced_until);
    for (Stamp stamp = barrier; stamp <= now; ++stamp) {
      if (precedes(stamp)) fenced.push_back(stamp);
    }
    resume(thread);
  }

  void note_atomic(uintptr_t address) {
    if (!fenced.empty()) released_at.resize(now + 1 - launch_start);
    std::erase_if(fenced, [&](Stamp stamp) {
      return precedes(stamp) && (released_at[stamp - launch_start] = address);
    });
    if (!released_at.empty()) acquired.try_emplace(address, now);
  }

  bool has_acquired(uintptr_t address) const {
    const auto found = acquired.find(address);
    return found != acquired.end() && precedes(found->second);
  }

 private:
  bool was_handed_over(Stamp stamp) const {
    const size_t index = stamp - launch_start;
    return index < released_at.size() && has_acquired(released_at[index]);
  }

  Stamp barrier = 0, fenced_until = 0;
  std::vector<short> owners;
  Stamp synced[kMaxThreads][32] = {};  // when a thread last met each lane in __syncwarp
  std::vector<Stamp> fenced;
  std::vector<uintptr_t> released_at;
  std::unordered_map<uintptr_t, Stamp> acquired;
};

static Order order;

}  // namespace emulator
