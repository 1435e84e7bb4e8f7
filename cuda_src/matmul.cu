// Matrix products over a semiring, for any dtype and strides. A block takes a square of the
// result, 16 * side on each edge, and a thread holds side * side of its elements in registers.
#include "walk.h"
// After the conversions:
#include "_backends/scalar/lookup.h"
#include "_backends/scalar/monoids.h"

TX_BEGIN

template <Name name, class... All> constexpr auto find_semiring(List<All...>) {
  return FirstOf<Candidate<name == All::name, All>...>{};
}

// Integers wrap alike in any unsigned type that is wide enough.
template <class T>
using Accumulator =
    Choose<HalfWidth<T>, float,
           Choose<Integer<T> || kSame<T, Bool>, Choose<sizeof(T) == 8, u64, u32>, T>>;

// The walk is over the stack of products.
template <bool wide, Name name, class Type, int side, class Out, class A, class B> struct Matmul {
  using Given = Arguments<ProductJob, wide, 1>;
  using Semiring = decltype(find_semiring<name>(Semirings{}));
  using V = Accumulator<Type>;
  static constexpr int kEdge = 16 * side, kDepth = sizeof(V) > 8 ? 8 : 16;
  // A thread's elements come in groups that one access to shared memory reads.
  static constexpr int kGroup = 16 / sizeof(V) < side ? 16 / sizeof(V) : side;
  static constexpr int kPitch = kEdge + kGroup, kShare = kEdge * kDepth / kThreads;
  struct alignas(16) Panel { V at[kDepth][kPitch]; };

  // Where the i-th of a thread's elements lies along an edge.
  static TX_FN int spot(int thread, int i) {
    return (i / kGroup * 16 + thread) * kGroup + i % kGroup;
  }

  // Copies a part of a matrix, with adjacent threads along whichever axis is closer in memory.
  template <class T>
  static TX_FN void stage(Panel& panel, const char* corner, i64 edge_stride, i64 depth_stride,
                          int edge, int depth) {
    const bool by_depth = abs(depth_stride) < abs(edge_stride);
#pragma unroll 4  // any more, and the largest tile spills their addresses
    for (int j = 0; j < kShare; ++j) {
      const int slot = threadIdx.x + j * kThreads;
      const int e = by_depth ? slot / kDepth : slot % kEdge;
      const int d = by_depth ? slot % kDepth : slot / kEdge;
      T value = {};
      if (e < edge && d < depth) value = load<T>(corner + e * edge_stride + d * depth_stride);
      panel.at[d][e] = cast<V>(value);
    }
  }

  static TX_FN Items<V, side> read(const Panel& panel, int d, int thread) {
    Items<V, side> values;
#pragma unroll
    for (int i = 0; i < side; i += kGroup) {
      const auto group =
          reinterpret_cast<const Bundle<V, kGroup>&>(panel.at[d][spot(thread, i)]).items();
#pragma unroll
      for (int g = 0; g < kGroup; ++g) values.at[i + g] = group.at[g];
    }
    return values;
  }

  static TX_FN void run(const Given& given) {
    __shared__ Panel left, right;
    const ProductJob& job = given.job;
    const u32 across = (job.n + kEdge - 1) / kEdge, down = (job.m + kEdge - 1) / kEdge;
    const i64 column = i64(blockIdx.x % across) * kEdge,
              row = i64(blockIdx.x / across % down) * kEdge;
    const auto place = locate<3>(given.walks[0], blockIdx.x / across / down);
    const int rows = min<i64>(kEdge, job.m - row), columns = min<i64>(kEdge, job.n - column);
    const int x = threadIdx.x % 16, y = threadIdx.x / 16;
    const auto address = [&](int operand, i64 i, i64 j) {
      return job.data[operand] + place.offsets[operand] + i * job.row_strides[operand] +
             j * job.column_strides[operand];
    };

    V totals[side][side];
#pragma unroll
    for (int i = 0; i < side * side; ++i)
      totals[i / side][i % side] = Semiring::Add::template identity<V>();
    for (i64 done = 0; done < job.k; done += kDepth) {
      const int depth = min<i64>(kDepth, job.k - done);
      stage<A>(left, address(1, row, done), job.row_strides[1], job.column_strides[1], rows, depth);
      stage<B>(right, address(2, done, column), job.column_strides[2], job.row_strides[2], columns,
               depth);
      __syncthreads();
      if (spot(y, 0) < rows && spot(x, 0) < columns) {
#pragma unroll 2
        for (int d = 0; d < depth; ++d) {
          const auto a = read(left, d, y), b = read(right, d, x);
#pragma unroll
          for (int i = 0; i < side * side; ++i) {
            V& total = totals[i / side][i % side];
            total = Semiring::step(total, a.at[i / side], b.at[i % side]);
          }
        }
      }
      __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < side * side; ++i) {
      const int r = spot(y, i / side), c = spot(x, i % side);
      if (r < rows && c < columns)
        store(address(0, row + r, column + c), cast<Out>(totals[i / side][i % side]));
    }
  }
};

TX_END
