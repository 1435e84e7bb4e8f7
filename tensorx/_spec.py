"""Descriptions of tensors, to make them from and to check them against."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from ._core import TensorBase
from ._names.call import Call
from ._runtime.device import Device, as_device
from ._runtime.dtypes import DType, as_dtype
from ._runtime.gate import Gate, Intercepting
from ._runtime.layout import RANK_LIMIT, normalize_shape
from ._runtime.names import checked_names, set_names

if TYPE_CHECKING:
    from ._ops.annotations import DeviceLike, DTypeLike
    from ._runtime.names import Names
    from ._tensor import Tensor

_T = TypeVar("_T")
_FIELDS = ("shape", "names", "dtype", "device", "layout", "requires_grad")
_SIZED = {"eye": "n_rows", "arange": "start", "randperm": "n", "permutation": "x"}


class Layout(Intercepting):
    """How the elements are stored: `tensorx.strided` or `tensorx.sparse`."""

    __slots__ = ()
    name = "strided"

    def __repr__(self) -> str:
        return f"tensorx.{self.name}"

    def __reduce__(self) -> str:
        return self.name

    def _intercept(self, gate: Gate, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if options.get("layout") is not self or not Call(gate, arguments, options).takes("layout"):
            raise TypeError(f"{gate.__name__}: {self} is only for layout=, where that is taken")
        return self._create(gate, arguments, options | {"layout": None})

    def _create(self, gate: Gate, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """Run a function that makes a tensor."""
        return gate(*arguments, **options)

    def _convert(self, x: Tensor) -> Any:
        return x


Layout.__module__ = "tensorx"
strided = Layout()


def _sizes(shape: object) -> tuple[int | None, ...]:
    given = shape if isinstance(shape, list | tuple | range) else [shape]
    known = normalize_shape(
        [0 if size is None else size for size in given[: RANK_LIMIT + 1]], "TensorSpec"
    )
    return tuple(None if size is None else n for size, n in zip(given, known, strict=True))


class TensorSpec(Intercepting):
    """A tensor's shape, names, dtype, device and layout, and whether it requires a gradient.

    `shape` may be a dict from names to sizes. Any size or field may be None, for unchecked.
    Functions that make tensors take a spec in place of a shape.
    """

    __slots__ = _FIELDS
    __module__ = "tensorx"
    shape: tuple[int | None, ...] | None
    names: Names | None
    dtype: DType | None
    device: Device | None
    layout: Layout | None
    requires_grad: bool | None

    def __init__(
        self,
        shape: int | Sequence[int | None] | Mapping[str, int | None] | None = None,
        *,
        names: Sequence[str | None] | None = None,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        layout: Layout | None = None,
        requires_grad: bool | None = None,
    ) -> None:
        name = "TensorSpec"
        if hasattr(self, "shape"):
            self.__setattr__("shape")
        if isinstance(shape, Mapping):
            if names is not None and tuple(names) != tuple(shape):
                raise ValueError(f"{name}: the shape has the names {tuple(shape)}, not {names}")
            shape, names = list(shape.values()), list(shape)
        elif shape is None and isinstance(names, list | tuple | str):
            shape = [None] * (1 if isinstance(names, str) else len(names))
        if layout is not None and not isinstance(layout, Layout):
            raise TypeError(f"{name}: layout must be tensorx.strided or tensorx.sparse")
        sizes = None if shape is None else _sizes(shape)
        values = (
            sizes,
            checked_names(names, len(sizes or ()), name),
            None if dtype is None else as_dtype(dtype, name),
            None if device is None else as_device(device, name),
            layout,
            None if requires_grad is None else bool(requires_grad),
        )
        for field, value in zip(_FIELDS, values, strict=True):
            getattr(TensorSpec, field).__set__(self, value)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("a TensorSpec never changes; make another")

    __delattr__ = __setattr__

    def _fields(self) -> dict[str, Any]:
        return {field: getattr(self, field) for field in _FIELDS}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorSpec) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(tuple(self._fields().values()))

    def __repr__(self) -> str:
        shown = self._fields() | {"device": self.device and str(self.device)}
        shape, names = shown.pop("shape"), shown["names"]
        if names and None not in names:
            shape = dict(zip(shown.pop("names"), shape, strict=True))
        given = [f"{key}={value!r}" for key, value in shown.items() if value is not None]
        return f"TensorSpec({', '.join([repr(shape), *given])})"

    def __reduce__(self) -> tuple[Any, ...]:
        from functools import partial

        return partial(
            TensorSpec, **self._fields() | {"device": self.device and str(self.device)}
        ), ()

    def _mismatch(self, found: TensorSpec) -> str | None:
        if self.shape is not None and found.shape is not None:
            if len(self.shape) != len(found.shape):
                return f"{len(self.shape)} dimensions, found {len(found.shape)}"
            unnamed = (None,) * len(self.shape)
            axes = zip(
                self.shape, found.shape, self.names or unnamed, found.names or unnamed, strict=True
            )
            for axis, (size, got, name, own) in enumerate(axes):
                if None not in (name, own) and name != own:
                    return f"axis {axis} to be named {name!r}, found {own!r}"
                if size is not None and size != got:
                    return f"axis {axis if name is None else name!r} to be {size}, found {got}"
        for field in _FIELDS[2:]:
            wanted, got = getattr(self, field), getattr(found, field)
            if wanted is not None and wanted != got:
                return f"{field} to be {wanted}, found {got}"
        return None

    def _check(self, x: Any, where: str) -> None:
        found = getattr(x, "spec", None) if isinstance(x, TensorBase | Intercepting) else None
        if not isinstance(found, TensorSpec):
            raise TypeError(f"{where}: expected a tensor, not {type(x).__name__}")
        if problem := self._mismatch(found):
            raise ValueError(f"{where}: expected {problem}: {self} against {found}")

    def check(self, x: _T, /) -> _T:
        """Return x, or raise a ValueError that says how it differs. An axis without a name passes."""
        self._check(x, "check")
        return x

    def _place_in(self, call: Call) -> None:
        """Put the sizes where the call has this spec."""
        name, shape = call.name, self.shape
        if shape is None or None in shape:
            raise ValueError(f"{name}: every size must be known to make a tensor of {self}")
        if name == "randint" and call["high"] is self:
            call["high"] = shape
        elif name not in _SIZED and call["shape"] is self:
            call["shape"] = shape
        elif name not in _SIZED or call[_SIZED[name]] is not self:
            raise TypeError(f"{name}: a TensorSpec serves only in place of a shape or a size")
        elif len(shape) != 1 + (name == "eye"):
            raise ValueError(f"{name}: expected {1 + (name == 'eye')} dimensions, not {self}")
        elif any(call[key] is not None for key in ("n_cols", "stop")) or call["step"] not in (
            None,
            1,
        ):
            raise TypeError(f"{name}: a TensorSpec gives all the sizes")
        else:
            call[_SIZED[name]] = shape[0]
            if name == "eye":
                call["n_cols"] = shape[1]

    def _intercept(self, gate: Gate, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        call = Call(gate, arguments, dict(options))
        self._place_in(call)
        later = {}
        for field, wanted in self._fields().items():
            if field == "shape" or wanted is None:
                continue
            if options.get(field) is not None:
                given = {field: options[field], "shape": self.shape}
                if getattr(TensorSpec(**given), field) != wanted:
                    raise ValueError(f"{call.name}: {field}={options[field]} contradicts {self}")
            if call.takes(field):
                call[field] = wanted
            else:
                later[field] = wanted
        result = call.again(gate)
        if not later:
            return result
        x = result[0] if isinstance(result, tuple) else result
        x = x.to(dtype=later.get("dtype"), device=later.get("device"))
        x = set_names(x, later.get("names", x.names), call.name)
        x = later.get("layout", strided)._convert(x)
        x = x.requires_grad_() if later.get("requires_grad") else x
        return (x, *result[1:]) if isinstance(result, tuple) else x


def spec_of(x: Any) -> TensorSpec:
    return TensorSpec(**{field: getattr(x, field) for field in _FIELDS})
