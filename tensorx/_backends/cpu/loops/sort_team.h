// The threads that sort one line together, and their memory.
#pragma once

#include "phases.h"
#include "poll.h"
#include "sort_network.h"

TX_BEGIN

inline constexpr int kMaxBinBits = 16, kMaxBuckets = 1024;

// A thread's own memory.
struct alignas(64) Workspace {
  char network[2 * kNetworkVectors * kVectorBytes];
  u32 counts[1 << kMaxBinBits];
  u16 bucket_of[1 << kMaxBinBits];
  i64 next[kMaxBuckets + 2];  // where its next word for each bucket goes
  i64 least, greatest, begin, end, found;  // of its share
  bool flag;
};
static_assert(sizeof(Workspace) <= kWorkspaceBytes);

// The threads that share one line.
struct Team {
  int parts;
  char* workspaces;

  Workspace& workspace(int part) const {
    return *(Workspace*)(workspaces + part * kWorkspaceBytes);
  }
  Team alone(int part) const { return {1, (char*)&workspace(part)}; }
  i64 share(i64 size, int part) const { return (unsigned __int128)size * part / parts; }

  // Calls f(part, begin, end) for each share of `size` elements.
  template <class F> void split(i64 size, F f) const {
    if (parts == 1) return f(0, 0, size);
    Phases{}.run(parts, size, [&](i64 part, i64 end, char*) {
      for (; part < end; ++part) f(part, share(size, part), share(size, part + 1));
    });
  }

  // The same for each segment of each share, in order.
  template <class F> void sweep(i64 size, F f) const {
    split(size, [&](int part, i64 begin, i64 end) {
      by_segments(begin, end, [&](i64 first, i64 last) TX_LAMBDA { f(part, first, last); });
    });
  }

  // Each part counts the elements of its share in each bin.
  template <class Bin> void count(i64 size, int bins, Bin bin_at) const {
    split(size, [&](int part, i64 begin, i64 end) {
      u32* const __restrict counts = workspace(part).counts;
      memset(counts, 0, bins * sizeof(u32));
      by_segments(begin, end, [=](i64 first, i64 last) TX_LAMBDA {
        for (i64 i = first; i < last; ++i) ++counts[bin_at(i)];
      });
    });
  }

  struct Range { i64 least, greatest; };

  template <class At> Range range(i64 size, At at) const {
    split(size, [&](int part, i64 begin, i64 end) {
      auto least = highest<decltype(at(0))>(), greatest = lowest<decltype(at(0))>();
      by_segments(begin, end, [&](i64 i, i64 last) TX_LAMBDA {
        for (; i < last; ++i) least = min(least, at(i)), greatest = max(greatest, at(i));
      });
      workspace(part).least = least, workspace(part).greatest = greatest;
    });
    Range all = {workspace(0).least, workspace(0).greatest};
    for (int part = 1; part < parts; ++part)
      all = {min(all.least, workspace(part).least), max(all.greatest, workspace(part).greatest)};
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
