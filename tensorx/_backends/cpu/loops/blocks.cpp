// Products of blocks, over the register tile of products.h or as dot products.
#include "blocks.h"

#include "products.h"

TX_BEGIN

namespace {

// Lets the tile subtract a product whose operands are used where they lie.
struct NegatedProduct {
  static constexpr const char* name = "negated_product";
  using Add = Plus;
  template <class V> static TX_FN V step(V total, V a, V b) { return mul_add(-a, b, total); }
};

// The panels of a factorisation often come from another core's cache. If a lies by rows, tiles go
// down it and c; otherwise the next products take the next stretch of the depth, in a and b.
template <class R> struct PanelsAhead {
  const char *first, *second;
  i64 first_step, second_step;

  TX_FN PanelsAhead(const ProductJob& job, const char* a, const char* b, const char* c) {
    if (job.a.row > job.a.column) {
      first = a + 3 * kTileRows * job.a.row, second = c + 2 * kTileRows * job.c.row;
      first_step = kTileRows * job.a.column, second_step = kTileRows * sizeof(R);
    } else {
      first = a + job.k * job.a.column, second = b + job.k * job.b.row + (a - job.a.data);
      first_step = job.a.column, second_step = job.b.row;
    }
  }
  TX_FN void step() {
    __builtin_prefetch(first, 0, 2), __builtin_prefetch(second, 0, 2);
    first += first_step, second += second_step;
  }
};

// Replaces each vector x of a run by f(x).
template <class V, class F> TX_FN void map_run(char* run, i64 bytes, F f) {
  for (; bytes >= kVectorBytes; bytes -= kVectorBytes, run += kVectorBytes)
    store(run, f(load<V>(run)));
  if (bytes) store_part(run, f(load_part<V>(run, bytes)), bytes);
}

template <class T> struct Blocks {
  using M = MatrixView<T>;
  using R = RealOf<T>;
  using V = Vec<R>;
  static constexpr i64 size = sizeof(T), parts = size / sizeof(R), width = kPanelWidth<T>;
  static constexpr i64 kDepth = 128 / parts;    // of a panel of b, which stays in the L1 cache
  static constexpr i64 kRows = 64 * kTileRows;  // of a, which stay in the L2 cache
  static constexpr i64 kShort = 64;             // rows of a complex a, up to which b is not packed
  static constexpr i64 kStreamedDepth = 16;     // rows of b read side by side, if only once
  static constexpr i64 kDotDepth = 4096 / size;
  static constexpr i64 kNarrow = 16 / size;     // columns of b that leave a tile's lanes idle

  static TX_FN void run_tiles(const ProductJob& job, bool negated) {
    if (negated) Products<R, NegatedProduct, R, PanelsAhead<R>>::multiply(&job);
    else Products<R, SumProduct, R, PanelsAhead<R>>::multiply(&job);
  }

  static TX_FN ProductJob job_of(const M& c, const M& a, Tile b, bool accumulate) {
    return {a.tile(), b, c.tile(), c.rows, c.columns * parts, a.columns,
            kTileVectors * kVectorBytes, 1, 0, 0, 0, accumulate};
  }

  // A complex product is a real one in which each row of b is followed by that row times i.
  [[gnu::noinline]] static void pack_and_multiply(const M& c, const M& a, const M& b,
                                                  bool accumulate, bool negated) {
    alignas(64) char buffer[kDepth * parts * kPanelBytes];
    const i64 bytes = b.columns * size, pitch = whole_lines(bytes);
    const Tile packed = {buffer, parts * pitch, size};
    ProductJob job = job_of(c, a, packed, accumulate);
    if constexpr (parts == 1) {
      copy_tile(packed, b.tile(), b.rows, b.columns, size);
    } else {
      Tile source = b.tile();
      if (b.column != size) copy_tile(packed, source, b.rows, b.columns, size), source = packed;
      const V signs = b.conjugated ? conjugated_lanes(splat<V>(1)) : splat<V>(1);
      const V turn = splat<V>(a.conjugated ? -1 : 1);
      for (i64 i = 0; i < b.rows; ++i)
        for (i64 at = 0; at < bytes; at += kVectorBytes) {
          const i64 part = min<i64>(kVectorBytes, bytes - at);
          const V x = load_part<V>(source.data + i * source.row + at, part) * signs;
          store(buffer + 2 * i * pitch + at, x);
          store(buffer + (2 * i + 1) * pitch + at, turned(x) * turn);
        }
      if (a.column == size) {
        job.k *= 2, job.a.column /= 2, job.b.row = pitch;
      } else {
        run_tiles(job, negated);
        job.a.data += sizeof(R), job.b.data += pitch, job.accumulate = true;
      }
    }
    run_tiles(job, negated);
  }

  // For a short a, it is cheaper to take Re(a) b + i (Im(a) b), with b where it lies.
  [[gnu::noinline]] static void multiply_by_parts(const M& c, const M& a, const M& b,
                                                  bool accumulate, bool negated) {
    alignas(64) char buffer[kShort * kPanelBytes];
    ProductJob job = job_of(c, a, b.tile(), accumulate);
    run_tiles(job, negated);
    job.a.data += sizeof(R), job.c = {buffer, kPanelBytes, sizeof(R)}, job.accumulate = false;
    run_tiles(job, negated != a.conjugated);
    for (i64 i = 0; i < c.rows; ++i) {
      const char* next = buffer + i * kPanelBytes;
      map_run<V>(c.at(i, 0), c.columns * size, [&](V x) TX_LAMBDA {
        return next += kVectorBytes, x + turned(load<V>(next - kVectorBytes));
      });
    }
  }

  static void by_tiles(const M& c, Update update, const M& a, const M& b) {
    const bool negated = update == Update::kSubtract, few = c.rows <= 2 * kTileRows;
    const bool direct = b.column == size && (few || b.row % 512 != 0) &&
                        (parts == 1 || (!b.conjugated && c.rows <= min(kShort, a.columns)));
    const bool streams = few && b.column == size && c.columns > 2 * width;
    const i64 depth = streams ? kStreamedDepth : direct ? kDepth * parts : kDepth;
    const i64 step = streams && direct && parts == 1 ? 64 * width : width;
    InterruptPoller poller;
    for (i64 top = 0; top < c.rows; top += kRows)
      for (i64 front = 0; front < a.columns; front += depth)
        for (i64 left = 0; left < c.columns; left += step) {
          const i64 m = min(kRows, c.rows - top), n = min(step, c.columns - left);
          const i64 k = min(depth, a.columns - front);
          const M to = c.block(top, left, m, n), x = a.block(top, front, m, k);
          const M y = b.block(front, left, k, n);
          const bool accumulate = front > 0 || update != Update::kAssign;
          if (!direct) pack_and_multiply(to, x, y, accumulate, negated);
          else if constexpr (parts == 2) multiply_by_parts(to, x, y, accumulate, negated);
          else run_tiles(job_of(to, x, y.tile(), accumulate), negated);
          poller.after(m * n * k / 8 + 64);
        }
  }

  // Up to 4 rows of a with n columns of b. A missing row repeats the last.
  template <int n>
  [[gnu::noinline]] static void dots(const M& c, Update update, const M& a, const M& b) {
    const char *lefts[4], *rights[n];
    TX_UNROLL for (int i = 0; i < 4; ++i) lefts[i] = a.at(min<i64>(i, a.rows - 1), 0);
    TX_UNROLL for (int j = 0; j < n; ++j) rights[j] = b.at(0, j);
    V totals[n * parts][4] = {};
    const auto take = [&](auto read) TX_LAMBDA {
      V x[4];
      TX_UNROLL for (int i = 0; i < 4; ++i) x[i] = opaque(read(lefts[i]));
      TX_UNROLL for (int j = 0; j < n * parts; ++j) {
        const V y = j % parts ? turned(read(rights[j / parts])) : read(rights[j / parts]);
        TX_UNROLL for (int i = 0; i < 4; ++i) totals[j][i] = mul_add(x[i], y, totals[j][i]);
      }
    };
    const i64 bytes = a.columns * size;
    i64 at = 0;
    for (; at + kVectorBytes <= bytes; at += kVectorBytes)
      take([&](const char* line) TX_LAMBDA { return load<V>(line + at); });
    if (at < bytes)
      take([&](const char* line) TX_LAMBDA { return load_part<V>(line + at, bytes - at); });
    // The lanes hold the terms of x conj(y). To conjugate x as well negates every second one.
    const V signs = a.conjugated == b.conjugated ? conjugated_lanes(splat<V>(1)) : splat<V>(1);
    T sums[n][4];
    TX_UNROLL for (int j = 0; j < n; ++j)
      TX_UNROLL for (int i = 0; i < 4; ++i)
        if constexpr (parts == 1) {
          sums[j][i] = fold_lanes<Plus, 1>(&totals[j][i]);
        } else {
          V re = totals[2 * j][i] * signs, im = totals[2 * j + 1][i] * signs;
          sums[j][i] = {fold_lanes<Plus, 1>(&re), fold_lanes<Plus, 1>(&im)};
          if (!b.conjugated) sums[j][i].im = -sums[j][i].im;
        }
    for (i64 i = 0; i < a.rows; ++i)
      TX_UNROLL for (int j = 0; j < n; ++j) {
        const T sum = update == Update::kSubtract ? -sums[j][i] : sums[j][i];
        c(i, j) = update == Update::kAssign ? sum : c(i, j) + sum;
      }
  }

  // The rows of a are adjacent along the depth. So are the columns of b, unless they are few.
  static void by_dots(const M& c, Update update, const M& a, const M& b) {
    constexpr int most = kTileVectors / parts;
    alignas(64) char buffer[kNarrow * kDotDepth * size];
    InterruptPoller poller;
    for (i64 front = 0; front < a.columns; front += kDotDepth) {
      const i64 k = min(kDotDepth, a.columns - front);
      M y = b.row_range(front, k);
      if (y.row != size) {
        const M packed = {buffer, k, y.columns, size, kDotDepth * size, y.conjugated};
        copy_tile(packed.tile(), y.tile(), k, y.columns, size), y = packed;
      }
      for (i64 top = 0; top < c.rows; top += 4) {
        const M x = a.block(top, front, min<i64>(4, c.rows - top), k);
        i64 j = 0;
        for (; j + most <= c.columns; j += most)
          dots<most>(c.from(top, j), update, x, y.from(0, j));
        for (; j < c.columns; ++j) dots<1>(c.from(top, j), update, x, y.from(0, j));
        poller.after(k * c.columns);
      }
      if (update == Update::kAssign) update = Update::kAdd;
    }
  }

  // Whether a horizontal sum for each result is cheaper than idle lanes, or than transposing b.
  static TX_FN bool suits_dots(const M& a, const M& b) {
    const i64 bytes = a.columns * size;
    if (a.column != size || a.rows < b.columns) return false;
    if (b.columns <= kNarrow) return bytes >= 64 * b.columns;
    return b.row == size && b.columns <= 16 && bytes >= 128 * b.columns;
  }

  static TX_FN void product(const M& c, Update update, const M& a, const M& b) {
    if (c.rows == 0 || c.columns == 0) return;
    if (a.columns == 0) return update == Update::kAssign ? clear_matrix(c) : void();
    if (suits_dots(a, b)) return by_dots(c, update, a, b);
    const M x = b.transposed(), y = a.transposed();
    if (suits_dots(x, y)) return by_dots(c.transposed(), update, x, y);
    if (c.columns == 1 ? c.row == size && a.row == size : c.column != size)
      return by_tiles(c.transposed(), update, x, y);
    by_tiles(c, update, a, b);
  }
};

// Calls f on blocks that fit the cache, since a transposition passes over each several times.
template <class F> TX_FN void by_pieces(i64 rows, i64 columns, F f) {
  constexpr i64 side = 64, area = side * side;
  if (rows == 0 || columns == 0) return;
  if (rows * columns <= area) return f(0, 0, rows, columns);
  const i64 width = min(columns, max(side, area / rows & -side));
  const i64 height = max(side, area / width & -side);
  InterruptPoller poller;
  for (i64 top = 0; top < rows; top += height)
    for (i64 left = 0; left < columns; left += width, poller.after(area))
      f(top, left, min(height, rows - top), min(width, columns - left));
}

}  // namespace

template <class T>
void multiply(const MatrixView<T>& c, Update update, const MatrixView<T>& a,
              const MatrixView<T>& b) {
  Blocks<T>::product(c, update, a, b);
}

template <class T>
void multiply(const Phases& phases, const MatrixView<T>& c, Update update, const MatrixView<T>& a,
              const MatrixView<T>& b) {
  if (c.column != c.size && c.row == c.size)
    return multiply(phases, c.transposed(), update, b.transposed(), a.transposed());
  i64 height = Blocks<T>::kRows, width = 4 * kPanelWidth<T>;
  const auto tasks = [&] { return ceil_divide(c.rows, height) * ceil_divide(c.columns, width); };
  while (tasks() < 32 && width > kPanelWidth<T>) width /= 2;
  while (tasks() < 16 && height > 8 * kTileRows) height /= 2;
  const i64 across = ceil_divide(c.columns, width);
  const double work = (c.rows + 8.0) * (c.columns + 8.0) * (a.columns + 8.0);
  phases.run(tasks(), product_nanoseconds<T>(work), [&](i64 begin, i64 end, char*) {
    for (i64 task = begin; task < end; ++task) {
      const i64 top = task / across * height, left = task % across * width;
      const i64 m = min(height, c.rows - top), n = min(width, c.columns - left);
      multiply(c.block(top, left, m, n), update, a.row_range(top, m), b.column_range(left, n));
      if (task + 1 < end) poll_interrupts();
    }
  });
}

template <class T> void copy_matrix(const MatrixView<T>& to, const MatrixView<T>& from) {
  if (to.data == from.data && !from.conjugated) return;
  if (to.column != to.size && to.row == to.size)
    return copy_matrix(to.transposed(), from.transposed());
  by_pieces(to.rows, to.columns, [&](i64 top, i64 left, i64 rows, i64 columns) {
    copy_tile(to.from(top, left).tile(), from.from(top, left).tile(), rows, columns, to.size);
    if constexpr (ComplexValued<T>)
      for (i64 i = top; from.conjugated && i < top + rows; ++i)
        map_run<Vec<RealOf<T>>>(to.at(i, left), columns * to.size,
                                [](auto x) TX_LAMBDA { return conjugated_lanes(x); });
  });
}

template <class T> void clear_matrix(const MatrixView<T>& to) {
  if (to.column != to.size && to.row == to.size) return clear_matrix(to.transposed());
  by_pieces(to.rows, to.columns, [&](i64 top, i64 left, i64 rows, i64 columns) {
    if (to.row == columns * to.size) columns *= rows, rows = 1;
    for (i64 i = top; i < top + rows; ++i) memset(to.at(i, left), 0, columns * to.size);
  });
}

#define TX_INSTANTIATE(T)                                                                       \
  template void multiply(const MatrixView<T>&, Update, const MatrixView<T>&,                    \
                         const MatrixView<T>&);                                                 \
  template void multiply(const Phases&, const MatrixView<T>&, Update, const MatrixView<T>&,     \
                         const MatrixView<T>&);                                                 \
  template void copy_matrix(const MatrixView<T>&, const MatrixView<T>&);                        \
  template void clear_matrix(const MatrixView<T>&);
TX_EACH_MATRIX_TYPE(TX_INSTANTIATE)

TX_END
