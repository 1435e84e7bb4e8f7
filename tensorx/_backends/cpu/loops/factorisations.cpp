#include "table.h"

TX_BEGIN

const FusedKernel* find_factorisation(const char*, int) { return nullptr; }

TX_END
