// Normalisation. For `normalise`, numbers[0] is eps and the option says whether rows are centred.
#pragma once

#include "rows.h"

TX_BEGIN

// A normalised element is (x * scale - mean - residue) * factor. The residue is what the rounding
// of a large mean leaves, and the scale is 1 unless the squares would overflow or underflow.
template <class S> struct Moments {
  S scale, mean, residue, factor, slope;

  template <class V> TX_FN V normalised(V x) const {
    return (mul_add(x, splat<V>(scale), splat<V>(-mean)) - residue) * factor;
  }
};

template <class Row, class S = typename Row::S, class V = typename Row::V>
TX_FN Moments<S> moments_of(const Row& row, int x, const FusedJob& job) {
  const double eps = job.numbers[0], share = 1.0 / row.length;
  const double tiny = Float32<S> ? 1e-30 : 1e-290, huge = Float32<S> ? 3e38 : 1e308;
  const bool centred = job.sizes[kRowOption];
  Moments<S> m = {1, 0, 0, 0, 0};
  double variance, total;
  for (bool again = false;; again = true) {
    if (centred) m.mean = share * row.template fold<Plus>(TX_AT { return at.read(x) * m.scale; });
    const auto sums = row.template fold<Plus>(TX_AT {
      at.fetch_next(x);
      const V gap = mul_add(at.read(x), splat<V>(m.scale), splat<V>(-m.mean));
      return Pack<V, 2>{gap, gap * gap};
    });
    const double residue = centred ? share * sums.field[0] : 0;
    m.residue = residue, variance = at_least(share * sums.field[1] - residue * residue, 0.0);
    total = variance + eps * m.scale * m.scale;
    if (again || (total > tiny && total < huge)) break;
    const S peak = row.template fold<GreatestNumber>(TX_AT { return abs(at.read(x)); });
    if (!(peak > 0 && isfinite(peak))) break;
    m.scale = power_of_two(within(-decompose(peak).exponent, S(kExponentBias<S> - 1)));
  }
  const double factor = 1 / sqrt(total);
  m.factor = eps > 0 ? at_most(factor, huge) : factor;
  m.slope = variance == 0 ? 1 / sqrt(eps) : factor * m.scale;
  return m;
}

// Operands: out, x, and perhaps a weight and a bias.
TX_ROW_KERNEL(normalise, 2, "whrr") {
  const Moments<S> m = moments_of(row, 1, job);
  const bool scaled = job.at[2].data, shifted = job.at[3].data;
  row.each(TX_AT {
    const V weight = scaled ? at.read(2) : splat<V>(1), bias = shifted ? at.read(3) : V{};
    at.write(0, mul_add(m.normalised(at.read(1)), weight, bias));
  });
}

// Operands: the gradient of x, each task's part of those of the weight and the bias, the result's
// gradient, x, the weight. The second, third and last may be absent.
TX_ROW_KERNEL(normalise_backward, 4, "waahhr") {
  const Moments<S> m = moments_of(row, 4, job);
  const bool scaled = job.at[5].data, for_weight = job.at[1].data, for_bias = job.at[2].data;
  const auto weighted = TX_AT { return scaled ? at.read(3) * at.read(5) : at.read(3); };
  const auto sums = row.template fold<Plus>(TX_AT {
    at.fetch_next(3);
    return Pack<V, 2>{weighted(at), weighted(at) * m.normalised(at.read(4))};
  });
  const S level = job.sizes[kRowOption] ? sums.field[0] / row.length : 0;
  const S along = sums.field[1] / row.length;
  row.each(TX_AT {
    const V unit = m.normalised(at.read(4)), g = at.read(3);
    at.write(0, (weighted(at) - level - unit * along) * m.slope);
    if (for_weight) at.accumulate(1, g * unit);
    if (for_bias) at.accumulate(2, g);
  });
}

// These two serve batch normalisation, whose rows are planes. Each has four terms of S.
// Operands: out, x, the terms, perhaps y. It gives z = (x - terms[0]) terms[1] + terms[2], or with
// y, (y + z) terms[3].
TX_ROW_KERNEL(channel_affine, 1, "wr-r") {
  const bool adds = job.at[3].data;
  const S centre = row.template get<S>(2, 0), slope = row.template get<S>(2, 1);
  const S offset = row.template get<S>(2, 2), factor = adds ? row.template get<S>(2, 3) : 0;
  row.each(TX_AT {
    const V z = mul_add(at.read(1) - centre, splat<V>(slope), splat<V>(offset));
    at.write(0, adds ? (at.read(3) + z) * factor : z);
  });
}

// Operands: the terms, x, y. It sets terms 1 and 2 to the sums of y and of y (x - terms[0]).
TX_ROW_KERNEL(channel_sums, 1, "-rr") {
  const S centre = row.template get<S>(0, 0);
  const auto sums = row.template fold<Plus>(TX_AT {
    return Pack<V, 2>{at.read(2), at.read(2) * (at.read(1) - centre)};
  });
  row.put(0, 1, S(sums.field[0])), row.put(0, 2, S(sums.field[1]));
}

using NormRows =
    List<normalise_rows, normalise_backward_rows, channel_affine_rows, channel_sums_rows>;

TX_END
