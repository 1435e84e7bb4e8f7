// The parameters of the kernels of sparse matrices.
#pragma once

#include "fields.h"

TX_BEGIN

template <class F> TX_FN void sparse_signatures(F take) {}

TX_END
