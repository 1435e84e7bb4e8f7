"""Threads: the same bits at any count, fork, the GIL, and the limits on their number."""

import importlib.util
import os
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

import tensorx as tx
from tensorx._backends.cpu.machine import cpu_quota
from tensorx._config import describe

needs_openmp = pytest.mark.skipif(not describe()["openmp"], reason="built without OpenMP")


def output_of(code, imports="tensorx as tx", **environment):
    program = f"import numpy as np, {imports}\n" + textwrap.dedent(code)
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_same_bits_at_any_thread_count(dtype, restore_threads):
    x = tx.tensor(np.random.default_rng(0).standard_normal((701, 903)), dtype=dtype)
    flat, narrow = x.reshape(-1), x.reshape(-1, 3)

    def results():
        return [
            each.numpy().tobytes()
            for each in (
                *(
                    f(y, axis)
                    for f in (tx.sum, tx.var, tx.cumulative_sum)
                    for y in (x, narrow)
                    for axis in (0, 1)
                ),
                *(x.sum(), x.std(), x.norm(2.5), flat.cumulative_sum(), tx.exp(x.T)),
                *(x @ x.T, x[:3] @ x.T, x[0, :701] @ x, flat @ flat, narrow.T @ narrow),
            )
        ]

    tx.set_num_threads(1)
    alone = results()
    for count in (2, 3, 7):
        tx.set_num_threads(count)
        assert results() == alone


def test_instruction_sets_agree():
    code = """
        import hashlib
        digest = lambda *xs: hashlib.sha1(b"".join(x.numpy().tobytes() for x in xs)).hexdigest()
        x = tx.asarray(np.random.default_rng(0).standard_normal((301, 403)))
        reductions = (tx.sum, tx.var, tx.prod, tx.max, lambda y, axis: tx.norm(y, 2, axis))
        both = (x, x.astype("float32"))
        print(digest(*(f(y, axis) for f in reductions for y in both for axis in (0, 1, None))))
        print(digest(*(z for y in both for z in (y @ y.T, y @ y[0], tx.exp(y), tx.sin(y)))))
    """
    digests = {
        name: output_of(code, TENSORX_ISA=name).split() for name in describe()["instruction_sets"]
    }
    assert len({plain for plain, _ in digests.values()}) == 1
    assert len({fused for name, (_, fused) in digests.items() if name != "baseline"}) <= 1


def test_the_environment_caps_the_instruction_set():
    assert "instruction set: baseline" in output_of("tx.show_config()", TENSORX_ISA="baseline")
    with pytest.raises(AssertionError, match="TENSORX_ISA must be one of baseline, avx2, avx512"):
        output_of("", TENSORX_ISA="sse")


@needs_openmp
@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_a_forked_child_computes_on_threads_of_its_own():
    code = """
        import os
        tx.set_num_threads(2)
        x = tx.ones(1 << 22)
        x.sum()
        if os.fork() == 0:
            print(x.sum().item(), len(os.listdir("/proc/self/task")), flush=True)
            os._exit(0)
        os.wait()
        print(x.sum().item())
    """
    assert output_of(code).split() == ["4194304.0", "2", "4194304.0"]


def test_large_work_releases_the_gil():
    x, go, ran = tx.ones((600, 600)), threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and ran.append(True))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that only a release lets the other thread run
    try:
        other.start()
        go.set()
        for _ in range(200):
            if not ran:
                x @ x
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


@needs_openmp
def test_the_thread_count():
    assert output_of("print(tx.get_num_threads())", OMP_NUM_THREADS="1") == "1"
    assert output_of("print(tx.get_num_threads())", OMP_NUM_THREADS="999") == str(
        describe()["cores"]
    )
    assert (
        output_of("tx.set_num_threads(3); print(tx.get_num_threads())", OMP_NUM_THREADS="1") == "3"
    )


@needs_openmp
@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_threadpoolctl_limits_the_threads():
    pytest.importorskip("threadpoolctl")
    code = """
        import os
        from threadpoolctl import threadpool_limits

        def report():
            before = set(os.listdir("/proc/self/task"))
            tx.ones(1 << 22).sum()
            print(tx.get_num_threads(), len(set(os.listdir("/proc/self/task")) - before))

        tx.set_num_threads(3)
        with threadpool_limits(1, "openmp"):
            report()
        report()
        with threadpool_limits(1, "openmp"):
            tx.set_num_threads(2)
            print(tx.get_num_threads())
        report()
        with threadpool_limits(1, "openmp"):
            report()
    """
    expected = ["1 0", "3 2", "2", "2 0", "1 0"]
    assert output_of(code, OMP_NUM_THREADS="4").splitlines() == expected


@pytest.mark.parametrize("imports", ["torch, tensorx as tx", "tensorx as tx, torch"])
def test_pytorch_works_in_the_same_process(imports):
    if not importlib.util.find_spec("torch"):  # importing it here would take as long again
        pytest.skip("needs PyTorch")
    code = """
        a = np.random.default_rng(0).integers(-3, 4, (300, 300)).astype("float32")
        tx.set_num_threads(2), torch.set_num_threads(2)
        x, t = tx.tensor(a), torch.tensor(a)
        for _ in range(10):
            assert (np.asarray(tx.from_dlpack(t @ t) + x @ x) == 2 * a @ a).all()
            assert (torch.from_dlpack(x * 2).abs().sum(0).numpy() == 2 * abs(a).sum(0)).all()
        torch.set_num_threads(1), tx.set_num_threads(2)
        print(torch.get_num_threads(), tx.get_num_threads())
    """
    assert output_of(code, imports).split() == ["1", "2" if describe()["openmp"] else "1"]


@pytest.mark.parametrize("count, error", [(0, ValueError), (10**6, ValueError), (1.5, TypeError)])
def test_a_bad_thread_count_is_refused(count, error):
    with pytest.raises(error, match="set_num_threads"):
        tx.set_num_threads(count)


@pytest.mark.parametrize(
    "files, expected",
    [
        ({}, np.inf),
        ({"cpu.max": "max 100000"}, np.inf),
        ({"cpu.max": "150000 100000"}, 1.5),
        ({"a/cpu.max": "200000 100000", "a/b/cpu.max": "400000 100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, np.inf),
    ],
)
def test_control_group_quotas(tmp_path, files, expected):
    for name, text in {"membership": "0::/a/b", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cpu_quota(str(tmp_path), str(tmp_path / "membership")) == expected
