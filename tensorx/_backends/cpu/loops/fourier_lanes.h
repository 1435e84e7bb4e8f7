// Transforms many short lines, one in each SIMD lane.
#pragma once

#include "fourier_job.h"

TX_BEGIN
namespace fourier {

template <class T> struct InLanes : Job<T> {
  using V = Vec<T>;
  using Job<T>::table, Job<T>::x, Job<T>::out, Job<T>::sizes, Job<T>::lines;
  static constexpr i64 lanes = kLanes<V>, size = sizeof(T);

  i64 run;  // no group of lanes crosses a multiple of so many lines

  explicit InLanes(const void* params) : Job<T>(params) {
    const bool strided = x.step != itemsize(x) || out.step != itemsize(out);
    run = strided && sizes[0] >= lanes / 2 ? sizes[0] : lines;
  }

  static i64 itemsize(const Side& side) { return side.is_real ? size : 2 * size; }

  FusedPlan plan() const {
    const i64 groups = lines / run * ceil_divide(run, lanes);
    return {groups, (table.method.length + 1 + lanes) * i64(sizeof(Row<T>)),
            groups * table.down.nanoseconds()};
  }

  bool lie_side_by_side(const Side& side) const {
    return run == sizes[0] && side.strides[0] == itemsize(side);
  }

  Starts<T> starts(const Side& side, i64 first, i64 count) const {
    Starts<T> found;
    i64 place = first < sizes[0] ? first : first % sizes[0];
    char* next = this->start(side, first);
    for (i64 i = 0; i < lanes; ++i) {
      found.of[i] = next;
      if (i + 1 >= count) continue;
      if (++place < sizes[0]) next += side.strides[0];
      else place = 0, next = this->start(side, first + i + 1);
    }
    return found;
  }

  // Gives a vector for each real number of the lines, or two for each complex one.
  void read(V* to, i64 first, i64 count) const {
    const i64 parts = x.is_real ? 1 : 2, points = x.count, step = x.step;
    if (lie_side_by_side(x)) {
      const char* from = this->start(x, first);
      if (x.is_real)
        for (i64 i = 0; i < points; ++i) to[i] = load_part<V>(from + i * step, count * size);
      else
        for (i64 i = 0; i < points; ++i)
          reinterpret_cast<Row<T>*>(to)[i] = read_row<T>(from + i * step, count);
      return;
    }
    const Starts<T> from = starts(x, first, count);
    if (step == itemsize(x)) return read_transposed<T>(to, from, points * parts);
    for (i64 i = 0; i < points; ++i)
      for (i64 part = 0; part < parts; ++part, ++to)
        TX_UNROLL for (int lane = 0; lane < lanes; ++lane)
          (*to)[lane] = load<T>(from.of[lane] + i * step + part * size);
  }

  // `pair(i)` gives complex number i of the lines, or real numbers 2 i and 2 i + 1.
  template <class F> void write(i64 first, i64 count, F pair) const {
    const i64 numbers = out.count * (out.is_real ? 1 : 2);
    const i64 step = out.is_real ? 2 * out.step : out.step, second = out.is_real ? out.step : size;
    if (lie_side_by_side(out)) {
      char* to = this->start(out, first);
      if (!out.is_real) {
        for (i64 i = 0; 2 * i < numbers; ++i, to += step) write_row<T>(to, pair(i), count);
        return;
      }
      for (i64 i = 0; 2 * i < numbers; ++i, to += step) {
        const Row<T> z = pair(i);
        store_part(to, z.re, count * size);
        if (2 * i + 1 < numbers) store_part(to + second, z.im, count * size);
      }
      return;
    }
    const Starts<T> to = starts(out, first, count);
    if (out.step == itemsize(out)) return write_transposed<T>(to, numbers, pair);
    for (i64 i = 0; 2 * i < numbers; ++i) {
      const Row<T> z = pair(i);
      for (i64 lane = 0; lane < count; ++lane) {
        store(to.of[lane] + i * step, z.re[lane]);
        if (2 * i + 1 < numbers) store(to.of[lane] + i * step + second, z.im[lane]);
      }
    }
  }

  template <class F> TX_FN void untangle_rows(T sign, F row) const {
    const i64 length = table.method.length;
    for (i64 k = 1; 2 * k <= length; ++k) {
      Row<T>&low = row(k), &high = row(length - k), a = low, b = high;
      untangle(a, b, repeated(table.untangling.at(k, sign)));
      low = a, high = b;
    }
  }

  void transform(Row<T>* rows, i64 first, i64 count) const {
    const i64 length = table.method.length;
    const bool packed = table.method.packed;
    const i32* order = table.down.order(this->inverse);
    const V scale = splat<V>(this->scale);
    V* numbers = reinterpret_cast<V*>(rows);

    read(numbers, first, count);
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

    table.down.run(rows);

    if (x.is_real && packed) {
      const Row<T> ends = rows[0] + rows[0];
      rows[0] = {ends.re + ends.im, V{}}, rows[length] = {ends.re - ends.im, V{}};
      untangle_rows(1, [&](i64 k) -> Row<T>& { return rows[order[k]]; });
    } else if (x.is_real) {
      rows[0].im = V{};
    }
    if (out.is_real && !packed) {
      rows[length].re = V{};
      write(first, count, [=](i64 i) TX_LAMBDA {
        return scaled({rows[order[2 * i]].re, rows[order[2 * i + 1]].re}, scale);
      });
    } else {
      write(first, count, [=](i64 i) TX_LAMBDA { return scaled(rows[order[i]], scale); });
    }
  }

  void work(i64 begin, i64 end, char* scratch) const {
    const i64 groups = ceil_divide(run, lanes);
    i64 base = begin / groups * run, place = begin % groups * lanes;
    for (i64 group = begin; group < end; ++group) {
      transform(reinterpret_cast<Row<T>*>(scratch), base + place, min(lanes, run - place));
      if ((place += lanes) >= run) base += run, place = 0;
    }
  }
};

}  // namespace fourier
TX_END
