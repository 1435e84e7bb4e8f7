// Device memory: pages that are never reused, and are closed except while the emulator uses them.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <unordered_set>

#include "order.h"
#include "violation.h"

namespace emulator {

constexpr unsigned char kDirty = 0xCD;
constexpr Word kArenaBytes = 1ull << 40, kAllocationAlignment = 256;
static const int page_bits = __builtin_ctzl(sysconf(_SC_PAGESIZE));
static const Word page_bytes = Word(1) << page_bits;

// The last write of one byte, and the oldest read that a later write could race with.
struct Cell {
  Stamp write, read;
  bool operator==(const Cell&) const = default;
};

struct Allocation {
  char* data;
  Word size;
  Cell* cells;
  int device;
  bool open;

  char* pages() const { return data - kAllocationAlignment; }
  // With the page after it, so that an overrun is described in terms of this allocation.
  Word span() const { return ((kAllocationAlignment + size) / page_bytes + 2) * page_bytes; }
};

static char* reserve(Word size, int protection, char* at = nullptr) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
  void* start = mmap(at, size, protection, flags, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<char*>(start);
}

class Arena {
 public:
  bool exists() const { return start && by_page; }
  bool contains(const void* address) const { return offset(address) < kArenaBytes; }
  Allocation* near(const void* address) const { return by_page[offset(address) >> page_bits]; }

  char* allocate(int device, Word size) {
    Allocation wanted{start + used + kAllocationAlignment, size, nullptr, device, false};
    if (wanted.span() > kArenaBytes - used) return nullptr;
    wanted.cells = static_cast<Cell*>(calloc(size + 1, sizeof(Cell)));
    if (!wanted.cells) return nullptr;
    Allocation* allocation = *live.insert(new Allocation(wanted)).first;
    used += wanted.span();
    assign_pages(wanted, allocation);
    open(*allocation);
    memset(wanted.data, kDirty, size);
    close();
    return wanted.data;
  }

  void release(char* data) {
    Allocation* allocation = near(data);
    assign_pages(*allocation, nullptr);
    reserve(allocation->span(), PROT_NONE, allocation->pages());
    live.erase(allocation);
    free(allocation->cells);
    delete allocation;
  }

  // Returns the allocation that holds all of the bytes, open.
  Allocation& find(int device, const char* address, Word size, const char* verb) {
    Allocation* found = contains(address) ? near(address) : nullptr;
    if (!found || found->device != device || Word(address - found->data) > found->size ||
        size > found->size - Word(address - found->data)) {
      refuse(device, address, size, verb);
    }
    if (!found->open) open(*found);
    return *found;
  }

  void open(Allocation& allocation) {
    mprotect(allocation.pages(), allocation.span(), PROT_READ | PROT_WRITE);
    allocation.open = true;
    opened.push_back(&allocation);
  }

  void close() {
    for (Allocation* allocation : opened) {
      mprotect(allocation->pages(), allocation->span(), PROT_NONE);
      allocation->open = false;
    }
    opened.clear();
  }

  void close_all() { mprotect(start, kArenaBytes, PROT_NONE); }

  void forget_stamps() {
    for (Allocation* allocation : live) {
      for (Cell* cell = allocation->cells; cell < allocation->cells + allocation->size; ++cell) {
        *cell = {std::min(cell->write, kByHost), kNever};
      }
    }
  }

 private:
  Word offset(const void* address) const { return uintptr_t(address) - uintptr_t(start); }

  void assign_pages(const Allocation& of, Allocation* to) {
    std::fill_n(by_page + (offset(of.pages()) >> page_bits), of.span() >> page_bits, to);
  }

  [[noreturn]] void refuse(int device, const char* address, Word size, const char* verb) const {
    char what[96];
    snprintf(what, sizeof what, "%s of %llu bytes at %p", verb, size, address);
    if (!contains(address)) fail("%s, which is not device memory", what);
    const Allocation* found = near(address);
    if (!found) fail("%s, which is freed or was never allocated", what);
    if (found->device != device) {
      fail("%s, which is on device %d, not device %d", what, found->device, device);
    }
    fail("%s is out of bounds: offset %td in an allocation of %llu bytes", what,
         address - found->data, found->size);
  }

  char* start = reserve(kArenaBytes, PROT_NONE);
  Allocation** by_page = reinterpret_cast<Allocation**>(
      reserve((kArenaBytes >> page_bits) * sizeof(Allocation*), PROT_READ | PROT_WRITE));
  Word used = 0;
  std::unordered_set<Allocation*> live;
  std::vector<Allocation*> opened;
};

static Arena arena;

}  // namespace emulator
