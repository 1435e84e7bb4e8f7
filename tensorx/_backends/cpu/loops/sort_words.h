// Sorts any number of integers: splits them, by their leading bits or around pivots, until the
// network can take over.
#pragma once

#include "sort_counting.h"
#include "sort_split.h"

TX_BEGIN

// The network is at its best within the L1 cache. With many lanes, it beats a partition for
// some way beyond that.
template <class W> inline constexpr i64 kBucketSize = 256 * kLanes<Vec<W>>;
template <class W> inline constexpr i64 kNetworkSize =
    kBucketSize<W> * (kLanes<Vec<W>> == 16 ? 8 : kLanes<Vec<W>> == 8 ? 2 : 1);
static_assert(kNetworkSize<i32> <= kNetworkVectors * kLanes<Vec<i32>>);

TX_FN int bit_width(u64 x) { return x ? 64 - __builtin_clzll(x) : 0; }

template <class W> bool is_sorted(const W* words, i64 size) {
  using V = Vec<W>;
  i64 i = 0;
  for (InterruptPoller poller; i + kLanes<V> < size; i += kLanes<V>) {
    if (any(load<V>(words + i) > load<V>(words + i + 1))) return false;
    poller.after(kLanes<V>);
  }
  for (; i + 1 < size; ++i)
    if (words[i] > words[i + 1]) return false;
  return true;
}

// Moves the words into buckets in rising order, and returns how many. Bins are fine, and are then
// grouped, so that the buckets are even however the values are spread.
template <class W>
int partition(const Team& team, W* __restrict to, const W* from, i64 size, u64 least, u64 span,
              i64* starts) {
  const int shift = max(0, bit_width(span) - min(kMaxBinBits, bit_width(size) - 4));
  const int bins = (span >> shift) + 1, parts = team.parts;
  const auto bin_of = [=](W word) { return (word - least) >> shift; };
  team.count(size, bins, [=](i64 i) { return bin_of(from[i]); });

  // Two neighbours together exceed `room`, which bounds the number of buckets.
  const i64 room = max(kBucketSize<W>, 2 * size / kMaxBuckets + 1);
  u16* const bucket_of = team.workspace(0).bucket_of;
  int buckets = 0;
  starts[0] = 0;
  for (i64 bin = 0, first = 0, filled = 0; bin <= bins; ++bin) {
    i64 count = 0;
    for (int part = 0; part < parts && bin < bins; ++part)
      count += team.workspace(part).counts[bin];
    if (bin == bins || (count && filled && filled + count > room)) {
      i64 place = starts[buckets];
      for (int part = 0; part < parts; ++part) {
        team.workspace(part).next[buckets] = place;
        for (i64 each = first; each < bin; ++each) place += team.workspace(part).counts[each];
      }
      starts[++buckets] = place, first = bin, filled = 0;
    }
    if (bin < bins) bucket_of[bin] = buckets, filled += count;
  }

  team.sweep(size, [&](int part, i64 begin, i64 end) {
    i64* const __restrict next = team.workspace(part).next;
    for (i64 i = begin; i < end; ++i) {
      const W word = from[i];
      W* const place = to + next[bucket_of[bin_of(word)]]++;
      *place = word;
      __builtin_prefetch(place + 64 / sizeof(W), 1);
    }
  });
  return buckets;
}

// Words to sort into `to`, which is `from` or `spare`. The other is left in any state.
template <class W> struct Unsorted {
  W *to, *from, *spare;
  i64 size;
  int splits_left;  // before the pivots count as bad, and the leading bits take over

  Unsorted part(i64 begin, i64 end) const {
    return {to + begin, spare + begin, from + begin, end - begin, splits_left - 1};
  }

  // Whether they are in order already. If so, they are now in `to`.
  bool settle() const {
    if (!is_sorted(from, size)) return false;
    if (to != from)
      by_segments(0, size, [&](i64 begin, i64 end) {
        memcpy(to + begin, from + begin, (end - begin) * sizeof(W));
      });
    return true;
  }

  // The network pads to a power of two, which costs more than a split if it is far off.
  i64 padded() const { return i64(1) << bit_width(size - 1); }
  bool suits_network() const {
    return size <= kBucketSize<W> / 4 ||
           (size <= 2 * kBucketSize<W> && 8 * size > (size <= kBucketSize<W> ? 5 : 7) * padded());
  }

  // Returns the size of the lower part. Near the end, that aims at just under a power of two.
  i64 split(char* room) const {
    const bool aims = size <= 2 * kBucketSize<W> && 8 * size <= 7 * padded();
    const W pivot = choose_pivot(from, size, aims ? padded() / 16 * 7 : size / 2, room);
    const i64 lower = split_at(spare, from, size, pivot);
    // The pivot is the least word, and as they are not all equal it is not the highest.
    return lower ? lower : split_at(spare, from, size, W(pivot + 1));
  }
};

template <class W>
void sort_words(const Team& team, W* to, W* from, W* spare, i64 size, bool may_pivot = true);

template <class W> void quicksort(const Team& alone, Unsorted<W> words) {
  char* const room = alone.workspace(0).network;
  while (!words.settle()) {
    if (words.suits_network()) return sort_by_network(words.to, words.from, words.size, room);
    if (words.splits_left <= 0)
      return sort_words(alone, words.to, words.from, words.spare, words.size, false);
    const i64 lower = words.split(room);
    quicksort(alone, words.part(0, lower));
    words = words.part(lower, words.size);
  }
}

// The first split takes one thread, so only a few can share a quicksort.
inline constexpr int kQuicksortThreads = 4;

// Splits in rounds until each thread has a piece. More pieces would even out the loads, but would
// move the words from one core's cache to another's in each round.
template <class W> void quicksort_together(const Team& team, Unsorted<W> words) {
  Unsorted<W> pieces[2 * kQuicksortThreads] = {words};
  int count = 1;
  const auto each_piece = [&](auto f) {
    if (count == 1) return f(team.alone(0), pieces[0], 0);
    int claimed = 0;
    team.split(words.size, [&](int part, i64, i64) {
      for (int i; (i = __atomic_fetch_add(&claimed, 1, __ATOMIC_RELAXED)) < count;)
        f(team.alone(part), pieces[i], i);
    });
  };
  for (; count != team.parts && count < 2 * team.parts; count *= 2)
    each_piece([&](const Team& alone, Unsorted<W> piece, int i) {
      if (piece.size <= kBucketSize<W> || piece.settle()) return;
      const i64 lower = piece.split(alone.workspace(0).network);
      pieces[i] = piece.part(0, lower), pieces[count + i] = piece.part(lower, piece.size);
    });
  each_piece([](const Team& alone, Unsorted<W> piece, int) { quicksort(alone, piece); });
}

// The sorted words end up in `to`, which is `from` or `spare`; the other is left in any state.
template <class W>
void sort_words(const Team& team, W* to, W* from, W* spare, i64 size, bool may_pivot) {
  const Unsorted<W> words = {to, from, spare, size, 2 * bit_width(size / kBucketSize<W>) + 6};
  if (words.settle()) return;
  const auto by_network = [&] { sort_by_network(to, from, size, team.workspace(0).network); };
  may_pivot &= kSplitsByVectors && size <= kPollWork && team.parts <= kQuicksortThreads;
  if (size <= kBucketSize<W>) return may_pivot ? quicksort(team.alone(0), words) : by_network();
  const auto range = team.range(size, [=](i64 i) { return from[i]; });
  const u64 least = range.least, span = range.greatest - least;
  if (suits_counting(span, size)) return sort_by_counting<W>(team, to, from, size, least, span + 1);
  if (may_pivot) return team.parts > 1 ? quicksort_together(team, words) : quicksort(team, words);
  if (size <= kNetworkSize<W>) return by_network();
  i64 starts[kMaxBuckets + 3];
  const int buckets = partition(team, spare, from, size, least, span, starts);
  const auto sort_bucket = [&](const Team& sorters, int bucket) {
    const i64 start = starts[bucket];
    sort_words(sorters, to + start, spare + start, from + start, starts[bucket + 1] - start);
  };
  const auto needs_all = [&](int bucket) {
    return (starts[bucket + 1] - starts[bucket]) * team.parts > size;
  };
  for (int bucket = 0; bucket < buckets; ++bucket)
    if (needs_all(bucket)) sort_bucket(team, bucket);
  int claimed = 0;
  team.split(size, [&](int part, i64, i64) {
    InterruptPoller poller;
    for (int bucket; (bucket = __atomic_fetch_add(&claimed, 1, __ATOMIC_RELAXED)) < buckets;) {
      if (!needs_all(bucket)) sort_bucket(team.alone(part), bucket);
      poller.after(starts[bucket + 1] - starts[bucket]);
    }
  });
}

TX_END
