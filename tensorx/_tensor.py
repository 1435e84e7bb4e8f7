"""The Tensor class: the native base, with the operations as methods."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Collection, Sequence
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self

import numpy as np

from . import _exchange
from ._backends.cpu import backend  # noqa: F401  (importing it registers the device)
from ._core import (
    Device,
    TensorBase,
    as_device,
    broadcast_view,
    copied,
    describe_interface,
    detached,
    dlpack_device,
    fill,
    given_names,
    heard,
    new_tensor,
    permute,
    scalar_like,
    set_names,
    set_tensor_class,
)
from ._habits.attributes import explain_attributes
from ._names import methods as naming
from ._ops import (
    arithmetic,
    bitwise,
    closeness,
    comparison,
    complexes,
    concat,
    creation,
    dtypes,
    exponential,
    gathering,
    inspection,
    logsumexp,
    moments,
    nan_reductions,
    norms,
    products,
    rearranging,
    reductions,
    rounding,
    scattering,
    searching,
    shapes,
    sorting,
    triangles,
    trigonometric,
)
from ._printing import format_repr, format_str
from ._sparse.layout import to_sparse
from ._spec import Layout, TensorSpec, spec_of, strided
from ._transforms import backward, hooks
from .nn import _softmax as softmax
from .random import _default as draws
from .random import _like as like

if TYPE_CHECKING:
    from ._ops.annotations import Axes, Axis, DeviceLike, DTypeLike, Operand, Shape

_P = ParamSpec("_P")


def _in_place(
    function: Callable[Concatenate[Tensor, _P], Tensor],
) -> Callable[Concatenate[Tensor, _P], Tensor]:
    writes: Callable[..., Tensor] = function

    def method(self: Tensor, /, *arguments: _P.args, **options: _P.kwargs) -> Tensor:
        return writes(self, *arguments, **options, out=self)

    method.__name__ = method.__qualname__ = f"{function.__name__}_"
    method.__doc__ = f"Apply `{function.__name__}` in place, and return this tensor."
    vars(method)["applies"] = function
    return method


@functools.cache
def _protocols() -> ModuleType:
    """NumPy's protocols are built on the whole public namespace, so they load on first use."""
    return import_module("tensorx._interop")


def _part(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    return set_names(function(x), given_names(x), function.__name__)


def _gathered(sizes: tuple[Any, ...]) -> Any:
    """Accept both f((2, 3)) and f(2, 3)."""
    if len(sizes) == 1 and (isinstance(sizes[0], Sequence) or getattr(sizes[0], "ndim", 0) == 1):
        return sizes[0]
    return sizes


class Tensor(TensorBase):
    """An n-dimensional array of numbers. Make one with `tensorx.tensor` or `tensorx.asarray`.

    A method does what the function of its name does. A trailing underscore means in place.
    """

    __slots__ = ()
    __module__ = "tensorx"
    __array_priority__ = 1000  # Dask and others join mixed arrays as the type that ranks highest

    def __init__(self, *_arguments: object, **_options: object) -> None:
        raise TypeError("make a tensor with tensorx.tensor(data) or tensorx.asarray(data)")

    __repr__ = format_repr
    __str__ = format_str

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec and self.ndim == 0 else super().__format__(spec)

    def __contains__(self, value: Operand) -> bool:
        return bool(reductions.any(comparison.equal(self, value)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        widens = self.dtype.name == "bfloat16" and dtype is not None and copy is not False
        source = self.astype("float32") if widens else self
        return np.asarray(source.numpy(), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        return _protocols().call_ufunc(ufunc, method, inputs, options)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        arguments: tuple[Any, ...],
        options: dict[str, Any],
        /,
    ) -> Any:
        return _protocols().call_function(self, function, types, arguments, options)

    def _operate_with_scipy(self, name: str, a: Any, b: Any, out: Tensor | None) -> Any:
        return _protocols().operate_with_scipy(name, a, b, out)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in inspection.API_VERSIONS:
            known = ", ".join(inspection.API_VERSIONS)
            raise ValueError(f"__array_namespace__: expected one of {known}, not {api_version!r}")
        return sys.modules["tensorx"]

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return describe_interface(self)

    __copy__ = __deepcopy__ = _exchange.duplicate
    __reduce_ex__ = _exchange.reduce_tensor
    __dlpack__ = _exchange.to_dlpack

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack_device(self)

    @property
    def real(self) -> Tensor:
        """The real part, as a view."""
        return heard(_part, rounding.real, self)

    @property
    def imag(self) -> Tensor:
        """The imaginary part, as a view."""
        return heard(_part, rounding.imag, self)

    @property
    def layout(self) -> Layout:
        """`tensorx.strided`."""
        self.ndim  # noqa: B018  (a closed tensor raises)
        return strided

    @property
    def spec(self) -> TensorSpec:
        """All that a `TensorSpec` can say of this tensor."""
        return spec_of(self)

    def to_numpy(self) -> np.ndarray[Any, Any]:
        """Return `numpy()`, under the name that matplotlib and xarray look for."""
        return self.numpy()

    def to_dense(self) -> Tensor:
        """Return this tensor, so that code can take either layout."""
        return self.to()

    to_sparse = to_sparse
    with_names, align_to = naming.with_names, naming.align_to
    backward = backward.backward
    register_hook, retain_grad = hooks.register_hook, hooks.retain_grad

    def detach(self) -> Tensor:
        """Return a view of the same memory that has no history and requires no gradient."""
        return detached(self)

    def copy(self) -> Tensor:
        """Return a contiguous copy."""
        return scalar_like(copied(self, self.dtype, False, "copy"), self)

    def contiguous(self) -> Tensor:
        """Return this tensor if it is contiguous, or else a copy that is."""
        return self if self.is_contiguous() else self.copy()

    def to(
        self,
        *targets: DTypeLike | DeviceLike | Tensor,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        copy: bool = False,
    ) -> Tensor:
        """Return the tensor with that dtype and device; itself if it has them, unless `copy`.

        Another tensor stands for its dtype and device.
        """
        for target in targets:
            names_device = isinstance(target, str) and target.startswith(("cpu", "cuda"))
            if isinstance(target, Device) or names_device:
                device = as_device(target, "to")
            elif isinstance(target, TensorBase):  # as in PyTorch
                dtype, device = target.dtype, target.device
            else:
                dtype = target
        return dtypes.astype(self, self.dtype if dtype is None else dtype, copy=copy, device=device)

    def to_device(self, device: DeviceLike, /, *, stream: None = None) -> Tensor:
        """Return `to(device)`. The copy follows the work queued on the current stream."""
        if stream is not None:
            raise ValueError("to_device: stream must be None; make it the current stream instead")
        return self.to(device=as_device(device, "to_device"))

    def new_zeros(self, *shape: Shape, dtype: DTypeLike | None = None) -> Tensor:
        """Return zeros of that shape, with this tensor's dtype and device."""
        dtype = self.dtype if dtype is None else dtype
        return new_tensor(_gathered(shape), dtype, self.device, True, "new_zeros")

    def new_ones(self, *shape: Shape, dtype: DTypeLike | None = None) -> Tensor:
        """Return ones of that shape, with this tensor's dtype and device."""
        dtype = self.dtype if dtype is None else dtype
        return creation.ones(_gathered(shape), dtype=dtype, device=self.device)

    def fill_(self, value: Operand) -> Tensor:
        """Set every element to `value`, and return this tensor."""
        return fill(self, value, "fill_")

    def zero_(self) -> Tensor:
        """Set every element to 0, and return this tensor, as in `w.grad.zero_()`."""
        return fill(self, 0, "zero_")

    def copy_(self, source: Operand) -> Tensor:
        """Set the elements to those of `source`, and return this tensor.

        `source` is broadcast, cast, and brought from another device if need be. For example,
        `w.copy_(saved)` loads a parameter, under `no_grad`.
        """
        if isinstance(source, TensorBase) and source.device is not self.device:
            source = dtypes.astype(source, source.dtype, copy=False, device=self.device)
        return fill(self, source, "copy_")

    def repeat(self, repeats: Operand, /, *, axis: Axis | None = None) -> Tensor:
        """Return `tensorx.repeat`, which repeats each element, as in `x.repeat(2, axis=0)`.

        The axis goes by keyword, since PyTorch reads `x.repeat(4, 1)` as `x.tile((4, 1))`.
        """
        if type(repeats) is tuple and axis is None:
            raise TypeError("repeat: a tuple of counts needs axis=")
        return gathering.repeat(self, repeats, axis)

    def permute(self, *axes: Axis | Sequence[Axis]) -> Tensor:
        """Return a view whose axis i is axis `axes[i]` of this tensor."""
        return permute(self, _gathered(axes), "permute")

    def ravel(self) -> Tensor:
        """Return `flatten()`, under NumPy's name."""
        return self.flatten()

    def unsqueeze(self, axis: Axis) -> Tensor:
        """Return a view with a new axis of size 1 at that place."""
        return shapes.expand_dims(self, axis)

    def expand(self, *shape: Shape) -> Tensor:
        """Return a read-only view that repeats to fill `shape`, in which -1 keeps a size."""
        sizes = list(_gathered(shape))
        for back in range(1, min(len(sizes), self.ndim) + 1):
            if sizes[-back] == -1:
                sizes[-back] = self.shape[-back]
        return broadcast_view(self, sizes, "expand")

    def mean_(self, axis: Axes = None, *, keepdims: bool = True) -> Self:
        """Become `mean`. The axis is kept if `keepdims`. Older views keep the old data."""
        return self._become(self.mean(axis, keepdims=keepdims), "mean_")

    def var_(self, axis: Axes = None, *, correction: float = 0, keepdims: bool = True) -> Self:
        """Become `var`. The axis is kept if `keepdims`. Older views keep the old data."""
        return self._become(self.var(axis, correction=correction, keepdims=keepdims), "var_")

    def std_(self, axis: Axes = None, *, correction: float = 0, keepdims: bool = True) -> Self:
        """Become `std`. The axis is kept if `keepdims`. Older views keep the old data."""
        return self._become(self.std(axis, correction=correction, keepdims=keepdims), "std_")

    def norm_(self, p: float = 2, axis: Axes = None, keepdims: bool = True) -> Self:
        """Become `norm`. The axis is kept if `keepdims`. Older views keep the old data."""
        return self._become(self.norm(p, axis, keepdims=keepdims), "norm_")

    def renorm_(self, p: float, axis: Axis, maxnorm: float) -> Self:
        """Become `renorm`. Older views keep the old data."""
        return self._become(self.renorm(p, axis, maxnorm), "renorm_")

    add, add_ = arithmetic.add, _in_place(arithmetic.add)
    subtract = arithmetic.subtract
    sub, sub_ = arithmetic.subtract, _in_place(arithmetic.subtract)
    multiply = arithmetic.multiply
    mul, mul_ = arithmetic.multiply, _in_place(arithmetic.multiply)
    divide = arithmetic.divide
    div, div_ = arithmetic.divide, _in_place(arithmetic.divide)
    floor_divide, floor_divide_ = arithmetic.floor_divide, _in_place(arithmetic.floor_divide)
    remainder, remainder_ = arithmetic.remainder, _in_place(arithmetic.remainder)
    pow, pow_ = arithmetic.pow, _in_place(arithmetic.pow)
    logical_and, logical_and_ = bitwise.logical_and, _in_place(bitwise.logical_and)
    logical_or, logical_or_ = bitwise.logical_or, _in_place(bitwise.logical_or)
    logical_xor, logical_xor_ = bitwise.logical_xor, _in_place(bitwise.logical_xor)
    clip, clip_ = comparison.clip, _in_place(comparison.clip)
    atan2, atan2_ = trigonometric.atan2, _in_place(trigonometric.atan2)
    abs, abs_ = rounding.abs, _in_place(rounding.abs)
    ceil, ceil_ = rounding.ceil, _in_place(rounding.ceil)
    floor, floor_ = rounding.floor, _in_place(rounding.floor)
    round, round_ = rounding.round, _in_place(rounding.round)
    trunc, trunc_ = rounding.trunc, _in_place(rounding.trunc)
    sign, sign_ = rounding.sign, _in_place(rounding.sign)
    conj, conj_ = rounding.conj, _in_place(rounding.conj)
    negative = rounding.negative
    neg, neg_ = rounding.negative, _in_place(rounding.negative)
    square, square_ = arithmetic.square, _in_place(arithmetic.square)
    reciprocal, reciprocal_ = arithmetic.reciprocal, _in_place(arithmetic.reciprocal)
    exp, exp_ = exponential.exp, _in_place(exponential.exp)
    exp2, exp2_ = exponential.exp2, _in_place(exponential.exp2)
    expm1, expm1_ = exponential.expm1, _in_place(exponential.expm1)
    log, log_ = exponential.log, _in_place(exponential.log)
    log1p, log1p_ = exponential.log1p, _in_place(exponential.log1p)
    log2, log2_ = exponential.log2, _in_place(exponential.log2)
    log10, log10_ = exponential.log10, _in_place(exponential.log10)
    sqrt, sqrt_ = exponential.sqrt, _in_place(exponential.sqrt)
    rsqrt, rsqrt_ = exponential.rsqrt, _in_place(exponential.rsqrt)
    cbrt, cbrt_ = exponential.cbrt, _in_place(exponential.cbrt)
    sigmoid, sigmoid_ = exponential.sigmoid, _in_place(exponential.sigmoid)
    erf, erf_ = exponential.erf, _in_place(exponential.erf)
    sin, sin_ = trigonometric.sin, _in_place(trigonometric.sin)
    cos, cos_ = trigonometric.cos, _in_place(trigonometric.cos)
    tan, tan_ = trigonometric.tan, _in_place(trigonometric.tan)
    asin, asin_ = trigonometric.asin, _in_place(trigonometric.asin)
    acos, acos_ = trigonometric.acos, _in_place(trigonometric.acos)
    atan, atan_ = trigonometric.atan, _in_place(trigonometric.atan)
    sinh, sinh_ = trigonometric.sinh, _in_place(trigonometric.sinh)
    cosh, cosh_ = trigonometric.cosh, _in_place(trigonometric.cosh)
    tanh, tanh_ = trigonometric.tanh, _in_place(trigonometric.tanh)
    asinh, asinh_ = trigonometric.asinh, _in_place(trigonometric.asinh)
    acosh, acosh_ = trigonometric.acosh, _in_place(trigonometric.acosh)
    atanh, atanh_ = trigonometric.atanh, _in_place(trigonometric.atanh)
    logical_not, logical_not_ = bitwise.logical_not, _in_place(bitwise.logical_not)
    relu, relu_ = comparison.relu, _in_place(comparison.relu)
    sat01, sat01_ = comparison.sat01, _in_place(comparison.sat01)
    fma, fma_ = arithmetic.fma, _in_place(arithmetic.fma)
    tril, tril_ = triangles.tril, _in_place(triangles.tril)
    triu, triu_ = triangles.triu, _in_place(triangles.triu)
    masked_fill, masked_fill_ = scattering.masked_fill, _in_place(scattering.masked_fill)
    scatter, scatter_ = scattering.scatter, scattering.scatter_
    scatter_reduce, scatter_reduce_ = scattering.scatter_reduce, scattering.scatter_reduce_
    put, put_ = scattering.put, scattering.put_
    index_put, index_put_ = scattering.index_put, scattering.index_put_

    eq = comparison.equal
    ne = comparison.not_equal
    lt = comparison.less
    le = comparison.less_equal
    gt = comparison.greater
    ge = comparison.greater_equal
    maximum = comparison.maximum
    minimum = comparison.minimum
    isnan = comparison.isnan
    isinf = comparison.isinf
    isfinite = comparison.isfinite
    sum = reductions.sum
    prod = reductions.prod
    max = reductions.max
    min = reductions.min
    argmax = reductions.argmax
    argmin = reductions.argmin
    any = reductions.any
    all = reductions.all
    count_nonzero = reductions.count_nonzero
    cumulative_sum = reductions.cumulative_sum
    cumulative_prod = reductions.cumulative_prod
    cumsum = reductions.cumsum
    cumprod = reductions.cumprod
    mean = moments.mean
    var = moments.var
    std = moments.std
    meanall = moments.meanall
    varall = moments.varall
    stdall = moments.stdall
    norm = norms.norm
    normall = norms.normall
    dist = norms.dist
    renorm = norms.renorm
    matmul = products.matmul
    astype = dtypes.astype
    flatten = shapes.flatten
    transpose = shapes.transpose
    swapaxes = shapes.swapaxes
    squeeze = shapes.squeeze
    flip = shapes.flip
    broadcast_to = shapes.broadcast_to
    split = concat.split
    chunk = concat.chunk
    unstack = concat.unstack
    roll = rearranging.roll
    tile = rearranging.tile
    diff = rearranging.diff
    diagonal = triangles.diagonal
    view_as_complex = complexes.view_as_complex
    view_as_real = complexes.view_as_real
    outer = products.outer
    isclose = closeness.isclose
    allclose = closeness.allclose
    logsumexp = logsumexp.logsumexp
    nansum = nan_reductions.nansum
    nanmean = nan_reductions.nanmean
    sort = sorting.sort
    argsort = sorting.argsort
    topk = sorting.topk
    nonzero = searching.nonzero
    isin = searching.isin
    take = gathering.take
    take_along_axis = gathering.take_along_axis
    gather = gathering.gather
    log_softmax = softmax.log_softmax
    softmax = softmax.softmax
    dropout, dropout_ = draws.dropout, draws.dropout_
    bernoulli_ = draws.bernoulli_
    normal_, uniform_ = like.normal_, like.uniform_
    topp = draws.topp


explain_attributes(Tensor)  # first, since a change of bases resets the class's operators
set_tensor_class(Tensor)
