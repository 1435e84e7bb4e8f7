// The double-shift QR iteration on a Hessenberg matrix, and swaps in the Schur form that it gives.
// A real Schur form keeps a 2x2 block for each pair of conjugate eigenvalues.
#pragma once

#include "implicit_qr.h"
#include "padded_lines.h"

TX_BEGIN

namespace {

// A reflector of three rows as it acts from the left, or if conjugated of columns from the right.
template <class T> struct Bulge {
  T gather[2], spread[3];

  TX_FN Bulge conjugated() const {
    return {{conjugate_of(gather[0]), conjugate_of(gather[1])},
            {conjugate_of(spread[0]), conjugate_of(spread[1]), conjugate_of(spread[2])}};
  }

  template <class X> TX_FN void apply(X& a, X& b, X& c) const {
    const X sum = add_multiple(add_multiple(a, gather[1], c), gather[0], b);
    a = add_multiple(a, spread[0], sum), b = add_multiple(b, spread[1], sum);
    c = add_multiple(c, spread[2], sum);
  }

  // The one that takes (a, b, c) to (beta, 0, 0).
  static Bulge clearing(InDouble<T> a, InDouble<T> b, InDouble<T> c, T& beta) {
    using W = InDouble<T>;
    if (b == W{} && c == W{}) return beta = rounded<T>(a), Bulge{};
    double total = squared_size(a) + (squared_size(b) + squared_size(c)), unit = 1;
    if (__builtin_expect(!(total > 0x1p-900 && total < 0x1p900), 0)) {
      const double scale = total < 1 ? 0x1p600 : 0x1p-600;
      a = stretched(a, scale), b = stretched(b, scale), c = stretched(c, scale), unit = 1 / scale;
      total = squared_size(a) + squared_size(b) + squared_size(c);
    }
    const double norm = copysign(sqrt(total), real_part(a));
    const W head = a + from_real<W>(norm);
    beta = rounded<T>(-norm * unit);
    if constexpr (ComplexValued<T>) {
      const W inverse = stretched(head, 1 / squared_size(head));
      const W v1 = conjugate_of(b) * inverse, v2 = conjugate_of(c) * inverse;
      const W tau = {-head.re / norm, head.im / norm};
      const auto spread = [&](W v) TX_LAMBDA { return rounded<T>(tau * conjugate_of(v)); };
      return {{rounded<T>(v1), rounded<T>(v2)}, {rounded<T>(tau), spread(v1), spread(v2)}};
    } else {
      return {{T(b / head), T(c / head)}, {T(-head / norm), T(-b / norm), T(-c / norm)}};
    }
  }
};

// Two numbers. If `imaginary` is not 0, they are first + i imaginary and its conjugate.
template <class T> struct Shifts {
  InDouble<T> first, second;
  double imaginary = 0;

  // The eigenvalues of [a b; c d], less d. The second is the smaller.
  static Shifts offsets(InDouble<T> a, InDouble<T> b, InDouble<T> c, InDouble<T> d) {
    using W = InDouble<T>;
    const double scale = unit_scale(max(max(magnitude(a - d), 0x1p-1000),
                                        sqrt(magnitude(b)) * sqrt(magnitude(c))));
    const double even = unit_scale(max(magnitude(b), 0x1p-1000)), unit = 1 / scale;
    const W half = stretched(a - d, scale / 2);
    const W product = b == W{} || c == W{}  // when the other factor may overflow
        ? W{} : stretched(b, even) * stretched(stretched(c, scale / even), scale);
    const W discriminant = half * half + product;
    W root = sqrt(discriminant);
    if constexpr (!ComplexValued<T>)
      if (discriminant < 0) return {half * unit, half * unit, sqrt(-discriminant) * unit};
    if (real_part(root * conjugate_of(half)) < 0) root = -root;
    const W far = half + root;
    if (far == W{}) return {};
    return {stretched(far, unit),
            stretched(product * conjugate_of(far), -unit / squared_size(far))};
  }
};

// H, and the transpose of the product Z of its transformations. Each is padded as Lines are, with
// at least one row and column of zeros. Without Z, only the diagonal blocks of H end up right.
template <class T> struct SchurForm : Lines<T> {
  using L = Lines<T>;
  using W = InDouble<T>;
  using typename L::R, typename L::V;
  static constexpr double epsilon = kEpsilon<R>, kSmall = Float32<R> ? 0x1p-110 : kNegligible;

  i64 n, stride;
  T *h, *z;

  TX_FN T& at(i64 i, i64 j) const { return h[i * stride + j]; }
  TX_FN W wide(i64 i, i64 j) const { return widened(at(i, j)); }
  TX_FN double size(i64 i, i64 j) const { return magnitude(at(i, j)); }
  TX_FN bool starts_pair(i64 i) const { return at(i + 1, i) != T{}; }
  Shifts<T> offsets(i64 i) const {
    return Shifts<T>::offsets(wide(i, i), wide(i, i + 1), wide(i + 1, i), wide(i + 1, i + 1));
  }
  Shifts<T> eigenvalues(i64 i) const {
    const auto [first, second, imaginary] = offsets(i);
    return {wide(i + 1, i + 1) + first, wide(i + 1, i + 1) + second, imaginary};
  }

  // Shifts that break a cycle, from around the subdiagonal element of row i.
  Shifts<T> exceptional(i64 i) const {
    const double spread = size(i, i - 1) + size(i - 1, i - 2);
    const W middle = wide(i, i) + from_real<W>(0.75 * spread);
    if constexpr (!ComplexValued<T>) return {middle, middle, 0.66 * spread};
    else return {middle + W{0, 0.66 * spread}, middle - W{0, 0.41 * spread}};
  }

  TX_FN void reflect_rows(T* first, const Bulge<T> bulge, i64 left, i64 right) const {
    const i64 apart = stride;
    for (T *x = first + L::round_down(left), *end = first + right; x < end; x += L::step) {
      V a = L::read(x), b = L::read(x + apart), c = L::read(x + 2 * apart);
      bulge.apply(a, b, c);
      store(x, a), store(x + apart, b), store(x + 2 * apart, c);
    }
  }

  // Applies a reflector of k, k + 1 and k + 2 from both sides, to the rows from `top` up to
  // `bottom` and the columns from `left` up to `right`, which are widened to whole vectors.
  [[gnu::noinline]] void transform(const Bulge<T>& bulge, i64 k, i64 left, i64 top, i64 bottom,
                                   i64 right, bool with_z) const {
    reflect_rows(&at(k, 0), bulge, left, right);
    const Bulge<T> mirrored = bulge.conjugated();
    const i64 apart = stride;
    for (T *x = &at(bottom - 1, k), *end = &at(top, k); x >= end; x -= apart) {
      T a = x[0], b = x[1], c = x[2];
      mirrored.apply(a, b, c);
      x[0] = a, x[1] = b, x[2] = c;
    }
    if (with_z) reflect_rows(z + k * stride, mirrored, 0, n);
  }

  // The reflector that starts a bulge at the top of a block.
  Bulge<T> introduce(i64 k, const Shifts<T>& shifts) const {
    const W a = wide(k, k) - shifts.first, b = wide(k, k) - shifts.second;
    const double scale =
        unit_scale(max(magnitude(b) + shifts.imaginary + size(k + 1, k), 0x1p-1000));
    const W below = stretched(wide(k + 1, k), scale);
    const W first = a * stretched(b, scale) + below * wide(k, k + 1) +
                    from_real<W>(shifts.imaginary * (shifts.imaginary * scale));
    T unused;
    return Bulge<T>::clearing(first, below * (a + (wide(k + 1, k + 1) - shifts.second)),
                              below * wide(k + 2, k + 1), unused);
  }

  // Moves a bulge on to row k + 1, in the block from `low` to `high`.
  TX_FN Bulge<T> chase(i64 k, i64 low, i64 high, const Shifts<T>& shifts, i64 top, i64 right,
                       bool with_z) const {
    T beta;
    const Bulge<T> bulge = k == low
        ? introduce(k, shifts)
        : Bulge<T>::clearing(wide(k, k - 1), wide(k + 1, k - 1), wide(k + 2, k - 1), beta);
    transform(bulge, k, k, top, min(k + 3, high) + 1, right, with_z);
    if (k > low) at(k, k - 1) = beta, at(k + 1, k - 1) = at(k + 2, k - 1) = T{};
    return bulge;
  }

  // Whether the subdiagonal element of row k can be dropped. At first it must not even move small
  // eigenvalues (Ahues and Tisseur). That can be out of reach beside a repeated eigenvalue, so
  // after many `sweeps` it need only be within the rounding of its neighbours.
  bool splits_at(i64 k, i64 sweeps) const {
    const double below = size(k, k - 1), above = size(k - 1, k), own = size(k, k);
    if (below <= kSmall) return true;
    double around = size(k - 1, k - 1) + own;
    if (around == 0 || sweeps > 35) around += (k > 1 ? size(k - 1, k - 2) : 0) + size(k + 1, k);
    if (sweeps > 35) around += above;
    if (below > epsilon * around) return false;
    const double gap = magnitude(at(k - 1, k - 1) - at(k, k));
    const double total = max(own, gap) + max(below, above);
    return sweeps > 25 || min(below, above) * (max(below, above) / total) <=
                              max(kSmall, epsilon * min(own, gap) * (max(own, gap) / total));
  }

  // Where the unreduced block that ends at `high` begins.
  i64 block_start(i64 high, i64 sweeps) const {
    for (i64 k = high; k > 0; --k) {
      if (!splits_at(k, sweeps)) continue;
      at(k, k - 1) = T{};
      return k;
    }
    return 0;
  }

  // Makes the 2x2 block at i triangular, unless it is real and its eigenvalues are not.
  void split(i64 i) const {
    const auto [first, second, imaginary] = offsets(i);
    if (imaginary != 0) return;
    const W corner = wide(i + 1, i + 1);
    if (z) {
      const double scale = unit_scale(max(magnitude(first), size(i + 1, i)));
      const W x = stretched(first, scale), y = stretched(wide(i + 1, i), scale);
      const double inverse = 1 / sqrt(squared_size(x) + squared_size(y));
      const T c = rounded<T>(stretched(x, inverse)), s = rounded<T>(stretched(y, inverse));
      const auto turn = [](T c, T s, T& a, T& b) TX_LAMBDA {
        const T kept = c * a + s * b;
        b = conjugate_of(c) * b - conjugate_of(s) * a, a = kept;
      };
      for (i64 j = i; j < n; ++j) turn(conjugate_of(c), conjugate_of(s), at(i, j), at(i + 1, j));
      for (i64 j = 0; j < i + 2; ++j) turn(c, s, at(j, i), at(j, i + 1));
      for (i64 j = 0; j < n; ++j) turn(c, s, z[i * stride + j], z[(i + 1) * stride + j]);
    }
    at(i, i) = rounded<T>(corner + first), at(i + 1, i + 1) = rounded<T>(corner + second);
    at(i + 1, i) = T{};
  }

  // Finds the Schur form one bulge at a time. Returns whether it converged.
  bool iterate() const {
    for (i64 high = n - 1, sweeps = 0; high > 0;) {
      const i64 low = block_start(high, sweeps);
      if (low >= high - 1) {
        if (low < high) split(low);
        high = low - 1, sweeps = 0;
        continue;
      }
      if (++sweeps > 30 * max<i64>(n, 10)) return false;
      Shifts<T> shifts =
          sweeps % 10 ? eigenvalues(high - 1) : exceptional(sweeps % 20 ? high : low + 2);
      if (!ComplexValued<T>) shifts.first = shifts.second;
      for (i64 k = low; k < high; ++k)
        chase(k, low, high, shifts, z ? 0 : low, z ? n : high + 1, z);
    }
    return true;
  }

  // Solves the Sylvester equation A X - X D = B, where [A B; 0 D] has p + q rows from j on.
  // X is p x q, by rows. Pivots under epsilon are raised to it.
  void decouple(i64 j, int p, int q, double scale, double* x) const {
    const int count = p * q;
    double system[4][5] = {};
    int pivots[4], unused = (1 << count) - 1;
    for (int i = 0; i < p; ++i)
      for (int l = 0; l < q; ++l) {
        double* const equation = system[i * q + l];
        for (int k = 0; k < p; ++k) equation[k * q + l] += scale * at(j + i, j + k);
        for (int k = 0; k < q; ++k) equation[i * q + k] -= scale * at(j + p + k, j + p + l);
        equation[4] = scale * at(j + i, j + p + l);
      }
    for (int i = 0; i < count; ++i) {
      int row = i, column = __builtin_ctz(unused);
      for (int k = i; k < count; ++k)
        for (int l = 0; l < count; ++l)
          if (abs(system[k][l]) > abs(system[row][column])) row = k, column = l;
      double pivot[5];
      memcpy(pivot, system[row], sizeof pivot), memmove(system[row], system[i], sizeof pivot);
      if (abs(pivot[column]) < kEpsilon<double>) pivot[column] = kEpsilon<double>;
      memcpy(system[i], pivot, sizeof pivot);
      pivots[i] = column, unused ^= 1 << column;
      for (int k = i + 1; k < count; ++k) {
        const double ratio = system[k][column] / pivot[column];
        for (int l = 0; l < 5; ++l) system[k][l] -= ratio * pivot[l];
        system[k][column] = 0;
      }
    }
    for (int i = count - 1; i >= 0; --i) {
      double rest = system[i][4];
      for (int k = i + 1; k < count; ++k) rest -= system[i][pivots[k]] * x[pivots[k]];
      x[pivots[i]] = rest / system[i][pivots[i]];
    }
  }

  // Exchanges the block of p rows at j with the next one, of q rows (Bai and Demmel). Returns
  // false, and changes nothing, if their eigenvalues are too close for that to be accurate.
  bool exchange(i64 j, int p, int q) const {
    T beta;
    if (p + q == 2) {
      const T a = at(j, j), d = at(j + 1, j + 1);
      transform(Bulge<T>::clearing(wide(j, j + 1), widened(d) - widened(a), W{}, beta), j, j, 0,
                j + 2, n, true);
      at(j, j) = d, at(j + 1, j + 1) = a, at(j + 1, j) = T{};
    } else if constexpr (!ComplexValued<T>) {
      T trial[4][4] = {}, second[4] = {};
      double largest = kSmall, x[4];
      for (int i = 0; i < p + q; ++i)
        for (int l = 0; l < p + q; ++l)
          trial[i][l] = at(j + i, j + l), largest = max(largest, size(j + i, j + l));
      decouple(j, p, q, unit_scale(largest), x);
      // These take the columns of [-X; I] to a triangle.
      Bulge<T> bulges[2] = {Bulge<T>::clearing(-x[0], p == 2 ? -x[q] : 1, p - 1, beta)};
      if (q == 2) {
        const double scale = unit_scale(1 + abs(x[1]) + abs(x[2 * p - 1]));
        for (int i = 0; i < p; ++i) second[i] = -x[2 * i + 1] * scale;
        second[p + 1] = scale;
        bulges[0].apply(second[0], second[1], second[2]);
        bulges[1] = Bulge<T>::clearing(second[1], second[2], second[3], beta);
      }
      for (int k = 0; k < q; ++k) {
        for (int l = 0; l < 4; ++l) bulges[k].apply(trial[k][l], trial[k + 1][l], trial[k + 2][l]);
        for (T* line : trial) bulges[k].apply(line[k], line[k + 1], line[k + 2]);
      }
      for (int i = q; i < p + q; ++i)
        for (int l = 0; l < q; ++l)
          if (!(abs(trial[i][l]) <= 10 * epsilon * largest)) return false;
      for (int k = 0; k < q; ++k) transform(bulges[k], j + k, j, 0, j + p + q, n, true);
      for (int i = q; i < p + q; ++i)
        for (int l = 0; l < q; ++l) at(j + i, j + l) = 0;
    }
    return true;
  }
};

}  // namespace

TX_END
