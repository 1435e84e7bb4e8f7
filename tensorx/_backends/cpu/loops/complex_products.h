// Complex products with few rows, which read b where it lies and multiply it by i in registers.
// The steps and their order are those of the real kernel on a packed b.
#pragma once

#include "products.h"

TX_BEGIN

template <class T> struct ComplexProducts {
  using V = Vec<T>;
  static constexpr int lanes = kLanes<V>;

  static TX_FN V times_i(V z) {
    const V swapped = shuffle<lanes>(z, z, [](int i) { return i ^ 1; });
    const V signs = shuffle<lanes>(-V{}, V{}, [](int i) { return i + i % 2 * lanes; });
    return bit_cast<V>(to_bits(swapped) ^ to_bits(signs));
  }

  // `count` tiles, each a step on from the last in a, b and c.
  struct Run { i64 count, a, b, c; };

  // Unless `whole`, there is one vector, and it has only `bytes`.
  template <int rows, bool whole>
  static void tiles(const ProductJob& given, const char* a, const char* b, char* c, i64 bytes,
                    const Run& run) {
    constexpr int vectors = whole ? kTileVectors : 1;
    const ProductJob job = given;
    const auto fetch = [&](const char* row, int v) TX_LAMBDA {
      return whole ? load<V>(row + v * sizeof(V)) : load_part<V>(row, bytes);
    };
    for (i64 i = run.count; i > 0; --i, a += run.a, b += run.b, c += run.c) {
      V totals[rows][vectors];
      TX_UNROLL for (auto& row : totals)
        TX_UNROLL for (V& total : row) total = V{};
      for (i64 step = 0; step < job.k; ++step) {
        V right[vectors];
        TX_UNROLL for (int v = 0; v < vectors; ++v) right[v] = fetch(b + step * job.b.row, v);
        TX_UNROLL for (int part = 0; part < 2; ++part) {
          TX_UNROLL for (int r = 0; r < rows; ++r) {
            const char* at = a + r * job.a.row + step * job.a.column + part * sizeof(T);
            const V left = splat<V>(load<T>(at));
            TX_UNROLL for (int v = 0; v < vectors; ++v)
              totals[r][v] = mul_add(left, right[v], totals[r][v]);
          }
          TX_UNROLL for (V& z : right) z = times_i(z);
        }
      }
      TX_UNROLL for (int r = 0; r < rows; ++r)
        TX_UNROLL for (int v = 0; v < vectors; ++v) {
          char* row = c + r * job.c.row;
          const V total = job.accumulate ? fetch(row, v) + totals[r][v] : totals[r][v];
          if (whole) store(row + v * sizeof(V), total);
          else store_part(row, total, bytes);
        }
    }
  }

  template <int rows> static void band(const ProductJob& job, i64 top) {
    constexpr i64 panel = kTileVectors * sizeof(V);
    const i64 bytes = job.n * sizeof(Complex<T>);
    const char* a = job.a.data + top * job.a.row;
    char* c = job.c.data + top * job.c.row;
    for (i64 i = 0; bytes >= panel && i < job.batch; ++i)
      tiles<rows, true>(job, a + i * job.a_batch, job.b.data + i * job.b_batch, c + i * job.c_batch,
                        0, {bytes / panel, 0, panel, panel});
    for (i64 left = bytes / panel * panel; left < bytes; left += sizeof(V))
      tiles<rows, false>(job, a, job.b.data + left, c + left, min<i64>(bytes - left, sizeof(V)),
                         {job.batch, job.a_batch, job.b_batch, job.c_batch});
  }

  // The sizes count complex elements, and b is never packed.
  static void multiply(const ProductJob* job) {
    static constexpr decltype(&band<1>) bands[] = {band<1>, band<2>, band<3>, band<4>};
    for (i64 top = 0; top < job->m; top += 4) bands[min<i64>(job->m - top, 4) - 1](*job, top);
  }

  static void combine(char* into, const char* from, int64_t count) {
    Products<T, SumProduct>::combine(into, from, 2 * count);
  }

  static constexpr ProductKernel kernel = {
      SumProduct::name, kCode<Complex<T>>, kTileVectors * lanes / 2, multiply, nullptr, combine};
};

TX_END
