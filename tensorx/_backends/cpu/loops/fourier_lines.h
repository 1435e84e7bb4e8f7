// Transforms lines one after another, each as a matrix.
#pragma once

#include "fourier_job.h"
#include "fourier_matrix.h"

TX_BEGIN
namespace fourier {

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
    const bool needs_spare = method.packed && (out.is_real || !is_plain);
    spare_bytes = needs_spare ? round_up(method.length * size, 128) : 0;
    const bool serves = is_plain && !table.convolves() && out.count >= method.length &&
                        x.data != out.data && line_bytes >= kSharedBytes;
    middle_bytes = serves ? 0 : method.columns * Matrix<T>{table}.middle_pitch();
    shared = line_bytes >= (lines < 4 ? kSharedIfFew : kSharedBytes);
  }

  Line<T> line(const Side& side, i64 index) const {
    char* data = this->start(side, index);
    if (!side.is_real) return {data, side.count, side.step};
    if (!table.method.packed) return {data, side.count, side.step, 0, 0};
    return {data, (side.count + 1) / 2, 2 * side.step, side.step, side.count / 2};
  }

  Lookahead::Stream stream(const Side& side, i64 index) const {
    constexpr i64 piece = sizeof(Row<T>);
    if (index == lines || side.step <= 0 || side.step > size) return {};
    return {this->start(side, index), piece, side.count * side.step / piece};
  }

  FusedPlan plan() const {
    constexpr i64 lanes = Matrix<T>::lanes;
    const double each = ceil_divide(table.method.columns, lanes) * table.down.nanoseconds() +
                        ceil_divide(table.method.rows, lanes) * table.across.nanoseconds();
    return {lines, spare_bytes + middle_bytes + (shared ? 0 : Matrix<T>{table}.scratch_bytes()),
            lines * each * (1 + table.convolves()), shared};
  }

  void transform(const Matrix<T>& matrix, i64 index, char* scratch) const {
    const i64 length = table.method.length;
    const bool packed = table.method.packed;
    const Line<T> given = line(x, index), result = line(out, index), spare{scratch, length};
    const Line<T>& from = packed && out.is_real ? spare : given;
    const Line<T>& to = packed && x.is_real && spare_bytes ? spare : result;
    const Middle middle = middle_bytes
                              ? Middle{scratch + spare_bytes, matrix.middle_pitch()}
                              : Middle{result.data, table.method.rows * size};
    if (packed && out.is_real) {
      const T first = given.get(0).re, last = given.get(length).re;
      spare.set(0, {first + last, first - last});
      matrix.untangle_line(spare, given, -1, 0);
    }
    const bool is_half = out.is_real && !packed;
    if (table.convolves()) {
      Line<T> cut = to;
      cut.count = min(to.count, length), cut.imag_count = min(to.imag_count, length);
      matrix.bluestein(cut, middle, from, this->runs_backwards(), is_half, this->scale);
    } else {
      matrix.four_steps(to, middle, from, this->runs_backwards(), is_half, this->scale);
    }
    if (packed && x.is_real) {
      const Complex<T> ends = to.get(0) + to.get(0);
      result.set(0, {ends.re + ends.im, 0}), result.set(length, {ends.re - ends.im, 0});
      matrix.untangle_line(result, to, 1, !this->mirrors() ? 0 : this->inverse ? -1 : 1);
    } else if (x.is_real) {
      result.set(0, {result.get(0).re, 0});
    }
  }

  void work(i64 begin, i64 end, char* scratch) const {
    Lookahead ahead;
    Matrix<T> matrix{table};
    matrix.phases = {matrix.scratch_bytes(), scratch + spare_bytes + middle_bytes, !shared};
    if (!shared && line_bytes < kCachedBytes / 2 && lines * line_bytes >= kCachedBytes)
      matrix.next_line = &ahead;
    for (i64 index = begin; index < end; ++index) {
      if (matrix.next_line) ahead = {stream(x, index + 1), stream(out, index + 1)};
      transform(matrix, index, scratch);
    }
  }
};

}  // namespace fourier
TX_END
