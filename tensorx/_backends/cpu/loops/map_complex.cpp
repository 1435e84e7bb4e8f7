// The kernels of the complex functions.
#include "map_kernels.h"
// After the vector overloads:
#include "../../scalar/ops/complex_functions.h"
#include "../../scalar/ops/distance.h"

TX_BEGIN

const MapKernel* find_complex_function(const char* name, int dtype) {
  return find_in<10>(name, dtype, ComplexFunctionOps{}, DistanceOps{});
}

TX_END
