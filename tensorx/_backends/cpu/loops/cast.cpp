// The kernels of `astype`. Compilers widen and narrow lanes well, so these are plain loops.
#include "elements.h"
#include "map_rows.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/cast.h"

TX_BEGIN

namespace {

// As many as fill a vector with the narrower type.
template <class To, class From> constexpr int cast_lanes() {
  return kVectorBytes / (sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
}

template <class To, class From, int n>
TX_FN void cast_block(To* __restrict to, const char* __restrict from) {
  if constexpr (HalfWidth<From> || kSame<From, Bool>) {
    using Plain = Lane<typename Access<From>::V>;
    alignas(64) Plain plain[n];
    TX_UNROLL for (int i = 0; i < n; i += Access<From>::lanes)
      store(plain + i, Access<From>::read(from + i * sizeof(From)));
    cast_block<To, Plain, n>(to, reinterpret_cast<const char*>(plain));
  } else if constexpr (kSame<To, From>) {
    TX_UNROLL for (unsigned at = 0; at < n * sizeof(To); at += kVectorBytes)
      store(reinterpret_cast<char*>(to) + at, load<Vec<u8>>(from + at));
  } else {
    const From* items = reinterpret_cast<const From*>(from);
    _Pragma("GCC unroll 1") for (int i = 0; i < n; ++i) to[i] = cast<To>(items[i]);
  }
}

template <class To, class From>
void cast_body(char* out, const char* const* inputs, const int64_t* steps, int64_t vectors,
               bool stream) {
  constexpr int n = cast_lanes<To, From>();
  const i64 step = steps[0], ahead_step = steps[1];
  const char* ahead = inputs[1];
  for (const char* from = inputs[0]; vectors; --vectors, from += step, out += n * sizeof(To)) {
    TX_UNROLL for (unsigned at = 0; at < n * sizeof(From); at += 64) __builtin_prefetch(ahead + at);
    ahead += ahead_step;
    if constexpr (HalfWidth<To>) {
      alignas(64) float wide[n];
      // An integer that a float rounds is beyond the range of float16 anyway.
      if constexpr (sizeof(From) <= 2 || Float32<From> || (Integer<From> && kSame<To, Half>)) {
        cast_block<float, From, n>(wide, from);
      } else {
        const From* items = reinterpret_cast<const From*>(from);
        _Pragma("GCC unroll 1") for (int i = 0; i < n; ++i) wide[i] = round_to_odd(items[i]);
      }
      TX_UNROLL for (int i = 0; i < n; i += Access<To>::lanes)
        Access<To>::write(out + i * sizeof(To), load<Vec<float>>(wide + i), stream);
    } else {
      alignas(64) To block[n];
      cast_block<To, From, n>(block, from);
      TX_UNROLL for (unsigned at = 0; at < sizeof block; at += kVectorBytes)
        store(out + at, load<Vec<u8>>(reinterpret_cast<char*>(block) + at), stream);
    }
  }
}

template <int bytes> struct CopyStep {
  static constexpr int arity = 1, lanes = kVectorBytes / bytes;
  static constexpr int size = bytes, first_size = bytes, result_size = bytes;
  static constexpr bool raises = false;

  static TX_FN void run(char* out, const char* from, const char*, const char*) {
    store(out, load<Vec<u8>>(from));
  }
};

template <class To, class From> constexpr MapKernel describe_cast() {
  constexpr bool copies =
      kSame<To, From> || (Integer<To> && Integer<From> && sizeof(To) == sizeof(From));
  MapKernel kernel = {copies ? "copy" : "cast", nullptr, kCode<From>, cast_lanes<To, From>(), 1,
                      {kCode<To>, kCode<From>}, {sizeof(To), sizeof(From)}, 1};
  if constexpr (copies) {
    kernel.body = cast_body<u8, u8>;
    kernel.rows = map_rows<CopyStep<sizeof(To)>>;
  } else if constexpr (Integer<To> && !Floating<From> && !HalfWidth<From> && kCastable<To, From>) {
    kernel.body = cast_body<Unsigned<sizeof(To)>, From>;  // wrapping ignores the sign
  } else if constexpr (kCastable<To, From>) {
    kernel.body = cast_body<To, From>;
  }
  return kernel;
}

template <class To, class... Froms>
constexpr MapKernel kCastsTo[] = {describe_cast<To, Froms>()...};

template <class... Ts> const MapKernel* cast_kernel(int to, int from, List<Ts...>) {
  static constexpr const MapKernel* rows[] = {kCastsTo<Ts, Ts...>...};
  return &rows[to][from];
}

}  // namespace

const MapKernel* find_cast(int to, int from) {
  const MapKernel* kernel = cast_kernel(to, from, Elements{});
  return kernel->body ? kernel : nullptr;
}

TX_END
