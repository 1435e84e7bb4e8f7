"""Generators that return our arrays.

Each is a subclass of NumPy's, as other libraries require, but draws from a plain one that it holds.
NumPy's methods call one another, and their compiled code must never be handed one of our arrays.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from ..._core import Routine, Tensor, check_effect, check_untraced, delegate, fill, plain, tracks
from .._dispatch.classes import StandIn, stand_in
from .._dispatch.registry import Function, routine_for
from ._differentiable import keep_gradients, permuted_copy

_MODULE = "tensorx.numpy.random"

SeedSequence = stand_in(np.random.SeedSequence, _MODULE)
MT19937 = stand_in(np.random.MT19937, _MODULE)
PCG64 = stand_in(np.random.PCG64, _MODULE)
PCG64DXSM = stand_in(np.random.PCG64DXSM, _MODULE)
Philox = stand_in(np.random.Philox, _MODULE)
SFC64 = stand_in(np.random.SFC64, _MODULE)


def _like(theirs: Function) -> Callable[[Function], Function]:
    return functools.wraps(theirs, assigned=("__name__", "__qualname__", "__doc__"))


class _Draw(Routine):
    """A method of one generator."""

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (_holding(self.theirs.__self__), self.theirs.__name__)


class _Method:
    """Makes a generator's routine on first use, so that later draws run no Python."""

    def __init__(self, theirs: Function, path: str) -> None:
        self.name, self.path = theirs.__name__, path
        self.unbound = _like(theirs)(lambda rng, *given, **named: self.bind(rng)(*given, **named))

    def bind(self, rng: Any) -> Routine:
        method = getattr(getattr(rng, "_source", rng), self.name)
        draw = _Draw(method, self.path)
        draw.mark_effect()
        keep_gradients(draw, self.name, method.__self__)
        vars(draw).update(__name__=self.name, __doc__=method.__doc__, __wrapped__=method)
        return draw

    def __get__(self, rng: Any, owner: type | None = None) -> Any:
        if rng is None:
            return self.unbound
        if owner not in (Generator, RandomState):  # a subclass may have a method of this name
            return MethodType(self.unbound, rng)
        vars(rng)[self.name] = draw = self.bind(rng)
        return draw


def _shuffle(theirs: Function, x: Any, *arguments: Any, **options: Any) -> None:
    check_effect("numpy.random.shuffle")
    if tracks(x) and x.ndim:
        source = theirs.__self__  # type: ignore[attr-defined]
        fill(plain(x), permuted_copy(source, x, *arguments, **options), "numpy.random.shuffle")
    elif isinstance(x, Tensor):
        delegate(theirs, "numpy.random.shuffle", (x, *arguments), options, writes=True)
    else:  # delegation would give NumPy a copy of a list that holds tensors
        theirs(x, *arguments, **options)


class _Holder:
    _source: Any
    _theirs: Any

    def _hold(self, source: Any) -> None:
        self._theirs.__init__(self, getattr(source, "bit_generator", None) or source._bit_generator)
        self._source = source

    def __reduce__(self) -> tuple[Any, ...]:
        return _holding, (self._source,)


class Generator(_Holder, np.random.Generator, metaclass=StandIn):
    __doc__ = np.random.Generator.__doc__
    __module__ = _MODULE
    _theirs = np.random.Generator

    def __init__(self, bit_generator: Any) -> None:
        self._hold(np.random.Generator(bit_generator))

    @_like(np.random.Generator.shuffle)
    def shuffle(self, x: Any, axis: int = 0) -> None:
        _shuffle(self._source.shuffle, x, axis)

    @_like(np.random.Generator.spawn)
    def spawn(self, n_children: int) -> list[Any]:
        check_untraced("numpy.random.Generator.spawn")
        return [type(self)(each) for each in self.bit_generator.spawn(n_children)]


class RandomState(_Holder, np.random.RandomState, metaclass=StandIn):
    __doc__ = np.random.RandomState.__doc__
    __module__ = _MODULE
    _theirs = np.random.RandomState

    def __init__(self, seed: Any = None) -> None:
        self._hold(delegate(np.random.RandomState, "numpy.random.RandomState", (seed,)))

    @_like(np.random.RandomState.shuffle)
    def shuffle(self, x: Any) -> None:
        _shuffle(self._source.shuffle, x)

    def __getstate__(self) -> Any:
        return self._source.__getstate__()

    def __setstate__(self, state: Any) -> None:
        self._source.__setstate__(state)


def _holding(source: Any) -> Any:
    """Return our generator on the state of one of NumPy's. Stored pickles name this function."""
    kind: Any = Generator if isinstance(source, np.random.Generator) else RandomState
    rng = kind.__new__(kind)
    rng._hold(source)
    return rng


@_like(np.random.default_rng)
def default_rng(seed: Any = None) -> Any:
    source = delegate(np.random.default_rng, "numpy.random.default_rng", (seed,))
    return _holding(source) if type(source) is np.random.Generator else source


@_like(np.random.shuffle)
def shuffle(x: Any) -> None:
    _shuffle(np.random.shuffle, x)


shuffle.__qualname__ = "shuffle"

for _kind in (Generator, RandomState):
    for _name, _member in vars(_kind._theirs).items():
        if _name[0] != "_" and callable(_member) and _name not in vars(_kind):
            setattr(_kind, _name, _Method(_member, f"random.{_kind.__name__}.{_name}"))

for _name in np.random.__all__:
    if _name not in globals() and _name.islower():
        _draw = routine_for(getattr(np.random, _name), f"random.{_name}")
        _draw.mark_effect()
        keep_gradients(_draw, _name, np.random)
