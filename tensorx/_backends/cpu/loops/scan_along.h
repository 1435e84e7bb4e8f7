// Scans a line of adjacent elements 64 bytes of running values at a time, whatever the width of a
// vector, so that instruction sets agree. The elements of `parts` lines may alternate.
#pragma once

#include "fold.h"

TX_BEGIN

// For scanners whose state is the running value.
template <class R, int parts> struct Along {
  using T = typename R::Input;
  using Wide = typename R::Wide;
  using Monoid = typename R::Monoid;
  using V = Vec<Wide>;
  using State = Pack<Wide, 1>;
  static constexpr int lanes = kLanes<V>, vectors = 64 / kVectorBytes, width = lanes * vectors;
  using Block = Pack<V, vectors>;

  static TX_FN V neutral() { return R::template start<V>().field[0]; }

  // The first `count` elements, and then neutral ones.
  static TX_FN Block read(const char* from, i64 count) {
    Block x;
    TX_UNROLL for (V& each : x.field) {
      if (count >= lanes) each = load_as<V, T>(from);
      else if (count <= 0) each = neutral();
      else each = select(first_lanes<V>(count), load_as<V, T>(from, count), neutral());
      from += lanes * sizeof(T), count -= lanes;
    }
    return x;
  }

  template <int places = parts> static TX_FN Block running(Block x) {
    if constexpr (places == width) {
      return x;
    } else {
      const auto vector = [&](int v) TX_LAMBDA { return v < 0 ? neutral() : x.field[v]; };
      Block next;
      TX_UNROLL for (int v = 0; v < vectors; ++v) {
        const V earlier = shuffle<lanes>(vector(v - places / lanes - 1), vector(v - places / lanes),
                                         [](int i) { return i + lanes - places % lanes; });
        next.field[v] = Monoid::apply(earlier, x.field[v]);
      }
      return running<2 * places>(next);
    }
  }

  static TX_FN V last(Block x) {
    const V end = x.field[vectors - 1];
    return shuffle<lanes>(end, end, [](int i) { return lanes - parts + i % parts; });
  }

  // `count` is of the elements of all parts. A null `out` only updates the states.
  static TX_FN void scan(State* states, char* out, const char* in, i64 count) {
    V carry = shuffle<lanes>(splat<V>(states[0].field[0]), splat<V>(states[parts - 1].field[0]),
                             [](int i) { return i + i % 2 * lanes; });
    const auto each_block = [&](auto take) TX_LAMBDA {
      for (; count >= width; count -= width, in += width * sizeof(T)) {
        __builtin_prefetch(in + kReadAhead);
        take(read(in, width), width);
      }
      if (count) take(read(in, count), count);
    };
    if (out) {
      each_block([&](Block x, i64 left) TX_LAMBDA {
        x = running(x);
        __builtin_prefetch(out + kReadAhead, 1);
        TX_UNROLL for (V each : x.field) {
          const auto values = convert<T>(Monoid::apply(carry, each));
          if (left >= lanes) store(out, values);
          else if (left > 0) store_part(out, values, left * sizeof(T));
          out += lanes * sizeof(T), left -= lanes;
        }
        carry = Monoid::apply(carry, last(x));
      });
    } else {
      Block totals = read(in, 0);
      each_block([&](Block x, i64) TX_LAMBDA {
        TX_UNROLL for (int v = 0; v < vectors; ++v)
          totals.field[v] = Monoid::apply(totals.field[v], x.field[v]);
      });
      carry = Monoid::apply(carry, last(running(totals)));
    }
    TX_UNROLL for (int part = 0; part < parts; ++part) states[part] = {carry[part]};
  }
};

TX_END
