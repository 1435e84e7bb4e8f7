// Keeps the elements at which a mask is true. A first launch counts them in each tile.
#include "walk.h"

TX_BEGIN

template <bool, class T> struct Compact {
  using Given = Arguments<CompactJob, false, 0>;
  static constexpr int kRounds = kTile / kThreads;

  static TX_FN void run(const Given& given) {
    __shared__ int totals[kWarps];
    const CompactJob& job = given.job;
    const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
    const i64 first = i64(blockIdx.x) * kTile + warp * (kRounds * kWarp) + lane;
    bool flags[kRounds];
#pragma unroll
    for (int j = 0; j < kRounds; ++j)
      flags[j] = first + j * kWarp < job.size && job.mask[first + j * kWarp];
    u32 votes[kRounds];
    int total = 0;
#pragma unroll
    for (int j = 0; j < kRounds; ++j)
      total += __popc(votes[j] = __ballot_sync(kWholeWarp, flags[j]));
    if (lane == 0) totals[warp] = total;
    __syncthreads();

    i64 place = 0;
    for (int other = 0; other < (job.out ? warp : kWarps); ++other) place += totals[other];
    if (!job.out) {
      if (threadIdx.x == 0) job.counts[blockIdx.x] = place;
      return;
    }
    if (blockIdx.x) place += job.counts[blockIdx.x - 1];
#pragma unroll
    for (int j = 0; j < kRounds; place += __popc(votes[j++])) {
      const i64 to = place + __popc(votes[j] & ((1u << lane) - 1)), from = first + j * kWarp;
      if (!flags[j] || to >= job.room) continue;
      if (job.source) store(job.out + to * sizeof(T), load<T>(job.source + from * sizeof(T)));
      else store(job.out + to * sizeof(i64), from);
    }
  }
};

TX_END
