"""Writes a chain as calls of the helpers in cuda_src/chain.cu, and packs its numbers.

Sizes, strides and constants are arguments, so one kernel serves every shape of a chain.
"""

from __future__ import annotations

import struct
from collections.abc import Callable

from ..._core import DType
from ..._runtime.chain import Chain


def arguments_of(chain: Chain, kept: list[int], line: list[int]) -> tuple[bytes, bytes]:
    """Return the fields of ChainJob between the addresses and the constants, and those after."""
    rows = [chain.shape, *(operand.strides for operand in chain.operands), chain.positions]
    words = []
    for number, row in enumerate(rows):  # a line has one axis at least
        words += [row[axis] for axis in kept] + ([row[axis] for axis in line] or [int(not number)])
    options = [struct.pack("=ddi4x8x", *step.reducer) for step in chain.steps if step.reducer]
    return struct.pack(f"={len(words)}q", *words), b"".join(options) + bytes(16)


class _Writer:
    def __init__(self, chain: Chain, spelt: Callable[[DType], str]) -> None:
        self.chain, self.spelt, self.dtypes = chain, spelt, chain.dtypes
        self.steps = dict(enumerate(chain.steps, chain.first_step))
        self.lines: list[str] = []

    def define(self, value: int, place: str) -> None:
        """`place` is `at` for a bundle, or `line`."""
        chain, dtype, step = self.chain, self.spelt(self.dtypes[value]), self.steps.get(value)
        if value < len(chain.operands):
            text = f"{place}.template load<{dtype}>({value})"
        elif step is None:
            text = f"line.template constant<{dtype}>({value - len(chain.operands)})"
        elif step.reducer:
            text = f"line.template finish<{dtype}>(r{value})"
        else:
            types = f'"{step.kernel}", {self.spelt(step.dtype)}, {dtype}'
            text = f"mapped<{types}>({', '.join(f'v{each}' for each in step.inputs)})"
        self.lines.append(f"const auto v{value} = {text};")

    def store(self, value: int, place: str) -> None:
        self.lines.append(f"{place}.store({self.steps[value].store}, v{value});")

    def sweep(self, stored: list[int], reductions: list[int]) -> None:
        """One loop along the line, which computes again what an earlier one did."""
        needed = {*stored, *(self.steps[value].inputs[0] for value in reductions)}
        for value in reversed(self.steps):
            if value in needed and not self.steps[value].per_line:
                needed.update(self.steps[value].inputs)
        self.lines.append("line.sweep([&](const auto& at) TX_LAMBDA {")
        for value in sorted(needed):
            if value not in self.steps or not self.steps[value].per_line:
                self.define(value, "at")
        for value in stored:
            self.store(value, "at")
        for value in reductions:
            self.lines.append(f"at.absorb(r{value}, v{self.steps[value].inputs[0]});")
        self.lines.append("});")

    def write(self) -> str:
        steps = self.steps
        phase = dict.fromkeys(range(self.chain.first_step), 0)  # the sweeps that come before
        reductions = [value for value, step in steps.items() if step.reducer]
        for value, step in steps.items():
            phase[value] = max(phase[each] for each in step.inputs) + (step.reducer is not None)
        for number, value in enumerate(reductions):
            types = f'"{steps[value].kernel}", {self.spelt(steps[value].dtype)}'
            self.lines.append(f"auto r{value} = line.template start<{types}>({number});")
        of_lines = [step for step in steps.values() if step.per_line and not step.reducer]
        for value in sorted({each for step in of_lines for each in step.inputs} - steps.keys()):
            self.define(value, "line")
        # Stores follow all loads, since an output may be an input that a later sweep reads again.
        stored = [value for value, step in steps.items() if step.store is not None]
        swept = [value for value in stored if not steps[value].per_line]
        last = max([phase[v] for v in swept] + [phase[v] - 1 for v in reductions], default=0)
        for now in range(max(phase.values()) + 1):
            for value, step in steps.items():
                if step.per_line and phase[value] == now:
                    self.define(value, "line")
            absorbed = [value for value in reductions if phase[value] == now + 1]
            if absorbed or (swept and now == last):
                self.sweep(swept if now == last else [], absorbed)
        if self.chain.resident and len(swept) < len(stored):
            self.lines.append("__syncthreads();")
        for value in stored:
            if steps[value].per_line:
                self.store(value, "line")
        return "\n    ".join(self.lines)


def body_of(chain: Chain, kept: int, along: int, width: int, spelt: Callable[[DType], str]) -> str:
    """Return the members of the struct that `Chain` takes."""
    counts = {
        "kOperands": len(chain.operands),
        "kConstants": len(chain.constants),
        "kReductions": sum(step.reducer is not None for step in chain.steps),
        "kKept": kept,
        "kAlong": along,
        "kWidth": width,
    }
    return (
        f"  static constexpr int {', '.join(f'{k} = {n}' for k, n in counts.items())};\n"
        "  template <class Line> static TX_FN void run(const Line& line) {\n"
        f"    {_Writer(chain, spelt).write()}\n  }}\n"
    )
