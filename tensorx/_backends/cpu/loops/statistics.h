// What the kernels of statistics share. They take any dtype and stride, through small buffers.
#pragma once

#include "elements.h"
#include "phases.h"
#include "poll.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/fused/statistics_params.h"
#include "../../scalar/numeric.h"

TX_BEGIN

// With fewer rows than this, all threads work on each.
inline constexpr i64 kFewRows = 8;

struct Line {
  char* data;
  i64 step;
  int dtype;

  TX_FN Line from(i64 first) const { return {data + first * step, step, dtype}; }
  template <class T> TX_FN bool holds() const { return dtype == kCode<T> && step == sizeof(T); }
};

TX_FN Line line_of(const FusedOperand& operand, i64 row, i64 axis, i64 dtype) {
  return {operand.data + row * operand.strides[0], operand.strides[axis], int(dtype)};
}

template <class T> TX_FN Line line_of(const T* data) { return {(char*)data, sizeof(T), kCode<T>}; }

TX_FN int itemsize_of(int dtype) {
  return []<class... T>(int code, List<T...>) TX_LAMBDA {
    static constexpr u8 sizes[] = {sizeof(T)...};
    return sizes[code];
  }(dtype, Elements{});
}

// Copies elements, with a cast if the dtypes differ.
void convert_line(Line to, Line from, i64 count);

// The elements as adjacent Ts: where they lie if possible, and otherwise in `room`.
template <class T> TX_FN const T* staged(T* room, Line line, i64 count) {
  if (line.holds<T>()) return (const T*)line.data;
  by_segments(0, count, [&](i64 begin, i64 end) TX_LAMBDA {
    convert_line(line_of(room + begin), line.from(begin), end - begin);
  });
  return room;
}

template <Vector V> TX_FN Lane<V> greatest_lane(V x) {
  if constexpr (sizeof(V) > 16) return greatest_lane(max(low_half(x), high_half(x)));
  else if constexpr (kLanes<V> == 4) return max(max(x[0], x[1]), max(x[2], x[3]));
  else return max(x[0], x[1]);
}

// The point at the share t of the way from a to b, for 0 < t < 1. Nothing overflows on the way,
// and an infinite end gives that infinity.
template <class V> TX_FN V blend(V a, V b, double t) {
  const V near = t == 0.5 ? (a + b) * 0.5 : t < 0.5 ? a + (b - a) * t : b - (b - a) * (1 - t);
  return select(isfinite(near), near, select(a == b, a, a * (1 - t) + b * t));
}

const FusedKernel* find_quantiles(int dtype);
const FusedKernel* find_tally(int dtype);
const FusedKernel* find_interp(int dtype);
const FusedKernel* find_convolve(int dtype);

TX_END
