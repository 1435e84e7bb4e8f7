// Associative operations, and the semirings that matrix products make of them.
#pragma once

#include "dtypes.h"

TX_BEGIN

// A few values that travel together, such as the state of a reduction.
template <class V, int n> struct Pack {
  static constexpr int kFields = n;
  V field[n];
};

template <class V> TX_FN Pack<V, 1> as_pack(V x) { return {x}; }
template <class V, int n> TX_FN Pack<V, n> as_pack(Pack<V, n> x) { return x; }
template <class V> TX_FN V unpacked(Pack<V, 1> x) { return x.field[0]; }
template <class V, int n> TX_FN Pack<V, n> unpacked(Pack<V, n> x) { return x; }

#define TX_MONOID(Name, neutral, combined)                               \
  struct Name {                                                          \
    template <class V> static TX_FN V identity() { return neutral; }     \
    template <class V> static TX_FN V apply(V a, V b) { return combined; } \
  }
TX_MONOID(Plus, V{}, add(a, b));
TX_MONOID(Times, splat<V>(1), multiply(a, b));
TX_MONOID(Either, V{}, V(a | b));
TX_MONOID(Greatest, lowest<V>(), maximum(a, b));
TX_MONOID(Least, highest<V>(), minimum(a, b));
// These two skip NaN, and are cheaper.
TX_MONOID(GreatestNumber, lowest<V>(), max(b, a));
TX_MONOID(LeastNumber, highest<V>(), min(b, a));
#undef TX_MONOID

// Adds the squares of the terms. Only for squares that are exact, which fusing cannot change.
struct PlusSquares : Plus {
  template <class V> static TX_FN V take(V total, V x) { return mul_add(x, x, total); }
};

// Takes one more term into a total.
template <class Monoid, class V> TX_FN V take(V total, V term) {
  if constexpr (requires { Monoid::take(total, term); }) return Monoid::take(total, term);
  else return Monoid::apply(total, term);
}

// Which of two elements an arg-reduction prefers: NaN beats every number.
template <bool greatest, class V> TX_FN Mask<V> beats(V challenger, V holder) {
  return (greatest ? !(challenger <= holder) : !(challenger >= holder)) & (holder == holder);
}

struct SumProduct {
  static constexpr const char* name = "sum_product";
  using Add = Plus;
  template <class V> static TX_FN V step(V total, V a, V b) { return mul_add(a, b, total); }
};

struct OrAnd {
  static constexpr const char* name = "or_and";
  using Add = Either;
  template <class V> static TX_FN V step(V total, V a, V b) { return total | (a & b); }
};

// For floats whose sums are never NaN.
struct MaxPlus {
  static constexpr const char* name = "max_plus";
  using Add = GreatestNumber;
  template <class V> static TX_FN V step(V total, V a, V b) { return max(total, a + b); }
};

using Semirings = List<SumProduct, OrAnd, MaxPlus>;

// high + low += x, keeping in `low` what rounding takes from `high` (Knuth's two-sum).
template <class V> TX_FN void add_compensated(V& high, V& low, V x) {
  const V sum = high + x, taken = sum - high;
  low += (high - (sum - taken)) + (x - taken);
  high = sum;
}

// `low` is NaN after an infinity, and adding a zero would lose the sign of -0.
template <class V> TX_FN V compensated_total(V high, V low) {
  return select(abs(low) > V{}, high + low, high);
}

TX_END
