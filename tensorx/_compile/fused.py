"""A fused function's cache of traces."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from .._core import Untraceable, ValueUnknown, is_being_traced, is_transforming
from .calls import leaves
from .captures import Link, find_links, restorer
from .native import signature, still_hold
from .program import Program
from .tracer import trace

if TYPE_CHECKING:
    from .._core import Tensor

MAX_TRACES = 64


def _traced(
    f: Callable[..., Any], arguments: Any, options: Any, tensors: list[Tensor]
) -> tuple[Program | None, list[Link]]:
    """Trace `f`. The program is None if `f` must run eagerly, which also raises its own errors."""
    links = find_links(f, *leaves((arguments, options)))
    restore = restorer(links)
    try:
        program = trace(f, arguments, options, tensors)
    except BaseException as error:
        restore()
        if isinstance(error, ValueUnknown) or not isinstance(error, Untraceable | Exception):
            raise
        return None, []
    return program, [link for link in links if still_hold([link])]  # not those that f changes


def with_traces(f: Callable[..., Any]) -> Callable[..., Any]:
    # No OrderedDict, which can crash if threads switch within an argument's `__eq__`.
    traces: dict[Hashable, tuple[Program | None, list[Link]]] = {}

    def fused(*arguments: Any, **options: Any) -> Any:
        if is_being_traced() or is_transforming():
            return f(*arguments, **options)
        try:
            key, tensors = signature(arguments, options)
            known = traces.get(key)
        except TypeError:  # an argument has no hash, as a NumPy array
            known = None, []
        if known is None or not still_hold(known[1]):
            known = traces[key] = _traced(f, arguments, options, tensors)
            for oldest in list(traces)[:-MAX_TRACES]:
                traces.pop(oldest, None)
        if known[0] is not None:
            try:
                return known[0].run(tensors)
            except Untraceable:  # a shape has changed with the values, before any effect
                traces[key] = None, []
        return f(*arguments, **options)

    return fused
