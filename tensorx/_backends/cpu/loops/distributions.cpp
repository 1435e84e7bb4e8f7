// Runs the samplers on chunks of elements. After each attempt the rejected ones move to the front,
// so that the next attempt has whole vectors of them. The steps of an attempt are loops of their
// own, which are short enough for the processor to overlap their iterations.
#include "elements.h"
#include "poll.h"
#include "simd_lookup.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/fused/samplers.h"

TX_BEGIN

namespace {

using V = Vec<double>;
using Words = Vec<u32, 2 * kLanes<Vec<u32>>>;  // two vectors, to hide the cipher's latency
constexpr int kChunk = 512;

// The elements that have no value yet.
struct Pending {
  alignas(64) u64 parameters[4][kChunk], results[kChunk], candidates[kChunk + kLanes<V>];
  double numbers[2][kChunk];
  u32 counters[2][kChunk], words[4][kChunk];
  u32 places[kChunk];  // among the results
  u64 rejected[kChunk / 64];
  int arity;  // 0 if all elements have the parameters of the first vector

  TX_FN void move(int to, int from) {
    for (int p = 0; p < arity; ++p) parameters[p][to] = parameters[p][from];
    counters[0][to] = counters[0][from], counters[1][to] = counters[1][from];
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

void read_run(u64* to, const FusedOperand& x, i64 row, i64 column, int length) {
  const char* from = address(x, row, column);
  const i64 step = x.strides[1];
  if (step == sizeof(u64)) return copy_bytes(reinterpret_cast<char*>(to), from, length * step);
  for (int i = 0; i < length; ++i) to[i] = load<u64>(from + i * step);
}

void begin_chunk(Pending& pending, const SampleParams& params, i64 first, int size, int arity) {
  const FusedOperand* given = operands_of(params) + SampleParams::Slot::a;
  bool shared = first % params.count + size <= params.count;
  for (int p = 0; p < arity; ++p) shared &= given[p].strides[1] == 0;
  pending.arity = shared ? 0 : arity;
  u64* offsets = pending.candidates;
  by_rows(params, first, size, [&](int at, i64 row, i64 column, int length) TX_LAMBDA {
    for (int p = 0; p < arity; ++p)
      read_run(pending.parameters[p] + at, given[p], row, column, shared ? kLanes<V> : length);
    if (params.blocks.data) return read_run(offsets + at, params.blocks, row, column, length);
    for (int i = 0; i < length; i += kLanes<V>)
      store(offsets + at + i, lane_numbers<Vec<u64>>() + u64(column + i));
  });
  for (int i = 0; i < size; i += kLanes<V>) {
    const Vec<u64> blocks = load<Vec<u64>>(offsets + i) + u64(params.stream.first_block);
    store(pending.counters[0] + i, narrow<u32>(blocks));
    store(pending.counters[1] + i, narrow<u32>(blocks >> 32));
    store(pending.places + i, lane_numbers<Like<V, u32>>() + u32(i));
  }
}

void draw_words(Pending& pending, const Stream& stream, int count, u32 attempt) {
  for (int i = 0; i < count; i += kLanes<Words>) {
    const Pack<Words, 4> words = attempt_words(stream, load<Words>(pending.counters[0] + i),
                                               load<Words>(pending.counters[1] + i), attempt);
    TX_UNROLL for (int w = 0; w < 4; ++w) store(pending.words[w] + i, words.field[w]);
  }
}

template <class Sampler> void attempt_all(Pending& pending, u64* values, int count) {
  if constexpr (requires { typename Sampler::AtOne; })
    if (!pending.arity && load<double>(pending.parameters[0]) == 1)
      return attempt_all<typename Sampler::AtOne>(pending, values, count);
  for (int i = 0; i < count; i += kLanes<V>) {
    Pack<Vec<u64>, 4> words;
    TX_UNROLL for (int w = 0; w < 4; ++w)
      words.field[w] = load_as<Vec<u64>, u32>(reinterpret_cast<const char*>(pending.words[w] + i));
    const Pack<V, 2> numbers = attempt_numbers<Sampler>(words);
    TX_UNROLL for (int n = 0; n < 2; ++n) store(pending.numbers[n] + i, numbers.field[n]);
  }
  typename Sampler::template Setup<V> setup{};
  for (int i = 0; i < count; i += kLanes<V>) {
    if (i == 0 || pending.arity) {
      V given[Sampler::kParameters];
      TX_UNROLL for (int p = 0; p < Sampler::kParameters; ++p)
        given[p] = load<V>(pending.parameters[p] + i);
      setup = Sampler::setup(given);
    }
    const Attempt<V> found =
        Sampler::attempt(setup, load<V>(pending.numbers[0] + i), load<V>(pending.numbers[1] + i));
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
      for (int i = count; i % kLanes<V>; ++i) pending.move(i, count - 1);
      draw_words(pending, stream, count, attempt);
      memset(pending.rejected, 0, sizeof pending.rejected);
      attempt_all(pending, attempt ? pending.candidates : pending.results, count);
      for (int i = 0; attempt && i < count; ++i)
        pending.results[pending.places[i]] = pending.candidates[i];
      int kept = 0;
      for (int group = 0; group < count; group += 64)
        for (u64 bits = pending.rejected[group / 64]; bits; bits &= bits - 1)
          if (const int i = group + __builtin_ctzll(bits); i < count) pending.move(kept++, i);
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

// One task, whose scratch has a bit for each value.
FusedPlan plan_distinct(const void* given) {
  const DistinctParams& params = *static_cast<const DistinctParams*>(given);
  return {1, 8 * ceil_divide(params.limit, 64), params.length * 1.5};
}

void first_distinct(const void* given, int64_t, int64_t, char* scratch) {
  const DistinctParams params = *static_cast<const DistinctParams*>(given);
  u64* seen = static_cast<u64*>(memset(scratch, 0, plan_distinct(given).scratch_bytes));
  i64 found = 0;
  by_segments(0, params.length, [&](i64 first, i64 last) TX_LAMBDA {
    for (i64 i = first; i < last && found < params.count; ++i) {
      const u64 value = load<u64>(params.x.data + 8 * i), word = seen[value / 64];
      seen[value / 64] = word | 1ull << value % 64;
      store(params.out.data + 8 * found, value);
      found += ~word >> value % 64 & 1;
    }
  });
  memset(params.out.data + 8 * found, 0, 8 * (params.count - found));
}

// One task, whose scratch has the integers.
FusedPlan plan_shuffle(const void* given) {
  const ShuffleParams& params = *static_cast<const ShuffleParams*>(given);
  return {1, 4 * params.limit, params.count * 2.0 + params.limit * 0.2};
}

void shuffle_integers(const void* given, int64_t, int64_t, char* scratch) {
  constexpr i64 kAhead = 32;
  const ShuffleParams params = *static_cast<const ShuffleParams*>(given);
  u32* items = reinterpret_cast<u32*>(scratch);
  const auto partner = [&](i64 i) TX_LAMBDA {
    const unsigned __int128 bits = load<u64>(params.bits.data + 8 * i);
    return items + i + u64(bits * u64(params.limit - i) >> 64);
  };
  by_segments(0, params.limit, [&](i64 first, i64 last) TX_LAMBDA {
    for (i64 i = first; i < last; ++i) items[i] = i;
  });
  by_segments(0, params.count, [&](i64 first, i64 last) TX_LAMBDA {
    for (i64 i = first; i < last; ++i) {
      __builtin_prefetch(partner(min(i + kAhead, params.count - 1)), 1);
      u32* other = partner(i);
      store(params.out.data + 8 * i, u64(*other));
      *other = items[i];
    }
  });
}

template <class... All> const FusedKernel* find_among(const char* name, int dtype, List<All...>) {
  static constexpr FusedKernel kernels[] = {
      {"first_distinct", kCode<i64>, plan_distinct, first_distinct},
      {"shuffle", kCode<i64>, plan_shuffle, shuffle_integers},
      {All::name, kCode<typename All::Result>, plan, work<All>}...};
  return find_kernel(kernels, name, dtype);
}

}  // namespace

const FusedKernel* find_distribution(const char* name, int dtype) {
  return find_among(name, dtype, Samplers{});
}

TX_END
