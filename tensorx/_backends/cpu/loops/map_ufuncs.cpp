// The kernels that only `tensorx.numpy` uses.
#include "map_kernels.h"
// After the vector overloads:
#include "../../scalar/ops/ufuncs.h"

TX_BEGIN

const MapKernel* find_ufunc(const char* name, int dtype) {
  const MapKernel* kernel = find_in<1>(name, dtype, CheapUfuncOps{});
  return kernel ? kernel : find_in<5>(name, dtype, CostlyUfuncOps{});
}

TX_END
