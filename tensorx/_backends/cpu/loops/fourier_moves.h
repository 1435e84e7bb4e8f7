// Moves signals between memory and rows, in which each has a SIMD lane.
#pragma once

#include "fourier_butterflies.h"

TX_BEGIN
namespace fourier {

// Transposes a square: within each 128 bits, where shuffles are cheapest, and then those blocks.
template <class V> TX_FN void transpose(V* x) {
  static constexpr int lanes = kLanes<V>, side = 16 / sizeof(Lane<V>), blocks = lanes / side;
  V y[lanes];
  TX_UNROLL for (int round = 1; round < side; round *= 2) {
    TX_UNROLL for (int i = 0; i < lanes / 2; ++i) {
      const int from = i / (side / 2) * side + i % (side / 2);
      y[2 * i] = shuffle<lanes>(x[from], x[from + side / 2], [](int j) {
        return j / side * side + j % side / 2 + j % 2 * lanes;
      });
      y[2 * i + 1] = shuffle<lanes>(x[from], x[from + side / 2], [](int j) {
        return j / side * side + side / 2 + j % side / 2 + j % 2 * lanes;
      });
    }
    TX_UNROLL for (int i = 0; i < lanes; ++i) x[i] = y[i];
  }
  TX_UNROLL for (int round = 1; round < blocks; round *= 2) {
    TX_UNROLL for (int i = 0; i < lanes / 2; ++i) {
      const V a = x[i + i / side * side], b = x[i + i / side * side + side];
      y[i] = shuffle<lanes>(a, b, [](int j) { return j + j / side * side; });
      y[i + lanes / 2] = shuffle<lanes>(a, b, [](int j) { return j + j / side * side + side; });
    }
    TX_UNROLL for (int i = 0; i < lanes; ++i) x[i] = y[i];
  }
}

// Where each lane's line starts. Spare lanes repeat the last line.
template <class T> struct Starts { char* of[kLanes<Vec<T>>]; };

// Reads `count` adjacent numbers of each line, and zeros up to a whole square.
template <class T> void read_transposed(Vec<T>* to, const Starts<T>& starts, i64 count) {
  using V = Vec<T>;
  constexpr int lanes = kLanes<V>;
  const auto square = [&](i64 first, auto read) TX_LAMBDA {
    V x[lanes];
    TX_UNROLL for (int i = 0; i < lanes; ++i) x[i] = read(starts.of[i] + first * sizeof(T));
    transpose(x);
    TX_UNROLL for (int i = 0; i < lanes; ++i) to[first + i] = x[i];
  };
  i64 done = 0;
  for (; done + lanes <= count; done += lanes)
    square(done, [](const char* from) TX_LAMBDA { return load<V>(from); });
  const i64 bytes = (count - done) * sizeof(T);
  if (bytes) square(done, [&](const char* from) TX_LAMBDA { return load_part<V>(from, bytes); });
}

// Writes `count` adjacent numbers to each line. `pair(i)` gives numbers 2 i and 2 i + 1.
template <class T, class F> TX_FN void write_transposed(const Starts<T>& starts, i64 count, F pair) {
  using V = Vec<T>;
  constexpr int lanes = kLanes<V>;
  const auto square = [&](i64 first, auto get, auto write) TX_LAMBDA {
    V x[lanes];
    TX_UNROLL for (int i = 0; i < lanes / 2; ++i) {
      const Row<T> z = get(first / 2 + i);
      x[2 * i] = z.re, x[2 * i + 1] = z.im;
    }
    transpose(x);
    // Backwards, so that the last line overwrites what spare lanes put there.
    TX_UNROLL for (int i = lanes - 1; i >= 0; --i) write(starts.of[i] + first * sizeof(T), x[i]);
  };
  i64 done = 0;
  for (; done + lanes <= count; done += lanes)
    square(done, pair, [](char* to, V x) TX_LAMBDA { store(to, x); });
  const i64 bytes = (count - done) * sizeof(T), last = (count - 1) / 2;
  if (bytes)
    square(done, [&](i64 i) TX_LAMBDA { return pair(min(i, last)); },
           [&](char* to, V x) TX_LAMBDA { store_part(to, x, bytes); });
}

// Up to a row of adjacent complex numbers, and zeros.
template <class T> TX_FN Row<T> read_row(const char* from, i64 count) {
  using V = Vec<T>;
  if (count == kLanes<V>) return Access<Complex<T>>::read(from);
  const i64 bytes = count * sizeof(Complex<T>), low = min(bytes, i64(sizeof(V)));
  const V parts[] = {load_part<V>(from, low), load_part<V>(from + low, bytes - low)};
  return Access<Complex<T>>::read(reinterpret_cast<const char*>(parts));
}

template <class T> TX_FN void write_row(char* to, Row<T> z, i64 count) {
  using V = Vec<T>;
  if (count == kLanes<V>) return Access<Complex<T>>::write(to, z, false);
  const i64 bytes = count * sizeof(Complex<T>), low = min(bytes, i64(sizeof(V)));
  V parts[2];
  Access<Complex<T>>::write(reinterpret_cast<char*>(parts), z, false);
  store_part(to, parts[0], low), store_part(to + low, parts[1], bytes - low);
}

// A signal of complex points at any stride. It reads as zeros beyond its end, and drops writes there.
template <class T> struct Line {
  using V = Vec<T>;
  static constexpr i64 size = sizeof(Complex<T>);

  char* data;
  i64 count;                // of points
  i64 step = size;          // between them
  i64 imag = sizeof(T);     // from a real part to the imaginary one
  i64 imag_count = count;   // 0 for real numbers, and one short for an odd number of them packed

  bool is_plain() const { return step == size && imag == sizeof(T) && imag_count == count; }

  Complex<T> get(i64 i) const {
    return {i < count ? load<T>(data + i * step) : 0,
            i < imag_count ? load<T>(data + i * step + imag) : 0};
  }

  void set(i64 i, Complex<T> z) const {
    if (i < count) store(data + i * step, z.re);
    if (i < imag_count) store(data + i * step + imag, z.im);
  }

  TX_FN bool is_adjacent(i64 end) const {
    return step == size && imag == sizeof(T) && end <= imag_count;
  }

  TX_FN Row<T> read(i64 first, i64 lanes) const {
    if (is_adjacent(first + lanes)) return read_row<T>(data + first * size, lanes);
    if (first >= count) return {V{}, V{}};
    Row<T> z;
    gather(z, first, min(lanes, count - first));
    return z;
  }

  TX_FN void write(i64 first, i64 lanes, Row<T> z) const {
    if (is_adjacent(first + lanes)) write_row<T>(data + first * size, z, lanes);
    else if (first < count) scatter(z.re, z.im, first, min(lanes, count - first));
  }

  [[gnu::noinline]] void gather(Row<T>& z, i64 first, i64 lanes) const {
    if (is_adjacent(first + lanes)) {
      z = read_row<T>(data + first * size, lanes);
    } else if (step == sizeof(T) && !imag_count) {
      z = {load_part<V>(data + first * step, lanes * sizeof(T)), V{}};
    } else {
      z = {V{}, V{}};
      for (i64 i = 0; i < lanes; ++i) {
        const Complex<T> point = get(first + i);
        z.re[i] = point.re, z.im[i] = point.im;
      }
    }
  }

  [[gnu::noinline]] void scatter(V re, V im, i64 first, i64 lanes) const {
    if (is_adjacent(first + lanes)) write_row<T>(data + first * size, {re, im}, lanes);
    else if (step == sizeof(T) && !imag_count) store_part(data + first * step, re, lanes * sizeof(T));
    else for (i64 i = 0; i < lanes; ++i) set(first + i, {re[i], im[i]});
  }
};

}  // namespace fourier
TX_END
