// The eigenvectors of a matrix from its Schur form, by back-substitution with an eigenvalue in each
// SIMD lane. A pair of conjugate eigenvalues shares one lane, so its vectors are exact conjugates.
#pragma once

#include "schur_steps.h"

TX_BEGIN

namespace {

template <class T> struct SchurVectors {
  using R = RealOf<T>;
  using V = Vec<double>;
  using Z = Complex<V>;
  using C = Complex<double>;
  static constexpr i64 lanes = kLanes<V>, kGroup = 24;  // diagonal blocks of a task
  static constexpr i64 kLines = ComplexValued<T> ? kGroup : 2 * kGroup;

  const SchurForm<T>& form;
  double unit;             // about the inverse of the largest element
  const i32* source;       // these undo the balancing
  const double* factor;
  Complex<R>* out;

  static i64 scratch_bytes(i64 n, i64 stride) {
    return (n + 1) * sizeof(Z) + 2 * min(n, kLines) * stride * sizeof(T);
  }

  TX_FN Z spread(i64 i, i64 j) const {
    const T x = form.at(i, j);
    return {splat<V>(real_part(x) * unit), splat<V>(imaginary_part(x) * unit)};
  }

  // Minus the product of row i with x, over the columns from `begin` up to `end`.
  Z remainder(i64 i, const Z* x, i64 begin, i64 end) const {
    const T* const line = &form.at(i, 0);
    Z totals[4] = {};
    const auto add = [&](Z& total, i64 j) TX_LAMBDA {
      const V re = splat<V>(real_part(line[j])), im = splat<V>(imaginary_part(line[j]));
      total = {mul_add(re, x[j].re, total.re), mul_add(re, x[j].im, total.im)};
      if constexpr (ComplexValued<T>)
        total = {mul_add(-im, x[j].im, total.re), mul_add(im, x[j].re, total.im)};
    };
    for (; begin + 4 <= end; begin += 4)
      TX_UNROLL for (int k = 0; k < 4; ++k) add(totals[k], begin + k);
    for (; begin < end; ++begin) add(totals[0], begin);
    return scaled_by((totals[0] + totals[1]) + (totals[2] + totals[3]), splat<V>(-unit));
  }

  // Solves for the vectors of the blocks that start at `heads`, in the rows up to `end`.
  void substitute(const i32* heads, i64 count, Z* x, i64 end) const {
    memset(x, 0, end * sizeof(Z));
    Z value = {splat<V>(1), V{}};
    for (i64 lane = 0; lane < count; ++lane) {
      const i64 i = heads[lane];
      C own = rounded<C>(form.at(i, i));
      x[i].re[lane] = 1;
      if constexpr (!ComplexValued<T>)
        if (form.starts_pair(i)) {
          const Shifts<T> offset = form.offsets(i);
          const double below = form.at(i + 1, i);
          const double scale = unit_scale(abs(offset.first) + offset.imaginary + abs(below));
          x[i].re[lane] = offset.first * scale, x[i].im[lane] = offset.imaginary * scale;
          x[i + 1].re[lane] = below * scale;
          own = {form.at(i + 1, i + 1) + offset.first, offset.imaginary};
        }
      value.re[lane] = own.re * unit, value.im[lane] = own.im * unit;
    }
    // As in LAPACK, a pivot that a repeated eigenvalue makes tiny is raised to the rounding error.
    const Z least = {max(kEpsilon<R> * part_sum(value), splat<V>(0x1p-400)), V{}};
    const auto pivot = [&](Z z) TX_LAMBDA { return select(part_sum(z) < least.re, least, z); };
    for (i64 i = end - 1; i >= 0; --i) {
      const bool pair = !ComplexValued<T> && i > 0 && form.starts_pair(i - 1);
      const Z rest = remainder(i, x, i + 1, end), d = spread(i, i) - value;
      V largest;
      if (pair) {
        const Z a = spread(i - 1, i - 1) - value, b = spread(i - 1, i), c = spread(i, i - 1);
        const Z above = remainder(i - 1, x, i + 1, end);
        const auto swaps = part_sum(c) > part_sum(a);
        const Z first = pivot(select(swaps, c, a)), beside = select(swaps, d, b);
        const Z goal = select(swaps, rest, above);
        const Z ratio = divide_moderate(select(swaps, a, c), first);
        const Z lower = divide_moderate(select(swaps, above, rest) - ratio * goal,
                                        pivot(select(swaps, b, d) - ratio * beside));
        const Z upper = divide_moderate(goal - beside * lower, first);
        x[i] = x[i] + lower, --i, x[i] = x[i] + upper;
        largest = max(part_sum(lower), part_sum(upper));
      } else {
        x[i] = x[i] + divide_moderate(rest, pivot(d));
        largest = part_sum(x[i]);
      }
      if (!any(largest > 0x1p60)) continue;
      const V shrink = select(largest > 0x1p60, 1 / largest, splat<V>(1));
      for (i64 j = i; j < end; ++j) x[j] = scaled_by(x[j], shrink);
    }
  }

  // Component i of the vector in `line`, whose imaginary parts follow it if it is a `pair`'s.
  TX_FN C component(const T* line, bool pair, i64 i) const {
    const double im = pair ? real_part(line[form.stride + i]) : imaginary_part(line[i]);
    return {real_part(line[i]) * factor[i], im * factor[i]};
  }

  // What gives a vector the length 1, and makes its largest component real if it is complex.
  struct Normal {
    double scale;
    C turn;
    i64 largest;
  };

  Normal normalise(const T* line, bool pair) const {
    double size = 0x1p-1000, total = 0, most = -1;
    for (i64 i = 0; i < form.n; ++i) size = max(size, part_sum(component(line, pair, i)));
    Normal normal = {unit_scale(size), {1, 0}, 0};
    for (i64 i = 0; i < form.n; ++i) {
      const double square = squared_size(scaled_by(component(line, pair, i), normal.scale));
      total += square;
      if (square > most) most = square, normal.largest = i;
    }
    if (pair || ComplexValued<T>)
      normal.turn = scaled_by(conjugate_of(component(line, pair, normal.largest)),
                              normal.scale / sqrt(most));
    normal.turn = scaled_by(normal.turn, 1 / sqrt(total));
    return normal;
  }

  // Writes the vectors of `count` blocks. The start of the next block follows theirs in `heads`.
  void solve_group(const i32* heads, i64 count, char* scratch) const {
    const i64 n = form.n, stride = form.stride, first = heads[0], end = heads[count];
    Z* const x = reinterpret_cast<Z*>(scratch);
    T *const small = reinterpret_cast<T*>(x + n + 1), *const full = small + min(n, kLines) * stride;
    const auto is_pair = [&](i64 k) { return !ComplexValued<T> && heads[k + 1] - heads[k] == 2; };
    for (i64 k = 0; k < count; k += lanes) {
      if (n > 256) poll_interrupts();
      const i64 used = min(lanes, count - k), rows = heads[k + used];
      substitute(heads + k, used, x, rows);
      V largest = splat<V>(0x1p-100);
      for (i64 i = 0; i < rows; ++i) largest = max(largest, part_sum(x[i]));
      for (i64 lane = 0; lane < used; ++lane) {
        T* const line = small + (heads[k + lane] - first) * stride;
        const double scale = unit_scale(largest[lane]);
        const bool pair = is_pair(k + lane);
        for (i64 i = 0; i < end; ++i) {
          const C y = i < rows ? C{x[i].re[lane] * scale, x[i].im[lane] * scale} : C{};
          if constexpr (ComplexValued<T>) line[i] = rounded<T>(y);
          else if (line[i] = y.re; pair) line[stride + i] = y.im;
        }
      }
    }
    multiply(view_of(full, end - first, n, stride), Update::kAssign,
             view_of(small, end - first, end, stride), view_of(form.z, end, n, stride));
    Normal normals[kGroup];
    for (i64 k = 0; k < count; ++k)
      normals[k] = normalise(full + (heads[k] - first) * stride, is_pair(k));
    for (i64 i = 0; i < n; ++i)
      for (i64 k = 0; k < count; ++k) {
        const bool pair = is_pair(k);
        const C y = component(full + (heads[k] - first) * stride, pair, i);
        auto result = rounded<Complex<R>>(scaled_by(y, normals[k].scale) * normals[k].turn);
        if (i == normals[k].largest || !(pair || ComplexValued<T>)) result.im = 0;
        Complex<R>* const to = out + source[i] * n + heads[k];
        to[0] = result;
        if (pair) to[1] = conjugate_of(result);
      }
  }

  // `heads` has room for n + 1.
  void solve(const Phases& phases, i32* heads) const {
    const i64 n = form.n;
    i64 count = 0;
    for (i64 i = 0; i < n; i += 1 + form.starts_pair(i)) heads[count++] = i;
    heads[count] = n;
    const double nanoseconds = 5.0 * n * n + product_nanoseconds<T>(1.0 * n * n * n);
    phases.run(ceil_divide(count, kGroup), nanoseconds, [&](i64 begin, i64 end, char* scratch) {
      for (i64 k = begin * kGroup; k < min(end * kGroup, count); k += kGroup)
        solve_group(heads + k, min(kGroup, count - k), scratch);
    });
  }
};

}  // namespace

TX_END
