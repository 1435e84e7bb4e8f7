// The rows of a tile as one loop, for operations so cheap that a call for each row, or a pass
// through memory for its end, would cost more than they do.
#pragma once

#include "memory.h"
#include "table.h"

TX_BEGIN

// An operand's share of one step of a kernel: so many elements of `size` bytes, in registers.
template <int size, int lanes> struct Piece {
  static constexpr int width = size * lanes < kVectorBytes ? size * lanes : kVectorBytes;
  static constexpr int vectors = size * lanes / width, word = size < 8 ? size : 8;
  using V = Vec<Unsigned<word>, width / word>;
  V parts[vectors];

  static TX_FN V repeated(const char* item) {
    const V low = splat<V>(load<Lane<V>>(item));
    if constexpr (size == word) return low;
    // Not a shuffle, which GCC would put together in memory.
    else return select((lane_numbers<V>() & 1) == 0, low, opaque(splat<V>(load<u64>(item + 8))));
  }

  static TX_FN i64 bytes_in(int part, i64 count) {
    const i64 left = count * size - part * width;
    return vectors == 1 ? left : left < 0 ? 0 : left > width ? width : left;
  }

  TX_FN char* data() { return reinterpret_cast<char*>(parts); }

  TX_FN void fill(const char* item) {
    TX_UNROLL for (V& part : parts) part = repeated(item);
  }

  // If `pads`, the spare lanes repeat the first element. Zeros would raise flags, as in 0 / 0.
  template <bool pads> TX_FN void read(const char* from, i64 count) {
    TX_UNROLL for (int i = 0; i < vectors; ++i) {
      const i64 bytes = bytes_in(i, count);
      parts[i] = load_part<V>(from + i * width, bytes);
      if constexpr (pads) parts[i] |= repeated(from) & ~bit_cast<V>(first_lanes<V>(bytes / word));
    }
  }

  TX_FN void write(char* to, i64 count) const {
    TX_UNROLL for (int i = 0; i < vectors; ++i)
      store_part(to + i * width, parts[i], bytes_in(i, count));
  }
};

// One input on its way along the rows of a tile.
template <int size, int lanes, bool pads> struct RowInput {
  using Share = Piece<size, lanes>;
  const char* row;
  const i64 row_step, step;

  TX_FN RowInput(Tile tile)
      : row(tile.data), row_step(tile.row), step(tile.column ? size * lanes : 0) {}

  TX_FN const char* first(Share& spare) const {
    if (step) return row;
    spare.fill(row);
    return spare.data();
  }

  TX_FN Share last(i64 whole, i64 rest) const {
    Share share;
    if (step) share.template read<pads>(row + whole * size * lanes, rest);
    else share.fill(row);
    return share;
  }
};

// `Step::run` does one step on operands in memory. The first input may have a size of its own.
template <class Step> void map_rows(const Tile* tiles, int64_t rows, int64_t columns) {
  constexpr int lanes = Step::lanes, arity = Step::arity;
  using First = RowInput<Step::first_size, lanes, Step::raises && Step::first_size == Step::size>;
  using Other = RowInput<Step::size, lanes, Step::raises>;
  First a(tiles[1]);
  Other b(tiles[arity > 1 ? 2 : 1]), c(tiles[arity]);
  const i64 whole = u64(columns) / lanes, rest = u64(columns) % lanes, out_step = tiles[0].row;
  typename First::Share a_spare;
  typename Other::Share b_spare, c_spare;
  for (char* row = tiles[0].data; rows > 0; --rows, row += out_step) {
    char* out = row;
    if (whole) {
      const char* x = a.first(a_spare);
      const char* y = arity > 1 ? b.first(b_spare) : nullptr;
      const char* z = arity > 2 ? c.first(c_spare) : nullptr;
      char* const end = out + whole * lanes * Step::result_size;
      do {
        Step::run(out, x, y, z);
        out += lanes * Step::result_size, x += a.step;
        if constexpr (arity > 1) y += b.step;
        if constexpr (arity > 2) z += c.step;
      } while (out != end);
    }
    if (rest) {
      auto x = a.last(whole, rest);
      typename Other::Share y, z;
      if constexpr (arity > 1) y = b.last(whole, rest);
      if constexpr (arity > 2) z = c.last(whole, rest);
      Piece<Step::result_size, lanes> result;
      Step::run(result.data(), x.data(), y.data(), z.data());
      result.write(out, rest);
    }
    a.row += a.row_step, b.row += b.row_step, c.row += c.row_step;
  }
}

TX_END
