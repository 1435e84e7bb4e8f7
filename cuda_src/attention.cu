// Attention without the tensor cores, a square tile of scores at a time.
//
// A block owns some rows of one output, and for each square of scores adds a weighted sum of
// another operand's rows to them. The gradients each recompute the scores, and so need no atomics.
// blockIdx.y chooses `chunks` squares' worth of the output's features.
#include "walk.h"
// After the conversions:
#include "_backends/scalar/fused/attention.h"
#include "_backends/scalar/math/exp.h"

TX_BEGIN

template <bool, class T, int output, int chunks> struct Attention {
  using Given = Arguments<AttentionParams, false, 0>;
  using S = Computed<T>;
  static constexpr int kSide = Float64<S> ? 2 : 4, kEdge = 16 * kSide, kSlab = 16;
  static constexpr auto kOutput = AttentionOperand(output);
  static constexpr bool kOwnsKeys = kOutput == kKeyGradient || kOutput == kValueGradient;
  static constexpr bool kOfScores = kOutput == kQueryGradient || kOutput == kKeyGradient;
  static constexpr AttentionOperand kSummed =
      kOutput == kResult ? kValue : kOutput == kQueryGradient ? kKey
      : kOutput == kKeyGradient ? kQuery : kResultGradient;
  struct alignas(16) Panel { S at[kSlab][kEdge + kSide]; };
  using Square = S[kSide][kSide];

  struct Rows {  // of an operand, from some position on
    const char* data;
    i64 pitch;
    int count;

    TX_FN S at(int row, i64 feature, i64 depth) const {
      if (row >= count || feature >= depth) return 0;
      return cast<S>(load<T>(data + row * pitch + feature * sizeof(T)));
    }
  };

  // totals[i][j] += the sum over d of left[d][own i] * right[d][own j]
  template <bool skips_hidden = false>
  static TX_FN void multiply(Square& totals, const Panel& left, const Panel& right) {
    using Run = Bundle<S, kSide>;
#pragma unroll 2
    for (int d = 0; d < kSlab; ++d) {
      const auto a = reinterpret_cast<const Run&>(left.at[d][threadIdx.x / 16 * kSide]).items();
      const auto b = reinterpret_cast<const Run&>(right.at[d][threadIdx.x % 16 * kSide]).items();
#pragma unroll
      for (int n = 0; n < kSide * kSide; ++n)
        if (!skips_hidden || !is_hidden(a.at[n / kSide]))
          totals[n / kSide][n % kSide] =
              mul_add(a.at[n / kSide], b.at[n % kSide], totals[n / kSide][n % kSide]);
    }
  }

  static TX_FN void dot_rows(Square& totals, Rows own, Rows other, i64 depth, Panel* panels) {
    for (i64 done = 0; done < depth; done += kSlab) {
#pragma unroll 1
      for (int slot = threadIdx.x; slot < kSlab * kEdge; slot += kThreads) {
        const int row = slot / kSlab, feature = slot % kSlab;
        panels[0].at[feature][row] = own.at(row, done + feature, depth);
        panels[1].at[feature][row] = other.at(row, done + feature, depth);
      }
      __syncthreads();
      multiply(totals, panels[0], panels[1]);
      __syncthreads();
    }
  }

  static TX_FN void run(const Given& given) {
    __shared__ Panel panels[2], weights[kEdge / kSlab];
    const Heads heads{given.job};
    const i64 own_count = kOwnsKeys ? heads->keys : heads->queries;
    const u32 tiles = (own_count + kEdge - 1) / kEdge;
    const u32 own_heads = kOwnsKeys ? heads->key_heads : heads->query_heads;
    const i64 own_first = i64(blockIdx.x % tiles) * kEdge;
    const i64 first_feature = blockIdx.y * (chunks * kEdge);
    const int own_head = blockIdx.x / tiles % own_heads, batch = blockIdx.x / tiles / own_heads;
    const int group = heads.group(), key_head = kOwnsKeys ? own_head : own_head / group;
    const int x = threadIdx.x % 16 * kSide, y = threadIdx.x / 16 * kSide;
    const i64 depth = kOfScores ? heads->depth : heads->value_depth;
    const S scale = heads->scale, never = lowest<S>();

    i64 begin = 0, end = heads->queries;
    if constexpr (!kOwnsKeys) end = heads.causal_limit(min(own_first + kEdge, own_count) - 1);
    else if (heads->causal) begin = max<i64>(own_first + heads->queries - heads->keys, 0);
    Square results[chunks] = {};
    S maxima[kSide], totals[kSide] = {};
    for (S& row_max : maxima) row_max = never;

    for (int member = 0; member < (kOwnsKeys ? group : 1); ++member)
      for (i64 first = begin; first < end; first += kEdge) {
        const int head = kOwnsKeys ? own_head * group + member : own_head;
        const i64 first_query = kOwnsKeys ? first : own_first;
        const i64 first_key = kOwnsKeys ? own_first : first;
        const auto rows = [&](AttentionOperand operand) {
          const bool keys = operand == kKey || operand == kValue;
          const i64 from = keys ? first_key : first_query;
          return Rows{heads.row(operand, batch, keys ? key_head : head, from), heads.pitch(operand),
                      int(min<i64>(kEdge, (keys ? heads->keys : heads->queries) - from))};
        };
        const auto query_at = [&](int n) {
          return first_query + (kOwnsKeys ? x + n % kSide : y + n / kSide);
        };
        const auto key_at = [&](int n) {
          return first_key + (kOwnsKeys ? y + n / kSide : x + n % kSide);
        };

        // Bit n of these is for the thread's n-th score.
        u32 seen = 0, dropped = 0;
#pragma unroll 1
        for (int n = 0; n < kSide * kSide; ++n) {
          const i64 query = query_at(n), key = key_at(n);
          if (query >= heads->queries || key >= heads.causal_limit(query)) continue;
          seen |= 1 << n;
          if (!heads->threshold) continue;
          const u64 block = heads.first_block(batch, head, query) + key / 4;
          const auto words = Stream(heads->stream).block(block);
          const u32 word = key & 2 ? (key & 1 ? words.field[3] : words.field[2])
                                   : (key & 1 ? words.field[1] : words.field[0]);
          dropped |= u32(word < heads->threshold) << n;
        }
        const auto kept = [&](int n) {
          return dropped >> n & 1 ? S(0) : S(heads->kept_scale);
        };

        Square scores = {};
        dot_rows(scores, rows(kOwnsKeys ? kKey : kQuery), rows(kOwnsKeys ? kQuery : kKey),
                 heads->depth, panels);
#pragma unroll
        for (int n = 0; n < kSide * kSide; ++n) {
          S bias = seen >> n & 1 ? 0 : never;
          if (bias == 0 && heads->mask.data) {
            const char* mask =
                heads.row(kMask, batch, head, query_at(n)) + key_at(n) * heads->mask.strides[3];
            bias = heads->mask_is_bool ? (*mask ? 0 : never) : load<S>(mask);
          }
          S& score = scores[n / kSide][n % kSide];
          score = bias == never ? never : score * scale + bias;
        }

        const auto weight_at = [&](int n) -> S& {
          return weights[(x + n % kSide) / kSlab].at[(x + n % kSide) % kSlab][y + n / kSide];
        };
        if constexpr (kOutput == kResult) {
#pragma unroll
          for (int i = 0; i < kSide; ++i) {
            S row_max = maxima[i], total = 0;
            for (int j = 0; j < kSide; ++j) row_max = max(scores[i][j], row_max);
            row_max = across_lanes<GreatestNumber>(row_max, 16);
            const S level = row_max == never ? 0 : row_max, shrink = exp(maxima[i] - level);
#pragma unroll
            for (int j = 0; j < kSide; ++j) {
              const S weight = exp(scores[i][j] - level);
              total += weight;
              weight_at(i * kSide + j) =
                  marked(scores[i][j] == never, weight * kept(i * kSide + j));
              for (Square& result : results) result[i][j] *= shrink;
            }
            maxima[i] = row_max, totals[i] = totals[i] * shrink + total;
          }
        } else {
          // The weights wait in shared memory, which leaves the registers to their gradients.
#pragma unroll
          for (int n = 0; n < kSide * kSide; ++n) {
            S& score = scores[n / kSide][n % kSide];
            S weight = 0;
            if (seen >> n & 1) {
              const S* summary =
                  reinterpret_cast<S*>(heads.row(kSummary, batch, head, query_at(n)));
              weight = exp(score - summary[0]) * summary[1];
              if (score == never || summary[1] == 0) seen &= ~(1u << n);
            }
            weight_at(n) = marked(!(seen >> n & 1), kOfScores ? weight : weight * kept(n));
            score = 0;
          }
          if constexpr (kOfScores) {
            dot_rows(scores, rows(kOwnsKeys ? kValue : kResultGradient),
                     rows(kOwnsKeys ? kResultGradient : kValue), heads->value_depth, panels);
#pragma unroll
            for (int n = 0; n < kSide * kSide; ++n)
              if (seen >> n & 1) {
                const S delta = load<S>(heads.row(kDelta, batch, head, query_at(n)));
                const S grad = scores[n / kSide][n % kSide] * kept(n) - delta;
                weight_at(n) = marked(false, weight_at(n) * grad);
              }
          }
        }

        const Rows summed = rows(kSummed);
#pragma unroll 1
        for (int slab = 0; slab * kSlab < summed.count; ++slab) {
          bool finite = true;
#pragma unroll 1
          for (int slot = threadIdx.x; slot < chunks * kSlab * kEdge; slot += kThreads) {
            const int row = slot / (chunks * kEdge), feature = slot % (chunks * kEdge);
            const S value = summed.at(slab * kSlab + row, first_feature + feature, depth);
            panels[feature / kEdge].at[row][feature % kEdge] = value;
            finite &= isfinite(value);
          }
          const bool plain = __syncthreads_and(finite);
#pragma unroll
          for (int chunk = 0; chunk < chunks; ++chunk)
            if (plain) multiply(results[chunk], weights[slab], panels[chunk]);
            else multiply<true>(results[chunk], weights[slab], panels[chunk]);
          __syncthreads();
        }
      }

#pragma unroll
    for (int i = 0; i < kSide; ++i) {
      S factor = kOfScores ? scale : 1;
      if constexpr (kOutput == kResult) {
        const S total = across_lanes<Plus>(totals[i], 16);
        factor = total == 0 ? 0 : 1 / total;
      }
      const i64 position = own_first + y + i;
      if (position >= own_count) continue;
      if (kOutput == kResult && heads->summary.data && x == 0 && blockIdx.y == 0) {
        S* summary = reinterpret_cast<S*>(heads.row(kSummary, batch, own_head, position));
        summary[0] = maxima[i] == never ? 0 : maxima[i], summary[1] = factor;
      }
      T* out = reinterpret_cast<T*>(heads.row(kOutput, batch, own_head, position));
#pragma unroll
      for (int n = 0; n < chunks * kSide; ++n) {
        const i64 feature = first_feature + n / kSide * kEdge + x + n % kSide;
        if (feature < depth) out[feature] = cast<T>(results[n / kSide][i][n % kSide] * factor);
      }
    }
  }
};

TX_END
