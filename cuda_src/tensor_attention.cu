// Attention of 16-bit floats on the tensor cores, after Dao's FlashAttention-2.
//
// A block owns 16 rows a warp: queries for the result and their gradient, or keys for the gradients
// of keys and values. The other side passes by in tiles of 64. Each gradient recomputes the scores,
// and so needs no atomics. Scores are in units of log 2, as are the row maxima in the summaries.
//
// A product of whole tiles spreads a hidden NaN or infinity. So a block whose sums are not finite
// makes a second, careful pass, which takes such elements out of the tiles and adds them singly.
#include "score_masks.h"
// After the conversions:
#include "_backends/scalar/math/exp.h"

TX_BEGIN

// A row has up to 64 `panels` features. Unless `packed`, rows may have any length and alignment.
template <bool, class T, int output, int panels, int warps, bool packed,
          bool has_bool_mask, bool has_bias, bool drops>
struct TensorAttention {
  using Given = Arguments<AttentionParams, false, 0>;
  static constexpr Bounds kBounds = {warps * kWarp, 2};
  static constexpr bool kForward = output == kResult, kOwnsKeys = output == kKeyGradient;
  static constexpr int kRows = 16 * warps, kChunks = 8 * panels, kScores = Sums64::kCount;
  using Masks = ScoreMasks<kOwnsKeys>;
  using Passing = Tile<64, kChunks>;
  using Sums = Sums64[panels];

  struct alignas(16) Summary { float row_max, share, delta, unused; };

  // Of each pair, the first is queries or keys, and the second the result's gradient or values.
  struct Memory {
    Tile<kRows, kChunks> own[kForward ? 1 : 2];
    Passing passing[2][2];  // one pair arrives while the other is used
    Summary summaries[2][64];
  };

  Heads heads;
  Memory& memory;
  int batch, own_head, own_first;
  Sums sums, value_sums;
  Summary rows[2];  // of the thread's two queries; going forward, `share` is a running total

  static TX_FN float never() { return lowest<float>(); }
  TX_FN int count(bool of_keys) const { return of_keys ? heads->keys : heads->queries; }
  static TX_FN bool is_of_keys(AttentionOperand x) { return x == kKey || x == kValue; }

  template <int height> TX_FN void fetch(Tile<height, kChunks>& tile, AttentionOperand operand,
                                         int head, int first) const {
    constexpr int step = warps * kWarp / kChunks;
    const int chunk = threadIdx.x % kChunks, top = threadIdx.x / kChunks;
    const int width =
        int(operand == kQuery || operand == kKey ? heads->depth : heads->value_depth) - 8 * chunk;
    const int left = width > 0 ? count(is_of_keys(operand)) - first - top : 0;
    const char* from = heads.row(operand, batch, head, first + top) + 16 * chunk;
    const i64 pitch = step * heads.pitch(operand);
    if constexpr (packed) {
      char* to = tile.chunk(top, chunk);
#pragma unroll
      for (int row = 0; row < height; row += step, from += pitch)
        ptx::start_copy<16>(to + 128 * row, from, row < left);
    } else {
#pragma unroll 1
      for (int row = 0; row < height; row += step, from += pitch)
        store(tile.chunk(top + row, chunk),
              load_bundle<T, 8>(from, 2, row < left ? width : 0, false));
    }
  }

  TX_FN void fetch_passing(int stage, int head, int first) const {
    fetch(memory.passing[stage][0], kOwnsKeys ? kQuery : kKey, head, first);
    fetch(memory.passing[stage][1], kOwnsKeys ? kResultGradient : kValue, head, first);
    if (kOwnsKeys && threadIdx.x < 64) {
      const int query = first + threadIdx.x;
      Summary& to = memory.summaries[stage][threadIdx.x];
      ptx::start_copy<8>(&to.row_max, heads.row(kSummary, batch, head, query),
                         query < count(false));
      ptx::start_copy<4>(&to.delta, heads.row(kDelta, batch, head, query), query < count(false));
    }
    ptx::commit_copies();
  }

  TX_FN void scale_and_mask(Sums64& scores, const Masks& masks, u32 hidden) const {
    const float scale = heads->scale * kLog2E;
#pragma unroll
    for (float& score : scores.at) score *= scale;
    if constexpr (has_bias) {
      const FusedOperand& mask = heads->mask;
      const char* from =
          heads.row(kMask, batch, masks.head, masks.query(0)) + masks.key(0) * mask.strides[3];
#pragma unroll
      for (int n = 0; n < kScores; ++n) {
        const i64 offset = n / 2 % 2 * 8 * mask.strides[2 + kOwnsKeys] +
                           (n / 4 * 8 + n % 2) * mask.strides[3 - kOwnsKeys];
        const float bias = Masks::has(hidden, n) ? never() : load<float>(from + offset);
        const float finite = within(bias, 2e38f);
        scores.at[n] = bias == never() ? never() : fma(finite, float(kLog2E), scores.at[n]);
      }
    } else if (hidden) {
#pragma unroll
      for (int n = 0; n < kScores; ++n)
        scores.at[n] = Masks::has(hidden, n) ? never() : scores.at[n];
    }
  }

  // Online softmax: exponentiates scores against the running row max, and rescales earlier sums.
  TX_FN void weigh(Sums64& scores) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      float row_max = rows[r].row_max, total = 0;
#pragma unroll
      for (int n = 2 * r; n < kScores; n += n % 2 ? 3 : 1)
        row_max = TX_LIBRARY(fmaxf)(row_max, scores.at[n]);
      row_max = across_lanes<GreatestNumber>(row_max, 4);
      const float level = row_max == never() ? 0 : row_max;
      const float shrink = ptx::exp2(rows[r].row_max - level);
#pragma unroll
      for (int n = 2 * r; n < kScores; n += n % 2 ? 3 : 1) {
        total += scores.at[n] = ptx::exp2(scores.at[n] - level);
#pragma unroll
        for (Sums64& panel : sums) panel.at[n] *= shrink;
      }
      rows[r].row_max = row_max, rows[r].share = fma(rows[r].share, shrink, total);
    }
  }

  // Adds the terms of the tile's non-finite elements that are not hidden, and zeroes those
  // elements. Bit n of `hidden` is for score n.
  static TX_FN void add_singly(Sums& to, const Factors64& weights, u32 hidden, Passing& tile) {
    const auto clean = [&](bool writes) {
      bool finite = true;
#pragma unroll 1
      for (int i = threadIdx.x; i < sizeof(tile) / sizeof(T); i += warps * kWarp) {
        T& element = reinterpret_cast<T*>(&tile)[i];
        if (isfinite(cast<float>(element))) continue;
        finite = false;
        if (writes) element = {};
      }
      return finite;
    };
    if (__syncthreads_and(clean(false))) return;
#pragma unroll 1
    for (int column = 0; column < 64; ++column)
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        const int n = column / 8 * 4 + 2 * r + column % 2;
        const int holder = threadIdx.x % kWarp / 4 * 4 + column % 8 / 2;
        u32 pair = 0;
#pragma unroll
        for (int i = r; i < 16; i += 2) pair |= weights.at[i] & -u32(i == n / 2);
        const float weight = cast<float>(T{u16(from_lane(pair, holder) >> n % 2 * 16)});
        if (from_lane(hidden, holder) >> n & 1) continue;
#pragma unroll
        for (int i = 0; i < 2 * kChunks; ++i) {
          const char* from = tile.chunk(column, i / 2) + threadIdx.x % 4 * 4 + i % 2 * 2;
          const float element = cast<float>(load<T>(from));
          if (!isfinite(element)) to[i / 16].at[i % 16 / 2 * 4 + 2 * r + i % 2] += weight * element;
        }
      }
    __syncthreads();
    clean(true);
    __syncthreads();
  }

  template <bool careful>
  static TX_FN Factors64 factors_for(Sums& to, Sums64 weights, u32 hidden, Passing& tile) {
#pragma unroll
    for (int n = 0; n < kScores * careful; ++n) weights.at[n] = hidden >> n & 1 ? 0 : weights.at[n];
    const Factors64 factors = rounded_to<T>(weights);
    if constexpr (careful) add_singly(to, factors, hidden, tile);
    return factors;
  }

  TX_FN Sums64 kept(Sums64 x, u32 dropped) const {
    const float scale = heads->kept_scale;
#pragma unroll
    for (int n = 0; n < kScores * drops; ++n) x.at[n] *= Masks::has(dropped, n) ? 0 : scale;
    return x;
  }

  template <bool careful> TX_FN void take(int stage, const Masks& masks, u32 masked, u32 dropped) {
    auto& [first, second] = memory.passing[stage];
    const auto summary = [&](int n) -> const Summary& {
      return kOwnsKeys ? memory.summaries[stage][Sums64::column(n)] : rows[n / 2 % 2];
    };
    Sums64 scores = {}, grads = {};
    multiply_transposed<T>(scores, memory.own[0], first, 0);
    if constexpr (!kForward) multiply_transposed<T>(grads, memory.own[1], second, 0);
    scale_and_mask(scores, masks, masked);
    u32 hidden = 0;
#pragma unroll
    for (int n = 0; n < kScores * careful; ++n)
      hidden |= u32(scores.at[n] == never() || (!kForward && summary(n).share == 0)) << n;

    if constexpr (kForward) {
      weigh(scores);
      Factors64 weights = factors_for<careful>(sums, kept(scores, dropped), hidden, second);
      multiply<T>(sums, weights, second);
    } else {
#pragma unroll
      for (int n = 0; n < kScores; ++n)
        scores.at[n] = ptx::exp2(scores.at[n] - summary(n).row_max) * summary(n).share;
      grads = kept(grads, dropped);
#pragma unroll
      for (int n = 0; n < kScores; ++n)
        grads.at[n] = scores.at[n] * (grads.at[n] - summary(n).delta);
      Factors64 weights = {}, grad_scores = factors_for<careful>(sums, grads, hidden, first);
      if constexpr (kOwnsKeys) {
        weights = factors_for<careful>(value_sums, kept(scores, dropped), hidden, second);
        multiply<T>(value_sums, weights, second);
      }
      multiply<T>(sums, grad_scores, first);
    }
  }

  // Returns whether all of the block's sums are finite.
  template <bool careful> TX_FN bool pass() {
    const int group = heads.group(), lead = count(true) - count(false);
    const bool causal = heads->causal;
    const int begin = kOwnsKeys && causal ? max(own_first - lead, 0) : 0;
    const int end =
        kOwnsKeys ? count(false) : heads.causal_limit(min(own_first + kRows, count(false)) - 1);
    const int last_head = kOwnsKeys ? (own_head + 1) * group - 1 : own_head / group;
    int head = kOwnsKeys ? own_head * group : last_head, first = begin;
#pragma unroll
    for (int i = 0; i < panels; ++i) sums[i] = value_sums[i] = {};
    if constexpr (kForward) rows[0] = rows[1] = {never()};
    if (begin < end) fetch_passing(0, head, first);
#pragma unroll 1
    for (int stage = 0; begin < end && head <= last_head; stage ^= 1) {
      const Masks masks = {heads, batch, kOwnsKeys ? head : own_head, kOwnsKeys ? first : own_first,
                           kOwnsKeys ? own_first : first};
      const int end_query = masks.first_query + (kOwnsKeys ? 64 : kRows);
      const int end_key = masks.first_key + (kOwnsKeys ? kRows : 64);
      u32 masked = 0;
      if (has_bool_mask || end_query > count(false) || end_key > count(true) ||
          (causal && end_key - 1 > masks.first_query + lead))
        masked = masks.template hidden<has_bool_mask>();
      const u32 dropped = drops ? masks.dropped() : 0;
      ptx::finish_copies<0>();
      __syncthreads();
      if ((first += 64) >= end) first = begin, ++head;
      if (head <= last_head) fetch_passing(stage ^ 1, head, first);
      take<careful>(stage, masks, masked, dropped);
    }
    ptx::commit_copies();
    ptx::finish_copies<0>();
    float spoilt = 0;
#pragma unroll
    for (int n = 0; n < panels * kScores; ++n) {
      spoilt = fma(sums[n / kScores].at[n % kScores], 0.0f, spoilt);
      if (kOwnsKeys) spoilt = fma(value_sums[n / kScores].at[n % kScores], 0.0f, spoilt);
    }
    return __syncthreads_and(spoilt == 0);
  }

  // Through the warp's own rows of a tile, so that whole rows are written together.
  TX_FN void deliver(AttentionOperand operand, const Sums& from, float upper, float lower) const {
    const int lane = threadIdx.x % kWarp, chunk = lane % kChunks;
    const bool of_values = operand == kResult || operand == kValueGradient;
    const int width = min(int(of_values ? heads->value_depth : heads->depth) - 8 * chunk, 8);
    auto& tile = memory.own[operand == kValueGradient];
#pragma unroll
    for (int n = 0; n < panels * kScores; n += 2) {
      const float *pair = from[n / kScores].at + n % kScores, factor = n / 2 % 2 ? lower : upper;
      store(tile.chunk(Sums64::row(n), n / 4) + lane % 4 * 4,
            pair_of<T>(pair[0] * factor, pair[1] * factor));
    }
    __syncwarp();
#pragma unroll 2
    for (int i = lane / kChunks; i < 16; i += kWarp / kChunks) {
      const int row = threadIdx.x / kWarp * 16 + i;
      if (width > 0 && own_first + row < count(kOwnsKeys))
        store_bundle(heads.row(operand, batch, own_head, own_first + row) + 16 * chunk,
                     load<Bundle<T, 8>>(tile.chunk(row, chunk)).items(), 2, packed ? 8 : width,
                     packed);
    }
  }

  TX_FN Pack<float, 2>* summary_of(int r) const {
    const int query = own_first + Sums64::row(2 * r);
    if (!heads->summary.data || query >= count(false)) return nullptr;
    return reinterpret_cast<Pack<float, 2>*>(heads.row(kSummary, batch, own_head, query));
  }

  TX_FN void work() {
    fetch(memory.own[0], kOwnsKeys ? kKey : kQuery, own_head, own_first);
    if constexpr (!kForward)
      fetch(memory.own[1], kOwnsKeys ? kValue : kResultGradient, own_head, own_first);
#pragma unroll
    for (int r = 0; r < 2 * (output == kQueryGradient); ++r)
      if (const auto* summary = summary_of(r)) {
        const char* delta = heads.row(kDelta, batch, own_head, own_first + Sums64::row(2 * r));
        rows[r] = {summary->field[0], summary->field[1], load<float>(delta)};
      }
    if (!pass<false>()) pass<true>();

    if constexpr (kForward) {
#pragma unroll
      for (int r = 0; r < 2; ++r) {
        const float total = across_lanes<Plus>(rows[r].share, 4);
        rows[r].share = total == 0 ? 0 : 1 / total;
        if (auto* summary = summary_of(r); summary && threadIdx.x % 4 == 0)
          *summary = {rows[r].row_max == never() ? 0 : rows[r].row_max, rows[r].share};
      }
      deliver(kResult, sums, rows[0].share, rows[1].share);
    } else {
      const float scale = heads->scale;
      deliver(AttentionOperand(output), sums, scale, scale);
      if constexpr (kOwnsKeys) deliver(kValueGradient, value_sums, 1, 1);
    }
  }

  static TX_FN void run(const Given& given) {
    const Heads heads{given.job};
    const u32 tiles = (u32(kOwnsKeys ? heads->keys : heads->queries) + kRows - 1) / kRows;
    const u32 own_heads = kOwnsKeys ? heads->key_heads : heads->query_heads;
    const u32 tile = blockIdx.x % tiles;
    // Under a causal mask, the blocks with the most work start first.
    TensorAttention{heads, ptx::dynamic_shared<Memory>(), int(blockIdx.x / tiles / own_heads),
                    int(blockIdx.x / tiles % own_heads),
                    int(kOwnsKeys ? tile : tiles - 1 - tile) * kRows}
        .work();
  }
};

TX_END
