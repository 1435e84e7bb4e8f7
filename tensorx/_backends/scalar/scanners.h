// Running reductions. `step` takes one element into the state and gives the value so far, and
// `join` takes in the state of a later segment.
#pragma once

#include "dtypes.h"
#include "math/log.h"
#include "monoids.h"

TX_BEGIN

template <class In, class Accumulator, class Operation> struct Running {
  using Input = In;
  using Wide = Accumulator;
  using Monoid = Operation;
  static constexpr int kFields = 1;
  // Whether segments of a line can be totalled apart. Products could overflow where the line's
  // own running product does not.
  static constexpr bool kSplits = !kSame<Monoid, Times>;

  template <class V> static TX_FN Pack<V, 1> start() {
    if constexpr (Floating<V> && kSame<Monoid, Plus>) return {-V{}};  // -0 + x is x, for x = -0 too
    else return {Monoid::template identity<V>()};
  }
  template <class V> static TX_FN V step(Pack<V, 1>& state, V x) {
    return state.field[0] = Monoid::apply(state.field[0], x);
  }
  template <class V> static TX_FN void join(Pack<V, 1>& state, Pack<V, 1> later) {
    step(state, later.field[0]);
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
  template <class V> static TX_FN void join(Pack<V, 2>& state, Pack<V, 2> later) {
    step(state, later.field[0]);
    state.field[1] += later.field[1];
  }
};

// How a total in units of exp(top) meets a term in units of exp(x). The greater unit is kept.
template <class V> struct Rescaling {
  V ratio;   // of the lesser unit to the greater
  V weight;  // of the term
  // The total's factor is whole + rest. With a factor near 1 held as 1 + rest, its rounding does
  // not build up while the top creeps higher.
  V whole, rest;

  static TX_FN Rescaling between(V top, V x) {
    const V one = constant<V>(1), gap = select(x == top, V{}, -abs(x - top));
    const ExpArgument<V> a = reduce_by_ln2(at_least(gap, -exp_limit<V>()));
    const V less_one = mul_add(a.r * a.r, exp_series(a.r), a.r);
    const V ratio = times_power_of_two(one + less_one, a.n);
    const Mask<V> rises = x > top, near = a.n == V{};
    return {ratio, select(rises, one, ratio), select(rises, select(near, one, V{}), one),
            select(rises, select(near, less_one, ratio), V{})};
  }
};

// A state of the top so far, and a compensated total in units of exp(top).
struct ScaledTotal {
  static constexpr int kFields = 3;
  static constexpr bool kSplits = true;

  template <class V> static TX_FN Pack<V, 3> start() { return {lowest<V>()}; }
  template <class V> static TX_FN V total(Pack<V, 3> state) {
    return compensated_total(state.field[1], state.field[2]);
  }
  template <class V> static TX_FN void add(Pack<V, 3>& state, Rescaling<V> by, V term) {
    term += state.field[1] * by.rest;
    state.field[1] *= by.whole;
    state.field[2] *= by.whole + by.rest;
    add_compensated(state.field[1], state.field[2], term);
  }
  template <class V> static TX_FN Rescaling<V> meet(Pack<V, 3>& state, V x) {
    const V top = state.field[0];
    state.field[0] = maximum(top, x);
    return Rescaling<V>::between(top, x);
  }
};

// log(sum(exp(x))). The total leaves out the 1 of the greatest term, which would swamp the others.
template <class In> struct RunningLogSumExp : ScaledTotal {
  using Input = In;
  using Wide = double;

  template <class V> static TX_FN V step(Pack<V, 3>& state, V x) {
    const Rescaling<V> by = meet(state, x);
    add(state, by, by.ratio);
    return state.field[0] + log1p(total(state));
  }
  template <class V> static TX_FN void join(Pack<V, 3>& state, Pack<V, 3> later) {
    const Rescaling<V> by = meet(state, later.field[0]);
    add(state, by, by.ratio + by.weight * total(later));
  }
};

// The sum of numbers im * exp(re), in the same form with the greatest `re` so far.
struct RunningScaledSum : ScaledTotal {
  using Input = Complex<double>;
  using Wide = Input;

  static TX_FN Input step(Pack<double, 3>& state, Input x) {
    const Rescaling<double> by = meet(state, x.re);
    add(state, by, by.weight * x.im);
    return {state.field[0], total(state)};
  }
  static TX_FN void join(Pack<double, 3>& state, Pack<double, 3> later) {
    step(state, {later.field[0], total(later)});
  }
};

TX_END
