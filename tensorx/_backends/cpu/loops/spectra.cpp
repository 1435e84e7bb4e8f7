// The kernels eigh, svd and eig of _backends/scalar/fused/matrix_params.h.
#include "decomposition.h"
#include "divide_conquer.h"
#include "hessenberg.h"
#include "schur.h"
#include "schur_vectors.h"

TX_BEGIN

namespace {

template <class T> struct Hermitian : Decomposition<T> {
  using D = Decomposition<T>;
  using typename D::R, typename D::M;
  using D::params, D::vectors;
  static constexpr const char* name = "eigh";

  const i64 n = params.rows;
  Tridiagonal<T> reduction;
  DivideAndConquer<false> solver;
  char* room;

  Hermitian(const MatrixParams& given, Arena& arena)
      : D{given}, reduction(arena, n), solver(arena, n, Float32<R>),
        room(D::take_room(arena, n, n)) {}

  double nanoseconds() const {
    return 300.0 * n + 5.0 * n * n + product_nanoseconds<T>((vectors ? 3.0 : 1.0) * n * n * n);
  }
  i64 scratch_bytes() const {
    return vectors ? max(MergeVectors<R>::kScratchBytes, staging_bytes<T>(n, n)) : 0;
  }

  bool run(const Phases& phases) {
    D::fill(phases, reduction, D::input().transposed(), true);
    const R largest = D::largest_part(phases, reduction);
    if (!isfinite(largest)) return false;
    const double scale = D::rescale(phases, reduction, largest);
    reduction.reduce(phases, solver.d, solver.e);
    const M out = D::result(params.second, n, n);
    typename DivideAndConquer<false>::Vectors bases;
    if (vectors) bases = {nullptr, out.data, room, 0, D::stride_of(out)};
    if (!solver.solve(phases, bases)) return false;
    R* const values = reinterpret_cast<R*>(D::item(params.first));
    for (i64 i = 0; i < n; ++i) values[i] = solver.d[solver.order[i]] / scale;
    if (!vectors) return true;
    D::order_to_swaps(solver.order, n);
    D::arrange(phases, out, solver.order);
    D::reflect(phases, room, reduction.view().block(0, 1, n - 1, n - 1).transposed(), reduction.tau,
               out.from(1, 0));
    return true;
  }
};

// Works on the transpose of a wide matrix, and on the R of a much taller one's QR factorisation.
template <class T> struct Singular : Decomposition<T> {
  using D = Decomposition<T>;
  using typename D::R, typename D::M;
  using D::params, D::vectors, D::size;
  static constexpr const char* name = "svd";

  const bool wide = params.rows < params.columns;
  const i64 m = max(params.rows, params.columns), n = min(params.rows, params.columns);
  const i64 kept = params.options & kComplete ? m : n;
  const bool tall = 2 * m >= (vectors ? 4 : 3) * n && m > 48;
  const i64 height = tall ? n : m;
  Bidiagonal<T> reduction;
  DivideAndConquer<true> solver;
  Reflectors<T> qr;
  char* room;

  Singular(const MatrixParams& given, Arena& arena)
      : D{given}, reduction(arena, height, n), solver(arena, n, Float32<R>),
        qr(m, tall ? n : 0, arena), room(D::take_room(arena, height, n)) {}

  double nanoseconds() const {
    const double work =
        2.0 * m * n * (n + 16) + (vectors ? n * (2.0 * m * kept + 3.0 * n * n) : 0);
    return 500.0 * n + 8.0 * n * n + product_nanoseconds<T>(work) + (vectors ? 0.2 * m * kept : 0);
  }
  i64 scratch_bytes() const {
    if (!vectors) return 0;
    return max(MergeVectors<R>::kScratchBytes,
               max(sparing_staging_bytes<T>(m, kept), staging_bytes<T>(n, n)));
  }

  // Fills the matrix to be reduced, and returns how it was scaled, or 0 if it is not finite.
  double prepare(const Phases& phases) {
    const M a = wide ? D::input().transposed() : D::input();
    D::fill(phases, reduction, tall ? M{} : a);
    if (tall) qr.factor(phases, a, reduction.view());
    double scale = 1, largest = D::largest_part(phases, reduction);
    if (tall && !(isfinite(largest) && largest > (Float32<R> ? 0x1p-60 : 0x1p-900))) {
      largest = D::largest_part(a);
      if (!isfinite(largest)) return 0;
      scale = D::safe_scale(largest);
      qr.factor(phases, a, reduction.view(), scale);
      largest = D::largest_part(phases, reduction);
    }
    return isfinite(largest) ? scale * D::rescale(phases, reduction, largest) : 0;
  }

  // Fills what lies outside the first n rows and columns.
  void extend_by_identity(const Phases& phases, const M& u) const {
    const M parts[] = {u.from(n, 0), u.block(0, n, n, kept - n)};
    for (const M& part : parts) {
      const M lines = D::lines_of(part);
      D::by_rows(phases, lines.rows, lines.columns,
                 [&](i64 top, i64 rows) { clear_matrix(lines.row_range(top, rows)); });
    }
    for (i64 i = n; i < kept; ++i) u(i, i) = from_real<T>(1);
  }

  bool run(const Phases& phases) {
    M u{}, v{};  // the matrix is u diag(values) v^T
    if (vectors) {
      u = wide ? D::result(params.third, kept, m).transposed() : D::result(params.second, m, kept);
      v = wide ? D::result(params.second, n, n) : D::result(params.third, n, n).transposed();
    }
    const double scale = prepare(phases);
    if (scale == 0) return false;
    reduction.reduce(phases, solver.d, solver.e);
    typename DivideAndConquer<true>::Vectors bases;
    if (vectors) bases = {u.data, v.data, room, D::stride_of(u), D::stride_of(v)};
    if (!solver.solve(phases, bases)) return false;
    i32* const order = solver.order;
    for (i64 i = 0, j = n - 1; i < j; ++i, --j) {
      const i32 slot = order[i];
      order[i] = order[j], order[j] = slot;
    }
    R* const values = reinterpret_cast<R*>(D::item(params.first));
    for (i64 i = 0; i < n; ++i) values[i] = solver.d[order[i]] / scale;
    if (!vectors) return true;
    D::order_to_swaps(order, n);
    D::arrange(phases, u.block(0, 0, n, n), order), D::arrange(phases, v, order);
    if (m > n) extend_by_identity(phases, u);
    const M reflectors = reduction.view();
    D::reflect(phases, room, reflectors.block(0, 1, n - 1, n - 1).transposed(), reduction.right_tau,
               v.from(1, 0));
    D::reflect(phases, room, reflectors, reduction.left_tau, tall ? u.block(0, 0, n, n) : u);
    if (tall) qr.apply(phases, u, false);
    return true;
  }
};

template <class T> struct General : Decomposition<T> {
  using D = Decomposition<T>;
  using typename D::R, typename D::M;
  using D::params, D::vectors, D::size;
  static constexpr const char* name = "eig";

  const i64 n = params.rows;
  Balance<T> balance;
  Hessenberg<T> reduction;
  const i64 stride = reduction.stride;
  char* room;  // holds the reflectors, and later the transpose of their product
  i32* heads;
  Complex<double>* residuals;
  Schur<T> schur;

  General(const MatrixParams& given, Arena& arena)
      : D{given}, balance(arena, n), reduction(arena, n),
        room(arena.take(vectors ? max((n + 1) * stride * size, D::reflector_bytes(n - 1, n - 1))
                                : 0)),
        heads(take<i32>(arena, n + 1)), residuals(take<Complex<double>>(arena, n)),
        schur(arena, n, stride, reduction.matrix, vectors ? reinterpret_cast<T*>(room) : nullptr) {}

  double nanoseconds() const {
    return 60.0 * n * (n + 5) + product_nanoseconds<T>((vectors ? 10.0 : 5.0) * n * n * n);
  }
  i64 scratch_bytes() const {
    const i64 bytes = n > schur.kPlain ? schur.kScratchBytes : 0;
    if (!vectors) return bytes;
    return max(bytes, max(staging_bytes<T>(n, n), SchurVectors<T>::scratch_bytes(n, stride)));
  }

  // Starts Z as the Q of the reduction, which passes through the memory of the result.
  void start_vectors(const Phases& phases) const {
    const M q = D::result(params.second, n - 1, n - 1), z = {room, n, n, stride * size};
    if (n > 1) {
      Arena arena = {room};
      Reflectors<T> reflectors(n - 1, n - 1, arena, LowerOnly{});
      reflectors.assign(phases, reduction.view().block(1, 0, n - 1, n - 1), reduction.tau);
      reflectors.form(phases, q);
    }
    memset(z.at(0, 0), 0, z.row), memset(z.at(n, 0), 0, z.row);
    z(0, 0) = from_real<T>(1);
    D::by_rows(phases, n - 1, n, [&](i64 top, i64 rows) {
      memset(z.at(top + 1, 0), 0, rows * z.row);
      copy_matrix(z.block(top + 1, 1, rows, n - 1), q.transposed().row_range(top, rows));
    });
  }

  Complex<R>* complex_item(const FusedOutput& stack) const {
    return reinterpret_cast<Complex<R>*>(D::item(stack));
  }

  bool run(const Phases& phases) {
    D::fill(phases, reduction, D::input());
    const R largest = D::largest_part(phases, reduction);
    if (!isfinite(largest) || !decompose(phases, true)) return false;
    bool accurate = true;
    if (vectors && balance.is_uneven())
      phases.run(1, 4.0 * n * n, [&](i64, i64, char*) {
        accurate = has_small_residuals(D::input(), largest, complex_item(params.first),
                                       complex_item(params.second), residuals);
      });
    if (accurate) return true;
    D::fill(phases, reduction, D::input());
    return decompose(phases, false);
  }

  bool decompose(const Phases& phases, bool scales) {
    phases.run(1, 3.0 * n * n,
               [&](i64, i64, char*) { balance.run(reduction.view(), D::input(), scales); });
    const double largest = D::largest_part(phases, reduction);
    const double scale = D::rescale(phases, reduction, largest);
    reduction.reduce(phases);
    if (vectors) start_vectors(phases);
    D::by_rows(phases, n, n / 2, [&](i64 top, i64 rows) {
      for (i64 i = max<i64>(top, 2); i < top + rows; ++i)
        memset(reduction.row(i), 0, (i - 1) * size);
    });
    // NaN in the padding would look like a pair of eigenvalues that reaches past the results.
    if (!schur.solve(phases) || !isfinite(D::largest_part(phases, reduction))) return false;
    Complex<R>* const values = complex_item(params.first);
    for (i64 i = 0; i < n; ++i) {
      Complex<double> value = rounded<Complex<double>>(schur.at(i, i));
      const bool pair = schur.starts_pair(i);
      if (pair) value = {real_part(schur.eigenvalues(i).first), schur.eigenvalues(i).imaginary};
      values[i] = {R(value.re / scale), R(value.im / scale)};
      if (pair) values[i + 1] = conjugate_of(values[i]), ++i;
    }
    if (vectors)
      SchurVectors<T>{schur, largest > 0 ? unit_scale(largest * scale) : 1, balance.source,
                      balance.factor, complex_item(params.second)}
          .solve(phases, heads);
    return true;
  }
};

// Many matrices, or small ones, are a task each. The threads share a few large ones in phases.
template <class Method> struct Stacked {
  static bool shares(const Method& method) {
    const i64 count = method.params.count;
    return method.nanoseconds() > (count == 1 ? 1e5 : 5e6) && count < 8;
  }

  static FusedPlan plan(const void* given) {
    const MatrixParams& params = *static_cast<const MatrixParams*>(given);
    Arena arena;
    const Method method(params, arena);
    const bool phased = shares(method);
    if (!phased) arena.take(method.scratch_bytes());
    return {params.count, arena.used, params.count * method.nanoseconds(), phased};
  }

  static void work(const void* given, int64_t begin, int64_t end, char* scratch) {
    const MatrixParams& params = *static_cast<const MatrixParams*>(given);
    Arena arena = {scratch};
    Method method(params, arena);
    const Phases phases = {method.scratch_bytes(), scratch + arena.used, !shares(method)};
    for (method.index = begin; method.index < end; ++method.index) {
      const bool failed = !method.run(phases);
      if (params.failed.data) store(method.item(params.failed), failed);
    }
  }

  static constexpr FusedKernel kernel(int dtype) { return {Method::name, u8(dtype), plan, work}; }
};

}  // namespace

const FusedKernel* find_spectrum(const char* name, int dtype) {
#define TX_KERNELS(T)                                                                \
  Stacked<Hermitian<T>>::kernel(kCode<T>), Stacked<Singular<T>>::kernel(kCode<T>), \
      Stacked<General<T>>::kernel(kCode<T>),
  static constexpr FusedKernel kernels[] = {TX_EACH_MATRIX_TYPE(TX_KERNELS)};
#undef TX_KERNELS
  return find_kernel(kernels, name, dtype);
}

TX_END
