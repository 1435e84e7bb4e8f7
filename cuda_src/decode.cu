// Attention of a few queries over a long cache, which is read once and as it is stored.
//
// A block takes 256 keys for up to `rows` of the queries that share them. A key that none of those
// sees is not read. A second kernel merges the blocks' parts.
#include "walk.h"
// After the conversions:
#include "_backends/scalar/fused/attention.h"
#include "_backends/scalar/math/exp.h"

TX_BEGIN

// A part is a query's weighted sum of values, then its maximum score and the sum of its weights.
template <class S> TX_FN S* part_of(const DecodeJob& job, i64 query, i64 part) {
  const i64 size = job.params.value_depth + 2;
  return reinterpret_cast<S*>(job.parts) + (query * job.part_count + part) * size;
}

template <bool, class T, int width, int rows> struct Decode {
  using Given = Arguments<DecodeJob, false, 0>;
  using S = Computed<T>;
  using Run = Bundle<T, width>;
  static constexpr int kLanes = 8, kAtOnce = 4;  // lanes on a key, and keys in flight for each

  struct Memory {
    Bundle<S, rows> weights[kThreads];  // first the biases, then the scores
    Bundle<S, width> shares[kThreads];
    S maxima[rows], totals[rows];
    const char* queries[rows];
    bool wanted[kThreads];
  };

  const DecodeJob& job;
  Heads heads;
  Memory& memory;
  u32 batch, key_head, first_row, part;

  TX_FN S& weight(int key, int r) const { return reinterpret_cast<S*>(&memory.weights[key])[r]; }
  // A row is a query of one of the key head's heads.
  TX_FN u32 row_count() const { return heads.group() * heads->queries; }
  TX_FN u32 row(int r) const { return min(first_row + r, row_count() - 1); }
  TX_FN u32 query(int r) const { return row(r) % u32(heads->queries); }
  TX_FN u32 head(int r) const {
    return key_head * u32(heads.group()) + row(r) / u32(heads->queries);
  }

  TX_FN Run fetch(AttentionOperand operand, int key, int feature) const {
    if (key >= kThreads || !memory.wanted[key]) return {};
    const char* from = heads.row(operand, batch, key_head, i64(part) * kThreads + key);
    return load<Run>(from + feature * sizeof(T));
  }

  TX_FN void find_biases() const {
    const FusedOperand& mask = heads->mask;
    const i64 key = i64(part) * kThreads + threadIdx.x;
    bool wanted = false;
#pragma unroll
    for (int r = 0; r < rows; ++r) {
      S bias = key < heads.causal_limit(query(r)) ? 0 : lowest<S>();
      if (bias == 0 && mask.data) {
        const char* from = heads.row(kMask, batch, head(r), query(r)) + key * mask.strides[3];
        bias = heads->mask_is_bool ? (*from ? 0 : lowest<S>()) : load<S>(from);
      }
      weight(threadIdx.x, r) = bias, wanted |= bias != lowest<S>();
      if (threadIdx.x == r) memory.queries[r] = heads.row(kQuery, batch, head(r), query(r));
    }
    memory.wanted[threadIdx.x] = wanted;
  }

  TX_FN void find_scores() const {
    constexpr int step = kThreads / kLanes;
    const int lane = threadIdx.x % kLanes;
    const S scale = heads->scale;
#pragma unroll 1
    for (int first = threadIdx.x / kLanes; first < kThreads; first += kAtOnce * step) {
      S sums[kAtOnce][rows] = {};
#pragma unroll 1
      for (int feature = lane * width; feature < heads->depth; feature += kLanes * width) {
        Run keys[kAtOnce];
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) keys[i] = fetch(kKey, first + i * step, feature);
#pragma unroll
        for (int r = 0; r < rows; ++r) {
          const auto q = load<Run>(memory.queries[r] + feature * sizeof(T)).items();
#pragma unroll
          for (int n = 0; n < kAtOnce * width; ++n) {
            const S element = cast<S>(keys[n / width].items().at[n % width]);
            sums[n / width][r] = mul_add(cast<S>(q.at[n % width]), element, sums[n / width][r]);
          }
        }
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        S own = 0;
#pragma unroll
        for (int r = 0; r < rows; ++r) {
          const S sum = across_lanes<Plus>(sums[i][r], kLanes);
          own = lane == r ? sum : own;
        }
        if (lane >= rows) continue;
        S& score = weight(first + i * step, lane);
        score = score == lowest<S>() ? score : own * scale + score;
      }
    }
  }

  TX_FN void find_weights(int r) const {
    S row_max = lowest<S>(), total = 0;
    for (int key = threadIdx.x % kWarp; key < kThreads; key += kWarp)
      row_max = max(weight(key, r), row_max);
    row_max = across_lanes<GreatestNumber>(row_max, kWarp);
    for (int key = threadIdx.x % kWarp; key < kThreads; key += kWarp) {
      const S score = weight(key, r);
      total += weight(key, r) = marked(score == lowest<S>(), exp(score - row_max));
    }
    total = across_lanes<Plus>(total, kWarp);
    if (threadIdx.x % kWarp == 0) memory.maxima[r] = row_max, memory.totals[r] = total;
  }

  TX_FN void deliver(int r, int feature, S sum) const {
    if (first_row + r >= row_count()) return;
    const S total = memory.totals[r];
    if (job.part_count == 1)
      return store(heads.row(kResult, batch, head(r), query(r)) + feature * sizeof(T),
                   cast<T>(total == 0 ? 0 : sum / total));
    const i64 index = (i64(batch) * heads->key_heads + key_head) * row_count() + first_row + r;
    S* to = part_of<S>(job, index, part);
    to[feature] = sum;
    if (feature == 0) to[heads->value_depth] = memory.maxima[r], to[heads->value_depth + 1] = total;
  }

  TX_FN void add_values() const {
    const int depth = heads->value_depth, bits = min(32 - __clz(depth / width - 1), 5);
    const int lanes = 1 << bits, step = kThreads >> bits;
#pragma unroll 1
    for (int start = 0; start < depth; start += lanes * width) {
      const int feature = start + (threadIdx.x & (lanes - 1)) * width;
      Items<S, width> sums[rows] = {};
#pragma unroll 1
      for (int first = threadIdx.x >> bits; first < kThreads && feature < depth;
           first += kAtOnce * step) {
        Run values[kAtOnce];
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) values[i] = fetch(kValue, first + i * step, feature);
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) {
          if (first + i * step >= kThreads) break;
          const auto weights = memory.weights[first + i * step].items();
#pragma unroll
          for (int n = 0; n < rows * width; ++n) {
            const S element = cast<S>(values[i].items().at[n % width]);
            S& sum = sums[n / width].at[n % width];
            if (!is_hidden(weights.at[n / width]))
              sum = mul_add(weights.at[n / width], element, sum);
          }
        }
      }
#pragma unroll
      for (int r = 0; r < rows; ++r) {
        memory.shares[threadIdx.x] = Bundle<S, width>::of(sums[r]);
        __syncthreads();
        if (threadIdx.x < min(lanes * width, depth - start)) {
          S sum = 0;
          for (int i = 0; i < step; ++i)
            sum += reinterpret_cast<S*>(memory.shares + i * lanes)[threadIdx.x];
          deliver(r, start + threadIdx.x, sum);
        }
        __syncthreads();
      }
    }
  }

  static TX_FN void run(const Given& given) {
    __shared__ Memory memory;
    const Heads heads{given.job.params};
    const u32 groups = (u32(heads.group() * heads->queries) + rows - 1) / rows;
    const u32 parts = given.job.part_count, key_heads = heads->key_heads,
              rest = blockIdx.x / groups;
    const Decode block = {given.job,
                          heads,
                          memory,
                          rest / parts / key_heads,
                          rest / parts % key_heads,
                          blockIdx.x % groups * rows,
                          rest % parts};
    block.find_biases();
    __syncthreads();
    block.find_scores();
    __syncthreads();
    if (threadIdx.x / kWarp < rows) block.find_weights(threadIdx.x / kWarp);
    __syncthreads();
    block.add_values();
  }
};

// A block takes 32 features of one query, and each warp some of its parts.
template <bool, class T> struct MergeParts {
  using Given = Arguments<DecodeJob, false, 0>;
  using S = Computed<T>;

  static TX_FN void run(const Given& given) {
    __shared__ S sums[kWarps][kWarp], totals[kWarps];
    const DecodeJob& job = given.job;
    const Heads heads{job.params};
    const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp, depth = heads->value_depth;
    const u32 pieces = (depth + kWarp - 1) / kWarp, index = blockIdx.x / pieces;
    const int feature = blockIdx.x % pieces * kWarp + lane;
    S row_max = lowest<S>(), sum = 0, total = 0;
    for (i64 i = lane; i < job.part_count; i += kWarp)
      row_max = max(part_of<S>(job, index, i)[depth], row_max);
    row_max = across_lanes<GreatestNumber>(row_max, kWarp);
#pragma unroll 4
    for (i64 i = warp; i < job.part_count; i += kWarps) {
      const S* part = part_of<S>(job, index, i);
      const S shrink = exp(part[depth] - (row_max == lowest<S>() ? 0 : row_max));
      sum = mul_add(part[min(feature, depth - 1)], shrink, sum);
      total = mul_add(part[depth + 1], shrink, total);
    }
    sums[warp][lane] = sum;
    if (lane == 0) totals[warp] = total;
    __syncthreads();
    if (warp || feature >= depth) return;
    for (int i = 1; i < kWarps; ++i) sum += sums[i][lane], total += totals[i];
    const u32 queries = heads->queries, head = index / queries, count = heads->query_heads;
    store(heads.row(kResult, head / count, head % count, index % queries) + feature * sizeof(T),
          cast<T>(total == 0 ? 0 : sum / total));
  }
};

TX_END
