// Functions held as 16 polynomials, four to an octave, and what the special functions share.
#pragma once

#include "exp.h"

TX_BEGIN

TX_FN double lookup(const double (&table)[16], i64 index) { return table[index & 15]; }

// A column's polynomial from that row on, two terms a step for half the latency.
template <int row, class V, int rows>
TX_FN V terms_from(const Lane<V> (&table)[rows][16], Bits<V> column, V d) {
  V sum = lookup(table[row], column);
  if constexpr (row + 1 < rows) sum = mul_add(lookup(table[row + 1], column), d, sum);
  if constexpr (row + 2 < rows) sum = mul_add(terms_from<row + 2>(table, column, d), d * d, sum);
  return sum;
}

// A piece's centre is x + offset rounded to three bits, whose last four in the format are its
// column. The rows are the value there, in two words, and the coefficients from the linear one up.
// `low` is what x lost by rounding. Outside the table's four octaves the result is meaningless.
template <int offset, class V, int rows>
TX_FN DoubleWord<V> piecewise(const Lane<V> (&table)[rows][16], V x, V low) {
  constexpr int shift = kMantissaBits<V> - 2;
  const V moved = offset ? x + constant<V>(offset) : x;
  const UBits<V> index = (to_unsigned(moved) + (Lane<UBits<V>>(1) << (shift - 1))) >> shift;
  const V d = x - (bit_cast<V>(index << shift) - constant<V>(offset)) + low;
  const Bits<V> column = to_bits(index);
  const V slope = mul_add(terms_from<3>(table, column, d), d, lookup(table[2], column));
  return {lookup(table[0], column), mul_add(slope, d, lookup(table[1], column))};
}

template <int offset, class V, int few, int many>
TX_FN DoubleWord<V> piecewise(const float (&floats)[few][16], const double (&doubles)[many][16],
                              V x, V low = -V{}) {
  if constexpr (Float32<V>) return piecewise<offset>(floats, x, low);
  else return piecewise<offset>(doubles, x, low);
}

// Whether x is past a table that starts at 0.
template <int offset, class V> TX_FN Mask<V> beyond_pieces(V x) {
  return x + constant<V>(offset) >= constant<V>(15 * offset);
}

template <class M, class V> TX_FN DoubleWord<V> replaced(M mask, V value, DoubleWord<V> x) {
  return {select(mask, value, x.high), select(mask, V{}, x.low)};
}

template <class V> TX_FN V times(DoubleWord<V> x, V factor) {
  return mul_add(x.high, factor, x.low * factor);
}

// factor * 2^doublings * exp(x), which leaves the range only if the result does.
template <class V> TX_FN V times_exp(DoubleWord<V> factor, ExpArgument<V> x, int doublings = 0) {
  const V growth = x.precise_r.high + exp_tail(x);
  return times_power_of_two(factor.high + mul_add(rounded(factor), growth, factor.low),
                            doublings ? x.n + constant<V>(doublings) : x.n);
}

template <class V> TX_FN DoubleWord<V> precise_constant(double high, double low) {
  return {constant<V>(high), constant<V>(high - double(Lane<V>(high)) + low)};
}

TX_END
