// Runs an elementwise kernel over a tile. Repeated values and the ends of rows are copied into
// whole vectors, so every element goes through the same code.
#include "map_rows.h"
#include "memory.h"
#include "table.h"

TX_BEGIN

namespace {

constexpr int kLine = 64;
// Bytes, from which a row's output is aligned, and from which that pays even for a cheap kernel.
constexpr int kAlignedRow = 32 * kLine, kLongRow = 64 * kLine;
struct alignas(kLine) Spare { char bytes[16 * kVectorBytes]; };  // the widest operand of any kernel

TX_FN Vec<u64> repeated(const char* item, int itemsize) {
  return by_size(itemsize, [=]<class T>(T) TX_LAMBDA {
    return bit_cast<Vec<u64>>(Piece<sizeof(T), kVectorBytes / sizeof(T)>::repeated(item));
  });
}

template <int arity> struct Row {
  const MapKernel& kernel;
  char* out;
  const char* inputs[arity + 1];
  int64_t steps[arity + 1];
  Spare spare[arity + 1];

  TX_FN Row(const MapKernel& kernel, const Tile* tiles, i64 row, const Tile* ahead)
      : kernel(kernel), out(tiles[0].data + row * tiles[0].row) {
    TX_UNROLL for (int i = 0; i < arity; ++i) {
      const Tile& tile = tiles[i + 1];
      const int itemsize = kernel.itemsizes[i + 1], bytes = kernel.lanes * itemsize;
      inputs[i] = tile.data + row * tile.row;
      steps[i] = tile.column ? bytes : 0;
      if (tile.column) continue;
      const Vec<u64> value = repeated(inputs[i], itemsize);
      for (int at = 0; at < bytes; at += kVectorBytes) store(spare[i].bytes + at, value);
      inputs[i] = spare[i].bytes;
    }
    inputs[arity] = ahead ? ahead->data + row * ahead->row : inputs[0] + (arity == 1) * kReadAhead;
    steps[arity] = ahead ? ahead->column * kernel.lanes : (arity == 1) * steps[0];
  }

  TX_FN void advance(i64 count) {
    out += count * kernel.itemsizes[0];
    TX_UNROLL for (int i = 0; i < arity; ++i)
      if (steps[i]) inputs[i] += count * kernel.itemsizes[i + 1];
  }

  TX_FN void run_part(i64 count) {
    if (kernel.rows) {
      Tile tiles[arity + 1] = {{out}};
      TX_UNROLL for (int i = 0; i < arity; ++i)
        tiles[i + 1] = {const_cast<char*>(inputs[i]), 0, steps[i]};
      kernel.rows(tiles, 1, count);
      return advance(count);
    }
    const char* padded[arity + 1];
    padded[arity] = inputs[arity];
    TX_UNROLL for (int i = 0; i < arity; ++i) {
      padded[i] = spare[i].bytes;
      if (!steps[i]) continue;
      const i64 bytes = count * kernel.itemsizes[i + 1];
      // Zeros in the spare lanes would raise flags of their own, as in 0 / 0.
      const auto first = bit_cast<Vec<u8>>(repeated(inputs[i], kernel.itemsizes[i + 1]));
      for (i64 at = 0; at < steps[i]; at += kVectorBytes) {
        const i64 part = bytes - at < 0 ? 0 : bytes - at > kVectorBytes ? kVectorBytes : bytes - at;
        const auto is_given = lane_numbers<Vec<u8>>() < static_cast<u8>(part);
        const auto given = load_part<Vec<u8>>(inputs[i] + at, part);
        store(spare[i].bytes + at, select(is_given, given, first));
      }
    }
    kernel.body(spare[arity].bytes, padded, steps, 1, false);
    copy_bytes(out, spare[arity].bytes, count * kernel.itemsizes[0]);
    advance(count);
  }

  TX_FN void run(i64 count, bool stream) {
    if (const i64 vectors = count >> __builtin_ctz(kernel.lanes)) {
      kernel.body(out, inputs, steps, vectors, stream);
      advance(vectors * kernel.lanes);
    }
    if (const i64 rest = count & (kernel.lanes - 1)) run_part(rest);
  }

  __attribute__((noinline)) void run_head(i64 count) { run(count, false); }
};

template <int arity>
void each_row(const MapKernel& kernel, const Tile* tiles, i64 rows, i64 columns, bool stream,
              const Tile* ahead) {
  const int itemsize = kernel.itemsizes[0];
  for (i64 index = 0; index < rows; ++index) {
    Row<arity> row(kernel, tiles, index, ahead);
    i64 count = columns;
    // Streaming needs whole cache lines, and ordinary stores are faster within them.
    const i64 gap = -reinterpret_cast<uintptr_t>(row.out) & (kLine - 1);
    const bool aligns = count * itemsize >= kAlignedRow && (gap & (itemsize - 1)) == 0;
    if (aligns && gap) {
      row.run_head(gap / itemsize);
      count -= gap / itemsize;
    }
    row.run(count, stream && aligns);
  }
}

}  // namespace

void map_and_fetch(const MapKernel* kernel, const Tile* tiles, int64_t rows, int64_t columns,
                   bool stream, const Tile* ahead) {
  if (kernel->arity == 1) each_row<1>(*kernel, tiles, rows, columns, stream, ahead);
  else if (kernel->arity == 2) each_row<2>(*kernel, tiles, rows, columns, stream, ahead);
  else each_row<3>(*kernel, tiles, rows, columns, stream, ahead);
}

void map_tile(const MapKernel* kernel, const Tile* tiles, int64_t rows, int64_t columns,
              bool stream) {
  if (kernel->rows && columns * kernel->itemsizes[0] < (stream ? kAlignedRow : kLongRow))
    return kernel->rows(tiles, rows, columns);
  map_and_fetch(kernel, tiles, rows, columns, stream, nullptr);
}

TX_END
