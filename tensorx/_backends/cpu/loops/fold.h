// Folding runs of elements in an order that does not depend on the instruction set.
#pragma once

#include "elements.h"
// After the vector overloads:
#include "../../scalar/dtypes.h"
#include "../../scalar/monoids.h"

TX_BEGIN

// A bool is folded as its byte.
template <class T> using Stored = Choose<kSame<T, Bool>, u8, T>;

// As `load_as`, and from 16-bit floats to doubles too.
template <class V, class T, class... Count> TX_FN V load_wide(const char* from, Count... count) {
  if constexpr (!HalfWidth<T>) {
    return load_as<V, T>(from, count...);
  } else {
    constexpr int lanes = kLanes<V>;
    Vec<u16, 8> raw = {};
    if constexpr (sizeof...(count)) raw = load_part<Vec<u16, 8>>(from, count * sizeof(T)...);
    else if constexpr (lanes == 8) raw = load<Vec<u16, 8>>(from);
    else raw = bit_cast<Vec<u16, 8>>(Vec<u64, 2>{load<Unsigned<2 * lanes>>(from)});
#if defined(__AVX512F__)
    const auto bits = bit_cast<__m128i>(raw);
    if constexpr (kSame<T, Half>) return widen<V>(Vec<float, 8>(_mm256_cvtph_ps(bits)));
    // One shuffle of the bytes puts each element above 16 zero bits.
    const auto places = 0x01008080 + 0x02020000 * lane_numbers<Vec<u32, 8>>();
    return widen<V>(bit_cast<Vec<float, 8>>(
        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bits), bit_cast<__m256i>(places))));
#else
    return widen<V>(low_half(Access<T>::read(reinterpret_cast<const char*>(&raw))));
#endif
  }
}

// Tree-reduces the lanes of n concatenated vectors, pairing lanes half the length apart.
template <class Monoid, int n, class V> TX_FN Lane<V> fold_lanes(V* vectors) {
  if constexpr (n > 1) {
    TX_UNROLL for (int i = 0; i < n / 2; ++i)
      vectors[i] = Monoid::apply(vectors[i], vectors[i + n / 2]);
    return fold_lanes<Monoid, n / 2>(vectors);
  } else if constexpr (sizeof(V) > 16) {
    auto half = Monoid::apply(low_half(*vectors), high_half(*vectors));
    return fold_lanes<Monoid, 1>(&half);
  } else {
    V x = *vectors;
    [&]<int... round>(Indices<round...>) TX_LAMBDA {
      ((x = Monoid::apply(x, shuffle<kLanes<V>>(x, x, [](int i) {
          return i ^ kLanes<V> >> (round + 1);
        }))), ...);
    }(UpTo<__builtin_ctz(kLanes<V>)>{});
    return x[0];
  }
}

// total + x, where x comes from a T. Widening floats is limited by the adder's ports, so those
// additions are sent to the multiplier as x * one + total, which has the same bits.
template <class T, class V> TX_FN V add_widened(V total, V x, V one) {
  if constexpr (sizeof(T) < 8 && Float64<V> && kVectorBytes >= 32) return fma(x, one, total);
  else return add(total, x);
}

// For a walk across so many rows, by steps of `bytes`. Each step asks for its share of the rows
// that follow, so that every cache line is asked for once.
template <int rows, int bytes> TX_FN void prefetch_next_rows(const char* at, i64 stride, u64 step) {
  constexpr int each = rows * bytes / 64;
  at += (rows + step * each % rows) * stride;
  TX_UNROLL for (int i = 0; i < each; ++i) __builtin_prefetch(at + i * stride);
}

// Adjacent elements of type T that make one result. Element i always goes to accumulator
// i % (256 / sizeof(Wide)), whatever the width of a vector.
template <class T, class Wide> struct RowBlock {
  using Value = Wide;
  using V = Vec<Wide>;
  static constexpr int lanes = kLanes<V>, group = 256 / sizeof(V);
  const char* data;
  i64 count;

  TX_FN Wide first() const { return load<T>(data); }

  template <class Monoid, class Term> TX_FN auto fold(Term term) const {
    constexpr int n = decltype(as_pack(term(V{})))::kFields;
    V totals[n][group];
    TX_UNROLL for (auto& field : totals)
      TX_UNROLL for (V& total : field) total = Monoid::template identity<V>();
    const V one = opaque(splat<V>(1));
    const char* at = data;
    i64 left = count;
    for (; left >= group * lanes; left -= group * lanes) {
      TX_UNROLL for (u64 i = 0; i < group * lanes * sizeof(T); i += 64)
        __builtin_prefetch(at + i + kReadAhead);
      TX_UNROLL for (int i = 0; i < group; ++i, at += lanes * sizeof(T)) {
        const auto terms = as_pack(term(load_wide<V, T>(at)));
        TX_UNROLL for (int f = 0; f < n; ++f) {
          V& total = totals[f][i];
          if constexpr (kSame<Monoid, Plus>)
            total = f ? total + terms.field[f] : add_widened<T>(total, terms.field[f], one);
          else total = take<Monoid>(total, terms.field[f]);
        }
      }
    }
    if (left) {
      V rest[n][group];
      int used = 0;
      _Pragma("GCC unroll 1") for (; left > 0; left -= lanes, at += lanes * sizeof(T), ++used) {
        const i64 part = left < lanes ? left : lanes;
        const auto terms = as_pack(term(load_wide<V, T>(at, part)));
        TX_UNROLL for (int f = 0; f < n; ++f)
          rest[f][used] =
              select(first_lanes<V>(part), terms.field[f], Monoid::template identity<V>());
      }
      TX_UNROLL for (int i = 0; i < group; ++i)
        if (i < used)
          TX_UNROLL for (int f = 0; f < n; ++f)
            totals[f][i] = take<Monoid>(totals[f][i], rest[f][i]);
    }
    Pack<Wide, n> result;
    TX_UNROLL for (int f = 0; f < n; ++f) result.field[f] = fold_lanes<Monoid, group>(totals[f]);
    return unpacked(result);
  }
};

// The states of several results, stored as vectors: each lane belongs to one result.
template <class Wide, int fields> struct States {
  using V = Vec<Wide>;
  using Group = Pack<V, fields>;
  static constexpr int lanes = kLanes<V>;

  static TX_FN Group& group(const char* states, i64 first) {
    return reinterpret_cast<Group*>(const_cast<char*>(states))[u64(first) / lanes];
  }
  static TX_FN i64 offset(u64 index, int field) {
    return index / lanes * sizeof(Group) + field * sizeof(V) + index % lanes * sizeof(Wide);
  }
  static TX_FN Pack<Wide, fields> get(const char* states, i64 index) {
    Pack<Wide, fields> state;
    TX_UNROLL for (int f = 0; f < fields; ++f)
      state.field[f] = load<Wide>(states + offset(index, f));
    return state;
  }
  static TX_FN void set(char* states, i64 index, Pack<Wide, fields> state) {
    TX_UNROLL for (int f = 0; f < fields; ++f) store(states + offset(index, f), state.field[f]);
  }
};

TX_END
