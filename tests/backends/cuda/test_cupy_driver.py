"""The code that calls CuPy, run on a stand-in, and its names looked up in the real one."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tensorx

TESTS, PACKAGE = Path(__file__).parents[2], Path(tensorx.__file__).parent


@pytest.fixture
def run(tmp_path):
    folders = [TESTS / "stand_ins", TESTS, PACKAGE.parent]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, folders)),
        "TENSORX_CACHE_DIR": str(tmp_path),
    }

    def python(*arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return python


@pytest.mark.emulator
def test_the_driver_on_two_devices(run):
    code = """
import cupy, tensorx as tx
for dtype in ["float16", "float32", "float64", "complex64", "complex128"]:
    x = tx.tensor([[1, 2], [3, 4]], dtype=dtype, device="cuda:1")
    assert (x @ x.T).to("cuda:0").tolist() == [[5, 11], [11, 25]]
x = tx.tensor([1.0, 2.0], device="cuda:1")
interface = x.__cuda_array_interface__ | {"stream": 9}
print(tx.asarray(type("Other", (), {"__cuda_array_interface__": interface})()).device, x + x)
tx.cuda.synchronize("cuda:1"), tx.empty_cache(), tx.show_config()
assert cupy.cuda.runtime.getDevice() == 0
"""
    output = run("-c", code)
    assert output.startswith("cuda:1 [2. 4.]\n")
    assert "devices: cpu, cuda:0 (Emulated GPU, sm_90, 1 GiB), cuda:1" in output


@pytest.mark.emulator
def test_the_benchmark(run, tmp_path):
    saved = tmp_path / "run.json"
    options = ["--device=cuda", "--quick", "--peers=cupy", "--size=256", "--dtype=float32"]
    table = run("-m", "tensorx", "bench", *options, "--op=add,sum,zeros", f"--json={saved}")
    assert "Emulated GPU, sm_90" in table
    assert re.search(r"Results confirmed: (\d+) of \1\b", table)
    targets = json.loads(saved.read_text())["summary"]["targets"]
    assert "Small calls no dearer than CuPy's" in [each["target"] for each in targets]


@pytest.mark.emulator
def test_the_gpu_checks_benchmark_saves_its_rows(run, tmp_path):
    run("-m", "gpu_check.bench", str(tmp_path / "run.json"), "tiny/add")
    assert json.loads((tmp_path / "run.json").read_text())["summary"]["failures"] == 0


def test_every_name_that_we_use_is_in_cupy():
    cupy = pytest.importorskip("cupy")
    files = [PACKAGE / "_backends/cuda/cupy_driver.py", PACKAGE / "_cli/bench/gpu.py"]
    text = "".join(path.read_text() for path in files)
    for prefix, module in [
        (r"self\._?cupy\.", cupy),
        (r"self\.(?:_cupy\.)?cuda\.", cupy.cuda),
        (r'runtime\.|"(?=CUDA_[RC]_)', cupy.cuda.runtime),
    ]:
        names = set(re.findall(rf"(?:{prefix})(\w+)", text))
        assert len(names) > 3
        assert [name for name in names if not hasattr(module, name)] == []


def test_the_stand_in_has_no_name_that_cupy_lacks(run):
    cupy = pytest.importorskip("cupy")
    code = "import cupy; print(*vars(cupy.cuda)); print(*vars(cupy.cuda.runtime))"
    lines = run("-c", code).splitlines()
    for names, module in zip(lines, (cupy.cuda, cupy.cuda.runtime), strict=True):
        assert [name for name in names.split() if not hasattr(module, name)] == []
    assert {"kernel", "max_dynamic_shared_size_bytes"} <= set(dir(cupy.RawKernel))
