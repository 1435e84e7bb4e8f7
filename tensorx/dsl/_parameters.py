"""Trainable leaves. They take the keywords of `Options`, and their name is their label."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from ._arguments import Options, data_leaf, leaf, number_argument, stated_row, text_argument
from ._leaves import embed_dim
from ._nodes import Dim, Kind, Source
from ._noise import uniform
from ._operations import einsum1
from ._pointwise import recip_sqrt
from ._terms import Term, TermLike, node_of

if TYPE_CHECKING:
    from .._core import Operand


def _scaled_by_fan_in() -> Term:
    fan_in = Dim()
    draws = einsum1("..i.. -> ..o.. => ..i.. -> ..o..", uniform(), capture={"i": fan_in})
    return (2 * draws - 1) * recip_sqrt(embed_dim(fan_in))


_DEFAULT = _scaled_by_fan_in()


def default_param_init() -> TermLike:
    """Return uniform draws within ±1 / sqrt(fan-in), where the fan-in is the input row's size.

    Assign another function to `dsl.default_param_init` for the parameters made from then on.
    """
    return _DEFAULT


_settings: Mapping[str, Any] = globals()


def read_default_from(namespace: Mapping[str, Any]) -> None:
    """Look up `default_param_init` in `namespace`, the public module, where users replace it."""
    global _settings
    _settings = namespace


def _trainable(operation: str, name: str, options: Options) -> Options:
    text_argument(name, "the name", operation)
    if stated_row(options.get("batch"), "batch", operation):
        raise ValueError(f"{operation}: parameter {name!r} cannot have batch axes")
    if options.get("label") not in (None, name):
        raise ValueError(f"{operation}: the name {name!r} is the parameter's label")
    frozen = options.get("requires_grad") is not None and not options["requires_grad"]
    return {**options, "batch": (), "label": name, "requires_grad": not frozen}


def param(
    name: str,
    value: complex | None = None,
    values: Operand | None = None,
    init: TermLike | Callable[[], TermLike] | None = None,
    **options: Unpack[Options],
) -> Term:
    """Return a parameter, which `build` allocates and initialises.

    It is filled with one `value`, with `values` in memory order, or with `init`: a term, or a
    function that returns one, which takes the parameter's shape.
    """
    options = _trainable("param", name, options)
    if sum(each is not None for each in (value, values, init)) > 1:
        raise ValueError(f"param: parameter {name!r} takes only one of value=, values= and init=")
    if values is not None:
        return Term._of(data_leaf("param", options, values, keeps_axes=False, is_parameter=True))
    if value is not None:
        value, kind = number_argument(value, "param")
        return Term._of(leaf("param", options, Source.FILL, value, kind=kind, is_parameter=True))
    init = _settings["default_param_init"] if init is None else init
    node = node_of(init() if callable(init) else init, "param")
    source = Source.INITIALISER
    return Term._of(leaf("param", options, source, node, kind=Kind.REAL, is_parameter=True))


def wrap_param(name: str, array: Operand, **options: Unpack[Options]) -> Term:
    """Return a parameter that starts as a copy of the array, with its axes, as in `wrap`."""
    options = _trainable("wrap_param", name, options)
    return Term._of(data_leaf("wrap_param", options, array, keeps_axes=True, is_parameter=True))


def reshape_param(name: str, array: Operand, **options: Unpack[Options]) -> Term:
    """Return a parameter that starts as a copy of the array's elements, as in `reshape`."""
    options = _trainable("reshape_param", name, options)
    return Term._of(data_leaf("reshape_param", options, array, keeps_axes=False, is_parameter=True))
