"""Checks and times the NumPy programs of NPBench (github.com/spcl/npbench), unchanged, on tensorx.

A program runs at NPBench's size S, or at M if NumPy takes under a millisecond at S.
"""

import argparse
import json
import runpy
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import best_blas  # noqa: F401
import numpy as np

import tensorx as tx
import tensorx.numpy
from tensorx._cli.bench.timing import wait_until_idle
from tensorx._cli.formatting import format_seconds

MODES = {
    "swapped": "np is tensorx.numpy",
    "fused": "the same, under tensorx.fuse",
    "tensors": "np is NumPy, and the arguments are tensors",
}
LEAST_SECONDS, LEAST_CALLS = 1e-3, 3


@dataclass
class Program:
    """One benchmark, with the description that NPBench keeps in bench_info/."""

    folder: Path
    info: dict[str, Any]

    @classmethod
    def find(cls, checkout: Path, name: str) -> "Program":
        info = json.loads((checkout / "bench_info" / f"{name}.json").read_text())["benchmark"]
        return cls(checkout / "npbench" / "benchmarks" / info["relative_path"], info)

    def function_in(self, suffix: str, name: str) -> FunctionType:
        path = self.folder / f"{self.info['module_name']}{suffix}.py"
        function: FunctionType = runpy.run_path(str(path))[name]
        return function

    def kernel(self, library: ModuleType) -> Callable[..., Any]:
        function = self.function_in("_numpy", self.info["func_name"])
        function.__globals__["np"] = library
        return function

    def inputs(self, size: str) -> list[Any]:
        known = dict(self.info["parameters"][size])
        if setup := self.info.get("init"):
            made = self.function_in("", setup["func_name"])(*map(known.get, setup["input_args"]))
            if len(setup["output_args"]) == 1:
                made = (made,)
            known |= zip(setup["output_args"], made, strict=True)
        return [known[name] for name in self.info["input_args"]]

    def check(self, ours: np.ndarray, theirs: np.ndarray) -> None:
        """Demand NumPy's shape and dtype, and its values within either of NPBench's tolerances."""
        if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
            raise ValueError(f"got {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}")
        rtol, atol = self.info.get("rtol", 1e-5), self.info.get("atol", 1e-8)
        if np.allclose(theirs, ours, rtol=rtol, atol=atol, equal_nan=True):
            return
        allowed = self.info.get("norm_error", 1e-5) * np.linalg.norm(theirs)
        if not np.linalg.norm(ours - theirs) < allowed:
            raise ValueError("the values differ from NumPy's")


def run(
    kernel: Callable[..., Any], inputs: list[Any], convert: Callable[..., Any], duration: float
) -> tuple[float, list[np.ndarray]]:
    """Return the median time after a first call, and all that this returned or may have written."""
    arrays = [i for i, value in enumerate(inputs) if isinstance(value, np.ndarray)]

    def once() -> tuple[float, list[Any]]:
        given = [convert(value) if i in arrays else value for i, value in enumerate(inputs)]
        began = time.perf_counter()
        returned = kernel(*given)
        seconds = time.perf_counter() - began
        results = returned if isinstance(returned, tuple) else (returned,)
        return seconds, [x for x in (*results, *(given[i] for i in arrays)) if x is not None]

    wait_until_idle()
    _, outputs = once()
    deadline = time.perf_counter() + duration
    times = [once()[0] for _ in range(LEAST_CALLS)]
    while time.perf_counter() < deadline:
        times.append(once()[0])
    return statistics.median(times), [np.asarray(x) for x in outputs]


def compare(program: Program, mode: str, duration: float) -> tuple[str, float, float]:
    """Return the size, NumPy's time and tensorx's."""
    for size in ("S", "M"):
        inputs = program.inputs(size)
        theirs, expected = run(program.kernel(np), inputs, np.array, duration)
        if theirs >= LEAST_SECONDS:
            break
    if mode == "tensors":
        ours, outputs = run(program.kernel(np), inputs, tx.tensor, duration)
    else:
        kernel = program.kernel(tensorx.numpy)
        kernel = tx.fuse(kernel) if mode == "fused" else kernel
        ours, outputs = run(kernel, inputs, tensorx.numpy.array, duration)
    for pair in zip(outputs, expected, strict=True):
        program.check(*pair)
    return size, theirs, ours


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a clone of NPBench")
    parser.add_argument("names", nargs="*", help="the programs to run; by default, all")
    meanings = "; ".join(f"{mode}: {meaning}" for mode, meaning in MODES.items())
    parser.add_argument("--mode", choices=MODES, default="swapped", help=meanings)
    parser.add_argument("--seconds", type=float, default=0.2, help="to spend on each timing")
    options = parser.parse_intermixed_args()
    known = sorted(path.stem for path in (options.checkout / "bench_info").glob("*.json"))
    if not known:
        parser.error(f"{options.checkout} is not a clone of NPBench: it has no bench_info/*.json")
    if unknown := sorted(set(options.names) - set(known)):
        parser.error(f"NPBench has no program named {', '.join(unknown)}")

    names, ratios = dict.fromkeys(options.names or known), {}
    print(f"{'program':26}{'size':>4}{'NumPy':>11}{'tensorx':>11}{'speed-up':>10}")
    for name in names:
        try:
            program = Program.find(options.checkout, name)
            size, theirs, ours = compare(program, options.mode, options.seconds)
        except Exception as error:
            print(f"{name:26}failed: {type(error).__name__}: {error}", flush=True)
            continue
        ratios[name] = theirs / ours
        times = f"{format_seconds(theirs):>11}{format_seconds(ours):>11}"
        print(f"{name:26}{size:>4}{times}{ratios[name]:10.2f}", flush=True)
    print(f"\n{len(ratios)} of {len(names)} agree with NumPy.")
    if ratios:
        slowest = min(ratios, key=ratios.__getitem__)
        mean = statistics.geometric_mean(ratios.values())
        print(f"Geometric mean {mean:.2f}; lowest {ratios[slowest]:.2f} ({slowest}).")
    return int(len(ratios) < len(names))


if __name__ == "__main__":
    sys.exit(main())
