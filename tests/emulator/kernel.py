"""A compiled kernel, which checks each launch against its parameters and the device's limits."""

import ctypes
import math
import operator
import re
import struct
from typing import NamedTuple

import numpy as np

from .compiler import compile_kernel
from .errors import Violation
from .runtime import native, raise_if

MAX_GRID, MAX_BLOCK, MAX_THREADS = (2**31 - 1, 65535, 65535), (1024, 1024, 64), 1024
MAX_SHARED_BYTES, MAX_ARGUMENT_BYTES, ARGUMENT_ALIGNMENT = 48 * 1024, 4096, 16
MAX_DYNAMIC_BYTES = 227 * 1024
PYTHON_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64, complex: np.complex128}
KINDS = {"b": "bool", "i": "integer", "u": "integer", "f": "float", "c": "complex"}


class NativeParameter(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_char_p), ("type", ctypes.c_char_p), ("size", ctypes.c_uint64))


class NativeModule(ctypes.Structure):
    _fields_ = (
        ("parameters", ctypes.POINTER(NativeParameter)),
        *((name, ctypes.c_void_p) for name in ("run", "image", "shared", "shared_end")),
    )


class Parameter(NamedTuple):
    kind: str
    size: int

    def __str__(self):
        return f"{self.kind} of {self.size} bytes"

    def accepts(self, given):
        return given == self or (self.kind == "pointer" and given == ("integer", self.size))


def unqualified(spelling):
    """Return "Arguments" for "f() [with T = tx::Map<tx::Add>::Arguments<2>]"."""
    name, count = spelling.partition("T = ")[2].removesuffix("]"), 1
    while count:
        name, count = re.subn(r"<[^<>]*>", "", name)
    return name.rpartition("::")[2]


def read_parameters(module):
    for each in module.parameters:
        if not each.size:
            return
        kind = each.kind.decode()
        if kind == "struct":
            kind = f"struct {unqualified(each.type.decode())}"
        yield Parameter(kind, each.size)


def as_passed(argument):
    """Return what CuPy would make of the argument, and its bytes."""
    if type(argument) in PYTHON_SCALARS:
        argument = PYTHON_SCALARS[type(argument)](argument)
    if isinstance(argument, np.ndarray) and argument.size == 1 and argument.dtype.names:
        kind = f"struct {', '.join(argument.dtype.names)}"
    elif isinstance(argument, np.generic) and argument.dtype.kind in KINDS:
        kind = KINDS[argument.dtype.kind]
    else:
        return Parameter(f"Python {type(argument).__name__}", 0), b""
    return Parameter(kind, argument.nbytes), argument.tobytes()


class Kernel:
    def __init__(self, name, source, shared_bytes):
        self.name, self.shared_bytes = name, shared_bytes
        library = ctypes.CDLL(str(compile_kernel(name, source)))
        self.module = NativeModule.in_dll(library, "emulator_module")
        self.parameters = list(read_parameters(self.module))
        self.max_threads = MAX_THREADS
        if hasattr(library, "emulator_bound"):
            self.max_threads = ctypes.c_int.in_dll(library, "emulator_bound").value
        static_bytes = self.module.shared_end - self.module.shared - shared_bytes
        for what, size, limit in (
            ("shared memory", static_bytes, MAX_SHARED_BYTES),
            ("dynamic shared memory", shared_bytes, MAX_DYNAMIC_BYTES),
            ("parameters", sum(each.size for each in self.parameters), MAX_ARGUMENT_BYTES),
        ):
            if size > limit:
                raise Violation(f"{name}: {size} bytes of {what}, and the limit is {limit}")

    def launch(self, device, grid, block, arguments, shared_bytes):
        if shared_bytes > self.shared_bytes:
            raise Violation(f"{self.name}: more dynamic shared memory than it was loaded with")
        geometry = (*self.extents("grid", grid, MAX_GRID), *self.extents("block", block, MAX_BLOCK))
        if math.prod(block) > self.max_threads:
            raise Violation(
                f"{self.name}: a block of {math.prod(block)} threads, "
                f"and the launch bounds allow {self.max_threads}"
            )
        packed = self.pack(arguments)
        violation = native().emulator_launch(
            device, ctypes.byref(self.module), struct.pack("6I", *geometry), packed, shared_bytes
        )
        raise_if(violation, self.name)

    def extents(self, what, given, limits):
        if not isinstance(given, tuple) or not 1 <= len(given) <= 3:
            raise Violation(f"{self.name}: the {what} {given!r} is not a tuple of 1 to 3 sizes")
        sizes = (*map(operator.index, given), 1, 1)[:3]
        if min(sizes) < 1:
            raise Violation(f"{self.name}: the {what} {given} is empty")
        if any(map(operator.gt, sizes, limits)):
            raise Violation(f"{self.name}: the {what} {given} is beyond the limits {limits}")
        return sizes

    def pack(self, arguments):
        if not isinstance(arguments, tuple) or len(arguments) != len(self.parameters):
            raise Violation(
                f"{self.name}: expected a tuple of {len(self.parameters)} arguments, "
                f"not {arguments!r}"
            )
        packed = b""
        for index, parameter in enumerate(self.parameters):
            given, data = as_passed(arguments[index])
            if not parameter.accepts(given):
                raise Violation(
                    f"{self.name}: argument {index} is a {given}, for a parameter that is a "
                    f"{parameter}"
                )
            packed += data + bytes(-len(data) % ARGUMENT_ALIGNMENT)
        return packed
