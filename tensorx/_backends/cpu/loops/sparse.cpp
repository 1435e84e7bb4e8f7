// The patterns of sparse matrices: putting entries in rows, and the union of two for their sum.
#include "sparse.h"

#include "phases.h"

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

struct Union {
  const i64 *left_starts, *right_starts;
  const i32 *left, *right;
  i64* starts;
  u8* sources;
  i64 height;

  i64 step_of(i64 row) const { return left_starts[row] + right_starts[row] + row; }

  // Where the merge is after so many steps. A column that both have is not cut in two.
  SparseCut cut(i64 step) const {
    const i64 row = first_where(height, [&](i64 r) { return step_of(r + 1) > step; });
    const i64 i = left_starts[row], j = right_starts[row], taken = step - step_of(row);
    if (!taken) return {row, i, j, 0};
    const i64 right_length = right_starts[row + 1] - j, least = max(taken - right_length, i64(0));
    const i64 most = min(taken, left_starts[row + 1] - i);
    const i64 own = least + first_where(most - least, [&](i64 n) {
      return left[i + least + n] > right[j + taken - least - n - 1];
    });
    const i64 other = taken - own;
    const bool tied = own && other < right_length && left[i + own - 1] == right[j + other];
    return {row, i + own, j + other + tied, 0};
  }

  // Returns the number of entries. The starts that it writes count from the first of them.
  i64 merge(SparseCut from, SparseCut to) const {
    const Union u = *this;  // which the bytes cannot alias
    u8 *const first = sources + from.left + from.right, *const limit = sources + to.left + to.right;
    u8* next = first;
    for (i64 row = from.row, i = from.left, j = from.right;; ++row) {
      const i64 left_end = row < to.row ? u.left_starts[row + 1] : to.left;
      const i64 right_end = row < to.row ? u.right_starts[row + 1] : to.right;
      while ((i < left_end) & (j < right_end)) {
        const bool has_left = u.left[i] <= u.right[j], has_right = u.right[j] <= u.left[i];
        *next++ = has_left + 2 * has_right, i += has_left, j += has_right;
      }
      const i64 rest = left_end - i + right_end - j;
      const u8 source = 1 + (i == left_end);
      if (rest <= 16 && limit - next >= 16) store(next, splat<Vec<u8, 16>>(source));
      else memset(next, source, rest);
      next += rest, i = left_end, j = right_end;
      if (row == to.row) break;
      u.starts[row + 1] = next - first;
    }
    memset(next, 0, limit - next);
    return next - first;
  }
};

FusedPlan plan_union(const void*) { return {1, 0, 0, true}; }

void unite(const void* given, int64_t, int64_t, char*) {
  const auto& p = *static_cast<const SparseUnionParams*>(given);
  const Union u{items<i64>(p.left_starts),   items<i64>(p.right_starts), items<i32>(p.left_columns),
                items<i32>(p.right_columns), items<i64>(p.starts), items<u8>(p.sources), p.height};
  SparseCut* cuts = items<SparseCut>(p.cuts);
  const i64 steps = u.step_of(p.height), each = ceil_divide(steps, p.tasks);
  cuts[0] = {}, u.starts[0] = 0;
  Phases{}.run(p.tasks, 2.0 * steps, [&](i64 task, i64 end, char*) {
    for (SparseCut from = u.cut(min(task * each, steps)); task < end; from = cuts[++task]) {
      cuts[task + 1] = u.cut(min((task + 1) * each, steps));
      cuts[task + 1].out = u.merge(from, cuts[task + 1]);
    }
  });
  for (i64 task = 0; task < p.tasks; ++task) cuts[task + 1].out += cuts[task].out;
  Phases{}.run(p.tasks, 0.3 * p.height, [&](i64 task, i64 end, char*) {
    for (; task < end; ++task) {
      const i64 before = cuts[task].out, last = cuts[task + 1].row;
      for (i64 row = cuts[task].row; row < last; ++row) u.starts[row + 1] += before;
    }
  });
}

// Where both have an entry, values are added and columns are equal.
template <class T, bool adds = true> struct Merge {
  static FusedPlan plan(const void* given) {
    const auto& p = *static_cast<const SparseMergeParams*>(given);
    return {p.tasks, 0, 0.5 * p.count};
  }

  static void work(const void* given, int64_t begin, int64_t end, char*) {
    const auto& p = *static_cast<const SparseMergeParams*>(given);
    const T nothing = -T{};  // adding -0 keeps the sign of a zero
    for (const SparseCut* cut = items<SparseCut>(p.cuts) + begin; begin < end; ++begin, ++cut) {
      const u8* sources = items<u8>(p.sources) + cut->left + cut->right;
      const T *left = items<T>(p.left) + cut->left, *right = items<T>(p.right) + cut->right;
      T* out = items<T>(p.out) + cut->out;
      const i64 count = cut[1].out - cut->out;
      i64 i = 0;
#if defined(__AVX512F__)
      if constexpr (sizeof(T) <= 8) {
        using V = Vec<Real<T>>;
        const auto take = [](const T*& from, u32 mask) TX_LAMBDA {
          const auto rest = bit_cast<__m512i>(-V{});
          const T* at = from;
          from += __builtin_popcount(mask);
          const auto next = load_part<__m512i>((const char*)at, (from - at) * sizeof(T));
          if constexpr (sizeof(T) == 4) return bit_cast<V>(_mm512_mask_expand_epi32(rest, mask, next));
          else return bit_cast<V>(_mm512_mask_expand_epi64(rest, mask, next));
        };
        for (constexpr i64 step = 64 / sizeof(T); i + step <= count; i += step) {
          const auto bytes = load_part<__m128i>((const char*)sources + i, step);
          const V a = take(left, _mm_test_epi8_mask(bytes, _mm_set1_epi8(1)));
          const V b = take(right, _mm_test_epi8_mask(bytes, _mm_set1_epi8(2)));
          if constexpr (adds) store(out + i, a + b);
          else store(out + i, a | b);
        }
      }
#endif
      for (; i < count; ++i) {
        const int has_left = sources[i] & 1, has_right = sources[i] >> 1;
        const T *lefts[] = {&nothing, left}, *rights[] = {&nothing, right};  // with no branch
        if constexpr (adds) out[i] = *lefts[has_left] + *rights[has_right];
        else out[i] = *lefts[has_left] | *rights[has_right];
        left += has_left, right += has_right;
      }
    }
  }

  static constexpr FusedKernel kernel = {adds ? "sparse_merge_values" : "sparse_merge_columns",
                                         kCode<i32>, plan, work};
};

template <class T> using MergeValues = Merge<T>;

constexpr FusedKernel kPatternKernels[] = {{"sparse_group", kCode<i32>, plan_group, group},
                                           {"sparse_union", kCode<i32>, plan_union, unite},
                                           Merge<u32, false>::kernel};

}  // namespace
}  // namespace sparse

const FusedKernel* find_sparse_kernel(const char* name, int dtype) {
  if (strncmp(name, "sparse_", 7)) return nullptr;
  if (const FusedKernel* kernel = find_sparse_product(name, dtype)) return kernel;
  if (const FusedKernel* kernel = find_sparse_terms(name, dtype)) return kernel;
  if (const FusedKernel* kernel = find_kernel(sparse::kPatternKernels, name, dtype)) return kernel;
  return sparse::find_typed<sparse::MergeValues>(name, dtype);
}

TX_END
