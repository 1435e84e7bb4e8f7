"""How names follow operations that keep, remove, add or move axes."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import TYPE_CHECKING, Any

from ..._core import (
    RANK_LIMIT,
    given_names,
    integer_argument,
    normalize_axes,
    normalize_axis,
    unify,
)
from ..arguments import is_listed
from .call import Call, NameRule, fitted

if TYPE_CHECKING:
    from ..._core import Names, Tensor


def without(names: Names, axes: Container[int]) -> Names:
    return tuple(name for axis, name in enumerate(names) if axis not in axes)


def broadcast_names(call: Call) -> Names:
    return unify(call.name, *filter(None, map(given_names, call.values())))


def nameless(call: Call) -> Any:
    return call.run()


def creating(call: Call) -> Any:
    """The names are those that `names=` gives."""
    return call.run(lambda y: y.names)


def filling(call: Call) -> Any:
    value = call.names("fill_value")
    return call.run(lambda y: unify(call.name, y.names, value))


def elementwise(call: Call) -> Any:
    """All tensors broadcast, and any axis argument counts among their axes."""
    names = broadcast_names(call)
    call.number(names, "axis")
    return call.run(names)


def selecting(call: Call) -> Any:
    return nameless(call) if call["x1"] is None else elementwise(call)


def like(position: int | str) -> NameRule:
    """The result has the axes of one operand, unless it has flattened them."""

    def rule(call: Call) -> Any:
        names = call.names(position)
        call.number(names, "axis", "axes")
        return call.run(lambda y: names if y.ndim >= len(names) else ())

    return rule


def differencing(call: Call) -> Any:
    names = unify(call.name, call.names(), call.names("prepend"), call.names("append"))
    call.number(names, "axis")
    return call.run(names)


def unique(call: Call) -> Any:
    """Only the inverse indices have the operand's axes."""
    inverse = [(), call.names()] if call.name == "unique_inverse" else [(), (), call.names(), ()]
    return call.run(inverse)


def reduced(call: Call, names: Names) -> Any:
    axes = call.axes(names)
    return call.run(names if call["keepdims"] else without(names, axes))


def reduction(call: Call) -> Any:
    return reduced(call, call.names())


def choosing(call: Call) -> Any:
    return reduced(call, call.names("logits"))


def reduction_of_pair(call: Call) -> Any:
    return reduced(call, unify(call.name, call.names(0), call.names(1)))


def squeezing(call: Call) -> Any:
    names, shape = call.names(), call[0].shape
    return call.run(without(names, [axis for axis in call.axes(names) if shape[axis] == 1]))


def _with_new_axes(call: Call, names: Names) -> Names:
    """A new axis that is placed by a name comes just before that one."""
    given = call["axis"]
    listed = list(given) if isinstance(given, list | tuple | range) else [given]
    ndim = len(names) + len(listed)
    if ndim > RANK_LIMIT:
        raise ValueError(f"{call.name}: a tensor has at most {RANK_LIMIT} dimensions")
    by_name = call.numbered([axis for axis in listed if isinstance(axis, str)], names)
    by_number = [axis for axis in listed if not isinstance(axis, str)]
    sources: list[int | None] = list(range(len(names)))
    for axis in reversed(normalize_axes(by_name, len(names), call.name)):
        sources.insert(axis, None)
    for place in normalize_axes(by_number, ndim, call.name):
        sources.insert(place, None)
    if by_name:
        places = [place for place, axis in enumerate(sources) if axis is None]
        call["axis"] = places[0] if isinstance(given, str) else places
    return tuple(None if axis is None else names[axis] for axis in sources)


def expanding(call: Call) -> Any:
    return call.run(_with_new_axes(call, call.names()))


def _names_after_reshape(x: Tensor, y: Tensor) -> Names:
    """An axis keeps its name if one of the same size has as many elements before it."""
    if x.shape == y.shape:
        return x.names
    unused: dict[tuple[int, int], list[str | None]] = {}
    for axis, name in enumerate(x.names):
        unused.setdefault(_place(x.shape, axis), []).append(name)
    return tuple((unused.get(_place(y.shape, axis)) or [None]).pop(0) for axis in range(y.ndim))


def _place(shape: tuple[int, ...], axis: int) -> tuple[int, int]:
    return math.prod(size or 2 for size in shape[:axis]), shape[axis]


def reshaping(call: Call) -> Any:
    """Names that the call is given replace the operand's."""
    x = call[0]
    if call["names"] is not None or not given_names(x):
        return creating(call)
    return call.run(lambda y: _names_after_reshape(x, y))


def flattening(call: Call) -> Any:
    names = call.names()
    start, end = call.axis(names, "start"), call.axis(names, "end")
    return call.run(names if start >= end else (*names[:start], None, *names[end + 1 :]))


def permuting(call: Call) -> Any:
    names, given = call.names(), call["axes"]
    if not call.takes("axes"):  # the method takes them as varargs or as one sequence
        given = given[0] if len(given) == 1 and is_listed(given[0]) else given
    order = call.numbered(given, names)
    call["axes"] = order if call.takes("axes") else [order]
    return call.run(lambda _: tuple(names[axis] for axis in order))


def _swapped(names: Names, first: int, second: int) -> Names:
    listed = list(names)
    listed[first], listed[second] = names[second], names[first]
    return tuple(listed)


def swapping(call: Call) -> Any:
    names = call.names()
    if call["second"] is not None:
        return call.run(_swapped(names, call.axis(names, "first"), call.axis(names, "second")))
    if call["first"] is None:
        return call.run(names[::-1])
    call.number(names, "first")
    return call.run(lambda _: tuple(names[axis] for axis in call["first"]))


def swapping_pair(call: Call) -> Any:
    names = call.names()
    return call.run(_swapped(names, call.axis(names, "axis1"), call.axis(names, "axis2")))


def matrices_swapped(call: Call) -> Any:
    names = call.names()
    return call.run(lambda _: _swapped(names, -2, -1))


def matrix_power(call: Call) -> Any:
    """A negative power is one of the inverse."""
    return (
        matrices_swapped(call) if integer_argument(call[1], "n", call.name) < 0 else like(0)(call)
    )


def moving(call: Call) -> Any:
    names = call.names()
    call.number(names, "source", "destination")

    def moved(_: Tensor) -> Names:
        sources, places = (
            [normalize_axis(axis, len(names), call.name) for axis in _listed(call[key])]
            for key in ("source", "destination")
        )
        arrivals, rest = dict(zip(places, sources, strict=True)), iter(without(names, sources))
        return tuple(names[arrivals[i]] if i in arrivals else next(rest) for i in range(len(names)))

    return call.run(moved)


def _listed(axes: Any) -> Sequence[Any]:
    return axes if isinstance(axes, Sequence) else [axes]


def diagonal(call: Call) -> Any:
    names = call.names()
    return call.run((*without(names, [call.axis(names, "axis1"), call.axis(names, "axis2")]), None))


def _joined_names(call: Call) -> Names:
    arrays = call[0] if isinstance(call[0], list | tuple) else ()
    return unify(call.name, *dict.fromkeys(filter(None, map(given_names, arrays))))


def joining(call: Call) -> Any:
    if call.takes("axis") and call["axis"] is None:
        return call.run()
    names = _joined_names(call)
    call.number(names, "axis")
    return call.run(names)


def stacking(call: Call) -> Any:
    names = _joined_names(call)
    return call.run(_with_new_axes(call, names) if names else ())


def taking(call: Call) -> Any:
    """The indices' axes replace one. A vector without a name takes that one's."""
    names, new = call.names(), call.names("indices")
    if call["axis"] is None:
        return call.run(names if len(names) == 1 and new == (None,) else new)
    axis = call.axis(names)
    return call.run(names if new == (None,) else names[:axis] + new + names[axis + 1 :])


def _beside_axis(call: Call, *keys: str) -> tuple[Names, int]:
    """Operands agree on every axis but the one that the indices count along."""
    names = call.names()
    axis = call.axis(names)
    others = [each for key in keys if len(each := given_names(call[key]) or ()) == len(names)]
    rest = unify(call.name, *(without(each, [axis]) for each in (names, *others)))
    return (*rest[:axis], names[axis], *rest[axis:]), axis


def gathering(call: Call) -> Any:
    key = "index" if call.takes("index") else "indices"
    if call["axis"] is None:
        return call.run(call.names(key))
    names, axis = _beside_axis(call, key)
    own = fitted(call.names(key), len(names))[axis]
    return call.run(names if own is None else (*names[:axis], own, *names[axis + 1 :]))


def scattering(call: Call) -> Any:
    return call.run(_beside_axis(call, "index", "source")[0])


def grid(call: Call) -> Any:
    each = [given_names(vector) or () for vector in call["arrays"]]
    names = [own[0] if len(own) == 1 else None for own in each]
    if call["indexing"] == "xy":
        names[:2] = reversed(names[:2])
    return call.run(tuple(names))
