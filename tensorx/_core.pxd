# What the back ends and the compiler may cimport.

include "_runtime/dtypes.pxd.pxi"
include "_runtime/layout.pxd.pxi"
include "_runtime/backend.pxd.pxi"
include "_runtime/device.pxd.pxi"
include "_runtime/modes.pxd.pxi"
include "_runtime/array.pxd.pxi"
include "_runtime/defaults.pxd.pxi"
include "_runtime/graph.pxd.pxi"
include "_runtime/capture.pxd.pxi"
include "_runtime/plan.pxd.pxi"
