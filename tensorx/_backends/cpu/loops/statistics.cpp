// Finds the kernels of statistics, and stages their operands.
#include "statistics.h"

TX_BEGIN

void convert_line(Line to, Line from, i64 count) {
  const int to_size = itemsize_of(to.dtype), from_size = itemsize_of(from.dtype);
  const auto tile = [](Line line) { return Tile{line.data, 0, line.step}; };
  if (to.dtype == from.dtype) return copy_tile(tile(to), tile(from), 1, count, to_size);
  const MapKernel* const cast = find_cast(to.dtype, from.dtype);
  const bool gathers = from.step != from_size, scatters = to.step != to_size;
  constexpr i64 kBlock = 512;
  alignas(64) char gathered[kBlock * sizeof(double)], converted[kBlock * sizeof(double)];
  const i64 block = gathers || scatters ? kBlock : count;
  for (i64 first = 0; first < count; first += block) {
    const i64 size = min(block, count - first);
    const Tile source = tile(from.from(first)), target = tile(to.from(first));
    const Tile tiles[] = {scatters ? Tile{converted, 0, to_size} : target,
                          gathers ? Tile{gathered, 0, from_size} : source};
    if (gathers) copy_tile(tiles[1], source, 1, size, from_size);
    map_tile(cast, tiles, 1, size, false);
    if (scatters) copy_tile(target, tiles[0], 1, size, to_size);
  }
}

const FusedKernel* find_statistic(const char* name, int dtype) {
  if (strcmp(name, "quantiles") == 0) return find_quantiles(dtype);
  if (strcmp(name, "tally") == 0) return find_tally(dtype);
  if (strcmp(name, "interp") == 0) return find_interp(dtype);
  if (strcmp(name, "convolve") == 0) return find_convolve(dtype);
  return nullptr;
}

TX_END
