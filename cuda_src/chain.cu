// Chains of functors and reductions, which `fuse` composes into a Body. A team of lanes shares each
// line, as in a plain reduction. Values never leave the registers: a later sweep along a line
// computes them again, from loads that the caches serve.
#include "reduce.cu"

TX_BEGIN

template <class Body> struct ChainJob {
  static constexpr int kAxes = Body::kKept + Body::kAlong;
  ChainHead head;
  char* data[Body::kOperands];
  i64 sizes[kAxes];                         // the kept axes, then those along a line
  i64 strides[Body::kOperands + 1][kAxes];  // last, those of an element's position
  double numbers[Body::kConstants + 2 * Body::kReductions + 1][2];  // constants, then options
};

// An operand of width 1 is repeated.
template <Name name, class Type, class Out, class A, int a, class B = A, int b = 1, class C = A,
          int c = 1>
TX_FN auto mapped(Items<A, a> x, Items<B, b> y = {}, Items<C, c> z = {}) {
  using F = Functor<name, Choose<name == "copy", Out, Type>>;
  constexpr int width = a > 1 ? a : b > 1 ? b : c;
  Items<Out, width> results;
#pragma unroll
  for (int i = 0; i < width; ++i)
    results.at[i] = cast<Out>(F::apply(x.at[i % a], y.at[i % b], z.at[i % c]));
  return results;
}

template <Name name, class Type> struct Running {
  using R = typename decltype(find_reducer<name, Type>(Reducers{}))::Kernel;
  using State = decltype(R::template start<typename R::Wide>(ReduceOptions{}));
  int number;
  ReduceOptions options;
  State state;
};

// Some coordinates, and the bundle of `width` elements that starts there.
template <class Body, int width> struct Spot {
  static constexpr int kAxes = ChainJob<Body>::kAxes;
  const ChainJob<Body>& job;
  i64 coordinates[kAxes];
  int valid;

  TX_FN i64 offset(int operand) const {
    i64 total = 0;
#pragma unroll
    for (int axis = 0; axis < kAxes; ++axis)
      total += coordinates[axis] * job.strides[operand][axis];
    return total;
  }
  TX_FN i64 step(int operand) const { return job.strides[operand][kAxes - 1]; }
  template <class T> TX_FN bool is_packed(int operand, const char* at) const {
    return step(operand) == sizeof(T) && u64(at) % alignof(Bundle<T, width>) == 0;
  }

  template <class T> TX_FN Items<T, width> load(int operand) const {
    const char* from = job.data[operand] + offset(operand);
    if (width > 1 && step(operand) == 0)
      return Bundle<T, width>::repeating(tx::load<T>(from)).items();
    return load_bundle<T, width>(from, step(operand), valid, is_packed<T>(operand, from)).items();
  }

  template <class T, int given> static TX_FN Items<T, width> filled(Items<T, given> items) {
    if constexpr (given == width) return items;
    else return Bundle<T, width>::repeating(items.at[0]).items();
  }

  template <class T, int given> TX_FN void store(int operand, Items<T, given> items) const {
    char* to = job.data[operand] + offset(operand);
    store_bundle(to, filled(items), step(operand), valid, is_packed<T>(operand, to));
  }

  template <class Reduction, class T, int given>
  TX_FN void absorb(Reduction& running, Items<T, given> given_items) const {
    using R = typename Reduction::R;
    const Items<T, width> items = filled(given_items);
    typename R::Input inputs[width];
#pragma unroll
    for (int i = 0; i < width; ++i) inputs[i] = cast<typename R::Input>(items.at[i]);
    const auto position = [&](u32 chosen) {
      return offset(Body::kOperands) + (__ffs(chosen) - 1) * step(Body::kOperands);
    };
    const Held<typename R::Input, typename R::Wide, width, decltype(position)> held{
        inputs, (1u << valid) - 1, valid, position};
    R::merge(running.state, R::summarize(held, running.options), running.options);
  }
};

template <class Body> struct Line {
  static constexpr int kAxes = ChainJob<Body>::kAxes, kWidth = Body::kWidth;
  const ChainJob<Body>& job;
  const Seat seat;
  const i64 index;
  const bool active;
  Spot<Body, 1> first;

  TX_FN explicit Line(const ChainJob<Body>& job)
      : job(job), seat(job.head.teams), index(i64(blockIdx.x) * seat.lines + seat.line),
        active(index < job.head.lines), first{job, {}, 1} {
    u64 rest = active ? index : 0;
#pragma unroll
    for (int axis = Body::kKept - 1; axis >= 0; --axis) {
      first.coordinates[axis] = axis ? rest % job.sizes[axis] : rest;
      if (axis) rest /= job.sizes[axis];
    }
  }

  template <class T> TX_FN Items<T, 1> constant(int number) const {
    return {tx::load<T>(reinterpret_cast<const char*>(job.numbers[number]))};
  }
  template <class T> TX_FN Items<T, 1> load(int operand) const {
    return first.template load<T>(operand);
  }
  template <class T> TX_FN void store(int operand, Items<T, 1> item) const {
    if (active && seat.lane == 0 && gridDim.y == 1) first.store(operand, item);
  }

  template <class Work> TX_FN void sweep(Work work) const {
    if (!active || job.head.pass) return;
    const u64 length = job.sizes[kAxes - 1], in_a_row = (length + kWidth - 1) / kWidth;
#pragma unroll 1
    for (i64 bundle = i64(blockIdx.y) * seat.lanes + seat.lane; bundle < job.head.bundles;
         bundle += i64(gridDim.y) * seat.lanes) {
      Spot<Body, kWidth> at{job, {}, 0};
      u64 rest = bundle;
#pragma unroll
      for (int axis = kAxes - 1; axis >= 0; --axis) {
        const u64 size = axis == kAxes - 1 ? in_a_row : job.sizes[axis];
        at.coordinates[axis] = axis < Body::kKept    ? first.coordinates[axis]
                               : axis == Body::kKept ? rest
                                                     : rest % size;
        if (axis > Body::kKept) rest /= size;
      }
      at.coordinates[kAxes - 1] *= kWidth;
      at.valid = min<u64>(kWidth, length - at.coordinates[kAxes - 1]);
      work(at);
    }
  }

  template <Name name, class Type> TX_FN auto start(int number) const {
    using R = typename Running<name, Type>::R;
    const auto options = tx::load<ReduceOptions>(
        reinterpret_cast<const char*>(job.numbers[Body::kConstants + 2 * number]));
    return Running<name, Type>{number, options, R::template start<typename R::Wide>(options)};
  }

  // Gives every lane the result. With several segments, that is void until the second pass.
  template <class Out, class Reduction> TX_FN Items<Out, 1> finish(Reduction running) const {
    using R = typename Reduction::R;
    using State = typename Reduction::State;
    __shared__ Words<Out> results[kThreads];
    const auto join = [&](State& a, State b) { R::merge(a, b, running.options); };
    const auto partial = [&](int segment) {
      const i64 place = (running.number * job.head.lines + index) * job.head.segments + segment;
      return job.head.partials + place * kMaxStateBytes;
    };
#pragma unroll 1
    for (int at = seat.lane; job.head.pass && active && at < job.head.segments; at += seat.lanes)
      join(running.state, bit_cast<State>(tx::load<Words<State>>(partial(at))));
    const State state = join_lanes(running.state, seat, join);
    if (seat.lane == 0) {
      if (active && gridDim.y > 1) tx::store(partial(blockIdx.y), bit_cast<Words<State>>(state));
      results[seat.line] = bit_cast<Words<Out>>(cast<Out>(R::finish(state, running.options)));
    }
    __syncthreads();
    const Out result = bit_cast<Out>(results[seat.line]);
    __syncthreads();
    return {result};
  }
};

template <class Body> struct Chain {
  using Given = Arguments<ChainJob<Body>, false, 0>;
  static TX_FN void run(const Given& given) { Body::run(Line<Body>(given.job)); }
};

TX_END
