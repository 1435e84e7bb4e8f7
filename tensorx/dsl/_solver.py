"""Solves a graph: first the number of axes in each row, then their sizes."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from .._core import RANK_LIMIT, DType
from ._constraints import Location, Row, Size
from ._dtypes import Dtypes, infer_dtypes
from ._graph import Graph
from ._node_constraints import ConstraintBuilder
from ._nodes import INPUT, OUTPUT, Dim, Node, Rows, Sizes
from ._rank_choices import RankChoices
from ._size_choices import SizeChoices


class SpecSizes(NamedTuple):
    labels: dict[str, int]
    variables: dict[str, Sizes]


class Solution(NamedTuple):
    graph: Graph
    dtypes: Dtypes
    shapes: dict[Node, Rows]
    specs: dict[Node, SpecSizes]
    dims: dict[Dim, int]


def _value(size: Size) -> int:
    assert size.root.value is not None
    return size.root.value


def _values(row: Row) -> Sizes:
    return tuple([_value(size) for size in row.sizes])


def _needed_rank(row: Row, least: int, shape: Sequence[Row], chosen: Container[Row]) -> int:
    """Return the row's rank without the leading axes of size 1 that turned out to be unneeded."""
    leading_ones = sum(1 for _ in itertools.takewhile(lambda n: n == 1, _values(row)))
    is_single = all(set(_values(each)) <= {1} for each in shape)
    if row is shape[OUTPUT] and shape[INPUT] in chosen and is_single:
        least = max(least, 1)  # a list of one value is still a list
    return min(max(len(row.sizes) - leading_ones, least), len(row.sizes))


def solve(
    graph: Graph, given: Mapping[Node, tuple[Rows, DType]], outer_dims: Mapping[Dim, int]
) -> Solution:
    """Infer dtypes and shapes. `given` has shared parameters; `outer_dims`, sizes known already."""
    dtypes = infer_dtypes(graph, {node: dtype for node, (_, dtype) in given.items()})
    shapes = {node: rows for node, (rows, _) in given.items()}

    def attempt(limits: Mapping[Location, int]) -> tuple[ConstraintBuilder, dict[Row, int]]:
        builder = ConstraintBuilder(graph, dtypes.results, shapes, outer_dims)
        chosen = RankChoices(builder.system, limits).chosen
        SizeChoices(builder.system, {row for row, least in chosen.items() if row.min_rank > least})
        return builder, chosen

    builder, chosen = attempt({})
    limits = {
        row.location: _needed_rank(row, least, builder.system.shapes[row.location.node], chosen)
        for row, least in chosen.items()
    }
    if any(limits[row.location] < len(row.sizes) for row in chosen):
        with contextlib.suppress(ValueError):  # then some use did need them
            builder, _ = attempt(limits)
    return _read(graph, dtypes, builder)


def _read(graph: Graph, dtypes: Dtypes, builder: ConstraintBuilder) -> Solution:
    values = {row: _values(row) for row in builder.system.rows}
    shapes = {}
    for node, (batch, output, inputs) in builder.system.shapes.items():
        shapes[node] = rows = Rows(values[batch], values[output], values[inputs])
        if len(rows.stored) > RANK_LIMIT:
            raise ValueError(f"build: {node} has the shape {rows}, of more than {RANK_LIMIT} axes")
    specs = {
        node: SpecSizes(
            {name: _value(size) for name, size in spec.labels.items()},
            {name: values[row] for name, row in spec.variables.items()},
        )
        for node, spec in builder.specs.items()
    }
    return Solution(graph, dtypes, shapes, specs, {d: _value(s) for d, s in builder.dims.items()})
