// Householder reductions to a real tridiagonal or bidiagonal matrix.
//
// They are limited by the caches' bandwidth, so each step crosses the rest of the matrix once: it
// applies the last step's reflections while it finds the products that the next ones need.
#pragma once

#include "padded_lines.h"

TX_BEGIN

namespace {

// What the reductions share: a padded matrix, and a sum over its rows that tasks find in parts.
template <class T> struct Sweeps : Lines<T> {
  using L = Lines<T>;
  using typename L::V;
  using L::step;
  // Rows that are taken together. Their factors must fit the registers.
  static constexpr int kWideBand = (kVectorBytes == 32 ? 2 : 4) / L::parts;
  static constexpr int kBand = kWideBand < step ? kWideBand : step;

  i64 rows, columns, stride;
  T *matrix, *sums;

  Sweeps(Arena& arena, i64 rows, i64 columns)
      : rows(rows), columns(columns), stride(L::padded(columns + 1)),
        matrix(take<T>(arena, (rows + kBand) * stride)),
        sums(take<T>(arena, 2 * part_count(rows * columns) * stride)) {}

  TX_FN T* row(i64 i) const { return matrix + i * stride; }
  MatrixView<T> view() const { return view_of(matrix, rows, columns, stride); }

  // Few, because the leader adds up their sums alone.
  static i64 part_count(i64 elements) {
    const i64 bytes = elements * sizeof(T);
    i64 count = bytes < 96 << 10 ? 1 : 2;
    while (count < 64 && bytes > count * count << 19) count *= 2;
    return count;
  }

  // Calls f(part, count, sum) for each part, and leaves the total from column `left` on in `sums`.
  // Each `sum` starts as zeros, and is followed by a spare line.
  template <class F> TX_FN void sweep(const Phases& phases, i64 elements, i64 left, F f) const {
    const i64 count = part_count(elements);
    const auto work = [&](i64 begin, i64 end, char*) {
      for (i64 part = begin; part < end; ++part) {
        L::clear(sums + 2 * part * stride, left, columns);
        f(part, count, sums + 2 * part * stride);
        if (count > 2) poll_interrupts();
      }
    };
    if (count == 1) return work(0, 1, nullptr);
    phases.run(count, 0.014 * sizeof(T) * L::parts * elements, work);
    if (phases.alone && left % 64 == 0) poll_interrupts();
    for (i64 part = 1; part < count; ++part) add_line(sums, sums + 2 * part * stride, left);
  }

  TX_FN void add_line(T* to, const T* from, i64 left) const {
    for (i64 j = L::round_down(left); j < columns; j += step)
      store(to + j, L::read(to + j) + L::read(from + j));
  }

  // Writes a reflector into the row that it has cleared, from column `head` on.
  TX_FN void keep(T* line, const T* v, i64 head) const {
    const i64 start = L::round_down(head);
    const auto before = L::places() < Lane<Bits<V>>(head - start);
    store(line + start, select(before, L::read(line + start), L::read(v + start)));
    for (i64 j = start + step; j < columns; j += step) store(line + j, L::read(v + j));
  }
};

// A = Q T Q^H. The matrix starts as the transpose of A's lower triangle, with zeros before it. Its
// diagonal is halved, to make A the sum of a triangle and its adjoint. Row k ends as reflector k.
template <class T> struct Tridiagonal : Sweeps<T> {
  using S = Sweeps<T>;
  using typename S::R, typename S::V;
  using S::kBand, S::step, S::columns, S::row, S::read, S::sums;

  T *tau, *v, *w, *next;  // A -= v w^H + w v^H is pending, and `next` is the following reflector

  Tridiagonal(Arena& arena, i64 n) : S(arena, n, n) {
    for (T** line : (T**[]){&tau, &v, &w, &next}) *line = take<T>(arena, this->stride);
  }

  // Updates some rows. Their share of A next goes to `sum` by columns and to `dots` by rows.
  TX_FN void sweep_band(i64 top, T* sum, T* dots) const {
    const T *const v = this->v, *const w = this->w, *const next = this->next;
    T of_v[kBand], of_w[kBand], of_row[kBand], *line[kBand];
    typename S::Dot products[kBand];
    TX_UNROLL for (int r = 0; r < kBand; ++r) {
      of_v[r] = -conjugate_of(w[top + r]), of_w[r] = -conjugate_of(v[top + r]);
      of_row[r] = next[top + r], line[r] = row(top + r);
    }
    const auto cross = [&]<bool diagonal>(i64 j) TX_LAMBDA {
      const V v_j = read(v + j), w_j = read(w + j), next_j = read(next + j);
      typename S::Combination column = {read(sum + j)};
      TX_UNROLL for (int r = 0; r < kBand; ++r) {
        V a = read(line[r] + j);
        if constexpr (diagonal) {
          const auto own = Lane<Bits<V>>(top + r - j);
          const V share = select(S::places() == own, splat<V>(0.5), splat<V>(1));
          const V change = add_multiple(S::times(of_v[r], v_j), of_w[r], w_j);
          a = mul_add(S::without_first(share, own), change, a);
        } else {
          a = add_multiple(add_multiple(a, of_v[r], v_j), of_w[r], w_j);
        }
        store(line[r] + j, a);
        products[r].add(a, next_j), column.add(of_row[r], a);
      }
      store(sum + j, column.total());
    };
    const i64 start = S::round_down(top), end = columns;
    cross.template operator()<true>(start);
    for (i64 j = start + step; j < end; j += step) cross.template operator()<false>(j);
    TX_UNROLL for (int r = 0; r < kBand; ++r) dots[top + r] = conjugate_of(products[r].total());
  }

  // Bands are dealt in turn, so each stays in one core's cache. They are crossed in alternate
  // directions, to start on what is still there.
  [[gnu::noinline]] void sweep_part(i64 head, i64 part, i64 count, T* sum) const {
    T* const dots = sum + this->stride;
    S::clear(dots, head, columns);
    const i64 first = head / kBand + ((part - head / kBand) & (count - 1));
    const i64 bands = (ceil_divide(columns, kBand) - first + count - 1) >> __builtin_ctzll(count);
    for (i64 i = 0; i < bands; ++i)
      sweep_band((first + count * (head % 2 ? i : bands - 1 - i)) * kBand, sum, dots);
    S::add_line(sum, dots, head);
  }

  void reduce(const Phases& phases, double* d, double* e) {
    const i64 n = columns;
    for (T* line : (T*[]){v, w, next}) S::clear(line, 0, n);
    for (i64 i = 0; i < n; ++i) row(i)[i] = from_real<T>(real_part(row(i)[i]) / 2);
    bool pending = false;
    for (i64 k = 0;; ++k) {
      const T of_v = -conjugate_of(w[k]), of_w = -conjugate_of(v[k]);
      d[k] = 2 * (real_part(row(k)[k]) + real_part(v[k] * of_v));
      if (k == n - 1) return;
      const i64 head = k + 1, start = S::round_down(head);
      for (i64 j = start; j < n; j += step)
        store(next + j,
              add_multiple(add_multiple(read(row(k) + j), of_v, read(v + j)), of_w, read(w + j)));
      v[k] = w[k] = T{};
      const auto reflection = S::reflect(next, head, n);
      e[k] = reflection.beta, tau[k] = reflection.tau;
      S::keep(row(k), next, head);
      if (!pending && !reflection.acts()) continue;
      S::sweep(phases, (n - head) * (n - head) / 2, head,
               [&](i64 part, i64 count, T* sum) { sweep_part(head, part, count, sum); });
      store(sums + start, S::without_first(read(sums + start), head - start));
      typename S::Dot form;
      for (i64 j = start; j < n; j += step) form.add(read(sums + j), read(next + j));
      const R weight = real_part(tau[k] * conjugate_of(tau[k]));
      const V along = splat<V>(-weight * S::sum(form.re) / 2);
      for (i64 j = start; j < n; j += step) {
        store(w + j, mul_add(along, read(next + j), S::times(reflection.tau, read(sums + j))));
        store(v + j, reflection.acts() ? read(next + j) : V{});
      }
      pending = reflection.acts();
    }
  }
};

// A = Q B P^T, with at least as many rows as columns. The reflectors of Q end below the diagonal,
// and those of P to the right of the next one.
template <class T> struct Bidiagonal : Sweeps<T> {
  using S = Sweeps<T>;
  using typename S::V;
  using S::kBand, S::step, S::rows, S::columns, S::row, S::read, S::sums;

  T *left_tau, *right_tau;
  T *u, *y, *v;  // A -= u y is pending, and v is the reflector that follows from the right

  Bidiagonal(Arena& arena, i64 rows, i64 columns) : S(arena, rows, columns) {
    for (T** line : (T**[]){&left_tau, &right_tau, &y, &v}) *line = take<T>(arena, this->stride);
    u = take<T>(arena, S::padded(rows + kBand));
  }

  // Reflects some rows from both sides. Their new column `head` replaces u, and `sum` takes its
  // product with them: the next reflector is a multiple of that column, but for its first element.
  TX_FN void sweep_band(i64 top, i64 head, T* sum) const {
    const T *const y = this->y, *const v = this->v;
    const i64 start = S::round_down(head), end = columns;
    T of_y[kBand], of_v[kBand], of_row[kBand], *line[kBand];
    typename S::Dot products[kBand];
    TX_UNROLL for (int r = 0; r < kBand; ++r) of_y[r] = -u[top + r], line[r] = row(top + r);
    for (i64 j = start; j < end; j += step) {
      const V y_j = read(y + j), v_j = read(v + j);
      TX_UNROLL for (int r = 0; r < kBand; ++r) {
        const V a = add_multiple(read(line[r] + j), of_y[r], y_j);
        store(line[r] + j, a), products[r].add(a, v_j);
      }
    }
    TX_UNROLL for (int r = 0; r < kBand; ++r) {
      of_v[r] = -conjugate_of(right_tau[head - 1]) * products[r].total();
      u[top + r] = line[r][head] + of_v[r];
      of_row[r] = top + r > head ? conjugate_of(u[top + r]) : T{};
    }
    for (i64 j = start; j < end; j += step) {
      const V v_j = read(v + j);
      typename S::Combination column = {read(sum + j)};
      TX_UNROLL for (int r = 0; r < kBand; ++r) {
        const V a = add_multiple(read(line[r] + j), of_v[r], v_j);
        store(line[r] + j, a), column.add(of_row[r], a);
      }
      store(sum + j, column.total());
    }
    TX_UNROLL for (int r = 0; r < kBand; ++r) line[r][head - 1] = -of_y[r];
  }

  // The last band may reach into the rows of zeros.
  [[gnu::noinline]] void sweep_part(i64 head, i64 part, i64 count, T* sum) const {
    const i64 bands = ceil_divide(rows - head, kBand), shift = __builtin_ctzll(count);
    const i64 first = bands * part >> shift, last = (bands * (part + 1) >> shift) - 1;
    for (i64 i = first; i <= last; ++i)
      sweep_band(head + (head % 2 ? i : first + last - i) * kBand, head, sum);
  }

  // Finds u^H A over the rows after k.
  void multiply_rows(const Phases& phases, i64 k) const {
    const i64 height = rows - k - 1;
    S::sweep(phases, height * (columns - k), k, [&](i64 part, i64 count, T* sum) {
      for (i64 i = k + 1 + height * part / count; i < k + 1 + height * (part + 1) / count; ++i)
        for (i64 j = S::round_down(k); j < columns; j += step)
          store(sum + j, add_multiple(read(sum + j), conjugate_of(u[i]), read(row(i) + j)));
    });
  }

  void reduce(const Phases& phases, double* d, double* e) {
    S::clear(u, 0, rows + kBand);
    bool swept = false;
    for (i64 k = 0;; ++k) {
      for (i64 i = k; !swept && i < rows; ++i) u[i] = row(i)[k];
      const auto left = S::reflect(u, k, rows);
      d[k] = left.beta, left_tau[k] = left.tau;
      if (k == columns - 1) {
        for (i64 i = k + 1; i < rows; ++i) row(i)[k] = u[i];
        return;
      }
      const bool known = swept && !left.tiny;
      if (!known && left.acts()) multiply_rows(phases, k);
      const i64 head = k + 1, start = S::round_down(head);
      const T scale = known ? conjugate_of(left.scale) : from_real<T>(1);
      for (i64 j = start; j < columns; j += step) {
        const V top = read(row(k) + j), product = add_multiple(top, scale, read(sums + j));
        V y_j = left.acts() ? S::times(conjugate_of(left.tau), product) : V{};
        if (j == start) y_j = S::without_first(y_j, head - start);
        store(y + j, y_j), store(v + j, top - y_j);
      }
      const auto right = S::reflect(v, head, columns);
      e[k] = right.beta, right_tau[k] = right.tau;
      S::keep(row(k), v, head);
      if ((swept = left.acts() || right.acts()))
        S::sweep(phases, (rows - head) * (columns - head), head,
                 [&](i64 part, i64 count, T* sum) { sweep_part(head, part, count, sum); });
    }
  }
};

}  // namespace

TX_END
