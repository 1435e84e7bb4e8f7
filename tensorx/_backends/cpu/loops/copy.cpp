// Copies a tile between any two layouts. Only the size of an element matters here.
#include "memory.h"
#include "table.h"

TX_BEGIN

namespace {

template <class T> void copy_elements(Tile to, Tile from, i64 rows, i64 columns) {
  for (i64 row = 0; row < rows; ++row, to.data += to.row, from.data += from.row) {
    char* target = to.data;
    const char* source = from.data;
    _Pragma("GCC unroll 4")
    for (i64 i = 0; i < columns; ++i, target += to.column, source += from.column)
      store(target, load<T>(source));
  }
}

TX_FN Tile flipped(Tile tile) { return {tile.data, tile.column, tile.row}; }

// Calls f(start) for groups of `width` that cover `count` >= width; the last may overlap.
template <class F> TX_FN void cover(i64 count, i64 width, F f) {
  for (i64 start = 0; start < count; start += width)
    f(start + width > count ? count - width : start);
}

// Bytes shuffle cheaply only within 128 bits.
template <class T> using Shuffled = Vec<T, (sizeof(T) == 1 ? 16 : kVectorBytes) / sizeof(T)>;

// Lane i is lane Source(i) of the n vectors laid end to end.
template <int n, class Source, class V> TX_FN V select_lanes(const V* vectors) {
  constexpr int lanes = kLanes<V>;
  if constexpr (n == 2) {
    return shuffle<lanes>(vectors[0], vectors[1], [](int i) {
      return Source{}(i) < 2 * lanes ? Source{}(i) : -1;
    });
  } else {
    return shuffle<lanes>(select_lanes<n - 1, Source>(vectors), vectors[n - 1], [](int i) {
      return Source{}(i) / lanes == n - 1 ? Source{}(i) % lanes + lanes : i;
    });
  }
}

template <int n, int lanes, int k> struct Unzip {
  constexpr int operator()(int i) const { return i * n + k; }
};
template <int n, int lanes, int k> struct Zip {
  constexpr int operator()(int i) const {
    return (k * lanes + i) % n * lanes + (k * lanes + i) / n;
  }
};

// Between n separate rows and one run in which they alternate, as with the channels of an image.
template <class T, int n, bool zips> void regroup(Tile to, Tile from, i64 length) {
  using V = Shuffled<T>;
  constexpr int lanes = kLanes<V>;
  const auto place = [](Tile tile, bool mixed, i64 start, int k) TX_LAMBDA {
    return tile.data +
           (mixed ? (start * n + k * lanes) * sizeof(T) : k * tile.row + start * sizeof(T));
  };
  cover(length, lanes, [&](i64 start) TX_LAMBDA {
    V vectors[n];
    TX_UNROLL for (int k = 0; k < n; ++k) vectors[k] = load<V>(place(from, !zips, start, k));
    [&]<int... k>(Indices<k...>) TX_LAMBDA {
      (store(place(to, zips, start, k),
             select_lanes<n, Choose<zips, Zip<n, lanes, k>, Unzip<n, lanes, k>>>(vectors)), ...);
    }(UpTo<n>{});
  });
}

template <class T, bool zips> bool try_regroup(Tile to, Tile from, i64 n, i64 length) {
  if ((zips ? to : from).column != n * i64(sizeof(T)) || length < kLanes<Shuffled<T>>) return false;
  if (n == 2) regroup<T, 2, zips>(to, from, length);
  if (n == 3) regroup<T, 3, zips>(to, from, length);
  if (n == 4) regroup<T, 4, zips>(to, from, length);
  return n <= 4;
}

// 128 bits from each of several places, `stride` apart.
template <class V> TX_FN V load_pieces(const char* from, i64 stride) {
  if constexpr (sizeof(V) == 16) return load<V>(from);
#if defined(__AVX2__)
  else if constexpr (sizeof(V) == 32)
    return bit_cast<V>(_mm256_loadu2_m128i((const __m128i*)(from + stride), (const __m128i*)from));
#endif
#if defined(__AVX512F__)
  else {
    __m512i x = _mm512_castsi256_si512(load_pieces<Vec<i64, 4>>(from, stride));
    x = _mm512_inserti32x4(x, load<__m128i>(from + 2 * stride), 2);
    return bit_cast<V>(_mm512_inserti32x4(x, load<__m128i>(from + 3 * stride), 3));
  }
#endif
}

// Reads `side` elements from each of V's worth of lines, and gives them transposed. That is one
// square a whole V wide, or as many squares 128 bits wide as V holds.
template <int side, class V> TX_FN void read_transposed(V* x, const char* source, i64 stride) {
  static constexpr int lanes = kLanes<V>;
  V y[side];
  TX_UNROLL for (int i = 0; i < side; ++i)
    x[i] = side == lanes ? load<V>(source + i * stride)
                         : load_pieces<V>(source + i * stride, side * stride);
  TX_UNROLL for (int round = 1; round < side; round *= 2) {
    TX_UNROLL for (int i = 0; i < side / 2; ++i) {
      y[2 * i] = shuffle<lanes>(x[i], x[i + side / 2], [](int j) {
        return j / side * side + j % side / 2 + j % 2 * lanes;
      });
      y[2 * i + 1] = shuffle<lanes>(x[i], x[i + side / 2], [](int j) {
        return j / side * side + side / 2 + j % side / 2 + j % 2 * lanes;
      });
    }
    TX_UNROLL for (int i = 0; i < side; ++i) x[i] = y[i];
  }
}

// Rows of `from` are adjacent. With `by_lines`, both sides move in whole cache lines even if V is
// narrower, because lines a power of two apart would evict each other between their pieces.
template <class V, int side, bool by_lines = false>
void transpose(Tile to, Tile from, i64 rows, i64 columns) {
  static constexpr int size = sizeof(Lane<V>), vectors = by_lines ? 64 / sizeof(V) : 1;
  static constexpr int width = vectors * kLanes<V>, height = by_lines ? width : side;
  // There are too many short streams for the processor to foresee. A narrow tile is followed by
  // its continuation, and in a wide one the next lines come next.
  const i64 read_ahead = columns <= width ? rows * size : width * from.column;
  const i64 write_ahead = rows <= width ? columns * size : 64;
  cover(columns, width, [&](i64 column) TX_LAMBDA {
    cover(rows, height, [&](i64 row) TX_LAMBDA {
      const char* source = from.data + column * from.column + row * size;
      i64 stride = from.column;
      if (row * size % 64 == 0)
        TX_UNROLL for (int i = 0; i < width; ++i)
          __builtin_prefetch(source + i * stride + read_ahead, 0, 2);
      V lines[width][vectors];
      if constexpr (vectors > 1) {
        _Pragma("GCC unroll 2") for (int i = 0; i < width; ++i)
          TX_UNROLL for (int v = 0; v < vectors; ++v)
            lines[i][v] = opaque(load<V>(source + i * stride + v * sizeof(V)));
        source = reinterpret_cast<const char*>(lines), stride = 64;
      }
      for (int top = 0; top < height; top += side) {
        V x[vectors][side];
        TX_UNROLL for (int v = 0; v < vectors; ++v)
          read_transposed<side>(x[v], source + v * kLanes<V> * stride + top * size, stride);
        TX_UNROLL for (int i = 0; i < side; ++i) {
          char* target = to.data + (row + top + i) * to.row + column * size;
          TX_UNROLL for (int v = 0; v < vectors; ++v) store(target + v * sizeof(V), x[v][i]);
          __builtin_prefetch(target + write_ahead, 1, 2);
        }
      }
    });
  });
}

template <class T> bool try_transpose(Tile to, Tile from, i64 rows, i64 columns) {
  constexpr int side = 16 / sizeof(T);
  using Wide = Vec<T, (sizeof(T) == 1 && kVectorBytes > 32 ? 32 : kVectorBytes) / sizeof(T)>;
  if (try_regroup<T, false>(to, from, rows, columns)) return true;
  if (try_regroup<T, true>(flipped(to), flipped(from), columns, rows)) return true;
  if (rows < side || columns < side) return false;
  if constexpr (sizeof(T) >= 4) {
    constexpr int square = kVectorBytes == 64 ? kLanes<Wide> : side;
    const bool pays = kVectorBytes == 64 || to.row % 512 == 0 || from.column % 512 == 0;
    if (pays && rows * sizeof(T) >= 64 && columns * sizeof(T) >= 64)
      return transpose<Wide, square, true>(to, from, rows, columns), true;
  }
  if (columns >= kLanes<Wide>) transpose<Wide, side>(to, from, rows, columns);
  else transpose<Vec<T, side>, side>(to, from, rows, columns);
  return true;
}

// Rows whose elements repeat, run backwards, or are every second one.
template <class T> bool try_gather(Tile to, Tile from, i64 rows, i64 columns) {
  using V = Shuffled<T>;
  constexpr i64 size = sizeof(T);
  constexpr int lanes = kLanes<V>;
  const auto each = [&](auto fetch) TX_LAMBDA {
    for (i64 row = 0; row < rows; ++row, to.data += to.row, from.data += from.row)
      cover(columns, lanes, [&](i64 i) TX_LAMBDA {
        const char* at = from.data + i * from.column;
        // For the next tile, so that memory stays busy while this one is used.
        __builtin_prefetch(at + 1024 * from.column, 0, 2);
        __builtin_prefetch(at + (1024 + lanes / 2) * from.column, 0, 2);
        store(to.data + i * size, fetch(at));
      });
    return true;
  };
  if (columns < lanes) {
    if (from.column != 0) return false;
    for (i64 row = 0; row < rows; ++row, to.data += to.row, from.data += from.row)
      store_part(to.data, splat<V>(load<T>(from.data)), columns * size);
    return true;
  }
  if (from.column == 0) return each([](const char* at) TX_LAMBDA { return splat<V>(load<T>(at)); });
  if (from.column == -size)
    return each([](const char* at) TX_LAMBDA {
      const V x = load<V>(at - (lanes - 1) * size);
      return shuffle<lanes>(x, x, [](int i) { return lanes - 1 - i; });
    });
  if (from.column == 2 * size)
    return each([](const char* at) TX_LAMBDA {
      // The second load starts one early, so as to end on the last element.
      return shuffle<lanes>(load<V>(at), load<V>(at + (lanes - 1) * size),
                            [](int i) { return 2 * i + (2 * i >= lanes); });
    });
  return false;
}

template <class T> void copy_sized(Tile to, Tile from, i64 rows, i64 columns) {
  constexpr i64 size = sizeof(T);
  const auto flip = [&]() TX_LAMBDA {
    const i64 count = rows;
    to = flipped(to), from = flipped(from), rows = columns, columns = count;
  };
  if (columns == 1 || (to.column != size && to.row == size && rows > 1)) flip();
  if (to.column == size && from.column == size) {
    for (i64 row = 0; row < rows; ++row, to.data += to.row, from.data += from.row)
      copy_bytes(to.data, from.data, columns * size);
    return;
  }
  if constexpr (size <= 8) {
    if (to.column == size) {
      if (from.row == size && from.column && rows > 1 && try_transpose<T>(to, from, rows, columns))
        return;
      if (try_gather<T>(to, from, rows, columns)) return;
    }
  } else if (to.column == size && from.row == size && rows >= 4) {
    // A line of the cache at a time on both sides, since rows may evict one another.
    for (; columns > 4; columns -= 4, to.data += 4 * size, from.data += 4 * from.column)
      copy_elements<T>(to, from, rows, 4);
  }
  if (columns < 8 && rows > columns) flip();
  copy_elements<T>(to, from, rows, columns);
}

}  // namespace

void copy_tile(Tile to, Tile from, int64_t rows, int64_t columns, int itemsize) {
  by_size(itemsize, [&]<class T>(T) TX_LAMBDA { copy_sized<T>(to, from, rows, columns); });
}

TX_END
