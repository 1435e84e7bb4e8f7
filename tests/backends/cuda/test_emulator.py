"""Planted bugs, each of which the emulator must catch, beside the same kernel without the bug."""

import ctypes

import numpy as np
import pytest

from tensorx._backends.cuda.driver import Gemm, Matrices

pytestmark = pytest.mark.emulator

COUNT = 128
VALUES = np.arange(COUNT, dtype="int32")
KERNEL = """
struct alignas(16) Four {{ int at[4]; }};
extern "C" __global__ void __launch_bounds__(64) planted(int* out, const int* in, float factor) {{
  __shared__ int tile[64];
  const int t = threadIdx.x, i = blockIdx.x * 64 + t;
  {}
}}"""
MIRRORED = VALUES.reshape(2, 64)[:, ::-1].ravel()
# The body with {} for the bug, what is right there, what is wrong, the result, and the complaint.
BUGS = {
    "missing barrier": (
        *("tile[t] = in[i]; {} out[i] = tile[63 - t];", "__syncthreads();", ""),
        *(MIRRORED, "shared memory"),
    ),
    "missing barrier before reuse": (
        "tile[t] = in[i]; __syncthreads(); out[i] = tile[63 - t]; {} tile[t] = 0;",
        *("__syncthreads();", "", MIRRORED, "race"),
    ),
    "divergent barrier": (
        *("out[i] = in[i]; {} __syncthreads();", "", "if (t < 40)"),
        *(VALUES, "divergent barrier"),
    ),
    "divergent shuffle": (
        *("out[i] = 0; {} out[i] = __shfl_xor_sync(~0u, in[i], 1);", "", "if (t % 32 < 9)"),
        *(VALUES ^ 1, "divergent warp"),
    ),
    "read overrun": ("out[i] = in[(i + 1) {}];", "% 128", "", np.roll(VALUES, -1), "out of bounds"),
    "write overrun": ("out[(i + 1) {}] = in[i];", "% 128", "", np.roll(VALUES, 1), "out of bounds"),
    "shared overrun": ("tile[t {}] = 0; out[i] = in[i];", "", "+ 1", VALUES, "out of bounds"),
    "misaligned vector load": (
        *("out[i] = reinterpret_cast<const Four*>(in + {})->at[0];", "4", "1"),
        *(np.full(COUNT, 4), "misaligned"),
    ),
    "update that is not atomic": (
        "if (!t) tile[0] = 0; __syncthreads(); {}; __syncthreads(); out[i] = tile[0];",
        *("atomicAdd(tile, 1)", "tile[0] += 1", np.full(COUNT, 64), "race"),
    ),
    "race between blocks": ("out[{}] = in[i];", "i", "t", VALUES, "another block"),
    "uninitialised read": ("out[i] = {}[i];", "in", "1 + out", VALUES, "uninitialised"),
    "shift by the width": ("out[i] = in[i] >> t % {} * 32;", "1", "2", VALUES, "bad shift"),
    "float out of range": ("out[i] = in[i] * factor {};", "", "* 1e30f", VALUES, "overflows"),
}


def run(emulator, body, block=64, factor=np.float32(1), device=0):  # noqa: B008
    source, target = emulator.upload(VALUES), emulator.allocate(0, VALUES.nbytes)
    kernel = emulator.load(device, "planted", KERNEL.format(body))
    kernel((2,), (block,), (np.uint64(target.ptr), np.uint64(source.memory.ptr), factor))
    result = np.empty_like(VALUES)
    emulator.copy(0, result.ctypes.data, target.ptr, result.nbytes)
    return result


@pytest.fixture
def violation():
    from emulator import Violation

    return lambda words: pytest.raises(Violation, match=words)


@pytest.mark.parametrize("bug", BUGS)
def test_bugs_in_kernels(bug, emulator, violation):
    body, right, wrong, expected, complaint = BUGS[bug]
    with violation(complaint):
        run(emulator, body.format(wrong))
    np.testing.assert_array_equal(run(emulator, body.format(right)), expected)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"factor": 1.0}, "argument 2 is a float of 8 bytes"),
        ({"factor": np.int32(1)}, "argument 2 is a integer"),
        ({"block": 128}, "launch bounds"),
        ({"block": 0}, "empty"),
        ({"block": 32}, "uninitialised"),
        ({"device": 1}, "on device 0, not device 1"),
    ],
)
def test_bugs_in_launches(options, complaint, emulator, violation):
    with violation(complaint):
        run(emulator, "out[i] = in[i] * factor;", **options)
    np.testing.assert_array_equal(run(emulator, "out[i] = in[i] * factor;"), VALUES)


def test_use_after_free(emulator, violation):
    address = emulator.upload(VALUES).memory.ptr
    with violation("freed"):
        emulator.copy(0, np.empty_like(VALUES).ctypes.data, address, 4)


def test_the_host_touching_device_memory(emulator, violation):
    array = emulator.upload(VALUES)
    ctypes.string_at(array.memory.ptr, 4)
    with violation("the host touched"):
        emulator.synchronize(0)


def test_a_leading_dimension_that_cublas_refuses(emulator, violation):
    held = [emulator.upload(np.ones(16, "float32")) for _ in range(3)]
    stacks = [Matrices(each.memory.ptr, 3, 0) for each in held]
    with violation("leading dimension"):
        emulator.gemm(0, Gemm("float32", 4, 4, 4, 1, *stacks))
