// Finding, reading and writing the bundles of a walk.
#pragma once

#include "prelude.h"

TX_BEGIN

template <int operands> struct Place {
  i64 offsets[operands];  // in bytes
  int valid;              // elements in the bundle
};

template <int operands, int width = 1, bool wide>
TX_FN Place<operands> locate(const Walk<wide>& walk, typename Walk<wide>::Index index) {
  using Index = typename Walk<wide>::Index;
  using Stride = typename Walk<wide>::Stride;
  Place<operands> place = {{}, 1};
  const auto advance = [&](const Stride* strides, Index steps) {
#pragma unroll
    for (int i = 0; i < operands; ++i) place.offsets[i] += i64(Stride(steps)) * strides[i];
  };
  const auto cross = [&](const typename Walk<wide>::Axis& axis) {
    const Index quotient = (multiply_high(index, axis.multiplier) + index) >> axis.shift;
    const Index coordinate = index - quotient * axis.size;
    advance(axis.strides, coordinate);
    index = quotient;
    return coordinate;
  };

  Index column = index;
  if (walk.inner_axes) {
    column = cross(walk.axes[0]);
#pragma unroll 1
    for (int axis = 1; axis < walk.inner_axes; ++axis) cross(walk.axes[axis]);
  }
  advance(walk.outer, index);
  if constexpr (width > 1) place.valid = min<Index>(width, walk.row_length - column * width);
  return place;
}

template <class T, int width> struct Items { T at[width]; };

// Loaded elements stay whole words until they are used. Taking them apart where they are loaded
// would make each load wait for the one before.
template <class T, int width> struct alignas(sizeof(T) * width < 16 ? sizeof(T) * width : 16)
    Bundle {
  Words<Items<T, width>> words;

  TX_FN Items<T, width> items() const { return bit_cast<Items<T, width>>(words); }
  static TX_FN Bundle of(Items<T, width> items) {
    return {bit_cast<Words<Items<T, width>>>(items)};
  }
  static TX_FN Bundle repeating(T value) {
    Items<T, width> items;
#pragma unroll
    for (int i = 0; i < width; ++i) items.at[i] = value;
    return of(items);
  }
};

template <class T> TX_FN T load(const char* from) { return *reinterpret_cast<const T*>(from); }
template <class T> TX_FN void store(char* to, T value) { *reinterpret_cast<T*>(to) = value; }

// Elements beyond `valid` are zero.
template <class T, int width>
TX_FN Bundle<T, width> load_bundle(const char* from, i64 step, int valid, bool packed) {
  if (packed && valid == width) return load<Bundle<T, width>>(from);
  Items<T, width> items = {};
#pragma unroll
  for (int i = 0; i < width; ++i)
    if (i < valid) items.at[i] = load<T>(from + i * step);
  return Bundle<T, width>::of(items);
}

template <class T, int width>
TX_FN void store_bundle(char* to, Items<T, width> items, i64 step, int valid, bool packed) {
  if (packed && valid == width) return store(to, Bundle<T, width>::of(items));
#pragma unroll
  for (int i = 0; i < width; ++i)
    if (i < valid) store(to + i * step, items.at[i]);
}

TX_END
