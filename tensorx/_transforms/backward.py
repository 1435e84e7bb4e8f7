"""Starting a backward pass, and stopping one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from .._core import (
    Tensor,
    accumulate,
    as_tensor,
    detached,
    differentiate,
    fill,
    new_tensor,
    plain,
    set_names,
)
from .._ops.dtypes import operand_like
from .._runtime.names import axis_rules
from .._runtime.names.call import Call
from .._runtime.op import method, op
from .._runtime.recording import Recording
from .ndarrays import result_like

if TYPE_CHECKING:
    from .._core import Operand


def unit_seed(loss: Tensor, operation: str, advice: str) -> Tensor:
    if loss.size != 1 or loss.dtype.kind != "f":
        raise (ValueError if loss.dtype.kind == "f" else TypeError)(
            f"{operation}: expected one real number, not {loss.dtype} of the shape {loss.shape}; "
            + advice
        )
    return fill(new_tensor(loss.shape, loss.dtype, loss.device, False, operation), 1, operation)


def seed_for(x: Tensor, gradient: Operand | None, operation: str) -> Tensor:
    if gradient is None:
        return unit_seed(x, operation, "reduce it, or pass a gradient")
    seed = operand_like(gradient, x, operation)
    if seed.shape != x.shape:
        raise ValueError(f"{operation}: the gradient has the shape {seed.shape}, not {x.shape}")
    if seed.dtype.kind == "c" and x.dtype.kind != "c":
        raise TypeError(f"{operation}: the gradient is {seed.dtype}, and the tensor {x.dtype}")
    return seed


def zero_gradient(x: Tensor, operation: str) -> Tensor:
    return set_names(new_tensor(x.shape, x.dtype, x.device, True, operation), x.names, operation)


@method(axis_rules.elementwise)
def backward(
    x: Tensor,
    /,
    gradient: Operand | None = None,
    retain_graph: bool = False,
    create_graph: bool = False,
) -> None:
    """Add this tensor's gradient with respect to each leaf that it comes from to that `grad`.

    `gradient` weights the elements, and is needed unless there is one, which is real. The graph
    is freed unless `retain_graph`. `create_graph` keeps it too, and records the gradients'.
    """
    if not x.requires_grad:
        raise RuntimeError("backward: the tensor does not come from any that requires a gradient")
    seed = seed_for(x, gradient, "backward")
    accumulate(x, seed, not (retain_graph or create_graph), bool(create_graph))


def _listed(value: Any, what: str) -> list[Tensor]:
    several = isinstance(value, Iterable) and not isinstance(value, Tensor)
    tensors: list[Any] = []
    for i, x in enumerate(value if several else [value]):
        if not isinstance(x, Tensor):
            raise TypeError(f"grad: {what} {i} is {type(x).__name__}, not a tensor")
        if not x.requires_grad:
            raise RuntimeError(f"grad: {what} {i} does not require a gradient")
        tensors.append(x)
    return tensors


def grad(
    outputs: Tensor | Iterable[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Operand | Sequence[Operand | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor | None, ...]:
    """Return the gradient of the sum of `outputs` by each of `inputs`. No leaf's `grad` changes.

    `grad_outputs` weights each output, as `gradient` does in `backward`. `create_graph` records
    the gradients' own history, and by default then keeps the graph, as `retain_graph` does. An
    input that no output depends on is an error; it gets None with `allow_unused`, and zeros with
    `materialize_grads`. For example, `(slope,) = tx.autograd.grad((w**3).sum(), [w])`.
    """
    results, models = list(map(plain, _listed(outputs, "output"))), _listed(inputs, "input")
    points = list(map(plain, models))
    weights: Sequence[Any] = [None] * len(results)
    if grad_outputs is not None:
        weights = grad_outputs if isinstance(grad_outputs, list | tuple) else [grad_outputs]
    if len(weights) != len(results):
        raise ValueError(f"grad: {len(results)} outputs need as many weights, not {len(weights)}")
    with Recording(bool(create_graph)):
        seeds = [seed_for(x, weight, "grad") for x, weight in zip(results, weights, strict=True)]
    keeps = create_graph if retain_graph is None else retain_graph
    found, _ = differentiate(results, seeds, points, not keeps, bool(create_graph), True)
    for i, point in enumerate(points):
        if found[i] is None and materialize_grads:
            found[i] = zero_gradient(point, "grad")
        elif found[i] is None and not allow_unused:
            raise RuntimeError(f"grad: no output depends on input {i}; pass allow_unused=True")
    pairs = zip(found, models, strict=True)
    return tuple(None if each is None else result_like(each, model) for each, model in pairs)


@op(Call.as_given)
def stop_gradient(x: Operand, /) -> Tensor:
    """Return a view of the same memory through which no gradient flows."""
    return detached(as_tensor(x, "stop_gradient"))
