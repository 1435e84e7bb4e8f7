#include "table.h"

TX_BEGIN

const FusedKernel* find_sparse_kernel(const char*, int) { return nullptr; }

TX_END
