// Runs an elementwise kernel over a tile. Repeated values and the ends of rows are copied into
// whole vectors, so every element goes through the same code.
#include "memory.h"
#include "table.h"

TX_BEGIN

namespace {

constexpr int kLine = 64;
struct alignas(kLine) Spare { char bytes[16 * kVectorBytes]; };  // the widest operand of any kernel

TX_FN Vec<u64> repeated(const char* item, int itemsize) {
  switch (itemsize) {
    case 1: return bit_cast<Vec<u64>>(splat<Vec<u8>>(load<u8>(item)));
    case 2: return bit_cast<Vec<u64>>(splat<Vec<u16>>(load<u16>(item)));
    case 4: return bit_cast<Vec<u64>>(splat<Vec<u32>>(load<u32>(item)));
    case 8: return splat<Vec<u64>>(load<u64>(item));
    default:
      return select((lane_numbers<Vec<u64>>() & 1) == 0, splat<Vec<u64>>(load<u64>(item)),
                    splat<Vec<u64>>(load<u64>(item + 8)));
  }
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
        store(spare[i].bytes + at, select(is_given, load_part<Vec<u8>>(inputs[i] + at, part), first));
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
void map_rows(const MapKernel& kernel, const Tile* tiles, i64 rows, i64 columns, bool stream,
              const Tile* ahead) {
  const int itemsize = kernel.itemsizes[0];
  for (i64 index = 0; index < rows; ++index) {
    Row<arity> row(kernel, tiles, index, ahead);
    i64 count = columns;
    // Streaming needs whole cache lines, and ordinary stores are faster within them.
    const i64 gap = -reinterpret_cast<uintptr_t>(row.out) & (kLine - 1);
    const bool aligns = count * itemsize >= 32 * kLine && (gap & (itemsize - 1)) == 0;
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
  if (kernel->arity == 1) map_rows<1>(*kernel, tiles, rows, columns, stream, ahead);
  else if (kernel->arity == 2) map_rows<2>(*kernel, tiles, rows, columns, stream, ahead);
  else map_rows<3>(*kernel, tiles, rows, columns, stream, ahead);
}

void map_tile(const MapKernel* kernel, const Tile* tiles, int64_t rows, int64_t columns,
              bool stream) {
  map_and_fetch(kernel, tiles, rows, columns, stream, nullptr);
}

TX_END
