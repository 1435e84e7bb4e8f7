import numpy as np
import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")
pytest_plugins = ["devices"]
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def quiet_oracle():
    """NumPy warns of the overflows and NaNs that tests ask it for."""
    with np.errstate(all="ignore"):
        yield
