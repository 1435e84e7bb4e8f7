// The parts of one instruction set's table.
#pragma once

#include <string.h>

#include "loops.h"
#include "simd.h"

TX_BEGIN

// Tables must be constants: code that built them at start-up would run on any processor.
template <class Kernel>
const Kernel* find_kernel(const Kernel* kernels, int count, const char* name, int dtype) {
  for (const Kernel* kernel = kernels; kernel != kernels + count; ++kernel)
    if (kernel->dtype == dtype && strcmp(kernel->name, name) == 0) return kernel;
  return nullptr;
}

template <class Kernel, int count>
const Kernel* find_kernel(const Kernel (&kernels)[count], const char* name, int dtype) {
  return find_kernel(kernels, count, name, dtype);
}

TX_FN i64 ceil_divide(i64 a, i64 b) { return (a + b - 1) / b; }
TX_FN i64 whole_lines(i64 bytes) { return (bytes + 63) & -64; }

// Calls f with a value of the type that stands for all elements of that size.
template <class F> TX_FN auto by_size(int itemsize, F f) {
  switch (itemsize) {
    case 1: return f(u8{});
    case 2: return f(u16{});
    case 4: return f(u32{});
    case 8: return f(u64{});
    default: return f(Vec<u64, 2>{});
  }
}

const MapKernel* find_exact_map(const char* name, int dtype);
const MapKernel* find_real_function(const char* name, int dtype);
const MapKernel* find_special_function(const char* name, int dtype);
const MapKernel* find_complex_function(const char* name, int dtype);
const MapKernel* find_ufunc(const char* name, int dtype);
const MapKernel* find_cast(int to, int from);
const ReduceKernel* find_reduce(const char* name, int dtype);
const ReduceKernel* find_arg_reduce(const char* name, int dtype);
const ScanKernel* find_scan(const char* name, int dtype);
const ProductKernel* find_product(const char* name, int dtype);
const ProductKernel* find_widening_product(const char* name, int dtype);
const PairKernel* find_pairs();
void map_tile(const MapKernel*, const Tile* tiles, int64_t rows, int64_t columns, bool stream);
void map_and_fetch(const MapKernel*, const Tile* tiles, int64_t rows, int64_t columns, bool stream,
                   const Tile* ahead);
void copy_tile(Tile to, Tile from, int64_t rows, int64_t columns, int itemsize);
const SortKernel* find_sort(int dtype);
IndexLoop find_gather(int itemsize);
IndexLoop find_scatter(const char* name, int source_dtype);
int64_t count_true(const char* mask, int64_t size);
void compact(const CompactJob*);
const FusedKernel* find_row_kernel(const char* name, int dtype);
const FusedKernel* find_sum_of_terms(const char* name, int dtype);
const FusedKernel* find_draw(const char* name, int dtype);
const FusedKernel* find_attention(const char* name, int dtype);
const FusedKernel* find_window_kernel(const char* name, int dtype);
const FusedKernel* find_fourier(const char* name, int dtype);
const FusedKernel* find_small_matrix_kernel(const char* name, int dtype);
const FusedKernel* find_factorisation(const char* name, int dtype);
const FusedKernel* find_row_orders(const char* name, int dtype);
const FusedKernel* find_spectrum(const char* name, int dtype);
const FusedKernel* find_sparse_kernel(const char* name, int dtype);
const FusedKernel* find_statistic(const char* name, int dtype);
const FusedKernel* find_distribution(const char* name, int dtype);

TX_END
