"""Checking gradients against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core import Tensor, as_ndarray, differentiate, is_numpy_array, plain, watched
from .._ops.complexes import view_as_real
from .._ops.concat import concat
from .._runtime.recording import Recording
from .ndarrays import adopted


def _floats(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype.kind in "fc"


def _numbers(x: Tensor) -> Tensor:
    """The real numbers in a tensor, as a vector: a view if it is contiguous."""
    return (view_as_real(x) if x.dtype.kind == "c" else x).flatten()


def _on_tensors(f: Callable[..., Any], given: list[Any]) -> Callable[..., list[Any]]:
    """NumPy code may overwrite its arguments, so each call gets copies of the ndarrays."""

    def function(*arguments: Any) -> list[Any]:
        pairs = zip(arguments, given, strict=True)
        value = f(*(as_ndarray(x.copy()) if is_numpy_array(model) else x for x, model in pairs))
        results = list(value) if isinstance(value, tuple | list) else [value]
        return list(map(plain, adopted(results, "gradcheck", f, given)))

    return function


def _evaluate(f: Callable[..., Any], arguments: Sequence[Any]) -> Tensor:
    results = list(filter(_floats, f(*arguments)))
    if not results:
        raise TypeError("gradcheck: the function returns no floating tensor")
    return concat([_numbers(y) for y in results])


def _by_rules(
    f: Callable[..., Any], arguments: list[Any], place: int, original: Tensor
) -> np.ndarray[Any, Any]:
    with Recording(True):
        point = watched(arguments[place].copy(), False, "gradcheck")
        results = _evaluate(f, [*arguments[:place], point, *arguments[place + 1 :]])
    if original.requires_grad:
        found, _ = differentiate(
            [results], [results.new_ones(results.size)], [point, original], False
        )
        if found[0] is None and found[1] is not None:  # both Jacobians would be zeros
            raise ValueError(
                f"gradcheck: the function uses input {place} itself rather than its argument, "
                "which is a copy"
            )
    jacobian = np.zeros((results.size, _numbers(point).size))
    for row in range(results.size):
        seed = results.new_zeros(results.size).index_put_(row, 1)
        (gradient,), _ = differentiate([results], [seed], [point], False)
        if gradient is not None:
            jacobian[row] = _numbers(gradient).to("cpu", "float64").numpy()
    return jacobian


def _by_differences(
    f: Callable[..., Any], arguments: list[Any], place: int, eps: float, rows: int
) -> np.ndarray[Any, Any]:
    jacobian = np.zeros((rows, _numbers(arguments[place]).size))
    for column in range(jacobian.shape[1]):
        for step in (eps, -eps):
            moved = arguments[place].copy()
            _numbers(moved)[column] += step
            results = _evaluate(f, [*arguments[:place], moved, *arguments[place + 1 :]])
            jacobian[:, column] += results.to("cpu", "float64").numpy() * np.sign(step)
    return jacobian / (2 * eps)


def gradcheck(
    f: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Return True if the Jacobian of `f(*inputs)` agrees with central differences.

    The inputs that require a gradient are checked, or if none does all floating tensors. They
    should be float64 or complex128. A difference is a RuntimeError, unless not `raise_exception`.
    """
    given = list(inputs) if isinstance(inputs, tuple | list) else [inputs]
    f, given = _on_tensors(f, given), list(map(plain, given))
    places = [i for i, x in enumerate(given) if _floats(x) and x.requires_grad]
    places = places or [i for i, x in enumerate(given) if _floats(x)]
    if not places:
        raise ValueError("gradcheck: no input is a floating tensor")
    arguments = [x.detach() if _floats(x) else x for x in given]
    for place in places:
        with Recording(False), np.errstate(all="ignore"):
            claimed = _by_rules(f, arguments, place, given[place])
            measured = _by_differences(f, arguments, place, eps, len(claimed))
            wrong = np.argwhere(~np.isclose(claimed, measured, rtol, atol))
        if len(wrong) and raise_exception:
            at, dtype = tuple(wrong[0]), given[place].dtype
            rough = "" if dtype.name in ("float64", "complex128") else f"; {dtype} may be too rough"
            raise RuntimeError(
                f"gradcheck: the gradient of output number {at[0]} by number {at[1]} of input "
                f"{place} is {claimed[at]:.8g}, but differences give {measured[at]:.8g}{rough}"
            )
        if len(wrong):
            return False
    return True
