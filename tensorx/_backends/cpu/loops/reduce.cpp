// Runs the reducers of _backends/scalar/reducers.h along rows and down columns.
#include "fold.h"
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
    return whole ? load_as<Value, T>(at) : load_as<Value, T>(at, width);
  }
  TX_FN Value first() const { return row(0); }

  template <class Monoid, class Term> TX_FN auto fold(Term term) const {
    auto totals = as_pack(term(first()));
    if constexpr (kSame<Monoid, PlusSquares>) totals.field[0] *= totals.field[0];
    const auto add_row = [&](i64 index) TX_LAMBDA {
      const auto terms = as_pack(term(row(index)));
      TX_UNROLL for (int f = 0; f < totals.kFields; ++f)
        totals.field[f] = take<Monoid>(totals.field[f], terms.field[f]);
    };
    if constexpr (whole) {
      TX_UNROLL for (int index = 1; index < kGroupRows; ++index) add_row(index);
    } else {
      for (i64 index = 1; index < count; ++index) add_row(index);
    }
    return unpacked(totals);
  }
};

template <class R> struct Reduction {
  using T = Stored<typename R::Input>;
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
        for (; at + lanes <= columns; at += lanes)
          absorb(at, ColumnBlock<T, Wide, true>{tile.data + at * sizeof(T), tile.row, kGroupRows,
                                                lanes});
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

template <class R, class Input> constexpr ReduceKernel kernel(const char* name) {
  using K = Reduction<R>;
  return {name,     kCode<Input>,   kCode<typename R::Wide>, R::kFields * sizeof(typename R::Wide),
          K::start, K::absorb_rows, K::absorb_columns,       K::merge,
          K::finish, kSame<R, ScaledNorm<0>> ? 20 : R::kFields};
}

template <class... Entries> struct Table {
  static constexpr ReduceKernel kernels[] = {
      kernel<typename Entries::Kernel, typename Entries::Input>(Entries::name)...,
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
