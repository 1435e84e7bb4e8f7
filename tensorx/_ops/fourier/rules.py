"""Checks the arguments of a transform, and states it as one primitive with its rules."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias, get_args

from ..._core import (
    LINEAR,
    Level,
    Primitive,
    as_tensor,
    integer_argument,
    new_tensor,
    normalize_axes,
    normalize_axis,
    primitive,
    unbatched,
)
from ..dtypes import astype, complex_dtype, real_dtype
from ..moments import floating_result
from .cpu import transform_on_cpu
from .cufft import transform_by_cufft
from .transform import Norm, Transform, resized

if TYPE_CHECKING:
    from ..._core import Axis, DType, Operand, Tensor

Sizes: TypeAlias = Sequence[int] | None
AxisList: TypeAlias = "Sequence[Axis] | None"

_NORMS = get_args(Norm)
_OPPOSITE: dict[Norm, Norm] = {"backward": "forward", "ortho": "ortho", "forward": "backward"}
_FROM_REAL = ("rfft", "rfft2", "rfftn", "ihfft")
_TO_REAL = ("irfft", "irfft2", "irfftn", "hfft")


def _transform_vjp(g: Tensor, name: str, transform: Transform) -> Tensor:
    shape, dtype, lengths, axes, norm, inverse, halves = transform
    to_real = halves and inverse
    adjoint = Transform(g.shape, g.dtype, lengths, axes, _OPPOSITE[norm], not inverse, to_real)
    g = _fourier(g, name, adjoint)
    if to_real:  # these frequencies each stand for two
        g[(slice(None),) * axes[-1] + (slice(1, (lengths[-1] + 1) // 2),)] *= 2
    g = g.real if dtype.kind == "f" else g
    return g if g.shape == shape else resized(g, shape)


def _transform_batch(
    _: Primitive, level: Level, x: Tensor, name: str, transform: Transform
) -> Tensor:
    x, axes = unbatched(x, level), tuple(axis + 1 for axis in transform.axes)
    transform = transform._replace(shape=x.shape, axes=axes)
    return _fourier(x, name, transform) if x.size else _of_nothing(name, x, transform)


@primitive(vjp=[_transform_vjp], jvp=LINEAR, batch=_transform_batch)
def _fourier(x: Tensor, name: str, transform: Transform) -> Tensor:
    if x.device.type == "cpu":
        return transform_on_cpu(name, x, transform)
    return transform_by_cufft(name, x, transform)


def _result_shape(transform: Transform) -> list[int]:
    shape = list(transform.shape)
    for axis, length in zip(transform.axes, transform.lengths, strict=True):
        is_half = transform.halves and not transform.inverse and axis == transform.axes[-1]
        shape[axis] = length // 2 + 1 if is_half else length
    return shape


def _of_nothing(name: str, x: Tensor, transform: Transform) -> Tensor:
    """Return the transform of an empty tensor, which no kernel takes."""
    dtype = (real_dtype if transform.halves and transform.inverse else complex_dtype)(x.dtype)
    return new_tensor(_result_shape(transform), dtype, x.device, True, name).fill_(x.real.sum())


def _input_dtype(name: str, dtype: DType) -> DType:
    spectrum = complex_dtype(floating_result(dtype))
    return spectrum if dtype.kind == "c" or name in _TO_REAL else real_dtype(spectrum)


def _checked(
    name: str,
    shape: tuple[int, ...],
    dtype: DType,
    given: Sequence[int | None],
    axes: Sequence[int],
    norm: Norm,
) -> Transform:
    if not isinstance(norm, str) or norm not in _NORMS:
        raise ValueError(f"{name}: norm must be one of {', '.join(_NORMS)}, not {norm!r}")
    if name in _FROM_REAL and dtype.kind == "c":
        raise TypeError(f"{name}: not defined for {dtype}")
    lengths = []
    for length, axis in zip(given, axes, strict=True):
        if length is None:
            is_half = name in _TO_REAL and axis == axes[-1]
            length = 2 * (shape[axis] - 1) if is_half else shape[axis]
        lengths.append(integer_argument(length, "a length", name))
        if lengths[-1] < 1:
            raise ValueError(f"{name}: cannot transform {length} points on axis {axis} of {shape}")
    dtype, inverse = _input_dtype(name, dtype), name[0] == "i"
    if name.endswith("hfft"):  # the other direction, with the spectrum conjugated
        norm, inverse = _OPPOSITE[norm], not inverse
    halves = name in _FROM_REAL + _TO_REAL
    transform = Transform(shape, dtype, tuple(lengths), tuple(axes), norm, inverse, halves)
    result = tuple(_result_shape(transform))
    if math.prod(result) * complex_dtype(dtype).itemsize >= 2**63:
        raise ValueError(f"{name}: the shape {result} is too large to address")
    return transform


def _transform(
    name: str, x: Tensor, given: Sequence[int | None], axes: Sequence[int], norm: Norm
) -> Tensor:
    transform = _checked(name, x.shape, x.dtype, given, axes, norm)
    if not axes:
        return astype(x, complex_dtype(transform.dtype))
    result = floating_result(x.dtype)
    x = astype(x, transform.dtype, copy=False)
    if x.size == 0:
        y = _of_nothing(name, x, transform)
    else:
        y = _fourier(x.conj() if name == "hfft" else x, name, transform)
    if name in _TO_REAL:
        return astype(y, real_dtype(result), copy=False)
    return y.conj() if name == "ihfft" else y


def _lengths_and_axes(
    name: str, shape: tuple[int, ...], s: Sizes, axes: AxisList
) -> tuple[Sequence[int | None], list[int]]:
    if not all(each is None or isinstance(each, list | tuple | range) for each in (s, axes)):
        raise TypeError(f"{name}: s and axes must be sequences of integers")
    if axes is None:
        axes = range(-len(shape) if s is None else -len(s), 0)
    normalize_axes(axes, len(shape), name)
    numbers = [normalize_axis(axis, len(shape), name) for axis in axes]
    if not axes and name in _FROM_REAL + _TO_REAL:
        raise ValueError(f"{name}: no axis to transform in the shape {shape}")
    if s is None:
        return [None] * len(axes), numbers
    if len(s) != len(axes):
        raise ValueError(f"{name}: the lengths {s} and the axes {axes} differ in number")
    return [shape[axis] if n == -1 else n for n, axis in zip(s, numbers, strict=True)], numbers


@lru_cache(512)
def _plain_transform(
    name: str, shape: tuple[int, ...], dtype: DType, sizes: Any, axes: Any, norm: Norm
) -> Transform | None:
    """Return the transform if it needs nothing but the primitive, so that repeats skip checks."""
    given: Sequence[int | None]
    if type(axes) is int:
        given, numbers = [sizes], [normalize_axis(axes, len(shape), name)]
    else:
        given, numbers = _lengths_and_axes(name, shape, sizes, axes)
    transform = _checked(name, shape, dtype, given, numbers, norm)
    is_plain = transform.dtype == dtype and transform.axes and all(shape)
    return transform if is_plain and not name.endswith("hfft") else None


def _is_key(value: object) -> bool:
    """Whether nothing of another meaning, such as True for 1, can equal it in a cache."""
    return value is None or (type(value) is tuple and set(map(type, value)) == {int})


def along_axis(name: str, x: Operand, n: int | None, axis: Axis, norm: Norm) -> Tensor:
    x = as_tensor(x, name)
    if type(axis) is int and type(norm) is str and (n is None or type(n) is int):
        transform = _plain_transform(name, x.shape, x.dtype, n, axis, norm)
        if transform is not None:
            return _fourier(x, name, transform)
    return _transform(name, x, [n], [normalize_axis(axis, x.ndim, name)], norm)


def along_axes(name: str, x: Operand, s: Sizes, axes: AxisList, norm: Norm) -> Tensor:
    x = as_tensor(x, name)
    if type(norm) is str and _is_key(s) and _is_key(axes):
        transform = _plain_transform(name, x.shape, x.dtype, s, axes, norm)
        if transform is not None:
            return _fourier(x, name, transform)
    return _transform(name, x, *_lengths_and_axes(name, x.shape, s, axes), norm)
