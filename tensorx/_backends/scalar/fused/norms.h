// Normalisation.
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
TX_FN Moments<S> moments_of(const Row& row, int x, bool centred, double eps) {
  const double share = 1.0 / row.length;
  const double tiny = Float32<S> ? 1e-30 : 1e-290, huge = Float32<S> ? 3e38 : 1e308;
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
    const S max_abs = row.template fold<GreatestNumber>(TX_AT { return abs(at.read(x)); });
    if (!(max_abs > 0 && isfinite(max_abs))) break;
    m.scale = power_of_two(within(-decompose(max_abs).exponent, S(kExponentBias<S> - 1)));
  }
  const double factor = 1 / sqrt(total);
  m.factor = eps > 0 ? at_most(factor, huge) : factor;
  m.slope = variance == 0 ? 1 / sqrt(eps) : factor * m.scale;
  return m;
}

TX_ROW_KERNEL(normalise, NormParams, 2, "whrr") {
  const Moments<S> m = moments_of(row, Slot::x, params.centred, params.eps);
  const bool scaled = params.weight.data, shifted = params.bias.data;
  row.each(TX_AT {
    const V weight = scaled ? at.read(Slot::weight) : splat<V>(1);
    const V bias = shifted ? at.read(Slot::bias) : V{};
    at.write(Slot::out, mul_add(m.normalised(at.read(Slot::x)), weight, bias));
  });
}

TX_ROW_KERNEL(normalise_backward, NormBackwardParams, 4, "waahhr") {
  const Moments<S> m = moments_of(row, Slot::x, params.centred, params.eps);
  const bool scaled = params.weight.data;
  const bool for_weight = params.grad_weight.data, for_bias = params.grad_bias.data;
  const auto weighted = TX_AT {
    return scaled ? at.read(Slot::grad) * at.read(Slot::weight) : at.read(Slot::grad);
  };
  const auto sums = row.template fold<Plus>(TX_AT {
    at.fetch_next(Slot::grad);
    return Pack<V, 2>{weighted(at), weighted(at) * m.normalised(at.read(Slot::x))};
  });
  const S level = params.centred ? sums.field[0] / row.length : 0;
  const S along = sums.field[1] / row.length;
  row.each(TX_AT {
    const V unit = m.normalised(at.read(Slot::x)), g = at.read(Slot::grad);
    at.write(Slot::grad_x, (weighted(at) - level - unit * along) * m.slope);
    if (for_weight) at.accumulate(Slot::grad_weight, g * unit);
    if (for_bias) at.accumulate(Slot::grad_bias, g);
  });
}

// These two serve batch normalisation, whose rows are planes. Each has four terms of S.
// This gives z = (x - terms[0]) terms[1] + terms[2], or with y, (y + z) terms[3].
TX_ROW_KERNEL(channel_affine, ChannelAffineParams, 1, "wr-r") {
  const bool adds = params.y.data;
  const S centre = row.template get<S>(Slot::terms, 0), slope = row.template get<S>(Slot::terms, 1);
  const S offset = row.template get<S>(Slot::terms, 2);
  const S factor = adds ? row.template get<S>(Slot::terms, 3) : 0;
  row.each(TX_AT {
    const V z = mul_add(at.read(Slot::x) - centre, splat<V>(slope), splat<V>(offset));
    at.write(Slot::out, adds ? (at.read(Slot::y) + z) * factor : z);
  });
}

// This sets terms 1 and 2 to the sums of y and of y (x - terms[0]).
TX_ROW_KERNEL(channel_sums, ChannelSumsParams, 1, "-rr") {
  const S centre = row.template get<S>(Slot::terms, 0);
  const auto sums = row.template fold<Plus>(TX_AT {
    return Pack<V, 2>{at.read(Slot::y), at.read(Slot::y) * (at.read(Slot::x) - centre)};
  });
  row.put(Slot::terms, 1, S(sums.field[0])), row.put(Slot::terms, 2, S(sums.field[1]));
}

using NormRows =
    List<normalise_rows, normalise_backward_rows, channel_affine_rows, channel_sums_rows>;

TX_END
