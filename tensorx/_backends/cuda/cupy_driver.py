"""The driver for real GPUs: CuPy's memory pool, current stream, RawKernels and cuBLAS."""

from __future__ import annotations

import contextlib
import functools
import importlib
import pkgutil
import threading
import weakref
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from .driver import INSTALL, Gemm, Kernel, Memory, Properties, Unavailable
from .nvrtc import compiled_file

_P = ParamSpec("_P")
_R = TypeVar("_R")
_LEGACY_STREAM = 1
_UNREGISTERED = 0  # CUDA's type for host memory that is not pinned
_INLINE_BYTES = 1 << 16  # CUDA takes a copy of so small an upload, and does not wait
_COMPUTE_32F, _COMPUTE_64F, _DEFAULT_ALGORITHM, _NO_REDUCED_PRECISION = 68, 70, -1, 16
# CUDA's name for the dtype, what cuBLAS accumulates in, and a 1 and a 0 of that type.
_GEMM_TYPES = {
    dtype: (name, _COMPUTE_64F if "64" in name else _COMPUTE_32F, np.array([1, 0], scalar))
    for dtype, name, scalar in [
        ("float16", "CUDA_R_16F", "float32"),
        ("bfloat16", "CUDA_R_16BF", "float32"),
        ("float32", "CUDA_R_32F", "float32"),
        ("float64", "CUDA_R_64F", "float64"),
        ("complex64", "CUDA_C_32F", "complex64"),
        ("complex128", "CUDA_C_64F", "complex128"),
    ]
}


def _on_device(
    method: Callable[Concatenate[CupyDriver, int, _P], _R],
) -> Callable[Concatenate[CupyDriver, int, _P], _R]:
    """Make the device current for the call, and leave the caller's as it was."""

    @functools.wraps(method)
    def switched(self: CupyDriver, device: int, /, *arguments: _P.args, **options: _P.kwargs) -> _R:
        if self.runtime.getDevice() == device:
            return method(self, device, *arguments, **options)
        with self.cuda.Device(device):
            return method(self, device, *arguments, **options)

    return switched


def _addresses(array: np.ndarray) -> list[int]:
    return [array.ctypes.data + i * array.itemsize for i in range(array.size)]


class _BlasHandle:
    """Our own, so that another library's choice of TF32 or of pointer mode cannot reach us."""

    def __init__(self) -> None:
        try:
            self.cublas = importlib.import_module("cupy_backends.cuda.libs").cublas
        except ImportError as error:
            raise RuntimeError(f"cannot load CUDA's cuBLAS library: {INSTALL}") from error
        self.pointer = self.cublas.create()
        weakref.finalize(self, self.cublas.destroy, self.pointer).atexit = False
        self.cublas.setMathMode(self.pointer, _NO_REDUCED_PRECISION)


class CupyDriver:
    def __init__(self) -> None:
        try:
            self.cupy = importlib.import_module("cupy")
        except ImportError as error:
            raise Unavailable(f"CuPy cannot be imported; {INSTALL}") from error
        self.cuda, self.runtime = self.cupy.cuda, self.cupy.cuda.runtime
        self._of_thread = threading.local()
        self._gemm_types = {
            dtype: (getattr(self.runtime, name), accumulator, *_addresses(one_and_zero))
            for dtype, (name, accumulator, one_and_zero) in _GEMM_TYPES.items()
        }

    def device_count(self) -> int:
        try:
            count = int(self.runtime.getDeviceCount())
        except RuntimeError as error:
            raise Unavailable(
                f"no GPU answers ({error}); install NVIDIA's driver, 580 or later for CUDA 13 "
                "and 525 or later for CUDA 12, and check CUDA_VISIBLE_DEVICES"
            ) from error
        if count == 0:
            raise Unavailable("the driver sees no GPU; check CUDA_VISIBLE_DEVICES")
        return count

    def properties(self, device: int) -> Properties:
        found = self.runtime.getDeviceProperties(device)
        architecture = 10 * found["major"] + found["minor"]
        return Properties(found["name"].decode(), architecture, found["totalGlobalMem"])

    @_on_device
    def load(self, device: int, name: str, source: str, shared_bytes: int = 0) -> Kernel:
        path = compiled_file(source, self.properties(device).architecture)
        try:
            raw = self.cupy.RawModule(path=str(path)).get_function(name)
            kernel: Kernel = raw.kernel  # for this device, which spares each launch a look-up
        except self.cuda.driver.CUDADriverError as error:
            raise RuntimeError(
                f"cannot load {path}; if it is damaged, delete it: {error}"
            ) from None
        if shared_bytes:
            raw.max_dynamic_shared_size_bytes = shared_bytes
        if self.device_count() == 1:
            return kernel
        return functools.partial(self._launch, device, kernel)

    @_on_device
    def _launch(self, device: int, kernel: Kernel, *launch: Any) -> None:
        kernel(*launch)

    def allocate(self, device: int, nbytes: int) -> Memory:
        alloc: Callable[[int], Memory] = self.cuda.alloc
        if nbytes > 1 << 62:  # the pool's rounding would overflow
            raise MemoryError
        if self.runtime.getDevice() == device:  # spares small calls the cost of `_on_device`
            return alloc(nbytes)
        with self.cuda.Device(device):
            return alloc(nbytes)

    @_on_device
    def release_unused(self, device: int) -> None:
        self.cupy.get_default_memory_pool().free_all_blocks()

    @_on_device
    def copy(self, device: int, target: int, source: int, nbytes: int) -> None:
        origin = self.runtime.pointerGetAttributes(source)
        if self._is_on_a_device(origin) and origin.device != device:
            self.cuda.get_current_stream(origin.device).synchronize()
        stream = self.cuda.get_current_stream()
        self.runtime.memcpyAsync(target, source, nbytes, self.runtime.memcpyDefault, stream.ptr)
        if origin.type != _UNREGISTERED or nbytes > _INLINE_BYTES:
            stream.synchronize()

    def gemm(self, device: int, product: Gemm) -> None:
        if self.runtime.getDevice() != device:  # spares small calls the cost of `_on_device`
            with self.cuda.Device(device):
                return self.gemm(device, product)
        handles = vars(self._of_thread)
        handle = handles.get(str(device)) or handles.setdefault(str(device), _BlasHandle())
        dtype, m, n, k, batch, a, b, c, widens = product
        element, accumulator, one, zero = self._gemm_types[dtype]
        stored = self._gemm_types["float32"][0] if widens else element
        handle.cublas.gemmStridedBatchedEx(
            handle.pointer, a.transposed, b.transposed, m, n, k, one,
            a.address, element, a.leading, a.batch_stride,
            b.address, element, b.leading, b.batch_stride, zero,
            c.address, stored, c.leading, c.batch_stride, batch, accumulator, _DEFAULT_ALGORITHM,
        )  # fmt: skip

    @_on_device
    def synchronize(self, device: int) -> None:
        self.runtime.deviceSynchronize()

    def _is_on_a_device(self, attributes: Any) -> bool:
        return attributes.type in (self.runtime.memoryTypeDevice, self.runtime.memoryTypeManaged)

    def device_at(self, address: int) -> int:
        with contextlib.suppress(self.runtime.CUDARuntimeError):
            found = self.runtime.pointerGetAttributes(address)
            if self._is_on_a_device(found):
                return int(found.device)
        raise ValueError(f"no device holds the address {address:#x}")

    def current_stream(self, device: int) -> int:
        return self.cuda.get_current_stream(device).ptr or _LEGACY_STREAM

    @_on_device
    def order_streams(self, device: int, first: int, then: int) -> None:
        event = self.cuda.Event(disable_timing=True)
        self.runtime.eventRecord(event.ptr, first)
        self.runtime.streamWaitEvent(then, event.ptr)

    def _shared(self, device: int, value: Any) -> Any:
        """CuPy's own reading of the interface would wait for the stream, which is its own."""
        if type(value) in (list, tuple):
            return type(value)(self._shared(device, each) for each in value)
        interface = getattr(value, "__cuda_array_interface__", None)
        if interface is None:
            return value
        address = interface["data"][0]
        if not address:
            return self.cupy.empty(interface["shape"], interface["typestr"])
        memory = self.cuda.MemoryPointer(self.cuda.UnownedMemory(address, 0, value, device), 0)
        shape, strides = interface["shape"], interface.get("strides")
        return self.cupy.ndarray(shape, interface["typestr"], memory, strides)

    @_on_device
    def call(self, device: int, function: str, /, *arguments: Any, **options: Any) -> Any:
        path = function if function.startswith("cupyx.") else f"cupy.{function}"
        implementation = pkgutil.resolve_name(path)
        options = {name: self._shared(device, value) for name, value in options.items()}
        with importlib.import_module("cupyx").errstate(linalg="raise"):
            return implementation(*(self._shared(device, each) for each in arguments), **options)
