// Moves a stack's matrices into lanes and back. A group is one vector's worth of matrices, and a
// block is as many groups as stay in the first-level cache.
#pragma once

#include "small_lanes.h"
#include "table.h"

TX_BEGIN
namespace in_lanes {

inline constexpr int kMostShuffled = 16;  // real numbers in a matrix

// Strides are in bytes.
struct Stack {
  char* data;
  i64 next, row, column;

  TX_FN Stack from(i64 matrix, i64 left = 0) const {
    return {data + matrix * next + left * column, next, row, column};
  }
};

TX_FN Stack stack_of(const FusedInput& x) {
  return {x.data, x.strides[0], x.strides[1], x.strides[2]};
}

TX_FN Stack stack_of(const FusedOutput& x, i64 columns, i64 itemsize) {
  return {x.data, x.strides[0], columns * itemsize, itemsize};
}

// Transposes groups of adjacent matrices of `words` numbers. Interleaving the two halves of a group
// doubles every position, modulo the last, so log2(lanes) such rounds make the transpose.
// Word k of a matrix goes to vector places[k].
template <class V, int words> void unzip(V* to, const char* from, i64 groups, const u8* places) {
  constexpr int n = kLanes<V>;
  const i64 ahead = groups * words * sizeof(V);
  for (; groups--; to += words, from += words * sizeof(V)) {
    V x[words], y[words];
    TX_UNROLL for (int k = 0; k < words; ++k) {
      x[k] = load<V>(from + k * sizeof(V));
      if (k * sizeof(V) % 64 == 0) __builtin_prefetch(from + ahead + k * sizeof(V));
    }
    TX_UNROLL for (int round = 1; round < n; round *= 2) {
      TX_UNROLL for (int k = 0; k < words; ++k) {
        const V a = x[k / 2], b = x[(k + words) / 2];
        y[k] = k % 2 ? shuffle<n>(a, b, [](int i) {
          return i / 2 + (i % 2 ? n + (1 + words) % 2 * n / 2 : n / 2);
        }) : shuffle<n>(a, b, [](int i) { return i / 2 + i % 2 * (n + words % 2 * n / 2); });
      }
      TX_UNROLL for (int k = 0; k < words; ++k) x[k] = y[k];
    }
    TX_UNROLL for (int k = 0; k < words; ++k) to[places[k]] = x[k];
  }
}

// The reverse: each round puts the even positions before the odd ones.
template <class V, int words> void zip(char* to, const V* from, i64 groups) {
  constexpr int n = kLanes<V>;
  const i64 ahead = groups * words * sizeof(V);
  for (; groups--; from += words, to += words * sizeof(V)) {
    V x[words], y[words];
    TX_UNROLL for (int k = 0; k < words; ++k) x[k] = from[k];
    TX_UNROLL for (int round = 1; round < n; round *= 2) {
      TX_UNROLL for (int k = 0; k < words; ++k) {
        const V a = x[2 * k % words], b = x[(2 * k + 1) % words];
        y[k] = 2 * k + 1 < words ? shuffle<n>(a, b, [](int i) { return 2 * i; })
               : 2 * k >= words  ? shuffle<n>(a, b, [](int i) { return 2 * i + 1; })
                                 : shuffle<n>(a, b, [](int i) { return 2 * i + (2 * i >= n); });
      }
      TX_UNROLL for (int k = 0; k < words; ++k) x[k] = y[k];
    }
    TX_UNROLL for (int k = 0; k < words; ++k) {
      store(to + k * sizeof(V), x[k]);
      if (k * sizeof(V) % 64 == 0) __builtin_prefetch(to + ahead + k * sizeof(V), 1);
    }
  }
}

template <class V, class = UpTo<kMostShuffled>> struct Shuffles;
template <class V, int... i> struct Shuffles<V, Indices<i...>> {
  static constexpr void (*in[])(V*, const char*, i64, const u8*) = {unzip<V, i + 1>...};
  static constexpr void (*out[])(char*, const V*, i64) = {zip<V, i + 1>...};
};

// Between `count` matrices and groups that lie end to end, each of them row by row.
template <class V> struct Transfer {
  static constexpr i64 size = sizeof(Lane<V>), lanes = kLanes<V>, step = sizeof(V);
  Stack stack;
  i64 rows, columns, parts, words = rows * columns * parts;

  TX_FN bool by_rows() const {
    return (columns == 1 || stack.column == parts * size) &&
           (rows == 1 || stack.row == columns * parts * size);
  }

  TX_FN bool by_columns() const {
    return stack.row == parts * size && stack.column == rows * stack.row;
  }

  TX_FN bool shuffles() const { return words <= kMostShuffled && stack.next == words * size; }

  // One group in any layout, as tiles whose columns are the lanes.
  [[gnu::noinline]] void copy(bool inwards, V* group, char* data, i64 count) const {
    const auto tile = [&](i64 word, i64 word_step, i64 offset, i64 stride, i64 length) TX_LAMBDA {
      const Tile near = {reinterpret_cast<char*>(group + word), word_step * step, size};
      const Tile far = {data + offset, stride, stack.next};
      copy_tile(inwards ? near : far, inwards ? far : near, length, count, size);
    };
    const i64 width = columns * parts;
    if (by_rows()) return tile(0, 1, 0, size, words);
    if (columns > 1 && stack.column == parts * size) {
      for (i64 i = 0; i < rows; ++i) tile(i * width, 1, i * stack.row, size, width);
    } else {
      for (i64 j = 0; j < columns; ++j)
        for (i64 part = 0; part < parts; ++part)
          tile(j * parts + part, width, j * stack.column + part * size, stack.row, rows);
    }
  }

  TX_FN void repeat(V* group, const char* matrix) const {
    for (i64 i = 0; i < rows; ++i, matrix += stack.row)
      for (i64 j = 0; j < columns; ++j) {
        const char* item = matrix + j * stack.column;
        *group++ = splat<V>(load<Lane<V>>(item));
        if (parts == 2) *group++ = splat<V>(load<Lane<V>>(item + size));
      }
  }

  // Spare lanes repeat the last matrix, and so ask for no swap or iteration of their own.
  [[gnu::noinline]] void read(V* groups, i64 count) const {
    i64 done = 0;
    if (count >= lanes && shuffles() && (by_rows() || by_columns())) {
      u8 places[kMostShuffled] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
      if (!by_rows())
        for (i64 j = 0, k = 0; j < columns; ++j)
          for (i64 i = 0; i < rows; ++i)
            for (i64 part = 0; part < parts; ++part) places[k++] = (i * columns + j) * parts + part;
      Shuffles<V>::in[words - 1](groups, stack.data, count / lanes, places);
      done = count / lanes * lanes;
    }
    for (; done < count; done += lanes) {
      V* group = groups + done / lanes * words;
      i64 distinct = stack.next ? min(lanes, count - done) : 1;
      if (distinct < lanes) repeat(group, stack.from(done + --distinct).data);
      if (distinct) copy(true, group, stack.from(done).data, distinct);
    }
  }

  [[gnu::noinline]] void write(V* groups, i64 count) const {
    i64 done = 0;
    if (count >= lanes && shuffles() && by_rows()) {
      Shuffles<V>::out[words - 1](stack.data, groups, count / lanes);
      done = count / lanes * lanes;
    }
    for (; done < count; done += lanes)
      copy(false, groups + done / lanes * words, stack.from(done).data, min(lanes, count - done));
  }
};

// Some consecutive matrices of every operand, and the scratch memory for them.
template <class V> struct Block {
  static constexpr i64 lanes = kLanes<V>;
  i64 first, count;
  char* scratch;
  i64 groups = ceil_divide(count, lanes);

  template <class Item> TX_FN Item* take(i64 per_group) {
    Item* items = reinterpret_cast<Item*>(scratch);
    scratch += groups * per_group * sizeof(Item);
    return items;
  }

  template <class Z> TX_FN void read(Z* to, Stack from, i64 rows, i64 columns) const {
    Transfer<V>{from.from(first), rows, columns, kParts<Z>}.read(reinterpret_cast<V*>(to), count);
  }

  template <class Z> TX_FN void write(Stack to, Z* from, i64 rows, i64 columns) const {
    Transfer<V>{to.from(first), rows, columns, kParts<Z>}.write(reinterpret_cast<V*>(from), count);
  }

  template <class Z> TX_FN void write(const FusedOutput& to, Z* from, i64 rows, i64 columns) const {
    if (to.data) write(stack_of(to, columns, sizeof(Z) / lanes), from, rows, columns);
  }

  // Group g's flags are masks[g * step].
  [[gnu::noinline]] void write_flags(const FusedOutput& to, const Mask<V>* masks, i64 step) const {
    const i64 stride = to.strides[0];
    for (i64 done = 0; to.data && done < count; done += lanes, masks += step) {
      const auto bytes = mask_bytes(*masks);
      char* flags = to.data + (first + done) * stride;
      if (stride == 1 && done + lanes <= count) store(flags, bytes);
      else for (i64 i = 0; i < min(lanes, count - done); ++i) flags[i * stride] = bytes[i];
    }
  }

  // Pivots count from 1 in memory, and from 0 in lanes.
  using Pivots = Like<V, i32>;

  void read_pivots(V* to, const FusedInput& from, i64 n) const {
    for (i64 done = 0; done < count; done += lanes, to += n) {
      Pivots pivots[kSmallMatrix];
      char* data = from.data + (first + done) * from.strides[0];
      const i64 distinct = from.strides[0] ? min(lanes, count - done) : 1;
      for (i64 i = 0; i < n; ++i) pivots[i] = load<i32>(data + i * from.strides[1]) - Pivots{};
      if (distinct > 1)
        copy_tile({reinterpret_cast<char*>(pivots), sizeof(Pivots), 4},
                  {data, from.strides[1], from.strides[0]}, n, distinct, 4);
      for (i64 i = 0; i < n; ++i) to[i] = convert<Lane<V>>(pivots[i] - 1);
    }
  }

  void write_pivots(const FusedOutput& to, const V* from, i64 n) const {
    for (i64 done = 0; done < count; done += lanes, from += n) {
      Pivots pivots[kSmallMatrix];
      for (i64 i = 0; i < n; ++i) pivots[i] = convert<i32>(from[i]) + 1;
      const Tile tile = {to.data + (first + done) * to.strides[0], 4, to.strides[0]};
      copy_tile(tile, {reinterpret_cast<char*>(pivots), sizeof(Pivots), 4}, n,
                min(lanes, count - done), 4);
    }
  }
};

// What one group takes.
struct Cost {
  i64 bytes;
  double nanoseconds;
  i64 busy_bytes = bytes;  // those that the longest step works on

  TX_FN i64 groups_in_block() const {
    return max<i64>(1, min(kMostGroups, (32 << 10) / busy_bytes));
  }
};

// Nanoseconds for a group that moves `items` and computes for `arithmetic` if it is real.
template <class Z> TX_FN double time_of(double fixed, double items, double arithmetic) {
  return fixed + 1.5 * kParts<Z> * items + (ComplexValued<Z> ? 2.5 : 1) * arithmetic;
}

}  // namespace in_lanes
TX_END
