// The vector overload of `lookup` for doubles. Include it before scalar/math/piecewise.h.
#pragma once

#include "simd.h"

TX_BEGIN

template <Vector I> TX_FN Vec<double> lookup(const double (&table)[16], I index) {
#if defined(__AVX512F__)
  return _mm512_permutex2var_pd(_mm512_loadu_pd(table), bit_cast<__m512i>(index),
                                _mm512_loadu_pd(table + 8));
#else
  index &= 15;
  return [&]<int... i>(Indices<i...>) TX_LAMBDA {
    return Vec<double>{table[index[i]]...};
  }(UpTo<kLanes<I>>{});
#endif
}

TX_END
