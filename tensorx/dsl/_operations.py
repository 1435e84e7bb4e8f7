"""Contractions and slices. A number or an array serves wherever a term does."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias, Unpack

import tensorx as tx

from .._core import normalize_shape
from .._ops.einsum.parser import parse
from .._ops.einsum.syntax import Fixed, Spec, SpecError, Window
from ._arguments import OperationOptions, text_argument
from ._leaves import symbol_argument
from ._nodes import Compose, Contraction, Dim, Sizes, Slice, Symbol
from ._terms import Term, TermLike, operation

Capture: TypeAlias = Mapping[str, Dim] | None
GivenSizes: TypeAlias = Mapping[str, int | Sequence[int]] | None


def _resolved(key: object, spec: Spec, what: str, name: str) -> str:
    """Return the parser's name for a label or a row variable, whose dots may be left out."""
    items = [item for shape in (*spec.operands, spec.result) for item in shape.items()]
    known = {item.name for item in items if not isinstance(item, Fixed)}
    known |= {item.kernel for item in items if isinstance(item, Window)}
    key = text_argument(key, f"a key of {what}=", name)
    found = {key} & known or {f"..{key}.."} & known
    if key == "...":
        found = {each for each in known if each.startswith(key)}
    if len(found) > 1:
        raise ValueError(f"{name}: '...' is in several rows; say which of {sorted(found)}")
    if not found:
        raise ValueError(f"{name}: {what}= has {key!r}, which is not in {spec.text!r}")
    return found.pop()


def _contraction(
    name: str,
    function: Callable[..., tx.Tensor],
    text: str,
    operands: Sequence[TermLike],
    capture: Capture,
    sizes: GivenSizes,
    options: OperationOptions,
) -> Term:
    try:
        spec = parse(text_argument(text, "the spec", name))
    except SpecError as error:
        raise ValueError(f"{name}: {error}") from None
    if len(spec.operands) != len(operands):
        raise ValueError(
            f"{name}: {text!r} is for {len(spec.operands)} operands, not {len(operands)}"
        )
    if not all(each is None or isinstance(each, Mapping) for each in (capture, sizes)):
        raise TypeError(f"{name}: capture and sizes must be dicts whose keys are labels")
    bound: list[tuple[str, Dim | int | Sizes]] = []
    for key, dim in (capture or {}).items():
        if not isinstance(dim, Dim):
            raise TypeError(f"{name}: capture= takes a dsl.Dim, not {type(dim).__name__}")
        bound.append((_resolved(key, spec, "capture", name), dim))
    for key, size in (sizes or {}).items():
        key = _resolved(key, spec, "sizes", name)
        if key.startswith(".."):
            bound.append((key, normalize_shape(size, name)))
        else:
            bound.append((key, normalize_shape([size], name)[0]))
    identity = -math.inf if function in (tx.einmax, tx.tropical) else 0
    detail = Contraction(function, spec, tuple(bound), identity)
    result = operation(name, detail, *operands, options=options)
    for dim in (capture or {}).values():
        if dim._size is None:
            dim._capturers.append(result._node)
    return result


def einsum(
    spec: str,
    *operands: TermLike,
    capture: Capture = None,
    sizes: GivenSizes = None,
    **options: Unpack[OperationOptions],
) -> Term:
    """Return `tensorx.einsum` of terms, whose rows must be those of the spec.

    `capture` binds a `Dim` to a label or a row variable, and `sizes` states one's size.
    """
    return _contraction("einsum", tx.einsum, spec, operands, capture, sizes, options)


def einsum1(
    spec: str,
    a: TermLike,
    *,
    capture: Capture = None,
    sizes: GivenSizes = None,
    **options: Unpack[OperationOptions],
) -> Term:
    """Return `einsum` of one term."""
    return _contraction("einsum1", tx.einsum, spec, [a], capture, sizes, options)


def outer_sum(
    spec: str,
    a: TermLike,
    b: TermLike,
    *,
    capture: Capture = None,
    sizes: GivenSizes = None,
    **options: Unpack[OperationOptions],
) -> Term:
    """Return sums of a + b, by a spec as for `einsum`."""
    return _contraction("outer_sum", tx.outer_sum, spec, [a, b], capture, sizes, options)


def einmax1(
    spec: str,
    a: TermLike,
    *,
    capture: Capture = None,
    sizes: GivenSizes = None,
    **options: Unpack[OperationOptions],
) -> Term:
    """Return maxima, by a spec as for `einsum`."""
    return _contraction("einmax1", tx.einmax, spec, [a], capture, sizes, options)


def tropical(
    spec: str,
    a: TermLike,
    b: TermLike,
    *,
    capture: Capture = None,
    sizes: GivenSizes = None,
    **options: Unpack[OperationOptions],
) -> Term:
    """Return maxima of a + b, by a spec as for `einsum`."""
    return _contraction("tropical", tx.tropical, spec, [a, b], capture, sizes, options)


def matmul(a: TermLike, b: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return a @ b: all input axes of a contracted with the output axes of b."""
    return operation("matmul", Compose(), a, b, options=options)


def slice(symbol: Symbol, a: TermLike, **options: Unpack[OperationOptions]) -> Term:
    """Return a at the symbol's position of its leftmost batch axis."""
    return operation("slice", Slice(symbol_argument(symbol, "slice")), a, options=options)
