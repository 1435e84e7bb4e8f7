// Compensated sums along lines of adjacent elements, with a lane for each line, by transposing in
// registers. Compensation within a vector would cost twice as much.
#pragma once

#include "fold.h"
#include "loops.h"
// After the vector overloads:
#include "../../scalar/scanners.h"

TX_BEGIN

// An element has `parts` numbers, which are summed apart. Lines are the columns of a tile.
template <int parts> struct Across {
  using R = CompensatedRunningSum;
  using V = Vec<double>;
  using S = States<double, 2>;
  using Group = S::Group;
  static constexpr i64 size = parts * sizeof(double);
  static constexpr int lanes = kLanes<V>, side = lanes / parts;
  static constexpr int kLines = 64 / size;  // at a time, whatever the width of a vector

  template <int bit = parts> static TX_FN void transpose(V* x) {
    if constexpr (bit < lanes) {
      TX_UNROLL for (int i = 0; i < side; ++i) {
        if (i & bit / parts) continue;
        V &a = x[i], &b = x[i + bit / parts];
        const V low = shuffle<lanes>(a, b, [](int j) { return j & bit ? j - bit + lanes : j; });
        b = shuffle<lanes>(a, b, [](int j) { return j + (j & bit ? lanes : bit); });
        a = low;
      }
      transpose<2 * bit>(x);
    }
  }

  // a + sign * b. Some of the additions go to the multiplier, which gives the same bits.
  static TX_FN V add_signed(V a, V b, V one, int sign) {
    if constexpr (kHasFma) return fma(b, sign < 0 ? -one : one, a);
    else return sign < 0 ? a - b : a + b;
  }

  // `add_compensated`, with the low part negated: then subtracting a zero keeps the sign of -0.
  static TX_FN void add(V& high, V& excess, V x, V one) {
    const V sum = high + x, taken = sum - high;
    const V lost = high - add_signed(sum, taken, one, -1);
    excess -= add_signed(lost, add_signed(x, taken, one, -1), one, 1);
    high = sum;
  }

  struct Ahead { i64 out, in; };  // bytes, to prefetch

  // Short lines are followed by those of a later group, and long ones by their own continuation.
  static TX_FN Ahead following(Tile out, Tile in, i64 length) {
    const i64 bytes = length * size, later = bytes <= 256 ? 32 : bytes <= 1024 ? 16 : kLines;
    if (bytes > 4096) return {kReadAhead, kReadAhead};
    return {later * out.column, later * in.column};
  }

  // The loop for finite sums, which need no selection. Returns the number of elements done.
  static TX_FN i64 scan_finite(Group& state, Tile out, Tile in, i64 length, Ahead ahead) {
    const V one = opaque(splat<V>(1));
    V high = state.field[0], excess = V{} - state.field[1], next[side];
    const auto fetch = [&](i64 at) TX_LAMBDA {
      TX_UNROLL for (int i = 0; i < side; ++i) {
        const char* from = in.data + i * in.column + at * size;
        __builtin_prefetch(from + ahead.in);
        next[i] = opaque(load<V>(from));
      }
      transpose(next);
    };
    i64 at = 0;
    if (length >= side) fetch(0);
    for (; at + side <= length; at += side) {
      V x[side];
      TX_UNROLL for (int i = 0; i < side; ++i) x[i] = next[i];
      if (at + 2 * side <= length) fetch(at + side);
      TX_UNROLL for (V& each : x) {
        add(high, excess, each, one);
        each = add_signed(high, excess, one, -1);
      }
      if (any(isnan(excess))) break;
      state = {high, -excess};
      transpose(x);
      TX_UNROLL for (int i = 0; i < side; ++i) {
        char* to = out.data + i * out.column + at * size;
        __builtin_prefetch(to + ahead.out, 1);
        store(to, x[i]);
      }
    }
    return at;
  }

  static TX_FN void scan_group(Group& kept, Tile out, Tile in, i64 length, Ahead ahead) {
    Group state = kept;
    i64 at = out.data ? scan_finite(state, out, in, length, ahead) : 0;
    for (; at < length; at += side) {
      const i64 count = min<i64>(side, length - at);
      V x[side];
      TX_UNROLL for (int i = 0; i < side; ++i)
        x[i] = load_part<V>(in.data + i * in.column + at * size, count * size);
      transpose(x);
      TX_UNROLL for (int i = 0; i < side; ++i)
        if (i < count) x[i] = R::step(state, x[i]);
      if (!out.data) continue;
      transpose(x);
      TX_UNROLL for (int i = 0; i < side; ++i)
        store_part(out.data + i * out.column + at * size, x[i], count * size);
    }
    kept = state;
  }

  // Takes the lines from `first` up to `last`, which are multiples of kLines. A null `to.data`
  // only updates the states.
  static void scan(char* states, Tile out, Tile in, i64 length, i64 first, i64 last, Ahead ahead) {
    for (i64 line = first; line < last; line += side)
      scan_group(S::group(states, line * parts),
                 {out.data ? out.data + line * out.column : nullptr, size, out.column},
                 {in.data + line * in.column, size, in.column}, length, ahead);
  }

  // Adds kLines lines to the states from `first` on, with 64 bytes of accumulators for each. As
  // those may overflow where a line does not, it changes nothing and gives false unless all are
  // finite. `length` is a multiple of kLines.
  static bool total(char* states, i64 first, const char* data, i64 stride, i64 length) {
    const V one = opaque(splat<V>(1));
    Group found[kLines / side];
    for (int group = 0; group < kLines / side; ++group, data += side * stride) {
      Group state = S::group(states, (first + group * side) * parts);
      for (int start = 0; start < 64; start += sizeof(V)) {
        V highs[side], excesses[side] = {};
        TX_UNROLL for (V& high : highs) high = -V{};
        for (i64 at = start; at < length * size; at += 64)
          TX_UNROLL for (int i = 0; i < side; ++i)
            add(highs[i], excesses[i], load<V>(data + i * stride + at), one);
        transpose(highs), transpose(excesses);
        TX_UNROLL for (int i = 0; i < side; ++i) R::join(state, {highs[i], -excesses[i]});
      }
      if (any(isnan(state.field[1]))) return false;
      found[group] = state;
    }
    __builtin_memcpy(&S::group(states, first * parts), found, sizeof found);
    return true;
  }

  // Folds a lone line into kLines segments at a time, which are totalled and then scanned while
  // they are in the cache. Returns the number of elements done. `out` may be null.
  static i64 scan_folded(Pack<double, 2>* line, char* out, const char* in, i64 length) {
    constexpr i64 longest = 256 + kLines;  // not a power of two, for the sake of the cache's sets
    i64 done = 0;
    for (i64 each; (each = min(longest, (length - done) / kLines & -kLines)) > kLines;) {
      const Tile from = {const_cast<char*>(in) + done * size, size, each * size};
      Group groups[kLines / side];
      char* const states = reinterpret_cast<char*>(groups);
      for (Group& group : groups) group = R::start<V>();
      if (!total(states, 0, from.data, from.column, each)) break;
      TX_UNROLL for (int i = 0; i < kLines * parts; ++i) {
        const auto own = S::get(states, i);
        S::set(states, i, line[i % parts]);
        R::join(line[i % parts], own);
      }
      // The input is in the cache by now, and what is fetched from further on would displace it.
      if (out)
        scan(states, {out + done * size, size, each * size}, from, each, 0, kLines, {512, 0});
      done += kLines * each;
    }
    return done;
  }
};

TX_END
