// Draws from a Threefry stream: a thread for each block of four words. Operands are contiguous.
#include "walk.h"
// After the conversions:
#include "_backends/scalar/fused/random.h"
#include "_backends/scalar/lookup.h"

TX_BEGIN

template <bool, Name name, class T> struct Draw {
  using Params = Choose<name == "threefry", ThreefryParams,
                        Choose<name == "dropout", DropoutParams, DrawParams>>;
  using Given = Arguments<Params, false, 0>;
  using S = Computed<T>;
  static constexpr bool kPairs = Float64<T> && !(name == "dropout");
  static constexpr int kCount = kPairs ? 2 : 4;  // elements from a block
  using Word = Choose<kPairs, u64, u32>;

  static TX_FN void run(const Given& given) {
    const Params& params = given.job;
    const i64 block = i64(blockIdx.x) * kThreads + threadIdx.x, offset = block * kCount * sizeof(T);
    const int valid = min<i64>(kCount, params.count - block * kCount);
    if (block * kCount >= params.count) return;
    const auto read = [&](const FusedOperand& operand) {
      const bool aligned = reinterpret_cast<u64>(operand.data) % 16 == 0;
      return load_bundle<T, kCount>(operand.data + offset, sizeof(T), valid, aligned).items();
    };
    Items<T, kCount> items;
    if constexpr (name == "threefry") {
      using Block = Pack<u32, 4>;
      items = bit_cast<Items<T, 4>>(
          threefry(bit_cast<Block>(read(params.keys)), bit_cast<Block>(read(params.counters))));
    } else {
      u64 number = block;
      if constexpr (name == "dropout") items = read(params.x);
      else if (params.blocks.data) number = reinterpret_cast<const u64*>(params.blocks.data)[block];
      const auto words = bit_cast<Items<Word, kCount>>(Stream(params.stream).block(number));
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if constexpr (name == "bits") {
          items.at[i] = words.at[i];
        } else if constexpr (name == "uniform") {
          items.at[i] = cast<T>(uniform_from<T>(words.at[i]));
        } else if constexpr (name == "normal") {
          if (i % 2) continue;
          const Complex<T> pair = normals_from<T>(words.at[i], words.at[i | 1]);
          items.at[i] = pair.re, items.at[i | 1] = pair.im;
        } else {
          const S kept = cast<S>(items.at[i]) * S(params.scale);
          items.at[i] = cast<T>(words.at[i] < params.threshold ? S(0) : kept);
        }
      }
    }
    store_bundle(params.out.data + offset, items, sizeof(T), valid, true);
  }
};

TX_END
