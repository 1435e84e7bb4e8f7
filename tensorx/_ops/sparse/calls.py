"""The public functions that take a sparse tensor. All the others refuse one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import arithmetic, axes, products
from .base import SparseBase, unsupported
from .entries import no_entries

if TYPE_CHECKING:
    from ..._core import Op


def _zeros_like(
    x: SparseBase, /, *, dtype: object = None, device: object = None, requires_grad: bool = False
) -> SparseBase:
    dtype, device = x.dtype if dtype is None else dtype, x.device if device is None else device
    entries = no_entries(x.shape, dtype, device, "zeros_like")
    return x._of(*entries, x._names, "zeros_like").requires_grad_(requires_grad)


def _in_place(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, other, /, *, alpha=None: function(x, other, alpha=alpha, out=x)


_UNARY: dict[str, Callable[..., Any]] = {
    "astype": lambda x, /, *arguments, **options: x.astype(*arguments, **options),
    "matrix_transpose": lambda x, /: axes.swapped(x, -2, -1, "matrix_transpose"),
    "negative": lambda x, /: -x,
    "permute": lambda x, order, /: x.permute(order),
    "permute_dims": lambda x, /, axes: x.permute(axes),
    "positive": lambda x, /: +x,
    "sum": axes.sum,
    "swapaxes": lambda x, /, axis1, axis2: axes.swapped(x, axis1, axis2, "swapaxes"),
    "transpose": lambda x, first, second, /: x.transpose(first, second),
    "zeros_like": _zeros_like,
}
_BINARY: dict[str, Callable[..., Any]] = {
    "add": arithmetic.add,
    "add_": _in_place(arithmetic.add),
    "divide": arithmetic.divide,
    "matmul": products.matmul,
    "multiply": arithmetic.multiply,
    "subtract": arithmetic.subtract,
    "subtract_": _in_place(arithmetic.subtract),
}
for _name, _function in (_UNARY | _BINARY).items():
    _function.__qualname__ = _name  # with which Python's errors about arguments open


def intercept(_x: SparseBase, op: Op, arguments: tuple[Any, ...], options: Any) -> Any:
    name = op.__name__
    table, operands = (_UNARY, arguments[:1]) if name in _UNARY else (_BINARY, arguments[:2])
    if name not in table or not any(isinstance(x, SparseBase) for x in operands):
        raise unsupported(name)
    if name not in ("add", "subtract") and options.pop("out", None) is not None:
        raise TypeError(f"{name}: out= is not supported with a sparse operand")
    return table[name](*arguments, **options)
