// The secular equation of divide and conquer, 1 + sum of z[i]^2 / (pole[i] - x) = 0, and the
// vectors that follow from its roots. Each SIMD lane works on a root of its own.
#pragma once

#include "implicit_qr.h"

TX_BEGIN

namespace {

// The poles are d[i], or d[i]^2 for singular values. They ascend strictly, and are scaled to
// about 1. A root is kept as an offset from its nearest pole, its origin, so that its distance
// from every pole is known to full relative accuracy. Arrays may be read a vector beyond `count`.
template <bool singular> struct Secular {
  using V = Vec<double>;
  static constexpr int lanes = kLanes<V>;

  i64 count;
  double *d, *z, *origin, *offset;
  double *scale, *left_scale;  // these normalise the vectors; the second is for singular values

  // The difference between the poles of a and b.
  static TX_FN V gap(V a, V b) { return singular ? (a - b) * (a + b) : a - b; }

  static TX_FN V distance(V d, V origin, V offset) {
    return singular ? mul_add(d - origin, d + origin, -offset) : d - origin - offset;
  }

  // Lanes beyond the last item repeat it.
  TX_FN V read(const double* items, i64 at) const {
    return select(first_lanes<V>(count - at), load<V>(items + at), splat<V>(items[count - 1]));
  }

  TX_FN void write(double* items, i64 at, V x) const {
    store_part(reinterpret_cast<char*>(items + at), x, min<i64>(lanes, count - at) * 8);
  }

  // Some of the equation's terms: their sum, derivative, half the second derivative, and size.
  struct Terms {
    V sum{}, slope{}, curve{}, size{};

    TX_FN void add(V z, V distance) {
      const V inverse = 1 / distance, ratio = z * inverse, square = ratio * ratio, term = z * ratio;
      sum += term, slope += square, size += abs(term);
      curve = mul_add(square, inverse, curve);
    }
  };

  // All terms but those of the two poles around each root, from the farthest inwards.
  TX_FN Terms outer_terms(i64 at, V below, V above, V from, V by) const {
    const i64 near_end = min(at + lanes + 1, count);
    Terms terms;
    const auto add = [&](i64 i) TX_LAMBDA {
      terms.add(splat<V>(z[i]), distance(splat<V>(d[i]), from, by));
    };
    for (i64 i = 0; i < at; ++i) add(i);
    for (i64 i = count - 1; i >= near_end; --i) add(i);
    for (i64 i = at; i < near_end; ++i) {
      const V pole = splat<V>(d[i]);
      terms.add(select((pole == below) | (pole == above), V{}, splat<V>(z[i])),
                distance(pole, from, by));
    }
    return terms;
  }

  // Finds a vector of roots. Each step keeps the origin's term exact, and fits a constant and one
  // free pole to the other terms' sum h, which converges cubically. `total` is the sum of z^2. A
  // step under `close` times the distance to the nearest other pole is the last, as the fit is then
  // exact to rounding. Returns whether they converged.
  bool find_roots(i64 at, double total, double close) const {
    const V number = min(lane_numbers<V>() + double(at), splat<V>(count - 1));
    const auto last = number == double(count - 1);
    const V below = read(d, at), above = read(d, at + 1), one = splat<V>(1);
    const V z_below = read(z, at), z_above = select(last, V{}, read(z, at + 1));
    const V width = select(last, splat<V>(4 * total), gap(above, below));
    V t = select(last, splat<V>(total), width / 2), low{}, high = t * (1 + 0x1p-20);
    Terms terms = outer_terms(at, below, above, below, t);
    const auto upper = (!last) & (terms.sum + (z_above * z_above - z_below * z_below) / t < -1);
    // From here on, t > 0 runs from the origin towards the other pole.
    const V sign = select(upper, -one, one), from = select(upper, above, below);
    const V own = select(upper, z_above, z_below), weight = own * own;
    const V other = select(upper, z_below, z_above);
    V behind;
    for (int lane = 0; lane < lanes; ++lane) {
      const i64 i = i64(number[lane]) + (upper[lane] ? 2 : -1);
      behind[lane] = i < 0 || i >= count ? 0x1p100 : d[i];
    }
    behind = abs(gap(behind, from));
    Mask<V> done{};
    for (int step = 0; step < 400; ++step) {
      terms.add(other, sign * (width - t));
      const V h = sign * (1 + terms.sum), k = sign * terms.curve / (terms.slope + 0x1p-500);
      const V residual = h - weight / t;
      const auto beyond = residual > 0;
      low = select(beyond, low, t), high = select(beyond, t, high);
      const V a = terms.slope - h * k, b = h - a * t + weight * k, c = weight * (1 + k * t);
      const V root = sqrt(abs(b * b + 4 * a * c));
      const V fitted = select(b > 0, 2 * c, root - b) / select(b > 0, b + root, 2 * a);
      const auto arrived = (fitted > 0) & (abs(fitted - t) <= close * min(t + behind, width - t));
      const auto stays =
          (abs(residual) <= 0x1p-51 * (1 + terms.size)) | (high - low <= 0x1p-51 * t);
      // The safeguard halves the bracket's logarithm.
      const V halved = select(low > 0, sqrt(low * high), high / 64);
      auto trusted = (fitted > low) & (fitted < high);
      if (step > 10 && step % 2) trusted = Mask<V>{};
      const V onward = select(stays, t, select(trusted, fitted, halved));
      t = select(done, t, select(arrived, fitted, onward));
      done |= arrived | stays;
      if (all(done)) break;
      terms = outer_terms(at, below, above, from, sign * t);
    }
    write(origin, at, from), write(offset, at, sign * t);
    return all(done);
  }

  // Replaces a vector of z by those for which the computed roots are exact, which makes the
  // vectors orthogonal however close the roots are (Gu and Eisenstat).
  void correct_weights(i64 at) const {
    const V own = read(d, at);
    V product = splat<V>(1);
    for (i64 j = 0; j < count; ++j) {
      const V apart = gap(own, splat<V>(d[j]));
      product *= distance(own, splat<V>(origin[j]), splat<V>(offset[j])) /
                 select(apart == 0, splat<V>(1), apart);
    }
    write(z, at, copysign(sqrt(abs(product)), load<V>(z + at)));
  }

  // Component i of the eigenvectors or right singular vectors of some roots, before scaling.
  TX_FN V component(i64 i, V from, V by) const {
    return z[i] / distance(splat<V>(d[i]), from, by);
  }

  // The same of the left singular vectors. Their first pole is 0.
  TX_FN V left_component(i64 i, V right) const { return i ? d[i] * right : splat<V>(-1); }

  // Finds the scales of a vector of roots, and their vectors' products with `first` and `last`.
  void measure(i64 at, const double* first, const double* last, double* new_first,
               double* new_last) const {
    const V from = read(origin, at), by = read(offset, at);
    V squares{}, left_squares = splat<V>(1), firsts{}, lasts{};
    for (i64 i = 0; i < count; ++i) {
      const V x = component(i, from, by), left = d[i] * x;
      squares = mul_add(x, x, squares);
      if (singular) left_squares = mul_add(left, left, left_squares);
      firsts = mul_add(x, splat<V>(first[i]), firsts);
      lasts = mul_add(x, splat<V>(last[i]), lasts);
    }
    const V inverse = 1 / sqrt(squares);
    write(scale, at, inverse), write(new_first, at, firsts * inverse);
    write(new_last, at, lasts * inverse);
    if (singular) write(left_scale, at, 1 / sqrt(left_squares));
  }

  TX_FN double value(i64 j) const {
    return singular ? sqrt(mul_add(origin[j], origin[j], offset[j])) : origin[j] + offset[j];
  }
};

}  // namespace

TX_END
