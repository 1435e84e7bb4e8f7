// Blocks of matrices and their products, from which the factorisations are built.
// T is float, double, or a Complex of either.
#pragma once

#include "fold.h"
#include "phases.h"
#include "poll.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/math/complex_arithmetic.h"

#define TX_EACH_MATRIX_TYPE(F) F(float) F(double) F(Complex<float>) F(Complex<double>)

TX_BEGIN

template <class T> TX_FN auto real_part(T x) {
  if constexpr (ComplexValued<T>) return x.re;
  else return x;
}

template <class T> TX_FN T conjugate_of(T x) {
  if constexpr (ComplexValued<T>) return {x.re, -x.im};
  else return x;
}

template <class T> using RealOf = decltype(real_part(T{}));

// Multiplies each complex number of a vector, whose parts alternate, by i.
template <Vector V> TX_FN V turned(V x) {
  return shuffle<kLanes<V>>(-x, x, [](int i) { return i % 2 ? kLanes<V> + i - 1 : i + 1; });
}

template <Vector V> TX_FN V conjugated_lanes(V x) {
  return shuffle<kLanes<V>>(x, -x, [](int i) { return i % 2 ? kLanes<V> + i : i; });
}

// total + factor * x, where the lanes of x hold elements of type T.
template <class T, Vector V> TX_FN V add_multiple(V total, T factor, V x) {
  total = mul_add(splat<V>(real_part(factor)), x, total);
  if constexpr (ComplexValued<T>) total = mul_add(splat<V>(factor.im), turned(x), total);
  return total;
}

template <class T> TX_FN T add_multiple(T total, T factor, T x) {
  if constexpr (ComplexValued<T>)
    return {mul_add(factor.im, -x.im, mul_add(factor.re, x.re, total.re)),
            mul_add(factor.im, x.re, mul_add(factor.re, x.im, total.im))};
  else return mul_add(factor, x, total);
}

// The columns of a panel, which is as wide as the widest register tile.
inline constexpr i64 kPanelBytes = 256;
template <class T> inline constexpr i64 kPanelWidth = kPanelBytes / sizeof(T);

// An odd number of cache lines, so that rows so far apart do not evict each other.
TX_FN i64 padded_row(i64 bytes) { return whole_lines(bytes) | 64; }

// About how long one thread takes for so many multiply-adds in products.
template <class T> TX_FN double product_nanoseconds(double count) {
  return count * sizeof(T) * (ComplexValued<T> ? 0.008 : 0.004);
}

template <class T> struct MatrixView {
  static constexpr i64 size = sizeof(T);
  char* data;
  i64 rows, columns;
  i64 row, column = size;   // strides in bytes
  bool conjugated = false;  // only for a view that is read

  TX_FN char* at(i64 i, i64 j) const { return data + i * row + j * column; }
  TX_FN T& operator()(i64 i, i64 j) const { return *reinterpret_cast<T*>(at(i, j)); }
  // Unlike the above, this heeds `conjugated` and needs no alignment.
  TX_FN T get(i64 i, i64 j) const {
    const T x = load<T>(at(i, j));
    return conjugated ? conjugate_of(x) : x;
  }
  TX_FN MatrixView block(i64 top, i64 left, i64 height, i64 width) const {
    return {at(top, left), height, width, row, column, conjugated};
  }
  TX_FN MatrixView row_range(i64 top, i64 height) const { return block(top, 0, height, columns); }
  TX_FN MatrixView column_range(i64 left, i64 width) const { return block(0, left, rows, width); }
  // All that lies below and to the right of an element, which is included.
  TX_FN MatrixView from(i64 top, i64 left) const {
    return block(top, left, rows - top, columns - left);
  }
  TX_FN MatrixView transposed() const { return {data, columns, rows, column, row, conjugated}; }
  TX_FN MatrixView conjugate() const {
    return {data, rows, columns, row, column, ComplexValued<T> && !conjugated};
  }
  TX_FN MatrixView adjoint() const { return transposed().conjugate(); }
  TX_FN Tile tile() const { return {data, row, column}; }
};

template <class T> TX_FN void swap_rows(const MatrixView<T>& a, i64 i, i64 j) {
  using V = Vec<RealOf<T>>;
  if (i == j) return;
  char *first = a.at(i, 0), *second = a.at(j, 0);
  const i64 column = a.column;
  i64 left = a.columns * a.size;
  if (column == a.size)
    for (; left >= kVectorBytes; left -= sizeof(V), first += sizeof(V), second += sizeof(V)) {
      const V x = load<V>(first);
      store(first, load<V>(second)), store(second, x);
    }
  for (; left > 0; left -= a.size, first += column, second += column) {
    const T x = load<T>(first);
    store(first, load<T>(second)), store(second, x);
  }
}

enum class Update { kAssign, kAdd, kSubtract };

// In all of these the view that is written has adjacent rows or adjacent columns, and overlaps no
// other. The views that are read have any strides, and sizes may be 0. All poll for interrupts.

// c = a b, c += a b or c -= a b, on this thread.
template <class T>
void multiply(const MatrixView<T>& c, Update, const MatrixView<T>& a, const MatrixView<T>& b);

// The same as one phase, whose tasks are blocks of c.
template <class T>
void multiply(const Phases&, const MatrixView<T>& c, Update, const MatrixView<T>& a,
              const MatrixView<T>& b);

// Does nothing if the two are the same view.
template <class T> void copy_matrix(const MatrixView<T>& to, const MatrixView<T>& from);
template <class T> void clear_matrix(const MatrixView<T>& to);

TX_END
