"""`tensorx.sparse`: what the functions that make tensors do with it."""

from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any

from ..._runtime.names.call import Call
from ..._runtime.spec import OtherLayout
from .entries import diagonal_of_ones, no_entries, nonzero_entries
from .scipy_arrays import is_scipy_sparse
from .tensor import SparseTensor
from .tensor import _rebuild_sparse as _rebuild_sparse

if TYPE_CHECKING:
    from ..._core import Op, Tensor


def to_sparse(x: Tensor, /) -> SparseTensor:
    return SparseTensor._of(*nonzero_entries(x), x.names, "to_sparse")


def _check_arguments(call: Call, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
    """Refuse what the function itself would, since it is not called."""
    try:
        inspect.signature(call.function).bind(*arguments, **options)
    except TypeError as error:
        raise TypeError(f"{call.name}: {error}") from None


def _from_pattern(call: Call) -> SparseTensor:
    if call.name == "eye":
        shape = call[0], call[0] if call[1] is None else call[1]
        entries = diagonal_of_ones(shape, call["k"], call["dtype"], call["device"])
    else:
        entries = no_entries(call["shape"], call["dtype"], call["device"], call.name)
    return SparseTensor._of(*entries, call["names"], call.name)


class SparseLayout(OtherLayout[SparseTensor]):
    __slots__ = ()
    __module__ = "tensorx"
    name = "sparse"

    def _create(self, op: Op, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        call = Call(op, arguments, options)
        if call.name in ("empty", "eye", "zeros"):
            _check_arguments(call, arguments, options)
            return _from_pattern(call).requires_grad_(call["requires_grad"])
        if call.name == "tensor" and is_scipy_sparse(call[0]):
            given = {key: value for key, value in options.items() if key != "layout"}
            return SparseTensor.from_scipy(*arguments, **given)
        dense = op(*arguments, **options)
        if call["requires_grad"]:
            return to_sparse(dense.detach()).requires_grad_()
        return to_sparse(dense)

    def _convert(self, x: Tensor) -> SparseTensor:
        return to_sparse(x)


sparse = SparseTensor._layout = SparseLayout()
