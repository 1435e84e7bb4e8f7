// Sorts any number of integers: splits them by their leading bits until the network can take over.
#pragma once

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

  struct Range { i64 least, greatest; };

  template <class At> Range range(i64 size, At at) const {
    split(size, [&](int part, i64 begin, i64 end) {
      auto least = highest<decltype(at(0))>(), greatest = lowest<decltype(at(0))>();
      for (i64 i = begin; i < end; ++i) least = min(least, at(i)), greatest = max(greatest, at(i));
      bench(part).least = least, bench(part).greatest = greatest;
    });
    Range all = {bench(0).least, bench(0).greatest};
    for (int part = 1; part < team.parts; ++part)
      all = {min(all.least, bench(part).least), max(all.greatest, bench(part).greatest)};
    return all;
  }
};

TX_FN int bit_width(u64 x) { return x ? 64 - __builtin_clzll(x) : 0; }

template <class W> bool is_sorted(const W* words, i64 size) {
  using V = Vec<W>;
  i64 i = 0;
  for (; i + kLanes<V> < size; i += kLanes<V>)
    if (any(load<V>(words + i) > load<V>(words + i + 1))) return false;
  for (; i + 1 < size; ++i)
    if (words[i] > words[i + 1]) return false;
  return true;
}

// Moves the words into buckets in rising order, and returns how many. Bins are fine, and are then
// grouped, so that the buckets are even however the values are spread.
template <class W>
int partition(const Crew& crew, W* __restrict to, const W* from, i64 size, i64* starts) {
  const auto range = crew.range(size, [=](i64 i) { return from[i]; });
  const u64 least = range.least, span = range.greatest - least;
  const int shift = max(0, bit_width(span) - min(kMostBinBits, bit_width(size) - 4));
  const int bins = (span >> shift) + 1, parts = crew.team.parts;
  const auto bin_of = [=](W word) { return (word - least) >> shift; };
  crew.split(size, [&](int part, i64 begin, i64 end) {
    u32* const __restrict counts = crew.bench(part).counts;
    memset(counts, 0, bins * sizeof(u32));
    for (i64 i = begin; i < end; ++i) ++counts[bin_of(from[i])];
  });

  // Two neighbours together exceed `room`, which bounds the number of buckets.
  const i64 room = max(kNetworkSize<W>, 2 * size / kMostBuckets + 1);
  u16* const bucket_of = crew.bench(0).bucket_of;
  int buckets = 0;
  starts[0] = 0;
  for (i64 bin = 0, first = 0, filled = 0; bin <= bins; ++bin) {
    i64 count = 0;
    for (int part = 0; part < parts && bin < bins; ++part) count += crew.bench(part).counts[bin];
    if (bin == bins || (count && filled && filled + count > room)) {
      i64 place = starts[buckets];
      for (int part = 0; part < parts; ++part) {
        crew.bench(part).next[buckets] = place;
        for (i64 each = first; each < bin; ++each) place += crew.bench(part).counts[each];
      }
      starts[++buckets] = place, first = bin, filled = 0;
    }
    if (bin < bins) bucket_of[bin] = buckets, filled += count;
  }

  crew.split(size, [&](int part, i64 begin, i64 end) {
    i64* const __restrict next = crew.bench(part).next;
    for (i64 i = begin; i < end; ++i) {
      const W word = from[i];
      W* const place = to + next[bucket_of[bin_of(word)]]++;
      *place = word;
      __builtin_prefetch(place + 64 / sizeof(W), 1);
    }
  });
  return buckets;
}

// The sorted words end up in `to`, which is `from` or `spare`; the other is left in any state.
template <class W> void sort_words(const Crew& crew, W* to, W* from, W* spare, i64 size) {
  if (is_sorted(from, size)) {
    if (to != from) memcpy(to, from, size * sizeof(W));
    return;
  }
  if (size <= kNetworkSize<W>) return sort_by_network(to, from, size, crew.bench(0).network);
  i64 starts[kMostBuckets + 3];
  const int buckets = partition(crew, spare, from, size, starts);
  const auto sort_bucket = [&](const Crew& sorters, int bucket) {
    const i64 start = starts[bucket];
    sort_words(sorters, to + start, spare + start, from + start, starts[bucket + 1] - start);
  };
  const auto needs_all = [&](int bucket) {
    return (starts[bucket + 1] - starts[bucket]) * crew.team.parts > size;
  };
  for (int bucket = 0; bucket < buckets; ++bucket)
    if (needs_all(bucket)) sort_bucket(crew, bucket);
  int claimed = 0;
  crew.split(size, [&](int part, i64, i64) {
    for (int bucket; (bucket = __atomic_fetch_add(&claimed, 1, __ATOMIC_RELAXED)) < buckets;)
      if (!needs_all(bucket)) sort_bucket(crew.alone(part), bucket);
  });
}

TX_END
