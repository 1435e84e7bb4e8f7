// Assembles one instruction set's table.
#include "table.h"

#include "memory.h"

TX_BEGIN

const MapKernel* find_ufunc(const char* name, int dtype);

static const MapKernel* find_map(const char* name, int dtype) {
  if (const MapKernel* kernel = find_exact_map(name, dtype)) return kernel;
  if (const MapKernel* kernel = find_real_function(name, dtype)) return kernel;
  if (const MapKernel* kernel = find_special_function(name, dtype)) return kernel;
  if (const MapKernel* kernel = find_ufunc(name, dtype)) return kernel;
  return find_complex_function(name, dtype);
}

static const ReduceKernel* find_any_reduce(const char* name, int dtype) {
  const ReduceKernel* kernel = find_reduce(name, dtype);
  return kernel ? kernel : find_arg_reduce(name, dtype);
}

static const FusedKernel* find_fused(const char* name, int dtype) {
  static constexpr decltype(Loops::find_fused) families[] = {find_row_kernel, find_draw,
      find_attention, find_sum_of_terms, find_window_kernel, find_fourier, find_small_matrix_kernel,
      find_factorisation, find_spectrum, find_sparse_kernel, find_statistic, find_distribution, find_row_orders};
  for (const auto find : families)
    if (const FusedKernel* kernel = find(name, dtype)) return kernel;
  return nullptr;
}

static uint64_t read_bytes(const char* data, int64_t bytes) {
  using V = Vec<u64>;
  V seen[4] = {};
  for (const char* end = data + bytes - sizeof seen; data <= end; data += sizeof seen)
    TX_UNROLL for (int i = 0; i < 4; ++i) seen[i] |= load<V>(data + i * sizeof(V));
  return any((seen[0] | seen[1] | seen[2] | seen[3]) != 0);
}

extern constinit const Loops loops = {
    find_map,      find_cast,    find_any_reduce, find_scan,  find_product, map_tile,
    map_and_fetch, stream_fence, copy_tile,       read_bytes, find_sort,   find_gather,
    find_scatter,  count_true,   compact,         find_fused, find_widening_product, find_pairs};

TX_END
