#include "table.h"

TX_BEGIN

const FusedKernel* find_small_matrix_kernel(const char*, int) { return nullptr; }

TX_END
