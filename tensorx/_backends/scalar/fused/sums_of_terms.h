// The gradients of products that add their operands, and the sums of logsumexp. For a stack,
//
//   out[r, j] = the sum over d of term(scalar[r, d], own[r, j], passing[d, j], weight[d, j])
//
// Where c[i, j] reduces a[i, k] + b[k, j], a kernel "over_rows" sums over i, so it owns b and
// passes c; one "over_depth" sums over k, so it owns c and passes b. Any strides will do.
// Exponentials also take scale[r, d] into the weight, so that their gradients are such sums too.
#pragma once

#include "../lookup.h"
#include "../math/exp.h"
#include "params.h"

TX_BEGIN

template <bool ties, bool over_rows> struct Terms {
  static constexpr const char* name =
      ties ? (over_rows ? "ties_over_rows" : "ties_over_depth")
           : (over_rows ? "exponentials_over_rows" : "exponentials_over_depth");
  static constexpr int effort = ties ? 1 : 6;
  static constexpr bool scaled = !ties;

  template <class V> static TX_FN V take(V total, V scalar, V own, V passing, V weight) {
    const V sum = scalar + (over_rows ? own : passing), reduced = over_rows ? passing : own;
    if constexpr (ties) return select(sum == reduced, total + weight, total);
    else return mul_add(exp(select(sum == reduced, V{}, sum - reduced)), weight, total);
  }
};

using TermKernels =
    List<Terms<true, true>, Terms<true, false>, Terms<false, true>, Terms<false, false>>;

TX_END
