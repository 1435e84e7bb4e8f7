"""What optimizers share: their parameters, settings and stored state."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, TypeAlias

from .._core import Capture, Tensor, convert, current_trace, is_leaf, lasting, new_tensor, plain
from .._ops.complexes import view_as_real
from .._ops.dtypes import computing_dtype
from .._ops.moments import float_argument
from .._runtime import tree
from .._runtime.recording import Recording
from .._runtime.symbol import Symbol, lifted

Parameters: TypeAlias = Any  # an iterable or a tree of tensors
STATE_VERSION = 2  # version 1 lacks only the master copies, which the next step makes
_ROW = 4096  # elements in a task


def _checked(key: object, x: Any, operation: str) -> Any:
    if not (isinstance(x, Tensor) or tree.is_container(x)):
        raise TypeError(f"{operation}: parameter {key!r} is {type(x).__name__}, not a tensor")
    return x


def named_tensors(params: Parameters, operation: str) -> dict[str, Tensor]:
    """Return each tensor once, by its first path in the tree: tied weights are one parameter."""
    if isinstance(params, set | frozenset):
        raise TypeError(f"{operation}: a set has no order to store a state by; use a list")
    is_tree = params is not None and tree.is_container(params)
    if isinstance(params, Tensor) or not (is_tree or isinstance(params, Iterable)):
        raise TypeError(f"{operation}: expected an iterable or a tree of tensors, as in [x]")
    if isinstance(params, Iterable) and not isinstance(params, Mapping):
        params = [_checked(i, x, operation) for i, x in enumerate(params)]
    found: dict[int, tuple[str, Any]] = {}
    for path, x in tree.with_paths(params):
        _checked(path[0] if len(path) == 1 else tree.path_name(path), x, operation)
        found.setdefault(id(x), (tree.path_name(path), x))
    if len(named := dict(found.values())) != len(found):
        raise ValueError(f"{operation}: the keys must differ as text")
    return named


def _check_version(version: int, operation: str) -> None:
    if not 1 <= version <= STATE_VERSION:
        raise ValueError(
            f"{operation}: the state is in format version {version}, and this tensorx reads "
            f"versions 1 to {STATE_VERSION}"
        )


def _has_master(x: Tensor) -> bool:
    """Whether x is a 16-bit float, whose small updates accumulate in a float32 master copy."""
    return x.dtype is not computing_dtype(x.dtype)


def flat_rows(x: Tensor) -> Tensor:
    """Return rows of real numbers, as a kernel takes them: the first, and a stride to the next."""
    numbers = (view_as_real(x) if x.dtype.kind == "c" else x).reshape(-1)
    return numbers[::_ROW]


class Optimizer:
    """Settings are attributes, which may be changed between steps."""

    _SETTINGS: ClassVar[tuple[str, ...]]
    _BUFFERS: ClassVar[tuple[str, ...]]
    _SYMBOLS = ("lr", "_steps")  # the attributes that may change between replays of one trace

    def __init__(self, params: Parameters) -> None:
        self._name = name = type(self).__name__
        self._params = named_tensors(params, name)
        self._steps: dict[str, int] = {}
        self._buffers: dict[str, Tensor] = {}
        if not self._params:
            raise ValueError(f"{name}: there are no parameters")
        for key, x in self._params.items():
            if plain(x).dtype.kind not in "fc":
                raise TypeError(f"{name}: parameter {key!r} is {x.dtype}, which has no gradient")
            if not is_leaf(x):
                raise ValueError(
                    f"{name}: parameter {key!r} is a result of other tensors, so it gets no grad; "
                    "call requires_grad_() after scaling, casting or moving it"
                )
        self._check_settings()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_version": STATE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        _check_version(state.pop("_version", 1), type(self).__name__)
        vars(self).update(state)

    @contextmanager
    def _as_symbols(self, own: Symbol) -> Iterator[None]:
        """Give a trace symbols for the rate and the steps. `own` stands for this optimizer."""
        before, counts = vars(self).copy(), lifted(getattr, own, "_steps")
        lr = lifted(float, lifted(getattr, own, "lr"))
        steps = {key: lifted(dict.get, counts, key, 0) for key in self._params}
        vars(self).update(lr=lr, _steps=steps.copy(), _buffers=self._buffers.copy())
        try:
            yield
            if vars(self)["lr"] is not lr:
                own.program.commit(setattr, own, "lr", vars(self)["lr"])
            for key, step in self._steps.items():
                if step is not steps[key]:
                    own.program.commit(operator.setitem, counts, key, step)
            if len(self._buffers) > len(before["_buffers"]):
                own.program.commit(dict.update, before["_buffers"], self._buffers)
        finally:
            vars(self).update({name: before[name] for name in (*self._SYMBOLS, "_buffers")})

    def _check(self, what: str, value: float, below: float = math.inf) -> None:
        if not 0 <= float_argument(value, what, self._name) < below:
            raise ValueError(f"{self._name}: {what} must be from 0 up to {below}, not {value}")

    def _check_settings(self) -> None:
        raise NotImplementedError

    def _update(self, key: str, x: Tensor, gradient: Tensor, step: int) -> None:
        """Take a step in place. Both tensors are contiguous."""
        raise NotImplementedError

    def _buffer(self, key: str, what: str, x: Tensor) -> Tensor:
        name, dtype = f"{what}/{key}", computing_dtype(x.dtype)
        if name not in self._buffers:
            with Capture():  # state outlasts a trace
                buffer = lasting(new_tensor(x.shape, dtype, x.device, True, self._name))
            self._buffers[name] = buffer
            if (trace := current_trace()) is not None:
                trace.adopt(buffer)
        return self._buffers[name]

    def _check_ready(self, key: str, x: Tensor, gradient: Tensor) -> None:
        if x._readonly:
            raise ValueError(f"{self._name}: parameter {key!r} is read-only; copy() it")
        if (gradient.shape, gradient.dtype) != (x.shape, x.dtype):
            raise ValueError(f"{self._name}: parameter {key!r} no longer fits its gradient")
        fitting = (x.shape, computing_dtype(x.dtype), x.device)
        for what in ("master", *self._BUFFERS):
            buffer = self._buffers.get(f"{what}/{key}")
            if buffer is not None and (buffer.shape, buffer.dtype, buffer.device) != fitting:
                raise ValueError(f"{self._name}: parameter {key!r} no longer fits its state")

    def _rows(self, key: str, x: Tensor) -> tuple[Tensor, Tensor | None, tuple[int, ...]]:
        """Return the fields `parameter`, `master` and `shape` of an update's kernel."""
        # A new master copy holds zeros: the kernel takes the parameter wherever the two disagree.
        master = flat_rows(self._buffer(key, "master", x)) if _has_master(x) else None
        rows = flat_rows(x)
        return rows, master, (len(rows), _ROW, x.nbytes // rows.itemsize, 1)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set the parameters' gradients to None, or to zeros if `set_to_none` is false."""
        for x in self._params.values():
            x.grad = None if set_to_none or x.grad is None else lasting(x.new_zeros(x.shape))

    def step(self) -> None:
        """Update in place each parameter that has a gradient."""
        self._check_settings()
        with Recording(False):
            with_grad = [
                (key, plain(x), plain(x.grad))
                for key, x in self._params.items()
                if x.grad is not None and x.size
            ]
            for each in with_grad:  # first, so that a refused step changes none
                self._check_ready(*each)
            for key, x, gradient in with_grad:
                step = self._steps.get(key, 0) + 1
                dense = x.contiguous()
                self._update(key, dense, gradient.contiguous(), step)
                if dense is not x:
                    x.fill_(dense)
                self._steps[key] = step

    def state_dict(self) -> dict[str, Tensor]:
        """Return a copy of the settings and the state, as tensors that `tensorx.save` takes."""
        numbers: dict[str, Any] = {f"{self._name}/version": STATE_VERSION}
        numbers |= {f"step/{key}": self._steps.get(key, 0) for key in self._params}
        state = {key: convert(n, "int64", "cpu", None, self._name) for key, n in numbers.items()}
        for what in self._SETTINGS:
            state[f"setting/{what}"] = convert(getattr(self, what), "float64", "cpu", True, what)
        return state | {key: buffer.copy() for key, buffer in self._buffers.items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Load a copy of a `state_dict`. If it does not match this optimizer, nothing changes."""
        name = "load_state_dict"
        if not isinstance(state, Mapping):
            raise TypeError(f"{name}: expected a dict, not {type(state).__name__}")
        left = dict(state)

        def take(key: str, shape: tuple[int, ...], dtype: object, device: object = "cpu") -> Tensor:
            if key not in left:
                raise ValueError(f"{name}: {key!r} is missing, so this is another's state")
            value = convert(left.pop(key), dtype, device, True, name).detach()
            if value.shape != shape:
                raise ValueError(f"{name}: {key!r} has the shape {value.shape}, not {shape}")
            return lasting(value)

        _check_version(int(take(f"{self._name}/version", (), "int64")), name)
        loaded = object.__new__(type(self))
        vars(loaded).update(vars(self), _steps={}, _buffers={})
        for what in self._SETTINGS:
            now = getattr(self, what)
            value = take(f"setting/{what}", (2,) if what == "betas" else (), "float64").tolist()
            kind = tuple if what == "betas" else bool if isinstance(now, bool) else float
            setattr(loaded, what, kind(value))
        loaded._check_settings()
        for key, parameter in self._params.items():
            x = plain(parameter)
            loaded._steps[key] = step = int(take(f"step/{key}", (), "int64"))
            if step < 0:
                raise ValueError(f"{name}: parameter {key!r} has taken {step} steps")
            for what in self._BUFFERS:
                if f"{what}/{key}" in left or (step and loaded._always_has(what)):
                    buffer = take(f"{what}/{key}", x.shape, computing_dtype(x.dtype), x.device)
                    loaded._buffers[f"{what}/{key}"] = buffer
            if f"master/{key}" in left:
                master = take(f"master/{key}", x.shape, "float32", x.device)
                if _has_master(x):  # a run may go on with wider parameters
                    loaded._buffers[f"master/{key}"] = master
        if left:
            raise ValueError(f"{name}: {next(iter(left))!r} belongs to no parameter")
        vars(self).update(vars(loaded))

    def _always_has(self, _buffer: str) -> bool:
        """Whether a parameter that has taken a step must have that buffer."""
        return False
