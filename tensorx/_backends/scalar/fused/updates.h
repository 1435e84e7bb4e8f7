// The optimizers' steps. Their state has the type that is computed in.
#pragma once

#include "rows.h"

TX_BEGIN

// A 16-bit parameter (operand 0) is the rounding of a float32 master copy (operand 1), in which
// small updates add up. Where it is not, someone has written to the parameter, and that counts.
template <class Place> TX_FN auto read_parameter(Place at) {
  const auto stored = at.read(0);
  if constexpr (Place::kRounds) {
    const auto master = at.read_wide(1);
    return select(to_bits(at.rounded(master)) == to_bits(stored), master, stored);
  } else {
    return stored;
  }
}

template <class Place, class V> TX_FN void write_parameter(Place at, V value) {
  at.write(0, value);
  if constexpr (Place::kRounds) at.write_wide(1, value);
}

// Operands: the parameter, its master copy, perhaps its momentum, its gradient. The option asks
// for Nesterov's form.
TX_ROW_KERNEL(sgd, 2, "uUUr") {
  const S rate = job.numbers[0], sign = job.numbers[1], decay = job.numbers[2];
  const S momentum = job.numbers[3], one_minus_dampening = job.numbers[4];
  const bool remembers = job.at[2].data, looks_ahead = job.sizes[kRowOption];
  row.each(TX_AT {
    const V parameter = read_parameter(at);
    V step = at.read(3) * sign;
    if (decay != 0) step += parameter * decay;
    if (remembers) {
      const V velocity = at.read_wide(2) * momentum + step * one_minus_dampening;
      at.write_wide(2, velocity);
      step = looks_ahead ? step + velocity * momentum : velocity;
    }
    write_parameter(at, parameter - step * rate);
  });
}

// Operands: the parameter, its master copy, its two moments, perhaps the greatest second moment,
// its gradient.
TX_ROW_KERNEL(adamw, 4, "uUUUUr") {
  const S rate = job.numbers[0], sign = job.numbers[1], kept = job.numbers[2];
  const S one_minus_beta1 = job.numbers[3], beta2 = job.numbers[4];
  const S one_minus_beta2 = job.numbers[5], correction = job.numbers[6], eps = job.numbers[7];
  const bool keeps_greatest = job.at[4].data;
  row.each(TX_AT {
    const V g = at.read(5) * sign, before = at.read_wide(2);
    const V first = before + (g - before) * one_minus_beta1;
    V second = at.read_wide(3) * beta2 + g * one_minus_beta2 * g;
    at.write_wide(2, first), at.write_wide(3, second);
    if (keeps_greatest) at.write_wide(4, second = maximum(second, at.read_wide(4)));
    const V step = first / (sqrt(second) * correction + eps) * rate;
    write_parameter(at, read_parameter(at) * kept - step);
  });
}

using UpdateRows = List<sgd_rows, adamw_rows>;

TX_END
