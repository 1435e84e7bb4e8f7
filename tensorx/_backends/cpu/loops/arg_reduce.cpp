// argmax and argmin. Ties go to the lowest index, so tiles may come in any order.
#include "fold.h"
#include "table.h"

TX_BEGIN

namespace {

template <class Input, bool greatest> struct ArgExtreme {
  using T = Stored<Input>;
  using V = Vec<T>;
  using Monoid = Choose<greatest, Greatest, Least>;
  static constexpr int lanes = kLanes<V>;

  // Any non-zero byte is the same bool.
  static TX_FN V value_of(V x) { return kSame<Input, Bool> ? min(x, splat<V>(1)) : x; }

  static TX_FN bool unbeatable(T value) {
    if constexpr (Floating<T>) return value != value;
    else return value == (!greatest ? lowest<T>() : kSame<Input, Bool> ? 1 : highest<T>());
  }

  struct State {
    i64 index;
    T value;

    TX_FN bool yields_to(T other, i64 other_index) const {
      return beats<greatest>(other, value) |
             (!beats<greatest>(value, other) & (other_index < index));
    }
    TX_FN void offer(T other, i64 other_index) {
      if (yields_to(other, other_index)) *this = {other_index, other};
    }
  };

  static void start(char* states, int64_t count, const ReduceOptions*) {
    for (i64 i = 0; i < count; ++i)
      reinterpret_cast<State*>(states)[i] = {highest<i64>(), Monoid::template identity<T>()};
  }

  static TX_FN i64 find(const char* data, i64 count, T value) {
    const auto matches = [&](V x) TX_LAMBDA { return (value_of(x) == value) | (x != x); };
    i64 at = 0;
    while (at + lanes < count && !any(matches(load<V>(data + at * sizeof(T))))) at += lanes;
    const V last = load_as<V, T>(data + at * sizeof(T), min<i64>(lanes, count - at));
    return at + first_set_lane(matches(last));
  }

  // Finds a block's extreme, and only if that is the best so far looks for its place.
  static void absorb_rows(char* states, Tile tile, int64_t rows, int64_t columns, int64_t index,
                          int64_t index_step, const ReduceOptions*) {
    constexpr i64 block = 4096 / sizeof(T);
    for (i64 row = 0; row < rows; ++row, tile.data += tile.row) {
      const auto extreme_at = [&](i64 at) TX_LAMBDA {
        const RowBlock<T, T> run{tile.data + at * sizeof(T), min(block, columns - at)};
        return run.template fold<Monoid>([](V x) TX_LAMBDA { return value_of(x); });
      };
      State best = {highest<i64>(), Monoid::template identity<T>()};
      State& state = reinterpret_cast<State*>(states)[row];
      if (unbeatable(state.value) && state.index < index) continue;
      for (i64 at = 0; at < columns && !(at && unbeatable(best.value)); at += block)
        best.offer(extreme_at(at), at);
      if (!state.yields_to(best.value, index + best.index * index_step)) continue;
      best.index += find(tile.data + best.index * sizeof(T), columns - best.index, best.value);
      state.offer(best.value, index + best.index * index_step);
    }
  }

  // Tracks row numbers in lanes as narrow as the elements, over as many rows as those can count.
  static void absorb_columns(char* states, Tile tile, int64_t rows, int64_t columns, int64_t index,
                             int64_t index_step, const ReduceOptions*) {
    constexpr i64 width = 4096 / sizeof(T), height = sizeof(T) == 1 ? 256 : 1 << 16, group = 8;
    using Rows = UBits<V>;
    V best[width / lanes];
    Rows best_rows[width / lanes];
    for (i64 left = 0; left < columns; left += width) {
      const i64 across = min(width, columns - left);
      for (i64 top = 0; top < rows; top += height) {
        const char* corner = tile.data + top * tile.row + left * sizeof(T);
        const i64 down = min<i64>(height, rows - top);
        for (i64 first = 0; first < down; first += group) {
          const auto sweep = [&](i64 at, i64 count, auto fetch) TX_LAMBDA {
            V value = first ? best[at / lanes] : Monoid::template identity<V>();
            Rows where = first ? best_rows[at / lanes] : Rows{};
            _Pragma("GCC unroll 8") for (i64 i = 0; i < count; ++i) {
              const V x = value_of(fetch(corner + (first + i) * tile.row + at * sizeof(T)));
              const auto better = beats<greatest>(x, value);
              value = select(better, x, value);
              where = select(better, splat<Rows>(first + i), where);
            }
            best[at / lanes] = value, best_rows[at / lanes] = where;
          };
          i64 at = 0;
          if (first + group <= down)
            for (; at + lanes <= across; at += lanes)
              sweep(at, group, [](const char* from) TX_LAMBDA { return load<V>(from); });
          for (; at < across; at += lanes)
            sweep(at, min(group, down - first), [&](const char* from) TX_LAMBDA {
              return load_as<V, T>(from, min<i64>(lanes, across - at));
            });
        }
        for (i64 i = 0; i < across; ++i) {
          const i64 row = top + load<Lane<Rows>>((const char*)best_rows + i * sizeof(T));
          reinterpret_cast<State*>(states)[left + i].offer(
              load<T>((const char*)best + i * sizeof(T)), index + row * index_step);
        }
      }
    }
  }

  static void merge(char* states, const char* later, int64_t count, const ReduceOptions*) {
    for (i64 i = 0; i < count; ++i) {
      const State& other = reinterpret_cast<const State*>(later)[i];
      reinterpret_cast<State*>(states)[i].offer(other.value, other.index);
    }
  }

  static void finish(char* results, const char* states, int64_t count, const ReduceOptions*) {
    for (i64 i = 0; i < count; ++i)
      store(results + i * sizeof(i64), reinterpret_cast<const State*>(states)[i].index);
  }

  static constexpr ReduceKernel kernel = {greatest ? "argmax" : "argmin",
                                          kCode<Input>,
                                          kCode<i64>,
                                          sizeof(State),
                                          start,
                                          absorb_rows,
                                          absorb_columns,
                                          merge,
                                          finish,
                                          1,
                                          true};
};

template <class... Ts>
constexpr ReduceKernel kKernels[] = {ArgExtreme<Ts, true>::kernel...,
                                     ArgExtreme<Ts, false>::kernel...};

}  // namespace

const ReduceKernel* find_arg_reduce(const char* name, int dtype) {
  return find_kernel(kKernels<Bool, i8, i16, i32, i64, u8, u16, u32, u64, float, double>, name,
                     dtype);
}

TX_END
