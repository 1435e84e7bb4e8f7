// The kernels of the special functions.
#include "simd_lookup.h"
// After the vector overloads:
#include "../../scalar/ops/special_functions.h"
#include "map_kernels.h"

TX_BEGIN

const MapKernel* find_special_function(const char* name, int dtype) {
  return find_in<10>(name, dtype, SpecialFunctionOps{});
}

TX_END
