// The optimizers' steps. Their state has the type that is computed in.
#pragma once

#include "rows.h"

TX_BEGIN

// Operands: the parameter, perhaps its momentum, its gradient. The option asks for Nesterov's form.
TX_ROW_KERNEL(sgd, 2) {
  const S rate = job.numbers[0], sign = job.numbers[1], decay = job.numbers[2];
  const S momentum = job.numbers[3], intake = job.numbers[4];
  const bool remembers = job.at[1].data, looks_ahead = job.sizes[kRowOption];
  row.each(TX_AT {
    const V parameter = at.read(0);
    V step = at.read(2) * sign;
    if (decay != 0) step += parameter * decay;
    if (remembers) {
      const V velocity = at.read_wide(1) * momentum + step * intake;
      at.write_wide(1, velocity);
      step = looks_ahead ? step + velocity * momentum : velocity;
    }
    at.write(0, parameter - step * rate);
  });
}

// Operands: the parameter, its two moments, perhaps the greatest second moment, its gradient.
TX_ROW_KERNEL(adamw, 4) {
  const S rate = job.numbers[0], sign = job.numbers[1], kept = job.numbers[2];
  const S first_intake = job.numbers[3], second_kept = job.numbers[4];
  const S second_intake = job.numbers[5], correction = job.numbers[6], eps = job.numbers[7];
  const bool keeps_greatest = job.at[3].data;
  row.each(TX_AT {
    const V g = at.read(4) * sign, before = at.read_wide(1);
    const V first = before + (g - before) * first_intake;
    V second = at.read_wide(2) * second_kept + g * second_intake * g;
    at.write_wide(1, first), at.write_wide(2, second);
    if (keeps_greatest) at.write_wide(3, second = maximum(second, at.read_wide(3)));
    at.write(0, at.read(0) * kept - first / (sqrt(second) * correction + eps) * rate);
  });
}

using UpdateRows = List<sgd_rows, adamw_rows>;

TX_END
