// Draws from a Threefry stream, a block in each lane.
#include "elements.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/fused/random.h"

TX_BEGIN

namespace {

using U = Vec<u32>;
using Words = Pack<U, 4>;
constexpr int lanes = kLanes<U>;

template <class V> TX_FN Pack<V, 2> zip(V a, V b) {
  constexpr int n = kLanes<V>;
  return {shuffle<n>(a, b, [](int i) { return i / 2 + i % 2 * n; }),
          shuffle<n>(a, b, [](int i) { return n / 2 + i / 2 + i % 2 * n; })};
}

template <class V> TX_FN Pack<V, 2> unzip(V a, V b) {
  return {shuffle<kLanes<V>>(a, b, [](int i) { return 2 * i; }),
          shuffle<kLanes<V>>(a, b, [](int i) { return 2 * i + 1; })};
}

// Transposes between one vector per word (SoA) and consecutive blocks (AoS).
TX_FN Words in_order(Words x) {
  const auto even = zip(x.field[0], x.field[2]), odd = zip(x.field[1], x.field[3]);
  const auto low = zip(even.field[0], odd.field[0]), high = zip(even.field[1], odd.field[1]);
  return {low.field[0], low.field[1], high.field[0], high.field[1]};
}

TX_FN Words by_word(Words x) {
  const auto low = unzip(x.field[0], x.field[1]), high = unzip(x.field[2], x.field[3]);
  const auto even = unzip(low.field[0], high.field[0]), odd = unzip(low.field[1], high.field[1]);
  return {even.field[0], odd.field[0], even.field[1], odd.field[1]};
}

template <class T> using WordOf = Choose<Float64<T>, Vec<u64>, U>;

// Each kind turns a step's words into `count` elements, from as many if it has an input.
struct RawBits {
  using T = u32;
  using Params = DrawParams;
  static constexpr const char* name = "bits";
  static constexpr int count = 4 * lanes;
  static TX_FN void emit(char* out, const char*, Words words, const Params&) {
    store(out, words);
  }
};

template <class Type> struct Uniform {
  using T = Type;
  using Params = DrawParams;
  static constexpr const char* name = "uniform";
  static constexpr int count = 4 * Access<T>::lanes;
  static TX_FN void emit(char* out, const char*, Words words, const Params&) {
    TX_UNROLL for (int i = 0; i < 4; ++i, out += count / 4 * sizeof(T))
      Access<T>::write(out, uniform_from<T>(bit_cast<WordOf<T>>(words.field[i])), false);
  }
};

template <class Type> struct Normal {
  using T = Type;
  using Params = DrawParams;
  static constexpr const char* name = "normal";
  static constexpr int count = 4 * Access<T>::lanes;
  static TX_FN void emit(char* out, const char*, Words words, const Params&) {
    TX_UNROLL for (int i = 0; i < 4; i += 2, out += 2 * kVectorBytes) {
      const auto pair =
          unzip(bit_cast<WordOf<T>>(words.field[i]), bit_cast<WordOf<T>>(words.field[i + 1]));
      Access<Complex<T>>::write(out, normals_from<T>(pair.field[0], pair.field[1]), false);
    }
  }
};

template <class Type> struct Dropout {
  using T = Type;
  using V = typename Access<T>::V;
  using Params = DropoutParams;
  static constexpr const char* name = "dropout";
  static constexpr int count = 4 * lanes;
  static TX_FN void emit(char* out, const char* in, Words words, const Params& params) {
    const auto threshold = Lane<UBits<V>>(params.threshold);
    const auto scale = Lane<V>(params.scale);
    TX_UNROLL for (int i = 0; i < count; i += kLanes<V>) {
      const auto word = load_as<UBits<V>, u32>(reinterpret_cast<const char*>(&words) + 4 * i);
      const V kept = Access<T>::read(in + i * sizeof(T)) * scale;
      Access<T>::write(out + i * sizeof(T), select(word < threshold, V{}, kept), false);
    }
  }
};

// The low and high 32 bits of each lane's block counter.
TX_FN Pack<U, 2> blocks_in_a_row(u64 first) {
  const U low = lane_numbers<U>() + u32(first);
  return {low, u32(first >> 32) - bit_cast<U>(low < u32(first))};
}

TX_FN Pack<U, 2> listed_blocks(u64 start, const u64* listed, i64 count) {
  Pack<Vec<u64>, 2> numbers = {};
  memcpy(&numbers, listed, min<i64>(count, lanes) * sizeof(u64));
  return unzip(bit_cast<U>(numbers.field[0] + start), bit_cast<U>(numbers.field[1] + start));
}

FusedPlan plan_steps(i64 count, i64 per_step) {
  const i64 steps = ceil_divide(count, per_step);
  return {steps, 0, steps * 40.0};
}

template <class Kind> struct Draw {
  using Params = typename Kind::Params;
  static constexpr i64 bytes = Kind::count * sizeof(typename Kind::T);

  static FusedPlan plan(const void* given) {
    return plan_steps(static_cast<const Params*>(given)->count, Kind::count);
  }

  static void work(const void* given, int64_t begin, int64_t end, char*) {
    const Params& params = *static_cast<const Params*>(given);
    const Stream stream(params.stream);
    const i64 total = params.count * sizeof(typename Kind::T);
    const i64 blocks = ceil_divide(params.count, Kind::count / lanes);
    const u64* listed = nullptr;
    const char* input = nullptr;
    if constexpr (kSame<Params, DropoutParams>) input = params.x.data;
    else listed = reinterpret_cast<const u64*>(params.blocks.data);
    for (i64 step = begin; step < end; ++step) {
      const i64 done = step * lanes;
      const auto number = listed ? listed_blocks(stream.start, listed + done, blocks - done)
                                 : blocks_in_a_row(stream.start + done);
      const Words words = in_order(stream.block(number.field[0], number.field[1]));
      char* out = params.out.data + step * bytes;
      const char* in = input ? input + step * bytes : nullptr;
      const i64 left = total - step * bytes;
      alignas(64) char last[bytes];
      if (left < bytes && in) in = static_cast<char*>(memcpy(memset(last, 0, bytes), in, left));
      Kind::emit(left < bytes ? last : out, in, words, params);
      if (left < bytes) memcpy(out, last, left);
    }
  }

  static constexpr FusedKernel kernel = {Kind::name, kCode<typename Kind::T>, plan, work};
};

FusedPlan plan_encryption(const void* given) {
  return plan_steps(static_cast<const ThreefryParams*>(given)->count, RawBits::count);
}

void encrypt(const void* given, int64_t begin, int64_t end, char*) {
  const ThreefryParams& params = *static_cast<const ThreefryParams*>(given);
  for (i64 at = begin * sizeof(Words); at < i64(end * sizeof(Words)); at += sizeof(Words)) {
    const i64 bytes = min<i64>(sizeof(Words), 4 * params.count - at);
    Words key = {}, counter = {};
    copy_bytes(reinterpret_cast<char*>(&key), params.keys.data + at, bytes);
    copy_bytes(reinterpret_cast<char*>(&counter), params.counters.data + at, bytes);
    const Words words = in_order(threefry(by_word(key), by_word(counter)));
    copy_bytes(params.out.data + at, reinterpret_cast<const char*>(&words), bytes);
  }
}

constexpr FusedKernel kKernels[] = {
    {"threefry", kCode<u32>, plan_encryption, encrypt},
    Draw<RawBits>::kernel,        Draw<Uniform<Half>>::kernel,   Draw<Uniform<BFloat16>>::kernel,
    Draw<Uniform<float>>::kernel, Draw<Uniform<double>>::kernel, Draw<Normal<float>>::kernel,
    Draw<Normal<double>>::kernel, Draw<Dropout<Half>>::kernel,   Draw<Dropout<BFloat16>>::kernel,
    Draw<Dropout<float>>::kernel, Draw<Dropout<double>>::kernel,
};

}  // namespace

const FusedKernel* find_draw(const char* name, int dtype) {
  return find_kernel(kKernels, name, dtype);
}

TX_END
