// Stacks of small complex products, which read b where it lies and multiply it by i in registers.
// The steps and their order are those of the real kernel on a packed b.
#pragma once

#include "memory.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/monoids.h"

TX_BEGIN

template <class T> struct ComplexProducts {
  using V = Vec<T>;
  static constexpr int lanes = kLanes<V>;

  static TX_FN V times_i(V z) {
    const V swapped = shuffle<lanes>(z, z, [](int i) { return i ^ 1; });
    const V signs = shuffle<lanes>(-V{}, V{}, [](int i) { return i + i % 2 * lanes; });
    return bit_cast<V>(to_bits(swapped) ^ to_bits(signs));
  }

  // `bytes` of so many rows of c, in each product of the batch.
  template <int rows>
  static void band(const ProductJob& given, const char* a, const char* b, char* c, i64 bytes) {
    const ProductJob job = given;
    for (i64 i = 0; i < job.batch; ++i, a += job.a_batch, b += job.b_batch, c += job.c_batch) {
      V totals[rows] = {};
      for (i64 step = 0; step < job.k; ++step) {
        const V right = load_part<V>(b + step * job.b.row, bytes), turned = times_i(right);
        TX_UNROLL for (int r = 0; r < rows; ++r) {
          const char* left = a + r * job.a.row + step * job.a.column;
          totals[r] = mul_add(splat<V>(load<T>(left)), right, totals[r]);
          totals[r] = mul_add(splat<V>(load<T>(left + sizeof(T))), turned, totals[r]);
        }
      }
      TX_UNROLL for (int r = 0; r < rows; ++r) store_part(c + r * job.c.row, totals[r], bytes);
    }
  }

  // The sizes count complex elements. It does not accumulate.
  static void multiply(const ProductJob* job) {
    static constexpr decltype(&band<1>) bands[] = {band<1>, band<2>, band<3>, band<4>};
    const i64 bytes = job->n * sizeof(Complex<T>);
    for (i64 top = 0; top < job->m; top += 4)
      for (i64 left = 0; left < bytes; left += sizeof(V))
        bands[min<i64>(job->m - top, 4) - 1](
            *job, job->a.data + top * job->a.row, job->b.data + left,
            job->c.data + top * job->c.row + left, min<i64>(bytes - left, sizeof(V)));
  }

  static constexpr ProductKernel kernel = {SumProduct::name, kCode<Complex<T>>, lanes / 2,
                                           multiply};
};

TX_END
