// Division by a pivot, and substitution with a triangular matrix.
#pragma once

#include "blocks.h"

TX_BEGIN

// Divides elements or vectors of them. A reciprocal could overflow, and would not give x / x = 1.
template <class T> struct Divisor {
  T value;

  Divisor() = default;
  TX_FN explicit Divisor(T x) : value(x) {}
  template <class V> TX_FN V operator()(V x) const { return x / value; }
};

// The factor is the conjugate times a power of two, which keeps the products within range.
template <class R> struct Divisor<Complex<R>> {
  Complex<R> factor;
  R norm;

  Divisor() = default;
  TX_FN explicit Divisor(Complex<R> z) {
    if (const R size = larger_part(z); is_moderate(size)) {
      const auto exponent = (to_bits(size) >> kMantissaBits<R>) - kExponentBias<R>;
      const R scale = bit_cast<R>((kExponentBias<R> - 2 * exponent - 3) << kMantissaBits<R>);
      factor = scaled_by(conjugate_of(z), scale), norm = (z * factor).re;
    } else {
      *this = of_extreme(z);
    }
  }
  static TX_COLD Divisor of_extreme(Complex<R> z) {
    Divisor divisor;
    divisor.factor = {1, 0}, divisor.norm = part_sum(z);
    if (!isfinite(z) || is_zero(z)) return divisor;
    const int shift = -3 * __builtin_ilogb(larger_part(z)) / 2;
    divisor.factor = {R(__builtin_ldexp(z.re, shift)), R(__builtin_ldexp(-z.im, shift))};
    divisor.norm = (z * divisor.factor).re;
    return divisor;
  }
  TX_FN Complex<R> operator()(Complex<R> x) const {
    x = x * factor;
    return {x.re / norm, x.im / norm};
  }
  template <Vector V> TX_FN V operator()(V x) const {
    return (x * factor.re + turned(x) * factor.im) / norm;
  }
};

// A square matrix of which only one triangle is read.
template <class T> struct Triangle {
  MatrixView<T> matrix;
  bool upper, unit_diagonal = false;

  TX_FN Triangle adjoint() const { return {matrix.adjoint(), !upper, unit_diagonal}; }
  TX_FN Triangle part(i64 first, i64 count) const {
    return {matrix.block(first, first, count, count), upper, unit_diagonal};
  }
};

// c -= a b, as a phase if there are `phases` and it is long enough to share.
template <class T>
TX_FN void subtract_product(const Phases* phases, const MatrixView<T>& c, const MatrixView<T>& a,
                            const MatrixView<T>& b) {
  if (phases && product_nanoseconds<T>(c.rows * (c.columns + 8.0) * a.columns) > 20'000)
    multiply(*phases, c, Update::kSubtract, a, b);
  else multiply(c, Update::kSubtract, a, b);
}

// Replaces b by the x with a x = b. With `phases`, the threads share its large products.
template <class T>
void substitute(const Triangle<T>& a, const MatrixView<T>& b, const Phases* phases = nullptr);

TX_END
