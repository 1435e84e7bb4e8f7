// How a kernel that works row by row is stated, once for every device.
//
//   TX_ROW_KERNEL(centre, CentreParams, 2, "wh") {
//     const double total = row.template fold<Plus>(TX_AT { return at.read(Slot::x); });
//     row.each(TX_AT { at.write(Slot::out, at.read(Slot::x) - S(total / row.length)); });
//   }
//
// S is the type to compute in, and V a number or a vector of it. `fold` gives doubles. A place
// `at` has:
//
//   read(i), write(i, v)            elements of operand i, which has the kernel's dtype
//   read_wide(i), write_wide(i, v)  the same for an operand of S
//   kRounds, rounded(v)             whether `write` rounds, and then what it would leave of v
//   accumulate(i, v)                adds to a row of S, one for each task, that starts as zeros
//   exp(v)                          as accurate as the kernel's dtype needs
//   keep(v), kept(f)                remembers a value for a later pass, or gets it from f again
//   fetch_next(i)                   a hint that the next row will be read
#pragma once

#include "../lookup.h"
#include "../math/exp.h"
#include "../math/log.h"
#include "../monoids.h"
#include "params.h"

TX_BEGIN

inline constexpr int kRowOperands = 6;  // at most

#define TX_AT [&](auto at) TX_LAMBDA

// `cost` is about how many times dearer it is than a copy. `uses` has a letter for what places do
// with each operand: w write, r read, h read in several passes, u read and write, U the same for an
// operand of S, a accumulate, - nothing. `each` must write every one that is written at all.
#define TX_ROW_KERNEL(kernel, Struct, cost, uses)                                \
  struct kernel##_rows {                                                         \
    using Params = Struct;                                                       \
    using Slot = Params::Slot;                                                   \
    static constexpr const char* name = #kernel;                                 \
    static constexpr char roles[] = uses;                                        \
    static constexpr int operands = Slot::shape, effort = cost;                  \
    static_assert(sizeof(roles) == operands + 1 && operands <= kRowOperands);    \
    template <class Row, class S = typename Row::S, class V = typename Row::V>   \
    static TX_FN void run(const Row& row, const Params& params);                 \
  };                                                                             \
  template <class Row, class S, class V>                                         \
  TX_FN void kernel##_rows::run(const Row& row, [[maybe_unused]] const Params& params)

TX_END
