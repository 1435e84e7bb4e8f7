// Finds the keys of given ranks in a long line, without a copy of it.
//
// A sample gives two keys that almost surely bracket each rank. The pass counts what lies outside
// each bracket and keeps the little within, among which quickselect finishes. If the brackets
// would hold over half of the line, they take turns, with a pass for each turn.
#pragma once

#include "quickselect.h"

TX_BEGIN

inline constexpr int kMaxRanks = 2 * kMaxQuantiles;

// How one dtype's elements become the keys of sort_key.h, and back. Keys come in whole vectors.
template <class Key> struct KeyCodec {
  bool (*read)(Key* keys, const char* elements, i64 count);  // true if there is a NaN
  void (*write)(char* elements, const Key* keys, i64 count);
  int dtype, itemsize;
  Key nan;
};

template <class Key> struct LongSelection {
  using V = Vec<Key>;
  static constexpr i64 lanes = kLanes<V>, kBlock = 4096 / sizeof(Key), kBatch = 512;

  // How many keys lie under each end of a bracket, or at it.
  struct Counts { i64 under_low, up_to_low, within, up_to_high; };

  struct alignas(64) Bracket {
    Counts counts;
    Key low, high;
    Key* kept;  // the keys strictly within, in any order, unless they exceed `room`
    i64 room;
    int first, last;  // the ranks that it is for
  };

  // What one thread has found for a bracket, and not yet handed in.
  struct alignas(64) Share {
    Key kept[kBatch + kBlock + lanes];
    Counts counts;
  };

  const KeyCodec<Key>& codec;
  Line line;
  i64 length, quantiles;
  bool alone;
  char* scratch;

  static i64 samples_for(i64 length) {
    return 1ll << min(20, (2 * (63 - __builtin_clzll(length)) - 1) / 3);
  }

  // Four standard deviations of the median's place in the sample.
  static i64 margin_for(i64 samples) { return 2 * sqrt(double(samples)); }

  // Half as many keys again as are expected in so many of the gaps between samples.
  static i64 room_for(i64 length, i64 gaps) {
    return gaps * (length / samples_for(length) + 1) * 3 / 2;
  }

  static i64 most_brackets(i64 quantiles) { return min<i64>(quantiles, kMaxQuantiles); }

  // The room of one pass's brackets, which has to hold at least one.
  static i64 capacity(i64 length, i64 quantiles, i64 itemsize) {
    const i64 each = room_for(length, 2 * margin_for(samples_for(length)) + 2);
    const i64 allowed = max<i64>(length * itemsize * 3 / 4, 1 << 19) / sizeof(Key);
    return quantiles > kMaxQuantiles ? max(each, allowed)
                                     : max(each, min(quantiles * each, allowed));
  }

  // The size of each of the two buffers.
  static i64 buffer_keys(i64 length, i64 quantiles, i64 itemsize) {
    return max(samples_for(length), capacity(length, quantiles, itemsize)) +
           most_brackets(quantiles) * kSelectionSlack;
  }

  static i64 shares_bytes(i64 quantiles) { return most_brackets(quantiles) * sizeof(Share); }

  static i64 scratch_bytes(i64 length, i64 quantiles, i64 itemsize) {
    const i64 buffers = 2 * buffer_keys(length, quantiles, itemsize) * sizeof(Key);
    return shares_bytes(quantiles) + whole_lines(buffers);
  }

  Phases phases() const { return {shares_bytes(quantiles), scratch, alone}; }

  static void sift(Share& share, const Bracket& bracket, const Key* keys, i64 size,
                   const char* ahead, i64 step) {
    Key* end = share.kept + share.counts.within;
    const V low = splat<V>(bracket.low), high = splat<V>(bracket.high);
    i64 under_low = 0, over_low = 0, over_high = 0;
    const auto take = [&](i64 i, u32 present) TX_LAMBDA {
      const V x = load<V>(keys + i);
      const u32 over = less_bits(low, x) & present;
      under_low += __builtin_popcount(less_bits(x, low) & present);
      over_low += __builtin_popcount(over);
      over_high += __builtin_popcount(less_bits(high, x) & present);
      end = append(end, x, over & less_bits(x, high));
    };
    i64 i = 0;
    for (; i + lanes < size; i += lanes) __builtin_prefetch(ahead + i * step), take(i, ~0u);
    take(i, (1u << (size - i)) - 1);
    Counts& counts = share.counts;
    counts = {counts.under_low + under_low, counts.up_to_low + size - over_low, end - share.kept,
              counts.up_to_high + size - over_high};
  }

  static void hand_in(Bracket& bracket, Share& share) {
    const auto add = [&](i64 Counts::*field) TX_LAMBDA {
      return __atomic_fetch_add(&(bracket.counts.*field), share.counts.*field, __ATOMIC_RELAXED);
    };
    add(&Counts::under_low), add(&Counts::up_to_low), add(&Counts::up_to_high);
    const i64 place = add(&Counts::within), count = share.counts.within;
    if (count && place + count <= bracket.room)
      memcpy(bracket.kept + place, share.kept, count * sizeof(Key));
    share.counts = {};
  }

  // Fills the brackets, and returns whether the line has a NaN.
  bool pass(Bracket* brackets, int count) const {
    bool has_nan = false;
    const auto work = [&](i64 begin, i64 end, char* own) {
      Share* const shares = (Share*)own;
      alignas(64) Key keys[kBlock], gathered[kBlock];
      InterruptPoller poller;
      for (int i = 0; i < count; ++i) shares[i].counts = {};
      for (i64 block = begin; block < end; ++block) {
        const i64 size = min(kBlock, length - block * kBlock);
        Line part = line.from(block * kBlock);
        const char* const ahead = part.from(kBlock).data;
        if (part.step != codec.itemsize) {
          const Line adjacent = {(char*)gathered, codec.itemsize, codec.dtype};
          convert_line(adjacent, part, size), part = adjacent;
        }
        if (codec.read(keys, part.data, size)) __atomic_store_n(&has_nan, true, __ATOMIC_RELAXED);
        for (int i = 0; i < count; ++i) {
          sift(shares[i], brackets[i], keys, size, ahead, line.step);
          if (shares[i].counts.within > kBatch || block == end - 1) hand_in(brackets[i], shares[i]);
        }
        poller.after(size * count);
      }
    };
    phases().run(ceil_divide(length, kBlock), 0.015 * sizeof(Key) * (1 + count) * length, work);
    return has_nan;
  }

  // For a rank that its bracket missed. Each pass leaves a third of the range of keys.
  Key by_counting(i64 rank) const {
    Key least = lowest<Key>(), greatest = highest<Key>();
    while (least < greatest) {
      const Key third = Unsigned<sizeof(Key)>(greatest - least) / 3;
      Bracket bracket = {{}, least + third, greatest - third};
      pass(&bracket, 1);
      const Counts& counts = bracket.counts;
      if (rank < counts.under_low) greatest = bracket.low - 1;
      else if (rank < counts.up_to_low) return bracket.low;
      else if (rank >= counts.up_to_high) least = bracket.high + 1;
      else if (rank >= counts.up_to_low + counts.within) return bracket.high;
      else least = bracket.low + 1, greatest = bracket.high - 1;
    }
    return least;
  }

  // Brackets as many of the first ranks as there is room for, and returns how many brackets.
  // Ranks share one if theirs would overlap, or if they are too many to sift for each.
  int choose_brackets(Bracket* brackets, const i64* ranks, int count, Key* keys, Key* spare) const {
    const i64 samples = samples_for(length), margin = margin_for(samples);
    i64 ends[kMaxRanks], left = capacity(length, quantiles, codec.itemsize);
    int made = 0;
    for (int i = 0; i < count; ++i) {
      const i64 place = double(ranks[i]) / length * samples;
      const bool is_new =
          !made || (quantiles <= kMaxQuantiles && place - margin > ends[2 * made - 1]);
      const i64 start = is_new ? max<i64>(place - margin, 0) : ends[2 * made - 2];
      const i64 end = min(place + margin, samples - 1), room = room_for(length, end - start + 1);
      left -= room - (is_new ? 0 : brackets[made - 1].room);
      if (made && left < 0) break;
      if (is_new) ends[2 * made] = start, brackets[made++] = {.first = i};
      ends[2 * made - 1] = end, brackets[made - 1].room = room, brackets[made - 1].last = i + 1;
    }
    by_size(codec.itemsize, [&]<class Raw>(Raw) TX_LAMBDA {
      for (i64 i = 0, stride = length / samples; i < samples; ++i)
        ((Raw*)spare)[i] = load<Raw>(line.from(sample_place(i, stride)).data);
    });
    codec.read(keys, (const char*)spare, samples);
    Key limits[kMaxRanks];
    select_ranks(limits, ends, 2 * made, 0, keys, spare, samples);
    for (int i = 0; i < made; ++i) {
      Bracket& bracket = brackets[i];
      bracket.low = ends[2 * i] ? limits[2 * i] : lowest<Key>();
      bracket.high = ends[2 * i + 1] < samples - 1 ? limits[2 * i + 1] : highest<Key>();
      bracket.kept = keys, keys += bracket.room + kSelectionSlack;
    }
    return made;
  }

  // Writes the keys of a filled bracket's ranks, except those that it missed.
  static void select_within(Key* found, const i64* ranks, const Bracket& bracket, i64 to_spare) {
    const Counts& counts = bracket.counts;
    int first = bracket.first, last = bracket.last;
    while (first < last && ranks[first] < counts.up_to_low) found[first++] = bracket.low;
    while (last > first && ranks[last - 1] >= counts.up_to_low + counts.within)
      found[--last] = bracket.high;
    if (first < last && counts.within <= bracket.room)
      select_ranks(found + first, ranks + first, last - first, counts.up_to_low, bracket.kept,
                   bracket.kept + to_spare, counts.within);
  }

  static bool has_missed(const Bracket& bracket, i64 rank) {
    const Counts& counts = bracket.counts;
    const bool is_within = rank >= counts.up_to_low && rank < counts.up_to_low + counts.within;
    return is_within ? counts.within > bracket.room
                     : rank < counts.under_low || rank >= counts.up_to_high;
  }

  // Writes the keys of the rising ranks, unless the line has a NaN.
  bool select(Key* found, const i64* ranks, int count) const {
    Key* const keys = (Key*)(scratch + shares_bytes(quantiles));
    const i64 to_spare = buffer_keys(length, quantiles, codec.itemsize);
    while (count) {
      Bracket brackets[kMaxQuantiles];
      const int made = choose_brackets(brackets, ranks, count, keys, keys + to_spare);
      if (pass(brackets, made)) return false;
      i64 kept = 0;
      for (int i = 0; i < made; ++i) kept += brackets[i].counts.within;
      phases().run(made, 0.1 * sizeof(Key) * kept, [&](i64 i, i64 end, char*) {
        for (; i < end; ++i) select_within(found, ranks, brackets[i], to_spare);
      });
      for (const Bracket* bracket = brackets; bracket != brackets + made; ++bracket)
        for (int i = bracket->first; i < bracket->last; ++i)
          if (has_missed(*bracket, ranks[i])) found[i] = by_counting(ranks[i]);
      const int done = brackets[made - 1].last;
      found += done, ranks += done, count -= done;
    }
    return true;
  }
};

TX_END
