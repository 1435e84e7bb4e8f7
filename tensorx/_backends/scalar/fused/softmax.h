// Softmax, its logarithm, and cross entropy.
#pragma once

#include "rows.h"

TX_BEGIN

template <class Row> TX_FN typename Row::S max_of(const Row& row, int operand) {
  return row.template fold<GreatestNumber>(TX_AT { return at.read(operand); });
}

// log(sum(exp(x - max))). The maximum's own term is left to log1p, so a small result is accurate.
template <class Row, class S> TX_FN S log_sum_exp(const Row& row, int operand, S row_max) {
  using V = typename Row::V;
  const auto sums = row.template fold<Plus>(TX_AT {
    at.fetch_next(operand);
    const V gap = at.read(operand) - row_max;
    return Pack<V, 2>{select(gap == V{}, V{}, at.exp(gap)),
                      select(gap == V{}, splat<V>(1), V{})};
  });
  return log1p(S(sums.field[0] + (sums.field[1] - 1)));
}

TX_ROW_KERNEL(softmax, SoftmaxParams, 4, "wh") {
  const S row_max = max_of(row, Slot::x);
  const S share = 1 / row.template fold<Plus>(TX_AT {
    at.fetch_next(Slot::x);
    return at.keep(at.exp(at.read(Slot::x) - row_max));
  });
  row.each(TX_AT {
    const V term = at.kept([&]() TX_LAMBDA { return at.exp(at.read(Slot::x) - row_max); });
    at.write(Slot::out, term * share);
  });
}

TX_ROW_KERNEL(log_softmax, SoftmaxParams, 4, "wh") {
  const S row_max = max_of(row, Slot::x), total = log_sum_exp(row, Slot::x, row_max);
  row.each(TX_AT { at.write(Slot::out, at.read(Slot::x) - row_max - total); });
}

// The gradient of a probability near 1 would be lost in the rounding of a total that includes it,
// so these two sum the rest of its row apart.
TX_ROW_KERNEL(softmax_backward, SoftmaxBackwardParams, 2, "whh") {
  const auto sums = row.template fold<Plus>(TX_AT {
    const Mask<V> leads = at.read(Slot::result) > splat<V>(0.75);
    const V share = select(leads, V{}, at.read(Slot::result));
    return Pack<V, 3>{select(leads, at.read(Slot::grad), V{}), at.read(Slot::grad) * share, share};
  });
  const S level = sums.field[0], total = sums.field[1] - sums.field[0] * sums.field[2];
  row.each(TX_AT {
    at.write(Slot::out, at.read(Slot::result) * (at.read(Slot::grad) - level - total));
  });
}

TX_ROW_KERNEL(log_softmax_backward, SoftmaxBackwardParams, 4, "whh") {
  const auto leads = TX_AT { return at.read(Slot::result) > splat<V>(-0.25); };
  const auto sums = row.template fold<Plus>(TX_AT {
    return Pack<V, 2>{select(leads(at), at.read(Slot::grad), V{}),
                      select(leads(at), V{}, at.read(Slot::grad))};
  });
  const S others = sums.field[1], total = sums.field[0] + sums.field[1];
  row.each(TX_AT {
    at.fetch_next(Slot::grad), at.fetch_next(Slot::result);
    const V log_share = at.read(Slot::result);
    V slope = at.read(Slot::grad) - at.exp(log_share) * total;
    if (any(leads(at))) {
      const V excess = mul_add(log_share * log_share, exp_series(log_share), log_share);  // expm1
      slope = select(leads(at), -excess * total - others, slope);
    }
    at.write(Slot::out, slope);
  });
}

// A row's summary is four of S. It counts 0 if its class is `ignore_index`, and NaN if the class
// is out of range.
enum Summary { kLoss, kCount, kRowMax, kLogSumExp };

TX_ROW_KERNEL(cross_entropy, CrossEntropyParams, 4, "-h-") {
  const i64 target = row.template get<i64>(Slot::classes, 0);
  const bool ignored = target == params.ignore_index, valid = u64(target) < u64(row.length);
  S summary[4] = {0, ignored ? S(0) : valid ? S(1) : not_a_number<S>(), 0, 0};
  if (valid && !ignored) {
    summary[kRowMax] = max_of(row, Slot::logits);
    summary[kLogSumExp] = log_sum_exp(row, Slot::logits, summary[kRowMax]);
    summary[kLoss] = summary[kRowMax] - row.element(Slot::logits, target) + summary[kLogSumExp];
  }
  for (int i = 0; i < 4; ++i) row.put(Slot::summaries, i, summary[i]);
}

TX_ROW_KERNEL(cross_entropy_backward, CrossEntropyBackwardParams, 4, "wr---") {
  const i64 target = row.template get<i64>(Slot::classes, 0);
  if (row.template get<S>(Slot::summaries, kCount) != 1 || u64(target) >= u64(row.length))
    return row.each(TX_AT { at.write(Slot::out, V{}); });
  const S row_max = row.template get<S>(Slot::summaries, kRowMax);
  const S total = row.template get<S>(Slot::summaries, kLogSumExp);
  const S scale = row.template get<S>(Slot::grad, 0) * params.scale;
  row.each(TX_AT { at.write(Slot::out, at.exp(at.read(Slot::logits) - row_max - total) * scale); });
  row.set_element(Slot::out, target, expm1(-row.template get<S>(Slot::summaries, kLoss)) * scale);
}

using SoftmaxRows =
    List<softmax_rows, log_softmax_rows, softmax_backward_rows, log_softmax_backward_rows,
         cross_entropy_rows, cross_entropy_backward_rows>;

TX_END
