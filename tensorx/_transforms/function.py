"""Operations whose gradients the user states."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._core import Rule, TensorBase, as_tensor, count_writes, new_tensor, set_names, tracks
from .._runtime.tree import leaves
from .modes import Recording

if TYPE_CHECKING:
    from .._tensor import Tensor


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

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...


def _described(value: Any) -> tuple[Any, ...] | None:
    if not isinstance(value, TensorBase):
        return None
    return value.shape, value.dtype, value.device, value.names


def _own(gradient: Tensor | None, layout: tuple[Any, ...] | None, name: str) -> Tensor | None:
    """In memory of its own, since the engine shares gradients and a rule may write to them."""
    if layout is None:
        return None
    shape, dtype, device, names = layout
    own = new_tensor(shape, dtype, device, True, name) if gradient is None else gradient.copy()
    return set_names(own, names, name)


def _results(name: str, value: Any, arguments: tuple[Any, ...]) -> list[Any]:
    results = list(value) if isinstance(value, tuple | list) else [value]
    tensors = [sum(isinstance(x, TensorBase) for x in each) for each in (results, leaves(results))]
    if not tensors[0] or tensors[0] != tensors[1]:
        raise TypeError(f"{name}: forward must return a tensor, or a flat tuple or list with some")
    # An argument that is both saved and returned must be saved as the argument.
    return [x.detach() if tracks(x) and any(x is y for y in arguments) else x for x in results]


def _checked(name: str, position: int, gradient: Any, wanted: tuple[Any, ...]) -> Tensor | None:
    if gradient is None:
        return None
    shape, _, device, _ = wanted
    gradient = as_tensor(gradient, f"{name}.backward", device)
    given = gradient.shape[gradient.ndim - len(shape) :] if gradient.ndim >= len(shape) else None
    if given is None or any(size not in (1, got) for size, got in zip(shape, given, strict=True)):
        raise ValueError(
            f"{name}.backward: gradient {position} has the shape {gradient.shape}, not {shape}"
        )
    checked: Tensor = gradient
    return checked


def _writes(state: dict[str, Any]) -> dict[str, int]:
    return {key: count_writes(state[key]) for key in state if isinstance(state[key], TensorBase)}


def _gradients(
    g: list[Tensor | None],
    name: str,
    function: type[Function],
    state: dict[str, Any],
    writes: dict[str, int],
    saved: list[Any],
    layouts: tuple[Any, Any],
    needs: list[bool],
) -> list[Tensor | None]:
    inputs, outputs = layouts
    if changed := [key for key, count in _writes(state).items() if count != writes[key]]:
        raise RuntimeError(
            f"backward: the tensor that {name} kept as ctx.{changed[0]} was then changed in "
            "place; keep a copy()"
        )
    context = Context(tuple(needs))
    vars(context).update(state, needs_input_grad=tuple(needs), saved_tensors=tuple(saved))
    given = [_own(each, layout, name) for each, layout in zip(g, outputs, strict=True)]
    found = function.backward(context, *given)
    writes.update(_writes(state))  # its own are no surprise to a later pass
    found = found if isinstance(found, tuple | list) else (found,)
    if len(found) < len(inputs) or any(extra is not None for extra in found[len(inputs) :]):
        raise ValueError(f"{name}.backward: expected {len(inputs)} gradients, not {len(found)}")
    return [
        _checked(name, i, found[i], layout) if needs[i] else None for i, layout in enumerate(inputs)
    ]


_RULE = Rule("a Function", ("name", "function", "state", "writes", "saved", "layouts"), _gradients)


class Function:
    """An operation with a gradient of its own. Subclass it, and call `apply`.

    The static method `forward(ctx, *arguments)` returns a tensor or a tuple, and is not recorded.
    `backward(ctx, *gradients)` gets a gradient for each result, and returns one or None for each
    argument. If it is made of tensorx's operations, it can be differentiated in turn.
    """

    @staticmethod
    def forward(ctx: Context, *arguments: Any, **options: Any) -> Any:
        """Return the results."""
        raise NotImplementedError("a Function needs a static method forward")

    @staticmethod
    def backward(ctx: Context, *gradients: Any, **_none: Any) -> Any:
        """Return the gradients of the arguments."""
        raise NotImplementedError("a Function needs a static method backward")

    @classmethod
    def apply(cls, *arguments: Any, **options: Any) -> Any:
        """Run `forward` as one recorded step. Tensors that need gradients go by position."""
        name = cls.__name__
        if tracks(*leaves([options, *(x for x in arguments if not isinstance(x, TensorBase))])):
            raise TypeError(f"{name}: pass each tensor that requires a gradient by position")
        context = Context(tuple(map(tracks, arguments)))
        writes = [count_writes(each) for each in arguments if tracks(each)]
        with Recording(False):
            value = cls.forward(context, *arguments, **options)
        if not writes:
            return value
        if writes != [count_writes(each) for each in arguments if tracks(each)]:
            raise RuntimeError(f"{name}: forward changed an argument that requires a gradient")
        results = _results(name, value, arguments)
        state, saved = dict(vars(context)), list(context.saved_tensors)
        del state["saved_tensors"]
        layouts = tuple(map(_described, arguments)), tuple(map(_described, results))
        results = _RULE.record(
            results, (name, cls, state, _writes(state), saved, layouts), arguments
        )
        if isinstance(value, tuple):
            return type(value)(*results) if hasattr(value, "_fields") else tuple(results)
        return results if isinstance(value, list) else results[0]
