"""Finds the runs of a chain's steps that can become one kernel each."""

from __future__ import annotations

from ...._runtime.chain import Chain
from .lowering import COMPARISONS, FUNCTORS

MAX_STEPS = 500  # which keeps a loop within the reach of a branch


def find_groups(chain: Chain) -> dict[int, range]:
    """Return the values of each group, by the first of them. A group computes in one dtype."""
    dtypes, steps = chain.dtypes, dict(enumerate(chain.steps, chain.first_step))
    able = {
        value
        for value, step in steps.items()
        if step.kernel in FUNCTORS
        and step.dtype.name in ("float32", "float64")
        and not (step.reducer or step.per_line)
        and (step.store is None if step.kernel in COMPARISONS else step.result is step.dtype)
        and (step.kernel != "copy" or dtypes[step.inputs[0]] is step.dtype)
    }
    masks = {value for value in able if steps[value].kernel in COMPARISONS}
    while True:
        starts: dict[int, int] = {}
        for value in sorted(able):
            start = starts.get(value - 1, value)
            joins = steps[start].dtype is steps[value].dtype and value - start < MAX_STEPS
            starts[value] = start if joins else value
        # A mask exists only in a register, and a `where` takes no other condition.
        unable = {v for v in able if steps[v].kernel == "where" and steps[v].inputs[0] not in masks}
        for value, step in steps.items() if masks else ():
            unable.update(m for m in step.inputs if m in masks and starts.get(value) != starts[m])
        if not unable:
            return {start: range(start, value + 1) for value, start in starts.items()}
        able -= unable
        masks -= unable
