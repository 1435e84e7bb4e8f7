from .._runtime.backend cimport FusedJob
from .launch cimport Launcher


cdef int run_attention(Launcher launcher, int dtype, const FusedJob* job) except -1
cdef int run_attention_backward(Launcher launcher, int dtype, const FusedJob* job) except -1
