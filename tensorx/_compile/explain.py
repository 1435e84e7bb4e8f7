"""A compiled program as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from .._runtime.chain import Chain, Product
from .ir import Launch, all_launches
from .lowering import PassLaunch
from .native import Entry

MAX_LINES = 200


def _sizes(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) or "1"


def _kernels(chain: Chain) -> str:
    counts = Counter(step.kernel for step in chain.steps)
    return ", ".join(name if count == 1 else f"{count} {name}" for name, count in counts.items())


def _described(step: Launch) -> str:
    work = step.work if isinstance(step, PassLaunch) else None
    if isinstance(work, Chain):
        return f"fused {_sizes(work.shape)}: {_kernels(work)}"
    if isinstance(work, Product):
        then = "" if work.epilogue is None else f", then {_kernels(work.epilogue)}"
        return f"matmul {_sizes(work.shapes[1])} @ {_sizes(work.shapes[2])}{then}"
    if step.kind == "program":
        return f"scalar code: {step.options[1]} launches as {len(step.options[0])} instructions"
    if step.kind == "call":
        return "check" if step.options[1] else "call into Python"
    if step.kind == "loop":
        count, has_flag = step.options
        return "while" if count < 0 else "if" if has_flag else f"repeat {count} times"
    if step.kind == "fused":
        return f"kernel {step.options[0]}"
    name = step.options[0] if step.kind in ("map", "reduce", "scan") else step.kind
    return f"{name} {_sizes((step.inputs if step.kind == 'reduce' else step.outputs)[0].shape)}"


def _lines(steps: list[Launch], indent: str) -> Iterator[str]:
    for step in steps:
        yield indent + _described(step)
        yield from _lines(step.body or [], indent + "  ")


def explain(entry: Entry, steps: list[Launch], recorded: int) -> str:
    if entry.executable is None:
        return (
            "This call is not replayed, because autograd must see its steps. Its Python runs each "
            "time, under fuse. Call it under no_grad, or take the gradient inside the function."
        )
    lines = list(_lines(steps, "  "))
    if len(lines) > MAX_LINES:
        lines[MAX_LINES:] = [f"  and {len(lines) - MAX_LINES:,} more"]
    temporaries = entry.executable.arena_bytes
    results = sum(nbytes for _, nbytes, _ in entry.result_sizes)
    count = sum(1 for _ in all_launches(steps))
    return "\n".join(
        [
            f"launches: {recorded:,}, compiled to steps: {count:,}",
            *lines,
            f"memory: {temporaries:,} bytes of temporaries, {results:,} of results",
        ]
    )
