#include "table.h"

TX_BEGIN

const FusedKernel* find_spectrum(const char*, int) { return nullptr; }

TX_END
