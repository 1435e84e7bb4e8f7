// Elementwise operations on any strides. Bundles that are packed move in one access of up to 128
// bits, and each thread has all its loads in flight before it computes.
#include "functors.h"
#include "walk.h"

TX_BEGIN

template <class T> TX_FN T constant_of(const MapJob& job, int operand) {
  return load<T>(reinterpret_cast<const char*>(job.constants[operand - 1]));
}

template <bool wide, Name name, class Type, int width, int depth, class Out, class A, class B = A,
          class C = A>
struct Map {
  using Given = Arguments<MapJob, wide, 1>;
  using Index = typename Walk<wide>::Index;
  using F = Functor<name, Type>;
  using Here = Place<F::arity + 1>;

  template <class T, int operand>
  static TX_FN Bundle<T, width> fetch(const Given& given, const Here& place) {
    if constexpr (operand > F::arity) {
      return {};
    } else {
      const MapJob& job = given.job;
      if (!job.data[operand]) return Bundle<T, width>::repeating(constant_of<T>(job, operand));
      const char* from = job.data[operand] + place.offsets[operand];
      const i64 step = given.walks[0].steps[operand];
      if (width > 1 && step == 0) return Bundle<T, width>::repeating(load<T>(from));
      return load_bundle<T, width>(from, step, place.valid, job.packed >> operand & 1);
    }
  }

  static TX_FN void run(const Given& given) {
    const Walk<wide>& walk = given.walks[0];
    const Index first = Index(blockIdx.x) * (kThreads * depth) + threadIdx.x;
    Here places[depth] = {};
    Bundle<A, width> a[depth] = {};
    Bundle<B, width> b[depth] = {};
    Bundle<C, width> c[depth] = {};
#pragma unroll
    for (int j = 0; j < depth; ++j) {
      if (first + j * kThreads >= walk.count) break;
      places[j] = locate<F::arity + 1, width>(walk, first + j * kThreads);
      a[j] = fetch<A, 1>(given, places[j]);
      b[j] = fetch<B, 2>(given, places[j]);
      c[j] = fetch<C, 3>(given, places[j]);
    }
#pragma unroll
    for (int j = 0; j < depth; ++j) {
      if (!places[j].valid) break;
      const auto x = a[j].items();
      const auto y = b[j].items();
      const auto z = c[j].items();
      Items<Out, width> results;
#pragma unroll
      for (int i = 0; i < width; ++i)
        results.at[i] = cast<Out>(F::apply(x.at[i], y.at[i], z.at[i]));
      char* const to = given.job.data[0] + places[j].offsets[0];
      if constexpr (name == "where" && kSame<A, Bool>) {
        if (given.job.masked) {
#pragma unroll
          for (int i = 0; i < width; ++i)
            if (i < places[j].valid && x.at[i].byte) store(to + i * walk.steps[0], results.at[i]);
          continue;
        }
      }
      store_bundle(to, results, walk.steps[0], places[j].valid, given.job.packed & 1);
    }
  }
};

// For an operand, `crossed`, that is adjacent down the output's columns. It goes through a square
// tile in shared memory, so that it is read and the output written each along its own lines.
template <bool wide, Name name, class Type, int side, int crossed, class Out, class A, class B = A,
          class C = A>
struct Transpose {
  using Given = Arguments<TransposeJob, wide, 1>;
  using F = Functor<name, Type>;
  using Crossed = Choose<crossed == 1, A, Choose<crossed == 2, B, C>>;
  static constexpr int kLines = kThreads / side, kRounds = side / kLines;
  // One bank of padding keeps a column's elements in different banks.
  static constexpr int kPitch = side + (sizeof(Crossed) < 4 ? 4 / sizeof(Crossed) : 1);

  static TX_FN void run(const Given& given) {
    __shared__ Crossed tile[side][kPitch];
    const TransposeJob& job = given.job;
    const u32 across = (job.columns + side - 1) / side, down = (job.rows + side - 1) / side;
    const i64 left = i64(blockIdx.x % across) * side, top = i64(blockIdx.x / across % down) * side;
    const auto place = locate<F::arity + 1>(given.walks[0], blockIdx.x / across / down);
    const int rows = min<i64>(side, job.rows - top), columns = min<i64>(side, job.columns - left);
    const int x = threadIdx.x % side, y = threadIdx.x / side;
    const auto address = [&](int operand, int row, int column) {
      return job.map.data[operand] + place.offsets[operand] +
             (top + row) * job.row_strides[operand] + (left + column) * job.column_strides[operand];
    };

    Crossed held[kRounds] = {};
    const char* from = address(crossed, x, y);
#pragma unroll
    for (int j = 0; j < kRounds; ++j, from += kLines * job.column_strides[crossed])
      if (x < rows && y + j * kLines < columns) held[j] = load<Crossed>(from);
#pragma unroll
    for (int j = 0; j < kRounds; ++j) tile[y + j * kLines][x] = held[j];
    __syncthreads();
    if (x >= columns) return;

#pragma unroll 4
    for (int row = y; row < rows; row += kLines) {
      const auto element = [&]<class T, int operand>() -> T {
        if constexpr (operand > F::arity) return {};
        else if constexpr (operand == crossed) return tile[x][row];
        else if (job.map.data[operand]) return load<T>(address(operand, row, x));
        else return constant_of<T>(job.map, operand);
      };
      if constexpr (name == "where" && kSame<A, Bool>)
        if (job.map.masked && !element.template operator()<A, 1>().byte) continue;
      store(address(0, row, x), cast<Out>(F::apply(element.template operator()<A, 1>(),
                                                   element.template operator()<B, 2>(),
                                                   element.template operator()<C, 3>())));
    }
  }
};

TX_END
