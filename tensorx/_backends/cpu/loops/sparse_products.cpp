// A sparse matrix times a dense one, and the product of two dense ones at a sparse pattern.
#include "phases.h"
#include "sparse_lanes.h"

TX_BEGIN

namespace sparse {
namespace {

// Some consecutive rows, or a piece of one, times some columns of the dense operand.
struct Block {
  const SparseProductParams& params;
  const i64* starts;
  i64 rows;
  const char* dense;
  char* out;
  i64 bytes;  // of those columns
};

// With a vector, a loop over a short row would mostly wait for its mispredicted end. So one flat
// loop puts the terms of many rows in a buffer, and then a masked load takes each row's.
template <class T> struct TimesVector {
  using R = Runs<T>;
  using V = typename R::V;
  static constexpr i64 size = sizeof(T), kBuffered = 8192 / size, kGroup = R::kGroup;

  [[gnu::noinline]] static void find_terms(const Block& block, i64 begin, i64 count, T* terms) {
    const SparseProductParams& p = block.params;
    const i32 *columns = items<i32>(p.columns) + begin, *order = items<i32>(p.order);
    const T* values = items<T>(p.values);
    const char* dense = block.dense;
    const i64 stride = p.dense.strides[0];
    const auto gathered = [](const char* from, const i32* at, i64 step) TX_LAMBDA {
      using Narrow = Vec<Real<T>, 16 / sizeof(Real<T>)>;
      constexpr int parts = kParts<T>;
      return [&]<int... i>(Indices<i...>) TX_LAMBDA {
        return Narrow{load<Real<T>>(from + at[i / parts] * step + i % parts * (size / parts))...};
      }(UpTo<kLanes<Narrow>>{});
    };
    constexpr i64 step = 16 / size;
    i64 i = 0;
    if (order) {
      for (; i + step <= count; i += step)
        store(terms + i, times<T>(gathered(p.values.data, order + begin + i, size),
                                  gathered(dense, columns + i, stride)));
    } else if (stride == size) {
      _Pragma("GCC unroll 4") for (; i + step <= count; i += step) {
        const auto x = gathered(dense, columns + i, size);
        store(terms + i, times<T>(load<decltype(+x)>(values + begin + i), x));
      }
    }
    for (; i < count; ++i)
      terms[i] = values[order ? order[begin + i] : begin + i] * load<T>(dense + columns[i] * stride);
  }

  static TX_FN auto reader(const T* terms) {
    return [=](i64 offset, i64 bytes) TX_LAMBDA {
      const char* from = reinterpret_cast<const char*>(terms) + offset;
      if constexpr (kVectorBytes == 64) return load_part<V>(from, bytes);
      else return first_lanes<V>(bytes / sizeof(Lane<V>)) ? load<V>(from) : V{};
    };
  }

  [[gnu::noinline]] static V alone(const Block& block, i64 row, T* terms) {
    typename R::Long sum;
    InterruptPoller poller;
    for (i64 at = block.starts[row], end = block.starts[row + 1]; at < end; at += kBuffered) {
      const i64 count = min(kBuffered, end - at);
      find_terms(block, at, count, terms);
      sum.add(count * size, reader(terms));
      poller.after(count);
    }
    return sum.value();
  }

  static TX_FN bool are_short(const i64* starts) {
    i64 spare = 0;
    for (i64 i = 0; i < kGroup; ++i) spare |= 64 / size - (starts[i + 1] - starts[i]);
    return spare >= 0;
  }

  static void multiply(const Block& block) {
    alignas(64) T terms[kBuffered + 64 / size];
    V sums[kGroup] = {};
    const i64* starts = block.starts;
    const i64 rows = block.rows;
    char* out = block.out;
    for (i64 top = 0, bottom = 0, first = 0; top < rows; top += kGroup) {
      const i64 count = min(kGroup, rows - top);
      if (top >= bottom) {
        first = starts[bottom = top];
        while (bottom < rows && starts[min(bottom + kGroup, rows)] - first <= kBuffered)
          bottom = min(bottom + kGroup, rows);
        find_terms(block, first, starts[bottom] - first, terms);
      }
      if (top + kGroup <= bottom && are_short(starts + top)) {
        V lines[kGroup];
        TX_UNROLL for (i64 i = 0; i < kGroup; ++i) {
          const i64 begin = starts[top + i], bytes = (starts[top + i + 1] - begin) * size;
          lines[i] = R::folded(R::last_line(0, bytes, reader(terms + (begin - first))));
        }
        store(out + top * size, R::totals(lines) + V{});
        continue;
      }
      if (top < bottom) {
        for (i64 i = 0; i < count; ++i) {
          const i64 begin = starts[top + i], bytes = (starts[top + i + 1] - begin) * size;
          sums[i] = R::partly_summed(bytes, reader(terms + (begin - first)));
        }
      } else {
        for (i64 i = 0; i < count; ++i) sums[i] = alone(block, top + i, terms);
      }
      store_part(out + top * size, R::totals(sums), count * size);
    }
  }
};

// Keeps a row of the result in n vectors, of which the last may be partly used.
template <class T, class V, int n> struct TimesPanel {
  static constexpr i64 width = sizeof(V), kAhead = n > 4 ? 16 : n > 1 ? 32 : 64, kBuffered = 256;
  const SparseProductParams& params;
  const char* dense;
  i64 stride, bytes, tail;
  bool straddles, streams;

  // Calls f(i, terms) for each of some entries, and prefetches for later ones.
  template <class F> TX_FN void each_term(i64 first, i64 count, T* buffer, F f) const {
    const i32 *columns = items<i32>(params.columns) + first, *order = items<i32>(params.order);
    const i32* later = columns + min(kAhead, params.count - first - count);
    const T* weights = order ? buffer : items<T>(params.values) + first;
    if (order)
      for (i64 i = 0; i < count; ++i) buffer[i] = items<T>(params.values)[order[first + i]];
    for (i64 i = 0; i < count; ++i) {
      const char *ahead = dense + later[i] * stride, *from = dense + columns[i] * stride;
      TX_UNROLL for (i64 line = 0; line < n * width; line += 64) __builtin_prefetch(ahead + line);
      if (__builtin_expect(straddles, 0)) __builtin_prefetch(ahead + bytes - 1);
      const V weight = repeated<V>(weights[i]);
      V terms[n];
      TX_UNROLL for (int v = 0; v < n - 1; ++v) terms[v] = times<T>(weight, load<V>(from + v * width));
      terms[n - 1] = times<T>(weight, load_some<V>(from + (n - 1) * width, tail));
      f(i, terms);
    }
  }

  TX_FN void write(char* to, const V* totals) const {
    TX_UNROLL for (int v = 0; v < n - 1; ++v) store(to + v * width, totals[v], streams);
    if (tail == width) store(to + (n - 1) * width, totals[n - 1], streams);
    else store_part(to + (n - 1) * width, totals[n - 1], tail);
  }

  TX_FN void one_row(i64 begin, i64 end, char* out) const {
    T buffer[kPlainTerms];
    Sum<V> sums[n];
    V totals[n];
    InterruptPoller poller;
    for (i64 at = begin;; at += kPlainTerms, poller.after(kPlainTerms * n)) {
      TX_UNROLL for (int v = 0; v < n; ++v) totals[v] = V{};
      each_term(at, min(kPlainTerms, end - at), buffer, [&](i64, const V* terms) TX_LAMBDA {
        TX_UNROLL for (int v = 0; v < n; ++v) totals[v] += terms[v];
      });
      if (end - begin <= kPlainTerms) return write(out, totals);
      TX_UNROLL for (int v = 0; v < n; ++v) sums[v].add(totals[v]);
      if (end - at <= kPlainTerms) break;
    }
    TX_UNROLL for (int v = 0; v < n; ++v) totals[v] = sums[v].value();
    write(out, totals);
  }

  // With the bits of `one_row`, but in one flat loop whose running total restarts at each row.
  // Returns how many rows it has done.
  TX_FN i64 short_rows(const i64* starts, i64 rows, char* out) const {
    const i64 first = starts[0];
    if (starts[1] - first > kPlainTerms) return 0;
    Lane<Bits<V>> restarts[kBuffered + 1] = {};
    i64 count = 0;
    for (; count < rows && starts[count + 1] - first <= kBuffered; ++count) {
      if (starts[count + 1] - starts[count] > kPlainTerms) break;
      restarts[starts[count] - first] = 1;
    }
    T buffer[kBuffered];
    V running[kBuffered + 1], total = running[0] = V{};
    each_term(first, starts[count] - first, buffer, [&](i64 i, const V* terms) TX_LAMBDA {
      running[i + 1] = total = splat<Bits<V>>(restarts[i]) == 0 ? terms[0] + total : terms[0];
    });
    for (i64 row = 0; row < count; ++row, out += params.out.strides[0]) {
      const i64 end = starts[row + 1];
      total = running[(end - first) & -i64(end > starts[row])] + V{};
      write(out, &total);
    }
    return count;
  }

  static void multiply(const Block& block) {
    const SparseProductParams p = block.params;
    const i64 stride = p.dense.strides[0], step = p.out.strides[0];
    const i64 tail = block.bytes - (n - 1) * width;
    const bool straddles = (i64(block.dense) | stride) % width;
    const bool streams = width == 64 && tail == width && !((i64(block.out) | step) % width) &&
                         p.height * step > 16 << 20;
    const TimesPanel panel{p, block.dense, stride, block.bytes, tail, straddles, streams};
    const i64 *starts = block.starts, rows = block.rows;
    char* out = block.out;
    for (i64 row = 0, done = 0; row < rows; row += max(done, i64(1))) {
      if constexpr (n == 1) done = panel.short_rows(starts + row, rows - row, out + row * step);
      if (!done) panel.one_row(starts[row], starts[row + 1], out + row * step);
    }
    if (streams) stream_fence();
  }
};

// A task is a step of `row_from_step`'s path, for one panel of columns. A long row is cut into
// pieces, whose totals wait in slots for a second phase. Any other is done by one thread.
struct Product {
  static constexpr i64 kPanel = 8 * kVectorBytes;
  const SparseProductParams& params;
  i64 size, piece, steps, bytes, panels, slots;
  void (*multiply)(const Block&) = nullptr;
  i64* owners = nullptr;  // for each slot, the row whose first piece is there, or -1
  char* totals = nullptr;

  Product(const void* given, i64 size)
      : params(*static_cast<const SparseProductParams*>(given)), size(size),
        piece(max(params.count / 512, i64(2048))), steps(params.count + params.height),
        bytes(params.sides * size), panels(ceil_divide(bytes, kPanel)),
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
      multiply({params, from, rows, params.dense.data + left, out + left, min(kPanel, bytes - left)});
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
    for (i64 panel = begin / steps; panel * steps < end; ++panel)
      take_steps(panel * kPanel, max(begin - panel * steps, i64(0)), min(end - panel * steps, steps));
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

  static void multiply(const Block& block) {
    if (block.params.sides == 1) return TimesVector<T>::multiply(block);
    // A wider load would reach into the next cache line.
    if (block.bytes <= 16) return TimesPanel<T, Vec<R, 16 / sizeof(R)>, 1>::multiply(block);
    if constexpr (kVectorBytes > 32)
      if (block.bytes <= 32) return TimesPanel<T, Vec<R, 32 / sizeof(R)>, 1>::multiply(block);
    [&]<int... i>(Indices<i...>) {
      static constexpr void (*panels[])(const Block&) = {TimesPanel<T, Vec<R>, i + 1>::multiply...};
      panels[(block.bytes - 1) / kVectorBytes](block);
    }(UpTo<Product::kPanel / kVectorBytes>{});
  }

  static FusedPlan plan(const void* given) { return Product(given, sizeof(T)).plan(); }

  static void work(const void* given, int64_t begin, int64_t end, char* scratch) {
    Product job(given, sizeof(T));
    job.multiply = multiply;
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
        sums[i - top] = is_short ? R::folded(R::last_line(0, bytes, term)) : R::partly_summed(bytes, term);
      }
      store(found + top, R::totals(sums) + V{});
      if (!is_short) poller.after(kGroup * p.sides);
    }
  }

  static void work(const void* given, int64_t begin, int64_t end, char*) {
    const auto p = *static_cast<const SparseSampledParams*>(given);
    const i64* starts = items<i64>(p.starts);
    const i32 *columns = items<i32>(p.columns), *order = items<i32>(p.order);
    i64 rows[kBuffered + 16], row = first_where(p.height, [&](i64 r) { return starts[r + 1] > begin; });
    T found[kBuffered], *out = items<T>(p.out);
    for (i64 first = begin; first < end; first += kBuffered) {
      const i64 count = min<i64>(kBuffered, end - first);
      const char* left = p.left.data + row * p.left.strides[0];
      number_rows(rows, starts + row, first, first + count);
      row += rows[count - 1];
      if (p.sides == 1) {
        for (i64 i = 0; i < count; ++i)
          found[i] = load<T>(left + rows[i] * p.left.strides[0]) *
                     load<T>(p.right.data + columns[first + i] * p.right.strides[0]);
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
