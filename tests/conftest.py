import os

import numpy as np
import pytest
from hypothesis import settings

import tensorx as tx
from tensorx._cli.main import main

os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads it when it is first imported
pytest.register_assert_rewrite("support", "fuzzing", "numpy_oracle")
pytest_plugins = ["devices", "fuzzing.campaign", "sanitize.marker"]
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


def pytest_collection_modifyitems(items):
    """The longest tests go first, or one worker would run them alone at the end."""
    items.sort(key=lambda item: item.path.name != "test_instruction_sets.py")


@pytest.fixture(autouse=True)
def quiet_oracle():
    """NumPy warns of the overflows and NaNs that tests ask it for."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture
def restore_threads():
    before = tx.get_num_threads()
    yield
    tx.set_num_threads(before)


@pytest.fixture
def cli(capsys):
    def invoke(*argv):
        status = main(argv)
        return status, *capsys.readouterr()

    return invoke


@pytest.fixture
def scratch_directory(tmp_path, monkeypatch):
    """Work in an empty folder, with output that is not taken for a terminal's."""
    monkeypatch.chdir(tmp_path)
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def eager_to_fuse():
    """Makes `fuse` put off and compile work of any size, so that small tests reach its passes."""
    from tensorx._compile.native import set_thresholds

    before = set_thresholds(1, 0, 0)
    yield
    set_thresholds(*before)
