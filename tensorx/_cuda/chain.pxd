from .._runtime.backend cimport Pass
from .launch cimport Launcher


cdef Pass prepare_chain(Launcher launcher, object chain)
