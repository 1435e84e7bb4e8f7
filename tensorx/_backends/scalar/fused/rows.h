// How a kernel that works row by row is stated, once for every device.
//
//   TX_ROW_KERNEL(centre, 2, "wh") {
//     const double total = row.template fold<Plus>(TX_AT { return at.read(1); });
//     row.each(TX_AT { at.write(0, at.read(1) - S(total / row.length)); });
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

#include "../fused_job.h"
#include "../lookup.h"
#include "../math/exp.h"
#include "../math/log.h"
#include "../monoids.h"

TX_BEGIN

// The rows have one length, but for the last, which ends with the `kElements`. Only a kernel
// that accumulates has several rows in a task.
enum RowSize { kRows, kRowLength, kElements, kRowsPerTask, kRowOption };

inline constexpr int kRowOperands = 6;

#define TX_AT [&](auto at) TX_LAMBDA

// `cost` is about how many times dearer it is than a copy. `uses` has a letter for what places do
// with each operand: w write, r read, h read in several passes, u read and write, U the same for an
// operand of S, a accumulate, - nothing. `each` must write every one that is written at all.
#define TX_ROW_KERNEL(kernel, cost, uses)                                                 \
  struct kernel##_rows {                                                                  \
    static constexpr const char* name = #kernel;                                          \
    static constexpr char roles[kRowOperands + 1] = uses;                                 \
    static constexpr int effort = cost;                                                   \
    template <class Row, class S = typename Row::S, class V = typename Row::V>            \
    static TX_FN void run(const Row& row, const FusedJob& job);                           \
  };                                                                                      \
  template <class Row, class S, class V>                                                  \
  TX_FN void kernel##_rows::run(const Row& row, [[maybe_unused]] const FusedJob& job)

TX_END
