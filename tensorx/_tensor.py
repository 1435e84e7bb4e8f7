"""Methods that exist only on Tensor. Those that are also functions are declared by `op`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._core import (
    Device,
    Tensor,
    as_device,
    broadcast_view,
    copied,
    describe_interface,
    detached,
    dlpack_device,
    fill,
    given_names,
    new_tensor,
    plain,
    scalar_like,
    set_names,
)
from ._io import exchange as _exchange
from ._ops import (
    comparison,
    creation,
    dtypes,
    gathering,
    inspection,
    reductions,
    rounding,
    shapes,
)
from ._runtime.names import axis_rules
from ._runtime.names.call import Call
from ._runtime.op import attribute, method, plain_method
from ._runtime.printing import format_repr, format_str
from ._runtime.spec import Layout, TensorSpec, spec_of, strided

if TYPE_CHECKING:
    from ._core import Axes, Axis, DeviceLike, DTypeLike, Operand, Shape
    from ._ops.sparse.tensor import SparseTensor


def _part(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    return set_names(function(x), given_names(x), function.__name__)


def _unpack_varargs(sizes: tuple[Any, ...]) -> Any:
    """Accept both f((2, 3)) and f(2, 3)."""
    if len(sizes) == 1 and (isinstance(sizes[0], Sequence) or getattr(sizes[0], "ndim", 0) == 1):
        return sizes[0]
    return sizes


@plain_method
def __init__(self: Tensor, *_arguments: object, **_options: object) -> None:
    raise TypeError("make a tensor with tensorx.tensor(data) or tensorx.asarray(data)")


@plain_method
def __format__(self: Tensor, spec: str) -> str:
    if self._batched:
        return str(self)
    return format(self.item(), spec) if spec and self.ndim == 0 else object.__format__(self, spec)


@plain_method
def __contains__(self: Tensor, value: Operand) -> bool:
    return bool(reductions.any(comparison.equal(self, value)))


@plain_method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
    widens = self.dtype.name == "bfloat16" and dtype is not None and copy is not False
    source = self.astype("float32") if widens else self
    return np.asarray(source.numpy(), dtype, copy=copy)


@plain_method
def __array_namespace__(self: Tensor, /, *, api_version: str | None = None) -> ModuleType:
    if api_version is not None and api_version not in inspection.API_VERSIONS:
        known = ", ".join(inspection.API_VERSIONS)
        raise ValueError(f"__array_namespace__: expected one of {known}, not {api_version!r}")
    return sys.modules["tensorx"]


@attribute
def __cuda_array_interface__(self: Tensor) -> dict[str, Any]:
    return describe_interface(self)


@plain_method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    return dlpack_device(self)


@attribute
def real(self: Tensor) -> Tensor:
    """The real part, as a view."""
    return _part(rounding.real, self)


@attribute
def imag(self: Tensor) -> Tensor:
    """The imaginary part, as a view."""
    return _part(rounding.imag, self)


@attribute
def layout(self: Tensor) -> Layout:
    """`tensorx.strided`."""
    self.ndim  # noqa: B018  (a closed tensor raises)
    return strided


@attribute
def spec(self: Tensor) -> TensorSpec:
    """This tensor's properties, as a `TensorSpec`."""
    return spec_of(self)


@plain_method
def to_numpy(self: Tensor) -> np.ndarray[Any, Any]:
    """Return `numpy()`, under the name that matplotlib and xarray look for."""
    return self.numpy()


# pandas knows arrays only by their class, or by this mark, for which it calls `to_numpy`. Without
# it, `iloc` would read a mask as the positions 0 and 1.
setattr(Tensor, "_typ", "npy_extension")  # noqa: B010


@plain_method
def to_sparse(self: Tensor, /) -> SparseTensor:
    """Return a sparse tensor that stores the non-zero elements. Only those get a gradient."""
    from ._ops.sparse import layout  # here, to keep `import tensorx` quick

    return layout.to_sparse(plain(self))


@plain_method
def to_dense(self: Tensor) -> Tensor:
    """Return this tensor, so that code can take either layout."""
    return self.to()


@method(Call.as_given)
def detach(self: Tensor) -> Tensor:
    """Return a view of the same memory that has no history and requires no gradient."""
    return detached(self)


@method(axis_rules.elementwise, result="tensor")
def copy(self: Tensor) -> Tensor:
    """Return a contiguous copy."""
    return scalar_like(copied(self, self.dtype, False, "copy"), self)


@method(axis_rules.elementwise)
def contiguous(self: Tensor) -> Tensor:
    """Return this tensor if it is contiguous, or else a copy that is."""
    return self if self.is_contiguous() else self.copy()


@method(axis_rules.elementwise, result="tensor")
def to(
    self: Tensor,
    *targets: DTypeLike | DeviceLike | Tensor,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    copy: bool = False,
) -> Tensor:
    """Return the tensor with that dtype and device; itself if it has them, unless `copy`.

    Pass another tensor to use its dtype and device.
    """
    for target in targets:
        names_device = isinstance(target, str) and target.startswith(("cpu", "cuda"))
        if isinstance(target, Device) or names_device:
            device = as_device(target, "to")
        elif isinstance(target, Tensor):  # as in PyTorch
            dtype, device = target.dtype, target.device
        else:
            dtype = target
    return dtypes.astype(self, self.dtype if dtype is None else dtype, copy=copy, device=device)


@method(axis_rules.elementwise, result="tensor")
def to_device(self: Tensor, device: DeviceLike, /, *, stream: None = None) -> Tensor:
    """Return `to(device)`. The copy follows the work queued on the current stream."""
    if stream is not None:
        raise ValueError("to_device: stream must be None; make it the current stream instead")
    return self.to(device=as_device(device, "to_device"))


@method(Call.as_given, result="tensor")
def new_zeros(self: Tensor, *shape: Shape, dtype: DTypeLike | None = None) -> Tensor:
    """Return zeros of that shape, with this tensor's dtype and device."""
    dtype = self.dtype if dtype is None else dtype
    return new_tensor(_unpack_varargs(shape), dtype, self.device, True, "new_zeros")


@method(Call.as_given, result="tensor")
def new_ones(self: Tensor, *shape: Shape, dtype: DTypeLike | None = None) -> Tensor:
    """Return ones of that shape, with this tensor's dtype and device."""
    dtype = self.dtype if dtype is None else dtype
    return creation.ones(_unpack_varargs(shape), dtype=dtype, device=self.device)


@method(axis_rules.elementwise)
def fill_(self: Tensor, value: Operand) -> Tensor:
    """Set every element to `value`, and return this tensor."""
    return fill(self, value, "fill_")


@method(axis_rules.like(0))
def zero_(self: Tensor) -> Tensor:
    """Set every element to 0, and return this tensor, as in `w.grad.zero_()`."""
    return fill(self, 0, "zero_")


@method(axis_rules.elementwise)
def copy_(self: Tensor, source: Operand) -> Tensor:
    """Set the elements to those of `source`, and return this tensor.

    `source` is broadcast, cast, and brought from another device if need be. For example,
    `w.copy_(saved)` loads a parameter, under `no_grad`.
    """
    if isinstance(source, Tensor) and source.device is not self.device:
        source = dtypes.astype(source, source.dtype, copy=False, device=self.device)
    return fill(self, source, "copy_")


@method(axis_rules.like(0))
def repeat(self: Tensor, repeats: Operand, /, *, axis: Axis | None = None) -> Tensor:
    """Return `tensorx.repeat`, which repeats each element, as in `x.repeat(2, axis=0)`.

    `axis` is keyword-only, since PyTorch reads `x.repeat(4, 1)` as `x.tile((4, 1))`.
    """
    if type(repeats) is tuple and axis is None:
        raise TypeError("repeat: a tuple of counts needs axis=")
    return gathering.repeat(self, repeats, axis)


@method(axis_rules.permuting)
def permute(self: Tensor, *axes: Axis | Sequence[Axis]) -> Tensor:
    """Return a view whose axis i is axis `axes[i]` of this tensor."""
    return _core.permute(self, _unpack_varargs(axes), "permute")


@method()
def ravel(self: Tensor) -> Tensor:
    """Return `flatten()`, under NumPy's name."""
    return shapes.flatten(self)


@method(axis_rules.expanding)
def unsqueeze(self: Tensor, axis: Axis) -> Tensor:
    """Return a view with a new axis of size 1 at that place."""
    return shapes.expand_dims(self, axis)


@method(axis_rules.like(0))
def expand(self: Tensor, *shape: Shape) -> Tensor:
    """Return a read-only view broadcast to `shape`, in which -1 keeps a size."""
    sizes = list(_unpack_varargs(shape))
    for back in range(1, min(len(sizes), self.ndim) + 1):
        if sizes[-back] == -1:
            sizes[-back] = self.shape[-back]
    return broadcast_view(self, sizes, "expand")


@method()
def mean_(self: Tensor, axis: Axes = None, *, keepdims: bool = True) -> Tensor:
    """Replace this tensor with its mean along `axis`.

    The axis is kept if `keepdims`. Existing views keep the old data.
    """
    return self._become(plain(self).mean(axis, keepdims=keepdims), "mean_")


@method()
def var_(
    self: Tensor, axis: Axes = None, *, correction: float = 0, keepdims: bool = True
) -> Tensor:
    """Replace this tensor with its variance along `axis`.

    The axis is kept if `keepdims`. Existing views keep the old data.
    """
    return self._become(plain(self).var(axis, correction=correction, keepdims=keepdims), "var_")


@method()
def std_(
    self: Tensor, axis: Axes = None, *, correction: float = 0, keepdims: bool = True
) -> Tensor:
    """Replace this tensor with its standard deviation along `axis`.

    The axis is kept if `keepdims`. Existing views keep the old data.
    """
    return self._become(plain(self).std(axis, correction=correction, keepdims=keepdims), "std_")


@method()
def norm_(self: Tensor, p: float = 2, axis: Axes = None, keepdims: bool = True) -> Tensor:
    """Replace this tensor with its p-norm along `axis`.

    The axis is kept if `keepdims`. Existing views keep the old data.
    """
    return self._become(plain(self).norm(p, axis, keepdims=keepdims), "norm_")


@method()
def renorm_(self: Tensor, p: float, axis: Axis, maxnorm: float) -> Tensor:
    """Replace this tensor with the result of `renorm`. Existing views keep the old data."""
    return self._become(plain(self).renorm(p, axis, maxnorm), "renorm_")


plain_method(format_repr, "__repr__")
plain_method(format_str, "__str__")
plain_method(_exchange.duplicate, "__copy__")
plain_method(_exchange.duplicate, "__deepcopy__")
plain_method(_exchange.reduce_tensor, "__reduce_ex__")
plain_method(_exchange.to_dlpack, "__dlpack__")
