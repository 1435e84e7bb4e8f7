// Finds the interval between rising edges in which each number lies.
#pragma once

#include "statistics.h"

TX_BEGIN

template <class T> TX_FN Vec<T> gather(const T* table, Bits<Vec<T>> places) {
  return [&]<int... i>(Indices<i...>) TX_LAMBDA {
    return Vec<T>{table[places[i]]...};
  }(UpTo<kLanes<Vec<T>>>{});
}

// Interval i holds edges[i] <= x < edges[i + 1], and the last one its upper edge too.
template <class T> struct Intervals {
  using V = Vec<T>;
  using I = Bits<V>;
  using Places = Like<V, i32>;
  static constexpr i64 lanes = kLanes<V>, kBlock = 512;

  const T* edges;
  i32 count;  // of intervals
  T scale = 0, unevenness = 1;

  // The position of x if the edges were evenly spaced. With all its roundings it never falls as x
  // rises, so its errors at the edges bound those elsewhere.
  template <class U> TX_FN U position(U x) const { return (x - edges[0]) * scale; }

  Intervals(const T* edges, i32 count, i64 numbers) : edges(edges), count(count) {
    if (count > 1 << 23 || numbers < max(16, count / 4)) return;
    scale = count / (edges[count] - edges[0]), unevenness = 0;
    for (i32 i = 0; i <= count && unevenness < T(0.5); ++i)
      unevenness = max(unevenness, abs(position(edges[i]) - i));  // or NaN
  }

  bool are_even() const { return unevenness < T(0.5); }
  double nanoseconds() const { return are_even() ? 0.1 : 0.2 * (32 - __builtin_clz(count)); }

  // Writes `count` for a number in no interval. Places are written in whole vectors.
  void locate(i32* places, const T* x, i64 size) const {
    const i64 whole = size / lanes * lanes;
    if (whole) are_even() ? by_position(places, x, whole) : by_search(places, x, whole);
    for (i64 i = whole; i < size; ++i)
      places[i] = x[i] >= edges[0] && x[i] <= edges[count] ? search(x[i]) : count;
  }

  i32 search(T x) const {
    i32 place = 0;
    for (i32 size = count, half; (half = size / 2); size -= half)
      place += half & -i32(edges[place + half] <= x);
    return place;
  }

  void by_position(i32* places, const T* numbers, i64 size) const {
    const Intervals own = *this;
    const V first = splat<V>(edges[0]), last = splat<V>(edges[count]), none = splat<V>(count);
    for (i64 i = 0; i < size; i += lanes) {
      const V x = load<V>(numbers + i);
      const auto inside = (x >= first) & (x <= last);
      const V at = select(inside, (x - first) * own.scale, splat<V>(0.5)), nearest = rint(at);
      V place = floor(at);
      if (any(abs(at - nearest) <= own.unevenness)) {
        const V edge = gather(own.edges, convert<Lane<I>>(nearest));
        place = min(select(x < edge, nearest - 1, nearest), none - 1);
      }
      store(places + i, convert<i32>(select(inside, place, none)));
    }
  }

  void by_search(i32* places, const T* numbers, i64 size) const {
    // Numbers that are in order span few intervals.
    V least = splat<V>(edges[count]), greatest = splat<V>(edges[0]);
    for (i64 i = 0; i < size; i += lanes) {
      const V x = load<V>(numbers + i);
      least = min(x, least), greatest = max(x, greatest);
    }
    const i32 low = search(-greatest_lane(-least)), high = search(greatest_lane(greatest));

    // Comparing with a few edges in turn is cheaper than the gathers of the first steps.
    i32 stride = 1;
    while ((high - low) / stride > 2 * lanes) stride *= 2;
    I found[kBlock / lanes];
    const i64 vectors = size / lanes;
    for (i64 v = 0; v < vectors; ++v) found[v] = splat<I>(low);
    for (i64 place = i64(low) + stride; place <= high; place += stride) {
      const V edge = splat<V>(edges[place]);
      for (i64 v = 0; v < vectors; ++v)
        found[v] = select(edge <= load<V>(numbers + v * lanes), splat<I>(place), found[v]);
    }
    while (stride /= 2)
      for (i64 v = 0; v < vectors; ++v) {
        const I next = min(found[v], splat<I>(high - stride)) + stride;
        found[v] = select(gather(edges, next) <= load<V>(numbers + v * lanes), next, found[v]);
      }
    for (i64 v = 0; v < vectors; ++v) {
      const V x = load<V>(numbers + v * lanes);
      const auto inside = (x >= edges[0]) & (x <= edges[count]);
      store(places + v * lanes, narrow<i32>(select(inside, found[v], splat<I>(count))));
    }
  }
};

TX_END
