// Turns the row swaps of an LU factorisation into a permutation and its inverse.
#include "table.h"
// After the vector overloads:
#include "../../scalar/fused/matrix_params.h"
#include "elements.h"

TX_BEGIN

namespace {

FusedPlan plan(const void* given) {
  const MatrixParams& params = *static_cast<const MatrixParams*>(given);
  return {params.count, 0, 3.0 * params.count * params.rows};
}

void work(const void* given, int64_t begin, int64_t end, char*) {
  const MatrixParams& params = *static_cast<const MatrixParams*>(given);
  const i64 rows = params.rows;
  for (i64 task = begin; task < end; ++task) {
    i64* const order = (i64*)(params.first.data + task * params.first.strides[0]);
    i64* const places = (i64*)(params.second.data + task * params.second.strides[0]);
    const char* const pivots = params.pivots.data + task * params.pivots.strides[0];
    for (i64 i = 0; i < rows; ++i) order[i] = i;
    for (i64 i = 0; i < params.columns; ++i) {
      const i64 pivot = *(const i32*)(pivots + i * params.pivots.strides[1]);
      const i64 other = min(max(pivot, i64{1}), rows) - 1, row = order[other];
      order[other] = order[i], order[i] = row;
    }
    for (i64 i = 0; i < rows; ++i) places[order[i]] = i;
  }
}

}  // namespace

const FusedKernel* find_row_orders(const char* name, int dtype) {
  static constexpr FusedKernel kernels[] = {{"row_orders", kCode<i32>, plan, work}};
  return find_kernel(kernels, name, dtype);
}

TX_END
