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

  // The largest real or imaginary part among adjacent elements, or NaN if there is one.
  static R largest_part(const Phases& phases, const T* data, i64 count) {
    const char* const bytes = reinterpret_cast<const char*>(data);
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

  // Scales elements by a power of two if their squares might overflow or underflow, and returns it.
  static double rescale(const Phases& phases, T* data, i64 count, double largest) {
    constexpr double least = Float32<R> ? 0x1p-16 : 0x1p-100, most = Float32<R> ? 0x1p40 : 0x1p400;
    if (largest == 0 || (largest >= least && largest <= most)) return 1;
    const R scale = largest > most ? most / 2 * unit_scale(largest)
                                   : min(unit_scale(largest), Float32<R> ? 0x1p126 : 0x1p1000);
    R* const reals = reinterpret_cast<R*>(data);
    by_rows(phases, count * size / sizeof(R), 1, [&](i64 top, i64 rows) {
      for (i64 i = top; i < top + rows; ++i) reals[i] *= scale;
    });
    return scale;
  }

  static R largest_part(const Phases& phases, const Sweeps<T>& a) {
    return largest_part(phases, a.matrix, a.rows * a.stride);
  }
  static double rescale(const Phases& phases, const Sweeps<T>& a, double largest) {
    return rescale(phases, a.matrix, a.rows * a.stride, largest);
  }

  static i64 reflector_bytes(i64 rows, i64 count) {
    Arena arena;
    Reflectors<T>(rows, count, arena);
    return arena.used;
  }

  // Memory that holds n real vectors at first, and later the reflectors of `rows` x n.
  char* take_room(Arena& arena, i64 rows, i64 n) const {
    const i64 basis = n * Lines<R>::padded(n) * sizeof(R);
    return arena.take(vectors ? max(basis, reflector_bytes(rows, n)) : 0);
  }

  // Multiplies c from the left by the reflectors that are the columns of v.
  static void reflect(const Phases& phases, char* room, const M& v, const T* tau, const M& c) {
    if (v.columns == 0) return;
    Arena arena = {room};
    Reflectors<T> reflectors(v.rows, v.columns, arena);
    reflectors.assign(phases, v, tau);
    reflectors.apply(phases, c, false);
  }

  // Makes the columns of `to` the vectors in the slots order[0], order[step] and so on.
  static void gather(const Phases& phases, const M& to, Basis<R> from, const i32* order, i64 step) {
    constexpr i64 kLength = 512 / size;
    by_rows(phases, to.columns, 2 * to.rows, [&](i64 left, i64 count) {
      alignas(64) T block[kRows][kLength];
      for (i64 top = 0; top < to.rows; top += kLength) {
        const i64 length = min(kLength, to.rows - top);
        for (i64 j = 0; j < count; ++j) {
          const R* const vector = from[order[(left + j) * step]] + top;
          if constexpr (ComplexValued<T>)
            for (i64 i = 0; i < length; ++i) block[j][i] = {vector[i], 0};
          else
            copy_bytes(reinterpret_cast<char*>(block[j]), reinterpret_cast<const char*>(vector),
                       length * size);
        }
        copy_matrix(to.block(top, left, length, count),
                    M{reinterpret_cast<char*>(block), length, count, size, kLength * size});
      }
    });
  }

  // Divide and conquer borrows the results, if they are large enough, for some of its memory.
  static bool borrows(i64 n) { return n >= 256; }
  char* take_packed(Arena& arena, i64 n) const {
    const i64 bytes = n * MergeVectors<R>::packed_stride(n) * sizeof(R);
    return arena.take(vectors && !borrows(n) ? bytes : 0);
  }
};

}  // namespace

TX_END
