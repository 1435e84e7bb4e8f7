// Runs the samplers on chunks of elements. After each attempt the rejected ones move to the front,
// so that the next attempt has whole vectors of them.
#include "elements.h"
#include "simd_lookup.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/fused/samplers.h"

TX_BEGIN

namespace {

using V = Vec<double>;
using U = Vec<u32>;
constexpr int kChunk = 512, kStep = kLanes<U>;

// The elements that have no value yet.
struct Pending {
  alignas(64) u64 parameters[4][kChunk], results[kChunk], candidates[kChunk];
  u32 counters[2][kChunk], words[4][kChunk];
  u16 places[kChunk];  // among the results
  u64 rejected[kChunk / 64];

  TX_FN void move(int to, int from, int arity) {
    for (int p = 0; p < arity; ++p) parameters[p][to] = parameters[p][from];
    for (u32* half : counters) half[to] = half[from];
    places[to] = places[from];
  }
};

// Calls f(at, row, column, length) on the runs within one row that make up a chunk.
template <class F> TX_FN void by_rows(const SampleParams& params, i64 first, int size, F f) {
  i64 row = first / params.count, column = first % params.count;
  for (int at = 0; at < size; ++row, column = 0) {
    const int length = min<i64>(size - at, params.count - column);
    f(at, row, column, length);
    at += length;
  }
}

TX_FN char* address(const FusedOperand& x, i64 row, i64 column) {
  return x.data + row * x.strides[0] + column * x.strides[1];
}

TX_FN void read_run(u64* to, const FusedOperand& x, i64 row, i64 column, int length) {
  const char* from = address(x, row, column);
  if (const i64 step = x.strides[1]; step == 0 && length == kChunk) {
    const Vec<u64> same = splat<Vec<u64>>(load<u64>(from));
    for (int i = 0; i < kChunk; i += kLanes<V>) store(to + i, same);
  } else if (step == sizeof(u64)) {
    copy_bytes(reinterpret_cast<char*>(to), from, length * step);
  } else {
    for (int i = 0; i < length; ++i) to[i] = load<u64>(from + i * step);
  }
}

void begin_chunk(Pending& pending, const SampleParams& params, i64 first, int size, int arity) {
  u64* numbers = pending.candidates;
  by_rows(params, first, size, [&](int at, i64 row, i64 column, int length) TX_LAMBDA {
    const FusedOperand* given = operands_of(params) + SampleParams::Slot::a;
    for (int p = 0; p < arity; ++p)
      read_run(pending.parameters[p] + at, given[p], row, column, length);
    if (params.blocks.data) read_run(numbers + at, params.blocks, row, column, length);
    else for (int i = 0; i < length; ++i) numbers[at + i] = column + i;
  });
  const u64 start = params.stream.first_block;
  for (int i = 0; i < size; ++i) {
    pending.counters[0][i] = start + numbers[i];
    pending.counters[1][i] = (start + numbers[i]) >> 32;
    pending.places[i] = i;
  }
}

void draw_words(Pending& pending, const Stream& stream, int count, u32 attempt) {
  for (int i = 0; i < count; i += kStep) {
    const U low = load<U>(pending.counters[0] + i), high = load<U>(pending.counters[1] + i);
    const Pack<U, 4> words = attempt_words(stream, low, high, attempt);
    TX_UNROLL for (int w = 0; w < 4; ++w) store(pending.words[w] + i, words.field[w]);
  }
}

template <class Sampler> void attempt_all(Pending& pending, u64* values, int count) {
  for (int i = 0; i < count; i += kLanes<V>) {
    const auto word = [&](int w) TX_LAMBDA {
      return load_as<Vec<u64>, u32>(reinterpret_cast<const char*>(pending.words[w] + i));
    };
    V given[Sampler::kParameters];
    TX_UNROLL for (int p = 0; p < Sampler::kParameters; ++p)
      given[p] = load<V>(pending.parameters[p] + i);
    const Attempt<V> found =
        Sampler::attempt(given, open_uniform(word(0), word(1)), open_uniform(word(2), word(3)));
    store(values + i, found.value);
    pending.rejected[i / 64] |= lane_bits(!found.accepted) << i % 64;
  }
}

void sample(const SampleParams& params, i64 begin, i64 end, Pending& pending, int arity,
            void (*attempt_all)(Pending&, u64*, int)) {
  const Stream stream(params.stream);
  for (i64 first = begin * kChunk; first < end * kChunk; first += kChunk) {
    const int size = min<i64>(kChunk, params.rows * params.count - first);
    begin_chunk(pending, params, first, size, arity);
    for (int attempt = 0, count = size; count && attempt < int(kMaxAttempts); ++attempt) {
      for (int i = count; i % kStep; ++i) pending.move(i, count - 1, arity);
      draw_words(pending, stream, count, attempt);
      memset(pending.rejected, 0, sizeof pending.rejected);
      attempt_all(pending, attempt ? pending.candidates : pending.results, count);
      for (int i = 0; attempt && i < count; ++i)
        pending.results[pending.places[i]] = pending.candidates[i];
      int kept = 0;
      for (int group = 0; group < count; group += 64)
        for (u64 bits = pending.rejected[group / 64]; bits; bits &= bits - 1)
          if (const int i = group + __builtin_ctzll(bits); i < count)
            pending.move(kept++, i, arity);
      count = kept;
    }
    by_rows(params, first, size, [&](int at, i64 row, i64 column, int length) TX_LAMBDA {
      copy_bytes(address(params.out, row, column), reinterpret_cast<char*>(pending.results + at),
                 length * sizeof(u64));
    });
  }
}

FusedPlan plan(const void* given) {
  const SampleParams& params = *static_cast<const SampleParams*>(given);
  const i64 size = params.rows * params.count;
  return {ceil_divide(size, kChunk), sizeof(Pending), size * 5.0};
}

template <class Sampler> void work(const void* given, int64_t begin, int64_t end, char* scratch) {
  sample(*static_cast<const SampleParams*>(given), begin, end, *reinterpret_cast<Pending*>(scratch),
         Sampler::kParameters, attempt_all<Sampler>);
}

template <class... All> const FusedKernel* find_among(const char* name, int dtype, List<All...>) {
  static constexpr FusedKernel kernels[] = {
      {All::name, kCode<typename All::Result>, plan, work<All>}...};
  return find_kernel(kernels, name, dtype);
}

}  // namespace

const FusedKernel* find_distribution(const char* name, int dtype) {
  return find_among(name, dtype, Samplers{});
}

TX_END
