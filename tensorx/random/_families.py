"""The distributions whose parameters may be tensors, on a cursor."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from .._core import (
    DType,
    Tensor,
    as_device,
    as_dtype,
    as_tensor,
    common_shape,
    fill,
    new_tensor,
    normalize_shape,
    refuse_if,
    tracks,
)
from .._ops.comparison import maximum, where
from .._ops.dtypes import astype, common_dtype, integer_range, is_python_scalar
from .._runtime.dtypes import float64, int64
from . import _samplers as samplers
from ._draws import floating_dtype
from ._samplers import Blocks
from ._window import MIN_PIECE, in_pieces

if TYPE_CHECKING:
    from .._core import DeviceLike, DTypeLike, Operand
    from ._generator import Cursor


class Domain(NamedTuple):
    """What a parameter must be. The test takes a number or a tensor."""

    text: str
    test: Callable[[Any], Any]
    dtype: DType = float64


_FINITE = Domain("finite", lambda x: (x > -math.inf) & (x < math.inf))
_POSITIVE = Domain("positive and finite", lambda x: (x > 0) & (x < math.inf))
_NOT_NEGATIVE = Domain("finite, and 0 or more", lambda x: (x >= 0) & (x < math.inf))
_LOWER = Domain("a number below infinity", lambda x: x < math.inf)
_UPPER = Domain("a number above -infinity", lambda x: x > -math.inf)
_PROBABILITY = Domain("from 0 to 1", lambda x: (x >= 0) & (x <= 1))
_MEAN_COUNT = Domain("from 0 to 9.2e18", lambda x: (x >= 0) & (x <= 9.2e18))  # counts fit int64
_TRIALS = Domain(
    "a whole number from 0 to 2**63 - 1", lambda x: (x >= 0) & (x < 1 << 63) & (x % 1 == 0), int64
)


class Request:
    """The checked parameters of a draw, as tensors on its device, and the shape of its result."""

    def __init__(
        self, name: str, shape: object, device: DeviceLike | None, **given: tuple[Any, Domain]
    ) -> None:
        self.name, self.domains = name, [domain for _, domain in given.values()]
        tensors = [x for x, _ in given.values() if isinstance(x, Tensor)]
        if device is None and tensors:
            device = tensors[0].device
        self.parameters = [self._read(what, *pair, device) for what, pair in given.items()]
        pairs = zip(self.parameters, given.values(), strict=True)
        self.floats = [x for x, (own, _) in pairs if hasattr(own, "dtype") and x.dtype.kind == "f"]
        self.shape = least = common_shape([x.shape for x in self.parameters], name)
        if shape is not None:
            self.shape = normalize_shape(shape, name)
            if common_shape([least, self.shape], name) != self.shape:
                raise ValueError(f"{name}: parameters of the shape {least} do not fit {self.shape}")

    def _read(self, what: str, value: Any, domain: Domain, device: DeviceLike | None) -> Tensor:
        name = self.name
        if is_python_scalar(value) and not isinstance(value, complex):
            if not domain.test(value):
                raise ValueError(f"{name}: {what} must be {domain.text}, not {value}")
            number = int(value) if domain.dtype is int64 else value
            return fill(new_tensor((), domain.dtype, device, False, name), number, name)
        x = as_tensor(
            value, name, None if device is None else as_device(device, name), precise=True
        )
        if x.dtype.kind == "c":
            raise TypeError(f"{name}: {what} must be real, not {x.dtype}")
        refuse_if(~domain.test(x.detach()), f"{name}: every {what} must be {domain.text}")
        return x

    def float_dtype(self, dtype: DTypeLike | None) -> DType:
        if dtype is None and self.floats:
            return common_dtype(self.floats, self.name)
        return floating_dtype(dtype, "f", self.name)

    def run(
        self, cursor: Cursor, dtype: DType, draw: Callable[..., Tensor], divisible: bool = True
    ) -> Tensor:
        """Return `draw(blocks, *parameters)` in the dtype. `blocks()` takes the next ones."""
        name, device = self.name, self.parameters[0].device

        def computed(cursor: Cursor, shape: tuple[int, ...], *parameters: Tensor) -> Tensor:
            wide = [
                astype(x, d.dtype, copy=False)
                for x, d in zip(parameters, self.domains, strict=True)
            ]
            return draw(lambda: Blocks(name, shape, *cursor.block_each(shape, device)), *wide)

        def draw_piece(cursor: Cursor, out: Tensor, *parameters: Tensor) -> None:
            fill(out, computed(cursor, out.shape, *parameters), name)

        if not divisible or math.prod(self.shape) <= MIN_PIECE["cpu"] or tracks(*self.parameters):
            return astype(computed(cursor, self.shape, *self.parameters), dtype, copy=False)
        out = new_tensor(self.shape, dtype, device, False, name)
        return in_pieces(cursor, name, draw_piece, out, *self.parameters)

    def counts(self, cursor: Cursor, dtype: DTypeLike | None) -> Tensor:
        name, dtype = self.name, int64 if dtype is None else as_dtype(dtype, self.name)
        if dtype.kind not in "iuf":
            raise TypeError(f"{name}: not defined for {dtype}")

        def refuse() -> None:
            raise OverflowError(f"{name}: a count does not fit {dtype}")

        def draw(blocks: Callable[[], Blocks], *parameters: Tensor) -> Tensor:
            found = samplers.sample(name, int64, blocks(), *parameters)
            if dtype.kind != "f" and dtype.itemsize < 8:
                refuse_if(found > integer_range(dtype)[1], refuse)
            return found

        self.parameters = [x.detach() for x in self.parameters]
        return self.run(cursor, dtype, draw)

    def keep_logarithms_finite(self, largest: Callable[..., Tensor]) -> None:
        """Scale up shapes so tiny that each log(gamma) could be -inf. Only their ratios count."""
        if any(x.dtype is float64 for x in self.parameters):
            wide = [astype(x, float64, copy=False) for x in self.parameters]
            tiny = largest(*wide) < 1e-200
            self.parameters = [where(tiny, x * 1e100, x) for x in wide]


def gamma(
    cursor: Cursor,
    shape: object,
    dtype: DTypeLike | None,
    device: DeviceLike | None,
    a: Operand,
    scale: Operand,
) -> Tensor:
    request = Request("gamma", shape, device, a=(a, _NOT_NEGATIVE), scale=(scale, _NOT_NEGATIVE))
    return request.run(
        cursor,
        request.float_dtype(dtype),
        lambda blocks, a, scale: samplers.gamma(a, blocks()) * scale,
    )


def beta(
    cursor: Cursor,
    shape: object,
    dtype: DTypeLike | None,
    device: DeviceLike | None,
    a: Operand,
    b: Operand,
) -> Tensor:
    """x / (x + y) for gamma variables, by their logarithms, since both may underflow."""

    def draw(blocks: Callable[[], Blocks], a: Tensor, b: Tensor) -> Tensor:
        log_odds: Tensor = samplers.log_gamma(a, blocks()) - samplers.log_gamma(b, blocks())
        return log_odds.sigmoid()

    request = Request("beta", shape, device, a=(a, _POSITIVE), b=(b, _POSITIVE))
    request.keep_logarithms_finite(maximum)
    return request.run(cursor, request.float_dtype(dtype), draw)


def _shares(blocks: Callable[[], Blocks], alpha: Tensor) -> Tensor:
    """The softmax of logarithms of gamma variables, in steps that are quicker for short rows."""
    logs: Tensor = samplers.log_gamma(alpha, blocks())
    if not logs.size:
        return logs
    weights = (logs - logs.detach().max(-1, keepdims=True)).exp_()
    return weights / weights.sum(-1, keepdims=True)


def dirichlet(
    cursor: Cursor,
    shape: object,
    dtype: DTypeLike | None,
    device: DeviceLike | None,
    alpha: Operand,
) -> Tensor:
    name = "dirichlet"
    request = Request(name, None, device, alpha=(alpha, _NOT_NEGATIVE))
    if request.shape[-1:] in ((), (0,)):
        raise ValueError(f"{name}: alpha needs a last axis of categories, not {request.shape}")
    refuse_if(~(request.parameters[0] > 0).any(-1), f"{name}: each row needs a positive alpha")
    rows, categories = request.shape[:-1], request.shape[-1]
    shape = rows if shape is None else normalize_shape(shape, name)
    if common_shape([rows, shape], name) != shape:
        raise ValueError(f"{name}: {rows} distributions do not fit the shape {shape}")
    request.shape = (*shape, categories)
    request.keep_logarithms_finite(lambda x: x.max(-1, keepdims=True))
    return request.run(
        cursor,
        request.float_dtype(dtype),
        _shares,
        divisible=categories <= MIN_PIECE["cpu"],  # so that pieces hold whole rows
    )


def truncated_normal(
    cursor: Cursor,
    shape: object,
    dtype: DTypeLike | None,
    device: DeviceLike | None,
    low: Operand,
    high: Operand,
    mean: Operand,
    std: Operand,
) -> Tensor:
    name = "truncated_normal"
    limits = {"low": (low, _LOWER), "high": (high, _UPPER)}
    request = Request(name, shape, device, **limits, mean=(mean, _FINITE), std=(std, _POSITIVE))
    refuse_if(request.parameters[0] > request.parameters[1], f"{name}: low must not exceed high")
    return request.run(
        cursor,
        request.float_dtype(dtype),
        lambda blocks, a, b, mean, std: samplers.truncated_normal(a, b, mean, std, blocks()),
    )


def poisson(
    cursor: Cursor, shape: object, dtype: DTypeLike | None, device: DeviceLike | None, lam: Operand
) -> Tensor:
    return Request("poisson", shape, device, lam=(lam, _MEAN_COUNT)).counts(cursor, dtype)


def binomial(
    cursor: Cursor,
    shape: object,
    dtype: DTypeLike | None,
    device: DeviceLike | None,
    n: Operand,
    p: Operand,
) -> Tensor:
    request = Request("binomial", shape, device, n=(n, _TRIALS), p=(p, _PROBABILITY))
    return request.counts(cursor, dtype)
