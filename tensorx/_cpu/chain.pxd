from .._runtime.backend cimport Pass


cdef Pass prepare_chain(object chain)
