"""Pickles, which later releases must go on reading, and the copy module."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from support import DTYPES, LAYOUTS, assert_same, make, sample

import tensorx as tx

# [[1, -2, 300]] of int16 in format version 1, by protocol. Never change these.
STORED = {
    2: b"\x80\x02ctensorx\n_rebuild_tensor\nq\x00(K\x01X\x05\x00\x00\x00int16q\x01K\x01K\x03\x86q"
    b"\x02X\x03\x00\x00\x00cpuq\x03c_codecs\nencode\nq\x04X\x08\x00\x00\x00\x01\x00\xc3\xbe\xc3\xbf"
    b",\x01q\x05X\x06\x00\x00\x00latin1q\x06\x86q\x07Rq\x08tq\tRq\n.",
    5: b"\x80\x05\x95J\x00\x00\x00\x00\x00\x00\x00\x8c\x07tensorx\x94\x8c\x0f_rebuild_tensor\x94"
    b"\x93\x94(K\x01\x8c\x05int16\x94K\x01K\x03\x86\x94\x8c\x03cpu\x94\x96\x06\x00\x00\x00\x00\x00"
    b"\x00\x00\x01\x00\xfe\xff,\x01\x94t\x94R\x94.",
}


@pytest.mark.parametrize("protocol", STORED)
def test_format_version_1(protocol):
    array = np.array([[1, -2, 300]], "int16")
    assert_same(pickle.loads(STORED[protocol]), array)
    assert pickle.dumps(tx.tensor(array), protocol) == STORED[protocol]


def test_a_newer_or_damaged_pickle_is_refused():
    with pytest.raises(ValueError, match=r"format version 2.*upgrade tensorx"):
        pickle.loads(STORED[5].replace(b"(K\x01", b"(K\x02"))
    with pytest.raises(ValueError, match=r"6 bytes are not .* \(1, 4\) of int16"):
        pickle.loads(STORED[5].replace(b"K\x03", b"K\x04"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_round_trip(dtype):
    for shape in [(), (2, 0), (3, 4)]:
        array = sample(dtype, shape)
        for layout in LAYOUTS:
            x = make(array, layout)
            pickles = [pickle.dumps(x, protocol) for protocol in (0, 2, 4, 5)]
            for twin in [*map(pickle.loads, pickles), copy.copy(x), copy.deepcopy(x)]:
                assert_same(twin, array)
                assert (type(twin), twin.device) == (tx.Tensor, x.device)
                twin.fill_(0)
            assert_same(x, array)


@pytest.mark.parametrize("protocol", [4, 5])
def test_only_visible_elements_are_stored_and_come_back_writable(protocol):
    part = tx.arange(50_000)[5:7]
    for x in (part, part.expand(2), part.expand(2, 2)):
        data = pickle.dumps(x, protocol)
        assert len(data) < 200
        assert pickle.loads(data).add_(1).tolist() == (x + 1).tolist()


def test_out_of_band_buffers_share_memory():
    x, buffers = tx.arange(1000, dtype="float32").reshape(10, 100), []
    data = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert len(data) < 200 and len(buffers) == 1
    twin = pickle.loads(data, buffers=buffers)
    assert np.shares_memory(twin.numpy(), x.numpy())
    unaligned = memoryview(bytearray(b"." + bytes(buffers[0])))[1:]
    assert_same(pickle.loads(data, buffers=[unaligned]), x.numpy())
    with pytest.raises(ValueError, match="read-only"):
        pickle.loads(data, buffers=[buffers[0].raw().toreadonly()]).fill_(0)


def test_a_tensor_that_occurs_twice_stays_one():
    x = tx.ones(2)
    for first, second in (pickle.loads(pickle.dumps([x, x])), copy.deepcopy([x, x])):
        assert first is second and first is not x


def test_out_of_band_buffers_may_be_left_in_a_cycle():
    code = """if True:
        import gc, pickle, tensorx as tx
        for _ in range(3):
            buffers = []
            pickle.dumps(tx.ones(9), 5, buffer_callback=buffers.append)
            cycle = [*buffers]
            cycle.append(cycle)
            del buffers, cycle
            gc.collect()
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
