// Pooling and depthwise convolution of contiguous images, and their gradients.
//
// A thread takes a few rows of one column of windows, and loads once what those share. The window's
// shape is known while compiling, so that all of this unrolls. Counts of threads fit 31 bits.
#include "walk.h"
// After the conversions:
#include "_backends/scalar/fused/params.h"
#include "_backends/scalar/lookup.h"
#include "_backends/scalar/monoids.h"

TX_BEGIN

template <int taps_, int step_, int gap_> struct Side {
  static constexpr int taps = taps_, step = step_, gap = gap_, span = (taps - 1) * gap + 1;

  // The tap that lies so far into a window, or -1.
  static constexpr TX_FN int tap_at(int offset) {
    return offset >= 0 && offset < span && offset % gap == 0 ? offset / gap : -1;
  }
};

template <class T> TX_FN T* elements(const FusedOperand& operand, i64 first) {
  return reinterpret_cast<T*>(operand.data) + first;
}

struct Strip {
  u32 plane;
  int top, column;

  TX_FN Strip(u32 index, u32 height, u32 width, int rows) : column(index % width) {
    const u32 strips = (height + rows - 1) / rows;
    plane = index / width / strips, top = index / width % strips * rows;
  }
};

// Calls take(row, tap, element, inside, place) for the strip's windows, each in the order of taps.
template <class Down, class Across, int rows, class T, class Take>
TX_FN void each_tap(const Geometry& g, const T* image, Strip strip, Take take) {
  const int top = strip.top * Down::step - int(g.pad_down), width = g.width;
  const int left = strip.column * Across::step - int(g.pad_across);
#pragma unroll
  for (int y = 0; y < (rows - 1) * Down::step + Down::span; ++y) {
    const int first = (top + y) * width + left;
#pragma unroll
    for (int x = 0; x < Across::taps; ++x) {
      const bool inside = u32(top + y) < u32(g.height) && u32(left + x * Across::gap) < u32(width);
      const auto element = cast<Computed<T>>(inside ? (image + first)[x * Across::gap] : T{});
#pragma unroll
      for (int row = 0; row < rows; ++row)
        if (const int tap = Down::tap_at(y - row * Down::step); tap >= 0)
          take(row, tap * Across::taps + x, element, inside, first + x * Across::gap);
    }
  }
}

// A pooling, or the convolution "depthwise".
template <bool, Name name, class T, class Down, class Across, int rows> struct Windows {
  using Params = Choose<name == "depthwise", ConvolutionParams, PoolParams>;
  using Given = Arguments<Params, false, 0>;
  using S = Computed<T>;
  static constexpr bool kFilters = name == "depthwise", kSums = kFilters || name == "mean_pool";
  static constexpr int kTaps = Down::taps * Across::taps;

  static TX_FN void run(const Given& given) {
    const Params& params = given.job;
    const Geometry& g = params.geometry;
    const Strip strip(blockIdx.x * kThreads + threadIdx.x, g.out_height, g.out_width, rows);
    if (strip.plane >= g.images * g.out_channels) return;
    const u32 channel = strip.plane % u32(g.out_channels);
    const u32 source =
        kFilters ? strip.plane / (u32(g.out_channels) / u32(g.channels)) : strip.plane;
    S weights[kTaps] = {}, results[rows];
    int places[rows];
    S bias = 0;
    if constexpr (kFilters) {
#pragma unroll
      for (int i = 0; i < kTaps; ++i)
        weights[i] = cast<S>(elements<T>(params.weight, i64(channel) * kTaps)[i]);
      if (params.bias.data) bias = cast<S>(*elements<T>(params.bias, channel));
    }
#pragma unroll
    for (int row = 0; row < rows; ++row)
      results[row] = kSums ? bias : lowest<S>(), places[row] = -1;
    each_tap<Down, Across, rows>(
        g, elements<T>(params.x, source * g.plane()), strip,
        [&](int row, int tap, S element, bool inside, int place) {
          S& result = results[row];
          if constexpr (kFilters) result = mul_add(element, weights[tap], result);
          else if constexpr (kSums) result += element;
          else if constexpr (name == "max_pool")
            result = inside ? maximum(result, element) : result;
          else if (inside & (beats<true>(element, result) | (places[row] < 0)))
            result = element, places[row] = place;
        });
    const i64 first = strip.plane * g.out_plane() + strip.top * int(g.out_width) + strip.column;
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      if (strip.top + row >= int(g.out_height)) break;
      if constexpr (name == "mean_pool") results[row] /= S(params.divisor);
      elements<T>(params.out, first)[row * int(g.out_width)] = cast<T>(results[row]);
      if constexpr (name == "argmax_pool")
        elements<i64>(params.indices, first)[row * int(g.out_width)] = places[row];
    }
  }
};

// The gradients of images. A thread has the `rows` steps down and one step across at which some
// windows begin, and visits every window that reaches them.
template <bool, Name name, class T, class Down, class Across, int rows> struct Spread {
  using Given = Arguments<SpreadParams, false, 0>;
  using S = Computed<T>;
  static constexpr bool kFilters = name == "depthwise_images", kMaxima = name == "spread_maxima";
  static constexpr int kHeight = rows * Down::step, kWidth = Across::step;

  static TX_FN void run(const Given& given) {
    const SpreadParams& params = given.job;
    const Geometry& g = params.geometry;
    const Strip strip(blockIdx.x * kThreads + threadIdx.x,
                      u32(g.pad_down + g.height + Down::step - 1) / Down::step,
                      u32(g.pad_across + g.width + kWidth - 1) / kWidth, rows);
    if (strip.plane >= g.images * g.channels) return;
    const int top = strip.top * Down::step - int(g.pad_down), width = g.width;
    const int left = strip.column * kWidth - int(g.pad_across), corner = top * width + left;
    const u32 copies = kFilters ? u32(g.out_channels) / u32(g.channels) : 1;
    S sums[kHeight][kWidth] = {};
#pragma unroll 1
    for (u32 plane = strip.plane * copies; plane < (strip.plane + 1) * copies; ++plane) {
      const i64 first = plane * g.out_plane() + strip.top * int(g.out_width) + strip.column;
      const T* filter = elements<T>(params.weight, i64(plane % u32(g.out_channels)) * g.taps());
      S weights[Down::taps * Across::taps] = {};
#pragma unroll
      for (int i = 0; i < Down::taps * Across::taps * kFilters; ++i)
        weights[i] = cast<S>(filter[i]);
#pragma unroll
      for (int a = -((Down::span - 1) / Down::step); a < rows; ++a)
#pragma unroll
        for (int b = -((Across::span - 1) / kWidth); b <= 0; ++b) {
          const bool inside = u32(strip.top + a) < u32(g.out_height) &&
                              u32(strip.column + b) < u32(g.out_width);
          const i64 at = first + a * int(g.out_width) + b;
          const S grad = cast<S>(inside ? *elements<T>(params.grad, at) : T{});
          const int place = kMaxima && inside ? *elements<i64>(params.indices, at) : -1;
#pragma unroll
          for (int n = 0; n < kHeight * kWidth; ++n) {
            const int y = n / kWidth, x = n % kWidth;
            const int down = Down::tap_at(y - a * Down::step),
                      across = Across::tap_at(x - b * kWidth);
            if (down < 0 || across < 0 || (kFilters && !inside)) continue;
            if constexpr (kFilters)
              sums[y][x] = mul_add(grad, weights[down * Across::taps + across], sums[y][x]);
            else if (!kMaxima || place == corner + y * width + x) sums[y][x] += grad;
          }
        }
    }
    T* out = elements<T>(params.out, strip.plane * g.plane() + corner);
#pragma unroll
    for (int n = 0; n < kHeight * kWidth; ++n) {
      const int y = n / kWidth, x = n % kWidth;
      if constexpr (name == "spread_means") sums[y][x] /= S(params.divisor);
      if (u32(top + y) < u32(g.height) && u32(left + x) < u32(width))
        out[y * width + x] = cast<T>(sums[y][x]);
    }
  }
};

// A block takes one filter of one part.
template <bool, Name, class T, class Down, class Across, int rows> struct DepthwiseWeight {
  using Given = Arguments<WeightGradientParams, false, 0>;
  using S = Computed<T>;
  static constexpr int kTaps = Down::taps * Across::taps;
  static constexpr Bounds kBounds = {kThreads, kTaps > 25 ? 1 : 2};

  static TX_FN void run(const Given& given) {
    __shared__ S warps[kWarps][kTaps];
    const WeightGradientParams& params = given.job;
    const Geometry& g = params.geometry;
    const u32 channel = blockIdx.x % u32(g.out_channels), part = blockIdx.x / u32(g.out_channels);
    const u32 copies = u32(g.out_channels) / u32(g.channels), step = params.parts * kThreads;
    S sums[kTaps] = {};
#pragma unroll 1
    for (u32 index = part * kThreads + threadIdx.x;; index += step) {
      const Strip strip(index, g.out_height, g.out_width, rows);
      if (strip.plane >= g.images) break;
      const u32 plane = strip.plane * u32(g.out_channels) + channel;
      const T* from = elements<T>(
          params.grad, plane * g.out_plane() + strip.top * int(g.out_width) + strip.column);
      const int valid = int(g.out_height) - strip.top;
      S grads[rows];
#pragma unroll
      for (int row = 0; row < rows; ++row)
        grads[row] = cast<S>(row < valid ? from[row * int(g.out_width)] : T{});
      each_tap<Down, Across, rows>(
          g, elements<T>(params.x, plane / copies * g.plane()), strip,
          [&](int row, int tap, S element, bool, int) {
            if (row < valid) sums[tap] = mul_add(element, grads[row], sums[tap]);
          });
    }
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) {
#pragma unroll
      for (int distance = 1; distance < kWarp; distance *= 2)
        sums[tap] += from_later_lane(sums[tap], distance);
      if (threadIdx.x % kWarp == 0) warps[threadIdx.x / kWarp][tap] = sums[tap];
    }
    __syncthreads();
    if (threadIdx.x >= kTaps) return;
    S total = 0;
    for (const auto& warp : warps) total += warp[threadIdx.x];
    *elements<S>(params.out, i64(blockIdx.x) * kTaps + threadIdx.x) = total;
  }
};

TX_END
