// The threads that sort one line together, and their memory.
#pragma once

#include "checkpoint.h"
#include "sort_network.h"

TX_BEGIN

inline constexpr int kMostBinBits = 16, kMostBuckets = 1024;

// A thread's own memory.
struct alignas(64) Workbench {
  char network[2 * kNetworkVectors * kVectorBytes];
  u32 counts[1 << kMostBinBits];
  u16 bucket_of[1 << kMostBinBits];
  i64 next[kMostBuckets + 2];  // where its next word for each bucket goes
  i64 least, greatest, begin, end, found;  // of its share
  bool flag;
};
static_assert(sizeof(Workbench) <= kWorkbenchBytes);

// The threads that share one line.
struct Crew {
  SortTeam team;
  char* benches;

  Workbench& bench(int part) const { return *(Workbench*)(benches + part * kWorkbenchBytes); }
  Crew alone(int part) const { return {{1, nullptr}, (char*)&bench(part)}; }
  i64 share(i64 size, int part) const { return (unsigned __int128)size * part / team.parts; }

  // Calls f(part, begin, end) for each share of `size` elements.
  template <class F> void split(i64 size, F f) const {
    if (team.parts == 1) return f(0, 0, size);
    const auto each = [&](int part) { f(part, share(size, part), share(size, part + 1)); };
    const auto work = [](const void* job, int64_t begin, int64_t end, char*) noexcept {
      for (; begin < end; ++begin) (*static_cast<decltype(&each)>(job))(begin);
    };
    team.run(work, &each, team.parts, size);
  }

  // The same for each stretch of each share, in order.
  template <class F> void sweep(i64 size, F f) const {
    split(size, [&](int part, i64 begin, i64 end) {
      by_stretches(begin, end, [&](i64 first, i64 last) TX_LAMBDA { f(part, first, last); });
    });
  }

  // Each part counts the elements of its share in each bin.
  template <class Bin> void count(i64 size, int bins, Bin bin_at) const {
    split(size, [&](int part, i64 begin, i64 end) {
      u32* const __restrict counts = bench(part).counts;
      memset(counts, 0, bins * sizeof(u32));
      by_stretches(begin, end, [=](i64 first, i64 last) TX_LAMBDA {
        for (i64 i = first; i < last; ++i) ++counts[bin_at(i)];
      });
    });
  }

  struct Range { i64 least, greatest; };

  template <class At> Range range(i64 size, At at) const {
    split(size, [&](int part, i64 begin, i64 end) {
      auto least = highest<decltype(at(0))>(), greatest = lowest<decltype(at(0))>();
      by_stretches(begin, end, [&](i64 i, i64 last) TX_LAMBDA {
        for (; i < last; ++i) least = min(least, at(i)), greatest = max(greatest, at(i));
      });
      bench(part).least = least, bench(part).greatest = greatest;
    });
    Range all = {bench(0).least, bench(0).greatest};
    for (int part = 1; part < team.parts; ++part)
      all = {min(all.least, bench(part).least), max(all.greatest, bench(part).greatest)};
    return all;
  }
};

// The first place from `begin` at which `holds` is false; it is true of a prefix.
template <class F> TX_FN i64 prefix_end(i64 begin, i64 end, F holds) {
  while (begin < end) {
    const i64 middle = begin + (end - begin) / 2;
    if (holds(middle)) begin = middle + 1;
    else end = middle;
  }
  return begin;
}

TX_END
