// Moves signals between memory and rows, in which each has a SIMD lane.
#pragma once

#include "fourier_butterflies.h"

TX_BEGIN
namespace fourier {

// Less data than this is taken to be in the L2 cache already.
inline constexpr i64 kCachedBytes = 512 << 10;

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
template <class T, class F>
TX_FN void write_transposed(const Starts<T>& starts, i64 count, F pair) {
  using V = Vec<T>;
  constexpr int lanes = kLanes<V>;
  const auto square = [&](i64 first, auto get, auto write) TX_LAMBDA {
    V x[lanes];
    TX_UNROLL for (int i = 0; i < lanes / 2; ++i) {
      Row<T> z = get(first / 2 + i);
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

// The numbers at `address(lane)`.
template <class T, class F> TX_FN Vec<T> gathered(F address) {
  return [&]<int... lane>(Indices<lane...>) TX_LAMBDA {
    return Vec<T>{load<T>(address(lane))...};
  }(UpTo<kLanes<Vec<T>>>{});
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

// Several groups of lanes, each with its own rows. Columns of a large array move by bands: at a
// stride that is a power of two, one group's cache lines would compete for a part of the cache.
template <class T> struct Band {
  static constexpr i64 lanes = kLanes<Vec<T>>, kWidth = 512 / sizeof(Complex<T>);

  Row<T>* rows;
  i64 pitch;  // from one group's rows to the next's
  i64 count;  // of lanes in all

  // The most lanes of a band, if `total` of them take `pitch` rows each and have that stride.
  static i64 width(i64 total, i64 pitch, i64 stride) {
    constexpr i64 kMaxBytes = 4 << 20;
    const i64 bytes = pitch * sizeof(Complex<T>);
    const bool pays = total * bytes >= kCachedBytes && kWidth * bytes <= kMaxBytes;
    return pays && stride % 256 == 0 && total >= 2 * kWidth ? kWidth : lanes;
  }

  // Calls f(rows, first, count) on each group.
  template <class F> TX_FN void each(F f) const {
    Row<T>* group = rows;
    for (i64 first = 0; first < count; first += lanes, group += pitch)
      f(group, first, min(lanes, count - first));
  }

  // Calls f(rows, first, count, i) on each group, for one i after another.
  template <class F> TX_FN void each(i64 begin, i64 end, F f) const {
    Band band = *this;
    if (count == lanes)
      for (i64 i = begin; i < end; ++i) f(band.rows, 0, lanes, i);
    else if (count < lanes)
      for (i64 i = begin; i < end; ++i) f(band.rows, 0, band.count, i);
    else if (count == kWidth)
      for (i64 i = begin; i < end; ++i)
        _Pragma("GCC unroll 4") for (i64 group = 0; group < kWidth / lanes; ++group)
          f(band.rows + group * band.pitch, group * lanes, lanes, i);
    else
      for (i64 i = begin; i < end; ++i)
        band.each([&](Row<T>* group, i64 first, i64 used) TX_LAMBDA { f(group, first, used, i); });
  }

  // From `height` runs of adjacent complex numbers.
  void read(const char* from, i64 step, i64 height) const {
    each(0, height, [=](Row<T>* group, i64 first, i64 count, i64 i) TX_LAMBDA {
      group[i] = read_row<T>(from + i * step + first * sizeof(Complex<T>), count);
    });
  }

  // `row(rows, first, i)` gives a group's part of run i.
  template <class F> TX_FN void write(char* to, i64 step, i64 height, F row) const {
    each(0, height, [=](Row<T>* group, i64 first, i64 count, i64 i) TX_LAMBDA {
      write_row<T>(to + i * step + first * sizeof(Complex<T>), row(group, first, i), count);
    });
  }
};

// A signal of complex points at any stride. Beyond its end it reads zeros and drops writes.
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

  TX_FN bool has_adjacent_reals(i64 first, i64 lanes) const {
    return step == sizeof(T) && !imag_count && lanes == kLanes<V> && first + lanes <= count;
  }

  TX_FN Row<T> read(i64 first, i64 lanes) const {
    if (has_adjacent_reals(first, lanes)) return {load<V>(data + first * step), V{}};
    if (first >= count) return {V{}, V{}};
    if (is_adjacent(first + lanes)) return read_row<T>(data + first * size, lanes);
    return {part(0, first, min(lanes, count - first)),
            part(imag, first, min(lanes, imag_count - first))};
  }

  TX_FN void write(i64 first, i64 lanes, Row<T> z) const {
    if (is_adjacent(first + lanes)) write_row<T>(data + first * size, z, lanes);
    else if (has_adjacent_reals(first, lanes)) store(data + first * step, z.re);
    else if (first < count) scatter(z.re, z.im, first, min(lanes, count - first));
  }

  // How many rows of a matrix `width` wide have adjacent points in all columns up to `end`.
  TX_FN i64 adjacent_rows(i64 height, i64 width, i64 end) const {
    if (is_adjacent((height - 1) * width + end)) return height;
    return is_adjacent(end) ? (imag_count - end) / width + 1 : 0;
  }

  // Reads the columns from `first` on, taking the line for such a matrix.
  void read_columns(const Band<T>& band, i64 height, i64 width, i64 first) const {
    const i64 whole = adjacent_rows(height, width, first + band.count);
    band.read(data + first * size, width * size, whole);
    if (whole == height) return;
    band.each([&](Row<T>* group, i64 at, i64 lanes) TX_LAMBDA {
      for (i64 i = whole; i < height; ++i) group[i] = read(i * width + first + at, lanes);
    });
  }

  template <class F>
  TX_FN void write_columns(const Band<T>& band, i64 height, i64 width, i64 first, F row) const {
    const i64 whole = adjacent_rows(height, width, first + band.count);
    band.write(data + first * size, width * size, whole, row);
    if (whole == height) return;
    band.each([&](Row<T>* group, i64 at, i64 lanes) TX_LAMBDA {
      for (i64 i = whole; i < height && i * width + first + at < count; ++i)
        write(i * width + first + at, lanes, row(group, at, i));
    });
  }

  // The real or the imaginary parts of so many points, and zeros.
  [[gnu::noinline]] V part(i64 offset, i64 first, i64 lanes) const {
    if (lanes <= 0) return V{};
    const char* from = data + first * step + offset;
    const i64 by = step;
    if (by == sizeof(T)) return load_part<V>(from, lanes * sizeof(T));
    if (lanes == kLanes<V>) return gathered<T>([=](int i) TX_LAMBDA { return from + i * by; });
    const V x = gathered<T>([=](i64 i) TX_LAMBDA { return from + min(i, lanes - 1) * by; });
    return select(first_lanes<V>(lanes), x, V{});
  }

  [[gnu::noinline]] void scatter(V re, V im, i64 first, i64 lanes) const {
    char* to = data + first * step;
    const i64 by = step, second = imag, pairs = min(lanes, imag_count - first);
    if (is_adjacent(first + lanes)) return write_row<T>(to, {re, im}, lanes);
    if (by == sizeof(T) && !imag_count) return store_part(to, re, lanes * sizeof(T));
    i64 i = 0;
    for (; i < pairs; ++i) store(to + i * by, re[i]), store(to + i * by + second, im[i]);
    for (; i < lanes; ++i) store(to + i * by, re[i]);
  }
};

}  // namespace fourier
TX_END
