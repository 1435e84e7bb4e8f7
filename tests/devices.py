"""A pytest plugin that runs tests on CUDA too. See docs/cuda-testing.md."""

import random
import zlib

import pytest

import tensorx as tx
from tensorx._backends.cuda import devices

MARKERS = [
    "each_device(share=1): runs on the CPU, and a share of its parameter sets on CUDA",
    "cpu_only: an exception within a module marked each_device",
    "cuda: runs with CUDA as the default device",
    "gpu: needs real hardware",
    "emulator: needs the emulator",
]
DESCRIPTIONS = {
    "emulator": "the emulator on this CPU; nothing ran on a GPU",
    "gpu": "a real GPU",
    "off": "not tested",
}
_sampler = None  # set while a test runs on CUDA, where each new kernel costs a compilation


def some(items, count=1):
    """Return all the items, or on CUDA a few, which are the same each time for a test."""
    items = list(items)
    if _sampler is None or len(items) <= count:
        return items
    return random.Random(f"{_sampler} {items}").sample(items, count)


def pytest_addoption(parser):
    parser.addoption(
        "--cuda", choices=list(DESCRIPTIONS), default="emulator", help="what runs CUDA"
    )
    parser.addoption("--all-kernels", action="store_true", help="take no samples on CUDA")
    parser.addoption("--shard", default="1/1", help="I/N runs the I-th of N parts of the tests")


def pytest_configure(config):
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    if config.getoption("cuda") == "gpu" and not tx.cuda.is_available():
        raise pytest.UsageError("--cuda=gpu: there is no GPU, or CuPy is not installed")


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker
    if marker("each_device") and not marker("cpu_only"):
        on_cuda = pytest.param("cuda", marks=pytest.mark.cuda)
        metafunc.parametrize("device", ["cpu", on_cuda], indirect=True)


def _fraction(item):
    return zlib.crc32(item.nodeid.rpartition("/")[2].encode()) / 2**32


def _is_wanted(item, config):
    mode, marker = config.getoption("cuda"), item.get_closest_marker
    if any(marker(needed) and mode != needed for needed in ("gpu", "emulator")):
        return False
    if not marker("cuda"):
        return True
    share = marker("each_device").kwargs.get("share", 1) if marker("each_device") else 1
    return mode != "off" and (config.getoption("all_kernels") or _fraction(item) < share)


@pytest.hookimpl(tryfirst=True)  # before -m looks at the markers
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("gpu") or item.get_closest_marker("emulator"):
            item.add_marker("cuda")
    index, count = map(int, config.getoption("shard").split("/"))
    kept = [item for item in items if _is_wanted(item, config)][index - 1 :: count]
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


def pytest_terminal_summary(terminalreporter, config):
    mode = config.getoption("cuda")
    terminalreporter.write_line(f"CUDA ({mode}): {DESCRIPTIONS[mode]}")


@pytest.fixture(scope="session")
def emulator(pytestconfig):
    """The emulator, as the driver of every CUDA device; None on a GPU."""
    if pytestconfig.getoption("cuda") != "emulator":
        return None
    from emulator import Emulator

    driver = Emulator()
    devices.use_driver(driver)
    return driver


@pytest.fixture(autouse=True)
def device(request):
    """The default device during the test."""
    global _sampler
    if not request.node.get_closest_marker("cuda"):
        yield "cpu"
        return
    emulator = request.getfixturevalue("emulator")
    if not request.config.getoption("all_kernels"):
        parameters = getattr(getattr(request.node, "callspec", None), "params", {})
        # One table's case gets the same dtypes in every test, and all seeds get the same.
        case = parameters.get("case")
        _sampler = getattr(case, "name", None) or request.node.path.name
    try:
        with tx.defaults(device="cuda"):
            yield "cuda"
    finally:
        _sampler = None
    if emulator:
        emulator.check_host_accesses()


@pytest.fixture
def wide_indices(device):
    """Make small work take the kernels that index in 64 bits."""
    launcher = devices.backend_of(tx.empty(0).device, "test").launcher
    launcher.force_wide = True
    yield
    launcher.force_wide = False
