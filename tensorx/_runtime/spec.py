"""Descriptions of tensors, to make them from and to check them against."""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar

from .._core import (
    RANK_LIMIT,
    Device,
    DType,
    Intercepting,
    Op,
    Tensor,
    as_device,
    as_dtype,
    checked_names,
    convert,
    normalize_shape,
    plain,
    set_names,
    unify,
)
from .names.call import Call

if TYPE_CHECKING:
    from .._core import DeviceLike, DTypeLike, Names

_T = TypeVar("_T")
_FIELDS = ("shape", "names", "dtype", "device", "layout", "requires_grad")
# The parameters that a spec's sizes go to, in the functions that take no shape.
_SIZED = {
    "eye": ("n_rows", "n_cols"),
    "arange": ("start",),
    "randperm": ("n",),
    "permutation": ("x",),
}
_NOT_CREATING = ("broadcast_to", "reshape")  # although they take a shape


class Layout(Intercepting):
    """How the elements are stored: `tensorx.strided` or `tensorx.sparse`."""

    __slots__ = ()
    name = "strided"

    def __repr__(self) -> str:
        return f"tensorx.{self.name}"

    def __reduce__(self) -> str:
        return self.name

    def _intercept(self, op: Op, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if options.get("layout") is not self or not Call(op, arguments, options).takes("layout"):
            raise TypeError(f"{op.__name__}: {self} is only for layout=, where that is taken")
        for spec in options.values():  # which must see the layout, in case that contradicts it
            if isinstance(spec, TensorSpec):
                return spec._intercept(op, arguments, options)
        return self._create(op, arguments, options | {"layout": None})

    def _create(self, op: Op, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """Run a function that makes a tensor."""
        return op(*arguments, **options)

    def _convert(self, x: Tensor) -> Any:
        return x


class OtherLayout(Layout, Generic[_T]):
    """A layout whose tensors are of another class."""

    __slots__ = ()


Layout.__module__ = "tensorx"
strided = Layout()


def _sizes(shape: object) -> tuple[int | None, ...]:
    if not isinstance(shape, list | tuple):
        return normalize_shape(shape, "TensorSpec")
    given = [0 if size is None else size for size in shape[: RANK_LIMIT + 1]]
    known = normalize_shape(given, "TensorSpec")
    return tuple(None if size is None else n for size, n in zip(shape, known, strict=True))


def is_tensor(value: object) -> bool:
    """Return whether the value is a tensor of any layout."""
    return isinstance(value, Tensor | Intercepting) and hasattr(type(value), "spec")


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
            own = checked_names(list(shape), len(shape), name)
            if names is not None and checked_names(names, len(shape), name) != own:
                raise ValueError(f"{name}: the shape has the names {tuple(shape)}, not {names}")
            shape, names = list(shape.values()), own
        elif shape is None and isinstance(names, list | tuple | str):
            shape = [None] * (1 if isinstance(names, str) else len(names))
        if layout is not None and not isinstance(layout, Layout):
            raise TypeError(f"{name}: layout must be tensorx.strided or tensorx.sparse")
        if requires_grad not in (None, False, True):
            raise TypeError(f"{name}: requires_grad must be True, False or None")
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
        shown: dict[str, Any] = self._fields() | {"device": self.device and str(self.device)}
        shape, names = shown.pop("shape"), shown["names"]
        if names and None not in names:
            shape = dict(zip(shown.pop("names"), shape, strict=True))
        given = [f"{key}={value!r}" for key, value in shown.items() if value is not None]
        return f"TensorSpec({', '.join([repr(shape), *given])})"

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(TensorSpec, **self._fields()), ()

    def _mismatch(self, x: Tensor) -> str | None:
        if self.shape is not None:
            shape, names = x.shape, x.names
            if len(self.shape) != len(shape):
                return f"{len(self.shape)} dimensions, found {len(shape)}"
            for axis, name in enumerate(self.names or ()):
                if name is not None and names[axis] != name:
                    if names[axis] is not None:
                        return f"axis {axis} to be named {name!r}, found {names[axis]!r}"
                    if name in names:
                        return f"{name!r} to be axis {axis}, found it as axis {names.index(name)}"
            for axis, size in enumerate(self.shape):
                if size is not None and size != shape[axis]:
                    name = self.names[axis] if self.names else None
                    return f"axis {name or axis!r} to be {size}, found {shape[axis]}"
        for field in _FIELDS[2:]:
            if (wanted := getattr(self, field)) is not None and wanted != getattr(x, field):
                return f"{field} to be {wanted}, found {getattr(x, field)}"
        return None

    def _check(self, x: Any, where: str) -> None:
        if not is_tensor(x):
            raise TypeError(f"{where}: expected a tensor, not {type(x).__name__}")
        if problem := self._mismatch(plain(x)):
            raise ValueError(f"{where}: expected {problem}: {self} against {x.spec}")

    def check(self, x: _T, /) -> _T:
        """Return x, or raise a ValueError that says how it differs. An unnamed axis passes."""
        self._check(x, "check")
        return x

    def _place_in(self, call: Call) -> None:
        """Put the sizes where the call has this spec."""
        name, shape = call.name, self.shape
        lone_limit = name == "randint" and call["shape"] is None
        first, *others = _SIZED.get(name, ["high" if lone_limit else "shape"])
        if call[first] is not self or name in _NOT_CREATING:
            raise TypeError(f"{name}: a TensorSpec serves only as the shape of a new tensor")
        if shape is None or None in shape:
            raise ValueError(f"{name}: every size must be known to make a tensor of {self}")
        if name not in _SIZED:
            call[first] = shape
            return
        if len(shape) != len(_SIZED[name]):
            raise ValueError(f"{name}: expected {len(_SIZED[name])} dimensions, not {self}")
        if any(call[key] is not None for key in (*others, "stop")) or call["step"] not in (None, 1):
            raise TypeError(f"{name}: a TensorSpec gives all the sizes")
        for key, size in zip(_SIZED[name], shape, strict=True):
            call[key] = size

    def _finish(self, x: Tensor, call: Call) -> Any:
        """Give the result the fields for which the function has no parameter."""
        left = {field: None if call.takes(field) else getattr(self, field) for field in _FIELDS}
        names = unify(call.name, x.names, self.names or ())
        if left["dtype"] is not None and x.size:  # of positions, which must not wrap
            convert(int(x.max()), left["dtype"], "cpu", None, call.name)
        x = set_names(x.to(dtype=left["dtype"], device=left["device"]), names, call.name)
        x = (left["layout"] or strided)._convert(x)
        return x.requires_grad_() if left["requires_grad"] else x

    def _intercept(self, op: Op, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        call = Call(op, arguments, dict(options))
        self._place_in(call)
        if self.requires_grad and call.name in ("randint", "randperm"):  # before they draw
            raise TypeError(f"{call.name}: only floating tensors have gradients")
        complete = True
        for field in _FIELDS[1:]:
            wanted, given = getattr(self, field), options.get(field)
            if wanted is None:
                continue
            if (
                given is not None
                and getattr(TensorSpec(self.shape, **{field: given}), field) != wanted
            ):
                raise ValueError(f"{call.name}: {field}={given} contradicts {self}")
            if call.takes(field):
                call[field] = wanted
            else:
                complete = False
        result = call.again(op)
        if complete:
            return result
        if isinstance(result, tuple):  # a draw, and the next generator
            return self._finish(result[0], call), *result[1:]
        return self._finish(result, call)


def with_defaults(
    op: Op, arguments: tuple[Any, ...], options: dict[str, Any], defaults: dict[str, Any]
) -> Any:
    """Make a tensor with the defaults that neither a keyword nor a spec overrides.

    It declines the library's own calls, whose temporaries stay strided and have no gradient.
    """
    if sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] == "tensorx":
        return NotImplemented
    specs = [x for x in (*arguments, *options.values()) if isinstance(x, TensorSpec)]
    left = {
        key: value
        for key, value in defaults.items()
        if options.get(key) is None and all(getattr(spec, key) is None for spec in specs)
    }
    if "layout" in left and Call(op, arguments, options).takes("layout"):
        options = options | {"layout": left["layout"]}
    x = op(*arguments, **options)
    if "requires_grad" in left and x.dtype.kind in "fc" and not x.requires_grad:
        x.requires_grad_()
    return x


def spec_of(x: Any) -> TensorSpec:
    x = plain(x)
    return TensorSpec(**{field: getattr(x, field) for field in _FIELDS})
