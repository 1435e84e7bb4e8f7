"""The CUDA back end.

The parts share one namespace, and their module-level code runs in this order.
"""

from tensorx._core cimport (
    BFLOAT16, BOOL, COMPLEX, COPY, FLOAT16, FLOAT32, FLOAT64, FLOATING, INT32, INT64, MAX_OPERANDS,
    UINT32, UINT8, Axis, Backend, DType, FusedLaunch, FusedOperand, Lookup, Number, ParamsBuffer,
    Pass, Plan, ReduceOptions, Reduction, Sorting, View, append_axis, axis_bit, broadcast, category,
    checked_bytes, copy_view, distance, dtype_of, is_masked_copy, itemsize, kernel_id, kernel_name,
    make_plan, remove_axis, set_row_major, size_of,
)

from tensorx._backends.cuda.chain_source import arguments_of, body_of
from tensorx._backends.cuda.driver import Gemm, Matrices
from tensorx._backends.cuda.sources import instantiate
from tensorx._runtime.chain import Chain, Unfusable

include "launch.pxi"
include "attention.pxi"
include "map.pxi"
include "blas.pxi"
include "lines.pxi"
include "chain.pxi"
include "rows.pxi"
include "windows.pxi"
include "fused.pxi"
include "matmul.pxi"
include "sort.pxi"
include "gather_scatter.pxi"
include "device.pxi"
