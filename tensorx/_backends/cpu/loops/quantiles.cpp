// Quantiles by selection: short lines take a lane each, and others are partitioned or sampled.
#include "long_selection.h"
// After the vector overloads:
#include "../../scalar/sort_key.h"

TX_BEGIN

namespace {

template <class T> bool read_keys(KeyOf<T>* keys, const char* elements, i64 count) {
  using V = Vec<KeyOf<T>>;
  V greatest = {};
  const auto take = [&](i64 i, V bits) TX_LAMBDA {
    const V key = sort_key<T>(bits);
    store(keys + i, key), greatest = max(greatest, key);
  };
  i64 i = 0;
  for (; i + kLanes<V> <= count; i += kLanes<V>)
    take(i, load_as<V, RawBits<T>>(elements + i * sizeof(T)));
  if (i < count) take(i, load_as<V, RawBits<T>>(elements + i * sizeof(T), count - i));
  if constexpr (RealFloat<T>) return any(greatest == kNanKey<T>);
  else return false;
}

template <class T> void write_keys(char* elements, const KeyOf<T>* keys, i64 count) {
  using V = Vec<KeyOf<T>>;
  for (i64 i = 0; i < count; i += kLanes<V>) {
    V bits = bits_of_key<T>(load<V>(keys + i));
    if constexpr (RealFloat<T>)  // the key's own bits are those of a signalling NaN
      bits = select(bits == kNanKey<T>, (bits - 1) | (bits - 1) >> 1, bits);
    store(elements + i * sizeof(T), narrow<RawBits<T>>(bits));
  }
}

template <class T> constexpr KeyCodec<KeyOf<T>> codec_of() {
  KeyCodec<KeyOf<T>> codec = {read_keys<T>, write_keys<T>, kCode<T>, sizeof(T), 0};
  if constexpr (RealFloat<T>) codec.nan = kNanKey<T>;
  return codec;
}

// The distinct ranks that up to kMaxQuantiles positions lie between, in order.
struct Wanted {
  struct Quantile { int low, high; double share; };
  i64 ranks[kMaxRanks];
  int count = 0, positions;
  Quantile quantiles[kMaxQuantiles];

  int slot_of(i64 rank) {
    int slot = 0;
    while (slot < count && ranks[slot] < rank) ++slot;
    if (slot == count || ranks[slot] != rank) {
      for (int i = count++; i > slot; --i) ranks[i] = ranks[i - 1];
      ranks[slot] = rank;
    }
    return slot;
  }

  explicit Wanted(const QuantileParams& params, i64 first = 0)
      : positions(min<i64>(params.count - first, kMaxQuantiles)) {
    const Line given = line_of(params.positions, 0, 0, kCode<double>);
    i64 lows[kMaxQuantiles];
    for (int i = 0; i < positions; ++i) {
      double position = given.data ? load<double>(given.from(first + i).data) : params.position;
      position = max(position, 0.0);  // and not NaN
      lows[i] = min<i64>(min(position, 0x1p62), params.length - 1);
      quantiles[i].share = lows[i] < params.length - 1 ? position - lows[i] : 0;
      slot_of(lows[i]), slot_of(lows[i] + (quantiles[i].share > 0));
    }
    for (int i = 0; i < positions; ++i) {
      quantiles[i].low = slot_of(lows[i]);
      quantiles[i].high = quantiles[i].low + (quantiles[i].share > 0);
    }
  }
};

// Batcher's merge exchange, which sorts any length.
struct Network {
  static constexpr int kMaxLength = 128;
  struct { u8 low, high; } pairs[1471];
  int size = 0;

  explicit Network(int length) {
    const int top = length < 2 ? 0 : 1 << (31 - __builtin_clz(length - 1));
    for (int p = top; p; p /= 2)
      for (int q = top, r = 0, gap = p; gap; gap = q - p, q /= 2, r = p)
        for (int i = 0; i + gap < length; ++i)
          if ((i & p) == r) pairs[size++] = {u8(i), u8(i + gap)};
  }
};

// A task is a group of lines that are neighbours along the inner axis.
template <class Key> struct Selection {
  using V = Vec<Key>;
  static constexpr i64 lanes = kLanes<V>, kLong = 1 << 16, kStep = 4 * lanes;
  static constexpr i64 kMaxGroup = 512, kMaxLines = 64;  // of a task, by lanes and otherwise
  const QuantileParams& params;
  const KeyCodec<Key>& codec;

  bool is_long() const { return params.length >= kLong; }
  bool is_phased() const { return is_long() && params.outer * params.inner < kFewRows; }
  bool by_lanes() const {
    return params.length <= min<i64>(Network::kMaxLength, max<i64>(32, 8 * lanes)) &&
           params.inner >= max<i64>(4, params.length / 4);
  }
  bool gathers() const { return params.x.strides[2] != codec.itemsize; }

  i64 group() const {
    if (is_long()) return 1;
    const i64 fitting = ceil_divide(16384 / sizeof(Key), params.length);
    if (by_lanes()) return min(kMaxGroup, ceil_divide(fitting, kStep) * kStep);
    return min(params.inner, gathers() ? 64 / codec.itemsize : min(kMaxLines, 4 * fitting));
  }

  i64 buffer_bytes() const {
    const i64 keys = by_lanes() ? group() * params.length : params.length + kSelectionSlack;
    return whole_lines(keys * sizeof(Key));
  }

  // An odd number of cache lines, so that the gathered lines do not evict one another.
  i64 gathered_bytes() const { return whole_lines(params.length * codec.itemsize) | 64; }

  i64 long_bytes() const {
    return LongSelection<Key>::scratch_bytes(params.length, params.count, codec.itemsize);
  }

  FusedPlan plan() const {
    const i64 length = params.length, lines = params.outer * params.inner;
    i64 bytes = 2 * buffer_bytes();
    if (is_long()) bytes = long_bytes() + (2 * params.count + lanes) * (sizeof(i64) + sizeof(Key));
    else if (!by_lanes() && gathers()) bytes += group() * gathered_bytes();
    const double each = 0.06 * sizeof(Key) * length * (1 + min<i64>(params.count, 32) / 4.0);
    return {params.outer * ceil_divide(params.inner, group()), bytes,
            lines * (each + (by_lanes() ? 0 : 60)), is_phased()};
  }

  // `keys(slot)` gives each line's key of a wanted rank.
  template <class F> void finish(char* out, const Wanted& wanted, i64 lines, F keys) const {
    alignas(64) double ends[2][kMaxGroup];
    alignas(64) Key elements[kMaxGroup];
    const auto decode = [&](Line to, int slot) {
      codec.write((char*)elements, keys(slot), lines);
      convert_line(to, {(char*)elements, codec.itemsize, codec.dtype}, lines);
    };
    for (int i = 0; i < wanted.positions; ++i, out += params.out.strides[2]) {
      const auto [low, high, share] = wanted.quantiles[i];
      const Line results = {out, params.out.strides[1], int(params.out_dtype)};
      if (low == high) {
        decode(results, low);
        continue;
      }
      decode(line_of(ends[0]), low), decode(line_of(ends[1]), high);
      using D = Vec<double>;
      for (i64 j = 0; j < lines; j += kLanes<D>)
        store(ends[0] + j, blend(load<D>(ends[0] + j), load<D>(ends[1] + j), share));
      convert_line(results, line_of(ends[0]), lines);
    }
  }

  // Leaves the keys of rank r at `keys + r * group()`.
  void sort_in_lanes(Key* keys, char* room, Tile x, i64 lines, const Network& network) const {
    const i64 length = params.length, pitch = group(), size = codec.itemsize;
    Tile rows = {x.data, x.column, x.row};
    if (rows.column != size) {
      const Tile gathered = {size == sizeof(Key) ? (char*)keys : room, pitch * size, size};
      copy_tile(gathered, rows, length, lines, size), rows = gathered;
    }
    bool has_nan = false;
    for (i64 i = 0; i < length; ++i)
      has_nan |= codec.read(keys + i * pitch, rows.data + i * rows.row, lines);
    for (int pair = 0; pair < network.size; ++pair) {
      Key* const low = keys + network.pairs[pair].low * pitch;
      Key* const high = keys + network.pairs[pair].high * pitch;
      for (i64 j = 0; j < lines; j += kStep)
        TX_UNROLL for (i64 v = 0; v < kStep; v += lanes) {
          const V a = load<V>(low + j + v), b = load<V>(high + j + v);
          store(low + j + v, min(a, b)), store(high + j + v, max(a, b));
        }
    }
    for (i64 i = 0; has_nan && i < length - 1; ++i)
      for (i64 j = 0; j < lines; j += lanes) {
        const V last = load<V>(keys + (length - 1) * pitch + j);
        store(keys + i * pitch + j, select(last == codec.nan, last, load<V>(keys + i * pitch + j)));
      }
  }

  // A long line takes any number of positions. If they are over kMaxQuantiles, they must rise.
  void select_in_long_line(char* out, Line line, char* scratch) const {
    i64* const ranks = (i64*)(scratch + long_bytes());
    Key* const found = (Key*)(ranks + 2 * params.count);
    InterruptPoller poller;
    int count = 0;
    for (i64 first = 0; first < params.count; first += kMaxQuantiles, poller.after(1024)) {
      const Wanted wanted(params, first);
      for (int i = 0; i < wanted.count; ++i)
        if (!count || wanted.ranks[i] > ranks[count - 1]) ranks[count++] = wanted.ranks[i];
    }
    const LongSelection<Key> selection = {codec,        line,         params.length,
                                          params.count, !is_phased(), scratch};
    if (!selection.select(found, ranks, count))
      for (int i = 0; i < count; ++i) found[i] = codec.nan;
    int start = 0;
    for (i64 first = 0; first < params.count; first += kMaxQuantiles, poller.after(1024)) {
      const Wanted wanted(params, first);
      while (start < count - 1 && ranks[start] < wanted.ranks[0]) ++start;
      finish(out + first * params.out.strides[2], wanted, 1,
             [&](int slot) { return found + min(start + slot, count - 1); });
    }
  }

  void work(i64 begin, i64 end, char* scratch) const {
    const Wanted wanted(params);
    const Network network(by_lanes() ? params.length : 0);
    const i64 length = params.length, pitch = group(), across = ceil_divide(params.inner, pitch);
    const auto& strides = params.x.strides;
    Key *const keys = (Key*)scratch, *const spare = (Key*)(scratch + buffer_bytes());
    InterruptPoller poller;
    for (i64 task = begin; task < end; ++task) {
      const i64 outer = task / across, first = task % across * pitch;
      const i64 lines = min(pitch, params.inner - first);
      char* const out = line_of(params.out, outer, 1, params.out_dtype).from(first).data;
      Tile x = {params.x.data + outer * strides[0] + first * strides[1], strides[1], strides[2]};
      poller.after(lines * length);
      if (by_lanes()) {
        sort_in_lanes(keys, scratch + buffer_bytes(), x, lines, network);
        finish(out, wanted, lines, [&](int slot) { return keys + wanted.ranks[slot] * pitch; });
        continue;
      }
      if (is_long()) {
        select_in_long_line(out, {x.data, x.column, codec.dtype}, scratch);
        continue;
      }
      if (gathers()) {
        const Tile gathered = {scratch + 2 * buffer_bytes(), gathered_bytes(), codec.itemsize};
        copy_tile(gathered, x, lines, length, codec.itemsize), x = gathered;
      }
      alignas(64) Key table[kMaxRanks][kMaxLines];
      for (i64 line = 0; line < lines; ++line) {
        Key found[kMaxRanks];
        const bool has_nan = codec.read(keys, x.data + line * x.row, length);
        if (!has_nan) select_ranks(found, wanted.ranks, wanted.count, 0, keys, spare, length);
        for (int i = 0; i < wanted.count; ++i) table[i][line] = has_nan ? codec.nan : found[i];
      }
      finish(out, wanted, lines, [&](int slot) { return table[slot]; });
    }
  }
};

template <class T> struct Quantiles {
  static constexpr KeyCodec<KeyOf<T>> codec = codec_of<T>();

  static Selection<KeyOf<T>> selection(const void* given) {
    return {*static_cast<const QuantileParams*>(given), codec};
  }
  static FusedPlan plan(const void* given) { return selection(given).plan(); }
  static void work(const void* given, int64_t begin, int64_t end, char* scratch) {
    selection(given).work(begin, end, scratch);
  }
  static constexpr FusedKernel kernel = {"quantiles", kCode<T>, plan, work};
};

template <class... T> const FusedKernel* find_among(int dtype) {
  static constexpr FusedKernel kernels[] = {Quantiles<T>::kernel...};
  return find_kernel(kernels, "quantiles", dtype);
}

}  // namespace

const FusedKernel* find_quantiles(int dtype) {
  return find_among<Bool, i8, i16, i32, i64, u8, u16, u32, u64, Half, BFloat16, float, double>(
      dtype);
}

TX_END
