"""The command line, as a user meets it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import tensorx as tx
from tensorx._cli.bench import command as bench
from tensorx._cli.bench.results import Outcome, Row, Run, Status
from tensorx._cli.bench.storage import to_document
from tensorx._cli.errors import CommandError
from tensorx._cli.files import write_atomically
from tensorx._cli.formatting import format_seconds

MACHINE = {"version": "1", "processor": "Example", "instruction_set": "avx2", "threads": 2}
VERSIONS = dict.fromkeys(("tensorx", "numpy", "torch", "jax"), "1")
HOSTILE = "[bold]$\\frac$ \x1b[2J:smile:[/x]"
SHOWN = "[bold]$\\frac$ \\x1b[2J:smile:[/x]"

pytestmark = pytest.mark.usefixtures("scratch_directory")


@pytest.fixture
def outcomes(monkeypatch):
    """Replace the measurement: every case gets these outcomes."""
    seconds = {"tensorx": 1e-3, "numpy": 4e-3, "torch": 2e-3, "jax": 8e-3}
    given = {name: Outcome(Status.OK, time) for name, time in seconds.items()}

    def run_cases(cases, settings):
        rows = [Row(case, dict(given), 10**7, 10**8, 5e-4) for case in cases]
        return Run("today", MACHINE, settings, VERSIONS, {}, rows)

    monkeypatch.setattr(bench, "run_cases", run_cases)
    return given


def spawn(*argv, search_first=(), **options):
    path = os.pathsep.join(map(str, [*search_first, Path(tx.__file__).parents[1]]))
    return subprocess.Popen(
        [sys.executable, *argv],
        env={**os.environ, "PYTHONPATH": path},
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
    )


def line_with(word, text):
    return next(line.split() for line in text.splitlines() if line.startswith(word))


def test_version_and_help(cli):
    assert cli("--version") == (0, f"tensorx {tx.__version__}\n", "")
    assert "bench" in cli()[1]
    assert "--compare" in cli("bench", "--help")[1]


def test_info(cli):
    facts = json.loads(cli("info", "--json")[1])
    assert facts["instruction_set"] in facts["instruction_sets"]
    status, out, _ = cli("info")
    assert status == 0
    assert line_with("Instruction set", out)[-1] == facts["instruction_set"]
    assert line_with("Threads", out)[-1] == str(facts["threads"])
    assert "cpu" in line_with("Devices", out)[1]


def test_only_the_command_line_imports_rich_and_only_plots_import_matplotlib():
    program = (
        "import sys, tensorx, tensorx._cli.bench.runner; print('rich' in sys.modules); "
        "import tensorx._cli.main; print('matplotlib' in sys.modules)"
    )
    assert spawn("-c", program).communicate() == ("False\nFalse\n", "")


def test_a_peers_worker_loads_no_part_of_tensorx_but_the_command_line():
    program = (
        "import sys, types; package = sys.modules['tensorx'] = types.ModuleType('tensorx'); "
        f"package.__path__ = {list(tx.__path__)!r}; import tensorx._cli.bench.service; "
        "print({name.split('.')[1] for name in sys.modules if name.startswith('tensorx.')})"
    )
    assert spawn("-c", program).communicate() == ("{'_cli'}\n", "")


def test_list_shows_shapes_and_takes_filters_in_any_spelling(cli):
    status, out, _ = cli(
        "bench", "--list", "--op", "add.row", "--dtype=i8,f16", "--dtype", "u8", "--size", "9", "1k"
    )
    assert status == 0
    assert line_with("add.row", out) == ["add.row", "i8", "9", "3x3", "3", "a", "+", "b"]
    assert out.endswith("6 cases\n")


def test_a_real_run_prints_json_alone(cli):
    status, out, err = cli(
        "bench", "--quick", "--op", "add.row,matmul/matmul", "--size", "4k", "--peers", "numpy",
        "--threads", "1", "--json",
    )  # fmt: skip
    document = json.loads(out)
    assert (status, document["version"], document["machine"]["threads"]) == (0, 1, 1)
    assert list(document["versions"]) == ["tensorx", "numpy"]
    assert [result["flops"] for result in document["results"]] == [None, 2 * 64**3]
    for result in document["results"]:
        assert {outcome["status"] for outcome in result["libraries"].values()} == {"ok"}
        assert None not in (result["rate"], result["share_of_limit"], result["speedup"])
    assert "[2/2] matmul" in err


def test_missing_and_broken_peers_are_shown_and_not_fatal(cli, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError('no torch', name='torch')")
    (tmp_path / "jax.py").write_text("import os; print('no AVX', flush=True); os._exit(3)")
    monkeypatch.syspath_prepend(tmp_path)
    status, out, _ = cli("bench", "--quick", "--op", "tiny/add")
    assert status == 0
    assert "torch is not installed" in out
    assert "jax did not start: the process died (exit status 3): no AVX" in out
    assert line_with("tiny", out)[-2:] == ["numpy", "speed-up"]


@pytest.mark.usefixtures("outcomes")
def test_the_table_has_every_figure_within_80_columns(cli):
    status, out, _ = cli("bench")
    assert status == 0
    assert max(map(len, out.splitlines())) <= 80
    assert out.isascii()
    assert "\x1b" not in out
    figures = "1.00ms 10.0 50% 4.00ms 2.00ms 8.00ms 2.00x"
    assert " ".join(line_with("add.row", out)[3:]) == figures
    assert line_with("matmul.batch", out)[4] == "100"
    assert line_with("geometric mean", out)[2:] == ["4.00x", "2.00x", "8.00x", "2.00x"]


def test_a_wrong_result_is_shown_saved_and_fatal(cli, outcomes):
    outcomes["tensorx"] = Outcome(Status.WRONG, detail="3 values differ")
    status, out, err = cli("bench", "--op", "tiny/add", "--json", "run.json")
    assert status == 1
    assert "tensorx wrong on tiny/add float32 16: 3 values differ" in out
    assert "1 case failed" in err
    assert json.loads(Path("run.json").read_bytes())["summary"]["failures"] == 1


def test_trouble_in_peers_is_marked(cli, outcomes):
    outcomes["numpy"] = Outcome(Status.INEXACT, 4e-3, "values differ")
    outcomes["torch"] = Outcome(Status.UNSUPPORTED)
    outcomes["jax"] = Outcome(Status.DIED, detail="boom")
    status, out, _ = cli("bench", "--op", "tiny/add,tiny/sum")
    assert status == 0
    assert line_with("add", out)[-4:] == ["*4.00ms", "n/a", "died", "4.00x"]
    assert "jax died on tiny/add float32 16 (and 1 more): boom" in out


def test_compare_then_save_over_the_same_file(cli, outcomes):
    cli("bench", "--op", "tiny/add,tiny/exp", "--json", "run.json")
    outcomes["tensorx"] = Outcome(Status.OK, 2.5e-4)
    _, out, _ = cli("bench", "--op=tiny/add,tiny/sum", "--compare=run.json", "--json=run.json")
    assert "Speed-up over the saved run: 4.00x (geometric mean of 1 of 2 cases)" in out
    assert "Only in the saved run: 1 case (tiny/exp float32 16)" in out
    assert json.loads(Path("run.json").read_bytes())["comparison"]["speedup"] == pytest.approx(4)
    assert os.listdir() == ["run.json"]


@pytest.mark.usefixtures("outcomes")
def test_text_from_a_saved_run_stays_text(cli):
    document = json.loads(cli("bench", "--op", "tiny/add", "--json")[1])
    document["machine"]["processor"] = HOSTILE
    Path("run.json").write_text(json.dumps(document))
    _, out, _ = cli("bench", "--op", "tiny/add", "--compare", "run.json")
    assert f"differ in processor: {SHOWN} then" in out


@pytest.mark.usefixtures("outcomes")
def test_the_plot_shows_a_file_name_as_it_is(cli):
    matplotlib = pytest.importorskip("matplotlib")
    name = "$\\frac$ \x1b.json"
    cli("bench", "--op", "add.row", "--json", name)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert cli("bench", "--op", "add.row", "--compare", name, "--plot", "plot.svg")[0] == 0
    texts = list(ElementTree.parse("plot.svg").getroot().itertext())
    assert "$\\frac$ \\x1b.json" in texts
    assert "add.row  f32  1M" in texts


def test_a_run_with_no_times_is_still_plotted(cli, outcomes):
    pytest.importorskip("matplotlib")
    outcomes["tensorx"] = Outcome(Status.FAILED)
    assert cli("bench", "--op", "tiny/add", "--plot", "plot.PNG")[0] == 1
    assert Path("plot.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (["--op", "matmull"], "did you mean 'matmul'?"),
        (["--op", ","], "the list is empty"),
        (["--op", "exp", "--dtype", "int8"], "none of the chosen operations takes int8"),
        (["--dtype", "float8"], "'float8' is not a dtype"),
        (["--size", "0"], "'0' is not a size"),
        (["--op", "tiny", "--size", "1M"], "at most 1024 elements"),
        (["--size", "9999G"], "GB of memory"),
        (["--threads", "0"], "'0' is not a count"),
        (["--peers", "none,jax"], "'none,jax' is not a list"),
        (["--frobnicate"], "unrecognized arguments"),
        (["--list", "--json"], "--list runs nothing"),
        (["--json", "absent/run.json"], "its directory does not exist"),
        (["--json", "."], "it is a directory"),
        (["--json", "x" * 300], "too long"),
        (["--plot", "plot.txt"], "must end in one of"),
        (["--plot", "plot.png"], "plots need matplotlib"),
        (["--compare", HOSTILE], f"cannot read {SHOWN}"),
        (["--compare", "empty.json"], "no time for any of the chosen cases"),
    ],
)
def test_bad_arguments_get_one_line_before_anything_runs(cli, monkeypatch, argv, cause):
    monkeypatch.setattr(bench, "run_cases", lambda *_: pytest.fail("the run started"))
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    empty = Run("today", MACHINE, bench.Settings(), VERSIONS, {})
    Path("empty.json").write_text(json.dumps(to_document(empty)))
    status, out, err = cli("bench", *argv)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert os.listdir() == ["empty.json"]


@pytest.mark.usefixtures("outcomes")
@pytest.mark.parametrize("option", ["--json=~/run.json", "--plot=~/plot.svg"])
def test_an_old_output_is_replaced_only_with_force(cli, option, tmp_path, monkeypatch):
    if "plot" in option:
        pytest.importorskip("matplotlib")
    old = tmp_path / "home" / option.partition("/")[2]
    old.parent.mkdir(), old.write_text("old"), monkeypatch.setenv("HOME", str(old.parent))
    status, out, err = cli("bench", "--op", "tiny/add", option)
    assert (status, out, old.read_text()) == (2, "", "old") and "pass --force" in err
    assert cli("bench", "--op", "tiny/add", option, "--force")[0] == 0
    assert old.read_text() != "old"


@pytest.mark.usefixtures("outcomes")
def test_a_stream_needs_no_force(cli):
    assert cli("bench", "--op", "tiny/add", "--json", os.devnull)[0] == 0


def test_writing_keeps_links_and_permissions():
    target, link = Path("target"), Path("link")
    target.touch(0o600)
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_failed_write_leaves_the_old_file(monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    Path("run.json").write_bytes(b"old")
    with pytest.raises(CommandError, match="No space left"):
        write_atomically(Path("run.json"), b"new")
    assert (os.listdir(), Path("run.json").read_bytes()) == (["run.json"], b"old")


@pytest.mark.parametrize("argv", [["bench", "--list"], ["info", "--json"]])
def test_a_closed_pipe_ends_quietly(argv):
    read_end, write_end = os.pipe()
    os.close(read_end)
    process = spawn("-m", "tensorx", *argv, stdout=write_end)
    os.close(write_end)
    assert (process.communicate()[1], process.returncode) == ("", 141)


@pytest.mark.parametrize(
    ("stop", "status", "message"),
    [(signal.SIGINT, 130, "tensorx: interrupted\n"), (signal.SIGKILL, -signal.SIGKILL, "")],
)
def test_a_busy_worker_ends_with_the_command(tmp_path, stop, status, message):
    os.mkfifo("alive")
    (tmp_path / "torch.py").write_text("import time; held = open('alive', 'w'); time.sleep(600)")
    process = spawn(
        *["-m", "tensorx", "bench", "--peers", "torch", "--op", "tiny", "--json", "run.json"],
        search_first=[tmp_path],
        # A shell that ran the tests in the background would have Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with open("alive") as alive:  # opens when the worker does, and ends when the worker has gone
        process.send_signal(stop)
        assert alive.read() == ""
    assert (*process.communicate(), process.returncode) == ("", message, status)
    assert not Path("run.json").exists()


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(4.2e-8, "42.0ns"), (9.996e-7, "1.00us"), (9.996e-3, "10.0ms"), (0.25, "250ms"), (3, "3.00s")],
)
def test_times_keep_three_digits(seconds, text):
    assert format_seconds(seconds) == text
