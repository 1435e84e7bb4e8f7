// Transforms a long or lone line as a matrix, so that its own columns and rows fill the SIMD lanes.
//
// The four-step algorithm transforms the columns, multiplies by twiddles, transposes, and
// transforms the columns again. Bluestein's algorithm is a convolution: those steps there and back.
#pragma once

#include "fourier_moves.h"
#include "fourier_table.h"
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
  Lookahead* next_line = nullptr;  // if one thread does line after line

  // The rows of a group's buffer, in the steps down the columns and in that across them.
  i64 down_pitch() const { return (rows + lanes) | 1; }
  i64 across_pitch() const { return (columns * (1 + table.convolves())) | 1; }

  static i64 width(i64 total, i64 pitch) { return Band<T>::width(total, pitch, total * size); }

  i64 scratch_bytes() const {
    return size * max(down_pitch() * width(columns, down_pitch()),
                      across_pitch() * width(rows, across_pitch()));
  }

  // Odd in groups of lanes, so that a column does not fall into a few sets of the cache.
  i64 middle_pitch() const { return (ceil_divide(rows, lanes) | 1) * sizeof(Row<T>); }

  // Calls f(band, first) on the bands of `total` lanes.
  template <class F> TX_FN void by_bands(i64 total, i64 pitch, double nanoseconds, F f) const {
    const i64 width = Matrix::width(total, pitch);
    const i64 tasks = width == lanes ? ceil_divide(total, lanes) : ceil_divide(total, width);
    phases.run(tasks, ceil_divide(total, lanes) * nanoseconds, [&](i64 begin, i64 end, char* own) {
      for (i64 first = begin * width; first < end * width; first += width)
        f(Band<T>{reinterpret_cast<Row<T>*>(own), pitch, min(width, total - first)}, first);
    });
  }

  // Transforms a group's buffer, and meanwhile prefetches unless the line is in the cache, or
  // the band fills that.
  void run(const Passes<T>& passes, const Band<T>& band, Row<T>* buffer, Lookahead ahead) const {
    if (rows * columns * size < kCachedBytes || band.count > lanes) ahead = {};
    passes.run(buffer, next_line ? *next_line : ahead);
  }

  static Lookahead::Stream rows_from(i64 first, Middle middle) {
    constexpr i64 piece = sizeof(Row<T>);
    return {middle.data + first * middle.pitch, piece, lanes * middle.pitch / piece};
  }

  // Returns the function from a row to the twiddles of the columns from `first` on.
  TX_FN auto twiddles(i64 first, bool inverse) const {
    const bool whole = !table.coarse.offset;
    constexpr i64 period = Table<T>::kPeriod;
    const Row<T>* fine = table.fine.get() + (whole ? first : first % period) / lanes * rows;
    const Complex<T>* coarse = whole ? nullptr : table.coarse.get() + first / period * rows;
    const T sign = inverse ? -1 : 1;
    return [=](i64 row) TX_LAMBDA {
      Row<T> w = coarse ? times(fine[row], repeated(coarse[row])) : fine[row];
      return Row<T>{w.re, w.im * sign};
    };
  }

  TX_FN Starts<T> starts(Middle middle, i64 first, i64 count) const {
    Starts<T> found;
    for (i64 i = 0; i < lanes; ++i)
      found.of[i] = middle.data + (first + min(i, count - 1)) * middle.pitch;
    return found;
  }

  Line<T> as_line(Middle middle) const { return {middle.data, columns * (middle.pitch / size)}; }

  // The first step. A `chirp` of 1 or -1 multiplies x by the chirp or its conjugate.
  void down(Middle middle, const Line<T>& x, bool inverse, bool is_half, T chirp) const {
    by_bands(columns, down_pitch(), table.down.nanoseconds(), [&](const Band<T>& band, i64 left) {
      x.read_columns(band, rows, columns, left);
      if (is_half && left == 0) band.rows[0].re[0] /= 2, band.rows[0].im[0] = 0;
      band.each([&](Row<T>* buffer, i64 offset, i64 count) TX_LAMBDA {
        const i64 first = left + offset;
        for (i64 row = 0, at = first; chirp && at < x.count; ++row, at += columns)
          buffer[row] = times(buffer[row], table.chirp.from(at, chirp));
        const char* next = x.data + (first + lanes) * x.step;
        run(table.down, band, buffer, {{next, columns * x.step, rows}, rows_from(first, middle)});
        const i32* order = table.down.order(inverse);
        auto twiddle = twiddles(first, inverse);
        write_transposed<T>(starts(middle, first, count), 2 * rows, [=](i64 row) TX_LAMBDA {
          return row ? times(buffer[order[row]], twiddle(row)) : buffer[0];
        });
      });
    });
  }

  // Transforms the columns of the middle, and then calls f as `by_bands` does.
  template <class F> TX_FN void across(Middle middle, int transforms, F f) const {
    const double nanoseconds = transforms * table.across.nanoseconds();
    by_bands(rows, across_pitch(), nanoseconds, [&](const Band<T>& band, i64 left) {
      band.read(middle.data + left * size, middle.pitch, columns);
      band.each([&](Row<T>* buffer, i64, i64) TX_LAMBDA {
        const char* next = middle.data + (left + lanes) * size;
        run(table.across, band, buffer, {{next, middle.pitch, columns}});
      });
      f(band, left);
    });
  }

  // `is_half` says that x is half a Hermitian spectrum, whose first point counts half.
  void four_steps(const Line<T>& out, Middle middle, const Line<T>& x, bool inverse, bool is_half,
                  T scale) const {
    down(middle, x, inverse, is_half, 0);
    across(middle, 1, [&](const Band<T>& band, i64 left) TX_LAMBDA {
      const i32* order = table.across.order(inverse);
      const V by = splat<V>(scale);
      out.write_columns(band, columns, rows, left, [=](Row<T>* buffer, i64, i64 i) TX_LAMBDA {
        return scaled(buffer[order[i]], by);
      });
    });
  }

  void bluestein(const Line<T>& out, Middle middle, const Line<T>& x, bool inverse, bool is_half,
                 T scale) const {
    const T sign = inverse ? -1 : 1;
    down(middle, x, false, is_half, sign);
    across(middle, 2, [&](const Band<T>& band, i64 left) TX_LAMBDA {
      const i32 *forward = table.across.order(false), *backward = table.across.order(true);
      const i64 height = columns;  // and the products lie after so many rows
      band.each([&](Row<T>* buffer, i64 offset, i64) TX_LAMBDA {
        const Row<T>* filter = table.filter.get() + (left + offset) / lanes * height;
        for (i64 i = 0; i < height; ++i)
          buffer[height + i] = times(buffer[forward[i]], {filter[i].re, filter[i].im * sign});
        run(table.across, band, buffer + height, {});
      });
      band.write(middle.data + left * size, middle.pitch, height,
                 [=](Row<T>* group, i64, i64 i) TX_LAMBDA { return group[height + backward[i]]; });
    });
    by_bands(columns, down_pitch(), table.down.nanoseconds(), [&](const Band<T>& band, i64 left) {
      const i64 height = rows, width = columns;
      band.each([&](Row<T>* buffer, i64 offset, i64 count) TX_LAMBDA {
        const i64 first = left + offset;
        read_transposed<T>(reinterpret_cast<V*>(buffer), starts(middle, first, count), 2 * height);
        auto twiddle = twiddles(first, true);
        for (i64 row = 1; row < height; ++row) buffer[row] = times(buffer[row], twiddle(row));
        run(table.down, band, buffer, {rows_from(first + lanes, middle)});
      });
      const i32* order = table.down.order(true);
      const V by = splat<V>(scale);
      const i64 kept = ceil_divide(max(out.count - left, i64(0)), width);
      out.write_columns(band, kept, width, left, [&](Row<T>* buffer, i64 at, i64 i) TX_LAMBDA {
        return scaled(times(buffer[order[i]], table.chirp.from(i * width + left + at, sign)), by);
      });
    });
  }

  // The filter's own space first holds the conjugate chirp, wrapped around.
  void fill_filter(Middle middle) const {
    const i64 total = rows * columns, length = table.method.length;
    const Line<T> wrapped{reinterpret_cast<char*>(table.filter.get()), total};
    phases.run(total, total, [&](i64 begin, i64 end, char*) {
      for (i64 i = begin; i < end; ++i) {
        const i64 distance = min(i, total - i);
        wrapped.set(i, distance < length ? table.chirp.at(distance, -1) : Complex<T>{});
      }
    });
    down(middle, wrapped, false, false, 0);
    across(middle, 1, [&](const Band<T>& band, i64 left) {
      const i32* order = table.across.order(false);
      band.each([&](Row<T>* buffer, i64 offset, i64) {
        Row<T>* filter = table.filter.get() + (left + offset) / lanes * columns;
        for (i64 i = 0; i < columns; ++i)
          filter[i] = {buffer[order[i]].re / T(total), buffer[order[i]].im / T(total)};
      });
    });
  }

  // `untangle` on all frequencies but 0 and the last. `to` may be `from`. A `mirror` of 1 or -1
  // also writes the other half of the spectrum, and -1 conjugates it all.
  void untangle_line(const Line<T>& to_line, const Line<T>& from_line, T sign, T mirror) const {
    const i64 length = table.method.length, groups = ceil_divide(length / 2, lanes);
    phases.run(groups, 4.0 * groups, [&](i64 begin, i64 end, char*) {
      const auto reversed = [](Row<T> z) TX_LAMBDA {
        constexpr auto source = [](int i) { return int(lanes) - 1 - i; };
        return Row<T>{shuffle<lanes>(z.re, z.re, source), shuffle<lanes>(z.im, z.im, source)};
      };
      Line<T> to = to_line, from = from_line;
      const i64 stop = min(end * lanes, length / 2) + 1;
      i64 k = begin * lanes + 1;
      for (; k + lanes <= stop; k += lanes) {
        const i64 opposite = length - k - (lanes - 1);
        Row<T> a = from.read(k, lanes), b = reversed(from.read(opposite, lanes));
        untangle(a, b, table.untangling.from(k, sign));
        if (mirror < 0) a = conjugate(a), b = conjugate(b);
        to.write(k, lanes, a), to.write(opposite, lanes, reversed(b));
        if (!mirror) continue;
        to.write(length + k, lanes, conjugate(b));
        to.write(length + opposite, lanes, reversed(conjugate(a)));
      }
      for (; k < stop; ++k) {
        Complex<T> a = from.get(k), b = from.get(length - k);
        untangle(a, b, table.untangling.at(k, sign));
        if (mirror < 0) a = conjugate(a), b = conjugate(b);
        to.set(k, a), to.set(length - k, b);
        if (mirror) to.set(length + k, conjugate(b)), to.set(2 * length - k, conjugate(a));
      }
    });
  }
};

}  // namespace fourier
TX_END
