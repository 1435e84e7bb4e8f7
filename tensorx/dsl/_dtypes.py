"""Infers dtypes: forward by promotion, then backward from consumers to untyped nodes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .._core import DType, default_float
from .._ops.dtypes import common_dtype, complex_dtype, real_dtype
from .._runtime.dtypes import int64, uint32
from ._graph import Graph
from ._nodes import Cipher, Contraction, Fitted, Kind, Leaf, Node, Pointwise, Slice, Source, kind_of

_FROM_BLOCKS = (Source.PACKED_BLOCKS, Source.SINGLE_BLOCKS)


class Dtypes(NamedTuple):
    results: dict[Node, DType]
    compared: dict[Node, DType]  # the dtype in which each comparison is done


def _common(dtypes: list[DType], node: Node) -> DType:
    distinct = list(dict.fromkeys(dtypes))
    return distinct[0] if len(distinct) == 1 else common_dtype(distinct, f"build: {node}")


def _promoting(node: Node) -> tuple[Node, ...]:
    detail = node.detail
    if isinstance(detail, Leaf | Cipher):
        return ()
    return node.operands[detail.conditions :] if isinstance(detail, Pointwise) else node.operands


def _least_kind(node: Node) -> Kind:
    if isinstance(node.detail, Pointwise):
        return node.detail.kind
    return Kind.BOOL if isinstance(node.detail, Slice) else Kind.INTEGER


def _promoted(node: Node, found: Mapping[Node, DType | Kind]) -> DType | Kind:
    """Return the operands' promoted dtype, or if that is undetermined the kind it must have."""
    kind, dtypes = _least_kind(node), []
    for operand in _promoting(node):
        if isinstance(each := found[operand], Kind):
            kind = max(kind, each)
        else:
            dtypes.append(each)
    if not dtypes:  # 2 ** -1 is a half, whatever consumes it
        return max(kind, Kind.REAL) if node.name == "pointpow" else kind
    dtype = _common(dtypes, node)
    if kind_of(dtype) >= kind:
        return dtype
    return complex_dtype(dtype) if dtype.kind == "f" else kind


def _chosen(kind: Kind, consumer_dtypes: list[DType], node: Node) -> DType:
    dtype = _common(consumer_dtypes, node) if consumer_dtypes else default_float()
    if kind_of(dtype) < min(kind, Kind.REAL):
        dtype = default_float()
    return complex_dtype(dtype) if kind is Kind.COMPLEX else dtype


def _check(node: Node, dtypes: Dtypes) -> None:
    """Raise at build time for a dtype that would fail at run time."""
    detail, dtype = node.detail, dtypes.compared.get(node) or dtypes.results[node]
    if isinstance(detail, Leaf):
        if detail.source in _FROM_BLOCKS and dtypes.results[node.operands[0]] is not uint32:
            found = dtypes.results[node.operands[0]]
            raise TypeError(f"build: {node} takes blocks of uint32, not {found}")
        if (detail.source is Source.DRAW and kind_of(dtype) < Kind.REAL) or (
            detail.source in _FROM_BLOCKS and dtype.kind != "f"
        ):
            raise TypeError(f"build: {node} is not defined for {dtype}")
    if isinstance(detail, Leaf | Cipher):
        if any(dtypes.results[operand].kind == "c" for operand in node.operands):
            raise TypeError(f"build: {node} takes no complex operand")
    elif dtype.kind == "c":
        takes_maxima = isinstance(detail, Contraction) and detail.identity
        if takes_maxima or node.name in ("lt", "<=", "relu", "sat01"):
            raise TypeError(f"build: {node} is not defined for {dtype}")


def infer_dtypes(graph: Graph, given: Mapping[Node, DType]) -> Dtypes:
    found: dict[Node, DType | Kind] = {}
    comparing: dict[Node, DType | Kind] = {}
    for node in graph.numbers:
        detail = node.detail
        if isinstance(detail, Leaf):
            found[node] = given.get(node) or detail.dtype or detail.kind
        elif isinstance(detail, Cipher | Fitted):
            found[node] = uint32 if isinstance(detail, Cipher) else detail.dtype
        else:
            found[node] = each = _promoted(node, found)
            if isinstance(detail, Pointwise) and detail.compares:
                comparing[node] = each
                found[node] = Kind.INTEGER if isinstance(each, Kind) else each

    dtypes = Dtypes({}, {})
    consumer_dtypes: dict[Node, list[DType]] = {}
    for node in reversed(graph.numbers):
        own, wanted = found[node], consumer_dtypes.pop(node, [])
        dtype = _chosen(own, wanted, node) if isinstance(own, Kind) else own
        if isinstance(own, Kind) and isinstance(node.detail, Leaf) and own < Kind.COMPLEX:
            dtype = dtype if node.requires_grad else real_dtype(dtype)
        dtypes.results[node] = dtype
        if (operands := comparing.get(node)) is not None:
            if isinstance(operands, Kind):  # positions compare exactly, whatever they then mask
                operands = int64 if operands < Kind.REAL else _chosen(operands, wanted, node)
            dtypes.compared[node] = dtype = operands
        if isinstance(node.detail, Leaf | Cipher):
            dtype = int64  # for keys and counters
        for operand in _promoting(node) or node.operands:
            if isinstance(found[operand], Kind):
                consumer_dtypes.setdefault(operand, []).append(dtype)
    for node in graph.evaluated:
        _check(node, dtypes)
    return dtypes
