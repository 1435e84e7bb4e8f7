// Every kernel that works row by row.
#pragma once

#include "norms.h"
#include "softmax.h"
#include "updates.h"

TX_BEGIN

using RowKernels = Joined<SoftmaxRows, NormRows, UpdateRows>;

TX_END
