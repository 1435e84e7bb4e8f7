// The parameters of the kernels of statistics.
#pragma once

#include "fields.h"

TX_BEGIN

template <class F> TX_FN void statistics_signatures(F take) {}

TX_END
