// A panel's reflectors multiply to I - V S^-1 V^H, where S has the 1 / tau on its diagonal and the
// elements of V^H V above it. A reflector with tau = 0 is held as v = 0, with 1 on the diagonal.
#include "reflectors.h"

#include "triangular.h"

TX_BEGIN

namespace {

template <class R> double sum_of_squares(const R* x, i64 count) {
  using V = Vec<R>;
  constexpr i64 lanes = kLanes<V>;
  double total = 0;
  for (i64 done = 0; done < count;) {  // by segments, so that long sums of floats stay accurate
    V totals[4] = {};
    const i64 end = min(count, done + 256 * lanes);
    for (; done + 4 * lanes <= end; done += 4 * lanes)
      TX_UNROLL for (int i = 0; i < 4; ++i) {
        const V y = load<V>(x + done + i * lanes);
        totals[i] = mul_add(y, y, totals[i]);
      }
    for (; done < end; done += lanes) {
      const V y = load_part<V>(reinterpret_cast<const char*>(x + done),
                               min(lanes, end - done) * sizeof(R));
      totals[0] = mul_add(y, y, totals[0]);
    }
    total += fold_lanes<Plus, 4>(totals);
  }
  return total;
}

// y = factor x, or y += factor x.
template <bool adds, class T> TX_FN void scale_run(T* y, T factor, const T* x, i64 count) {
  using V = Vec<RealOf<T>>;
  char* to = reinterpret_cast<char*>(y);
  const char* from = reinterpret_cast<const char*>(x);
  i64 left = count * sizeof(T);
  for (; left >= kVectorBytes; left -= kVectorBytes, to += kVectorBytes, from += kVectorBytes)
    store(to, add_multiple(adds ? load<V>(to) : V{}, factor, load<V>(from)));
  if (left == 0) return;
  const V total = adds ? load_part<V>(to, left) : V{};
  store_part(to, add_multiple(total, factor, load_part<V>(from, left)), left);
}

// `squares` is the sum over all but the first element.
template <class T> TX_FN Reflector<T> reflect_moderate(T* x, i64 length, double squares) {
  using R = RealOf<T>;
  const double re = real_part(x[0]);
  double im = 0;
  if constexpr (ComplexValued<T>) im = x[0].im;
  const double beta = -copysign(sqrt(re * re + (im * im + squares)), re), gap = re - beta;
  T tau, factor;
  if constexpr (ComplexValued<T>) {
    const double norm = gap * gap + im * im;
    tau = {R(-gap / beta), R(-im / beta)}, factor = {R(gap / norm), R(-im / norm)};
  } else {
    tau = -gap / beta, factor = 1 / gap;
  }
  scale_run<false>(x, factor, x, length);
  x[0] = T{1};
  return {tau, R(beta)};
}

template <class T> [[gnu::noinline]] Reflector<T> reflect_extreme(T* x, i64 length) {
  using R = RealOf<T>;
  constexpr i64 parts = sizeof(T) / sizeof(R);
  R* const reals = reinterpret_cast<R*>(x);
  Bits<R> bits = 0;  // which order magnitudes, with NaN as the largest
  for (i64 i = 1; i < length * parts; ++i) bits = max(bits, to_bits(abs(reals[i])));
  if (bits == 0) {
    const R beta = reals[0];
    x[0] = T{1};
    return {T{}, beta};
  }
  const R largest = bit_cast<R>(max(bits, to_bits(abs(reals[0]))));
  const int exponent = isfinite(largest) ? __builtin_ilogb(largest) : 0;
  const R first = __builtin_ldexp(1, -exponent / 2);
  const R second = __builtin_ldexp(1, exponent / 2 - exponent);
  for (i64 i = 0; i < length * parts; ++i) reals[i] = reals[i] * first * second;
  const auto [tau, beta] =
      reflect_moderate(x, length, sum_of_squares(reals + parts, (length - 1) * parts));
  return {tau, beta / second / first};
}

template <class T> TX_FN T inverse_of_tau(T tau) {
  return tau == T{} ? T{1} : Divisor<T>(tau)(T{1});
}

// Factorises up to 8 columns one by one. They become V, and `s` and `r` get upper triangles.
template <class T>
void factor_leaf(const MatrixView<T>& a, i64 skipped, const MatrixView<T>& s,
                 const MatrixView<T>& r) {
  const i64 rows = a.rows;
  for (i64 j = 0; j < a.columns; ++j) {
    const i64 diagonal = skipped + j;
    const auto [tau, beta] = make_reflector(&a(diagonal, j), rows - diagonal);
    for (i64 i = 0; i < diagonal; ++i) r(i, j) = a(i, j), a(i, j) = T{};
    r(diagonal, j) = T{beta}, s(j, j) = inverse_of_tau(tau);
    T dots[8] = {};
    if (tau == T{}) {
      a(diagonal, j) = T{};
    } else if (a.columns > 1) {
      const MatrixView<T> sums = {reinterpret_cast<char*>(dots), a.columns, 1, a.size};
      const MatrixView<T> below = a.from(skipped, 0);
      multiply(sums, Update::kAssign, below.adjoint(), below.column_range(j, 1));
      for (i64 k = j + 1; k < a.columns; ++k)
        scale_run<true>(&a(skipped, k), -conjugate_of(tau * dots[k]), &a(skipped, j),
                        rows - skipped);
    }
    for (i64 k = 0; k < j; ++k) s(k, j) = dots[k];
    if (rows > kPollWork / 64) poll_interrupts();
  }
}

// Factorises `count` columns of a panel that lies by columns, from `first` on. `y` is for scratch.
template <class T>
void factor_columns(const MatrixView<T>& a, i64 first, i64 count, const MatrixView<T>& s,
                    const MatrixView<T>& r, const MatrixView<T>& y) {
  if (count <= 8)
    return factor_leaf(a.column_range(first, count), first, s.from(first, first), r.from(0, first));
  const i64 half = ceil_divide(count, 16) * 8, middle = first + half, rest = count - half;
  const MatrixView<T> v = a.block(first, first, a.rows - first, half);
  const MatrixView<T> c = a.block(first, middle, v.rows, rest), sums = y.block(0, 0, half, rest);
  factor_columns(a, first, half, s, r, y);
  multiply(sums, Update::kAssign, v.adjoint(), c);
  substitute(Triangle<T>{s, true}.part(first, half).adjoint(), sums);
  multiply(c, Update::kSubtract, v, sums);
  factor_columns(a, middle, rest, s, r, y);
  multiply(s.block(first, middle, half, rest), Update::kAssign, v.from(half, 0).adjoint(),
           c.from(half, 0));
}

}  // namespace

template <class T> Reflector<T> make_reflector(T* x, i64 length) {
  using R = RealOf<T>;
  constexpr i64 parts = sizeof(T) / sizeof(R);
  constexpr double limit = Float32<R> ? 0x1p80 : 0x1p900;
  const double squares = sum_of_squares(reinterpret_cast<R*>(x + 1), (length - 1) * parts);
  if (squares > 1 / limit && squares < limit && real_part(x[0] * conjugate_of(x[0])) < limit)
    return reflect_moderate(x, length, squares);
  return reflect_extreme(x, length);
}

template <class T> MatrixView<T> Reflectors<T>::triangle(i64 j) const {
  return {triangles_ + j * v_.width * kPanelBytes, v_.width_of(j), v_.width_of(j), kPanelBytes};
}

// Applies panel j to c, whose rows outside those from `top` up to `bottom` are zero.
template <class T>
void Reflectors<T>::reflect(i64 j, const M& c, bool adjoint, i64 top, i64 bottom) const {
  alignas(64) char buffer[kPanelWidth<T> * kPanelBytes];
  const Triangle<T> s = {triangle(j), true};
  const i64 first = j * v_.width;
  top = max(top, first);
  for (i64 left = 0; left < c.columns; left += v_.width) {
    const M part = c.column_range(left, min(v_.width, c.columns - left));
    const M y = {buffer, v_.width_of(j), part.columns, part.columns > 1 ? kPanelBytes : M::size};
    multiply(y, Update::kAssign, v_[j].row_range(top, bottom - top).adjoint(),
             part.row_range(top, bottom - top));
    substitute(adjoint ? s.adjoint() : s, y);
    multiply(part.from(first, 0), Update::kSubtract, v_.lower(j), y);
  }
}

// `source` is the panel, and `r` the same columns of R.
template <class T>
void Reflectors<T>::finish_panel(i64 j, const M& source, const M& r, char* room) {
  alignas(64) char buffer[kPanelWidth<T> * kPanelBytes / 2];
  const i64 first = j * v_.width;
  copy_matrix(r.row_range(0, first), source.row_range(0, first));
  clear_matrix(r.from(first, 0));
  const M a = v_.by_columns(source.from(first, 0), room);
  factor_columns(a, 0, a.columns, triangle(j), r.from(first, 0),
                 M{buffer, v_.width / 2, v_.width, kPanelBytes});
  copy_matrix(v_.lower(j), a);
}

template <class T>
void Reflectors<T>::factor(const Phases& phases, const M& a, const M& r, RealOf<T> scale) {
  const auto filled = [&](i64 j) { return j > 0 || scale != 1; };  // or else read where it lies
  const auto part = [&](const M& x, i64 j) { return x.column_range(j * v_.width, v_.width_of(j)); };
  pipeline_.run(
      phases, product_nanoseconds<T>(v_.rows * (v_.columns + 32.0) * (v_.columns + 32.0)),
      v_.spare_bytes(), [&](i64 j) { filled(j) ? v_.fill(j, a, scale) : void(); },
      [&](i64 j, i64 k) { reflect(k, v_[j], true, 0, v_.rows); },
      [&](i64 j, char* room) {
        finish_panel(j, filled(j) ? v_[j] : part(a, 0), part(r, j), room);
      });
  if (a.columns == v_.columns) return;
  const M rest = r.from(0, v_.columns);
  const double work = 2.0 * (v_.rows + 8) * (v_.rows + 8) * rest.columns;
  each_panel(phases, rest, product_nanoseconds<T>(work), false, [&](const M& c, i64 left) {
    copy_matrix(c, a.column_range(v_.columns + left, c.columns));
    for (i64 j = 0; j < v_.count; ++j) reflect(j, c, true, 0, v_.rows);
  });
}

template <class T>
void Reflectors<T>::assign(const Phases& phases, const M& vectors, const T* taus) {
  const double work = 1.0 * v_.rows * v_.columns * (v_.width_of(0) + 16);
  phases.run(v_.count, product_nanoseconds<T>(work), [&](i64 begin, i64 end, char*) {
    for (i64 j = begin; j < end; ++j) {
      const i64 first = j * v_.width;
      const M v = v_.lower(j), s = triangle(j);
      copy_matrix(v, vectors.block(first, first, v.rows, v.columns));
      for (i64 k = 0; k < v.columns; ++k) {
        const bool absent = taus[first + k] == T{};
        for (i64 i = 0; i < (absent ? v.rows : k); ++i) v(i, k) = T{};
        if (!absent) v(k, k) = T{1};
      }
      multiply(s, Update::kAssign, v.adjoint(), v);
      for (i64 k = 0; k < v.columns; ++k) s(k, k) = inverse_of_tau(taus[first + k]);
    }
  });
}

template <class T>
void Reflectors<T>::apply(const Phases& phases, const M& c, bool adjoint) const {
  const double work = (2.0 * v_.rows - v_.columns) * (v_.columns + 8) * (c.columns + 8);
  each_panel(phases, c, product_nanoseconds<T>(work), false, [&](const M& part, i64 left) {
    copy_matrix(part, c.column_range(left, part.columns));
    for (i64 j = 0; j < v_.count; ++j)
      reflect(adjoint ? j : v_.count - 1 - j, part, adjoint, 0, v_.rows);
  });
}

template <class T>
void Reflectors<T>::form(const Phases& phases, const M& q, const M* upper) const {
  const double work = (v_.columns + 32.0) * q.rows * (q.columns + 8);
  each_panel(phases, q, product_nanoseconds<T>(work), true, [&](const M& part, i64 left) {
    clear_matrix(part);
    i64 top = upper ? 0 : left, bottom = left + part.columns;
    if (upper) copy_matrix(part.row_range(0, bottom), upper->block(0, left, bottom, part.columns));
    for (i64 i = 0; !upper && i < part.columns; ++i) part(left + i, i) = T{1};
    for (i64 j = min(v_.count, ceil_divide(bottom, v_.width)) - 1; j >= 0; --j) {
      reflect(j, part, false, top, bottom);
      top = min(top, j * v_.width), bottom = v_.rows;
    }
  });
}

#define TX_INSTANTIATE(T)                          \
  template Reflector<T> make_reflector(T*, i64); \
  template class Reflectors<T>;
TX_EACH_MATRIX_TYPE(TX_INSTANTIATE)

TX_END
