// The exact functors on single numbers, for which a call to the back end costs more than the work.
#pragma once

#include <cstring>

#include "_backends/scalar/ops/arithmetic.h"
#include "_backends/scalar/ops/comparison.h"
#include "_backends/scalar/ops/integer.h"

TX_BEGIN

using ScalarKernel = void (*)(char* out, const char* a, const char* b);

using ScalarOps =
    List<add_op, subtract_op, multiply_op, real::divide_op, square_op, negative_op, real::abs_op,
         real::sqrt_op, maximum_op, minimum_op, equal_op, not_equal_op, less_op, less_equal_op,
         greater_op, greater_equal_op, bitwise_and_op, bitwise_or_op, bitwise_xor_op,
         bitwise_left_shift_op, bitwise_right_shift_op, integer::floor_divide_op,
         integer::remainder_op>;
using ScalarTypes = List<i32, i64, u8, u32, u64, float, double>;

template <class Op, class T> void run_on_scalars(char* out, const char* first, const char* second) {
  LanesOf<Op, T> a, b;
  memcpy(&a, first, sizeof a);
  memcpy(&b, second, sizeof b);
  const auto result = [&] {
    if constexpr (Op::arity == 1) return Op::apply(a);
    else return Op::apply(a, b);
  }();
  if constexpr (Op::traits & kPredicate) *out = result != 0;
  else memcpy(out, &(a = result), sizeof a);
}

template <class Op, class... Ts> ScalarKernel scalar_kernel_of(int dtype, List<Ts...>) {
  ScalarKernel found = nullptr;
  const auto consider = [&]<class T>(T) {
    if constexpr (compiled_for<Op, T>())
      if (dtype == kCode<T>) found = run_on_scalars<Op, T>;
  };
  (consider(Ts{}), ...);
  return found;
}

// Null if there is none.
inline ScalarKernel find_scalar_kernel(const char* name, int dtype) {
  return [=]<class... Ops>(List<Ops...>) {
    ScalarKernel found = nullptr;
    ((found = strcmp(name, Ops::name) ? found : scalar_kernel_of<Ops>(dtype, ScalarTypes{})), ...);
    return found;
  }(ScalarOps{});
}

TX_END
