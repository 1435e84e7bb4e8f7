"""The product of two sparse matrices: its positions, its values and their gradients.

An entry (i, k) of the left and an entry (k, j) of the right make a term of the entry (i, j). Of the
three vectors of values, each one's gradient is a sum over these terms of products of the other two.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from ..._core import (
    LINEAR,
    Capture,
    as_constant,
    new_tensor,
    primitive,
    promote_types,
    search,
    true_positions,
)
from ..comparison import where
from ..concat import concat
from .compressed import Compressed, is_mostly_empty, ranges, starts_of
from .kernels import (
    ADD_TERMS,
    COUNT_TERMS,
    INT32,
    INT64,
    PLACE_TERMS,
    SPREAD_TERMS,
    as_dtype,
    as_operand,
)
from .ordering import packed_keys, sorted_runs

if TYPE_CHECKING:
    from ..._core import Kernel, Tensor

_NAME = "matmul"
_LEFT, _RIGHT, _PRODUCT = range(3)
_COLUMNS_PER_TERM, _FREE_COLUMNS = 64, 1 << 17


def _aligned(left: Compressed, right: Compressed) -> tuple[Compressed, Compressed]:
    """Number the rows of both as they are stored. The right's others become one empty last row."""
    if left.rows is None and right.rows is None:
        return left, right
    columns, starts = left.columns, right.starts
    if right.rows is not None:
        wanted = as_dtype(columns, INT64, _NAME)
        first, last = (search(right.rows, wanted, side, _NAME) for side in (False, True))
        columns, starts = (
            where(first < last, first, right.stored_rows),
            concat([starts, starts[-1:]]),
        )
    depth = starts.size - 1
    return (
        Compressed(left.starts, columns, (left.stored_rows, depth), left.order),
        Compressed(starts, right.columns, (depth, right.width), right.order),
    )


def _term_starts(left: Compressed, right: Compressed) -> Tensor:
    """Return where the terms of each of the left's entries begin."""
    if left.count < right.height:  # so that a few rows cost little beside a large matrix
        return starts_of(right.starts[1:].take(left.columns) - right.starts.take(left.columns))
    return starts_of(right.lengths().take(left.columns))


class _RowByRow:
    """On the CPU the terms are never stored: each kernel visits them again."""

    def __init__(
        self, left: Compressed, right: Compressed, starts: Tensor, product: Compressed | None = None
    ) -> None:
        self.left, self.right, self.costs = left, right, as_constant(starts.take(left.starts))
        self.terms = int(self.costs[-1])
        self.product = product or self._find_product()

    def _launch(
        self,
        kernel: Kernel,
        out: Tensor,
        pattern: tuple[Tensor | None, Tensor | None] = (None, None),
        values: tuple[Tensor | None, Tensor | None] = (None, None),
    ) -> None:
        kernel.launch(
            _NAME,
            INT32 if values[0] is None else out.dtype,
            out=out,
            costs=self.costs,
            left_starts=self.left.starts,
            left_columns=self.left.columns,
            right_starts=self.right.starts,
            right_columns=self.right.columns,
            starts=pattern[0],
            columns=pattern[1],
            values=values[0],
            right_values=values[1],
            height=self.left.height,
            width=self.right.width,
            terms=self.terms,
        )

    def _find_product(self) -> Compressed:
        lengths = self.costs.new_zeros(self.costs.size)
        if self.terms:
            self._launch(COUNT_TERMS, lengths)
        starts = lengths.cumulative_sum()
        columns = new_tensor(int(starts[-1]), INT32, starts.device, False, _NAME)
        if self.terms:
            self._launch(PLACE_TERMS, columns, (starts, None))
        return Compressed(starts, columns, (self.left.height, self.right.width))

    @cached_property
    def _transposed(self) -> _RowByRow:
        with Capture():
            left, right, product = (
                x.transposed(True) for x in (self.right, self.left, self.product)
            )
            return _RowByRow(left, right, _term_starts(left, right), product)

    def contract(self, first: Tensor, second: Tensor, wanted: int) -> Tensor:
        if wanted == _RIGHT:
            return self._transposed.contract(first, second, _LEFT)
        if wanted == _PRODUCT:
            kernel, form = ADD_TERMS, self.product
            values = self.left.in_order(first), self.right.in_order(second)
        else:
            kernel, form = SPREAD_TERMS, self.left
            values = self.product.in_order(second), self.right.in_order(first)
        out = new_tensor(form.count, first.dtype, first.device, not self.terms, _NAME)
        if self.terms:
            self._launch(kernel, out, (self.product.starts, self.product.columns), values)
        return out if form.order is None else out.new_zeros(out.size).put_(form.order, out)


class _Listed:
    """Or they are listed, with the place of each in the three vectors."""

    def __init__(self, left: Compressed, right: Compressed, starts: Tensor) -> None:
        own, others = ranges(starts, None, 0), ranges(starts, right.starts.take(left.columns), 1)
        rows, columns = left.entry_rows().take(own), right.columns.take(others)
        shape = left.height, right.width
        keys = packed_keys([rows, as_dtype(columns, INT64, _NAME)], shape)
        order, begins = sorted_runs(keys, _NAME)
        if order is not None:  # which moves no term to another row
            own, others, columns = own.take(order), others.take(order), columns.take(order)
        firsts = true_positions(begins, _NAME)
        found = search(firsts, starts.take(left.starts), False, _NAME)
        self.product = Compressed(found, columns.take(firsts), shape)
        self.counts = left.count, right.count, firsts.size
        pairs = (left.order, own), (right.order, others), (None, begins.cumulative_sum() - 1)
        self.places = [as_constant(at if moved is None else moved.take(at)) for moved, at in pairs]

    def contract(self, first: Tensor, second: Tensor, wanted: int) -> Tensor:
        i, j = (places for each, places in enumerate(self.places) if each != wanted)
        out = first.new_zeros(self.counts[wanted])
        return out.scatter_reduce_(0, self.places[wanted], first.take(i) * second.take(j), "sum")


def _gradient(
    g: Tensor, other: Tensor, terms: _RowByRow | _Listed, wanted: int, own: int
) -> Tensor:
    """Return the gradient of the first or the second operand, given the other."""
    operands = [each for each in range(3) if each != wanted]
    pair = (g, other) if wanted < operands[1 - own] else (other, g)
    return _contract(*pair, terms, operands[own])


@primitive(
    vjp=[
        lambda g, second, terms, wanted: _gradient(g, second, terms, wanted, 0),
        lambda g, first, terms, wanted: _gradient(g, first, terms, wanted, 1),
    ],
    jvp=LINEAR,
    holomorphic=True,
)
def _contract(first: Tensor, second: Tensor, terms: _RowByRow | _Listed, wanted: int) -> Tensor:
    """Return one of the three vectors from the other two, which are given in their order."""
    dtype = promote_types(first.dtype, second.dtype, _NAME)
    found = terms.contract(
        as_operand(first, dtype, _NAME), as_operand(second, dtype, _NAME), wanted
    )
    return as_dtype(found, dtype, _NAME)


def multiplied(
    left: Compressed, first: Tensor, right: Compressed, second: Tensor
) -> tuple[Compressed, Tensor]:
    """Return the product's positions and values. It has an entry wherever it has a term."""
    used, shape = None, (left.height, right.width)
    with Capture():
        if is_mostly_empty(right.width, right.count):
            used, right = right.narrowed
        pair = _aligned(left, right)
        starts = _term_starts(*pair)
        # Each thread of a kernel has a dense row, which a few terms do not pay for.
        is_dense = right.width <= _COLUMNS_PER_TERM * int(starts[-1]) + _FREE_COLUMNS
        visited = is_dense and left.has_kernels and right.has_kernels
        terms = _RowByRow(*pair, starts) if visited else _Listed(*pair, starts)
        form = terms.product
        if used is not None or left.rows is not None:
            columns = form.columns if used is None else used.take(form.columns)
            form = Compressed(form.starts, columns, shape, None, left.rows)
    return form, _contract(first, second, terms, _PRODUCT)
