"""The native runtime library, and the memory that it holds."""

import ctypes
import functools
from ctypes import c_bool, c_char_p, c_int, c_int64, c_uint64, c_void_p

import numpy as np

from .compiler import runtime_library
from .errors import Violation

HOST = -1
SIGNATURES = {
    "start": (c_bool,),
    "allocate": (c_void_p, c_int, c_uint64),
    "release": (None, c_void_p),
    "allow_uninitialised": (None, c_bool),
    "device_at": (c_int, c_void_p),
    "take_host_access": (c_void_p,),
    "move": (c_char_p, c_int, c_void_p, c_int, c_void_p, c_void_p, c_uint64, c_void_p, c_bool),
    "launch": (c_char_p, c_int, c_void_p, c_char_p, c_void_p, c_uint64),
}


@functools.cache
def native():
    library = ctypes.PyDLL(str(runtime_library()))  # which keeps the interpreter's lock in calls
    for name, (result, *parameters) in SIGNATURES.items():
        function = getattr(library, f"emulator_{name}")
        function.restype, function.argtypes = result, parameters
    if not library.emulator_start():
        raise MemoryError("the emulator could not reserve address space for its devices")
    return library


def raise_if(violation, operation):
    if violation:
        raise Violation(f"{operation}: {violation.decode()}")


def move_bytes(operation, device, address, host, nbytes, *, to_device, shape=(), strides=()):
    """Copy `nbytes` at each position of a strided array on the device, to or from the host."""
    axes = c_int64 * len(shape)
    violation = native().emulator_move(
        device, address, len(shape), axes(*shape), axes(*strides), nbytes, host, to_device
    )
    raise_if(violation, operation)


def move_array(operation, device, address, strides, array, *, to_device):
    """Copy between a row-major array and device memory with those strides, in bytes."""
    if array.size == 0:
        return
    if address % array.dtype.alignment:
        raise Violation(f"{operation}: misaligned {array.dtype} array at {address:#x}")
    shape, strides, run = list(array.shape), list(strides), array.itemsize
    while shape and strides[-1] == run:
        run *= shape.pop()
        strides.pop()
    host = array.ctypes.data
    move_bytes(
        operation, device, address, host, run, to_device=to_device, shape=shape, strides=strides
    )


def gather(operation, device, address, shape, strides, dtype):
    array = np.empty(shape, dtype)
    move_array(operation, device, address, strides, array, to_device=False)
    return array
