// Counts, or sums weights, by bin. A line is cut into parts by its shape alone, and their totals
// are added in order.
#include "intervals.h"

TX_BEGIN

namespace {

using V = Vec<u32>;
constexpr i64 kBlock = Intervals<float>::kBlock, kRun = 16;
constexpr i64 kTableBytes = 33 << 10;  // which stay in the L1 cache

TX_FN bool is_run(const u32* places) {
  V differences = {};
  for (i64 i = 0; i < kRun; i += kLanes<V>) differences |= load<V>(places + i) ^ places[0];
  return !any(differences != 0);
}

// Gives the bin of each element of a row, or `bins` for none.
struct Binning {
  Line x;
  i32 bins;
  const Intervals<float>* narrow = nullptr;
  const Intervals<double>* wide = nullptr;

  template <class T> void locate(const Intervals<T>& by, i32* places, i64 first, i64 size) const {
    alignas(64) T room[kBlock];
    by.locate(places, staged(room, x.from(first), size), size);
  }

  // The usual dtype, which a cast would read further ahead than the sweep has prefetched.
  static void narrow_numbers(i32* __restrict places, const i64* numbers, i64 size) {
    for (i64 i = 0; i < size; ++i) places[i] = numbers[i];
  }

  void find(i32* places, i64 first, i64 size) const {
    if (narrow) locate(*narrow, places, first, size);
    else if (wide) locate(*wide, places, first, size);
    else if (x.holds<i64>()) narrow_numbers(places, (const i64*)x.from(first).data, size);
    else convert_line(line_of(places), x.from(first), size);
  }
};

template <class Sum> struct Tally {
  static i64 parts_for(const TallyParams& params) {
    // Each part has a table to clear and to add up.
    const i64 share = max(4 * params.bins, min<i64>(64 * params.bins, 1 << 17));
    const i64 most = min<i64>(64, params.length / max<i64>(share, 1 << 14));
    return most < 2 ? 1 : 1ll << (63 - __builtin_clzll(most));
  }

  static bool is_phased(const TallyParams& params) {
    return params.rows < kFewRows && parts_for(params) > 1;
  }

  static double nanoseconds(const TallyParams& params) {
    return 50 + (params.edges.data ? 0.5 : 0.3) * params.length + 0.3 * params.bins;
  }

  static FusedPlan plan(const void* given) {
    const TallyParams& params = *static_cast<const TallyParams*>(given);
    return {params.rows, i64((parts_for(params) - 1) * params.bins * sizeof(Sum)),
            params.rows * nanoseconds(params), is_phased(params)};
  }

  // Calls add(place, amount) for the elements, after `spread` has changed their vectors of bins.
  template <bool is_weighted, bool joins_runs, class Spread, class Add>
  static TX_FN void sweep(const Binning& binning, Line weights, i64 first, i64 last, Spread spread,
                          Add add) {
    alignas(64) u32 places[kBlock];
    alignas(64) Sum room[kBlock];
    const V bins = splat<V>(binning.bins);
    for (; first < last; first += kBlock) {
      const i64 size = min(kBlock, last - first), step = binning.x.step;
      binning.find((i32*)places, first, size);
      for (i64 i = 0; i < size; i += kLanes<V>)
        store(places + i, spread(min(load<V>(places + i), bins), i));
      const Sum* const amounts = is_weighted ? staged(room, weights.from(first), size) : nullptr;
      const auto amount = [=](i64 i) TX_LAMBDA { return is_weighted ? amounts[i] : Sum(1); };
      const char* const ahead = binning.x.from(first + kBlock).data;
      i64 i = 0;
      for (; i + kRun <= size; i += kRun) {
        __builtin_prefetch(ahead + i * step), __builtin_prefetch(ahead + (i + kRun / 2) * step);
        if (joins_runs && is_run(places + i)) {
          Sum total = 0;
          TX_UNROLL for (i64 j = 0; j < kRun; ++j) total += amount(i + j);
          add(places[i], total);
        } else {
          TX_UNROLL for (i64 j = 0; j < kRun; ++j) add(places[i + j], amount(i + j));
        }
      }
      for (; i < size; ++i) add(places[i], amount(i));
    }
  }

  // An addition waits for the last one to its bin. So neighbours add to separate copies of a small
  // table, and in a large one a run of equal bins is added at once.
  template <bool is_weighted>
  static void add_segment(Sum* totals, const Binning& binning, Line weights, i64 first, i64 last) {
    using Cell = Choose<is_weighted, Sum, u32>;
    constexpr i64 kCells = kTableBytes / sizeof(Cell);
    const i64 bins = binning.bins, room = min(kCells, (last - first) / 4);
    const int shift = 16 * (bins + 1) <= room ? 3 : 4 * (bins + 1) <= room ? 2 : 0;
    if (!shift) {
      Sum ignored = 0;
      const auto add = [&](u32 place, Sum amount) TX_LAMBDA {
        *(place < bins ? totals + place : &ignored) += amount;
      };
      const auto unchanged = [](V places, i64) TX_LAMBDA { return places; };
      return sweep<is_weighted, true>(binning, weights, first, last, unchanged, add);
    }
    alignas(64) Cell cells[kCells], *table = cells;
    asm("" : "+r"(table));  // addressed from the frame pointer, it is a tenth slower on Zen
    const u32 copies = 1 << shift;
    memset(table, 0, (bins + 1) * copies * sizeof(Cell));
    const auto spread = [=](V places, u32 i) TX_LAMBDA {
      return places << shift | ((lane_numbers<V>() + i) & (copies - 1));
    };
    sweep<is_weighted, false>(binning, weights, first, last, spread,
                              [&](u32 place, Cell amount) TX_LAMBDA { table[place] += amount; });
    for (i64 bin = 0; bin < bins; ++bin)
      for (const Cell* each = table + bin * copies; each != table + (bin + 1) * copies; each += 4)
        totals[bin] += (each[0] + each[1]) + (each[2] + each[3]);
  }

  static void add_row(const TallyParams& params, i64 row, const Binning& binning, Sum* partials) {
    const i64 bins = params.bins, length = params.length, parts = parts_for(params);
    const Line weights = line_of(params.weights, row, params.axis, params.weights_dtype);
    Sum* const out = (Sum*)line_of(params.out, row, params.axis, kCode<Sum>).data;
    const Phases phases = {.alone = !is_phased(params)};
    const i64 share = ceil_divide(length, parts * kBlock) * kBlock;
    phases.run(parts, nanoseconds(params), [&](i64 part, i64 end, char*) {
      for (; part < end; ++part) {
        Sum* const totals = part ? partials + (part - 1) * bins : out;
        if (part) memset(totals, 0, bins * sizeof(Sum));
        const i64 last = min(length, (part + 1) * share);
        by_segments(min(last, part * share), last, [&](i64 from, i64 to) TX_LAMBDA {
          if (Floating<Sum> || weights.data) add_segment<true>(totals, binning, weights, from, to);
          else add_segment<Floating<Sum>>(totals, binning, weights, from, to);
        });
      }
    });
    phases.run(parts > 1 ? bins : 0, 0.1 * parts * bins, [&](i64 begin, i64 end, char*) {
      for (i64 part = 1; part < parts; ++part)
        for (i64 bin = begin; bin < end; ++bin) out[bin] += partials[(part - 1) * bins + bin];
    });
  }

  static void work(const void* given, int64_t begin, int64_t end, char* scratch) {
    const TallyParams& params = *static_cast<const TallyParams*>(given);
    InterruptPoller poller;
    for (i64 row = begin; row < end; ++row, poller.after(params.length + params.bins)) {
      Binning binning = {line_of(params.x, row, params.axis, params.x_dtype), i32(params.bins)};
      const auto add_between = [&]<class T>(const Intervals<T>*& slot) {
        const T* const edges = (const T*)line_of(params.edges, row, params.axis, kCode<T>).data;
        const Intervals<T> intervals(edges, params.bins, params.length);
        slot = &intervals;
        add_row(params, row, binning, (Sum*)scratch);
      };
      if (!params.edges.data) add_row(params, row, binning, (Sum*)scratch);
      else if (params.edges_dtype == kCode<float>) add_between(binning.narrow);
      else add_between(binning.wide);
    }
  }

  static constexpr FusedKernel kernel = {"tally", kCode<Sum>, plan, work};
};

}  // namespace

const FusedKernel* find_tally(int dtype) {
  static constexpr FusedKernel kernels[] = {Tally<i64>::kernel, Tally<double>::kernel};
  return find_kernel(kernels, "tally", dtype);
}

TX_END
