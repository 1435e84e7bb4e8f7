// The parameters of the kernels of Fourier transforms.
#pragma once

#include "fields.h"

TX_BEGIN

template <class F> TX_FN void fourier_signatures(F take) {}

TX_END
