// The kernels of Fourier transforms. _ops/fourier/methods.py chooses how each length is done.
#include "fourier_lanes.h"
#include "fourier_lines.h"

TX_BEGIN

namespace {

using namespace fourier;

template <class T> struct Transform {
  static bool is_in_lanes(const void* params) {
    const char* table = static_cast<const FourierParams*>(params)->table.data;
    return !reinterpret_cast<const Table<T>*>(table)->method.columns;
  }

  static FusedPlan plan(const void* params) {
    return is_in_lanes(params) ? InLanes<T>(params).plan() : AsMatrices<T>(params).plan();
  }

  static void work(const void* params, int64_t begin, int64_t end, char* scratch) {
    if (is_in_lanes(params)) InLanes<T>(params).work(begin, end, scratch);
    else AsMatrices<T>(params).work(begin, end, scratch);
  }

  static constexpr FusedKernel kernel = {"fourier", kCode<T>, plan, work};
};

template <class T> struct Tabulate {
  static FusedPlan plan(const void* given) {
    const auto& params = *static_cast<const FourierTableParams*>(given);
    if (!params.table.data) return {1, 0, 0};
    Table<T> header;
    header.lay_out(params.method);
    const i64 middle = params.method.columns * Matrix<T>{header}.middle_pitch();
    return {1, header.convolves() ? middle : 0, 0, true};
  }

  static void work(const void* given, int64_t, int64_t, char* scratch) {
    const auto& params = *static_cast<const FourierTableParams*>(given);
    Table<T> header;
    header.lay_out(params.method);
    if (!params.table.data) return store(params.size.data, header.bytes);
    Table<T>& table = *reinterpret_cast<Table<T>*>(params.table.data) = header;
    const Phases phases{Matrix<T>{table}.scratch_bytes()};
    phases.run(1, 3.0 * table.bytes, [&](i64, i64, char*) { table.fill(); });
    const Matrix<T> matrix{table, phases};
    if (table.convolves()) matrix.fill_filter({scratch, matrix.middle_pitch()});
  }

  static constexpr FusedKernel kernel = {"fourier_table", kCode<T>, plan, work};
};

}  // namespace

const FusedKernel* find_fourier(const char* name, int dtype) {
  static constexpr FusedKernel kernels[] = {Transform<float>::kernel, Transform<double>::kernel,
                                            Tabulate<float>::kernel, Tabulate<double>::kernel};
  return find_kernel(kernels, name, dtype);
}

TX_END
