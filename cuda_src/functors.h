// Finds a functor of _backends/scalar/ops by name, as the CPU does, and applies it to stored
// elements.
#pragma once

#include "prelude.h"
// After the conversions:
#include "_backends/scalar/lookup.h"
#include "_backends/scalar/ops/activations.h"
#include "_backends/scalar/ops/arithmetic.h"
#include "_backends/scalar/ops/comparison.h"
#include "_backends/scalar/ops/complex_functions.h"
#include "_backends/scalar/ops/distance.h"
#include "_backends/scalar/ops/exponential.h"
#include "_backends/scalar/ops/integer.h"
#include "_backends/scalar/ops/special.h"
#include "_backends/scalar/ops/special_functions.h"
#include "_backends/scalar/ops/trigonometric.h"
#include "_backends/scalar/ops/ufuncs.h"

TX_BEGIN

using Functors = Joined<ArithmeticOps, ComparisonOps, IntegerOps, ExponentialOps, TrigonometricOps,
                        SpecialOps, ComplexFunctionOps, DistanceOps, ActivationOps,
                        SpecialFunctionOps, CheapUfuncOps, CostlyUfuncOps>;

template <class Op, class T> struct Applied {
  using Result = ResultOf<Op, T>;
  static constexpr int arity = Op::arity;

  template <class X> static TX_FN auto operand(X x) {
    const T value = cast<T>(x);
    if constexpr (kSame<T, Bool>) return u8(value.byte != 0);
    else if constexpr (!kSame<LanesOf<Op, T>, T>) return bit_cast<LanesOf<Op, T>>(value);
    else if constexpr (HalfWidth<T>) return cast<float>(value);
    else return value;
  }

  template <class V> static TX_FN Result result(V value) {
    if constexpr (kSame<Result, Bool>) return {u8(value)};
    else if constexpr (!kSame<LanesOf<Op, T>, T>) return bit_cast<T>(LanesOf<Op, T>(value));
    else return cast<Result>(value);
  }

  template <class A, class B, class C> static TX_FN Result apply(A a, B b, C c) {
    if constexpr (arity == 1) return result(Op::apply(operand(a)));
    else if constexpr (arity == 2) return result(Op::apply(operand(a), operand(b)));
    else if constexpr (Op::traits & kCondition)
      return result(Op::apply(cast<Bool>(a).byte != 0, operand(b), operand(c)));
    else return result(Op::apply(operand(a), operand(b), operand(c)));
  }
};

template <class T> struct Copied {
  using Result = T;
  static constexpr int arity = 1;
  template <class A, class B, class C> static TX_FN T apply(A a, B, C) { return cast<T>(a); }
};

template <Name name, class T, class... Ops> constexpr auto find_functor(List<Ops...> all) {
  if constexpr (name == "copy") {
    return Copied<T>{};
  } else {
    using Op = FirstOf<Candidate<name == Ops::name && compiled_for<Ops, T>(), Ops>...>;
    if constexpr (kSame<Op, void>) return find_functor<name, Wider<T>>(all);
    else return Applied<Op, T>{};
  }
}

template <Name name, class T> using Functor = decltype(find_functor<name, T>(Functors{}));

TX_END
