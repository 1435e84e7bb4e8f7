// The elementwise kernels that need no approximation.
#include "map_kernels.h"
// After the vector overloads:
#include "../../_scalar/ops/arithmetic.h"
#include "../../_scalar/ops/comparison.h"
#include "../../_scalar/ops/integer.h"

TX_BEGIN

// Division by one positive integer as a multiplication (Granlund and Montgomery, 1994).
template <class V> struct WithConstant<integer::floor_divide_op, V> {
  using U = UBits<V>;
  U multiplier;
  int first_shift, second_shift;

  static bool usable(Lane<V> divisor) { return divisor > 0; }

  explicit WithConstant(Lane<V> divisor) {
    const int bits = divisor == 1 ? 0 : 64 - __builtin_clzll(u64(divisor) - 1);
    const unsigned __int128 excess = (static_cast<unsigned __int128>(1) << bits) - u64(divisor);
    multiplier = splat<U>((excess << kLaneBits<V>) / u64(divisor) + 1);
    first_shift = bits > 0;
    second_shift = bits - first_shift;
  }

  TX_FN V apply(V x) const {
    // For negative x, floor(x / d) is ~(~x / d).
    const U flip = SignedInteger<V> ? to_unsigned(to_bits(x) >> (kLaneBits<V> - 1)) : U{};
    const U size = to_unsigned(x) ^ flip, high = multiply_high(size, multiplier);
    return bit_cast<V>((high + ((size - high) >> first_shift)) >> second_shift ^ flip);
  }
};

template <class V>
struct WithConstant<integer::remainder_op, V> : WithConstant<integer::floor_divide_op, V> {
  using Quotient = WithConstant<integer::floor_divide_op, V>;
  V divisor;

  explicit WithConstant(Lane<V> divisor) : Quotient(divisor), divisor(splat<V>(divisor)) {}
  TX_FN V apply(V x) const { return subtract(x, multiply(Quotient::apply(x), divisor)); }
};

// Every instruction set can shift all lanes by one count.
template <class V, bool left> struct ConstantShift {
  int count;

  static bool usable(Lane<V> count) { return to_unsigned(count) < kLaneBits<V>; }
  explicit ConstantShift(Lane<V> count) : count(count) {}
  TX_FN V apply(V x) const { return left ? x << count : x >> count; }
};

template <class V> struct WithConstant<bitwise_left_shift_op, V> : ConstantShift<V, true> {
  using ConstantShift<V, true>::ConstantShift;
};

template <class V> struct WithConstant<bitwise_right_shift_op, V> : ConstantShift<V, false> {
  using ConstantShift<V, false>::ConstantShift;
};

const MapKernel* find_exact_map(const char* name, int dtype) {
  return find_in<1>(name, dtype, ArithmeticOps{}, ComparisonOps{}, IntegerOps{});
}

TX_END
