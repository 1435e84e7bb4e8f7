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
  using Given = Arguments<IndexJob, wide, 1>;
  using Index = typename Walk<wide>::Index;

  static TX_FN void run(const Given& given) {
    const IndexJob& job = given.job;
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
// fourth operand numbers them, and one thread takes each run of equal ones and rounds its result
// once. Earlier launches may have combined aligned blocks of a long run, and blocks of those.
template <bool wide, Name name, class Target, class Source, class Total> struct Scatter {
  using Given = Arguments<IndexJob, wide, 1>;
  using Index = typename Walk<wide>::Index;
  static constexpr bool kReplaces = name == "copy";

  static TX_FN Total combined(Total old, Total next) {
    if constexpr (kReplaces) return next;
    else return Functor<name, Total>::apply(old, next, old);
  }

  static TX_FN Total source(const IndexJob& job, const Place<4>& place, i64 j) {
    return cast<Total>(load<Source>(job.data[1] + place.offsets[1] + j * job.source_step));
  }

  static TX_FN Total held(const char* target) {
    return kReplaces ? Total{} : cast<Total>(load<Target>(target));
  }

  static TX_FN void follow_line(const IndexJob& job, const Place<4>& place) {
    for (i64 j = 0; j < job.length; ++j) {
      const u64 at = position(job.data[2] + place.offsets[2] + j * job.index_step, job.size);
      if (at >= u64(job.size)) continue;
      char* target = job.data[0] + place.offsets[0] + i64(at) * job.step;
      store(target, cast<Target>(combined(held(target), source(job, place, j))));
    }
  }

  static TX_FN i64 span(int level) { return 1ll << kLevelBits * level; }

  static TX_FN Total& partial(const IndexJob& job, int level, i64 number) {
    return reinterpret_cast<Total*>(job.partials[level - 1])[number >> kLevelBits * level];
  }

  // The block of that level which begins j after the thread's index.
  static TX_FN Total block(const IndexJob& job, const Place<4>& place, int level, i64 j) {
    if (level) return partial(job, level, place.offsets[3] + j);
    return source(job, place, reinterpret_cast<const i64*>(job.order + place.offsets[2])[j]);
  }

  static TX_FN void build(const IndexJob& job, const Place<4>& place, const i64* index) {
    if (index[0] != index[span(job.levels + 1) - 1]) return;
    Total total = block(job, place, job.levels, 0);
#pragma unroll 8
    for (int i = 1; i < span(1); ++i)
      total = combined(total, block(job, place, job.levels, i * span(job.levels)));
    partial(job, job.levels + 1, place.offsets[3]) = total;
  }

  static TX_FN void follow_run(const IndexJob& job, const Place<4>& place, const i64* index) {
    const i64 at = index[0], before = place.offsets[3] & job.line_mask, left = job.length - before;
    if (u64(at) >= u64(job.size)) return;
    // Only the last of a run matters if it replaces the others.
    if (kReplaces ? left > 1 && index[1] == at : before > 0 && index[-1] == at) return;
    char* target = job.data[0] + place.offsets[0] + at * job.step;
    Total total = held(target);
    for (i64 j = 0; j < left && index[j] == at;) {
      int level = 0;
      for (; level < job.levels; ++level) {
        const i64 next = span(level + 1);
        if ((before + j) & (next - 1) || j + next > left || index[j + next - 1] != at) break;
      }
      total = combined(total, block(job, place, level, j));
      j += span(level);
    }
    store(target, cast<Target>(total));
  }

  static TX_FN void run(const Given& given) {
    const IndexJob& job = given.job;
    const Index number = Index(blockIdx.x) * kThreads + threadIdx.x;
    if (number >= given.walks[0].count) return;
    const Place<4> place = locate<4>(given.walks[0], number);
    const i64* index = reinterpret_cast<const i64*>(job.data[2] + place.offsets[2]);
    if (!job.order) follow_line(job, place);
    else if (!kReplaces && job.building) build(job, place, index);
    else follow_run(job, place, index);
  }
};

TX_END
