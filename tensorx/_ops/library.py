"""Calls into CuPy, which shares the tensors' memory, and into Python from a compiled program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._core import Capture, call_at_replay, convert, current_levels, current_trace, new_tensor

if TYPE_CHECKING:
    from .._core import Tensor


def aligned(x: Tensor, size: int) -> Tensor:
    """Return a CUDA tensor at a multiple of `size` bytes. Our complex ones may lie at half that."""
    if x._traced:  # whose address is not known, while new memory is aligned
        return x.copy()
    interface = x.__cuda_array_interface__
    odd = interface["data"][0] % size or any(stride % x.itemsize for stride in x.strides)
    return x.copy() if odd else x


def _sample(x: Tensor) -> Tensor:
    """Return a tensor like x that every library function takes: identity matrices, or zeros."""
    sample = new_tensor(x.shape, x.dtype, x.device, True, "jit")
    if x.ndim > 1:
        diagonal = list(range(min(x.shape[-2:])))
        sample[..., diagonal, diagonal] = 1
    return sample


def at_replay(function: Callable[..., list[Tensor]], tensors: Sequence[Tensor]) -> list[Tensor]:
    """Return in a trace the results of a function that needs values. Each replay calls it."""
    with Capture():
        samples = function(*map(_sample, tensors))
    outputs = [new_tensor(y.shape, y.dtype, y.device, False, "jit") for y in samples]
    call_at_replay(function, outputs, list(tensors))
    return outputs


def call_library(operation: str, function: str, *tensors: Tensor, **options: Any) -> list[Tensor]:
    """Return what a function of CuPy's, such as "linalg.svd", gives for CUDA tensors."""
    if current_trace() is not None:
        return at_replay(
            lambda *given: call_library(operation, function, *given, **options), tensors
        )
    from .._backends.cuda.devices import call

    device = tensors[0].device
    try:
        results = call(device, function, *(aligned(x, x.itemsize) for x in tensors), **options)
    except MemoryError as error:
        raise MemoryError(f"{operation}: {error}") from None
    except ValueError as error:
        raise type(error)(f"{operation}: {error}") from None
    results = results if isinstance(results, tuple) else [results]
    # Under vmap only memory that is known to be ours can be written to.
    copy = True if current_levels() else None
    return [convert(result, None, device, copy, operation) for result in results]
