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
    const auto setup = Sampler::setup(parameters);
    Attempt<double> found{};
    for (u32 attempt = 0; !found.accepted && attempt < kMaxAttempts; ++attempt) {
      const auto [words] = attempt_words(stream, u32(number), u32(number >> 32), attempt);
      const auto [x] = attempt_numbers<Sampler, u64>({words[0], words[1], words[2], words[3]});
      found = Sampler::attempt(setup, x[0], x[1]);
    }
    *element(params.out) = found.value;
  }
};

TX_END
