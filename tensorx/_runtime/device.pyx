"""Devices, and the names that lead to them."""

cimport cython

cdef dict devices = {}
cdef Device host = None


@cython.final
cdef class Device:
    """Where a tensor's memory is. It compares equal to its name, such as "cpu"."""

    def __cinit__(self, str type not None, index, Backend backend not None):
        self.type, self.index, self.backend = type, index, backend

    def __str__(self):
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self):
        return f"device({str(self)!r})"

    def __eq__(self, other):
        return str(self) == str(other) if isinstance(other, (str, Device)) else NotImplemented

    def __hash__(self):
        return hash(str(self))

    def __reduce__(self):
        return as_device, (str(self), "device")


def register_host(Backend backend):
    """Make `backend` the device "cpu". Back ends lie above this module, so they call it."""
    global host
    host = devices["cpu"] = Device("cpu", None, backend)


cdef Device host_device():
    return host


cdef Device parse_device(object device, str operation):
    if type(device) is Device:
        return <Device>device
    if not isinstance(device, str):
        raise TypeError(f"{operation}: a device is a name such as 'cpu', not {device!r}")
    if device not in devices:
        raise ValueError(f"{operation}: no device {device!r}; there is {', '.join(devices)}")
    return devices[device]


def as_device(device, str operation):
    return parse_device(device, operation)


def device_names():
    return list(devices)
