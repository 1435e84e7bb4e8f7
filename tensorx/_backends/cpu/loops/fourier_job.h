// The lines of one launch, and where they lie.
#pragma once

#include "fourier_moves.h"
#include "fourier_table.h"

TX_BEGIN
namespace fourier {

// One operand. Strides are in bytes.
struct Side {
  char* data;
  i64 count, step;  // along a line
  bool is_real;
  i64 strides[3];   // between lines
};

template <class T> struct Job {
  const Table<T>& table;
  Side x, out;
  i64 sizes[3] = {1, 1, 1}, lines = 1;
  bool inverse;
  T scale;

  explicit Job(const void* given) : Job(*static_cast<const FourierParams*>(given)) {}

  explicit Job(const FourierParams& params)
      : table(*reinterpret_cast<const Table<T>*>(params.table.data)) {
    const FourierLines& given = params.lines;
    const i64 shape[] = {given.size0, given.size1, given.size2, given.size3};
    const i64 *from = params.x.strides, *to = params.out.strides;
    const i64 length = table.method.length << table.method.packed, axis = given.axis;
    const i64 count = min(shape[axis], given.to_real ? length / 2 + 1 : length);
    x = {params.x.data, count, from[axis], bool(given.from_real), {}};
    out = {params.out.data, given.kept, to[axis], bool(given.to_real), {}};
    inverse = given.inverse;
    // `untangle` doubles a spectrum. Unpacked, half of one gives half of the real signal.
    scale = params.scale * (table.method.packed ? x.is_real ? 0.5 : 1 : out.is_real ? 2 : 1);

    // Neighbouring lines share the lanes. They follow the output, unless its lines are contiguous.
    const bool follows_x = out.step == i64(sizeof(T)) * (out.is_real ? 1 : 2);
    int axes[3], found = 0;
    for (int each = 3; each >= 0; --each) {
      if (each == axis || shape[each] == 1) continue;
      int place = found++;
      for (; place && follows_x && u64(from[each] - 1) < u64(from[axes[place - 1]] - 1); --place)
        axes[place] = axes[place - 1];
      axes[place] = each;
    }
    for (int i = 0, last = -1; i < found; lines *= shape[axes[i++]]) {
      if (last < 0 || from[axes[i]] != x.strides[last] * sizes[last] ||
          to[axes[i]] != out.strides[last] * sizes[last])
        ++last, x.strides[last] = from[axes[i]], out.strides[last] = to[axes[i]];
      sizes[last] *= shape[axes[i]];
    }
  }

  // Whether a real signal's half spectrum is mirrored to make the whole. An inverse transform is
  // then the conjugate of the forward one.
  bool mirrors() const {
    return x.is_real && table.method.packed && out.count == 2 * table.method.length;
  }
  bool runs_backwards() const { return inverse && !mirrors(); }

  char* start(const Side& side, i64 line) const {
    if (line < sizes[0]) return side.data + line * side.strides[0];
    const i64 outer = line / sizes[0];
    return side.data + line % sizes[0] * side.strides[0] + outer % sizes[1] * side.strides[1] +
           outer / sizes[1] * side.strides[2];
  }
};

}  // namespace fourier
TX_END
