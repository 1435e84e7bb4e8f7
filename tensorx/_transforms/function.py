"""Operations whose gradients the user states."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._core import (
    LEVELS,
    Level,
    Override,
    Primitive,
    Tensor,
    as_ndarray,
    as_tensor,
    batch_levels,
    batched,
    count_writes,
    current_levels,
    detached,
    has_tangents,
    is_numpy_array,
    new_tensor,
    plain,
    refuse_if,
    set_names,
    tracks,
    unbatched,
)
from .._ops.batching_rules import is_batched_at
from .._ops.shapes import moveaxis
from .._runtime.recording import Recording
from .._runtime.tree import flatten, leaves, unflatten
from .ndarrays import adopted, like
from .vmap import axis_for_each_leaf


class Context:
    """What `forward` leaves for `backward`. It takes any attribute.

    Tensors go through `save_for_backward`, which keeps their history for higher derivatives.
    `needs_input_grad` says for each positional argument whether its gradient is wanted.
    """

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep these as `saved_tensors`."""
        self.saved_tensors = tensors

    save_for_forward = save_for_backward

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...


def _described(value: Any) -> tuple[Any, ...] | None:
    if not isinstance(value, Tensor):
        return None
    x = plain(value)
    return x.shape, x.dtype, x.device, x.names, is_numpy_array(value)


def _own(gradient: Tensor | None, layout: tuple[Any, ...] | None, name: str) -> Tensor | None:
    """In memory of its own, since the engine shares gradients and a rule may write to them."""
    if layout is None:
        return None
    shape, dtype, device, names, is_array = layout
    own = new_tensor(shape, dtype, device, True, name) if gradient is None else gradient.copy()
    set_names(own, names, name)
    return as_ndarray(own) if is_array else own


def _with_ndarrays(values: list[Any], function: type[Function], arguments: Any) -> list[Any]:
    """NumPy code gives NumPy's scalars, since `forward` is not recorded."""
    numeric = [x for x in values if isinstance(x, np.ndarray | np.inexact)]
    found = adopted(numeric, function.__name__, function.forward, arguments)
    replaced = dict(zip(map(id, numeric), found, strict=True))
    return [replaced.get(id(x), x) for x in values]


def _results(name: str, results: list[Any], arguments: tuple[Any, ...]) -> list[Any]:
    tensors = [sum(isinstance(x, Tensor) for x in each) for each in (results, leaves(results))]
    if not tensors[0] or tensors[0] != tensors[1]:
        raise TypeError(f"{name}: forward must return a tensor, or a flat tuple or list with some")
    # An argument that is both saved and returned must be saved as the argument.
    return [
        like(detached(x), x) if tracks(x) and any(x is y for y in arguments) else x for x in results
    ]


def _checked(name: str, position: int, gradient: Any, wanted: tuple[Any, ...]) -> Tensor | None:
    if gradient is None:
        return None
    shape, _, device, _, is_array = wanted
    gradient = as_tensor(gradient, f"{name}.backward", device, precise=is_array)
    given = gradient.shape[gradient.ndim - len(shape) :] if gradient.ndim >= len(shape) else None
    if given is None or any(size not in (1, got) for size, got in zip(shape, given, strict=True)):
        raise ValueError(
            f"{name}.backward: gradient {position} has the shape {gradient.shape}, not {shape}"
        )
    checked: Tensor = gradient
    return checked


def _writes(state: dict[str, Any]) -> dict[str, int]:
    return {key: count_writes(state[key]) for key in state if isinstance(state[key], Tensor)}


def _restored(
    state: dict[str, Any], saved: list[Any], arrays: tuple[bool, ...], needs: list[bool]
) -> Context:
    saved = [as_ndarray(x) if is_array else x for x, is_array in zip(saved, arrays, strict=True)]
    context = Context(tuple(needs))
    vars(context).update(state, needs_input_grad=tuple(needs), saved_tensors=tuple(saved))
    return context


def _gradients(
    g: list[Tensor | None],
    name: str,
    function: type[Function],
    state: dict[str, Any],
    writes: dict[str, int],
    saved: list[Any],
    layouts: tuple[Any, Any, Any],
    needs: list[bool],
) -> list[Tensor | None]:
    inputs, outputs, arrays = layouts
    if changed := [key for key, count in _writes(state).items() if count != writes[key]]:
        raise RuntimeError(
            f"backward: the tensor that {name} kept as ctx.{changed[0]} was then changed in "
            "place; keep a copy()"
        )
    given = [_own(each, layout, name) for each, layout in zip(g, outputs, strict=True)]
    found = function.backward(_restored(state, saved, arrays, needs), *given)
    writes.update(_writes(state))  # its own are no surprise to a later pass
    found = found if isinstance(found, tuple | list) else (found,)
    if len(found) < len(inputs) or any(extra is not None for extra in found[len(inputs) :]):
        raise ValueError(f"{name}.backward: expected {len(inputs)} gradients, not {len(found)}")
    if has_tangents() and tracks(*given):  # forward mode differentiates `backward` by its arguments
        lost = [
            i
            for i, need in enumerate(needs)
            if need and found[i] is not None and not tracks(found[i])
        ]
        if lost and not any(tracks(x) for x in found):
            raise RuntimeError(
                f"{name}: forward mode cannot see through backward, whose gradients have no "
                "history; define the static method jvp, or return None for a gradient of zeros"
            )
    return [
        _checked(name, i, found[i], layout) if needs[i] else None for i, layout in enumerate(inputs)
    ]


def _check_linear(
    backward: Callable[[list[Tensor | None]], list[Tensor | None]], outputs: Any, name: str
) -> None:
    """A derived JVP is the slope of `backward` at zero, which is wrong unless that is linear."""

    def at(level: float) -> list[Tensor | None]:
        zeros = [plain(_own(None, layout, name)) for layout in outputs]
        return backward([z if z is None or z.dtype.kind not in "fc" else z + level for z in zeros])

    def refuse() -> None:
        raise RuntimeError(
            f"{name}: forward mode cannot follow from backward, which is not linear in the "
            "gradient; define the static method jvp"
        )

    with Recording(False):
        # Powers of two scale without rounding, and small ones pass a clip that leaves the slope 1.
        for a, b in zip(at(2.0**-7), at(-(2.0**-8)), strict=True):
            if a is not None and b is not None:
                refuse_if(abs(a + 2 * b) > abs(a) / 64 + 1e-6, refuse)


def _tangents(
    tangents: list[Tensor | None],
    name: str,
    function: type[Function],
    state: dict[str, Any],
    writes: dict[str, int],
    saved: list[Any],
    layouts: tuple[Any, Any, Any],
    needs: list[bool],
) -> Any:
    inputs, outputs, arrays = layouts
    if function.jvp is Function.jvp:
        step = name, function, state, writes, saved, layouts, needs
        _check_linear(lambda g: _gradients(g, *step), outputs, name)
        return NotImplemented
    given = [_own(each, layout, name) for each, layout in zip(tangents, inputs, strict=True)]
    found = function.jvp(_restored(state, saved, arrays, needs), *given)
    found = found if isinstance(found, tuple | list) else (found,)
    if len(found) != len(outputs):
        raise ValueError(f"{name}.jvp: expected {len(outputs)} tangents, not {len(found)}")
    tensors = [
        t if t is None or y is None else as_tensor(t, name, y[2], precise=y[4])
        for t, y in zip(found, outputs, strict=True)
    ]
    for i, (t, y) in enumerate(zip(tensors, outputs, strict=True)):
        if t is not None and y is not None and t.shape != y[0]:
            raise ValueError(f"{name}.jvp: tangent {i} has the shape {t.shape}, not {y[0]}")
    return tensors


_RULE = Primitive(
    "a Function",
    ("name", "function", "state", "writes", "saved", "layouts"),
    vjp=_gradients,
    jvp=_tangents,
)


class BatchInfo(NamedTuple):
    batch_size: int


def _by_own_rule(function: type[Function], level: Level, arguments: Any, options: Any) -> Any:
    axes = tuple(0 if is_batched_at(x, level) else None for x in arguments)
    given = [
        x if axis is None else like(unbatched(x, level), x)
        for x, axis in zip(arguments, axes, strict=True)
    ]
    outer = tuple(each for each in current_levels() if each is not level)
    with Override({LEVELS: outer}):
        value, out_axes = function.vmap(BatchInfo(level.size), axes, *given, **options)
    results, structure = flatten(value)
    results = _with_ndarrays(results, function, arguments)
    pairs = zip(results, axis_for_each_leaf(out_axes, value, "out_dims"), strict=True)
    return unflatten(
        structure,
        [y if axis is None else like(batched(moveaxis(y, axis, 0), level), y) for y, axis in pairs],
    )


class Function:
    """An operation with a gradient of its own. Subclass it, and call `apply`.

    The static method `forward(ctx, *arguments)` returns a tensor or a tuple, and is not recorded.
    `backward(ctx, *gradients)` gets a gradient for each result, and returns one or None for each
    argument. If they are made of tensorx's operations, higher derivatives, `jvp` and `vmap` follow
    from them. Otherwise, as when they call NumPy, define the methods `jvp` and `vmap` too.
    """

    @staticmethod
    def forward(ctx: Context, *arguments: Any, **options: Any) -> Any:
        """Return the results."""
        raise NotImplementedError("a Function needs a static method forward")

    @staticmethod
    def backward(ctx: Context, *gradients: Any, **_none: Any) -> Any:
        """Return the gradients of the arguments."""
        raise NotImplementedError("a Function needs a static method backward")

    @staticmethod
    def jvp(ctx: Context, *tangents: Any, **_none: Any) -> Any:
        """Return the tangents of the results, given one for each argument. It is optional."""
        raise NotImplementedError

    @staticmethod
    def vmap(
        info: BatchInfo, in_dims: tuple[int | None, ...], *arguments: Any, **options: Any
    ) -> Any:
        """Return the results for `info.batch_size` examples, and the batch axis of each.

        It is optional. `in_dims` has the batch axis of each argument, or None if it has none.
        """
        raise NotImplementedError

    @classmethod
    def apply(cls, *arguments: Any, **options: Any) -> Any:
        """Run `forward` as one recorded step. Tensors that need gradients go by position."""
        name = cls.__name__
        if tracks(*leaves([options, *(x for x in arguments if not isinstance(x, Tensor))])):
            raise TypeError(f"{name}: pass each tensor that requires a gradient by position")
        if cls.vmap is not Function.vmap and (levels := batch_levels(*arguments)):
            return _by_own_rule(cls, levels[-1], arguments, options)
        context = Context(tuple(map(tracks, arguments)))
        writes = [count_writes(each) for each in arguments if tracks(each)]
        with Recording(False):
            value = cls.forward(context, *arguments, **options)
        if not writes:
            return value
        if writes != [count_writes(each) for each in arguments if tracks(each)]:
            raise RuntimeError(f"{name}: forward changed an argument that requires a gradient")
        state, results = dict(vars(context)), value if isinstance(value, tuple | list) else [value]
        both = _with_ndarrays([*results, *state.pop("saved_tensors")], cls, arguments)
        models, saved = _results(name, both[: len(results)], arguments), both[len(results) :]
        described = tuple(map(_described, arguments)), tuple(map(_described, models))
        layouts = *described, tuple(map(is_numpy_array, saved))
        tensors = {id(x): plain(x) for x in (*models, *saved)}  # a saved result stays that result
        results, saved = ([tensors[id(x)] for x in each] for each in (models, saved))
        results = _RULE.record(
            results, (name, cls, state, _writes(state), saved, layouts), arguments
        )
        results = list(map(like, results, models))
        if isinstance(value, tuple):
            return type(value)(*results) if hasattr(value, "_fields") else tuple(results)
        return results if isinstance(value, list) else results[0]
