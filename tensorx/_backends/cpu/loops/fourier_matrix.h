// Transforms a long or lone line as a matrix, so that its own columns and rows fill the SIMD lanes.
//
// The four-step algorithm transforms the columns, multiplies by twiddles, transposes, and transforms
// the columns again. Bluestein's algorithm is a convolution: those steps there and back.
#pragma once

#include "fourier_job.h"
#include "phases.h"

TX_BEGIN
namespace fourier {

// The transposed matrix between two steps.
struct Middle {
  char* data;
  i64 pitch;  // in bytes
};

template <class T> struct Matrix {
  using V = Vec<T>;
  static constexpr i64 lanes = kLanes<V>, size = sizeof(Complex<T>);

  const Table<T>& table;
  Phases phases;
  i64 rows = table.method.rows, columns = table.method.columns;

  static i64 scratch_bytes(const Table<T>& table) {
    const i64 across = table.method.columns * (1 + table.convolves());
    return (max(table.method.rows, across) + lanes) * sizeof(Row<T>);
  }

  // An odd number of rows of lanes, so that a column does not fall into a few sets of the cache.
  static i64 padded_pitch(const Table<T>& table) {
    return (ceil_divide(table.method.rows, lanes) | 1) * sizeof(Row<T>);
  }

  // Calls f(buffer, first, count) on each group of lanes among `total`.
  template <class F> TX_FN void by_groups(i64 total, double nanoseconds, F f) const {
    const i64 groups = ceil_divide(total, lanes);
    phases.run(groups, groups * nanoseconds, [&](i64 begin, i64 end, char* scratch) {
      for (i64 first = begin * lanes; first < end * lanes; first += lanes)
        f(reinterpret_cast<Row<T>*>(scratch), first, min(lanes, total - first));
    });
  }

  // Returns the function from a row to the twiddles of the columns from `first` on.
  TX_FN auto twiddles(i64 first, bool inverse) const {
    const bool whole = !table.coarse.offset;
    constexpr i64 period = Table<T>::kPeriod;
    const Row<T>* fine = table.fine.get() + (whole ? first : first % period) / lanes * rows;
    const Complex<T>* coarse = whole ? nullptr : table.coarse.get() + first / period * rows;
    const T sign = inverse ? -1 : 1;
    return [=](i64 row) TX_LAMBDA {
      const Row<T> w = coarse ? times(fine[row], repeated(coarse[row])) : fine[row];
      return Row<T>{w.re, w.im * sign};
    };
  }

  Starts<T> starts(Middle middle, i64 first, i64 count) const {
    Starts<T> found;
    for (i64 i = 0; i < lanes; ++i)
      found.of[i] = middle.data + (first + min(i, count - 1)) * middle.pitch;
    return found;
  }

  static TX_FN void read_columns(Row<T>* to, const Line<T> line, i64 height, i64 width, i64 first,
                                 i64 count) {
    if (count == lanes && line.is_adjacent((height - 1) * width + first + lanes))
      for (i64 i = 0; i < height; ++i)
        to[i] = read_row<T>(line.data + (i * width + first) * size, lanes);
    else
      for (i64 i = 0; i < height; ++i) to[i] = line.read(i * width + first, count);
  }

  template <class F>
  static TX_FN void write_columns(const Line<T> line, i64 height, i64 width, i64 first, i64 count,
                                  F row) {
    if (count == lanes && line.is_adjacent((height - 1) * width + first + lanes))
      for (i64 i = 0; i < height; ++i)
        write_row<T>(line.data + (i * width + first) * size, row(i), lanes);
    else
      for (i64 i = 0; i < height; ++i) line.write(i * width + first, count, row(i));
  }

  Line<T> as_line(Middle middle) const { return {middle.data, columns * (middle.pitch / size)}; }

  // The first step. A `chirp` of 1 or -1 multiplies x by the chirp or its conjugate.
  void down(Middle middle, const Line<T>& x, bool inverse, bool is_half, T chirp) const {
    by_groups(columns, table.down.nanoseconds(), [&](Row<T>* buffer, i64 first, i64 count) {
      read_columns(buffer, x, rows, columns, first, count);
      if (is_half && first == 0) buffer[0].re[0] /= 2, buffer[0].im[0] = 0;
      for (i64 row = 0, at = first; chirp && at < x.count; ++row, at += columns)
        buffer[row] = times(buffer[row], table.chirp.from(at, chirp));
      table.down.run(buffer);
      const i32* order = table.down.order(inverse);
      const auto twiddle = twiddles(first, inverse);
      write_transposed<T>(starts(middle, first, count), 2 * rows, [=](i64 row) TX_LAMBDA {
        return row ? times(buffer[order[row]], twiddle(row)) : buffer[0];
      });
    });
  }

  // Transforms the columns of the middle, and then calls f as `by_groups` does.
  template <class F> TX_FN void across(Middle middle, int transforms, F f) const {
    const double nanoseconds = transforms * table.across.nanoseconds();
    by_groups(rows, nanoseconds, [&](Row<T>* buffer, i64 first, i64 count) {
      read_columns(buffer, as_line(middle), columns, middle.pitch / size, first, count);
      table.across.run(buffer);
      f(buffer, first, count);
    });
  }

  // `is_half` says that x is half a Hermitian spectrum, whose first point counts half.
  void four_steps(const Line<T>& out, Middle middle, const Line<T>& x, bool inverse, bool is_half,
                  T scale) const {
    down(middle, x, inverse, is_half, 0);
    across(middle, 1, [&](Row<T>* buffer, i64 first, i64 count) {
      const i32* order = table.across.order(inverse);
      const V by = splat<V>(scale);
      write_columns(out, columns, rows, first, count,
                    [=](i64 i) TX_LAMBDA { return scaled(buffer[order[i]], by); });
    });
  }

  void bluestein(const Line<T>& out, Middle middle, const Line<T>& x, bool inverse, bool is_half,
                 T scale) const {
    const T sign = inverse ? -1 : 1;
    down(middle, x, false, is_half, sign);
    across(middle, 2, [&](Row<T>* buffer, i64 first, i64) {
      const i32 *forward = table.across.order(false), *backward = table.across.order(true);
      const Row<T>* filter = table.filter.get() + first / lanes * columns;
      Row<T>* product = buffer + columns;
      for (i64 i = 0, end = columns; i < end; ++i)
        product[i] = times(buffer[forward[i]], {filter[i].re, filter[i].im * sign});
      table.across.run(product);
      write_columns(as_line(middle), columns, middle.pitch / size, first, lanes,
                    [=](i64 i) TX_LAMBDA { return product[backward[i]]; });
    });
    by_groups(columns, table.down.nanoseconds(), [&](Row<T>* buffer, i64 first, i64 count) {
      read_transposed<T>(reinterpret_cast<V*>(buffer), starts(middle, first, count), 2 * rows);
      const auto twiddle = twiddles(first, true);
      for (i64 row = 1, end = rows; row < end; ++row) buffer[row] = times(buffer[row], twiddle(row));
      table.down.run(buffer);
      const i32* order = table.down.order(true);
      const V by = splat<V>(scale);
      const i64 height = first < out.count ? ceil_divide(out.count - first, columns) : 0;
      write_columns(out, height, columns, first, count, [&](i64 row) TX_LAMBDA {
        return scaled(times(buffer[order[row]], table.chirp.from(row * columns + first, sign)), by);
      });
    });
  }

  // The filter's own space first holds the conjugate chirp, wrapped around.
  void fill_filter(Middle middle) const {
    const i64 total = rows * columns, length = table.method.length;
    const Line<T> wrapped{reinterpret_cast<char*>(table.filter.get()), total};
    by_segments(0, total, [&](i64 begin, i64 end) {
      for (i64 i = begin; i < end; ++i) {
        const i64 distance = min(i, total - i);
        wrapped.set(i, distance < length ? table.chirp.at(distance, -1) : Complex<T>{});
      }
    });
    down(middle, wrapped, false, false, 0);
    across(middle, 1, [&](Row<T>* buffer, i64 first, i64) {
      const i32* order = table.across.order(false);
      Row<T>* filter = table.filter.get() + first / lanes * columns;
      for (i64 i = 0; i < columns; ++i)
        filter[i] = {buffer[order[i]].re / T(total), buffer[order[i]].im / T(total)};
    });
  }

  // `untangle` on all frequencies but 0 and the last. `to` may be `from`.
  void untangle_line(const Line<T>& to_line, const Line<T>& from_line, T sign) const {
    const i64 length = table.method.length, groups = ceil_divide(length / 2, lanes);
    phases.run(groups, 4.0 * groups, [&](i64 begin, i64 end, char*) {
      const auto reversed = [](Row<T> z) TX_LAMBDA {
        constexpr auto source = [](int i) { return int(lanes) - 1 - i; };
        return Row<T>{shuffle<lanes>(z.re, z.re, source), shuffle<lanes>(z.im, z.im, source)};
      };
      const Line<T> to = to_line, from = from_line;
      const i64 stop = min(end * lanes, length / 2) + 1;
      i64 k = begin * lanes + 1;
      for (; k + lanes <= stop; k += lanes) {
        const i64 mirror = length - k - (lanes - 1);
        Row<T> a = from.read(k, lanes), b = reversed(from.read(mirror, lanes));
        untangle(a, b, table.untangling.from(k, sign));
        to.write(k, lanes, a), to.write(mirror, lanes, reversed(b));
      }
      for (; k < stop; ++k) {
        Complex<T> a = from.get(k), b = from.get(length - k);
        untangle(a, b, table.untangling.at(k, sign));
        to.set(k, a), to.set(length - k, b);
      }
    });
  }
};

template <class T> struct AsMatrices : Job<T> {
  using Job<T>::table, Job<T>::x, Job<T>::out, Job<T>::lines;
  static constexpr i64 size = sizeof(Complex<T>);
  // A longer line is shared among the threads, and so is one of kSharedIfFew if lines are few.
  static constexpr i64 kSharedBytes = 1 << 20, kSharedIfFew = 128 << 10;

  i64 line_bytes;
  i64 spare_bytes;   // for the complex line of packed pairs, unless the output can hold it
  i64 middle_bytes;  // 0 if the output serves, which saves memory traffic on a long line
  bool shared;

  explicit AsMatrices(const void* params) : Job<T>(params) {
    const FourierMethod& method = table.method;
    const bool is_plain = line(out, 0).is_plain();
    line_bytes = method.rows * method.columns * size;
    spare_bytes = method.packed && (out.is_real || !is_plain) ? round_up(method.length * size, 128) : 0;
    const bool serves = is_plain && line(out, 0).count >= method.rows * method.columns &&
                        x.data != out.data && line_bytes >= kSharedBytes;
    middle_bytes = serves ? 0 : method.columns * Matrix<T>::padded_pitch(table);
    shared = line_bytes >= (lines < 4 ? kSharedIfFew : kSharedBytes);
  }

  Line<T> line(const Side& side, i64 index) const {
    char* data = this->start(side, index);
    if (!side.is_real) return {data, side.count, side.step};
    if (!table.method.packed) return {data, side.count, side.step, 0, 0};
    return {data, (side.count + 1) / 2, 2 * side.step, side.step, side.count / 2};
  }

  FusedPlan plan() const {
    constexpr i64 lanes = Matrix<T>::lanes;
    const double each = ceil_divide(table.method.columns, lanes) * table.down.nanoseconds() +
                        ceil_divide(table.method.rows, lanes) * table.across.nanoseconds();
    return {lines, spare_bytes + middle_bytes + (shared ? 0 : Matrix<T>::scratch_bytes(table)),
            lines * each * (1 + table.convolves()), shared};
  }

  void transform(const Matrix<T>& matrix, i64 index, char* scratch) const {
    const i64 length = table.method.length;
    const bool packed = table.method.packed;
    const Line<T> given = line(x, index), result = line(out, index), spare{scratch, length};
    const Line<T>& from = packed && out.is_real ? spare : given;
    const Line<T>& to = packed && x.is_real && spare_bytes ? spare : result;
    const Middle middle = middle_bytes
                              ? Middle{scratch + spare_bytes, Matrix<T>::padded_pitch(table)}
                              : Middle{result.data, table.method.rows * size};
    if (packed && out.is_real) {
      const T first = given.get(0).re, last = given.get(length).re;
      spare.set(0, {first + last, first - last});
      matrix.untangle_line(spare, given, -1);
    }
    const bool is_half = out.is_real && !packed;
    if (table.convolves()) {
      Line<T> cut = to;
      cut.count = min(to.count, length), cut.imag_count = min(to.imag_count, length);
      matrix.bluestein(cut, middle, from, this->inverse, is_half, this->scale);
    } else {
      matrix.four_steps(to, middle, from, this->inverse, is_half, this->scale);
    }
    if (packed && x.is_real) {
      const Complex<T> ends = to.get(0) + to.get(0);
      result.set(0, {ends.re + ends.im, 0}), result.set(length, {ends.re - ends.im, 0});
      matrix.untangle_line(result, to, 1);
    } else if (x.is_real) {
      result.set(0, {result.get(0).re, 0});
    }
  }

  void work(i64 begin, i64 end, char* scratch) const {
    const Phases phases{Matrix<T>::scratch_bytes(table), scratch + spare_bytes + middle_bytes, !shared};
    for (i64 index = begin; index < end; ++index) transform({table, phases}, index, scratch);
  }
};

}  // namespace fourier
TX_END
