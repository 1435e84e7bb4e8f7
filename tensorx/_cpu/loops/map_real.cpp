// The kernels of the real transcendental functions.
#include "map_kernels.h"
// After the vector overloads:
#include "../../_scalar/ops/activations.h"
#include "../../_scalar/ops/exponential.h"
#include "../../_scalar/ops/special.h"
#include "../../_scalar/ops/trigonometric.h"

TX_BEGIN

const MapKernel* find_real_function(const char* name, int dtype) {
  return find_in<5>(name, dtype, ExponentialOps{}, TrigonometricOps{}, SpecialOps{},
                    ActivationOps{});
}

TX_END
