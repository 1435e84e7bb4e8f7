// What a transform of one length computes once: its radices, permutations and twiddle factors.
#pragma once

#include "fourier_butterflies.h"
#include "poll.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/fused/fourier_params.h"

TX_BEGIN
namespace fourier {

TX_FN i64 round_up(i64 a, i64 multiple) { return ceil_divide(a, multiple) * multiple; }

// exp(-2 pi i k / n) for 0 <= k < n, within an ULP: the angle is reduced to an octant in integers,
// and its rounding error corrects the result.
template <class T> Complex<T> root_of_unity(i64 k, i64 n) {
  constexpr double kOctant = 0.7853981633974483, kOctantRest = 3.061616997868383e-17;
  const i64 octant = 8 * k / n, within = octant % 2 ? n - 8 * k % n : 8 * k % n;
  const double part = double(within) / n, angle = part * kOctant;
  const double rest = __builtin_fma(part, kOctant, -angle) + part * kOctantRest +
                      __builtin_fma(-part, n, within) / n * kOctant;
  const double c = __builtin_cos(angle), s = __builtin_sin(angle);
  const double near = c - rest * s, far = s + rest * c;
  const bool steep = (octant + 1) & 2;
  const double cosine = steep ? far : near, sine = steep ? near : far;
  return {T((octant + 2) & 4 ? 0 - cosine : cosine), T(octant & 4 ? sine : 0 - sine)};
}

// An array further on in the table. It holds no pointer, so a table may be copied.
template <class Item> struct Part {
  i64 offset;  // from this field, or 0 if there is no such array

  Item* get() const { return reinterpret_cast<Item*>(reinterpret_cast<u64>(this) + offset); }
};

// Hands out the space after a table's header.
struct Layout {
  char* header;
  i64 bytes;

  template <class Item> void place(Part<Item>& part, i64 count) {
    bytes = round_up(bytes, 64);
    part.offset = bytes - (reinterpret_cast<char*>(&part) - header);
    bytes += count * sizeof(Item);
  }
};

// Writes `count` radices of at most `largest`, in falling order and as even as may be.
inline bool factorise(i64 n, int count, int largest, int* radices) {
  if (count == 0) return n == 1;
  for (int radix = 2; radix <= largest; radix += radix == 13 ? 3 : 1) {
    double reach = 1;
    for (int i = 0; i < count; ++i) reach *= radix;
    if (reach >= n && n % radix == 0 && factorise(n / radix, count - 1, radix, radices + 1))
      return *radices = radix, true;
  }
  return false;
}

// The transform of `length` rows. It leaves frequency k in row `order(inverse)[k]`: the inverse
// transform is the forward one read backwards.
template <class T> struct Passes {
  static constexpr int kMaxCount = 24;
  static constexpr i64 kRowsInL1 = (32 << 10) / sizeof(Row<T>);

  i64 length;
  int count, radices[kMaxCount];
  i32 spans[kMaxCount];
  Part<Complex<T>> twiddles[kMaxCount];
  Part<i32> orders;  // each ends with `length`, the row of a real signal's last frequency

  const i32* order(bool inverse) const { return orders.get() + inverse * (length + 1); }

  void lay_out(i64 n, Layout& layout) {
    length = n;
    i64 smooth = 1;
    for (int prime = 2; prime <= kMaxRadix && n > 1; ++prime)
      for (; n % prime == 0; n /= prime)
        if (prime <= 13) smooth *= prime;
        else radices[count++] = prime;
    int falling[kMaxCount], needed = 0;
    while (!factorise(smooth, needed, 16, falling)) ++needed;
    // The largest radix comes last, where its rows are adjacent and cannot evict one another.
    while (needed) radices[count++] = falling[--needed];
    n = length;
    for (int i = 0; i < count; ++i) {
      spans[i] = n /= radices[i];
      layout.place(twiddles[i], radices[i] + (n - 1) * (radices[i] - 1));
    }
    layout.place(orders, 2 * (length + 1));
  }

  void fill() {
    i32* forward = orders.get();
    i64 known = 1;
    forward[0] = 0;
    for (int i = 0; i < count; known *= radices[i++]) {
      const i64 radix = radices[i], span = spans[i];
      Complex<T>* w = twiddles[i].get();
      for (i64 k = 0; k < radix; ++k) *w++ = root_of_unity<T>(k, radix);
      for (i64 j = 1; j < span; ++j)
        for (i64 k = 1; k < radix; ++k) *w++ = root_of_unity<T>(j * k, radix * span);
      for (i64 k = known; k < known * radix; ++k) forward[k] = forward[k - known] + span;
    }
    for (i64 k = 0; k < length; ++k) forward[length + 1 + k] = forward[k ? length - k : 0];
    forward[length] = forward[2 * length + 1] = length;
  }

  // Depth first, until a block fits the L1 cache.
  void run(Row<T>* rows, Lookahead& ahead, int first = 0) const {
    i64 blocks = 1;
    for (int i = first; i < count; blocks *= radices[i++]) {
      const Complex<T>* w = twiddles[i].get() + radices[i];
      pass(rows, blocks, spans[i], w, radices[i], ahead, FixedRadices{});
      if (i64(spans[i]) * radices[i] > kRowsInL1) {
        for (i64 block = 0; block < radices[i]; ++block) run(rows + block * spans[i], ahead, i + 1);
        return;
      }
    }
  }

  // For one group of lanes, with its loads and stores.
  double nanoseconds() const {
    double cycles = 6;
    for (int i = 0; i < count; ++i) cycles += radices[i] > 16 ? radices[i] / 2 : 4;
    return 20 + 0.3 * cycles * length;
  }
};

// Complex numbers as all real parts and then all imaginary ones, with room to read past the end.
template <class T> struct Planar {
  Part<T> re, im;

  void lay_out(i64 count, Layout& layout) {
    layout.place(re, count + kLanes<Vec<T>>), layout.place(im, count + kLanes<Vec<T>>);
  }

  template <class F> void fill(i64 count, F value) {
    by_segments(0, count + kLanes<Vec<T>>, [&](i64 begin, i64 end) {
      for (i64 k = begin; k < end; ++k) {
        const Complex<T> z = k < count ? value(k) : Complex<T>{};
        re.get()[k] = z.re, im.get()[k] = z.im;
      }
    });
  }

  // A sign of -1 conjugates.
  TX_FN Complex<T> at(i64 k, T sign) const { return {re.get()[k], im.get()[k] * sign}; }
  TX_FN Row<T> from(i64 k, T sign) const {
    return {load<Vec<T>>(re.get() + k), load<Vec<T>>(im.get() + k) * sign};
  }
};

template <class T> struct Table {
  static constexpr i64 kLanesOfRow = kLanes<Vec<T>>;
  // A larger matrix has twiddles for its first kPeriod columns, and factors for the later ones.
  static constexpr i64 kMaxWholeBytes = 128 << 10, kPeriod = 16;

  FourierMethod method;
  i64 bytes;
  Passes<T> down, across;    // a matrix's columns or else whole lines, and its rows
  i64 period;                // of the columns in `fine`
  Part<Row<T>> fine;         // by group of columns, then by row
  Part<Complex<T>> coarse;   // by period, then by row
  Planar<T> untangling;      // for packed lines
  Planar<T> chirp;           // for Bluestein's algorithm
  Part<Row<T>> filter;       // the spectrum of its conjugate, by group of rows and then by column

  bool convolves() const { return method.rows * method.columns > method.length; }

  void lay_out(const FourierMethod& given) {
    const auto [length, packed, rows, columns] = given;
    Layout layout{reinterpret_cast<char*>(this), sizeof *this};
    *this = {given};
    down.lay_out(rows, layout);
    if (packed) untangling.lay_out(length / 2 + 1, layout);
    if (columns) {
      across.lay_out(columns, layout);
      const bool whole = rows * columns * i64(sizeof(Complex<T>)) <= kMaxWholeBytes;
      period = whole ? round_up(columns, kLanesOfRow) : kPeriod;
      layout.place(fine, period / kLanesOfRow * rows);
      if (!whole) layout.place(coarse, ceil_divide(columns, period) * rows);
    }
    if (convolves()) {
      chirp.lay_out(length, layout);
      layout.place(filter, ceil_divide(rows, kLanesOfRow) * columns);
    }
    bytes = layout.bytes;
  }

  // All but the filter, which takes a transform.
  void fill() {
    const i64 length = method.length, rows = method.rows, size = rows * method.columns;
    down.fill();
    if (method.packed)
      untangling.fill(length / 2 + 1, [&](i64 k) {
        const Complex<T> w = root_of_unity<T>(k, 2 * length);
        return Complex<T>{w.im, -w.re};
      });
    if (!size) return;
    across.fill();
    for (i64 column = 0; column < period; ++column)
      for (i64 row = 0; row < rows; ++row) {
        const Complex<T> w = root_of_unity<T>(row * column % size, size);
        Row<T>& place = fine.get()[column / kLanesOfRow * rows + row];
        place.re[column % kLanesOfRow] = w.re, place.im[column % kLanesOfRow] = w.im;
      }
    for (i64 i = 0; coarse.offset && i * period < method.columns; ++i, poll_interrupts())
      for (i64 row = 0; row < rows; ++row)
        coarse.get()[i * rows + row] = root_of_unity<T>(row * i * period, size);
    i64 square = 0;  // of k, modulo twice the length
    if (convolves())
      chirp.fill(length, [&](i64 k) {
        if (k) square = (square + 2 * k - 1) % (2 * length);
        return root_of_unity<T>(square, 2 * length);
      });
  }
};

}  // namespace fourier
TX_END
