// Runs _backends/scalar/fused/sums_of_terms.h. A block takes 32 by 32 results, and a thread four
// rows of one column. The operands that have the depth pass through shared memory.
#include "walk.h"
// After the conversions:
#include "_backends/scalar/fused/sums_of_terms.h"

TX_BEGIN

template <Name name, class... All> constexpr auto find_terms(List<All...>) {
  return FirstOf<Candidate<name == All::name, All>...>{};
}

template <bool, Name name, class T> struct Sums {
  using Given = Arguments<TermParams, false, 0>;
  using Kernel = decltype(find_terms<name>(TermKernels{}));
  static constexpr int kEdge = 32, kStep = kThreads / kEdge, kShare = kEdge / kStep;
  static constexpr Bounds kBounds = {kThreads, 1};  // two would spill on sm_120
  struct Square { T at[kEdge][kEdge + 1]; };

  static TX_FN char* address(const FusedOperand& x, i64 matrix, i64 row, i64 column) {
    return x.data + matrix * x.strides[0] + row * x.strides[1] + column * x.strides[2];
  }

  // With adjacent threads along whichever axis is closer in memory.
  static TX_FN void stage(Square& square, const FusedOperand& x, i64 matrix, i64 top, i64 left,
                          int rows, int columns) {
    const bool by_rows = abs(x.strides[1]) < abs(x.strides[2]);
#pragma unroll
    for (int i = 0; i < kShare; ++i) {
      const int near = threadIdx.x % kEdge, far = threadIdx.x / kEdge + i * kStep;
      const int r = by_rows ? near : far, c = by_rows ? far : near;
      const bool inside = r < rows && c < columns;
      square.at[r][c] = inside ? load<T>(address(x, matrix, top + r, left + c)) : 0;
    }
  }

  static TX_FN void run(const Given& given) {
    __shared__ Square scalars[1 + Kernel::scaled], passing, weights;  // the scales come second
    const TermParams& params = given.job;
    const u32 across = (params.columns + kEdge - 1) / kEdge;
    const u32 down = (params.rows + kEdge - 1) / kEdge;
    const i64 left = i64(blockIdx.x % across) * kEdge, matrix = blockIdx.x / across / down;
    const i64 top = i64(blockIdx.x / across % down) * kEdge;
    const int rows = min<i64>(kEdge, params.rows - top), x = threadIdx.x % kEdge;
    const int columns = min<i64>(kEdge, params.columns - left), y = threadIdx.x / kEdge;
    T own[kShare] = {}, totals[kShare] = {};
#pragma unroll
    for (int i = 0; i < kShare; ++i)
      if (y + i * kStep < rows && x < columns)
        own[i] = load<T>(address(params.own, matrix, top + y + i * kStep, left + x));
    for (i64 front = 0; front < params.depth; front += kEdge) {
      const int depth = min<i64>(kEdge, params.depth - front);
      stage(scalars[0], params.scalars, matrix, top, front, rows, depth);
      if constexpr (Kernel::scaled)
        stage(scalars[1], params.scales, matrix, top, front, rows, depth);
      stage(passing, params.passing, matrix, front, left, depth, columns);
      stage(weights, params.weights, matrix, front, left, depth, columns);
      __syncthreads();
      T parts[kShare] = {};
      for (int d = 0; d < depth; ++d)
#pragma unroll
        for (int i = 0; i < kShare; ++i) {
          const int r = y + i * kStep;
          T weight = weights.at[d][x];
          if constexpr (Kernel::scaled) weight *= scalars[1].at[r][d];
          parts[i] = Kernel::take(parts[i], scalars[0].at[r][d], own[i], passing.at[d][x], weight);
        }
#pragma unroll
      for (int i = 0; i < kShare; ++i) totals[i] += parts[i];
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < kShare; ++i)
      if (y + i * kStep < rows && x < columns)
        store(address(params.out, matrix, top + y + i * kStep, left + x), totals[i]);
  }
};

TX_END
