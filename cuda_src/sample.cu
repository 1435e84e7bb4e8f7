// Runs a sampler: a thread for each element, until it accepts a candidate.
#include "walk.h"
// After the conversions:
#include "_backends/scalar/fused/samplers.h"
#include "_backends/scalar/lookup.h"

TX_BEGIN

template <Name name, class... All>
FirstOf<Candidate<name == All::name, All>...> find_sampler(List<All...>);

template <bool, Name name> struct Sample {
  using Given = Arguments<SampleParams, false, 0>;
  using Sampler = decltype(find_sampler<name>(Samplers{}));

  static TX_FN void run(const Given& given) {
    const SampleParams& params = given.job;
    const i64 place = i64(blockIdx.x) * kThreads + threadIdx.x;
    if (place >= params.rows * params.count) return;
    const i64 row = params.rows == 1 ? 0 : place / params.count;
    const i64 column = place - row * params.count;
    const auto element = [&](const FusedOperand& x) {
      return reinterpret_cast<i64*>(x.data + row * x.strides[0] + column * x.strides[1]);
    };
    double parameters[Sampler::kParameters];
#pragma unroll
    for (int p = 0; p < Sampler::kParameters; ++p)
      parameters[p] = bit_cast<double>(*element(operands_of(params)[SampleParams::Slot::a + p]));
    const Stream stream(params.stream);
    const u64 number = stream.start + (params.blocks.data ? *element(params.blocks) : column);
    Attempt<double> found{};
    for (u32 attempt = 0; !found.accepted && attempt < kMaxAttempts; ++attempt) {
      const Pack<u32, 4> words = attempt_words(stream, u32(number), u32(number >> 32), attempt);
      found = Sampler::attempt(parameters, open_uniform<u64>(words.field[0], words.field[1]),
                               open_uniform<u64>(words.field[2], words.field[3]));
    }
    *element(params.out) = found.value;
  }
};

TX_END
