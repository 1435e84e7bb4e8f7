// Complex numbers, as a pair of scalars or a pair of vectors.
#pragma once

#include "numeric.h"

TX_BEGIN

template <class V> struct Complex {
  using Part = V;
  V re, im;
};

template <class Z> concept ComplexValued = requires(Z z) { z.im; };

template <class V> TX_FN Complex<V> operator-(Complex<V> z) { return {-z.re, -z.im}; }

template <class V> TX_FN Complex<V> operator+(Complex<V> a, Complex<V> b) {
  return {a.re + b.re, a.im + b.im};
}

template <class V> TX_FN Complex<V> operator-(Complex<V> a, Complex<V> b) {
  return {a.re - b.re, a.im - b.im};
}

// Not fused, so that z * conj(z) is real and a * b equals b * a.
template <class V> TX_FN Complex<V> operator*(Complex<V> a, Complex<V> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class V> TX_FN Mask<V> operator==(Complex<V> a, Complex<V> b) {
  return (a.re == b.re) & (a.im == b.im);
}

template <class V> TX_FN Mask<V> operator!=(Complex<V> a, Complex<V> b) {
  return (a.re != b.re) | (a.im != b.im);
}

template <class V> TX_FN Complex<V> select(Mask<V> mask, Complex<V> a, Complex<V> b) {
  return {select(mask, a.re, b.re), select(mask, a.im, b.im)};
}

template <class V> TX_FN Mask<V> isnan(Complex<V> z) { return isnan(z.re) | isnan(z.im); }
template <class V> TX_FN Mask<V> isinf(Complex<V> z) { return isinf(z.re) | isinf(z.im); }
template <class V> TX_FN Mask<V> isfinite(Complex<V> z) { return isfinite(z.re) & isfinite(z.im); }

TX_END
