// The vocabulary in which the maths is written, for plain scalars.
//
// A function of `V` works on one number or on a vector of them: the CPU loops include their
// vector overloads of these names first. Nothing under _backends/scalar/ includes a standard
// header, so that a device compiler without a C library can read it.
#pragma once

#ifndef TX_TARGET
#define TX_TARGET portable
#endif

// Each instruction set gets its own namespace, or the linker would mix their inline functions.
#define TX_BEGIN namespace tx { inline namespace TX_TARGET {
#define TX_END } }
#ifdef __CUDACC_RTC__
#define TX_FN __forceinline__
#define TX_COLD inline  // a call would need a stack frame in every kernel that might make it
#define TX_LAMBDA
#else
#define TX_FN inline __attribute__((always_inline))
#define TX_COLD __attribute__((noinline, cold))
#define TX_LAMBDA __attribute__((always_inline))
#endif

TX_BEGIN

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

template <class A, class B> inline constexpr bool kSame = false;
template <class A> inline constexpr bool kSame<A, A> = true;

template <bool first, class A, class B> struct Choice { using type = A; };
template <class A, class B> struct Choice<false, A, B> { using type = B; };
template <bool first, class A, class B> using Choose = typename Choice<first, A, B>::type;

template <int bytes>
using Signed = Choose<bytes == 1, i8, Choose<bytes == 2, i16, Choose<bytes == 4, i32, i64>>>;
template <int bytes>
using Unsigned = Choose<bytes == 1, u8, Choose<bytes == 2, u16, Choose<bytes == 4, u32, u64>>>;

template <class V> concept Vector = requires(V v) { v[0]; };
template <class V> concept Scalar = !Vector<V> && requires(V v) { static_cast<double>(v); };

template <class V> struct Lanes {
  using Lane = V;
  template <class U> using Like = U;
};

template <class V> using Lane = typename Lanes<V>::Lane;
// As many lanes as V, of type U.
template <class V, class U> using Like = typename Lanes<V>::template Like<U>;
template <class V> using Bits = Like<V, Signed<sizeof(Lane<V>)>>;
template <class V> using UBits = Like<V, Unsigned<sizeof(Lane<V>)>>;
// What a comparison gives. Combine masks with &, |, ^ and !.
template <class V> using Mask = decltype(V{} < V{});

template <class V> inline constexpr int kLanes = sizeof(V) / sizeof(Lane<V>);
template <class V> inline constexpr int kLaneBits = 8 * sizeof(Lane<V>);

template <class V> concept Float32 = kSame<Lane<V>, float>;
template <class V> concept Float64 = kSame<Lane<V>, double>;
template <class V> concept Floating = Float32<V> || Float64<V>;
template <class V> concept SignedInteger = kSame<Lane<V>, Signed<sizeof(Lane<V>)>>;
template <class V> concept UnsignedInteger = kSame<Lane<V>, Unsigned<sizeof(Lane<V>)>>;
template <class V> concept Integer = SignedInteger<V> || UnsignedInteger<V>;

template <class To, class From> TX_FN constexpr To bit_cast(From x) {
  return __builtin_bit_cast(To, x);
}

template <Scalar V> TX_FN constexpr V splat(Lane<V> x) { return x; }
template <Scalar V> TX_FN V select(bool mask, V a, V b) { return mask ? a : b; }
TX_FN bool any(bool mask) { return mask; }
TX_FN bool all(bool mask) { return mask; }

// C's conversion of each lane; a float must be within the range of an integer U.
template <class U, Scalar V> TX_FN U convert(V x) { return static_cast<U>(x); }

// Applies a function of scalars to each lane: for rare paths.
template <class F, Scalar V, class... Rest> TX_FN V per_lane(F f, V x, Rest... rest) {
  return f(x, rest...);
}

// Applies a function of doubles to floats and rounds its result.
template <class F, class... Rest> TX_FN float in_double(F f, float x, Rest... rest) {
  return static_cast<float>(f(static_cast<double>(x), static_cast<double>(rest)...));
}

// The upper half of the full product of unsigned integers.
template <Scalar V> TX_FN V multiply_high(V a, V b) {
#ifdef __CUDACC_RTC__
  if constexpr (sizeof(V) == 8) return __umul64hi(a, b);
  else return static_cast<V>(u64(a) * b >> kLaneBits<V>);
#else
  using Product = Choose<sizeof(V) == 8, unsigned __int128, u64>;
  return static_cast<V>(Product(a) * b >> kLaneBits<V>);
#endif
}

TX_END
