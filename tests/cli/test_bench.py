"""The benchmark machinery: cases, checking, workers and the saved format."""

import json
import math
import os
import subprocess
import sys
import timeit
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import tensorx as tx
from tensorx._cli import dtypes
from tensorx._cli.bench.agreement import difference, take_sample
from tensorx._cli.bench.case import Case, CaseKey, Group, Operation
from tensorx._cli.bench.catalog import GROUPS
from tensorx._cli.bench.comparison import compare
from tensorx._cli.bench.inputs import make_inputs
from tensorx._cli.bench.libraries import Tensorx
from tensorx._cli.bench.report import show_run
from tensorx._cli.bench.results import Outcome, Row, Run, Settings, Status
from tensorx._cli.bench.runner import run_cases
from tensorx._cli.bench.selection import select_cases
from tensorx._cli.bench.service import Service
from tensorx._cli.bench.sizes import format_size, parse_size
from tensorx._cli.bench.storage import read_run, to_document
from tensorx._cli.bench.timing import seconds_per_call
from tensorx._cli.bench.worker import Worker, worker_environment
from tensorx._cli.errors import CommandError

STUDIES = Path(__file__).parents[2] / "benchmarks"

# What the first release wrote. It must stay readable, so never edit it.
VERSION_1 = """{
  "format": "tensorx-bench", "version": 1, "started": "2026-01-02T03:04:05+00:00",
  "machine": {"version": "0.1.0", "processor": "Example", "instruction_set": "avx2", "threads": 2},
  "versions": {"tensorx": "0.1.0"}, "absent": {}, "settings": {"quick": true},
  "results": [
    {"group": "tiny", "operation": "add", "dtype": "float32", "size": 16,
     "libraries": {"tensorx": {"status": "ok", "seconds": 0.5, "detail": ""}}},
    {"group": "tiny", "operation": "sum", "dtype": "float32", "size": 16,
     "libraries": {"tensorx": {"status": "wrong", "seconds": null, "detail": "shape"}}}
  ]
}"""


def custom_case(expression="a + b", **overrides):
    operation = Operation("custom", expression, "n n", overrides=overrides)
    return Case(Group("custom", "GB/s", (), hardware_bound=False), operation, "float32", 8)


def statuses(row):
    return {name: outcome.status for name, outcome in row.outcomes.items()}


def chosen(*filters, **options):
    return [str(case.key) for case in select_cases(*filters, **options)]


def run_of(*rows):
    return Run("today", {"threads": 1}, Settings(), {"tensorx": "1"}, {}, list(rows))


def timed(case, **seconds):
    return Row(case, {name: Outcome(Status.OK, time) for name, time in seconds.items()})


@pytest.mark.parametrize(
    ("text", "size"),
    [("tiny", 16), ("LARGE", 1 << 24), ("5000", 5000), ("64k", 65536), ("1.5M", 3 << 19),
     ("1e6", 10**6)],
)  # fmt: skip
def test_sizes_are_read_and_spelled_back(text, size):
    assert parse_size(text) == size
    assert parse_size(format_size(size)) == size


@pytest.mark.parametrize("text", ["0", "-1", "1.5", "k", "huge", "nan", "1e999", "9" * 5000])
def test_bad_sizes_are_refused(text):
    with pytest.raises(CommandError, match="is not a size"):
        parse_size(text)


def test_usual_cases_are_distinct_and_quick_ones_cover_every_group():
    usual, quick = select_cases(), select_cases(quick=True)
    assert len({case.key for case in usual}) == len(usual)
    assert {case.key for case in quick} < {case.key for case in usual}
    assert {case.group.name for case in quick} == {group.name for group in GROUPS}
    assert all(set(c.operation.dtypes) <= set(c.operation.allowed) for c in usual)


def test_operations_are_chosen_by_group_family_name_or_pattern():
    def names(pattern):
        return {key.split()[0] for key in chosen([pattern])}

    assert names("tiny/add") == {"tiny/add"}
    assert names("add.row") == {"elementwise/add.row"}
    assert {"tiny/add", "elementwise/add", "elementwise/add.row"} < names("add")
    assert {name.split("/")[0] for name in names("reduce")} == {"reduce"}
    assert names("cum*.rows") == {"reduce/cumsum.rows"}


def test_dtypes_and_sizes_replace_the_usual_ones_where_they_make_sense():
    assert chosen(["log"], ["c128", "int8", "complex128"], ["1k", "100"]) == [
        "elementwise/log complex128 100",
        "elementwise/log complex128 1k",
    ]
    assert len(chosen(["reduce/sum"], ["all"], ["small"])) == 15
    assert not any(key.startswith("tiny") for key in chosen(["add"], [], ["1M"]))


@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group.name)
def test_tensorx_matches_the_reference_on_every_operation_and_dtype(group):
    subject, reference = Service(), Service()
    subject.start("tensorx", None)
    reference.start("reference", None)
    gaps = {
        str(case.key): difference(subject.prepare(case), reference.prepare(case), case.dtype)
        for case in select_cases([f"{group.name}/*"], ["all"], ["1", "150"])
    }
    assert gaps
    assert {key: gap for key, gap in gaps.items() if gap} == {}


def test_a_program_has_its_own_largest_size():
    assert chosen(["ode", "stencil"], [], ["1M"]) == ["programs/stencil float32 1M"]
    with pytest.raises(CommandError, match="ode takes at most 65536 elements"):
        select_cases(["ode"], [], ["1M"])


@pytest.mark.parametrize("case", select_cases(["programs"]), ids=lambda case: case.operation.name)
def test_a_program_is_timed_under_jit_and_gives_the_same_eagerly(case):
    library = Tensorx(None)
    statement, scope = library.bind(case)
    assert "launches" in scope["jitted"].explain(*(scope[name] for name in make_inputs(case)))
    results = (eval(code, scope) for code in (statement, case.operation.expression))
    assert difference(*(take_sample(*library.export(x)) for x in results), case.dtype) is None


def test_only_programs_have_an_eager_time_and_a_first_call():
    cases = select_cases(["tiny/add", "descent", "call"])
    run = run_cases(cases, Settings(peers=("numpy",), quick=True))
    assert [tuple(statuses(row).values()) for row in run.rows] == [
        ("ok", "ok"),
        ("ok", "unsupported"),
        ("ok", "ok"),
    ]
    for result in to_document(run)["results"]:
        for name, outcome in result["libraries"].items():
            compiled = (result["group"], name) == ("programs", "tensorx")
            assert bool(outcome["first_call_seconds"]) == bool(outcome["eager_seconds"]) == compiled


def test_the_table_of_compiling_has_the_peers_that_compile(capsys):
    timed_case, failed_case = select_cases(["stencil", "polynomial"])
    peers = {"numpy": Outcome(Status.OK, 5e-3), "jax": Outcome(Status.OK, 2e-3, "", 0.08)}
    rows = [
        Row(timed_case, {"tensorx": Outcome(Status.OK, 1e-3, "", 0.01, 3e-3), **peers}),
        Row(failed_case, {"tensorx": Outcome(Status.FAILED), **peers}),
    ]
    machine = {"processor": "Example", "instruction_set": "avx2", "threads": 1}
    show_run(Run("today", machine, Settings(), dict.fromkeys(rows[0].outcomes, "1"), {}, rows))
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    assert {
        "compiling type size eager jit gain first call jax first speed-up",
        "stencil f32 1M 3.00ms 1.00ms 3.00x 10.0ms 80.0ms 8.00x",
        "polynomial f32 1M - - - - 80.0ms -",
    } <= {" ".join(line.split()) for line in lines}


def test_bfloat16_inputs_need_no_rounding():
    [case] = select_cases(["tiny/exp"], ["bfloat16"])
    assert not (make_inputs(case)["a"].view(np.uint32) & 0xFFFF).any()


@pytest.mark.parametrize(
    ("name", "dtype", "shape", "traffic", "flops"),
    [
        ("add.row", "float32", (10, 10), 840, None),
        ("add.out", "float64", (100,), 2400, None),
        ("convert/list", "int16", (100,), 200, None),
        ("matmul.vector", "float32", (10,), 480, 200),
        ("matmul/matmul", "complex64", (10, 10), 2400, 8000),
    ],
)
def test_work_is_counted(name, dtype, shape, traffic, flops):
    [case] = select_cases([name], [dtype], ["100"])
    assert (case.traffic(shape, dtype), case.flops(shape)) == (traffic, flops)


@pytest.mark.parametrize(
    ("found", "expected", "dtype", "agree"),
    [
        ([1.0, 1e-7], [1.0, 2e-7], "float32", True),
        ([1.0, 1e-7], [1.0, 2e-7], "float64", False),
        ([math.nan, math.inf], [math.nan, math.inf], "float32", True),
        ([math.nan, 1.0], [1.0, 1.0], "float32", False),
        ([math.inf, 2.0], [math.inf, 1.0], "float32", False),
        ([1 + 1j], [1 - 1j], "complex64", False),
        ([2**62 + 1], [2**62], "int64", False),
        ([[1, 2]], [1, 2], "int64", False),
    ],
)
def test_agreement(found, expected, dtype, agree):
    samples = [take_sample(np.array(values, dtype), dtype) for values in (found, expected)]
    assert (difference(*samples, dtype) is None) == agree


def test_the_last_element_of_a_large_result_is_checked():
    right = np.ones(1_000_003, np.float32)
    wrong = right.copy()
    wrong[-1] = 0
    assert difference(take_sample(wrong, "float32"), take_sample(right, "float32"), "float32")


def test_timing_gives_the_time_of_one_call():
    class Fixed(timeit.Timer):
        def timeit(self, number=1):
            return number * 1e-6

    assert seconds_per_call(Fixed(), 0.001) == pytest.approx(1e-6)


def test_trouble_in_one_case_is_recorded_and_the_run_goes_on():
    die = "__import__('os').kill(__import__('os').getpid(), 9)"
    cases = {
        "wrong": custom_case(tensorx="a - b"),
        "raises": custom_case(tensorx="1 / 0"),
        "dies": custom_case(tensorx=die),
        "peer lacks it": custom_case(numpy=None),
        "peer dies": custom_case(numpy=f"a + b if a.itemsize == 8 else {die}"),
        "peer is off": custom_case(numpy="a + b + (a.itemsize == 4)"),
        "peer stays apart": custom_case(
            numpy="a + b + ('tensorx._core' in __import__('sys').modules)"
        ),
    }
    run = run_cases(cases.values(), Settings(peers=("numpy",), quick=True))
    rows = dict(zip(cases, run.rows, strict=True))
    assert {name: tuple(statuses(row).values()) for name, row in rows.items()} == {
        "wrong": ("wrong", "ok"),
        "raises": ("failed", "ok"),
        "dies": ("died", "ok"),
        "peer lacks it": ("unchecked", "unsupported"),
        "peer dies": ("ok", "died"),
        "peer is off": ("ok", "inexact"),
        "peer stays apart": ("ok", "ok"),
    }
    assert run.failures == run.rows[:3]
    assert [name for name, row in rows.items() if row.speedup] == list(cases)[-2:]
    assert "ZeroDivisionError" in rows["raises"].outcomes["tensorx"].detail


def test_a_wrong_result_is_caught_without_peers():
    run = run_cases([custom_case(tensorx="a - b")], Settings(peers=(), quick=True))
    assert statuses(run.rows[0]) == {"tensorx": "wrong"}


def test_a_peer_that_hangs_is_given_up():
    case = custom_case(numpy="__import__('time').sleep(600)")
    run = run_cases([case], Settings(peers=("numpy",), quick=True, patience=0.2))
    assert statuses(run.rows[0])["numpy"] == "timeout"
    assert not run.failures


def test_workers_get_the_thread_count_and_no_openblas_override(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    environment = worker_environment(1)
    assert "OPENBLAS_CORETYPE" not in environment
    assert environment["OPENBLAS_NUM_THREADS"] == environment["OMP_NUM_THREADS"] == "1"
    with closing(Worker("tensorx", 1)) as worker:
        assert worker.call(Service.describe)["threads"] == 1


def test_speedup_is_over_the_fastest_peer_and_means_are_geometric():
    rows = [
        timed(custom_case(), tensorx=1.0, numpy=5.0, jax=2.0),
        timed(custom_case(), tensorx=1.0, torch=8.0),
        timed(custom_case(), tensorx=1.0),
    ]
    assert [row.speedup for row in rows] == [2, 8, None]
    assert to_document(run_of(*rows))["summary"]["speedup"] == pytest.approx(4)


def test_a_saved_run_is_read_back_and_compared(tmp_path):
    first, second = select_cases(["tiny/add", "tiny/sum"])
    path = tmp_path / "run.json"
    path.write_text(json.dumps(to_document(run_of(timed(first, tensorx=3.0)))))
    now = run_of(timed(first, tensorx=1.0), timed(second, tensorx=1.0))
    comparison = compare(now, read_run(path))
    assert list(comparison.changes) == [first.key]
    assert comparison.speedup == pytest.approx(3)
    assert comparison.conditions == {}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_version_1_stays_readable(tmp_path, encoding):
    path = tmp_path / "run.json"
    path.write_text(VERSION_1, encoding)
    assert read_run(path).seconds == {CaseKey("tiny", "add", "float32", 16): 0.5}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (VERSION_1, "", "is not JSON"),
        (VERSION_1, "[" * 100_000, "is not JSON"),
        (VERSION_1, "[]", "is not a run saved by"),
        ('"version": 1', '"version": 2', "upgrade tensorx"),
        ('"results": [', '"results": [7, ', r"results\[0\].group is missing"),
        ('"size": 16', '"size": "16"', r"results\[0\].size is missing or not an integer"),
        ('"seconds": 0.5', '"time": 0.5', "not a positive time"),
        *[("0.5", bad, "not a positive time") for bad in ("0", "-1", "NaN", "true", '"1"', "null")],
    ],
    ids=lambda text: text[:16],
)
def test_a_damaged_run_is_refused_with_the_cause(tmp_path, old, new, message):
    path = tmp_path / "run.json"
    path.write_text(VERSION_1.replace(old, new))
    with pytest.raises(CommandError, match=message):
        read_run(path)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("size_sweep.py --op tiny/add --size 4 --peers none", "Results confirmed: 1 of 1"),
        ("cliffs.py --op add.row --size 49 64 --dtype f32 f16 --factor 0", "4 cases"),
        ("thread_scaling.py --op tiny/add", "1 thread"),
        ("instruction_sets.py --op tiny/add", "baseline"),
        pytest.param(
            "peak_memory.py --op add.row --size 1M --peers none",
            "add.row float32 1M     4.0",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
        ),
        ("compiler.py small-call", "two tensors and a float"),
        ("import_time.py --help", "import numpy"),
    ],
)
def test_the_studies_run(script, expected):
    name, *options = script.split()
    root = str(Path(tx.__file__).parents[1])
    done = subprocess.run(
        [sys.executable, STUDIES / name, *options],
        env={**os.environ, "PYTHONPATH": root, "OMP_NUM_THREADS": "1", "COLUMNS": "200"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert expected in done.stdout


def test_short_dtype_names_are_distinct():
    assert len(set(map(dtypes.short_name, dtypes.ALL))) == 15
