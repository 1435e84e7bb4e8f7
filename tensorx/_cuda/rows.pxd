from .._runtime.backend cimport FusedJob
from .launch cimport Launcher


cdef int run_rows(Launcher launcher, bytes name, int dtype, const FusedJob* job) except -1
