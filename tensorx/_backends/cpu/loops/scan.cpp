// Runs the scanners of _backends/scalar/scanners.h down the columns of a tile.
#include "scan_across.h"
#include "scan_along.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/scanners.h"

TX_BEGIN

namespace {

// One line of a sum of exponentials, in passes over short pieces. Only the tops and the totals
// depend on the element before, so the exponentials and logarithms take whole vectors.
template <class R>
void scan_scaled(Pack<double, 3>& kept, char* out, const char* in, i64 count, i64 out_step,
                 i64 in_step) {
  using T = typename R::Input;
  using V = Vec<double>;
  constexpr int piece = 64, lanes = kLanes<V>;
  alignas(64) double tops[1 + piece] = {}, scales[piece] = {}, totals[piece] = {};
  Rescaling<V> by[piece / lanes];
  Pack<double, 3> state = kept;
  for (; count > 0; count -= piece, in += piece * in_step) {
    const int size = min<i64>(piece, count);
    tops[0] = state.field[0];
    for (int i = 0; i < size; ++i) {
      const T x = load<T>(in + i * in_step);
      if constexpr (ComplexValued<T>) scales[i] = x.re, totals[i] = x.im;
      else scales[i] = x;
      tops[i + 1] = state.field[0] = isnan(scales[i]) ? scales[i] : max(scales[i], state.field[0]);
    }
    for (int i = 0; i < size; i += lanes)
      by[i / lanes] = Rescaling<V>::between(load<V>(tops + i), load<V>(scales + i));
    for (u32 i = 0; i < u32(size); ++i) {
      const auto lane = [&](const V& x) TX_LAMBDA { return ((const double*)&x)[i % lanes]; };
      const Rescaling<V>& all = by[i / lanes];
      const Rescaling<double> own = {lane(all.ratio), lane(all.weight), lane(all.whole),
                                     lane(all.rest)};
      R::add(state, own, ComplexValued<T> ? own.weight * totals[i] : own.ratio);
      totals[i] = R::total(state);
    }
    if (!out) continue;
    if constexpr (!ComplexValued<T>)
      for (int i = 0; i < size; i += lanes)
        store(totals + i, load<V>(tops + 1 + i) + log1p(load<V>(totals + i)));
    for (int i = 0; i < size; ++i, out += out_step) {
      if constexpr (ComplexValued<T>) store(out, T{tops[i + 1], totals[i]});
      else store(out, T(totals[i]));
    }
  }
  kept = state;
}

// Each column has `parts` adjacent elements, which are scanned apart.
template <class R, int parts = 1> struct Scan {
  static constexpr bool follows_lines = R::kSplits && R::kFields < 3;
  using T = typename R::Input;
  using Wide = Choose<R::kFields == 3, double, typename R::Wide>;
  using V = Vec<Wide>;
  using S = States<Wide, R::kFields>;
  static constexpr int lanes = kLanes<V>;

  static void start(char* states, int64_t count) {
    for (i64 i = 0; i < count * parts; i += lanes) S::group(states, i) = R::template start<V>();
  }

  static void sweep(char* states, Tile out, Tile in, int64_t rows, int64_t columns) {
    if constexpr (parts > 1) {
      Scan<R>::sweep(states, out, in, rows, columns * parts);
    } else if constexpr (ComplexValued<T>) {
      // A few rows at a time, so that they stay in the cache from one column to the next.
      for (; rows > 0; rows -= 32, in.data += 32 * in.row, out.data += out.data ? 32 * out.row : 0)
        sweep_strided(states, out, in, min<i64>(rows, 32), columns);
    } else {
      sweep_lanes(states, out, in, rows, columns);
    }
  }

  static TX_FN void sweep_lanes(char* states, Tile out, Tile in, i64 rows, i64 columns) {
    constexpr i64 group = R::kFields == 3 ? 1 : 4;
    for (i64 top = 0; top < rows; top += group) {
      const auto run = [&](i64 at, i64 count, i64 width, auto whole) TX_LAMBDA {
        auto state = S::group(states, at);
        _Pragma("GCC unroll 4") for (i64 i = 0; i < count; ++i) {
          const char* from = in.data + (top + i) * in.row + at * sizeof(T);
          const V total = R::step(state, whole ? load_as<V, T>(from) : load_as<V, T>(from, width));
          if (!out.data) continue;
          char* to = out.data + (top + i) * out.row + at * sizeof(T);
          if (whole) store(to, convert<T>(total));
          else store_part(to, convert<T>(total), width * sizeof(T));
        }
        S::group(states, at) = state;
      };
      i64 at = 0;
      if (top + group <= rows)
        for (; at + lanes <= columns; at += lanes) run(at, group, lanes, true);
      for (; at < columns; at += lanes)
        run(at, min<i64>(group, rows - top), min<i64>(lanes, columns - at), false);
    }
  }

  static void sweep_strided(char* states, Tile out, Tile in, int64_t rows, int64_t columns) {
    constexpr i64 size = parts * sizeof(T);
    const bool adjacent = in.row == size && (!out.data || out.row == size);
    i64 column = 0;
    using Lines = Across<parts>;
    if (R::kFields == 2 && adjacent) {
      const i64 grouped = columns & -Lines::kLines;
      const auto ahead = Lines::following(out, in, rows);
      if (out.data) Lines::scan(states, out, in, rows, 0, column = grouped, ahead);
      for (; column < grouped; column += Lines::kLines)
        if (rows % Lines::kLines ||
            !Lines::total(states, column, in.data + column * in.column, in.column, rows))
          Lines::scan(states, out, in, rows, column, column + Lines::kLines, ahead);
    }
    for (; column < columns; ++column) {
      Pack<Wide, R::kFields> line[parts];
      TX_UNROLL for (int i = 0; i < parts; ++i) line[i] = S::get(states, column * parts + i);
      const char* from = in.data + column * in.column;
      char* to = out.data ? out.data + column * out.column : nullptr;
      if constexpr (R::kFields == 3) {
        scan_scaled<R>(*line, to, from, rows, out.row, in.row);
      } else {
        i64 row = 0;
        if constexpr (R::kFields == 2) {
          if (adjacent) row = Lines::scan_folded(line, to, from, rows);
        } else if constexpr (follows_lines) {
          if (adjacent) Along<R, parts>::scan(line, to, from, (row = rows) * parts);
        }
        _Pragma("GCC unroll 4") for (; row < rows; ++row)
          TX_UNROLL for (int i = 0; i < parts; ++i) {
            const T value = R::step(line[i], Wide(load<T>(from + row * in.row + i * sizeof(T))));
            if (to) store(to + row * out.row + i * sizeof(T), value);
          }
      }
      TX_UNROLL for (int i = 0; i < parts; ++i) S::set(states, column * parts + i, line[i]);
    }
  }

  static void carry(char* states, int64_t count, char* total) {
    for (int part = 0; part < parts; ++part) {
      auto before = R::template start<Wide>();
      for (i64 i = part; i < count * parts; i += parts) {
        const auto own = S::get(states, i);
        S::set(states, i, before);
        R::join(before, own);
      }
      S::set(total, part, before);
    }
  }
};

template <class R, class Input = typename R::Input> constexpr ScanKernel kernel(const char* name) {
  constexpr int parts = sizeof(Input) / sizeof(typename R::Input);
  using K = Scan<R, parts>;
  return {name,     kCode<Input>,     parts * R::kFields * sizeof(typename K::Wide), K::start,
          K::sweep, K::sweep_strided, R::kSplits ? K::carry : nullptr,
          K::follows_lines};
}

struct ComplexRunningProduct {
  using Z = Complex<double>;

  static void start(char* states, int64_t count) {
    for (i64 i = 0; i < count; ++i) store(states + i * sizeof(Z), Z{1, 0});
  }
  static void sweep(char* states, Tile out, Tile in, int64_t rows, int64_t columns) {
    Z* products = reinterpret_cast<Z*>(states);
    for (i64 row = 0; row < rows; ++row, in.data += in.row, out.data += out.row)
      for (i64 i = 0; i < columns; ++i) {
        products[i] = products[i] * load<Z>(in.data + i * in.column);
        store(out.data + i * out.column, products[i]);
      }
  }
};

template <class... Ordered> constexpr ScanKernel kKernels[] = {
    kernel<Running<Ordered, Ordered, Greatest>>("max")...,
    kernel<Running<Ordered, Ordered, Least>>("min")...,
    kernel<Running<u64, u64, Plus>>("sum"),
    kernel<Running<u64, u64, Plus>, i64>("sum"),
    kernel<Running<float, double, Plus>>("sum"),
    kernel<Running<float, double, Plus>, Complex<float>>("sum"),
    kernel<CompensatedRunningSum>("sum"),
    kernel<CompensatedRunningSum, Complex<double>>("sum"),
    kernel<RunningLogSumExp<float>>("logsumexp"),
    kernel<RunningLogSumExp<double>>("logsumexp"),
    kernel<RunningScaledSum>("scaled_sum"),
    kernel<Running<u64, u64, Times>>("prod"),
    kernel<Running<u64, u64, Times>, i64>("prod"),
    kernel<Running<float, double, Times>>("prod"),
    kernel<Running<double, double, Times>>("prod"),
    {"prod", kCode<Complex<double>>, sizeof(Complex<double>), ComplexRunningProduct::start,
     ComplexRunningProduct::sweep, ComplexRunningProduct::sweep, nullptr},
};

}  // namespace

const ScanKernel* find_scan(const char* name, int dtype) {
  return find_kernel(kKernels<i32, u32, i64, u64, float, double>, name, dtype);
}

TX_END
