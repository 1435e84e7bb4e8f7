// What eigh, svd and eig share: reading a matrix, scaling it, and assembling its vectors.
#pragma once

#include "condense.h"
#include "merge_vectors.h"
#include "reflectors.h"
// After the vector overloads:
#include "../../scalar/fused/matrix_params.h"

TX_BEGIN

namespace {

// A decomposition takes its memory when it is constructed. It has `nanoseconds()`, each thread's
// `scratch_bytes()`, and `run(phases)`, which does matrix `index` and is false if that fails.
template <class T> struct Decomposition {
  using R = RealOf<T>;
  using M = MatrixView<T>;
  using V = Vec<R>;
  static constexpr i64 size = sizeof(T), kRows = 32;  // of a task that copies

  const MatrixParams& params;
  const bool vectors = params.second.data;
  i64 index = 0;

  char* item(const FusedOperand& stack) const { return stack.data + index * stack.strides[0]; }
  M input() const {
    return {item(params.a), params.rows, params.columns, params.a.strides[1], params.a.strides[2]};
  }
  M result(const FusedOutput& stack, i64 rows, i64 columns) const {
    return {item(stack), rows, columns, columns * size};
  }

  template <class F> static void by_rows(const Phases& phases, i64 rows, i64 columns, F f) {
    const double nanoseconds = 0.05 * size * rows * columns;
    phases.run(ceil_divide(rows, kRows), nanoseconds, [&](i64 begin, i64 end, char*) {
      for (i64 top = begin * kRows; top < min(end * kRows, rows); top += kRows)
        f(top, min(kRows, rows - top));
    });
  }

  // Fills a padded matrix from `source`, or from its upper triangle and the real parts of its
  // diagonal. A source without data leaves the elements to the caller.
  static void fill(const Phases& phases, const Sweeps<T>& to, const M& source, bool upper = false) {
    memset(to.row(to.rows), 0, to.kBand * to.stride * size);
    by_rows(phases, to.rows, to.columns, [&](i64 top, i64 rows) {
      const i64 left = upper ? top : 0, width = to.columns - left;
      memset(to.row(top), 0, rows * to.stride * size);
      if (source.data)
        copy_matrix(to.view().block(top, left, rows, width), source.block(top, left, rows, width));
      for (i64 i = top; upper && i < top + rows; ++i) {
        for (i64 j = top; j < i; ++j) to.row(i)[j] = T{};
        to.row(i)[i] = from_real<T>(real_part(to.row(i)[i]));
      }
    });
  }

  // The largest real or imaginary part, or NaN if there is one.
  static R largest_part(const Phases& phases, const Sweeps<T>& a) {
    const char* const bytes = reinterpret_cast<const char*>(a.matrix);
    const i64 count = a.rows * a.stride;
    Bits<R> largest = 0;  // the bits of magnitudes are ordered as they are
    by_rows(phases, ceil_divide(count, 256), 64, [&](i64 top, i64 rows) {
      Bits<V> most{};
      const i64 end = min(count, (top + rows) * 256) * size;
      for (i64 at = top * 256 * size; at < end; at += kVectorBytes)
        most = max(most, to_bits(abs(load_part<V>(bytes + at, min<i64>(kVectorBytes, end - at)))));
      Bits<R> own = 0, seen = __atomic_load_n(&largest, __ATOMIC_RELAXED);
      for (int lane = 0; lane < kLanes<V>; ++lane) own = max<Bits<R>>(own, most[lane]);
      while (own > seen && !__atomic_compare_exchange_n(&largest, &seen, own, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
    });
    return bit_cast<R>(largest);
  }

  // The same for any strides, and slowly.
  static R largest_part(const M& a) {
    InterruptPoller poller;
    Bits<R> largest = 0;
    for (i64 i = 0; i < a.rows; ++i, poller.after(a.columns))
      for (i64 j = 0; j < a.columns; ++j) {
        const T x = a.get(i, j);
        largest = max(largest, max(to_bits(abs(real_part(x))), to_bits(abs(R(imaginary_part(x))))));
      }
    return bit_cast<R>(largest);
  }

  // A power of two that keeps squares from overflow and underflow, and is 1 if that will do.
  static R safe_scale(double largest) {
    constexpr double least = Float32<R> ? 0x1p-16 : 0x1p-100, most = Float32<R> ? 0x1p40 : 0x1p400;
    if (largest == 0 || (largest >= least && largest <= most)) return 1;
    return largest > most ? most / 2 * unit_scale(largest)
                          : min(unit_scale(largest), Float32<R> ? 0x1p126 : 0x1p1000);
  }

  // Multiplies a by its safe scale, and returns that.
  static double rescale(const Phases& phases, const Sweeps<T>& a, double largest) {
    const R scale = safe_scale(largest);
    if (scale == 1) return 1;
    R* const reals = reinterpret_cast<R*>(a.matrix);
    by_rows(phases, a.rows * a.stride * size / sizeof(R), 1, [&](i64 top, i64 rows) {
      for (i64 i = top; i < top + rows; ++i) reals[i] *= scale;
    });
    return scale;
  }

  static i64 reflector_bytes(i64 rows, i64 count) {
    Arena arena;
    Reflectors<T>(rows, count, arena, LowerOnly{});
    return arena.used;
  }

  // Memory that holds the packed copies of divide and conquer at first, and later the reflectors
  // of `rows` x n, or those of a square that is one smaller.
  char* take_room(Arena& arena, i64 rows, i64 n) const {
    const i64 packed = n * MergeVectors<R>::packed_stride(n) * sizeof(R);
    const i64 reflectors = max(reflector_bytes(rows, n), reflector_bytes(n - 1, n - 1));
    return arena.take(vectors ? max(packed, reflectors) : 0);
  }

  // Multiplies c from the left by the reflectors that are the columns of v.
  static void reflect(const Phases& phases, char* room, const M& v, const T* tau, const M& c) {
    if (v.columns == 0) return;
    Arena arena = {room};
    Reflectors<T> reflectors(v.rows, v.columns, arena, LowerOnly{});
    reflectors.assign(phases, v, tau);
    reflectors.apply(phases, c, false);
  }

  // Divide and conquer works in the results. Each real vector starts a line of a square's memory.
  static M lines_of(const M& a) { return a.column == size ? a : a.transposed(); }
  static i64 stride_of(const M& square) { return lines_of(square).row / sizeof(R); }

  // Turns the slots in their wanted order into swaps: step i swaps slots i and order[i].
  static void order_to_swaps(i32* order, i64 n) {
    for (i64 i = 0; i < n; ++i)
      while (order[i] < i) order[i] = order[order[i]];
  }

  // Makes the real vectors in a square's memory its columns, after the swaps.
  static void arrange(const Phases& phases, const M& square, const i32* swaps) {
    const M lines = lines_of(square);
    const i64 n = square.rows;
    constexpr i64 kStrip = 2048 / sizeof(R);
    phases.run(ceil_divide(n, kStrip), 0.1 * sizeof(R) * n * n, [&](i64 begin, i64 end, char*) {
      const i64 left = begin * kStrip;
      const MatrixView<R> reals = {lines.data, n, min(end * kStrip, n), lines.row};
      for (i64 i = 0; i < n; ++i) swap_rows(reals.from(0, left), i, swaps[i]);
    });
    if constexpr (ComplexValued<T>)
      by_rows(phases, n, n, [&](i64 top, i64 rows) {
        for (i64 i = top; i < top + rows; ++i)
          for (i64 j = n - 1; j >= 0; --j)
            store(lines.at(i, j), T{load<R>(lines.at(i, 0) + j * sizeof(R)), 0});
      });
    if (square.column != size) return;
    by_rows(phases, n, n, [&](i64 top, i64 rows) {
      alignas(64) char buffer[kRows * kRows * size];
      for (i64 left = 0; left <= top; left += kRows) {
        const M lower = square.block(top, left, rows, min(kRows, n - left));
        const M upper = square.block(left, top, lower.columns, rows);
        const M saved = {buffer, upper.rows, upper.columns, kRows * size};
        copy_matrix(saved, lower.transposed());
        if (left < top) copy_matrix(lower, upper.transposed());
        copy_matrix(upper, saved);
      }
    });
  }
};

}  // namespace

TX_END
