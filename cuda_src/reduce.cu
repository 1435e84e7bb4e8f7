// Reductions. A team of lanes shares each result's line; lines that are few and long are cut into
// segments, whose states a second pass merges. The order depends on the layout alone.
#include "functors.h"
#include "products.h"
#include "teams.h"
// After the conversions:
#include "_backends/scalar/reducer_list.h"

TX_BEGIN

// The elements that one thread holds at a time. Bit i of `present` says that it has items[i].
template <class Stored, class Wide, int size, class Position> struct Held {
  using Value = Wide;
  const Stored (&items)[size];
  u32 present;
  int count;
  Position position;  // of an item, in the line

  TX_FN Wide first() const { return widened(0); }

  TX_FN Wide widened(int i) const {
    if constexpr (kSame<Stored, Bool>) return items[i].byte != 0;
    else return Wide(items[i]);
  }

  template <class Monoid, class Term> TX_FN auto fold(Term term) const {
    auto totals = as_pack(term(first()));
    if constexpr (kSame<Monoid, PlusSquares>) totals.field[0] *= totals.field[0];
#pragma unroll
    for (int i = 1; i < size; ++i) {
      if (!(present >> i & 1)) continue;
      const auto terms = as_pack(term(widened(i)));
#pragma unroll
      for (int f = 0; f < totals.kFields; ++f)
        totals.field[f] = take<Monoid>(totals.field[f], terms.field[f]);
    }
    return unpacked(totals);
  }

  template <class Test> TX_FN u32 matching(Test test) const {
    u32 found = 0;
#pragma unroll
    for (int i = 0; i < size; ++i) found |= u32(test(widened(i))) << i;
    return found & present;
  }
};

// Ties go to the lowest position.
template <class In, bool greatest> struct ArgExtreme {
  using Input = In;
  using Wide = Choose<kSame<In, Bool>, u8, In>;
  using Monoid = Choose<greatest, Greatest, Least>;
  using Slot = Choose<Floating<In>, double, Choose<SignedInteger<In>, i64, u64>>;
  struct State {
    i64 position;
    Slot value;
  };

  template <class> static TX_FN State start(const ReduceOptions&) {
    return {highest<i64>(), Monoid::template identity<Wide>()};
  }
  template <class Block> static TX_FN State summarize(const Block& block, const ReduceOptions&) {
    const Wide best = block.template fold<Monoid>([](Wide x) { return x; });
    return {block.position(block.matching([&](Wide x) { return x == best || x != x; })), best};
  }
  static TX_FN void merge(State& a, State b, const ReduceOptions&) {
    if (beats<greatest>(b.value, a.value) ||
        (!beats<greatest>(a.value, b.value) && b.position < a.position))
      a = b;
  }
  static TX_FN i64 finish(State state, const ReduceOptions&) { return state.position; }
};

struct ComplexProduct {
  using Input = Complex<double>;
  using Wide = Input;
  using State = Scaled<Input>;

  template <class> static TX_FN State start(const ReduceOptions&) { return State::one(); }
  template <class Block> static TX_FN State summarize(const Block& block, const ReduceOptions&) {
    State product = State::of(block.first());
#pragma unroll
    for (int i = 1; i < int(sizeof(block.items) / sizeof(Input)); ++i)
      if (block.present >> i & 1) product.multiply_by(State::of(block.items[i]));
    return product;
  }
  static TX_FN void merge(State& a, State b, const ReduceOptions&) { a.multiply_by(b); }
  static TX_FN Input finish(State state, const ReduceOptions&) { return state.unscaled(); }
};

template <Name name, class T, class... Entries> constexpr auto find_reducer(List<Entries...> all) {
  using Entry =
      FirstOf<Candidate<name == Entries::name && kSame<typename Entries::Input, T>, Entries>...>;
  if constexpr (!kSame<Entry, void>) return Entry{};
  else if constexpr (name == "prod" && kSame<T, Complex<double>>)
    return Named<name, ComplexProduct>{};
  else if constexpr ((name == "argmax" || name == "argmin") && !HalfWidth<T>)
    return Named<name, ArgExtreme<T, name == "argmax">>{};
  else return find_reducer<name, Wider<T>>(all);
}

// The first walk is over the results. The second is along a line, and counts bundles; its operand
// after the inputs is an element's position.
template <bool wide, Name name, Name functor, class Type, int width, int depth, class Out, class A,
          class B = A>
struct Reduce {
  using Given = Arguments<LineJob, wide, 2>;
  using Index = typename Walk<wide>::Index;
  using F = Functor<functor, Type>;
  using R = typename decltype(find_reducer<name, typename F::Result>(Reducers{}))::Kernel;
  using Input = typename R::Input;
  using State = decltype(R::template start<typename R::Wide>(ReduceOptions{}));
  static constexpr int kUsed = F::arity + 1, kItems = width * depth;
  static_assert(sizeof(State) <= kMaxStateBytes && kItems < 32);

  // The lowest position among the items whose bits are set.
  static TX_FN i64 lowest_position(const Walk<wide>& walk, Index first, int lanes, u32 items) {
    i64 lowest = highest<i64>();
    do {
      const int item = __ffs(items) - 1;
      const auto place = locate<kUsed + 1>(walk, first + item / width * lanes);
      lowest = min(lowest, place.offsets[kUsed] + item % width * i64(walk.steps[kUsed]));
      items &= items - 1;
    } while (items && walk.inner_axes);  // along one axis, positions only rise
    return lowest;
  }

  static TX_FN State summarize(const Given& given, const Place<kUsed>& line, Index first,
                               int lanes) {
    const LineJob& job = given.job;
    const Walk<wide>& walk = given.walks[1];
    Bundle<A, width> a[depth] = {};
    Bundle<B, width> b[depth] = {};
    u32 present = 0;
#pragma unroll
    for (int j = 0; j < depth; ++j) {
      if (first + j * lanes >= walk.count) break;
      const auto place = locate<kUsed, width>(walk, first + j * lanes);
      const auto from = [&](int i) { return job.data[i] + line.offsets[i] + place.offsets[i]; };
      a[j] = load_bundle<A, width>(from(1), walk.steps[1], place.valid, job.packed & 2);
      if constexpr (F::arity == 2)
        b[j] = load_bundle<B, width>(from(2), walk.steps[2], place.valid, job.packed & 4);
      present |= ((1u << place.valid) - 1) << j * width;
    }

    Input items[kItems];
#pragma unroll
    for (int j = 0; j < depth; ++j) {
      const auto x = a[j].items();
      const auto y = b[j].items();
#pragma unroll
      for (int i = 0; i < width; ++i)
        items[j * width + i] = cast<Input>(F::apply(x.at[i], y.at[i], y.at[i]));
    }
    const auto position = [&](u32 chosen) { return lowest_position(walk, first, lanes, chosen); };
    using Block = Held<Input, typename R::Wide, kItems, decltype(position)>;
    constexpr u32 all = (1u << kItems) - 1;
    // With constants, the usual case needs no tests and no division.
    if (present == all) return R::summarize(Block{items, all, kItems, position}, job.options);
    return R::summarize(Block{items, present, __popc(present), position}, job.options);
  }

  static TX_FN void run(const Given& given) {
    const LineJob& job = given.job;
    const Seat seat(job.teams);
    const Index result = Index(blockIdx.x) * seat.lines + seat.line;
    const bool active = result < given.walks[0].count;
    const auto line = locate<kUsed>(given.walks[0], active ? result : 0);
    Words<State>* partials = reinterpret_cast<Words<State>*>(job.partials);
    const auto join = [&](State& a, State b) { R::merge(a, b, job.options); };

    State state = R::template start<typename R::Wide>(job.options);
    const Index count = !active ? 0 : job.pass ? job.segments : given.walks[1].count;
    const Index round = job.pass ? seat.lanes : seat.lanes * depth;
#pragma unroll 1
    for (Index at = blockIdx.y * round + seat.lane; at < count; at += gridDim.y * round)
      join(state, job.pass ? bit_cast<State>(partials[result * job.segments + at])
                           : summarize(given, line, at, seat.lanes));

    state = join_lanes(state, seat, join);
    if (!active || seat.lane) return;
    if (gridDim.y > 1)
      partials[result * job.segments + blockIdx.y] = bit_cast<Words<State>>(state);
    else store(job.data[0] + line.offsets[0], cast<Out>(R::finish(state, job.options)));
  }
};

TX_END
