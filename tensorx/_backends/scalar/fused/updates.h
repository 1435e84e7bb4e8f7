// The optimizers' steps. Their state has the type that is computed in.
#pragma once

#include "rows.h"

TX_BEGIN

// A 16-bit parameter is the rounding of a float32 master copy, in which small updates add up.
// Where it is not, someone has written to the parameter, and that counts.
template <class Slot, class Place> TX_FN auto read_parameter(Place at) {
  const auto stored = at.read(Slot::parameter);
  if constexpr (Place::kRounds) {
    const auto master = at.read_wide(Slot::master);
    return select(to_bits(at.rounded(master)) == to_bits(stored), master, stored);
  } else {
    return stored;
  }
}

template <class Slot, class Place, class V> TX_FN void write_parameter(Place at, V value) {
  at.write(Slot::parameter, value);
  if constexpr (Place::kRounds) at.write_wide(Slot::master, value);
}

TX_ROW_KERNEL(sgd, SgdParams, 2, "uUUr") {
  const S rate = params.lr, sign = params.sign, decay = params.weight_decay;
  const S momentum = params.momentum, one_minus_dampening = params.one_minus_dampening;
  const bool has_momentum = params.velocity.data, nesterov = params.nesterov;
  row.each(TX_AT {
    const V parameter = read_parameter<Slot>(at);
    V step = at.read(Slot::grad) * sign;
    if (decay != 0) step += parameter * decay;
    if (has_momentum) {
      const V velocity = at.read_wide(Slot::velocity) * momentum + step * one_minus_dampening;
      at.write_wide(Slot::velocity, velocity);
      step = nesterov ? step + velocity * momentum : velocity;
    }
    write_parameter<Slot>(at, parameter - step * rate);
  });
}

TX_ROW_KERNEL(adamw, AdamWParams, 4, "uUUUUr") {
  const S rate = params.step_size, sign = params.sign, kept = params.decay_factor;
  const S one_minus_beta1 = params.one_minus_beta1, beta2 = params.beta2;
  const S one_minus_beta2 = params.one_minus_beta2, correction = params.correction;
  const S eps = params.eps;
  const bool amsgrad = params.max_exp_avg_sq.data;
  row.each(TX_AT {
    const V g = at.read(Slot::grad) * sign, before = at.read_wide(Slot::exp_avg);
    const V first = before + (g - before) * one_minus_beta1;
    V second = at.read_wide(Slot::exp_avg_sq) * beta2 + g * one_minus_beta2 * g;
    at.write_wide(Slot::exp_avg, first), at.write_wide(Slot::exp_avg_sq, second);
    if (amsgrad) {
      second = maximum(second, at.read_wide(Slot::max_exp_avg_sq));
      at.write_wide(Slot::max_exp_avg_sq, second);
    }
    const V step = first / (sqrt(second) * correction + eps) * rate;
    write_parameter<Slot>(at, read_parameter<Slot>(at) * kept - step);
  });
}

using UpdateRows = List<sgd_rows, adamw_rows>;

TX_END
