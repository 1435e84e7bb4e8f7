// The kernels of the complex functions.
#include "map_kernels.h"
// After the vector overloads:
#include "../../scalar/ops/complex_functions.h"
#include "../../scalar/ops/distance.h"

TX_BEGIN

const MapKernel* find_complex_function(const char* name, int dtype) {
  using Arithmetic = List<of_complex::divide_op, of_complex::reciprocal_op, of_complex::abs_op>;
  const MapKernel* kernel = find_in<2>(name, dtype, Arithmetic{}, DistanceOps{});
  return kernel ? kernel : find_in<10>(name, dtype, ComplexFunctionOps{});
}

TX_END
