"""The backward pass, which drops the launches whose results nothing reads."""

from __future__ import annotations

from .ir import EXACT, Buffer, Launch, Window, fills, may_raise


def prune(launches: list[Launch], buffers: list[Buffer], local: set[int]) -> list[Launch]:
    """Only the `local` buffers go unseen after the launches."""
    live: set[int] = set()
    overwritten: dict[int, set[Window | None]] = {}  # later, and unread till then; None for all
    kept = []
    for launch in reversed(launches):
        raises = may_raise(launch)
        needed = raises
        for out in launch.outputs:
            later = overwritten.get(out.buffer, ())
            is_hidden = None in later or (launch.kind in EXACT and out in later)
            needed |= not is_hidden and (out.buffer in live or out.buffer not in local)
        if not needed:
            continue
        kept.append(launch)
        if raises:  # and then what has been written so far is seen
            overwritten.clear()
        if launch.kind in EXACT:
            (out,) = launch.outputs
            whole = fills(out, buffers[out.buffer])
            overwritten.setdefault(out.buffer, set()).add(None if whole else out)
            if whole:
                live.discard(out.buffer)
        for window in launch.inputs if launch.kind in EXACT else (*launch.inputs, *launch.outputs):
            live.add(window.buffer)
            overwritten.pop(window.buffer, None)
    return kept[::-1]
