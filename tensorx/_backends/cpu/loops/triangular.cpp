// Substitution by halves, so that nearly all of it is products. No block is inverted.
#include "triangular.h"

TX_BEGIN

namespace {

constexpr int kLeaf = 8;

// Keeps up to kLeaf rows of b in registers, a vector or an element of each at a time.
template <class T, bool unit>
[[gnu::noinline]] void substitute_leaf(const Triangle<T>& a, MatrixView<T> b) {
  using V = Vec<RealOf<T>>;
  const i64 n = b.rows;
  MatrixView<T> lower = a.matrix;
  if (a.upper) {
    lower.data = lower.at(n - 1, n - 1), lower.row = -lower.row, lower.column = -lower.column;
    b.data = b.at(n - 1, 0), b.row = -b.row;
  }
  T factors[kLeaf][kLeaf];
  Divisor<T> diagonal[kLeaf];
  TX_UNROLL for (int i = 1; i < kLeaf; ++i)
    if (i < n)
      TX_UNROLL for (int j = 0; j < i; ++j) factors[i][j] = lower.get(i, j);
  for (i64 i = 0; !unit && i < n; ++i) diagonal[i] = Divisor<T>(lower.get(i, i));
  const auto solve = [&](char* top, auto read, auto write) TX_LAMBDA {
    // All loads come first: one that overlaps a partial store would wait for it.
    decltype(read(top)) x[kLeaf];
    TX_UNROLL for (int i = 0; i < kLeaf; ++i) x[i] = read(top + min<i64>(i, n - 1) * b.row);
    TX_UNROLL for (int i = 0; i < kLeaf; ++i) {
      if (i >= n) break;
      TX_UNROLL for (int j = 0; j < i; ++j) x[i] = add_multiple(x[i], factors[i][j], -x[j]);
      if constexpr (!unit) x[i] = diagonal[i](x[i]);
      write(top + i * b.row, x[i]);
    }
  };
  if (b.column != b.size || b.columns == 1) {
    for (i64 j = 0; j < b.columns; ++j)
      solve(b.at(0, j), [](char* at) TX_LAMBDA { return load<T>(at); },
            [](char* at, T x) TX_LAMBDA { store(at, x); });
    return;
  }
  for (i64 left = b.columns * b.size; left > 0; left -= kVectorBytes, b.data += kVectorBytes) {
    const i64 part = min<i64>(left, kVectorBytes);
    solve(b.data, [=](char* at) TX_LAMBDA { return load_part<V>(at, part); },
          [=](char* at, V x) TX_LAMBDA { store_part(at, x, part); });
  }
}

}  // namespace

template <class T>
void substitute(const Triangle<T>& a, const MatrixView<T>& b, const Phases* phases) {
  const i64 n = b.rows;
  if (n == 0) return;
  if (n <= kLeaf)
    return a.unit_diagonal ? substitute_leaf<T, true>(a, b) : substitute_leaf<T, false>(a, b);
  const i64 half = ceil_divide(n, 2 * kLeaf) * kLeaf;
  const i64 first = a.upper ? half : 0, count = a.upper ? n - half : half;
  const i64 second = a.upper ? 0 : half;
  const MatrixView<T> known = b.row_range(first, count), rest = b.row_range(second, n - count);
  substitute(a.part(first, count), known, phases);
  subtract_product(phases, rest, a.matrix.block(second, first, n - count, count), known);
  substitute(a.part(second, n - count), rest, phases);
}

#define TX_INSTANTIATE(T) \
  template void substitute(const Triangle<T>&, const MatrixView<T>&, const Phases*);
TX_EACH_MATRIX_TYPE(TX_INSTANTIATE)

TX_END
