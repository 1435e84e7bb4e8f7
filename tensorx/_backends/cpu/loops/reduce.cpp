// Runs the reducers of _backends/scalar/reducers.h along rows and down columns.
#include "fold.h"
#include "half_columns.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/reducer_list.h"

TX_BEGIN

namespace {

constexpr int kGroupRows = 8;  // no more streams than an L1 cache has ways

// A few rows of adjacent columns, one result for each. If `whole`, it has kGroupRows full rows.
template <class T, class Wide, bool whole> struct ColumnBlock {
  using Value = Vec<Wide>;
  const char* data;
  i64 stride, count, width;

  TX_FN Value row(i64 index) const {
    const char* at = data + index * stride;
    return whole ? load_wide<Value, T>(at) : load_wide<Value, T>(at, width);
  }
  TX_FN Value first() const { return row(0); }

  template <class Monoid, class Term> TX_FN auto fold(Term term) const {
    auto totals = as_pack(term(first()));
    if constexpr (kSame<Monoid, PlusSquares>) totals.field[0] *= totals.field[0];
    const Value one = opaque(splat<Value>(1));
    const auto add_row = [&](i64 index) TX_LAMBDA {
      const auto terms = as_pack(term(row(index)));
      TX_UNROLL for (int f = 0; f < totals.kFields; ++f)
        if constexpr (kSame<Monoid, Plus> && totals.kFields == 1)
          totals.field[f] = add_widened<T>(totals.field[f], terms.field[f], one);
        else totals.field[f] = take<Monoid>(totals.field[f], terms.field[f]);
    };
    if constexpr (whole) {
      TX_UNROLL for (int index = 1; index < kGroupRows; ++index) add_row(index);
    } else {
      for (i64 index = 1; index < count; ++index) add_row(index);
    }
    return unpacked(totals);
  }
};

template <class R, class T = Stored<typename R::Input>> struct Reduction {
  using Wide = typename R::Wide;
  using V = Vec<Wide>;
  using S = States<Wide, R::kFields>;
  static constexpr int lanes = kLanes<V>;

  static void start(char* states, int64_t count, const ReduceOptions* options) {
    const auto empty = R::template start<V>(*options);
    for (i64 i = 0; i < count; i += lanes) S::group(states, i) = empty;
  }

  static void absorb_rows(char* states, Tile tile, int64_t rows, int64_t columns, int64_t, int64_t,
                          const ReduceOptions* given) {
    const ReduceOptions options = *given;
    for (i64 row = 0; row < rows; ++row, tile.data += tile.row) {
      auto state = S::get(states, row);
      for (i64 at = 0; at < columns; at += R::kBlock) {
        if constexpr (requires { R::settled(state); })
          if (R::settled(state)) break;
        const RowBlock<T, Wide> block{tile.data + at * sizeof(T),
                                      min<i64>(R::kBlock, columns - at)};
        R::merge(state, R::summarize(block, options), options);
      }
      S::set(states, row, state);
    }
  }

  static void absorb_columns(char* states, Tile tile, int64_t rows, int64_t columns, int64_t,
                             int64_t, const ReduceOptions* given) {
    const ReduceOptions options = *given;
    const auto absorb = [&](i64 column, auto block) TX_LAMBDA {
      auto state = S::group(states, column);
      R::merge(state, R::summarize(block, options), options);
      S::group(states, column) = state;
    };
    for (; rows > 0; rows -= kGroupRows, tile.data += kGroupRows * tile.row) {
      i64 at = 0;
      if (rows >= kGroupRows)
        for (; at + lanes <= columns; at += lanes) {
          const char* data = tile.data + at * sizeof(T);
          if constexpr (HalfWidth<T>)
            prefetch_next_rows<kGroupRows, lanes * sizeof(T)>(data, tile.row, at / lanes);
          absorb(at, ColumnBlock<T, Wide, true>{data, tile.row, kGroupRows, lanes});
        }
      for (; at < columns; at += lanes)
        absorb(at, ColumnBlock<T, Wide, false>{tile.data + at * sizeof(T), tile.row,
                                               min<i64>(rows, kGroupRows),
                                               min<i64>(lanes, columns - at)});
    }
  }

  static void merge(char* states, const char* later, int64_t count, const ReduceOptions* options) {
    for (i64 i = 0; i < count; i += lanes)
      R::merge(S::group(states, i), S::group(later, i), *options);
  }

  static void finish(char* results, const char* states, int64_t count, const ReduceOptions* given) {
    const ReduceOptions options = *given;
    for (i64 i = 0; i < count; i += lanes)
      store(results + i * sizeof(Wide), R::finish(S::group(states, i), options));
  }
};

struct HalfSum : Reduction<Sum<float>, Half> {
  static void absorb_columns(char* states, Tile tile, int64_t rows, int64_t columns, int64_t,
                             int64_t, const ReduceOptions* options) {
    const i64 width = min<i64>(columns & -16, HalfColumns::kMostColumns);
    for (i64 height; width && rows >= 32; rows -= height, tile.data += height * tile.row) {
      height = min<i64>(rows & -HalfColumns::group, HalfColumns::kMostRows);
      HalfColumns::add(reinterpret_cast<V*>(states), tile.data, tile.row, height, width);
      if (width < columns)
        Reduction::absorb_columns(states + width * sizeof(double),
                                  {tile.data + width * sizeof(Half), tile.row, tile.column}, height,
                                  columns - width, 0, 0, options);
    }
    Reduction::absorb_columns(states, tile, rows, columns, 0, 0, options);
  }
};

// The sum of bools, of which any byte but 0 is true.
struct Count : Folded<Bool, u64, Plus> {
  template <class Block> static TX_FN auto summarize(const Block& block, const ReduceOptions&) {
    const auto truth = [](auto byte) TX_LAMBDA { return (byte + 255) >> 8; };
    return Pack<typename Block::Value, 1>{block.template fold<Plus>(truth)};
  }
};

struct BoolSum : Reduction<Count> {
  static void absorb_rows(char* states, Tile tile, int64_t rows, int64_t columns, int64_t, int64_t,
                          const ReduceOptions*) {
    u64* counts = reinterpret_cast<u64*>(states);
    for (i64 row = 0; row < rows; ++row, tile.data += tile.row)
      counts[row] += count_true(tile.data, columns);
  }
};

// The parts of a complex sum are two results side by side. Along a row they take alternate lanes.
template <class T> struct ComplexSum {
  using R = Sum<T>;
  using Parts = Reduction<R>;
  using V = Vec<double>;
  using Pair = Vec<double, 2>;
  static constexpr int lanes = kLanes<V>, narrow = 64 / sizeof(V), wide = 4 * narrow;

  template <class Wider> static TX_FN Pair halved(Wider x) {
    if constexpr (kSame<Wider, Pair>) return x;
    else return halved(low_half(x) + high_half(x));
  }

  template <int from, int to> static TX_FN void halve(V* totals) {
    if constexpr (from > to) {
      TX_UNROLL for (int i = 0; i < from / 2; ++i) totals[i] += totals[i + from / 2];
      halve<from / 2, to>(totals);
    }
  }

  // Of `count` parts, in 256 bytes of accumulators and then in 64.
  static TX_FN Pair total(const char* at, i64 count) {
    V totals[wide] = {};
    const V one = opaque(splat<V>(1));
    const auto add = [&]<int... i>(Indices<i...>) TX_LAMBDA {
      const V x[] = {load_as<V, T>(at + i * lanes * sizeof(T))...};
      ((totals[i] = add_widened<T>(totals[i], x[i], one)), ...);
      at += sizeof...(i) * lanes * sizeof(T), count -= sizeof...(i) * lanes;
    };
    if (count >= wide * lanes) {
      do {
        TX_UNROLL for (u64 i = 0; i < wide * lanes * sizeof(T); i += 64)
          __builtin_prefetch(at + i + kReadAhead);
        add(UpTo<wide>{});
      } while (count >= wide * lanes);
      halve<wide, narrow>(totals);
    }
    while (count >= narrow * lanes) add(UpTo<narrow>{});
    TX_UNROLL for (int i = 0; i < narrow; ++i, at += lanes * sizeof(T), count -= lanes)
      if (count > 0) totals[i] += load_as<V, T>(at, min<i64>(count, lanes));
    halve<narrow, 1>(totals);
    return halved(totals[0]);
  }

  static void absorb_rows(char* states, Tile tile, int64_t rows, int64_t columns, int64_t, int64_t,
                          const ReduceOptions*) {
    for (i64 row = 0; row < rows; ++row, tile.data += tile.row) {
      const auto field = [&](int f) TX_LAMBDA { return states + Parts::S::offset(2 * row, f); };
      Pair state[R::kFields];
      TX_UNROLL for (int f = 0; f < R::kFields; ++f) state[f] = load<Pair>(field(f));
      for (i64 at = 0; at < 2 * columns; at += R::kBlock) {
        const Pair block[2] = {
            total(tile.data + at * sizeof(T), min<i64>(R::kBlock, 2 * columns - at))};
        Total<T>::add(state, block);
      }
      TX_UNROLL for (int f = 0; f < R::kFields; ++f) store(field(f), state[f]);
    }
  }

  static void absorb_columns(char* states, Tile tile, int64_t rows, int64_t columns, int64_t,
                             int64_t, const ReduceOptions* options) {
    Parts::absorb_columns(states, tile, rows, 2 * columns, 0, 0, options);
  }
  static void start(char* states, int64_t count, const ReduceOptions* options) {
    Parts::start(states, 2 * count, options);
  }
  static void merge(char* states, const char* later, int64_t count, const ReduceOptions* options) {
    Parts::merge(states, later, 2 * count, options);
  }
  static void finish(char* results, const char* states, int64_t count, const ReduceOptions* given) {
    Parts::finish(results, states, 2 * count, given);
  }

  static constexpr ReduceKernel kernel = {
      "sum", kCode<Complex<T>>, kCode<Complex<double>>, R::kFields * sizeof(Pair), start,
      absorb_rows, absorb_columns, merge, finish};
};

// Complex factors are multiplied one by one, in double.
struct ComplexProduct {
  using Z = Complex<double>;

  static void start(char* states, int64_t count, const ReduceOptions*) {
    for (i64 i = 0; i < count; ++i) store(states + i * sizeof(Z), Z{1, 0});
  }
  template <bool by_rows>
  static void absorb(char* states, Tile tile, int64_t rows, int64_t columns, int64_t, int64_t,
                     const ReduceOptions*) {
    Z* products = reinterpret_cast<Z*>(states);
    for (i64 row = 0; row < rows; ++row, tile.data += tile.row)
      for (i64 column = 0; column < columns; ++column) {
        Z& product = products[by_rows ? row : column];
        product = product * load<Z>(tile.data + column * sizeof(Z));
      }
  }
  static void merge(char* states, const char* later, int64_t count, const ReduceOptions* options) {
    absorb<false>(states, {const_cast<char*>(later), 0, 0}, 1, count, 0, 0, options);
  }
  static void finish(char* results, const char* states, int64_t count, const ReduceOptions*) {
    memcpy(results, states, count * sizeof(Z));
  }
};

template <class R, class Input,
          class K = Reduction<R, Choose<HalfWidth<Input>, Input, Stored<typename R::Input>>>>
constexpr ReduceKernel kernel(const char* name) {
  return {name,     kCode<Input>,   kCode<typename R::Wide>, R::kFields * sizeof(typename R::Wide),
          K::start, K::absorb_rows, K::absorb_columns,       K::merge,
          K::finish, kSame<R, ScaledNorm<0>> ? 20 : R::kFields + HalfWidth<Input>};
}

template <class... Entries> struct Table {
  static constexpr ReduceKernel kernels[] = {
      kernel<typename Entries::Kernel, typename Entries::Input>(Entries::name)...,
      kernel<Count, Bool, BoolSum>("sum"),
      kernel<Sum<float>, Half, HalfSum>("sum"),
      kernel<Sum<float>, BFloat16>("sum"),
      kernel<FloatNorm<2>, Half>("norm2"),
      kernel<FloatNorm<2>, BFloat16>("norm2"),
      ComplexSum<float>::kernel,
      ComplexSum<double>::kernel,
      {"prod", kCode<Complex<double>>, kCode<Complex<double>>, sizeof(Complex<double>),
       ComplexProduct::start, ComplexProduct::absorb<true>, ComplexProduct::absorb<false>,
       ComplexProduct::merge, ComplexProduct::finish},
  };
};

template <class... Entries> Table<Entries...> table_of(List<Entries...>);

}  // namespace

const ReduceKernel* find_reduce(const char* name, int dtype) {
  return find_kernel(decltype(table_of(Reducers{}))::kernels, name, dtype);
}

TX_END
