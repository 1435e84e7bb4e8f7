// Sorts up to kNetworkVectors vectors of integers with a bitonic network.
//
// The lane is the high part of an element's place, so most steps compare whole vectors and need no
// shuffle. One transposition at the end puts the elements in order.
#pragma once

#include "memory.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/numeric.h"

TX_BEGIN

inline constexpr int kNetworkVectors = 2048;

namespace network {

// So many steps are taken on vectors that stay in registers.
inline constexpr int kHeldSteps = kVectorBytes == 64 ? 4 : 3;

template <class V> TX_FN void order(V& low, V& high) {
  const V least = min(low, high);
  high = max(low, high), low = least;
}

// One merge's last `steps` steps on `count` vectors. The first of a merge compares mirror images.
template <int count, int steps, bool mirrors, class V> TX_FN void merge_held(V* x) {
  constexpr int half = 1 << (steps - 1);
  TX_UNROLL for (int i = 0; i < count; ++i)
    if (!(i & half)) order(x[i], x[mirrors ? i ^ (2 * half - 1) : i + half]);
  if constexpr (steps > 1) merge_held<count, steps - 1, false>(x);
}

template <int count, int steps, class V> TX_FN void sort_held(V* x) {
  if constexpr (steps > 1) sort_held<count, steps - 1>(x);
  merge_held<count, steps, true>(x);
}

enum Pass { kSorts, kMirrors, kContinues };

template <int steps, Pass pass, class V> void sweep(V* x, int count, int stride, int wanted) {
  constexpr int held = 1 << steps;
  if constexpr (steps > 1)
    if (wanted < steps) return sweep<steps - 1, pass>(x, count, stride, wanted);
  for (V* block = x; block != x + count; block += held * stride) {
    for (int offset = 0; offset < stride; ++offset) {
      const int later = pass == kMirrors ? stride - 1 - offset : offset;
      V* const halves[] = {block + offset, block + later};
      V y[held];
      TX_UNROLL for (int i = 0; i < held; ++i) y[i] = halves[2 * i / held][i * stride];
      if constexpr (pass == kSorts) sort_held<held, steps>(y);
      else merge_held<held, steps, pass == kMirrors>(y);
      TX_UNROLL for (int i = 0; i < held; ++i) halves[2 * i / held][i * stride] = y[i];
    }
  }
}

template <class V> void merge_vectors(V* x, int count, int steps, bool mirrors) {
  for (; steps; mirrors = false) {
    const int now = (steps - 1) % kHeldSteps + 1;
    steps -= now;
    if (mirrors) sweep<kHeldSteps, kMirrors>(x, count, 1 << steps, now);
    else sweep<kHeldSteps, kContinues>(x, count, 1 << steps, now);
  }
}

template <int bits, class V> TX_FN V partners(V x) {
  return shuffle<kLanes<V>>(x, x, [](int i) { return i ^ bits; });
}

template <int bit, class V> TX_FN V by_lane(V clear, V set) {
  return shuffle<kLanes<V>>(clear, set, [](int i) { return i & bit ? i + kLanes<V> : i; });
}

template <int bit, class V> TX_FN V merge_within(V x) {
  const V other = partners<bit>(x);
  if constexpr (bit == 0) return x;
  else return merge_within<bit / 2>(by_lane<bit>(min(x, other), max(x, other)));
}

// Merges sorted groups of `bit` lanes in pairs, and goes on until there is one.
template <int bit, class V> void merge_lanes(V* x, int count, int steps) {
  for (int i = 0; 2 * i < count; ++i) {
    V low = x[i], high = partners<2 * bit - 1>(x[count - 1 - i]);
    order(low, high);
    x[i] = merge_within<bit / 2>(by_lane<bit>(low, high));
    x[count - 1 - i] = merge_within<bit / 2>(partners<2 * bit - 1>(by_lane<bit>(high, low)));
  }
  merge_vectors(x, count, steps, false);
  if constexpr (2 * bit < kLanes<V>) merge_lanes<2 * bit>(x, count, steps);
}

}  // namespace network

// `to` may be `from`. `room` holds 2 * kNetworkVectors vectors.
template <class W> void sort_by_network(W* to, const W* from, i64 size, char* room) {
  using namespace network;
  using V = Vec<W>;
  constexpr int lanes = kLanes<V>;
  V* const x = reinterpret_cast<V*>(room);
  const int steps = size <= lanes ? 0 : 64 - __builtin_clzll((size - 1) / lanes);
  const int count = 1 << steps, whole = size / lanes, rest = size % lanes;
  for (int i = 0; i < whole; ++i) x[i] = load<V>(from + i * lanes);
  for (int i = whole; i < count; ++i) x[i] = highest<V>();
  if (rest) {
    const V last = load_part<V>((const char*)(from + size - rest), rest * sizeof(W));
    x[whole] = select(first_lanes<V>(rest), last, highest<V>());
  }

  if (steps) sweep<kHeldSteps, kSorts>(x, count, 1, steps);
  for (int level = kHeldSteps + 1; level <= steps; ++level) merge_vectors(x, count, level, true);
  merge_lanes<1>(x, count, steps);

  char* const sorted = size == count * lanes ? (char*)to : room + count * sizeof(V);
  copy_tile({sorted, count * i64(sizeof(W)), sizeof(W)}, {room, sizeof(W), sizeof(V)}, lanes, count,
            sizeof(W));
  if (sorted != (char*)to) copy_bytes((char*)to, sorted, size * sizeof(W));
}

TX_END
