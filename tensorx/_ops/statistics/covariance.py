"""Covariances and correlations, as products of centred data."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ..._core import DType, Tensor, as_tensor, detached, integer_argument, promote_types, refuse_if
from ..._runtime.names import axis_rules
from ..._runtime.op import op
from ..comparison import where
from ..complexes import view_as_complex, view_as_real
from ..concat import concat
from ..dtypes import astype, computing_dtype, promoted, real_dtype
from ..moments import floating_result, mean, working_dtype
from ..norms import norm
from .operands import FLOAT64, check_real

if TYPE_CHECKING:
    from ..._core import Operand


def _variables(name: str, x: Operand, y: Operand | None, rowvar: bool) -> tuple[Tensor, DType]:
    """Return a row for each variable in the dtype to compute in, and the dtype of the result."""
    parts: list[Tensor] = []
    for each in promoted(name, x, y):
        if each is None:
            continue
        if each.ndim > 2:
            raise ValueError(f"{name}: expected at most two axes, not the shape {each.shape}")
        # As in NumPy, a y of one row is one variable.
        is_row = each.ndim < 2 or (parts and len(each) == 1 and parts[0].shape[1] != 1)
        parts.append(each.reshape(1, each.size) if is_row else each if rowvar else each.mT)
    if parts[0].shape[1] != parts[-1].shape[1]:
        counts = " and ".join(str(part.shape[1]) for part in parts)
        raise ValueError(f"{name}: the variables have {counts} observations")
    rows = parts[0] if y is None else concat(parts)
    dtype = floating_result(rows.dtype)
    wide = computing_dtype(promote_types(working_dtype(rows.dtype), dtype, name))
    return astype(rows, wide, copy=False), dtype


def _checked_weights(what: str, given: Operand, rows: Tensor) -> Tensor:
    weights = as_tensor(given, "cov", rows.device, precise=True)
    check_real("cov", what, weights)
    if weights.shape != rows.shape[1:]:
        raise ValueError(f"cov: {what} needs the shape {rows.shape[1:]}, not {weights.shape}")
    weights = astype(weights, FLOAT64, copy=False)
    refuse_if(weights < 0, f"cov: {what} must be 0 or more")
    return weights


def _centred(rows: Tensor, shares: Tensor | None = None) -> Tensor:
    """Subtract the mean, and then what its rounding left, which matters far from zero."""
    if shares is None:
        rows = rows - mean(rows, 1, keepdims=True)
        return rows.sub_(mean(rows, 1, keepdims=True))
    for _ in range(2):
        rows = rows - (rows @ shares)[:, None]
    return rows


def _adjoint(rows: Tensor) -> Tensor:
    return rows.conj().mT if rows.dtype.kind == "c" else rows.mT


def _finished(matrix: Tensor, dtype: DType) -> Tensor:
    return astype(matrix.reshape(()) if matrix.size == 1 else matrix, dtype, copy=False)


@op(axis_rules.nameless)
def cov(
    x: Operand,
    /,
    y: Operand | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Operand | None = None,
    aweights: Operand | None = None,
) -> Tensor:
    """Return the matrix of covariances between variables, or the variance if there is one.

    Args:
        x: A row of observations for each variable, or a vector. Integers give the default float.
        y: More variables, in the same form.
        rowvar: If false, the variables are columns.
        bias: Whether to divide by the count of observations, N, and not by N - 1.
        ddof: Divide by N - ddof, whatever `bias` says. NaN unless that is positive.
        fweights: How many times each observation was made.
        aweights: How much each observation counts, relative to the others.

    Example:
        >>> tx.cov(tx.tensor([[0.0, 1.0, 2.0], [4.0, 2.0, 0.0]])).tolist()
        [[1.0, -2.0], [-2.0, 4.0]]
    """
    rows, dtype = _variables("cov", x, y, rowvar)
    if isinstance(ddof, float) and ddof.is_integer():
        ddof = int(ddof)
    lost = int(not bias) if ddof is None else integer_argument(ddof, "ddof", "cov")
    if fweights is None and aweights is None:
        rows, divisor = _centred(rows), rows.shape[1] - lost
        return _finished(rows @ _adjoint(rows) / (divisor if divisor > 0 else math.nan), dtype)

    relative = None if aweights is None else _checked_weights("aweights", aweights, rows)
    weights = relative
    if fweights is not None:
        counts = _checked_weights("fweights", fweights, rows)
        refuse_if(counts != counts.round(), "cov: fweights must be whole numbers")
        weights = counts if relative is None else counts * relative
    assert weights is not None
    total = weights.sum()
    refuse_if(total == 0, "cov: the weights are all 0")
    kept = 1 - lost * (1 if relative is None else weights @ relative / total) / total
    shares = astype(weights / total, real_dtype(rows.dtype))
    rows = _centred(rows, shares)
    scale = astype(where(kept > 0, 1 / kept, math.nan), shares.dtype)
    return _finished(rows * shares @ _adjoint(rows) * scale, dtype)


@op(axis_rules.nameless)
def corrcoef(x: Operand, /, y: Operand | None = None, rowvar: bool = True) -> Tensor:
    """Return the matrix of Pearson's correlations between variables. A constant one gives NaN.

    Args:
        x: A row of observations for each variable, or a vector. Integers give the default float.
        y: More variables, in the same form.
        rowvar: If false, the variables are columns.

    Example:
        >>> tx.corrcoef(tx.tensor([0.0, 0.0, 1.0, 1.0]), tx.tensor([3.0, 3.0, 1.0, 1.0])).tolist()
        [[1.0, -1.0], [-1.0, 1.0]]
    """
    rows, dtype = _variables("corrcoef", x, y, rowvar)
    rows = _centred(rows)
    rows /= norm(detached(rows), 2, 1, True)  # so that no product leaves the dtype's range
    products = rows @ _adjoint(rows)
    squares = products.diagonal().real
    result = products / (squares[:, None] * squares).sqrt()  # which makes the diagonal exactly 1
    if dtype.kind == "c":
        return _finished(view_as_complex(view_as_real(result).clip(-1, 1)), dtype)
    return _finished(result.clip(-1, 1), dtype)
