from .._runtime.backend cimport FusedJob
from .launch cimport Launcher


cdef dict WINDOW_KERNELS

cdef int run_windows(Launcher launcher, bytes name, int dtype, const FusedJob* job) except -1
