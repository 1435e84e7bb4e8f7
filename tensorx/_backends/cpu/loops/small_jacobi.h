// Jacobi's method for the smallest real matrices, where it takes less than the QR iteration.
//
// As there, a lane that has converged turns by the identity, and the groups take turns.
#pragma once

#include "small_reflectors.h"
#include "small_rotations.h"

TX_BEGIN
namespace in_lanes {

// Makes a symmetric matrix diagonal, in its lower triangle.
template <int N, class V> struct TwoSided {
  V half_gap, off, excess;  // the rotation is needed if `excess` is positive

  TX_FN TwoSided(Matrix<V> a, i64 p, i64 q, bool)
      : half_gap((a(q, q) - a(p, p)) / 2), off(a(q, p)) {
    excess = off * off - mul_add(abs(a(p, p) * a(q, q)), roundoff_square<V>(), floor_square<V>());
  }

  static TX_FN void apply(Matrix<V> a, i64 p, i64 q, Rotation<V> rotation, V tangent) {
    const V off = a(q, p);
    a(p, p) = mul_add(tangent, off, a(p, p)), a(q, q) = mul_add(-tangent, off, a(q, q));
    a(q, p) = V{};
    each<N>(0, N, [&](i64 i) TX_LAMBDA {
      if (i != p && i != q) rotation.apply(a(max(i, p), min(i, p)), a(max(i, q), min(i, q)));
    });
  }
};

template <int N, class V> TX_FN V dot_columns(Matrix<V> a, i64 p, i64 q) {
  V sum = a(0, p) * a(0, q);
  each<N>(1, N, [&](i64 i) TX_LAMBDA { sum = mul_add(a(i, p), a(i, q), sum); });
  return sum;
}

// Makes the columns orthogonal.
template <int N, class V> struct OneSided {
  V half_gap, off, excess;

  TX_FN OneSided(Matrix<V> a, i64 p, i64 q, bool lenient) {
    const V first = dot_columns<N>(a, p, p), second = dot_columns<N>(a, q, q);
    const V mixed = dot_columns<N>(a, p, q), large = max(first, second);
    const V down = UnitScale<V>(large).down;  // fourth powers would overflow
    half_gap = (second - first) * down / 2, off = mixed * down;
    // A column that depends on the others shrinks at every sweep, until it reaches the floor.
    const V tolerance = roundoff_square<V>() * constant<V>(lenient ? 256 : 16);
    excess = off * mixed - mul_add(min(first, second) * (large * down), tolerance,
                                   constant<V>(0x1p-80, 0x1p300));
  }

  static TX_FN void apply(Matrix<V> a, i64 p, i64 q, Rotation<V> rotation, V) {
    each<N>(0, N, [&](i64 i) TX_LAMBDA { rotation.apply(a(i, p), a(i, q)); });
  }
};

// 1 / sqrt(1 + tangent^2) for a tangent up to 1, without the divider, which is the bottleneck.
// A minimax fit gives 15 bits, and each of Newton's steps doubles them.
template <class V> TX_FN V cosine_of(V tangent) {
  const V square = tangent * tangent, one = constant<V>(1);
  V cosine = horner(square, 1, -0.499354, 0.364941, -0.258634, 0.132766, -0.032621);
  TX_UNROLL for (int step = 0; step < (Float32<V> ? 1 : 2); ++step) {
    const V sine = tangent * cosine;
    cosine = mul_add(cosine / 2, mul_add(-sine, sine, mul_add(-cosine, cosine, one)), cosine);
  }
  return cosine;
}

// Sets `bases`, unless it is null, to the products of the rotations, with the vectors as columns or
// as rows.
template <int N, class Pair, bool as_columns, class V>
[[gnu::noinline]] void rotate_pairs(V* __restrict matrices, V* __restrict bases, Band<V>* bands,
                                    i64 groups) {
  constexpr int kPatience = 12, kMostSweeps = 40;
  const auto each_pair = [](auto f) TX_LAMBDA {
    each<N>(0, N, [&](i64 p) TX_LAMBDA { each<N>(p + 1, N, [&](i64 q) TX_LAMBDA { f(p, q); }); });
  };
  i64 starts[kMostGroups], count = groups;  // of the unfinished groups
  for (i64 g = 0; g < groups; ++g) {
    starts[g] = g * N * N;
    if (bases) set_identity<N>(Matrix<V>{bases + starts[g], N}, N, N);
  }
  for (int sweep = 0; count; ++sweep) {
    const bool lenient = sweep > kPatience;
    each_pair([&](i64 p, i64 q) TX_LAMBDA {
      // In three short loops, the processor overlaps more of the groups' roots and divisions.
      V tangents[kMostGroups], cosines[kMostGroups];
      for (i64 k = 0; k < count; ++k) {
        const Pair pair({matrices + starts[k], N}, p, q, lenient);
        tangents[k] = select(pair.excess > V{}, -pair.off / far_root(pair.half_gap, pair.off), V{});
      }
      for (i64 k = 0; k < count; ++k) cosines[k] = cosine_of(tangents[k]);
      for (i64 k = 0; k < count; ++k) {
        const Rotation<V> rotation = {cosines[k], tangents[k] * cosines[k]};
        Pair::apply({matrices + starts[k], N}, p, q, rotation, tangents[k]);
        if (!bases) continue;
        const Matrix<V> basis = {bases + starts[k], as_columns ? N : 1, as_columns ? 1 : N};
        each<N>(0, N, [&](i64 i) TX_LAMBDA { rotation.apply(basis(i, p), basis(i, q)); });
      }
    });
    if (sweep < N - 2) continue;
    const i64 before = count;
    count = 0;
    for (i64 k = 0; k < before; ++k) {
      V excess{};
      each_pair([&](i64 p, i64 q) TX_LAMBDA {
        excess = max(Pair({matrices + starts[k], N}, p, q, lenient).excess, excess);
      });
      if (sweep == kMostSweeps) bands[starts[k] / (N * N)].failed |= excess > V{};
      else starts[count] = starts[k], count += any_greater(excess, V{});
    }
  }
}

// Orthonormal columns along orthogonal ones of descending length, even where those vanish.
template <int N, class V> TX_FN void orthonormalise(Matrix<V> a, Matrix<V> u) {
  V taus[N];
  // A reflector would see the sign of a zero, which other lanes' rotations may have changed.
  each<N>(0, N, [&](i64 i) TX_LAMBDA { each<N>(0, N, [&](i64 j) TX_LAMBDA { a(i, j) += V{}; }); });
  each<N>(0, N - 1, [&](i64 k) TX_LAMBDA { taus[k] = clear_column<N>(a, k, k, N, N); });
  multiply_reflectors<N>(a, taus, N - 1, 0, u, N, N);
  each<N>(0, N, [&](i64 j) TX_LAMBDA {
    each<N>(0, N, [&](i64 i) TX_LAMBDA { u(i, j) = select(a(j, j) < V{}, -u(i, j), u(i, j)); });
  });
}

}  // namespace in_lanes
TX_END
