// Turns plans into the walks of cuda_src/arguments.h, and lays out a kernel's argument.
#pragma once

#include <string.h>

#include "arguments.h"

namespace tx {

inline i64 bundles_in(i64 length, int width) { return (length + width - 1) / width; }

template <class Plan> i64 count_bundles(const Plan& plan, int width) {
  i64 count = bundles_in(plan.axes[plan.ndim - 1].size, width);
  for (int axis = 0; axis < plan.ndim - 1; ++axis) count *= plan.axes[axis].size;
  return count;
}

// The limit leaves room for the indices of threads beyond the end.
template <class Plan> bool fits_narrow(const Plan& plan, int width) {
  constexpr i64 limit = (1ll << 31) - (1 << 24);
  bool fits = plan.ndim <= Walk<false>::kMaxAxes && count_bundles(plan, width) < limit &&
              plan.axes[plan.ndim - 1].size < limit;
  for (int axis = 0; axis < plan.ndim; ++axis)
    for (int i = 0; i < plan.operands; ++i)
      fits &= abs(i64(plan.axes[axis].strides[i])) < limit / width;
  return fits;
}

// Granlund and Montgomery's division by a constant.
template <class Axis> void set_size(Axis& axis, i64 size) {
  using Product = Choose<sizeof(axis.size) == 8, unsigned __int128, u64>;
  axis.size = max<i64>(size, 1);
  axis.shift = axis.size == 1 ? 0 : 64 - __builtin_clzll(axis.size - 1);
  const Product excess = (Product(1) << axis.shift) - axis.size;
  axis.multiplier = (excess << 8 * sizeof(axis.size)) / axis.size + 1;
}

template <bool wide, class Plan> void fill_walk(Walk<wide>& walk, const Plan& plan, int width) {
  const int last = plan.ndim - 1;
  walk.count = count_bundles(plan, width);
  walk.row_length = plan.axes[last].size;
  walk.inner_axes = last;
  for (int i = 0; i < plan.operands; ++i) walk.steps[i] = plan.axes[last].strides[i];
  for (int axis = 0; axis <= last; ++axis, width = 1) {
    const auto& planned = plan.axes[last - axis];
    auto* strides = axis == last ? walk.outer : walk.axes[axis].strides;
    for (int i = 0; i < plan.operands; ++i) strides[i] = planned.strides[i] * width;
    if (axis < last) set_size(walk.axes[axis], bundles_in(planned.size, width));
  }
}

inline int argument_bytes(int job_bytes, bool wide, int walks) {
  return job_bytes + walks * (wide ? sizeof(Walk<true>) : sizeof(Walk<false>));
}

// Only the last walk counts bundles of more than one element.
template <class Plan> void pack_argument(char* to, const void* job, int job_bytes, bool wide,
                                         const Plan* plans, int walks, int width) {
  memset(to, 0, argument_bytes(job_bytes, wide, walks));
  memcpy(to, job, job_bytes);
  for (int i = 0; i < walks; ++i) {
    char* walk = to + argument_bytes(job_bytes, wide, i);
    const int bundled = i == walks - 1 ? width : 1;
    if (wide) fill_walk(*reinterpret_cast<Walk<true>*>(walk), plans[i], bundled);
    else fill_walk(*reinterpret_cast<Walk<false>*>(walk), plans[i], bundled);
  }
}

}  // namespace tx
