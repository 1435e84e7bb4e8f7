// Convolution and pooling of contiguous images, with a position of the result in each lane.
#include "poll.h"
#include "elements.h"
#include "table.h"
// After the vector overloads:
#include "../../scalar/fused/params.h"
#include "../../scalar/monoids.h"

TX_BEGIN

namespace {

// Reads elements that lie a step apart. Lanes beyond the images may hold anything.
template <class T> struct Reader {
  using V = Vec<T>;
  using Index = Bits<V>;
  static constexpr i64 lanes = kLanes<V>;
  const T* start;
  i64 size, step;

  Reader(const char* data, const Geometry& g)
      : start(reinterpret_cast<const T*>(data)), size(g.images * g.channels * g.plane()),
        step(g.step_across) {}

  TX_FN Index columns(i64 first) const {
    return lane_numbers<Index>() * Lane<Index>(step) + Lane<Index>(first);
  }

  TX_FN V at(i64 offset) const {
    if (__builtin_expect(offset >= 0 && offset + 2 * lanes <= size && step <= 2, 1)) {
      const V low = load<V>(start + offset);
      if (step == 1) return low;
      return shuffle<lanes>(low, load<V>(start + offset + lanes), [](int i) { return 2 * i; });
    }
    return singly(offset);
  }

  __attribute__((noinline)) V singly(i64 offset) const {
    V x = {};
    for (int lane = 0; lane < lanes; ++lane, offset += step)
      if (u64(offset) < u64(size)) x[lane] = start[offset];
    return x;
  }
};

// A task gathers the patches of a panel of positions, a few channels at a time, and multiplies a
// block of filters by them.
template <class T> struct Convolution {
  using V = Vec<T>;
  using Index = Bits<V>;
  static constexpr i64 lanes = kLanes<V>, size = sizeof(T);
  static constexpr i64 kPanel = 256 / size, kDepth = 288, kFilters = 126;

  struct Blocks {
    i64 inputs, outputs;    // the channels of a group
    i64 channels, groups;   // gathered at a time
    i64 filters, panels, filter_blocks, group_blocks;

    explicit Blocks(const Geometry& g)
        : inputs(g.channels / g.groups), outputs(g.out_channels / g.groups),
          panels(ceil_divide(g.out_plane(), kPanel)) {
      const i64 limit = max<i64>(kDepth / g.taps(), 1);
      channels = ceil_divide(inputs, ceil_divide(inputs, limit));
      groups = min(max<i64>(limit / inputs, 1), g.groups);
      group_blocks = ceil_divide(g.groups, groups);
      // Each block gathers the patches again, so filters are split only to give threads work.
      const i64 wanted = ceil_divide(16, g.images * panels * group_blocks);
      filters = ceil_divide(outputs, 6 * min(wanted, ceil_divide(outputs, kFilters))) * 6;
      filter_blocks = ceil_divide(outputs, filters);
    }
  };

  // The reads that make one channel's patches, which are the same for every channel. A vector of
  // the patches has one for each row of the image that it touches, unless they run on.
  struct Pieces {
    static constexpr int kMaxPieces = 128;
    Index masks[kMaxPieces];
    i64 offsets[kMaxPieces];
    i64 slots[kMaxPieces];  // where in the patches, or -1 if the next piece adds to this one
    int count = 0;

    TX_FN void add(const Geometry& g, const Reader<T>& reader, i64 row, i64 column, i64 used,
                   i64 down, i64 across, i64 slot) {
      const int first = count;
      for (i64 lane = 0; lane < used; lane += g.out_width - column, column = 0, ++row) {
        const i64 y = row * g.step_down - g.pad_down + down * g.gap_down;
        const i64 x = (column - lane) * g.step_across - g.pad_across + across * g.gap_across;
        if (u64(y) >= u64(g.height)) continue;
        const Index mask = first_lanes<V>(min(lane + g.out_width - column, used)) &
                           ~first_lanes<V>(lane) &
                           (to_unsigned(reader.columns(x)) < Lane<UBits<V>>(g.width));
        if (count > first && offsets[count - 1] == y * g.width + x) masks[count - 1] |= mask;
        else offsets[count] = y * g.width + x, slots[count] = -1, masks[count++] = mask;
      }
      if (count == first) offsets[count] = 0, masks[count++] = Index{};
      slots[count - 1] = slot;
    }

    TX_FN void copy(T* __restrict to, auto read) const {
      Index patch = {};
      for (int i = 0, end = count; i < end; ++i) {
        patch |= to_bits(read(offsets[i])) & masks[i];
        if (slots[i] >= 0) store(to + slots[i], patch), patch = Index{};
      }
    }

    void flush(const Geometry& g, const Reader<T> reader, i64 origin, i64 channels, T* to) {
      i64 low = offsets[0], high = low;
      for (int i = 0; i < count; ++i) low = min(low, offsets[i]), high = max(high, offsets[i]);
      const i64 plane = g.plane(), pitch = g.taps() * kPanel;
      for (; channels; --channels, origin += plane, to += pitch) {
        const T* image = reader.start + origin;
        if (reader.step == 1 && origin + low >= 0 && origin + high + lanes <= reader.size)
          copy(to, [=](i64 offset) TX_LAMBDA {
            __builtin_prefetch(image + offset + 2 * plane);
            return load<V>(image + offset);
          });
        else copy(to, [&](i64 offset) TX_LAMBDA { return reader.at(origin + offset); });
      }
      count = 0;
    }
  };

  // Fills the patches of `count` positions: a row for each channel and tap.
  static void gather(const Geometry& g, const Reader<T>& reader, i64 position, i64 count,
                     i64 origin, i64 channels, T* to) {
    Pieces pieces;
    i64 rows[kPanel / lanes], columns[kPanel / lanes];
    for (i64 i = 0; i < count; i += lanes)
      rows[i / lanes] = (position + i) / g.out_width,
      columns[i / lanes] = (position + i) % g.out_width;
    for (i64 down = 0, slot = 0; down < g.taps_down; ++down)
      for (i64 across = 0; across < g.taps_across; ++across, slot += kPanel)
        for (i64 i = 0; i < count; i += lanes) {
          if (pieces.count + lanes > Pieces::kMaxPieces)
            pieces.flush(g, reader, origin, channels, to);
          pieces.add(g, reader, rows[i / lanes], columns[i / lanes], min(lanes, count - i), down,
                     across, slot + i);
        }
    pieces.flush(g, reader, origin, channels, to);
  }

  static FusedPlan plan(const void* given) {
    const Geometry g = static_cast<const ConvolutionParams*>(given)->geometry;
    const Blocks b(g);
    const double patches = double(g.images) * b.panels * kPanel * g.channels * g.taps();
    return {g.images * b.group_blocks * b.filter_blocks * b.panels,
            b.groups * b.channels * g.taps() * kPanel * size,
            patches * (b.outputs + 8) * size * 0.004};
  }

  static void work(const void* given, int64_t begin, int64_t end, char* scratch) {
    const ConvolutionParams& params = *static_cast<const ConvolutionParams*>(given);
    const Geometry g = params.geometry;
    const Blocks b(g);
    const Reader<T> reader(params.x.data, g);
    const ProductKernel* products = find_product("sum_product", kCode<T>);
    const i64 filter_bytes = b.inputs * g.taps() * size, out_bytes = g.out_plane() * size;
    const T* bias = reinterpret_cast<const T*>(params.bias.data);
    InterruptPoller poller;
    for (i64 task = begin; task < end; ++task) {
      const i64 first = task % b.panels * kPanel, block = task / b.panels % b.filter_blocks;
      const i64 rest = task / b.panels / b.filter_blocks, image = rest / b.group_blocks;
      const i64 group = rest % b.group_blocks * b.groups;
      const i64 filter = group * b.outputs + block * b.filters;
      ProductJob step = {
          {params.weight.data + filter * filter_bytes, filter_bytes, size},
          {scratch, kPanel * size, size},
          {params.out.data + (image * g.out_channels + filter) * out_bytes + first * size,
           out_bytes, size},
          min(b.filters, b.outputs - block * b.filters), min(kPanel, g.out_plane() - first), 0,
          products->panel_width * size, min(b.groups, g.groups - group), b.outputs * filter_bytes,
          b.channels * g.taps() * kPanel * size, b.outputs * out_bytes, bias != nullptr};
      for (i64 n = 0; bias && n < step.batch; ++n)
        for (i64 row = n * b.outputs; row < n * b.outputs + step.m; ++row)
          for (i64 i = 0; i < step.n; i += lanes)
            write_elements<T, false>(step.c.data + row * out_bytes + i * size,
                                     splat<V>(bias[filter + row]), min(lanes, step.n - i));
      for (i64 done = 0; done < b.inputs; done += b.channels) {
        const i64 channels = min(b.channels, b.inputs - done);
        const i64 origin = (image * g.channels + group * b.inputs + done) * g.plane();
        gather(g, reader, first, step.n, origin, channels * step.batch,
               reinterpret_cast<T*>(scratch));
        step.k = channels * g.taps();
        products->multiply(&step);
        step.a.data += step.k * size, step.accumulate = true;
        poller.after(step.m * step.k);
      }
    }
  }

  static constexpr FusedKernel kernel = {"convolution", kCode<T>, plan, work};
};

enum Pooling { kSum, kGreatest, kGreatestAndPlace };

// Padding is ignored. The first of equal elements wins, and the first NaN.
template <class T, Pooling kind> struct Pool {
  using V = Vec<T>;
  using Index = Bits<V>;
  static constexpr i64 lanes = kLanes<V>;

  static FusedPlan plan(const void* given) {
    const Geometry g = static_cast<const PoolParams*>(given)->geometry;
    const i64 rows = g.images * g.channels * g.out_height;
    return {rows, 0, 1.5 * rows * ceil_divide(g.out_width, lanes) * g.taps()};
  }

  static void work(const void* given, int64_t begin, int64_t end, char*) {
    const PoolParams& params = *static_cast<const PoolParams*>(given);
    const Geometry g = params.geometry;
    const Reader<T> reader(params.x.data, g);
    i64 plane = begin / g.out_height, row = begin % g.out_height;
    InterruptPoller poller;
    for (i64 task = begin; task < end; ++task) {
      for (i64 column = 0; column < g.out_width; column += lanes) {
        poller.after(g.taps());
        V best = kind == kSum ? V{} : lowest<V>();
        Index place = splat<Index>(-1);
        for (i64 down = 0; down < g.taps_down; ++down) {
          const i64 y = row * g.step_down - g.pad_down + down * g.gap_down;
          for (i64 across = 0; u64(y) < u64(g.height) && across < g.taps_across; ++across) {
            const i64 x = column * g.step_across - g.pad_across + across * g.gap_across;
            const auto inside = to_unsigned(reader.columns(x)) < Lane<UBits<V>>(g.width);
            const V value = reader.at(plane * g.plane() + y * g.width + x);
            if constexpr (kind == kSum) {
              best += select(inside, value, V{});
            } else if constexpr (kind == kGreatest) {
              best = maximum(best, select(inside, value, best));
            } else {
              const Index wins = inside & (beats<true>(value, best) | (place < 0));
              best = select(wins != 0, value, best);
              place = select(wins != 0, reader.columns(y * g.width + x), place);
            }
          }
        }
        const i64 at = task * g.out_width + column, count = min(lanes, g.out_width - column);
        write_elements<T, false>(params.out.data + at * sizeof(T), best, count);
        for (i64 i = 0; kind == kGreatestAndPlace && i < count; ++i)
          store(params.indices.data + (at + i) * sizeof(i64), i64(place[i]));
      }
      if (++row == g.out_height) row = 0, ++plane;
    }
  }

  static constexpr const char* names[3] = {"sum_pool", "max_pool", "argmax_pool"};
  static constexpr FusedKernel kernel = {names[kind], kCode<T>, plan, work};
};

constexpr FusedKernel kKernels[] = {
    Convolution<float>::kernel,             Convolution<double>::kernel,
    Pool<float, kSum>::kernel,              Pool<double, kSum>::kernel,
    Pool<float, kGreatest>::kernel,         Pool<double, kGreatest>::kernel,
    Pool<float, kGreatestAndPlace>::kernel, Pool<double, kGreatestAndPlace>::kernel,
};

}  // namespace

const FusedKernel* find_window_kernel(const char* name, int dtype) {
  return find_kernel(kKernels, name, dtype);
}

TX_END
