// Direct convolution of vectors. A tile of results stays in registers while a chunk of the reversed
// filter passes, and the chunks' sums are added in double precision.
#include "statistics.h"

TX_BEGIN

namespace {

// The functions on a chunk give sums[i] = the sum over k of taps[k] * window[i + k].
template <class T> struct Convolution {
  using V = Vec<T>;
  using Total = Choose<Floating<T>, double, T>;
  static constexpr i64 lanes = kLanes<V>, kLine = 64 / sizeof(T);
  static constexpr int kTall = kVectorBytes == 64 ? 12 : 8, kShort = 4;  // lines of a tile
  static constexpr i64 kBlock = 96 * kLine, kChunk = 256, kDotChunk = 128 * kLine;

  struct alignas(64) Buffers {
    T window[kBlock + kDotChunk + kShort * kLine], taps[kDotChunk], sums[kBlock + kShort * kLine];
    Total totals[kBlock];
  };

  // Taps that lie a line apart meet the same vectors of the window, so `count` share each load.
  template <int rows, int count>
  static TX_FN void add_taps(V (&sums)[rows], const T* window, const T* taps) {
    V factors[count];
    TX_UNROLL for (int k = 0; k < count; ++k) factors[k] = splat<V>(taps[k * kLine]);
    TX_UNROLL for (int line = 0; line < rows + count - 1; ++line) {
      V x = load<V>(window + line * kLine);
      if constexpr (count > 1) x = opaque(x);  // or each use would load it again
      TX_UNROLL for (int k = 0; k < count; ++k)
        if (line >= k && line - k < rows) sums[line - k] = mul_add(x, factors[k], sums[line - k]);
    }
  }

  template <int rows> static void sum_tile(T* out, const T* window, const T* taps, i64 depth) {
    for (i64 lane = 0; lane < kLine; lane += lanes) {
      V sums[rows] = {};
      for (i64 first = 0; first < min(kLine, depth); ++first) {
        i64 k = first;
        for (; k + 3 * kLine < depth; k += 4 * kLine)
          add_taps<rows, 4>(sums, window + lane + k, taps + k);
        if (k + kLine < depth) add_taps<rows, 2>(sums, window + lane + k, taps + k), k += 2 * kLine;
        if (k < depth) add_taps<rows, 1>(sums, window + lane + k, taps + k);
      }
      TX_UNROLL for (int row = 0; row < rows; ++row) store(out + row * kLine + lane, sums[row]);
    }
  }

  static T dot(const T* a, const T* b, i64 size) {
    constexpr int kWide = 2 * kLine;
    T sum = 0;
    i64 k = 0;
    if (size >= kWide) {
      V sums[kWide / lanes] = {};
      for (; k + kWide <= size; k += kWide)
        TX_UNROLL for (int v = 0; v < kWide / lanes; ++v)
          sums[v] = mul_add(load<V>(a + k + v * lanes), load<V>(b + k + v * lanes), sums[v]);
      T parts[kWide];
      memcpy(parts, sums, sizeof parts);
      TX_UNROLL for (int half = kWide / 2; half; half /= 2)
        TX_UNROLL for (int i = 0; i < half; ++i) parts[i] += parts[i + half];
      sum = parts[0];
    }
    for (; k < size; ++k) sum = mul_add(a[k], b[k], sum);
    return sum;
  }

  static bool are_finite(const T* taps, i64 depth) {
    int wrong = 0;
    if constexpr (Floating<T>)
      for (i64 k = 0; k < depth; ++k) wrong |= !isfinite(taps[k]);
    return !wrong;
  }

  // The window begins at element `origin` of the signal, and may reach beyond either end.
  static void sum_chunk(T* sums, i64 count, Line signal, i64 length, i64 origin, const T* taps,
                        i64 depth, bool by_dots, T* room) {
    const i64 rounded = by_dots ? count : ceil_divide(count, kShort * kLine) * kShort * kLine;
    const i64 size = rounded + depth - 1, low = max<i64>(0, -origin);
    const i64 high = min(size, length - origin);
    const T* window = room;
    if (low == 0 && high == size) {
      window = staged(room, signal.from(origin), size);
    } else {
      memset(room, 0, low * sizeof(T)), memset(room + high, 0, (size - high) * sizeof(T));
      convert_line(line_of(room + low), signal.from(origin + low), high - low);
      by_dots |= !are_finite(taps, depth);  // or the zeros of the padding would make NaNs
    }
    i64 i = 0;
    for (; by_dots && i < count; ++i) {
      const i64 first = max<i64>(0, low - i);
      sums[i] = dot(window + i + first, taps + first, min(depth, high - i) - first);
    }
    for (; !by_dots && i + kTall * kLine <= rounded; i += kTall * kLine) {
      for (int line = 0; line < kTall; ++line)
        __builtin_prefetch(signal.from(origin + i + (2 * kTall + line) * kLine + depth).data);
      sum_tile<kTall>(sums + i, window + i, taps, depth);
    }
    for (; i < count; i += kShort * kLine) sum_tile<kShort>(sums + i, window + i, taps, depth);
  }

  const ConvolveParams& params;

  int components() const { return params.dtype >= kCode<Complex<float>> ? 2 : 1; }
  bool by_dots() const { return params.count <= kLine && params.taps >= 4 * kLine; }
  i64 blocks() const { return ceil_divide(params.count, kBlock); }

  // Few results of a long filter are shared among threads by its parts.
  i64 parts() const {
    if (params.rows * blocks() >= kFewRows) return 1;
    return max<i64>(1, min<i64>(32, params.taps / max<i64>(4 * kDotChunk, 4 * params.count)));
  }

  double nanoseconds() const {
    const double each = (Floating<T> ? 0.002 : 0.004) * sizeof(T) * components() * components();
    return 60 + each * max(params.count, 4 * kLine) * (params.taps + 16);
  }

  // The real or the imaginary parts of an operand.
  Line component(const FusedOperand& operand, i64 row, int index) const {
    const Line line = line_of(operand, row, params.axis, params.dtype);
    return components() == 1 ? line : Line{line.data + index * sizeof(T), line.step, kCode<T>};
  }

  // Sums taps `begin` to `end` for one component of `count` results, from result `first`.
  void sum_taps(Total* totals, i64 row, int index, i64 first, i64 count, i64 begin, i64 end,
                Buffers& buffers) const {
    const i64 length = params.length, at = params.start + first;
    const i64 chunk = by_dots() ? kDotChunk : kChunk;
    memset(totals, 0, count * sizeof(Total));
    begin = max(begin, at - length + 1), end = min(end, at + count);
    for (InterruptPoller poller; begin < end; begin += chunk, poller.after(count * chunk / 8)) {
      const i64 depth = min(chunk, end - begin), last = begin + depth - 1;
      const i64 low = max<i64>(0, begin - at), high = min(count, last + length - at);
      for (int of_filter = 0; of_filter < components(); ++of_filter) {
        sum_chunk(buffers.sums, high - low, component(params.signal, row, index ^ of_filter),
                  length, at + low - last, reversed(row, of_filter, last, depth, buffers), depth,
                  by_dots(), buffers.window);
        const T* const __restrict sums = buffers.sums;
        if (of_filter > index) for (i64 i = low; i < high; ++i) totals[i] -= sums[i - low];
        else for (i64 i = low; i < high; ++i) totals[i] += sums[i - low];
      }
    }
  }

  const T* reversed(i64 row, int index, i64 last, i64 depth, Buffers& buffers) const {
    const Line filter = component(params.filter, row, index).from(last);
    return staged(buffers.taps, {filter.data, -filter.step, filter.dtype}, depth);
  }

  void write_block(i64 row, i64 first, Buffers& buffers) const {
    const i64 count = min(kBlock, params.count - first), depth = params.taps;
    if (components() == 1 && depth <= kChunk) {  // one chunk, which needs no totals
      const Line out = component(params.out, row, 0).from(first);
      const bool is_direct = count == kBlock && out.holds<T>();
      sum_chunk(is_direct ? (T*)out.data : buffers.sums, count, component(params.signal, row, 0),
                params.length, params.start + first - depth + 1,
                reversed(row, 0, depth - 1, depth, buffers), depth, by_dots(), buffers.window);
      if (!is_direct) convert_line(out, line_of(buffers.sums), count);
      return;
    }
    for (int index = 0; index < components(); ++index) {
      sum_taps(buffers.totals, row, index, first, count, 0, depth, buffers);
      convert_line(component(params.out, row, index).from(first), line_of(buffers.totals), count);
    }
  }

  void write_by_parts(i64 row, int index, Total* partials) const {
    const i64 count = params.count, share = ceil_divide(params.taps, parts());
    const auto sum_parts = [&](i64 part, i64 end, char* scratch) {
      for (; part < end; ++part)
        for (i64 first = 0; first < count; first += kBlock)
          sum_taps(partials + part * count + first, row, index, first, min(kBlock, count - first),
                   part * share, min(params.taps, (part + 1) * share), *(Buffers*)scratch);
    };
    Phases{sizeof(Buffers)}.run(parts(), nanoseconds() / components(), sum_parts);
    for (i64 part = 1, end = parts(); part < end; ++part)
      for (i64 i = 0; i < count; ++i) partials[i] += partials[part * count + i];
    convert_line(component(params.out, row, index), line_of(partials), count);
  }

  static FusedPlan plan(const void* given) {
    const Convolution self = {*static_cast<const ConvolveParams*>(given)};
    const i64 rows = self.params.rows, parts = self.parts();
    if (parts == 1) return {rows * self.blocks(), sizeof(Buffers), rows * self.nanoseconds()};
    return {rows, i64(parts * self.params.count * sizeof(Total)), rows * self.nanoseconds(), true};
  }

  static void work(const void* given, int64_t task, int64_t end, char* scratch) {
    const Convolution self = {*static_cast<const ConvolveParams*>(given)};
    const i64 blocks = self.blocks(), parts = self.parts();
    for (InterruptPoller poller; task < end; ++task, poller.after(kBlock * self.params.taps / 8)) {
      if (parts == 1) self.write_block(task / blocks, task % blocks * kBlock, *(Buffers*)scratch);
      for (int index = 0; parts > 1 && index < self.components(); ++index)
        self.write_by_parts(task, index, (Total*)scratch);
    }
  }

  static constexpr FusedKernel kernel = {"convolve", kCode<T>, plan, work};
};

}  // namespace

const FusedKernel* find_convolve(int dtype) {
  static constexpr FusedKernel kernels[] = {Convolution<float>::kernel, Convolution<double>::kernel,
                                            Convolution<i32>::kernel, Convolution<i64>::kernel};
  return find_kernel(kernels, "convolve", dtype);
}

TX_END
