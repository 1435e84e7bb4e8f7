"""Starting a backward pass, and stopping one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._dispatch.fill import fill, new_tensor
from .._ops.dtypes import operand_like
from .._runtime.convert import as_tensor
from .._runtime.graph import detached
from .engine import accumulate

if TYPE_CHECKING:
    from .._ops.annotations import Operand
    from .._tensor import Tensor


def unit_seed(loss: Tensor, operation: str, advice: str) -> Tensor:
    if loss.size != 1 or loss.dtype.kind != "f":
        raise (ValueError if loss.dtype.kind == "f" else TypeError)(
            f"{operation}: expected one real number, not {loss.dtype} of the shape {loss.shape}; "
            + advice
        )
    return fill(new_tensor(loss.shape, loss.dtype, loss.device, False, operation), 1, operation)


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
    if gradient is None:
        seed = unit_seed(x, "backward", "reduce it, or pass a gradient")
    else:
        seed = operand_like(gradient, x, "backward")
        if seed.shape != x.shape:
            raise ValueError(f"backward: the gradient has the shape {seed.shape}, not {x.shape}")
        if seed.dtype.kind == "c" and x.dtype.kind != "c":
            raise TypeError(f"backward: the gradient is {seed.dtype}, and the tensor {x.dtype}")
    accumulate(x, seed, not (retain_graph or create_graph), bool(create_graph))


def stop_gradient(x: Operand, /) -> Tensor:
    """Return a view of the same memory through which no gradient flows."""
    return detached(as_tensor(x, "stop_gradient"))
