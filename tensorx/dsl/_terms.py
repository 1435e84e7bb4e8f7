"""`Term`, the handle on a node, with its operators."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn, TypeAlias

import tensorx as tx

from .._ops.dtypes import is_python_scalar
from ._arguments import OperationOptions, data_leaf, label_and_rows, leaf, number_argument
from ._nodes import Compose, Detail, Kind, Node, Pointwise, Source, Symbol

if TYPE_CHECKING:
    from .._core import Operand

TermLike: TypeAlias = "Term | Symbol | Operand"

POINTWISE = {
    "add": Pointwise(tx.add),
    "sub": Pointwise(tx.subtract),
    "pointmul": Pointwise(tx.multiply),
    "pointdiv": Pointwise(tx.divide, Kind.REAL),
    "pointpow": Pointwise(tx.pow),
    "neg": Pointwise(tx.negative),
    "fma": Pointwise(tx.fma),
    "where": Pointwise(tx.where, Kind.BOOL, conditions=1),
    "lt": Pointwise(tx.less, compares=True),
    "<=": Pointwise(tx.less_equal, compares=True),
    "eq": Pointwise(tx.equal, compares=True),
    "ne": Pointwise(tx.not_equal, compares=True),
    "logical_not": Pointwise(tx.logical_not, compares=True),
    "relu": Pointwise(tx.relu),
    "sat01": Pointwise(tx.sat01),
    "exp": Pointwise(tx.exp, Kind.REAL),
    "log": Pointwise(tx.log, Kind.REAL),
    "log2": Pointwise(tx.log2, Kind.REAL),
    "sin": Pointwise(tx.sin, Kind.REAL),
    "cos": Pointwise(tx.cos, Kind.REAL),
    "sqrt": Pointwise(tx.sqrt, Kind.REAL),
    "recip": Pointwise(tx.reciprocal, Kind.REAL),
    "recip_sqrt": Pointwise(tx.rsqrt, Kind.REAL),
    "tanh": Pointwise(tx.tanh, Kind.REAL),
    "stop_gradient": Pointwise(tx.stop_gradient, Kind.BOOL),
}


def node_of(value: object, name: str) -> Node:
    """Take a number, an array or a symbol as `number`, `wrap` or `embed_symbol` does."""
    if isinstance(value, Term):
        return value._node
    if isinstance(value, Symbol):
        return leaf("embed_symbol", {}, Source.SYMBOL, value, default_row=())
    if is_python_scalar(value):
        number, kind = number_argument(value, name)
        return leaf("number", {}, Source.FILL, number, kind=kind, default_row=())
    node = data_leaf(name, {}, value, keeps_axes=True)
    node.name = "array"
    return node


def operation(
    name: str,
    detail: Detail,
    *operands: object,
    differentiable: bool = True,
    options: OperationOptions | None = None,
) -> Term:
    """Make the term for an operation. Gradients flow through it only if `differentiable`."""
    nodes = tuple([node_of(operand, name) for operand in operands])
    taken = OperationOptions.__optional_keys__
    label, rows = label_and_rows(name, options, taken) if options else (None, [])
    requires_grad = differentiable and _any_gradient(nodes, detail)
    return Term._of(Node(name, detail, nodes, requires_grad, label, tuple(rows)))


def _any_gradient(nodes: tuple[Node, ...], detail: Detail) -> bool:
    skipped = detail.conditions if isinstance(detail, Pointwise) else 0
    return any(node.requires_grad for node in nodes[skipped:])


def pointwise(name: str, *operands: object, options: OperationOptions | None = None) -> Term:
    detail = POINTWISE[name]
    stops = detail.compares or detail.function is tx.stop_gradient
    return operation(name, detail, *operands, differentiable=not stops, options=options)


class Term:
    """A value in a graph, whose shape and dtype `build` infers. Operators make new terms."""

    __slots__ = ("__weakref__", "_node")
    __module__ = "tensorx.dsl"
    __array_ufunc__ = None  # so that NumPy defers to our reflected operators
    _node: Node

    def __init__(self, *_arguments: object) -> None:
        raise TypeError("Term: terms come from functions such as dsl.term, dsl.wrap and dsl.param")

    @classmethod
    def _of(cls, node: Node) -> Term:
        term: Term = object.__new__(cls)
        term._node = node
        return term

    @property
    def label(self) -> str | None:
        """The label that the term was given, or a parameter's name."""
        return self._node.label

    @property
    def requires_grad(self) -> bool:
        """Whether this is a leaf that gets a gradient, or passes one on to such a leaf."""
        return self._node.requires_grad

    def __repr__(self) -> str:
        return f"<dsl.Term: {self._node}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("bool: a term has no value until it is built and run; see dsl.where")

    def __copy__(self) -> Term:
        return self

    def __deepcopy__(self, _memo: object) -> Term:
        return self

    def __hash__(self) -> int:
        return hash(self._node)

    def __add__(self, other: TermLike, /) -> Term:
        return pointwise("add", self, other)

    def __radd__(self, other: TermLike, /) -> Term:
        return pointwise("add", other, self)

    def __sub__(self, other: TermLike, /) -> Term:
        return pointwise("sub", self, other)

    def __rsub__(self, other: TermLike, /) -> Term:
        return pointwise("sub", other, self)

    def __mul__(self, other: TermLike, /) -> Term:
        return pointwise("pointmul", self, other)

    def __rmul__(self, other: TermLike, /) -> Term:
        return pointwise("pointmul", other, self)

    def __truediv__(self, other: TermLike, /) -> Term:
        return pointwise("pointdiv", self, other)

    def __rtruediv__(self, other: TermLike, /) -> Term:
        return pointwise("pointdiv", other, self)

    def __pow__(self, other: TermLike, /) -> Term:
        return pointwise("pointpow", self, other)

    def __rpow__(self, other: TermLike, /) -> Term:
        return pointwise("pointpow", other, self)

    def __matmul__(self, other: TermLike, /) -> Term:
        return operation("matmul", Compose(), self, other)

    def __rmatmul__(self, other: TermLike, /) -> Term:
        return operation("matmul", Compose(), other, self)

    def __neg__(self) -> Term:
        return pointwise("neg", self)

    def __invert__(self) -> Term:
        return pointwise("logical_not", self)

    def __lt__(self, other: TermLike, /) -> Term:
        return pointwise("lt", self, other)

    def __gt__(self, other: TermLike, /) -> Term:
        return pointwise("lt", other, self)

    def __le__(self, other: TermLike, /) -> Term:
        return pointwise("<=", self, other)

    def __ge__(self, other: TermLike, /) -> Term:
        return pointwise("<=", other, self)

    def __eq__(self, other: TermLike, /) -> Term:  # type: ignore[override]
        return NotImplemented if _is_foreign(other) else pointwise("eq", self, other)

    def __ne__(self, other: TermLike, /) -> Term:  # type: ignore[override]
        return NotImplemented if _is_foreign(other) else pointwise("ne", self, other)


def _is_foreign(value: object) -> bool:
    """Whether it cannot be an operand, like None, so that `==` falls back to identity."""
    is_listed = isinstance(value, Term | Symbol | tx.Tensor | list | tuple | range)
    return not (is_listed or is_python_scalar(value) or hasattr(value, "__array__"))
