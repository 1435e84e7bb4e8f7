"""What the native operators and methods hand their unusual calls to, such as those with names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._core import Tensor, checked_names, given_names, named_alias, set_names, stripped, unify
from .names import axis_rules, index_rules
from .names.call import fitted
from .op import op, plain_method

if TYPE_CHECKING:
    from .._core import Elementwise


@plain_method
def _operate_with_names(
    _: Tensor, operation: Elementwise, a: Any, b: Any, out: Tensor | None
) -> Tensor:
    """The elementwise rule without a `Call`, for speed. An `out` is always a."""
    names = unify(operation.name, given_names(a) or (), given_names(b) or ())
    checked_names(names, len(names), operation.name)
    left = stripped(a)
    result = operation.binary(left, stripped(b), None if out is None else left)
    return set_names(result if out is None else out, fitted(names, result.ndim), operation.name)


@op(axis_rules.reshaping, method=True, module=None)
def _reshape(x: Tensor, shape: tuple[Any, ...], copy: bool | None) -> Tensor:
    return x.reshape(*shape, copy=copy)


@op(axis_rules.reshaping, method=True, module=None)
def _view(x: Tensor, shape: tuple[Any, ...]) -> Tensor:
    return x.view(*shape)


@op(index_rules.indexing, method="_index", module=None, lists=True)
def index(x: Tensor, key: Any) -> Tensor:
    return x[key]


@op(index_rules.assignment, method="_assign", module=None, lists=True)
def assignment(x: Tensor, key: Any, value: Any) -> None:
    x[key] = value


@plain_method
def _named_gradient(x: Tensor, gradient: Tensor) -> Tensor:
    unify("grad", x.names, gradient.names)
    return named_alias(gradient, checked_names(x.names, x.ndim, "grad"))
