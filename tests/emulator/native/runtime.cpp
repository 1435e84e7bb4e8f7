// The library that Python calls and every kernel links to. The interpreter's lock guards it.

#include "accesses.h"
#include "faults.h"
#include "transfers.h"

using namespace emulator;

namespace {

struct Strided {
  int device, rank;
  const long long *shape, *strides;
  Word run;  // adjacent bytes at each position
  bool to_device;
};

void move_run(const Strided& array, char* address, char* host) {
  const char* verb = array.to_device ? "write" : "read";
  const Allocation& allocation = arena.find(array.device, address, array.run, verb);
  const Place place{address, array.run, allocation.cells + (address - allocation.data), false};
  if (array.to_device) {
    std::fill_n(place.cells, array.run, Cell{kByHost, kNever});
    memcpy(address, host, array.run);
    return;
  }
  for (Word at = 0; at < array.run && !allow_uninitialised; ++at) {
    if (place.unwritten(at)) {
      fail("read of uninitialised global memory at %p: offset %td in an allocation of %llu bytes",
           address + at, address + at - allocation.data, allocation.size);
    }
  }
  memcpy(host, address, array.run);
}

void move(const Strided& array, int axis, char* address, char*& host) {
  if (axis == array.rank) {
    move_run(array, address, host);
    host += array.run;
    return;
  }
  for (long long at = 0; at < array.shape[axis]; ++at) {
    move(array, axis + 1, address + at * array.strides[axis], host);
  }
}

}  // namespace

EXPORT bool emulator_start() {
  catch_signals();
  return arena.exists() && stacks;
}

EXPORT char* emulator_allocate(int device, Word size) { return arena.allocate(device, size); }
EXPORT void emulator_release(char* data) { arena.release(data); }
EXPORT void emulator_allow_uninitialised(bool allow) { allow_uninitialised = allow; }

// Returns the device of the allocation that holds the address, -1 for the host, or else -2.
EXPORT int emulator_device_at(const char* address) {
  if (!arena.contains(address)) return -1;
  const Allocation* found = arena.near(address);
  return found && Word(address - found->data) <= found->size ? found->device : -2;
}

// Returns a device address that the host has touched since this was last asked, or null.
EXPORT void* emulator_take_host_access() {
  void* address = touched_by_host.exchange(nullptr);
  if (address) arena.close_all();
  return address;
}

// Copies between a strided array on a device and adjacent bytes on the host.
EXPORT const char* emulator_move(int device, char* address, int rank, const long long* shape,
                                 const long long* strides, Word run, char* host, bool to_device) {
  const Strided array{device, rank, shape, strides, run, to_device};
  const char* violation = attempt([&] { move(array, 0, address, host); });
  arena.close();
  return violation;
}

// `geometry` is the grid and then the block.
EXPORT const char* emulator_launch(int device, const Module* module, const uint3* geometry,
                                   const char* packed_arguments, Word shared_bytes) {
  if (order.now > kFlag / 2) {
    order.rewind();
    arena.forget_stamps();
    std::fill_n(shared_cells, kMaxSharedBytes, Cell{});
  }
  gridDim = geometry[0];
  blockDim = geometry[1];
  arguments = packed_arguments;
  dynamic_shared_bytes = shared_bytes;
  for (auto& copies : copies_in_flight) copies.clear();
  running_device = device;
  launcher = pthread_self();
  running = module;
  const char* violation = attempt(run_grid);
  running = nullptr;
  arena.close();
  return violation;
}
