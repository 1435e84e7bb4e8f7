"""Devices, and the names that lead to them."""

cimport cython

import re

cdef dict devices = {}
cdef Device host = None
cdef object open_cuda = None


@cython.final
cdef class Device:
    """Where a tensor's memory is: the class of `x.device`. It compares equal to its name.

    `Device("cpu")`, `Device("cuda:1")` and `Device("cuda", 1)` name one, which must exist.
    `type` is "cpu" or "cuda", and `index` the number of a GPU, or None.
    """

    def __cinit__(self, type, index=None, Backend backend=None):
        if backend is None:  # a user's handle, which `parse_device` exchanges for the device
            found = parse_device(type if index is None else f"{type}:{index}", "Device")
            type, index = found.type, found.index
        self.type, self.index, self.backend = type, index, backend

    def __str__(self):
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self):
        return f"device({str(self)!r})"

    def __eq__(self, other):
        if not isinstance(other, (str, Device)):
            return NotImplemented
        return str(other) == str(self) or (self.index == 0 and str(other) == self.type)

    def __hash__(self):
        return hash(str(self))

    def __reduce__(self):
        return as_device, (str(self), "device")


def register_host(Backend backend):
    """Make `backend` the device "cpu". Back ends lie above this module, so they call it."""
    global host, nothing
    host = devices["cpu"] = Device("cpu", None, backend)
    host.is_host, nothing = True, borrow(None, host, NULL)


def set_cuda_opener(opener):
    """`opener(index, operation)` gives a CUDA device when it is first named."""
    global open_cuda
    open_cuda = opener


cdef Device host_device():
    return host


cdef Device parse_device(object device, str operation):
    if type(device) is Device:
        if (<Device>device).backend is not None:
            return <Device>device
        device = str(device)
    if not isinstance(device, str):
        raise TypeError(f"{operation}: a device is a name such as 'cpu' or 'cuda', not {device!r}")
    if device not in devices:
        match = re.fullmatch(r"cuda(?::(0|[1-9][0-9]{0,8}))?", device)
        if not match:
            raise ValueError(
                f"{operation}: no device {device!r}; expected 'cpu', 'cuda' or such as 'cuda:1'"
            )
        devices[device] = open_cuda(int(match[1] or 0), operation)
    return devices[device]


def as_device(device, str operation):
    return parse_device(device, operation)


as_device.__module__ = "tensorx._runtime.device"  # as pickles name it


def backend_of(Device device not None):
    return device.backend
