// Runs _backends/scalar/fused/sums_of_terms.h like a matrix product: a register tile over packed
// panels.
#include "poll.h"
#include "elements.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/fused/sums_of_terms.h"

TX_BEGIN

namespace {

template <class Terms, class T> struct Sums {
  using V = Vec<T>;
  static constexpr i64 size = sizeof(T), lanes = kLanes<V>;
  static constexpr i64 kPanel = 256 / size, kRows = 192, kDepth = 64;  // of a task, and of a step
  static constexpr int kBand = kVectorBytes == 64 && Terms::effort == 1 ? 8 : 4;
  struct alignas(64) Line { V at[kPanel / lanes]; };
  struct Scratch {
    Line own[kRows], totals[kRows], passing[kDepth], weights[kDepth];
    T scalars[kRows][kDepth], scales[Terms::scaled ? kRows : 1][kDepth];
  };

  template <class Row> static Tile tile(Row* rows) {
    return {reinterpret_cast<char*>(rows), sizeof(Row), size};
  }

  template <int rows> static TX_FN void add_band(Scratch& s, i64 top, i64 v, i64 depth) {
    V own[rows], totals[rows];
    TX_UNROLL for (int r = 0; r < rows; ++r) own[r] = s.own[top + r].at[v], totals[r] = V{};
    for (i64 d = 0; d < depth; ++d) {
      const V passing = s.passing[d].at[v], weight = s.weights[d].at[v];
      TX_UNROLL for (int r = 0; r < rows; ++r) {
        const V scalar = splat<V>(s.scalars[top + r][d]);
        const V scaled = Terms::scaled ? weight * splat<V>(s.scales[top + r][d]) : weight;
        totals[r] = Terms::take(totals[r], scalar, own[r], passing, scaled);
      }
    }
    TX_UNROLL for (int r = 0; r < rows; ++r) s.totals[top + r].at[v] += totals[r];
  }

  static FusedPlan plan(const void* given) {
    const TermParams& params = *static_cast<const TermParams*>(given);
    const i64 stack = params.batch, rows = params.rows;
    const i64 columns = params.columns, depth = params.depth;
    return {stack * ceil_divide(rows, kRows) * ceil_divide(columns, kPanel), sizeof(Scratch),
            stack * (50 + 0.01 * size * Terms::effort * rows * (columns + lanes) * depth)};
  }

  static void work(const void* given, int64_t begin, int64_t end, char* scratch) {
    const TermParams& params = *static_cast<const TermParams*>(given);
    const i64 down = ceil_divide(params.rows, kRows);
    const i64 across = ceil_divide(params.columns, kPanel);
    Scratch& s = *reinterpret_cast<Scratch*>(scratch);
    InterruptPoller poller;
    for (i64 task = begin; task < end; ++task) {
      const i64 left = task % across * kPanel, top = task / across % down * kRows;
      const i64 rows = min(kRows, params.rows - top);
      const i64 columns = min(kPanel, params.columns - left);
      const i64 vectors = ceil_divide(columns, lanes);
      const auto part = [&](const FusedOperand& operand, i64 row, i64 column) {
        const auto& [data, strides] = operand;
        return Tile{data + task / across / down * strides[0] + row * strides[1] +
                        column * strides[2], strides[1], strides[2]};
      };
      const auto pack = [&](Line* lines, const FusedOperand& operand, i64 row, i64 count) {
        for (i64 i = 0; i < count; ++i) lines[i].at[vectors - 1] = V{};
        copy_tile(tile(lines), part(operand, row, left), count, columns, size);
      };
      pack(s.own, params.own, top, rows);
      memset(s.totals, 0, rows * sizeof(Line));
      for (i64 front = 0; front < params.depth; front += kDepth) {
        const i64 depth = min(kDepth, params.depth - front);
        pack(s.passing, params.passing, front, depth);
        pack(s.weights, params.weights, front, depth);
        copy_tile(tile(s.scalars), part(params.scalars, top, front), rows, depth, size);
        if (Terms::scaled)
          copy_tile(tile(s.scales), part(params.scales, top, front), rows, depth, size);
        for (i64 row = 0; row < rows; row += row + kBand <= rows ? kBand : 1)
          for (i64 v = 0; v < vectors; ++v)
            row + kBand <= rows ? add_band<kBand>(s, row, v, depth) : add_band<1>(s, row, v, depth);
        poller.after(rows * vectors * depth);
      }
      copy_tile(part(params.out, top, left), tile(s.totals), rows, columns, size);
    }
  }

  static constexpr FusedKernel kernel = {Terms::name, kCode<T>, plan, work};
};

template <class... All> const FusedKernel* find_among(const char* name, int dtype, List<All...>) {
  static constexpr FusedKernel kernels[] = {Sums<All, float>::kernel...,
                                            Sums<All, double>::kernel...};
  return find_kernel(kernels, name, dtype);
}

}  // namespace

const FusedKernel* find_sum_of_terms(const char* name, int dtype) {
  return find_among(name, dtype, TermKernels{});
}

TX_END
