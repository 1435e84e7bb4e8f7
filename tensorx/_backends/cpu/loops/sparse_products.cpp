// A sparse matrix times a dense one, and the product of two dense ones at a sparse pattern.
#include "phases.h"
#include "sparse_rows.h"

TX_BEGIN

namespace sparse {
namespace {

// A task is a step of `row_from_step`'s path, for one panel of columns. A long row is cut into
// pieces, whose totals wait in slots for a second phase. Any other is done by one thread.
struct Product {
  const SparseProductParams& params;
  i64 piece, steps, bytes, panel, panels, slots;
  void (*multiply)(const Block&) = nullptr;
  i64* owners = nullptr;  // for each slot, the row whose first piece is there, or -1
  char* totals = nullptr;

  Product(const void* given, i64 size, i64 panel)
      : params(*static_cast<const SparseProductParams*>(given)),
        piece(max(params.count / 512, i64(2048))), steps(params.count + params.height),
        bytes(params.sides * size), panel(panel), panels(ceil_divide(bytes, panel)),
        slots(params.longest >= 2 * piece ? params.count / piece : 0) {}

  double nanoseconds() const { return steps * (params.sides == 1 ? 0.4 : 1 + 0.02 * bytes); }

  FusedPlan plan() const {
    if (slots) return {1, slots * (8 + bytes) + 8, nanoseconds(), true};
    return {panels * steps, 0, nanoseconds()};
  }

  i64 pieces_of(i64 row) const {
    const i64* starts = items<i64>(params.starts);
    const i64 length = starts[row + 1] - starts[row];
    return length < 2 * piece ? 0 : length / piece;
  }

  void take_steps(i64 left, i64 begin, i64 end) const {
    const i64* starts = items<i64>(params.starts);
    const auto run = [&](const i64* from, i64 rows, char* out) {
      const i64 across = min(panel, bytes - left);
      multiply({params, from, rows, params.dense.data + left, out + left, across});
    };
    const auto run_pieces = [&](i64 row) {
      for (i64 i = 0, count = pieces_of(row); i < count; ++i) {
        const i64 first = starts[row] + i * piece, slot = first / piece;
        if (first + row < begin || first + row >= end) continue;
        const i64 ends[] = {first, i + 1 < count ? first + piece : starts[row + 1]};
        run(ends, 1, totals + slot * bytes);
        if (!i && !left) owners[slot] = row;
      }
    };
    i64 top = row_from_step(starts, params.height, begin);
    const i64 bottom = row_from_step(starts, params.height, end);
    if (slots && top) run_pieces(top - 1);
    while (top < bottom) {
      i64 row = slots ? top : bottom;
      while (row < bottom && !pieces_of(row)) ++row;
      run(starts + top, row - top, params.out.data + top * params.out.strides[0]);
      if (row < bottom) run_pieces(row);
      top = row + 1;
    }
  }

  void take_tasks(i64 begin, i64 end) const {
    for (i64 i = begin / steps; i * steps < end; ++i)
      take_steps(i * panel, max(begin - i * steps, 0ll), min(end - i * steps, steps));
  }

  template <class R> void add_pieces(i64 slot) const {
    const i64 row = owners[slot], length = bytes / sizeof(R), count = row < 0 ? 0 : pieces_of(row);
    const R* from = reinterpret_cast<const R*>(totals + slot * bytes);
    InterruptPoller poller;
    for (i64 i = 0; count && i < length; ++i, poller.after(count)) {
      Sum<R> sum;
      for (i64 j = 0; j < count; ++j) sum.add(from[j * length + i]);
      store(params.out.data + row * params.out.strides[0] + i * sizeof(R), sum.value());
    }
  }
};

template <class T> struct Products {
  using R = Real<T>;
  // Each width is a loop to compile, so only the usual dtypes have the widest.
  static constexpr i64 kPanel = (kSame<T, float> || kSame<T, double> ? 8 : 4) * kVectorBytes;

  // In the widest vectors that the panel fills.
  template <int width> static void times_panel(const Block& block) {
    if constexpr (width > 16)
      if (block.bytes < width) return times_panel<width / 2>(block);
    [&]<int... i>(Indices<i...>) {
      using V = Vec<R, width / sizeof(R)>;
      static constexpr void (*panels[])(const Block&) = {TimesPanel<T, V, i + 1>::multiply...};
      panels[(block.bytes - 1) / width](block);
    }(UpTo<width == kVectorBytes ? kPanel / width : 2>{});
  }

  static FusedPlan plan(const void* given) { return Product(given, sizeof(T), kPanel).plan(); }

  static void work(const void* given, int64_t begin, int64_t end, char* scratch) {
    Product job(given, sizeof(T), kPanel);
    job.multiply = job.params.sides == 1 ? TimesVector<T>::multiply : times_panel<kVectorBytes>;
    if (!job.slots) return job.take_tasks(begin, end);
    job.owners = reinterpret_cast<i64*>(scratch), job.totals = scratch + 8 * job.slots;
    memset(job.owners, -1, 8 * job.slots);
    Phases{}.run(job.panels * job.steps, job.nanoseconds(),
                 [&](i64 from, i64 to, char*) { job.take_tasks(from, to); });
    Phases{}.run(job.slots, 0.3 * job.slots * job.bytes, [&](i64 from, i64 to, char*) {
      for (; from < to; ++from) job.add_pieces<R>(from);
    });
  }

  static constexpr FusedKernel kernel = {"sparse_product", 0, plan, work};
};

// A task is an entry.
template <class T> struct Sampled {
  using R = Runs<T>;
  using V = typename R::V;
  static constexpr i64 size = sizeof(T), kGroup = R::kGroup, kBuffered = 256;

  static FusedPlan plan(const void* given) {
    const auto& p = *static_cast<const SparseSampledParams*>(given);
    return {p.count, 0, p.count * (1 + 0.02 * size * p.sides) + 0.5 * p.height};
  }

  // The dot products of some entries, whose rows count from `left`. It fills whole groups.
  template <bool is_short>
  static void dots(const SparseSampledParams& p, const char* left, const i64* rows, i64 first,
                   i64 count, T* found) {
    const i32* columns = items<i32>(p.columns) + first;
    const i32* later = columns + min(is_short ? 64 : 16ll, p.count - first - count);
    const char* right = p.right.data;
    const i64 bytes = p.sides * size, down = p.left.strides[0], stride = p.right.strides[0];
    V sums[kGroup] = {};
    InterruptPoller poller;
    for (i64 top = 0; top < count; top += kGroup) {
      for (i64 i = top, stop = min(top + kGroup, count); i < stop; ++i) {
        const char *a = left + rows[i] * down, *b = right + columns[i] * stride;
        const auto term = [=](i64 offset, i64 part) TX_LAMBDA {
          return times<T>(load_some<V>(a + offset, part), load_some<V>(b + offset, part));
        };
        for (i64 line = 0; line < (is_short ? 1 : min(bytes, 512ll)); line += 64)
          __builtin_prefetch(right + later[i] * stride + line);
        sums[i - top] = is_short ? R::folded(R::last_line(0, bytes, term))
                                 : R::partly_summed(bytes, term);
      }
      store(found + top, R::totals(sums) + V{});
      if (!is_short) poller.after(kGroup * p.sides);
    }
  }

  static void work(const void* given, int64_t begin, int64_t end, char*) {
    const auto p = *static_cast<const SparseSampledParams*>(given);
    const i64* starts = items<i64>(p.starts);
    const i32 *columns = items<i32>(p.columns), *order = items<i32>(p.order);
    i64 rows[kBuffered + 16];
    i64 row = first_where(p.height, [&](i64 r) { return starts[r + 1] > begin; });
    T found[kBuffered], *out = items<T>(p.out);
    for (i64 first = begin; first < end; first += kBuffered) {
      const i64 count = min<i64>(kBuffered, end - first);
      const char* left = p.left.data + row * p.left.strides[0];
      number_rows(rows, starts + row, first, first + count);
      row += rows[count - 1];
      if (p.sides == 1) {
        for (i64 i = 0; i < count; ++i)
          found[i] = times(load<T>(left + rows[i] * p.left.strides[0]),
                           load<T>(p.right.data + columns[first + i] * p.right.strides[0]));
      } else {
        (p.sides * size <= 64 ? dots<true> : dots<false>)(p, left, rows, first, count, found);
      }
      if (order) for (i64 i = 0; i < count; ++i) out[order[first + i]] = found[i];
      else memcpy(out + first, found, count * size);
    }
  }

  static constexpr FusedKernel kernel = {"sparse_sampled", 0, plan, work};
};

}  // namespace
}  // namespace sparse

const FusedKernel* find_sparse_product(const char* name, int dtype) {
  const FusedKernel* kernel = sparse::find_typed<sparse::Products>(name, dtype);
  return kernel ? kernel : sparse::find_typed<sparse::Sampled>(name, dtype);
}

TX_END
