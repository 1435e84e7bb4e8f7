"""What only a real GPU can show: its size, its streams, its arithmetic and its other users."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gpu_check.hardware import DELAYS, address, hold_stream, interface_only
from support import assert_same, make, read, sample

import tensorx as tx

pytestmark = pytest.mark.gpu

HUGE = 2**32 + 2**16
MARKS = {5: 1, 2**31 + 6: 2, 2**32 - 1: 3, 2**32 + 7: 9, HUGE - 1: 4}  # zero elsewhere


@pytest.fixture(autouse=True)
def _on_the_gpu():
    with tx.defaults(device="cuda"):
        yield
    tx.cuda.synchronize()  # a kernel's fault belongs to the test that launched it


@pytest.fixture(scope="module")
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture(scope="module")
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("this PyTorch cannot use CUDA")
    return torch


@pytest.fixture
def free_bytes(cupy):
    gc.collect()
    tx.empty_cache()
    yield cupy.cuda.Device().mem_info[0]
    gc.collect()
    tx.empty_cache()


@pytest.fixture
def huge(free_bytes):
    if free_bytes < 3.25 * HUGE:
        pytest.skip("needs 14 GB of free device memory")
    x = tx.zeros(HUGE, dtype=tx.uint8)
    for place, value in MARKS.items():
        x[place] = value
    return x


def at_marks(x):
    return [x[place].item() for place in MARKS]


def test_huge_fill(huge):
    assert at_marks(huge) == list(MARKS.values())
    huge.fill_(7)
    assert at_marks(huge) == [7] * len(MARKS)
    assert huge.sum().item() == 7 * HUGE


def test_huge_map(huge):
    result = huge + 1
    assert at_marks(result) == [value + 1 for value in MARKS.values()]
    assert result.sum().item() == HUGE + sum(MARKS.values())


def test_huge_reductions(huge):
    assert huge.sum().item() == sum(MARKS.values())
    assert tx.max(huge).item() == 9
    assert tx.argmax(huge).item() == 2**32 + 7


@pytest.mark.parametrize("axis", [0, 1])
def test_huge_sums_along_an_axis(huge, axis):
    width = 2**16
    matrix = huge.reshape((-1, width))
    expected = np.zeros(matrix.shape[1 - axis], np.uint64)
    for place, value in MARKS.items():
        expected[divmod(place, width)[1 - axis]] += value
    np.testing.assert_array_equal(read(matrix.sum(axis)), expected)


def test_huge_scan(huge):
    running = tx.cumulative_sum(huge, dtype=tx.uint8)
    assert at_marks(running) == np.cumsum(list(MARKS.values())).tolist()
    assert running.sum().item() == sum(value * (HUGE - place) for place, value in MARKS.items())


def test_huge_strided_views(huge):
    odd = {place // 2: value for place, value in MARKS.items() if place % 2}
    assert huge[1::2].sum().item() == sum(odd.values())
    assert tx.argmax(huge[1::2] + 1).item() == max(odd, key=odd.get)
    backwards = huge[::-1].copy()
    assert [backwards[-1 - place].item() for place in MARKS] == list(MARKS.values())
    assert backwards.sum().item() == sum(MARKS.values())


def test_huge_transpose(huge):
    columns = huge.reshape((-1, 4)).T.copy()
    assert [columns[place % 4, place // 4].item() for place in MARKS] == list(MARKS.values())
    assert columns.sum().item() == sum(MARKS.values())


class Peer:
    """CuPy or PyTorch, behind the few calls that sharing needs."""

    def __init__(self, xp):
        self.xp, self.is_torch = xp, xp.__name__ == "torch"

    def make(self, array):
        return self.xp.asarray(array, **({"device": "cuda"} if self.is_torch else {}))

    def read(self, array):
        return array.cpu().numpy() if self.is_torch else array.get()

    def take(self, x, protocol):
        if protocol == "dlpack":
            return self.xp.from_dlpack(x)
        if self.is_torch:
            return self.xp.as_tensor(interface_only(x), device="cuda")
        return self.xp.asarray(interface_only(x))


@pytest.fixture(params=["cupy", "torch"])
def peer(request):
    return Peer(request.getfixturevalue(request.param))


def take(array, protocol):
    return tx.from_dlpack(array) if protocol == "dlpack" else tx.asarray(interface_only(array))


each_protocol = pytest.mark.parametrize("protocol", ["interface", "dlpack"])
each_view = pytest.mark.parametrize(
    "view", [lambda x: x, lambda x: x.T, lambda x: x[1:, 1::2]], ids=["whole", "transposed", "part"]
)
SHARED_DTYPES = ("bool", "uint8", "int64", "float16", "float32", "complex64")


@each_protocol
@each_view
def test_a_peer_shares_our_memory(peer, protocol, view):
    for dtype in SHARED_DTYPES:
        values = sample(dtype, (5, 6))
        x = view(make(values))
        theirs = peer.take(x, protocol)
        assert address(theirs) == address(x)
        np.testing.assert_array_equal(peer.read(theirs), view(values), strict=True)
        theirs[...] = 1
        assert_same(x, np.ones_like(view(values)))


@each_protocol
@each_view
def test_we_share_a_peers_memory(peer, protocol, view):
    for dtype in SHARED_DTYPES:
        values = sample(dtype, (5, 6))
        theirs = view(peer.make(values))
        x = take(theirs, protocol)
        assert (x.device, address(x)) == ("cuda:0", address(theirs))
        assert_same(x, view(values))
        x.fill_(True)
        np.testing.assert_array_equal(peer.read(theirs), np.ones_like(view(values)))


@each_protocol
def test_shared_memory_outlives_its_first_owner(peer, protocol):
    values = sample("float32", 1000)
    ours, theirs = take(peer.make(values), protocol), peer.take(make(values), protocol)
    gc.collect()
    reusers = [allocate(0 * values) for allocate in (make, peer.make) for _ in range(20)]
    assert {address(ours), address(theirs)}.isdisjoint(map(address, reusers))
    assert_same(ours, values)
    np.testing.assert_array_equal(peer.read(theirs), values)


def test_a_torch_tensor_is_waited_for_and_not_read_before_its_conjugation(torch):
    theirs = torch.zeros(1000, device="cuda")
    torch.cuda.synchronize()
    for count, cycles in enumerate(DELAYS, 1):
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(cycles)
            ours = tx.asarray(theirs.add_(1))
        assert ours.sum().item() == 1000 * count
    with pytest.raises(BufferError, match="conjugate"):
        tx.asarray((theirs * 1j).conj())


def test_bfloat16_is_shared_with_torch_and_rounds_as_it_does(torch):
    a, b = (torch.asarray(sample("float32", 999, seed=n), device="cuda") for n in (1, 2))
    x, y = (tx.from_dlpack(each).astype(tx.bfloat16) for each in (a, b))
    assert torch.equal(torch.from_dlpack(x * y + x), a.bfloat16() * b.bfloat16() + a.bfloat16())
    assert tx.from_dlpack(a.bfloat16()).dtype == tx.bfloat16


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (lambda x: x + 1, lambda n: n + 1),
        (lambda x: x.sum(), lambda n: 64 * 64 * n),
        (lambda x: tx.cumulative_sum(x, axis=0)[-1], lambda n: 64 * n),
        (lambda x: x @ x, lambda n: 64 * n * n),
    ],
    ids=["map", "reduce", "scan", "matmul"],
)
def test_work_is_queued_on_the_current_stream(cupy, work, expected):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        source = cupy.zeros((64, 64), "float32")
        x = tx.asarray(source)
        for value, cycles in enumerate(DELAYS, 1):
            hold_stream(cycles)
            source.fill(value)
            result = work(x)
            returned_early = not stream.done
            assert (read(result) == expected(value)).all()
            del result  # so that the next pass finds its memory in the pool
    assert returned_early


def test_we_wait_for_the_stream_that_an_interface_names(cupy):
    producer, consumer = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    with producer:
        source = cupy.zeros(1000, "int64")
    for cycles in DELAYS:
        with producer:
            hold_stream(cycles)
            source.fill(cycles)
            offered = interface_only(source)
        with consumer:
            assert (read(tx.asarray(offered) + 1) == cycles + 1).all()


def test_our_interface_names_the_stream_to_wait_for(cupy):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        assert tx.ones(3).__cuda_array_interface__["stream"] == stream.ptr


def test_dlpack_orders_our_stream_and_torchs(cupy, torch):
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        ours, theirs = tx.zeros(1000, dtype=tx.int64), torch.zeros(1000, device="cuda").long()
        for cycles in DELAYS:
            hold_stream(cycles)
            ours.fill_(cycles)
            assert (torch.from_dlpack(ours).cpu() == cycles).all()
            torch.cuda._sleep(cycles)
            theirs.fill_(cycles)
            assert (read(tx.from_dlpack(theirs)) == cycles).all()


def test_running_out_of_memory_loses_nothing(free_bytes):
    kept, blocks = tx.arange(1000), []
    with pytest.raises(MemoryError):
        for _ in range(20):
            blocks.append(tx.empty(free_bytes // 8, dtype=tx.uint8))
    assert 6 <= len(blocks) <= 8
    with pytest.raises(MemoryError):
        blocks[0].astype(tx.int64)
    blocks.clear()
    # No pooled block is this large, so the pool has to give its blocks back.
    large = tx.ones(free_bytes // 2, dtype=tx.uint8)
    assert large[-1].item() == 1
    assert kept.sum().item() == 499500


def test_empty_cache_gives_memory_back_to_the_card(cupy, free_bytes):
    tx.empty(free_bytes // 2, dtype=tx.uint8)
    assert cupy.cuda.Device().mem_info[0] < 0.6 * free_bytes
    tx.empty_cache()
    assert cupy.cuda.Device().mem_info[0] > 0.9 * free_bytes


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_subnormals_are_kept(dtype):
    values = np.arange(1, 41, dtype=dtype) * np.finfo(dtype).smallest_subnormal
    x = make(values)
    assert_same(x + x, values + values)
    assert_same(x * 3, values * 3)
    assert_same(x / 2, values / 2)
    assert_same(tx.sqrt(x), np.sqrt(values))
    assert_same(x > 0, values > 0)
    assert_same(x.astype(tx.float64), values.astype("float64"))
    assert_same(x.sum(), values.sum())
    assert_same(tx.max(x), values.max())
    assert_same(tx.cumulative_sum(x), np.cumsum(values))


@pytest.mark.parametrize("shape", [(1024, 1024), (8, 128, 128)])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_matmul_keeps_the_bits_that_tf32_drops(dtype, shape):
    values = sample(dtype, shape, domain=(1, 2))
    identity = np.broadcast_to(np.eye(shape[-1], dtype=dtype), shape).copy()
    assert_same(make(values) @ make(identity), values)


def test_float16_matmul_accumulates_in_float32():
    # Every second partial sum past 2048 is lost in float16.
    ones = tx.ones((64, 2**15), dtype=tx.float16)
    assert_same(ones @ ones.T, np.full((64, 64), 2**15, "float16"))


def test_large_sums_and_scans_give_the_same_bits_each_time():
    values = sample("float32", 10_000_019)
    x = make(values)
    assert x.sum().item() == pytest.approx(values.sum(dtype=float), abs=0.1)
    for reduce in (tx.sum, tx.cumulative_sum):
        first = reduce(x)
        assert all(tx.all(reduce(x) == first).item() for _ in range(10))


def test_a_second_device(cupy):
    if tx.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    values = sample("int32", (40, 40)).astype("float32")
    near = make(values)
    far = near.to("cuda:1")
    result = (far @ far + 1).sum(0)
    assert result.device == "cuda:1"
    assert_same(result.to("cuda:0"), (values @ values + 1).sum(0))
    assert cupy.cuda.runtime.getDevice() == 0
    with pytest.raises((ValueError, TypeError), match="cuda:1"):
        near + far
    with cupy.cuda.Device(1):
        assert_same(near + 1, values + 1)
        assert tx.asarray(cupy.ones(3), device="cuda:1", copy=False).sum().item() == 3


@pytest.mark.parametrize("own_streams", [False, True])
def test_threads_compute_side_by_side(cupy, own_streams):
    def work(seed):
        values = sample("int16", (300, 300), seed=seed).astype("float64")
        product = values @ values.T + seed
        with cupy.cuda.Stream(non_blocking=True) if own_streams else cupy.cuda.Stream.null:
            for _ in range(20):
                x = tx.tensor(values, device="cuda")
                result = x @ x.T + seed
                assert result.sum().item() == product.sum()
                assert_same(tx.argmin(result, axis=0), product.argmin(0))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
