// Finds the interval between rising edges in which each number lies.
#pragma once

#include "statistics.h"

TX_BEGIN

// The gather instructions are no faster than this.
template <class T> TX_FN Vec<T> gather(const T* table, Bits<Vec<T>> places) {
  return [&]<int... i>(Indices<i...>) TX_LAMBDA {
    return Vec<T>{table[places[i]]...};
  }(UpTo<kLanes<Vec<T>>>{});
}

// Interval i holds edges[i] <= x < edges[i + 1], and the last one its upper edge too.
template <class T> struct Intervals {
  using V = Vec<T>;
  using I = Bits<V>;
  static constexpr i64 lanes = kLanes<V>, kBlock = 512, kHeld = 4;

  const T* edges;
  i32 count;  // of intervals
  T first = edges[0], last = edges[count];
  // The position (x - first) * scale would be exact for even edges. With all its roundings it
  // never falls as x rises, so its errors at the edges bound those elsewhere: only a position from
  // `early` to `late` beyond a whole number may be on the wrong side of it.
  T scale = 0, early = -1, late = 1;

  Intervals(const T* edges, i32 count, i64 numbers) : edges(edges), count(count) {
    if (count > 1 << 23 || numbers < max(16, count / 4)) return;
    scale = count / (last - first);
    if (!(scale > 0 && isfinite(scale))) return;
    early = 0, late = -T(0x1p-100);
    for (i32 i = 1; i <= count && are_even(); ++i) {
      const T at = (edges[i] - first) * scale, before = (previous(edges[i]) - first) * scale;
      early = min(early, at - i), late = max(late, at - i < T(0.5) ? before - i : T(1));
    }
  }

  static T previous(T x) {
    if (x == 0) return -bit_cast<T>(Bits<T>(1));
    return bit_cast<T>(to_bits(x) + (x > 0 ? -1 : 1));
  }

  bool are_even() const { return early > T(-0.5) && late < T(0.5); }
  double nanoseconds() const { return are_even() ? 0.1 : 0.2 * (32 - __builtin_clz(count)); }

  // Writes `count` for a number in no interval.
  void locate(i32* places, const T* x, i64 size) const {
    const i64 whole = size / lanes * lanes;
    if (whole) are_even() ? by_position(places, x, whole) : by_search(places, x, whole);
    for (i64 i = whole; i < size; ++i)
      places[i] = x[i] >= first && x[i] <= last ? search(x[i]) : count;
  }

  i32 search(T x) const {
    i32 place = 0;
    for (i32 size = count, half; (half = size / 2); size -= half)
      place += half & -i32(edges[place + half] <= x);
    return place;
  }

  void by_position(i32* places, const T* numbers, i64 size) const {
    const Intervals own = *this;  // which the stores cannot change
    const V none = splat<V>(count);
    for (i64 i = 0; i < size; i += lanes) {
      const V x = load<V>(numbers + i);
      const auto inside = (x >= own.first) & (x <= own.last);
      const V at = select(inside, (x - own.first) * own.scale, splat<V>(0.5));
      const V nearest = rint(at);
      V place = floor(at);
      if (any((at - nearest >= own.early) & (at - nearest <= own.late))) {
        const V edge = gather(own.edges, convert<Lane<I>>(nearest));
        place = select(x < edge, nearest - 1, nearest);
      }
      store(places + i, convert<i32>(select(inside, min(place, none - 1), none)));
    }
  }

  void by_search(i32* places, const T* numbers, i64 size) const {
    // Numbers that are in order span few intervals.
    V least = splat<V>(last), greatest = splat<V>(first);
    for (i64 i = 0; i < size; i += lanes) {
      const V x = load<V>(numbers + i);
      least = min(x, least), greatest = max(x, greatest);
    }
    const i32 low = search(-greatest_lane(-least)), high = search(greatest_lane(greatest));

    // Comparing with a few edges in turn is cheaper than the gathers of the first steps.
    i32 stride = 1;
    while ((high - low) / stride > 4 * lanes) stride *= 2;
    I found[kBlock / lanes];
    const i64 vectors = size / lanes;
    for (i64 v = 0; v < vectors; v += kHeld) {
      V x[kHeld];
      I held[kHeld];
      TX_UNROLL for (int i = 0; i < kHeld; ++i)
        x[i] = load<V>(numbers + min(v + i, vectors - 1) * lanes), held[i] = splat<I>(low);
      for (i64 place = i64(low) + stride; place <= high; place += stride)
        TX_UNROLL for (int i = 0; i < kHeld; ++i)
          held[i] = select(splat<V>(edges[place]) <= x[i], splat<I>(place), held[i]);
      TX_UNROLL for (int i = 0; i < kHeld; ++i) found[v + i] = held[i];
    }
    while (stride /= 2)
      for (i64 v = 0; v < vectors; ++v) {
        const I next = min(found[v], splat<I>(high - stride)) + stride;
        found[v] = select(gather(edges, next) <= load<V>(numbers + v * lanes), next, found[v]);
      }
    for (i64 v = 0; v < vectors; ++v) {
      const V x = load<V>(numbers + v * lanes);
      const auto inside = (x >= first) & (x <= last);
      store(places + v * lanes, narrow<i32>(select(inside, found[v], splat<I>(count))));
    }
  }
};

TX_END
