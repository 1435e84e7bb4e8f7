"""Fourier transforms on the CPU: a launch for each axis, and the tables that those keep."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ..._core import DTYPES, Capture, Kernel, as_constant, new_tensor
from ..dtypes import complex_dtype, real_dtype
from .methods import Method, choose_method

if TYPE_CHECKING:
    from ..._core import DType, Tensor
    from .transform import Transform

MAX_TABLES, MAX_TABLE_BYTES = 256, 1 << 27

_LINES = ("size0", "size1", "size2", "size3", "axis", "kept", "from_real", "to_real", "inverse")
_FOURIER = Kernel(
    "fourier",
    outputs=("out",),
    inputs=("x", "table"),
    records={"lines": _LINES},
    reals=("scale",),
)
_TABULATE = Kernel(
    "fourier_table", outputs=("table", "size"), inputs=(), records={"method": Method._fields}
)

# Each use is one operation on the dict, so there is no lock that a fork could leave held.
TABLES: dict[str, Tensor] = {}


class _Step(NamedTuple):
    shape: tuple[int, ...] | None  # of the result, unless that replaces the last step's
    dtype: DType
    folded: tuple[int, int, int] | None  # the view of an input with more axes than a kernel takes
    key: str  # of the table: a string, since that keeps its hash
    method: Method
    real: DType
    lines: tuple[int, ...]
    scale: float


def _tabulate(name: str, key: str, method: Method, dtype: DType) -> Tensor:
    """Make a table and cache it, in place of the oldest if the cache is full."""
    with Capture():  # a table outlasts a trace, whose program then holds it
        size = new_tensor((), DTYPES["int64"], "cpu", False, name)
        _TABULATE.launch(name, dtype, table=None, size=size, method=method)
        table = new_tensor(int(size), DTYPES["uint8"], "cpu", False, name)
        _TABULATE.launch(name, dtype, table=table, size=None, method=method)
        table = as_constant(table)
    total = table.size
    for count, (old, other) in enumerate(reversed(TABLES.copy().items()), 1):
        total += other.size
        if count >= MAX_TABLES or total > MAX_TABLE_BYTES:
            TABLES.pop(old, None)
    TABLES[key] = table
    return table


@lru_cache(512)
def _plan(transform: Transform, strides: tuple[int, ...]) -> list[tuple[Any, ...]]:
    """Return a `_Step` for each axis, as a plain tuple, which unpacks faster."""
    shape, dtype, lengths, axes, norm, inverse, halves = transform
    divides = norm == ("backward" if inverse else "forward")
    real, steps = real_dtype(dtype), list[_Step]()
    # The half axis meets the real signal. Of the others, those that are cut come first.
    order = sorted(
        zip(axes[: len(axes) - halves], lengths, strict=False),
        key=lambda pair: (pair[1] / shape[pair[0]], -pair[0]),
    )
    if halves:
        order.insert(len(order) if inverse else 0, (axes[-1], lengths[-1]))
    for axis, n in order:
        is_half = halves and axis == axes[-1]
        from_real, to_real = dtype.kind == "f", is_half and inverse
        kept = n // 2 + 1 if is_half and not inverse else n
        outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        is_strided = inner > 1 or (not steps and strides[axis] != dtype.itemsize)
        method = choose_method(n, from_real or to_real, outer * inner, is_strided, real.itemsize)
        folded = (outer, shape[axis], inner) if len(shape) > 4 else None
        place = (*folded, 1, 1) if folded else (*(*shape, 1, 1, 1)[:4], axis)
        in_place = bool(steps) and kept == shape[axis] and not to_real
        shape = (*shape[:axis], kept, *shape[axis + 1 :])
        dtype = real if to_real else complex_dtype(real)
        lines = (*place, kept, from_real, to_real, inverse)
        scale = 1 / math.sqrt(n) if norm == "ortho" else 1 / n if divides else 1.0
        key = f"{real} {method}"
        steps.append(
            _Step(None if in_place else shape, dtype, folded, key, method, real, lines, scale)
        )
    return [tuple(step) for step in steps]


def transform_on_cpu(name: str, x: Tensor, transform: Transform) -> Tensor:
    for shape, dtype, folded, key, method, real, lines, scale in _plan(transform, x.strides):
        y = out = x if shape is None else new_tensor(shape, dtype, x.device, False, name)
        if folded:
            x, out = x.reshape(folded), y.reshape(folded[0], -1, folded[2])
        table = TABLES.get(key)
        if table is None:
            table = _tabulate(name, key, method, real)
        _FOURIER.launch(name, real, out=out, x=x, table=table, lines=lines, scale=scale)
        x = y
    return x
