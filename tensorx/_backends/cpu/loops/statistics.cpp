#include "table.h"

TX_BEGIN

const FusedKernel* find_statistic(const char*, int) { return nullptr; }

TX_END
