// The matrix products by semiring and dtype.
#include "complex_products.h"
#include "products.h"

TX_BEGIN

namespace {

constexpr ProductKernel kKernels[] = {
    Products<u8, OrAnd>::kernel,       Products<u16, SumProduct>::kernel,
    Products<u32, SumProduct>::kernel, Products<u64, SumProduct>::kernel,
    Products<float, SumProduct>::kernel, Products<double, SumProduct>::kernel,
    Products<float, MaxPlus>::kernel,    Products<double, MaxPlus>::kernel,
    ComplexProducts<float>::kernel,      ComplexProducts<double>::kernel,
};

constexpr ProductKernel kWideningKernels[] = {Products<float, SumProduct, Half>::kernel,
                                              Products<float, SumProduct, BFloat16>::kernel};

}  // namespace

const ProductKernel* find_product(const char* name, int dtype) {
  return find_kernel(kKernels, name, dtype);
}

const ProductKernel* find_widening_product(const char* name, int dtype) {
  return find_kernel(kWideningKernels, name, dtype);
}

TX_END
