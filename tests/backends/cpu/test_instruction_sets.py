"""Runs the numerical tests again on each instruction set that this process is not using."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tensorx._config import describe

TESTS = Path(__file__).parents[2]
# These do not depend on the inner loops, or choose an instruction set themselves.
INDEPENDENT = ["instruction_sets", "threads", "layers", "memory", "cli", "bench", "nvrtc"]
INDEPENDENT += [
    "fuse_effects",
    "jit",
    "jit_inputs",
    "every_operation",
    "dsl",
    "dsl_shapes",
    "dsl_noise",
    "dsl_random_graphs",
    "sparse",
]
INDEPENDENT += ["files", "file_commands", "dlpack", "pickle", "scope", "bad_input"]
INDEPENDENT += ["examples", "gradients", "autograd_custom", "autograd_lifetimes", "names", "specs"]
INDEPENDENT += ["einsum_limits", "einsum_viterbi", "docs", "surface", "limits", "fuzz", "leaks"]
INDEPENDENT += ["clients", "numpy_functions", "dask_cluster", "concurrency", "interrupts"]
INDEPENDENT += ["random_forks", "scipy_sparse", "sparse_files", "fourier_short_time"]
OTHERS = [name for name in describe()["instruction_sets"] if name != describe()["instruction_set"]]


@pytest.mark.skipif("TENSORX_ISA" in os.environ, reason="one instruction set was asked for")
@pytest.mark.parametrize("name", OTHERS)
def test_the_suite_passes_on(name):
    ignored = [f"--ignore-glob=*/test_{each}.py" for each in INDEPENDENT]
    tests = [str(TESTS), *ignored]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--cuda=off", *tests],
        env=os.environ | {"TENSORX_ISA": name},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]
