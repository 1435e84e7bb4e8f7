// Softmax, its logarithm, and cross entropy.
#pragma once

#include "rows.h"

TX_BEGIN

template <class Row> TX_FN typename Row::S peak_of(const Row& row, int operand) {
  return row.template fold<GreatestNumber>(TX_AT { return at.read(operand); });
}

// log(sum(exp(x - peak))). The peak's own term is left to log1p, so a small result is accurate.
template <class Row, class S> TX_FN S log_total(const Row& row, int operand, S peak) {
  using V = typename Row::V;
  const auto sums = row.template fold<Plus>(TX_AT {
    at.fetch_next(operand);
    const V gap = at.read(operand) - peak;
    return Pack<V, 2>{select(gap == V{}, V{}, at.exp(gap)),
                      select(gap == V{}, splat<V>(1), V{})};
  });
  return log1p(S(sums.field[0] + (sums.field[1] - 1)));
}

// Operands: out, x.
TX_ROW_KERNEL(softmax, 4, "wh") {
  const S peak = peak_of(row, 1);
  const S share = 1 / row.template fold<Plus>(TX_AT {
    at.fetch_next(1);
    return at.keep(at.exp(at.read(1) - peak));
  });
  row.each(TX_AT {
    at.write(0, at.kept([&]() TX_LAMBDA { return at.exp(at.read(1) - peak); }) * share);
  });
}

TX_ROW_KERNEL(log_softmax, 4, "wh") {
  const S peak = peak_of(row, 1), total = log_total(row, 1, peak);
  row.each(TX_AT { at.write(0, at.read(1) - peak - total); });
}

// Operands: out, the result's gradient, the result. The gradient of a probability near 1 would be
// lost in the rounding of a total that includes it, so these two sum the rest of its row apart.
TX_ROW_KERNEL(softmax_backward, 2, "whh") {
  const auto sums = row.template fold<Plus>(TX_AT {
    const Mask<V> leads = at.read(2) > splat<V>(0.75);
    const V share = select(leads, V{}, at.read(2));
    return Pack<V, 3>{select(leads, at.read(1), V{}), at.read(1) * share, share};
  });
  const S level = sums.field[0], total = sums.field[1] - sums.field[0] * sums.field[2];
  row.each(TX_AT { at.write(0, at.read(2) * (at.read(1) - level - total)); });
}

TX_ROW_KERNEL(log_softmax_backward, 4, "whh") {
  const auto leads = TX_AT { return at.read(2) > splat<V>(-0.25); };
  const auto sums = row.template fold<Plus>(TX_AT {
    return Pack<V, 2>{select(leads(at), at.read(1), V{}), select(leads(at), V{}, at.read(1))};
  });
  const S others = sums.field[1], total = sums.field[0] + sums.field[1];
  row.each(TX_AT {
    at.fetch_next(1), at.fetch_next(2);
    const V log_share = at.read(2);
    V slope = at.read(1) - at.exp(log_share) * total;
    if (any(leads(at))) {
      const V excess = mul_add(log_share * log_share, exp_series(log_share), log_share);  // expm1
      slope = select(leads(at), -excess * total - others, slope);
    }
    at.write(0, slope);
  });
}

// A row's summary is four of S. It counts 0 if its class is the ignored one, which is the option,
// and NaN if that is out of range.
enum Summary { kLoss, kCount, kPeak, kLogTotal };

// Operands: the summaries, logits, int64 classes.
TX_ROW_KERNEL(cross_entropy, 4, "-h") {
  const i64 target = row.template get<i64>(2, 0);
  const bool ignored = target == job.sizes[kRowOption], valid = u64(target) < u64(row.length);
  S summary[4] = {0, ignored ? S(0) : valid ? S(1) : not_a_number<S>(), 0, 0};
  if (valid && !ignored) {
    summary[kPeak] = peak_of(row, 1);
    summary[kLogTotal] = log_total(row, 1, summary[kPeak]);
    summary[kLoss] = summary[kPeak] - row.element(1, target) + summary[kLogTotal];
  }
  for (int i = 0; i < 4; ++i) row.put(0, i, summary[i]);
}

// Operands: out, logits, classes, summaries, each loss's gradient as S. That is times numbers[0].
TX_ROW_KERNEL(cross_entropy_backward, 4, "wr") {
  const i64 target = row.template get<i64>(2, 0);
  if (row.template get<S>(3, kCount) != 1 || u64(target) >= u64(row.length))
    return row.each(TX_AT { at.write(0, V{}); });
  const S peak = row.template get<S>(3, kPeak), total = row.template get<S>(3, kLogTotal);
  const S scale = row.template get<S>(4, 0) * job.numbers[0];
  row.each(TX_AT { at.write(0, at.exp(at.read(1) - peak - total) * scale); });
  row.set_element(0, target, expm1(-row.template get<S>(3, kLoss)) * scale);
}

using SoftmaxRows =
    List<softmax_rows, log_softmax_rows, softmax_backward_rows, log_softmax_backward_rows,
         cross_entropy_rows, cross_entropy_backward_rows>;

TX_END
