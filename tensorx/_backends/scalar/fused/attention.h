// What the attention kernels of both devices are given.
#pragma once

#include "random.h"

TX_BEGIN

// All have the axes (batch, head, position, feature), and adjacent features; the mask has keys for
// features, at any stride. The summary of a query is its peak score and 1 / the sum of its weights,
// and its delta the sum of the result times that one's gradient. These two and a floating mask
// have the type that is computed in. On the CPU so do the gradients of keys and values, which there
// begin as zeros, and have a batch for each of `kParts` shares of the queries.
enum AttentionOperand {
  kResult, kSummary, kQueryGradient, kKeyGradient, kValueGradient,
  kQuery, kKey, kValue, kMask, kResultGradient, kDelta,
};

enum AttentionSize {
  kBatch, kHeads, kKeyHeads, kQueries, kKeys, kDepth, kValueDepth, kCausal, kMaskIsBool, kParts,
  kDropped,  // the threshold of dropout, or 0
  kDropStream,
};

enum AttentionNumber { kScoreScale, kKeptScale };

// A key that is hidden from a query has the weight -0, and no other has. Sums leave such terms out,
// because 0 times NaN or an infinity is NaN. In a gradient, a query whose summary ends in 0 sees
// no key.
template <class V> TX_FN V marked(Mask<V> hidden, V weight) {
  return select(hidden, -V{}, weight + V{});
}
template <class S> TX_FN bool is_hidden(S weight) { return weight == 0 && signbit(weight); }

struct Heads {
  const FusedJob& job;

  TX_FN i64 operator[](AttentionSize size) const { return job.sizes[size]; }
  TX_FN i64 group() const { return job.sizes[kHeads] / job.sizes[kKeyHeads]; }
  TX_FN i64 pitch(AttentionOperand operand) const { return job.at[operand].strides[2]; }

  TX_FN char* row(AttentionOperand operand, i64 batch, i64 head, i64 position) const {
    const FusedOperand& at = job.at[operand];
    return at.data + batch * at.strides[0] + head * at.strides[1] + position * at.strides[2];
  }

  // The keys before this one are those that a query may see.
  TX_FN i64 causal_limit(i64 query) const {
    const i64 keys = job.sizes[kKeys];
    return job.sizes[kCausal] ? max<i64>(query + 1 + keys - job.sizes[kQueries], 0) : keys;
  }

  // Each query has whole blocks of the stream, with a word for each key.
  TX_FN u64 first_block(i64 batch, i64 head, i64 query) const {
    const u64 row = (batch * job.sizes[kHeads] + head) * job.sizes[kQueries] + query;
    return row * ((job.sizes[kKeys] + 3) / 4);
  }
};

TX_END
