// Running sums and products: `step` takes one element into the state and gives the value so far.
#pragma once

#include "dtypes.h"
#include "monoids.h"

TX_BEGIN

template <class In, class Accumulator, class Monoid> struct Running {
  using Input = In;
  using Wide = Accumulator;
  static constexpr int kFields = 1;
  // Whether segments of a line can be totalled apart. Products could overflow where the line's
  // own running product does not.
  static constexpr bool kSplits = kSame<Monoid, Plus>;

  template <class V> static TX_FN Pack<V, 1> start() {
    if constexpr (Floating<V> && kSplits) return {-V{}};  // -0 + x is x, for x = -0 too
    else return {Monoid::template identity<V>()};
  }
  template <class V> static TX_FN V step(Pack<V, 1>& state, V x) {
    return state.field[0] = Monoid::apply(state.field[0], x);
  }
};

struct CompensatedRunningSum {
  using Input = double;
  using Wide = double;
  static constexpr int kFields = 2;
  static constexpr bool kSplits = true;

  template <class V> static TX_FN Pack<V, 2> start() { return {-V{}}; }
  template <class V> static TX_FN V step(Pack<V, 2>& state, V x) {
    add_compensated(state.field[0], state.field[1], x);
    return compensated_total(state.field[0], state.field[1]);
  }
};

TX_END
