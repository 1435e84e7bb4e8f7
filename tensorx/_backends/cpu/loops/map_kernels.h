// Turns lists of functors into a table of kernels, one for each dtype that a functor names.
#pragma once

#include "elements.h"
#include "map_rows.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/functor.h"

TX_BEGIN

// Specialise with `usable(b)`, a constructor from b and `apply(a)`, for a binary operation that is
// much faster when its second operand is one value.
template <class Op, class V> struct WithConstant;

// An operation on one vector of each operand.
template <class Op, class T> struct MapStep {
  using In = Access<T>;
  using V = typename In::V;
  using Result = ResultOf<Op, T>;
  static constexpr int lanes = In::lanes, arity = Op::arity, size = sizeof(T);
  static constexpr int first_size = Op::traits & kCondition ? 1 : size;
  static constexpr int result_size = sizeof(Result);
  static constexpr bool raises = !Integer<T> && !kSame<T, Bool>;  // floating-point flags
  static constexpr bool prepares = requires { sizeof(WithConstant<Op, V>); };

  static TX_FN auto compute(const char* a, const char* b, const char* c) {
    if constexpr (arity == 1) {
      return Op::apply(In::read(a));
    } else if constexpr (arity == 2) {
      return Op::apply(In::read(a), In::read(b));
    } else if constexpr (Op::traits & kCondition) {
      const auto condition = load_as<UBits<typename RealOf<V>::type>, u8>(a) != 0;
      return Op::apply(condition, In::read(b), In::read(c));
    } else {
      return Op::apply(In::read(a), In::read(b), In::read(c));
    }
  }

  template <class R> static TX_FN void write(char* out, R result, bool stream) {
    if constexpr (Op::traits & kPredicate) store(out, mask_bytes(result));
    else Access<Result>::write(out, result, stream);
  }

  static TX_FN void run(char* out, const char* a, const char* b, const char* c) {
    write(out, compute(a, b, c), false);
  }
};

template <class Op, class T>
void map_body(char* out, const char* const* inputs, const int64_t* steps, int64_t vectors,
              bool stream) {
  using Step = MapStep<Op, T>;
  constexpr int second = Op::arity > 1, third = Op::arity > 2 ? 2 : 0;
  const char *a = inputs[0], *b = inputs[second], *c = inputs[third];
  const i64 a_step = steps[0], b_step = steps[second], c_step = steps[third];
  const char* ahead = inputs[Op::arity];
  const i64 ahead_step = steps[Op::arity];

  const auto run = [&](auto compute) TX_LAMBDA {
    for (; vectors; --vectors, a += a_step, b += b_step, c += c_step) {
      __builtin_prefetch(ahead);
      ahead += ahead_step;
      Step::write(out, compute(), stream);
      out += Step::lanes * Step::result_size;
    }
  };

  if constexpr (Step::prepares) {
    using Prepared = WithConstant<Op, typename Step::V>;
    if (b_step == 0 && Prepared::usable(load<T>(b))) {
      const Prepared prepared(load<T>(b));
      return run([&]() TX_LAMBDA { return prepared.apply(Step::In::read(a)); });
    }
  }
  run([&]() TX_LAMBDA { return Step::compute(a, b, c); });
}

template <class Op, class T, int effort> constexpr MapKernel describe() {
  using Lanes = LanesOf<Op, T>;
  using Result = ResultOf<Op, T>;
  using First = Choose<bool(Op::traits & kCondition), Bool, T>;
  MapKernel kernel = {Op::name,
                      map_body<Op, Lanes>,
                      kCode<T>,
                      Access<Lanes>::lanes,
                      Op::arity,
                      {kCode<Result>, kCode<First>, kCode<T>, kCode<T>},
                      {sizeof(Result), sizeof(First), sizeof(T), sizeof(T)},
                      effort};
  if constexpr (effort == 1 && !MapStep<Op, Lanes>::prepares)
    kernel.rows = map_rows<MapStep<Op, Lanes>>;
  return kernel;
}

template <class Op, class... Ts> constexpr int count_kernels(List<Ts...>) {
  return (compiled_for<Op, Ts>() + ...);
}

template <int effort, class... Ops> struct MapTable {
  MapKernel kernels[(count_kernels<Ops>(Elements{}) + ...)] = {};
  int count = 0;

  constexpr MapTable() { (add_all<Ops>(Elements{}), ...); }
  template <class Op, class... Ts> constexpr void add_all(List<Ts...>) { (add_one<Op, Ts>(), ...); }
  template <class Op, class T> constexpr void add_one() {
    if constexpr (compiled_for<Op, T>()) kernels[count++] = describe<Op, T, effort>();
  }
};

template <int effort, class... Ops>
const MapKernel* find_in(const char* name, int dtype, List<Ops...>) {
  static constexpr MapTable<effort, Ops...> table;
  return find_kernel(table.kernels, name, dtype);
}

template <int effort, class First, class Second, class... Rest>
const MapKernel* find_in(const char* name, int dtype, First, Second, Rest...) {
  const MapKernel* kernel = find_in<effort>(name, dtype, First{});
  return kernel ? kernel : find_in<effort>(name, dtype, Second{}, Rest{}...);
}

TX_END
