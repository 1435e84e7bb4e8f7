// The sum of two sparse matrices: the union of their patterns, and then its columns and values.
#include "phases.h"
#include "sparse.h"

TX_BEGIN

namespace sparse {
namespace {

struct Union {
  const i64 *left_starts, *right_starts;
  const i32 *left, *right;
  i64* starts;
  u8* sources;
  i64 height;

  i64 step_of(i64 row) const { return left_starts[row] + right_starts[row] + row; }

  // Where the merge is after so many steps, which is in this row or a later one. A column that
  // both have is not cut in two.
  SparseCut cut(i64 step, i64 row) const {
    while (row + 8 <= height && step_of(row + 8) <= step) row += 8;
    while (row < height && step_of(row + 1) <= step) ++row;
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

  // Row and column in one key for each entry between two cuts, so that a merge knows no rows.
  static u64* write_keys(u64* keys, const i64* starts, const i32* columns, i64 begin, i64 end) {
    u16 rows[kUnionSteps + 24];
    for (i64 i = begin; i < end; i += 16) __builtin_prefetch(columns + i + 2 * kUnionSteps);
    number_rows(rows, starts, begin, end);
    for (i64 i = 0; i < end - begin; ++i) keys[i] = u64(rows[i]) << 32 | u32(columns[begin + i]);
    keys[end - begin] = ~0ull;
    return keys + (end - begin);
  }

  // A step of a merge waits for the one before, so a thread takes turns among several tasks.
  static constexpr int kMerges = 4;
  struct Workspace {
    u64 keys[kUnionSteps + 24];
    i32 common[kUnionSteps + 24];  // how many entries before each of the left's both have
    u8 sources[kUnionSteps + 24];
    i64 middle, end, count;  // where each side's keys end, and the number of sources
  };

  struct Cursor {
    i64 left, right;  // in the keys

    TX_FN u8 step(const Workspace& own) {
      const u64 a = own.keys[left], b = own.keys[right];
      const i64 waits_left = b < a, waits_right = a < b;
      left += 1 - waits_left, right += 1 - waits_right;
      return 3 - waits_left - 2 * waits_right;
    }

    TX_FN i64 sure_steps(const Workspace& own) const {
      return max(own.middle - left, own.end - right);
    }
  };

  void begin(SparseCut from, SparseCut to, Workspace& own) const {
    u64* middle = write_keys(own.keys, left_starts + from.row, left, from.left, to.left);
    u64* end = write_keys(middle + 1, right_starts + from.row, right, from.right, to.right);
    own.middle = middle - own.keys, own.end = end - own.keys;
  }

  [[gnu::noinline]] static void merge(Workspace* own) {
    Cursor merges[kMerges];
    TX_UNROLL for (int i = 0; i < kMerges; ++i) merges[i] = {0, own[i].middle + 1};
    i64 done = 0;
    for (i64 sure = 1; sure;) {
      sure = kUnionSteps;
      TX_UNROLL for (int i = 0; i < kMerges; ++i) sure = min(sure, merges[i].sure_steps(own[i]));
      for (const i64 stop = done + sure; done < stop; ++done)
        TX_UNROLL for (int i = 0; i < kMerges; ++i) own[i].sources[done] = merges[i].step(own[i]);
    }
    TX_UNROLL for (int i = 0; i < kMerges; ++i) {
      i64 count = done;
      for (; merges[i].sure_steps(own[i]); ++count) own[i].sources[count] = merges[i].step(own[i]);
      own[i].count = count;
    }
  }

  // Returns the number of entries. The starts that it writes count from the first of them.
  i64 finish(SparseCut from, SparseCut to, Workspace& own) const {
    const i64 count = own.count, common = own.end - 1 - count;
    memset(own.sources + count, 0, common);
    memcpy(sources + from.left + from.right, own.sources, count + common);
    if (common) {
      i32 *next = own.common, seen = *next = 0;
      for (i64 i = 0; i < count; ++i) {
        const int source = own.sources[i];
        *(next += source & 1) = seen += source & source >> 1;
      }
    }
    for (i64 row = from.row + 1; row <= to.row; ++row) {
      const i64 i = left_starts[row] - from.left, j = right_starts[row] - from.right;
      starts[row] = i + j - (common ? own.common[i] : 0);
    }
    return count;
  }
};

FusedPlan plan_union(const void*) { return {1, 0, 0, true}; }

void unite(const void* given, int64_t, int64_t, char*) {
  const auto& p = *static_cast<const SparseUnionParams*>(given);
  const Union u{items<i64>(p.left_starts),   items<i64>(p.right_starts), items<i32>(p.left_columns),
                items<i32>(p.right_columns), items<i64>(p.starts), items<u8>(p.sources), p.height};
  SparseCut* cuts = items<SparseCut>(p.cuts);
  const i64 steps = u.step_of(p.height), each = ceil_divide(steps, p.tasks);
  constexpr int n = Union::kMerges;
  cuts[0] = {}, u.starts[0] = 0;
  Phases{n * sizeof(Union::Workspace)}.run(ceil_divide(p.tasks, n), 1.5 * steps,
                                           [&](i64 group, i64 end, char* scratch) {
    auto* own = reinterpret_cast<Union::Workspace*>(scratch);
    i64 row = first_where(p.height, [&](i64 r) { return u.step_of(r + 1) > group * n * each; });
    for (i64 task = group * n; task < end * n; task += n) {
      SparseCut ends[n + 1];
      for (int i = 0; i <= n; ++i) row = (ends[i] = u.cut(min((task + i) * each, steps), row)).row;
      for (int i = 0; i < n; ++i) u.begin(ends[i], ends[i + 1], own[i]);
      Union::merge(own);
      for (int i = 0; i < n; ++i) {
        ends[i + 1].out = u.finish(ends[i], ends[i + 1], own[i]);
        if (task + i < p.tasks) cuts[task + i + 1] = ends[i + 1];
      }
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
          const auto rest = bit_cast<__m512i>(-V{}), next = load<__m512i>(from);
          from += __builtin_popcount(mask);
          if constexpr (sizeof(T) == 4)
            return bit_cast<V>(_mm512_mask_expand_epi32(rest, mask, next));
          else
            return bit_cast<V>(_mm512_mask_expand_epi64(rest, mask, next));
        };
        constexpr i64 step = 64 / sizeof(T);
        const SparseCut& last = items<SparseCut>(p.cuts)[p.tasks];
        const bool has_room = cut[1].left + 16 <= last.left && cut[1].right + 16 <= last.right;
        for (; has_room && i + step <= count; i += step) {
          const auto bytes = load<__m128i>(sources + i) & (step == 8 ? __m128i{-1} : ~__m128i{});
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

constexpr FusedKernel kUnionKernels[] = {{"sparse_union", kCode<i32>, plan_union, unite},
                                         Merge<u32, false>::kernel};

}  // namespace
}  // namespace sparse

const FusedKernel* find_sparse_sum(const char* name, int dtype) {
  const FusedKernel* kernel = find_kernel(sparse::kUnionKernels, name, dtype);
  return kernel ? kernel : sparse::find_typed<sparse::MergeValues>(name, dtype);
}

TX_END
