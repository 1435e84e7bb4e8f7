// How an elementwise operation is stated: a name, the types it is compiled for, and a body.
//
//   TX_BINARY(add, kNumbers) { return add(a, b); }
//
// defines `add_op`. In the body V is a scalar, a vector or a Complex of either, and the operands
// are x, or a, b and c. A dtype that is not listed is cast, block by block, to the next wider one
// that is. A header ends with a List of its functors.
#pragma once

#include "dtypes.h"

TX_BEGIN

enum Trait : unsigned {
  kBool = 1 << 0,  // V holds bytes that are 0 or 1
  kSigned = 1 << 1,
  kUnsigned = 1 << 2,
  kFloat16 = 1 << 3,  // the 16-bit floats are converted in registers: V holds floats
  kBFloat16 = 1 << 4,
  kFloat32 = 1 << 5,
  kFloat64 = 1 << 6,
  kComplex64 = 1 << 7,
  kComplex128 = 1 << 8,

  kSignless = 1 << 9,     // signed integers can share the unsigned code
  kPredicate = 1 << 10,   // the body gives a Mask, stored as bool
  kRealResult = 1 << 11,  // for a Complex the body gives its Part
  kCondition = 1 << 12,   // the first operand is a bool, passed as a Mask
  kBitwise = 1 << 13,     // real floats arrive as their bits, in unsigned lanes

  kHalves = kFloat16 | kBFloat16,
  kIntegers = kSigned | kUnsigned,
  kFloats = kFloat32 | kFloat64,
  kComplexes = kComplex64 | kComplex128,
  kReals = kIntegers | kFloats,
  kNumbers = kReals | kComplexes,
};

template <class T> struct RealOf { using type = T; };
template <class T> struct RealOf<Complex<T>> { using type = T; };

template <class Op, class T>
using ResultOf = Choose<bool(Op::traits & kPredicate), Bool,
                        Choose<bool(Op::traits & kRealResult), typename RealOf<T>::type, T>>;

// The type that the body works on for elements of type T.
template <class Op, class T>
using LanesOf = Choose<(Op::traits & kSignless && SignedInteger<T>) ||
                           (Op::traits & kBitwise && (Floating<T> || HalfWidth<T>)),
                       Unsigned<sizeof(T)>, T>;

template <class Op, class T> constexpr bool compiled_for() {
  constexpr unsigned traits[] = {kBool,     kSigned,   kSigned,   kSigned,    kSigned,
                                 kUnsigned, kUnsigned, kUnsigned, kUnsigned,  kFloat16,
                                 kBFloat16, kFloat32,  kFloat64,  kComplex64, kComplex128};
  return Op::traits & traits[kCode<T>];
}

#define TX_FUNCTOR(op, op_traits, op_arity, ...)                \
  struct op##_op {                                              \
    static constexpr const char* name = #op;                    \
    static constexpr unsigned traits = op_traits;               \
    static constexpr int arity = op_arity;                      \
    template <class V, class M = V> static TX_FN auto apply(__VA_ARGS__); \
  };                                                            \
  template <class V, class M> TX_FN auto op##_op::apply(__VA_ARGS__)

#define TX_UNARY(op, traits) TX_FUNCTOR(op, traits, 1, V x)
#define TX_BINARY(op, traits) TX_FUNCTOR(op, traits, 2, V a, V b)
#define TX_TERNARY(op, traits) TX_FUNCTOR(op, traits, 3, M a, V b, V c)

TX_END
