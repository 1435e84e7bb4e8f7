from .._runtime.backend cimport FusedJob
from .launch cimport Launcher


cdef bint is_offered(Launcher launcher, int kernel, int dtype) except -1
cdef int run_fused(Launcher launcher, int kernel, int dtype, const FusedJob* job) except -1
