// Products of bfloat16 on VDPBF16PS, which adds the product of the high halves of a word and then
// that of the low halves, rounding as two fused multiply-adds do.
#include "products.h"

TX_BEGIN

#if defined(__AVX512F__)

namespace {

using Halves = Vec<u16>;
constexpr int kHalves = kLanes<Halves>;

struct SumOfPairs : SumProduct {
  static TX_FN Vec<float> step(Vec<float> total, Vec<float> a, Vec<float> b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(total) : "v"(a), "v"(b));
    return total;
  }
};
using Pairs = Products<float, SumOfPairs>;

// The instruction flushes subnormals. Numbers from 2^-56 up are multiples of 2^-63, so sums of
// their products are multiples of the least normal number.
struct Guard {
  Halves least = ~Halves{};  // twice the magnitude's bits, less one so that zero is the greatest

  TX_FN Halves read(const char* from, i64 count) {
    const Halves x = load_part<Halves>(from, 2 * min<i64>(count, kHalves));
    least = min(least, x + x - 1);
    return x;
  }
  TX_FN bool holds() const { return all(least >= u16((to_unsigned(0x1p-56f) >> 15) - 1)); }
};

bool pack_b(char* to, Tile from, int64_t depth, int64_t columns, int64_t panel_bytes) {
  constexpr i64 width = Pairs::width;
  Guard guard;
  for (; depth > 0; depth -= 2, to += 4 * width, from.data += 2 * from.row)
    for (i64 i = 0; i < columns; i += kHalves) {
      const char* at = from.data + 2 * i;
      __builtin_prefetch(at + 8 * from.row), __builtin_prefetch(at + 9 * from.row);
      const Halves first = guard.read(at, columns - i);
      const Halves next = guard.read(at + from.row, depth > 1 ? columns - i : 0);
      char* target = to + i / width * panel_bytes + i % width * 4;
      store(target, shuffle<kHalves>(next, first, [](int j) { return j / 2 + j % 2 * kHalves; }));
      store(target + sizeof first, shuffle<kHalves>(next, first, [](int j) {
              return (kHalves + j) / 2 + j % 2 * kHalves;
            }));
    }
  return guard.holds();
}

bool pack_a(Tile to, Tile from, int64_t rows, int64_t depth) {
  Guard guard;
  for (; rows > 0; --rows, to.data += to.row, from.data += from.row)
    for (i64 i = 0; i < depth; i += kHalves) {
      __builtin_prefetch(from.data + 2 * i + 4 * from.row);
      const auto words = bit_cast<Vec<u32>>(guard.read(from.data + 2 * i, depth - i));
      store(to.data + 2 * i, words << 16 | words >> 16);
    }
  return guard.holds();
}

constexpr PairKernel kKernel = {pack_a, pack_b, Pairs::multiply};

}  // namespace

// By Intel's published timings, its instruction is no faster than the two that it replaces.
const PairKernel* find_pairs() {
  if (_MM_GET_ROUNDING_MODE() != _MM_ROUND_NEAREST) return nullptr;  // it rounds in no other way
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512bf16") ? &kKernel : nullptr;
}

#else

const PairKernel* find_pairs() { return nullptr; }

#endif

TX_END
