// The direct methods of _backends/scalar/fused/matrix_params.h, for matrices of any size.
#include "cholesky.h"
#include "lu.h"
#include "tall_qr.h"
// After the vector overloads:
#include "../../scalar/fused/matrix_params.h"

TX_BEGIN

namespace {

// One matrix of each stack. A method derives from this, takes its memory from `arena` as it is
// constructed, and has `nanoseconds()`, `staging()` (the scratch of a thread) and `run(phases)`.
template <class T> struct Item {
  using M = MatrixView<T>;
  const MatrixParams& params;
  Arena arena;
  const i64 rows = params.rows, columns = params.columns, least = min(rows, columns);
  i64 index = 0;

  char* data(const FusedOperand& stack) const { return stack.data + index * stack.strides[0]; }
  M input(const FusedInput& stack, i64 width) const {
    return {data(stack), rows, width, stack.strides[1], stack.strides[2]};
  }
  M a() const { return input(params.a, columns); }
  M result(const FusedOutput& stack, i64 height, i64 width) const {
    return {data(stack), height, width, width * M::size};
  }
  template <class U> void put(const FusedOutput& stack, U value) const {
    if (stack.data) store(data(stack), value);
  }
  template <class F> void fail_at_zero(F pivot) const {
    bool failed = false;
    for (i64 i = 0; i < rows; ++i) failed |= pivot(i) == T{};
    put(params.failed, failed);
  }
  double substitution_nanoseconds(double sides) const {
    return 5 * rows + product_nanoseconds<T>((rows + 8.0) * (rows + 8.0) / 2 * (sides + 8));
  }
  i64 staging() const { return 0; }
};

// Many right-hand sides are shared among the threads by panels. A few stay together, by columns
// if they would leave most lanes idle, and the threads share their products.
template <class T> struct System : Item<T> {
  using M = MatrixView<T>;
  using Item<T>::params, Item<T>::rows;
  const i64 sides = params.sides;
  const bool by_columns = sides == 1 || (rows >= 64 && sides * M::size <= 16);
  const bool together = by_columns || (rows >= 384 && sides <= kPanelWidth<T>);
  const i64 pitch = by_columns ? padded_row(rows * M::size) : sides * M::size;
  char* const buffer = this->arena.take(by_columns && sides > 1 ? sides * pitch : 0);

  i64 staging() const { return together ? 0 : staging_bytes<T>(rows, sides); }

  // Calls solve(part, phases or null) on copies of b's columns, which become the first result.
  template <class F> void solve_sides(const Phases& phases, int triangles, F solve) const {
    const M b = this->input(params.b, sides), x = this->result(params.first, rows, sides);
    if (together) {
      const M part = by_columns && sides > 1 ? M{buffer, rows, sides, M::size, pitch} : x;
      copy_matrix(part, b);
      solve(part, &phases);
      copy_matrix(x, part);
    } else {
      const double nanoseconds = triangles * this->substitution_nanoseconds(sides);
      each_panel(phases, x, nanoseconds, false, [&](const M& part, i64 left) {
        copy_matrix(part, b.column_range(left, part.columns));
        solve(part, nullptr);
      });
    }
  }
};

template <class T> struct SolveTriangular : System<T> {
  static constexpr const char* name = "solve_triangular";

  double nanoseconds() const { return this->substitution_nanoseconds(this->sides); }

  void run(const Phases& phases) {
    const i64 options = this->params.options;
    const Triangle<T> a = {this->a(), bool(options & kUpper), bool(options & kUnitDiagonal)};
    this->fail_at_zero([&](i64 i) { return a.unit_diagonal ? T{1} : a.matrix.get(i, i); });
    this->solve_sides(phases, 1, [&](const MatrixView<T>& x, const Phases* team) {
      substitute(a, x, team);
    });
  }
};

template <class T> struct LuSolve : System<T> {
  static constexpr const char* name = "lu_solve";

  double nanoseconds() const { return 2 * this->substitution_nanoseconds(this->sides); }

  void run(const Phases& phases) {
    const Triangle<T> l = {this->a(), false, true}, u = {this->a(), true};
    const FusedInput& pivots = this->params.pivots;
    const auto swap = [&](const MatrixView<T>& x, i64 i) {
      const i64 other = load<i32>(this->data(pivots) + i * pivots.strides[1]);
      swap_rows(x, i, min(max<i64>(other, 1), x.rows) - 1);
    };
    this->fail_at_zero([&](i64 i) { return u.matrix.get(i, i); });
    this->solve_sides(phases, 2, [&](const MatrixView<T>& x, const Phases* team) {
      if (this->params.options & kAdjoint) {
        substitute(u.adjoint(), x, team), substitute(l.adjoint(), x, team);
        for (i64 i = x.rows - 1; i >= 0; --i) swap(x, i);
      } else {
        for (i64 i = 0; i < x.rows; ++i) swap(x, i);
        substitute(l, x, team), substitute(u, x, team);
      }
    });
  }
};

template <class T> struct Solve : System<T> {
  static constexpr const char* name = "solve";
  Lu<T> lu{this->rows, this->rows, this->arena};

  double nanoseconds() const {
    return lu.nanoseconds() + 2 * this->substitution_nanoseconds(this->sides);
  }

  void run(const Phases& phases) {
    lu.factor(phases, this->a());
    this->fail_at_zero([&](i64 i) { return lu.pivot(i); });
    this->solve_sides(phases, 2, [&](const MatrixView<T>& x, const Phases* team) {
      lu.forward(x, team), lu.backward(x, team);
    });
  }
};

// Inverts L U, and then swaps the columns.
template <class T> struct Invert : Item<T> {
  static constexpr const char* name = "inv";
  using Item<T>::rows;
  Lu<T> lu{rows, rows, this->arena};
  i64* const sources = reinterpret_cast<i64*>(this->arena.take(rows * sizeof(i64)));

  double nanoseconds() const {
    return lu.nanoseconds() + 1.4 * this->substitution_nanoseconds(rows);
  }
  i64 staging() const { return max<i64>(staging_bytes<T>(rows, rows), rows * sizeof(T)); }

  void run(const Phases& phases) {
    const MatrixView<T> x = this->result(this->params.first, rows, rows);
    lu.factor(phases, this->a());
    this->fail_at_zero([&](i64 i) { return lu.pivot(i); });
    each_panel(phases, x, nanoseconds() - lu.nanoseconds(), false, [&](const auto& part, i64 left) {
      lu.forward_identity(part, left), lu.backward(part);
    });
    bool swapped = false;
    for (i64 i = 0; i < rows; ++i) sources[i] = i;
    for (i64 i = rows - 1; i >= 0; --i) {
      const i64 other = lu.swapped_with(i), source = sources[i];
      sources[i] = sources[other], sources[other] = source, swapped |= other != i;
    }
    phases.run(swapped ? rows : 0, 0.3 * rows * rows, [&](i64 begin, i64 end, char* scratch) {
      const i64 n = rows, *const order = sources;
      for (i64 i = begin; i < end; ++i) {
        T* const row = &x(i, 0);
        memcpy(scratch, row, n * sizeof(T));
        for (i64 j = 0; j < n; ++j) row[j] = reinterpret_cast<T*>(scratch)[order[j]];
      }
    });
  }
};

template <class T> struct Determinant : Item<T> {
  static constexpr const char* name = "det";
  using R = RealOf<T>;
  using Item<T>::params, Item<T>::rows;
  Lu<T> lu{rows, rows, this->arena};

  double nanoseconds() const { return lu.nanoseconds(); }

  void run(const Phases& phases) {
    i64 exponent = 0;
    const auto in_range = [&](Complex<double> z) {
      const double size = larger_part(z);
      if (is_moderate(size) || size == 0 || !isfinite(z)) return z;
      const int shift = __builtin_ilogb(size);
      exponent += shift;
      return Complex<double>{__builtin_ldexp(z.re, -shift), __builtin_ldexp(z.im, -shift)};
    };
    const auto product_of_pivots = [&](int shift) {
      lu.factor(phases, this->a(), R(1) / R(i64(1) << shift));
      Complex<double> z = {1, 0};
      exponent = shift * rows;
      for (i64 i = 0; i < rows; ++i) {
        const T pivot = lu.swapped_with(i) == i ? lu.pivot(i) : -lu.pivot(i);
        if constexpr (ComplexValued<T>) z = in_range(z * in_range({pivot.re, pivot.im}));
        else z = in_range({z.re * in_range({pivot, 0}).re, 0});
      }
      return z;
    };
    Complex<double> z = product_of_pivots(0);
    if (!isfinite(z)) z = product_of_pivots(16);  // the elimination itself may have overflowed
    if (is_zero(z)) z = {};

    const auto narrowed = [](double re, double im) {
      if constexpr (ComplexValued<T>) return T{R(re), R(im)};
      else return T(re);
    };
    const int shift = min<i64>(max<i64>(exponent, -4096), 4096);
    const double size = ComplexValued<T> ? __builtin_hypot(z.re, z.im) : abs(z.re);
    const double unit = size == 0 ? 1 : size;
    this->put(params.first, narrowed(__builtin_ldexp(z.re, shift), __builtin_ldexp(z.im, shift)));
    this->put(params.second, !ComplexValued<T> && isinf(size) ? narrowed(copysign(1.0, z.re), 0)
                                                              : narrowed(z.re / unit, z.im / unit));
    this->put(params.third, R(__builtin_log(size) + exponent * __builtin_log(2)));
  }
};

template <class T> struct FactorLu : Item<T> {
  static constexpr const char* name = "lu";
  using Item<T>::params, Item<T>::rows, Item<T>::columns, Item<T>::least;
  Lu<T> lu{rows, least, this->arena};

  double nanoseconds() const { return lu.nanoseconds() + rest_nanoseconds(); }
  double rest_nanoseconds() const {
    return columns > least ? this->substitution_nanoseconds(columns - least) : 0;
  }
  i64 staging() const { return staging_bytes<T>(rows, columns - least); }

  void run(const Phases& phases) {
    const MatrixView<T> a = this->a(), result = this->result(params.first, rows, columns);
    lu.factor(phases, a);
    each_panel(phases, result.from(0, least), rest_nanoseconds(), false,
               [&](const MatrixView<T>& part, i64 left) {
                 copy_matrix(part, a.column_range(least + left, part.columns));
                 lu.forward(part);
               });
    lu.move_to(phases, result.column_range(0, least));
    for (i64 i = 0; i < least; ++i)
      store(this->data(params.second) + i * sizeof(i32), i32(lu.swapped_with(i) + 1));
  }
};

template <class T> struct FactorCholesky : Item<T> {
  static constexpr const char* name = "cholesky";
  using Item<T>::params, Item<T>::rows;
  Cholesky<T> cholesky{rows, this->arena};

  double nanoseconds() const { return cholesky.nanoseconds(); }

  void run(const Phases& phases) {
    const MatrixView<T> l = this->result(params.first, rows, rows);
    this->put(params.failed, !cholesky.factor(phases, this->a(), l));
  }
};

template <class T> struct FactorQr : Item<T> {
  static constexpr const char* name = "qr";
  using Item<T>::params, Item<T>::rows, Item<T>::columns, Item<T>::least;
  const i64 inner = params.options & kComplete ? rows : least;  // the side that Q and R share
  const i64 formed = params.first.data ? inner : 0;
  const i64 bands = formed > least ? 0 : TallQr<T>::bands_for(rows, columns);
  TallQr<T> qr{rows, least, bands, formed > 0, this->arena};

  double nanoseconds() const {
    return 100 * least + product_nanoseconds<T>(rows * (least + 16.0) * (columns + formed + 32.0));
  }
  i64 staging() const { return qr.scratch_bytes(max(formed, columns - least)); }

  void run(const Phases& phases) {
    const MatrixView<T> r = this->result(params.second, inner, columns);
    qr.factor(phases, this->a(), this->result(params.first, rows, formed), r.row_range(0, least));
    clear_matrix(r.from(least, 0));
  }
};

// The threads work together on each of a few large matrices, and otherwise take whole ones.
template <template <class> class Method, class T> struct Stack {
  static Method<T> method_of(const MatrixParams& params, char* scratch) {
    if constexpr (requires(Method<T> method) { method.sides; }) return {{{params, {scratch}}}};
    else return {{params, {scratch}}};
  }

  static bool is_phased(const Method<T>& method) {
    const i64 count = method.params.count;
    return method.nanoseconds() > (count == 1 ? 10e3 : 500e3 * count);
  }

  static FusedPlan plan(const void* given) {
    const MatrixParams& params = *static_cast<const MatrixParams*>(given);
    const Method<T> method = method_of(params, nullptr);
    const bool phased = is_phased(method);
    return {params.count, method.arena.used + (phased ? 0 : method.staging()),
            params.count * (50 + method.nanoseconds()), phased};
  }

  static void work(const void* given, int64_t begin, int64_t end, char* scratch) {
    Method<T> method = method_of(*static_cast<const MatrixParams*>(given), scratch);
    const Phases phases = {method.staging(), scratch + method.arena.used, !is_phased(method)};
    for (method.index = begin; method.index < end; ++method.index) method.run(phases);
  }

  static constexpr FusedKernel kernel = {Method<T>::name, kCode<T>, plan, work};
};

#define TX_KERNELS(T)                                                                       \
  Stack<Solve, T>::kernel, Stack<Invert, T>::kernel, Stack<Determinant, T>::kernel,         \
  Stack<FactorLu, T>::kernel, Stack<LuSolve, T>::kernel, Stack<SolveTriangular, T>::kernel, \
  Stack<FactorCholesky, T>::kernel, Stack<FactorQr, T>::kernel,
constexpr FusedKernel kKernels[] = {TX_EACH_MATRIX_TYPE(TX_KERNELS)};

}  // namespace

const FusedKernel* find_factorisation(const char* name, int dtype) {
  return find_kernel(kKernels, name, dtype);
}

TX_END
