"""As much of CuPy as the driver and the benchmark use, on the emulator and NumPy.

It checks our side of each call, and says nothing of how the real CuPy answers.
"""

import ctypes
import sys
import time
from pathlib import Path
from types import SimpleNamespace as Namespace

import numpy as np
from emulator import Emulator

from tensorx._backends.cuda.driver import Gemm, Matrices

__version__ = "stand-in"
_emulator, _current = Emulator(), [0]
_DTYPES = {
    "CUDA_R_16F": "float16",
    "CUDA_R_16BF": "bfloat16",
    "CUDA_R_32F": "float32",
    "CUDA_R_64F": "float64",
    "CUDA_C_32F": "complex64",
    "CUDA_C_64F": "complex128",
}


def __getattr__(name):
    return getattr(np, name)


class _Device:
    def __init__(self, index):
        self.index = index

    def __enter__(self):
        _current.append(self.index)

    def __exit__(self, *_error):
        _current.pop()

    def use(self):
        _current[-1] = self.index

    def synchronize(self):
        pass


class _Event:
    ptr = 5

    def __init__(self, disable_timing=False):
        pass

    def record(self):
        self.milliseconds = 1e3 * time.perf_counter()

    def synchronize(self):
        pass


class _Ones(np.ndarray):
    @property
    def data(self):
        address = self.ctypes.data

        def copy(source, nbytes):
            ctypes.memmove(address, source.ptr, nbytes)

        return Namespace(ptr=address, copy_from_device_async=copy)


def ones(size, dtype):
    return np.ones(size, dtype).view(_Ones)


def RawModule(path):
    source, device = Path(path).read_text().rstrip("\0"), _current[-1]

    def get_function(name):
        def kernel(*launch):
            assert _current[-1] == device
            _emulator.load(device, name, source, raw.max_dynamic_shared_size_bytes)(*launch)

        raw = Namespace(kernel=kernel, max_dynamic_shared_size_bytes=0)
        return raw

    return Namespace(get_function=get_function)


def get_default_memory_pool():
    return Namespace(free_all_blocks=lambda: _emulator.release_unused(_current[-1]))


def _attributes(address):
    try:
        return Namespace(type="device", device=_emulator.device_at(address))
    except ValueError:
        return Namespace(type=0, device=-2)


def _gemm(_handle, a_turned, b_turned, m, n, k, alpha, *rest):
    a, b, beta, c, (batch, compute, _algorithm) = (
        rest[:4],
        rest[4:8],
        rest[8],
        rest[9:13],
        rest[13:],
    )
    scalar = np.dtype(a[1] if "16" not in a[1] else "float32")
    factors = [np.frombuffer(ctypes.string_at(at, scalar.itemsize), scalar) for at in (alpha, beta)]
    assert factors == [1, 0] and a[1] == b[1] and c[1] in (a[1], "float32")
    assert compute == (70 if scalar in ("float64", "complex128") else 68)
    stacks = zip((a, b, c), (a_turned, b_turned, 0), strict=True)
    stacks = [Matrices(each[0], *each[2:], bool(turned)) for each, turned in stacks]
    _emulator.gemm(_current[-1], Gemm(a[1], m, n, k, batch, *stacks, c[1] != a[1]))


asnumpy = np.asarray
cuda = Namespace(
    Device=_Device,
    Event=_Event,
    alloc=lambda nbytes: _emulator.allocate(_current[-1], nbytes),
    get_current_stream=lambda device=-1: Namespace(ptr=0, synchronize=lambda: None),
    get_elapsed_time=lambda start, end: end.milliseconds - start.milliseconds,
    runtime=Namespace(
        **_DTYPES,
        CUDARuntimeError=RuntimeError,
        deviceSynchronize=lambda: None,
        driverGetVersion=lambda: 13000,
        eventRecord=lambda event, stream: None,
        getDevice=lambda: _current[-1],
        getDeviceCount=_emulator.device_count,
        getDeviceProperties=lambda device: {
            **{"name": b"Emulated GPU", "major": 9, "minor": 0},
            **{"totalGlobalMem": 1 << 30, "l2CacheSize": 1 << 20},
        },
        memcpyAsync=lambda to, source, nbytes, *_: _emulator.copy(_current[-1], to, source, nbytes),
        memcpyDefault=4,
        memoryTypeDevice="device",
        memoryTypeManaged="managed",
        pointerGetAttributes=_attributes,
        streamWaitEvent=lambda stream, event: None,
    ),
)
sys.modules["cupy_backends.cuda.libs"] = Namespace(
    cublas=Namespace(create=int, destroy=id, setMathMode=max, gemmStridedBatchedEx=_gemm),
    nvrtc=Namespace(  # whose code is the source itself
        compileProgram=lambda program, options: None,
        createProgram=lambda source, *_: source,
        destroyProgram=id,
        getCUBIN=str.encode,
        getProgramLog=lambda program: "",
        getSupportedArchs=lambda: (90,),
        getVersion=lambda: (13, 0),
    ),
)
