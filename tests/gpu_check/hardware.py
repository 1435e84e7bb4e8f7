"""What the tests on real hardware share."""

import functools
from types import SimpleNamespace

import numpy as np

# The first pass of a test compiles, loads and allocates, any of which may wait for the device.
# In the second, the stream is held for about 0.2 s, so that work which does not wait runs early.
DELAYS = (1, 300_000_000)

_SPIN = """extern "C" __global__ void spin(long long cycles) {
    long long start = clock64();
    while (clock64() - start < cycles) {}
}"""


@functools.cache
def _spin_kernel():
    import cupy

    return cupy.RawKernel(_SPIN, "spin")


def hold_stream(cycles):
    """Keep CuPy's current stream busy."""
    _spin_kernel()((1,), (1,), (np.int64(cycles),))


def interface_only(array):
    """Return an object that offers `__cuda_array_interface__` as it is now, and nothing else."""
    return SimpleNamespace(__cuda_array_interface__=array.__cuda_array_interface__, owner=array)


def address(array):
    return array.__cuda_array_interface__["data"][0]
