// Sorts keys that span few values by counting them.
#pragma once

#include "sort_team.h"

TX_BEGIN

// Whether counting beats comparing, for keys that are at most `span` above the least.
TX_FN bool suits_counting(u64 span, i64 size) {
  return span < (1 << kMaxBinBits) && 2 * i64(span) < size && size <= highest<u32>();
}

// Leaves in each part's counts where its first element of each bin goes.
template <class Bin> void count_places(const Team& team, i64 size, int bins, Bin bin_at) {
  team.count(size, bins, bin_at);
  u32 place = 0;
  for (int bin = 0; bin < bins; ++bin)
    for (int part = 0; part < team.parts; ++part) {
      u32& count = team.workspace(part).counts[bin];
      place += count, count = place - count;
    }
}

template <class Bin>
void rank_by_counting(const Team& team, i64* positions, i64 size, int bins, Bin bin_at) {
  count_places(team, size, bins, bin_at);
  team.sweep(size, [&](int part, i64 begin, i64 end) {
    u32* const __restrict next = team.workspace(part).counts;
    for (i64 i = begin; i < end; ++i) {
      i64* const place = positions + next[bin_at(i)]++;
      *place = i;
      __builtin_prefetch(place + 8, 1);
    }
  });
}

// `to` may be `from`.
template <class W>
void sort_by_counting(const Team& team, W* to, const W* from, i64 size, W least, int bins) {
  using V = Vec<W>;
  count_places(team, size, bins, [=](i64 i) { return from[i] - least; });
  const u32* const starts = team.workspace(0).counts;
  team.sweep(size, [=](int, i64 begin, i64 end) {
    int bin = prefix_end(0, bins, [=](i64 each) { return starts[each] <= begin; }) - 1;
    for (; begin < end; ++bin) {
      const i64 stop = bin + 1 < bins ? min<i64>(starts[bin + 1], end) : end;
      // Whole-vector stores may overshoot a run; the next runs overwrite the excess. A partial one
      // is slow beside an unmapped page, so empty bins must not repeat it.
      const V words = splat<V>(least + bin);
      do {
        if (end - begin >= kLanes<V>) store(to + begin, words);
        else if (stop > begin) store_part((char*)(to + begin), words, (end - begin) * sizeof(W));
      } while ((begin += kLanes<V>) < stop);
      begin = stop;
    }
  });
}

TX_END
