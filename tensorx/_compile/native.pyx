"""The native parts of `fuse`.

The parts share one namespace, and their module-level code runs in this order.
"""

from tensorx._core cimport (
    COPY, FLOATING, RANK_ROOM, UINT8, Array, Backend, DType, Device, FusedLaunch, Lookup, Number,
    Pass, Reach, Reduction, Sorting, Storage, View, allocate, append_axis, as_tuple, axis_bit,
    borrow, check_open, check_untraced, choose_device, creation_defaults, default_dtype, dtype_of,
    itemsize, kernel_name, get_view, new_array, reach, recording, refuse_value, requires_grad,
    is_batched, refuse_batched, shape_of, size_of, wrap,
)

from tensorx._compile.launches import Buffer, Launch, Window
from tensorx._core import watched
from tensorx._runtime.chain import Constant, Reducer

include "executable.pxi"
include "recorder.pxi"
include "signatures.pxi"
