// The patterns of sparse matrices: putting entries in rows, and numbering them.
#include "phases.h"
#include "sparse.h"

TX_BEGIN

namespace sparse {
namespace {

// The entries are cut into parts, each with its own count of every row.
i64 most_parts(const SparseGroupParams& p) {
  const i64 most = min(p.count / (2 * p.height + 1), p.count >> 14);
  return most >= 8 ? 8 : most >= 4 ? 4 : most >= 2 ? 2 : 1;
}

FusedPlan plan_group(const void* given) {
  const auto& p = *static_cast<const SparseGroupParams*>(given);
  return {1, 4 * p.height * most_parts(p) + 4, 3.0 * p.count + p.height, true};
}

// Whether sampled entries are soon followed by one in a row nearby, as in a band. Then writes need
// no prefetch, and those of two parts seldom share a cache line.
bool is_local(const i32* rows, i64 count) {
  constexpr i64 kSamples = 16, kReach = 64;
  i64 near = 0;
  for (i64 sample = 0; sample < kSamples && count > kReach; ++sample) {
    const i32* at = rows + (count - kReach) * sample / kSamples;
    bool found = false;
    for (i64 i = 1; i < kReach; ++i) found |= u32(at[i] - at[0] + 2) <= 4;
    near += found;
  }
  return near >= kSamples - 2;
}

void group(const void* given, int64_t, int64_t, char* scratch) {
  constexpr i64 kAhead = 16;
  const auto p = *static_cast<const SparseGroupParams*>(given);
  const i32 *rows = items<i32>(p.given_rows), *given_columns = items<i32>(p.given_columns);
  i32 *counts = reinterpret_cast<i32*>(scratch), *columns = items<i32>(p.columns);
  i32* order = items<i32>(p.order);
  i64 *starts = items<i64>(p.starts), total = starts[0] = 0;
  const bool local = is_local(rows, p.count);
  const i64 parts = local ? most_parts(p) : 1;
  const auto each = [](i64 first, i64 last, auto f) TX_LAMBDA {
    by_segments(first, last, [&](i64 i, i64 end) TX_LAMBDA {
      _Pragma("GCC unroll 4") for (; i < end; ++i) f(i);
    });
  };
  const auto each_part = [&](auto f) {
    Phases{}.run(parts, p.count, [&](i64 part, i64 end, char*) {
      for (; part < end; ++part)
        f(counts + part * p.height, p.count * part / parts, p.count * (part + 1) / parts);
    });
  };
  each_part([=](i32* own, i64 first, i64 last) {
    by_segments(0, p.height, [=](i64 row, i64 end) { memset(own + row, 0, 4 * (end - row)); });
    each(first, last, [=](i64 i) { ++own[rows[i]]; });
  });
  each(0, p.height, [&](i64 row) TX_LAMBDA {
    for (i32 *at = counts + row, *end = at + parts * p.height; at < end; at += p.height) {
      const i64 length = *at;
      *at = total, total += length;
    }
    starts[row + 1] = total;
  });
  if (!columns) return;
  each_part([=](i32* next, i64 first, i64 last) {
    const auto place = [=](i64 i) TX_LAMBDA {
      const i64 at = next[rows[i]]++;
      columns[at] = given_columns[i], order[at] = i;
    };
    const i64 prefetched = local ? first : max(last - kAhead, first);
    each(first, prefetched, [=](i64 i) TX_LAMBDA {
      const i64 later = next[rows[i + kAhead]];
      __builtin_prefetch(columns + later, 1), __builtin_prefetch(order + later, 1);
      place(i);
    });
    each(prefetched, last, place);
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
