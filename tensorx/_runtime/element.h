// Reading and writing one element whose dtype is known only at run time.
#pragma once

#include <Python.h>

#include "_backends/scalar/cast.h"

TX_BEGIN

template <class F, class... Ts> TX_FN void with_element(int dtype, F f, List<Ts...>) {
  (void)((dtype == kCode<Ts> && (f(Ts{}), true)) || ...);
}

template <class From> TX_FN void put(char* to, int dtype, From value) {
  const auto write = [&]<class To>(To) TX_LAMBDA {
    if constexpr (kCastable<To, From>) {
      const To item = cast<To>(value);
      __builtin_memcpy(to, &item, sizeof item);
    }
  };
  if (dtype == kCode<float>) write(float{});
  else if (dtype == kCode<double>) write(double{});
  else if (dtype == kCode<i64>) write(i64{});
  else with_element(dtype, write, Elements{});
}

TX_FN void put_real(char* to, int dtype, double value) { put(to, dtype, value); }
TX_FN void put_signed(char* to, int dtype, i64 value) { put(to, dtype, value); }
TX_FN void put_unsigned(char* to, int dtype, u64 value) { put(to, dtype, value); }
TX_FN void put_complex(char* to, int dtype, double re, double im) {
  put(to, dtype, Complex<double>{re, im});
}

template <class To> TX_FN To get(const char* from, int dtype) {
  To value{};
  const auto read = [&]<class From>(From item) TX_LAMBDA {
    __builtin_memcpy(&item, from, sizeof item);
    if constexpr (kCastable<To, From>) value = cast<To>(item);
  };
  if (dtype == kCode<double>) read(double{});
  else if (dtype == kCode<float>) read(float{});
  else if (dtype == kCode<i64>) read(i64{});
  else with_element(dtype, read, Elements{});
  return value;
}

TX_FN double get_real(const char* from, int dtype) { return get<double>(from, dtype); }
TX_FN i64 get_signed(const char* from, int dtype) { return get<i64>(from, dtype); }

TX_FN void copy_element(char* to, const char* from, int dtype) {
  const auto copy = [&]<class T>(T) TX_LAMBDA { __builtin_memmove(to, from, sizeof(T)); };
  if (dtype == kCode<double> || dtype == kCode<i64>) copy(i64{});
  else if (dtype == kCode<float>) copy(float{});
  else with_element(dtype, copy, Elements{});
}

// Whether a Python int fits 64 signed bits, and then its value. Runs no Python code.
TX_FN bool small_int(PyObject* number, int64_t* value) {
  const auto* digits = reinterpret_cast<PyLongObject*>(number);
#if PY_VERSION_HEX >= 0x030C0000
  if (PyUnstable_Long_IsCompact(digits)) return *value = PyUnstable_Long_CompactValue(digits), true;
#else
  const int64_t size = Py_SIZE(number);
  if (u64(size + 1) <= 2) return *value = size * digits->ob_digit[0], true;
#endif
  int overflow;
  *value = PyLong_AsLongLongAndOverflow(number, &overflow);
  return !overflow;
}

TX_END
