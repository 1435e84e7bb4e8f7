// The product of two sparse matrices, row by row as in Gustavson's algorithm: an entry (i, k) of
// the left one gives row i of the product a term for each entry in row k of the right one.
#include "sparse_lanes.h"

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

  // For the right rows that later entries will meet, with their values unless T is char.
  template <class T = char> TX_FN void prefetch(i64 at) const {
    __builtin_prefetch(right_starts + left_columns[min(at + 24, last)]);
    const i64 ahead = right_starts[left_columns[min(at + 12, last)]];
    __builtin_prefetch(right_columns + ahead), __builtin_prefetch(right_columns + ahead + 15);
    if constexpr (!kSame<T, char>) {
      const T* values = items<T>(params.right_values) + ahead;
      __builtin_prefetch(values), __builtin_prefetch(values + 64 / sizeof(T));
    }
  }

  // Calls f(entry, begin, end) with each entry of the left row, and the right ones that it meets.
  template <class T = char, class F> TX_FN void visit(i64 row, F f) {
    for (i64 at = left_starts[row], stop = left_starts[row + 1]; at < stop; ++at) {
      prefetch<T>(at);
      const i64 begin = right_starts[left_columns[at]], end = right_starts[left_columns[at] + 1];
      f(at, begin, end);
      poller.after(end - begin + 1);
    }
  }
};

// Whether a row's columns are consecutive, as in a band or a block.
TX_FN bool is_run(const i32* columns, i64 count) {
  return count > 1 && columns[count - 1] - columns[0] == count - 1;
}

FusedPlan plan_with(const SparseTermParams& p, i64 scratch_bytes) {
  return {p.terms + p.height, scratch_bytes, 2.0 * (p.terms + p.height)};
}

// A set of columns that lists them in order with no sort. Level 0 has a bit for each column, and
// each level above has a bit for each word below. `parts` has a bit for some words of the top.
template <int depth> struct ColumnSet {
  u64* levels[depth];
  i32* lists[depth];  // of the words that are not zero
  i64 words[depth], bytes = 0;
  u64 parts = 0;
  int shift = 0;  // from a word of the top level to its part

  TX_FN ColumnSet(i64 width, char* memory) {
    TX_UNROLL for (int i = 0; i < depth; ++i) {
      words[i] = width = ceil_divide(width, 64);
      levels[i] = reinterpret_cast<u64*>(u64(memory) + bytes);
      lists[i] = reinterpret_cast<i32*>(u64(levels[i]) + 8 * width);
      bytes += 8 * (width + width / 2 + 9);
      if (memory) memset(levels[i], 0, 8 * width);
    }
    while (width > 64 << shift) ++shift;
  }

  TX_FN void add(u32 word, u64 bits) {
    levels[0][word] |= bits;
    TX_UNROLL for (int i = 1; i < depth; ++i) levels[i][word >> 6] |= 1ull << word % 64, word >>= 6;
    parts |= 1ull << (depth == 2 ? word : word >> shift);
  }

  TX_FN void add(const i32* columns, i64 count) {
    if (is_run(columns, count)) {
      const u32 first = columns[0], last = columns[count - 1];
      u64 bits = ~0ull << first % 64;
      for (u32 word = first / 64; word < last / 64; ++word, bits = ~0ull) add(word, bits);
      add(last / 64, bits & ~0ull >> (63 - last % 64));
    } else {
      for (i64 i = 0; i < count; ++i) add(u32(columns[i]) / 64, 1ull << u32(columns[i]) % 64);
    }
  }

  // Lists the bits of a word, and clears it. Fewer branches are worth some writes beyond the list.
  template <int unrolled> static TX_FN i32* drain(u64* level, i64 index, i32* to) {
    u64 word = level[index];
    i32* const end = to + __builtin_popcountll(word);
    level[index] = 0;
#if defined(__AVX512F__)
    if constexpr (unrolled > 2) {
      for (int i = 0; i < 64; i += 16, word >>= 16) {
        const auto numbers = bit_cast<__m512i>(lane_numbers<Vec<i32>>() + i32(64 * index + i));
        store(to, _mm512_maskz_compress_epi32(word, numbers));
        to += __builtin_popcount(u16(word));
      }
      return end;
    }
#endif
    do {
      TX_UNROLL for (int i = 0; i < unrolled; ++i, word &= word - 1)
        *to++ = 64 * index + __builtin_ctzll(word | u64(unrolled > 1) << 63);
    } while (word);
    return end;
  }

  // Empties the upper levels into lists[0], and returns its end.
  TX_FN const i32* list_words() {
    i32* end = lists[depth - 2];
    for (; parts; parts &= parts - 1) {
      const i64 first = __builtin_ctzll(parts) << shift;
      for (i64 i = first; i < min(first + (1 << shift), words[depth - 1]); ++i)
        if (levels[depth - 1][i]) end = drain<8>(levels[depth - 1], i, end);
    }
    if constexpr (depth == 3) {
      const i32 *at = lists[1], *stop = end;
      for (end = lists[0]; at < stop; ++at) end = drain<2>(levels[1], *at, end);
    }
    return end;
  }
};

FusedPlan plan_columns(const void* given) {
  const auto& p = *static_cast<const SparseTermParams*>(given);
  return plan_with(p, ColumnSet<3>(p.width, nullptr).bytes);
}

// The columns of a row as the bits of one word, from `first`; or 0 if they are not that close.
TX_FN u64 close_columns(const Rows& rows, i64 row, i64& first) {
  const i32* columns = rows.right_columns;
  u64 bits = 0;
  if (rows.left_starts[row] <= rows.last) rows.prefetch(rows.left_starts[row]);
  for (i64 entry = rows.left_starts[row]; entry < rows.left_starts[row + 1]; ++entry) {
    const i64* ends = rows.right_starts + rows.left_columns[entry];
    const i64 begin = ends[0], count = ends[1] - begin;
    if (!count) continue;
    if (!bits) first = columns[begin];
    const u64 low = columns[begin] - first, high = columns[begin + count - 1] - first;
    if ((low | high) >= 64) return 0;
    if (high - low + 1 == u64(count)) bits |= ~0ull >> (64 - count) << low;
    else for (i64 i = 0; i < count; ++i) bits |= 1ull << (columns[begin + i] - first);
  }
  return bits;
}

template <bool counts, int depth> void find_columns(Rows rows, char* scratch) {
  ColumnSet<depth> set(rows.params.width, scratch);
  for (i64 row = rows.top; row < rows.bottom; ++row) {
    i64 first = 0;
    if (u64 bits = close_columns(rows, row, first)) {
      if constexpr (counts) items<i64>(rows.params.out)[row + 1] = __builtin_popcountll(bits);
      else for (i32* to = items<i32>(rows.params.out) + rows.starts[row]; bits; bits &= bits - 1)
        *to++ = first + __builtin_ctzll(bits);
      continue;
    }
    rows.visit(row, [&](i64, i64 at, i64 stop) TX_LAMBDA {
      set.add(rows.right_columns + at, stop - at);
    });
    const i32 *word = set.lists[0], *stop = set.list_words();
    if constexpr (counts) {
      i64 count = 0;
      for (; word < stop; ++word)
        count += __builtin_popcountll(set.levels[0][*word]), set.levels[0][*word] = 0;
      items<i64>(rows.params.out)[row + 1] = count;
    } else {
      i32* to = items<i32>(rows.params.out) + rows.starts[row];
      for (; word < stop; ++word) to = set.template drain<1>(set.levels[0], *word, to);
    }
  }
}

template <bool counts>
void find_columns(const void* given, int64_t begin, int64_t end, char* scratch) {
  const Rows rows(given, begin, end);
  if (rows.top == rows.bottom) return;
  if (rows.params.width <= 1 << 18) find_columns<counts, 2>(rows, scratch);
  else find_columns<counts, 3>(rows, scratch);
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
    for (i64 i = first; i < last; i += 16)
      __builtin_prefetch(columns + i + 256), __builtin_prefetch(out + i, 1);
    for (i64 i = first; i < last; ++i) sums[columns[i]] = S{};
    rows.visit<T>(row, [&](i64 entry, i64 at, i64 stop) TX_LAMBDA {
      const T weight = left[entry];
      if (stop - at >= 8 && is_run(rows.right_columns + at, stop - at)) {
        S* to = sums + rows.right_columns[at];
        _Pragma("GCC ivdep") for (i64 i = 0; i < stop - at; ++i)
          to[i].add(times(weight, right[at + i]));
      } else {
        for (; at < stop; ++at) sums[rows.right_columns[at]].add(times(weight, right[at]));
      }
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
            total = total + times(dense[rows.right_columns[at]], right[at]);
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
