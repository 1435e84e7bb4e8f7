// What the attention kernels of both devices share.
#pragma once

#include "random.h"

TX_BEGIN

// Names an operand of AttentionParams where a template or a loop chooses among them.
enum AttentionOperand {
  kResult = AttentionParams::Slot::out,
  kSummary = AttentionParams::Slot::summary,
  kQueryGradient = AttentionParams::Slot::grad_q,
  kKeyGradient = AttentionParams::Slot::grad_k,
  kValueGradient = AttentionParams::Slot::grad_v,
  kQuery = AttentionParams::Slot::q,
  kKey = AttentionParams::Slot::k,
  kValue = AttentionParams::Slot::v,
  kMask = AttentionParams::Slot::mask,
  kResultGradient = AttentionParams::Slot::grad,
  kDelta = AttentionParams::Slot::delta,
};

// A key that is hidden from a query has the weight -0, and no other has. Sums leave such terms out,
// because 0 times NaN or an infinity is NaN. In a gradient, a query whose summary ends in 0 sees
// no key.
template <class V> TX_FN V marked(Mask<V> hidden, V weight) {
  return select(hidden, -V{}, weight + V{});
}
template <class S> TX_FN bool is_hidden(S weight) { return weight == 0 && signbit(weight); }

struct Heads {
  const AttentionParams& params;

  TX_FN const AttentionParams* operator->() const { return &params; }
  TX_FN i64 group() const { return params.query_heads / params.key_heads; }
  TX_FN i64 pitch(AttentionOperand x) const { return operands_of(params)[x].strides[2]; }

  TX_FN char* row(AttentionOperand operand, i64 batch, i64 head, i64 position) const {
    const FusedOperand& at = operands_of(params)[operand];
    return at.data + batch * at.strides[0] + head * at.strides[1] + position * at.strides[2];
  }

  // The keys before this one are those that a query may see.
  TX_FN i64 causal_limit(i64 query) const {
    const i64 keys = params.keys;
    return params.causal ? max<i64>(query + 1 + keys - params.queries, 0) : keys;
  }

  // Each query has whole blocks of the stream, with a word for each key.
  TX_FN u64 first_block(i64 batch, i64 head, i64 query) const {
    const u64 row = (batch * params.query_heads + head) * params.queries + query;
    return row * ((params.keys + 3) / 4);
  }
};

TX_END
