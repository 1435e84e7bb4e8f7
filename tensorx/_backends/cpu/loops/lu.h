// The LU factorisation with partial pivoting. A panel's rows are swapped only until it is finished,
// so its part of L is applied after its own swaps and before those of later panels.
#pragma once

#include "panels.h"
#include "triangular.h"

TX_BEGIN

// Holds the factors of a matrix with no more columns than rows.
template <class T> class Lu {
 public:
  using M = MatrixView<T>;

  Lu(i64 rows, i64 columns, Arena& arena)
      : panels_(rows, columns, arena, arena), pipeline_(panels_.count, arena),
        swaps_(reinterpret_cast<i64*>(arena.take(columns * sizeof(i64)))) {}

  double nanoseconds() const {
    const double m = panels_.rows, n = panels_.columns;
    return 40 * n + product_nanoseconds<T>(n * (n + 96) * (m / 2 - n / 6));
  }

  // Factorises a times `scale`.
  void factor(const Phases& phases, const M& a, RealOf<T> scale = 1) {
    // The first panel is read where it lies, unless the threads can share its transposition.
    const bool shares_copy = panels_.lies_by_columns() && scale == 1;
    if (shares_copy) copy_matrix(phases, panels_[0], a);
    const auto begin = [&](i64 j) {
      if (j > 0 || scale != 1) panels_.fill(j, a, scale);
    };
    const auto finish = [&](i64 j, char* room) {
      const bool filled = j > 0 || scale != 1 || shares_copy;
      const M source = filled ? panels_.lower(j) : a.column_range(0, panels_.width_of(0));
      const M part = panels_.by_columns(source, room);
      factor_columns(part, 0, part.columns, swaps_ + j * width);
      for (i64 i = 0; i < part.columns; ++i) swaps_[j * width + i] += j * width;
      copy_matrix(panels_.lower(j), part);
    };
    pipeline_.run(phases, nanoseconds(), panels_.spare_bytes(), begin,
                  [&](i64 j, i64 k) { swap(k, panels_[j]), eliminate(k, panels_[j]); }, finish);
  }

  T pivot(i64 i) const { return panels_[i / width](i, i % width); }
  i64 swapped_with(i64 i) const { return swaps_[i]; }

  // b = L^-1 P b.
  void forward(const M& b, const Phases* phases = nullptr) const {
    for (i64 k = 0; k < panels_.count; ++k) swap(k, b), eliminate(k, b, phases);
  }

  // The same for the b with P b = the identity's panel at column `left`. Its zeros cost nothing.
  void forward_identity(const M& b, i64 left) const {
    const i64 first = left / width;
    clear_matrix(b);
    for (i64 i = 0; i < b.columns; ++i) b(left + i, i) = T{1};
    eliminate(first, b);
    for (i64 k = first + 1; k < panels_.count; ++k) swap(k, b), eliminate(k, b);
  }

  // b = U^-1 b.
  void backward(const M& b, const Phases* phases = nullptr) const {
    for (i64 k = panels_.count - 1; k >= 0; --k) {
      const i64 top = k * width;
      const M known = b.row_range(top, panels_.width_of(k));
      substitute(Triangle<T>{panels_.lower(k).row_range(0, known.rows), true}, known);
      subtract_product(phases, b.row_range(0, top), panels_[k].row_range(0, top), known);
    }
  }

  // Writes L and U as LAPACK has them, after which nothing can be solved here.
  void move_to(const Phases& phases, const M& to) {
    if (panels_.count == 1) return copy_matrix(phases, to, panels_[0]);
    const double nanoseconds = 0.05 * to.size * panels_.rows * panels_.columns;
    phases.run(panels_.count, nanoseconds, [&](i64 begin, i64 end, char*) {
      for (i64 j = begin; j < end; ++j) {
        for (i64 k = j + 1; k < panels_.count; ++k) swap(k, panels_[j]);
        copy_matrix(to.column_range(j * width, panels_.width_of(j)), panels_[j]);
      }
    });
  }

 private:
  using V = Vec<RealOf<T>>;
  static constexpr i64 size = sizeof(T), width = kPanelWidth<T>, lanes = kVectorBytes / size;
  static constexpr i64 kLeaf = 8, parts = kLanes<V> / lanes;

  void swap(i64 k, M b) const {
    const i64 end = k * width + panels_.width_of(k);
    for (i64 i = k * width; i < end; ++i) swap_rows(b, i, swaps_[i]);
  }

  void eliminate(i64 k, const M& b, const Phases* phases = nullptr) const {
    const M l = panels_.lower(k), known = b.row_range(k * width, l.columns);
    substitute(Triangle<T>{l.row_range(0, l.columns), false, true}, known);
    subtract_product(phases, b.from(k * width + l.columns, 0), l.from(l.columns, 0), known);
  }

  // As LAPACK's, |re| + |im|. The bits are in the same order, with NaN as the largest.
  static TX_FN Bits<V> magnitudes(V x) {
    x = abs(x);
    if constexpr (parts == 2) x = abs(x + shuffle<kLanes<V>>(x, x, [](int i) { return i ^ 1; }));
    return to_bits(x);
  }

  struct Larger {
    template <class W> static TX_FN W apply(W a, W b) { return max(a, b); }
  };

  // Which lanes of the vector that holds row i lie at or after it.
  static TX_FN Mask<V> lanes_from(i64 i) { return !first_lanes<V>(i % lanes * parts); }

  // The first row from j on that has the largest of these magnitudes.
  static TX_FN i64 find_pivot(const M& a, i64 j, Bits<V> largest) {
    const Bits<V> wanted = splat<Bits<V>>(fold_lanes<Larger, 1>(&largest));
    Mask<V> among = lanes_from(j);
    for (i64 i = j & -lanes; i < a.rows; i += lanes, among = lanes_from(0))
      if (const u64 found = lane_bits(among & (magnitudes(load<V>(a.at(i, j))) == wanted))) {
        i += __builtin_ctzll(found) / parts;
        return i < a.rows ? i : j;  // an infinity turns the padding into NaN
      }
    return j;
  }

  // Each column takes one pass, which also finds the magnitudes in the next.
  [[gnu::noinline]] static void factor_leaf(const M a, i64 first, i64 end, i64* swaps) {
    const V head = select(lanes_from(first), load<V>(a.at(first & -lanes, first)), V{});
    Bits<V> largest = magnitudes(head);
    for (i64 i = (first & -lanes) + lanes; i < a.rows; i += lanes)
      largest = max(largest, magnitudes(load<V>(a.at(i, first))));
    for (i64 j = first; j < end; ++j) {
      swap_rows(a, j, swaps[j] = find_pivot(a, j, largest));
      if (j + 1 == a.rows) return;
      const Divisor<T> divide(a(j, j) == T{} ? T{1} : a(j, j));
      const i64 later = end - j - 1;
      T factors[kLeaf] = {};
      for (i64 k = 0; k < later; ++k) factors[k] = a(j, j + 1 + k);
      largest = Bits<V>{};
      const auto step = [&](char* at, auto keep) TX_LAMBDA {
        const V x = load<V>(at), multipliers = divide(x);
        store(at, keep(multipliers, x));
        TX_UNROLL for (int k = 0; k < kLeaf - 1; ++k) {
          if (k >= later) break;
          const V old = load<V>(at += a.column), y = add_multiple(old, factors[k], -multipliers);
          store(at, keep(y, old));
          if (k == 0) largest = max(largest, magnitudes(keep(y, V{})));
        }
      };
      const Mask<V> below = lanes_from(j + 1);
      i64 i = (j + 1) & -lanes;
      step(a.at(i, j), [&](V x, V old) TX_LAMBDA { return select(below, x, old); });
      while ((i += lanes) < a.rows) step(a.at(i, j), [](V x, V) TX_LAMBDA { return x; });
      if (a.rows > kPollWork / 16) poll_interrupts();
    }
  }

  // Factorises `count` columns of a panel that lies by columns, from `first` on.
  static void factor_columns(const M& a, i64 first, i64 count, i64* swaps) {
    if (count <= kLeaf) return factor_leaf(a, first, first + count, swaps);
    const i64 half = ceil_divide(count, 2 * kLeaf) * kLeaf, middle = first + half;
    const M u = a.block(first, middle, half, count - half);
    factor_columns(a, first, half, swaps);
    substitute(Triangle<T>{a, false, true}.part(first, half), u);
    multiply(a.block(middle, middle, a.rows - middle, u.columns), Update::kSubtract,
             a.block(middle, first, a.rows - middle, half), u);
    factor_columns(a, middle, u.columns, swaps);
  }

  Panels<T> panels_;
  Pipeline pipeline_;
  i64* swaps_;  // step i swapped rows i and swaps_[i]
};

TX_END
