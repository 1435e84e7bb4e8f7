// Runs the row kernels of _scalar/fused. A warp or a whole block takes each task's rows, and a
// later pass over a row finds it in the caches.
#include "walk.h"
// After the conversions:
#include "_scalar/fused/row_list.h"

TX_BEGIN

template <class T, int lanes> struct Row {
  using S = Computed<T>;
  using V = S;
  const FusedJob& job;
  i64 task, index, length;
  int lane;

  template <class U> TX_FN U* start(int i, i64 row) const {
    return reinterpret_cast<U*>(job.at[i].data + row * job.at[i].strides[0]);
  }

  struct Place {
    const Row& row;
    i64 column;

    TX_FN S read(int i) const { return row.element(i, column); }
    TX_FN S read_wide(int i) const { return row.template get<S>(i, column); }
    TX_FN void write(int i, S x) const { row.template start<T>(i, row.index)[column] = cast<T>(x); }
    TX_FN void write_wide(int i, S x) const { row.template start<S>(i, row.index)[column] = x; }
    static constexpr bool kRounds = HalfWidth<T>;
    TX_FN S rounded(S x) const { return cast<S>(cast<T>(x)); }
    TX_FN void accumulate(int i, S x) const { row.template start<S>(i, row.task)[column] += x; }
    TX_FN S keep(S x) const { return x; }
    template <class F> TX_FN S kept(F again) const { return again(); }
    TX_FN void fetch_next(int) const {}
  };

  template <class F> TX_FN void each(F f) const {
#pragma unroll 2
    for (i64 column = lane; column < length; column += lanes) f(Place{*this, column});
  }

  // Gives every lane the same result.
  template <class Monoid> TX_FN double joined(double x) const {
#pragma unroll
    for (int distance = 1; distance < kWarp; distance *= 2)
      x = Monoid::apply(x, from_lane(x, lane % kWarp ^ distance));
    if constexpr (lanes > kWarp) {
      __shared__ double warps[kWarps];
      if (lane % kWarp == 0) warps[lane / kWarp] = x;
      __syncthreads();
      x = warps[0];
#pragma unroll
      for (int warp = 1; warp < kWarps; ++warp) x = Monoid::apply(x, warps[warp]);
      __syncthreads();
    }
    return x;
  }

  template <class Monoid, class F> TX_FN auto fold(F f) const {
    constexpr int n = decltype(as_pack(f(Place{*this, 0})))::kFields, stretch = 64 * lanes;
    Pack<double, n> result;
    for (double& field : result.field) field = Monoid::template identity<double>();
    for (i64 first = lane; first < length; first += stretch) {
      Pack<S, n> totals;
      for (S& total : totals.field) total = Monoid::template identity<S>();
#pragma unroll 2
      for (i64 column = first; column < min(first + stretch, length); column += lanes) {
        const Pack<S, n> terms = as_pack(f(Place{*this, column}));
        for (int k = 0; k < n; ++k)
          totals.field[k] = Monoid::apply(totals.field[k], terms.field[k]);
      }
      for (int k = 0; k < n; ++k)
        result.field[k] = Monoid::apply(result.field[k], double(totals.field[k]));
    }
    for (double& field : result.field) field = joined<Monoid>(field);
    return unpacked(result);
  }

  template <class U> TX_FN U get(int i, i64 at) const { return start<U>(i, index)[at]; }
  // By the lane that `each` gives that column to.
  template <class U> TX_FN void put(int i, i64 at, U x) const {
    if (at % lanes == lane) start<U>(i, index)[at] = x;
  }
  TX_FN S element(int i, i64 at) const { return cast<S>(get<T>(i, at)); }
  TX_FN void set_element(int i, i64 at, S x) const { put(i, at, cast<T>(x)); }
};

template <Name name, class... All> constexpr auto find_row_kernel(List<All...>) {
  return FirstOf<Candidate<name == All::name, All>...>{};
}

template <bool, Name name, class T, int lanes> struct Rows {
  using Given = Arguments<FusedJob, false, 0>;
  using Kernel = decltype(find_row_kernel<name>(RowKernels{}));

  static TX_FN void run(const Given& given) {
    const FusedJob& job = given.job;
    const i64 task = i64(blockIdx.x) * (kThreads / lanes) + threadIdx.x / lanes;
    const i64 length = job.sizes[kRowLength], together = job.sizes[kRowsPerTask];
    const i64 end = min((task + 1) * together, job.sizes[kRows]);
    const int lane = threadIdx.x % lanes;
    for (i64 index = task * together; index < end; ++index) {
      const i64 left = job.sizes[kElements] - index * length;
      Kernel::run(Row<T, lanes>{job, task, index, min(length, left), lane}, job);
    }
  }
};

TX_END
