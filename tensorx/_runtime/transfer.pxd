from .array cimport Storage
from .device cimport Device
from .layout cimport View


cdef Storage move(View* view, Storage storage, Device device, int dtype, str operation)
cdef Storage on_host(View* view, Storage storage, str operation)
cdef int require_host(Storage storage, str operation, type error) except -1
cdef object mixed_devices(Device first, Device second, str operation)


cdef inline int check_device(Storage storage, Device device, str operation) except -1:
    if storage is not None and storage.device is not device:
        raise mixed_devices(device, storage.device, operation)
    return 0
