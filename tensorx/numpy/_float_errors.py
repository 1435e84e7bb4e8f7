"""Tells which floating-point errors lie behind a result that is not finite, by asking NumPy."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import tensorx as tx

from .._core import Tensor, refuse_if


def _is_ignored() -> bool:
    return set(np.geterr().values()) == {"ignore"}


def _unexplained(result: Tensor, operands: list[Any]) -> Tensor:
    """Where the result is not finite, although no operand is NaN."""
    wrong = ~result.isfinite()
    for x in operands:
        if isinstance(x, Tensor) and x.dtype.kind in "fc":
            wrong &= ~x.isnan()
    return wrong


def _repeat_in_numpy(ufunc: np.ufunc, operands: list[Any], where: Tensor | None) -> None:
    def elements(x: Tensor) -> Any:
        x = x.detach() if where is None else x.detach().broadcast_to(where.shape)[where]
        return (x.astype(tx.float32) if x.dtype is tx.bfloat16 else x).to("cpu").numpy()

    ufunc(*[elements(x) if isinstance(x, Tensor) else x for x in operands])


def find_errors(ufunc: np.ufunc, result: Tensor, a: Any, b: Any, underflows: int) -> int:
    """Return NumPy's bits for the errors of this call. Only its failed elements are repeated."""
    underflows = underflows and np.geterr()["under"] != "ignore"
    operands, found = [a, b][: ufunc.nin], [0]
    if _is_ignored():
        return 0
    wrong = None if underflows else _unexplained(result, operands)
    if wrong is None or wrong.any():
        with np.errstate(all="call", call=lambda _, bits: found.append(bits)):
            _repeat_in_numpy(ufunc, operands, wrong)
    return found[-1]


def _report(ufunc: np.ufunc, numbers: list[Any], wrong: Tensor, *tensors: Tensor) -> None:
    given = iter(tensors)
    _repeat_in_numpy(ufunc, [next(given) if x is None else x for x in numbers], wrong)


def check_later(ufunc: np.ufunc, result: Tensor, a: Any, b: Any) -> None:
    """Check a result that has a gradient, is batched or traced, or lies on a GPU."""
    operands = [a, b][: ufunc.nin]
    wrong = _unexplained(result, operands)
    zeros = wrong.new_zeros(wrong.shape, dtype=result.dtype)  # which give each the same batch
    numbers = [x if type(x) in (int, float, complex, bool) else None for x in operands]
    tensors = [
        tx.where(wrong, tx.stop_gradient(x) if isinstance(x, Tensor) else x, zeros)
        for x, number in zip(operands, numbers, strict=True)
        if number is None
    ]
    refuse_if(wrong, partial(_report, ufunc, numbers), wrong, *tensors)


def is_suspect(result: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> bool:
    """Whether a function should run again in NumPy, for its warnings. One that wrote cannot."""
    given = [*arguments, *options.values()]
    results = result if isinstance(result, tuple) else (result,)
    if _is_ignored() or options.get("out") is not None:
        return False
    if any(each is argument for each in results for argument in given):
        return False
    return any(isinstance(x, Tensor) and not x.isfinite().all() for x in results)
