"""The kernel launches that the recorder captures during a trace."""

from __future__ import annotations

from typing import NamedTuple

from .._core import DType
from .._runtime.chain import Constant, Reducer


class Buffer(NamedTuple):
    nbytes: int
    zeroed: bool
    given: bool  # whether it stands for memory from outside, whose first element is at offset 0


class Window(NamedTuple):
    buffer: int
    offset: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class Launch(NamedTuple):
    kernel: str
    dtype: DType
    out: Window
    inputs: tuple[Window | Constant, ...]
    reducer: Reducer | None = None
    axes: tuple[int, ...] = ()  # that are reduced
