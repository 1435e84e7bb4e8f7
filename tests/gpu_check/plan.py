"""The steps of the check. Their times add up to less than eight minutes."""

import importlib.util
import json
import os
import re
import shutil
import sys
from functools import partial
from pathlib import Path

from gpu_check.steps import Step, last_words, pytest_counts

ROOT = Path(__file__).parents[2]
DRIVER_TESTS = "tests/backends/cuda/test_cuda_hardware_driver.py"
SAMPLE_TESTS = "tests/backends/cuda/test_cuda_hardware_sample.py"

_MAX_SHARDS = 16  # each holds a context of about 0.5 GB on the card
_ENVIRONMENT = {
    "PYTHONPATH": os.pathsep.join(
        filter(None, [str(ROOT), str(ROOT / "tests"), os.environ.get("PYTHONPATH")])
    ),
    "PYTHONUNBUFFERED": "1",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_PYTEST = [
    *(sys.executable, "-m", "pytest", "--cuda=gpu", "-q", "-rfEs", "--tb=short", "--color=no"),
    *("-p", "gpu_check.plugin", "-p", "no:cacheprovider", "--continue-on-collection-errors"),
    *("-o", "faulthandler_timeout=25"),  # a test that hangs leaves its stack in the log
]


def plan(folder):
    """Return the steps, which run in the checkout's root and write into `folder`."""
    step = partial(Step, environment=_ENVIRONMENT)
    count = min(len(os.sched_getaffinity(0)), _MAX_SHARDS)
    shards = [
        [*_PYTEST, "-m", "cuda and not gpu", f"--shard={index}/{count}"]
        for index in range(1, count + 1)
    ]
    # These fill the card's memory, so nothing may run beside them.
    hardware = [*_PYTEST, "-m", "gpu", f"--ignore={DRIVER_TESTS}"]
    saved = folder / "bench.json"
    bench = [sys.executable, "-m", "gpu_check.bench", str(saved)]
    networks = [sys.executable, "benchmarks/cuda_networks.py", f"--json={folder}/networks.jsonl"]
    no_torch = "" if importlib.util.find_spec("torch") else "PyTorch was not found"
    return [
        step("build", 80, [[sys.executable, "setup.py", "build_ext", "--inplace"]]),
        step("driver", 20, [[*_PYTEST, DRIVER_TESTS]], pytest_counts),
        Step("tests", 100, shards, pytest_counts, _ENVIRONMENT | _ONE_THREAD),
        step("hardware", 40, [hardware], pytest_counts),
        step("networks", 90, [networks], slowest_cases, skip_reason=no_torch),
        _sanitizer_step(50),
        step("bench", 90, [bench], partial(bench_targets, saved)),
    ]


def _sanitizer_step(seconds):
    homes = filter(None, [*map(os.environ.get, ("CUDA_HOME", "CUDA_PATH")), "/usr/local/cuda"])
    path = os.pathsep.join([*os.get_exec_path(), *(f"{home}/bin" for home in homes)])
    sanitizer = shutil.which("compute-sanitizer", path=path)
    if not sanitizer:
        return Step("sanitizer", seconds, [], skip_reason="compute-sanitizer was not found")
    # CuPy makes calls that it expects to fail, and raises for the others.
    options = ["--error-exitcode", "1", "--report-api-errors", "no"]
    sample = [*_PYTEST, "--no-pool", SAMPLE_TESTS]
    commands = [
        [sanitizer, "--tool", "memcheck", *options, *sample],
        [sanitizer, "--tool", "racecheck", *options, *sample, "-k", "not cublas"],
    ]
    return Step("sanitizer", seconds, commands, sanitizer_findings, _ENVIRONMENT)


def sanitizer_findings(outputs, passed):
    """Require the sample to pass, and each tool to report that it found nothing."""
    passed, notes = pytest_counts(outputs, passed)
    for output in outputs:
        reports = re.findall(r"=+ ((?:ERROR|RACECHECK) SUMMARY: (\d+).*)", output)
        notes += [text for text, _ in reports] or ["the sanitizer gave no summary"]
        passed = passed and bool(reports) and all(count == "0" for _, count in reports)
    return passed, notes


def slowest_cases(outputs, passed):
    """Report the closing line, and the three cases that are furthest behind."""
    rows = re.findall(r"^(.+?) +[\d.]+ +[\d.]+ +([\d.]+)x", outputs[0], re.M)
    worst = sorted(rows, key=lambda row: float(row[1]))[:3]
    return passed, last_words(outputs, False)[1] + [f"{name}: {ratio}x" for name, ratio in worst]


def bench_targets(saved, outputs, passed):
    """Report the targets. Only a failed or wrong case fails the step."""
    passed, notes = last_words(outputs, passed)
    if not saved.exists():
        return False, notes
    targets = json.loads(saved.read_bytes())["summary"]["targets"]
    return passed, notes + [
        f"{each['target']}: {each['met']} of {each['cases']}" for each in targets
    ]
