// Some rows of a sparse matrix times a vector, or times a panel of a dense matrix.
#pragma once

#include "sparse_lanes.h"

TX_BEGIN

namespace sparse {
namespace {

constexpr i64 kCachedBytes = 512 << 10, kStreamedBytes = 16 << 20;

// Some consecutive rows, or a piece of one, times some columns of the dense operand.
struct Block {
  const SparseProductParams& params;
  const i64* starts;
  i64 rows;
  const char* dense;
  char* out;
  i64 bytes;  // of those columns

  // Whether some sampled rows are each like the next, but shifted a little. Then the processor
  // predicts both the branches and the reads.
  bool is_banded() const {
    const i32* columns = items<i32>(params.columns);
    for (i64 i = 1; i < 5; ++i) {
      const i64* at = starts + (rows - 1) * i / 5;
      if (rows < 2 || at[1] == at[0] || at[2] - at[1] != at[1] - at[0]) return false;
      if (u32(columns[at[1]] - columns[at[0]]) > 4) return false;
      if (u32(columns[at[2] - 1] - columns[at[1] - 1]) > 4) return false;
    }
    return true;
  }
};

// With a vector, a loop over a short row would mostly wait for its mispredicted end. So one flat
// loop puts the terms of many rows in a buffer, and then a masked load takes each row's. Longer
// rows need no buffer, nor a gather if their columns are consecutive. All give the same bits.
template <class T> struct TimesVector {
  using R = Runs<T>;
  using V = typename R::V;
  static constexpr i64 size = sizeof(T), kBuffered = 8192 / size, kGroup = R::kGroup;
  static constexpr i64 kLine = 64 / size, kUnpolled = 1 << 20;

  // So many elements, and then zeros. Indices are read in pairs, since the loads set the pace.
  template <int count = kGroup> static TX_FN V gathered(const char* from, const i32* at, i64 step) {
    const auto lane = [=](int i) TX_LAMBDA {
      const int n = i / kParts<T>;
      const u32 index = kGroup == 1 ? at[0] : load<u64>(at + (n & ~1)) >> n % 2 * 32;
      return load<Real<T>>(from + i64(index) * step + i % kParts<T> * sizeof(Real<T>));
    };
    const auto lanes = [&]<int... i>(Indices<i...>) TX_LAMBDA { return V{lane(i)...}; };
    return lanes(UpTo<count * kParts<T>>{});
  }

  [[gnu::noinline]] static void find_terms(const Block& block, i64 begin, i64 count, T* terms) {
    const SparseProductParams& p = block.params;
    const i32 *columns = items<i32>(p.columns) + begin, *order = items<i32>(p.order);
    const T* values = items<T>(p.values);
    const char* dense = block.dense;
    const i64 stride = p.dense.strides[0];
    i64 i = 0;
    if (order) {
      for (; i + kGroup <= count; i += kGroup)
        store(terms + i, times<T>(gathered(p.values.data, order + begin + i, size),
                                  gathered(dense, columns + i, stride)));
    } else if (stride == size) {
      _Pragma("GCC unroll 2") for (; i + kGroup <= count; i += kGroup)
        store(terms + i, times<T>(load<V>(values + begin + i), gathered(dense, columns + i, size)));
    }
    for (i64 at = begin + i; i < count; ++i, ++at)
      terms[i] = times(values[order ? order[at] : at], load<T>(dense + columns[i] * stride));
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
    for (i64 i = 0; i < kGroup; ++i) spare |= kLine - (starts[i + 1] - starts[i]);
    return spare >= 0;
  }

  // Whether each row of a group has consecutive columns, with 64 bytes of the vector after them.
  static TX_FN bool are_runs(const SparseProductParams& p, const i64* starts) {
    const i32* columns = items<i32>(p.columns);
    TX_UNROLL for (i64 i = 0; i < kGroup; ++i) {
      const i64 count = starts[i + 1] - starts[i], end = columns[starts[i]] + count;
      if (!count || columns[starts[i + 1] - 1] != end - 1 || end + kLine > p.width) return false;
    }
    return true;
  }

  // A group of rows, each of which reads up to 64 bytes beyond its end.
  template <bool runs> [[gnu::noinline]] static void unbuffered(const Block& block, i64 top) {
    const i64* starts = block.starts + top;
    const char* dense = block.dense;
    V sums[kGroup];
    for (i64 i = 0; i < kGroup; ++i) {
      const i32* columns = items<i32>(block.params.columns) + starts[i];
      const char* values = block.params.values.data + starts[i] * size;
      const auto term = [=](i64 offset, i64 bytes) TX_LAMBDA {
        const i32* at = columns + u64(offset) / size;
        if (runs) __builtin_prefetch(at + 1024), __builtin_prefetch(values + offset + 8192);
        const V x = runs                        ? load<V>(dense + columns[0] * size + offset)
                    : 2 * bytes <= kVectorBytes ? gathered<(kGroup + 1) / 2>(dense, at, size)
                                                : gathered(dense, at, size);
        const V terms = times<T>(load<V>(values + offset), x);
        return first_lanes<V>(bytes / sizeof(Lane<V>)) ? terms : V{};
      };
      sums[i] = R::partly_summed((starts[i + 1] - starts[i]) * size, term);
    }
    store(block.out + top * size, R::totals(sums));
  }

  static void multiply(const Block& block) {
    alignas(64) T terms[kBuffered + kLine];
    V sums[kGroup] = {};
    const i64* starts = block.starts;
    const i64 rows = block.rows;
    char* out = block.out;
    const SparseProductParams& p = block.params;
    const bool is_plain = !p.order.data && p.dense.strides[0] == size;
    const bool may_have_runs = is_plain && block.is_banded();
    InterruptPoller poller;
    for (i64 top = 0, bottom = 0, first = 0; top < rows; top += kGroup) {
      const i64 count = min(kGroup, rows - top);
      const i64 end = starts[top + count], entries = end - starts[top];
      if (top >= bottom && is_plain && entries > kGroup * kLine && entries <= kUnpolled &&
          count == kGroup && end + kLine <= p.count) {
        const bool runs = may_have_runs && are_runs(p, starts + top);
        if (runs || entries >= kGroup * (kLine + kLine / 2)) {
          (runs ? unbuffered<true> : unbuffered<false>)(block, top);
          poller.after(entries);
          continue;
        }
      }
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
          __builtin_prefetch(items<T>(p.values) + begin + kBuffered);
          if (i % 2) __builtin_prefetch(items<i32>(p.columns) + begin + kBuffered);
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

// Keeps a row of the result in n vectors. The last may overlap the one before, which spares it a
// mask. Only the narrowest may be partly used.
template <class T, class V, int n> struct TimesPanel {
  static constexpr i64 width = sizeof(V), kBuffered = n == 1 ? 256 : 128;
  static constexpr i64 kAhead = n * width > 256 ? 16 : n * width > 64 ? 32 : 64;
  static constexpr bool kMayBePart = n == 1 && width == 16;
  const SparseProductParams& params;
  const char* dense;
  i64 stride, bytes;
  bool streams, is_near;  // the second if the dense rows will be in the cache unasked

  TX_FN i64 offset(int v) const { return v && v == n - 1 ? bytes - width : v * width; }

  // Calls f(i, terms) for each of some entries, and prefetches for later ones.
  template <class F> TX_FN void each_term(i64 first, i64 count, T* buffer, F f) const {
    const i32 *columns = items<i32>(params.columns) + first, *order = items<i32>(params.order);
    const T* weights = order ? buffer : items<T>(params.values) + first;
    if (order)
      for (i64 i = 0; i < count; ++i) buffer[i] = items<T>(params.values)[order[first + i]];
    const auto take = [&](i64 i, bool whole) TX_LAMBDA {
      const char* from = dense + columns[i] * stride;
      V weight = repeated<V>(weights[i]), terms[n];
      TX_UNROLL for (int v = 0; v < n; ++v)
        terms[v] = times<T>(weight, whole ? load<V>(from + offset(v)) : load_some<V>(from, bytes));
      f(i, terms);
    };
    if (n <= 2 && is_near && bytes >= width) {
      _Pragma("GCC unroll 2") for (i64 i = 0; i < count; ++i) take(i, true);
      return;
    }
    const i32* later = columns + min(kAhead, params.count - first - count);
    const bool straddles = (i64(dense) | stride) % (n == 1 ? width : 64);
    if (n == 1 && bytes == width && !straddles) {
      _Pragma("GCC unroll 4") for (i64 i = 0; i < count; ++i)
        __builtin_prefetch(dense + later[i] * stride), take(i, true);
      return;
    }
    for (i64 i = 0; i < count; ++i) {
      const char* ahead = dense + later[i] * stride;
      TX_UNROLL for (i64 line = 0; line < n * width; line += 64) __builtin_prefetch(ahead + line);
      if (__builtin_expect(straddles, 0)) __builtin_prefetch(ahead + bytes - 1);
      take(i, !kMayBePart);
    }
  }

  TX_FN void write(char* to, const V* totals) const {
    if (kMayBePart && bytes < width) return store_part(to, totals[0], bytes);
    TX_UNROLL for (int v = 0; v < n; ++v) store(to + offset(v), totals[v], streams);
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
    V running[kBuffered + 1][n], totals[n] = {};
    TX_UNROLL for (int v = 0; v < n; ++v) running[0][v] = V{};
    each_term(first, starts[count] - first, buffer, [&](i64 i, const V* terms) TX_LAMBDA {
      const auto goes_on = splat<Bits<V>>(restarts[i]) == 0;
      TX_UNROLL for (int v = 0; v < n; ++v)
        running[i + 1][v] = totals[v] = goes_on ? terms[v] + totals[v] : terms[v];
    });
    for (i64 row = 0; row < count; ++row, out += params.out.strides[0]) {
      const i64 end = starts[row + 1], last = (end - first) & -i64(end > starts[row]);
      TX_UNROLL for (int v = 0; v < n; ++v) totals[v] = running[last][v] + V{};
      write(out, totals);
    }
    return count;
  }

  static void multiply(const Block& block) {
    const SparseProductParams p = block.params;
    const i64 *starts = block.starts, rows = block.rows, step = p.out.strides[0];
    char* out = block.out;
    const bool streams = n * width % 64 == 0 && (i64(out) | step | block.bytes) % 64 == 0 &&
                         p.height * step > kStreamedBytes;
    const bool is_banded = block.is_banded();
    const bool is_near = is_banded || p.width * block.bytes <= kCachedBytes;
    const TimesPanel panel{p, block.dense, p.dense.strides[0], block.bytes, streams, is_near};
    for (i64 row = 0, done = 0; row < rows; row += max(done, i64(1))) {
      if constexpr (n <= 2)
        if (!is_banded) done = panel.short_rows(starts + row, rows - row, out + row * step);
      if (!done) panel.one_row(starts[row], starts[row + 1], out + row * step);
    }
    if (streams) stream_fence();
  }
};

}  // namespace
}  // namespace sparse

TX_END
