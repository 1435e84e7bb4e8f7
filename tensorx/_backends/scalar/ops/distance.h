// |a - b|, which a norm can consume without the difference being stored.
#pragma once

#include "../functor.h"
#include "../math/complex_arithmetic.h"

TX_BEGIN

TX_BINARY(distance, kFloats | kComplexes | kRealResult) { return abs(a - b); }

using DistanceOps = List<distance_op>;

TX_END
