// Transforms many short lines, one in each SIMD lane.
#pragma once

#include "fourier_job.h"

TX_BEGIN
namespace fourier {

template <class T> struct InLanes : Job<T> {
  using V = Vec<T>;
  using Job<T>::table, Job<T>::x, Job<T>::out, Job<T>::sizes, Job<T>::lines;
  static constexpr i64 lanes = kLanes<V>, size = sizeof(T), kShort = 12, kShortWidth = 8 * lanes;

  i64 run;    // no band crosses a multiple of so many lines
  i64 pitch;  // the rows of a group's buffer
  i64 width;  // of a band

  explicit InLanes(const void* params) : Job<T>(params) {
    const bool strided = x.step != itemsize(x) || out.step != itemsize(out);
    run = strided && sizes[0] >= lanes / 2 ? sizes[0] : lines;
    pitch = (table.method.length + 1 + lanes) | 1;
    width = lie_side_by_side(x) ? Band<T>::width(run, pitch, x.step) : lanes;
    if (lie_side_by_side(out)) width = max(width, Band<T>::width(run, pitch, out.step));
    // A partial load waits for the partial stores before it, so very short lines go in bulk.
    if (table.method.length <= kShort) width = kShortWidth;
  }

  static i64 itemsize(const Side& side) { return side.is_real ? size : 2 * size; }

  FusedPlan plan() const {
    return {lines / run * ceil_divide(run, width), pitch * width * 2 * size,
            lines / run * ceil_divide(run, lanes) * table.down.nanoseconds()};
  }

  bool lie_side_by_side(const Side& side) const {
    return run == sizes[0] && side.strides[0] == itemsize(side);
  }

  Lookahead::Stream stream(const Side& side, i64 first) const {
    constexpr i64 piece = sizeof(Row<T>);
    const i64 apart = side.strides[0];
    if (lie_side_by_side(side)) return {this->start(side, first), side.step, side.count};
    if (apart <= 0 || apart > 2 * side.count * itemsize(side)) return {};
    return {this->start(side, first), piece, lanes * apart / piece};
  }

  TX_FN void find_starts(Starts<T>& found, const Side& side, i64 first, i64 count) const {
    i64 place = first < sizes[0] ? first : first % sizes[0];
    char* next = this->start(side, first);
    if (count == lanes && place + lanes <= sizes[0]) {
      const i64 apart = side.strides[0];
      for (i64 i = 0; i < lanes; ++i) found.of[i] = next + i * apart;
      return;
    }
    for (i64 i = 0; i < lanes; ++i) {
      found.of[i] = next;
      if (i + 1 >= count) continue;
      if (++place < sizes[0]) next += side.strides[0];
      else place = 0, next = this->start(side, first + i + 1);
    }
  }

  // Gives a vector for each real number of the lines, or two for each complex one.
  void read(const Band<T>& band, i64 first) const {
    const i64 parts = x.is_real ? 1 : 2, points = x.count, step = x.step;
    if (lie_side_by_side(x)) {
      const char* from = this->start(x, first);
      if (!x.is_real) return band.read(from, step, points);
      return band.each(0, points, [=](Row<T>* rows, i64 at, i64 count, i64 i) TX_LAMBDA {
        reinterpret_cast<V*>(rows)[i] = load_part<V>(from + i * step + at * size, count * size);
      });
    }
    band.each([&](Row<T>* rows, i64 at, i64 count) TX_LAMBDA {
      Starts<T> from;
      find_starts(from, x, first + at, count);
      V* to = reinterpret_cast<V*>(rows);
      if (step == itemsize(x)) return read_transposed<T>(to, from, points * parts);
      for (i64 i = 0; i < points; ++i)
        for (i64 part = 0; part < parts; ++part)
          *to++ = gathered<T>([&](int lane) TX_LAMBDA {
            return from.of[lane] + i * step + part * size;
          });
    });
  }

  // `pair(rows, i)` gives complex number i of a group's lines, or real numbers 2 i and 2 i + 1.
  template <class F> void write(const Band<T>& band, i64 first, F pair) const {
    const i64 numbers = out.count * (out.is_real ? 1 : 2), pairs = (numbers + 1) / 2;
    const i64 step = out.is_real ? 2 * out.step : out.step, second = out.is_real ? out.step : size;
    if (lie_side_by_side(out)) {
      char* to = this->start(out, first);
      if (!out.is_real)
        return band.write(to, step, pairs,
                          [=](Row<T>* rows, i64, i64 i) TX_LAMBDA { return pair(rows, i); });
      return band.each(0, pairs, [=](Row<T>* rows, i64 at, i64 count, i64 i) TX_LAMBDA {
        Row<T> z = pair(rows, i);
        store_part(to + i * step + at * size, z.re, count * size);
        if (2 * i + 1 < numbers) store_part(to + i * step + at * size + second, z.im, count * size);
      });
    }
    band.each([&](Row<T>* rows, i64 at, i64 count) TX_LAMBDA {
      Starts<T> to;
      find_starts(to, out, first + at, count);
      if (out.step == itemsize(out))
        return write_transposed<T>(to, numbers, [=](i64 i) TX_LAMBDA { return pair(rows, i); });
      for (i64 i = 0; i < pairs; ++i) {
        Row<T> z = pair(rows, i);
        for (i64 lane = 0; lane < count; ++lane) {
          store(to.of[lane] + i * step, z.re[lane]);
          if (2 * i + 1 < numbers) store(to.of[lane] + i * step + second, z.im[lane]);
        }
      }
    });
  }

  template <class F> TX_FN void untangle_rows(T sign, F row) const {
    const i64 length = table.method.length;
    for (i64 k = 1; 2 * k <= length; ++k) {
      Row<T>&low = row(k), &high = row(length - k), a = low, b = high;
      untangle(a, b, repeated(table.untangling.at(k, sign)));
      high = b, low = a;
    }
  }

  // Transforms the group that starts at line `first`.
  void transform(Row<T>* rows, i64 first) const {
    const i64 length = table.method.length;
    const bool packed = table.method.packed;
    const i32* order = table.down.order(this->runs_backwards());
    V* numbers = reinterpret_cast<V*>(rows);

    if (x.is_real && !packed)
      for (i64 i = x.count - 1; i >= 0; --i) rows[i] = {numbers[i], V{}};
    const i64 filled = x.is_real && packed ? x.count : 2 * x.count;
    for (i64 i = filled; i < 2 * (length + (packed && out.is_real)); ++i) numbers[i] = V{};
    if (out.is_real && packed) {
      rows[0] = {rows[0].re + rows[length].re, rows[0].re - rows[length].re};
      untangle_rows(-1, [&](i64 k) -> Row<T>& { return rows[k]; });
    } else if (out.is_real) {
      rows[0] = {rows[0].re * T(0.5), V{}};
    }

    Lookahead ahead;
    if ((width == lanes || length <= kShort) && lines * length * 2 * size >= kCachedBytes) {
      if (first + width < lines) ahead.in = stream(x, first + width);
      if (out.data != x.data) ahead.out = stream(out, first);
    }
    table.down.run(rows, ahead);
    while (table.down.count < 3 && ahead.in.left > 0) ahead.fetch<2>();

    if (x.is_real && packed) {
      Row<T> ends = rows[0] + rows[0];
      rows[0] = {ends.re + ends.im, V{}}, rows[length] = {ends.re - ends.im, V{}};
      untangle_rows(1, [&](i64 k) -> Row<T>& { return rows[order[k]]; });
    } else if (x.is_real) {
      rows[0].im = V{};
    }
    if (out.is_real && !packed) rows[length].re = V{};  // the partner of the last odd number
  }

  void work(i64 begin, i64 end, char* scratch) const {
    const i32* order = table.down.order(this->runs_backwards());
    const bool inverse = this->inverse;
    const V scale = splat<V>(this->scale);
    const i64 bands = ceil_divide(run, width);
    i64 base = begin / bands * run, place = begin % bands * width;
    for (i64 task = begin; task < end; ++task) {
      const Band<T> band{reinterpret_cast<Row<T>*>(scratch), pitch, min(width, run - place)};
      const i64 first = base + place;
      read(band, first);
      band.each([&](Row<T>* rows, i64 at, i64) { transform(rows, first + at); });
      if (out.is_real && !table.method.packed)
        write(band, first, [=](Row<T>* rows, i64 i) TX_LAMBDA {
          return scaled({rows[order[2 * i]].re, rows[order[2 * i + 1]].re}, scale);
        });
      else if (this->mirrors())
        write(band, first, [=, half = table.method.length](Row<T>* rows, i64 i) TX_LAMBDA {
          Row<T> z = rows[order[min(i, 2 * half - i)]];
          return scaled((i > half) != inverse ? conjugate(z) : z, scale);
        });
      else
        write(band, first,
              [=](Row<T>* rows, i64 i) TX_LAMBDA { return scaled(rows[order[i]], scale); });
      if ((place += width) >= run) base += run, place = 0;
    }
  }
};

}  // namespace fourier
TX_END
