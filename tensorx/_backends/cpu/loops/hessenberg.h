// Prepares a general matrix for QR iterations: balancing, and the reduction to Hessenberg form.
#pragma once

#include "condense.h"
#include "implicit_qr.h"

TX_BEGIN

namespace {

// A permutation and a scaling by powers of two, which change no eigenvalue (Parlett and Reinsch).
template <class T> struct Balance {
  using R = RealOf<T>;
  using M = MatrixView<T>;

  i64 n, low = 0, high = n;  // outside these rows the permuted matrix is triangular
  i32 *source, *in_row, *in_column;  // row i was row source[i]
  double* factor;                    // of each component of an eigenvector

  Balance(Arena& arena, i64 n)
      : n(n), source(take<i32>(arena, n)), in_row(take<i32>(arena, n)),
        in_column(take<i32>(arena, n)), factor(take<double>(arena, n)) {}

  // Moves to the ends the rows and columns that hold nothing off the diagonal, repeatedly.
  void isolate(const M& a) {
    InterruptPoller poller;
    for (i32 i = 0; i < n; ++i) source[i] = i, in_column[i] = -(a(i, i) != T{});
    for (i64 i = 0; i < n; ++i, poller.after(n)) {
      const T* const line = &a(i, 0);
      i32 *const counts = in_column, count = -(line[i] != T{});
      for (i64 j = 0, end = n; j < end; ++j) count += line[j] != T{}, counts[j] += line[j] != T{};
      in_row[i] = count;
    }
    const auto remove = [&](i64 place, i64 end) {
      const i32 gone = source[place];
      source[place] = source[end], source[end] = gone;
      for (i64 i = 0; i < n; ++i) in_row[i] -= a(i, gone) != T{}, in_column[i] -= a(gone, i) != T{};
      poller.after(4 * n);
    };
    low = 0, high = n;
    for (i64 i = high - 1; i >= 0; --i)
      if (in_row[source[i]] == 0) remove(i, --high), i = high;
    for (i64 i = low; i < high; ++i)
      if (in_column[source[i]] == 0) remove(i, low), i = low++;
  }

  // The norm of part of a row or column, over 2^32 so that it cannot overflow.
  double norm(const T* line, i64 stride) const {
    const auto squares = [&](double scale) TX_LAMBDA {
      double total = 0;
      for (i64 i = low; i < high; ++i) {
        const double re = real_part(line[i * stride]) * scale;
        const double im = imaginary_part(line[i * stride]) * scale;
        total += ComplexValued<T> ? re * re + im * im : re * re;
      }
      return total;
    };
    const double total = squares(1);
    if (total > 0x1p-900 && total < 0x1p900) return sqrt(total) * 0x1p-32;
    const double scale = total < 1 ? 0x1p600 : 0x1p-600;
    return sqrt(squares(scale)) * 0x1p-32 / scale;
  }

  // Brings the norms of row i and column i together, if that shrinks them and nothing overflows.
  bool equalise(const M& a, i64 i) {
    const i64 stride = a.row / a.size;
    T *const column = &a(0, i), *const row = &a(i, 0);
    const double c = norm(column, stride), r = norm(row, 1);
    if (c == 0 || r == 0) return false;
    double f = 1;
    while (c * f < r / f / 2 && f < 0x1p60) f *= 2;
    while (c * f / 2 >= r / f && f > 0x1p-60) f /= 2;
    if (c * f + r / f >= 0.95 * (c + r) || max(factor[i] * f, 1 / (factor[i] * f)) > 0x1p900)
      return false;
    const T diagonal = row[i], up = from_real<T>(f), down = from_real<T>(1 / f);
    for (i64 j = 0; j < n; ++j)
      if (j != i && !(isfinite(column[j * stride] * up) && isfinite(row[j] * down))) return false;
    for (i64 j = 0; j < n; ++j)
      column[j * stride] = column[j * stride] * up, row[j] = row[j] * down;
    row[i] = diagonal, factor[i] *= f;
    return true;
  }

  bool is_uneven() const {
    double least = 1, most = 1;
    for (i64 i = 0; i < n; ++i) least = min(least, factor[i]), most = max(most, factor[i]);
    return most > 16 * least;
  }

  // `a` starts as a copy of `original`.
  void run(const M& a, const M& original, bool scales) {
    InterruptPoller poller;
    isolate(a);
    for (i64 i = 0; high - low < n && i < n; ++i, poller.after(n))
      for (i64 j = 0; j < n; ++j) a(i, j) = original.get(source[i], source[j]);
    for (i64 i = 0; i < n; ++i) factor[i] = 1;
    for (i64 round = 0, changed = scales; changed && round < 200; ++round) {
      changed = false;
      for (i64 i = low; i < high; ++i, poller.after(4 * n)) changed |= equalise(a, i);
    }
  }
};

// Scaling helps the eigenvalues, but to undo it can magnify the errors of the vectors without bound
// (Watkins). This looks at one combination of the rows of a V - V diag(values).
template <class T>
bool has_small_residuals(const MatrixView<T>& a, double largest, const Complex<RealOf<T>>* values,
                         const Complex<RealOf<T>>* vectors, Complex<double>* sums) {
  using C = Complex<double>;
  const i64 n = a.rows;
  const double unit = unit_scale(max(largest, 0x1p-1000));
  const auto weight = [](i64 i) { return 1 + i * 0.618 - floor(i * 0.618); };
  InterruptPoller poller;
  double squares = 0;
  memset(sums, 0, n * sizeof(C));
  for (i64 i = 0; i < n; ++i, poller.after(4 * n)) {
    C mixed = {};
    for (i64 k = 0; k < n; ++k) {
      const C x = scaled_by(rounded<C>(a.get(k, i)), unit);
      mixed = mixed + scaled_by(x, weight(k)), squares += squared_size(x);
    }
    for (i64 j = 0; j < n; ++j) {
      const C shift = scaled_by(scaled_by(rounded<C>(values[j]), unit), weight(i));
      sums[j] = sums[j] + (mixed - shift) * rounded<C>(vectors[i * n + j]);
    }
  }
  for (i64 j = 0; j < n; ++j)
    if (part_sum(sums[j]) > 64 * kEpsilon<RealOf<T>> * sqrt(n * squares)) return false;
  return true;
}

// A = Q H Q^H, in one pass a step as in condense.h. The reflectors end below the subdiagonal.
template <class T> struct Hessenberg : Sweeps<T> {
  using S = Sweeps<T>;
  using typename S::V;
  using S::kBand, S::step, S::columns, S::row, S::read, S::sums;

  // A -= x v^H + v y is pending, and `next` is the following reflector. Both are held conjugated.
  T *tau, *v, *x, *y, *next, *column;

  Hessenberg(Arena& arena, i64 n) : S(arena, n, n) {
    for (T** line : (T**[]){&tau, &v, &x, &y, &next, &column})
      *line = take<T>(arena, S::padded(n + kBand));
  }

  // Updates some rows from column k on. Then x takes A next, and `sum` its share of next^H A.
  TX_FN void sweep_band(i64 top, i64 k, T* sum) const {
    const T *const v = this->v, *const y = this->y, *const next = this->next;
    T of_v[kBand], of_y[kBand], of_row[kBand], *line[kBand];
    typename S::Dot products[kBand];
    TX_UNROLL for (int r = 0; r < kBand; ++r) {
      of_v[r] = -x[top + r], of_y[r] = -conjugate_of(v[top + r]);
      of_row[r] = next[top + r], line[r] = row(top + r);
    }
    for (i64 j = S::round_down(k), end = columns; j < end; j += step) {
      const V v_j = read(v + j), y_j = read(y + j), next_j = read(next + j);
      typename S::Combination total = {read(sum + j)};
      TX_UNROLL for (int r = 0; r < kBand; ++r) {
        const V a = add_multiple(add_multiple(read(line[r] + j), of_v[r], v_j), of_y[r], y_j);
        store(line[r] + j, a);
        products[r].add(a, next_j), total.add(of_row[r], a);
      }
      store(sum + j, total.total());
    }
    TX_UNROLL for (int r = 0; r < kBand; ++r) {
      x[top + r] = tau[k] * products[r].total(), column[top + r] = line[r][k + 1];
      if (top + r > k + 1) line[r][k] = conjugate_of(of_row[r]);
    }
  }

  [[gnu::noinline]] void sweep_part(i64 k, i64 part, i64 count, T* sum) const {
    const i64 bands = ceil_divide(columns, kBand), shift = __builtin_ctzll(count);
    const i64 first = bands * part >> shift, last = (bands * (part + 1) >> shift) - 1;
    for (i64 i = first; i <= last; ++i)
      sweep_band((k % 2 ? i : first + last - i) * kBand, k, sum);
  }

  void reduce(const Phases& phases) {
    const i64 n = columns;
    for (T* line : (T*[]){v, x, y, next, column}) S::clear(line, 0, n + kBand);
    bool pending = false;
    for (i64 k = 0; k < n; ++k) {
      const i64 head = k + 1, start = S::round_down(k);
      S::clear(next, k, head);
      for (i64 i = head; !pending && i < n; ++i) next[i] = row(i)[k];
      for (i64 j = S::round_down(head); pending && j < n; j += step)
        store(next + j, add_multiple(add_multiple(read(column + j), -v[k], read(x + j)), -y[k],
                                     S::conjugates(read(v + j))));
      const auto reflection = head < n ? S::reflect(next, head, n) : typename S::Reflection{};
      tau[k] = reflection.tau;
      for (i64 j = start; j < n; j += step)
        store(next + j, reflection.acts() ? S::conjugates(read(next + j)) : V{});
      if (pending || reflection.acts()) {
        S::sweep(phases, n * (n - k), k,
                 [&](i64 part, i64 count, T* sum) { sweep_part(k, part, count, sum); });
        if (head < n) row(head)[k] = from_real<T>(reflection.beta);
        typename S::Dot form;
        for (i64 j = start; j < n; j += step) form.add(read(x + j), S::conjugates(read(next + j)));
        const T along = -form.total();
        for (i64 j = start; j < n; j += step) {
          const V sum = add_multiple(read(sums + j), along, read(next + j));
          store(y + j, S::without_first(S::times(conjugate_of(tau[k]), sum), head - j));
          store(v + j, read(next + j));
        }
      }
      pending = reflection.acts();
    }
  }
};

}  // namespace

TX_END
