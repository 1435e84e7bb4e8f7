// Attention, a block of scores at a time, on the tiles of matrix products.
//
// Scores are held transposed, with a query in each lane. So the softmax never reduces across
// lanes, and keys and values are read where they lie. The queries of all the heads that share a
// key head lie side by side.
#include "poll.h"
#include "elements.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/fused/attention.h"
#include "../../scalar/math/exp.h"

TX_BEGIN

namespace {

constexpr i64 kBand = 64, kKeyBlock = 96;  // queries and keys at a time

template <class T> struct Attention {
  using S = Choose<HalfWidth<T>, float, T>;
  using V = Vec<S>;
  static constexpr i64 lanes = kLanes<V>, size = sizeof(S);
  struct alignas(64) Line { S at[kBand]; };  // a value for each query of a band

  const Heads heads;
  const ProductKernel* products = find_product("sum_product", kCode<S>);
  i64 batch, key_head;
  i64 count, width;  // of the band's queries; and that in whole vectors
  i64 head_of[kBand], query_of[kBand];
  char *free, *finite_rows;
  InterruptPoller poller;

  Attention(const AttentionParams& params, char* scratch) : heads{params}, free(scratch) {
    finite_rows = reserve<char>(kKeyBlock * pitch_for(max(heads->depth, heads->value_depth)));
  }

  static i64 band_count(Heads heads) { return ceil_divide(heads->queries * heads.group(), kBand); }
  static i64 pitch_for(i64 depth) { return ceil_divide(depth * size, 64) * 64; }

  template <class X> X* reserve(i64 bytes) {
    X* const start = reinterpret_cast<X*>(free);
    free += ceil_divide(bytes, 64) * 64;
    return start;
  }
  Line* lines(i64 number) { return reserve<Line>(number * sizeof(Line)); }
  static Tile tile(Line* lines) { return {reinterpret_cast<char*>(lines), sizeof(Line), size}; }
  static Tile flipped(Tile tile) { return {tile.data, tile.column, tile.row}; }
  static TX_FN V& lanes_at(Line& line, i64 i) { return *reinterpret_cast<V*>(line.at + i); }

  void select_band(i64 pair, i64 band) {
    const i64 group = heads.group(), first = band * kBand;
    batch = pair / heads->key_heads, key_head = pair % heads->key_heads;
    count = min(kBand, heads->queries * group - first), width = ceil_divide(count, lanes) * lanes;
    for (i64 i = 0, query = first / group, member = first % group; i < count; ++i) {
      head_of[i] = key_head * group + member, query_of[i] = query;
      if (++member == group) member = 0, ++query;
    }
  }

  TX_FN char* of_query(AttentionOperand operand, i64 i) const {
    return heads.row(operand, batch, head_of[i], query_of[i]);
  }

  void multiply(Tile c, Tile a, Tile b, i64 m, i64 n, i64 k, bool accumulate) const {
    const ProductJob job = {a, b, c, m, n, k, products->panel_width * size, 1, 0, 0, 0, accumulate};
    products->multiply(&job);
  }

  template <class To, class From> static TX_FN void convert_row(char* to, const char* from, i64 n,
                                                                S scale) {
    for (i64 i = 0; i < n; i += lanes) {
      const i64 part = min(lanes, n - i);
      const V x = read_elements<From, false>(from + i * sizeof(From), part);
      write_elements<To, false>(to + i * sizeof(To), x * scale, part);
    }
  }

  // Reads the band's rows of an operand, both as they are and transposed.
  Tile read_band(AttentionOperand operand, i64 depth, S scale, char* rows, Line* columns) const {
    const Tile dense = {rows, pitch_for(depth), size};
    for (i64 i = 0; i < count; ++i)
      convert_row<S, T>(rows + i * dense.row, of_query(operand, i), depth, scale);
    memset(rows + count * dense.row, 0, (width - count) * dense.row);
    copy_tile(tile(columns), flipped(dense), depth, width, size);
    return dense;
  }

  void write_band(AttentionOperand operand, i64 depth, const S* scales, Line* columns,
                  char* rows) const {
    const Tile dense = {rows, pitch_for(depth), size};
    copy_tile(dense, flipped(tile(columns)), count, depth, size);
    for (i64 i = 0; i < count; ++i)
      convert_row<T, S>(of_query(operand, i), rows + i * dense.row, depth, scales[i]);
  }

  Tile key_rows(AttentionOperand operand, i64 first, i64 keys, i64 depth, char* spare) const {
    const Tile given = {heads.row(operand, batch, key_head, first), heads.pitch(operand), size};
    if constexpr (!HalfWidth<T>) return given;
    for (i64 j = 0; j < keys; ++j)
      convert_row<S, T>(spare + j * pitch_for(depth), given.data + j * given.row, depth, 1);
    return {spare, pitch_for(depth), size};
  }

  void find_scores(Line* scores, Tile key, Line* queries, i64 first, i64 keys) const {
    const S never = lowest<S>();
    multiply(tile(scores), key, tile(queries), keys, width, heads->depth, false);
    const i64 step = heads->mask.strides[3];
    for (i64 i = 0; heads->mask.data && i < count; ++i) {
      const char* mask = of_query(kMask, i) + first * step;
      for (i64 j = 0; j < keys; ++j, mask += step) {
        const S bias = heads->mask_is_bool ? (*mask ? 0 : never) : load<S>(mask);
        scores[j].at[i] = bias == never ? never : scores[j].at[i] + bias;
      }
    }
    if (first + keys <= heads.causal_limit(query_of[0])) return;
    Line seen = {};
    for (i64 i = 0; i < count; ++i)
      seen.at[i] = min(heads.causal_limit(query_of[i]) - first, kKeyBlock);
    for (i64 j = max<i64>(seen.at[0], 0); j < keys; ++j)
      for (i64 i = 0; i < width; i += lanes) {
        V& score = lanes_at(scores[j], i);
        score = select(lanes_at(seen, i) > S(j), score, splat<V>(never));
      }
  }

  bool hides(i64 first, i64 keys) const {
    return heads->mask.data || first + keys > heads.causal_limit(query_of[0]);
  }

  static bool all_finite(Tile rows, i64 n, i64 depth) {
    V zeros = {};
    for (i64 j = 0; j < n; ++j) {
      const char* row = rows.data + j * rows.row;
      V own = {};
      i64 d = 0;
      for (; d + lanes <= depth; d += lanes) own = mul_add(load<V>(row + d * size), V{}, own);
      if (d < depth) own = mul_add(read_elements<S, false>(row + d * size, depth - d), V{}, own);
      zeros += own;
    }
    return !any(isnan(zeros));
  }

  static S& element(Tile tile, i64 row, i64 column) {
    return *reinterpret_cast<S*>(tile.data + row * tile.row + column * tile.column);
  }

  // For sums[i] += weights[i][j] * rows[j], with i < m and j < n, where a row is not finite.
  // `add_product` is given the finite elements, and the others are added where they are seen.
  template <class F>
  void add_seen(Tile sums, Tile weights, Tile rows, i64 m, i64 n, i64 depth, F add_product) const {
    const Tile finite = {finite_rows, pitch_for(depth), size};
    bool whole[kKeyBlock];
    for (i64 j = 0; j < n; ++j) {
      whole[j] = true;
      for (i64 d = 0; d < depth; d += lanes) {
        const V x = read_elements<S, false>(rows.data + j * rows.row + d * size,
                                            min(lanes, depth - d));
        store(finite.data + j * finite.row + d * size, select(isfinite(x), x, V{}));
        whole[j] &= all(isfinite(x));
      }
    }
    add_product(finite);
    for (i64 j = 0; j < n; ++j)
      for (i64 i = 0; !whole[j] && i < m; ++i) {
        const S weight = element(weights, i, j);
        for (i64 d = 0; !is_hidden(weight) && d < depth; ++d) {
          const S x = load<S>(rows.data + j * rows.row + d * size);
          if (!isfinite(x)) element(sums, i, d) += weight * x;
        }
      }
  }

  // Adds each query's weighted sum of the keys' rows to its lane of `sums`.
  void sum_over_keys(Line* sums, Line* weights, Tile rows, i64 first, i64 keys, i64 depth,
                     bool plain) const {
    const auto add_product = [&](Tile of) {
      multiply(tile(sums), flipped(of), tile(weights), depth, width, keys, first);
    };
    if (plain) return add_product(rows);
    add_seen(flipped(tile(sums)), flipped(tile(weights)), rows, count, keys, depth, add_product);
  }

  // Adds each key's weighted sum of the queries' rows to its row of `sums`.
  void sum_over_queries(Tile sums, Line* weights, Tile rows, i64 keys, i64 depth,
                        bool plain) const {
    const auto add_product = [&](Tile of) {
      multiply(sums, tile(weights), of, keys, depth, count, true);
    };
    if (plain) return add_product(rows);
    add_seen(sums, tile(weights), rows, keys, count, depth, add_product);
  }

  // What dropout multiplies each weight by.
  void find_kept(Line* kept, i64 first, i64 keys) const {
    using U = Vec<u32>;
    const Stream stream(heads->stream);
    const V scale = splat<V>(heads->kept_scale);
    const auto threshold = Lane<UBits<V>>(heads->threshold);
    for (i64 i = 0; i < width; i += kLanes<U>) {
      U low = {}, high = {};
      for (i64 lane = 0; lane < min<i64>(kLanes<U>, count - i); ++lane) {
        const u64 row = heads.first_block(batch, head_of[i + lane], query_of[i + lane]);
        const u64 block = stream.start + row + first / 4;
        low[lane] = block, high[lane] = block >> 32;
      }
      for (i64 j = 0; j < keys; j += 4, low += 1, high -= bit_cast<U>(low == 0)) {
        const Pack<U, 4> words = stream.block(low, high);
        TX_UNROLL for (int n = 0; n < 4 * kLanes<U>; n += lanes) {
          const auto word = load_as<UBits<V>, u32>(reinterpret_cast<const char*>(&words) + 4 * n);
          lanes_at(kept[j + n / kLanes<U>], i + n % kLanes<U>) =
              select(word < threshold, V{}, scale);
        }
      }
    }
  }

  static TX_FN V finite_or_zero(V row_max) { return select(row_max == lowest<V>(), V{}, row_max); }

  void forward(i64 begin, i64 end) {
    const i64 depth = heads->depth, out_depth = heads->value_depth, bands = band_count(heads);
    const i64 pitch = pitch_for(max(depth, out_depth));
    Line *queries = lines(depth), *results = lines(out_depth), *scores = lines(kKeyBlock);
    Line* kept = lines(kKeyBlock);
    char* spare = reserve<char>(kKeyBlock * pitch);
    bool careful = false;  // once a result is not finite, which a hidden value may have caused
    for (i64 task = begin; task < end; ++task) {
      // Long and short bands alternate, so that any run of causal tasks costs about the same.
      const i64 turn = task % bands;
      select_band(task / bands, turn % 2 ? turn / 2 : bands - 1 - turn / 2);
      read_band(kQuery, depth, heads->scale, spare, queries);
      memset(results, 0, out_depth * sizeof(Line));
      Line maxima, totals = {};
      for (S& row_max : maxima.at) row_max = lowest<S>();
      const i64 causal_limit = heads.causal_limit(query_of[count - 1]);
      for (i64 first = 0; first < causal_limit; first += kKeyBlock) {
        const i64 keys = min(kKeyBlock, causal_limit - first);
        find_scores(scores, key_rows(kKey, first, keys, depth, spare), queries, first, keys);
        const Tile values = key_rows(kValue, first, keys, out_depth, spare);
        const bool plain = !careful || all_finite(values, keys, out_depth);
        for (i64 i = 0; i < width; i += lanes) {
          V row_max = lanes_at(maxima, i), other = row_max, total = {};
          const V before = row_max;
          for (i64 j = 0; j < keys; j += 2) {
            row_max = max(lanes_at(scores[j], i), row_max);
            other = max(lanes_at(scores[min(j + 1, keys - 1)], i), other);
          }
          const V level = finite_or_zero(lanes_at(maxima, i) = max(row_max, other));
          for (i64 j = 0; plain && j < keys; ++j)
            total += lanes_at(scores[j], i) = exp(lanes_at(scores[j], i) - level);
          for (i64 j = 0; !plain && j < keys; ++j) {
            V& score = lanes_at(scores[j], i);
            total += score = marked(score == lowest<V>(), exp(score - level));
          }
          const V shrink = exp(before - level);
          lanes_at(totals, i) = mul_add(lanes_at(totals, i), shrink, total);
          if (first && any(shrink != 1))
            for (i64 d = 0; d < out_depth; ++d) lanes_at(results[d], i) *= shrink;
        }
        if (heads->threshold) {
          find_kept(kept, first, keys);
          for (i64 j = 0; j < keys; ++j)
            for (i64 i = 0; i < width; i += lanes) lanes_at(scores[j], i) *= lanes_at(kept[j], i);
        }
        sum_over_keys(results, scores, values, first, keys, out_depth, plain);
        poller.after(keys * pitch);
      }
      if (!careful && hides(0, causal_limit) && !all_finite(tile(results), out_depth, width)) {
        careful = true, --task;  // so this band is done again
        continue;
      }
      for (i64 i = 0; i < width; i += lanes) {
        const V total = lanes_at(totals, i);
        lanes_at(totals, i) = select(total == 0, V{}, 1 / total);
        lanes_at(maxima, i) = finite_or_zero(lanes_at(maxima, i));
      }
      write_band(kResult, out_depth, totals.at, results, spare);
      for (i64 i = 0; heads->summary.data && i < count; ++i)
        store(of_query(kSummary, i), Pack<S, 2>{maxima.at[i], totals.at[i]});
    }
  }

  // A task has a key head's gradients to itself, for one part of the queries.
  void backward(i64 begin, i64 end) {
    const i64 depth = heads->depth, out_depth = heads->value_depth, parts = heads->parts;
    const i64 pitch = pitch_for(max(depth, out_depth));
    Line *queries = lines(depth), *given = lines(out_depth), *grad_queries = lines(depth);
    Line *weights = lines(kKeyBlock), *grad_scores = lines(kKeyBlock), *kept = lines(kKeyBlock);
    char *query_rows = reserve<char>(kBand * pitch), *given_rows = reserve<char>(kBand * pitch);
    char *key_spare = reserve<char>(kKeyBlock * pitch), *spare = reserve<char>(kKeyBlock * pitch);
    Line scales;
    for (S& scale : scales.at) scale = heads->scale;
    for (i64 task = begin; task < end; ++task)
      for (i64 band = task % parts; band < band_count(heads); band += parts) {
        select_band(task / parts, band);
        const Tile query = read_band(kQuery, depth, scales.at[0], query_rows, queries);
        const Tile gradient = read_band(kResultGradient, out_depth, 1, given_rows, given);
        const bool masked = heads->mask.data || heads->causal;
        const bool plain_query = !masked || all_finite(query, count, depth);
        const bool plain_gradient = !masked || all_finite(gradient, count, out_depth);
        memset(grad_queries, 0, depth * sizeof(Line));
        Line maxima = {}, shares = {}, deltas = {};
        bool any_idle = false;
        for (i64 i = 0; i < count; ++i) {
          const auto summary = load<Pack<S, 2>>(of_query(kSummary, i));
          maxima.at[i] = summary.field[0], shares.at[i] = summary.field[1];
          deltas.at[i] = load<S>(of_query(kDelta, i));
          any_idle |= shares.at[i] == 0;
        }
        const i64 causal_limit = heads.causal_limit(query_of[count - 1]);
        for (i64 first = 0; first < causal_limit; first += kKeyBlock) {
          const i64 keys = min(kKeyBlock, causal_limit - first);
          const Tile key = key_rows(kKey, first, keys, depth, key_spare);
          const Tile value = key_rows(kValue, first, keys, out_depth, spare);
          find_scores(weights, key, queries, first, keys);
          multiply(tile(grad_scores), value, tile(given), keys, width, out_depth, false);
          const bool drops = heads->threshold;
          if (drops) find_kept(kept, first, keys);
          const auto weigh = [&](auto mark) TX_LAMBDA {
            for (i64 i = 0; i < width; i += lanes) {
              const V row_max = lanes_at(maxima, i), share = lanes_at(shares, i);
              const V delta = lanes_at(deltas, i);
              for (i64 j = 0; j < keys; ++j) {
                const V score = lanes_at(weights[j], i), weight = exp(score - row_max) * share;
                const V factor = drops ? lanes_at(kept[j], i) : splat<V>(1);
                const Mask<V> hidden = (score == lowest<V>()) | (share == V{});
                lanes_at(grad_scores[j], i) =
                    mark(hidden, weight * mul_add(lanes_at(grad_scores[j], i), factor, -delta));
                lanes_at(weights[j], i) = mark(hidden, weight * factor);
              }
            }
          };
          const bool all_seen = !any_idle && !hides(first, keys);
          if (all_seen) weigh([](Mask<V>, V x) TX_LAMBDA { return x; });
          else weigh([](Mask<V> hidden, V x) TX_LAMBDA { return marked(hidden, x); });
          const auto totals = [&](AttentionOperand operand) {
            const i64 slot = task % parts * heads->batch + batch;
            return Tile{heads.row(operand, slot, key_head, first), heads.pitch(operand), size};
          };
          sum_over_queries(totals(kValueGradient), weights, gradient, keys, out_depth,
                           all_seen || plain_gradient);
          sum_over_queries(totals(kKeyGradient), grad_scores, query, keys, depth,
                           all_seen || plain_query);
          sum_over_keys(grad_queries, grad_scores, key, first, keys, depth,
                        all_seen || all_finite(key, keys, depth));
          poller.after(keys * pitch);
        }
        write_band(kQueryGradient, depth, scales.at, grad_queries, spare);
      }
  }

  template <bool forwards> static FusedPlan plan(const void* params) {
    const Heads heads{*static_cast<const AttentionParams*>(params)};
    const i64 pairs = heads->batch * heads->key_heads;
    const i64 depth = max(heads->depth, heads->value_depth);
    const double scores = double(pairs) * (heads->queries * heads.group() + 16) * heads->keys;
    return {pairs * (forwards ? band_count(heads) : heads->parts),
            3 * (depth + kKeyBlock) * i64(sizeof(Line)) +
                (2 * kBand + 3 * kKeyBlock) * pitch_for(depth),
            scores * (depth + 16) * size * (forwards ? 0.008 : 0.02)};
  }

  template <bool forwards>
  static void work(const void* params, int64_t begin, int64_t end, char* scratch) {
    Attention attention(*static_cast<const AttentionParams*>(params), scratch);
    forwards ? attention.forward(begin, end) : attention.backward(begin, end);
  }

  template <bool forwards> static constexpr FusedKernel kernel = {
      forwards ? "attention" : "attention_backward", kCode<T>, plan<forwards>, work<forwards>};
};

template <class... T> const FusedKernel* find_among(const char* name, int dtype) {
  static constexpr FusedKernel kernels[] = {Attention<T>::template kernel<true>...,
                                            Attention<T>::template kernel<false>...};
  return find_kernel(kernels, name, dtype);
}

}  // namespace

const FusedKernel* find_attention(const char* name, int dtype) {
  return find_among<Half, BFloat16, float, double>(name, dtype);
}

TX_END
