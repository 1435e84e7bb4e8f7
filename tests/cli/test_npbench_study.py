"""benchmarks/npbench.py, on a made-up checkout in NPBench's layout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tensorx as tx

STUDY = Path(__file__).parents[2] / "benchmarks" / "npbench.py"
KERNELS = {
    "right": "x[1:] += np.sqrt(x[:-1]); return x.sum(), 2",
    "wrong_write": "x += type(x).__module__ == 'numpy'",
    "wrong_dtype": "return x.astype('float64' if type(x).__module__ == 'numpy' else 'float32')",
}


def add_program(checkout, name, body):
    folder = checkout / "npbench" / "benchmarks" / name
    folder.mkdir(parents=True)
    (folder / "p.py").write_text("import numpy as np\ndef make(n): return np.ones(n)")
    (folder / "p_numpy.py").write_text(f"import numpy as np\ndef kernel(x): {body}")
    info = {
        "relative_path": name,
        "module_name": "p",
        "func_name": "kernel",
        "parameters": {"S": {"n": 4}, "M": {"n": 40}},
        "init": {"func_name": "make", "input_args": ["n"], "output_args": ["x"]},
        "input_args": ["x"],
    }
    (checkout / "bench_info").mkdir(exist_ok=True)
    (checkout / "bench_info" / f"{name}.json").write_text(json.dumps({"benchmark": info}))


@pytest.mark.parametrize("mode", ["swapped", "fused", "tensors"])
def test_only_a_program_that_agrees_is_counted(mode, tmp_path):
    for name, body in KERNELS.items():
        add_program(tmp_path, name, body)
    done = subprocess.run(
        [sys.executable, STUDY, tmp_path, "--mode", mode, "--seconds", "0"],
        env={**os.environ, "PYTHONPATH": str(Path(tx.__file__).parents[1])},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1, done.stderr
    for expected in ("values differ", "got float32", "1 of 3 agree", "(right)"):
        assert expected in done.stdout
