// Checks each load and store of a kernel, which g++'s thread sanitizer reports here.
#pragma once

#include "threads.h"

namespace emulator {

constexpr Word kMaxSharedBytes = (48 + 227) << 10;
static Cell shared_cells[kMaxSharedBytes];
static int running_device;
static bool allow_uninitialised;

static const char* name_of(Access access) {
  return access == Access::kRead ? "read" : access == Access::kWrite ? "write" : "atomic update";
}

struct Place {
  const char* address;
  Word size;
  Cell* cells;
  bool shared;

  const char* space() const { return shared ? "shared" : "global"; }
  // Shared memory forgets all that earlier blocks did.
  Stamp current(Stamp stamp) const {
    return shared && (stamp & ~kFlag) < order.block_start ? kNever : stamp;
  }
  // The contents count too, since the sanitizer misses a struct that a call returns in place.
  bool unwritten(Word at) const {
    return current(cells[at].write) == kNever && address[at] == char(kDirty);
  }
};

// A struct's padding never comes first, and is shorter than its alignment.
[[gnu::cold]] static void check_initialised(const Place& place, Access access) {
  if (allow_uninitialised) return;
  Word gap = 0;
  for (Word at = 0; at < place.size; ++at) {
    gap = place.unwritten(at) ? gap + 1 : 0;
    if (gap && (at == 0 || gap >= 8 || 2 * gap >= place.size)) {
      fail("%s of %llu bytes of uninitialised %s memory at %p", name_of(access), place.size,
           place.space(), place.address);
    }
  }
}

[[noreturn, gnu::cold]] static void report_race(const Place& place, Access access, Stamp stamp,
                                                const char* earlier) {
  char who[64] = "another block";
  if (const int owner = order.owner(stamp); owner == order.thread) {
    strcpy(who, "another lane of the warp");
  } else if (owner >= 0) {
    const uint3 index = threads[owner].index;
    snprintf(who, sizeof who, "thread (%u, %u, %u)", index.x, index.y, index.z);
  }
  fail("race: %s of %llu bytes of %s memory at %p, unordered with %s by %s", name_of(access),
       place.size, place.space(), place.address, earlier, who);
}

template <Access access> [[gnu::always_inline]] inline Cell updated(const Place& place, Cell cell) {
  cell = {place.current(cell.write), place.current(cell.read)};
  if (access != Access::kWrite && cell.write == kNever) check_initialised(place, access);
  const Stamp write = cell.write & ~kFlag, read = cell.read & ~kFlag;
  const bool after_write = order.precedes(write),
             after_read = order.precedes(read, cell.read & kFlag);
  if (!after_write) {
    const bool atomic = cell.write & kFlag;
    if (!atomic || (access != Access::kAtomic && !order.has_acquired(uintptr_t(place.address)))) {
      report_race(place, access, write, atomic ? "an atomic update" : "a write");
    }
  }
  if constexpr (access == Access::kRead) {
    if (after_read) return {cell.write, order.now};
    return {cell.write, order.in_this_warp(read) ? order.now | kFlag : cell.read};
  }
  if (!after_read) report_race(place, access, read, "a read");
  if constexpr (access == Access::kAtomic) {
    return {after_write ? order.now | kFlag : cell.write, kNever};
  }
  return {order.now, kNever};
}

template <Access access>
[[gnu::noinline]] static void check_memory(const char* address, Word size) {
  Place place{address, size, nullptr, address >= running->shared && address < running->shared_end};
  if (place.shared) {
    if (address + size > running->shared_end) {
      fail("%s of %llu bytes at %p is out of bounds of shared memory", name_of(access), size,
           address);
    }
    place.cells = shared_cells + (address - running->shared);
  } else if (access == Access::kRead && address >= running->image && address < running->shared) {
    return;
  } else {
    const Allocation& allocation = arena.find(running_device, address, size, name_of(access));
    place.cells = allocation.cells + (address - allocation.data);
  }
  // Neighbouring bytes nearly always have the same past.
  for (Word at = 0; at < size;) {
    const Cell before = place.cells[at], after = updated<access>(place, before);
    do place.cells[at] = after;
    while (++at < size && place.cells[at] == before);
  }
}

template <Access access> [[gnu::always_inline]] inline void check(const void* address, Word size) {
  if (uintptr_t(address) - uintptr_t(stacks) < kMaxThreads * kStackBytes) return;
  check_memory<access>(static_cast<const char*>(address), size);
}

void check(const void* address, Word size, Access access) {
  if (access == Access::kRead) return check<Access::kRead>(address, size);
  if (access == Access::kWrite) return check<Access::kWrite>(address, size);
  if (uintptr_t(address) % size)
    fail("misaligned atomic update of %llu bytes at %p", size, address);
  check_memory<Access::kAtomic>(static_cast<const char*>(address), size);
  if (arena.contains(address)) order.note_atomic(uintptr_t(address));
}

#define HOOKS(verb, access)                                                          \
  EXPORT void __tsan_##verb##1(void* address) { check<access>(address, 1); }         \
  EXPORT void __tsan_##verb##2(void* address) { check<access>(address, 2); }         \
  EXPORT void __tsan_##verb##4(void* address) { check<access>(address, 4); }         \
  EXPORT void __tsan_##verb##8(void* address) { check<access>(address, 8); }         \
  EXPORT void __tsan_##verb##16(void* address) { check<access>(address, 16); }       \
  EXPORT void __tsan_##verb##_range(void* address, size_t size) { check<access>(address, size); }
HOOKS(read, Access::kRead)
HOOKS(write, Access::kWrite)
#undef HOOKS

EXPORT void __tsan_init() {}

}  // namespace emulator
