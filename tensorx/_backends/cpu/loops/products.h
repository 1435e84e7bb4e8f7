// The register tiles of matrix products, for any element type and semiring.
#pragma once

#include "elements.h"
#include "fold.h"
#include "table.h"

TX_BEGIN

namespace {

// The accumulators, a row of b and one element of a must fit the 32 or 16 vector registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kTileVectors = 4;
#else
constexpr int kTileVectors = 2;
#endif
constexpr int kTileRows = 6;

// What a tile prefetches for later tiles, a little at each step of the depth.
struct NothingAhead {
  TX_FN NothingAhead(const ProductJob&, const char*, const char*, const char*) {}
  TX_FN void step() {}
};

// The operand that is read just once, b in `multiply` and a in `dot`, has elements of type `Once`.
template <class T, class Semiring, class Once = T, class Ahead = NothingAhead> struct Products {
  using V = Vec<T>;
  using Add = typename Semiring::Add;
  static constexpr int lanes = kLanes<V>, width = kTileVectors * lanes;
  static constexpr int kShrink = sizeof(T) / sizeof(Once);

  // `at` and `bytes` count as if the elements were of type T.
  template <bool whole> static TX_FN V read_once(const char* row, i64 at, i64 bytes) {
    if constexpr (kShrink > 1)
      return read_elements<Once, whole>(row + at / kShrink, bytes / sizeof(T));
    else return whole ? load<V>(row + at) : load_part<V>(row + at, bytes);
  }

  // Unless `whole`, the last vector of each row has only `last` bytes.
  template <int rows, int vectors, bool whole>
  static TX_FN void tile(const ProductJob& job, const char* a, const char* b, char* c, i64 last) {
    const auto fetch = [&](const char* row, int v) TX_LAMBDA {
      const char* at = row + v * sizeof(V);
      return whole || v < vectors - 1 ? load<V>(at) : load_part<V>(at, last);
    };
    const i64 a_row = job.a.row, b_row = job.b.row, c_row = job.c.row;
    V totals[rows][vectors];
    TX_UNROLL for (int r = 0; r < rows; ++r)
      TX_UNROLL for (int v = 0; v < vectors; ++v) {
        totals[r][v] = Add::template identity<V>();
        if (whole && v * sizeof(V) % 64 == 0) __builtin_prefetch(c + r * c_row + v * sizeof(V), 1);
      }
    const i64 a_column = job.a.column;
    const i64 b_ahead = (job.streams_b ? job.k : 8) * b_row;
    i64 left_to_do = job.k;
    Ahead ahead(job, a, b, c);
    do {
      V right[vectors];
      if constexpr (rows == kTileRows) ahead.step();
      if constexpr (whole && rows == kTileRows)
        TX_UNROLL for (u64 i = 0; i < vectors * sizeof(V); i += 64)
          __builtin_prefetch(b + b_ahead + i);
      TX_UNROLL for (int v = 0; v < vectors; ++v)
        right[v] = whole || v < vectors - 1 ? read_once<true>(b, v * sizeof(V), 0)
                                            : read_once<false>(b, v * sizeof(V), last);
      TX_UNROLL for (int r = 0; r < rows; ++r) {
        const V left = splat<V>(load<T>(a + r * a_row));
        TX_UNROLL for (int v = 0; v < vectors; ++v)
          totals[r][v] = Semiring::step(totals[r][v], left, right[v]);
      }
      a += a_column, b += b_row;
    } while (--left_to_do);
    if (job.accumulate)
      TX_UNROLL for (int r = 0; r < rows; ++r)
        TX_UNROLL for (int v = 0; v < vectors; ++v)
          totals[r][v] = Add::apply(fetch(c + r * c_row, v), totals[r][v]);
    TX_UNROLL for (int r = 0; r < rows; ++r)
      TX_UNROLL for (int v = 0; v < vectors; ++v) {
        char* at = c + r * c_row + v * sizeof(V);
        if (whole || v < vectors - 1) store(at, totals[r][v]);
        else store_part(at, totals[r][v], last);
      }
  }

  // `count` tiles, each a step on from the last in a, b and c.
  struct Run { i64 count, a, b, c; };

  template <int rows, int vectors, bool whole>
  __attribute__((noinline)) static void tiles(const ProductJob& job, const char* a, const char* b,
                                              char* c, i64 last, const Run& run) {
    for (i64 i = run.count; i > 0; --i, a += run.a, b += run.b, c += run.c)
      tile<rows, vectors, whole>(job, a, b, c, last);
  }

  template <int rows, int vectors = kTileVectors>
  static TX_FN void edge(const ProductJob& job, const char* a, const char* b, char* c, i64 columns,
                         const Run& run) {
    if (columns > (vectors - 1) * lanes)
      tiles<rows, vectors, false>(job, a, b, c, (columns - (vectors - 1) * lanes) * sizeof(T), run);
    else if constexpr (vectors > 1)
      edge<rows, vectors - 1>(job, a, b, c, columns, run);
  }

  // Takes bands of `rows` rows from `top` on, and returns the first row left.
  template <int rows> static TX_FN i64 bands(const ProductJob& job, i64 top) {
    const i64 panels = job.n / width, rest = job.n % width, count = (job.m - top) / rows;
    if (count == 0) return top;
    const char* a = job.a.data + top * job.a.row;
    char* c = job.c.data + top * job.c.row;
    const Run down = {count, rows * job.a.row, 0, rows * job.c.row};
    const Run across = {panels, 0, job.b_panel, width * sizeof(T)};
    const Run batch = {job.batch, job.a_batch, job.b_batch, job.c_batch};
    if (panels == 0 && job.batch == 1) {
      edge<rows>(job, a, job.b.data, c, rest, down);
    } else {
      for (i64 band = 0; band < count; ++band, a += down.a, c += down.c) {
        for (i64 i = 0; panels && i < job.batch; ++i)
          tiles<rows, kTileVectors, true>(job, a + i * batch.a, job.b.data + i * batch.b,
                                          c + i * batch.c, 0, across);
        edge<rows>(job, a, job.b.data + panels * across.b, c + panels * across.c, rest, batch);
      }
    }
    return top + count * rows;
  }

  static void multiply(const ProductJob* job) {
    i64 top = 0;
    if constexpr (kShrink == 1) top = bands<kTileRows>(*job, 0);
    bands<1>(*job, bands<2>(*job, bands<4>(*job, top)));
  }

  // Takes rows `gap` apart. Each has `span` bytes of accumulators, whatever the width of a vector.
  template <int rows, int span = 64>
  static TX_FN void dots(const ProductJob& job, const char* a, const char* b, char* c, i64 gap) {
    constexpr int group = span / kVectorBytes;
    V totals[rows][group];
    TX_UNROLL for (auto& row : totals)
      TX_UNROLL for (V& total : row) total = Add::template identity<V>();
    const i64 bytes = job.k * sizeof(T), a_row = gap * job.a.row;
    u64 at = 0;
    for (; i64(at) + span <= bytes; at += span)
      TX_UNROLL for (int v = 0; v < group; ++v) {
        const u64 from = at + v * sizeof(V);
        TX_UNROLL for (int r = 0; r < rows; ++r)
          totals[r][v] = Semiring::step(totals[r][v], read_once<true>(a + r * a_row, from, 0),
                                        load<V>(b + from));
      }
    TX_UNROLL for (int v = 0; v < group; ++v, at += sizeof(V)) {
      if (i64(at) >= bytes) break;
      const i64 part = min<i64>(sizeof(V), bytes - at);
      const V right = load_part<V>(b + at, part);
      TX_UNROLL for (int r = 0; r < rows; ++r) {
        const V left = read_once<false>(a + r * a_row, at, part);
        const V next = Semiring::step(totals[r][v], left, right);
        totals[r][v] = select(first_lanes<V>(part / sizeof(T)), next, totals[r][v]);
      }
    }
    TX_UNROLL for (int r = 0; r < rows; ++r, c += gap * job.c.row) {
      const T total = fold_lanes<Add, group>(totals[r]);
      store(c, job.accumulate ? Add::apply(load<T>(c), total) : total);
    }
  }

  // Here `streams_b` marks the one long row of a product, with no others to hide its latency.
  static void dot(const ProductJob* given) {
    const ProductJob job = *given;
    constexpr int rows = kVectorBytes == 16 && kTileVectors == 2 ? 2 : 4;
    // Rows far apart make a few long streams, which the processor prefetches; neighbours do not.
    const i64 gap = job.m / rows, together = gap * rows;
    for (i64 i = 0; i < job.batch; ++i)
      for (i64 top = 0; top < job.m; top = top + 1 == gap ? together : top + 1)
        for (i64 column = 0; column < job.n; ++column) {
          const char* a = job.a.data + i * job.a_batch + top * job.a.row;
          const char* b = job.b.data + i * job.b_batch + column * job.b.row;
          char* c = job.c.data + i * job.c_batch + top * job.c.row + column * job.c.column;
          if (top < gap) dots<rows>(job, a, b, c, gap);
          else if (job.streams_b) dots<1, 256>(job, a, b, c, 0);
          else dots<1>(job, a, b, c, 0);
        }
  }

  static void combine(char* into, const char* from, int64_t count) {
    for (i64 left = count * sizeof(T); left > 0;
         left -= sizeof(V), into += sizeof(V), from += sizeof(V)) {
      const i64 part = min<i64>(sizeof(V), left);
      store_part(into, Add::apply(load_part<V>(into, part), load_part<V>(from, part)), part);
    }
  }

  static double spin(int64_t rounds) {
    V totals[kTileRows * kTileVectors], operand = opaque(splat<V>(1)), seen = {};
    TX_UNROLL for (V& total : totals) total = operand = opaque(operand);
    for (i64 round = 0; round < rounds; ++round)
      TX_UNROLL for (V& total : totals) total = Semiring::step(total, operand, operand);
    TX_UNROLL for (V& total : totals) seen = Add::apply(seen, total);
    asm volatile("" : : "m"(seen));
    return 2.0 * rounds * kTileRows * width;
  }

  static constexpr ProductKernel kernel = {Semiring::name, kCode<Once>, width, multiply, dot,
                                           combine,        spin};
};

}  // namespace

TX_END
