"""Leaves that hold data, numbers and positions. All take the keywords of `Options`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from .._core import integer_argument, normalize_shape
from .._runtime.dtypes import int64, uint64
from ._arguments import Options, data_leaf, leaf, number_argument, read_array, text_argument
from ._nodes import ROW_NAMES, Dim, Kind, Margins, Source, Symbol
from ._terms import Term

if TYPE_CHECKING:
    from .._core import Operand


def term(data: Operand | None = None, **options: Unpack[Options]) -> Term:
    """Return `wrap(data)`, or without data a placeholder, which a call feeds by its label."""
    if data is not None:
        return Term._of(data_leaf("term", options, data, keeps_axes=True))
    if options.get("label") is None:
        raise ValueError("term: a placeholder needs label=, by which the program is fed")
    return Term._of(leaf("term", options, Source.PLACEHOLDER, kind=Kind.REAL))


def number(value: complex, **options: Unpack[Options]) -> Term:
    """Return a scalar, or that value throughout the rows that are stated."""
    value, kind = number_argument(value, "number")
    return Term._of(leaf("number", options, Source.FILL, value, kind=kind, default_row=()))


def bits(value: int, **options: Unpack[Options]) -> Term:
    """Return an exact integer: int64, or uint64 where only that holds it."""
    integer_argument(value, "the value", "bits")
    value = operator.index(value)
    if not -(1 << 63) <= value < 1 << 64:
        raise OverflowError("bits: the value must fit 64 bits")
    if options.get("dtype") is None:
        options["dtype"] = int64 if value < 1 << 63 else uint64
    return Term._of(leaf("bits", options, Source.FILL, value, default_row=()))


def ndarray(values: Operand, **options: Unpack[Options]) -> Term:
    """Return a flat list of values, in memory order. Nested ones keep their axes by default."""
    read = read_array(values, "ndarray")
    nested = read.tensor.ndim > 1 and all(options.get(row) is None for row in ROW_NAMES)
    return Term._of(data_leaf("ndarray", options, values, keeps_axes=nested, read=read))


def wrap(array: Operand, **options: Unpack[Options]) -> Term:
    """Return an array with its own axes, which are batch, output and input in that order.

    Axes that no stated row, product or spec accounts for go to the output row, or if that is
    known to the batch row. The memory is shared where it can be.
    """
    return Term._of(data_leaf("wrap", options, array, keeps_axes=True))


def _widths(padding: Any, shape: tuple[int, ...]) -> list[list[int]]:
    try:
        given = np.broadcast_to(
            np.asarray(padding).reshape(np.shape(padding) or 1), (len(shape), 2)
        )
    except ValueError:
        raise ValueError(
            "wrap_padded: the padding must be a number, a pair (before, after), or a pair for "
            f"each of {len(shape)} axes"
        ) from None
    widths = [list(normalize_shape(pair, "wrap_padded")) for pair in given.tolist()]
    if any(sum(pair) > size for pair, size in zip(widths, shape, strict=True)):
        raise ValueError(f"wrap_padded: the margins {widths} do not fit the shape {shape}")
    return widths


def wrap_padded(
    array: Operand, padding: Any, value: complex = 0, **options: Unpack[Options]
) -> Term:
    """Return `wrap` of what lies within margins that hold `value`, given as for `tensorx.pad`.

    A padded window whose identity is that value reads the margins, and needs no copy.
    """
    read, (value, _) = read_array(array, "wrap_padded"), number_argument(value, "wrap_padded")
    whole = read.tensor
    widths = _widths(padding, whole.shape)
    key = tuple(slice(a, size - b) for (a, b), size in zip(widths, whole.shape, strict=True))
    is_margin = whole.detach() == value
    is_margin[key] = True
    margins = Margins(whole, tuple(a for a, _ in widths), value) if is_margin.all() else None
    read = read._replace(tensor=whole[key], margins=margins)
    return Term._of(data_leaf("wrap_padded", options, array, keeps_axes=True, read=read))


def reshape(array: Operand, **options: Unpack[Options]) -> Term:
    """Return an array's elements in row-major order, in any shape that has as many."""
    return Term._of(data_leaf("reshape", options, array, keeps_axes=False))


def rebatch(array: Operand, **options: Unpack[Options]) -> Term:
    """Return an array whose first axis becomes the batch row, which may split it into several."""
    read = read_array(array, "rebatch")
    if not read.tensor.ndim:
        raise ValueError("rebatch: the array has no axes")
    first, *others = read.tensor.shape
    if options.get("batch") is None and (first == 1 or not read.tensor.size):
        options["batch"] = [first]  # which the count of elements cannot tell
    if options.get("output") is None and options.get("input") is None:
        options["output"], options["input"] = others, []
    elif options.get("batch") is None:
        options["batch"] = [first]
    return Term._of(data_leaf("rebatch", options, array, keeps_axes=False, read=read))


def init(f: Callable[[tuple[int, ...]], complex], **options: Unpack[Options]) -> Term:
    """Return the cells f(index), where the index is a tuple: batch, output and input positions."""
    if not callable(f):
        raise TypeError(f"init: expected a function of the index, not {type(f).__name__}")
    return Term._of(leaf("init", options, Source.CELLS, f, kind=Kind.REAL))


def range(n: int, **options: Unpack[Options]) -> Term:
    """Return 0 to n - 1 on one axis, which is an output axis by default."""
    axes = normalize_shape([n], "range")
    return Term._of(leaf("range", options, Source.OFFSETS, axes=axes))


def range_of_shape(**options: Unpack[Options]) -> Term:
    """Return each cell's row-major offset. Rows that are not stated have no axes."""
    return Term._of(leaf("range_of_shape", options, Source.OFFSETS, default_row=()))


def offsets(**options: Unpack[Options]) -> Term:
    """Return each cell's row-major offset, in an inferred shape."""
    return Term._of(leaf("offsets", options, Source.OFFSETS))


def symbol(name: str) -> Symbol:
    """Return an integer that each call binds by this name, as in `program(step=3)`."""
    return Symbol(text_argument(name, "the name", "symbol"))


def symbol_argument(value: object, name: str) -> Symbol:
    if not isinstance(value, Symbol):
        raise TypeError(f"{name}: expected a dsl.symbol, not {type(value).__name__}")
    return value


def embed_symbol(symbol: Symbol, **options: Unpack[Options]) -> Term:
    """Return the symbol's value as a scalar."""
    symbol = symbol_argument(symbol, "embed_symbol")
    return Term._of(leaf("embed_symbol", options, Source.SYMBOL, symbol, default_row=()))


def embed_dim(dim: Dim, **options: Unpack[Options]) -> Term:
    """Return a captured label's size, or a row variable's number of elements, as a scalar."""
    if not isinstance(dim, Dim):
        raise TypeError(f"embed_dim: expected a dsl.Dim, not {type(dim).__name__}")
    return Term._of(leaf("embed_dim", options, Source.DIM, dim, default_row=()))
