"""`make gpu-check` goes on past failures, keeps to its time, and never passes on nothing."""

import os
import subprocess
import sys

from gpu_check.plan import ROOT, plan, sanitizer_findings, slowest_cases
from gpu_check.steps import GRACE_SECONDS, Step, pytest_counts, run_steps, summary


def python(code):
    return [[sys.executable, "-c", code]]


def test_every_step_runs_whatever_came_before(tmp_path):
    steps = [
        Step("hangs", 0.2, python("import time; time.sleep(600)")),
        Step("fails", 60, python("raise SystemExit('the cause')")),
        Step("dies", 60, python("import os; os.kill(os.getpid(), 9)")),
        Step("missing", 60, [["no-such-program"]]),
        Step("absent", 60, [], skip_reason="not here"),
        Step("works", 60, python("print('fine')")),
    ]
    results = list(run_steps(steps, tmp_path))
    assert [each.status for each in results] == ["TIMED OUT", *["FAILED"] * 3, "skipped", "passed"]
    text = summary(results)
    assert "the cause" in text and "FAILED: hangs, fails, dies, missing" in text
    assert "fine" in (tmp_path / "works.log").read_text()


def test_the_plan_fits_in_eight_minutes(tmp_path):
    assert sum(step.seconds for step in plan(tmp_path)) + 2 * GRACE_SECONDS < 480


def test_a_run_that_shows_nothing_does_not_pass():
    assert pytest_counts(["3 passed in 1.0s", "2 passed, 1 skipped in 2s"], True) == (
        True,
        ["5 passed, 1 skipped"],
    )
    assert not pytest_counts(["3 skipped in 1.0s"], True)[0]
    report = "3 passed in 1.0s\n========= ERROR SUMMARY: {} errors"
    assert sanitizer_findings([report.format(0)], True)[0]
    assert not sanitizer_findings([report.format(2)], True)[0]
    assert not sanitizer_findings(["3 passed in 1.0s"], True)[0]


def test_the_slowest_network_cases_are_named():
    output = (
        "sort 16M    0.500   1.000   2.00x  0e+00\nconv2d 3x3    4.000  1.000  0.25x  1e-07\nend"
    )
    assert slowest_cases([output], True) == (True, ["end", "conv2d 3x3: 0.25x", "sort 16M: 2.00x"])


def test_without_a_gpu_it_says_so_and_fails(tmp_path):
    done = subprocess.run(
        ["make", "gpu-check", f"PYTHON={sys.executable}", f"OUT={tmp_path}"],
        cwd=ROOT,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0
    assert "needs CuPy and a CUDA GPU, so nothing ran" in done.stderr
