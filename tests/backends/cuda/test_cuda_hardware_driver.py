"""Every method of the driver seam, on a real GPU and without the back end above it."""

import numpy as np
import pytest
from gpu_check.hardware import DELAYS, address, hold_stream, interface_only

from tensorx._backends.cuda.driver import Gemm, Matrices

pytestmark = pytest.mark.gpu

SCALE = """
struct Range { long long size; float factor; int unused; };
extern "C" __global__ void scale(float* out, const float* in, Range range, float offset) {
    long long i = (blockIdx.y * (long long)gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < range.size) out[i] = in[i] * range.factor + offset;
}"""
RANGE = np.dtype([("size", "i8"), ("factor", "f4"), ("unused", "i4")])


@pytest.fixture(scope="module")
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture(scope="module")
def driver():
    from tensorx._backends.cuda.cupy_driver import CupyDriver

    return CupyDriver()


def upload(driver, array, device=0):
    array = np.ascontiguousarray(array)
    memory = driver.allocate(device, array.nbytes)
    driver.copy(device, memory.ptr, array.ctypes.data, array.nbytes)
    return memory


def download(driver, pointer, like, device=0):
    array = np.empty(like.shape, like.dtype)
    driver.copy(device, array.ctypes.data, pointer, array.nbytes)
    return array


def scaled(driver, values, factor, offset, device=0):
    values = np.asarray(values, np.float32)
    source, target = upload(driver, values, device), upload(driver, 0 * values, device)
    by_value = np.array([(values.size, factor, 0)], RANGE)
    arguments = (np.uint64(target.ptr), np.uint64(source.ptr), by_value, np.float32(offset))
    driver.load(device, "scale", SCALE)((4, 2), (128,), arguments, 0)
    return download(driver, target.ptr, values, device)


def test_devices_are_counted_and_described(driver, cupy):
    assert driver.device_count() == cupy.cuda.runtime.getDeviceCount() > 0
    for index in range(driver.device_count()):
        name, architecture, memory_bytes = driver.properties(index)
        device = cupy.cuda.Device(index)
        assert name == cupy.cuda.runtime.getDeviceProperties(index)["name"].decode()
        assert architecture == int(device.compute_capability)
        assert memory_bytes == pytest.approx(device.mem_info[1], rel=0.05)


def test_memory_is_aligned_and_holds_what_was_copied(driver):
    values = np.arange(1001, dtype=np.int16)
    first, second = upload(driver, values), driver.allocate(0, values.nbytes)
    assert first.ptr % 256 == second.ptr % 256 == 0
    driver.copy(0, second.ptr, first.ptr + 2, values.nbytes - 2)
    np.testing.assert_array_equal(download(driver, second.ptr, values[1:]), values[1:])


def test_too_much_memory_is_refused_and_the_driver_works_on(driver):
    with pytest.raises(MemoryError):
        driver.allocate(0, 2 * driver.properties(0).memory_bytes)
    assert scaled(driver, [1, 2], 2, 1).tolist() == [3, 5]


def test_freed_memory_is_pooled_until_released(driver, cupy):
    pool, nbytes = cupy.get_default_memory_pool(), 256 << 20
    driver.allocate(0, nbytes)
    assert pool.free_bytes() >= nbytes
    driver.release_unused(0)
    assert pool.total_bytes() < nbytes


def test_a_kernel_takes_addresses_structs_and_scalars_on_every_device(driver, cupy):
    values = np.arange(1000)
    for device in range(driver.device_count()):
        np.testing.assert_array_equal(scaled(driver, values, 3, 0.5, device), 3 * values + 0.5)
        assert cupy.cuda.runtime.getDevice() == 0


def test_kernels_keep_subnormals_and_round_each_operation(driver):
    assert scaled(driver, [2.0**-140], 0.5, 0).tolist() == [2.0**-141]
    near_one = 1 + 2.0**-12  # a fused multiply-add would keep the 2**-24 of its square
    assert scaled(driver, [near_one], near_one, -1).tolist() == [2.0**-11]


def test_a_compiler_error_says_what_is_wrong(driver):
    with pytest.raises(Exception, match="undeclared_name"):
        driver.load(0, "broken", 'extern "C" __global__ void broken() { undeclared_name(); }')


def stored(values, dtype):
    """Return small integers as the device holds them."""
    if dtype == "bfloat16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(dtype)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("transposed", [(False, False), (True, False), (False, True)], ids=str)
@pytest.mark.parametrize(
    "dtype", ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
)
def test_gemm(driver, dtype, transposed, batch):
    m, n, k, padding = 5, 7, 9, 3
    rng, held = np.random.default_rng(0), []

    def draw(*shape):
        real, imag = rng.integers(1, 4, (2, batch, *shape))
        return real - 1j * imag if dtype.startswith("complex") else real

    def laid_out(values, transposed=False):
        columns = values if transposed else values.swapaxes(1, 2)
        return stored(np.pad(columns, [(0, 0), (0, 0), (0, padding)], constant_values=99), dtype)

    def on_device(values, transposed=False):
        columns = laid_out(values, transposed)
        held.append(upload(driver, columns))
        return Matrices(held[-1].ptr, columns.shape[2], columns[0].size, transposed)

    a, b, c = draw(m, k), draw(k, n), on_device(draw(m, n))
    driver.gemm(0, Gemm(dtype, m, n, k, batch, *map(on_device, (a, b), transposed), c))
    expected = laid_out(a @ b)
    np.testing.assert_array_equal(download(driver, c.address, expected), expected)


def test_synchronize_waits(driver, cupy):
    for cycles in DELAYS:
        with cupy.cuda.Stream(non_blocking=True) as stream:
            hold_stream(cycles)
            driver.synchronize(0)
            assert stream.done


def test_a_copy_follows_the_work_on_the_current_stream(driver, cupy):
    array = cupy.zeros(1000, "int64")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        for cycles in DELAYS:
            hold_stream(cycles)
            array.fill(cycles)
            assert (download(driver, address(array), array) == cycles).all()


@pytest.mark.parametrize("nbytes", [8, 1 << 16, 1 << 20])
@pytest.mark.parametrize("pinned", [False, True])
def test_an_upload_has_read_its_source_and_a_small_one_does_not_wait(driver, cupy, pinned, nbytes):
    room = cupy.cuda.alloc_pinned_memory(nbytes) if pinned else bytearray(nbytes)
    values = np.frombuffer(room, "uint8", nbytes)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        for cycles in DELAYS:
            values[:] = 7
            hold_stream(cycles)
            memory = upload(driver, values)
            values[:], waited = 0, stream.done
            assert (download(driver, memory.ptr, values) == 7).all()
    assert waited == (pinned or nbytes > 1 << 16)


def test_an_address_leads_to_its_device(driver):
    for device in range(driver.device_count()):
        memory = driver.allocate(device, 1000)
        assert driver.device_at(memory.ptr + 999) == device
    on_host = np.zeros(1000)
    with pytest.raises(ValueError):
        driver.device_at(on_host.ctypes.data)
    assert scaled(driver, [1, 2], 2, 1).tolist() == [3, 5]


def test_the_current_stream_is_cupys(driver, cupy):
    assert driver.current_stream(0) == 1
    with cupy.cuda.Stream.ptds:
        assert driver.current_stream(0) == 2
    with cupy.cuda.Stream() as stream:
        assert driver.current_stream(0) == stream.ptr


@pytest.mark.parametrize("default", ["neither", "first", "then"])
def test_streams_are_ordered(driver, cupy, default):
    first, then = (
        cupy.cuda.Stream.null if role == default else cupy.cuda.Stream(non_blocking=True)
        for role in ("first", "then")
    )
    array = cupy.zeros(1000, "int64")
    cupy.cuda.Device().synchronize()
    for cycles in DELAYS:
        with first:
            hold_stream(cycles)
            array.fill(cycles)
        driver.order_streams(0, first.ptr or 1, then.ptr or 1)
        with then:
            assert (array.get() == cycles).all()


def test_cupys_functions_are_called_on_shared_memory(driver, cupy):
    matrix = np.array([[3.0, 1.0], [4.0, 2.0], [5.0, 9.0]])
    shared = interface_only(cupy.asarray(matrix))
    singular = driver.call(0, "linalg.svd", shared, compute_uv=False)
    np.testing.assert_allclose(cupy.asarray(singular).get(), np.linalg.svd(matrix)[1])
    q, r = (cupy.asarray(part).get() for part in driver.call(0, "linalg.qr", shared))
    np.testing.assert_allclose(q @ r, matrix)
