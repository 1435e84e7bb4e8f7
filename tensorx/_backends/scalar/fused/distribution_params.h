// The parameters of the kernels of random distributions.
#pragma once

#include "fields.h"

TX_BEGIN

template <class F> TX_FN void distribution_signatures(F take) {}

TX_END
