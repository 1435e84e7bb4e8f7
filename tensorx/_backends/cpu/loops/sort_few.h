// Finds the first positions in the order of a short or ordered line, without sorting it.
#pragma once

#include "fold.h"
#include "poll.h"

TX_BEGIN

inline constexpr int kFewKept = 32, kMostFound = 3 * kFewKept;

// The time to find the bound grows as the square of `kept`.
template <class V> TX_FN bool suits_few(i64 length, i64 kept) {
  if (kept > kFewKept || length <= 16 || length > 8192) return false;
  return 4 * kept <= length && 4 * kept * kept <= kLanes<V> * length;
}

// Whether no key from `begin` up to `end` is under the limit.
template <class Keys, class Key> bool none_under(Keys keys, i64 begin, i64 end, Key limit) {
  using V = typename Keys::V;
  constexpr int lanes = kLanes<V>;
  for (InterruptPoller poller; begin + 4 * lanes <= end; begin += 4 * lanes) {
    V least = keys.vector(begin);
    TX_UNROLL for (int i = 1; i < 4; ++i) least = min(least, keys.vector(begin + i * lanes));
    if (any(least < limit)) return false;
    poller.after(4 * lanes);
  }
  for (; begin < end; begin += lanes)
    if (any(keys.padded(begin, min<i64>(lanes, end - begin)) < limit)) return false;
  return true;
}

// These two call emit(place, position) for the first `kept`, if those lie in order at one end of
// the line. They may emit some before they give false.
template <class Keys, class Emit> bool find_at_start(Keys keys, i64 length, i64 kept, Emit emit) {
  InterruptPoller poller;
  for (i64 place = 0; place < kept; ++place, poller.after(1)) {
    if (place && keys(place) < keys(place - 1)) return false;
    emit(place, place);
  }
  return none_under(keys, kept, length, keys(kept - 1));
}

template <class Keys, class Emit> bool find_at_end(Keys keys, i64 length, i64 kept, Emit emit) {
  const i64 earliest = length - min(2 * kept, length - 1);  // a long run of ties is not followed
  i64 start = length;
  InterruptPoller poller;
  for (i64 place = 0; place < kept;) {
    const i64 end = start;
    const auto key = keys(--start);
    for (; keys(start - 1) <= key; --start, poller.after(1))
      if (keys(start - 1) < key || start <= earliest) return false;
    for (i64 at = start; at < end && place < kept; ++at, poller.after(1)) emit(place++, at);
  }
  return none_under(keys, 0, start, keys(start) + 1);
}

// The same for a line that a few samples show to be ordered. It has at least 2 * kept keys.
template <class Keys, class Emit>
TX_FN bool find_ordered(Keys keys, i64 length, i64 kept, bool alone, Emit emit) {
  bool rises = true, falls = true;
  const i64 gap = (length - 1) / 4;
  TX_UNROLL for (int i = 0; i < 4; ++i) {
    const auto earlier = keys(i * gap), later = keys((i + 1) * gap);
    rises &= earlier <= later, falls &= earlier > later;
  }
  // Threads that share a rising line filter it faster.
  if (rises) return alone && find_at_start(keys, length, kept, emit);
  return falls && find_at_end(keys, length, kept, emit);
}

// The `rank`-th least of whole vectors of keys, counting from 1.
template <class V> Lane<V> key_of_rank(const V* keys, int vectors, int rank) {
  V found = lowest<V>();
  for (int v = 0; v < vectors; ++v) {
    V less[2] = {};
    for (const Lane<V>* other = (const Lane<V>*)keys; other != (const Lane<V>*)(keys + vectors);)
      TX_UNROLL for (int i = 0; i < kLanes<V>; ++i)
        less[i % 2] = select(*other++ < keys[v], less[i % 2] + 1, less[i % 2]);
    found = select(less[0] + less[1] < rank, max(found, keys[v]), found);
  }
  return fold_lanes<Greatest, 1>(&found);
}

// The line is dealt into groups, and a key that `kept` of their least keys reach bounds all that
// are wanted. With twice as many groups as that, few others are within the bound. Each round skips
// a key, so that a period of a power of two does not put all the best in one group.
template <class Keys> TX_FN auto bound_of_few(Keys keys, int length, int kept) {
  using V = typename Keys::V;
  constexpr int lanes = kLanes<V>;
  const int vectors = (2 * kept + lanes - 1) / lanes;
  V least[2 * kFewKept / lanes];
  for (int v = 0; v < vectors; ++v) {
    V best = highest<V>();
    int at = v * lanes;
    for (; at + lanes <= length; at += vectors * lanes + 1) best = min(best, keys.vector(at));
    least[v] = at < length ? min(best, keys.padded(at, length - at)) : best;
  }
  return key_of_rank(least, vectors, kept);
}

// Fills `order` with the first `kept` of so many keys, by their stable order. A key's place is the
// number that are less, or equal and earlier. Whole vectors are read.
template <class Key> void order_few(int* order, const Key* keys, int count, int kept) {
  using V = Vec<Key>;
  for (int first = 0; first < count; first += kLanes<V>) {
    const V own = load<V>(keys + first), numbers = lane_numbers<V>() + first;
    V places = {};
    for (int i = 0; i < count; ++i)
      places = select((keys[i] < own) | ((keys[i] == own) & (numbers > i)), places + 1, places);
    for (int i = 0; i < min(kLanes<V>, count - first); ++i)
      order[min<int>(places[i], kept)] = first + i;
  }
}

// Calls emit(place, position) for each. Gives false, and emits nothing, if too many keys are
// within the bound, as when the line repeats with the period of the groups.
template <class Keys, class Emit> bool find_few(Keys keys, int length, int kept, Emit emit) {
  using V = typename Keys::V;
  using Key = Lane<V>;
  constexpr int lanes = kLanes<V>, span = 64;
  const Key bound = bound_of_few(keys, length, kept);
  Key found[kMostFound + span + lanes];
  int positions[kMostFound + span], count = 0;
  for (int first = 0; first < length; first += span) {
    const int size = min(span, length - first);
    const auto within = [&](Key limit) TX_LAMBDA {
      u64 beyond = 0;
      int at = 0;
      for (; at + lanes <= size; at += lanes)
        beyond |= lane_bits(keys.vector(first + at) > limit) << at;
      if (at < size) beyond |= lane_bits(keys.padded(first + at, size - at) > limit) << at;
      return ~beyond & ~0ull >> (span - size);
    };
    const auto take = [&](u64& bits) TX_LAMBDA {
      positions[count] = first + __builtin_ctzll(bits), bits &= bits - 1;
      found[count] = keys(positions[count]), ++count;
    };
    // A key that equals the bound is of no use after `kept` others that are within it.
    u64 bits = count < kept ? within(bound) : ~0ull;
    while (bits && count < kept) take(bits);
    if (bits && bound > lowest<Key>())
      for (bits &= within(bound - 1); bits;) take(bits);
    if (count > kMostFound) return false;
  }
  int order[kFewKept + 1];
  order_few(order, found, count, kept);
  for (int place = 0; place < min(kept, count); ++place) emit(place, positions[order[place]]);
  return true;
}

TX_END
