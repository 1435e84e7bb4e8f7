// The elementwise kernels that need no approximation.
#include "map_kernels.h"
// After the vector overloads:
#include "../../scalar/ops/arithmetic.h"
#include "../../scalar/ops/comparison.h"
#include "../../scalar/ops/integer.h"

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

// A 16-bit float with a float32, as a Python number is beside one: both in registers, rounded once.
template <class Op, class T, class A, class B>
void mixed_body(char* out, const char* const* inputs, const int64_t* steps, int64_t vectors,
                bool stream) {
  const char *a = inputs[0], *b = inputs[1];
  const i64 a_step = steps[0], b_step = steps[1];
  for (; vectors; --vectors, a += a_step, b += b_step, out += Access<T>::lanes * sizeof(T))
    Access<T>::write(out, Op::apply(Access<A>::read(a), Access<B>::read(b)), stream);
}

template <class Op, class T, class A, class B>
constexpr MapKernel kMixed = {Op::name,
                              mixed_body<Op, T, A, B>,
                              kCode<T>,
                              Access<T>::lanes,
                              2,
                              {kCode<T>, kCode<A>, kCode<B>},
                              {sizeof(T), sizeof(A), sizeof(B)},
                              1};

template <class... Ops> struct MixedTable {
  static constexpr int count = 2 * sizeof...(Ops);
  static constexpr MapKernel first[] = {kMixed<Ops, Half, float, Half>...,
                                        kMixed<Ops, BFloat16, float, BFloat16>...};
  static constexpr MapKernel second[] = {kMixed<Ops, Half, Half, float>...,
                                         kMixed<Ops, BFloat16, BFloat16, float>...};
};

// "1:add" and "2:add" name the mixed kernels whose first or second operand is the float32.
const MapKernel* find_exact_map(const char* name, int dtype) {
  using Mixed = MixedTable<add_op, subtract_op, multiply_op, real::divide_op>;
  if (name[0] && name[1] == ':')
    return find_kernel(name[0] == '1' ? Mixed::first : Mixed::second, Mixed::count, name + 2,
                       dtype);
  return find_in<1>(name, dtype, ArithmeticOps{}, ComparisonOps{}, IntegerOps{});
}

TX_END
