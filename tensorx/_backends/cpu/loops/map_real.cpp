// The kernels of the real transcendental functions.
#include "map_kernels.h"
// After the vector overloads:
#include "../../scalar/ops/activations.h"
#include "../../scalar/ops/exponential.h"
#include "../../scalar/ops/special.h"
#include "../../scalar/ops/trigonometric.h"

TX_BEGIN

const MapKernel* find_real_function(const char* name, int dtype) {
  return find_in<5>(name, dtype, ExponentialOps{}, TrigonometricOps{}, SpecialOps{},
                    ActivationOps{});
}

TX_END
