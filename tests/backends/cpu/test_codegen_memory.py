"""The memory that holds generated code, and what happens without it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from passes import Builder

import tensorx as tx
from tensorx._backends.cpu import backend, chain_plan
from tensorx._backends.cpu.codegen import scalar_kernel
from tensorx._runtime.chain import Scalar, ScalarProgram, Unfusable

MAPS = Path("/proc/self/maps")
needs_code = pytest.mark.skipif(backend.CODE_TARGET is None, reason="no code is generated")
STORE = ScalarProgram(
    (Scalar("load", tx.float32, (), (0, 0)), Scalar("store", tx.float32, (0,), (0, 4)))
)


def small_chain():
    do = Builder((100,))
    do.store(do("sqrt", do("square", do.load(tx.linspace(-1, 1, 100)))))
    return do


def anonymous_bytes(permissions):
    total = 0
    for fields in map(str.split, MAPS.read_text().splitlines()):
        if fields[1].startswith(permissions) and len(fields) == 5:
            start, end = (int(address, 16) for address in fields[0].split("-"))
            total += end - start
    return total


@needs_code
@pytest.mark.skipif(not MAPS.exists(), reason="needs /proc")
def test_code_is_never_writable_and_goes_with_its_pass():
    chain, tensors = small_chain().chain()
    before = anonymous_bytes("r-x"), anonymous_bytes("rwx")  # other libraries have their own
    passes = [backend.Prepared(work, tensors[0].device) for work in [chain, STORE] * 10]
    assert anonymous_bytes("r-x") == before[0] + len(passes) * os.sysconf("SC_PAGE_SIZE")
    assert anonymous_bytes("rwx") == before[1]
    del passes
    assert anonymous_bytes("r-x") == before[0]


def write_nothing(plan, *_):
    plan.entries[None] = 0


@needs_code
def test_a_late_refusal_falls_back(monkeypatch):
    """The system refuses to map no bytes at all."""
    monkeypatch.setattr(chain_plan.ChainPlan, "_write_code", write_nothing)
    monkeypatch.setattr(scalar_kernel, "write_scalar_kernel", lambda *_: (b"", 0))
    small_chain().check()
    with pytest.raises(Unfusable):
        backend.Prepared(STORE, tx.ones(1).device)


def run_python(*arguments, **variables):
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


def test_importing_does_not_load_the_generator_in_a_new_process():
    run_python("-c", "import sys, tensorx; assert not any('.codegen' in m for m in sys.modules)")


@pytest.mark.skipif("TENSORX_ISA" in os.environ, reason="does not depend on the instruction set")
def test_the_interpreter_passes_the_same_tests_in_a_new_process():
    code = "from tensorx._backends.cpu import backend as b; assert b.CODE_TARGET is None"
    run_python("-c", f"{code} is b.CpuBackend().scalar_kernels", TENSORX_CODEGEN="0")
    tests = str(Path(__file__).with_name("test_codegen.py"))
    run_python("-m", "pytest", "-q", "-p", "no:cacheprovider", tests, TENSORX_CODEGEN="0")
