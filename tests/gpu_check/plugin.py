"""A pytest plugin for machines on which nothing can be installed, and for compute-sanitizer."""

import importlib.util

import pytest


def pytest_addoption(parser):
    parser.addoption("--no-pool", action="store_true", help="allocate each CUDA block by itself")


@pytest.fixture(autouse=True, scope="session")
def _memory_pool(pytestconfig):
    """The sanitizer cannot see an overrun that stays inside one of the pool's blocks."""
    if not pytestconfig.getoption("no_pool"):
        yield
        return
    import cupy

    cupy.cuda.set_allocator(None)
    yield
    assert cupy.get_default_memory_pool().total_bytes() == 0, "the pool was used all the same"


def _missing_oracle(error):
    """Return the package whose absence raised `error`, if tests can do without it."""
    if isinstance(error, ModuleNotFoundError) and error.name in ("ml_dtypes", "mpmath"):
        return error.name
    numpy_lacks_it = ("data type 'bfloat16' not understood", "NumPy has no bfloat16")
    if isinstance(error, TypeError) and any(words in str(error) for words in numpy_lacks_it):
        return None if importlib.util.find_spec("ml_dtypes") else "ml_dtypes"
    return None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except Exception as error:
        if package := _missing_oracle(error):
            pytest.skip(f"needs {package}")
        raise


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if report.failed:
        error = report.call.excinfo.value
        if package := _missing_oracle(error.__cause__ or error):
            report.outcome = "skipped"
            report.longrepr = (str(collector.path), 1, f"Skipped: needs {package}")
    return report
