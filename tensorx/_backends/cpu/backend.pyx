"""The CPU back end.

The parts share one namespace, and their module-level code runs in this order.
"""

from tensorx._core cimport (
    BFLOAT16, BOOL, COMPLEX, COMPLEX128, COMPLEX64, COPY, DTYPE_COUNT, FLOAT16, FLOAT32, FLOAT64,
    INT32, INT64, INT8, INTEGER, MAX_KERNELS, MAX_OPERANDS, NO_DTYPE, RANK_ROOM, UINT16, UINT32,
    UINT64, UINT8, Array, Axis, Backend, Device, DType, FusedLaunch, Lookup, Number, Pass, Plan,
    ReduceOptions, Reduction, Sorting, View, append_axis, axis_bit, broadcast, category, copy_view,
    distance, dtype_of, get_view, holds_signals, is_masked_copy, is_signed, itemsize,
    itemsize as itemsize_of, kernel_id, kernel_name, magnitude, make_plan, parse_dtype, real_part,
    sort_axes, works_alone,
)

from tensorx._backends.cpu.machine import STREAMING_BYTES, cache_bytes, memory_bytes, usable_cores
from tensorx._core import register_host

include "memory.pxi"
include "threads.pxi"
include "kernels.pxi"
include "tiles.pxi"
include "code.pxi"
include "chain.pxi"
include "chain_pass.pxi"
include "limits.pxi"
include "map.pxi"
include "repeated_inputs.pxi"
include "matmul.pxi"
include "matmul_plan.pxi"
include "sort.pxi"
include "gather_scatter.pxi"
include "reduce.pxi"
include "reduce_bands.pxi"
include "scan.pxi"
include "stacks.pxi"
include "product_pass.pxi"
include "short_dots.pxi"
include "device.pxi"
include "prepared.pxi"
