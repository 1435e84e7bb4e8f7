// Arithmetic on small matrices whose items are vectors, so that each lane holds one matrix.
//
// Z is a vector of real numbers, or a Complex of two. N is the order of a square matrix whose loops
// are unrolled, or 0 for any shape. A branch on any(...) only skips work, so a matrix's result
// never depends on its neighbours.
#pragma once

#include "memory.h"
// After the vector overloads:
#include "../../scalar/complex.h"
#include "../../scalar/fused/matrix_params.h"
#include "../../scalar/math/common.h"

TX_BEGIN
namespace in_lanes {

template <Vector V> TX_FN V real(V x) { return x; }
template <class V> TX_FN V real(Complex<V> z) { return z.re; }
template <Vector V> TX_FN V imag(V) { return V{}; }
template <class V> TX_FN V imag(Complex<V> z) { return z.im; }
template <Vector V> TX_FN V conj(V x) { return x; }
template <class V> TX_FN Complex<V> conj(Complex<V> z) { return {z.re, -z.im}; }

template <class Z> using Real = decltype(real(Z{}));
template <class Z> inline constexpr int kParts = sizeof(Z) / sizeof(Real<Z>);

template <class Z> TX_FN Z from_real(Real<Z> x) {
  if constexpr (ComplexValued<Z>) return {x, Real<Z>{}};
  else return x;
}

template <class Z, class F> TX_FN Z per_part(Z z, F f) {
  if constexpr (ComplexValued<Z>) return {f(z.re), f(z.im)};
  else return f(z);
}

template <class Z> TX_FN Z scaled(Z z, Real<Z> factor) {
  return per_part(z, [&](Real<Z> x) TX_LAMBDA { return x * factor; });
}

// c + a b
template <Vector V> TX_FN V add_product(V c, V a, V b) { return mul_add(a, b, c); }
template <class V> TX_FN Complex<V> add_product(Complex<V> c, V a, Complex<V> b) {
  return {mul_add(a, b.re, c.re), mul_add(a, b.im, c.im)};
}
template <class V> TX_FN Complex<V> add_product(Complex<V> c, Complex<V> a, Complex<V> b) {
  return add_product(add_product(c, a.re, b), a.im, Complex<V>{-b.im, b.re});
}

template <class Z> TX_FN Real<Z> add_square(Real<Z> sum, Z z) {
  if constexpr (ComplexValued<Z>) sum = mul_add(z.im, z.im, sum);
  return mul_add(real(z), real(z), sum);
}

// Of two magnitudes. NaN is the largest.
template <class V> TX_FN V larger(V a, V b) { return bit_cast<V>(max(to_bits(a), to_bits(b))); }

template <class Z> TX_FN Real<Z> largest_part(Z z) {
  if constexpr (ComplexValued<Z>) return larger(abs(z.re), abs(z.im));
  else return abs(z);
}

// Powers of two: `down` brings a normal magnitude to between 1 and 4, and `up` brings it back.
template <class V> struct UnitScale {
  V up, down;

  TX_FN explicit UnitScale(V magnitude) {
    const V power = bit_cast<V>(to_bits(magnitude) & to_bits(infinity<V>()));
    up = at_most(at_least(power, smallest_normal<V>()), constant<V>(0x1p126, 0x1p1022));
    down = bit_cast<V>(to_bits(constant<V>(0x1p127, 0x1p1023)) - to_bits(up));
  }
};

// The nearest power of two's exponent, or `otherwise` for 0, an infinity or NaN.
template <class V> TX_FN V exponent_of(V magnitude, V otherwise = V{}) {
  const V exponent = select(magnitude > V{}, decompose(magnitude).exponent, otherwise);
  return select(magnitude < infinity<V>(), exponent, otherwise);
}

template <class Z> TX_FN Z shifted(Z z, Real<Z> exponent) {
  return per_part(z, [&](Real<Z> x) TX_LAMBDA { return times_power_of_two(x, exponent); });
}

template <class Z> TX_FN Z shifted_far(Z z, Real<Z> exponent) {
  return per_part(z, [&](Real<Z> x) TX_LAMBDA { return times_any_power_of_two(x, exponent); });
}

// Unlike a product with the reciprocal, this gives exactly 1 for x / x, so that equal rows cancel,
// and it takes a subnormal divisor.
template <class Z> struct Divisor {
  Z by;

  TX_FN explicit Divisor(Z z) : by(z) {}
  TX_FN Z divide(Z z) const { return z / by; }
};

template <class V> struct Divisor<Complex<V>> {
  V down, square;
  Complex<V> conjugate;

  // The scaled divisor is near 1, so that the products overflow about where the quotient does.
  TX_FN explicit Divisor(Complex<V> z)
      : down(UnitScale<V>(largest_part(z)).down * constant<V>(0.5)) {
    conjugate = conj(scaled(z, down));
    square = (conj(conjugate) * conjugate).re;
  }

  TX_FN Complex<V> divide(Complex<V> z) const {
    const Complex<V> product = scaled(z, down) * conjugate;
    return {product.re / square, product.im / square};
  }
};

template <class Z> struct Matrix {
  Z* data;
  i64 row, column = 1;

  TX_FN Z& operator()(i64 i, i64 j) const { return data[i * row + j * column]; }
  TX_FN Matrix transposed() const { return {data, column, row}; }
};

// Indices are compared as floats, which every instruction set does at both widths.
template <class V> TX_FN V index(i64 i) {
  static constexpr Lane<V> kIndices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  static_assert(sizeof kIndices == kSmallMatrix * sizeof(Lane<V>));
  return splat<V>(kIndices[i]);
}

template <class V> TX_FN bool any_within(V first, V last, i64 i) {
  return any_greater(constant<V>(0.5), max(first - index<V>(i), index<V>(i) - last));
}

template <int N, class F> TX_FN void each(i64 begin, i64 end, F f) {
  if constexpr (N == 0) {
    for (i64 i = begin; i < end; ++i) f(i);
  } else {
    TX_UNROLL for (i64 i = 0; i < N; ++i)
      if (begin <= i && i < end) f(i);
  }
}

template <int N, class F> TX_FN void each_down(i64 begin, i64 end, F f) {
  each<N>(0, end - begin, [&](i64 i) TX_LAMBDA { f(end - 1 - i); });
}

// Calls f<width>(first) on runs of a range. Four sums at once share loads, and hide latency.
template <int N, class F> TX_FN void each_run(i64 begin, i64 end, F f) {
  if constexpr (N == 0)
    for (; begin + 4 <= end; begin += 4) f.template operator()<4>(begin);
  each<N>(begin, end, [&](i64 i) TX_LAMBDA { f.template operator()<1>(i); });
}

template <int N> inline constexpr int kRoom = N ? N : kSmallMatrix;

// A group is one vector's worth of matrices, and a block has at most so many.
inline constexpr i64 kMostGroups = 8;

// Calls f<N>(rows, columns). Complex arithmetic hides the cost of its loops, and is not unrolled.
template <class Z, class F> TX_FN void by_shape(i64 rows, i64 columns, F f) {
  if constexpr (!ComplexValued<Z>) {
    if (rows == 2 && columns == 2) return f.template operator()<2>(2, 2);
    if (rows == 3 && columns == 3) return f.template operator()<3>(3, 3);
    if (rows == 4 && columns == 4) return f.template operator()<4>(4, 4);
  }
  f.template operator()<0>(rows, columns);
}

}  // namespace in_lanes
TX_END
