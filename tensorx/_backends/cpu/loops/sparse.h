// What the kernels of sparse matrices share: their numbers, accurate sums, and finding rows.
#pragma once

#include "memory.h"
#include "poll.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/dtypes.h"
#include "../../scalar/fused/sparse_params.h"

TX_BEGIN

const FusedKernel* find_sparse_product(const char* name, int dtype);
const FusedKernel* find_sparse_sum(const char* name, int dtype);
const FusedKernel* find_sparse_terms(const char* name, int dtype);

namespace sparse {

// An element is one real number, or two adjacent ones. Integers are unsigned, so that they wrap.
template <class T> struct Parts { using Real = T; };
template <class T> struct Parts<Complex<T>> { using Real = T; };
template <class T> using Real = typename Parts<T>::Real;
template <class T> inline constexpr int kParts = sizeof(T) / sizeof(Real<T>);

// Finds K<T>::kernel for the dtypes that are computed in.
template <template <class> class K> const FusedKernel* find_typed(const char* name, int dtype) {
  static constexpr auto as = [](FusedKernel found, int code) { return found.dtype = code, found; };
  static constexpr FusedKernel kernels[] = {
      as(K<float>::kernel, kCode<float>),
      as(K<double>::kernel, kCode<double>),
      as(K<Complex<float>>::kernel, kCode<Complex<float>>),
      as(K<Complex<double>>::kernel, kCode<Complex<double>>),
      as(K<u32>::kernel, kCode<i32>),
      as(K<u64>::kernel, kCode<i64>)};
  return find_kernel(kernels, name, dtype);
}

template <class T> TX_FN T* items(const FusedOperand& operand) {
  return reinterpret_cast<T*>(operand.data);
}

// The first of 0 ... count - 1 that passes a test which all later ones pass too, or else `count`.
template <class F> TX_FN i64 first_where(i64 count, F passes) {
  i64 low = 0;
  for (i64 high = count; low < high;) {
    const i64 middle = low + (high - low) / 2;
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

// Work is cut along a path that takes a step for each entry and for each row, so that neither long
// rows nor empty ones unbalance it. This is the first row that begins at or after a step.
TX_FN i64 row_from_step(const i64* starts, i64 height, i64 step) {
  if (step == 0) return 0;
  if (step >= starts[height] + height) return height;
  return first_where(height, [&](i64 row) { return starts[row] + row >= step; });
}

// Writes how many rows after `starts[0]` each of some entries lies, and up to 15 more numbers.
template <class T> TX_FN void number_rows(T* out, const i64* starts, i64 begin, i64 end) {
  using V = Vec<T, kVectorBytes / sizeof(T) < 16 ? kVectorBytes / sizeof(T) : 16>;
  for (i64 row = 0, at = begin; at < end; at = starts[++row]) {
    const i64 stop = min(starts[row + 1], end);
    do {
      TX_UNROLL for (int i = 0; i < 16; i += kLanes<V>)
        store(out + (at - begin) + i, splat<V>(row));
    } while ((at += 16) < stop);
  }
}

// A sum that keeps its rounding errors apart (Knuth's two-sum), of numbers or of vectors.
template <class V> struct Sum {
  V high{}, low{};

  TX_FN void add(V x) {
    const V total = high + x, taken = total - high;
    if constexpr (Floating<V>) low += (high - (total - taken)) + (x - taken);
    high = total;
  }

  // Beside an infinity the error is NaN.
  TX_FN V value() const { return high + (low - low == V{} ? low : V{}); }
};

template <> struct Sum<float> {
  double total = 0;

  TX_FN void add(float x) { total += x; }
  TX_FN float value() const { return total; }
};

template <class R> struct Sum<Complex<R>> {
  Sum<R> re, im;

  TX_FN void add(Complex<R> z) { re.add(z.re), im.add(z.im); }
  TX_FN Complex<R> value() const { return {re.value(), im.value()}; }
};

// So many terms are added plainly, before their total joins a Sum.
inline constexpr i64 kPlainTerms = 32;

}  // namespace sparse

TX_END
