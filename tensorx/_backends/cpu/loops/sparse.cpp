// The patterns of sparse matrices: putting entries in rows, and numbering them.
#include "sparse.h"

TX_BEGIN

namespace sparse {
namespace {

FusedPlan plan_group(const void* given) {
  const auto& p = *static_cast<const SparseGroupParams*>(given);
  return {1, 4 * p.height + 4, 3.0 * p.count + p.height};
}

void group(const void* given, int64_t, int64_t, char* scratch) {
  constexpr i64 kAhead = 16;
  const auto p = *static_cast<const SparseGroupParams*>(given);
  const i32 *rows = items<i32>(p.given_rows), *given_columns = items<i32>(p.given_columns);
  i32 *next = reinterpret_cast<i32*>(scratch), *columns = items<i32>(p.columns);
  i32* order = items<i32>(p.order);
  i64 *starts = items<i64>(p.starts), total = starts[0] = 0;
  const auto each = [](i64 count, auto f) TX_LAMBDA {
    by_segments(0, count, [&](i64 i, i64 end) { for (; i < end; ++i) f(i); });
  };
  each(p.height, [&](i64 row) { next[row] = 0; });
  each(p.count, [&](i64 i) { ++next[rows[i]]; });
  each(p.height, [&](i64 row) {
    const i64 length = next[row];
    next[row] = total, starts[row + 1] = total += length;
  });
  each(columns ? p.count : 0, [&](i64 i) {
    const i64 later = next[rows[min(i + kAhead, p.count - 1)]], at = next[rows[i]]++;
    __builtin_prefetch(columns + later, 1), __builtin_prefetch(order + later, 1);
    columns[at] = given_columns[i], order[at] = i;
  });
}

// A task is a step of `row_from_step`'s path.
template <class T> struct Ranges {
  static FusedPlan plan(const void* given) {
    const auto& p = *static_cast<const SparseRangeParams*>(given);
    return {p.height + p.count, 0, p.height + 0.03 * sizeof(T) * p.count};
  }

  static void work(const void* given, int64_t begin, int64_t end, char*) {
    using V = Vec<T>;
    const auto p = *static_cast<const SparseRangeParams*>(given);
    const i64 *starts = items<i64>(p.starts), *firsts = items<i64>(p.firsts);
    const auto entry_at = [&](i64 step, i64 row) {
      return min(step - max(row - 1, 0ll), starts[row]);
    };
    const i64 top = row_from_step(starts, p.height, begin);
    const i64 stop = entry_at(end, row_from_step(starts, p.height, end));
    const V steps = lane_numbers<V>() * T(p.step);
    T* out = items<T>(p.out);
    for (i64 row = max(top - 1, 0ll), at = entry_at(begin, top); at < stop; ++row) {
      const T zeroth = (firsts ? firsts[row] : row) - starts[row] * p.step;
      const i64 row_end = min(starts[row + 1], stop);
      if (row_end + 16 <= stop) {  // later rows overwrite the excess
        do {
          TX_UNROLL for (int i = 0; i < 16; i += kLanes<V>)
            store(out + at + i, steps + T(zeroth + (at + i) * p.step));
        } while ((at += 16) < row_end);
      } else {
        for (; at < row_end; ++at) out[at] = zeroth + at * p.step;
      }
      at = row_end;
    }
  }

  static constexpr FusedKernel kernel = {"sparse_ranges", kCode<T>, plan, work};
};

constexpr FusedKernel kPatternKernels[] = {{"sparse_group", kCode<i32>, plan_group, group},
                                           Ranges<i32>::kernel, Ranges<i64>::kernel};

}  // namespace
}  // namespace sparse

const FusedKernel* find_sparse_kernel(const char* name, int dtype) {
  if (strncmp(name, "sparse_", 7)) return nullptr;
  if (const FusedKernel* kernel = find_sparse_product(name, dtype)) return kernel;
  if (const FusedKernel* kernel = find_sparse_terms(name, dtype)) return kernel;
  if (const FusedKernel* kernel = find_sparse_sum(name, dtype)) return kernel;
  return find_kernel(sparse::kPatternKernels, name, dtype);
}

TX_END
