// Determinants and linear systems, a block of matrices at a time.
#pragma once

#include "poll.h"
#include "small_blocks.h"
#include "small_elimination.h"
// After the vector overloads:
#include "../../scalar/math/log.h"

TX_BEGIN
namespace in_lanes {

template <class Z>
[[gnu::noinline]] void factor_groups(Z* a, Real<Z>* pivots, i64 groups, i64 rows, i64 columns) {
  by_shape<Z>(rows, columns, [&]<int N>(i64 m, i64 n) TX_LAMBDA {
    for (i64 g = 0; g < groups; ++g)
      factor_lu<N>(Matrix<Z>{a + g * m * n, n}, m, n, pivots + g * min(m, n));
  });
}

// Swaps take most of it, unless they are unrolled.
template <class Z> double time_to_factor(i64 rows, i64 columns) {
  const bool unrolled = !ComplexValued<Z> && rows == columns && rows <= 4;
  return rows * columns * (unrolled ? 1 : 6 + 0.1 * min(rows, columns));
}

// The LU factors of a block of square matrices. Where a pivot is so large or small that something
// may have overflowed or underflowed, they are of the matrix with row i times 2^row_shifts[i] and
// column j times 2^column_shifts[j].
template <class Z> struct Factors {
  using V = Real<Z>;
  i64 n;
  Z* a;
  V *pivots, *row_shifts, *column_shifts;
  Mask<V>* singular;
  bool is_scaled = false;

  static TX_FN i64 bytes(i64 n) { return n * n * sizeof(Z) + (3 * n + 1) * sizeof(V); }

  TX_FN Factors(Block<V>& block, i64 n)
      : n(n), a(block.template take<Z>(n * n)), pivots(block.template take<V>(n)),
        row_shifts(block.template take<V>(n)), column_shifts(block.template take<V>(n)),
        singular(block.template take<Mask<V>>(1)) {}

  // Finds the zeros of the diagonal, and returns the lanes in which it has an extreme item.
  template <int N = 0> TX_FN Mask<V> check_diagonal(i64 g) {
    const i64 n = N ? N : this->n;
    V least = infinity<V>(), largest{};
    each<N>(0, n, [&](i64 i) TX_LAMBDA {
      const V size = largest_part(a[g * n * n + i * (n + 1)]);
      least = min(size, least), largest = larger(size, largest);
    });
    singular[g] = least == V{};
    const V limit = constant<V>(0x1p60, 0x1p500);
    return !((least * limit > constant<V>(1)) & (largest < limit));
  }

  [[gnu::noinline]] void factor(const Block<V>& block, Stack source) {
    Mask<V> extreme[kMostGroups], some{};
    block.read(a, source, n, n);
    factor_groups(a, pivots, block.groups, n, n);
    by_shape<Z>(n, n, [&]<int N>(i64, i64) TX_LAMBDA {
      for (i64 g = 0; g < block.groups; ++g) some |= extreme[g] = check_diagonal<N>(g);
    });
    if (!(is_scaled = any(some))) return;
    block.read(a, source, n, n);
    for (i64 g = 0; g < block.groups; ++g) equilibrate(g, extreme[g]);
    factor_groups(a, pivots, block.groups, n, n);
    for (i64 g = 0; g < block.groups; ++g) check_diagonal(g);
  }

  static TX_FN V lowest() { return constant<V>(-20, -200); }  // of a scaled line's exponent

  // The least shift that brings a line's largest item, after `shifts`, to a safe size.
  [[gnu::noinline]] V shift_of(const Z* line, i64 step, const V* shifts, V highest) const {
    V top = -infinity<V>();
    for (i64 i = 0; i < n; ++i) {
      const V exponent = exponent_of(largest_part(line[i * step]), -infinity<V>());
      top = max(top, shifts ? exponent + shifts[i] : exponent);
    }
    return select(isinf(top), V{}, min(max(top, lowest()), highest) - top);
  }

  [[gnu::noinline]] void shift(Z* line, i64 step, const V* shifts, V more) const {
    for (i64 i = 0; i < n; ++i) line[i * step] = shifted_far(line[i * step], shifts[i] + more);
  }

  void equilibrate(i64 g, Mask<V> extreme) {
    Z* matrix = a + g * n * n;
    V *rows = row_shifts + g * n, *columns = column_shifts + g * n;
    const V highest = constant<V>(90, 700);
    // Columns come first, because scaling them changes no pivot.
    for (i64 j = 0; j < n; ++j)
      columns[j] = select(extreme, shift_of(matrix + j, n, nullptr, highest), V{});
    for (i64 i = 0; i < n; ++i) {
      rows[i] = select(extreme, shift_of(matrix + i * n, 1, columns, highest), V{});
      shift(matrix + i * n, 1, columns, rows[i]);
    }
  }

  // Fits a right-hand side to the scaled matrix, and returns its own shift.
  V scale_side(i64 g, Z* side, i64 step, V highest) const {
    V moved{};
    for (i64 i = g * n; i < (g + 1) * n; ++i) moved += abs(row_shifts[i]) + abs(column_shifts[i]);
    const V* rows = row_shifts + g * n;
    const V own = select(moved > V{}, shift_of(side, step, rows, highest), V{});
    shift(side, step, rows, own);
    return own;
  }
};

template <class Z> struct Determinant {
  using V = Real<Z>;

  static Cost cost(const MatrixParams& params) {
    const i64 n = params.rows;
    return {Factors<Z>::bytes(n) + 3 * i64(sizeof(Z)),
            time_of<Z>(10, n * n, time_to_factor<Z>(n, n))};
  }

  static void run(const MatrixParams& params, Block<V> block) {
    const i64 n = params.rows;
    Factors<Z> factors(block, n);
    Z *values = block.template take<Z>(1), *signs = block.template take<Z>(1);
    V* logs = block.template take<V>(1);
    factors.factor(block, stack_of(params.a));
    for (i64 g = 0; g < block.groups; ++g) {
      // The product is mantissa * 2^exponent, and neither can overflow.
      Z mantissa = from_real<Z>(constant<V>(1));
      V exponent{};
      for (i64 i = 0; i < n; ++i) {
        const Z pivot = factors.a[g * n * n + i * (n + 1)];
        const V own = exponent_of(largest_part(pivot));
        const Z product = mantissa * shifted(pivot, -own);
        mantissa = select(factors.pivots[g * n + i] == index<V>(i), product, -product);
        exponent += own;
        if (factors.is_scaled)
          exponent -= factors.row_shifts[g * n + i] + factors.column_shifts[g * n + i];
      }
      mantissa = mantissa + Z{};  // a singular matrix gives +0
      values[g] = shifted_far(mantissa, exponent);
      if (!params.second.data && !params.third.data) continue;
      const V size = ComplexValued<Z> ? sqrt(add_square(V{}, mantissa)) : abs(real(mantissa));
      signs[g] = per_part(mantissa, [&](V x) TX_LAMBDA {
        return select(size > V{}, ComplexValued<Z> ? x / size : copysign(constant<V>(1), x), x);
      });
      const auto [more, rest] = decompose(size);
      const Decomposed<V> magnitude = {exponent + more, rest};
      logs[g] = with_log_limits(size, log_in_base<LogBase::kE>(magnitude));
    }
    block.write(params.first, values, 1, 1);
    block.write(params.second, signs, 1, 1);
    block.write(params.third, logs, 1, 1);
  }
};

enum class System { kSolve, kInverse, kFactored, kTriangular };

// Lanes hold matrices, or else the columns of `b` if a few matrices have many. A matrix that all
// the lanes share is prepared once. Each column meets the same arithmetic either way.
template <class Z> struct Solver {
  using V = Real<Z>;
  static constexpr i64 lanes = kLanes<V>, itemsize = sizeof(Z) / lanes;
  const MatrixParams& params;
  System system;
  i64 n = params.rows, sides = system == System::kInverse ? n : params.sides;
  bool factorises = system == System::kSolve || system == System::kInverse;
  bool shared = !params.a.strides[0] && (system != System::kFactored || !params.pivots.strides[0]);

  double matrix_time = time_of<Z>(5, n * n, factorises ? time_to_factor<Z>(n, n) : n * n);
  double side_time = time_of<Z>(2, 2 * n, 0.5 * n * n);
  double time_by_matrices =
      ceil_divide(params.count, lanes) * (!shared * matrix_time + sides * side_time);
  double time_by_columns =
      params.count * (!shared * matrix_time + 30 + ceil_divide(sides, lanes) * side_time);
  bool by_columns = system != System::kInverse && sides > 1 && time_by_columns < time_by_matrices;

  i64 width = by_columns ? 1 : min<i64>(sides, kSmallMatrix);  // of `b`, at a time
  Cost cost = {Factors<Z>::bytes(n) + i64(n * sizeof(V) + n * width * sizeof(Z)), 0};
  i64 capacity = lanes * (by_columns ? kMostGroups : cost.groups_in_block());
  i64 blocks = ceil_divide(by_columns ? sides : params.count, capacity);

  [[gnu::noinline]] Solver(const MatrixParams& params, System system)
      : params(params), system(system) {}

  FusedPlan plan() const {
    return {blocks * (by_columns ? params.count : 1), capacity / lanes * cost.bytes,
            by_columns ? time_by_columns : time_by_matrices};
  }

  Substitution steps() const {
    if (system == System::kTriangular) {
      const Triangle kind = params.options & kUnitDiagonal ? kUnit : kGeneral;
      if (params.options & kUpper) return {false, false, kAbsent, kind, false};
      return {false, false, kind, kAbsent, false};
    }
    if (system == System::kFactored && params.options & kAdjoint)
      return {false, false, kGeneral, kUnit, true};
    return {system == System::kInverse, true, kUnit, kGeneral, false};
  }

  void prepare(const Block<V>& block, Factors<Z>& factors, V* order) const {
    const Stack a = stack_of(params.a);
    const bool adjoint = steps().permutes_last;
    if (factorises) {
      factors.factor(block, a);
    } else {
      block.read(factors.a, adjoint ? Stack{a.data, a.next, a.column, a.row} : a, n, n);
      if (ComplexValued<Z> && adjoint)
        for (i64 i = 0; i < block.groups * n * n; ++i) factors.a[i] = conj(factors.a[i]);
      for (i64 g = 0; g < block.groups; ++g) {
        factors.check_diagonal(g);
        if (system == System::kTriangular && params.options & kUnitDiagonal)
          factors.singular[g] = Mask<V>{};
      }
      if (system == System::kTriangular) return;
      block.read_pivots(factors.pivots, params.pivots, n);
    }
    by_shape<Z>(n, n, [&]<int N>(i64 n, i64) TX_LAMBDA {
      for (i64 g = 0; g < block.groups; ++g)
        order_rows<N>(order + g * n, factors.pivots + g * n, n, adjoint);
    });
  }

  // Group g of `b` goes with group g * step of the factors.
  [[gnu::noinline]] static void substitute_groups(Substitution steps, const Factors<Z>& factors,
                                                  const V* order, i64 step, Z* b, i64 groups,
                                                  i64 columns) {
    Z* const a = factors.a;
    Matrix<Z> x = {b, columns};
    // Single columns that share a matrix are solved together.
    if (!step && columns == 1 && !steps.from_identity)
      x = {b, 1, factors.n}, columns = groups, groups = 1;
    by_shape<Z>(factors.n, factors.n, [&]<int N>(i64 n, i64) TX_LAMBDA {
      for (i64 g = 0; g < groups; ++g, x.data += n * columns) {
        const Matrix<Z> matrix = {a + g * step * n * n, n};
        const V* rows = order + g * step * n;
        i64 side = 0;
        if constexpr (N == 0)
          for (; side + 4 <= columns; side += 4) substitute<N, 4>(steps, matrix, rows, x, n, side);
        for (; side < columns; ++side) substitute<N, 1>(steps, matrix, rows, x, n, side);
      }
    });
  }

  // Solves for one group of `b` with group g of the factors. A side keeps as much of its range as
  // it can, and is made small only if the substitution then overflows.
  [[gnu::noinline]] void substitute_scaled(Factors<Z> factors, const V* order, i64 g, Z* b,
                                           i64 columns) const {
    Substitution scaled_steps = steps();
    scaled_steps.from_identity = false;
    factors.a += g * n * n;
    Z given[kSmallMatrix * kSmallMatrix];
    V highest[kSmallMatrix], own[kSmallMatrix];
    for (i64 i = 0; i < n * columns; ++i)
      given[i] = system == System::kInverse ? from_real<Z>(constant<V>(i % (n + 1) == 0)) : b[i];
    for (i64 j = 0; j < columns; ++j) highest[j] = constant<V>(100, 900);
    for (int attempt = 0; attempt < 2; ++attempt) {
      memcpy(b, given, n * columns * sizeof(Z));
      for (i64 j = 0; j < columns; ++j) own[j] = factors.scale_side(g, b + j, columns, highest[j]);
      substitute_groups(scaled_steps, factors, order + g * n, 1, b, 1, columns);
      Mask<V> some{};
      for (i64 j = 0; j < columns; ++j) {
        // The first unknown is found last, from all the others.
        const Mask<V> overflowed = !(largest_part(b[j]) < infinity<V>());
        highest[j] = select(overflowed, factors.lowest(), highest[j]), some |= overflowed;
      }
      if (!any(some)) break;
    }
    for (i64 j = 0; j < columns; ++j)
      factors.shift(b + j, columns, factors.column_shifts + g * n, -own[j]);
  }

  [[gnu::noinline]] void work(i64 begin, i64 end, char* scratch) const {
    Block<V> room = {0, capacity, scratch};
    Factors<Z> factors(room, n);
    V* order = room.template take<V>(n);
    Z* x = room.template take<Z>(n * width);
    const i64 step = !shared && !by_columns;
    InterruptPoller poller;
    for (i64 task = begin; task < end; ++task) {
      const i64 matrix = by_columns ? task / blocks : 0;
      const i64 first = (task - matrix * blocks) * capacity;
      const Block<V> block = {first, min(capacity, (by_columns ? sides : params.count) - first)};
      const Block<V> lone = {matrix, 1};
      if (step || task == begin || (!shared && !first))
        prepare(step ? block : lone, factors, order);
      if (!by_columns || !first)
        (by_columns ? lone : block).write_flags(params.failed, factors.singular, step);
      Stack b = stack_of(params.b), out = stack_of(params.first, sides, itemsize);
      if (by_columns) {
        b = {b.from(matrix).data, b.column, b.row, 0};
        out = {out.from(matrix).data, out.column, out.row, 0};
      }
      for (i64 left = 0; left < (by_columns ? 1 : sides); left += width) {
        const i64 columns = min(width, sides - left);
        if (system != System::kInverse) block.read(x, b.from(0, left), n, columns);
        if (factors.is_scaled) {
          for (i64 g = 0; g < block.groups; ++g)
            substitute_scaled(factors, order, g * step, x + g * n * columns, columns);
        } else {
          substitute_groups(steps(), factors, order, step, x, block.groups, columns);
        }
        block.write(out.from(0, left), x, n, columns);
        poller.after(block.count * n * n * columns);
      }
    }
  }
};

}  // namespace in_lanes
TX_END
