// What each reduction computes, apart from how a back end walks the data.
//
// A reducer has a State of kFields numbers of type Wide, and four steps:
//   start      the state of no elements
//   summarize  the state of a block of up to kBlock elements. The block offers `count`, `first()`
//              and `fold<Monoid>(term)`, which combines term(x) over its elements.
//   merge      adds a later state to an earlier one
//   finish     the result
// V is a number, or a vector that holds one independent reduction in each lane.
#pragma once

#include "dtypes.h"
#include "math/power.h"
#include "monoids.h"
#include "reduce_options.h"

TX_BEGIN

inline constexpr auto unchanged = [](auto x) TX_LAMBDA { return x; };
inline constexpr auto magnitude_of = [](auto x) TX_LAMBDA { return abs(x); };

template <class In, class Accumulator, class Monoid> struct Folded {
  using Input = In;
  using Wide = Accumulator;
  static constexpr int kFields = 1, kBlock = 1 << 14;

  template <class V> static TX_FN Pack<V, 1> start(const ReduceOptions&) {
    return {Monoid::template identity<V>()};
  }
  template <class Block> static TX_FN auto summarize(const Block& block, const ReduceOptions&) {
    return Pack<typename Block::Value, 1>{block.template fold<Monoid>(unchanged)};
  }
  template <class V> static TX_FN void merge(Pack<V, 1>& a, Pack<V, 1> b, const ReduceOptions&) {
    a.field[0] = Monoid::apply(a.field[0], b.field[0]);
  }
  template <class V> static TX_FN V finish(Pack<V, 1> state, const ReduceOptions&) {
    return state.field[0];
  }
};

// The greatest or least element that is not NaN, and NaN if there is none.
template <bool greatest> struct SkippingNan {
  template <class V> static TX_FN V identity() { return not_a_number<V>(); }
  template <class V> static TX_FN V apply(V a, V b) {
    return select(a != a, b, greatest ? max(b, a) : min(b, a));
  }
};

// Truth of bytes. Once `settled`, the remaining elements need not be read.
template <bool decisive> struct Truth : Folded<Bool, u8, Choose<decisive, Greatest, Least>> {
  static constexpr int kBlock = 1 << 12;
  static TX_FN bool settled(Pack<u8, 1> state) { return (state.field[0] != 0) == decisive; }
};

template <class V> TX_FN V divided(V total, const ReduceOptions& options) {
  return options.divisor == 1 ? total : total / options.divisor;
}

// A running sum in double, kept in a state's last fields: compensated if the input is double too.
template <class In> struct Total {
  static constexpr int kFields = Float64<In> ? 2 : 1;

  template <class V> static TX_FN void add(V* total, const V* other) {
    if constexpr (kFields == 1) {
      total[0] += other[0];
    } else {
      add_compensated(total[0], total[1], other[0]);
      total[1] += other[1];
    }
  }
  template <class V> static TX_FN V value(const V* total) {
    if constexpr (kFields == 1) return total[0];
    else return compensated_total(total[0], total[1]);
  }
};

template <class In, int extra_fields> struct FloatReducer {
  using Input = In;
  using Wide = double;
  static constexpr int kFields = extra_fields + Total<In>::kFields;
  static constexpr int kBlock = Float64<In> ? 1 << 10 : 1 << 13;
  template <class V> using State = Pack<V, kFields>;

  template <class V> static TX_FN State<V> start(const ReduceOptions&) { return {}; }
};

// The sum over `divisor`.
template <class In> struct Sum : FloatReducer<In, 0> {
  template <class V> using State = Pack<V, Total<In>::kFields>;

  template <class Block> static TX_FN auto summarize(const Block& block, const ReduceOptions&) {
    return State<typename Block::Value>{block.template fold<Plus>(unchanged)};
  }
  template <class V> static TX_FN void merge(State<V>& a, State<V> b, const ReduceOptions&) {
    Total<In>::add(a.field, b.field);
  }
  template <class V> static TX_FN V finish(State<V> state, const ReduceOptions& options) {
    return divided(Total<In>::value(state.field), options);
  }
};

// The sum of squared deviations over `divisor`, or the root of that. The mean is held as
// origin + offset, so that a large mean costs no accuracy; blocks merge by Chan's formula.
template <class In> struct Variance : FloatReducer<In, 3> {
  enum { kCount, kOrigin, kOffset, kSquares };
  template <class V> using State = Pack<V, 3 + Total<In>::kFields>;

  template <class Block> static TX_FN auto summarize(const Block& block, const ReduceOptions&) {
    using V = typename Block::Value;
    const double count = block.count, share = 1 / count;
    V origin = block.first();
    // Floats have bits to spare in a double; doubles need an origin near the mean.
    if constexpr (Float64<In>)
      origin += block.template fold<Plus>([&](auto x) TX_LAMBDA { return x - origin; }) * share;
    const auto sums = block.template fold<Plus>([&](auto x) TX_LAMBDA {
      const auto deviation = x - origin;
      return Pack<decltype(x), 2>{deviation, deviation * deviation};
    });
    const V offset = sums.field[0] * share, excess = sums.field[0] * offset;
    const V squares = sums.field[1] - select(excess < highest<V>(), excess, V{});
    return State<V>{splat<V>(count), origin, offset, max(V{}, squares)};
  }
  template <class V> static TX_FN void merge(State<V>& into, State<V> from, const ReduceOptions&) {
    V *a = into.field, *b = from.field;
    const V count = a[kCount] + b[kCount];
    a[kOrigin] = select(a[kCount] == 0, b[kOrigin], a[kOrigin]);
    const V gap = (b[kOrigin] - a[kOrigin]) + (b[kOffset] - a[kOffset]);
    const V move = gap * (b[kCount] / max(count, splat<V>(1)));
    b[kSquares] += gap * (move * a[kCount]);
    Total<In>::add(a + kSquares, b + kSquares);
    a[kOffset] += move;
    a[kCount] = count;
  }
  template <class V> static TX_FN V finish(State<V> state, const ReduceOptions& options) {
    const V variance = divided(Total<In>::value(state.field + kSquares), options);
    return options.root ? sqrt(variance) : variance;
  }
};

template <int p, class V> TX_FN V whole_power(V x) {
  if constexpr (p == 2) return x * x;
  else if constexpr (p == 3) return abs(x) * x * x;
  else return whole_power<2>(x * x);
}

template <int p, class V> TX_FN V whole_root(V x) {
  if constexpr (p == 2) return sqrt(x);
  else if constexpr (p == 3) return pow(x, splat<V>(1.0 / 3));
  else return sqrt(sqrt(x));
}

// The 2-, 3- or 4-norm of floats, whose powers cannot leave the range of a double.
template <int p> struct FloatNorm : Sum<float> {
  template <class Block> static TX_FN auto summarize(const Block& block, const ReduceOptions&) {
    const auto term = [](auto x) TX_LAMBDA { return p == 2 ? x : whole_power<p>(x); };
    using Monoid = Choose<p == 2, PlusSquares, Plus>;
    return State<typename Block::Value>{block.template fold<Monoid>(term)};
  }
  template <class V> static TX_FN V finish(State<V> state, const ReduceOptions&) {
    return whole_root<p>(state.field[0]);
  }
};

// A norm of doubles as scale * sum(|x / scale| ** p) ** (1 / p), with a scale that keeps the terms
// in range. p is 2, 3 or 4, or 0 to take any finite non-zero `power` from the options.
template <int p> struct ScaledNorm : FloatReducer<double, 1> {
  static constexpr double kMinScale = p ? 0x1p-1022 : 0x1p-1074;
  static constexpr double kMaxScale = p ? 0x1p1022 : 0x1.fffffffffffffp1023;

  static TX_FN bool negative(const ReduceOptions& options) { return !p && options.power < 0; }
  // Small powers stay in range by themselves, and for them a ratio that underflows still counts.
  static TX_FN bool unscaled(const ReduceOptions& options) {
    return !p && abs(options.power) < 0.5;
  }

  template <class V, class Scale>
  static TX_FN V term(V x, Scale scale, const ReduceOptions& options) {
    if constexpr (p) {
      // The scale is a power of two, so its reciprocal is exact.
      return whole_power<p>(x * bit_cast<Scale>(to_bits(0x1p1023) - to_bits(scale)));
    } else {
      return pow(abs(x) / scale, splat<V>(options.power));
    }
  }

  template <class V> static TX_FN State<V> start(const ReduceOptions& options) {
    return {splat<V>(unscaled(options) ? 1 : negative(options) ? kMaxScale : kMinScale)};
  }
  template <class Block>
  static TX_FN auto summarize(const Block& block, const ReduceOptions& options) {
    using V = typename Block::Value;
    V scale = unscaled(options)   ? splat<V>(1)
              : negative(options) ? block.template fold<LeastNumber>(magnitude_of)
                                  : block.template fold<GreatestNumber>(magnitude_of);
    scale = min(max(scale, splat<V>(kMinScale)), splat<V>(kMaxScale));
    if constexpr (p) scale = bit_cast<V>(to_bits(scale) & to_bits(infinity<V>()));
    const auto scaled = [&](auto x) TX_LAMBDA { return term(x, scale, options); };
    return State<V>{scale, block.template fold<Plus>(scaled)};
  }
  template <class V>
  static TX_FN void merge(State<V>& into, State<V> from, const ReduceOptions& options) {
    V *a = into.field, *b = from.field;
    const auto keep = negative(options) ? a[0] < b[0] : a[0] > b[0];
    const V scale = select(keep, a[0], b[0]);
    const V factor = term(select(keep, b[0], a[0]), scale, options);
    for (int i = 1; i < kFields; ++i) {
      a[i] = select(keep, a[i], a[i] * factor);
      b[i] = select(keep, b[i] * factor, b[i]);
    }
    a[0] = scale;
    Total<double>::add(a + 1, b + 1);
  }
  template <class V> static TX_FN V finish(State<V> state, const ReduceOptions& options) {
    const V total = Total<double>::value(state.field + 1);
    if constexpr (p) return state.field[0] * whole_root<p>(total);
    else return state.field[0] * pow(total, splat<V>(1 / options.power));
  }
};

// The product as mantissa * 2 ** exponent, so that the order of the factors cannot overflow it.
template <class In> struct Product {
  using Input = In;
  using Wide = double;
  static constexpr int kFields = 2, kBlock = 1000;  // mantissas are under 2
  template <class V> using State = Pack<V, 2>;

  // Zeros, infinities and NaN keep their value, with an exponent that does not matter.
  template <class V> static TX_FN State<V> split(V x) {
    const auto subnormal = abs(x) < 0x1p-1022;
    const V normal = Float64<In> ? select(subnormal, x * 0x1p64, x) : x;
    const UBits<V> field = to_unsigned(infinity<V>()), bits = to_unsigned(normal);
    const V mantissa = bit_cast<V>((bits & ~field) | to_unsigned(1.0));
    const V biased = bit_cast<V>((bits & field) >> 52 | to_unsigned(0x1p52)) - (0x1p52 + 1023);
    return {select(isfinite(x) & (x != 0), mantissa, x),
            Float64<In> ? select(subnormal, biased - 64, biased) : biased};
  }

  template <class V> static TX_FN State<V> start(const ReduceOptions&) { return {splat<V>(1)}; }
  template <class Block> static TX_FN auto summarize(const Block& block, const ReduceOptions&) {
    return State<typename Block::Value>{
        block.template fold<Times>([](auto x) TX_LAMBDA { return split(x).field[0]; }),
        block.template fold<Plus>([](auto x) TX_LAMBDA { return split(x).field[1]; })};
  }
  template <class V> static TX_FN void merge(State<V>& a, State<V> b, const ReduceOptions&) {
    const State<V> product = split(a.field[0] * b.field[0]);
    a = {product.field[0], a.field[1] + b.field[1] + product.field[1]};
  }
  template <class V> static TX_FN V finish(State<V> state, const ReduceOptions&) {
    const auto two_to = [](V n) TX_LAMBDA {
      return bit_cast<V>(to_unsigned(n + (0x1p52 + 1023)) << 52);
    };
    const V exponent = min(max(state.field[1], splat<V>(-2000)), splat<V>(2000));
    const V half = floor(exponent * 0.5);
    return state.field[0] * two_to(half) * two_to(exponent - half);
  }
};

TX_END
