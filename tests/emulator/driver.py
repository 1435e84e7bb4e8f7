"""The emulator as tensorx's `Driver`."""

import contextlib
import ctypes
import math
import weakref
from collections import Counter

from tensorx._backends.cuda.driver import Properties

from . import libraries
from .errors import Violation
from .kernel import Kernel
from .runtime import HOST, move_bytes, native

DEVICES = 2
LEGACY_STREAM = 1


class Memory:
    def __init__(self, ptr):
        self.ptr = ptr


class Emulator:
    """Two devices that do all work at once, and keep a record of it."""

    def __init__(self, capacity=1 << 30):
        self.capacity = capacity  # of each device, in bytes
        self.architecture = 90
        self.allocated = [0] * DEVICES
        self.streams = [LEGACY_STREAM] * DEVICES  # the current one of each device
        self.stream_orders = []  # (device, first, then)
        self.kernels = {}
        self.launches = Counter()  # by the kernel's name
        self.blocks = 0  # in all launches
        self.counts = Counter()

    @contextlib.contextmanager
    def counting(self):
        """Yield a Counter which, after the block, holds what `counts` gained in it."""
        before, gained = self.counts.copy(), Counter()
        yield gained
        gained.update(self.counts - before)

    @contextlib.contextmanager
    def allowing_uninitialised(self):
        native().emulator_allow_uninitialised(True)
        try:
            yield
        finally:
            native().emulator_allow_uninitialised(False)

    def check_host_accesses(self):
        """Raise if host code has touched device memory since the last check."""
        if self.counts and (address := native().emulator_take_host_access()):
            raise Violation(f"the host touched device memory at {address:#x}")

    def upload(self, array, device=0):
        """Return a copy on the device, with a `__cuda_array_interface__`."""
        return libraries.DeviceArray(self, device, array)

    def download(self, owner, device=0):
        return libraries.download("download", device, owner)

    def _begin(self, device, counted=None):
        if device not in range(DEVICES):
            raise Violation(f"there is no device {device!r}")
        self.check_host_accesses()
        if counted:
            self.counts[counted] += 1

    def device_count(self):
        return DEVICES

    def properties(self, device):
        self._begin(device)
        return Properties("Emulated GPU", self.architecture, self.capacity)

    def load(self, device, name, source, shared_bytes=0):
        self._begin(device)
        if (name, source) not in self.kernels:
            self.kernels[name, source] = Kernel(name, source, shared_bytes)
        kernel = self.kernels[name, source]

        def launch(grid, block, arguments, shared_bytes=0):
            self._begin(device, "launches")
            self.launches[name] += 1
            self.blocks += math.prod(grid)
            kernel.launch(device, grid, block, arguments, shared_bytes)

        return launch

    def allocate(self, device, nbytes):
        self._begin(device, "allocations")
        if nbytes < 0:
            raise Violation(f"allocate: {nbytes} bytes")
        fits = nbytes <= self.capacity - self.allocated[device]
        address = fits and native().emulator_allocate(device, nbytes)
        if not address:
            raise MemoryError(f"out of memory allocating {nbytes:,} bytes on device {device}")
        self.allocated[device] += nbytes
        memory = Memory(address)
        weakref.finalize(memory, self._release, device, address, nbytes).atexit = False
        return memory

    def _release(self, device, address, nbytes):
        native().emulator_release(address)
        self.allocated[device] -= nbytes

    def release_unused(self, device):
        self._begin(device, "releases")

    def copy(self, device, target, source, nbytes):
        self._begin(device)
        if nbytes == 0:
            return
        to, origin = (native().emulator_device_at(address) for address in (target, source))
        if min(to, origin) < HOST:
            raise Violation(f"copy: {source:#x} or {target:#x} is freed or was never allocated")
        if device not in (to, origin):
            raise Violation(f"copy: neither {source:#x} nor {target:#x} is on device {device}")
        if origin == HOST:
            self.counts["uploads"] += 1
            move_bytes("copy", to, target, source, nbytes, to_device=True)
        elif to == HOST:
            self.counts["downloads"] += 1
            move_bytes("copy", origin, source, target, nbytes, to_device=False)
        elif abs(target - source) < nbytes:
            raise Violation(f"copy: {nbytes} bytes at {source:#x} and at {target:#x} overlap")
        else:
            self.counts["device_copies"] += 1
            staged = ctypes.create_string_buffer(nbytes)
            move_bytes("copy", origin, source, staged, nbytes, to_device=False)
            move_bytes("copy", to, target, staged, nbytes, to_device=True)

    def gemm(self, device, product):
        self._begin(device, "gemms")
        libraries.gemm(device, product)

    def synchronize(self, device):
        self._begin(device, "synchronizations")

    def device_at(self, address):
        device = native().emulator_device_at(address)
        if device < 0:
            raise ValueError(f"no device holds the address {address:#x}")
        return device

    def current_stream(self, device):
        self._begin(device)
        return self.streams[device]

    def order_streams(self, device, first, then):
        self._begin(device)
        self.stream_orders.append((device, first, then))

    def call(self, device, function, /, *arguments, **options):
        self._begin(device, "calls")
        return libraries.call(self, device, function, arguments, options)
