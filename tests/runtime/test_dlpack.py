"""DLPack, with NumPy, PyTorch and JAX on the other side, and with a consumer written in ctypes."""

import ctypes
import gc
import os
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
from support import DTYPES, LAYOUTS, assert_same, make, sample

import tensorx as tx

NUMPY_DTYPES = [name for name in DTYPES if name != "bfloat16"]


class Producer:
    """Offers an array through DLPack alone."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class LegacyProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),  # which is called without the GIL
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def content(capsule):
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return Versioned.from_address(address)


def consume(x, **options):
    capsule = x.__dlpack__(max_version=(1, 0), **options)
    managed = content(capsule)
    ctypes.pythonapi.PyCapsule_SetName(ctypes.py_object(capsule), b"used_dltensor_versioned")
    return managed


class Altered(Producer):
    def __init__(self, array, **fields):
        self.array, self.fields = array, fields

    def __dlpack__(self, **options):
        capsule = super().__dlpack__(**options)
        for name, value in self.fields.items():
            setattr(content(capsule), name, value)
        return capsule


def watched():
    """Return a tensor, and a weak reference that lives as long as its memory."""
    owner = np.arange(4.0)
    return tx.asarray(owner), weakref.ref(owner)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize("offer", [Producer, LegacyProducer])
def test_numpy_both_ways(dtype, offer):
    for shape in [(), (0, 3), (3, 1, 4), (1,) * 32]:
        array = sample(dtype, shape)
        for layout in LAYOUTS:
            x = make(array, layout)
            out = np.from_dlpack(offer(x))
            assert_same(tx.asarray(out), array)
            assert_same(tx.from_dlpack(offer(x.numpy())), array)
            if array.size > 1:
                assert np.shares_memory(out, x.numpy()) == (layout != "reversed")
                assert np.shares_memory(tx.from_dlpack(offer(x.numpy())).numpy(), x.numpy())


@pytest.mark.parametrize("dtype", DTYPES)
def test_torch_both_ways(dtype):
    torch = pytest.importorskip("torch")
    array = sample(dtype, (3, 4))
    for layout in LAYOUTS:
        theirs = torch.from_dlpack(make(array, layout))
        assert (str(theirs.dtype), theirs.tolist()) == (f"torch.{dtype}", array.tolist())
        for read in (tx.from_dlpack, tx.asarray, tx.tensor):
            assert_same(read(theirs), array)
    assert_same(tx.tensor([theirs, theirs]), [array, array])
    tx.asarray(theirs, copy=False).fill_(1)
    assert theirs.tolist() == [[1] * 4] * 3
    assert torch.from_dlpack(tx.ones((2, 3))[:1][::-1]).tolist() == [[1, 1, 1]]
    assert torch.from_dlpack(tx.ones((2, 3))[::-1, :0]).shape == (2, 0)


def test_jax_both_ways():
    # In a process of its own, because JAX's threads would make later forks unsafe.
    pytest.importorskip("jaxlib")
    run("jax_both_ways", "bool", "int32", "bfloat16", "complex64")


def jax_both_ways(dtype):
    import jax.numpy as jnp

    array = sample(dtype, (3, 4))
    theirs = jnp.from_dlpack(make(array, "reversed"))
    assert theirs.dtype == array.dtype and (np.asarray(theirs) == array).all()
    assert jnp.from_dlpack(make(array).expand(2, 3, 4)).shape == (2, 3, 4)
    for read in (tx.from_dlpack, tx.asarray):
        assert_same(read(theirs), array)
        with pytest.raises(ValueError, match="read-only"):
            read(theirs).fill_(0)


def test_conversion_reads_dlpack():
    array = np.arange(3.0)
    assert np.shares_memory(tx.asarray(Producer(array), copy=False).numpy(), array)
    assert not np.shares_memory(tx.tensor(Producer(array)).numpy(), array)
    assert_same(tx.asarray(Producer(array), dtype="int8"), array.astype("int8"))
    assert_same(tx.tensor([Producer(array), array]), [array, array])
    assert_same(tx.add(tx.asarray(array), Producer(array)), 2 * array)


def test_read_only_memory_stays_so():
    frozen = np.arange(3.0)
    frozen.flags.writeable = False
    repeated = np.lib.stride_tricks.as_strided(np.zeros(1), (3,), (0,))
    for source in (frozen, repeated, LegacyProducer(np.zeros(3))):
        x = tx.from_dlpack(source)
        with pytest.raises(ValueError, match="read-only"):
            x.fill_(1)
        assert not np.from_dlpack(x).flags.writeable
        assert not np.shares_memory(np.from_dlpack(LegacyProducer(x)), x.numpy())
        with pytest.raises(BufferError, match="legacy capsule"):
            x.__dlpack__(copy=False)
        assert tx.from_dlpack(source, copy=True).fill_(1).tolist() == [1, 1, 1]


def test_flags_and_copies():
    x = tx.arange(4)
    for tensor, copy, flags in [(x, None, 0), (x.expand(2, 4), None, 1), (x, True, 2)]:
        capsule = tensor.__dlpack__(max_version=(7, 0), dl_device=(1, 0), copy=copy)
        managed = content(capsule)
        assert (managed.major, managed.flags, list(managed.device)) == (1, flags, [1, 0])
        assert (managed.data == x.numpy().ctypes.data) == (not copy)
    assert '"dltensor"' in repr(x.__dlpack__(max_version=(0, 8)))
    assert x.__dlpack_device__() == (1, 0)
    with pytest.raises(BufferError, match="negative strides"):
        x[::-1].__dlpack__(copy=False)
    assert np.shares_memory(tx.from_dlpack(x[::-1], copy=False).numpy(), x.numpy())


def test_odd_strides_and_alignment_are_copied():
    pairs = np.arange(9, dtype="float32").reshape(3, 3)[:, :2].view("complex64")
    assert_same(tx.asarray(np.from_dlpack(tx.asarray(pairs))), pairs)
    unaligned = np.ndarray((2, 3), "float64", bytearray(49), 1).T
    unaligned[:] = sample("float64", (3, 2))
    assert_same(tx.from_dlpack(unaligned), unaligned)
    for error in (BufferError, ValueError):
        with pytest.raises(error, match="unaligned"):
            tx.from_dlpack(unaligned, copy=False)


def test_null_strides_and_an_offset():
    array = np.arange(8.0)
    x = tx.from_dlpack(Altered(array[:6].reshape(2, 3), strides=None, byte_offset=16))
    assert_same(x, array[2:].reshape(2, 3))


@pytest.mark.parametrize(
    "fields",
    [
        {"major": 2},
        {"lanes": 4},
        {"code": 3},
        {"bits": 8},
        {"ndim": 33},
        {"ndim": -1},
        {"shape": None},
        {"data": None},
        {"device": (10, 0)},
    ],
    ids=str,
)
def test_a_refused_capsule_is_given_back(fields):
    x, alive = watched()
    with pytest.raises((BufferError, ValueError), match=r"^from_dlpack: "):
        tx.from_dlpack(Altered(x, **fields))
    del x
    gc.collect()
    assert alive() is None


def test_bad_arguments():
    x = tx.ones(2)
    for error in (TypeError, AttributeError):
        with pytest.raises(error, match="from_dlpack: expected an array"):
            tx.from_dlpack([1])
    with pytest.raises(BufferError, match="device type 10"):
        x.__dlpack__(dl_device=(10, 0))
    with pytest.raises(ValueError, match="no streams"):
        x.__dlpack__(stream=1)
    with pytest.raises(TypeError, match="stream"):
        x.__dlpack__(stream="1")


def test_another_device_is_asked_for_a_host_copy():
    class Elsewhere(Producer):
        def __dlpack_device__(self):
            return 10, 0

        def __dlpack__(self, *, max_version, dl_device):
            assert dl_device == (1, 0)
            return super().__dlpack__(max_version=max_version)

    assert tx.from_dlpack(Elsewhere(np.arange(2)), device="cpu").tolist() == [0, 1]
    with pytest.raises(BufferError, match="neither the CPU nor CUDA"):
        tx.from_dlpack(Elsewhere(np.arange(2)))


@pytest.mark.parametrize(
    "hold",
    [np.from_dlpack, tx.Tensor.__dlpack__, lambda x: x.__dlpack__(max_version=(1, 0))]
    + [lambda x, offer=offer: tx.from_dlpack(offer(x))[1:] for offer in (Producer, LegacyProducer)],
)
def test_memory_lives_as_long_as_its_holder(hold):
    x, alive = watched()
    holder = hold(x)
    x.close()
    assert alive() is not None
    del holder
    assert alive() is None


def test_the_deleter_runs_on_a_thread_without_the_gil():
    x, alive = watched()
    managed = consume(x)
    del x
    assert alive() is not None
    thread = threading.Thread(target=managed.deleter, args=[ctypes.addressof(managed)])
    thread.start()
    thread.join()
    assert alive() is None


def deleter_after_shutdown():
    managed = consume(tx.ones(3))
    at_exit = getattr(ctypes.CDLL(None), "__cxa_atexit")
    assert at_exit(managed.deleter, ctypes.byref(managed), None) == 0
    sys.left_behind = (
        np.from_dlpack(tx.ones(3)),
        tx.from_dlpack(np.ones(3)),
        tx.ones(3).__dlpack__(),
    )


def test_the_deleter_runs_after_python_has_ended():
    run("deleter_after_shutdown")


def run(*arguments):
    command = [sys.executable, __file__, *arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    finished = subprocess.run(command, capture_output=True, text=True, timeout=120, env=environment)
    assert finished.returncode == 0, finished.stderr


if __name__ == "__main__":
    for arguments in [[each] for each in sys.argv[2:]] or [[]]:
        globals()[sys.argv[1]](*arguments)
