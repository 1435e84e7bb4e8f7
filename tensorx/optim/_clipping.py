"""Limiting the size of gradients."""

from __future__ import annotations

from .._core import Tensor, TensorBase, new_tensor, refuse_if
from .._ops.concat import stack
from .._ops.dtypes import astype, common_dtype, computing_dtype, real_dtype
from .._ops.moments import float_argument
from .._ops.norms import p_norm
from .._runtime.dtypes import float64
from .._runtime.recording import Recording
from .._transforms.ndarrays import result_like
from ._optimizer import Parameters, named_tensors

_GRADIENT_OF = vars(TensorBase)["grad"].__get__  # an ndarray's gives a new object each time


def _refuse_norm(total: Tensor) -> None:
    raise RuntimeError(f"clip_grad_norm_: the norm of the gradients is {float(total.max())}")


def clip_grad_norm_(
    parameters: Parameters,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients in place so that their joint norm is at most `max_norm`.

    Return the norm before clipping.
    """
    name = "clip_grad_norm_"
    limit, p = float_argument(max_norm, "max_norm", name), float_argument(norm_type, "p", name)
    if not (limit >= 0 and p > 0):
        raise ValueError(f"{name}: max_norm must be 0 or more and norm_type positive")
    listed = [parameters] if isinstance(parameters, Tensor) else parameters
    tensors = named_tensors(listed, name).values()
    found = map(_GRADIENT_OF, tensors)
    gradients = list({id(g): g for g in found if g is not None}.values())
    if not gradients:
        return new_tensor((), None, None, True, name)
    with Recording(False):
        device = gradients[0].device
        norms = [p_norm(name, g, None, p, None, False, float64).to(device) for g in gradients]
        total = stack(norms).norm(p)
        if error_if_nonfinite:
            refuse_if(~total.isfinite(), _refuse_norm, total)
        factor = (limit / (total + 1e-6)).clip(None, 1)
        unknown = device != "cpu" or factor._batched or factor._traced  # a GPU is not waited for
        if unknown or factor != 1:
            for g in gradients:
                g.mul_(factor.to(computing_dtype(real_dtype(g.dtype)), g.device))
        total = astype(total, computing_dtype(real_dtype(common_dtype(gradients, name))))
        norm: Tensor = result_like(total, next(iter(tensors)))
        return norm
