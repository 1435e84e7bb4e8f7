// The Cholesky factorisation. Panel j holds the adjoint of the j-th band of rows of L, so that its
// substitutions and products run along whole vectors.
#pragma once

#include "panels.h"
#include "triangular.h"

TX_BEGIN

template <class T> class Cholesky {
 public:
  using M = MatrixView<T>;

  Cholesky(i64 n, Arena& arena)
      : n_(n), pipeline_(ceil_divide(n, width), arena),
        data_(arena.take(offset(n / width) + n * kPanelBytes)) {}

  // Writes all of l from the lower triangle of a. Gives false at a pivot that is 0 or less.
  bool factor(const Phases& phases, const M& a, const M& l) {
    bool definite = true;
    const auto band = [&](const M& x, i64 j, i64 k) {
      return x.block(j * width, k * width, width_of(j), width_of(k));
    };
    const auto begin = [&](i64 j) { copy_matrix(square(j, j), band(a, j, j).adjoint()); };
    const auto update = [&](i64 j, i64 k) {
      const M x = square(j, k), diagonal = square(j, j);
      copy_matrix(x, band(a, j, k).adjoint());
      multiply(x, Update::kSubtract, l.block(k * width, 0, width, k * width),
               panel(j).row_range(0, k * width));
      substitute(Triangle<T>{band(l, k, k), false}, x);
      copy_matrix(band(l, j, k), x.adjoint());
      for (i64 top = 0; top < x.columns; top += width / 4) {
        const i64 rows = min(width / 4, x.columns - top);
        multiply(diagonal.block(top, top, rows, x.columns - top), Update::kSubtract,
                 x.column_range(top, rows).adjoint(), x.from(0, top));
      }
      clear_matrix(band(l, k, j));
    };
    const auto finish = [&](i64 j, char*) {
      const M to = band(l, j, j);
      if (!factor_upper(square(j, j))) definite = false;
      copy_matrix(to, square(j, j).adjoint());
      for (i64 i = 0; i < to.rows; ++i) memset(to.at(i, i + 1), 0, (to.rows - i - 1) * to.size);
      if constexpr (ComplexValued<T>)
        for (i64 i = 0; i < to.rows; ++i) to(i, i).im = 0;
    };
    pipeline_.run(phases, nanoseconds(), 0, begin, update, finish);
    return definite;
  }

  double nanoseconds() const {
    return 20 * n_ + product_nanoseconds<T>((n_ / 6.0 + 24) * n_ * n_);
  }

 private:
  static constexpr i64 width = kPanelWidth<T>, kLeaf = 8;

  static i64 offset(i64 j) { return j * (j + 1) / 2 * width * kPanelBytes; }
  i64 width_of(i64 j) const { return min(width, n_ - j * width); }
  M panel(i64 j) const {
    return {data_ + offset(j), j * width + width_of(j), width_of(j), kPanelBytes};
  }
  M square(i64 j, i64 k) const { return panel(j).row_range(k * width, width_of(k)); }

  // d = U^H U in place. What lies below the diagonal changes, but reaches nothing above it.
  static bool factor_upper(const M& d) {
    bool definite = true;
    for (i64 top = 0; top < d.rows; top += kLeaf) {
      const i64 n = min(kLeaf, d.rows - top);
      const M rows = d.block(top, top, n, d.columns - top), leaf = rows.column_range(0, n);
      multiply(rows, Update::kSubtract, d.block(0, top, top, n).adjoint(),
               d.block(0, top, top, rows.columns));
      definite &= factor_leaf(leaf);
      if (rows.columns > n) substitute(Triangle<T>{leaf, true}.adjoint(), rows.from(0, n));
    }
    return definite;
  }

  static bool factor_leaf(const M& d) {
    bool definite = true;
    T u[kLeaf][kLeaf];
    RealOf<T> roots[kLeaf];
    TX_UNROLL for (int j = 0; j < kLeaf; ++j) {
      if (j >= d.rows) break;
      TX_UNROLL for (int i = 0; i <= j; ++i) {
        T& at = reinterpret_cast<T*>(d.data)[i * width + j];
        T x = at;
        TX_UNROLL for (int k = 0; k < i; ++k) x = add_multiple(x, conjugate_of(u[k][i]), -u[k][j]);
        if (i == j) definite &= !(real_part(x) <= 0), x = T{roots[j] = sqrt(real_part(x))};
        else if constexpr (ComplexValued<T>) x = {x.re / roots[i], x.im / roots[i]};
        else x /= roots[i];
        at = u[i][j] = x;
      }
    }
    return definite;
  }

  i64 n_;
  Pipeline pipeline_;
  char* data_;
};

TX_END
