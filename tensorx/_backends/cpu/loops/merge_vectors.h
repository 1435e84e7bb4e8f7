// How divide and conquer updates its vectors when it merges two halves.
#pragma once

#include "padded_lines.h"
#include "secular.h"

TX_BEGIN

namespace {

// Real vectors as the rows of a square matrix. A vector's row is its slot.
template <class R> struct Basis {
  R* data = nullptr;
  i64 stride = 0;
  TX_FN R* operator[](i64 slot) const { return data + slot * stride; }
};

struct SlotRotation {
  i32 kept, dropped;
  double c, s;

  template <class R> TX_FN void apply(R& x, R& y) const {
    const R a = x, b = y;
    x = R(c) * a + R(s) * b, y = R(c) * b - R(s) * a;
  }
};

struct SlotMove { i32 from, to; };
struct SlotPole { i32 slot, pole; };

// What deflation decided. The slots and the columns from `begin` to `cut` are the first half, and
// those up to `end` the second. Vectors are 0 outside their own half until a rotation mixes them.
struct MergePlan {
  i64 begin, cut, end;
  SlotRotation* rotations;
  SlotMove* moves;      // these clear the first slots for the new vectors
  SlotPole* present[2];  // the vectors that stay in the equation and reach into each half
  i64 rotation_count = 0, move_count = 0, present_count[2] = {};
};

template <class R> struct MergeVectors {
  using V = Vec<double>;
  static constexpr i64 kRoots = 24, kDepth = 128;  // of a task, and of a step
  static constexpr i64 size = sizeof(R), width = kPanelWidth<R>;
  static constexpr i64 kScratchBytes = kRoots * kDepth * size;

  // The elements of `packed` for each slot, if the matrix has n rows.
  static i64 packed_stride(i64 n) { return ceil_divide(n / 2 + 1, width) * width; }

  const MergePlan& plan;
  Basis<R> basis;
  R* packed;

  i64 edge(int half) const { return half ? plan.cut : plan.begin; }
  i64 columns(int half) const { return half ? plan.end - plan.cut : plan.cut - plan.begin; }
  i64 panels(int half) const { return ceil_divide(columns(half), width); }

  R* panel(int half, i64 number) const {
    const i64 before = half ? panels(0) * plan.present_count[0] : 0;
    return packed + (before + number * plan.present_count[half]) * width;
  }

  // Rotates, packs and moves one panel of columns.
  void prepare(int half, i64 number, i64 first_rotation) const {
    const i64 left = edge(half) + number * width;
    const i64 count = min(width, columns(half) - number * width);
    const auto copy = [&](R* to, const R* from) TX_LAMBDA {
      copy_bytes(reinterpret_cast<char*>(to), reinterpret_cast<const char*>(from), count * size);
    };
    for (i64 i = first_rotation; i < plan.rotation_count; ++i) {
      const SlotRotation rotation = plan.rotations[i];
      R* __restrict x = basis[rotation.kept] + left;
      R* __restrict y = basis[rotation.dropped] + left;
      for (i64 j = 0; j < count; ++j) rotation.apply(x[j], y[j]);
    }
    R* to = panel(half, number);
    for (i64 i = 0; i < plan.present_count[half]; ++i, to += width)
      copy(to, basis[plan.present[half][i].slot] + left);
    for (i64 i = 0; i < plan.move_count; ++i)
      copy(basis[plan.moves[i].to] + left, basis[plan.moves[i].from] + left);
  }

  // One half of the new vectors of some roots. Their coefficients exist only a block at a time.
  template <bool singular>
  void combine(const Secular<singular>& equation, bool left, int half, i64 top, R* block) const {
    const i64 roots = min(kRoots, equation.count - top), total = plan.present_count[half];
    const auto out =
        view_of(basis[plan.begin + top] + edge(half), roots, columns(half), basis.stride);
    if (total == 0) clear_matrix(out);
    for (i64 front = 0; front < total; front += kDepth) {
      const i64 depth = min(kDepth, total - front);
      for (i64 j = 0; j < roots; j += kLanes<V>) {
        const V from = equation.read(equation.origin, top + j);
        const V by = equation.read(equation.offset, top + j);
        const V scale = equation.read(left ? equation.left_scale : equation.scale, top + j);
        for (i64 i = 0; i < depth; ++i) {
          const i64 pole = plan.present[half][front + i].pole;
          V x = equation.component(pole, from, by);
          if (singular && left) x = equation.left_component(pole, x);
          store(block + i * kRoots + j, convert<R>(x * scale));
        }
      }
      for (i64 number = 0; number < panels(half); ++number) {
        const i64 count = min(width, out.columns - number * width);
        multiply(out.column_range(number * width, count), front ? Update::kAdd : Update::kAssign,
                 view_of(block, depth, roots, kRoots).transposed(),
                 view_of(panel(half, number) + front * width, depth, count, width));
      }
    }
  }

  template <bool singular>
  void run(const Phases& phases, const Secular<singular>& equation, bool left,
           i64 first_rotation) const {
    const double n = plan.end - plan.begin, k = equation.count;
    const double copied = k / 2 + 3 * plan.rotation_count + plan.move_count;
    phases.run(panels(0) + panels(1), 0.05 * size * n * copied, [&](i64 begin, i64 end, char*) {
      for (i64 task = begin; task < end; ++task) {
        const int half = task >= panels(0);
        prepare(half, task - half * panels(0), first_rotation);
      }
    });
    const i64 groups = ceil_divide(equation.count, kRoots);
    phases.run(2 * groups, k * k * (0.2 + n * size / 600), [&](i64 begin, i64 end, char* scratch) {
      for (i64 task = begin; task < end; ++task) {
        const int half = task >= groups;
        const i64 top = (task - half * groups) * kRoots;
        combine(equation, left, half, top, reinterpret_cast<R*>(scratch));
        if (k > 256) poll_interrupts();
      }
    });
  }
};

}  // namespace

TX_END
