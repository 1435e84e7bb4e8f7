"""`vmap`: a function of one example, run on a whole batch at once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._core import (
    AxisError,
    Level,
    as_tensor,
    batched_argument,
    fill,
    given_names,
    integer_argument,
    is_outer,
    memory_id,
    named_alias,
    normalize_axis,
    root_order,
    set_names,
    stripped,
    unbatched,
)
from .._ops.batching_rules import is_batched_at
from .._ops.shapes import moveaxis
from .._runtime import tree
from .ndarrays import adopted, are_plain, like, unshared_arrays, with_shared_arrays
from .transforms import check_function

if TYPE_CHECKING:
    from .._core import Tensor

_NAME = "vmap"


def _is_none(axis: object) -> bool:
    return axis is None


def axis_for_each_leaf(axes: Any, value: Any, what: str) -> list[Any]:
    """`axes` is a tree that may stop short, with one axis or None for a whole branch."""
    if axes is None or type(axes) is int:
        return [axes] * len(tree.leaves(value))
    if type(axes) in (list, tuple) and type(value) in (list, tuple):
        axes = type(value)(axes)
    try:
        list(tree.leaves_like(tree.flatten(axes, _is_none)[1], value))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{_NAME}: {what} does not fit: {error}") from None
    given = dict(tree.with_paths(axes, _is_none))  # dicts match by key, in any order
    return [
        next(given[path[:end]] for end in range(len(path) + 1) if path[:end] in given)
        for path, _ in tree.with_paths(value)
    ]


def _leaf_names(arguments: tuple[Any, ...], options: dict[str, Any]) -> list[str]:
    named = [(f"argument {i}", x) for i, x in enumerate(arguments)]
    named += [(f"the argument {key!r}", x) for key, x in options.items()]
    return [
        f"{name} at {tree.path_name(path)!r}" if path else name
        for name, x in named
        for path, _ in tree.with_paths(x)
    ]


def _batch_first(value: Any, axis: Any) -> Tensor:
    x = as_tensor(value, _NAME)
    if isinstance(axis, str) and axis in x.names:
        axis = x.names.index(axis)
    return moveaxis(stripped(x), axis, 0) if normalize_axis(axis, x.ndim, _NAME) else x


def _example(x: Tensor, value: Any, axis: Any, level: Level, writes_back: bool) -> Any:
    example = batched_argument(x, level, writes_back)
    if names := given_names(value):
        place = names.index(axis) if isinstance(axis, str) else axis % len(names)
        set_names(example, names[:place] + names[place + 1 :], _NAME)
    return like(example if example.ndim else example[()], value)


def _stacked(value: Any, axis: Any, level: Level, seen: set[int]) -> Any:
    if axis is None:
        if is_batched_at(value, level):
            raise ValueError(f"{_NAME}: out_axes is None for a result that differs by example")
        return value
    y = as_tensor(value, _NAME)
    place = normalize_axis(axis, y.ndim + 1, _NAME)
    stacked, memory = unbatched(y, level), memory_id(y)
    # A write to a result must not reach an argument or another result.
    if stacked._readonly or memory in seen or is_outer(y, level):
        stacked = stacked.copy()
    seen.add(memory)
    stacked = moveaxis(stacked, 0, place) if place else stacked
    names = given_names(y)
    stacked = named_alias(stacked, (*names[:place], None, *names[place:])) if names else stacked
    return like(stacked, value)


def _adopted(values: list[Any], axes: list[Any], f: object, arguments: list[Any]) -> list[Any]:
    """Values that are not mapped stay as they are."""
    if are_plain(values):
        return values
    pairs = list(zip(values, axes, strict=True))
    found = iter(adopted([x for x, axis in pairs if axis is not None], _NAME, f, arguments))
    return [x if axis is None else next(found) for x, axis in pairs]


def run_batched(
    f: Callable[..., Any],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
    in_axes: Any = 0,
    out_axes: Any = 0,
    size: int | None = None,
    shares_effects: bool = False,
) -> Any:
    if type(in_axes) is tuple and len(in_axes) != len(arguments):
        raise ValueError(
            f"{_NAME}: in_axes has {len(in_axes)} entries, for {len(arguments)} arguments"
        )
    values, structure = tree.flatten((arguments, options))
    axes = axis_for_each_leaf(in_axes, arguments, "in_axes")
    axes += [0] * (len(values) - len(axes))
    arrays = []
    if not are_plain(values):
        values = with_shared_arrays(_adopted(values, axes, f, values), _NAME, f)
        arrays = unshared_arrays(values)
    mapped, sizes = {}, {} if size is None else {size: -1}
    for i, (value, axis) in enumerate(zip(values, axes, strict=True)):
        if axis is not None:
            try:
                mapped[i] = _batch_first(value, axis)
            except (AxisError, TypeError) as error:
                name = _leaf_names(arguments, options)[i]
                raise type(error)(f"{error}, in {name}; in_axes=None passes it as it is") from None
            sizes.setdefault(len(mapped[i]), i)
    if not sizes:
        raise ValueError(f"{_NAME}: no argument is mapped; give in_axes an axis, or set axis_size")
    if len(sizes) > 1:
        names = [*_leaf_names(arguments, options), "axis_size"]
        listed = ", ".join(f"{names[i]} has {length}" for length, i in sizes.items())
        raise ValueError(f"{_NAME}: the mapped axes differ in size: {listed}")
    with Level(next(iter(sizes)), shares_effects) as level:
        given = list(values)
        for i, x in mapped.items():
            given[i] = _example(x, values[i], axes[i], level, i in arrays)
        roots = {i: root_order(given[i]) for i in arrays if i in mapped}
        level.unmapped = lambda: zip(_leaf_names(arguments, options), values, strict=True)
        inner_arguments, inner_options = tree.unflatten(structure, given)
        result = f(*inner_arguments, **inner_options)
        results, layout = tree.flatten(result)
        places = axis_for_each_leaf(out_axes, result, "out_axes")
        pairs = zip(_adopted(results, places, f, values), places, strict=True)
        seen: set[int] = set()
        results = [_stacked(y, axis, level, seen) for y, axis in pairs]
        written = {i: unbatched(given[i], level) for i in roots if root_order(given[i]) != roots[i]}
    for i, x in written.items():  # NumPy code overwrites its arguments, whose history must follow
        fill(mapped[i], x, _NAME)
    return tree.unflatten(layout, results)


def vmap(
    f: Callable[..., Any],
    in_axes: int | str | Sequence[Any] | None = 0,
    out_axes: Any = 0,
    *,
    axis_size: int | None = None,
) -> Callable[..., Any]:
    """Return a function that maps `f` over an axis of its arguments, and stacks the results.

    `f` runs once, on tensors with the shape of one example, and each kernel handles the whole
    batch. `in_axes` is the axis to map over, or None for an argument that all examples share: one
    for all positional arguments, or a tuple with an axis or a tree of them for each. Keyword
    arguments are mapped over axis 0. `out_axes` says likewise where the results get their batch
    axis. `axis_size` is the number of examples, if no argument tells it. For example,
    `tx.vmap(tx.grad(loss), in_axes=(None, 0))(weights, batch)` gives a gradient for each sample.
    """
    check_function(_NAME, f)
    axes = tuple(in_axes) if isinstance(in_axes, list) else in_axes
    if not (axes is None or isinstance(axes, tuple | str)):
        axes = integer_argument(axes, "in_axes, unless it is a tuple or None,", _NAME)
    size = None if axis_size is None else integer_argument(axis_size, "axis_size", _NAME)
    if size is not None and size < 0:
        raise ValueError(f"{_NAME}: axis_size must be 0 or more, not {size}")

    def mapped(*arguments: Any, **options: Any) -> Any:
        return run_batched(f, arguments, options, axes, out_axes, size)

    return functools.wraps(f, updated=())(mapped)
