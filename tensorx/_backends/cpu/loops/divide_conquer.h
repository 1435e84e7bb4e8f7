// Divide and conquer for the eigenvalues of a symmetric tridiagonal matrix (Cuppen), or the
// singular values of an upper bidiagonal one (Gu and Eisenstat), with or without the vectors.
//
// The values are found in double, from only the first and last components of the vectors. So
// values alone take quadratic time, and the vectors may have a lower precision.
#pragma once

#include "merge_vectors.h"

TX_BEGIN

namespace {

// Every array has an item for each slot, so parts that are solved at once share nothing.
template <bool singular> struct DivideAndConquer {
  using Equation = Secular<singular>;
  static constexpr i64 lanes = Equation::lanes;
  static constexpr i64 kSplitLeaf = 8, kSubtree = 128;  // rows of a leaf, and of a serial task

  i64 n;
  double *d, *e;  // the matrix. The values replace d
  i32* order;     // the slots by ascending value
  double *first, *last;  // the end components of each right vector
  double *weight, *kept_first, *kept_last;
  i32 *sorted, *kept, *dropped;
  u8* halves;  // bit h is set if the vector reaches into half h
  Equation equations;
  MergePlan plans;
  double epsilon, close;  // the tolerances of deflation and of the roots
  bool failed;

  // Room for the bases, of which a symmetric matrix has only the right one, and for the packed
  // copies that MergeVectors makes. Without `right`, only the values are found.
  struct Vectors {
    char *left = nullptr, *right = nullptr, *packed = nullptr;
    i64 left_stride = 0, right_stride = 0;
  };
  Vectors vectors;
  bool single;  // whether they are floats

  DivideAndConquer(Arena& arena, i64 n, bool single) : n(n), single(single) {
    for (double** array : (double**[]){&d, &e, &first, &last, &weight, &kept_first, &kept_last,
                                       &equations.d, &equations.z, &equations.origin,
                                       &equations.offset, &equations.scale, &equations.left_scale})
      *array = take<double>(arena, n + lanes + 1);
    for (i32** array : (i32**[]){&order, &sorted, &kept, &dropped}) *array = take<i32>(arena, n);
    halves = take<u8>(arena, n);
    plans.rotations = take<SlotRotation>(arena, n), plans.moves = take<SlotMove>(arena, n);
    for (SlotPole*& list : plans.present) list = take<SlotPole>(arena, n);
  }

  // Calls f(basis, whether it is the left one) for each basis.
  template <class F> TX_FN void with_bases(F f) const {
    for (int left = 0; vectors.right && left <= singular; ++left) {
      char* const data = left ? vectors.left : vectors.right;
      const i64 stride = left ? vectors.left_stride : vectors.right_stride;
      if (single) f(Basis<float>{reinterpret_cast<float*>(data), stride}, left);
      else f(Basis<double>{reinterpret_cast<double*>(data), stride}, left);
    }
  }

  void fail() { __atomic_store_n(&failed, true, __ATOMIC_RELAXED); }

  void insert_sorted(i32* list, i64 count, i32 slot) const {
    for (; count > 0 && d[list[count - 1]] > d[slot]; --count) list[count] = list[count - 1];
    list[count] = slot;
  }

  void merge_sorted(i32* to, const i32* a, i64 a_count, const i32* b, i64 b_count) const {
    const i32 *a_end = a + a_count, *b_end = b + b_count;
    while (a != a_end && b != b_end) {
      const bool second = d[*b] < d[*a];
      *to++ = second ? *b : *a;
      a += !second, b += second;
    }
    while (a != a_end) *to++ = *a++;
    while (b != b_end) *to++ = *b++;
  }

  // A `wide` part of a bidiagonal matrix has one row fewer than its columns. Its last slot holds
  // the right vector of its null space.
  void solve_leaf(i64 begin, i64 end, bool wide) {
    const i64 columns = end - begin, rows = columns - wide;
    const bool needs_vectors = vectors.right || columns < n;
    LeafVector bases[1 + singular][kLeaf];
    for (i64 i = 0; needs_vectors && i < columns; ++i)
      for (auto& basis : bases) basis[i] = {}, basis[i].at[i] = 1;
    LeafVector* const right = needs_vectors ? bases[0] : nullptr;
    double *const diagonal = d + begin, *const above = e + begin;
    if constexpr (singular) {
      double bulge = wide ? above[rows - 1] : 0;
      for (i64 i = rows - 1; wide && i >= 0; --i) {
        const Givens turn = Givens::of(diagonal[i], bulge);
        diagonal[i] = turn.r;
        if (i) bulge = -turn.s * above[i - 1], above[i - 1] *= turn.c;
        rotate(right[i], right[rows], turn);
      }
      LeafVector* const left = vectors.right ? bases[1] : nullptr;
      if (!bidiagonal_qr(diagonal, above, rows, left, right, epsilon / 2)) fail();
    } else if (!tridiagonal_qr(diagonal, above, rows, right, epsilon / 2)) {
      fail();
    }
    for (i64 i = 0; i < rows; ++i) insert_sorted(order + begin, i, begin + i);
    for (i64 i = 0; right && i < columns; ++i)
      first[begin + i] = right[i].at[0], last[begin + i] = right[i].at[columns - 1];
    with_bases([&](auto basis, bool left) {
      for (i64 i = 0; i < columns; ++i)
        for (i64 j = 0; j < columns; ++j) basis[begin + i][begin + j] = bases[left][i].at[j];
    });
  }

  // Moves the weight of slot `from` to `to`.
  void rotate_slots(MergePlan& plan, i32 to, i32 from, const Givens& turn) {
    const SlotRotation rotation = {to, from, turn.c, turn.s};
    plan.rotations[plan.rotation_count++] = rotation;
    rotation.apply(first[to], first[from]), rotation.apply(last[to], last[from]);
    weight[to] = turn.r, halves[to] |= halves[from];
  }

  // Lists the slots that are `kept` in the equation, and returns their number. The others are
  // `dropped`: their weight is negligible, or a rotation has given it to a close neighbour.
  i64 deflate(MergePlan& plan, bool wide, double& scale) {
    const i64 begin = plan.begin, cut = plan.cut, end = plan.end, joint = cut - 1;
    const i64 count = end - begin - wide - singular;
    i32 *const list = sorted + begin, *const keep = kept + begin;
    merge_sorted(list, order + begin, cut - begin - singular, order + cut, end - cut - wide);
    double largest = max(max(abs(d[list[0]]), abs(d[list[count - 1]])), abs(e[joint]));
    if (singular) largest = max(largest, abs(d[joint]));
    scale = unit_scale(largest);
    const double tolerance = 2 * epsilon * largest * scale;
    const double alpha = singular ? d[joint] * scale : sqrt(abs(e[joint]) * scale);
    const double beta = singular ? e[joint] * scale : copysign(alpha, e[joint]);
    for (i64 i = begin; i < cut; ++i) weight[i] = alpha * last[i], last[i] = 0, halves[i] = 1;
    for (i64 i = cut; i < end; ++i) weight[i] = beta * first[i], first[i] = 0, halves[i] = 2;
    i64 k = 0, drops = 0;
    if constexpr (singular) {
      if (wide) rotate_slots(plan, joint, end - 1, Givens::of(weight[joint], weight[end - 1]));
      if (abs(weight[joint]) < tolerance / 8) weight[joint] = tolerance / 8;
      d[joint] = 0, keep[k++] = joint;
    }
    for (i64 i = 0; i < count; ++i) {
      const i32 slot = list[i];
      const double z = weight[slot];
      if (abs(singular ? z : z * alpha) <= tolerance) {
        insert_sorted(dropped + begin, drops++, slot);
        continue;
      }
      if (k > singular) {
        const i32 before = keep[k - 1];
        const double apart = d[slot] - d[before], y = weight[before];
        if (singular ? apart * scale <= tolerance
                     : abs(apart * scale * y * z) <= tolerance * (y * y + z * z)) {
          const Givens turn = Givens::of(z, y);
          rotate_slots(plan, slot, before, turn);
          if (!singular) d[before] += turn.s * turn.s * apart, d[slot] -= turn.s * turn.s * apart;
          insert_sorted(dropped + begin, drops++, before);
          --k;
        }
      }
      keep[k++] = slot;
    }
    return k;
  }

  void merge(const Phases& phases, i64 begin, i64 cut, i64 end, bool wide, bool outermost) {
    MergePlan plan = {begin, cut, end, plans.rotations + begin, plans.moves + begin,
                      {plans.present[0] + begin, plans.present[1] + begin}};
    double scale;
    const i64 k = deflate(plan, wide, scale), drops = end - begin - wide - k;
    const Equation& all = equations;
    const Equation equation = {k, all.d + begin, all.z + begin, all.origin + begin,
                               all.offset + begin, all.scale + begin, all.left_scale + begin};
    double total = 0;
    for (i32 i = 0; i < k; ++i) {
      const i32 slot = kept[begin + i];
      equation.d[i] = d[slot] * scale, equation.z[i] = weight[slot];
      kept_first[begin + i] = first[slot], kept_last[begin + i] = last[slot];
      total += weight[slot] * weight[slot];
      for (int half = 0; half < 2; ++half) {
        plan.present[half][plan.present_count[half]] = {slot, i};
        plan.present_count[half] += halves[slot] >> half & 1;
      }
    }
    if (singular && k > 1) equation.d[1] = max(equation.d[1], epsilon / 4);
    const i32* vacant = kept + begin;
    for (i32* slot = dropped + begin; slot != dropped + begin + drops; ++slot) {
      if (*slot >= begin + k) continue;
      while (*vacant < begin + k) ++vacant;
      const i32 from = *slot, to = *slot = *vacant++;
      plan.moves[plan.move_count++] = {from, to};
      d[to] = d[from], first[to] = first[from], last[to] = last[from];
    }

    const auto by_lanes = [&](double nanoseconds, const auto& f) {
      phases.run(ceil_divide(k, lanes), nanoseconds * k * k / lanes, [&](i64 from, i64 to, char*) {
        for (i64 task = from; task < to; ++task) f(task * lanes);
      });
    };
    by_lanes(6, [&](i64 at) {
      if (!equation.find_roots(at, total, close)) fail();
    });
    if (vectors.right || !outermost) {
      by_lanes(1.5, [&](i64 at) { equation.correct_weights(at); });
      by_lanes(1.5, [&](i64 at) {
        equation.measure(at, kept_first + begin, kept_last + begin, first + begin, last + begin);
      });
    }
    for (i64 j = 0; j < k; ++j) {
      d[begin + j] = equation.value(j) / scale;
      insert_sorted(kept + begin, j, begin + j);
    }
    merge_sorted(order + begin, kept + begin, k, dropped + begin, drops);
    with_bases([&]<class R>(Basis<R> basis, bool left) {
      R* packed = reinterpret_cast<R*>(vectors.packed) + begin * MergeVectors<R>::packed_stride(n);
      // The first rotation of a wide part is of its null vectors, which only the right side has.
      MergeVectors<R>{plan, basis, packed}.run(phases, equation, left, left && wide);
    });
  }

  // Whether small singular values may be known far better than to the rounding of the largest.
  bool graded(i64 begin, i64 size) const {
    double largest = 0;
    for (i64 i = begin; i < begin + size - 1; ++i)
      largest = max(largest, max(abs(d[i]), abs(e[i])));
    return estimate_smallest({d + begin, 1}, {e + begin, 1}, size - 1, 0) < 0x1p-20 * largest;
  }

  // A block with no negligible e.
  void solve_block(const Phases& phases, i64 begin, i64 size) {
    if (size <= (singular && !vectors.right ? kSplitLeaf : kLeaf))
      return solve_leaf(begin, begin + size, false);
    if (singular && !vectors.right && graded(begin, size))
      return phases.run(1, 30.0 * size * size, [&](i64, i64, char*) {
        if (!bidiagonal_qr(d + begin, e + begin, size, nullptr, nullptr, epsilon / 2)) fail();
        for (i64 i = 0; i < size; ++i) insert_sorted(order + begin, i, begin + i);
      });
    int depth = 0;
    while (kSplitLeaf << depth < size) ++depth;
    const i64 leaves = 1ll << depth, group = min(leaves, kSubtree / kSplitLeaf);
    const auto edge = [&](i64 leaf) { return begin + (size * leaf >> depth); };
    const auto merge_all = [&](const Phases& with, i64 from, i64 to, i64 span) {
      for (; from < to; from += span)
        merge(with, edge(from), edge(from + span / 2), edge(from + span),
              singular && from + span < leaves, span == leaves);
    };
    for (i64 leaf = 1; !singular && leaf < leaves; ++leaf) {
      const i64 cut = edge(leaf);
      d[cut - 1] -= abs(e[cut - 1]), d[cut] -= abs(e[cut - 1]);
    }
    phases.run(leaves / group, 700.0 * size, [&](i64 first_group, i64 last_group, char* scratch) {
      const Phases alone = {phases.scratch_bytes, scratch, true};
      for (i64 from = first_group * group; from < last_group * group; from += group) {
        for (i64 leaf = from; leaf < from + group; ++leaf)
          solve_leaf(edge(leaf), edge(leaf + 1), singular && leaf + 1 < leaves);
        for (i64 span = 2; span <= group; span *= 2) merge_all(alone, from, from + group, span);
      }
    });
    for (i64 span = 2 * group; span <= leaves && !failed; span *= 2)
      merge_all(phases, 0, leaves, span);
  }

  // Returns whether it converged.
  bool solve(const Phases& phases, const Vectors& given) {
    vectors = given, failed = false;
    // Small singular values that stand alone are worth more than the precision of floats.
    const bool coarse = single && (vectors.right || !singular);
    epsilon = coarse ? kEpsilon<float> / 2 : kEpsilon<double>, close = coarse ? 0x1p-10 : 0x1p-19;
    with_bases([&](auto basis, bool) {
      const i64 bytes = n * sizeof(*basis.data);
      phases.run(n, 0.03 * n * bytes, [&](i64 begin, i64 end, char*) {
        for (i64 i = begin; i < end; ++i) memset(basis[i], 0, bytes);
      });
    });
    for (i64 begin = 0, end = 1; end <= n; ++end) {
      if (end < n && !negligible(e[end - 1], d[end - 1], d[end], singular ? 0 : epsilon / 2))
        continue;
      solve_block(phases, begin, end - begin);
      if (failed) return false;
      merge_sorted(sorted, order, begin, order + begin, end - begin);
      memcpy(order, sorted, end * sizeof(i32));
      begin = end;
    }
    return true;
  }
};

}  // namespace

TX_END
