"""A pytest plugin that skips, in a sanitized build, the tests that cannot work there."""

import pytest

from tensorx._backends.cpu import backend


def pytest_configure(config):
    config.addinivalue_line("markers", "unsanitized(reason): is skipped by `make sanitize`")


def pytest_runtest_setup(item):
    if (marker := item.get_closest_marker("unsanitized")) and backend.SANITIZED:
        pytest.skip(marker.kwargs["reason"])
