// Describes a kernel's parameters to Python, and calls it with arguments from a buffer.
#pragma once

extern "C" [[gnu::visibility("hidden")]] char __ehdr_start[], __bss_start[], _end[];

namespace emulator {

template <class T> inline constexpr const char* kKind = __is_class(T) ? "struct" : "integer";
template <class T> inline constexpr const char* kKind<T*> = "pointer";
template <> inline constexpr const char* kKind<bool> = "bool";
template <> inline constexpr const char* kKind<float> = "float";
template <> inline constexpr const char* kKind<double> = "float";

template <class T> constexpr const char* spell() { return __PRETTY_FUNCTION__; }

template <class T> EMULATOR_UNCHECKED EMULATOR_INLINE const T& take(const char*& cursor) {
  const char* start = cursor;
  cursor += (sizeof(T) + kArgumentAlignment - 1) / kArgumentAlignment * kArgumentAlignment;
  return *reinterpret_cast<const T*>(start);
}

template <auto kernel> struct Entry;
template <class... T, void (*kernel)(T...)> struct Entry<kernel> {
  static constexpr Parameter parameters[] = {{kKind<T>, spell<T>(), sizeof(T)}..., {}};

  // Braces, unlike a call, evaluate their arguments in order.
  struct Call {
    EMULATOR_UNCHECKED EMULATOR_INLINE Call(const T&... arguments) { kernel(arguments...); }
  };
  EMULATOR_UNCHECKED static void run(const char* cursor) { Call{take<T>(cursor)...}; }
};

}  // namespace emulator

#define EMULATOR_ENTRY(kernel)                                                          \
  extern "C" [[gnu::visibility("default")]] const emulator::Module emulator_module = {  \
      emulator::Entry<kernel>::parameters, emulator::Entry<kernel>::run, __ehdr_start,  \
      __bss_start, _end};
