#include "table.h"

TX_BEGIN

const FusedKernel* find_fourier(const char*, int) { return nullptr; }

TX_END
