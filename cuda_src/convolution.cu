// Convolution as a matrix product whose patches are gathered straight into shared memory.
//
// Images have the axes (image, row, column, group, channel), and filters (filter, row, column,
// channel). Each group's channels are whole chunks of 16 bytes, and `channels` counts those chunks.
// 16-bit floats are multiplied on the tensor cores, and float32 exactly, without them.
// Counts of positions and of chunks fit 31 bits.
#include "tiles.h"
// After the conversions:
#include "_backends/scalar/fused/params.h"

TX_BEGIN

inline constexpr int kStages = 3;  // tiles in shared memory: one in use, and two on their way

struct Divisor {
  u32 value, reciprocal;

  TX_FN explicit Divisor(u32 value) : value(value), reciprocal(0xFFFFFFFF / value) {}

  // Returns the quotient, and leaves the remainder.
  TX_FN u32 split(u32& x) const {
    u32 quotient = __umulhi(x, reciprocal);
    x -= quotient * value;
    if (x >= value) x -= value, ++quotient;
    return quotient;
  }
};

// A chunk of a patch is at the sum of two of these: the window's corner and a place within it.
struct Offset { int y, x, chunk; };

struct Patches {
  const Geometry& g;
  const char* images;
  Divisor plane, width, channels, taps;
  static constexpr int kNowhere = -(1 << 30);

  TX_FN Patches(const Geometry& g, const char* images)
      : g(g), images(images), plane(g.out_plane()), width(g.out_width), channels(g.channels),
        taps(g.taps_across) {}

  TX_FN u32 positions() const { return u32(g.images) * plane.value; }
  TX_FN u32 chunks() const { return u32(g.taps()) * channels.value; }
  TX_FN int pitch() const { return int(g.groups) * int(g.channels); }

  TX_FN Offset corner(u32 position) const {
    if (position >= positions()) return {kNowhere};
    const int image = plane.split(position), row = width.split(position);
    const int y = row * int(g.step_down) - int(g.pad_down);
    const int x = int(position) * int(g.step_across) - int(g.pad_across);
    return {y, x, int(((u32(image) * u32(g.height) + y) * u32(g.width) + x) * pitch())};
  }

  TX_FN Offset within(u32 chunk, u32 group) const {
    if (chunk >= chunks()) return {kNowhere};
    u32 tap = channels.split(chunk);
    const int y = taps.split(tap) * int(g.gap_down), x = tap * int(g.gap_across);
    return {y, x, int((u32(y) * u32(g.width) + x) * pitch() + group * channels.value + chunk)};
  }

  TX_FN void fetch(char* to, Offset a, Offset b) const {
    const bool inside = u32(a.y + b.y) < u32(g.height) && u32(a.x + b.x) < u32(g.width);
    ptx::start_copy<16, true>(to, images + i64(u32(a.chunk) + u32(b.chunk)) * 16, inside);
  }
};

// Runs fetch(stage, step) ahead of use(stage).
template <class Fetch, class Use> TX_FN void pipeline(int steps, Fetch fetch, Use use) {
#pragma unroll 1
  for (int step = 0; step < kStages - 1; ++step) {
    if (step < steps) fetch(step, step);
    ptx::commit_copies();
  }
#pragma unroll 1
  for (int step = 0, stage = 0; step < steps; ++step) {
    ptx::finish_copies<kStages - 2>();
    __syncthreads();
    if (step + kStages - 1 < steps) fetch(stage ? stage - 1 : kStages - 1, step + kStages - 1);
    ptx::commit_copies();
    use(stage);
    stage = stage + 1 < kStages ? stage + 1 : 0;
  }
}

// In float32 each tile has sums of its own, so that the error grows more slowly.
template <class T, int panels, class Stage, class Accumulate>
TX_FN void add_tile(Sums64 (&sums)[panels], Stage& stage, Accumulate accumulate) {
  if constexpr (HalfWidth<T>) return accumulate(sums, stage);
  Sums64 own[panels] = {};
  accumulate(own, stage);
#pragma unroll
  for (int n = 0; n < 32 * panels; ++n) sums[n / 32].at[n % 32] += own[n / 32].at[n % 32];
}

template <class T> constexpr Bounds bounds_for(int shared_bytes) {
  return {kThreads, HalfWidth<T> ? residents_with(shared_bytes) : 1};
}

TX_FN Items<float, 4> floats_at(const char* chunk) { return load<Bundle<float, 4>>(chunk).items(); }

// A block takes 128 positions and 64 `panels` filters. The output may have any strides.
template <bool, class T, int panels> struct Convolution {
  using Given = Arguments<ConvolutionParams, false, 0>;
  static constexpr int kFilters = 64 * panels;
  struct Stage {
    Tile<128, 8> patches;
    Tile<kFilters, 8> filters;
  };
  struct Memory { Stage stages[kStages]; };
  static constexpr Bounds kBounds = bounds_for<T>(sizeof(Memory));

  // Where a thread's sums lie: it has a few positions, and many filters for each.
  static constexpr int kPositions = HalfWidth<T> ? 2 : 8, kEach = 32 * panels / kPositions;
  static TX_FN int position_of(int i) {
    if constexpr (HalfWidth<T>) return Sums64::row(2 * i);
    else return threadIdx.x / kWarp % 2 * 64 + threadIdx.x % 8 + 8 * i;
  }
  static TX_FN int filter_of(int j) {
    if constexpr (HalfWidth<T>) return Sums64::column(j / 2 * 4 + j % 2);
    else return threadIdx.x / 64 * 16 * panels + threadIdx.x % kWarp / 8 + 4 * j;
  }
  static TX_FN float& sum_of(Sums64 (&sums)[panels], int i, int j) {
    const int n = HalfWidth<T> ? j / 2 * 4 + 2 * i + j % 2 : i * kEach + j;
    return sums[n / 32].at[n % 32];
  }

  static TX_FN void accumulate(Sums64 (&sums)[panels], Stage& stage) {
    if constexpr (HalfWidth<T>) {
#pragma unroll
      for (int i = 0; i < panels; ++i)
        multiply_transposed<T>(sums[i], stage.patches, stage.filters, 64 * i);
    } else {
#pragma unroll 1
      for (int chunk = 0; chunk < 8; ++chunk)
#pragma unroll
        for (int first = 0; first < kEach; first += 4) {
          Items<float, 4> filters[4];
#pragma unroll
          for (int j = 0; j < 4; ++j)
            filters[j] = floats_at(stage.filters.chunk(filter_of(first + j), chunk));
#pragma unroll
          for (int i = 0; i < kPositions; ++i) {
            const auto patch = floats_at(stage.patches.chunk(position_of(0), chunk) + 8 * i * 128);
#pragma unroll
            for (int n = 0; n < 16; ++n) {
              float& sum = sum_of(sums, i, first + n % 4);
              sum = fma(patch.at[n / 4], filters[n % 4].at[n / 4], sum);
            }
          }
        }
    }
  }

  static TX_FN void run(const Given& given) {
    const ConvolutionParams& params = given.job;
    const Geometry& g = params.geometry;
    Memory& memory = ptx::dynamic_shared<Memory>();
    const Patches patches(g, params.x.data);
    const u32 in_group = u32(g.out_channels) / u32(g.groups),
              tiles = (in_group + kFilters - 1) / kFilters;
    const u32 group = blockIdx.x / tiles % u32(g.groups),
              first = blockIdx.x / tiles / u32(g.groups) * 128;
    const int first_filter = group * in_group + blockIdx.x % tiles * kFilters;
    const int filters = in_group - blockIdx.x % tiles * kFilters;
    const int top = threadIdx.x / 8, own = threadIdx.x % 8;
    Offset corners[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) corners[i] = patches.corner(first + top + 32 * i);

    Sums64 sums[panels] = {};
    const auto fetch = [&](int stage, int step) {
      const u32 chunk = 8 * step + own, chunks = patches.chunks();
      const Offset within = patches.within(chunk, group);
      Stage& to = memory.stages[stage];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        patches.fetch(to.patches.chunk(top, own) + 32 * i * 128, corners[i], within);
#pragma unroll
      for (int row = 0; row < kFilters; row += 32)
        ptx::start_copy<16>(
            to.filters.chunk(top, own) + row * 128,
            params.weight.data + i64((first_filter + top + row) * chunks + chunk) * 16,
            chunk < chunks && top + row < filters);
    };
    pipeline((patches.chunks() + 7) / 8, fetch,
             [&](int stage) { add_tile<T>(sums, memory.stages[stage], accumulate); });

    const FusedOperand& out = params.out;
    if (const T* bias = reinterpret_cast<const T*>(params.bias.data)) {
#pragma unroll
      for (int j = 0; j < kEach; ++j) {
        const float shift =
            filter_of(j) < filters ? cast<float>(bias[first_filter + filter_of(j)]) : 0;
#pragma unroll
        for (int i = 0; i < kPositions; ++i) sum_of(sums, i, j) += shift;
      }
    }
#pragma unroll
    for (int i = 0; i < kPositions; ++i) {
      u32 position = first + position_of(i);
      if (position >= patches.positions()) break;
      const u32 image = patches.plane.split(position), row = patches.width.split(position);
      char* to = out.data + image * out.strides[0] +
                 (first_filter + filter_of(0)) * out.strides[1] + row * out.strides[2] +
                 position * out.strides[3];
#pragma unroll
      for (int j = 0; j < kEach; ++j)
        if (filter_of(j) < filters)
          store(to + (filter_of(j) - filter_of(0)) * out.strides[1], cast<T>(sum_of(sums, i, j)));
    }
  }
};

// A block takes 128 elements of 64 `panels` filters. `grad` is laid out as the images are.
template <bool, class T, int panels> struct ConvolutionWeight {
  using Given = Arguments<WeightGradientParams, false, 0>;
  static constexpr int kWidth = 16 / sizeof(T), kRows = 8 * kWidth, kFilters = 64 * panels;
  static constexpr int kChunks = 128 / kWidth, kFilterChunks = kFilters / kWidth;
  struct Stage {
    Tile<kRows, kChunks> patches;
    Tile<kRows, kFilterChunks> grads;
  };
  struct Memory { Stage stages[kStages]; };
  static constexpr Bounds kBounds = bounds_for<T>(sizeof(Memory));

  static TX_FN int element_of(int n) {
    if constexpr (HalfWidth<T>) return Sums64::row(n);
    else return threadIdx.x / kWarp % 2 * 64 + threadIdx.x % 8 * 4 + n % 8 / 4 * 32 + n % 4;
  }
  static TX_FN int filter_of(int n) {
    if constexpr (HalfWidth<T>) return Sums64::column(n);
    else
      return threadIdx.x / 64 * 16 * panels + threadIdx.x % kWarp / 8 * 4 + n / 32 * 16 + n / 8 % 4;
  }

  static TX_FN void accumulate(Sums64 (&sums)[panels], Stage& stage) {
    if constexpr (HalfWidth<T>) {
      Factors64 patches = transposed(stage.patches);
      multiply<T>(sums, patches, stage.grads);
    } else {
#pragma unroll 2
      for (int row = 0; row < kRows; ++row) {
        const Items<float, 4> patch[2] = {floats_at(stage.patches.chunk(row, element_of(0) / 4)),
                                          floats_at(stage.patches.chunk(row, element_of(4) / 4))};
#pragma unroll
        for (int i = 0; i < panels; ++i) {
          const auto grads = floats_at(stage.grads.chunk(row, filter_of(32 * i) / 4));
#pragma unroll
          for (int n = 0; n < 32; ++n)
            sums[i].at[n] = fma(patch[n % 8 / 4].at[n % 4], grads.at[n / 8], sums[i].at[n]);
        }
      }
    }
  }

  static TX_FN void run(const Given& given) {
    const WeightGradientParams& params = given.job;
    const Geometry& g = params.geometry;
    Memory& memory = ptx::dynamic_shared<Memory>();
    const Patches patches(g, params.x.data);
    const u32 in_group = u32(g.out_channels) / u32(g.groups),
              group_chunks = (in_group + kWidth - 1) / kWidth;
    u32 rest = blockIdx.x;
    const auto next = [&](u32 count) {
      const u32 index = rest % count;
      return rest /= count, index;
    };
    const u32 first_chunk = next((patches.chunks() + kChunks - 1) / kChunks) * kChunks;
    const u32 first_filter = next((in_group + kFilters - 1) / kFilters) * kFilters;
    const u32 group = next(g.groups), part = rest, parts = params.parts;
    const Offset within = patches.within(first_chunk + threadIdx.x % kChunks, group);
    const u32 filter_chunk = first_filter / kWidth + threadIdx.x % kFilterChunks;

    Sums64 sums[panels] = {};
    const auto fetch = [&](int stage, int step) {
      const u32 first = (step * parts + part) * kRows;
      Stage& to = memory.stages[stage];
#pragma unroll
      for (int i = 0; i < kRows * kChunks; i += kThreads) {
        const int row = (i + threadIdx.x) / kChunks;
        patches.fetch(to.patches.chunk(row, threadIdx.x % kChunks), patches.corner(first + row),
                      within);
      }
#pragma unroll
      for (int i = 0; i < kRows * kFilterChunks; i += kThreads) {
        const int row = (i + threadIdx.x) / kFilterChunks;
        const u32 at = ((first + row) * u32(g.groups) + group) * group_chunks + filter_chunk;
        ptx::start_copy<16>(to.grads.chunk(row, threadIdx.x % kFilterChunks),
                            params.grad.data + i64(at) * 16,
                            first + row < patches.positions() && filter_chunk < group_chunks);
      }
    };
    const u32 tiles = (patches.positions() + kRows - 1) / kRows;
    pipeline((tiles + parts - 1 - part) / parts, fetch,
             [&](int stage) { add_tile<T>(sums, memory.stages[stage], accumulate); });

    const i64 length = i64(patches.chunks()) * kWidth, start = i64(first_chunk) * kWidth;
    float* out = reinterpret_cast<float*>(params.out.data) + start +
                 (part * g.out_channels + group * in_group + first_filter) * length;
#pragma unroll
    for (int n = 0; n < 32 * panels; ++n)
      if (element_of(n) < length - start && first_filter + filter_of(n) < in_group)
        out[filter_of(n) * length + element_of(n)] = sums[n / 32].at[n % 32];
  }
};

TX_END
