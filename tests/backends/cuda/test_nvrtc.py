"""The kernels compile under the real NVRTC, without spills, and the cache keeps them apart."""

import functools
import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from instantiations import every_operation, record

import tensorx as tx
from tensorx._backends.cuda import nvrtc, sources

library = pytest.importorskip("cupy_backends.cuda.libs.nvrtc", reason="needs the extra nvrtc")

ARCHITECTURES = (75, 80, 90, 120)
TEMPLATES = ("Map", "Transpose", "Iota", "Reduce", "Scan", "Matmul", "Gather", "Scatter")
TEMPLATES += ("Compact", "SortTiles", "SortDigits", "Search", "Rows", "Draw", "Attention", "Sums")
TEMPLATES += ("Chain", "SelectTiles", "Decode", "MergeParts", "Sample")
TEMPLATES += ("Windows", "Spread", "DepthwiseWeight")
SINCE_SM_80 = ("TensorAttention", "Convolution", "ConvolutionWeight")
SAMPLE = 8  # of each template for each architecture


@functools.cache
def all_sources(architecture):
    narrow, wide = (record(every_operation, wide, architecture) for wide in (False, True))
    return narrow | wide


def spills(source, architecture):
    _, log = nvrtc.compile_source(source, architecture, "--ptxas-options=-v")
    assert "warning" not in log, log
    counts = re.findall(r"(\d+) bytes spill", log)
    assert counts, log
    return sum(map(int, counts))


def test_every_template_is_listed():
    for architecture, expected in [(75, TEMPLATES), (80, TEMPLATES + SINCE_SM_80)]:
        assert {name.partition("_")[0] for name in all_sources(architecture)} == set(expected)


@pytest.mark.parametrize(
    ("template", "architecture"),
    [*product(TEMPLATES, ARCHITECTURES), *product(SINCE_SM_80, ARCHITECTURES[1:])],
)
def test_kernels_compile_without_spills(template, architecture, pytestconfig):
    recorded = all_sources(architecture)
    names = sorted(name for name in recorded if name.startswith(f"{template}_"))
    if not pytestconfig.getoption("all_kernels"):
        names = random.Random(architecture).sample(names, min(SAMPLE, len(names)))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = pool.map(lambda name: spills(recorded[name], architecture), names)
        spilling = dict(zip(names, found, strict=True))
    # Its second pass, for NaN and infinities, shares the registers that the first fills.
    allowed = 512 if template == "TensorAttention" else 0
    assert {name: count for name, count in spilling.items() if count > allowed} == {}


def test_a_spill_is_noticed():
    (source,) = record(lambda: tx.empty(9).var()).values()
    crowded = source.replace("\n", "\n#undef __launch_bounds__\n#define __launch_bounds__(...) ", 1)
    crowded = crowded.replace("(...) ", "(...) __maxnreg__(24)\n", 1)
    assert spills(crowded, 80) > 0


def assembly(source):
    """An architecture that NVRTC does not know gets PTX."""
    return nvrtc.compile_source(source, 999)[0].decode()


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
@pytest.mark.parametrize("work", [lambda x: x + x, tx.sum, tx.cumulative_sum])
def test_contiguous_data_moves_128_bits_at_a_time(work, dtype):
    for source in record(lambda: work(tx.empty(1 << 20, dtype=dtype))).values():
        if "i64, i8" not in source:  # a widening scan reads four elements for 32 bytes of output
            assert re.search(r"ld(\.global)?(\.nc)?\.(v4\.[buf]32|v2\.[buf]64)", assembly(source))


def test_subnormals_are_kept_and_nothing_is_fused():
    (source,) = record(lambda: tx.add(tx.empty(9), tx.empty(9), alpha=3)).values()
    text = assembly(source)
    assert "mul.rn.f32" in text and "add.rn.f32" in text
    assert ".ftz" not in text and "fma.rn" not in text


def test_every_list_of_functors_is_searched():
    headers = [path.read_text() for path in sources.source_files() if path.parent.name == "ops"]
    lists = set(re.findall(r"using (\w+Ops) =", "".join(headers)))
    assert lists == set(
        re.findall(r"\w+Ops\b(?=[,>])", (sources.KERNELS / "functors.h").read_text())
    )


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORX_CACHE_DIR", str(tmp_path / "cache"))
    return sources.instantiate("Iota", False, True, 4, "i64")[1]


def test_the_cache_is_keyed_by_source_architecture_and_headers(source, monkeypatch):
    first = nvrtc.compiled_file(source, 80)
    assert first.read_bytes().startswith(b"\x7fELF")
    others = [nvrtc.compiled_file(source, 90), nvrtc.compiled_file(f"{source}\n", 80)]
    with monkeypatch.context() as patch:
        patch.setattr(nvrtc, "compile_source", None)
        assert nvrtc.compiled_file(source, 80) == first
    monkeypatch.setattr(nvrtc, "source_files", lambda: sources.source_files()[1:])
    monkeypatch.setattr(nvrtc, "_toolchain_digest", nvrtc._toolchain_digest.__wrapped__)
    others.append(nvrtc.compiled_file(source, 80))
    assert sorted(first.parent.iterdir()) == sorted({first, *others})
    assert len({first, *others}) == 4


def test_a_cache_that_cannot_be_written_is_no_obstacle(source, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert nvrtc.compiled_file(source, 80).read_bytes().startswith(b"\x7fELF")


def test_refusals_name_the_cause(source):
    with pytest.raises(RuntimeError, match="sm_61"):
        nvrtc.compiled_file(source, 61)
    with pytest.raises(RuntimeError, match="undeclared_name"):
        nvrtc.compiled_file("void f() { undeclared_name(); }", 80)


def not_found():
    from cuda.pathfinder import DynamicLibNotFoundError

    raise DynamicLibNotFoundError


@pytest.mark.parametrize("version", [lambda: (12, 2), not_found])
def test_an_old_or_missing_nvrtc_says_what_to_install(version, monkeypatch):
    monkeypatch.setattr(library, "getVersion", version)
    with pytest.raises(RuntimeError, match=r"NVRTC.*: install 'cupy-"):
        nvrtc._loaded.__wrapped__()


def test_no_thread_compiles_until_nvrtc_has_loaded(monkeypatch):
    events, create = [], library.createProgram
    monkeypatch.setattr(
        library, "getVersion", lambda: time.sleep(0.1) or events.append("loaded") or (13, 0)
    )
    monkeypatch.setattr(library, "createProgram", lambda *a: events.append("compile") or create(*a))
    nvrtc._loaded.cache_clear()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(nvrtc.compile_source, ["__global__ void f() {}"] * 3, [80] * 3))
    assert events == ["loaded", *["compile"] * 3]
