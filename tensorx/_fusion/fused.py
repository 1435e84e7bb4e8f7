"""The public face of fusion, with its cache of traces."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from .._runtime.tracing import Untraceable, ValueUnknown, is_listening
from .calls import leaves
from .captures import Link, find_links, restorer
from .program import Program
from .signatures import signature, still_hold
from .tracer import trace

if TYPE_CHECKING:
    from .._tensor import Tensor

_F = TypeVar("_F", bound=Callable[..., Any])
MOST_TRACES = 64


def _traced(
    f: Callable[..., Any], arguments: Any, options: Any, tensors: list[Tensor]
) -> tuple[Program | None, list[Link]]:
    """Return no program if the function must run as usual, which raises its own errors too."""
    links = find_links(f, *leaves((arguments, options)))
    restore = restorer(links)
    try:
        program = trace(f, arguments, options, tensors)
    except ValueUnknown:
        restore()
        raise
    except (Untraceable, Exception):
        restore()
        return None, []
    return program, [link for link in links if still_hold([link])]  # not those that f changes


def fuse(f: _F, /) -> _F:
    """Return `f` with its elementwise chains and their reductions run in one pass.

    It is traced once for each signature: the layouts of the tensors, and the values of the other
    arguments. So its Python code does not run on later calls, and cannot branch on a tensor.
    """
    if not callable(f):
        raise TypeError(f"fuse: expected a function, not {type(f).__name__}")
    traces: OrderedDict[Hashable, tuple[Program | None, list[Link]]] = OrderedDict()

    def fused(*arguments: Any, **options: Any) -> Any:
        if is_listening():  # it becomes part of the outer trace
            return f(*arguments, **options)
        try:
            key, tensors = signature(arguments, options)
            known = traces.get(key)
        except TypeError:  # an argument has no hash, as a NumPy array
            known = None, []
        if known is None or not still_hold(known[1]):
            known = traces[key] = _traced(f, arguments, options, tensors)
            if len(traces) > MOST_TRACES:
                traces.popitem(last=False)
        if known[0] is not None:
            try:
                return known[0].run(tensors)
            except Untraceable:  # a shape has changed with the values, before any effect
                traces[key] = None, []
        return f(*arguments, **options)

    return cast(_F, functools.wraps(f)(fused))
