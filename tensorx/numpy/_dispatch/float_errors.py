"""Tells which floating-point errors lie behind a result that is not finite, by asking NumPy."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import tensorx as tx

from ..._core import Elementwise, Tensor, refuse_if

UNEXPLAINED = Elementwise("errstate", "tests", functor="is_unexplained")
_DIVIDE, _OVERFLOW, _UNDERFLOW, _INVALID = 1, 2, 4, 8
# The only errors of these functions of real numbers, so that ignoring them costs no search.
_POSSIBLE: dict[np.ufunc, int] = {
    **dict.fromkeys((np.log, np.log2, np.log10, np.log1p, np.arctanh), _DIVIDE | _INVALID),
    **dict.fromkeys((np.exp, np.exp2, np.expm1, np.sinh, np.cosh), _OVERFLOW | _UNDERFLOW),
    **dict.fromkeys((np.arcsin, np.arccos, np.arccosh, np.remainder), _INVALID | _UNDERFLOW),
}


def _unexplained(result: Tensor, operands: list[Any]) -> Tensor:
    """Where the result is not finite, and has not merely inherited that from an operand."""
    floats = [x if isinstance(x, Tensor) and x.dtype.kind in "fc" else 0 for x in operands]
    return UNEXPLAINED.ternary(result, floats[0], floats[-1], None)


def _repeat_in_numpy(ufunc: np.ufunc, operands: list[Any], where: Tensor | None) -> None:
    def elements(x: Tensor) -> Any:
        x = x.detach() if where is None else x.detach().broadcast_to(where.shape)[where]
        return (x.astype(tx.float32) if x.dtype is tx.bfloat16 else x).to("cpu").numpy()

    ufunc(*[elements(x) if isinstance(x, Tensor) else x for x in operands])


def find_errors(ufunc: np.ufunc, result: Tensor, a: Any, b: Any, watched: int) -> int:
    """Return NumPy's bits for the errors of this call. Only its failed elements are repeated."""
    if result.dtype.kind == "f" and not watched & _POSSIBLE.get(ufunc, watched):
        return 0
    operands, found = [a, b][: ufunc.nin], [0]
    repeats_all = watched & _UNDERFLOW or result.size <= 1000
    with np.errstate(all="call", call=lambda _, bits: found.append(bits)):
        _repeat_in_numpy(ufunc, operands, None if repeats_all else _unexplained(result, operands))
    return found[-1]


def _report(
    ufunc: np.ufunc, state: dict[str, Any], numbers: list[Any], wrong: Tensor, *tensors: Tensor
) -> None:
    given = iter(tensors)
    with np.errstate(**state):  # a replay does not enter the function's own `errstate`
        _repeat_in_numpy(ufunc, [next(given) if x is None else x for x in numbers], wrong)


def check_later(ufunc: np.ufunc, result: Tensor, a: Any, b: Any) -> None:
    """Check a result that has a gradient, is batched or traced, or lies on a GPU."""
    operands = [a, b][: ufunc.nin]
    if result.dtype.kind in "fc":
        wrong = _unexplained(result, operands)
    else:  # a division of integers
        wrong = tx.logical_and(result == 0, tx.equal(b, 0))
    zeros = wrong.new_zeros(wrong.shape, dtype=result.dtype)  # which give each the same batch
    numbers = [x if type(x) in (int, float, complex, bool) else None for x in operands]
    tensors = [
        tx.where(wrong, tx.stop_gradient(x) if isinstance(x, Tensor) else x, zeros)
        for x, number in zip(operands, numbers, strict=True)
        if number is None
    ]
    state = {**np.geterr(), "call": np.geterrcall()}
    refuse_if(wrong, partial(_report, ufunc, state, numbers), wrong, *tensors)


def is_suspect(result: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Whether a function should run again in NumPy, for its warnings. One that wrote cannot."""
    given = [*arguments, *options.values()]
    results = result if isinstance(result, tuple) else (result,)
    if options.get("out") is not None or set(np.geterr().values()) == {"ignore"}:
        return False
    if any(each is argument for each in results for argument in given):
        return False
    return any(isinstance(x, Tensor) and not x.isfinite().all() for x in results)
