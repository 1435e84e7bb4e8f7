// Choosing a functor or a reducer by its name and dtype while compiling.
#pragma once

#include "dtypes.h"

TX_BEGIN

// Text that can be a template's argument.
template <int size> struct Name {
  char text[size] = {};

  constexpr Name(const char (&given)[size]) {
    for (int i = 0; i < size; ++i) text[i] = given[i];
  }
  constexpr bool operator==(const char* other) const {
    for (int i = 0; i < size; ++i)
      if (text[i] != other[i]) return false;
    return true;
  }
};

// A kernel under a name, for elements of the type `In`.
template <Name text, class K, class In = typename K::Input> struct Named {
  static constexpr const char* name = text.text;
  using Kernel = K;
  using Input = In;
};

template <class... A, class... B> List<A..., B...> operator+(List<A...>, List<B...>);
template <class... Lists> using Joined = decltype((Lists{} + ...));

template <bool fits, class T> struct Candidate { using type = Choose<fits, T, void>; };
template <bool fits, class T, class Rest>
Choose<fits, Candidate<fits, T>, Rest> operator|(Candidate<fits, T>, Rest);
// The first candidate that fits, or void.
template <class... Candidates> using FirstOf = typename decltype((Candidates{} | ...))::type;

// The next dtype to compute in when there is no kernel for this one.
template <class T> constexpr auto widen() {
  static_assert(!Float64<T> && !kSame<T, Complex<double>>, "there is no kernel of that name");
  if constexpr (kSame<T, Bool>) return u8{};
  else if constexpr (SignedInteger<T> && sizeof(T) < 8) return Signed<sizeof(T) == 4 ? 8 : 4>{};
  else if constexpr (UnsignedInteger<T> && sizeof(T) < 8) return Unsigned<sizeof(T) == 4 ? 8 : 4>{};
  else if constexpr (HalfWidth<T>) return float{};
  else if constexpr (ComplexValued<T>) return Complex<double>{};
  else return double{};
}
template <class T> using Wider = decltype(widen<T>());

TX_END
