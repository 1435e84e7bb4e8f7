// How a native vector's worth of each element type is read and written.
#pragma once

#include "memory.h"
// After the vector overloads:
#include "../../scalar/half.h"

TX_BEGIN

template <class T> struct Access {
  using V = Vec<T>;
  static constexpr int lanes = kLanes<V>;
  static TX_FN V read(const char* from) { return load<V>(from); }
  static TX_FN void write(char* to, V x, bool stream) { store(to, x, stream); }
};

template <> struct Access<Bool> : Access<u8> {
  static TX_FN V read(const char* from) { return min(load<V>(from), splat<V>(1)); }
};

template <HalfWidth T> struct Access<T> {
  using V = Vec<float>;
  using Raw = Like<V, u16>;
  static constexpr int lanes = kLanes<V>;

  static TX_FN V read(const char* from) {
#if defined(__F16C__)
    if constexpr (kSame<T, Half>) return TX_MM(cvtph_ps)(load<Vec<i64, sizeof(Raw) / 8>>(from));
#elif defined(__aarch64__)
    if constexpr (kSame<T, Half>) return vcvt_f32_f16(load<float16x4_t>(from));
#endif
    return decode(T{}, load_as<UBits<V>, u16>(from));
  }

  static TX_FN Raw encoded(V x) {
#if defined(__F16C__)
    if constexpr (kSame<T, Half>) return bit_cast<Raw>(TX_MM(cvtps_ph)(x, 0));
#elif defined(__aarch64__)
    if constexpr (kSame<T, Half>) return bit_cast<Raw>(vcvt_f16_f32(x));
#else
    // This product overflows from 65520 on, and so raises the flag that the instruction would.
    if constexpr (kSame<T, Half>) asm volatile("" : : "x"(x * 0x1.001002p112f));
#endif
    return narrow<u16>(encode(T{}, x));
  }

  static TX_FN void write(char* to, V x, bool stream) { store(to, encoded(x), stream); }
};

template <class T> struct Access<Complex<T>> {
  using Part = Vec<T>;
  using V = Complex<Part>;
  static constexpr int lanes = kLanes<Part>;

  static TX_FN V read(const char* from) {
    const Part low = load<Part>(from), high = load<Part>(from + sizeof(Part));
    return {shuffle<lanes>(low, high, [](int i) { return 2 * i; }),
            shuffle<lanes>(low, high, [](int i) { return 2 * i + 1; })};
  }

  static TX_FN void write(char* to, V z, bool stream) {
    constexpr int n = lanes;
    store(to, shuffle<n>(z.re, z.im, [](int i) { return i / 2 + i % 2 * n; }), stream);
    store(to + sizeof(Part),
          shuffle<n>(z.re, z.im, [](int i) { return n / 2 + i / 2 + i % 2 * n; }), stream);
  }
};

// A vector's worth of real elements; or unless `whole` the first `count`, and zeros.
template <class T, bool whole> TX_FN auto read_elements(const char* from, i64 count) {
  if constexpr (whole) {
    return Access<T>::read(from);
  } else {
    const auto raw = load_part<Vec<Unsigned<sizeof(T)>, Access<T>::lanes>>(from, count * sizeof(T));
    return Access<T>::read(reinterpret_cast<const char*>(&raw));
  }
}

template <class T, bool whole, class V> TX_FN void write_elements(char* to, V x, i64 count) {
  if constexpr (whole) Access<T>::write(to, x, false);
  else if constexpr (HalfWidth<T>) store_part(to, Access<T>::encoded(x), count * sizeof(T));
  else store_part(to, x, count * sizeof(T));
}

TX_END
