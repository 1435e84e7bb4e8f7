#include "table.h"

TX_BEGIN

const FusedKernel* find_distribution(const char*, int) { return nullptr; }

TX_END
