// start + i * step, in wrapping integers if `whole`, and otherwise in doubles.
#include "walk.h"

TX_BEGIN

template <bool wide, bool whole, int depth, class Out> struct Iota {
  using Given = Arguments<IotaJob, wide, 1>;
  using Index = typename Walk<wide>::Index;

  static TX_FN void run(const Given& given) {
    const IotaJob& job = given.job;
    Index index = Index(blockIdx.x) * (kThreads * depth) + threadIdx.x;
#pragma unroll
    for (int j = 0; j < depth && index < given.walks[0].count; ++j, index += kThreads) {
      char* to = job.data + i64(index) * given.walks[0].outer[0];
      if constexpr (whole) store(to, cast<Out>(add(job.start, multiply(i64(index), job.step))));
      else store(to, cast<Out>(bit_cast<double>(job.start) + index * bit_cast<double>(job.step)));
    }
  }
};

TX_END
