// Runs the scanners of _backends/scalar/scanners.h down the columns of a tile.
#include "fold.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/scanners.h"

TX_BEGIN

namespace {

// Running sums of adjacent floats, eight at a time, so that only one addition in eight waits for
// the last. The order is the same for every instruction set. Returns the number done.
i64 sum_along(double& total, char* out, const char* in, i64 count) {
  using V = Vec<double, 4>;
  const auto fetch = [&](i64 at)
                         TX_LAMBDA { return convert<double>(load<Vec<float, 4>>(in + 4 * at)); };
  const auto last = [](V x) TX_LAMBDA { return shuffle<4>(x, x, [](int) { return 3; }); };
  const auto running = [](V x) TX_LAMBDA {
    x += shuffle<4>(-V{}, x, [](int i) { return i % 2 ? i + 3 : i; });
    return x + shuffle<4>(-V{}, x, [](int i) { return i < 2 ? i : 5; });
  };
  count -= count % 8;
  V before = splat<V>(total);
  for (i64 at = 0; at < count; at += 8) {
    const V first = running(fetch(at)), second = running(fetch(at + 4)) + last(first);
    store(out + 4 * at, convert<float>(before + first));
    store(out + 4 * at + 16, convert<float>(before + second));
    before += last(second);
  }
  total = before[0];
  return count;
}

template <class R> struct Scan {
  static constexpr bool follows_lines = R::kSplits && R::kFields == 1;
  using T = typename R::Input;
  using Wide = typename R::Wide;
  using V = Vec<Wide>;
  using S = States<Wide, R::kFields>;
  static constexpr int lanes = kLanes<V>;

  static void start(char* states, int64_t count) {
    for (i64 i = 0; i < count; i += lanes) S::group(states, i) = R::template start<V>();
  }

  static void sweep(char* states, Tile out, Tile in, int64_t rows, int64_t columns) {
    constexpr i64 group = 4;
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
    for (i64 column = 0; column < columns; ++column) {
      auto state = S::get(states, column);
      const char* from = in.data + column * in.column;
      char* to = out.data + column * out.column;
      i64 row = 0;
      if constexpr (follows_lines) {
        if (!out.data && in.row == sizeof(T)) {
          const RowBlock<T, Wide> line{from, row = rows};
          state.field[0] += line.template fold<Plus>([](auto x) TX_LAMBDA { return x; });
        } else if constexpr (Float32<T>) {
          if (in.row == sizeof(T) && out.row == sizeof(T))
            row = sum_along(state.field[0], to, from, rows);
        }
      }
      const auto next = [&]() TX_LAMBDA {
        return T(R::step(state, Wide(load<T>(from + row * in.row))));
      };
      if (out.data) {
        _Pragma("GCC unroll 4") for (; row < rows; ++row) store(to + row * out.row, next());
      } else {
        for (; row < rows; ++row) next();
      }
      S::set(states, column, state);
    }
  }

  static void carry(char* states, int64_t count, char* total) {
    auto before = R::template start<Wide>();
    for (i64 i = 0; i < count; ++i) {
      const auto own = S::get(states, i);
      S::set(states, i, before);
      R::step(before, own.field[0]);
      if constexpr (R::kFields == 2) before.field[1] += own.field[1];
    }
    S::set(total, 0, before);
  }
};

template <class R, class Input = typename R::Input> constexpr ScanKernel kernel(const char* name) {
  using K = Scan<R>;
  return {name,     kCode<Input>,     R::kFields * sizeof(typename R::Wide), K::start,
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

constexpr ScanKernel kKernels[] = {
    kernel<Running<u64, u64, Plus>>("sum"),
    kernel<Running<u64, u64, Plus>, i64>("sum"),
    kernel<Running<float, double, Plus>>("sum"),
    kernel<CompensatedRunningSum>("sum"),
    kernel<Running<u64, u64, Times>>("prod"),
    kernel<Running<u64, u64, Times>, i64>("prod"),
    kernel<Running<float, double, Times>>("prod"),
    kernel<Running<double, double, Times>>("prod"),
    {"prod", kCode<Complex<double>>, sizeof(Complex<double>), ComplexRunningProduct::start,
     ComplexRunningProduct::sweep, ComplexRunningProduct::sweep, nullptr},
};

}  // namespace

const ScanKernel* find_scan(const char* name, int dtype) {
  return find_kernel(kKernels, name, dtype);
}

TX_END
