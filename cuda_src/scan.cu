// Running reductions. A team of lanes moves along each line, a bundle for each lane at a time.
// Lines that are few and long are cut into segments, which a first pass totals.
#include "products.h"
#include "teams.h"
// After the conversions:
#include "_backends/scalar/lookup.h"
#include "_backends/scalar/scanners.h"

TX_BEGIN

template <class R> struct Joinable {
  using Wide = typename R::Wide;
  using Field = Choose<ComplexValued<Wide>, double, Wide>;
  using State = Pack<Field, R::kFields>;

  static TX_FN State start() { return R::template start<Field>(); }
  static TX_FN Wide step(State& state, Wide x) { return R::step(state, x); }
  static TX_FN void join(State& state, State later) { R::join(state, later); }
};

template <class V> struct RunningProduct {
  using Wide = V;
  using State = Scaled<V>;

  static TX_FN State start() { return State::one(); }
  static TX_FN void join(State& state, State later) { state.multiply_by(later); }
  static TX_FN V step(State& state, V x) {
    state.multiply_by(State::of(x));
    return state.unscaled();
  }
};

template <Name name, class Out> constexpr auto find_scanner() {
  using Ordered = Choose<HalfWidth<Out>, float, Choose<sizeof(Out) < 4, i32, Out>>;
  if constexpr (name == "max") return Joinable<Running<Ordered, Ordered, Greatest>>{};
  else if constexpr (name == "min") return Joinable<Running<Ordered, Ordered, Least>>{};
  else if constexpr (name == "logsumexp") return Joinable<RunningLogSumExp<double>>{};
  else if constexpr (name == "scaled_sum") return Joinable<RunningScaledSum>{};
  else if constexpr (Integer<Out>)
    return Joinable<Running<u64, u64, Choose<name == "sum", Plus, Times>>>{};
  else if constexpr (name == "prod")
    return RunningProduct<Choose<ComplexValued<Out>, Complex<double>, double>>{};
  else if constexpr (Float64<Out>) return Joinable<CompensatedRunningSum>{};
  else return Joinable<Running<float, double, Plus>>{};
}

// The first walk is over the lines, and the second along one.
template <bool wide, Name name, int width, class Out, class In> struct Scan {
  using Given = Arguments<LineJob, wide, 2>;
  using Index = typename Walk<wide>::Index;
  using S = decltype(find_scanner<name, Out>());
  using State = typename S::State;
  static_assert(sizeof(State) <= kMaxStateBytes);

  static TX_FN void run(const Given& given) {
    const LineJob& job = given.job;
    const Walk<wide>& walk = given.walks[1];
    const Seat seat(job.teams);
    const Index index = Index(blockIdx.x) * seat.lines + seat.line;
    const bool active = index < given.walks[0].count, totalling = job.pass == 0;
    const auto line = locate<2>(given.walks[0], active ? index : 0);
    Words<State>* totals = reinterpret_cast<Words<State>*>(job.partials);
    const auto join = [](State& a, State b) { S::join(a, b); };

    const Index rounds = (walk.count + seat.lanes - 1) / seat.lanes;
    const Index length = (rounds + job.segments - 1) / job.segments * seat.lanes;
    const Index begin = blockIdx.y * length, end = min(begin + length, walk.count);
    const auto place_of = [&](Index at) {
      return active && at < end ? locate<2, width>(walk, at) : Place<2>{};
    };
    const auto fetch = [&](const Place<2>& place) {
      const char* from = job.data[1] + line.offsets[1] + place.offsets[1];
      return load_bundle<In, width>(from, walk.steps[1], place.valid, job.packed & 2);
    };
    const auto sweep = [](State& state, Bundle<In, width> bundle, int valid) {
      const auto items = bundle.items();
      Items<Out, width> results = {};
#pragma unroll
      for (int i = 0; i < width; ++i)
        if (i < valid)
          results.at[i] = cast<Out>(S::step(state, cast<typename S::Wide>(items.at[i])));
      return results;
    };

    // The operations commute, so a total needs only one exchange between the lanes.
    State carry = S::start();
    if (totalling) {
#pragma unroll 2
      for (Index at = begin + seat.lane; at < end; at += seat.lanes) {
        const auto place = place_of(at);
        sweep(carry, fetch(place), place.valid);
      }
    } else if (active) {
      for (u32 earlier = seat.lane; earlier < blockIdx.y; earlier += seat.lanes)
        join(carry, bit_cast<State>(totals[index * job.segments + earlier]));
    }
    if (job.segments > 1) carry = scan_lanes(S::start(), carry, seat, join).total;
    if (totalling) {
      if (active && seat.lane == 0)
        totals[index * job.segments + blockIdx.y] = bit_cast<Words<State>>(carry);
      return;
    }

    auto next_place = place_of(begin + seat.lane);
    auto next = fetch(next_place);
#pragma unroll 1
    for (Index at = begin; at < end; at += seat.lanes) {
      const auto place = next_place;
      const auto bundle = next;
      next_place = place_of(at + seat.lanes + seat.lane);
      next = fetch(next_place);  // in flight during the exchange
      Scanned<State> scanned = {carry, carry};
      if (seat.lanes > 1) {
        State own = S::start();
        sweep(own, bundle, place.valid);
        scanned = scan_lanes(carry, own, seat, join);
      }
      store_bundle(job.data[0] + line.offsets[0] + place.offsets[0],
                   sweep(scanned.before, bundle, place.valid), walk.steps[0], place.valid,
                   job.packed & 1);
      carry = seat.lanes > 1 ? scanned.total : scanned.before;
    }
  }
};

TX_END
