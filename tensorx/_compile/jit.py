"""`jit`: a function whose Python runs once, and whose launches are then replayed."""

from __future__ import annotations

import functools
import inspect
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._core import Capture, has_tangents, integer_argument, tracks
from .._runtime import tree
from .._runtime.symbol import HostProgram
from .._transforms.transforms import check_function
from .backward import Differentiable, pull_back
from .explain import explain
from .inputs import Inputs
from .ir import Launch
from .mapped import Unmappable, call_mapped, map_function
from .native import Dispatcher, Entry, call_fused
from .trace import Trace, checked_trace

_PACKAGE = str(Path(__file__).parent.parent)


def _point_at_caller(error: BaseException) -> None:
    """Add the user's innermost line to one of our refusals."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if not f.filename.startswith((_PACKAGE, "tensorx/"))]
    if theirs and error.args and str(error.args[0]).startswith("jit: "):
        place = f"{theirs[-1].filename}, line {theirs[-1].lineno}"
        error.args = (f"{error.args[0]}\n  at {place}: {theirs[-1].line}".rstrip(": "),)


def _static_keys(f: Callable[..., Any], numbers: list[int], names: list[str]) -> set[int | str]:
    """An argument is static however it is passed."""
    keys: set[int | str] = {*numbers, *names}
    if keys and (inspect.isfunction(f) or inspect.ismethod(f)):
        parameters = inspect.signature(f).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        if not takes_any and (unknown := set(names) - parameters.keys()):
            raise ValueError(f"jit: the function has no argument {min(unknown)!r}")
        for position, (name, each) in enumerate(parameters.items()):
            if each.kind is each.POSITIONAL_OR_KEYWORD and keys & {position, name}:
                keys |= {position, name}
    return keys


class Jitted(Dispatcher):
    """What `jit` returns."""

    def __init__(self, f: Callable[..., Any], static: set[int | str]) -> None:
        super().__init__(f)
        functools.update_wrapper(self, f, updated=())
        self._static, self._lock = static, threading.RLock()

    @functools.cached_property
    def _pull_back(self) -> Jitted:
        return Jitted(pull_back, set())

    @functools.cached_property
    def _mapped(self) -> Jitted:
        return _Mapped(map_function, set())

    def _compile(
        self, arguments: tuple[Any, ...], options: dict[str, Any]
    ) -> tuple[Entry, bool, list[Launch], int]:
        def is_static(key: int | str) -> bool:
            return key in self._static or (
                type(key) is int and key - len(arguments) in self._static
            )

        with self._lock:
            inputs = Inputs(self._function, arguments, options, is_static)
            if any(x._batched for x in inputs.tensors.values()):
                return self._finished(Entry(inputs.guards, HostProgram(0)), None), True, [], 0
            try:
                trace = checked_trace(inputs)
            except (RuntimeError, TypeError) as error:
                _point_at_caller(error)
                raise
        entry, steps, recorded = trace.compiled()
        return self._finished(entry, trace), not trace.tracer.adopts, steps, recorded

    def _finished(self, entry: Entry, trace: Trace | None) -> Entry:
        if trace is not None and trace.tracked:
            entry.finish = Differentiable(
                self._pull_back, trace.used_inputs, trace.tracked, trace.has_stepped
            )
        return entry

    def _transformed(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """A call under `vmap` or `jvp`. Autograd must see the steps of one with a derivative."""
        if not (self._static or has_tangents() or tracks(*tree.leaves((arguments, options)))):
            with suppress(Unmappable):
                return call_mapped(self._mapped, self._function, arguments, options)
        return call_fused(self._function, arguments, options)

    def _trace(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> tuple[Entry, bool]:
        return self._compile(arguments, options)[:2]

    def explain(self, *arguments: Any, **options: Any) -> str:
        """Return the steps that a call with these arguments runs, and the memory that it takes.

        Nothing is computed: `print(step.explain(batch))`.
        """
        with Capture():
            entry, _, steps, recorded = self._compile(arguments, options)
        return explain(entry, steps, recorded)

    def __repr__(self) -> str:
        return f"<tensorx.jit of {self._function!r}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        found: Any = inspect.getmodule(self._function)
        for name in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        return self.__qualname__ if found is self else (Jitted, (self._function, self._static))


class _Mapped(Jitted):
    def _finished(self, entry: Entry, trace: Trace | None) -> Entry:
        entry.fallback = _refuse_mapping
        if trace is None or trace.tracked or trace.grads:
            entry.executable = None
        return entry

    def _transformed(self, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return call_mapped(self._mapped, self._function, arguments, options)


def _refuse_mapping(*_: object) -> None:
    raise Unmappable


def jit(
    f: Callable[..., Any],
    /,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
) -> Jitted:
    """Return `f` compiled: its Python runs for each new signature, and other calls replay it.

    The signature is the layouts of the tensors that `f` can reach through its arguments, `self`,
    closure and globals, and the other values there. Floats and generators among the arguments, and
    an optimizer's `lr`, may change without a new trace, unless `static_argnums` or
    `static_argnames` lists them. `f` may call `backward`, step an optimizer, draw random numbers
    and write to its tensors. It may not change Python's state or branch on a tensor: see `cond`.
    For example, `step = tx.jit(lambda w, g, lr: w - lr * g)`, and `print(step.explain(w, g, 0.1))`.
    """
    check_function("jit", f)
    numbers = static_argnums if isinstance(static_argnums, Iterable) else [static_argnums]
    names = [static_argnames] if isinstance(static_argnames, str) else list(static_argnames)
    positions = [integer_argument(number, "static_argnums", "jit") for number in numbers]
    return Jitted(f, _static_keys(f, positions, names))
