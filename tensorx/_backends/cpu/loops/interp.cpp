// Piecewise linear interpolation, in double precision: a search and a blend for each block.
#include "intervals.h"

TX_BEGIN

namespace {

using V = Vec<double>;
constexpr i64 lanes = kLanes<V>, kBlock = Intervals<double>::kBlock;

// For x0 <= x < x1, when an end is infinite or the slope is out of range.
TX_COLD double blend_with_care(double x, double x0, double x1, double y0, double y1) {
  if (x == x0) return y0;
  const double half = isfinite(x1 - x0) ? 1 : 0.5;
  const double share = (x * half - x0 * half) / (x1 * half - x0 * half);
  if (isinf(x0)) return isinf(x1) && y0 != y1 ? share : y1;
  return share == 0 && isfinite(y1) ? y0 : blend(y0, y1, share);
}

struct Curve {
  Intervals<double> intervals;
  const double* values;
  double left, right;

  void evaluate(double* out, const double* numbers, i64 size) const {
    alignas(64) i32 places[kBlock];
    alignas(64) Vec<double, 2> xs[kBlock], ys[kBlock];  // the ends of each number's interval
    const double* const edges = intervals.edges;
    const i32 count = intervals.count;
    intervals.locate(places, numbers, size);
    for (i64 i = 0; i < size; ++i) {
      const i32 place = min(places[i], count - 1);
      xs[i] = load<Vec<double, 2>>(edges + place), ys[i] = load<Vec<double, 2>>(values + place);
    }
    const V first = splat<V>(intervals.first), last = splat<V>(intervals.last);
    const V before = splat<V>(left), after = splat<V>(right), at_last = splat<V>(values[count]);
    const auto take = [&](i64 i, V x) TX_LAMBDA {
      const auto [x0, x1] = Access<Complex<double>>::read((const char*)(xs + i));
      const auto [y0, y1] = Access<Complex<double>>::read((const char*)(ys + i));
      const V rise = y1 - y0, slope = rise / (x1 - x0);
      V y = slope * (x - x0) + y0;
      const auto inside = (x >= first) & (x < last);
      const auto is_plain = isfinite(y) & ((abs(slope) >= 0x1p-1022) | (rise == 0));
      if (any(inside & !is_plain))
        y = select(is_plain, y, per_lane(blend_with_care, x, x0, x1, y0, y1));
      const V beyond = select(x > last, after, select(x == last, at_last, x));
      return select(inside, y, select(x < first, before, beyond));
    };
    i64 i = 0;
    for (; i + lanes <= size; i += lanes) store(out + i, take(i, load<V>(numbers + i)));
    if (const i64 bytes = (size - i) * sizeof(double)) {
      const V x = load_part<V>((const char*)(numbers + i), bytes);
      store_part((char*)(out + i), take(i, select(first_lanes<V>(size - i), x, last)), bytes);
    }
  }
};

// A table that is far longer than the numbers is only sampled, or this would be most of the work.
bool never_falls(const double* edges, i64 count, i64 numbers) {
  if (count > 4096 + 16 * numbers) {
    bool holds = true;
    for (i64 i = 0; i < 64; ++i) holds &= edges[count * i / 64] <= edges[count * (i + 1) / 64];
    return holds;
  }
  Mask<V> falls = {};
  by_segments(0, count / lanes * lanes, [&](i64 i, i64 end) TX_LAMBDA {
    for (; i < end; i += lanes) falls |= !(load<V>(edges + i) <= load<V>(edges + i + 1));
  });
  for (i64 i = count / lanes * lanes; i < count; ++i) falls[0] |= -!(edges[i] <= edges[i + 1]);
  return !any(falls);
}

bool is_phased(const InterpParams& params) {
  return params.rows < kFewRows && params.length > 4 * kBlock;
}

// One point stands for two equal ones.
Line table_of(const InterpParams& params, const FusedOperand& operand, i64 row, i64 dtype) {
  const Line line = line_of(operand, row, params.axis, dtype);
  return {line.data, params.points > 1 ? line.step : 0, line.dtype};
}

FusedPlan plan(const void* given) {
  const InterpParams& params = *static_cast<const InterpParams*>(given);
  const i64 copied = !table_of(params, params.xp, 0, params.dtypes.xp).holds<double>() +
                     !table_of(params, params.fp, 0, params.dtypes.fp).holds<double>();
  return {params.rows, i64(copied * (params.points + 1) * sizeof(double)),
          params.rows * (50 + 2.0 * params.length + 0.2 * copied * params.points),
          is_phased(params)};
}

void work(const void* given, int64_t begin, int64_t end, char* scratch) {
  const InterpParams& params = *static_cast<const InterpParams*>(given);
  const i64 length = params.length, points = max<i64>(params.points, 2);
  InterruptPoller poller;
  for (i64 row = begin; row < end; ++row, poller.after(length + points)) {
    double* const room = (double*)scratch;
    const Line xp = table_of(params, params.xp, row, params.dtypes.xp);
    const Line fp = table_of(params, params.fp, row, params.dtypes.fp);
    const double* const edges = staged(room, xp, points);
    const double* const values = staged(edges == room ? room + points : room, fp, points);
    const bool is_ordered = never_falls(edges, points - 1, length);
    params.unordered.data[row * params.unordered.strides[0]] = !is_ordered;
    if (!is_ordered) continue;
    const Curve curve = {{edges, i32(points - 1), length}, values,
                         params.has_left ? params.left : values[0],
                         params.has_right ? params.right : values[points - 1]};
    const Line x = line_of(params.x, row, params.axis, params.dtypes.x);
    const Line out = line_of(params.out, row, params.axis, params.dtypes.out);
    const auto evaluate = [&](i64 block, i64 last, char*) {
      alignas(64) double numbers[kBlock], results[kBlock];
      for (InterruptPoller inner; block < last; ++block, inner.after(8 * kBlock)) {
        const i64 first = block * kBlock, size = min(kBlock, length - first);
        double* const target = out.holds<double>() ? (double*)out.from(first).data : results;
        curve.evaluate(target, staged(numbers, x.from(first), size), size);
        if (target == results) convert_line(out.from(first), line_of(results), size);
      }
    };
    Phases{.alone = !is_phased(params)}.run(
        ceil_divide(length, kBlock), (1 + curve.intervals.nanoseconds()) * length, evaluate);
  }
}

}  // namespace

const FusedKernel* find_interp(int dtype) {
  static constexpr FusedKernel kernels[] = {{"interp", kCode<double>, plan, work}};
  return find_kernel(kernels, "interp", dtype);
}

TX_END
