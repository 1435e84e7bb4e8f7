from .._runtime.device cimport Device
from .._runtime.layout cimport View


cdef double reduce_to_number(int reducer, int dtype, const View* view, Device device) except? -1
