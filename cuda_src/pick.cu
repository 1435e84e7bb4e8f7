// Gathers and scatters. No two threads write one element, so the order of writes is fixed.
#include "functors.h"
#include "walk.h"

TX_BEGIN

// At least `size` if it is out of range.
TX_FN u64 position(const char* index, i64 size) {
  const i64 given = load<i64>(index);
  return given < 0 ? given + size : given;
}

// The elements of a bundle share one index.
template <bool wide, int width, int depth, class T> struct Gather {
  using Given = Arguments<PickJob, wide, 1>;
  using Index = typename Walk<wide>::Index;

  static TX_FN void run(const Given& given) {
    const PickJob& job = given.job;
    const Walk<wide>& walk = given.walks[0];
    const Index first = Index(blockIdx.x) * (kThreads * depth) + threadIdx.x;
    Place<3> places[depth] = {};
    u64 positions[depth] = {};
    Bundle<T, width> bundles[depth] = {};
#pragma unroll
    for (int j = 0; j < depth; ++j) {
      if (first + j * kThreads >= walk.count) break;
      places[j] = locate<3, width>(walk, first + j * kThreads);
      positions[j] = position(job.data[2] + places[j].offsets[2], job.size);
    }
#pragma unroll
    for (int j = 0; j < depth; ++j) {
      if (first + j * kThreads >= walk.count) break;
      if (positions[j] < u64(job.size)) {
        const char* from = job.data[1] + places[j].offsets[1] + i64(positions[j]) * job.step;
        bundles[j] = load_bundle<T, width>(from, walk.steps[1], places[j].valid, true);
      } else if (job.failed) {
        atomicOr(job.failed, 1);
      }
    }
#pragma unroll
    for (int j = 0; j < depth; ++j) {
      if (first + j * kThreads >= walk.count) break;
      store_bundle<T, width>(job.data[0] + places[j].offsets[0], bundles[j].items(), walk.steps[0],
                             places[j].valid, true);
    }
  }
};

// A thread follows a line of `length` indices. Or, with an `order`, the indices are sorted, a
// fourth operand counts along their line, and one thread takes each run of equal ones.
template <bool wide, Name name, class Target, class Source> struct Scatter {
  using Given = Arguments<PickJob, wide, 1>;
  using Index = typename Walk<wide>::Index;
  static constexpr bool kReplaces = name == "copy";

  static TX_FN Target combined(Target old, const char* source) {
    if constexpr (kReplaces) return load<Source>(source);
    else return Functor<name, Target>::apply(old, load<Source>(source), old);
  }

  static TX_FN void follow_line(const PickJob& job, const Place<4>& place) {
    for (i64 j = 0; j < job.length; ++j) {
      const u64 at = position(job.data[2] + place.offsets[2] + j * job.index_step, job.size);
      if (at >= u64(job.size)) continue;
      char* target = job.data[0] + place.offsets[0] + i64(at) * job.step;
      const Target old = kReplaces ? Target{} : load<Target>(target);
      store(target, combined(old, job.data[1] + place.offsets[1] + j * job.source_step));
    }
  }

  static TX_FN void follow_run(const PickJob& job, const Place<4>& place) {
    const i64* index = reinterpret_cast<const i64*>(job.data[2] + place.offsets[2]);
    const i64* order = reinterpret_cast<const i64*>(job.order + place.offsets[2]);
    const i64 at = index[0], before = place.offsets[3], left = job.length - before;
    if (u64(at) >= u64(job.size)) return;
    // Only the last of a run matters if it replaces the others.
    if (kReplaces ? left > 1 && index[1] == at : before > 0 && index[-1] == at) return;
    char* target = job.data[0] + place.offsets[0] + at * job.step;
    Target value = kReplaces ? Target{} : load<Target>(target);
    for (i64 j = 0; j < left && index[j] == at; ++j)
      value = combined(value, job.data[1] + place.offsets[1] + order[j] * job.source_step);
    store(target, value);
  }

  static TX_FN void run(const Given& given) {
    const Index index = Index(blockIdx.x) * kThreads + threadIdx.x;
    if (index >= given.walks[0].count) return;
    const Place<4> place = locate<4>(given.walks[0], index);
    if (given.job.order) follow_run(given.job, place);
    else follow_line(given.job, place);
  }
};

TX_END
