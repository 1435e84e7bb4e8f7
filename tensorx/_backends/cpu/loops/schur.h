// The Schur form of a large Hessenberg matrix, by chains of small bulges and aggressive early
// deflation (Braman, Byers and Mathias). One thread works in a window on the diagonal, and then all
// of them bring the rest of its rows and columns up to date.
#pragma once

#include "schur_steps.h"

TX_BEGIN

namespace {

template <class T> struct Schur : SchurForm<T> {
  using F = SchurForm<T>;
  using M = MatrixView<T>;
  using typename F::V, typename F::W;
  using F::at, F::n, F::read, F::step, F::stride, F::z;
  // A matrix up to this size takes one bulge at a time.
  static constexpr i64 kPlain = ComplexValued<T> ? 100 : sizeof(T) == 8 ? 160 : 140;
  static constexpr i64 kWindow = 96;               // the most rows that early deflation looks at
  static constexpr i64 kChain = 8, kAdvance = 24;  // bulges in a chain, and their steps in a window
  static constexpr i64 width = kPanelWidth<T>;
  static constexpr i64 kScratchBytes = 2 * kWindow * kPanelBytes;

  F window;
  T* reflector;
  Shifts<T>* shifts;
  Bulge<T>* bulges;

  Schur(Arena& arena, i64 n, i64 stride, T* h, T* z) : F{{}, n, stride, h, z} {
    const i64 most = n > kPlain ? kWindow + 1 : 0, pitch = F::padded(most);
    window = {{}, 0, pitch, take<T>(arena, most * pitch), take<T>(arena, most * pitch)};
    reflector = take<T>(arena, pitch);
    shifts = take<Shifts<T>>(arena, most), bulges = take<Bulge<T>>(arena, kChain * kAdvance);
  }

  // Calls f(strip, spare, conjugated) on strips of what the `count` rows and columns from `top`
  // hold outside a window that ends at column `right`. Columns come transposed, as those of Z are,
  // and take the `conjugated` transformation. f returns the one that holds its result.
  template <class Transform>
  void update_outside(const Phases& phases, i64 top, i64 count, i64 right, i64 low, i64 high,
                      double cost, Transform f) const {
    const i64 above = z ? 0 : low, beyond = max<i64>((z ? n : high + 1) - right, 0);
    const M parts[] = {view_of(&at(top, right), count, beyond, stride),
                       view_of(&at(above, top), top - above, count, stride).transposed(),
                       view_of(z ? z + top * stride : z, count, z ? n : 0, stride)};
    i64 tasks = 0;
    for (const M& part : parts) tasks += ceil_divide(part.columns, width);
    phases.run(tasks, product_nanoseconds<T>(tasks * width * cost), [&](i64 begin, i64 end,
                                                                        char* scratch) {
      for (i64 task = begin; task < end; ++task) {
        i64 kind = 0, left = task * width;
        for (; left >= parts[kind].columns; ++kind)
          left -= ceil_divide(parts[kind].columns, width) * width;
        const M target = parts[kind].column_range(left, min(width, parts[kind].columns - left));
        const M buffer = {scratch, count, target.columns, kPanelBytes};
        const bool in_place = kind != 1 && target.columns == width;
        if (target.columns < width) memset(scratch, 0, count * kPanelBytes);
        if (!in_place) copy_matrix(buffer, target);
        const M result = f(in_place ? target : buffer,
                           buffer.block(count, 0, count, buffer.columns), kind > 0);
        if (result.data != target.data) copy_matrix(target, result);
      }
    });
  }

  // Takes a bulge down a strip. Each row is read and written once.
  [[gnu::noinline]] static void chase_strip(char* rows, i64 pitch, const Bulge<T>* steps, i64 count,
                                            bool conjugated) {
    constexpr int group = kVectorBytes == 64 ? 4 : 2;
    const auto line = [&](i64 k) TX_LAMBDA { return reinterpret_cast<V*>(rows + k * pitch); };
    for (char* const end = rows + kPanelBytes; rows < end; rows += group * kVectorBytes) {
      V a[group], b[group];
      TX_UNROLL for (int v = 0; v < group; ++v) a[v] = line(0)[v], b[v] = line(1)[v];
      for (i64 k = 0; k < count; ++k) {
        const Bulge<T> bulge = conjugated ? steps[k].conjugated() : steps[k];
        TX_UNROLL for (int v = 0; v < group; ++v) {
          V c = line(k + 2)[v];
          bulge.apply(a[v], b[v], c);
          line(k)[v] = a[v], a[v] = b[v], b[v] = c;
        }
      }
      TX_UNROLL for (int v = 0; v < group; ++v) line(count)[v] = a[v], line(count + 1)[v] = b[v];
    }
  }

  // Chases `count` bulges, three rows apart, through the block from `low` to `high`.
  void sweep(const Phases& phases, i64 low, i64 high, const Shifts<T>* chain, i64 count) const {
    for (i64 front = low; front - 3 * (count - 1) < high; front += kAdvance) {
      const auto first = [&](i64 m) { return max(low, front - 3 * m); };
      const auto end = [&](i64 m) { return min(high, front - 3 * m + kAdvance); };
      const i64 top = first(count - 1), bottom = end(0) + 2;
      const i64 right = F::round_down(bottom + step - 1);
      for (i64 m = 0; m < count; ++m)
        for (i64 k = first(m); k < end(m); ++k)
          bulges[m * kAdvance + k - first(m)] = F::chase(k, low, high, chain[m], top, right, false);
      update_outside(phases, top, bottom - top, right, low, high, 5.0 * count * kAdvance,
                     [&](const M& strip, const M&, bool conjugated) {
        for (i64 m = 0; m < count; ++m)
          if (first(m) < end(m))
            chase_strip(strip.at(first(m) - top, 0), strip.row, bulges + m * kAdvance,
                        end(m) - first(m), conjugated);
        return strip;
      });
    }
  }

  // Reflects the window's rows and columns from `head` up to `end`, so that `reflector` becomes a
  // multiple of its element `head`, which is returned.
  T reflect_window(i64 head, i64 end) const {
    const auto reflection = F::reflect(reflector, head, end);
    const auto reflect_rows = [&](T* matrix, i64 left, bool conjugated) {
      const auto of = [&](T x) TX_LAMBDA { return conjugated ? conjugate_of(x) : x; };
      for (i64 j = F::round_down(left); j < window.n; j += step) {
        V sum{};
        for (i64 i = head; i < end; ++i)
          sum = add_multiple(sum, of(conjugate_of(reflector[i])),
                             read(matrix + i * window.stride + j));
        sum = F::times(-of(conjugate_of(reflection.tau)), sum);
        for (i64 i = head; i < end; ++i) {
          T* const x = matrix + i * window.stride + j;
          store(x, add_multiple(read(x), of(reflector[i]), sum));
        }
      }
    };
    reflect_rows(window.h, head, false), reflect_rows(window.z, 0, true);
    for (i64 i = 0; i < end; ++i) {
      T* const line = &window.at(i, 0);
      typename F::Dot product;
      for (i64 j = F::round_down(head); j < end; j += step)
        product.add(read(line + j), F::conjugates(read(reflector + j)));
      const T factor = -reflection.tau * product.total();
      for (i64 j = F::round_down(head); j < end; j += step)
        store(line + j, add_multiple(read(line + j), factor, F::conjugates(read(reflector + j))));
    }
    return from_real<T>(reflection.beta);
  }

  // Sorts to the top of the window's Schur form the eigenvalues that `spike` still ties to the
  // rest of the matrix, and returns their number.
  i64 sort_window(double spike) const {
    i64 tied = 0, end = window.n;
    while (tied < end) {
      const int rows = end > 1 && window.starts_pair(end - 2) ? 2 : 1;
      i64 j = end - rows;
      double size = window.size(end - 1, end - 1);
      if (rows == 2) size += sqrt(window.size(j, j + 1)) * sqrt(window.size(j + 1, j));
      const double tie = spike * max(magnitude(window.z[j * window.stride]),
                                     magnitude(window.z[(end - 1) * window.stride]));
      if (tie <= max(F::kSmall, F::epsilon * (size == 0 ? spike : size))) {
        end = j;
        continue;
      }
      for (int before; j > tied; j -= before) {
        before = j > 1 && window.starts_pair(j - 2) ? 2 : 1;
        if (!window.exchange(j - before, before, rows)) break;
      }
      tied = j + rows;
    }
    return end;
  }

  // Pairs up the first eigenvalues of the window, and returns the number of pairs.
  i64 collect_shifts(i64 end) const {
    i64 count = 0;
    for (i64 i = 0, single = -1; i < end; ++i)
      if (window.starts_pair(i)) shifts[count++] = window.eigenvalues(i++);
      else if (single < 0) single = i;
      else shifts[count++] = {window.wide(single, single), window.wide(i, i)}, single = -1;
    return count;
  }

  // Splits off the eigenvalues of the last `size` rows that have converged, and returns how many,
  // or -1 for a failure. The others become `pairs` of shifts.
  i64 deflate(const Phases& phases, i64 low, i64 high, i64 size, i64& pairs) {
    const i64 top = high + 1 - size;
    const M part = view_of(&at(top, top), size, size, stride);
    const M copy = view_of(window.h, size, size, window.stride);
    window.n = size;
    for (T* matrix : (T*[]){window.h, window.z}) F::clear(matrix, 0, (size + 1) * window.stride);
    for (i64 i = 0; i < size; ++i) window.z[i * window.stride + i] = from_real<T>(1);
    copy_matrix(copy, part);
    pairs = 0;
    if (!window.iterate()) return top == low ? -1 : 0;
    const T spike = top > low ? at(top, top - 1) : T{};
    const i64 tied = sort_window(magnitude(spike));
    pairs = collect_shifts(tied);
    if (tied == size) return 0;
    F::clear(reflector, 0, window.stride);
    for (i64 i = 0; i < tied; ++i) reflector[i] = conjugate_of(window.z[i * window.stride]);
    if (top > low) at(top, top - 1) = tied ? spike * reflect_window(0, tied) : T{};
    for (i64 k = 0; k + 2 < tied; ++k) {
      for (i64 i = k + 1; i < tied; ++i) reflector[i] = window.at(i, k), window.at(i, k) = T{};
      window.at(k + 1, k) = reflect_window(k + 1, tied);
    }
    copy_matrix(part, copy);
    const M turn = view_of(window.z, size, size, window.stride);
    update_outside(phases, top, size, high + 1, low, high, size * size,
                   [&](const M& strip, const M& spare, bool conjugated) {
      multiply(spare, Update::kAssign, conjugated ? turn : turn.conjugate(), strip);
      return spare;
    });
    return size - tied;
  }

  // Returns whether it converged.
  bool solve(const Phases& phases) {
    if (n <= kPlain) {
      bool converged;
      phases.run(1, 60.0 * n * n, [&](i64, i64, char*) { converged = F::iterate(); });
      return converged;
    }
    InterruptPoller poller;
    for (i64 high = n - 1, stalled = 0, rounds = 0; high > 0;) {
      const i64 low = F::block_start(high, 3 * stalled), rows = high + 1 - low;
      if (rows <= 2) {
        if (rows == 2) F::split(low);
        high = low - 1, stalled = 0;
        continue;
      }
      if (++rounds > 30 * n) return false;
      poller.after(rows * n);
      const i64 usual = min<i64>(12 + (z ? n : rows) / 24, kWindow * 2 / 3);
      i64 size = stalled < 5 ? usual : min(usual + stalled % 16 * 8, kWindow), pairs;
      if (rows <= min(size + size / 2, kWindow)) size = rows;
      const i64 converged = deflate(phases, low, high, size, pairs), end = high - converged;
      if (converged < 0) return false;
      if (6 * converged > size || end - low < 2) continue;
      if (++stalled % 6 == 0 || pairs == 0)
        for (pairs = 0; pairs < usual / 2 && end - 2 * pairs >= low + 2; ++pairs)
          shifts[pairs] = F::exceptional(end - 2 * pairs);
      pairs = min(pairs, (usual + 2) / 3);
      const i64 chains = ceil_divide(pairs, kChain);
      for (i64 i = 0; i < chains; ++i)
        sweep(phases, low, end, shifts + pairs * i / chains,
              pairs * (i + 1) / chains - pairs * i / chains);
    }
    return true;
  }
};

}  // namespace

TX_END
