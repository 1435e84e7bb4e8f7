# cython: infer_types=False
# Cython 3 never ends inferring the types of these parts.
"""The native parts of `fuse` and `jit`: recording launches, and replaying them.

The parts share one namespace, and their module-level code runs in this order.
"""

from tensorx._core cimport (
    COPY, ELEMENT, FLOATING, LEAF, RANK_ROOM, UINT8, Array, Backend, Capture, DType, Device,
    FusedLaunch, FusedOperand, Lookup, Node, Number, ParamsBuffer, Pass, Reach, Reduction, Region,
    Sorting, Storage, View, alias, allocate, append_axis, as_tuple, block_of, borrow, check_input,
    choose_device, close_traced, copy_view, creation_defaults, default_dtype, dtype_of,
    enter_capture, get_view, hold_signals, holds_signals, is_batched, is_dense, is_exposed,
    itemsize, kernel_id, kernel_name, leave_capture, leave_scope, memory_of, note_write_to,
    own_capture, reach, recording, requires_grad, size_of, store_like, under_transform, weight_of,
    work_alone, wrap,
)

from tensorx._compile.ir import Buffer, Launch, Window
from tensorx._core import ValueUnknown, as_numpy_result

include "encoding.pxi"
include "pacing.pxi"
include "executable.pxi"
include "recorder.pxi"
include "deferrer.pxi"
include "tracer.pxi"
include "guards.pxi"
include "entry.pxi"
