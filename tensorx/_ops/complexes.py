"""Complex tensors from real ones, and back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._core import Elementwise, as_tensor, common_shape, new_tensor, pairs_view, retyped_view
from .._runtime.names import axis_rules
from .._runtime.op import op
from .arithmetic import MULTIPLY_VJP
from .derivatives import identity_vjp
from .dtypes import astype, complex_dtype, promoted_pair, real_dtype
from .moments import floating_result
from .rounding import imag, real
from .trigonometric import cos, sin

if TYPE_CHECKING:
    from .._core import Operand, Tensor

_SCALE = Elementwise("polar", functor="multiply", vjp=MULTIPLY_VJP)
_WRITE = Elementwise("polar", functor="copy", vjp=[identity_vjp])


@op(axis_rules.reshaping, method=True)
def view_as_real(x: Operand, /) -> Tensor:
    """Return a view with the real and the imaginary part along a new last axis."""
    return pairs_view(as_tensor(x, "view_as_real"), "view_as_real")


@op(axis_rules.reshaping, method=True)
def view_as_complex(x: Operand, /) -> Tensor:
    """Return a view in which a contiguous last axis of size 2 becomes one complex number."""
    x = as_tensor(x, "view_as_complex")
    if x.dtype.name not in ("float32", "float64"):
        raise TypeError(f"view_as_complex: expected float32 or float64, not {x.dtype}")
    if x.shape[-1:] != (2,):
        raise ValueError(f"view_as_complex: the last size of {x.shape} is not 2")
    return retyped_view(x, complex_dtype(x.dtype), "view_as_complex")[..., 0]


@op(axis_rules.elementwise)
def polar(abs: Operand, angle: Operand, *, out: Tensor | None = None) -> Tensor:
    """Return the complex numbers abs * (cos(angle) + i sin(angle))."""
    abs, angle, dtype = promoted_pair(abs, angle, "polar")
    if dtype.kind == "c":
        raise TypeError(f"polar: not defined for {dtype}")
    dtype = complex_dtype(floating_result(dtype))
    shape = common_shape([abs.shape, angle.shape], "polar")
    result = new_tensor(shape, dtype, abs.device, False, "polar")
    angle = astype(angle, real_dtype(dtype), copy=False)
    _SCALE.binary(abs, cos(angle), real(result))
    _SCALE.binary(abs, sin(angle), imag(result))
    return result if out is None else _WRITE.unary(result, out)
