"""The seam between the back end and the hardware.

Dispatch, launch geometry and argument packing all lie above it, so they are the same code on a GPU
and in the tests' emulator. Addresses are integers, and work is queued on the current stream.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

INSTALL = (
    "install 'cupy-cuda13x[ctk]' (the extra cuda13 of tensorx), "
    "or 'cupy-cuda12x[ctk]' (cuda12) for a driver older than 580"
)
# Takes the grid, the block, the kernel's arguments and the bytes of dynamic shared memory.
Kernel = Callable[[tuple[int, ...], tuple[int, ...], tuple[Any, ...], int], None]


class Unavailable(Exception):
    """CUDA cannot be used here. The message says what to install."""


class Properties(NamedTuple):
    name: str
    architecture: int  # 90 for sm_90
    memory_bytes: int


class Matrices(NamedTuple):
    """A stack of column-major matrices. Strides are in elements."""

    address: int
    leading: int
    batch_stride: int
    transposed: bool = False


class Gemm(NamedTuple):
    """c = a @ b for `batch` products of m by k and k by n, accumulated in float32 or wider."""

    dtype: str
    m: int
    n: int
    k: int
    batch: int
    a: Matrices
    b: Matrices
    c: Matrices
    widens: bool = False  # whether c is float32, for a 16-bit dtype


class Memory(Protocol):
    """A block of device memory, which is freed with this object."""

    ptr: int


class Driver(Protocol):
    def device_count(self) -> int:
        """Return 1 or more, or raise Unavailable."""

    def properties(self, device: int) -> Properties: ...

    def load(self, device: int, name: str, source: str, shared_bytes: int = 0) -> Kernel:
        """Compile the source, and return its `extern "C"` kernel of that name.

        Its launches may ask for up to `shared_bytes` of dynamic shared memory.
        """

    def allocate(self, device: int, nbytes: int) -> Memory:
        """Return dirty memory aligned to 256 bytes, or raise MemoryError."""

    def release_unused(self, device: int) -> None:
        """Give pooled memory back to the device."""

    def copy(self, device: int, target: int, source: int, nbytes: int) -> None:
        """Copy between `device` and the host or another device.

        On return the source may be changed, and a target on the host may be read.
        """

    def gemm(self, device: int, product: Gemm) -> None: ...

    def synchronize(self, device: int) -> None: ...

    def device_at(self, address: int) -> int:
        """Return the device that holds the address, or raise ValueError if none does."""

    def current_stream(self, device: int) -> int:
        """Return the stream's handle: 1 for the legacy default stream, 2 for the thread's."""

    def order_streams(self, device: int, first: int, then: int) -> None:
        """Make later work on the stream `then` wait for the work now queued on `first`."""

    def call(self, device: int, function: str, /, *arguments: Any, **options: Any) -> Any:
        """Call one of CuPy's functions, such as "linalg.svd".

        Arrays go in and come out as objects with `__cuda_array_interface__`.
        """
