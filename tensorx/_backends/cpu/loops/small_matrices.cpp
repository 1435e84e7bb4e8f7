// Linear algebra on stacks of small matrices, with one matrix in each SIMD lane.
#include "small_spectra.h"
// After the vector overloads:
#include "../../scalar/dtypes.h"

TX_BEGIN

namespace {

using namespace in_lanes;

const MatrixParams& params_at(const void* given) {
  return *static_cast<const MatrixParams*>(given);
}

// A task is a block.
template <class Job> constexpr FusedKernel by_blocks(const char* name, int dtype) {
  using V = typename Job::V;
  const auto plan = [](const void* given) -> FusedPlan {
    const Cost cost = Job::cost(params_at(given));
    const i64 groups = ceil_divide(params_at(given).count, kLanes<V>);
    const i64 in_block = cost.groups_in_block();
    return {ceil_divide(groups, in_block), in_block * cost.bytes, groups * cost.nanoseconds};
  };
  const auto work = [](const void* given, int64_t begin, int64_t end, char* scratch) {
    const MatrixParams& params = params_at(given);
    const Cost cost = Job::cost(params);
    const i64 groups = cost.groups_in_block(), capacity = groups * kLanes<V>;
    InterruptPoller poller;
    for (i64 first = begin * capacity; first < end * capacity; first += capacity) {
      Job::run(params, {first, min(capacity, params.count - first), scratch});
      poller.after(groups * i64(cost.nanoseconds));
    }
  };
  return {name, u8(dtype), plan, work};
}

template <class Z, System system> constexpr FusedKernel solver(const char* name, int dtype) {
  const auto plan = [](const void* given) { return Solver<Z>(params_at(given), system).plan(); };
  const auto work = [](const void* given, int64_t begin, int64_t end, char* scratch) {
    Solver<Z>(params_at(given), system).work(begin, end, scratch);
  };
  return {name, u8(dtype), plan, work};
}

template <class Element, class Z> const FusedKernel* find_for(const char* name) {
  constexpr int dtype = kCode<Element>;
  static constexpr FusedKernel kernels[] = {
      solver<Z, System::kSolve>("small_solve", dtype),
      solver<Z, System::kInverse>("small_inv", dtype),
      solver<Z, System::kFactored>("small_lu_solve", dtype),
      solver<Z, System::kTriangular>("small_solve_triangular", dtype),
      by_blocks<Determinant<Z>>("small_det", dtype),
      by_blocks<Lu<Z>>("small_lu", dtype),
      by_blocks<Cholesky<Z>>("small_cholesky", dtype),
      by_blocks<Qr<Z>>("small_qr", dtype),
      by_blocks<Eigh<Z>>("small_eigh", dtype),
      by_blocks<Svd<Z>>("small_svd", dtype)};
  return find_kernel(kernels, name, dtype);
}

}  // namespace

const FusedKernel* find_small_matrix_kernel(const char* name, int dtype) {
  switch (dtype) {
    case kCode<float>: return find_for<float, Vec<float>>(name);
    case kCode<double>: return find_for<double, Vec<double>>(name);
    case kCode<Complex<float>>: return find_for<Complex<float>, Complex<Vec<float>>>(name);
    case kCode<Complex<double>>: return find_for<Complex<double>, Complex<Vec<double>>>(name);
    default: return nullptr;
  }
}

TX_END
