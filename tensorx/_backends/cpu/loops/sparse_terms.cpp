// The product of two sparse matrices, row by row as in Gustavson's algorithm: an entry (i, k) of
// the left one gives row i of the product a term for each entry in row k of the right one.
#include "sparse.h"

TX_BEGIN

namespace sparse {
namespace {

// A task is a step of `row_from_step`'s path over the terms.
struct Rows {
  const SparseTermParams& params;
  const i64 *left_starts, *right_starts, *starts;
  const i32 *left_columns, *right_columns;
  i64 top, bottom, last;
  InterruptPoller poller;

  Rows(const void* given, i64 begin, i64 end)
      : params(*static_cast<const SparseTermParams*>(given)),
        left_starts(items<i64>(params.left_starts)), right_starts(items<i64>(params.right_starts)),
        starts(items<i64>(params.starts)), left_columns(items<i32>(params.left_columns)),
        right_columns(items<i32>(params.right_columns)),
        top(row_from_step(items<i64>(params.costs), params.height, begin)),
        bottom(row_from_step(items<i64>(params.costs), params.height, end)),
        last(left_starts[params.height] - 1) {}

  // Calls f(entry, begin, end) with each entry of the left row, and the right ones that it meets.
  template <class T = char, class F> TX_FN void visit(i64 row, F f) {
    for (i64 at = left_starts[row], stop = left_starts[row + 1]; at < stop; ++at) {
      __builtin_prefetch(right_starts + left_columns[min(at + 16, last)]);
      const i64 ahead = right_starts[left_columns[min(at + 8, last)]];
      __builtin_prefetch(right_columns + ahead), __builtin_prefetch(right_columns + ahead + 15);
      if constexpr (!kSame<T, char>) {
        const T* values = items<T>(params.right_values) + ahead;
        __builtin_prefetch(values), __builtin_prefetch(values + 64 / sizeof(T));
      }
      const i64 begin = right_starts[left_columns[at]], end = right_starts[left_columns[at] + 1];
      f(at, begin, end);
      poller.after(end - begin + 1);
    }
  }
};

FusedPlan plan_with(const SparseTermParams& p, i64 scratch_bytes) {
  return {p.terms + p.height, scratch_bytes, 2.0 * (p.terms + p.height)};
}

// A set of columns that lists them in order with no sort. Level 0 has a bit for each column, and
// each of the two levels above has a bit for each word below. `parts` has one for each 64th.
struct ColumnSet {
  u64* levels[3];
  i32* lists[2];  // of the words that are not zero in the lower levels
  i64 words[3], bytes;
  u64 parts = 0;
  int shift = 0;  // from a word of the top level to its part

  ColumnSet(i64 width, char* memory) {
    i64 offset = 0;
    const auto take = [&](i64 size) { return offset += size, memory ? memory + offset - size : nullptr; };
    for (int i = 0; i < 3; ++i)
      words[i] = width = ceil_divide(width, 64), levels[i] = reinterpret_cast<u64*>(take(8 * width));
    for (int i = 0; i < 2; ++i) lists[i] = reinterpret_cast<i32*>(take(4 * words[i]));
    bytes = offset;
    while (words[2] > 64 << shift) ++shift;
  }

  void clear() { memset(levels[0], 0, 8 * (words[0] + words[1] + words[2])); }

  TX_FN void add(u32 column) {
    TX_UNROLL for (int i = 0; i < 3; ++i) levels[i][column >> 6] |= 1ull << column % 64, column >>= 6;
    parts |= 1ull << (column >> shift);
  }

  // Lists the bits of a word that has one at least, and clears it.
  static TX_FN i32* drain(u64* level, i64 index, i32* to) {
    u64 word = level[index];
    level[index] = 0;
    do *to++ = 64 * index + __builtin_ctzll(word);
    while (word &= word - 1);
    return to;
  }

  // Empties the upper levels into lists[0], and returns its end.
  TX_FN const i32* list_words() {
    i32 *upper = lists[1], *lower = lists[0];
    for (; parts; parts &= parts - 1) {
      const i64 first = __builtin_ctzll(parts) << shift;
      for (i64 i = first; i < min(first + (1 << shift), words[2]); ++i)
        if (levels[2][i]) upper = drain(levels[2], i, upper);
    }
    for (const i32* at = lists[1]; at < upper; ++at) lower = drain(levels[1], *at, lower);
    return lower;
  }
};

FusedPlan plan_columns(const void* given) {
  const auto& p = *static_cast<const SparseTermParams*>(given);
  return plan_with(p, ColumnSet(p.width, nullptr).bytes);
}

template <bool counts> void find_columns(const void* given, int64_t begin, int64_t end, char* scratch) {
  Rows rows(given, begin, end);
  ColumnSet set(rows.params.width, scratch);
  if (rows.top < rows.bottom) set.clear();
  for (i64 row = rows.top; row < rows.bottom; ++row) {
    rows.visit(row, [&](i64, i64 at, i64 stop) TX_LAMBDA {
      for (; at < stop; ++at) set.add(rows.right_columns[at]);
    });
    const i32 *word = set.lists[0], *stop = set.list_words();
    if constexpr (counts) {
      i64 count = 0;
      for (; word < stop; ++word)
        count += __builtin_popcountll(set.levels[0][*word]), set.levels[0][*word] = 0;
      items<i64>(rows.params.out)[row + 1] = count;
    } else {
      i32* to = items<i32>(rows.params.out) + rows.starts[row];
      for (; word < stop; ++word) to = ColumnSet::drain(set.levels[0], *word, to);
    }
  }
}

// The scratch is a dense row, of which only the product's entries are used.
template <class T> struct AddTerms {
  static FusedPlan plan(const void* given) {
    const auto& p = *static_cast<const SparseTermParams*>(given);
    return plan_with(p, p.width * sizeof(Sum<T>));
  }

  struct Plain {
    T total{};
    TX_FN void add(T x) { total = total + x; }
    TX_FN T value() const { return total; }
  };

  template <class S> static TX_FN void add_row(Rows& rows, i64 row, char* scratch) {
    const SparseTermParams& p = rows.params;
    const i32* columns = items<i32>(p.columns);
    const T *left = items<T>(p.values), *right = items<T>(p.right_values);
    const i64 first = rows.starts[row], last = rows.starts[row + 1];
    S* sums = reinterpret_cast<S*>(scratch);
    T* out = items<T>(p.out);
    for (i64 i = first; i < last; ++i) sums[columns[i]] = S{};
    rows.visit<T>(row, [&](i64 entry, i64 at, i64 stop) TX_LAMBDA {
      for (const T weight = left[entry]; at < stop; ++at)
        sums[rows.right_columns[at]].add(weight * right[at]);
    });
    for (i64 i = first; i < last; ++i) out[i] = sums[columns[i]].value();
  }

  static void work(const void* given, int64_t begin, int64_t end, char* scratch) {
    Rows rows(given, begin, end);
    for (i64 row = rows.top; row < rows.bottom; ++row) {
      const i64 length = rows.left_starts[row + 1] - rows.left_starts[row];
      if (length <= 4 * kPlainTerms) add_row<Plain>(rows, row, scratch);
      else add_row<Sum<T>>(rows, row, scratch);
    }
  }

  static constexpr FusedKernel kernel = {"sparse_add_terms", 0, plan, work};
};

template <class T> struct SpreadTerms {
  static FusedPlan plan(const void* given) {
    const auto& p = *static_cast<const SparseTermParams*>(given);
    return plan_with(p, p.width * sizeof(T));
  }

  static void work(const void* given, int64_t begin, int64_t end, char* scratch) {
    Rows rows(given, begin, end);
    const SparseTermParams& p = rows.params;
    const i32* columns = items<i32>(p.columns);
    const T *gradient = items<T>(p.values), *right = items<T>(p.right_values);
    T *dense = reinterpret_cast<T*>(scratch), *out = items<T>(p.out);
    for (i64 row = rows.top; row < rows.bottom; ++row) {
      for (i64 i = rows.starts[row]; i < rows.starts[row + 1]; ++i) dense[columns[i]] = gradient[i];
      rows.visit<T>(row, [&](i64 entry, i64 at, i64 stop) TX_LAMBDA {
        Sum<T> sum;
        while (at < stop) {
          T total{};
          for (const i64 pause = min(at + kPlainTerms, stop); at < pause; ++at)
            total = total + dense[rows.right_columns[at]] * right[at];
          sum.add(total);
        }
        out[entry] = sum.value();
      });
    }
  }

  static constexpr FusedKernel kernel = {"sparse_spread_terms", 0, plan, work};
};

constexpr FusedKernel kColumnKernels[] = {
    {"sparse_count_terms", kCode<i32>, plan_columns, find_columns<true>},
    {"sparse_place_terms", kCode<i32>, plan_columns, find_columns<false>}};

}  // namespace
}  // namespace sparse

const FusedKernel* find_sparse_terms(const char* name, int dtype) {
  if (const FusedKernel* kernel = find_kernel(sparse::kColumnKernels, name, dtype)) return kernel;
  const FusedKernel* kernel = sparse::find_typed<sparse::AddTerms>(name, dtype);
  return kernel ? kernel : sparse::find_typed<sparse::SpreadTerms>(name, dtype);
}

TX_END
