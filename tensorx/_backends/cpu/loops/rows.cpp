// Runs the row kernels of _backends/scalar/fused on vectors.
#include "poll.h"
#include "elements.h"
#include "fold.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/cast.h"
#include "../../scalar/fused/row_list.h"

TX_BEGIN

namespace {

template <class T> struct Row {
  using S = Computed<T>;
  using V = Vec<S>;
  // Sums have 128 bytes of accumulators on any processor, and move into doubles every segment.
  static constexpr int lanes = kLanes<V>, group = 128 / kVectorBytes, segment = 2048;
  char *data[kRowOperands], *shared[kRowOperands];
  i64 steps[kRowOperands], length;
  bool opens_task;
  S* memory;

  template <bool whole> struct Place {
    const Row& row;
    i64 column, count;

    template <class U> TX_FN V from(const char* start) const {
      return read_elements<U, whole>(start + column * sizeof(U), count);
    }
    template <class U> TX_FN void to(char* start, V x) const {
      write_elements<U, whole>(start + column * sizeof(U), x, count);
    }
    TX_FN V read(int i) const { return from<T>(row.data[i]); }
    TX_FN V read_wide(int i) const { return from<S>(row.data[i]); }
    TX_FN void write(int i, V x) const { to<T>(row.data[i], x); }
    TX_FN void write_wide(int i, V x) const { to<S>(row.data[i], x); }
    static constexpr bool kRounds = HalfWidth<T>;
    TX_FN V rounded(V x) const {
      const auto bits = Access<T>::encoded(x);
      return Access<T>::read(reinterpret_cast<const char*>(&bits));
    }
    TX_FN void accumulate(int i, V x) const {
      to<S>(row.shared[i], (row.opens_task ? V{} : from<S>(row.shared[i])) + x);
    }
    TX_FN V exp(V x) const { return tx::exp(x); }
    TX_FN V keep(V x) const { return store(row.memory + column, x), x; }
    template <class F> TX_FN V kept(F) const { return load<V>(row.memory + column); }
    TX_FN void fetch_next(int i) const {
      // Prefetching the next row would evict this one from the cache if rows are long.
      if (row.length <= segment)
        __builtin_prefetch(row.data[i] + row.steps[i] + column * sizeof(T));
    }
  };

  template <class F> TX_FN void each(F f) const {
    i64 column = 0;
    by_segments(0, length, [&](i64, i64 end) TX_LAMBDA {
      for (; column + lanes <= end; column += lanes) f(Place<true>{*this, column, lanes});
    });
    if (column < length) f(Place<false>{*this, column, length - column});
  }

  template <class Monoid, class F> TX_FN auto fold(F f) const {
    constexpr int n = decltype(as_pack(f(Place<true>{*this, 0, 0})))::kFields;
    const V nothing = Monoid::template identity<V>();
    Pack<double, n> result;
    TX_UNROLL for (double& field : result.field) field = nothing[0];
    for (i64 column = 0; column < length;) {
      const i64 end = min(column + segment, length);
      V totals[n][group];
      TX_UNROLL for (int i = 0; i < n * group; ++i) totals[i / group][i % group] = nothing;
      // Rotating the accumulators uses each in turn without unrolling the body.
      const auto take = [&](Pack<V, n> terms) TX_LAMBDA {
        TX_UNROLL for (int k = 0; k < n; ++k) {
          const V next = Monoid::apply(totals[k][0], terms.field[k]);
          TX_UNROLL for (int i = 1; i < group; ++i) totals[k][i - 1] = totals[k][i];
          totals[k][group - 1] = next;
        }
      };
      _Pragma("GCC unroll 2") for (; column + lanes <= end; column += lanes)
        take(as_pack(f(Place<true>{*this, column, lanes})));
      if (column < end) {
        auto terms = as_pack(f(Place<false>{*this, column, end - column}));
        TX_UNROLL for (V& term : terms.field)
          term = select(first_lanes<V>(end - column), term, nothing);
        take(terms);
        column = end;
      }
      // fold_lanes pairs lanes half the length apart, so the rotation does not change the result.
      TX_UNROLL for (int k = 0; k < n; ++k)
        result.field[k] =
            Monoid::apply(result.field[k], double(fold_lanes<Monoid, group>(totals[k])));
      if (column % kPollWork == 0) poll_interrupts();
    }
    return unpacked(result);
  }

  template <class U> TX_FN U get(int i, i64 at) const { return load<U>(data[i] + at * sizeof(U)); }
  template <class U> TX_FN void put(int i, i64 at, U x) const {
    store(data[i] + at * sizeof(U), x);
  }
  TX_FN S element(int i, i64 at) const { return cast<S>(get<T>(i, at)); }
  TX_FN void set_element(int i, i64 at, S x) const { put(i, at, cast<T>(x)); }
};

template <class Kernel, class T> struct Rows {
  using Params = typename Kernel::Params;

  static FusedPlan plan(const void* given) {
    const RowShape& shape = static_cast<const Params*>(given)->shape;
    const double each = 0.015 * sizeof(Computed<T>) * Kernel::effort;
    return {ceil_divide(shape.rows, shape.rows_per_task),
            kSame<Kernel, softmax_rows> ? (shape.length + 16) * i64(sizeof(Computed<T>)) : 0,
            shape.elements * each + shape.rows * 15.0};
  }

  static void work(const void* given, int64_t begin, int64_t end, char* scratch) {
    const Params& params = *static_cast<const Params*>(given);
    const FusedOperand* operands = operands_of(params);
    const RowShape& shape = params.shape;
    const i64 length = shape.length, together = shape.rows_per_task;
    InterruptPoller poller;
    for (i64 task = begin; task < end; ++task)
      for (i64 index = task * together; index < min((task + 1) * together, shape.rows); ++index) {
        Row<T> row;
        TX_UNROLL for (int i = 0; i < Kernel::operands; ++i) {
          row.steps[i] = operands[i].strides[0];
          row.data[i] = operands[i].data + index * row.steps[i];
          row.shared[i] = operands[i].data + task * row.steps[i];
        }
        row.length = min(length, shape.elements - index * length);
        row.opens_task = index == task * together;
        row.memory = reinterpret_cast<Computed<T>*>(scratch);
        Kernel::run(row, params);
        poller.after(length);
      }
  }

  static constexpr FusedKernel kernel = {Kernel::name, kCode<T>, plan, work};
};

template <class... All> const FusedKernel* find_among(const char* name, int dtype, List<All...>) {
  static constexpr FusedKernel kernels[] = {
      Rows<All, Half>::kernel..., Rows<All, BFloat16>::kernel..., Rows<All, float>::kernel...,
      Rows<All, double>::kernel...};
  return find_kernel(kernels, name, dtype);
}

}  // namespace

const FusedKernel* find_row_kernel(const char* name, int dtype) {
  return find_among(name, dtype, RowKernels{});
}

TX_END
